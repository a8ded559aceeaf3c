"""The evidence of segments: the mean residual by segment, option and cell of time."""

import math
from typing import Any

import numpy as np

from dialin.choosing.backfitting import backfit, worth
from dialin.choosing.contexts import Contexts, Key
from dialin.choosing.effects import (
    CELLS,
    COUNT,
    DEPARTURES,
    GRAINS,
    KINDS,
    SHARES,
    UNDATED,
    add_up,
    follow,
)
from dialin.contract import Plain, pack, unpack_into
from dialin.cycles import SeasonalModel
from dialin.cycles.bank import COLUMNS
from dialin.cycles.record import ENTRY, Entries, pool
from dialin.errors import refusal
from dialin.ground.arrays import Floats, Ints
from dialin.validate import finite, whole

_GROWTH, _MOST_ROWS = 0.2, 200_000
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
        self._rows = np.full((1, KINDS), -1)  # By segment and kind, the place of its effects.
        self._fit = np.zeros((0, options + 1, 4))  # By effect, and by option or shared.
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
        self._rows[segment] = self._rows_of(key)
        if len(key) > 1:
            self._rows[segment, -1] = self._effects
            self._effects += 1
        self._fit = _with_room(self._fit, self._effects)
        return segment

    def add_option(self) -> None:
        self._fit = np.insert(self._fit, -1, 0, axis=1)

    def busiest(self) -> list[Key]:
        entries, keys = np.concatenate([self.table, *self._fresh]), list(self.contexts.segments)
        counts = np.bincount(entries["time"].astype(np.int64) // CELLS, entries["count"], len(keys))
        return [keys[place] for place in np.argsort(-counts, kind="stable") if place]

    def effects(self, key: Key, cell: int, noise: float) -> Floats:
        """Return what a context adds to each option, as a mixture: beliefs by option and slot."""
        segment = self.contexts.segments.get(key)
        rows = self._rows_of(key) if segment is None else self._rows[segment]
        effects = np.zeros((self._fit.shape[1] - 1, 3 + (GRAINS.shape[1] + 1) * len(key), COLUMNS))
        add_up(self._fit, self._priors, rows, cell, noise, self._traffic, self._age, effects)
        return effects

    def learn(
        self, residuals: Entries, segments: Ints, cells: Any, pooled: SeasonalModel
    ) -> Floats:
        """Learn from entries, and return the part of each that is due to its segment."""
        residuals["time"] = segments * CELLS + cells
        self._fresh.append(residuals)
        self._waiting += len(residuals)
        explained, counts = np.zeros(len(residuals)), worth(residuals, pooled)
        self._traffic += float(counts.sum())
        due = self._waiting > min(_GROWTH * self._settled, max(len(self.table), 2000))
        if due:
            self.refit(pooled)
        follow(
            self._fit,
            self._priors,
            self._rows,
            residuals,
            counts,
            pooled.noise,
            self._age,
            not due,
            explained,
        )
        return explained

    def refit(self, pooled: SeasonalModel) -> None:
        self._settle(pooled)
        rows = self._rows[: len(self.contexts.segments)]
        self._traffic = backfit(self.table, rows, self._fit[: self._effects], self._priors, pooled)

    def dump(self) -> Plain:
        contexts = [dict(key) for key in self.contexts.segments]
        entries = pack(np.concatenate([self.table, *self._fresh]))
        return {
            "contexts": contexts[1:],
            "entries": entries,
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
        self._fresh, self._waiting = [fresh], len(fresh)
        self._settled = whole("settled", saved["settled"])

    def dump_fit(self) -> Plain:
        seen = self._fit[: self._effects, -1, COUNT] > 0
        arrays = {"seen": seen, "effects": self._fit[: self._effects][seen], "priors": self._priors}
        return {name: pack(array) for name, array in arrays.items()} | {"traffic": self._traffic}

    def load_fit(self, saved: Plain) -> None:
        seen = np.zeros(self._effects, np.bool_)
        unpack_into(seen, saved["seen"])
        effects = self._fit[: self._effects][seen]
        unpack_into(effects, saved["effects"])
        self._fit[: self._effects][seen] = effects
        unpack_into(self._priors, saved["priors"])
        finite("the sizes", self._priors.sum())
        self._traffic = finite("the traffic", saved["traffic"])

    def _rows_of(self, key: Key) -> Ints:
        rows = np.full(KINDS, -1)
        for pair in key:
            if pair in self._values:
                first = self.contexts.fields.index(pair[0]) * GRAINS.shape[1]
                rows[first : first + GRAINS.shape[1]] = self._values[pair]
        return rows

    def _settle(self, pooled: SeasonalModel) -> None:
        """Move the fresh entries into the table, in which older ones count for less."""
        old, fresh = self.table, np.concatenate([self.table[:0], *self._fresh])
        old["count"] *= math.sqrt(self._settled / max(self._age, 1))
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


def _with_room(array: np.ndarray, rows: int) -> np.ndarray:
    if len(array) >= rows:
        return array
    return np.concatenate([array, np.zeros((rows, *array.shape[1:]), array.dtype)])
