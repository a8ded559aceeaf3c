"""Read times as they are spelt: ISO, 31/01/2024 9:00 PM, 31 Jan 2024, epoch seconds, steps.

A day is read in every order of its fields. The column must fit one order, and only one.
"""

import re
from collections.abc import Sequence

import duckdb
import numpy as np

from dialin.errors import InputError
from dialin.ground.arrays import Floats
from dialin.tables.column import Column, Database
from dialin.tables.times import Times, utc_offsets

WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]

_ISO = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?"
_CLOCK_AT_END = r"(?i)(T\d\d|\s\d\d?([:h]\d\d|\W?[ap]\.?m)).*"
_CLOCK = re.compile(
    r"(?i)(?:(?P<hour>\d\d?)(?:[:h]?(?P<minute>\d\d)(?::?(?P<second>\d\d(?:[.,]\d+)?))?|h)?)?"
    r"\s?(?:(?P<half>[ap])\.?m\.?)?\s?(?:(?P<utc>z|utc|gmt)|[a-z]{2,3}t|uhr)? ?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
_SPAN_END = " ?[-\u2013] ?[0-9]{1,2}:[0-9]{2}$"
_MONTHS = {"fév": "feb", "mär": "mar", "mrz": "mar", "avr": "apr", "mai": "may", "juin": "jun"}
_MONTHS |= {"juil": "jul", "aoû": "aug", "okt": "oct", "dez": "dec", "déc": "dec"}
# DuckDB takes the first format that fits, and its %Y fits two digits too, so %y comes before it.
_ORDERS = {
    "day": ["%d %m %y", "%d %m %Y", "%d %b %y"],
    "month": ["%m %d %y", "%m %d %Y", "%d %b %y"],
    "year": ["%y %m %d", "%y %b %d"],
}
_IN_ANY_ORDER = ["%b %d %y", "%b %d %Y", "%d %b %Y", "%Y %m %d", "%Y %b %d", "%Y%m%d"]
_IN_ANY_ORDER += ["%b-%y", "%b %Y", "%m %Y", "%Y %m", "%Y %b", "%Y %m %d %H"]
_SPREADSHEET_1970 = 25_569


def looks_dated(column: Column) -> bool:
    cells = column.sample[:50]
    days = [re.sub(_CLOCK_AT_END, "", c) for c in cells if re.search(r"[^eE][-/:T\s]|\..*\.", c)]
    if len(days) <= len(cells) / 2:
        return False
    read = np.isfinite(list(_readings(column.database, days).values()))
    return bool(read.any(axis=0).sum() > len(cells) / 2)


def looks_like_a_clock(column: Column) -> bool:
    cells = column.sample[:50]
    clocks = [c for c in cells if re.match(r"(?i)\d\d?(:|h\d|\s?[ap]\.?m)", c)]
    return sum(bool(_CLOCK.fullmatch(re.sub(_SPAN_END, "", c))) for c in clocks) > len(cells) / 2


def read_dates(column: Column, day_first: bool | None, form: str | None) -> tuple[Floats, Floats]:
    """Return seconds since 1970 on the wall clock, and east of UTC; NaN where there are none."""
    if column.is_dated:
        seconds = column.floats("epoch(cell)")
        east = utc_offsets(seconds, column.zone) if column.zone else np.full(len(seconds), np.nan)
        return seconds + np.nan_to_num(east), east
    if found := _read_formatted(column, form) if form else _read_iso(column):
        return found
    # Days and times of day are few, even where whole cells are all distinct.
    days, codes = column.distinct(f"regexp_replace(cell::varchar, '{_CLOCK_AT_END}', '')")
    seconds, east = _clocks_in(column, f"regexp_extract(cell::varchar, '{_CLOCK_AT_END}')[2:]")
    fitting = _fitting_orders(_readings(column.database, days), days, day_first)
    first, *others = (reading[codes] for reading in fitting.values())
    for other in others:
        hint = "--day-first or --month-first (day_first=)"
        if "year" in fitting:
            hint = "--day-first, or a --time-format such as '%y-%m-%d' (day_first=, time_format=)"
        doubt = f"may have the {' or the '.join(fitting)} first; say which with {hint}"
        column.refuse(abs(first - other) > 0, doubt)
    return first + seconds, east


def read_clocks(column: Column) -> tuple[Floats, Floats]:
    """Return seconds since midnight and east of UTC, from 9, 930, 9:30 PM or 9:00-9:59."""
    cell = rf"regexp_replace(coalesce(cell::varchar, '?'), '{_SPAN_END}|\.0$', '')"
    packed = any(re.fullmatch(r"\d{3,4}(\.0)?", text) for text in column.sample)
    seconds, east = _clocks_in(column, f"lpad({cell}, 4, '0')" if packed else cell)
    column.refuse(np.isnan(seconds), "is not a time of day")
    return seconds, east


def from_numbers(column: Column, values: Floats) -> Times:
    """Read steps, unless the numbers can only be dates: 2024013122, epochs, spreadsheet days."""
    low, high = np.nanmin(values), np.nanmax(values)
    if re.fullmatch(r"(19|20)\d{6}(\d\d){0,3}", f"{high:.15g}") and low > 0.9 * high:
        digits = "rpad(try_cast(cell as bigint)::varchar, 14, '0')"
        iso = rf"regexp_replace({digits}, '(....)(..)(..)(..)(..)', '\1-\2-\3 \4:\5:')"
        if (
            np.isfinite(packed := column.floats(f"epoch(try_cast({iso} as timestamp))")).mean()
            > 0.7
        ):
            return Times(packed, dated=True)
    for per_second in (1, 1e3, 1e6, 1e9):
        if low >= 6e8 * per_second and high <= 4e9 * per_second:  # 1989 to 2096
            return Times(values / per_second, dated=True)
    if low >= 32_000 and high <= 73_000 and re.search(r"(?i)date|time(stamp)?$", column.name):
        return Times(np.round((values - _SPREADSHEET_1970) * 86_400), dated=True)
    return Times(values)


def _read_formatted(column: Column, form: str) -> tuple[Floats, Floats]:
    # DuckDB would turn an offset into UTC, and the wall clock would be lost.
    offset = r"(Z|[-+]\d\d:?\d\d)$" if form.endswith("%z") else "$"
    cell = f"regexp_replace(cell::varchar, '{offset}', '')"
    try:
        wall = column.floats(f"epoch(try_strptime({cell}, ?))", form.removesuffix("%z"))
    except duckdb.Error as error:
        raise InputError(f"the time format {form!r} is not one of strptime's") from error
    return wall, _clocks_in(column, f"regexp_extract(cell::varchar, '{offset}')")[1]


def _read_iso(column: Column) -> tuple[Floats, Floats] | None:
    """Leave the usual form to DuckDB. Unguarded, its cast would read 9:00 PM as 9:00."""
    if not (first := re.fullmatch(rf"{_ISO}(?P<zone>Z|[-+]\d\d:?\d\d|)", column.sample[0])):
        return None
    size = len(first["zone"])
    cell, zone = (f"left(cell, -{size})", f"right(cell, {size})") if size else ("cell", None)
    form = _ISO + re.sub(r"[-+]", "[-+]", first["zone"][:1]) + r"[\d:]" * (size - 1)
    cast = f"epoch(try_cast({cell} as timestamp))"
    wall = column.floats(f"if(regexp_full_match(cell, '{form}'), {cast}, null)")
    if np.isnan(wall).any():
        return None
    return wall, _clocks_in(column, zone)[1] if zone else np.full(len(wall), np.nan)


def _clocks_in(column: Column, sql: str) -> Floats:
    texts, codes = column.distinct(sql)
    return np.array(list(map(_read_clock, texts)))[codes].T


def _read_clock(text: str) -> tuple[float, float]:
    if (parts := _CLOCK.fullmatch(text.lower())) is None:
        return np.nan, np.nan
    fields = parts.group("hour", "minute", "second", "hours", "minutes")
    hour, minute, second, hours, minutes = (float((f or "0").replace(",", ".")) for f in fields)
    if parts["half"]:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    seconds = 3600 * hour + 60 * minute + second
    east = (3600 * hours + 60 * minutes) * (-1 if parts["sign"] == "-" else 1)
    valid = seconds <= 86_400 and minute < 60 and second < 61
    return seconds if valid else np.nan, east if parts["sign"] or parts["utc"] else np.nan


def _readings(database: Database, days: Sequence[str]) -> dict[str, Floats]:
    """Return the midnights of the days, by which field is taken to come first."""

    def spell(day: str) -> str:
        fields = re.findall(r"[^-/.,\s]+", re.sub(r"(?<=\d)(st|nd|rd|th|er)", "", day.lower()))
        fields = fields[len(fields) == 4 and fields[0].isalpha() :]  # Less the weekday.
        names = (re.sub(r"^(jui.|[^\W\d]{3})[^\W\d]*$", r"\1", field) for field in fields)
        # A spreadsheet's "Jan-24" is a month, but "Jan 24" may be a day.
        mark = "-" if re.fullmatch(r"\D+-\d\d", day) else " "
        return mark.join(_MONTHS.get(name, name) for name in names)

    database.register("days", {"day": np.array(list(map(spell, days)), object)})
    read = ", ".join(f'try_strptime(day, {o + _IN_ANY_ORDER}) "{k}"' for k, o in _ORDERS.items())
    sane = "if(year(columns(*)) between 1600 and 2400, epoch(columns(*)), 'nan')"
    return dict(database.execute(f"select {sane} from (select {read} from days)").fetchnumpy())


def _fitting_orders(
    readings: dict[str, Floats], days: Sequence[str], day_first: bool | None
) -> dict[str, Floats]:
    """Return the readings that fit the most days, less those that custom rules out."""
    if day_first is not None:
        first = "day" if day_first else "month"
        return {first: readings[first]}
    counts = {first: np.isfinite(reading).sum() for first, reading in readings.items()}
    fitting = {first: readings[first] for first in counts if counts[first] == max(counts.values())}
    if "day" in fitting and all(re.search(r"\d\.\d+\.\d", day) for day in days):
        fitting.pop("month", None)
    if "year" in fitting and len(fitting) > 1 and not re.fullmatch(r"\d+-\d+-\d+", days[0]):
        # Every 31/01/24 could be of 2031. Believe it only if that brings the days closer together.
        spans = {first: np.ptp(np.nan_to_num(reading)) for first, reading in fitting.items()}
        if spans.pop("year") >= min(spans.values()):
            del fitting["year"]
    return fitting
