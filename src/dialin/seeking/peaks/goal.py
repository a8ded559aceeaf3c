"""The setting at which a response is highest or lowest, or the first that is nearly so."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.goals import Limit, Tolerance
from dialin.ground.spelling import number, quantity
from dialin.seeking.evidence import Evidence, Readings
from dialin.seeking.goal import Brief, Goal, Proposal, Situation
from dialin.seeking.inference import Posterior
from dialin.seeking.limits import Constraints, LimitsGoal
from dialin.seeking.peaks import likelihood, policy
from dialin.seeking.peaks.model import Family, Worlds
from dialin.seeking.peaks.sites import MOST_SITES, Sites, gather
from dialin.seeking.policy import ask_for_more, quantiles
from dialin.seeking.response import DRAWS
from dialin.seeking.result import Result, Verdict
from dialin.seeking.wording import spell

_COARSE, _FINE = np.linspace(0, 1, 25), np.linspace(0.005, 0.995, 24)
_OPENING = (0.38, 0.68, 0.15, 0.88, 0.53)
"""The shares of the range to try while there are fewer than two readings to go by."""
_SEEN = 0.14
"""A try vouches for this share of the range on either side."""
_KNEE_PRECISION = 0.5
_PROMINENCE = 3
"""How many tolerances a second peak must rise from the dip before it."""


class _Belief(NamedTuple):
    """Places run down, and equally likely worlds across."""

    places: Floats
    heights: Floats
    variances: Floats
    """Of one more reading."""
    allowed: Bools
    good: Bools
    answers: Ints
    """The row of the peak, or of the knee, in each world."""


class PeakGoal(Goal):
    """A setting is good if it meets the limits, within tolerance of the best that does.

    With `find`, it must also be near the lowest, or highest, such setting. `sign` is 1 for the
    maximum and -1 for the minimum.
    """

    def __init__(
        self,
        brief: Brief,
        evidence: Evidence,
        sign: int,
        tolerance: Tolerance,
        metric: str,
        limits: Sequence[Limit],
        exact: bool,
    ) -> None:
        super().__init__(brief, evidence)
        self._sign, self._tolerance, self._metric, self._exact = sign, tolerance, metric, exact
        # The end that is sought says nothing of where the limits break.
        unsided = replace(brief, find=0, increasing=None, precision=None)
        self._constraints = Constraints(unsided, evidence, limits)
        self._feasibility = LimitsGoal(unsided, evidence, limits)
        self._family = Family(self.axis)
        self._model = likelihood.PeakModel(self._family, self._gather)
        self._posterior = Posterior(self._model, brief.seed, DRAWS)
        self._departures = np.random.default_rng(brief.seed).standard_normal((64, DRAWS))
        self._believed: tuple[int, _Belief] | None = None

    def propose(self, situation: Situation) -> Proposal:
        evidence, flying = self.evidence, situation.in_flight
        if self._seems_infeasible():
            return Proposal(self._feasibility.propose(situation).place)
        if len(self._readings().places) < 2 - evidence.too_far.any():
            turn = len(evidence) + len(flying)
            share = _OPENING[turn] if turn < len(_OPENING) else turn * 0.618 % 1
            return Proposal(float(self._family.spread(share)))
        belief = self._belief()
        places, tried = belief.places, np.isin(belief.places, evidence.places)
        if (
            not flying
            and self._chances(belief).max() >= self.brief.confidence
            and (place := self._unexplored(belief)) is not None
        ):
            return Proposal(place)
        forecasts = [policy.forecast(belief.heights, belief.variances)]
        forecasts += [r.forecast(places, np.ones(len(places))) for r in self._constraints.responses]
        gains = np.sum([policy.gains(each, belief.good) for each in forecasts], axis=0) + 1e-12
        gains[~tried] /= 1 + situation.setup
        for asked in places.searchsorted(flying):
            gains *= 1 - 0.8 * np.exp(-abs(np.arange(len(places)) - asked) / 4)
        if self._exact:
            gains[tried | np.isin(places, flying)] = -1
        elif len(self._sites.places) > MOST_SITES / 2:
            gains[~tried] /= 2  # Repeats do as well by now, and keep a try's cost from growing.
        return Proposal(float(places[np.where(self._measurable(places), gains, -2).argmax()]))

    def conclude(self) -> Result:
        axis, sure = self.axis, self.brief.confidence
        if self._seems_infeasible():
            result = self._feasibility.conclude()
            if result.verdict is Verdict.OUT_OF_REACH:
                return result
        if not len(self._readings().places):
            setting = axis.setting(float(self._family.spread(0.5)) if axis.bounded else axis.low)
            return Result(setting, (None, None), 0.0, Verdict.NEEDS_MORE, "Needs more tries.")
        belief = self._belief()
        chances = self._chances(belief)
        best = self._recommend(belief, chances)
        setting, confidence = axis.setting(belief.places[best]), float(chances[best])
        low, high = quantiles(belief.places[belief.answers], [(1 - sure) / 2, (1 + sure) / 2])
        response = float(np.median(self._sites.scale.outcomes(belief.heights[best])))
        if (
            confidence >= sure
            and self._constraints.passed().any()
            and self._unexplored(belief) is None
        ):
            verdict, more, message = (
                Verdict.LANDED,
                None,
                self._landed(belief.places[best], response),
            )
        else:
            factor = ndtri(max(sure, 0.7)) / ndtri(max(confidence, 0.68))
            remedy = "allow a wider tolerance, or cut the noise"
            verdict, (more, message) = (
                Verdict.NEEDS_MORE,
                ask_for_more(factor, len(self.evidence) // 2, remedy),
            )
        interval = axis.setting(low), axis.setting(high)
        return Result(setting, interval, confidence, verdict, message, more, response=response)

    def explain(self, result: Result) -> Result:
        if result.response is None:
            return result
        belief, axis, notes = self._belief(), self.axis, []
        best = int(abs(belief.places - axis.place(result.setting)).argmin())
        if (other := self._second_peak(belief, best)) is not None:
            height = np.median(self._sites.scale.outcomes(belief.heights[other]))
            result = replace(result, second_peak=axis.setting(belief.places[other]))
            notes.append(
                f"There is a second {'peak' if self._sign > 0 else 'valley'} near "
                f"{spell(result.second_peak)}, at about {number(height, 3)}."
            )
        for end in (0, len(belief.places) - 1):
            if axis.bounded and not self.brief.find and np.mean(belief.answers == end) > 0.5:
                notes.append(
                    f"The best seems to lie at {spell(axis.setting(belief.places[end]))}, the end "
                    "of the range, so a wider range may hold a better setting."
                )
        return replace(result, notes=tuple(notes), binding=self._binding(belief))

    def responses(self, metric: str, places: Floats) -> Floats:
        if metric != self._metric:
            return next(r for r in self._constraints.responses if r.aim.metric == metric).means(
                places
            )
        if not len(self._readings().places):
            return np.full((len(places), 1), np.nan)
        self._belief()
        return self._sites.scale.outcomes(self._draw(places)[0])

    def _readings(self) -> Readings:
        return self.evidence.readings(self._metric)

    def _gather(self, count: int) -> Sites:
        first = Readings._make(column[:count] for column in self._readings())
        return gather(first, self._sign, self._tolerance, self._exact)

    def _belief(self) -> _Belief:
        if self._believed is None or self._believed[0] != len(self.evidence):
            self._learn()
            coarse = np.unique(self._family.spread(_COARSE))
            rough = np.sort(self._judge(coarse).answers + np.linspace(-1, 1, DRAWS))
            fine = np.interp(quantiles(rough, _FINE), np.arange(len(coarse)), coarse)
            places = np.concatenate([coarse, fine, self._sites.places, self._horizon()])
            self._believed = len(self.evidence), self._judge(np.unique(self.axis.snap(places)))
        return self._believed[1]

    def _learn(self) -> None:
        tries = self._readings().tries
        warm = max(int(tries.searchsorted(self.evidence.earlier)), 1)
        self._posterior.update(np.arange(warm, len(tries) + 1.0))
        self._sites = self._model.sites(len(tries))
        self._worlds = Worlds(*(field[self._posterior.draws] for field in self._posterior.worlds))
        self._curves = self._family.curves(self._worlds, self._sites.places)
        self._fit = likelihood.fit(self._worlds, self._sites, self._curves)

    def _draw(self, places: Floats) -> tuple[Floats, Floats]:
        """Return each world's heights, with settings' own departures, and a reading's variance."""
        worlds, sites, fit = self._worlds, self._sites, self._fit
        curves = self._family.curves(worlds, places)
        own, run = likelihood.variances(
            worlds, sites, np.maximum(self._curves.max(axis=0) - curves, 0)
        )
        normals = self._departures[np.arange(len(places)) % len(self._departures)]
        heights = curves + fit.level + np.sqrt(own) * normals
        seen = np.isin(places, sites.places)
        site = sites.places.searchsorted(places[seen])
        noise = fit.noise[site] * (not self._exact)
        trust = fit.own[site] / (fit.own[site] + noise)
        heights[seen] = trust * sites.heights[site, None] + (1 - trust) * (curves[seen] + fit.level)
        heights[seen] += np.sqrt(trust * noise) * normals[seen]
        if sites.scale.rates:
            run += (
                4 * np.cosh(heights.clip(-20, 20) / 2) ** 2 * sites.runs.sum() / sites.trials.sum()
            )
        return heights, run

    def _judge(self, places: Floats) -> _Belief:
        (heights, variances), scale, side = self._draw(places), self._sites.scale, self.brief.find
        evidence, allowed = self.evidence, self._constraints.hold(places)
        if self._exact:
            allowed[np.isin(places, evidence.places)] = False
            allowed[np.isin(places, evidence.places[self._constraints.passed()])] = True
        allowed[np.isin(places, evidence.places[evidence.skipped])] = False
        usable = np.where(allowed, heights, -np.inf)
        best, answers = scale.outcomes(usable.max(axis=0)), usable.argmax(axis=0)
        enough = best - self._sign * self._tolerance.at(best)  # type: ignore[arg-type]
        good = allowed & (heights >= scale.heights(enough))
        if side:
            answers = np.arange(len(places))[::-side][good[::-side].argmax(axis=0)]
            good &= abs(places[:, None] - places[answers]) <= self._margins(places[answers])
        return _Belief(places, heights, variances, allowed, good, answers)

    def _margins(self, knees: Floats) -> Floats:
        axis = self.axis
        sizes = np.minimum(knees - min(axis.low, 0), (axis.high - axis.low) / 2)
        return np.asarray((self.brief.precision or _KNEE_PRECISION) * sizes * (not axis.ranked))

    def _horizon(self) -> Floats:
        """Return the highest place to consider trying. With no upper bound, it moves out."""
        axis = self.axis
        farthest = axis.origin + 4 * (self.evidence.places.max() - axis.origin)
        return axis.snap([axis.high if axis.bounded else farthest])

    def _measurable(self, places: Floats) -> Bools:
        skipped = self.evidence.places[self.evidence.skipped]
        return np.asarray((places <= self._horizon()) & ~np.isin(places, skipped))

    def _chances(self, belief: _Belief) -> Floats:
        return np.asarray((belief.good.sum(axis=1) + 0.5) / (DRAWS + 1))

    def _unexplored(self, belief: _Belief) -> float | None:
        """Return a place to look at before landing, as no curve is trusted far from its data."""
        if not (self.brief.roams and self.axis.bounded):
            return None
        places = self.axis.snap(np.append(belief.places, self.axis.spread(_COARSE)))
        places = places[self._constraints.hold(places).mean(axis=1) > 0.5]
        remoteness = self._family.remoteness(places, np.unique(self.evidence.places))
        return float(places[remoteness.argmax()]) if (remoteness > _SEEN).any() else None

    def _seems_infeasible(self) -> bool:
        starts, ends = self._constraints.spans()
        start, end = (
            starts.max(axis=0).clip(self.axis.low),
            ends.min(axis=0).clip(max=self.axis.high),
        )
        nothing_read = self.evidence.too_far.any() and not len(self._readings().places)
        return bool(nothing_read or np.mean(start > end) > 0.7)

    def _recommend(self, belief: _Belief, chances: Floats) -> int:
        """Of the settings that are about as likely to be good as any, return the best placed."""
        worth = np.where(self._measurable(belief.places), chances, -2)
        if worth.max() >= self.brief.confidence:
            least = max(worth.max() - 0.005, self.brief.confidence)
        else:
            worth += belief.allowed.mean(axis=1)  # Breaking a limit is worse than falling short.
            least = worth.max() - 0.005
        merit = self.brief.find * belief.places if self.brief.find else belief.heights.mean(axis=1)
        return int(np.where(worth >= least, merit, -np.inf).argmax())

    def _second_peak(self, belief: _Belief, best: int) -> int | None:
        """Return the highest measured setting that surely rises from a dip on the way to it."""
        rows = np.union1d(np.flatnonzero(np.isin(belief.places, self.evidence.places)), [best])
        heights, start = belief.heights[rows], int(rows.searchsorted(best))
        left, right = (h - np.minimum.accumulate(h) for h in (heights[start::-1], heights[start:]))
        # Far below the top, heights magnify what is nothing to the user.
        rises = np.vstack([left[:0:-1], right]) * np.exp(np.minimum(heights - heights[start], 0))
        sure = (rises > _PROMINENCE * self._sites.unit).mean(axis=1) > 0.8
        return int(rows[sure][heights[sure].mean(axis=1).argmax()]) if sure.any() else None

    def _binding(self, belief: _Belief) -> str | None:
        """Name the limit that most likely keeps the answer from the very peak, if one does."""
        starts, ends = self._constraints.spans()
        peaks = belief.places[belief.heights.argmax(axis=0)]
        broken = ((peaks < starts) | (peaks > ends)).mean(axis=1)
        names = [*map(str, self._constraints.limits), "too far"]
        return names[broken.argmax()] if broken.max() > 0.5 else None

    def _landed(self, place: float, response: float) -> str:
        tolerance, side = self._tolerance, self.brief.find
        within = f"within {quantity(tolerance.size, '%' * tolerance.relative)} of the "
        within += f"{'highest' if self._sign > 0 else 'lowest'} {self._metric or 'outcome'}"
        within += " that the limits allow" * bool(self._constraints.limits)
        knee = f"about the {'highest' if side > 0 else 'lowest'} setting " * bool(side)
        about = number(response, within=10 * tolerance.at(response))
        return f"Landed: {spell(self.axis.setting(place))} is {knee}{within}, at about {about}."
