"""Fit one pattern to the history, and read from the fit how its sizes and periods should move."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from dialin.compiled import bind
from dialin.cycles.bank import Bank, Records, new_bank
from dialin.cycles.grid import Grid
from dialin.cycles.history import ENTRY
from dialin.cycles.kalman import run_filter
from dialin.cycles.pattern import MAX_WAVES, Pattern, Sizes, divides
from dialin.ground.arrays import Floats

SMALLEST, LARGEST = 1e-5, 1e4
_LEAST_LEVEL = 0.05


class Start(NamedTuple):
    noise: float
    seen: float
    """How many entries the guess at the noise is worth."""
    centre: float


@dataclass
class Fit:
    pattern: Pattern
    bank: Bank
    entries: Records
    scores: Floats
    surprises: Floats
    precisions: Floats
    pull: Floats

    @property
    def noise(self) -> float:
        return float(self.bank.standings["noise"][0])

    @property
    def work(self) -> float:
        """Estimate the microseconds that the fit took. A timer would make runs unrepeatable."""
        terms, sides = (int(self.bank.designs[name][0]) for name in ("terms", "sides"))
        each = 0.04 + 0.01 * terms + sides * (0.03 + terms * terms / 2000)
        return 60 + len(self.entries) * each + self.bank.cells.size / 100

    @property
    def lumpiness(self) -> float:
        """How many times more the squared errors vary than normal ones, as for rare rewards."""
        squares = np.minimum(self.surprises**2, 100)
        return max(float(squares.var() / (2 * squares.mean() ** 2 + 1e-300)), 1.0)

    def minority(self) -> "Fit | None":
        """Return the errors of the other series, if one has so many that it drowns them out."""
        series = self.entries["series"]
        rest = series != np.bincount(series).argmax()
        if not 10 <= rest.sum() <= len(rest) / 8:
            return None
        surprises, precisions = self.surprises[rest], self.precisions[rest]
        return replace(self, entries=self.entries[rest], surprises=surprises, precisions=precisions)

    def resized(self) -> Pattern:
        """Re-estimate the sizes by MacKay's fixed point: squared means over the share explained."""
        pattern, bank = self.pattern, self.bank
        squares = bank.means[0] ** 2 / self.noise
        explained = np.einsum("rii->ri", bank.explained[0])
        found = np.array([squares[1:].sum(0), squares[0], explained[1:].sum(0), explained[0]])
        level = _resize((pattern.level, 0.0), found[:, 0])[0]
        pairs = found[:, found.shape[1] - 2 * len(pattern.waves) :]
        waves = tuple(
            wave._replace(sizes=_resize(wave.sizes, pair))
            for wave, pair in zip(pattern.waves, (pairs[:, ::2] + pairs[:, 1::2]).T, strict=True)
        )
        cells = pattern.cells and pattern.cells._replace(sizes=self._cell_sizes())
        return pattern._replace(level=max(level, _LEAST_LEVEL), waves=waves, cells=cells)

    def retimed(self, grid: Grid) -> Pattern:
        """Take a Gauss-Newton step in the frequency of each cycle that the data pull on."""
        pattern = self.pattern
        for root in self.pattern.families():
            waves = self.pattern.waves
            orders = np.array([root / w.period * divides(w.period, root) for w in waves])
            slope = float(self.pull[0, : len(waves)] @ orders)
            curvature = float(self.pull[1, : len(waves)] @ orders**2)
            if slope**2 > curvature > 0:
                step = min(max(slope / curvature, -grid.blur), grid.blur)
                if grid.allows(period := 1 / (1 / root + step)):
                    pattern = pattern.stretched(root, period)
        return pattern

    def _cell_sizes(self) -> Sizes:
        assert self.pattern.cells
        design, cells = self.bank.designs[0], self.bank.cells[0]
        waves, terms = int(design["waves"]), int(design["terms"])
        # The time of a cell's last visit gives its phase.
        turns = cells["time"].max(axis=0)[:, None] * design["frequency"][:waves]
        basis = np.ones((cells.shape[1], terms))
        basis[:, terms - 2 * waves :] = np.exp(2j * np.pi * turns).view(np.float64)
        tied = (self.bank.means[0] * design["tied"][:terms]) @ basis.T
        squares = ((cells["mean"] - cells["share"] * tied) ** 2).sum(axis=1) / self.noise
        explained = cells["explained"].sum(axis=1)
        found = [squares[1:].sum(), squares[0], explained[1:].sum(), explained[0]]
        return _resize(self.pattern.cells.sizes, np.array(found))


def fit_pattern(pattern: Pattern, entries: Records, series: int, tick: float, start: Start) -> Fit:
    """Filter `entries` from the prior."""
    bank = new_bank([pattern], series, tick)
    bank.standings[0] = (0.0, *start, entries[0]["time"])
    trace, pull = np.empty((3, len(entries))), np.zeros((2, MAX_WAVES))
    _bound_filter()(bank, entries, trace, pull)
    return Fit(pattern, bank, entries, trace[0], trace[1], trace[2], pull)


@cache
def _bound_filter() -> Callable[..., None]:
    table = np.empty((0, 0))
    return bind(run_filter, new_bank([Pattern()], 1, 1.0), np.zeros(0, ENTRY), table, table)


def bounded(size: float) -> float:
    return min(max(size, SMALLEST), LARGEST)


def _resize(sizes: Sizes, found: Floats) -> Sizes:
    """Move each size toward its estimate, with the old size as one more observation."""
    own, shared = (
        size and bounded((square + size) / (max(explained, 0) / size + 1))
        for size, square, explained in zip(
            sizes, found[:2].tolist(), found[2:].tolist(), strict=True
        )
    )
    return own, shared
