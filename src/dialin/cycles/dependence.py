"""Dependence between neighbouring values, which must not be taken for a cycle."""

import math
from dataclasses import replace

import numpy as np

from dialin.cycles.posterior import Fit
from dialin.cycles.prior import Structure

_LAGS = (1, 2, 3, 5, 8, 13, 21, 40, 80, 160)
_ITERATIONS = 40


def leftover(fit: Fit, lags: int) -> float:
    """Return the log likelihood that an autoregression of a fit's errors would add."""
    order = np.argsort(fit.entries["series"], kind="stable")
    surprises = np.clip(fit.surprises[order], -4, 4)
    if lags < 1 or len(surprises) < 4 * lags:
        return 0.0
    windows = np.lib.stride_tricks.sliding_window_view(surprises, lags + 1)
    products = windows.T @ windows + np.eye(lags + 1)
    unexplained = 1 / np.linalg.inv(products)[-1, -1]
    return len(windows) / 2 * math.log(products[-1, -1] / unexplained)


def drifting(fit: Fit) -> Structure:
    """Return a fit's structure with noise and drifts that match the busiest series' variogram.

    Tuning cannot find these from far off, since it hears only from the filters that do well.
    """
    structure, (resolution, scale, *_) = fit.structure, fit.conditions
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
    trend = replace(structure.trend, sizes={**structure.trend.sizes, **named})
    return Structure(scale.within or noise, trend, structure.seasons)
