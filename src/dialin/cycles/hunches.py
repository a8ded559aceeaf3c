"""Under a short bound, every whole period is weighed at every step, so that reviews can be rare.

A hunch is a cycle that the leading pattern's surprises may still hold: cells or a wave, of a fixed
size. Its coefficients are filtered as if independent, and its odds against "nothing more" grow by
the ratio of predictive densities. Hunches tilt the forecast until a review takes one up.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dialin.compiled import inline_rule, rule
from dialin.cycles.bank import Records
from dialin.cycles.grid import SHORT_TICKS, Grid
from dialin.cycles.pattern import Pattern, Wave
from dialin.ground.arrays import Floats

HUNCH = np.dtype(
    [
        ("ticks", "i8"),
        ("smooth", "i8"),  # 1 for a wave, 0 for cells.
        ("first", "i8"),  # Of its coefficients.
        ("tick", "f8"),
        ("size", "f8"),
    ]
)
_KINDS = ((0, 0.015), (0, 0.15), (1, 0.015))
_MEAN, _EXPLAINED = range(2)
_DEAD, _FAINT, _CERTAIN = 1e-4, 0.01, 1e200
_ANGLES = 2 * np.pi * np.arange(SHORT_TICKS) / np.arange(1, SHORT_TICKS + 1)[:, None]
_COSINES, _SINES = np.cos(_ANGLES), np.sin(_ANGLES)  # (ticks - 1, phase)


class Hunches(NamedTuple):
    designs: Records  # (hunch,)
    odds: Floats  # (hunch,)
    beliefs: Floats  # (series, coefficient, _MEAN | _EXPLAINED)


def new_hunches(grid: Grid, series: int, watching: bool) -> Hunches:
    """Start from the prior, or with no hunches if not `watching`."""
    designs, odds, first = [], [], 0
    for ticks in range(2, int(grid.reach + 1e-9) + 1) if watching else ():
        prior = math.exp(-grid.period_cost(ticks * grid.tick))
        for smooth, size in _KINDS:
            designs.append((ticks, smooth, first, grid.tick, size))
            odds.append(prior)
            first += 2 if smooth else ticks
    return Hunches(np.array(designs, HUNCH), np.array(odds), np.zeros((series, first + 1, 2)))


def as_patterns(hunches: Hunches, leader: Pattern) -> list[tuple[Pattern, float]]:
    """Return the leader with each hunch that is worth a thought, and the odds of that."""
    accounts = []
    for index in np.flatnonzero(hunches.odds > _FAINT).tolist():
        ticks, _, _, tick, size = hunches.designs[index].item()
        waves = (*leader.waves, Wave(ticks * tick, (size, 0.0)))
        accounts.append((leader._replace(waves=waves), float(hunches.odds[index])))
    return accounts


@inline_rule
def _locate(design: Any, step: int) -> tuple[int, float, float]:
    """Return the first of the two coefficients in play, and their loadings."""
    phase = step % design["ticks"]
    if design["smooth"]:
        row = design["ticks"] - 1
        return design["first"], _COSINES[row, phase], _SINES[row, phase]
    return design["first"] + phase, 1.0, 0.0


@inline_rule
def _step(hunches: Hunches, time: float) -> int:
    tick: float = hunches.designs[0]["tick"]
    return math.floor(time / tick + 1e-6)


@rule
def learn(hunches: Hunches, time: float, series: int, surprise: float) -> float:
    """Update the hunches, of which there must be some, and return their total odds."""
    step, beliefs, total = _step(hunches, time), hunches.beliefs, 0.0
    surprise = min(max(surprise, -6.0), 6.0)
    for index in range(len(hunches.odds)):
        if hunches.odds[index] < _DEAD:
            continue
        design = hunches.designs[index]
        at, x, y = _locate(design, step)
        error = surprise - x * beliefs[series, at, _MEAN] - y * beliefs[series, at + 1, _MEAN]
        gain_x = x * (design["size"] - beliefs[series, at, _EXPLAINED])
        gain_y = y * (design["size"] - beliefs[series, at + 1, _EXPLAINED])
        precision = 1 / (1 + x * gain_x + y * gain_y)
        for place, gain in ((at, gain_x), (at + 1, gain_y)):
            beliefs[series, place, _MEAN] += gain * precision * error
            beliefs[series, place, _EXPLAINED] += gain * precision * gain
        ratio = math.exp((surprise**2 - error**2 * precision) / 2) * math.sqrt(precision)
        hunches.odds[index] = min(hunches.odds[index] * ratio, _CERTAIN)
        total += hunches.odds[index]
    return total


@rule
def learn_all(hunches: Hunches, entries: Records, surprises: Floats) -> None:
    for index in range(len(entries)):
        learn(hunches, entries[index]["time"], entries[index]["series"], surprises[index])


@rule
def tilt(hunches: Hunches, time: float, means: Floats, variances: Floats) -> None:
    """Fill in what the hunches add to each series' forecast, in units of the noise."""
    step, beliefs, total = _step(hunches, time), hunches.beliefs, 1.0
    for index in range(len(hunches.odds)):
        total += hunches.odds[index]
    for series in range(len(means)):
        means[series] = variances[series] = 0.0
    for index in range(len(hunches.odds)):
        if hunches.odds[index] < _FAINT * total:
            continue
        design, weight = hunches.designs[index], hunches.odds[index] / total
        at, x, y = _locate(design, step)
        for series in range(len(means)):
            mean = x * beliefs[series, at, _MEAN] + y * beliefs[series, at + 1, _MEAN]
            known = x * x * beliefs[series, at, _EXPLAINED]
            known += y * y * beliefs[series, at + 1, _EXPLAINED]
            means[series] += weight * mean
            variances[series] += weight * (design["size"] - known + mean * mean)
    for series in range(len(means)):
        variances[series] -= means[series] ** 2
