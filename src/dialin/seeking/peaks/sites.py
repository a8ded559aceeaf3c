"""Readings gathered by setting, as heights: higher is better, and noise is about even."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from dialin.ground.arrays import Floats
from dialin.ground.goals import Tolerance
from dialin.seeking.evidence import Readings

MOST_SITES = 96
"""Beyond this many settings, neighbours are pooled."""
_USUAL_TOLERANCE = 0.03
_FINEST = 0.003
"""With a tolerance under this share of the best, the curve is too flat in logarithms."""


class Scale(NamedTuple):
    """A height is sign * the log-odds of a rate, or sign * asinh((outcome - zero) / bend).

    The second is a logarithm far from `zero`, and a straight line through it.
    """

    sign: int
    rates: bool = False
    zero: float = 0.0
    bend: float = 1.0

    def heights(self, outcomes: Floats) -> Floats:
        if self.rates:
            return np.asarray(self.sign * logit(outcomes.clip(0, 1)))
        return np.asarray(self.sign * np.arcsinh((outcomes - self.zero) / self.bend))

    def outcomes(self, heights: Floats) -> Floats:
        plain = np.clip(self.sign * heights, -50, 50)
        return np.asarray(expit(plain) if self.rates else self.zero + self.bend * np.sinh(plain))


class Sites(NamedTuple):
    places: Floats
    heights: Floats
    """Of the mean outcome, so that slow runs count."""
    runs: Floats
    scatter: Floats
    """The sum of squares of the runs' heights about that."""
    trials: Floats
    shares: Floats
    """For a rate, the share of trials that went the better way."""
    scale: Scale
    unit: float
    """The tolerance, as a height."""
    exact: bool


def gather(readings: Readings, sign: int, tolerance: Tolerance, exact: bool) -> Sites:
    values = readings.values
    places, site = np.unique(readings.places, return_inverse=True)
    if len(places) > MOST_SITES:
        site = site * MOST_SITES // len(places)
        places = np.bincount(site, readings.places) / np.bincount(site)
    rates = not exact and bool(((readings.trials > 0) | (values == 0) | (values == 1)).all())
    weights = np.maximum(readings.trials, 1)
    runs, trials = np.bincount(site).astype(float), np.bincount(site, weights).astype(float)
    means = np.bincount(site, weights * values) / trials
    if rates:
        scale, unit, scatter = Scale(sign, rates=True), _USUAL_TOLERANCE, 0 * runs
        heights = scale.heights((means * trials + 0.5) / (trials + 1))
    else:
        best = sign * float((sign * means).max())
        scale = _choose_scale(values, best, sign, tolerance)
        heights = scale.heights(means)
        unit = np.ptp(scale.heights(np.array([best, best - sign * tolerance.at(best)])))
        unit = min(max(unit, 1e-5), 2 * _USUAL_TOLERANCE)
        scatter = np.bincount(site, (scale.heights(values) - heights[site]) ** 2)
    shares = means if sign > 0 else 1 - means
    return Sites(places, heights, runs, scatter, trials, shares, scale, float(unit), exact)


def _choose_scale(values: Floats, best: float, sign: int, tolerance: Tolerance) -> Scale:
    """Take logarithms of an amount, which noise may push a little below 0."""
    amounts = best > -5 * min(values.min(), 0) if sign > 0 else values.min() > 0
    if amounts and (sign > 0 or tolerance.relative) and tolerance.at(best) > _FINEST * best:
        return Scale(sign, bend=best / 30)
    # Ratios to 0 mean nothing here. Take them to a zero some way beyond the best.
    reach = max(tolerance.at(best) / _USUAL_TOLERANCE, np.ptp(values) / 30) or 1.0
    return Scale(-1, zero=best + sign * reach, bend=-sign * reach / 3)
