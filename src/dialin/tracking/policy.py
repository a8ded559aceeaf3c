"""One setting for all the goals, the probe around it, and how things stand."""

import math
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from dialin.contract import Plain
from dialin.randomness import Streams, uniform
from dialin.tracking.chances import chances
from dialin.tracking.history import OUTCOMES, TARGETS
from dialin.tracking.lookahead import Aims
from dialin.tracking.moves import Moves
from dialin.tracking.outlook import Status
from dialin.tracking.probing import PATIENCE, Probe, first_probe, probe
from dialin.tracking.steering import Steering
from dialin.validate import finite, whole

_STALE = 10
_RECENT, _RUN = 20, 3
_LIKELY_EFFECT = 0.8
_LONGEST_HOLD, _STAY = 16, 10


class Wish(NamedTuple):
    """What one goal asks of the coming settings, and what is acting before them."""

    loop: Steering
    aims: Aims
    acting: float


class Policy:
    """There is a loop for each goal. Under several limits, the one that binds is the `lead`."""

    def __init__(
        self, loops: list[Steering], moves: Moves, start: float | None, find: str | None
    ) -> None:
        self.loops, self.lead, self._moves, self._find = loops, loops[0], moves, find
        self._centre = start  # The last setting, probes apart.
        self._vain = 0  # Outcomes in which first probes have shown nothing.
        self._hold = 0  # For how many more steps the coin stands.
        self._stay = 0  # Outcomes since the first probes last moved.
        self._standing = Status.TRACKING

    @property
    def is_learning(self) -> bool:
        """Whether nothing is known, or nothing of a limit that is being broken."""
        if len(self.loops) == 1:
            return not self.lead.belief.ready
        unknown = [loop for loop in self.loops if not loop.belief.ready]
        if len(unknown) in (0, len(self.loops)):
            return bool(unknown)
        return not all(any(loop.record(_RUN) or [True]) for loop in unknown)

    def draw(self, previous: float | None, streams: Streams) -> tuple[float, float]:
        """Return the setting for the latest step, and the one that the coin passed over."""
        if self.is_learning:
            return self._first_draw(previous, streams)
        row, wishes = self.lead.belief.history.size - 1, []
        for loop in self.loops:
            if loop.belief.ready:
                aims = loop.aims(row, loop.lookahead)
                wishes.append(Wish(loop, aims, loop.belief.parts.acting(row - 1, probes=False)))
        setting, (lead, aims, _) = self._settle(wishes, previous)
        self.lead, self._centre, self._vain = lead, setting, 0
        self._standing = Status.TRACKING
        for loop, own, acting in wishes:
            if (standing := loop.standing(own, acting, setting)) is not Status.TRACKING:
                self._standing = max(self._standing, standing, key=list(Status).index)
        if (pair := probe(self._moves, lead.belief, aims, setting, lead.side)) is None:
            return setting, setting
        return self._toss(pair, previous, streams)

    def record(self, heads: float, tails: float) -> None:
        """Write the latest step's draw into the histories."""
        for loop in self.loops:
            history = loop.belief.history
            history.draw(heads, tails, loop.goal.at(history.now))
            loop.belief.parts.revise(history.size - 1)

    def tell(self, row: int, setting: float, outcomes: list[float | None]) -> None:
        for loop, outcome in zip(self.loops, outcomes, strict=True):
            belief, history = loop.belief, loop.belief.history
            history.use(row, setting)
            if math.isnan(history.table.item(TARGETS, row)):
                history.targets[row] = loop.goal.at(history.origin + row)
            belief.parts.revise(row)
            if outcome is not None:
                history.table[OUTCOMES, row], fits = outcome, belief.fits
                belief.learn(row)
                if belief.fits > fits:
                    loop.review()
        if self.is_learning and any(outcome is not None for outcome in outcomes):
            effects = (loop.belief.estimate.effect for loop in self.loops if not loop.belief.ready)
            probed = not math.isnan(self.lead.belief.history.draws.item(0, row))
            if probed and not self._hold and max(effects) < _LIKELY_EFFECT:
                self._count_vain()
            self._approach()

    def plan(self, previous: float, steps: int) -> tuple[list[float], list[float], list[float]]:
        """Return the coming settings, the first goal's outcomes, and the chances of all goals."""
        loops, settings = [loop for loop in self.loops if loop.belief.ready], [previous]
        row, reach = self.lead.belief.history.size, self.lead.lookahead
        aims = [loop.aims(row, steps + reach - 1) for loop in loops]
        acting = [loop.belief.parts.acting(row - 1, probes=False) for loop in loops]
        for step in range(steps):
            ahead = [aim.after(step, reach) for aim in aims]
            settings.append(self._settle(list(map(Wish, loops, ahead, acting)), settings[-1])[0])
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
        if any(loop.belief.watch.stall for loop in self.loops):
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
            "counts": [self.loops.index(self.lead), self._vain, self._hold, self._stay],
            "centre": self._centre,
            "standing": self._standing.value,
        }

    def load(self, state: Plain) -> None:
        for loop, belief, headroom in zip(
            self.loops, state["beliefs"], state["headrooms"], strict=True
        ):
            loop.belief.load(belief)
            loop.headroom = finite("headroom", headroom)
        lead, self._vain, self._hold, self._stay = (
            whole("a count", count) for count in state["counts"]
        )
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
        self._vain += 1

    def _approach(self) -> None:
        """Move the first probes toward the goal, if its side is clear and they all fall short."""
        loop, knob = self.loops[0], self._moves.knob
        belief, estimate, self._stay = loop.belief, loop.belief.estimate, self._stay + 1
        seen = estimate.effect > _LIKELY_EFFECT
        direction = math.copysign(1, estimate.plant.gain) if seen else belief.direction
        wait = _STAY if seen or loop.goal.limit else PATIENCE
        if not direction or self._stay < wait + (belief.delay or 0) or len(self.loops) > 1:
            return
        gaps = (
            loop.goal.at(belief.history.now)
            - belief.history.outcomes[belief.history.measured()[-wait:]]
        )
        record = loop.record(wait)
        if loop.goal.limit:
            clear = all(record) and np.abs(gaps).min() > np.ptp(gaps)
        else:
            clear = not any(record) and gaps.min() * gaps.max() > 0
        vain = min(self._vain, 2 * PATIENCE - 1)
        pair = self._first_probe(0 if loop.goal.limit else vain)
        centre = knob.nearest(pair.high if direction * gaps[0] > 0 else pair.low)
        if clear and centre != self._centre:
            self._centre, self._stay, self._vain = centre, 0, min(vain, PATIENCE)
            if estimate.effect < 0.5 and len(belief.parts.measured()) > PATIENCE:
                belief.restart()

    def _settle(self, wishes: list[Wish], previous: float | None) -> tuple[float, Wish]:
        """Return the setting, and the wish that calls for it."""
        needs = [(wish.loop.choose(wish.aims, wish.acting, previous), wish) for wish in wishes]
        if not wishes[0].loop.goal.limit:
            return needs[0]
        floors = [need for need in needs if need[1].loop.side > 0]
        ceilings = [need for need in needs if need[1].loop.side < 0]
        if floors and self._find != "highest":
            return max(floors, key=itemgetter(0))
        if ceilings and self._find != "lowest":
            return min(ceilings, key=itemgetter(0))
        end = -math.inf if self._find == "lowest" else math.inf  # No limit stands in the way.
        return self._moves.nearest(end, previous), wishes[0]

    def _toss(self, pair: Probe, previous: float | None, streams: Streams) -> tuple[float, float]:
        low, high = (self._moves.nearest(side, previous) for side in pair)
        return (high, low) if uniform(streams, 0) < 0.5 else (low, high)

    def _first_draw(self, previous: float | None, streams: Streams) -> tuple[float, float]:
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
        return self._toss(pair, previous, streams)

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
