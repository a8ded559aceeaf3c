"""A check, free of the curves' prior, that the response does not leap over the band.

To the curves a small leap looks like noise about a line, and a very fine tolerance like a leap.
"""

import numpy as np

from dialin.ground.arrays import Floats
from dialin.seeking.gauge import Gauge
from dialin.seeking.outcomes import as_number

_FEWEST, _MOST = 5, 200
_EXACT = 0.01
"""A sum of squares, in tolerances, that is as good as none."""


def leap_evidence(gauge: Gauge, position: float) -> float:
    """Return the log-likelihood ratio of a line that steps over the band to a plain line."""
    if len(gauge.readings) < _FEWEST:
        return 0.0
    places, errors = _nearby(gauge, position)
    if len(places) < _FEWEST or not np.ptp(places):
        return 0.0
    count, x, y = len(places), places - places.mean(), errors - errors.mean()
    x /= np.sqrt(x @ x)
    # Least squares for a step in each gap, with one row a gap. The line may not oppose the step.
    past = np.arange(count) > np.flatnonzero(np.diff(x))[:, None]
    stairs = past - past.mean(axis=1, keepdims=True)
    sizes, leans = (stairs**2).sum(axis=1), stairs @ x
    slopes = (x @ y - leans * (stairs @ y) / sizes) / np.maximum(1 - leans**2 / sizes, 1e-9)
    slopes = np.where(slopes * (x @ y) > 0, slopes, 0)
    steps = (stairs @ y - slopes * leans) / sizes
    misfits = ((y - slopes[:, None] * x - steps[:, None] * stairs) ** 2).sum(axis=1)
    middles = (x[1:] + x[:-1])[np.diff(x) > 0] / 2
    before = errors.mean() + slopes * middles - steps * past.mean(axis=1)
    direction = np.sign(x @ y)
    over = (direction * before < -1) & (direction * (before + steps) > 1)
    plain = y @ y - (x @ y) ** 2
    best = np.min(misfits, where=over, initial=plain)
    return float((count - 2) / 2 * np.log((plain + _EXACT) / (best + _EXACT)))


def _nearby(gauge: Gauge, position: float) -> tuple[Floats, Floats]:
    """Return, sorted, the readings about as near the target as those nearest to `position`."""
    places = np.array(gauge.positions) - position
    values = np.array([as_number(reading) for reading in gauge.readings])
    errors = (values - gauge.aim.level) / (gauge.aim.tolerance or 1)
    nearest = np.argsort(abs(places), kind="stable")[:_MOST]
    misses = abs(errors[nearest])
    kept = nearest[misses <= 2 * np.median(misses[:_FEWEST]) + 4]
    kept = kept[np.argsort(places[kept], kind="stable")]
    return places[kept], errors[kept]
