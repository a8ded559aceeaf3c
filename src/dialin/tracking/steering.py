"""The policy: from what is believed about an outcome to the settings that meet its goal."""

import math
from functools import lru_cache

import numpy as np

from dialin.ground.scales import Scale
from dialin.tracking.belief import Belief
from dialin.tracking.chances import headroom, past_errors
from dialin.tracking.goals import Goal
from dialin.tracking.lookahead import Aims, best_move, horizon
from dialin.tracking.moves import Moves
from dialin.tracking.outlook import Status

_CAUTION = 1.0
_UNTRIED = 2.0  # A ratio of settings.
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
        self.headroom = 2.0
        """Under a limit, the room to leave, in spreads."""

    @property
    def side(self) -> int:
        if not self.goal.limit:
            return 0
        return 1 if self.goal.limit.at_most == (self.belief.plant.gain < 0) else -1

    def review(self) -> None:
        """Set the headroom from the errors that the delay has led to."""
        if self.goal.limit and self.belief.ready:
            errors = past_errors(self.belief, self.belief.plant.delay, 1)[0]
            self.headroom = headroom(
                errors if self.goal.limit.at_most else -errors, self.confidence
            )

    def aims(self, row: int, steps: int) -> Aims:
        """Return what should be acting after the settings of some rows."""
        belief, goal = self.belief, self.goal
        (form, gain, delay, _), first = belief.plant, belief.history.origin + row
        testing = bool(belief.stall) and not all(self.record(1))  # Stuck on the goal needs no push.
        expected = belief.trusted(row + delay, steps, testing=testing).tolist()
        spread, ideals, rooms = belief.spread(), [], []
        for step, disturbance in enumerate(expected, first + delay):
            level = goal.at(step)
            if goal.limit:
                room = self.headroom * spread
                aim = form.outcome.forward(level) + (-room if goal.limit.at_most else room)
            else:
                aim, room = middle(form.outcome, *goal.edges(level))
            ideals.append((aim - disturbance) / gain)
            rooms.append(room / abs(gain))
        return Aims(ideals, rooms, spread / abs(gain))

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
                np.cumsum(self.belief.disturbance.short.impulse(len(aims.ideals)) ** 2)
            )
            wanted = best_move(
                moves, scale, aims._replace(ideals=[ideal, *later]), growth, previous
            )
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
        history, pace = self.belief.history, moves.up if side > 0 else moves.down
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
        if scale.log and need < (used := side * previous) * _UNTRIED**-side:
            # A response may steepen, so go only so far past the leanest setting ever used.
            used = min(used, (side * history.settings[: history.size]).min())
            need = max(need, used * _UNTRIED**-side) if used else need
        if moves.knob.integer:
            # Only a clear surplus is given up, or a need near a whole number would flap.
            surplus = min(_HOLD_WITHIN * noise, 0.5)
            need -= min(max(noise - 0.5, 0.0), 0.6)  # In noise, rounding up and holding add room.
            need = math.ceil(max(need, min(need + surplus, side * previous)))
        return moves.nearest(side * need, previous)

    def lookahead(self) -> int:
        return 1 if self.moves.are_free else horizon(self.moves)

    def standing(self, aims: Aims, setting: float) -> Status:
        """Say whether a setting, if kept, would meet the first aim; or any in the range would."""
        scale, knob, ideal, side = (
            self.belief.plant.form.setting,
            self.moves.knob,
            aims.ideals[0],
            self.side,
        )

        def will_do(setting: float) -> bool:
            distance = ideal - scale.forward(setting)
            return bool(
                side * distance <= max(aims.rooms[0] / 2, aims.spread)
                if side
                else abs(distance) <= aims.rooms[0]
            )

        if not will_do(min(max(scale.back(ideal), knob.low), knob.high)):
            return Status.OUT_OF_REACH
        free = self.moves.are_free and not knob.integer
        return Status.TRACKING if free or will_do(setting) else Status.HELD_BACK

    def is_idle(self) -> bool:
        """Whether a slope that noise could still hide is too slight to reach the goal."""
        history, rows = self.belief.history, self.belief.probed_rows()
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
