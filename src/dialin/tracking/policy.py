"""One setting for all the goals, the probe around it, and how things stand."""

import math

import numpy as np

from dialin.contract import Plain
from dialin.tracking.chances import chances
from dialin.tracking.lookahead import Aims
from dialin.tracking.moves import Moves
from dialin.tracking.outlook import Status
from dialin.tracking.probing import PATIENCE, Probe, first_probe, probe
from dialin.tracking.steering import Steering
from dialin.validate import finite, whole

_STALE = 10
_RECENT, _RUN = 20, 3
_LIKELY_EFFECT = 0.8
_LONGEST_HOLD = 16


class Policy:
    """There is a loop for each goal. Under several limits, the one that binds is the `lead`."""

    def __init__(
        self, loops: list[Steering], moves: Moves, start: float | None, find: str | None
    ) -> None:
        self.loops, self.lead, self._moves, self._find = loops, loops[0], moves, find
        self._centre = start  # The last setting, probes apart.
        self._vain = 0  # Outcomes in which first probes have shown nothing.
        self._hold = 0  # For how many more steps the coin stands.
        self._standing = Status.TRACKING

    @property
    def is_learning(self) -> bool:
        """Whether nothing is known, or nothing of a limit that is being broken."""
        unknown = [loop for loop in self.loops if not loop.belief.ready]
        if len(unknown) in (0, len(self.loops)):
            return bool(unknown)
        return not all(any(loop.record(_RUN) or [True]) for loop in unknown)

    def draw(self, previous: float | None, luck: float) -> tuple[float, float]:
        """Return the setting for the latest step, and the one that the coin passed over."""
        if self.is_learning:
            return self._first_draw(previous, luck)
        row, moves = self.lead.belief.history.size - 1, self._moves
        loops = [loop for loop in self.loops if loop.belief.ready]
        aims = [loop.aims(row, loop.lookahead()) for loop in loops]
        acting = [loop.belief.acting(row - 1, probes=False) for loop in loops]
        setting, binding = self._settle(loops, aims, acting, previous)
        self.lead, self._centre, self._vain = loops[binding], setting, 0
        standings = (loop.standing(aim, setting) for loop, aim in zip(loops, aims, strict=True))
        self._standing = (
            max(standings, key=list(Status).index) if len(loops) > 1 else next(standings)
        )
        if (pair := probe(moves, self.lead.belief, aims[binding], setting, self.lead.side)) is None:
            return setting, setting
        low, high = (moves.nearest(side, previous) for side in pair)
        return (high, low) if luck < 0.5 else (low, high)

    def record(self, heads: float, tails: float) -> None:
        """Write the latest step's draw into the histories."""
        for loop in self.loops:
            history = loop.belief.history
            row = history.size - 1
            history.settings[row], history.targets[row] = heads, loop.goal.at(history.now)
            history.draws[:, row] = (heads, tails) if heads != tails else math.nan
            loop.belief.revise(row)

    def tell(self, row: int, setting: float, outcomes: list[float | None]) -> None:
        for loop, outcome in zip(self.loops, outcomes, strict=True):
            belief, history = loop.belief, loop.belief.history
            history.use(row, setting)
            if math.isnan(history.targets[row]):
                history.targets[row] = loop.goal.at(history.origin + row)
            belief.revise(row)
            if outcome is not None:
                history.outcomes[row], fits = outcome, belief.fits
                belief.learn(row)
                if belief.fits > fits:
                    loop.review()
        if self.is_learning and any(outcome is not None for outcome in outcomes):
            effects = (loop.belief.estimate.effect for loop in self.loops if not loop.belief.ready)
            probed = not math.isnan(self.lead.belief.history.draws.item(0, row))
            if probed and not self._hold and max(effects) < _LIKELY_EFFECT:
                self._count_vain()

    def plan(self, previous: float, steps: int) -> tuple[list[float], list[float], list[float]]:
        """Return the coming settings, the first goal's outcomes, and the chances of all goals."""
        loops, settings = [loop for loop in self.loops if loop.belief.ready], [previous]
        row, reach = self.lead.belief.history.size, self.lead.lookahead()
        aims = [loop.aims(row, steps + reach - 1) for loop in loops]
        acting = [loop.belief.acting(row - 1, probes=False) for loop in loops]
        for step in range(steps):
            ahead = [aim.after(step, reach) for aim in aims]
            settings.append(self._settle(loops, ahead, acting, settings[-1])[0])
            acting = [
                loop.belief.plant.follow(now, settings[-1])
                for loop, now in zip(loops, acting, strict=True)
            ]
        outlooks = [
            chances(loop.belief, loop.goal, settings[1:])
            for loop in self.loops
            if loop.belief.ready or loop is self.loops[0]
        ]
        # However the limits depend on one another, all hold at least this often.
        joint = 1 - sum(1 - chance for _, chance in outlooks)
        return settings[1:], outlooks[0][0].tolist(), np.maximum(joint, 0.0).tolist()

    def status(self) -> Status:
        history = self.lead.belief.history
        if (
            history.size > _STALE
            and np.isnan(history.outcomes[history.size - 1 - _STALE : history.size]).all()
        ):
            return Status.STALE
        if self.is_learning:
            return Status.LEARNING
        if history.size <= _STALE and not len(history.measured()):  # After a gap past all memory.
            return Status.STALE
        if any(loop.belief.stall for loop in self.loops):
            return Status.NOT_RESPONDING
        if self._standing == Status.TRACKING and any(map(_is_missing, self.loops)):
            return Status.OFF_TARGET
        return self._standing

    def recover(self, findings: list[Plain | None]) -> None:
        for loop, finding in zip(self.loops, findings, strict=True):
            loop.belief.recover(finding)
            loop.review()

    def dump(self) -> Plain:
        return {
            "beliefs": [loop.belief.dump() for loop in self.loops],
            "headrooms": [loop.headroom for loop in self.loops],
            "counts": [self.loops.index(self.lead), self._vain, self._hold],
            "centre": self._centre,
            "standing": self._standing.value,
        }

    def load(self, state: Plain) -> None:
        for loop, belief, headroom in zip(
            self.loops, state["beliefs"], state["headrooms"], strict=True
        ):
            loop.belief.load(belief)
            loop.headroom = finite("headroom", headroom)
        lead, self._vain, self._hold = (whole("a count", count) for count in state["counts"])
        self.lead, self._standing = self.loops[lead], Status(state["standing"])
        self._centre = None if state["centre"] is None else finite("centre", state["centre"])

    def _count_vain(self) -> None:
        """Count a probe that showed nothing. To try elsewhere, the knob must be seen to be idle."""
        unknown = [loop for loop in self.loops if not loop.belief.ready]
        if self._vain > PATIENCE and (self._vain + 1) % PATIENCE == 0:
            if not all(loop.is_idle() for loop in unknown):
                return
            for loop in unknown:
                loop.belief.restart()
            if (sides := self._sides()) and all(self.loops[0].record(_RECENT)):
                self._centre = sides[0]
        self._vain += 1

    def _settle(
        self, loops: list[Steering], aims: list[Aims], acting: list[float], previous: float | None
    ) -> tuple[float, int]:
        """Return the setting, and which loop calls for it."""
        parts = zip(loops, aims, acting, strict=True)
        needs = [loop.choose(aim, now, previous) for loop, aim, now in parts]
        if not loops[0].side:
            return needs[0], 0
        floors = [index for index, loop in enumerate(loops) if loop.side > 0]
        ceilings = [index for index, loop in enumerate(loops) if loop.side < 0]
        if floors and self._find != "highest":
            binding = max(floors, key=needs.__getitem__)
        elif ceilings and self._find != "lowest":
            binding = min(ceilings, key=needs.__getitem__)
        else:  # No limit stands in the way.
            return self._moves.nearest(
                -math.inf if self._find == "lowest" else math.inf, previous
            ), 0
        return needs[binding], binding

    def _first_draw(self, previous: float | None, luck: float) -> tuple[float, float]:
        moves, history = self._moves, self.lead.belief.history
        pair = self._safe_probe() or self._first_probe(self._vain)
        heads, tails = history.draws[:, max(history.size - 2, 0)].tolist()
        if self._hold and heads == previous:
            # Moves too small to show one by one add up, each side on a path of its own.
            self._hold -= 1
            toward, away = pair[:: -1 if heads > tails else 1]
            return moves.nearest(toward, heads), moves.nearest(away, tails)
        self._hold = min(
            int((pair.high - pair.low) / 2 / moves.smaller), _LONGEST_HOLD, 2 * self._vain
        )
        low, high = Probe(*(moves.nearest(side, previous) for side in pair))
        return (high, low) if luck < 0.5 else (low, high)

    def _first_probe(self, vain: int) -> Probe:
        scale = self.lead.belief.forms[0].setting
        return first_probe(self._moves.knob, scale, self._centre, vain, self._way())

    def _safe_probe(self) -> Probe | None:
        """Under a limit, probe on its safe side, and move that way while it is being broken."""
        if (sides := self._sides()) is None:
            return None
        loop, (_, centre, safer) = self.loops[0], sides
        if not any(loop.record(2 * _RUN) or [True]) and loop.belief.history.size % _RUN == 0:
            self._centre = safer
        return None if centre == safer else Probe(*sorted((centre, safer)))

    def _sides(self) -> tuple[float, float, float] | None:
        """Return a leaner setting, the centre and a safer one, if a limit's safe side is known."""
        loop, moves = self.loops[0], self._moves
        if not (loop.goal.limit and loop.belief.direction):
            return None
        low, high = map(moves.nearest, self._first_probe(min(self._vain, 2 * PATIENCE - 1)))
        centre = moves.knob.setting(0.5) if self._centre is None else self._centre
        rising = loop.goal.limit.at_most == (loop.belief.direction < 0)
        return (low, centre, high) if rising else (high, centre, low)

    def _way(self) -> int:
        """Return the side on which the goal lies, if the direction is known; else the lower."""
        loop = self.loops[0]
        outcomes, history = loop.belief.history.outcomes, loop.belief.history
        if not loop.belief.direction or not len(rows := history.measured()):
            return -1
        return loop.belief.direction * (1 if outcomes[rows[-1]] < loop.goal.at(history.now) else -1)


def _is_missing(loop: Steering) -> bool:
    """Whether the last few outcomes all missed, or too many recent ones did and still do."""
    record = loop.record(_RECENT)
    allowed = max(3 * (1 - loop.confidence), 0.2) if loop.goal.limit else 0.5
    often = record.count(False) > allowed * len(record) and not all(record[-2 * _RUN :])
    return often or not any(record[-_RUN - 1 :] or [True])
