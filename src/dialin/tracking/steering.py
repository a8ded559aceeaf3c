"""The policy: from what is believed about an outcome to the settings that meet its goal."""

import math
from functools import lru_cache

import numpy as np
from scipy.special import ndtri

from dialin.ground.scales import Scale
from dialin.tracking.belief import Belief
from dialin.tracking.caution import held, near_tried, tested, within_ends
from dialin.tracking.chances import headroom, past_errors
from dialin.tracking.floors import is_on_floor
from dialin.tracking.goals import Goal
from dialin.tracking.lookahead import Aims, best_move, horizon
from dialin.tracking.moves import Moves
from dialin.tracking.outlook import Status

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

    def review(self) -> None:
        """Set the headroom from the errors that the delay has led to."""
        if self.goal.limit and self.belief.ready:
            errors = past_errors(self.belief, self.belief.plant.delay, 1)[0]
            self.headroom = headroom(self.goal.side * errors, self.confidence)

    def aims(self, row: int, steps: int) -> Aims:
        """Return what should be acting after the settings of some rows."""
        belief, goal = self.belief, self.goal
        plant, first = belief.plant, belief.history.origin + row
        # A cut in a warm-up's setting acts at once, so the steps before its delay count too.
        gain, sooner = plant.gain, plant.delay * plant.warms_up
        expected = belief.parts.expected(row + plant.delay - sooner, steps + sooner).tolist()
        spread, effects, rooms = belief.parts.spread(), [], []
        usual_room = self._room(spread)
        for step, disturbance in enumerate(expected, first + plant.delay - sooner):
            aim, room = self._aim(goal.at(step), usual_room)
            effects.append(aim - disturbance)
            rooms.append(room / abs(gain))
        early, effects, rooms = effects[:sooner], effects[sooner:], rooms[sooner:]
        if stall := belief.watch.stall:
            effects = tested(belief.parts, stall, row, np.array(effects)).tolist()
        elif suspicion := belief.watch.suspicion:
            effects = held(belief.parts, suspicion, row, np.array(effects)).tolist()
        ideals = [effect / gain for effect in early + effects]
        if sooner:  # Where less is safer, only a cut matters.
            span = 1 if self.side < 0 else sooner + 1
            ideals = [max(ideals[step : step + span]) for step in range(steps)]
        if (surplus := belief.watch.surplus).pulse:
            cuts = map(surplus.cut, range(first, first + steps))
            # A cut from an ideal far past the range would never reach the knob.
            low, high = map(plant.form.setting.forward, belief.parts.range)
            ideals = [
                min(max(each, low), high) + goal.side * cut / gain if cut else each
                for each, cut in zip(ideals, cuts, strict=True)
            ]
        return Aims(ideals, rooms, spread / abs(gain))

    def _room(self, spread: float) -> float:
        """Return the room to leave under a limit. Errors on a floor make the headroom too small."""
        parts = self.belief.parts
        if parts.floor is None or is_on_floor(parts):
            return self.headroom * spread
        return max(self.headroom, float(ndtri(self.confidence))) * spread

    def _aim(self, level: float, room: float) -> tuple[float, float]:
        """Return the outcome to aim for and the room around it, on the outcome's scale."""
        goal, scale = self.goal, self.belief.plant.form.outcome
        if not goal.limit:
            return middle(scale, *goal.edges(level))
        floor = self.belief.parts.floor
        if floor is not None and room > (gap := abs(scale.forward(level) - scale.forward(floor))):
            # Past the floor nothing is learnt, so errors that call for more room would stay.
            record = self.record(round(2 / (1 - self.confidence)))
            room = gap if record.count(False) < 2 else room
        return scale.forward(level) - goal.side * room, room

    def choose(self, aims: Aims, acting: float, previous: float | None, row: int) -> float:
        """Return the setting that serves the first of some aims, with the later ones in mind."""
        if self.belief.watch.surplus.cut(self.belief.history.origin + row) > 0:
            aims = aims.after(0, 1)  # Or small steps would turn back early, to be back in time.
        best = self._best(aims, acting, previous)
        useful = within_ends(self.belief, best, row)
        useful = self.belief.reach.allow(useful, row)
        return best if useful == best else self.moves.nearest(useful, previous)

    def _best(self, aims: Aims, acting: float, previous: float | None) -> float:
        plant, moves = self.belief.plant, self.moves
        scale, keep = plant.form.setting, plant.inertia
        # The less the plant is known, the less of a move is worth making.
        share = 1 / (1 + min(self.belief.estimate.doubt, 1.0) ** 2)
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
        if not self.goal.at(self.belief.history.now) <= 0 < self.goal.given.level:
            # A target that has fallen to nothing, as when a total is spent, is safe to go to.
            wanted = near_tried(self.belief, wanted, previous, integer=moves.knob.integer)
        if not moves.knob.integer:
            return moves.nearest(wanted, previous)
        pair = (
            moves.nearest(math.floor(min(wanted, 1e18)), previous),
            moves.nearest(math.ceil(min(wanted, 1e18)), previous),
        )
        best = min(pair, key=lambda setting: abs(scale.forward(setting) - ideal))
        kept = moves.nearest(previous, previous)
        distance, least = ((1 - keep) * abs(scale.forward(each) - ideal) for each in (kept, best))
        unit = abs(scale.forward(kept + 1) - scale.forward(kept))
        margin = max(_HOLD * aims.spread, min(_HOLD_WITHIN * aims.spread, unit / 2))
        safe = distance < aims.rooms[0] - 4 * aims.spread and distance < least + unit
        return kept if moves.are_free and (distance < least + margin or safe) else best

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
        need = max(
            need, side * near_tried(self.belief, side * need, previous, integer=moves.knob.integer)
        )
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
        low, high = self.belief.reach.ends
        best = min(max(scale.back(aims.ideals[0]), low), high)
        if not self._will_do(aims, scale.forward(best)):
            return Status.OUT_OF_REACH if best in (knob.low, knob.high) else Status.NOT_RESPONDING
        return Status.OFF_TARGET if smooth else Status.HELD_BACK

    def _will_do(self, aims: Aims, acting: float) -> bool:
        distance, room = aims.ideals[0] - acting, aims.rooms[0]
        if self.goal.limit:
            return self.side * distance <= max(room / 2, aims.spread)
        return abs(distance) <= room

    def record(self, outcomes: int) -> list[bool]:
        """Return whether each of the last few outcomes met the goal."""
        history = self.belief.history
        rows = history.measured()[-outcomes:]
        return list(
            map(self.goal.is_met, history.targets[rows].tolist(), history.outcomes[rows].tolist())
        )
