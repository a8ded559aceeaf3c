"""One setting for all the goals, the probe around it, and how things stand."""

import math
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from dialin.contract import Plain
from dialin.randomness import Streams
from dialin.tracking.caution import near_tried
from dialin.tracking.chances import chances
from dialin.tracking.history import OUTCOMES, TARGETS
from dialin.tracking.lookahead import Aims
from dialin.tracking.moves import Moves
from dialin.tracking.opening import Opening
from dialin.tracking.outlook import Status
from dialin.tracking.probing import Probe, probe, toss
from dialin.tracking.steering import Steering
from dialin.validate import finite, whole

STALE = 10
_RECENT, _RUN = 20, 3
_CHECK_EVERY, _CHECKS = 64, 8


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
        self._opening = Opening(loops, moves, start)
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
            return self._opening.draw(previous, streams)
        row, wishes = self.lead.belief.history.size - 1, []
        for loop in self.loops:
            if loop.belief.ready:
                aims = loop.aims(row, loop.lookahead)
                wishes.append(Wish(loop, aims, loop.belief.parts.acting(row - 1, probes=False)))
        setting, (lead, aims, _) = self._settle(wishes, previous, row)
        self._opening.follow(setting)
        self.lead, self._standing = lead, Status.TRACKING
        for loop, own, acting in wishes:
            if (standing := loop.standing(own, acting, setting)) is not Status.TRACKING:
                self._standing = max(self._standing, standing, key=list(Status).index)
        if len(wishes) < len(self.loops) and any(map(_is_unexplained, self.loops)):
            pair: Probe | None = Probe(*sorted((setting, self._opening.beside(lead.side))))
        else:
            # That the goal is out of reach is checked now and then, as nothing else would be.
            check = self._standing is Status.OUT_OF_REACH and row % _CHECK_EVERY < _CHECKS
            pair = probe(self._moves, lead.belief, aims, setting, lead.side, check=check)
        if pair is None:
            return setting, setting
        history, plant = lead.belief.history, lead.belief.plant
        stands = plant.warms_up and history.now % (plant.steps_to_show + 1)
        return toss(self._moves, pair, previous, streams, history.last_coin() if stands else None)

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
        self._share_response(row)
        if self.is_learning and any(outcome is not None for outcome in outcomes):
            self._opening.tell(row)

    def plan(self, previous: float, steps: int) -> tuple[list[float], list[float], list[float]]:
        """Return the coming settings, the first goal's outcomes, and the chances of all goals."""
        loops, settings = [loop for loop in self.loops if loop.belief.ready], [previous]
        row, reach = self.lead.belief.history.size, self.lead.lookahead
        aims = [loop.aims(row, steps + reach - 1) for loop in loops]
        acting = [loop.belief.parts.acting(row - 1, probes=False) for loop in loops]
        for step in range(steps):
            ahead = [aim.after(step, reach) for aim in aims]
            wishes = list(map(Wish, loops, ahead, acting))
            settings.append(self._settle(wishes, settings[-1], row + step)[0])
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

    def status(self, present: float) -> Status:
        history = self.lead.belief.history
        # The oldest row that counts. After a gap past all memory, only rows since are left.
        first = present - STALE - history.origin
        heard = not np.isnan(history.outcomes[int(max(first, 0)) : history.size]).all()
        if not heard and (first >= 0 or not self.is_learning):
            return Status.STALE
        if self.is_learning:
            return Status.NOT_RESPONDING if self._opening.is_fruitless else Status.LEARNING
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
            "lead": self.loops.index(self.lead),
            "opening": self._opening.dump(),
            "standing": self._standing.value,
        }

    def load(self, state: Plain) -> None:
        for loop, belief, headroom in zip(
            self.loops, state["beliefs"], state["headrooms"], strict=True
        ):
            loop.belief.load(belief)
            loop.headroom = finite("headroom", headroom)
        self.lead = self.loops[whole("lead", state["lead"])]
        self._opening.load(state["opening"])
        self._standing = Status(state["standing"])

    def _share_response(self, row: int) -> None:
        """A limit that another keeps far away has a surplus, which says nothing of the knob."""
        watches = [loop.belief.watch for loop in self.loops if loop.belief.ready]
        step = self.lead.belief.history.origin + row
        if len(watches) > 1 and any(watch.surplus.tight == step for watch in watches):
            for watch in watches:
                watch.give_up_surplus(row)

    def _settle(self, wishes: list[Wish], previous: float | None, row: int) -> tuple[float, Wish]:
        """Return the setting, and the wish that calls for it."""
        step = self.lead.belief.history.origin + row
        # The other limits would veto a pulse.
        wishes = [wish for wish in wishes if wish.loop.belief.watch.surplus.cut(step)][:1] or wishes
        needs = [(wish.loop.choose(wish.aims, wish.acting, previous, row), wish) for wish in wishes]
        if not wishes[0].loop.goal.limit:
            return needs[0]
        floors = [need for need in needs if need[1].loop.side > 0]
        ceilings = [need for need in needs if need[1].loop.side < 0]
        if floors and self._find != "highest":
            return max(floors, key=itemgetter(0))
        if ceilings and self._find != "lowest":
            return min(ceilings, key=itemgetter(0))
        # No limit stands in the way.
        moves, belief = self._moves, wishes[0].loop.belief
        end = moves.knob.low if self._find == "lowest" else moves.knob.high
        if previous is not None:
            end = near_tried(belief, end, previous, integer=moves.knob.integer)
        return moves.nearest(end, previous), wishes[0]


def _is_unexplained(loop: Steering) -> bool:
    """Whether a limit whose response is not known has been broken more than once of late."""
    return not loop.belief.ready and loop.record(2 * _RECENT).count(False) > 1


def _is_missing(loop: Steering) -> bool:
    """Whether the last few outcomes missed (one, in an upset), or too many recent ones do."""
    record = loop.record(_RECENT)
    allowed = max(3 * (1 - loop.confidence), 0.2) if loop.goal.limit else 0.5
    often = record.count(False) > allowed * len(record) and not all(record[-2 * _RUN :])
    run = 1 if loop.belief.watch.suspicion else _RUN + 1
    return often or not any(record[-run:] or [True])
