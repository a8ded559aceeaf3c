"""The setting at which a response is highest or lowest, or the first that is nearly so."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from dialin.ground.arrays import Bools, Floats
from dialin.ground.goals import Limit
from dialin.ground.spelling import quantity
from dialin.seeking.constraints import Constraints
from dialin.seeking.evidence import Evidence
from dialin.seeking.goal import Brief, Goal, Proposal, Situation
from dialin.seeking.limits import LimitsGoal
from dialin.seeking.peaks import policy
from dialin.seeking.peaks.belief import Belief, Landscape, Objective
from dialin.seeking.peaks.sites import MOST_SITES
from dialin.seeking.policy import ask_for_more, central
from dialin.seeking.result import Result, Verdict
from dialin.seeking.wording import spell, with_untried

_OPENING = (0.38, 0.68, 0.15, 0.88, 0.53)
"""The shares of the range to try while there are fewer than two readings to go by."""
_FEWEST_READINGS = 6
"""Fewer say nothing of the noise."""
_CRASHES = 0.25
"""Settings are ruled out where this share of tries go too far. Less takes many crashes to show."""
_SEEN, _SEEN_AT_A_TOP = 0.08, 0.006
"""A try vouches for this share of the range on either side, and for less on a steep top."""
_SPARE = 10
"""With more tries left than this, survey the range before refining a likely answer."""
_CLEAR = 4
"""A reading stands out by this many standard deviations."""
_LONGEST_WALK = 10
"""A range that takes more of the largest steps to cross is not surveyed."""
_PROMINENCE = 3
"""How many tolerances a second peak must rise from the dip before it."""


class PeakGoal(Goal):
    """A setting is good if it meets the limits, within tolerance of the best that does.

    With `find`, it must also be near the lowest, or highest, such setting. The search lands on a
    setting that was tried and is surely good, once no wide stretch of the range is untried. Where
    it may not go everywhere, its answer names the part that it searched.
    """

    def __init__(
        self,
        brief: Brief,
        evidence: Evidence,
        objective: Objective,
        limits: Sequence[Limit],
        exact: bool,
    ) -> None:
        super().__init__(brief, evidence)
        self._objective, self._exact = objective, exact
        # The end that is sought says nothing of where the limits break.
        unsided = replace(brief, find=0, increasing=None, precision=None)
        self._limits = Constraints(unsided, evidence, limits, _CRASHES)
        self._feasibility = LimitsGoal(unsided, evidence, limits)
        self._landscape = Landscape(brief, evidence, objective, self._limits, exact)

    def propose(self, situation: Situation) -> Proposal:
        evidence, flying = self.evidence, situation.in_flight
        if self._seems_infeasible():
            return Proposal(self._feasibility.propose(situation).place)
        if len(self._landscape.readings.places) < 2 - evidence.too_far.any():
            turn = len(evidence) + len(flying)
            share = _OPENING[turn] if turn < len(_OPENING) else turn * 0.618 % 1
            return Proposal(float(self._landscape.family.spread(share)))
        belief = self._landscape.belief()
        best = self._recommend(belief)
        sure = belief.chances[best] >= self.brief.confidence
        early = belief.chances[best] > 0.8 and situation.tries_left > _SPARE and self.axis.bounded
        check = self._unchecked if sure else self._unsurveyed
        if (sure or early) and not flying and (place := check(belief.places[best])) is not None:
            return Proposal(place)
        places, tried = belief.places, np.isin(belief.places, evidence.places)
        forecasts = [policy.forecast(belief.heights, belief.variances)]
        forecasts += [
            each.forecast(places, np.ones(len(places))) for each in self._limits.responses
        ]
        gains = np.sum([policy.gains(each, belief.good) for each in forecasts], axis=0) + 1e-12
        if evidence.too_far.any():  # A crash is costly, and says nothing of the objective.
            gains *= 0.1 + self._limits.hold(places).mean(axis=1)
        gains[~tried] /= 1 + situation.setup
        for asked in places.searchsorted(flying):
            gains *= 1 - 0.8 * np.exp(-abs(np.arange(len(places)) - asked) / 4)
        if self._exact:
            gains[tried | np.isin(places, flying)] = -1
        elif len(self._landscape.sites.places) > MOST_SITES / 2:
            gains[~tried] /= 2  # Repeats do as well by now, and keep a try's cost from growing.
        return Proposal(float(places[np.where(self._measurable(places), gains, -2).argmax()]))

    def conclude(self) -> Result:
        axis, sure = self.axis, self.brief.confidence
        readings = len(self._landscape.readings.places)
        if self._seems_infeasible():
            result = self._feasibility.conclude()
            if result.verdict is Verdict.OUT_OF_REACH:
                return result
        if not readings:
            return Result(
                axis.setting(axis.low), (None, None), 0.0, Verdict.NEEDS_MORE, "Needs more tries."
            )
        belief = self._landscape.belief()
        best = self._recommend(belief)
        place, confidence = belief.places[best], float(belief.chances[best])
        response = self._response(belief, best)
        enough = self._exact or readings >= _FEWEST_READINGS
        if confidence >= sure and enough and self._unchecked(place) is None:
            verdict, more, message = Verdict.LANDED, None, self._landed(place, response)
        else:
            factor = ndtri(max(sure, 0.7)) / ndtri(max(confidence, 0.68))
            more, message = ask_for_more(
                factor, readings // 2, "allow a wider tolerance, or cut the noise"
            )
            verdict = Verdict.NEEDS_MORE
            message = f"The best so far is {spell(axis.setting(place))}. {message}"
        low, high = central(belief.places[belief.answers], sure)
        interval = axis.setting(low), axis.setting(high)
        return Result(
            axis.setting(place), interval, confidence, verdict, message, more, response=response
        )

    def explain(self, result: Result) -> Result:
        if result.response is None:
            return result
        belief, axis, notes = self._landscape.belief(), self.axis, []
        if (other := self._second_peak(belief, self._recommend(belief))) is not None:
            result = replace(result, second_peak=axis.setting(belief.places[other]))
            kind = "peak" if self._objective.sign > 0 else "valley"
            where, height = spell(result.second_peak), self._spell(self._response(belief, other))
            notes.append(f"There is a second {kind} near {where}, at about {height}.")
        notes += [
            f"The best seems to lie at {spell(axis.setting(end))}, the end of the range, so a "
            "wider range may hold a better setting."
            for end in axis.ends
            if not (axis.ranked or self.brief.find)
            and np.mean(belief.places[belief.answers] == end) > 0.5
        ]
        if result.verdict is Verdict.LANDED and (seen := self._caveat()):
            notes.append(f"Only settings {seen} were searched. A better one may lie beyond them.")
        if belief.chances.min() > 0.8 and result.verdict is Verdict.LANDED:
            notes.append("The setting hardly matters: any in the range is likely within tolerance.")
        result = replace(result, notes=tuple(notes), binding=self._binding(belief))
        holds = belief.allowed.mean(axis=1)
        within = belief.places[holds >= holds.max() / 2].clip(*self._scope())
        return with_untried(result, axis, self.evidence, within[0], within[-1])

    def responses(self, metric: str, places: Floats) -> Floats:
        if metric != self._objective.metric:
            return self._limits.means(metric, places)
        if not len(self._landscape.readings.places):
            return np.full((len(places), 1), np.nan)
        self._landscape.belief()
        return self._landscape.sites.scale.outcomes(self._landscape.draw(places)[0])

    def _seems_infeasible(self) -> bool:
        (starts, ends), (low, high) = self._limits.spans(), self.axis.ends
        nothing_read = self.evidence.too_far.any() and not len(self._landscape.readings.places)
        empty = starts.max(axis=0).clip(low) > ends.min(axis=0).clip(max=high)
        return bool(nothing_read or empty.mean() > 0.7)

    def _measurable(self, places: Floats) -> Bools:
        skipped = self.evidence.skipped_places
        return np.asarray((places <= self._landscape.horizon) & ~np.isin(places, skipped))

    def _passed(self, places: Floats) -> Bools:
        return np.isin(places, self._landscape.passed)

    def _recommend(self, belief: Belief) -> int:
        """Prefer a sure setting that was tried; then, of the likeliest, the best placed."""
        worth = np.where(self._measurable(belief.places), belief.chances, -2)
        sure = worth >= self.brief.confidence
        if sure.any():
            proven = sure & self._passed(belief.places)
            worth = np.where(proven if proven.any() else sure, worth, -2)
        else:
            worth += belief.allowed.mean(axis=1)  # Breaking a limit is worse than falling short.
        merit = self.brief.find * belief.places if self.brief.find else belief.heights.mean(axis=1)
        return int(np.where(worth >= worth.max() - 0.005, merit, -np.inf).argmax())

    def _unchecked(self, answer: float) -> float | None:
        """Return a place to try before landing, as no curve is trusted far from its data."""
        axis, horizon = self.axis, self._landscape.horizon
        if not axis.bounded and self.evidence.places.max() < min(2 * answer - axis.origin, horizon):
            return horizon
        if (place := self._unsurveyed(answer)) is not None:
            return place
        if not self._passed(np.array(answer)):
            return float(answer)
        return self._possible_cusp() if self._exact else None

    def _unsurveyed(self, answer: float) -> float | None:
        if not len(unseen := self._unseen(*self._scope())):
            return self._beside_a_summit(answer)
        walks = self.axis.knob.max_step is not None
        return float(unseen[abs(unseen - self.evidence.places[-1]).argmin() if walks else 0])

    def _beside_a_summit(self, answer: float) -> float | None:
        """Return a place beside a reading that is above its neighbours, where a top could hide.

        A parabola tops three readings by at most an eighth of their drop. Peaks that share a
        range are sharper, the family fits them loosely, and one may have shown only its foot.
        """
        sites, belief = self._landscape.sites, self._landscape.belief()
        heights = sites.heights - sites.heights.max()
        noise = np.median(belief.variances[belief.places.searchsorted(answer)]) ** 0.5
        # Far below the top, heights magnify the noise.
        summits = policy.summits(2 * np.exp(heights / 2), _CLEAR * max(noise, sites.unit / 2))
        reach, seen = (1 / 2, _SEEN / 2) if len(summits) > 1 else (1 / 8, np.inf)
        (low, high), beside = self._scope(), np.array([summits, summits + 2])
        fences = np.concatenate([[low], sites.places, [high]])
        middles = self.axis.snap((fences[beside] + sites.places[summits]).ravel() / 2)
        drops = heights[summits] - np.pad(heights, 1, "edge")[beside]
        hopeful = (heights[summits] + reach * drops > sites.unit).ravel()
        excess = self._landscape.family.remoteness(middles, np.unique(self.evidence.places))
        excess /= np.where(hopeful, _SEEN_AT_A_TOP, seen)
        excess *= self._limits.hold(middles).mean(axis=1) > 0.5
        return float(middles[excess.argmax()]) if excess.max() > 1 else None

    def _scope(self) -> tuple[float, float]:
        """Return the range that an answer speaks for: what it may survey, or else what it tried."""
        axis, side, tried = self.axis, self.brief.approach, self.evidence.places
        if (axis.knob.max_step or np.inf) * _LONGEST_WALK < axis.high - axis.low:
            return tried.min(), tried.max()
        low = tried.min() if side < 0 else axis.low
        return low, tried.max() if side > 0 or not axis.bounded else axis.high

    def _unseen(self, low: float, high: float) -> Floats:
        """Return places where the limits may hold and no try is near, the most remote first."""
        axis, family = self.axis, self._landscape.family
        shares = np.linspace(axis.share(low), axis.share(high), 21)
        places = np.append(family.spread(np.linspace(0, 1, 21)), axis.snap(axis.spread(shares)))
        places = places[(low <= places) & (places <= high) & self._measurable(places)]
        remoteness = family.remoteness(places, np.unique(self.evidence.places))
        remoteness *= self._limits.hold(places).mean(axis=1) > 0.5
        order = np.argsort(-remoteness, kind="stable")
        return np.asarray(places[order[remoteness[order] > _SEEN]])

    def _caveat(self) -> str:
        """Spell "from 1 to 80" if the answer does not speak for the whole range."""
        low, high = (spell(self.axis.setting(end)) for end in self._scope())
        is_whole = self.axis.bounded and not len(self._unseen(*self.axis.ends))
        return "" if is_whole else f"from {low} to {high}"

    def _possible_cusp(self) -> float | None:
        """Return a place beside the best reading where a pointed top could beat it by far."""
        readings, objective = self._landscape.readings, self._objective
        places, first = np.unique(readings.places, return_index=True)
        outcomes = objective.sign * readings.values[first]
        best = int(np.where(self._passed(places), outcomes, -np.inf).argmax())
        inside = np.interp(best + np.linspace(-0.8, 0.8, 8), np.arange(len(places)), places)
        inside = np.setdiff1d(
            self.axis.snap(inside).clip(places[0], places[-1]), self.evidence.places
        )
        inside = inside[self._limits.hold(inside).mean(axis=1) > 0.5]
        hopes = policy.highest_hope(places, outcomes, inside) - outcomes[best]
        beats = hopes > objective.tolerance.at(outcomes[best])
        return float(inside[hopes.argmax()]) if beats.any() else None

    def _response(self, belief: Belief, row: int) -> float:
        return float(np.median(self._landscape.sites.scale.outcomes(belief.heights[row])))

    def _second_peak(self, belief: Belief, best: int) -> int | None:
        """Return the highest setting tried that surely rises from a dip on the way to it."""
        rows = np.union1d(np.flatnonzero(self._passed(belief.places)), [best])
        heights, start = belief.heights[rows], int(rows.searchsorted(best))
        left, right = (h - np.minimum.accumulate(h) for h in (heights[start::-1], heights[start:]))
        # Far below the top, heights magnify what is nothing to the user.
        rises = np.vstack([left[:0:-1], right]) * np.exp(np.minimum(heights - heights[start], 0))
        sure = (rises > _PROMINENCE * self._landscape.sites.unit).mean(axis=1) > 0.8
        return int(rows[sure][heights[sure].mean(axis=1).argmax()]) if sure.any() else None

    def _binding(self, belief: Belief) -> str | None:
        """Name the limit that most likely keeps the answer from the very peak, if one does."""
        starts, ends = self._limits.spans()
        peaks = belief.places[belief.heights.argmax(axis=0)]
        broken = ((peaks < starts) | (peaks > ends)).mean(axis=1)
        return self._limits.names[broken.argmax()] if broken.max() > 0.5 else None

    def _spell(self, outcome: float) -> str:
        objective = self._objective
        return quantity(outcome, objective.unit, within=3 * objective.tolerance.at(outcome))

    def _landed(self, place: float, response: float) -> str:
        objective, side = self._objective, self.brief.find
        size, relative = objective.tolerance
        knee = f"about the {'highest' if side > 0 else 'lowest'} setting " if side else ""
        best = f"{'highest' if objective.sign > 0 else 'lowest'} {objective.metric or 'outcome'}"
        best += " that the limits allow" if self._limits.limits else ""
        best = f"{best} {self._caveat()}".strip()
        return (
            f"Landed: {spell(self.axis.setting(place))} is {knee}within "
            f"{quantity(size, '%' if relative else objective.unit)} of the {best}"
            f", at about {self._spell(response)}."
        )
