"""An S in the curve, as a dose's response or a cliff has. No low polynomial follows one."""

import math
from typing import NamedTuple

import numpy as np

from dialin.ground.arrays import Floats
from dialin.planning.from_log.log import Log
from dialin.planning.from_log.regression import group_means

_CENTRES, _WIDTHS, _ZOOM = 17, 7, 4  # A grid, and how much closer each next one's centres lie.
_RATIOS = (40, 10, 10, 10, 3, 1.5)  # How far each one's widths go from the best so far.
_SLOPE, _FEWEST_ON_SLOPE = 1.5, 3  # In widths from the centre, and in settings.
_NARROWEST, _WIDEST = 0.0002, 0.3  # Shares of the settings' range.


class Bend(NamedTuple):
    """On the setting's scale."""

    centre: float
    width: float

    def terms(self, settings: Floats) -> list[Floats]:
        """Return the S, and what a change of its centre or width adds, to carry their doubt."""
        along = (settings - self.centre) / self.width
        slope = 1 - (rise := np.tanh(along)) ** 2
        return [rise, slope, along * slope]

    def may_skip(self, setting: float, seen: Floats) -> bool:
        """Whether a setting may be on the slope, with too few `seen` there to rule out a cliff."""
        foot = seen[seen <= self.centre - _SLOPE * self.width].max(initial=-np.inf)
        top = seen[seen >= self.centre + _SLOPE * self.width].min(initial=np.inf)
        on_slope = np.unique(seen[(foot < seen) & (seen < top)])
        return bool(foot < setting < top and len(on_slope) < _FEWEST_ON_SLOPE)


def find_bend(log: Log, settings: Floats, outcomes: Floats, others: Floats) -> Bend:
    """Return the S that explains most of what the `others` terms leave, on ever finer grids."""
    known, inverse = np.ones(len(settings), bool), np.linalg.pinv(others)

    def left(lines: Floats) -> Floats:
        lines = lines - log.each_row(group_means(log, known, lines))
        return np.asarray(lines - lines @ inverse.T @ others.T)

    misses, span = left(outcomes), float(np.ptp(settings))
    low, high = np.quantile(settings, [0.05, 0.95]).tolist()
    best = Bend((low + high) / 2, span * math.sqrt(_NARROWEST * _WIDEST))
    for zoom, ratio in enumerate(_RATIOS):
        centres = best.centre + np.linspace(low - high, high - low, _CENTRES) / 2 / _ZOOM**zoom
        widths = best.width * np.geomspace(1 / ratio, ratio, _WIDTHS)
        centres, widths = centres.clip(low, high), widths.clip(span * _NARROWEST, span * _WIDEST)
        rises = left(np.tanh((settings - centres[:, None, None]) / widths[:, None]))
        explained = (rises @ misses) ** 2 / (np.vecdot(rises, rises) + 1e-12)
        place, size = divmod(int(explained.argmax()), _WIDTHS)
        best = Bend(centres.item(place), widths.item(size))
    return best
