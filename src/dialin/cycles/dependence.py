"""Dependence between neighbouring values, which must not be taken for a cycle."""

import math

import numpy as np

from dialin.cycles.fit import Fit
from dialin.cycles.prior import Part, Structure

_LAGS = (1, 2, 3, 5, 8, 13, 21, 40, 80, 160)
_ITERATIONS = 40
_LEAST_TURNS = 4  # In fewer, any drift looks much like a wave.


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


def swallowed(fit: Fit, season: Part) -> tuple[Structure, Part] | None:
    """If a fit's drifts are mostly following a wave, return its structure less those, and the wave.

    Such a wave leaves too little in the errors to look promising, so it is sized on the values.
    """
    structure, scale = fit.structure, fit.conditions.scale
    entries = fit.entries[fit.entries["series"] == scale.busiest]
    times, values = entries["time"], np.clip(entries["mean"], scale.low, scale.high)
    if season.shape != "smooth" or not len(times) or np.ptp(times) < _LEAST_TURNS * season.period:
        return None
    turns = np.exp(2j * np.pi * (times / season.period % 1))
    size = 2 * float(abs(np.mean((values - values.mean()) * turns))) ** 2
    drifts = {name: pair for name, pair in structure.trend.sizes.items() if name != "level"}
    drift = sum(max(pair) for pair in drifts.values())
    if min(drift, size) < fit.noise / 4 or size < drift / 2:
        return None
    calm = {name: (own / 30, shared / 30) for name, (own, shared) in drifts.items()}
    trend = structure.trend._replace(sizes={**structure.trend.sizes, **calm})
    sizes = {"wave": (size, size), "fading wave": (size / 500, size / 500)}
    return structure._replace(trend=trend), season._replace(sizes=sizes)
