"""One metric: its readings, and the posterior over its response curve."""

import math
from dataclasses import dataclass
from functools import cache
from statistics import NormalDist
from types import SimpleNamespace

import numpy as np

from dialin.compiled import bind
from dialin.errors import InputError
from dialin.ground.arrays import Bools, Floats
from dialin.seeking.curves import LOGS, NOISE, SLOPE, Curves, Model, respond
from dialin.seeking.likelihood import LOGIT_UNIT, POINT_COLUMNS
from dialin.seeking.outcomes import Reading, as_counts, as_number
from dialin.seeking.sampler import SIZE, absorb, draw_prior, make_population, quantile
from dialin.seeking.scales import NumberScale, RateScale
from dialin.seeking.singles import Single

_LIMIT_UNIT = 0.05
_SMOOTH = (1.75, 0.7, -0.5)
"""Cliffs are rare at a target, common at a limit, and the rule at a limit on pass or fail."""


@dataclass(frozen=True)
class Aim:
    """The level that a metric should cross, and what is known of the metric beforehand."""

    metric: str
    level: float
    tolerance: float | None
    """None for a limit."""
    safe_side: float
    """-1 for an upper limit, 1 for a lower limit, 0 for a target."""
    rising: float
    """The prior chance that the metric rises with the setting."""
    guess: float
    lapse: float

    @property
    def could_be_rate(self) -> bool:
        return self.guess < self.level < 1 - self.lapse

    def check(self, reading: Reading) -> None:
        if not (isinstance(reading, float) or self.could_be_rate or self.safe_side):
            raise InputError(
                f"for pass/fail outcomes, target must be a rate above {self.guess:g} and below "
                f"{1 - self.lapse:g}; got {self.level:g}"
            )


class Gauge:
    """Readings are fitted when first needed, in order, so the fit depends on nothing else."""

    def __init__(self, aim: Aim, origin: float, seed: int) -> None:
        self.aim = aim
        self.positions: list[float] = []
        self.readings: list[Reading] = []
        self._origin, self._seed = origin, seed
        self._first_departure = 0.0
        # Under a limit such as "errors <= 1%", a bare 0 is a measured rate and not a single trial.
        self._bits_are_trials = not aim.safe_side or 0.1 <= aim.level <= 0.9
        self._all_trials = aim.could_be_rate
        self._start(self._choose_scale())

    def add(self, position: float, reading: Reading) -> None:
        self.positions.append(position)
        self.readings.append(reading)
        self._first_departure = self._first_departure or abs(as_number(reading))
        if isinstance(reading, float) and not (self._bits_are_trials and reading in (0, 1)):
            self._all_trials = False
        if (scale := self._choose_scale()) != self.scale:
            self._start(scale)

    @property
    def curves(self) -> Curves:
        self._catch_up()
        return self._population.curves

    @property
    def weights(self) -> Floats:
        self._catch_up()
        return self._population.weights

    @property
    def rises(self) -> Bools:
        return self.curves.shapes[SLOPE, :] > 0

    def outcomes(self, positions: Floats) -> Floats:
        """Return each curve's noise-free outcome, with one row for each position."""
        responses = np.array([self._responses(position) for position in positions])
        return self.scale.outcomes(responses, self.curves.shapes[LOGS] > 0)

    def noise(self) -> float:
        """Return the standard deviation of one reading near the level, in the curves' units."""
        if isinstance(scale := self.scale, NumberScale):
            return math.sqrt(quantile(self.curves.shapes[NOISE].astype(float), self.weights, 0.5))
        trials = as_counts(self.readings[-1])[1] if self.readings else 1
        steepness = (scale.level - scale.guess) * (1 - scale.lapse - scale.level) * LOGIT_UNIT
        spread = math.sqrt(scale.level * (1 - scale.level) / trials)
        return spread * (1 - scale.guess - scale.lapse) / steepness

    def worth(self, position: float) -> float:
        """Return how many readings at `position` would tell as much about it as is known now."""
        low, high = (quantile(self._responses(position), self.weights, q) for q in (0.16, 0.84))
        return min((2 * self.noise() / max(high - low, 1e-9)) ** 2, max(len(self.readings), 1))

    def _responses(self, position: float) -> Floats:
        responses = np.empty(SIZE, Single)
        _kernels().respond(self.curves, self._origin, position, responses)
        return responses.astype(float)

    def _choose_scale(self) -> NumberScale | RateScale:
        aim = self.aim
        if self._all_trials and self.readings:
            return RateScale(aim.level, aim.guess, aim.lapse)
        if aim.tolerance is not None:
            return NumberScale(aim.level, aim.tolerance, 0.0 if aim.level else None)
        # "At least 99%" rests at 100%, as "at most 1%" rests at 0.
        tops = [top for top in (1.0, 100.0) if aim.safe_side > 0 and 0.9 * top < aim.level <= top]
        rest = tops[0] if tops else 0.0
        height = abs(aim.level - rest) or self._first_departure or 1.0
        return NumberScale(aim.level, _LIMIT_UNIT * height, rest, aim.safe_side)

    def _start(self, scale: NumberScale | RateScale) -> None:
        self.scale = scale
        limited = self.aim.tolerance is None
        rising = NormalDist().inv_cdf(min(max(self.aim.rising, 1e-15), 1 - 1e-15))
        if isinstance(scale, NumberScale):
            self._model = Model(rising, self._origin, _SMOOTH[limited], scale.relative)
        else:
            self._model = Model(
                rising,
                self._origin,
                _SMOOTH[2 * limited],
                0.0,
                scale.log_odds,
                scale.guess,
                scale.lapse,
            )
        self._points = np.empty((32, POINT_COLUMNS))
        self._fitted = self._last_restart = 0
        self._population = make_population(self._seed)
        self._drawn = False

    def _catch_up(self) -> None:
        if not self._drawn:
            _kernels().draw_prior(self._population, self._model)
            self._drawn = True
        for index in range(self._fitted, len(self.readings)):
            if index == len(self._points):
                self._points = np.vstack([self._points, self._points])
            self._points[index] = self.scale.point(self.positions[index], self.readings[index])
            # Restarts cost more as readings gather, so they are spaced ever further apart.
            may_restart = index < 40 or index >= 2 * self._last_restart
            if _kernels().absorb(
                self._population, self._model, self._points[: index + 1], may_restart
            ):
                self._last_restart = index
            self._fitted = index + 1


@cache
def _kernels() -> SimpleNamespace:
    """Resolve the kernels once: dispatch on a tuple of arrays costs more than most calls."""
    population, model, points = make_population(0), Model(0.0), np.empty((2, POINT_COLUMNS))
    return SimpleNamespace(
        draw_prior=bind(draw_prior, population, model),
        absorb=bind(absorb, population, model, points, True),
        respond=bind(respond, population.curves, 0.0, 0.0, population.values),
    )
