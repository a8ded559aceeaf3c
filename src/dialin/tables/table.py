"""A table whose columns are read on demand as numbers, text or times."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dialin.errors import InputError
from dialin.ground.arrays import Floats, Ints
from dialin.tables import dates
from dialin.tables.column import Column
from dialin.tables.numbers import looks_numeric, proven_mark, read_numbers
from dialin.tables.times import Times
from dialin.tables.writing import GUARDED

Source = Any
"""A path, a pandas or Polars frame, a dict of columns, a list of rows, or a `Table`."""

TIME_NAMES = ("at", "timestamp", "datetime", "date", "datum", "time", "step", "t")
HOUR_NAMES = ("hour", "hr", "hour ending", "hour of day", "stunde", "heure")
_DAY_NAMES = ("day", "day of year", "doy", "weekday", "tag", "jour")
_PERHAPS_TIME = re.compile(r"(?i)(time(stamp)?|date|epoch|step|day|week|hour)s?([\W_].*)?")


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
        found = (
            name if name in self.columns else self._keys.get(_key(name)) for name in candidates
        )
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
        column = self.column(name)
        if zone := column.zone:
            utc = column.floats("epoch(cell)").tolist()
            return [None if t != t else datetime.fromtimestamp(t, zone).isoformat() for t in utc]
        guarded = f"starts_with(cell, $$'$$) and regexp_matches(cell, $$^'{GUARDED}$$)"
        return column.texts(f"if({guarded}, cell[2:], cell)" if column.is_text else "cell")

    def numbers(self, name: str, skip: ArrayLike = False) -> Floats:
        """Return a column with NaN for missing readings and for the rows marked in `skip`.

        True and yes are 1; false and no, 0.
        """
        column = self.column(name)
        mark = self._decimal_mark(column) if column.is_text else "."
        return read_numbers(column, mark, ~np.broadcast_to(np.asarray(skip, bool), len(self)))

    def is_numeric(self, name: str) -> bool:
        """Whether a column is meant as numbers, even if a few cells are spoilt."""
        column = self.column(name)
        return looks_numeric(column.sample) and not dates.looks_dated(column)

    def time_columns(self) -> list[str]:
        """Return the columns that together give the time, the largest unit first."""
        filled = [name for name, column in self.columns.items() if column.sample]
        if (at := self.find("at")) in filled:
            return [at]
        clocks = [name for name in filled if dates.looks_like_a_clock(self.columns[name])]
        dated = next(([name] for name in filled if dates.looks_dated(self.columns[name])), None)
        if dated and re.search(r"[1-9]0?:|:0?[1-9]", " ".join(self.columns[dated[0]].sample)):
            return dated
        fields = [name for name in map(self.find, ("year", "month", "day")) if name]
        if day := dated or (fields if len(fields) == 3 else None):
            return day + (clocks[:1] or self._hours(day))
        named = [name for name in map(self.find, TIME_NAMES) if name in filled]
        named = [name for name in named if name not in clocks]
        counted = self.find("date", "datum", *[name for name in _DAY_NAMES if not named])
        is_count = counted and (self.is_numeric(counted) or _is_weekday(self.columns[counted]))
        if counted and is_count and (hours := self._hours([counted], clocks)):
            return [counted, *hours]
        likely = (name for name in filter(_PERHAPS_TIME.fullmatch, filled) if self.is_numeric(name))
        return [*named, *likely][:1]

    def times(self, *names: str) -> Times:
        """Return dates or steps, from a column or from several, as `time_columns` gives them.

        Days that are only numbered, beside a time of day, give steps of one hour.
        """
        day = self.column(names[0])
        if not day.sample:
            raise InputError(f"{self.origin}: the time column {day.name!r} is empty")
        clocks, dated, east = names[1:], True, np.full(len(self), np.nan)
        if len(names) > 2 and re.fullmatch(r"(1[6-9]|2[0-3])\d\d(\.0)?", day.sample[0]):
            fields = (f"replace({self.column(name).sql}::varchar, '.0', '')" for name in names[:3])
            day = replace(day, sql=" || '-' || ".join(fields), type="VARCHAR", sample=["-"])
            (values, _), clocks = dates.read_dates(day, None, None), names[3:]
        elif clocks and _is_weekday(day):
            values, dated = day.floats(f"list_position({dates.WEEKDAYS}, lower(cell[:3]))"), False
        elif self.time_format or not self.is_numeric(day.name):
            values, east = dates.read_dates(day, self.day_first, self.time_format)
        else:
            counted = dates.from_numbers(day, self.numbers(day.name))
            values, dated = counted.values, counted.dated
        if clocks:
            seconds, clock_east = dates.read_clocks(self.column(clocks[0]))
            seconds = seconds + sum(60 * self.numbers(minutes) for minutes in clocks[1:2])
            values = values + seconds if dated else 24 * values + seconds / 3600
            east = np.fmax(east, clock_east)
        example = self.time_format or "2024-01-31 09:00, or give a --time-format"
        day.refuse(np.isnan(values), f"is not a date or a step; spell it as {example}")
        if np.isnan(east).all() or not dated:
            return Times(values, dated)
        day.refuse(np.isnan(east), "has no UTC offset, while other rows have one")
        return Times(values - east, True, east)

    def _hours(self, day: list[str], clocks: Iterable[str] = ()) -> list[str]:
        """Return the columns of the time of day, if there are several rows a day."""
        key_of_day = ", ".join(self.columns[name].sql for name in day)
        days = replace(self.columns[day[0]], sql=f"hash({key_of_day})")
        if days.floats("count(distinct cell)")[0] > len(self) / 2:
            return []
        if hour := self.find(*clocks, *HOUR_NAMES):
            minute = None if clocks else self.find("minute")
            return [hour, minute] if minute else [hour]
        time = self.find("time")
        cells = self.columns[time].sample if time else [""]
        packed = all(re.fullmatch(r"0|[012]?\d?(00|15|30|45)", cell) for cell in cells)
        return [time] if time and packed else []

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
        marks = {proven_mark(each.sample) for each in self.columns.values() if each.is_text}
        return next(iter(marks - {None})) if len(marks - {None}) == 1 else None


def _is_weekday(column: Column) -> bool:
    return all(cell[:3].lower() in dates.WEEKDAYS for cell in column.sample)


def _key(name: str) -> str:
    """Return a column's name without its case, its spacing and any unit in brackets."""
    unitless = re.sub(r"(?<=\w)\s*[(\[].*[)\]]$", "", unicodedata.normalize("NFKC", name))
    return re.sub(r"[\W_]+", "", unitless).casefold()
