"""A table whose columns are found by name, and read on demand as numbers, text or labels."""

import os
import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dialin.errors import InputError
from dialin.ground.arrays import Floats, Ints
from dialin.tables.column import Column, check_size, factorize
from dialin.tables.dates import looks_dated
from dialin.tables.frames import load_columns
from dialin.tables.numbers import is_number, proven_mark, read_numbers
from dialin.tables.parquet import read_parquet
from dialin.tables.records import read_records
from dialin.tables.writing import GUARD, PARQUET
from dialin.validate import one_of

Source = Any
"""A path, a pandas or Polars frame, a dict of columns, a list of rows, or a `Table`."""


@dataclass(frozen=True, eq=False)
class Table:
    columns: dict[str, Column]
    rows: Ints
    """Each row's number in the file."""
    origin: str
    separator: str
    day_first: bool | None
    decimal: str | None
    time_format: str | None

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def names(self) -> list[str]:
        return list(self.columns)

    def place(self, row: int) -> str:
        return f"{self.origin}, row {self.rows[row]}"

    def find(self, *candidates: str) -> str | None:
        """Return the first column with one of these names, whatever its case, spacing or unit."""
        found = (n if n in self.columns else self._keys.get(_key(n)) for n in candidates)
        return next((name for name in found if name is not None), None)

    def require(self, *candidates: str) -> str:
        """Like `find`, but no such column is an error that lists those there are."""
        if (name := self.find(*candidates)) is None:
            wanted, present = " or ".join(map(repr, candidates)), ", ".join(self.names[:30])
            raise InputError(f"{self.origin} has no column {wanted}; it has {present}")
        return name

    def column(self, name: str) -> Column:
        return self.columns[self.require(name)]

    def without(self, names: Iterable[str]) -> Self:
        gone = set(map(self.require, names))
        return replace(self, columns={n: c for n, c in self.columns.items() if n not in gone})

    def texts(self, name: str) -> list[str | None]:
        """Return a column as text, undoing the mark that `write_table` puts before formulas."""
        texts, codes = self.column(name).distinct()
        return list(np.array([GUARD.sub("", text) or None for text in texts], object)[codes])

    def labels(self, name: str) -> tuple[list[str], Ints]:
        """Return the distinct labels, whatever their case, and each row's index among them."""
        texts, codes = self.column(name).distinct()
        labels = [GUARD.sub("", text).strip() for text in texts]
        self.column(name).refuse(np.equal(labels, "")[codes], "must hold a name")
        _, merged = factorize([unicodedata.normalize("NFKC", label).lower() for label in labels])
        return [labels[first] for first in np.unique(merged, return_index=True)[1]], merged[codes]

    def numbers(self, name: str, skip: ArrayLike = False) -> Floats:
        """Return a column with NaN for missing readings and for the rows marked in `skip`."""
        column = self.column(name)
        wanted = ~np.broadcast_to(np.asarray(skip, bool), len(self))
        return read_numbers(column, self._decimal_mark(column), wanted)

    def is_numeric(self, name: str) -> bool:
        """Whether a column is meant as numbers, even if a few cells are spoilt."""
        column = self.column(name)
        return column.mostly(is_number) and not looks_dated(column)

    @cached_property
    def _keys(self) -> dict[str, str]:
        return {_key(name): name for name in reversed(self.names)}

    def _decimal_mark(self, column: Column) -> str | None:
        """Settle "1,234" by its column, the user, the other columns or, last, the separator."""
        commas = any("," in cell for cell in column.sample)
        usual = "." if self.separator == "," or (self.separator != ";" and not commas) else None
        others = self._common_mark if commas or self.separator != "," else None
        return proven_mark(column.sample) or self.decimal or others or usual

    @cached_property
    def _common_mark(self) -> str | None:
        marks = {proven_mark(c.sample) for c in self.columns.values() if c.cells.dtype.kind in "OT"}
        return next(iter(marks - {None})) if len(marks - {None}) == 1 else None


def read_table(
    source: Source,
    *,
    day_first: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    time_format: str | None = None,
) -> Table:
    """Read a file or frame. The options settle what the cells leave in doubt.

    `time_format` is in the notation of `strptime`, such as "%y-%m-%d".
    """
    if isinstance(source, Table):
        return source
    one_of("decimal", decimal, (None, ".", ","))
    origin, separator = str(source) if isinstance(source, str | os.PathLike) else "the table", ","
    if not isinstance(source, str | os.PathLike):
        loaded = load_columns(source, origin)
    elif Path(source).suffix.lower() in PARQUET:
        loaded = read_parquet(Path(source))
    else:
        loaded, separator = read_records(Path(source), sheet)
    if len(lengths := {len(column.rows) for column in loaded}) > 1:
        raise InputError(f"the columns do not make a table: their lengths are {sorted(lengths)}")
    if not any(lengths):
        raise InputError(f"{origin} has no rows")
    check_size(origin, max(lengths), len(loaded))
    columns = {column.name: column for column in loaded}
    if doubled := [column.name for column in loaded if columns[column.name] is not column]:
        raise InputError(f"{origin} has two columns named {doubled[0]!r}")
    return Table(columns, loaded[0].rows, origin, separator, day_first, decimal, time_format)


def _key(name: str) -> str:
    """Return a column's name without its case, its spacing and any unit in brackets."""
    unitless = re.sub(r"(?<=\w)\s*[(\[].*[)\]]$", "", unicodedata.normalize("NFKC", name))
    return re.sub(r"[\W_]+", "", unitless).casefold()
