"""Tell what each column is for: the time, a calendar field, an id, a total, or names."""

import re

import numpy as np

from dialin.ground.arrays import Floats, Ints
from dialin.tables.table import Table

LABEL_NAMES = ("option", "action", "arm", "choice", "variant", "channel")
VALUE_NAMES = ("reward", "value", "outcome")

_CALENDAR_FIELDS = {
    name: greatest
    for greatest, names in (
        (7, "quarter weekday dow dayofweek"),
        (31, "month mnth monat mois day tag jour hour hr stunde heure"),
        (60, "week woche kw semaine minute"),
        (2100, "year yr jahr année"),
    )
    for name in names.split()
}
_COUNTER = re.compile(r"(?i:|index|row|unnamed: 0|no\.|nr\.?|#|(.*[\W_])?id)|.*[a-z]I[Dd]")
_TOTAL = re.compile(r"(?i)(.*[\W_])?(totals?|sum|summe|gesamt)([\W_].*)?")


def reading_columns(table: Table, names: list[str], *, totals: bool = False) -> list[str]:
    """Return those that hold numbers, less an index, ids, calendar fields and perhaps a total."""
    fields = _calendar_fields(table) | {name for name in names if table.column(name).is_index}
    numeric = [
        name
        for name in names
        if table.is_numeric(name) and name not in fields and not _COUNTER.fullmatch(name)
    ]
    total = [] if totals else list(filter(_TOTAL.fullmatch, numeric))
    return [name for name in numeric if [name] != total] or numeric


def label_column(table: Table, names: list[str], slots: Ints) -> str | None:
    """Return the column that says which name a row is about, if the table is long.

    Unless its heading says so, it is the one with the fewest labels that tells apart the rows of
    each slot of time.
    """
    if named := next((name for name in map(table.find, LABEL_NAMES) if name in names), None):
        return named
    crowds = np.bincount(slots)
    if len(crowds) > 0.6 * len(table):
        return None
    fields, counts = _calendar_fields(table), {}
    for name in (name for name in names if name not in fields):
        # Readings tell rows apart too, but are many.
        most = 1.25 * crowds.max() if table.is_numeric(name) else len(table)
        if len(set(table.column(name).sample)) <= most:
            labels, codes = table.column(name).distinct()
            pairs = np.sort(slots * len(labels) + codes)
            if len(labels) <= most and np.count_nonzero(np.diff(pairs)) + 1 > 0.9 * len(table):
                counts[name] = len(labels)
    return min(counts, key=counts.__getitem__, default=None)


def slots(times: Floats, segments: Ints | int = 0) -> Ints:
    """Number the distinct pairs of time and segment, in order, and return each row's number."""
    moments = np.unique(times, return_inverse=True)[1]
    return np.unique(moments * (np.max(segments) + 1) + segments, return_inverse=True)[1]


def counts_time(steps: Floats) -> bool:
    """Whether numbers run one way or are a shuffled count, unlike readings or hours of the day."""
    moves, gaps = np.diff(steps), np.diff(np.sort(steps))
    if (moves >= 0).all() or (moves <= 0).all():
        return bool(moves.any()) or not len(moves)
    return bool(np.mean((gaps > 0) & np.isclose(gaps, np.median(gaps))) > 0.8)


def _calendar_fields(table: Table) -> set[str]:
    """Return columns such as "day", unless their numbers show that they are readings."""
    return {
        name
        for field, greatest in _CALENDAR_FIELDS.items()
        if (name := table.find(field))
        and not (table.is_numeric(name) and _is_reading(table.numbers(name), greatest))
    }


def _is_reading(values: Floats, greatest: int) -> bool:
    return bool((values % 1 > 0).any() or (values > greatest).any()) and not counts_time(values)
