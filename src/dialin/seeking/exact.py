"""Searches with no noise: every reading is the truth, so a bracket takes a posterior's place.

Inside the bracket the next try is interpolated, on whichever scales make the nearest readings
straightest. Once that stops paying, as on a cliff, it bisects, as in Brent's method (1973).
"""

import itertools
import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dialin.ground.arrays import Floats
from dialin.ground.goals import Band, Limit
from dialin.ground.scales import Scale
from dialin.seeking import policy, wording
from dialin.seeking.evidence import Evidence
from dialin.seeking.goal import Brief, Goal, Proposal, Situation
from dialin.seeking.outcomes import TOO_FAR
from dialin.seeking.result import Result, Verdict
from dialin.seeking.stretches import Stretches

_PATIENCE = 2
"""After this many tries that came no nearer the level, interpolation gives way to bisection."""
_STRAIGHT = 0.03
"""Unless the slopes between the three nearest readings differ by less than this share."""
_SURVEY = 6
"""The settings to try before saying that none will do."""
_SHEER = 1e-6
"""A response that crosses the band within this share of the setting is said to jump."""
_NARROW = 0.01
"""The share of the range to which a turn, or a crash short of a target, is located."""
_LEVELLED = 1.2
"""A turn cannot reach the level once its neighbours miss by less than this times its own miss."""


class _Tries(NamedTuple):
    """One entry for each place measured at full effort, in ascending order."""

    places: Floats
    values: Floats
    """Of each metric (down). They are NaN for a try that went too far."""
    misses: Floats
    """How far each is from its level, as a share of it; positive above a target or past a limit."""
    order: Floats
    """When each was measured."""


class _ExactGoal(Goal):
    def __init__(self, brief: Brief, evidence: Evidence, bounds: Sequence[Limit]) -> None:
        super().__init__(brief, evidence)
        self._bounds = list(bounds)

    @abstractmethod
    def _next(self, tries: _Tries, in_flight: Sequence[float]) -> float | None:
        """Return the place to try, or None if the search is over."""

    def propose(self, situation: Situation) -> Proposal:
        place = self._next(self._tries(), situation.in_flight)
        return Proposal(self.axis.place(self.conclude().setting) if place is None else place)

    def responses(self, metric: str, places: Floats) -> Floats:
        tries = self._tries()
        values = tries.values[[bound.metric for bound in self._bounds].index(metric)]
        known = ~np.isnan(values)
        if not known.any():
            return np.full((len(places), 1), np.nan)
        return np.asarray(
            np.interp(places, tries.places[known], values[known], np.nan, np.nan)[:, None]
        )

    def _tries(self) -> _Tries:
        evidence = self.evidence
        values = np.full((len(self._bounds), len(evidence)), np.nan)
        misses = np.full(values.shape, np.inf)
        for row, bound in enumerate(self._bounds):
            readings = evidence.readings(bound.metric)
            values[row, readings.tries] = readings.values
            scale = (1 if bound.at_most else -1) * (abs(bound.level) or 1)
            with np.errstate(over="ignore"):
                misses[row, readings.tries] = (readings.values - bound.level) / scale
        # Should a setting have been measured twice, its worse reading counts.
        order = np.lexsort((-misses.max(axis=0), evidence.places))
        usable = (evidence.efforts == 1) & ~evidence.skipped & (evidence.places >= self.axis.low)
        order = order[usable[order]]
        places, first = np.unique(evidence.places[order], return_index=True)
        return _Tries(places, values[:, order[first]], misses[:, order[first]], order[first])

    def _between(self, tries: _Tries, row: int, above: int, busy: Sequence[float]) -> float | None:
        """Return an untried place just below tried place number `above`, which may be the end."""
        low = tries.places[above - 1] if above else -math.inf
        high = tries.places[above] if above < len(tries.places) else math.inf
        marks = sorted([low, high, *(place for place in busy if low < place < high)])
        guess = self._interpolate(tries, row, above) if len(marks) == 2 else None
        if guess is None or not low <= guess <= high:
            guess = self._middle(*max(itertools.pairwise(marks), key=lambda gap: self._width(*gap)))
        elif not self.axis.discrete:
            guess = self._step_across(guess, low, high)
        taken = {*self.evidence.skipped_places, *busy}
        return self.axis.nearest_open(guess, taken, low, high)

    def _step_across(self, guess: float, low: float, high: float) -> float:
        """Adjust an interpolated guess, so that the bracket closes."""
        return guess

    def _share(self, place: float) -> float:
        """Place a bracket's end in [0, 1]. An open end is just outside the range."""
        axis = self.axis
        if math.isinf(place):
            end = axis.end(place)
            inner = axis.beside(end, -1 if place > 0 else 1)
            return 2 * axis.share(end) - axis.share(inner)
        return axis.share(place)

    def _width(self, low: float, high: float) -> float:
        return self._share(high) - self._share(low)

    def _middle(self, low: float, high: float) -> float:
        if (
            not self.axis.discrete
            and self._width(low, high) < 2 * _NARROW
            and math.isinf(high - low)
        ):
            return self.axis.end(1 if math.isinf(high) else -1)
        return float(self.axis.spread((self._share(low) + self._share(high)) / 2))

    def _interpolate(self, tries: _Tries, row: int, above: int) -> float | None:
        """Return where one metric should reach its level, or None if that cannot be trusted."""
        bound, misses = self._bounds[row], np.abs(tries.misses[row])
        single = (self.evidence.readings(bound.metric).trials == 1).any()
        best = np.minimum.accumulate(misses[tries.order.argsort()])
        stale = len(best) > _PATIENCE and best[-1] > 0.6 * best[-1 - _PATIENCE]
        if single or np.isinf(misses[max(above - 1, 0) : above + 1]).any():
            return None
        # The bracket's ends come first, and then their neighbours, the nearer to the level first.
        distance = np.abs(np.arange(len(misses)) - (above - 0.5))
        order = np.lexsort((misses, distance > 1))
        near = order[(np.isfinite(misses) & (distance < 3))[order]][:3]
        values, origin = tries.values[row, near], self.axis.origin
        if len(set(values)) < max(len(near), 2):
            return None
        heights = [values - bound.level]
        if (np.sign(values) * np.sign(bound.level) > 0).all():
            heights.insert(0, np.log(np.abs(values)) - math.log(abs(bound.level)))
        scales = (Scale(), Scale(log=True))
        fits = [_crossing(tries.places[near] - origin, y, x) for y in heights for x in scales]
        if stale and not (len(near) > 2 and min(fits)[0] < _STRAIGHT):
            return None
        if len(near) > 2:
            return origin + min(fits)[1]
        # Two points are straight on any scale, so take the likeliest, or between the likeliest two.
        return origin + ((fits[0][1] + fits[1][1]) / 2 if self.axis.low > 0 else fits[0][1])

    def _look_around(
        self, tries: _Tries, busy: Sequence[float], ends: Sequence[float]
    ) -> float | None:
        """No try has reached the level: follow the best one, then try the ends and widest gaps."""
        places = tries.places
        if self.brief.increasing is None and (place := self._follow_best(tries, busy)) is not None:
            return place
        if (end := policy.unchecked_end(self.brief, self.evidence, ends)) is not None:
            return end
        if not self.brief.roams or not 1 < len(places) < _SURVEY or np.isinf(tries.misses).any():
            return None
        low, high = max(itertools.pairwise(places), key=lambda gap: self._width(*gap))
        return self.axis.nearest_open(self._middle(low, high), set(self.evidence.places), low, high)

    def _follow_best(self, tries: _Tries, busy: Sequence[float]) -> float | None:
        """Go on past the best try if it is outermost, or else close in on the turn around it."""
        misses, marks = tries.misses.max(axis=0), [-math.inf, *tries.places, math.inf]
        best, last = int(np.abs(misses).argmin()), len(misses) - 1
        row = int(tries.misses[:, best].argmax())
        if misses.min() == misses.max():
            return None
        if best in (0, last):
            return self._between(tries, row, last + 1 if best else 0, busy)
        if np.abs(misses[best - 1 : best + 2]).max() < _LEVELLED * abs(misses[best]):
            return None
        widths = {gap: self._width(marks[gap], marks[gap + 1]) for gap in (best, best + 1)}
        gaps = [gap for gap in widths if widths[gap] > _NARROW or self.axis.discrete]
        places = (
            self._between(tries, row, gap, busy)
            for gap in sorted(gaps, key=widths.__getitem__)[::-1]
        )
        return next((place for place in places if place is not None), None)

    def _unfinished(self, place: float, span: tuple[float, float], held: bool) -> Result:
        low, high = (min(max(end, self.axis.low), self.axis.high) for end in span)
        finest = max(self.axis.gap(place), self.brief.margin(place, exact=True), 1e-300)
        more, message = policy.ask_for_more(max((high - low) / finest, 2), 0, "")
        interval = wording.interval(self.axis, np.array(span), 1.0)
        setting = self.axis.setting(place)
        return Result(setting, interval, float(held), Verdict.NEEDS_MORE, message, more)


class ExactLimitsGoal(_ExactGoal):
    """Answers with the deepest setting that passed, once the next one has failed."""

    def conclude(self) -> Result:
        tries, axis, side = self._tries(), self.axis, self.brief.side
        over = self._next(tries, ()) is None
        if (edge := self._edge(tries)) is None:
            worst = tries.misses.max(axis=0)[::side]
            closest = tries.places[::side][worst.argmin()] if len(worst) else axis.end(-side)
            if not over:
                return self._unfinished(closest, (-math.inf, math.inf), False)
            setting = axis.setting(closest)
            binding = self._name(tries, int(tries.places.searchsorted(closest)))
            message = wording.none_meets(setting)
            return Result(setting, (None, None), 0.0, Verdict.OUT_OF_REACH, message, None, binding)
        place, inside = tries.places[edge], 0 <= edge + side < len(tries.places)
        beyond = tries.places[edge + side] if inside else side * math.inf
        span = min(place, beyond), max(place, beyond)
        if not over:
            return self._unfinished(place, span, True)
        interval = wording.interval(axis, np.array(span), 1.0) if inside else (None, None)
        binding = self._name(tries, edge + side) if inside else None
        message = wording.meets(axis, side, place)
        return Result(axis.setting(place), interval, 1.0, Verdict.LANDED, message, None, binding)

    def explain(self, result: Result) -> Result:
        return wording.with_untried_past(result, self.brief, self.evidence)

    def _next(self, tries: _Tries, in_flight: Sequence[float]) -> float | None:
        place = self._toward_edge(tries, in_flight)
        if place is not None or (edge := self._edge(tries)) is None:
            return place
        stretches = Stretches(self.brief, self.evidence, self._bounds)
        return stretches.untried(self.brief.side * tries.places[edge])

    def _toward_edge(self, tries: _Tries, in_flight: Sequence[float]) -> float | None:
        side, count = self.brief.side, len(tries.places)
        if (edge := self._edge(tries)) is None:
            misses = tries.misses.max(axis=0)[::side]
            if not count or misses[0] == misses.min() or self.brief.increasing is not None:
                row = int(tries.misses[:, 0 if side > 0 else -1].argmax()) if count else 0
                place = self._between(tries, row, 0 if side > 0 else count, in_flight)
                if place is not None or not count or misses.min() == misses.max():
                    return place
            return self._look_around(tries, in_flight, [self.axis.end(-side)])
        failed = edge + side
        if not 0 <= failed < count:
            row = int(tries.misses[:, edge].argmax())
        else:
            row = int(tries.misses[:, failed].argmax())
            gap = abs(tries.places[failed] - tries.places[edge])
            if not self.axis.discrete and gap <= self.brief.margin(tries.places[edge], exact=True):
                return None
        return self._between(tries, row, edge + (side > 0), in_flight)

    def _step_across(self, guess: float, low: float, high: float) -> float:
        reach = 0.9 * self.brief.margin(guess, exact=True)
        return max(guess, low + reach) if guess - low < high - guess else min(guess, high - reach)

    def _edge(self, tries: _Tries) -> int | None:
        passed = np.flatnonzero(tries.misses.max(axis=0) <= 0)
        return int(passed[0 if self.brief.find < 0 else -1]) if len(passed) else None

    def _name(self, tries: _Tries, index: int) -> str | None:
        if index == len(tries.places):
            return None
        crashed = np.isnan(tries.values[0, index])
        return TOO_FAR if crashed else str(self._bounds[tries.misses[:, index].argmax()])


class ExactTargetGoal(_ExactGoal):
    """Answers with the setting that came nearest to the target."""

    def __init__(self, brief: Brief, evidence: Evidence, band: Band, metric: str) -> None:
        super().__init__(brief, evidence, [Limit(metric, True, band.level)])
        self._band = band

    def conclude(self) -> Result:
        tries = self._tries()
        if not len(tries.places):
            return self._unfinished(float(self.axis.spread(0.5)), (-math.inf, math.inf), False)
        best, above = int(np.abs(tries.misses[0]).argmin()), self._bracket(tries)
        place, hit = tries.places[best], self._hit(tries)
        marks = [-math.inf, *tries.places, math.inf]
        span = (-math.inf, math.inf) if above is None else (marks[above], marks[above + 1])
        if self._next(tries, ()) is not None:
            return self._unfinished(place, span, False)
        crashes = bool(self.evidence.too_far.any())
        if hit:
            verdict, span = Verdict.LANDED, (place, place) if above is None else span
        elif above is not None and np.isfinite(tries.misses[0, above - 1 : above + 1]).all():
            verdict = Verdict.JUMPS
        else:
            turns = 0 < best < len(tries.places) - 1 and not crashes
            verdict = Verdict.NOT_MONOTONE if turns else Verdict.OUT_OF_REACH
        setting, interval = self.axis.setting(place), wording.interval(self.axis, np.array(span), 1)
        message = wording.on_target(verdict, setting, crashes)
        return Result(setting, interval, float(hit), verdict, message)

    def _next(self, tries: _Tries, in_flight: Sequence[float]) -> float | None:
        count, misses = len(tries.places), tries.misses[0]
        if self._hit(tries):
            return None
        if (above := self._bracket(tries)) is not None:
            low, high = tries.places[above - 1 : above + 1]
            crashed = np.isinf(misses[above - 1 : above + 1]).any()
            finest = (_NARROW if crashed else _SHEER) * min(
                abs(high), self.axis.high - self.axis.low
            )
            steep = crashed or self._interpolate(tries, 0, above) is None
            if not self.axis.discrete and steep and high - low <= finest:
                return None
            return self._between(tries, 0, above, in_flight)
        if np.isinf(misses).all():
            upward = self.brief.far < 0
        elif self.brief.increasing is not None:
            upward = self.brief.increasing == (misses[np.isfinite(misses)][0] < 0)
        elif count == 1:
            share = self.axis.share(tries.places[0])
            upward = share < 0.5 or (misses[0] < 0 and share < 1)
        else:
            return self._look_around(tries, in_flight, self.axis.ends)
        return self._between(tries, 0, count if upward else 0, in_flight)

    def _hit(self, tries: _Tries) -> bool:
        return bool((np.abs(tries.values[0] - self._band.level) <= self._band.tolerance).any())

    def _bracket(self, tries: _Tries) -> int | None:
        """Return the upper of two neighbours between which the target, or else a crash, may lie."""
        misses = tries.misses[0]
        crashed = np.isinf(misses)
        crossings = np.flatnonzero((np.diff(misses > 0)) & ~crashed[1:] & ~crashed[:-1])
        if len(crossings):
            return int(crossings[0]) + 1
        best = int(np.abs(misses).argmin()) if len(misses) else 0
        beside = [n for n in (best - 1, best + 1) if 0 <= n < len(misses) and crashed[n]]
        lone = np.sum(~crashed) < 2 and self.brief.increasing is None
        return max(best, beside[0]) if beside and not crashed[best] and not lone else None


def _crossing(sizes: Floats, y: Floats, across: Scale) -> tuple[float, float]:
    """Return how bent two or three points are on a scale of sizes, and the size at which y is 0."""
    x = across.forward(sizes)
    with np.errstate(all="ignore"):
        slope = (x[1] - x[0]) / (y[1] - y[0])
        straight, bent = x[0] - y[0] * slope, 0.0
        if len(x) > 2:
            # Inverse quadratic interpolation, in Newton's form.
            other = (x[2] - x[1]) / (y[2] - y[1])
            bent = abs(math.log(other / slope)) if other / slope > 0 else math.inf
            straight += (bent < 1) * y[0] * y[1] * (other - slope) / (y[2] - y[0])
    return bent, float(across.back(straight))
