"""The last few thousand steps, one row each."""

import numpy as np

from dialin.contract import Plain, pack, unpack_into
from dialin.ground.arrays import Floats, Ints
from dialin.validate import whole


def slide(array: Floats, rows: int, fill: float) -> None:
    """Drop the first `rows`, and fill what opens up at the end."""
    kept = max(len(array) - rows, 0)
    array[:kept] = array[len(array) - kept :]
    array[kept:] = fill


class History:
    """Row 0 is step `origin`, and `size` rows are in use. Rows past those serve for forecasts.

    Where a coin decided between two settings, `heads` is the one asked for and `tails` the other;
    elsewhere they are equal. `cycle` is what the cycle model forecast before the step was measured.
    """

    _BLANKS = (
        ("settings", np.nan),
        ("outcomes", np.nan),
        ("targets", np.nan),
        ("heads", 1.0),
        ("tails", 1.0),
        ("cycle", 0.0),
    )

    def __init__(self, memory: int, ahead: int) -> None:
        self.memory = memory
        self.origin = self.size = 0
        self._full = memory + memory // 8
        self.rows = self._full + ahead
        self.settings, self.outcomes, self.targets, self.heads, self.tails, self.cycle = (
            np.full(self.rows, blank) for _, blank in self._BLANKS
        )

    def extend(self, step: int) -> int:
        """Make `step` the last row in use. Return how many of the oldest rows made way."""
        row = step - self.origin
        dropped = row + 1 - self.memory if row >= self._full else 0
        if dropped >= self.size:
            dropped = row if dropped or not self.size else 0
        for name, blank in self._BLANKS if dropped else ():
            slide(getattr(self, name), dropped, blank)
        self.origin += dropped
        self.size = row - dropped + 1
        return dropped

    def truncate(self, size: int) -> None:
        for name, blank in self._BLANKS:
            getattr(self, name)[size:] = blank
        self.size = size

    def measured(self) -> Ints:
        """Return the rows that have an outcome."""
        return np.flatnonzero(~np.isnan(self.outcomes[: self.size]))

    def dump(self) -> Plain:
        columns = {name: pack(getattr(self, name)[: self.size]) for name, _ in self._BLANKS}
        return {"origin": self.origin, "size": self.size} | columns

    def load(self, state: Plain) -> None:
        self.origin, self.size = int(state["origin"]), whole("size", state["size"], 0, self._full)
        for name, _ in self._BLANKS:
            unpack_into(getattr(self, name)[: self.size], state[name])
