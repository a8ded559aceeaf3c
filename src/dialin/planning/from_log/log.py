"""The rows of a log that a fit can use, by group and then in order of time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from dialin.errors import InputError, LimitError, refusal
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.validate import finite

if TYPE_CHECKING:
    from dialin.tables import Source, Table

MIN_ROWS = 12
MAX_TERMS = 40
# How far past the values seen a plan may go, as a share of their range.
REACH = 0.1


@dataclass(frozen=True)
class Control:
    """Something else that moves the outcome: numbers, or the index of each row's label."""

    name: str
    values: Floats
    labels: list[str] | None = None

    def terms(self, values: Floats) -> Floats:
        """Return a column for a number, or one for each label after the first."""
        if self.labels is None:
            return values[:, None]
        return np.asarray(values[:, None] == np.arange(1, len(self.labels)), float)

    def choose(self, wanted: object, rows: Ints) -> float:
        """Return the value to plan for: the one wanted, or else the usual one in these rows."""
        name, seen = f"the control {self.name!r}", self.values[rows]
        if self.labels is not None and wanted is None:
            return float(np.bincount(seen.astype(int)).argmax())
        if self.labels is not None:
            return find_label(name, wanted, self.labels)
        if wanted is None:
            return float(np.quantile(seen, 0.5, method="lower"))
        try:
            value = finite(name, float(wanted) if isinstance(wanted, str) else wanted)
        except ValueError:
            raise refusal(name, wanted, "a number") from None
        return near_seen(name, value, self.values)

    def spell(self, value: float) -> str | float:
        return value if self.labels is None else self.labels[int(value)]


@dataclass(frozen=True)
class Log:
    """`columns` names the column that plays each part; `groups` holds indices into `members`."""

    columns: Mapping[str, str | None]
    settings: Floats
    outcomes: Floats
    times: Floats
    groups: Ints
    members: list[str]
    controls: list[Control]
    skipped: int

    @cached_property
    def firsts(self) -> Bools:
        """Which rows are the first of their group."""
        return np.diff(self.groups, prepend=-1) > 0

    @cached_property
    def starts(self) -> Ints:
        """Where each group begins."""
        return np.flatnonzero(self.firsts)

    @cached_property
    def is_sequence(self) -> bool:
        """Whether rows of a group follow one another, instead of mostly sharing their times."""
        return bool(((np.diff(self.times) == 0) & ~self.firsts[1:]).mean() < 0.2)

    def sums(self, values: Floats) -> Floats:
        """Add up each group's rows, which are on the last axis."""
        return np.add.reduceat(values, self.starts, axis=-1)

    def each_row(self, by_group: Floats) -> Floats:
        """Repeat each group's value, on the last axis, for all its rows."""
        return np.repeat(by_group, np.diff(self.starts, append=len(self.groups)), axis=-1)

    def take(self, rows: Ints) -> "Log":
        groups = self.groups[rows]
        firsts = np.diff(groups, prepend=-1) > 0
        return replace(
            self,
            settings=self.settings[rows],
            outcomes=self.outcomes[rows],
            times=self.times[rows],
            groups=np.cumsum(firsts) - 1,
            members=[self.members[group] for group in groups[firsts].tolist()],
            controls=[replace(each, values=each.values[rows]) for each in self.controls],
        )

    def group_of(self, member: object) -> int:
        if member is None and len(self.members) == 1:
            return 0
        if self.columns["group"] is None:
            raise InputError(f"to plan for {member!r}, name the group column that holds it")
        return find_label(f"the {self.columns['group']} to plan for", member, self.members)


def read_log(
    source: "Source",
    setting: str,
    outcome: str,
    group: str | None,
    controls: Sequence[str],
    time: str | None,
) -> Log:
    """Read the named columns. A row with a missing number is left out, and counted."""
    from dialin.tables import read_table

    table = read_table(source)
    named = [
        table.require(name) for name in (setting, outcome, *controls, group) if name is not None
    ]
    if len(set(named)) < len(named):
        raise refusal("the setting, outcome, controls and group", named, "different columns")
    others = [_read_control(table, name) for name in named[2 : 2 + len(controls)]]
    numbers = np.array([*map(table.numbers, named[:2]), *(other.values for other in others)])
    labels, codes = table.labels(group) if group else ([""], np.zeros(len(table), np.int64))
    times, clock = _read_times(table, time, named[:2])
    order = np.lexsort((times, codes))
    rows = order[~np.isnan(numbers[:, order]).any(axis=0)]
    if len(rows) < MIN_ROWS:
        raise InputError(f"{table.origin} has {len(rows)} complete rows; a fit needs {MIN_ROWS}")
    columns = {"setting": named[0], "outcome": named[1], "group": named[-1] if group else None}
    whole = Log(
        columns | {"time": clock},
        numbers[0],
        numbers[1],
        times,
        codes,
        labels,
        others,
        len(table) - len(rows),
    )
    return whole.take(rows)


def _read_control(table: "Table", name: str) -> Control:
    if table.is_numeric(name):
        return Control(name, table.numbers(name))
    labels, codes = table.labels(name)
    if len(labels) > MAX_TERMS:
        raise LimitError(
            f"the control {name!r} has {len(labels):,} labels; the limit is {MAX_TERMS}"
        )
    return Control(name, codes.astype(float), labels)


def _read_times(table: "Table", time: str | None, taken: list[str]) -> tuple[Floats, str | None]:
    """An outcome called "time" is not the clock; without a clock, rows are taken in order."""
    from dialin.tables.timeline import read_times, time_columns

    if time is None and set(time_columns(table)) <= set(taken):
        return np.arange(float(len(table))), None
    times, used = read_times(table, time)
    return times.values, used[0]


def find_label(name: str, wanted: object, labels: list[str]) -> int:
    keys = [label.casefold() for label in labels]
    if wanted is None or (key := str(wanted).casefold()) not in keys:
        raise refusal(name, wanted, "one of " + ", ".join(labels[:12]) + ", ..." * (len(keys) > 12))
    return keys.index(key)


def near_seen(name: str, value: float, seen: Floats) -> float:
    """Refuse to extrapolate: a fit says little about values far from any in the log."""
    low, high = float(seen.min()), float(seen.max())
    inside = low - REACH * (high - low) <= value <= high + REACH * (high - low)
    if not inside or value <= 0 < low:
        raise refusal(name, value, f"near the values in the log, {low:g} to {high:g}")
    return value
