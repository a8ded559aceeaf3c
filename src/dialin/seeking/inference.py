"""A posterior over any model's worlds, by sequential Monte Carlo (Chopin, 2002).

A model's parameters are standard normal, and the model maps them to whatever it needs, so one
sampler with no tuning serves all. Evidence reweights the particles. When too few count, they are
resampled and moved by Metropolis steps, in single precision for speed.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, NamedTuple, Protocol, TypeVar, cast

import numpy as np

from dialin.ground.arrays import Floats, Ints

Worlds = TypeVar("Worlds")

_FEWEST_EFFECTIVE = 0.44
_MOST_STAGES = 40
_STILL_VARIED = 3
"""Up to this many rows, groups have lost too little of their variety to need moves."""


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


class _Gaussian(NamedTuple):
    """To propose moves from: the prior, except where the particles differ by more than chance."""

    mean: Floats
    colour: Floats
    whiten: Floats
    narrowest: Ints
    """Up to three parameters that the evidence has narrowed most."""

    @classmethod
    def fit(cls, normals: Floats, weights: Floats) -> "_Gaussian":
        mean = (normals @ weights)[:, None]
        centred = normals - mean
        covariance = (centred * weights) @ centred.T
        variances = covariance.diagonal() + 1e-14
        scales = np.sqrt(variances)
        sizes, axes = np.linalg.eigh(covariance / scales / scales[:, None])
        sizes = np.sqrt(np.where((sizes > 0.55) & (sizes < 1.8), 1, 0.1 + 0.9 * sizes))
        loose = (np.abs(variances - 1) < 0.25) & (np.abs(mean[:, 0]) < 0.2)
        mean[loose], scales[loose] = 0, 1
        colour, whiten = scales[:, None] * axes * sizes, (axes / sizes).T / scales
        narrowest = variances.argsort()[: np.clip(np.sum(variances < 0.15), 1, 3)]
        singles: Any = [part.astype(np.float32) for part in (mean, colour, whiten)]
        return cls(singles[0], singles[1], singles[2], narrowest)


class Posterior(Generic[Worlds]):
    """Weighted worlds. They depend only on the model, the seed and the rows in their order."""

    def __init__(
        self,
        model: Model[Worlds],
        seed: int,
        size: int = 512,
        moves: int = 6,
        groups: Sequence[Sequence[int]] = (),
    ) -> None:
        """Resampling soon loses the variety of parameters that readings say little about.

        Each of `groups` lists some that the answer hangs on, and gets a move of its own.
        """
        self.model, self.size = model, size
        self._moves, self._groups = moves, [list(group) for group in groups]
        self._rng = np.random.default_rng(seed)
        # Drawing noise costs as much as using it, so moves take slices of one stock.
        self._stock = cast(
            Floats, self._rng.standard_normal((model.parameters, 4 * size), np.float32)
        )
        self._normals: Floats = self._stock[:, :size]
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

    @property
    def weights(self) -> Floats:
        return _normalise(self._log_weights)

    @property
    def draws(self) -> Ints:
        """Columns of `worlds` with equal weight, shuffled so that two posteriors pair freely."""
        return self.sample(self.size)

    def sample(self, count: int, factors: Floats | float = 1.0) -> Ints:
        """Return at most `size` such columns, after multiplying the weights by `factors`."""
        weights = self.weights * factors
        return _systematic(weights / float(weights.sum()), 0.5, count)[
            self._shuffle[self._shuffle < count]
        ]

    def _absorb(self, rows: Floats) -> None:
        """Temper the last row in, in stages that each leave enough of the particles effective."""
        latest, power = self.model.log_predictive(self.worlds, rows), 0.0
        for stage in range(_MOST_STAGES, 0, -1):
            rest = 1 - power
            rise = self._bearable(latest, rest) if stage > 1 else rest
            self._log_weights += rise * latest
            power += rise
            if rise < rest or _effective(self._log_weights) < _FEWEST_EFFECTIVE:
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
        """Resample, then move. Return the last row's log-likelihood in the new worlds."""
        weights = self.weights
        gaussian = _Gaussian.fit(self._normals, weights)
        kept = _systematic(weights, self._rng.random(), self.size)
        normals, fits, latest = self._normals.take(kept, axis=1), self._fits[kept], latest[kept]
        for propose in self._proposers():
            proposed, log_odds = propose(normals, gaussian)
            new_fits, new_latest = self.model.log_likelihood(self.model.worlds(proposed), rows)
            gain = new_fits - fits + power * (new_latest - latest) + log_odds
            taken = gain > -self._rng.standard_exponential(self.size)
            normals = np.where(taken, proposed, normals)
            fits, latest = np.where(taken, new_fits, fits), np.where(taken, new_latest, latest)
        self._normals, self._fits, self._log_weights = normals, fits, np.zeros(self.size)
        self.worlds = self.model.worlds(normals)
        return latest

    def _proposers(self) -> Iterator[Callable[[Floats, _Gaussian], tuple[Floats, Floats]]]:
        general = self._turn, self._redraw, self._turn, self._nudge, self._turn
        if self.absorbed > _STILL_VARIED:
            yield from (partial(self._renew, group) for group in self._groups)
        yield from (general[(self.absorbed + move) % len(general)] for move in range(self._moves))

    def _turn(self, normals: Floats, gaussian: _Gaussian) -> tuple[Floats, Floats]:
        """Move every parameter by a Crank-Nicolson step, which leaves the Gaussian as it is."""
        white, step = gaussian.whiten @ (normals - gaussian.mean), self._uniform(0.15, 1) ** 2
        moved = np.sqrt(1 - step**2) * white + step * self._noise()
        proposed = gaussian.mean + gaussian.colour @ moved
        return proposed, _energy(normals) - _energy(proposed) + _energy(moved) - _energy(white)

    def _nudge(self, normals: Floats, gaussian: _Gaussian) -> tuple[Floats, Floats]:
        """Move the narrowest parameters along the difference of two particles (ter Braak, 2006)."""
        known = normals[gaussian.narrowest]
        others = known[:, self._rng.permutation(self.size)]
        moved = known + (others - np.roll(others, 1, axis=1)) * self._uniform(0.2, 1.1) ** 2
        proposed = normals.copy()
        proposed[gaussian.narrowest] = moved
        return proposed, _energy(known) - _energy(moved)

    def _redraw(self, normals: Floats, _: _Gaussian) -> tuple[Floats, Floats]:
        """Draw a few parameters afresh from the prior, which finds modes that were lost."""
        chosen = self._noise() < self._uniform(-1.6, -0.3)
        return np.where(chosen, self._noise(), normals), np.zeros(self.size)

    def _renew(self, group: list[int], normals: Floats, _: _Gaussian) -> tuple[Floats, Floats]:
        """Draw one group of parameters afresh from the prior."""
        proposed = normals.copy()
        proposed[group] = self._noise()[: len(group)]
        return proposed, np.zeros(self.size)

    def _noise(self) -> Any:
        first = self._rng.integers(self.size, 3 * self.size)
        return self._stock[self._rng.permutation(len(self._stock)), first : first + self.size]

    def _uniform(self, low: float, high: float) -> Any:
        return low + (high - low) * self._rng.random(self.size, np.float32)


def _energy(normals: Floats) -> Floats:
    return np.asarray(np.einsum("ij,ij->j", normals, normals) / 2)


def _normalise(log_weights: Floats) -> Floats:
    weights: Floats = np.exp(log_weights - log_weights.max())
    return weights / float(weights.sum())


def _effective(log_weights: Floats) -> float:
    """Return the effective sample size, as a share of the particles."""
    weights = _normalise(log_weights)
    return float(1 / (weights @ weights) / len(weights))


def _systematic(weights: Floats, offset: float, count: int) -> Ints:
    marks = (np.arange(count) + offset) / count
    return np.minimum(weights.cumsum().searchsorted(marks), len(weights) - 1)
