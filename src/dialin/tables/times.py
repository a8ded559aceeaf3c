"""Read times as they are spelt: ISO, 31/01/2024 9:00 PM, 31 Jan 2024, epoch seconds, steps."""

import re
from dataclasses import dataclass
from datetime import datetime, timedelta, timezone
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from dialin.ground.arrays import Floats, Ints
from dialin.tables.numbers import Complain

_CLOCK = (
    r"(?<hour>\d\d?)(?:[:h](?<minute>\d\d)(?::(?<second>\d\d(?:[.,]\d+)?))?|h)?"
    r" ?(?:(?<half>[ap])\.?m\.?)?"
)
_MOMENT = (
    r"^(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? |\pL+\.?, )??"
    r"(?<first>\d{4}|\d\d?|\pL{3,9})(?:st|nd|rd|th)?(?<mark>[-/. ]) ?"
    r"(?<middle>\d{4}|\d\d?|\pL{3,9})(?:st|nd|rd|th)?(?:(?:[-/.,] ?| )(?<last>\d{4}|\d\d?))?"
    rf"(?:(?:t|,? +){_CLOCK})? ?(?:(?<zone>z|utc|gmt)|[a-z]{{2,3}}t|uhr)? ?"
    r"(?:(?<east>[-+]\d\d):?(?<east_minutes>\d\d)?)?$"
)
_MONTH_NAMES = (
    "jan|feb fév|mar mär mrz|apr avr|may mai|jun juin|jul juil|aug aoû|sep|oct okt|nov|dec dez déc"
)
_MONTHS = {
    name: number
    for number, names in enumerate(_MONTH_NAMES.split("|"), 1)
    for name in names.split()
}
_SPAN_END = r" ?[-\u2013] ?\d\d?:\d\d$"
_DAY = 86_400
_SPREADSHEET_1970 = 25_569
_ROWS_AT_ONCE = 20_000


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
        own = 0 if self.offsets is None or zone else self.offsets
        moments = pl.Series(np.round((self.values + own) * 1e6).astype("datetime64[us]"))
        if zone and self.offsets is not None:
            moments = moments.dt.convert_time_zone(zone).dt.replace_time_zone(None)
        return moments.to_numpy()

    def spacing(self) -> float:
        """Return the usual gap between distinct times."""
        gaps = np.diff(np.unique(self.values))
        return float(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else 1.0


def looks_dated(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return cells.dtype in (pl.Date, pl.Datetime) and cells.count() > 0
    sample = cells.drop_nulls().head(50)
    sample = sample.filter(sample.str.contains(r"[-/: ]|\..*\."))
    if sample.is_empty():
        return False
    parts = _split(sample)
    dated = parts["year"].is_between(1600, 2400) & (parts["month"] * parts["day"]).is_not_null()
    return dated.sum() > min(cells.count(), 50) / 2


def looks_like_a_clock(cells: pl.Series) -> bool:
    if cells.dtype != pl.String:
        return False
    sample = cells.drop_nulls().head(50).str.replace(_SPAN_END, "")
    clocks = sample.str.contains(f"(?i)^{_CLOCK}( ?uhr)?$") & sample.str.contains(r"(?i):|h\d|m")
    return clocks.sum() > len(sample) / 2


def as_clock(cells: pl.Series) -> pl.Series:
    """Spell 930 as 09:30, and "9:00-9:59" by its start."""
    if cells.str.contains(r"^\d{3,4}$").any():
        return cells.str.zfill(4).str.replace(r"^(\d\d)(\d\d)$", "${1}:${2}")
    return cells.str.replace(_SPAN_END, "")


def from_numbers(values: Floats, name: str) -> Times:
    """Read steps, unless the numbers can only be dates: 20240131, epoch times, spreadsheet days."""
    low, high = values.min(), values.max()
    if low >= 1900_00_00 and high <= 2100_00_00 and not (values % 1).any():
        days = pl.Series(values).cast(pl.Int64).cast(pl.String).str.to_date("%Y%m%d", strict=False)
        if not days.has_nulls():
            return from_native(days)
    for per_second in (1, 1e3, 1e6, 1e9):
        if low >= 6e8 * per_second and high <= 4e9 * per_second:  # 1989 to 2096
            return Times(values / per_second, dated=True)
    if low >= 32_000 and high <= 73_000 and re.search(r"(?i)date|time(stamp)?$", name):
        return Times(np.round((values - _SPREADSHEET_1970) * _DAY), dated=True)
    return Times(values)


def from_native(column: pl.Series) -> Times:
    def seconds(moments: pl.Series) -> Floats:
        return np.asarray(moments.dt.epoch("us").to_numpy() / 1e6)

    values = seconds(column)
    if getattr(column.dtype, "time_zone", None) is None:
        return Times(values, dated=True)
    return Times(values, True, np.round(seconds(column.dt.replace_time_zone(None)) - values))


def parse_times(cells: pl.Series, day_first: bool | None, complain: Complain) -> Times:
    starts = range(0, len(cells), _ROWS_AT_ONCE)
    parts = pl.concat(_split(cells.slice(start, _ROWS_AT_ONCE)) for start in starts)
    if (doubtful := parts["doubtful"]).any() and day_first is None:
        day_first = _day_comes_first(parts.filter(doubtful))
        if day_first is None:
            hint = "say which with --day-first or --month-first (day_first= in Python)"
            either = doubtful & (parts["day"] != parts["month"])
            raise complain(either, f"may have the day or the month first; {hint}")
    if day_first is False:
        swapped = pl.col("doubtful")
        parts = parts.with_columns(
            day=pl.when(swapped).then("month").otherwise("day"),
            month=pl.when(swapped).then("day").otherwise("month"),
        )
    spelt = parts.select(pl.format("{}-{}-{}", "year", "month", "day")).to_series()
    values = spelt.str.to_date("%Y-%m-%d", strict=False).dt.epoch("s") + parts["seconds"]
    if values.has_nulls():
        raise complain(values.is_null(), "is not a date, such as 2024-01-31 09:00")
    east = parts["east"]
    if east.null_count() == len(east):
        return Times(values.to_numpy(), dated=True)
    if east.has_nulls():
        raise complain(east.is_null(), "has no UTC offset, while other rows have one")
    return Times((values - east).to_numpy(), True, east.to_numpy())


def _day_comes_first(parts: pl.DataFrame) -> bool | None:
    if (parts["day"] > 12).any() or (parts["day"] == parts["month"]).all():
        return True
    if (parts["month"] > 12).any():
        return False
    return True if parts["dotted"].all() else None


def _split(cells: pl.Series) -> pl.DataFrame:
    """Return each cell's fields, reading 01/02/2024 as day first and marking it doubtful."""

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int32, strict=False)

    def month(name: str) -> pl.Expr:
        stem = pl.col(name).str.extract(r"^(jui.|...)")
        named = stem.replace_strict(_MONTHS, default=None, return_dtype=pl.Int32)
        return pl.coalesce(number(name), named)

    year_first = pl.col("first").str.contains(r"^\d{4}$")
    name_first = number("first").is_null()
    # "Jan 2024", "01/2024" and a spreadsheet's "Jan-24" are whole months.
    no_day = pl.col("last").is_null() & (
        (number("middle") > 999) | (name_first & (pl.col("mark") == "-"))
    )
    year = (
        pl.when(year_first)
        .then(number("first"))
        .when(no_day)
        .then(number("middle"))
        .otherwise(number("last"))
    )
    hour, minute = number("hour").fill_null(0), number("minute").fill_null(0)
    half = pl.col("half")
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    second = pl.col("second").str.replace(",", ".").cast(pl.Float64).fill_null(0)
    seconds = 3600 * hour + 60 * minute + second
    sign = 1 - 2 * pl.col("east").str.starts_with("-").cast(pl.Int32)
    east = 3600.0 * number("east") + 60 * sign * number("east_minutes").fill_null(0)
    lowered = cells.str.normalize("NFKC").str.to_lowercase()
    return (
        lowered.str.extract_groups(_MOMENT)
        .struct.unnest()
        .select(
            year=year + pl.when(year < 69).then(2000).when(year < 100).then(1900).otherwise(0),
            month=pl.when(name_first | no_day).then(month("first")).otherwise(month("middle")),
            day=pl.when(year_first | no_day)
            .then(number("last").fill_null(1))
            .when(name_first)
            .then(number("middle"))
            .otherwise(number("first")),
            doubtful=(~year_first & ~name_first & (number("middle") < 100)).fill_null(False),
            dotted=pl.col("mark") == ".",
            seconds=pl.when((seconds <= _DAY) & (minute < 60) & (second < 61)).then(seconds),
            east=pl.coalesce(east, pl.when(pl.col("zone").is_not_null()).then(0.0)),
        )
    )
