"""A posterior over any model's worlds, by sequential Monte Carlo (Chopin, 2002).

A model's parameters are standard normal, and the model maps them to whatever it needs, so one
sampler with no tuning serves all. The particles follow prior * likelihood ** 0.6 and are weighted
by the rest. That flatter law keeps particles in the tails and in minor modes, where risk lies.
"""

from functools import cached_property
from typing import Generic, Protocol, TypeVar

import numpy as np

from dialin.ground.arrays import Floats, Ints

Worlds = TypeVar("Worlds")

_FLATTENING = 0.6
_FEWEST_EFFECTIVE = 0.5
_MOST_STAGES = 40


class Model(Protocol[Worlds]):
    """What the world may be like. Arrays have one column for each world."""

    @property
    def parameters(self) -> int: ...

    def worlds(self, normals: Floats) -> Worlds:
        """Map standard normal draws, one row for each parameter, to worlds from the prior."""

    def log_likelihood(self, worlds: Worlds, rows: Floats) -> tuple[Floats, Floats]:
        """Return the finite log density of all rows but the last, and of the last given those."""

    def log_predictive(self, worlds: Worlds, rows: Floats) -> Floats:
        """Return the second of those alone, which is cheap if rows are independent."""


class Posterior(Generic[Worlds]):
    """Weighted worlds. They depend only on the model, the seed and the rows in their order."""

    def __init__(self, model: Model[Worlds], seed: int, size: int = 512, moves: int = 6) -> None:
        self.model, self.size, self._moves = model, size, moves
        self._rng = np.random.default_rng(seed)
        self._normals = self._rng.standard_normal((model.parameters, size))
        self._fits = np.zeros(size)
        """The log-likelihood of the rows absorbed."""
        self._log_weights = np.zeros(size)
        self._shuffle = self._rng.permutation(size)
        self.worlds = model.worlds(self._normals)
        self.absorbed = 0

    def update(self, rows: Floats) -> None:
        """Learn from those of `rows` that are new. The earlier ones must not have changed."""
        while self.absorbed < len(rows):
            self.absorbed += 1
            self._absorb(rows[: self.absorbed])
            for stale in ("weights", "draws"):
                vars(self).pop(stale, None)

    @cached_property
    def weights(self) -> Floats:
        return _normalise(self._log_weights + (1 - _FLATTENING) * self._fits)

    @cached_property
    def draws(self) -> Ints:
        """Columns of `worlds` with equal weight, shuffled so that two posteriors pair freely."""
        return _systematic(self.weights, 0.5)[self._shuffle]

    def _absorb(self, rows: Floats) -> None:
        """Temper the last row in, in stages that each leave half of the particles effective."""
        latest = self.model.log_predictive(self.worlds, rows)
        power = 0.0
        for stage in range(_MOST_STAGES, 0, -1):
            rest = _FLATTENING - power
            rise = self._bearable(latest, rest) if stage > 1 else rest
            self._log_weights += rise * latest
            power += rise
            if _effective(self._log_weights) < _FEWEST_EFFECTIVE or rise < rest:
                latest = self._rejuvenate(rows, latest, power)
            if rise == rest:
                break
        self._fits += latest

    def _bearable(self, latest: Floats, rise: float) -> float:
        for _ in range(30):
            if _effective(self._log_weights + rise * latest) >= _FEWEST_EFFECTIVE / 2:
                break
            rise /= 2
        return rise

    def _rejuvenate(self, rows: Floats, latest: Floats, power: float) -> Floats:
        """Resample, then take Metropolis steps. Return the last row's new log-likelihoods."""
        kept = _systematic(_normalise(self._log_weights), self._rng.random())
        normals, fits, latest = self._normals[:, kept], self._fits[kept], latest[kept]
        for move in range(self._moves):
            proposed, log_odds = (self._redraw if move % 3 == 1 else self._differ)(normals)
            new_fits, new_latest = self.model.log_likelihood(self.model.worlds(proposed), rows)
            log_odds += _FLATTENING * (new_fits - fits) + power * (new_latest - latest)
            taken = log_odds > -self._rng.standard_exponential(self.size)
            normals = np.where(taken, proposed, normals)
            fits, latest = np.where(taken, new_fits, fits), np.where(taken, new_latest, latest)
        self._normals, self._fits, self._log_weights = normals, fits, np.zeros(self.size)
        self.worlds = self.model.worlds(normals)
        return latest

    def _differ(self, normals: Floats) -> tuple[Floats, Floats]:
        """Step along the difference of two particles (ter Braak, 2006), in some parameters."""
        rng = self._rng
        others = normals.take(rng.permutation(self.size), axis=1)
        step = others - np.roll(others, 1, axis=1)
        step *= rng.random(normals.shape, np.float32) < rng.uniform(0.15, 0.8, self.size)
        proposed = normals + step * rng.uniform(0.1, 0.9, self.size)
        return proposed, 0.5 * (normals**2 - proposed**2).sum(axis=0)

    def _redraw(self, normals: Floats) -> tuple[Floats, Floats]:
        """Draw some parameters afresh from the prior, which finds modes that were lost."""
        rng = self._rng
        chosen = rng.random(normals.shape, np.float32) < rng.uniform(0.05, 0.4, self.size)
        proposed = normals.copy()
        proposed[chosen] = rng.standard_normal(np.count_nonzero(chosen))
        return proposed, np.zeros(self.size)


def _normalise(log_weights: Floats) -> Floats:
    weights: Floats = np.exp(log_weights - log_weights.max())
    return weights / float(weights.sum())


def _effective(log_weights: Floats) -> float:
    """Return the effective sample size, as a share of the particles."""
    weights = _normalise(log_weights)
    return float(1 / (weights @ weights) / len(weights))


def _systematic(weights: Floats, offset: float) -> Ints:
    marks = (np.arange(len(weights)) + offset) / len(weights)
    return np.minimum(weights.cumsum().searchsorted(marks), len(weights) - 1)
