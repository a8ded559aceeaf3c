"""The evidence: a bounded record of values, pooled where they share a time and a series."""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dialin.contract import Plain, pack, unpack_into
from dialin.errors import refusal
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.validate import finite, whole

Entries = NDArray[Any]
ENTRY = np.dtype(
    [
        ("time", "f8"),
        ("series", "i8"),
        ("mean", "f8"),
        ("count", "f8"),
        ("squares", "f8"),  # Of the single values about their mean,
        ("freedom", "f8"),  # with these degrees of freedom: 0 if only the mean is known.
    ]
)
Row = tuple[float, int, float, float, float, float]
"""One entry, as plain numbers."""
MAX_ENTRIES = 2**18
_WILD, _STRAY = 8.0, 10.0


class Extremes(NamedTuple):
    """The two lowest and the two highest values so far."""

    lowest: float = math.inf
    low: float = math.inf
    high: float = -math.inf
    highest: float = -math.inf

    def including(self, values: list[float]) -> "Extremes":
        lows, highs = sorted([*self[:2], *values]), sorted([*self[2:], *values])
        return Extremes(*lows[:2], *highs[-2:])

    def believable(self) -> tuple[float, float]:
        """Return the range outside which a value is wild: far past all others, and alone there."""
        margin = _WILD * (self.high - self.low)
        return (self.low - margin, self.high + margin) if margin > 0 else (-math.inf, math.inf)


class Record:
    def __init__(self) -> None:
        self.buffer: Entries = np.zeros(16, ENTRY)
        self.size = 0
        self.extremes = Extremes()
        self.arrivals: list[float] = []
        """The times of the last few entries to arrive before the record was last sorted."""
        self.sorted = 0
        self.trimmed_from: float | None = None
        """The first timely entry when the record was last trimmed. None after it is a stray."""

    @property
    def entries(self) -> Entries:
        return self.buffer[: self.size]

    def append(self, entry: Row) -> None:
        if self.size == len(self.buffer):
            self.buffer = np.resize(self.buffer, 2 * self.size + 16)
        self.buffer[self.size] = entry
        self.size += 1

    def extend(self, entries: Entries) -> None:
        if self.size + len(entries) > len(self.buffer):
            self.buffer = np.resize(self.buffer, 2 * self.size + len(entries))
        self.buffer[self.size : self.size + len(entries)] = entries
        self.size += len(entries)

    def believable(self) -> tuple[float, float]:
        enough = self.size >= 8 or self.entries["count"].sum() >= 8
        return self.extremes.believable() if enough else (-math.inf, math.inf)

    def wild(self, entries: Entries) -> Bools:
        low, high = self.believable()
        return np.asarray((entries["mean"] < low) | (entries["mean"] > high))

    def is_noise(self, mean: float, count: float) -> bool:
        """Whether a mean seems wild only because the others are means of more values."""
        low, high = self.believable()
        if low <= mean <= high:
            return False
        entries, (_, low, high, _) = self.entries, self.extremes
        freedom = entries["freedom"].sum()
        between = (high - low) ** 2 * entries["count"].sum() / (freedom + len(entries))
        margin = _WILD * math.sqrt(max(between, entries["squares"].sum() / max(freedom, 1)) / count)
        return low - margin <= mean <= high + margin

    def pooled(self, entries: Entries) -> Entries:
        """Pool entries, but for wild ones: they count in full if a second like them comes."""
        return pool(entries, self.wild(entries) * np.arange(1, len(entries) + 1))

    def timely(self) -> Bools:
        """Mark the entries that are not strays, far in time from the bulk and from the latest."""
        times = self.entries["time"]
        distinct, recent = np.unique(times), sorted(self._latest_arrivals())
        tail, present = (len(distinct) + 7) // 10, recent[(len(recent) - 1) // 2]
        first, last = min(distinct[tail], present), max(distinct[-1 - tail], present)
        margin = _STRAY * (last - first) if len(distinct) > 8 else math.inf
        first = min(first - margin, math.inf if self.trimmed_from is None else self.trimmed_from)
        return np.asarray((times >= first) & (times <= last + margin))

    def sort(self, slot: float | None) -> None:
        """Put the entries in order and pool them, by slots of time if a width is given."""
        self.arrivals = self._latest_arrivals()
        entries = self.entries
        if slot:
            entries["time"] -= entries["time"] % slot
        self._keep(self.pooled(entries))

    def trim(self, capacity: int, kinds: Ints) -> None:
        """Forget the oldest entries of the commonest kinds.

        Once right choices fill the record, the few others are all that shows why they are right.
        """
        self.trimmed_from = float(self.entries["time"][self.timely()][0])
        order = np.argsort(kinds, kind="stable")
        later = np.empty(self.size, np.int64)
        later[order] = np.cumsum(np.bincount(kinds))[kinds[order]] - np.arange(self.size)
        self._keep(self.entries[later < np.partition(later, capacity)[capacity]])

    def dump(self) -> Plain:
        extremes = [value if math.isfinite(value) else None for value in self.extremes]
        order = {"sorted": self.sorted, "arrivals": self.arrivals, "trimmed": self.trimmed_from}
        return {"entries": pack(self.entries), "extremes": extremes, **order}

    def load(self, saved: Plain, series: int) -> None:
        entries = np.zeros(
            whole("entries", saved["entries"]["shape"][0], 0, 4 * MAX_ENTRIES), ENTRY
        )
        unpack_into(entries, saved["entries"])
        numbers = all(np.isfinite(entries[name]).all() for name in ENTRY.names or ())
        known = np.isin(entries["series"], range(series)).all()
        if not (numbers and known and (entries["count"] > 0).all()):
            raise refusal("the saved entries", len(entries), "finite, and of this model's series")
        self._keep(entries)
        self.sorted = whole("sorted", saved["sorted"], 0, len(entries))
        self.trimmed_from = saved["trimmed"] and finite("a time", saved["trimmed"])
        self.arrivals = [finite("a time", time) for time in saved["arrivals"]]
        pairs = zip(saved["extremes"], Extremes(), strict=True)
        self.extremes = Extremes(
            *(none if v is None else finite("a value", v) for v, none in pairs)
        )

    def _keep(self, entries: Entries) -> None:
        self.buffer, self.size, self.sorted = entries, len(entries), len(entries)

    def _latest_arrivals(self) -> list[float]:
        fresh = self.buffer["time"][max(self.sorted, self.size - 5) : self.size]
        return [*self.arrivals, *fresh.tolist()][-5:]


def make_entries(
    times: Floats, series: Ints | int, means: Floats, counts: Floats | float
) -> Entries:
    entries = np.zeros(len(times), ENTRY)
    entries["time"], entries["series"] = times, series
    entries["mean"], entries["count"] = means, counts
    return entries


def outer(values: Floats) -> list[float]:
    """Return the two lowest and the two highest of some values."""
    ranked = values if len(values) <= 4 else np.partition(values, (1, -2))[[0, 1, -2, -1]]
    return ranked.tolist()  # type: ignore[no-any-return]


def pool(entries: Entries, apart: Ints) -> Entries:
    """Sort entries by time, and merge those that agree in time, in series and in `apart`."""
    keys = np.stack([apart, entries["series"], entries["time"]])
    order = np.lexsort(keys)
    entries, starts = entries[order], np.ones(len(order), np.bool_)
    starts[1:] = np.diff(keys[:, order]).any(axis=0)
    if starts.all():
        return entries
    groups, counts, pooled = np.cumsum(starts) - 1, entries["count"], entries[starts]
    pooled["count"] = np.bincount(groups, counts)
    offsets = entries["mean"] - pooled["mean"][groups]
    pooled["mean"] += np.bincount(groups, counts * offsets) / pooled["count"]
    between = counts * (entries["mean"] - pooled["mean"][groups]) ** 2
    pooled["squares"] = np.bincount(groups, entries["squares"] + between)
    pooled["freedom"] = np.bincount(groups, entries["freedom"] + 1) - 1
    return pooled
