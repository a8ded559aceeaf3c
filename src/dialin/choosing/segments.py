"""The evidence of segments: the mean residual by segment, option and cell of time."""

import math
from typing import Any

import numpy as np

from dialin.choosing.backfitting import backfit
from dialin.choosing.contexts import MAX_FIELDS, Contexts, Key
from dialin.choosing.effects import (
    CELLS,
    COUNT,
    DEPARTURES,
    FIT_COLUMNS,
    GRAINS,
    KINDS,
    NOISINESS,
    PER_FIELD,
    SHARES,
    SHIFT,
    UNDATED,
    add_up,
    follow,
)
from dialin.choosing.noise import noisiness, worth
from dialin.choosing.shifts import SEEN
from dialin.contract import Plain, pack, unpack_into
from dialin.cycles import SeasonalModel
from dialin.cycles.bank import COLUMNS, MEAN, VARIANCE
from dialin.cycles.record import ENTRY, Entries, pool
from dialin.errors import refusal
from dialin.ground.arrays import Floats, Ints
from dialin.validate import finite, whole

_GROWTH, _MOST_ROWS = 0.2, 200_000
_UNSEEN = 5.0  # After a recall, as if the age had grown so much since each option was tried.
_CHANGED = 4.5  # Deviations between a row's old and new means, past which the old is dropped.


class Segments:
    """In its entries, `time` numbers a segment and a cell of time together."""

    def __init__(self, options: int) -> None:
        self.contexts = Contexts()
        self.table: Entries = np.zeros(0, ENTRY)
        self._fresh: list[Entries] = []
        self._waiting = self._settled = 0
        self._values: dict[tuple[str, str], int] = {}
        self._effects, self._traffic = 0, 0.0
        # A jolt moves all the rewards of an entry together, so the table counts them for less.
        self._jolt = np.zeros(2)  # Its variance, and how well that is known.
        self._visits = np.zeros(1)  # By segment, in full.
        self._average = np.zeros((MAX_FIELDS + 1, CELLS, options, 2))
        self._rows = np.full((1, KINDS), -1)  # By segment and kind, the place of its effects.
        self._fit = np.zeros((0, options + 1, FIT_COLUMNS))  # By effect, and by option or shared.
        # By kind, and own or shared. Variances are multiples of the noise.
        priors = np.column_stack([SHARES / 5, SHARES / 5 + 0.2, DEPARTURES])
        self._priors = np.stack([priors, priors], axis=1)

    @property
    def _age(self) -> int:
        return self._settled + self._waiting

    def place(self, key: Key) -> int:
        """Return the number of a segment, which may be new."""
        if (segment := self.contexts.segments.get(key)) is not None:
            return segment
        segment = self.contexts.add(key)
        for pair in key:
            if pair not in self._values:
                self._values[pair] = self._effects
                self._effects += 1 + int(GRAINS.max())
        self._rows = _with_room(self._rows, segment + 1)
        self._visits = _with_room(self._visits, segment + 1)
        self._rows[segment] = self._rows_of(key)
        if len(key) > 1:
            self._rows[segment, -1] = self._effects
            self._effects += 1
        self._fit = _with_room(self._fit, self._effects)
        return segment

    def add_option(self) -> None:
        self._fit = np.insert(self._fit, -1, 0, axis=1)
        self._average = np.insert(self._average, self._average.shape[2], 0, axis=2)

    def busiest(self) -> list[Key]:
        keys = list(self.contexts.segments)
        order = np.argsort(-self._visits[: len(keys)], kind="stable")
        return [keys[place] for place in order if place]

    def effects(self, key: Key, cell: int, noise: float) -> Floats:
        """Return what a context adds to each option, as a mixture: beliefs by option and slot.

        A field that is left out, or has a new value, adds what it does to the average visit.
        """
        segment = self.contexts.segments.get(key)
        rows = self._rows_of(key) if segment is None else self._rows[segment]
        effects = np.zeros((self._fit.shape[1] - 1, 3 + (PER_FIELD + 1) * len(key), COLUMNS))
        add_up(self._fit, self._priors, rows, cell, noise, self._traffic, self._age, effects)
        if not segment:
            average = self._average[rows[::PER_FIELD] < 0, cell].sum(axis=0)
            effects[..., [MEAN, VARIANCE]] += average[:, None]
        return effects

    def learn(
        self, residuals: Entries, segments: Ints, cells: Any, pooled: SeasonalModel
    ) -> tuple[Floats, Floats]:
        """Learn from entries. Return what each owes to its segment, and its factor on the noise."""
        np.add.at(self._visits, segments, residuals["count"])
        residuals["time"] = segments * CELLS + cells
        residuals["count"] /= 1 + residuals["count"] * self._jolt[0]
        self._fresh.append(residuals)
        self._waiting += len(residuals)
        due = self._waiting > min(_GROWTH * self._settled, max(len(self.table), 2000))
        if due:
            self._refit(pooled)
        factors = noisiness(self._fit[:, -1, NOISINESS], self._rows[segments])
        explained, counts = np.zeros(len(residuals)), worth(residuals, pooled) / factors
        self._traffic += float(counts.sum()) * (not due)
        model = self._fit, self._priors, self._rows, self._jolt
        follow(*model, residuals, counts, pooled.noise, self._age, not due, explained)
        return explained, factors

    def recall(self, pooled: SeasonalModel) -> None:
        """Fit to saved evidence. It does not say what has shifted lately, so anything may have."""
        self._refit(pooled)
        self._fit[..., SHIFT + SEEN] = (self._fit[..., COUNT] > 0) * self._age / _UNSEEN

    def dump(self) -> Plain:
        contexts = [dict(key) for key in self.contexts.segments]
        entries = pack(np.concatenate([self.table, *self._fresh]))
        return {
            "contexts": contexts[1:],
            "entries": entries,
            "visits": pack(self._visits[: len(contexts)]),
            "hourly": True,
            "fresh": self._waiting,
            "settled": self._settled,
        }

    def load(self, saved: Plain, dated: bool) -> None:
        for context in saved["contexts"]:
            self.place(self.contexts.read(context))
        entries = np.zeros(whole("entries", saved["entries"]["shape"][0], 0, 4 * _MOST_ROWS), ENTRY)
        unpack_into(entries, saved["entries"])
        waiting = whole("fresh", saved["fresh"], 0, len(entries))
        self.table, fresh = (
            some if saved.get("hourly") else _by_hour(some, dated)
            for some in np.split(entries, [len(entries) - waiting])
        )
        entries = np.concatenate([self.table, fresh])
        known = np.isin(entries["time"], range(CELLS * len(self.contexts.segments))).all()
        known &= np.isin(entries["series"], range(self._fit.shape[1] - 1)).all()
        if not known or not math.isfinite(entries["mean"] @ entries["count"]):
            raise refusal("the saved segments", len(entries), "those of this chooser")
        if "visits" in saved:
            unpack_into(self._visits[: len(self.contexts.segments)], saved["visits"])
            finite("the visits", self._visits.sum())
        else:
            np.add.at(self._visits, entries["time"].astype(np.int64) // CELLS, entries["count"])
        self._fresh, self._waiting = [fresh], len(fresh)
        self._settled = whole("settled", saved["settled"])

    def dump_fit(self) -> Plain:
        fits = {name: _pack_rows(array) for name, array in self._fitted().items()}
        return fits | {"traffic": self._traffic}

    def load_fit(self, saved: Plain) -> None:
        for name, array in self._fitted().items():
            _unpack_rows(array, saved[name])
            finite(f"the {name}", array.sum())
        self._traffic = finite("the traffic", saved["traffic"])

    def _fitted(self) -> dict[str, Floats]:
        return {
            "effects": self._fit[: self._effects],
            "priors": self._priors,
            "averages": self._average,
            "jolts": self._jolt,
        }

    def _rows_of(self, key: Key) -> Ints:
        rows = np.full(KINDS, -1)
        for pair in key:
            if pair in self._values:
                first = self.contexts.fields.index(pair[0]) * PER_FIELD
                rows[first : first + PER_FIELD] = self._values[pair]
        return rows

    def _refit(self, pooled: SeasonalModel) -> None:
        self._settle(pooled)
        rows, fit = self._rows[: len(self.contexts.segments)], self._fit[: self._effects]
        self._average = backfit(self.table, rows, self._visits, fit, self._priors, pooled)
        self._traffic = float(worth(self.table, pooled).sum())

    def _settle(self, pooled: SeasonalModel) -> None:
        """Move the fresh entries into the table, in which older ones count for less."""
        old, fresh = self.table, np.concatenate([self.table[:0], *self._fresh])
        kept = math.sqrt(self._settled / max(self._age, 1))
        old["count"] *= kept
        self._visits *= kept or 1
        fresh = pool(fresh, np.zeros(len(fresh), np.int64))
        cells = [some["time"] * self._fit.shape[1] + some["series"] for some in (old, fresh)]
        _, before, after = np.intersect1d(
            cells[0], cells[1], assume_unique=True, return_indices=True
        )
        variances = pooled.noise * (
            1 / worth(old, pooled)[before] + 1 / worth(fresh, pooled)[after]
        )
        changed = (old["mean"][before] - fresh["mean"][after]) ** 2 > _CHANGED**2 * variances
        both = np.concatenate(
            [np.delete(old, before[changed & (fresh["count"][after] >= 10)]), fresh]
        )
        table = pool(both, np.zeros(len(both), np.int64))
        self.table = table[np.sort(np.argsort(-table["count"], kind="stable")[:_MOST_ROWS])]
        self._fresh, self._settled, self._waiting = [], self._age, 0


def _by_hour(entries: Entries, dated: bool) -> Entries:
    """Spread entries that were saved by sixths of the day over the cells that those hold."""
    segments, parts = np.divmod(entries["time"], 6)
    cells = 4 * parts[:, None] + np.r_[:4, 24:28] if dated else np.full((len(parts), 1), UNDATED)
    spread = entries.repeat(cells.shape[1])
    spread["time"] = (segments[:, None] * CELLS + cells).ravel()
    spread["count"] /= cells.shape[1]
    return spread


def _pack_rows(array: Floats) -> Plain:
    """Leave out the rows of zeros, which are most."""
    used = array.any(axis=tuple(range(1, array.ndim)))
    return {"used": pack(np.asarray(used)), "rows": pack(array[used])}


def _unpack_rows(array: Floats, saved: Plain) -> None:
    used = np.zeros(len(array), np.bool_)
    unpack_into(used, saved["used"])
    rows = array[used]
    unpack_into(rows, saved["rows"])
    array[used] = rows


def _with_room(array: np.ndarray, rows: int) -> np.ndarray:
    if len(array) >= rows:
        return array
    return np.concatenate([array, np.zeros((rows, *array.shape[1:]), array.dtype)])
