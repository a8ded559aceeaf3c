"""The times of a table's rows."""

from dataclasses import dataclass
from datetime import datetime, timedelta, timezone, tzinfo
from typing import Any, Self
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from dialin.ground.arrays import Floats, Ints
from dialin.ground.clock import usual_gap


@dataclass(frozen=True)
class Times:
    """Step numbers or, if `dated`, seconds since 1970.

    With `offsets` (seconds east of UTC) the values are in UTC; without, on the file's own clock.
    """

    values: Floats
    dated: bool = False
    offsets: Floats | None = None

    def __len__(self) -> int:
        return len(self.values)

    def take(self, rows: Ints) -> Self:
        offsets = None if self.offsets is None else self.offsets[rows]
        return type(self)(self.values[rows], self.dated, offsets)

    def moment(self, row: int) -> float | datetime:
        """Return one time as a learner's `at`."""
        value = float(self.values[row])
        if not self.dated:
            return int(value) if value.is_integer() else value
        if self.offsets is None:
            return datetime(1970, 1, 1) + timedelta(seconds=value)
        return datetime.fromtimestamp(value, timezone(timedelta(seconds=self.offsets[row])))

    def moments(self) -> list[float | datetime]:
        return [self.moment(row) for row in range(len(self))]

    def column(self, zone: str | None = None) -> NDArray[Any]:
        """Return all times for a learner's batch methods: steps, or a wall clock's datetime64.

        Times with offsets are read on the clock of `zone`, or else on their own.
        """
        if not self.dated:
            return self.values
        offsets = 0 if self.offsets is None else self.offsets
        if zone and self.offsets is not None:
            offsets = utc_offsets(self.values, ZoneInfo(zone))
        return np.round((self.values + offsets) * 1e6).astype("datetime64[us]")

    def spacing(self) -> float:
        """Return the usual gap between distinct times."""
        return usual_gap(self.values)


def utc_offsets(utc: Floats, zone: tzinfo) -> Floats:
    """Return seconds east of UTC at each time, looked up singly only on days when clocks change."""

    def at(times: Floats) -> Floats:
        distinct, codes = np.unique(times, return_inverse=True)
        offsets = [datetime.fromtimestamp(each, zone).utcoffset() for each in distinct.tolist()]
        return np.array(offsets, "m8[s]").astype(float)[codes]

    midnights = np.nan_to_num(utc) // 86_400 * 86_400
    east = at(midnights)
    changing = (east != at(midnights + 86_400)) & ~np.isnan(utc)
    east[changing] = at(utc[changing])
    return east
