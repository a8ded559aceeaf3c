"""Dependence between neighbouring values, which must not be taken for a cycle."""

import math

import numpy as np

from dialin.cycles.fit import Fit
from dialin.cycles.prior import Part, Structure

_LAGS = (1, 2, 3, 5, 8, 13, 21, 40, 80, 160)
_ITERATIONS = 40


def leftover(fit: Fit, lags: int) -> float:
    """Return the log likelihood that an autoregression of a fit's errors would add."""
    if lags < 1 or len(fit.surprises) < 4 * lags:
        return 0.0
    surprises = fit.surprises
    if fit.conditions.chosen:
        surprises = surprises[fit.entries["series"].argsort(kind="stable")]
    surprises, size = np.minimum(np.maximum(surprises, -4), 4), len(surprises) - lags
    windows = np.array([surprises[lag : lag + size] for lag in range(lags + 1)])
    products = windows @ windows.T + np.eye(lags + 1)
    return size / 2 * math.log(products[-1, -1] * np.linalg.inv(products)[-1, -1])


def drifting(fit: Fit, trend: Part) -> Structure:
    """Return a fit's structure with noise and drifts that match the busiest series' variogram.

    Tuning cannot find these from far off, since it hears only from the filters that do well.
    """
    structure, (resolution, scale, *_) = fit.structure._replace(trend=trend), fit.conditions
    entries = fit.entries[fit.entries["series"] == scale.busiest]
    times, values = entries["time"], np.clip(entries["mean"], scale.low, scale.high)
    lags = [lag for lag in _LAGS if lag < len(values) / 3]
    halves = np.array([np.mean((values[lag:] - values[:-lag]) ** 2) / 2 for lag in lags])
    if len(lags) < 3 or not halves.all():
        return structure
    gaps = np.array([np.mean(times[lag:] - times[:-lag]) for lag in lags])
    drifts = structure.trend.terms(resolution)[1:]
    columns = [-np.expm1(-gaps / drift.lifetime) for drift in drifts]
    white = np.full(len(lags), np.mean(1 / entries["count"]))
    design = np.column_stack([white, *columns]) / halves[:, None]
    sizes = np.full(design.shape[1], halves[0])
    for _ in range(_ITERATIONS):  # Multiplicative steps of least squares keep the sizes positive.
        sizes *= design.sum(axis=0) / (design.T @ (design @ sizes))
    noise, *found = np.maximum(sizes, halves[0] / 100).tolist()
    named = {drift.name: (size, size) for drift, size in zip(drifts, found, strict=True)}
    trend = structure.trend._replace(sizes={**structure.trend.sizes, **named})
    return Structure(scale.within or noise, trend, structure.seasons)
