"""How segments differ from the pooled answer: a model of random effects.

    reward - seasonal forecast = sum over the context's fields of (effect of its value
        + effect of its value at this time of day) + effect of the whole combination + noise

Each effect has a part that all options share and one for each option. All are normal about zero,
with a variance for each field that is learnt, so that segments borrow from one another, and a field
that does not matter costs little. The evidence is the mean residual by segment, option and time of
day. It is fitted now and then by backfitting, and in between each reward moves its own effects.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dialin.choosing.contexts import MAX_FIELDS, Contexts, Key
from dialin.compiled import rule
from dialin.contract import Plain, pack, unpack_into
from dialin.cycles.record import ENTRY, Entries, pool
from dialin.errors import refusal
from dialin.ground.arrays import Floats, Ints
from dialin.ground.clock import DAY
from dialin.validate import finite, whole

DAY_PARTS = 6
_KINDS = 2 * MAX_FIELDS + 1  # A field's value; the same at a time of day; the combination.
_SHARES = np.repeat([0.25, 0.02, 0.03], [MAX_FIELDS, MAX_FIELDS, 1])  # Of a typical effect squared.
_GROWTH, _MOST_ROWS, _SWEEPS = 0.2, 200_000, 6
_CHANGED = 4.5  # Deviations between a row's old and new means, past which the old is dropped.


class _Block(NamedTuple):
    """The effects of one kind, own or shared, which are fitted together."""

    kind: int
    side: int
    used: Ints  # The rows of the table that have such an effect,
    places: Ints  # the effects,
    groups: Ints  # and which of them each row has.
    weight: Any  # For each effect: its rewards,
    traffic: Any  # those of its segments under any option,
    peers: Ints  # and its option. An option's effects average to zero over the traffic.


class Segments:
    """Its entries have the segment, times `DAY_PARTS`, plus the part of the day as their time."""

    def __init__(self, options: int) -> None:
        self.contexts = Contexts()
        self.table: Entries = np.zeros(0, ENTRY)
        self._fresh: list[Entries] = []
        self._waiting = self._settled = 0
        self._values: dict[tuple[str, str], int] = {}
        self._effects = 0
        self._rows = np.full((1, _KINDS), -1)  # By segment and kind, the place of its effect.
        self._fit = np.zeros((0, 2, options + 1))  # A mean and a weight by option, then shared.
        self._sizes = np.tile(_SHARES[:, None] / 5, 2)  # Own and shared, as multiples of the noise.

    def place(self, key: Key) -> int:
        """Return the number of a segment, which may be new."""
        if (segment := self.contexts.segments.get(key)) is not None:
            return segment
        segment = self.contexts.add(key)
        for pair in key:
            if pair not in self._values:
                self._values[pair] = self._effects
                self._effects += 1 + DAY_PARTS
        self._rows = _with_room(self._rows, segment + 1)
        self._rows[segment] = self._rows_of(key)
        if len(key) > 1:
            self._rows[segment, -1] = self._effects
            self._effects += 1
        self._fit = _with_room(self._fit, self._effects)
        return segment

    def add_option(self) -> None:
        self._fit = np.insert(self._fit, -1, 0, axis=2)

    def busiest(self) -> list[Key]:
        entries, keys = np.concatenate([self.table, *self._fresh]), list(self.contexts.segments)
        counts = np.bincount(
            entries["time"].astype(np.int64) // DAY_PARTS, entries["count"], len(keys)
        )
        return [keys[place] for place in np.argsort(-counts, kind="stable") if place]

    def effects(self, key: Key, time: float | None, noise: float) -> Floats:
        """Return the mean and the variance of what a context adds to each option."""
        segment, effects = self.contexts.segments.get(key), np.zeros((2, self._fit.shape[2] - 1))
        rows = self._rows_of(key) if segment is None else self._rows[segment]
        _add_up(
            self._fit, self._sizes, rows, -1 if time is None else day_part(time), noise, effects
        )
        return effects

    def learn(self, residuals: Entries, dated: bool, noise: float, effect: float) -> Floats:
        """Learn from entries, and return the part of each that is due to its segment."""
        self._fresh.append(residuals)
        self._waiting += len(residuals)
        due = self._waiting > min(_GROWTH * self._settled, max(len(self.table), 2000))
        if due:
            self.refit(dated, noise, effect)
        explained = np.zeros(len(residuals))
        _follow(self._fit, self._sizes, self._rows, residuals, dated, not due, explained)
        return explained

    def refit(self, dated: bool, noise: float, effect: float) -> None:
        self._settle(noise)
        options, counts, left = self.table["series"], self.table["count"], self.table["mean"].copy()
        common = options * DAY_PARTS + self.table["time"].astype(np.int64) % DAY_PARTS
        blocks = list(self._blocks(dated))
        means, weights = np.zeros((2, len(self._fit) * self._fit.shape[2]))
        for _ in range(_SWEEPS):
            for kind, side, used, places, groups, weight, traffic, peers in blocks:
                # What all segments have in common belongs to the seasonal model.
                left -= _averages(left, counts, common)
                size, old = self._sizes[kind, side], means[places]
                sums = np.bincount(groups, counts[used] * left[used]) + weight * old
                new = sums / (weight + 1 / size)
                if len(used) == len(left):
                    new -= _averages(new, traffic, peers)
                left[used] -= (new - old)[groups]
                means[places], weights[places] = new, weight
                # MacKay's fixed point, with two effects of the expected size as a prior.
                known = max(np.sum(weight / (weight + 1 / size)) - peers.max() - 1, 0)
                squares = new @ new + 2 * _SHARES[kind] * effect
                self._sizes[kind, side] = squares / (known + 2) / noise
        self._fit[:, 0] = means.reshape(len(self._fit), -1)
        self._fit[:, 1] = weights.reshape(len(self._fit), -1)

    def _blocks(self, dated: bool) -> Iterator[_Block]:
        segments, parts = np.divmod(self.table["time"].astype(np.int64), DAY_PARTS)
        width, counts = self._fit.shape[2], self.table["count"]
        for kind, rows in enumerate(self._rows[segments].T):
            by_time = MAX_FIELDS <= kind < 2 * MAX_FIELDS
            if len(used := np.flatnonzero(rows >= 0)) and (dated or not by_time):
                rows = (rows + by_time * parts)[used]
                traffic = np.bincount(rows, counts[used])
                for side, column in ((1, width - 1), (0, self.table["series"][used])):
                    places, groups = np.unique(rows * width + column, return_inverse=True)
                    peers = np.unique(places % width, return_inverse=True)[1]
                    weight = np.bincount(groups, counts[used])
                    yield _Block(
                        kind, side, used, places, groups, weight, traffic[places // width], peers
                    )

    def dump(self) -> Plain:
        contexts = [dict(key) for key in self.contexts.segments]
        entries = pack(np.concatenate([self.table, *self._fresh]))
        return {
            "contexts": contexts[1:],
            "entries": entries,
            "fresh": self._waiting,
            "settled": self._settled,
        }

    def load(self, saved: Plain) -> None:
        for context in saved["contexts"]:
            self.place(self.contexts.read(context))
        entries = np.zeros(whole("entries", saved["entries"]["shape"][0], 0, 4 * _MOST_ROWS), ENTRY)
        unpack_into(entries, saved["entries"])
        known = np.isin(entries["time"], range(DAY_PARTS * len(self.contexts.segments))).all()
        known &= np.isin(entries["series"], range(self._fit.shape[2] - 1)).all()
        if not known or not math.isfinite(entries["mean"] @ entries["count"]):
            raise refusal("the saved segments", len(entries), "those of this chooser")
        self._waiting, self._settled = (
            whole("fresh", saved["fresh"], 0, len(entries)),
            whole("settled", saved["settled"]),
        )
        self.table, fresh = np.split(entries, [len(entries) - self._waiting])
        self._fresh = [fresh]

    def dump_fit(self) -> Plain:
        return {"effects": pack(self._fit[: self._effects]), "sizes": pack(self._sizes)}

    def load_fit(self, saved: Plain) -> None:
        unpack_into(self._fit[: self._effects], saved["effects"])
        unpack_into(self._sizes, saved["sizes"])
        finite("the sizes", self._sizes.sum())

    def _rows_of(self, key: Key) -> Ints:
        rows = np.full(_KINDS, -1)
        for pair in key:
            if pair in self._values:
                field = self.contexts.fields.index(pair[0])
                rows[[field, MAX_FIELDS + field]] = self._values[pair], self._values[pair] + 1
        return rows

    def _settle(self, noise: float) -> None:
        """Move the fresh entries into the table, in which older ones count for less."""
        old, fresh = self.table, np.concatenate([self.table[:0], *self._fresh])
        old["count"] *= math.sqrt(self._settled / max(self._settled + self._waiting, 1))
        fresh = pool(fresh, np.zeros(len(fresh), np.int64))
        cells = [some["time"] * self._fit.shape[2] + some["series"] for some in (old, fresh)]
        _, before, after = np.intersect1d(
            cells[0], cells[1], assume_unique=True, return_indices=True
        )
        variances = noise * (1 / old["count"][before] + 1 / fresh["count"][after])
        changed = (old["mean"][before] - fresh["mean"][after]) ** 2 > _CHANGED**2 * variances
        both = np.concatenate(
            [np.delete(old, before[changed & (fresh["count"][after] >= 10)]), fresh]
        )
        table = pool(both, np.zeros(len(both), np.int64))
        self.table = table[np.sort(np.argsort(-table["count"], kind="stable")[:_MOST_ROWS])]
        self._fresh, self._settled, self._waiting = [], self._settled + self._waiting, 0


def _averages(values: Floats, weights: Floats, groups: Ints) -> Floats:
    """Return for each value the weighted mean of its group."""
    return np.asarray(
        np.bincount(groups, weights * values)[groups] / np.bincount(groups, weights)[groups]
    )


def day_part(time: float) -> int:
    return int(time // (DAY / DAY_PARTS) % DAY_PARTS)


def _with_room(array: np.ndarray, rows: int) -> np.ndarray:
    if len(array) >= rows:
        return array
    return np.concatenate([array, np.zeros((rows, *array.shape[1:]), array.dtype)])


@rule
def _row(rows: Ints, kind: int, part: int) -> int:
    """Return the place of a segment's effect of one kind, or -1. `part` is -1 if undated."""
    if MAX_FIELDS <= kind < 2 * MAX_FIELDS and rows[kind] >= 0:
        return int(rows[kind]) + part if part >= 0 else -1
    return int(rows[kind])


@rule
def _add_up(
    fit: Floats, sizes: Floats, rows: Ints, part: int, noise: float, effects: Floats
) -> None:
    for kind in range(_KINDS):
        row = _row(rows, kind, part)
        for option in range(effects.shape[1] if row >= 0 else 0):
            effects[0, option] += fit[row, 0, option] + fit[row, 0, -1]
            effects[1, option] += noise / (fit[row, 1, option] + 1 / sizes[kind, 0])


@rule
def _follow(
    fit: Floats,
    sizes: Floats,
    rows: Ints,
    entries: Entries,
    dated: bool,
    learning: bool,
    explained: Floats,
) -> None:
    """Fill in each entry's effects, and then move each by its share of the doubt."""
    for index in range(len(entries)):
        entry = entries[index]
        segment, part = divmod(int(entry["time"]), DAY_PARTS)
        total = 1 / entry["count"]
        for moving in range(1 + learning):
            for kind in range(_KINDS):
                row = _row(rows[segment], kind, part if dated else -1)
                for side in range(2 if row >= 0 else 0):
                    column = -1 if side else entry["series"]
                    variance = 1 / (fit[row, 1, column] + 1 / sizes[kind, side])
                    if moving:
                        fit[row, 0, column] += variance / total * (entry["mean"] - explained[index])
                        fit[row, 1, column] += 1 / max(total - variance, 1 / entry["count"])
                    else:
                        explained[index] += fit[row, 0, column]
                        total += variance
