"""Which rows of a long series to draw, so that a page's size has a bound."""

import numpy as np

from dialin.ground.arrays import Floats, Ints

MOST_LINE_POINTS = 10_000
MOST_POINTS = 5_000
MOST_CELLS = 100_000


def line_rows(*columns: Floats) -> Ints:
    """Keep the latest rows whole and, of each stretch before them, the extremes and a break."""
    size, latest = len(columns[0]), MOST_LINE_POINTS // 5
    if size <= MOST_LINE_POINTS:
        return np.arange(size)
    stretches = (MOST_LINE_POINTS - latest) // (2 * len(columns) + 1) - 1
    width = -(-(size - latest) // stretches)
    starts = np.arange(0, size - latest, width)
    rows = np.minimum(starts[:, None] + np.arange(width), size - 1)
    # argmin stops at the first NaN, so it finds a break if there is one.
    picks = [columns[0][rows].argmin(axis=1)]
    for column in columns:
        picks.append(np.nan_to_num(column[rows], nan=np.inf).argmin(axis=1))
        picks.append(np.nan_to_num(column[rows], nan=-np.inf).argmax(axis=1))
    kept = [[0], *(starts + pick for pick in picks), np.arange(size - latest, size)]
    return np.unique(np.concatenate(kept))


def point_rows(x: Floats, y: Floats) -> Ints:
    """Keep one point in each cell of the finest grid that leaves few enough, so strays stay."""
    rows = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    side = 4096
    while len(rows) > MOST_POINTS:
        across, up = ((v - v.min()) / (np.ptp(v) or 1) * side // 1 for v in (x[rows], y[rows]))
        rows = np.sort(rows[np.unique(across * (side + 1) + up, return_index=True)[1]])
        side //= 2
    return rows


def grid_strides(rows: int, columns: int) -> tuple[int, int]:
    """Return the steps at which to sample a map, thinning its longer side first."""
    down = across = 1
    while rows / down * columns / across > MOST_CELLS:
        if rows / down > columns / across:
            down += 1
        else:
            across += 1
    return down, across
