"""The policy: from what is believed about an outcome to the settings that meet its goal."""

import math
from functools import lru_cache

import numpy as np

from dialin.cycles.short_term import SHAPE
from dialin.ground.arrays import Floats
from dialin.ground.scales import Scale
from dialin.tracking.belief import Belief
from dialin.tracking.chances import headroom, past_errors
from dialin.tracking.goals import Goal
from dialin.tracking.lookahead import Aims, best_move, horizon
from dialin.tracking.moves import Moves
from dialin.tracking.outlook import Status
from dialin.tracking.upsets import Stall, Suspicion

_CAUTION = 1.0
_TRIAL, _LARGEST_TRIAL = 6.0, math.log(2)  # In spreads at least, and as a logarithm at most.
_PAUSE = 6  # Steps between tests of a stall grow by this many.
_UNTRIED, _LEANER = math.log(2), math.log(1.5)  # How far past the settings tried one may go.
_HIDDEN = 12.0  # Three standard errors of a difference, doubled as the response may steepen.
_HOLD, _HOLD_WITHIN = 0.25, 1.0  # In spreads: what a whole setting must gain by moving.


@lru_cache(maxsize=1024)
def middle(scale: Scale, low: float, high: float) -> tuple[float, float]:
    """Return the middle of a band and half its width, on the outcome's scale."""
    bottom, top = scale.forward(low), scale.forward(high)
    if scale.log:
        # A band that takes in zero has no lower edge here: centre it on the target.
        bottom = max(bottom, 3 * scale.forward((low + high) / 2) - 2 * top)
    return (bottom + top) / 2, (top - bottom) / 2


class Steering:
    def __init__(self, goal: Goal, belief: Belief, moves: Moves, confidence: float) -> None:
        self.goal, self.belief, self.moves, self.confidence = goal, belief, moves, confidence
        self.lookahead = 1 if moves.are_free else horizon(moves)
        self.headroom = 2.0
        """Under a limit, the room to leave, in spreads."""

    @property
    def side(self) -> int:
        """Under a limit, 1 if higher settings are safer and -1 if lower ones are."""
        return self.goal.side if self.belief.parts.plant.gain < 0 else -self.goal.side

    def within_trust(self, wanted: float, previous: float) -> float:
        """A response may steepen, so go only so far past the settings that have been tried."""
        (low, high), side = self.belief.watch.tried, self.side
        if low <= wanted <= high or not low < high:
            return wanted
        scale = self.belief.forms[0].setting  # Where the form is in doubt, ratios are safer.
        low, high, way = scale.forward(low), scale.forward(high), 1 if wanted > high else -1
        if way == side:
            return wanted
        reach = (
            (_LEANER if side else min(max(_UNTRIED, (high - low) / 2), 2 * _UNTRIED))
            if scale.log
            else high - low
        )
        edge = scale.back((high if way > 0 else low) + way * reach)
        edge = way * (math.ceil(way * edge) if self.moves.knob.integer else way * edge)
        return way * min(way * wanted, max(way * edge, way * previous))

    def review(self) -> None:
        """Set the headroom from the errors that the delay has led to."""
        if self.goal.limit and self.belief.ready:
            errors = past_errors(self.belief, self.belief.plant.delay, 1)[0]
            self.headroom = headroom(self.goal.side * errors, self.confidence)

    def aims(self, row: int, steps: int) -> Aims:
        """Return what should be acting after the settings of some rows."""
        belief, goal = self.belief, self.goal
        (_, gain, delay, _), first = belief.plant, belief.history.origin + row
        expected = belief.parts.expected(row + delay, steps).tolist()
        spread, effects, rooms = belief.parts.spread(), [], []
        for step, disturbance in enumerate(expected, first + delay):
            aim, room = self._aim(goal.at(step), spread)
            effects.append(aim - disturbance)
            rooms.append(room / abs(gain))
        if stall := belief.watch.stall:
            effects = self._tested(effects, stall, row)
        elif suspicion := belief.watch.suspicion:
            effects = self._held(effects, suspicion, row)
        return Aims([effect / gain for effect in effects], rooms, spread / abs(gain))

    def _aim(self, level: float, spread: float) -> tuple[float, float]:
        """Return the outcome to aim for and the room around it, on the outcome's scale."""
        goal, scale = self.goal, self.belief.plant.form.outcome
        if not goal.limit:
            return middle(scale, *goal.edges(level))
        room = self.headroom * spread
        return scale.forward(level) - goal.side * room, room

    def _trial(self, need: float, spread: float) -> float:
        """Return a push that will show through the noise, and risks little if the need is false."""
        most = _LARGEST_TRIAL if self.belief.plant.form.outcome.log else math.inf
        return max(_TRIAL * spread, min(abs(need) / 2, most))

    def _held(self, effects: list[float], suspicion: Suspicion, row: int) -> list[float]:
        """Go no further than a trial, until the outcome is seen to follow or to be stuck."""
        parts, plant, now = self.belief.parts, self.belief.plant, self.belief.history.size - 1
        last = min(row - 1, now)
        courses = suspicion.push - self._cycle(row, len(effects))
        gone = plant.gain * parts.acting(last) + self._cycle(last, 1).item()
        trials = 1 + suspicion.steps // (plant.delay + 4)
        radius = trials * self._trial(effects[0] - courses[0], suspicion.spread)
        radius = max(radius, abs(gone - suspicion.push))
        return list(np.clip(effects, courses - radius, courses + radius).tolist())

    def _tested(self, effects: list[float], stall: Stall, row: int) -> list[float]:
        """Push toward the goal, to learn whether the plant responds.

        A push that risks an overshoot or a breach if it does is made from the usual course, for
        single steps, ever further and more seldom. Any other is kept up, and grows.
        """
        goal, plant = self.goal, self.belief.plant
        level, scale = goal.at(self.belief.history.now), plant.form.outcome
        need = self._aim(level, 0.0)[0] - stall.outcome
        way, trial = math.copysign(1, need), self._trial(need, stall.spread)
        rounds = stall.steps / (plant.delay + 1)
        if goal.is_met(level, scale.back(stall.outcome)):
            return effects
        if (need < 0) == (goal.side >= 0):
            hurried = goal.limit or (stall.frozen and stall.saturated)
            push = trial * (1 + rounds if hurried else math.sqrt(1 + rounds) - 1)
        else:
            tests = (math.sqrt(1 + 8 * stall.steps / _PAUSE) - 1) / 2
            push = min(tests * trial, math.inf if stall.saturated else abs(need))
            return [effect + way * push * tests.is_integer() for effect in effects]
        pushed = way * (stall.push - self._cycle(row, len(effects))) + push
        return list((way * np.maximum(pushed, way * np.array(effects))).tolist())

    def _cycle(self, row: int, steps: int) -> Floats:
        """Return the cycle that the settings of some rows will meet."""
        first = row + self.belief.plant.delay
        return self.belief.parts.trace[SHAPE, first : first + steps]

    def choose(self, aims: Aims, acting: float, previous: float | None) -> float:
        """Return the setting that serves the first of some aims, with the later ones in mind."""
        plant, moves = self.belief.plant, self.moves
        scale, keep = plant.form.setting, plant.inertia
        # The less the plant is known, the less of a move is worth making.
        share = 1 / (1 + _CAUTION * min(self.belief.estimate.doubt, 1.0) ** 2)
        ideal = acting + share * (aims.ideals[0] - acting) / (1 - keep)
        wanted: float = scale.back(ideal)
        if previous is None:
            return moves.nearest(wanted)
        if self.side:
            return self._under_limit(aims, wanted, previous)
        if not moves.are_free:
            later = (np.array(aims.ideals[1:]) - keep * np.array(aims.ideals[:-1])) / (1 - keep)
            growth = np.sqrt(
                np.cumsum(self.belief.parts.disturbance.short.impulse(len(aims.ideals)) ** 2)
            )
            wanted = best_move(
                moves, scale, aims._replace(ideals=[ideal, *later]), growth, previous
            )
        wanted = self.within_trust(wanted, previous)
        if not moves.knob.integer:
            return moves.nearest(wanted, previous)
        pair = (
            moves.nearest(math.floor(min(wanted, 1e18)), previous),
            moves.nearest(math.ceil(min(wanted, 1e18)), previous),
        )
        best = min(pair, key=lambda setting: abs(scale.forward(setting) - ideal))
        held = moves.nearest(previous, previous)
        distance, least = ((1 - keep) * abs(scale.forward(each) - ideal) for each in (held, best))
        unit = abs(scale.forward(held + 1) - scale.forward(held))
        margin = max(_HOLD * aims.spread, min(_HOLD_WITHIN * aims.spread, unit / 2))
        safe = distance < aims.rooms[0] - 4 * aims.spread and distance < least + unit
        return held if moves.are_free and (distance < least + margin or safe) else best

    def _under_limit(self, aims: Aims, wanted: float, previous: float) -> float:
        """Return the leanest setting that will do now, and from which later ones can be had."""
        moves, side, scale = self.moves, self.side, self.belief.plant.form.setting
        pace = moves.up if side > 0 else moves.down
        needs = [side * scale.back(ideal) for ideal in aims.ideals]
        # Inertia is never hurried on the lean side: what is slow to start is often quick to stop.
        needs[0] = max(side * wanted, needs[0]) if self.belief.plant.inertia else side * wanted
        need = max(
            needs[0], *(later - pace * ahead for ahead, later in enumerate(needs[1:], 1)), -math.inf
        )
        now = scale.forward(previous)
        noise = abs(scale.back(now + aims.spread) - previous)
        if moves.cost:
            # Keep what will be wanted again before keeping it has cost as much as two moves.
            wait = int(2 * moves.cost * noise / (1 - self.confidence))
            need = max(need, min(max(needs[: wait + 1]), side * previous))
        need = side * self.within_trust(side * need, previous)
        if moves.knob.integer:
            # Only a clear surplus is given up, or a need near a whole number would flap.
            surplus = min(_HOLD_WITHIN * noise, 0.5)
            need -= min(max(noise - 0.5, 0.0), 0.6)  # In noise, rounding up and holding add room.
            need = math.ceil(max(need, min(need + surplus, side * previous)))
        return moves.nearest(side * need, previous)

    def standing(self, aims: Aims, acting: float, setting: float) -> Status:
        """Say whether a setting will meet the first aim, or failing that any in the range would."""
        plant, knob, free = self.belief.plant, self.moves.knob, self.moves.are_free
        scale, smooth = plant.form.setting, free and not knob.integer
        if self._will_do(aims, plant.follow(acting, setting) if smooth else scale.forward(setting)):
            return Status.TRACKING
        best = min(max(scale.back(aims.ideals[0]), knob.low), knob.high)
        if not self._will_do(aims, scale.forward(best)):
            return Status.OUT_OF_REACH
        return Status.OFF_TARGET if smooth else Status.HELD_BACK

    def _will_do(self, aims: Aims, acting: float) -> bool:
        distance, room = aims.ideals[0] - acting, aims.rooms[0]
        if self.goal.limit:
            return self.side * distance <= max(room / 2, aims.spread)
        return abs(distance) <= room

    def is_idle(self) -> bool:
        """Whether a slope that noise could still hide is too slight to reach the goal."""
        history, rows = self.belief.history, self.belief.parts.measured()
        settings, outcomes = history.settings[rows], history.outcomes[rows]
        if len(rows) < 3:
            return False
        level = self.goal.at(history.now)
        if outcomes.min() > 0:
            outcomes, level = map(self.belief.plant.form.outcome.forward, (outcomes, level))
        width = self.moves.knob.position(settings.max()) - self.moves.knob.position(settings.min())
        hidden = _HIDDEN * np.abs(np.diff(outcomes)).mean() / math.sqrt(len(rows))
        return bool(hidden <= width * abs(np.median(outcomes) - level))

    def record(self, outcomes: int) -> list[bool]:
        """Return whether each of the last few outcomes met the goal."""
        history = self.belief.history
        rows = history.measured()[-outcomes:]
        return list(
            map(self.goal.is_met, history.targets[rows].tolist(), history.outcomes[rows].tolist())
        )
