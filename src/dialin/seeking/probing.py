"""From a goal's proposal to a try that the user allows, and the tries that are in flight."""

from dataclasses import dataclass, field

import numpy as np

from dialin.seeking.axis import Axis
from dialin.seeking.evidence import Evidence
from dialin.seeking.goal import Proposal

_GROWTH = 8.0
"""With no upper bound, no try is more than this many times the largest so far."""
_CREEP, _CREEP_RATIO = 0.125, 2.0
"""An approach goes past what was measured by at most this share of the range, and this factor."""


@dataclass
class Prober:
    """`approach` is 1 to creep up from below, -1 to creep down from above, or 0."""

    axis: Axis
    start: float | None
    approach: int
    in_flight: list[Proposal] = field(default_factory=list)
    previous: float | None = None
    """The place last asked or told, from which the largest step is measured."""

    def ask(self, proposal: Proposal, evidence: Evidence) -> Proposal:
        axis = self.axis
        low, high = self._reach(evidence)
        wanted = float(axis.snap(proposal.place))
        if self.previous is None and self.start is not None:
            wanted = float(axis.snap(self.start))
        elif not low <= wanted <= high:
            wanted = float(axis.snap(high, -1) if wanted > high else axis.snap(low, 1))
        open_place = axis.nearest_open(wanted, set(evidence.skipped_places))
        self.previous = wanted if open_place is None else open_place
        self.in_flight.append(Proposal(self.previous, proposal.effort))
        return self.in_flight[-1]

    def settle(self, place: float) -> None:
        """Close the ask nearest to a place told, which may differ from the one asked."""
        if self.in_flight:
            self.in_flight.remove(min(self.in_flight, key=lambda asked: abs(asked.place - place)))
        if not self.in_flight:
            self.previous = place

    def withdraw(self, place: float) -> None:
        if asks := [asked for asked in self.in_flight if asked.place == place]:
            self.in_flight.remove(asks[-1])

    def _reach(self, evidence: Evidence) -> tuple[float, float]:
        axis, (low, high) = self.axis, self.axis.ends
        if self.approach:
            frontier = self._creep(evidence)
            low, high = (low, frontier) if self.approach > 0 else (frontier, high)
        if not axis.bounded:
            tried = [evidence.places.max(initial=-np.inf), *(ask.place for ask in self.in_flight)]
            base = min(axis.low, 0.0)
            grown = base + _GROWTH * (max(tried) - base)
            high = min(high, max(grown, axis.low if axis.low > 0 else axis.low + 1))
            high = max(high, axis.beside(max(tried), 1)) if len(evidence) else high
        if self.previous is not None and (step := axis.knob.max_step) is not None:
            low, high = (
                min(max(end, self.previous - step), self.previous + step) for end in (low, high)
            )
        return low, high

    def _creep(self, evidence: Evidence) -> float:
        axis, side = self.axis, self.approach
        if not len(evidence):
            return axis.end(-side) if self.start is None else self.start
        frontier = side * float((side * evidence.places).max())
        reach = float(axis.spread(axis.share(frontier) + side * _CREEP))
        if axis.low > 0 and not axis.ranked:
            reach = side * min(side * reach, side * frontier * _CREEP_RATIO**side)
        return side * max(side * reach, side * axis.beside(frontier, side))
