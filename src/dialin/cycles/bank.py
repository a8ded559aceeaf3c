"""The state of one structure's Kalman filters, as the compiled rules read it.

Each series has a filter for each variant, and two more that started afresh at some past time. One
last filter holds what the series share. Variances are multiples of the noise variance, whose
estimate runs along. Indices are unsigned where they are many, which spares a test for a negative
one at each use.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dialin.ground.arrays import Floats

Table = NDArray[Any]
Index = Any  # Unsigned when compiled.
RESTARTS = 2
STATE = np.dtype(
    [
        *((name, "f8") for name in ("period", "rate", "lasting", "reach")),
        *((name, "u8") for name in ("sine", "cells", "offset", "weekend", "scaled", "seasonal")),
        *((name, "f8") for name in ("feature", "root_reach")),  # At the time in hand.
        ("place", "u8"),
    ]
)
FILTER = np.dtype(
    [
        *((name, "f8") for name in ("weight", "born", "risen", "time", "noise")),
        *((name, "f8") for name in ("unborn", "skew", "rise", "count", "stray")),
        *((name, "u8") for name in ("variant", "first", "last")),
    ]
)
"""From `time` to `stray`, a series' first filter holds what belongs to the series as a whole."""
TOTALS = np.dtype(
    [
        *((name, "f8") for name in ("score", "squares", "freedom", "centre", "low", "high")),
        *((name, "f8") for name in ("origin", "noise_period", "outliers", "failure", "success")),
        *((name, "f8") for name in ("alarm", "changed", "level", "changes", "change_reach")),
        *((name, "f8") for name in ("returns", "unseen_reach", "unseen_width", "rise")),
        *((name, "f8") for name in ("departure_period", "departure_width")),
        *((name, "f8", 2) for name in ("departures", "departure_reach")),  # By phase and by day.
        *((name, "u8") for name in ("weekends", "seasonal", "chosen", "slots")),
    ]
)
WEIGHT, MEAN, VARIANCE, LASTING, REACH = range(5)
"""The columns of a belief,"""
NOISE, SKEW, SCORE, TRIED = range(1, 5)
"""and those of a series' last slot, which has no weight."""
COLUMNS, DAYS = 5, 7
DOUBTS = 3
"""The slots of a belief that follow the filters': a change, and a departure by phase and by day."""
EXPLAINED, STAMP = 1, 2  # After a cell's mean.
WORK_ROWS = 5
GAIN, CELL, RESULT, DECAY, BEARING = range(WORK_ROWS)


class Bank(NamedTuple):
    totals: Table
    states: Table  # Those with a full covariance, then one for each table of cells.
    sizes: Floats  # (variant, state); the last variant is the shared filter's.
    profile: Floats  # How the noise and the drifts scale over one period.
    filters: Table  # `slots` for each series, whose first holds the series' time and noise.
    moments: Floats  # (filter, state, state): the explained covariance, then a row of means.
    cells: Floats  # (filter, cell, 3)
    departures: Floats  # (series or shared, day, or phase on workdays and then weekends, 3)
    work: Floats  # (slot or shared, row, state): scratch.
