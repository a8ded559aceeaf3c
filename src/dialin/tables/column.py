"""A column of cells, and the limits on a table's size."""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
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
TEXT = np.dtypes.StringDType  # A cast to the class, unlike one to "T", does not copy text.

Cells = NDArray[Any]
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
    """Cells keep the type that their source gave them. Times with a `zone` are in UTC."""

    name: str
    cells: Cells
    rows: Ints
    origin: str
    zone: tzinfo | None = None
    is_index: bool = False

    @cached_property
    def sample(self) -> list[str]:
        """The first cells that are not missing, as text."""
        for start in range(0, len(self.cells), 1000):
            page = map(self._spell, self.cells[start : start + 1000].tolist())
            if filled := [cell for cell in page if not MISSING.fullmatch(cell)]:
                return filled
        return []

    def mostly(self, fits: Callable[[str], object]) -> bool:
        """Whether the first cells are meant as one kind, even if a few are spoilt."""
        return 0 < sum(bool(fits(cell)) for cell in self.sample[:50]) >= len(self.sample[:50]) / 2

    def distinct(self) -> tuple[list[str], Ints]:
        """Return the distinct cells as text, with "" for none, and each row's index among them."""
        cells, codes = factorize(self.cells.tolist())
        return list(map(self._spell, cells)), codes

    def refuse(self, faulty: Bools, fault: str) -> None:
        """Raise an error if any cell is faulty, with the first one's place and value."""
        if faulty.any():
            cell = self._spell(self.cells.item(row := int(faulty.argmax())))
            column = f", column {self.name!r}" if self.name else ""
            place = f"{self.origin}, row {self.rows[row]}{column}"
            raise InputError(f"{place}: {repr(cell[:60]) if cell else 'an empty cell'} {fault}")

    def _spell(self, cell: object) -> str:
        if isinstance(cell, datetime):
            time = cell.replace(tzinfo=UTC).astimezone(self.zone) if self.zone else cell
            return time.isoformat()
        if cell is None or cell != cell:
            return ""
        return str(cell).lower() if isinstance(cell, bool) else str(cell)
