"""A table whose columns are read on demand as numbers, text or times."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from dialin.errors import InputError
from dialin.ground.arrays import Floats
from dialin.tables.layout import ROW
from dialin.tables.numbers import DecimalMark, looks_numeric, parse_numbers, proven_mark
from dialin.tables.times import (
    Times,
    as_clock,
    from_native,
    from_numbers,
    looks_dated,
    looks_like_a_clock,
    parse_times,
)
from dialin.tables.writing import GUARDED

Source = Any
"""A path, a data frame that Narwhals knows, a dict of columns, a list of rows, or a `Table`."""

TIME_NAMES = ("at", "timestamp", "datetime", "date", "datum", "time", "step", "t")
_PERHAPS_TIME = re.compile(r"(?i)(time(stamp)?|date|epoch|step|day|week|hour)s?([\W_].*)?")
_QUARTER_HOUR = r"^(0|[012]?\d?(00|15|30|45))$"
_HOUR_NAMES = ("hour", "hr", "hour ending", "hour of day", "stunde", "heure")


@dataclass(frozen=True)
class Table:
    frame: pl.DataFrame
    origin: str
    day_first: bool | None = None
    decimal: DecimalMark | None = None
    separator: str = ","
    """Empty for a workbook."""

    def __len__(self) -> int:
        return len(self.frame)

    @property
    def names(self) -> list[str]:
        return [name for name in self.frame.columns if name != ROW]

    def place(self, row: int) -> str:
        return f"{self.origin}, row {self.frame[ROW][int(row)]}"

    def find(self, *candidates: str) -> str | None:
        """Return the first column with one of these names, whatever its case, spacing or unit."""
        found = (name if name in self.frame else self._keys.get(_key(name)) for name in candidates)
        return next((name for name in found if name is not None), None)

    def require(self, *candidates: str) -> str:
        """Like `find`, but no such column is an error that lists those there are."""
        if (name := self.find(*candidates)) is None:
            wanted, present = " or ".join(map(repr, candidates)), ", ".join(self.names[:30])
            raise InputError(f"{self.origin} has no column {wanted}; it has {present}")
        return name

    def texts(self, name: str) -> list[str | None]:
        return self.labels(name).to_list()

    def labels(self, name: str) -> pl.Series:
        """Return a column as text, undoing the mark that `write_table` puts before formulas."""
        return self._column(name).cast(pl.String).str.replace(f"^'({GUARDED})", "$1")

    def numbers(self, name: str) -> Floats:
        """Return a column with NaN for missing readings. True and yes are 1; false and no, 0."""
        cells = self._column(name)
        complain = partial(self._complaint, name)
        if cells.dtype.is_temporal():
            raise complain(cells.is_not_null(), "is not a number")
        values = cells.cast(pl.Float64, strict=False)
        if cells.dtype == pl.String and (
            values.null_count() > cells.null_count() or self._may_group_with_points(cells)
        ):
            values = parse_numbers(cells, self._decimal_mark, complain)
        if (infinite := values.is_infinite()).any():
            raise complain(infinite, "is not a finite number")
        return values.to_numpy(writable=True)

    def is_numeric(self, name: str) -> bool:
        """Whether a column is meant as numbers, even if a few cells are spoilt."""
        cells = self.frame[self.require(name)]
        if cells.dtype == pl.String:
            return looks_numeric(cells) and not looks_dated(cells)
        return cells.count() > 0 and (cells.dtype.is_numeric() or cells.dtype == pl.Boolean)

    def time_columns(self) -> list[str]:
        """Return the columns that together give the time, the largest unit first."""
        if (at := self.find("at")) and self.frame[at].count():
            return [at]
        clocks = [name for name in self.names if looks_like_a_clock(self.frame[name])]
        dated = next((name for name in self.names if looks_dated(self.frame[name])), None)
        if dated is not None:
            hours = clocks[:1] or self._hours(dated)
            days = self.frame[dated].head(1000).cast(pl.String)
            return [dated] if days.str.contains(r"[1-9]0?:|:0?[1-9]").any() else [dated, *hours]
        fields = [name for name in map(self.find, ("year", "month", "day")) if name]
        if len(fields) == 3:
            return fields + (clocks[:1] or self._hours(*fields))
        named = (name for name in map(self.find, TIME_NAMES) if name and name not in clocks)
        likely = (
            name for name in filter(_PERHAPS_TIME.fullmatch, self.names) if self.is_numeric(name)
        )
        return [name for name in (*named, *likely) if self.frame[name].count()][:1]

    def times(self, name: str, *smaller: str) -> Times:
        """Return dates or step numbers, from one column or from those of `time_columns`."""
        cells = self._column(name)
        complain = partial(self._complaint, name)
        if smaller:
            return parse_times(self._joined(name, *smaller), self.day_first, complain)
        if cells.has_nulls():
            raise complain(cells.is_null(), "is not a time; fill it in or delete the row")
        if cells.dtype in (pl.Date, pl.Datetime):
            return from_native(cells)
        if cells.dtype == pl.String and not self.is_numeric(name):
            return parse_times(cells, self.day_first, complain)
        values = self.numbers(name)
        if np.isnan(values).any():
            raise complain(pl.Series(np.isnan(values)), "is not a time")
        return from_numbers(values, name)

    def _joined(self, *names: str) -> pl.Series:
        """Spell a date, or a year, month and day, together with any time of day."""
        parts = [self.labels(name).str.strip_suffix(".0") for name in names]
        size = 1 if len(parts) < 3 else 3
        day = pl.select(pl.concat_str(parts[:size], separator="-")).to_series()
        if len(parts) == size:
            return day
        clock = as_clock(parts[size])
        if (unread := ~clock.str.contains(r"\d").fill_null(False)).any():
            raise self._complaint(names[size], unread, "is not a time of day")
        day = day.str.replace(r"[ T]00:00.*", "")
        # A spreadsheet may give the date only on the first row of each day.
        return (day.forward_fill() if day.null_count() >= len(day) / 2 else day) + " " + clock

    def _hours(self, *date: str) -> list[str]:
        """Return a column of hours, or of times such as 930, if there are several rows a day."""
        if self.frame[list(date)].n_unique() > len(self) / 2:
            return []
        if hour := self.find(*_HOUR_NAMES):
            return [hour]
        time = self.find("time")
        return [time] if time and self.labels(time).str.contains(_QUARTER_HOUR).all() else []

    @cached_property
    def _keys(self) -> dict[str, str]:
        return {_key(name): name for name in reversed(self.names)}

    def _column(self, name: str) -> pl.Series:
        column = self.frame[self.require(name)]
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            raise InputError(f"{self.origin}: column {name!r} must hold numbers, text or times")
        return column

    def _may_group_with_points(self, cells: pl.Series) -> bool:
        """Whether "1.234" could mean a thousand and more."""
        return self.decimal == "," or (
            self.separator != "," and cells.str.contains(r"^-?[1-9]\d{0,2}\.\d{3}$").any()
        )

    def _decimal_mark(self) -> DecimalMark | None:
        """Settle "1,234" by the other columns, or by a separator that goes with one mark only."""
        texts = (column for column in self.frame.head(5000) if column.dtype == pl.String)
        marks = set(filter(None, map(proven_mark, texts)))
        usual: DecimalMark | None = None if self.separator in ("", ";") else "."
        return self.decimal or (marks.pop() if len(marks) == 1 else usual)

    def _complaint(self, name: str, faulty: pl.Series, fault: str) -> InputError:
        row = faulty.arg_true()[0]
        cell = self._column(name)[row]
        shown = "an empty cell" if cell is None else repr(str(cell)[:60])
        return InputError(f"{self.place(row)}, column {name!r}: {shown} {fault}")


def _key(name: str) -> str:
    unitless = re.sub(r"(?<=\w)\s*[(\[].*[)\]]$", "", unicodedata.normalize("NFKC", name))
    return re.sub(r"[\W_]+", "", unitless).casefold()
