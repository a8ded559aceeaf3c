"""From the posterior over curves to the settings that are good, in each of its worlds."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.goals import Tolerance
from dialin.seeking.constraints import Constraints
from dialin.seeking.evidence import Evidence, PerTry, Readings
from dialin.seeking.goal import Brief
from dialin.seeking.inference import Posterior
from dialin.seeking.peaks import likelihood
from dialin.seeking.peaks.model import Family, Worlds
from dialin.seeking.peaks.sites import Sites, gather
from dialin.seeking.policy import quantiles
from dialin.seeking.response import DRAWS, chance_of

_COARSE, _FINE = np.linspace(0, 1, 25), np.linspace(0.005, 0.995, 20)
_KNEE_PRECISION = 0.5
_OVERSHOOT = 3


@dataclass(frozen=True)
class Objective:
    """`sign` is 1 for the metric's maximum and -1 for its minimum."""

    metric: str
    sign: int
    tolerance: Tolerance
    unit: str


class Belief(NamedTuple):
    """Places run down, and equally likely worlds across."""

    places: Floats
    heights: Floats
    variances: Floats
    """Of one more reading."""
    allowed: Bools
    good: Bools
    answers: Ints
    """The row of the peak, or of the knee, in each world."""

    @property
    def chances(self) -> Floats:
        return chance_of(self.good)


class Landscape:
    """The objective over the axis. Call `belief` first, and only once there is a reading."""

    def __init__(
        self,
        brief: Brief,
        evidence: Evidence,
        objective: Objective,
        limits: Constraints,
        exact: bool,
    ) -> None:
        self._brief, self._evidence, self._objective = brief, evidence, objective
        self._limits, self._exact = limits, exact
        self.family = Family(brief.axis)
        self._model = likelihood.PeakModel(self.family, self._gather)
        self._posterior = Posterior(self._model, brief.seed, DRAWS)
        self._departures = np.random.default_rng(brief.seed).standard_normal((64, DRAWS))
        self.belief = PerTry(evidence, self._believe)

    @property
    def readings(self) -> Readings:
        return self._evidence.readings(self._objective.metric)

    @property
    def passed(self) -> Floats:
        """The places of the tries that met every limit."""
        return np.asarray(self._evidence.places[self._evidence.passed(self._limits.limits)])

    @property
    def horizon(self) -> float:
        """The highest place that counts.

        With no upper bound, it lies some way past the first setting that read about as well as any.
        """
        axis, sites, tried = self._brief.axis, self.sites, self._evidence.places
        if axis.bounded:
            return axis.high
        passed = self.passed.max(initial=axis.low)
        heights = sites.heights[: sites.places.searchsorted(passed) + 1]
        good = sites.places[np.argmax(heights >= heights.max() - sites.unit)]
        beyond = axis.snap(axis.origin + _OVERSHOOT * (good - axis.origin), 1)
        return float(max(beyond, tried.max()))

    def draw(self, places: Floats) -> tuple[Floats, Floats]:
        """Return each world's heights, with settings' own departures, and a reading's variance."""
        worlds, sites, fit = self._worlds, self.sites, self._fit
        curves = self.family.curves(worlds, places)
        own, run = likelihood.variances(worlds, sites, np.maximum(self._tops - curves, 0))
        normals = self._departures[np.arange(len(places)) % len(self._departures)]
        heights = curves + fit.level + np.sqrt(own) * normals
        seen = np.isin(places, sites.places)
        site = sites.places.searchsorted(places[seen])
        noise = fit.noise[site] * (not self._exact)
        trust = fit.own[site] / (fit.own[site] + noise)
        heights[seen] = trust * sites.heights[site, None] + (1 - trust) * (curves[seen] + fit.level)
        heights[seen] += np.sqrt(trust * noise) * normals[seen]
        if sites.scale.rates:
            trials = sites.trials.sum() / sites.runs.sum()
            run = run + 4 * np.cosh(heights.clip(-20, 20) / 2) ** 2 / trials
        return heights, run

    def _gather(self, count: int) -> Sites:
        first = Readings._make(column[:count] for column in self.readings)
        return gather(first, self._objective.sign, self._objective.tolerance, self._exact)

    def _believe(self) -> Belief:
        tries = self.readings.tries
        warm = max(int(tries.searchsorted(self._evidence.earlier)), 1)
        self._posterior.update(np.arange(warm, len(tries) + 1.0))
        self.sites, draws = self._model.sites(len(tries)), self._posterior.draws
        self._worlds = Worlds._make(field[draws] for field in self._posterior.worlds)
        curves = self.family.curves(self._worlds, self.sites.places)
        self._tops, self._fit = curves.max(axis=0), likelihood.fit(self._worlds, self.sites, curves)
        return self._judge(self._candidates())

    def _candidates(self) -> Floats:
        """Cover the range coarsely, and finely near the likely answers and the best sites."""
        axis, sites = self._brief.axis, self.sites
        coarse = np.unique(self.family.spread(_COARSE * axis.share(self.horizon)))
        rough = self._judge(coarse).answers + np.linspace(-1, 1, DRAWS)
        fine = np.interp(quantiles(rough, _FINE), np.arange(len(coarse)), coarse)
        best = sites.heights.argmax()
        around = np.interp(
            best + np.array([-0.5, -0.2, 0.2, 0.5]), np.arange(len(sites.places)), sites.places
        )
        beside = [axis.beside(sites.places[best], side) for side in (-1, 1)]
        latest = self._evidence.places[-1], self.horizon
        return np.unique(
            axis.snap(np.concatenate([coarse, fine, around, beside, sites.places, latest]))
        )

    def _judge(self, places: Floats) -> Belief:
        (heights, variances), scale, side = self.draw(places), self.sites.scale, self._brief.find
        evidence, allowed = self._evidence, self._limits.hold(places)
        if self._exact:
            allowed[np.isin(places, evidence.places)] = False
            allowed[np.isin(places, self.passed)] = True
        allowed[np.isin(places, evidence.places[evidence.skipped | evidence.too_far])] = False
        usable = np.where(allowed, heights, -np.inf)
        best, answers = scale.outcomes(usable.max(axis=0)), usable.argmax(axis=0)
        size, relative = self._objective.tolerance
        enough = best - self._objective.sign * size * (abs(best) if relative else 1)
        good = allowed & (heights >= np.minimum(scale.heights(enough), usable.max(axis=0)))
        if side:
            answers = np.arange(len(places))[::-side][good[::-side].argmax(axis=0)]
            good &= abs(places[:, None] - places[answers]) <= self._margins(places[answers])
        return Belief(places, heights, variances, allowed, good, answers)

    def _margins(self, knees: Floats) -> Floats:
        axis = self._brief.axis
        sizes = np.minimum(knees - min(axis.low, 0), (axis.high - axis.low) / 2)
        return np.asarray((self._brief.precision or _KNEE_PRECISION) * sizes * (not axis.ranked))
