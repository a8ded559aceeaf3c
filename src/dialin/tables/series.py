"""Readings by time and column, from a wide table or a long one."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dialin.errors import InputError, refusal
from dialin.ground.arrays import Floats, Ints
from dialin.tables.column import check_size
from dialin.tables.numbers import unit_of
from dialin.tables.roles import VALUE_NAMES, counts_time, label_column, reading_columns, slots
from dialin.tables.table import Source, Table, read_table
from dialin.tables.timeline import TIME_NAMES, read_times, row_steps
from dialin.tables.times import Times


@dataclass(frozen=True)
class Series:
    """`values[row, column]` in order of time, with NaN for a missing reading."""

    times: Times
    names: list[str]
    values: Floats
    ignored: list[str]
    time_columns: list[str]
    rows: Ints
    """For each value, the table's row that it came from, or -1."""
    segments: Ints

    @property
    def blanks(self) -> int:
        return int(np.isnan(self.values).sum())

    @property
    def repeats(self) -> Ints:
        """The rows that have the same time and segment as the row before."""
        return np.flatnonzero((np.diff(self.times.values) == 0) & (np.diff(self.segments) == 0)) + 1

    @property
    def gaps(self) -> Ints:
        """The rows that come after a pause, if times are otherwise evenly spaced."""
        steps = np.diff(self.times.values) / self.times.spacing()
        regular = np.isclose(steps, 1).sum() > np.count_nonzero(steps) / 2
        return np.flatnonzero(regular & (steps > 1.5)) + 1

    def notes(self) -> list[str]:
        """Say what was odd about the table and how it was taken."""
        notes = [f"Columns not used: {', '.join(self.ignored)}."] if self.ignored else []
        if not self.time_columns:
            notes.append("No time column was found, so each row is one step.")
        elif not self.times.dated and len(self.time_columns) > 1:
            notes.append(f"A step is one hour, by {' and '.join(map(repr, self.time_columns))}.")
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
    label: str | None = None,
    segments: Ints | None = None,
    clock: tuple[Times, list[str]] | None = None,
) -> Series:
    """Read one column of numbers for each name, or a column of names beside one of numbers.

    With no time column, rows are steps. `columns` picks some of the names. In a long table,
    `label` is the column of names and `value` that of numbers. `segments` numbers groups of rows
    that are kept apart even where they share a time. `clock` is what `read_times` gave, if called.
    """
    table = read_table(source)
    if isinstance(columns, str):
        raise refusal("the columns", columns, "a list of names")
    wanted = list(dict.fromkeys(map(str, columns or ())))
    segments = np.zeros(len(table), np.int64) if segments is None else segments
    times, used = clock or read_times(table, time)
    rest = [name for name in table.names if name not in used]
    slot = slots(times.values, segments)
    if label is None and not (value is None and wanted and all(map(table.find, wanted))):
        label = label_column(table, rest, slot)
    elif label is None and len(wanted) == 1 and slot.max() < 0.6 * len(table):
        words = [name for name in rest if not table.is_numeric(name)]
        if mixed := label_column(table, words, slot):
            raise InputError(
                f"{table.origin} has a row for each {mixed!r} and time; give one of those as "
                "--column, and the column of numbers as --value"
            )
    if label is not None:
        label = table.require(label)
        taken = [label, _value_column(table, [name for name in rest if name != label], value)]
        firsts, names, rows = _widen(table, slot, label, wanted)
        values = np.append(table.numbers(taken[1]), np.nan)[rows]
    elif value is not None:
        raise InputError(
            f"{table.origin} has no column of names to go with {value!r}; give --option-column "
            "to a replay, or --label to a tracker"
        )
    else:
        if time is None and _is_mistaken(table, times, used, slot, segments):
            times, used, rest = row_steps(table), [], table.names
        names = taken = _wide_columns(table, rest, wanted)
        firsts = np.lexsort((segments, times.values))
        values = np.column_stack([table.numbers(name)[firsts] for name in names])
        rows = np.broadcast_to(firsts[:, None], values.shape)
    ignored = [name for name in rest if name and name not in taken and not wanted]
    return Series(times.take(firsts), names, values, ignored, used, rows, segments[firsts])


def _is_mistaken(table: Table, times: Times, used: list[str], slot: Ints, segments: Ints) -> bool:
    """Whether a name such as "day" or "hour" heads something other than a count of time."""
    if times.dated or len(used) != 1 or used[0] in map(table.find, TIME_NAMES):
        return False
    return slot.max() < len(times) // 2 or not counts_time(times.values[segments == segments[0]])


def _wide_columns(table: Table, names: list[str], wanted: list[str]) -> list[str]:
    names = list(dict.fromkeys(map(table.require, wanted))) or reading_columns(table, names)
    if not names:
        raise InputError(f"{table.origin} has no column of numbers beside the time")
    units = {unit_of(cell): name for name in names for cell in table.column(name).sample[:1]}
    if len(named := [f"{name!r} is in {unit}" for unit, name in units.items() if unit]) > 1:
        raise InputError(f"{table.origin}: {' and '.join(named)}; use one unit, or one column")
    return names


def _value_column(table: Table, names: list[str], value: str | None) -> str:
    if value is not None:
        return table.require(value)
    numeric = reading_columns(table, names)
    if found := numeric[0] if len(numeric) == 1 else table.find(*VALUE_NAMES):
        return found
    raise InputError(
        f"{table.origin} has a row for each name and time; name the column of numbers "
        f"with --value (value=): one of {', '.join(numeric or names)}"
    )


def _widen(table: Table, slot: Ints, label: str, wanted: list[str]) -> tuple[Ints, list[str], Ints]:
    """Make one row for each slot, and a further one each time that a name repeats within it."""
    names, codes = table.labels(label)
    if unknown := [name for name in wanted if name not in names]:
        raise InputError(f"{table.origin} has no {unknown[0]!r}; it has {', '.join(names[:30])}")
    order = np.lexsort((codes, slot))
    pairs, repeat = (slot * len(names) + codes)[order], np.empty(len(table), np.int64)
    repeat[order] = np.arange(len(table)) - np.searchsorted(pairs, pairs)
    keys = slot * (repeat.max() + 1) + repeat
    _, firsts, rows = np.unique(keys, return_index=True, return_inverse=True)
    check_size(table.origin, len(firsts), len(names))
    sources = np.full((len(firsts), len(names)), -1)
    sources[rows, codes] = np.arange(len(table))
    kept = wanted or names
    return firsts, kept, sources[:, [names.index(name) for name in kept]]
