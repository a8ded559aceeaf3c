"""How well a curve explains the sites. Its level is integrated out by Laplace's method."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.special import entr, expit, gammaln

from dialin.ground.arrays import Floats
from dialin.seeking.peaks.model import Family, Worlds, softplus
from dialin.seeking.peaks.sites import Sites

_TAILS = np.array([30, 2], np.float32)
"""The degrees of freedom of noise without wild readings, and with them."""
_LEAST_NOISE = 0.05
_LOG_ODDS_VARIANCE = 9.0


class Fit(NamedTuple):
    """Sites run down and worlds across."""

    log_likelihood: Floats
    level: Floats
    own: Floats
    """The variance of a site's own departure from the curve."""
    noise: Floats
    """The variance of its mean reading about that."""


class PeakModel:
    """A model for the sampler. A row is a number of readings, so one row can bring in many."""

    parameters = len(Worlds._fields)

    def __init__(self, family: Family, sites: Callable[[int], Sites]) -> None:
        self.family, self.worlds, self.sites = family, family.worlds, lru_cache(2)(sites)

    def log_likelihood(self, worlds: Worlds, rows: Floats) -> tuple[Floats, Floats]:
        stages = [self.sites(int(readings)) for readings in rows[-2:]]
        places = np.union1d(stages[0].places, stages[-1].places)
        curves = self.family.curves(worlds, places)
        *earlier, total = (
            fit(worlds, sites, curves[places.searchsorted(sites.places)]).log_likelihood
            for sites in stages
        )
        before = earlier[0] if earlier else np.zeros_like(total)
        return before, total - before

    def log_predictive(self, worlds: Worlds, rows: Floats) -> Floats:
        return self.log_likelihood(worlds, rows)[1]


def variances(worlds: Worlds, sites: Sites, depth: Floats) -> tuple[Floats, Floats]:
    """Return those of a setting's own departure and of one run, at a depth below the top."""
    own = (sites.unit * worlds.jaggedness) ** 2 + (worlds.misfit * depth) ** 2
    noise = _LEAST_NOISE + worlds.noise * (not sites.exact)
    return own, (sites.unit * noise * (1 + depth / 2)) ** 2


def fit(worlds: Worlds, sites: Sites, curves: Floats) -> Fit:
    own, run = variances(worlds, sites, curves.max(axis=0) - curves)
    return (_fit_rates if sites.scale.rates else _fit_numbers)(worlds, sites, curves, own, run)


def _fit_numbers(worlds: Worlds, sites: Sites, curves: Floats, own: Floats, run: Floats) -> Fit:
    """Each site's noise has an inverse-gamma variance, so that its mean follows Student's t."""
    top = sites.heights.max()  # Single precision is quicker, and fine enough when taken from here.
    heights, runs, squares = np.array([sites.heights - top, sites.runs, sites.scatter], np.float32)[
        ..., None
    ]
    tails = _TAILS[worlds.strays]
    freedom, usual = tails + runs - 1, tails * run
    scatter = usual + squares
    variance = own + scatter / (freedom * runs)
    gaps, weights = heights - curves, 1 / variance
    for _ in range(3):
        level = (weights * gaps).sum(axis=0) / weights.sum(axis=0)
        surprise = 1 + (gaps - level) ** 2 / (variance * freedom)
        weights = (1 + 1 / freedom) / (variance * surprise)
    precision, each, again = weights.sum(axis=0), _TAILS + runs - 1, sites.runs > 1
    constant = (gammaln((each + 1) / 2) - gammaln(_TAILS / 2) - np.log(each) / 2).sum(axis=0)
    means = ((freedom + 1) * np.log(surprise) + np.log(variance)).sum(axis=0)
    repeats = (freedom[again] * np.log(scatter[again]) - tails * np.log(usual[again])).sum(axis=0)
    total = constant[worlds.strays] - (means + repeats + np.log(precision)) / 2
    # A stall makes one reading worse. Any other surprise is taken to belong to the setting.
    excess, stall = np.maximum(1 / weights - variance, 0), (gaps < level) & (runs == 1)
    noise = variance - own + excess * stall
    level = top + level + worlds.luck / np.sqrt(precision)
    return Fit(total, level, own + excess * ~stall, noise)


def _fit_rates(worlds: Worlds, sites: Sites, curves: Floats, own: Floats, run: Floats) -> Fit:
    """Binomial in log-odds. Trials count for less where runs and settings differ by more."""
    shares, trials, heights = (
        part[:, None] for part in (sites.shares, sites.trials, sites.heights)
    )
    binomial = 1 / (trials * expit(heights) * expit(-heights))
    noise = binomial + run / sites.runs[:, None]
    weights = 1 / (noise + own)
    worth = trials * binomial * weights
    level = (weights * (heights - curves)).sum(axis=0) / weights.sum(axis=0)
    for _ in range(3):
        chances = expit(curves + level)
        precision = (worth * chances * (1 - chances)).sum(axis=0) + 1 / _LOG_ODDS_VARIANCE
        slope = (worth * (shares - chances)).sum(axis=0) - level / _LOG_ODDS_VARIANCE
        level += np.clip(slope / precision, -2, 2)
    odds = curves + level
    deviance = softplus(odds) - shares * odds - entr(shares) - entr(1 - shares)
    total = (np.log(worth / trials) / 2 - worth * deviance).sum(axis=0)
    total -= (level**2 / _LOG_ODDS_VARIANCE + np.log(precision)) / 2
    return Fit(total, level + worlds.luck / np.sqrt(precision), own, noise)
