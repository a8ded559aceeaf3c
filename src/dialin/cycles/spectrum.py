"""What a fit has missed: waves, cells and drifts, all screened from one FFT of its errors.

A part with prior correlation c between two entries has the score statistic
sum(c * u_i * u_j) and the information sum(c^2 * w_i * w_j), for weighted errors u and weights w.
Summed by lag, those are autocorrelations, so every period and time scale is screened at once.
"""

import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dialin.compiled import kernel
from dialin.cycles.fit import Fit, bounded
from dialin.cycles.grid import MAX_TICKS, Grid
from dialin.cycles.pattern import DRIFT_TICKS, MAX_BINS
from dialin.ground.arrays import Floats

_MOST_SERIES = 16  # Only the busiest series are screened one by one.


class Lead(NamedTuple):
    """A part worth trying: its likely gain in log score, its period or scale, its side and size."""

    gain: float
    period: float
    side: int
    size: float


class Spectrum:
    def __init__(self, fit: Fit, grid: Grid, sides: int) -> None:
        self.grid = grid
        times = fit.entries["time"]
        ago = np.rint((times[-1] - times) / grid.tick)
        recent = slice(int(np.count_nonzero(ago >= MAX_TICKS)), None)
        slots, series = ago[recent].astype(np.int64), fit.entries["series"][recent]
        weights = fit.precisions[recent]
        errors = np.clip(fit.surprises[recent], -6, 6) * np.sqrt(weights)
        totals = np.bincount(series, weights)
        busiest = np.argsort(-totals, kind="stable")[:_MOST_SERIES]
        groups = [series == one for one in busiest if totals[one]] + [series >= 0] * (sides - 1)
        self.ticks = int(slots[0]) + 1
        self.length = 1 << (2 * self.ticks + min(2 * self.ticks, 4096)).bit_length()
        laid = [[np.bincount(slots, v * group) for group in groups] for v in (errors, weights)]
        power = abs(np.fft.rfft(laid, self.length)) ** 2
        own = len(groups) - sides + 1
        by_side = [0, own][:sides]
        self.power = np.add.reduceat(power, by_side, axis=1)  # (errors | weights, side, frequency)
        self.lags = np.ascontiguousarray(np.fft.irfft(self.power)[..., : self.ticks])
        self.weight = np.add.reduceat(np.sum(laid[1], axis=1), by_side)
        self.work = 300 + self.length * (len(groups) + sides) / 40

    def waves(self, most: int, harmonics: int = 1) -> list[Lead]:
        """Return the highest peaks at any frequency, each counted with its first `harmonics`."""
        first = max(math.floor(self.length * self.grid.tick / self.grid.longest) - 1, 1)
        if self.grid.known:
            first = 1
        gains, sizes = self._by_frequency
        reach = (gains.shape[1] - 1) // harmonics + 1
        together = np.sum([gains[:, ::order][:, :reach] for order in range(1, harmonics + 1)], 0)
        best = np.append(together.max(axis=0), 0)
        middle = best[first:-1]
        peaks = first + np.flatnonzero(
            (middle > best[first - 1 : -2]) & (middle >= best[first + 1 :])
        )
        leads = []
        for peak in peaks[np.argsort(0.5 * np.log(peaks) - best[peaks])[:most]].tolist():
            before, gain, after = best[peak - 1 : peak + 2].tolist()
            shift = (after - before) / (2 * gain - before - after) / 2 if after else 0.0
            side = int(together[:, peak].argmax())
            size = float(sizes[side, peak::peak][:harmonics].sum()) / harmonics
            period = self.grid.tick * self.length / (peak + shift)
            leads.append(Lead(gain, period, side, bounded(size)))
        return leads

    @cached_property
    def _by_frequency(self) -> tuple[Floats, Floats]:
        """The likely gain and size of a wave, by side and frequency."""
        chance = np.maximum(self.lags[0, :, :1], 1e-300)
        excess = np.maximum(self.power[0] / chance - 1, 1e-9)
        counts = (self.weight**2 / self.power[1, :, 0])[:, None]
        return counts * (excess - np.log1p(excess)), 2 * excess * counts / self.weight[:, None]

    def cells(self, others: list[float], most: int) -> list[Lead]:
        """Return the best of the whole periods and `others`, allowing for their prior."""
        grid = self.grid
        whole = np.arange(
            2.0, min(grid.longest / grid.tick + 1e-9, self.ticks / 2, MAX_BINS) // 1 + 1
        )
        ticks = np.concatenate([whole, np.divide(others, grid.tick)])
        score, information = _comb(self.lags, ticks)
        information = np.maximum(information, 1e-9 * self.lags[1, :, :1])
        counts = self.weight[:, None] ** 2 / (2 * information + self.lags[1, :, :1])
        excess = np.maximum(score * np.sqrt(2 / (information * counts)), 0)
        gains = counts / 2 * (excess - np.log1p(excess))
        costs = np.concatenate([np.log(whole) + 2, [grid.period_cost(p) for p in others]])
        leads = []
        for index in np.argsort(costs - gains.max(axis=0), kind="stable")[:most].tolist():
            side = int(gains[:, index].argmax())
            size = bounded(float(score[side, index] / information[side, index]))
            period = others[index - len(whole)] if index >= len(whole) else whole[index] * grid.tick
            leads.append(Lead(float(gains[side, index]), float(period), side, size))
        return leads

    def drifts(self) -> list[Lead]:
        """Return a lead for each side and time scale. Its `period` indexes `DRIFT_TICKS`."""
        shapes = np.exp(
            -np.minimum(np.outer(np.arange(1, self.ticks), np.reciprocal(DRIFT_TICKS)), 50)
        )
        scores = self.lags[0, :, 1:] @ shapes
        informations = np.maximum(self.lags[1, :, 1:] @ shapes**2, 1e-9)
        leads = [
            Lead(score**2 / information / 2, scale, side, bounded(score / information))
            for side, row in enumerate(np.stack([scores, informations], axis=-1).tolist())
            for scale, (score, information) in enumerate(row)
            if score > 0
        ]
        return sorted(leads, reverse=True)


@kernel
def _comb(lags: Floats, periods: Floats) -> Floats:
    """Sum each autocorrelation over the multiples of each period."""
    sums = np.zeros((2, lags.shape[1], len(periods)))
    for kind in range(2):
        for side in range(lags.shape[1]):
            for index in range(len(periods)):
                for turn in range(1, int((lags.shape[2] - 1) / periods[index]) + 1):
                    sums[kind, side, index] += lags[kind, side, int(turn * periods[index] + 0.5)]
    return sums
