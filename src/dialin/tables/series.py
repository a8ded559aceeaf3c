"""Readings by time and column, from a wide table or a long one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from dialin.errors import InputError, refusal
from dialin.ground.arrays import Floats, Ints
from dialin.tables.cells import check_size
from dialin.tables.layout import ROW
from dialin.tables.roles import VALUE_NAMES, counts_time, label_column, reading_columns
from dialin.tables.sources import read_table
from dialin.tables.table import TIME_NAMES, Source, Table
from dialin.tables.times import Times, looks_like_a_clock


@dataclass(frozen=True)
class Series:
    """`values[row, column]` in order of time, with NaN for a missing reading."""

    times: Times
    names: list[str]
    values: Floats
    ignored: list[str]
    time_columns: list[str]

    @property
    def blanks(self) -> int:
        return int(np.isnan(self.values).sum())

    @property
    def repeats(self) -> Ints:
        """The rows that have the same time as the row before."""
        return np.flatnonzero(np.diff(self.times.values) == 0) + 1

    @property
    def gaps(self) -> Ints:
        """The rows that come after a pause, if times are otherwise evenly spaced."""
        steps = np.diff(self.times.values) / self.times.spacing()
        regular = np.isclose(steps, 1).sum() > len(steps) / 2
        return np.flatnonzero(regular & (steps > 1.5)) + 1

    def notes(self) -> list[str]:
        """Say what was odd about the table and how it was taken."""
        notes = [f"Columns not used: {', '.join(self.ignored)}."] if self.ignored else []
        if not self.time_columns:
            notes.append("No time column was found, so each row is one step.")
        elif not self.times.dated and (spacing := self.times.spacing()) != 1:
            notes.append(f"A step is 1 in {self.time_columns[0]!r}; rows are {spacing:g} apart.")
        if self.blanks:
            notes.append(f"Blank readings: {self.blanks:,}, taken as missing, not as zero.")
        for rows, what in ((self.repeats, "Doubled times, all kept"), (self.gaps, "Gaps in time")):
            if len(rows):
                first = ", ".join(str(self.times.moment(row)) for row in rows[:3])
                word = "before" if "Gaps" in what else "at"
                notes.append(f"{what}: {len(rows):,} ({word} {first}{', ...' * (len(rows) > 3)}).")
        return notes


def read_series(
    source: Source,
    *,
    time: str | None = None,
    columns: Sequence[str] | None = None,
    value: str | None = None,
) -> Series:
    """Read one column of numbers for each name, or a column of names beside one of numbers.

    With no time column, rows are steps. `columns` picks some of the names, and `value` the
    column of numbers in a long table.
    """
    table = read_table(source)
    if isinstance(columns, str):
        raise refusal("the columns", columns, "a list of names")
    wanted = list(dict.fromkeys(map(str, columns or ())))
    _refuse_durations(table, [*wanted, *filter(None, [value])])
    times, used = read_times(table, time)
    rest = [name for name in table.names if name not in used]
    picks_columns = value is None and wanted and all(map(table.find, wanted))
    if not picks_columns and (label := label_column(table, rest, times.values)):
        taken = [label, _value_column(table, [name for name in rest if name != label], value)]
        times, names, values = _widen(table, times, taken[0], taken[1], wanted)
    elif value is not None:
        raise InputError(f"{table.origin} has no column of names to go with {value!r}")
    else:
        if time is None and _is_mistaken(table, times, used):
            times, used, rest = _row_steps(table), [], table.names
        names = taken = list(dict.fromkeys(map(table.require, wanted))) or reading_columns(
            table, rest
        )
        if not names:
            raise InputError(f"{table.origin} has no column of numbers beside the time")
        values = np.column_stack([table.numbers(name) for name in names])
    if (times.values[1:] < times.values[:-1]).any():
        order = np.argsort(times.values, kind="stable")
        times, values = times.take(order), values[order]
    ignored = [name for name in rest if name and name not in taken and not wanted]
    return Series(times, names, values, ignored, used)


def read_times(table: Table, time: str | None = None) -> tuple[Times, list[str]]:
    """Return each row's time and the columns that it came from."""
    found = table.time_columns()
    used = found if time is None or table.require(time) in found else [table.require(time)]
    if not used and table.is_numeric(first := table.names[0]) and len(table) > 2:
        gaps = np.diff(table.numbers(first))
        used = [first] if gaps[0] > 0 and np.allclose(gaps, gaps[0], atol=0) else []
    return table.times(*used) if used else _row_steps(table), used


def read_labels(table: Table, name: str) -> tuple[list[str], Ints]:
    """Return a column's distinct labels, whatever their case, and each row's index among them."""
    labels = table.labels(name)
    if labels.has_nulls():
        raise InputError(f"{table.place(labels.is_null().arg_true()[0])}: {name!r} is empty")
    keys = labels.str.normalize("NFKC").str.to_lowercase()
    firsts = keys.arg_unique()
    codes = keys.cast(pl.Enum(keys.gather(firsts))).to_physical()
    return labels.gather(firsts).to_list(), codes.to_numpy().astype(np.int64)


def _refuse_durations(table: Table, named: list[str]) -> None:
    """Stop if the readings are spelt as 3:45, which could as well be a time of day."""
    named = list(filter(None, map(table.find, named)))
    clocks = [name for name in named or table.names if looks_like_a_clock(table.frame[name])]
    if not clocks:
        return
    times = table.time_columns()
    if named or not reading_columns(table, [name for name in table.names if name not in times]):
        cells = table.frame[clocks[-1]].drop_nulls()
        raise InputError(
            f"{table.origin}: readings must be numbers, and column {cells.name!r} holds "
            f"{cells[0]!r}; give durations in one unit, such as seconds"
        )


def _row_steps(table: Table) -> Times:
    """Count rows. An empty one is a step with no reading, unless all are spaced out alike."""
    rows = table.frame[ROW].to_numpy()
    return Times((rows - rows[0]) / max(np.gcd.reduce(np.diff(rows)), 1))


def _is_mistaken(table: Table, times: Times, used: list[str]) -> bool:
    """Whether a name such as "day" or "hour" heads something other than a count of time."""
    if times.dated or not used or used[0] in map(table.find, TIME_NAMES):
        return False
    stacked = len(np.unique(times.values)) <= len(times) / 2
    return stacked or not counts_time(times.values)


def _value_column(table: Table, names: list[str], value: str | None) -> str:
    if value is not None:
        return table.require(value)
    numeric = reading_columns(table, names)
    if found := numeric[0] if len(numeric) == 1 else table.find(*VALUE_NAMES):
        return found
    raise InputError(
        f"{table.origin} has a row for each name and time; call the column of numbers 'value', "
        f"or name it with --reward: one of {', '.join(numeric or names)}"
    )


def _widen(
    table: Table, times: Times, label: str, value: str, wanted: list[str]
) -> tuple[Times, list[str], Floats]:
    """Make one row for each time, and a further one each time that a name repeats within it."""
    names, codes = read_labels(table, label)
    keyed = pl.DataFrame({"time": times.values, "code": codes})
    repeat = pl.int_range(pl.len()).over("time", "code").alias("repeat")
    rows = keyed.select(pl.struct("time", repeat).rank("dense") - 1).to_series().to_numpy()
    check_size(table.origin, int(rows.max()) + 1, len(names))
    values = np.full((int(rows.max()) + 1, len(names)), np.nan)
    values[rows, codes] = table.numbers(value)
    times = times.take(np.unique(rows, return_index=True)[1])
    if unknown := [name for name in wanted if name not in names]:
        raise InputError(f"{table.origin} has no {unknown[0]!r}; it has {', '.join(names[:30])}")
    kept = wanted or names
    return times, kept, values[:, [names.index(name) for name in kept]]
