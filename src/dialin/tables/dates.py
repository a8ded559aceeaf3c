"""Read times as they are spelt: ISO, 31/01/2024 9:00 PM, 31 Jan 2024, epoch seconds.

A day is read in every order of its fields. The column must fit one order, and only one.
Results are two rows: seconds on the wall clock and seconds east of UTC, with NaN for none.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from dialin.ground.arrays import Floats
from dialin.tables.column import TEXT, Cells, Column, factorize
from dialin.tables.times import utc_offsets

WEEKDAYS = ["mon", "tue", "wed", "thu", "fri", "sat", "sun"]

_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?(?P<zone>Z|[-+]\d\d:\d\d|)")
_CLOCK_AT_END = re.compile(r"[Tt\s](?:(?<!\s)\d\d|\d\d?(?:[:hH]\d\d|\W?[apAP]\.?[mM])).*")
_CLOCK = re.compile(
    r"[t\s]?(?:(?P<hour>\d\d?)(?:[:h]?(?P<minute>\d\d)(?::?(?P<second>\d\d(?:[.,]\d+)?))?|h)?)?"
    r"\s?(?:(?P<half>[ap])\.?m\.?)?\s?(?:(?P<utc>z|utc|gmt)|[a-z]{2,3}t|uhr)? ?"
    r"(?:(?P<sign>[-+])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
)
_MONTH = re.compile(r"\D+-\d\d")  # A spreadsheet's "Jan-24", whereas "Jan 24" may be a day.
_SPAN_END = r" ?[-\u2013] ?\d\d?:\d\d$"
_MONTHS = "jan feb|fév m[aä]r|mrz a[pv]r ma[iy] jui?n jui?l aug|aoû sep o[ck]t nov d[eé][cz]"
# A month's name is first respelt as m1 to m12, since %b knows one language only.
_ORDERS = {
    "day": ["%d %m %y", "%d %m %Y", "%d m%m %y"],
    "month": ["%m %d %y", "%m %d %Y", "%d m%m %y"],
    "year": ["%y %m %d", "%y m%m %d"],
}
_IN_ANY_ORDER = ["m%m %d %y", "m%m %d %Y", "%d m%m %Y", "%Y %m %d", "%Y m%m %d", "%Y%m%d"]
_IN_ANY_ORDER += ["m%m-%y", "m%m %Y", "%m %Y", "%Y %m", "%Y m%m", "%Y %m %d %H"]
_PACKED = {6: ["%y%m%d", "%Y%m"], 8: ["%y%m%d%H"], 10: ["%y%m%d%H%M"], 12: ["%y%m%d%H%M%S"]}
_YEAR_LAST = {6: ["%d%m%y", "%m%d%y"], 8: ["%d%m%Y", "%m%d%Y"]}
_ORDER_FLAGS = "--day-first, --month-first or --time-format (day_first=, time_format=)"
_SPREADSHEET_1970 = 25_569


def looks_dated(column: Column) -> bool:
    cells = [cell for cell in column.sample[:50] if re.search(r"[^eE][-/:T\s]|\..*\.", cell)]
    readings = _readings([_CLOCK_AT_END.sub("", cell) for cell in cells]).values()
    return bool(np.isfinite(list(readings)).any(axis=0).sum() > len(column.sample[:50]) / 2)


def is_clock(cell: str) -> bool:
    marked = re.match(r"(?i)\d\d?(:|h\d|\s?[ap]\.?m)", cell)
    return bool(marked and _CLOCK.fullmatch(re.sub(_SPAN_END, "", cell.lower())))


def read_dates(column: Column, day_first: bool | None, form: str | None) -> Floats:
    if column.cells.dtype.kind == "M":
        seconds = (column.cells - np.datetime64(0, "s")) / np.timedelta64(1, "s")
        east = utc_offsets(seconds, column.zone) if column.zone else seconds * np.nan
        return np.array([seconds + np.nan_to_num(east), east])
    cells = column.cells.astype(TEXT, copy=False)
    if form:
        if re.fullmatch("(%[YymdHMS])+", form):  # As a number, 010224 has lost its first digit.
            cells = np.strings.zfill(
                np.strings.replace(cells, ".0", ""), len(form) + 2 * ("Y" in form)
            )
        return _each(partial(_strptime, form.replace("%-", "%")), cells)
    with suppress(ValueError):
        return _read_iso(cells)
    # Days and times of day are few, even where whole cells are all distinct.
    days, codes = factorize(map(partial(_CLOCK_AT_END.sub, ""), cells))
    if sum(a[:-2] == b[:-2] for a, b in pairwise(filter(_MONTH.fullmatch, days))) >= len(days) / 2:
        column.refuse(codes == 0, "may be a day or a year; add the year, or give a --time-format")
    fitting = _fitting_orders(_readings(days), days, day_first)
    first, *others = (reading[codes] for reading in fitting.values())
    for other in others:
        doubt = f"may have the {' or the '.join(fitting)} first; say which with {_ORDER_FLAGS}"
        column.refuse(abs(first - other) > 0, doubt)
    seconds, east = _each(_read_clock, map(str.removeprefix, cells, np.array(days, object)[codes]))
    return np.array([first + seconds, east])


def read_clocks(column: Column) -> Floats:
    """Read 9, 930, 9:30 PM or 9:00-9:59."""
    digits = 4 * any(re.fullmatch(r"\d{3,4}(\.0)?", text) for text in column.sample)
    cells, codes = column.distinct()
    starts = (re.sub(rf"{_SPAN_END}|\.0$", "", cell or "?").zfill(digits) for cell in cells)
    clocks = _each(_read_clock, starts)[:, codes]
    column.refuse(np.isnan(clocks[0]), "is not a time of day")
    return clocks


def from_numbers(name: str, values: Floats) -> tuple[Floats, bool]:
    """Return seconds and true if they can only be dates: 2024013122, epochs, spreadsheet days."""
    low, high = np.nanmin(values), np.nanmax(values)
    if re.fullmatch(r"(19|20)\d{6}(\d\d){0,3}", last := f"{high:.15g}") and low > 0.9 * high:
        days, clocks = np.divmod(np.nan_to_num(values) * 10.0 ** (14 - len(last)), 1e6)
        packed = _each(lambda day: _strptime("%Y%m%d", f"{day:.0f}"), days.tolist())[0]
        packed += _each(lambda clock: _read_clock(f"{clock:06.0f}"), clocks.tolist())[0]
        if np.isfinite(packed).mean() > 0.7:
            return packed, True
    for per_second in (1, 1e3, 1e6, 1e9):
        if low >= 6e8 * per_second and high <= 4e9 * per_second:  # 1989 to 2096
            return values / per_second, True
    if low >= 32_000 and high <= 73_000 and re.search(r"(?i)date|time(stamp)?$", name):
        return np.round((values - _SPREADSHEET_1970) * 86_400), True
    return values, False


def refuse_packed(column: Column, values: Floats) -> None:
    """Ask about 240115 or 24011500, whose jumps at each month or day would make false cycles."""
    known = np.unique(values[np.isfinite(values)])
    if not len(known) or (known % 1).any() or column.name.lower() == "step":
        return
    width, is_named = len(f"{known[-1]:.0f}"), re.search("(?i)date|datum|hour", column.name)
    # A few epoch seconds, or a minute of them, may fit by chance.
    is_long = len(known) >= 10 and np.ptp(known) > 2400
    if not (is_long if width == 10 else is_named or np.diff(known, 2).any()):
        return
    few_years = is_named and len(np.unique(known % 100)) <= min(len(known) / 3, 30)
    forms = _PACKED.get(width, []) + (_YEAR_LAST.get(width + width % 2, []) if few_years else [])
    cells = [f"{value:0{width + width % 2}.0f}" for value in known[:: len(known) // 100 + 1]]
    fit = [f for f in forms if np.isfinite(_each(partial(_strptime, f), cells)[0]).mean() > 0.9]
    if fit:
        cure = f"give --time-format {' or '.join(fit)}, or else name the column 'step'"
        column.refuse(np.isfinite(values), f"may be a date with no separators; {cure}")


def _each(read: Callable[[Any], tuple[float, float]], cells: Iterable[Any]) -> Floats:
    distinct, codes = factorize(cells)
    return np.array(list(map(read, distinct)))[codes].T


def _strptime(form: str, text: str) -> tuple[float, float]:
    try:
        time = datetime.strptime(text, form)
    except (ValueError, re.error):
        return np.nan, np.nan
    wall, east = time.replace(tzinfo=None) - datetime(1970, 1, 1), time.utcoffset()
    return wall.total_seconds(), np.nan if east is None else east.total_seconds()


def _read_iso(cells: Cells) -> Floats:
    """Leave ISO to NumPy, which is ten times as fast, but would turn an offset into UTC."""
    iso = _ISO.fullmatch(cells[0])
    wall = np.strings.replace(cells, iso["zone"], "") if iso and iso["zone"] else cells
    if not iso or any(np.ptp(np.strings.str_len(each)) for each in (cells, wall)):
        raise ValueError("the times are not all of one ISO form and zone")
    east = np.full(len(cells), _read_clock(iso["zone"])[1])
    return np.array([wall.astype("M8[us]").astype(float) / 1e6, east])


def _read_clock(text: str) -> tuple[float, float]:
    if (parts := _CLOCK.fullmatch(text.lower())) is None:
        return np.nan, np.nan
    fields = parts.group("hour", "minute", "second", "hours", "minutes")
    hour, minute, second, hours, minutes = (float((f or "0").replace(",", ".")) for f in fields)
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    seconds = 3600 * hour + 60 * minute + second
    east = (3600 * hours + 60 * minutes) * (-1 if parts["sign"] == "-" else 1)
    valid = seconds <= 86_400 and minute < 60 and second < 61
    return seconds if valid else np.nan, east if parts["sign"] or parts["utc"] else np.nan


def _respelt(day: str) -> str:
    fields = re.findall(r"[^-/.,\s]+", re.sub(r"(?<=\d)(st|nd|rd|th|er)", "", day.lower()))
    mark = "-" if _MONTH.fullmatch(day) else " "
    day = mark.join(fields[len(fields) == 4 and fields[0].isalpha() :])  # Less the weekday.
    for number, name in enumerate(_MONTHS.split(), 1):
        day = re.sub(rf"\b({name})[^\W\d]*", f"m{number}", day)
    return day


def _readings(days: Sequence[str]) -> dict[str, Floats]:
    """Return the midnights of the days, by which field is taken to come first."""
    respelt = list(map(_respelt, days))

    def read(forms: list[str]) -> list[list[float]]:
        return [[_strptime(form, day)[0] for day in respelt] for form in forms]

    plain = read(_IN_ANY_ORDER)
    return {first: np.fmax.reduce(plain + read(forms)) for first, forms in _ORDERS.items()}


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
