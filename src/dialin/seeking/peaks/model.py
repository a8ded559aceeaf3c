"""What a response with a peak may be like.

In logarithms, the curve rises along one line, may stay level, and falls along another, with rounded
corners. That holds queues, the universal scalability law, and overheads against cache misses. It
may rest on a floor, and have a cliff or a second peak. Real curves miss the family, the more so the
further below the top, and single settings stand out from their neighbours.
"""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from dialin.ground.arrays import Floats
from dialin.seeking.axis import Axis

_PLAIN_SPAN = 5.0
"""The length of the range on a plain scale, as if it were so many factors of e."""


@dataclass(frozen=True)
class Prior:
    """Sizes are medians. Noise and jaggedness are in tolerances, which users pick to suit them."""

    log_scale: float = 0.8
    """The chance that the curve is simple in ratios of the setting, when that is positive."""
    rise: float = 1.0
    fall: float = 1.8
    """The powers of the setting by which the response rises and falls."""
    rounding: float = 0.33
    plateau: float = 0.4
    floor: float = 0.5
    cliff: float = 0.08
    shallow: float = 0.2
    """The chances of those four, and that the whole curve is much flatter than its powers say."""
    second_peak: tuple[float, float] = (0.15, 0.5)
    """The chance of one without a floor, and with: what has fallen to rest may well rise again."""
    noise: float = 1.0
    strays: float = 0.3
    """The chance that some readings are wild."""
    jaggedness: float = 0.05
    misfit: float = 0.04
    """How far a curve lies from the family, as a share of its depth below the top."""


PRIOR = Prior()


class Worlds(NamedTuple):
    """One entry for each world. Lengths are shares of the range, and heights are logarithms."""

    logs: Any
    corner: Floats
    rise: Floats
    fall: Floats
    rise_rounding: Floats
    fall_rounding: Floats
    plateau: Floats
    floor: Floats
    relief: Floats
    second_height: Floats
    second_logs: Any
    second_place: Floats
    second_width: Floats
    cliff: Floats
    cliff_place: Floats
    noise: Floats
    strays: Any
    jaggedness: Floats
    misfit: Floats
    luck: Floats
    """Where the curve's level lies in its own posterior, in standard deviations."""


class Family:
    """The curves over an axis. Each is simple on the plain scale, or on the log scale."""

    def __init__(self, axis: Axis) -> None:
        self.axis, self.prior = axis, PRIOR
        ratios = axis.low > 0 and not axis.ranked
        self._origin = axis.low - max(axis.step or 0, (axis.high - axis.low) / 100)
        self._logs = PRIOR.log_scale if ratios else 0.3 * (axis.low == 0)
        if ratios or not axis.bounded:
            self._origin = axis.origin
        if axis.knob.log or not axis.bounded:
            self._logs = 1.0
        self._span = math.log((axis.high - self._origin) / (axis.low - self._origin))
        # Where there are few settings, neighbours have less in common.
        self._sparse = 1 + 60 / float(axis.ranks(axis.high) + 1) if axis.discrete else 1.0
        self._spans = np.array([_PLAIN_SPAN, max(self._span, _PLAIN_SPAN / 2)], np.float32)
        self._ladder = np.geomspace(axis.low - self._origin, axis.high - self._origin, 400)
        self._ladder += self._origin
        self._ladder[[0, -1]] = axis.ends  # Without the error of rounding.
        self._rungs = self._shares(self._ladder) @ [1 - self._logs, self._logs]

    def spread(self, shares: ArrayLike) -> Floats:
        """Return the places at these shares of the range, on a blend of the two scales."""
        return self.axis.snap(np.interp(np.asarray(shares, float), self._rungs, self._ladder))

    def worlds(self, normals: Floats) -> Worlds:
        normals = normals.astype(np.float32)  # Twice as quick, and finer than any measurement.
        prior, z = self.prior, Worlds(*normals)
        floor = _present(z.floor, prior.floor)
        logs = 1 * (z.logs < ndtri(self._logs))
        span = self._spans[logs]
        rounding = prior.rounding * np.exp(0.9 * z.rise_rounding) / span
        # With no upper bound, a second peak could be anywhere and could never be ruled out.
        chances = np.array(prior.second_peak, np.float32)[1 * (floor > 0)]
        second = _present(z.second_height, chances * self.axis.bounded)
        return Worlds(
            logs=logs,
            corner=1.3 * ndtr(z.corner) - 0.15,
            rise=prior.rise * span * np.exp(z.rise * (0.3 + 0.25 * abs(z.rise))),
            fall=prior.fall * span * np.exp(1.3 * z.fall),
            rise_rounding=rounding,
            fall_rounding=rounding * np.exp(0.2 * z.fall_rounding * abs(z.fall_rounding)),
            plateau=1.5 * _present(z.plateau, prior.plateau) ** 2,
            floor=floor**3 + 1e-4,
            relief=np.exp(-5 * _present(z.relief, prior.shallow)),
            second_height=1.4 * np.sqrt(second),
            second_logs=1 * (z.second_logs < ndtri(max(self._logs - 0.45, self._logs**8))),
            second_place=ndtr(z.second_place),
            second_width=0.075 * np.exp(0.45 * z.second_width),
            cliff=1.5 * _present(z.cliff, prior.cliff),
            cliff_place=ndtr(z.cliff_place),
            noise=prior.noise * np.exp(z.noise * (0.8 + 0.15 * abs(z.noise))),
            strays=1 * (z.strays < ndtri(prior.strays)),
            jaggedness=prior.jaggedness * self._sparse * np.exp(1.7 * z.jaggedness),
            misfit=prior.misfit * np.exp(0.9 * z.misfit),
            luck=z.luck,
        )

    def curves(self, w: Worlds, places: Floats) -> Floats:
        """Return the height at each place (down) in each world, whose main peak is near 0."""
        shares = self._shares(places).astype(np.float32)
        along = shares.take(w.logs, axis=1)  # Indexing would leave it in a slower order.
        summit = w.plateau / 2 + w.rise_rounding * np.log(w.rise / w.fall)
        past = np.vstack([along - w.corner, np.clip(summit, -w.corner, 1 - w.corner)])
        drop = w.rise * w.rise_rounding * softplus(-past / w.rise_rounding)
        drop += w.fall * w.fall_rounding * softplus((past - w.plateau) / w.fall_rounding)
        main = np.exp(np.clip(drop[-1] - drop[:-1], -30, 1))
        away = 1 + ((shares.take(w.second_logs, axis=1) - w.second_place) / w.second_width) ** 2 / 6
        second = w.second_height / (away * away**2)
        smooth = np.log(np.maximum(main, second) * (1 - w.floor) + w.floor)
        return np.asarray(w.relief * (smooth - w.cliff * (along > w.cliff_place)))

    def remoteness(self, places: Floats, tried: Floats) -> Floats:
        """Return how far each place is from a try, as a share of the range on the worse scale."""
        distances = abs(self._shares(places)[:, None] - self._shares(tried)).min(axis=1)
        logs = 1.0 if self.axis.knob.log else 0.4 * (self._logs > 0.5)
        if not self.axis.bounded:  # A share is then of so many factors of e as a usual range has.
            logs = 0.4 * self._span / _PLAIN_SPAN
        return np.asarray((distances * [self._logs < 1, logs]).max(axis=1))

    def _shares(self, places: Floats) -> Floats:
        low, high, origin = self.axis.low, self.axis.high, self._origin
        ratios = np.log((places - origin) / (low - origin)) / self._span
        return np.stack([(places - low) / (high - low), ratios], axis=1)


def softplus(values: Floats) -> Floats:
    """Return log(1 + e^x), several times faster than `np.logaddexp`."""
    return np.asarray(np.maximum(values, 0) + np.log(1 + np.exp(-np.minimum(abs(values), 30))))


def _present(normals: Floats, chance: float | Floats) -> Floats:
    """Return a size that is uniform on (0, 1) with this chance, and else 0."""
    return np.asarray(np.maximum(chance - ndtr(normals), 0) / (chance + 1e-9))
