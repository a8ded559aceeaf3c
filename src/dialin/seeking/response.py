"""One metric: the model that suits its readings, and the posterior under that model."""

import math
from dataclasses import dataclass

import numpy as np

from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.spelling import chance, number
from dialin.seeking import prior
from dialin.seeking.evidence import Evidence, Readings
from dialin.seeking.goal import Brief
from dialin.seeking.inference import Posterior
from dialin.seeking.likelihood import Bounds, CurveModel, NumberModel, RateModel, Worlds
from dialin.seeking.outcomes import TOO_FAR
from dialin.seeking.prior import Law

DRAWS = 512
_PARTICLES, _MOVES = 1024, 4
_SURELY_SLOW = 0.9
_RIVAL_ODDS = 1 / 3
"""The prior odds that a sceptic gives to a jump right at the answer."""
_BORNE_OUT = 2.0
"""The Bayes factor by which a setting's own readings must show that it is within a limit."""
TOLERANCES_IN_A_UNIT = 10


def chance_of(holds: Bools) -> Floats:
    """Return the share of worlds (across) in which each row holds. So few never show 0 or 1."""
    return np.asarray((holds.sum(axis=1) + 0.5) / (DRAWS + 1))


@dataclass(frozen=True)
class Aim:
    """The level that a metric should cross, and what is known of the metric beforehand."""

    metric: str
    """`TOO_FAR` names the one that is 1 for a try that went too far."""
    level: float
    rising: float
    """The prior chance that the metric rises with the setting."""
    breaks: int = 0
    """The side of the level, 1 or -1, on which a limit is broken. It is 0 for a target."""
    tolerance: float = 0.0
    within: tuple[float, float] = (-math.inf, math.inf)
    """The places whose readings the curve is to describe."""


class Response:
    """Fits readings when first needed, in order, so that the fit depends on nothing else."""

    def __init__(self, aim: Aim, brief: Brief, evidence: Evidence, stream: int = 0) -> None:
        self.aim, self._brief, self._evidence = aim, brief, evidence
        self._seed = brief.seed + stream
        self._posterior: Posterior[Worlds] | None = None
        self._seen = -1

    def refresh(self) -> "Response":
        """Bring `readings`, `model` and `worlds`, which are equally likely, up to date."""
        if self._seen == len(self._evidence):
            return self
        self.readings = self._read()
        self.unprovable = self._is_unprovable(self.readings)
        """Whether the limit allows no failure at all, so that a run only passes or fails."""
        modelled = self.readings
        if self.unprovable:
            clean = modelled.values == self.aim.level
            passed = clean if self.aim.breaks < 0 else ~clean
            modelled = modelled._replace(values=1.0 * passed, trials=np.ones(len(clean)))
        model = self._choose_model(modelled)
        if self._posterior is None or model != self.model:
            self.model: CurveModel = model
            self._posterior = Posterior(model, self._seed, _PARTICLES, _MOVES, model.groups)
        self._rows = self.model.rows(modelled)
        self._trials = float(modelled.trials[-1]) if len(modelled.trials) else 0.0
        # A sweep in its own order would drag the posterior along, at a great cost in moves.
        earlier = int(self.readings.tries.searchsorted(self._evidence.earlier))
        self._posterior.update(np.vstack([self._rows[_shuffle(earlier)], self._rows[earlier:]]))
        worlds = self._posterior.worlds
        self.worlds = worlds.take(self._posterior.sample(DRAWS, self.model.deemphasis(worlds)))
        self._seen = len(self._evidence)
        return self

    def doubts(self, places: Floats, *missed: Bounds) -> Floats:
        """Return the odds that the average lies in one of the `missed` ranges at each place.

        Few worlds have a small jump just there, so the sampler cannot rule one out.
        Each is weighed against its nearest monotone rival, which misses at the place and to one
        side of it, as in Chernoff's (1959) stopping rule.
        """
        tried = self.refresh().readings.places
        # Worlds differ less as readings gather, so fewer will do.
        some = self.worlds.take(np.arange(np.clip(1024 // (len(tried) + 1), 1, 32)))
        fitted, *rivals = (
            np.log(self.model.densities(some, self._rows, held).total) for held in (None, *missed)
        )
        sides = np.array([tried >= places[:, None], tried <= places[:, None]], np.float32)
        factors = np.exp(np.minimum(sides[:, None] @ (np.array(rivals) - fitted), 30))
        return np.asarray(_RIVAL_ODDS * factors.mean(axis=-1).max(axis=(0, 1)))

    def bears_out(self, places: Floats) -> Bools:
        """Return whether each place's own readings favour the fit over its lying at the level."""
        own = self.refresh().readings.places == places[:, None]
        rows, own = self._rows[own.any(axis=0)], own[:, own.any(axis=0)]
        some, held = self.worlds.take(np.arange(32)), (self.aim.level, self.aim.level)
        steady = some._replace(slow_share=0 * some.slow_share, shift=0 * some.shift)
        fitted, rival = self.model.densities(some, rows), self.model.densities(steady, rows, held)
        factors = np.median(own @ np.log(fitted.total / rival.total), axis=1)
        return np.asarray(factors >= math.log(_BORNE_OUT))

    @property
    def graded(self) -> bool:
        """Whether a run gives more than a pass or a failure, and so may lie far from the rest."""
        return bool((self.refresh().readings.trials != 1).any())

    def means(self, places: Floats) -> Floats:
        return self.refresh().model.means(self.worlds, places)

    def forecast(self, places: Floats, efforts: Floats) -> Floats:
        return self.refresh().model.forecast(self.worlds, places, efforts, self._trials)

    def span(self) -> tuple[Floats, Floats]:
        """Return the places from which and up to which a limit holds, in each world."""
        curves = self.refresh().worlds.curves
        rises, (first, second) = curves.direction > 0, curves.roots
        low, high = self.aim.within
        starts, ends = np.where(rises, second, first), np.where(rises, first, second)
        return np.maximum(starts, low), np.minimum(ends, high)

    def set_aside(self) -> Ints:
        """Return the tries whose readings are more likely stalls or wild values than not."""
        return np.asarray(self.refresh().readings.tries[self._kinds()[1] > 0.5])

    def slow_runs(self) -> str | None:
        """Describe the slow runs, if several readings surely were such."""
        if np.sum(self.refresh()._kinds()[0] >= _SURELY_SLOW) < 2:
            return None
        slow, name = self.worlds.slow_share > 0, self.aim.metric or "the outcome"
        share, size = np.median([self.worlds.slow_share[slow], self.worlds.slow_size[slow]], axis=1)
        side = "lower" if (self.aim.breaks < 0) == (size > 0) else "higher"
        return (
            f"In about {chance(share)} of runs {name} is far {side} than in the rest. They recur, "
            f"so they count in the average that is held against {number(self.aim.level)}."
        )

    def _kinds(self) -> Floats:
        """Return the chance that each reading was a slow run, and below that a stray one."""
        if not len(self._rows):
            return np.empty((2, 0))
        parts = self.model.densities(self.worlds.take(np.arange(64)), self._rows)
        return np.array([(part / parts.total).mean(axis=1) for part in (parts.slow, parts.stray)])

    def _read(self) -> Readings:
        evidence = self._evidence
        if self.aim.metric != TOO_FAR:
            readings = evidence.readings(self.aim.metric)
        else:
            tries = np.flatnonzero(~evidence.skipped)
            crashed = evidence.too_far[tries].astype(float)
            places, efforts = evidence.places[tries], evidence.efforts[tries]
            readings = Readings(tries, places, efforts, crashed, np.ones(len(tries)))
        low, high = self.aim.within
        return readings.where((low <= readings.places) & (readings.places <= high))

    def _is_unprovable(self, readings: Readings) -> bool:
        aim = self.aim
        at_rest = (aim.breaks, aim.level) in {(1, 0), (-1, 1), (-1, 100)}
        excess = aim.breaks * (readings.values - aim.level)
        resting = (excess == 0) | (readings.trials > 0)
        return at_rest and bool((excess >= 0).all() and resting.any())

    def _choose_model(self, readings: Readings) -> CurveModel:
        aim, brief = self.aim, self._brief
        rising = 1 - aim.rising if aim.breaks < 0 else aim.rising
        shared = rising, bool(aim.breaks), brief.least_effort
        if not self._counts_trials(readings):
            law = prior.LIMIT if aim.breaks else prior.TARGET
            unit, rest, clipped, gain = _scale(aim, readings)
            return NumberModel(brief.axis, law, *shared, aim.level, unit, rest, clipped, gain)
        law = prior.RATE_LIMIT if aim.breaks else prior.RATE_TARGET
        if aim.metric == TOO_FAR:
            return RateModel(brief.axis, prior.CRASH, *shared, aim.level, False)
        if self.unprovable:
            return RateModel(brief.axis, law, *shared, 0.0, aim.breaks < 0)
        if aim.breaks < 0:
            ends = brief.lapse, 1 - brief.guess
            return RateModel(brief.axis, law, *shared, 1 - aim.level, True, *ends)
        return RateModel(brief.axis, law, *shared, aim.level, False, brief.guess, 1 - brief.lapse)

    def _counts_trials(self, readings: Readings) -> bool:
        """Whether readings are so few trials that they cannot be taken as numbers."""
        aim, brief, trials = self.aim, self._brief, readings.trials
        if self.unprovable or aim.metric == TOO_FAR:
            return True
        if not (len(trials) and brief.guess < aim.level < 1 - brief.lapse):
            return False
        # Under a limit such as "errors <= 1%", a bare 0 is a measured rate and not a single trial.
        bits = (not aim.breaks or 0.1 <= aim.level <= 0.9) & np.isin(readings.values, (0, 1))
        rarer = min(aim.level, 1 - aim.level)
        many = trials[0] * rarer >= (30 if rarer <= 0.1 else 200)
        return bool(((trials > 0) | bits).all() and (brief.guess or brief.lapse or not many))


def _scale(aim: Aim, readings: Readings) -> tuple[float, float | None, bool, Law]:
    """Return the unit, rest, clipping and gain of a `NumberModel`."""
    values, level, counted = readings.values, aim.level, bool(readings.trials.any())
    # "At least 99%" rests at 100%, as "at most 1%" rests at 0.
    tops = [top for top in (1.0, 100.0) if aim.breaks < 0 and 0.9 * top <= level < top]
    rest = 1.0 if counted and 0.5 < level < 1 else 0.0
    rest = tops[0] if tops and (values <= tops[0]).all() else rest
    height = abs(level - rest)
    unit = TOLERANCES_IN_A_UNIT * aim.tolerance or aim.breaks * height
    if not unit:
        unit = aim.breaks * next((abs(value) for value in values if value), 1.0)
    if height < 0.15 * abs(unit) or ((values - rest) * (level - rest) < 0).any():
        return unit, None, False, _gain(aim, 0.0, False)
    clipped = counted or bool((values == rest).any())
    return unit, rest, clipped, _gain(aim, height, clipped)


def _gain(aim: Aim, height: float, clipped: bool) -> Law:
    if not aim.breaks:
        # A fine tolerance makes the response steep, in tolerances.
        fine = max(height / (TOLERANCES_IN_A_UNIT * aim.tolerance), 1.0)
        return Law({1e-4: 0.01, 0.03: 1, 0.5: 1, 0.85: fine, 0.95: 2 * fine, 0.9999: 1e9 * fine})
    if clipped:
        # What lies flat at 0 and then takes off soon dwarfs a limit set just above 0.
        steep = 1 / height if height < 0.1 else 10.0
        return Law(
            {1e-4: 1e-3, 0.02: 1, 0.3: 1, 0.7: steep / 2, 0.95: 2 * steep, 0.9999: 1e4 * steep}
        )
    return prior.LIMIT.gain


def _shuffle(count: int) -> Ints:
    return np.argsort(np.arange(count) * (math.sqrt(5) - 1) / 2 % 1)
