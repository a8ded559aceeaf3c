"""Find the columns that give each row's time, and read them as one."""

import re
from dataclasses import replace

import numpy as np

from dialin.errors import InputError
from dialin.tables import dates
from dialin.tables.column import TEXT
from dialin.tables.roles import counts_time, reading_columns
from dialin.tables.table import Table
from dialin.tables.times import Times

TIME_NAMES = ("at", "timestamp", "datetime", "date", "datum", "time", "step", "t")
_HOUR_NAMES = ("hour", "hr", "hour ending", "hour of day", "stunde", "heure")
_DAY_NAMES = ("day", "day of year", "doy", "weekday", "tag", "jour")
_DATE_FIELDS = (("year", "yr"), ("month", "mnth"), ("day",))
_YEAR = re.compile(r"(1[6-9]|2[0-3])\d\d(\.0)?")
_PERHAPS_TIME = re.compile(r"(?i)(time(stamp)?|date|epoch|step|day|week|hour)s?([\W_].*)?")
_PAST_MIDNIGHT = re.compile(r"[^:]*([1-9]0?:|:(00:)?0?[1-9])")


def read_times(table: Table, time: str | None = None) -> tuple[Times, list[str]]:
    """Return each row's time and the columns that it came from. `time` may be as "day,hour"."""
    used = time_columns(table)
    clocks = [column for column in table.columns.values() if column.mostly(dates.is_clock)]
    if clocks and not reading_columns(table, table.without(used).names):
        raise InputError(
            f"{table.origin}: readings must be numbers, and column {clocks[-1].name!r} holds "
            f"{clocks[-1].sample[0]!r}; give durations in one unit, such as seconds"
        )
    if time is not None and (table.find(time) or time) not in used:
        used = list(map(table.require, [time] if table.find(time) else time.split(",")))
    if not used and table.is_numeric(first := table.names[0]) and len(table) > 2:
        gaps = np.diff(table.numbers(first))
        used = [first] if gaps[0] > 0 and np.allclose(gaps, gaps[0], atol=0) else []
    times = combine(table, *used) if used else row_steps(table)
    if time is None and len(used) > 1 and not times.dated:
        moves = np.diff(times.values, prepend=times.values[0])
        table.column(used[0]).refuse(
            (moves < 0) & (moves > 0).any(),
            "goes back in time. If the days come round again, number them on or give dates; "
            f"if the rows are only out of order, say so with --time {','.join(used)} (time=)",
        )
    return times, used


def row_steps(table: Table) -> Times:
    """Count rows. An empty one is a step with no reading, unless all are spaced out alike."""
    return Times((table.rows - table.rows[0]) / max(np.gcd.reduce(np.diff(table.rows)), 1))


def time_columns(table: Table) -> list[str]:
    """Return the columns that together give the time, the largest unit first."""
    table = table.without(name for name, column in table.columns.items() if not column.sample)
    if at := table.find("at"):
        return [at]
    clocks = [name for name, column in table.columns.items() if column.mostly(dates.is_clock)]
    dated = next(([n] for n, column in table.columns.items() if dates.looks_dated(column)), None)
    if dated and any(map(_PAST_MIDNIGHT.match, table.column(*dated).sample)):
        return dated
    fields = [name for name in (table.find(*names) for names in _DATE_FIELDS) if name]
    is_date = len(fields) == 3 and _YEAR.fullmatch(table.column(fields[0]).sample[0])
    if day := dated or (fields if is_date else None):
        return day + (clocks[:1] or _hours(table, day[-1], []))
    named = [name for name in map(table.find, TIME_NAMES) if name and name not in clocks]
    counted = table.find("date", "datum", *(() if named else _DAY_NAMES))
    is_count = counted and (table.is_numeric(counted) or _is_weekday(table, counted))
    if counted and is_count and (hours := _hours(table, counted, clocks)):
        return [counted, *hours]
    likely = (n for n in table.names if _PERHAPS_TIME.fullmatch(n) or _holds_stamps(table, n))
    return named[:1] or list(filter(table.is_numeric, likely))[:1]


def combine(table: Table, *names: str) -> Times:
    """Return dates or steps. Days that are only numbered, beside a time of day, step by hours."""
    day, clocks = table.column(names[0]), names[1:]
    if not day.sample:
        raise InputError(f"{table.origin}: the time column {day.name!r} is empty")
    dated, east = True, np.full(len(table), np.nan)
    if len(names) > 2 and _YEAR.fullmatch(day.sample[0]):
        rows = zip(*(map(str, table.texts(name)) for name in names[:3]), strict=True)
        day = replace(day, cells=np.array(["-".join(row).replace(".0", "") for row in rows], TEXT))
        values, clocks = dates.read_dates(day, None, None)[0], names[3:]
    elif len(names) > 3 or (clocks and day.name == table.find(*_DATE_FIELDS[0])):
        raise InputError(f"{table.origin}: --time takes a year of four digits, a month and a day")
    elif clocks and _is_weekday(table, day.name):
        week = dict(zip(dates.WEEKDAYS, range(1, 8), strict=True))
        values, dated = np.array([week.get(str(c)[:3].lower(), np.nan) for c in day.cells]), False
    elif table.time_format or not table.is_numeric(day.name):
        values, east = dates.read_dates(day, table.day_first, table.time_format)
    else:
        values, dated = dates.from_numbers(day.name, numbers := table.numbers(day.name))
        if np.array_equal(values, numbers, equal_nan=True):
            dates.refuse_packed(day, numbers)
    fault = "is not a date or a step; spell it as 2024-01-31 09:00, or give a --time-format"
    form = table.time_format
    day.refuse(np.isnan(values), f"does not fit the time format {form!r}" if form else fault)
    if clocks:
        seconds, clock_east = dates.read_clocks(table.column(clocks[0]))
        seconds += sum(60 * table.numbers(minutes) for minutes in clocks[1:2])
        if not dated:
            hours = 24 * values + seconds / 3600
            weekly = day.name == table.find("weekday") or not table.is_numeric(day.name)
            return Times(np.unwrap(hours, period=7 * 24) if weekly else hours)
        values, east = values + seconds, np.fmax(east, clock_east)
    if np.isnan(east).all():
        return Times(values, dated)
    day.refuse(np.isnan(east), "has no UTC offset, while other rows have one")
    return Times(values - east, True, east)


def _hours(table: Table, day: str, clocks: list[str]) -> list[str]:
    """Return the columns of the time of day, if there are several rows a day."""
    if len(set(table.column(day).cells.tolist())) > len(table) / 2:
        return []
    if (hour := table.find(*clocks, *_HOUR_NAMES)) and hour != day:
        minute = None if clocks else table.find("minute")
        return [hour, minute] if minute else [hour]
    time = table.find("time")
    packed = re.compile(r"0|[012]?\d?(00|15|30|45)")
    return [time] if time and all(map(packed.fullmatch, table.column(time).sample)) else []


def _holds_stamps(table: Table, name: str) -> bool:
    """Whether numbers under any heading run as dates do. As readings, they would always win."""
    sample = table.column(name).sample
    if len(sample) < 10 or not all(re.fullmatch(r"\d{8,}(\.\d+)?", cell) for cell in sample):
        return False
    values = np.array(sample, float)
    return dates.from_numbers(name, values)[1] and counts_time(values)


def _is_weekday(table: Table, name: str) -> bool:
    return all(cell[:3].lower() in dates.WEEKDAYS for cell in table.column(name).sample)
