"""Screens every period at once for a season that a fit's errors still hold."""

import math
from typing import NamedTuple

import numpy as np

from dialin.cycles.fit import Fit
from dialin.cycles.prior import Part, charge_for, charge_within
from dialin.cycles.resolution import Resolution, divides
from dialin.ground.arrays import Floats

_MOST_TICKS, _MOST_SERIES = 2**16, 12
_PADDING = 3
_CLIP = 3.0  # Deviations, so that a few outliers cannot make a peak.


class Lead(NamedTuple):
    season: Part
    promise: float
    """A guess at the log posterior odds of the fit with the season against the fit without."""


def find_leads(fit: Fit) -> list[Lead]:
    """Return the most promising smooth season and the most promising rough one."""
    resolution, times = fit.conditions.resolution, fit.entries["time"]
    most = max(_MOST_TICKS, min(4 * resolution.longest / resolution.tick, 2**20))
    first = times.searchsorted(times[-1] - most * resolution.tick)
    times, series = times[first:], fit.entries["series"][first:]
    slots = np.rint((times - times[0]) / resolution.tick).astype(np.int64)
    if (length := int(slots[-1]) + 1) < 6:
        return []
    # Rows are the busiest series, then all together. Weights are in units of the usual precision.
    # Phases that seem noisy count in full, since a season that is missing makes them seem so.
    variances = fit.variances[first:] / fit.conditions.noise.at(times)
    unit = float(np.partition(variances, len(variances) // 2)[len(variances) // 2])
    weights = unit / variances
    pulls = np.minimum(np.maximum(fit.surprises[first:], -_CLIP), _CLIP)
    pulls -= pulls.sum() / len(pulls)
    pulls *= np.sqrt(weights * (len(pulls) / (pulls @ pulls or 1)))
    counts = np.bincount(series)
    rows = min(int(np.count_nonzero(counts)), _MOST_SERIES)
    places = slots + length * np.minimum((-counts).argsort(kind="stable").argsort(), rows)[series]
    table = np.array([np.bincount(places, some, (rows + 1) * length) for some in (pulls, weights)])
    table = table.reshape(2, rows + 1, length)
    table[:, -1] = table.sum(axis=1)
    padded = min(n * 2 ** math.ceil(math.log2(_PADDING * length / n)) for n in (2, 3, 5))
    spectrum = np.fft.rfft(table, padded)
    power, weight_power = spectrum.real**2 + spectrum.imag**2
    leads = _smooth(power, table[1].sum(axis=1), length, resolution, unit)
    leads += _rough(power, weight_power, length, resolution, unit)
    upkeep = fit.upkeep * bool(fit.structure.free_seasons)
    return [Lead(season, promise - upkeep / 2) for season, promise in leads]


def settle(frequency: float, error: float, resolution: Resolution) -> tuple[float, float]:
    """Return the likeliest period, with its charge, for a frequency with a standard error.

    A named, calendar or whole period has a prior weight of its own, and so wins if it is near.
    """
    period, tick = 1 / frequency, resolution.tick
    charge = charge_within(math.sqrt(2 * math.pi) * error / frequency, resolution)
    choices = [(charge, period, charge)]
    for exact in (*resolution.named, *resolution.calendar, max(round(period / tick), 2) * tick):
        charge = charge_for(exact, resolution)
        choices.append((charge + ((1 / exact - frequency) / error) ** 2 / 2, exact, charge))
    _, period, charge = min(choices)
    return float(period), float(charge)


def _smooth(
    power: Floats, information: Floats, length: int, resolution: Resolution, unit: float
) -> list[Lead]:
    """A wave of size s in a series with information I and power z I has the log Bayes factor
    z g - log(1 + s I / 2), where g = s I / (2 + s I)."""
    padded, tick = 2 * (power.shape[1] - 1), resolution.tick
    first = math.ceil(padded / min(resolution.longest / tick, length / 2))
    if first >= power.shape[1]:
        return []
    heights = power[:, first:] / information[:, None]
    signals = np.outer([3, 12, 100], information) / information[:-1].max()
    own, shared = signals.copy(), signals * np.eye(len(information))[-1]
    own[:, -1] = 0
    signals = np.vstack([own, shared])
    gains = signals / (1 + signals) @ heights - np.log1p(signals).sum(axis=1, keepdims=True)
    best = gains.max(axis=0)
    peak = int((best - np.log(np.arange(first, power.shape[1]))).argmax())
    shift = 0.0
    if 0 < peak < len(best) - 1:
        left, top, right = best[peak - 1 : peak + 2]
        shift = min(max((right - left) / (4 * top - 2 * left - 2 * right + 1e-12), -0.5), 0.5)
    error = math.sqrt(6 / max(best[peak], 3)) / (2 * math.pi * length * tick)
    period, charge = settle((first + peak + shift) / padded / tick, 1.5 * error, resolution)
    common = gains[:, peak].argmax() >= len(own) and len(information) > 2
    excess = np.maximum(heights[:, peak] - 1, 0.5)
    size = 2 * unit * excess[:-1].sum() / information[:-1].sum()
    sizes = {"wave": (size / 10 if common else size, size), "fading wave": (size / 50, size / 500)}
    return [Lead(Part("smooth", period, charge, bool(common), sizes=sizes), best[peak] - charge)]


def _rough(
    power: Floats, weights: Floats, length: int, resolution: Resolution, unit: float
) -> list[Lead]:
    """Cells of a whole period have a score U and an information I that are sums over the lags at
    its multiples, of the errors' autocorrelation and of the weights'. Their size is near U / I."""
    tick = resolution.tick
    free = np.arange(2, int(min(resolution.longest / tick, length / 2)) + 1)
    exact = [p for p in resolution.calendar if divides(tick, p) and round(p / tick) < length]
    periods = np.append(free, np.rint(np.divide(exact, tick))).astype(np.int64)
    if not len(periods):
        return []
    charges = charge_within(1, resolution) + np.log(periods)
    charges[len(free) :] = [charge_for(period, resolution) for period in exact]
    turns = (length - 1) // periods
    owners = np.repeat(np.arange(len(periods)), turns)
    starts = np.cumsum(turns) - turns
    lags = (np.arange(len(owners)) - starts[owners] + 1) * periods[owners]
    spectra = [rows for both in (power, weights) for rows in (both[:-1].sum(axis=0), both[-1])]
    sums = np.add.reduceat(np.fft.irfft(spectra)[:, lags], starts, axis=1)
    information = np.maximum(sums[2:], 0.1)
    sizes = np.maximum(sums[:2], 0) / information
    # With n cells, the log likelihood ratio is that of a variance: n (x - log(1 + x)) / 2.
    signal = sizes * np.sqrt(2 * information / periods)
    gains = periods * (signal - np.log1p(signal)) / 2 - charges
    side, best = np.unravel_index(gains.argmax(), gains.shape)
    size, common = unit * max(float(sizes[side, best]), 1e-6), bool(side) and len(power) > 2
    shares = {
        "wave": 0.3,
        "harmonic 2": 0.1,
        "harmonic 3": 0.05,
        "cells": 0.7,
        "fading cells": 0.02,
        "fine cells": 0.1,
    }
    named = {
        name: (size * share / (10 if common else 1), size * share) for name, share in shares.items()
    }
    period = exact[best - len(free)] if best >= len(free) else float(periods[best] * tick)
    return [
        Lead(Part("rough", period, float(charges[best]), common, sizes=named), gains[side, best])
    ]
