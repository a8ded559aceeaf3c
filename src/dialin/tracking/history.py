"""The evidence: the last few thousand steps, one row each."""

import math

import numpy as np

from dialin.contract import Plain, pack, unpack_into
from dialin.ground.arrays import Floats, Ints
from dialin.validate import whole

MEMORY = 2048
FULL = MEMORY + MEMORY // 8
COLUMNS = ("settings", "outcomes", "targets", "heads", "tails")
SETTINGS, OUTCOMES, TARGETS, HEADS, TAILS = range(len(COLUMNS))
_NO_DRAW = np.nan, np.nan


def slide(table: Floats, rows: int, fill: float) -> None:
    """Drop the first `rows` along the last axis, and fill what opens up at the end."""
    kept = max(table.shape[-1] - rows, 0)
    table[..., :kept] = table[..., table.shape[-1] - kept :]
    table[..., kept:] = fill


class History:
    """Row 0 is step `origin`, and `size` rows are in use. NaN is what is not known.

    A setting stays in use until another is asked for or told. A step that was asked about or told
    has a target. Where a coin decided, `heads` is the setting asked for and `tails` the other.
    """

    def __init__(self) -> None:
        self.origin = self.size = 0
        self.now = -1
        """The latest step."""
        self.table = np.full((len(COLUMNS), FULL), np.nan)

    @property
    def settings(self) -> Floats:
        return self.table[SETTINGS]  # type: ignore[no-any-return]

    @property
    def outcomes(self) -> Floats:
        return self.table[OUTCOMES]  # type: ignore[no-any-return]

    @property
    def targets(self) -> Floats:
        return self.table[TARGETS]  # type: ignore[no-any-return]

    @property
    def draws(self) -> Floats:
        """Heads and tails."""
        return self.table[HEADS:]

    def overflow(self, step: int) -> int:
        """Return how many of the oldest rows must make way for `step`."""
        row = step - self.origin
        dropped = row + 1 - MEMORY if row >= FULL else 0
        return row if dropped >= self.size else dropped

    def extend(self, step: int, setting: float) -> None:
        """Make `step` the last row. `setting` has been in use since the last."""
        if dropped := self.overflow(step):
            slide(self.table, dropped, np.nan)
        first = max(self.size - dropped, 0)
        self.origin += dropped
        self.size, self.now = step - self.origin + 1, step
        self.table[SETTINGS, first : self.size] = setting

    def draw(self, heads: float, tails: float, target: float) -> None:
        """Record what was asked for in the latest step."""
        table, row = self.table, self.size - 1
        table[SETTINGS, row], table[TARGETS, row] = heads, target
        table[HEADS, row], table[TAILS, row] = (heads, tails) if heads != tails else _NO_DRAW

    def use(self, row: int, setting: float) -> None:
        """Record the setting of a step, which holds until the next that has its own."""
        self.table[SETTINGS, row] = setting
        for later in range(row + 1, self.size):
            if not np.isnan(self.table[TARGETS, later]):
                break
            self.table[SETTINGS, later] = setting

    def last_coin(self) -> bool | None:
        """Return whether the step before the latest took the higher setting, if a coin chose."""
        heads, tails = self.draws[:, max(self.size - 2, 0)].tolist()
        return None if math.isnan(heads) else bool(heads > tails)

    def measured(self) -> Ints:
        """Return the rows that have an outcome."""
        return np.flatnonzero(~np.isnan(self.outcomes[: self.size]))

    def dump(self) -> Plain:
        columns = zip(COLUMNS, self.table[:, : self.size], strict=True)
        return {"origin": self.origin, "size": self.size} | {n: pack(c) for n, c in columns}

    def load(self, state: Plain) -> None:
        self.origin, self.size = int(state["origin"]), whole("size", state["size"], 0, FULL)
        self.now = self.origin + self.size - 1
        for name, column in zip(COLUMNS, self.table[:, : self.size], strict=True):
            unpack_into(column, state[name])
