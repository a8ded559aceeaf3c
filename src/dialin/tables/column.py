"""A column of cells, and the limits on a table's size."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import count
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from dialin.errors import InputError, LimitError
from dialin.ground.arrays import Bools, Ints

MAX_MEGABYTES = 1000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 200_000_000
MISSING = re.compile("(?i)n/?a|n[.]a[.]|#n/a|nan|null|none|-+|[\u2013\u2014?.]|\\s*")
TEXT = "T"  # NumPy's StringDType. An instance, if shared, is corrupted by `fromiter`.

Cells = NDArray[Any]
"""Numbers with NaN for none, or text with "" for none. Times are text."""
Loaded = tuple[list[tuple[str, Cells]], Ints]
"""Each column's name and cells, and each row's number in the source."""

_Key = TypeVar("_Key", bound=Hashable)


def check_size(origin: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise LimitError(
            f"{origin} is past the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns "
            f"and {MAX_CELLS:,} cells"
        )


def factorize(values: Iterable[_Key]) -> tuple[list[_Key], Ints]:
    """Return the distinct values in order of appearance, and each value's index among them."""
    index = defaultdict[_Key, int](count().__next__)
    codes = np.fromiter(map(index.__getitem__, values), np.int64)
    return list(index), codes


@dataclass(frozen=True, eq=False)
class Column:
    name: str
    cells: Cells
    rows: Ints
    origin: str

    @cached_property
    def sample(self) -> list[str]:
        """The first cells that are not missing, as text."""
        for start in range(0, len(self.cells), 1000):
            page = self.texts(slice(start, start + 1000))
            if filled := [cell for cell in page if not MISSING.fullmatch(cell)]:
                return filled
        return []

    def texts(self, rows: slice = slice(None)) -> list[str]:
        cells = self.cells[rows]
        if cells.dtype.kind == "f":
            cells = np.where(np.isnan(cells), "", cells.astype(TEXT))
        return list(cells.astype(TEXT, copy=False).tolist())

    def refuse(self, faulty: Bools, fault: str) -> None:
        """Raise an error if any cell is faulty, with the first one's place and value."""
        if faulty.any():
            row = int(faulty.argmax())
            (cell,) = self.texts(slice(row, row + 1))
            place = f"{self.origin}, row {self.rows[row]}, column {self.name!r}"
            raise InputError(f"{place}: {repr(cell[:60]) if cell else 'an empty cell'} {fault}")
