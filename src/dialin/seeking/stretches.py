"""Limits may hold in several separate stretches of the range, and a curve describes only one.

So the search looks past the edge that it has found, and once it meets a further stretch, the
curves are fitted to that. A depth is a place, signed so that deeper is nearer the end sought.
"""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from dialin.ground.arrays import Bools, Floats
from dialin.ground.goals import Limit
from dialin.seeking.evidence import Evidence
from dialin.seeking.goal import Brief, Proposal

APART = 0.2
"""A pass within this share of the setting past an edge, or a failure, may be noise."""
_FAILURES = 2
"""How many tries must fail between two stretches."""
_PASSES, _SINGLE_PASSES = 3, 10
"""How many must pass in the further one, if outcomes are numbers, and if they are pass or fail."""
_HOPELESS = 2.0
"""Nothing is sought past a try that missed by this many times its limit, or crashed."""
_WIDE, _NARROW = 0.3, 0.08
"""The shares of the range that may go untried: anywhere, and beside a try that missed by less."""
_GRID = np.linspace(0, 1, 257)
_RECOVERY = 0.7
"""A miss counts as less if it is under this share of a shallower one."""


class Stretches:
    """What the tries so far show, with no curve."""

    def __init__(self, brief: Brief, evidence: Evidence, limits: Sequence[Limit]) -> None:
        self._brief, self._evidence, self._limits = brief, evidence, limits
        self._side = brief.side
        self._depths = self._side * brief.axis.snap(evidence.places, -self._side)
        self.passed = evidence.passed(limits)
        self.witnesses = np.sort(self._depths[self.passed & (evidence.efforts == 1)])
        """The depths of the tries that met every limit at full effort."""
        self._failures = np.sort(self._depths[~self.passed & ~evidence.skipped])
        self._single = any((evidence.readings(each.metric).trials == 1).any() for each in limits)

    @cached_property
    def last(self) -> tuple[float, float]:
        """The places that belong to the deepest stretch, from the failure before it."""
        starts = [start for start in self._starts if self._borne_out(start)]
        failure = self._failures[self._failures < starts[-1]][-1] if starts else -math.inf
        return (failure, math.inf) if self._side > 0 else (-math.inf, -failure)

    @cached_property
    def refuted(self) -> Floats:
        """The depths at which repeated full tries broke a limit on average."""
        found = [np.empty(0)]
        for limit in self._limits:
            readings = self._evidence.readings(limit.metric)
            places, counts, means = readings.where(readings.efforts == 1).by_place()
            found.append(places[(counts > 1) & ~limit.holds(means)])  # type: ignore[arg-type]
        return self._side * np.concatenate(found)

    def repeat(self) -> Proposal | None:
        """Return a repeat of a pass that may be the first of a further stretch."""
        if not self._starts or self._borne_out(start := self._starts[-1]):
            return None
        return None if self._dismissed(np.array(start)) else Proposal(self._side * start)

    def look_past(self, edge: float) -> Proposal | None:
        """Return a try that is due before a stretch that ends at this depth is called the last."""
        if self._brief.increasing is not None:
            return None
        beyond = self._depths[self.passed & (self._depths > self._past(edge))]
        if (strays := beyond[~self._dismissed(beyond)]).size:
            stray = float(strays.max())
            return Proposal(self._side * ((edge + stray) / 2 if self._borne_out(stray) else stray))
        place = self.untried(edge)
        return None if place is None else Proposal(place, self._brief.least_effort)

    def untried(self, edge: float) -> float | None:
        """Return the middle of a part of the range, past the edge, that could hide a stretch."""
        axis, side, evidence = self._brief.axis, self._side, self._evidence
        # Without noise, passes and failures are a plain bisection, with no tries to spare.
        if (self._single and evidence.exact) or not (self._brief.roams and axis.bounded):
            return None
        beyond = np.flatnonzero(self._depths > edge)
        beyond = beyond[self._depths[beyond].argsort()]
        places = np.concatenate([[side * edge], side * self._depths[beyond], [axis.end(side)]])
        shares = np.interp(places, axis.spread(_GRID), _GRID)
        misses = np.append(0.0, self._misses()[beyond])
        worst = np.maximum.accumulate(misses)
        # Near the edge, one miss is less than another by noise alone.
        telling = (self._depths[beyond] > self._past(edge)) & ~evidence.skipped[beyond]
        recovers = np.pad(telling & (misses < _RECOVERY * worst)[1:], 1)
        widest = np.where(recovers[:-1] | recovers[1:], _NARROW, _WIDE)
        gaps = np.flatnonzero((worst < _HOPELESS) & (np.abs(np.diff(shares)) > widest))
        middles = axis.snap(axis.spread((shares[gaps] + shares[gaps + 1]) / 2)).tolist()
        return next((middle for middle in middles if middle not in evidence.places), None)

    @cached_property
    def _starts(self) -> list[float]:
        """The depths of the passes that failures set apart from the pass before."""
        passes, failures = np.sort(self._depths[self.passed]), self._failures
        # Failures just short of a pass may be noise at the edge of the same stretch.
        clear = np.searchsorted(self._past(failures), passes[1:])
        apart = clear - failures.searchsorted(passes[:-1], "right") >= _FAILURES
        return list(passes[1:][apart]) if self._brief.increasing is None else []

    def _dismissed(self, depths: Floats) -> Bools:
        """Whether failures at each outweigh a pass. A rate may be high and still fail once."""
        sides = self._failures, np.sort(self._depths[self.passed])
        failed, passed = (
            at.searchsorted(depths, "right") - at.searchsorted(depths) for at in sides
        )
        return np.asarray(failed > (self._single & (passed > 1)))

    def _borne_out(self, depth: float) -> bool:
        passes = self.witnesses[self.witnesses >= depth]
        if self._single:
            return len(passes) >= _SINGLE_PASSES
        return bool(np.sum(~np.isin(passes, self.refuted)) >= _PASSES)  # Not mere fast runs.

    def _past(self, depths: Floats | float) -> Floats | float:
        sizes = self._side * depths - self._brief.axis.origin
        return depths + APART * sizes

    def _misses(self) -> Floats:
        """Return how far each try was past its worst limit, as a share of that limit."""
        misses = np.where(self._evidence.too_far, np.inf, 0.0)
        for limit in self._limits:
            tries, _, _, values, trials = self._evidence.readings(limit.metric)
            scale = (1 if limit.at_most else -1) * (abs(limit.level) or 1e-300)
            with np.errstate(over="ignore"):
                past = (values - limit.level) / scale
            # One failure says nothing of how far.
            misses[tries] = np.maximum(misses[tries], np.where(trials == 1, past > 0, past))
        return misses
