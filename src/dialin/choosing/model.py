"""What a chooser believes of rewards: the seasonal model, plus what each segment adds to it."""

import math

import numpy as np

from dialin.choosing.contexts import Key
from dialin.choosing.rewards import Tally
from dialin.choosing.segments import DAY_PARTS, Segments
from dialin.contract import Plain
from dialin.cycles import SeasonalModel
from dialin.cycles.prior import Shape
from dialin.cycles.record import ENTRY, Entries, outer
from dialin.cycles.search import MOST_SEASONS
from dialin.ground.arrays import Floats, Ints
from dialin.ground.clock import DAY, Clock
from dialin.validate import between, finite, one_of, positive, whole

_MOST_WAITING, _WAITING_SHARE = 128, 1 / 32
_FIRST_CHUNK, _CHUNK_GROWTH = 1024, 8


class RewardModel:
    """Takes rewards in which more is better, of options by their place.

    Where the seasonal model pools time in slots, single rewards wait until their slot ends or
    enough have come, and are learnt together.
    """

    def __init__(self, clock: Clock, options: int) -> None:
        self.seasonal, self.segments = SeasonalModel(clock, options), Segments(options)
        self.counts = np.zeros(options)
        """How many rewards of each option have been learnt."""
        self.looks = np.zeros(options)
        """How many rewards each option's last result had."""
        self.slot = 0.0
        """The width of a slot, or 0 if times are kept as they are."""
        self._seasons: list[tuple[Shape, float]] = []  # Those known when it was saved.
        self._no_effects = np.zeros((2, options))
        self._waiting: dict[tuple[float, int, int], list[float]] = {}
        self._room, self._newest = 0, -math.inf

    def add_option(self) -> None:
        self.seasonal.add_series()
        self.segments.add_option()
        self.counts, self.looks = np.append(self.counts, 0.0), np.append(self.looks, 0.0)
        self._no_effects = np.zeros((2, len(self.counts)))

    def effects(self, key: Key, time: float) -> Floats:
        """Return the mean and the variance of what a context adds to each option."""
        if not key:
            return self._no_effects
        return self.segments.effects(
            key, time if self.seasonal.clock.dated else None, self.seasonal.noise
        )

    def learn_single(self, time: float, option: int, key: Key, value: float) -> bool:
        """Take one reward, and return whether beliefs have changed."""
        extremes = self.seasonal.record.extremes
        if not self.slot or not extremes.low <= value <= extremes.high:
            self.learn(time, option, key, Tally(value), [value])
            return True
        cell = time - time % self.slot, option, self.segments.place(key) if key else 0
        self._waiting.setdefault(cell, []).append(value)
        self._room -= 1
        if self._room > 0 and cell[0] <= self._newest:
            return False
        self._newest = cell[0] if self._room <= 0 else max(cell[0], self._newest)
        self._learn_waiting()
        return True

    def learn(
        self, time: float, option: int, key: Key, tally: Tally, extremes: list[float]
    ) -> None:
        """Learn at once from some rewards, among which are the `extremes`."""
        self.seasonal.note_range(extremes)
        self.looks[option] = tally.size
        entry = time - time % self.slot if self.slot else time, option, *tally[:4]
        if key:
            self._learn_entries(np.array([entry], ENTRY), np.array([self.segments.place(key)]))
        else:
            self.counts[option] += tally.size
            self.seasonal.learn(entry)
            self._note_slot()

    def learn_many(self, entries: Entries, segments: Ints, extremes: list[float]) -> None:
        """Learn in order of time, in growing chunks: slots and segments build on the past."""
        self._learn_waiting()
        order = np.argsort(entries["time"], kind="stable")
        start, size = 0, _FIRST_CHUNK if self.counts.any() or not segments.any() else 16
        while start < len(order):
            rows = order[start : start + size]
            chunk = entries[rows]
            self.looks[chunk["series"]] = chunk["count"]
            self.seasonal.note_range(extremes + outer(chunk["mean"]))
            if self.slot:
                chunk["time"] -= chunk["time"] % self.slot
            self._learn_entries(chunk, segments[rows])
            start, size = start + size, size * _CHUNK_GROWTH

    def refit(self) -> None:
        self.seasonal.recall(self._seasons)
        self._note_slot()
        if self.segments.contexts.fields:
            self.segments.refit(*self._scale())

    def dump(self) -> Plain:
        return {
            "record": self.seasonal.record.dump(),
            "seasons": [list(season) for season in self.seasonal.known_seasons()],
            "segments": self.segments.dump(),
            "counts": self.counts.tolist(),
            "looks": self.looks.tolist(),
            "waiting": [[*cell, values[:]] for cell, values in self._waiting.items()],
        }

    def load(self, saved: Plain) -> None:
        options = len(self.counts)
        self.seasonal.record.load(saved["record"], options)
        self._seasons = [
            (
                one_of("a shape", shape, ("smooth", "rough", "workweek")),
                positive("a period", period),
            )
            for shape, period in saved["seasons"][:MOST_SEASONS]
        ]
        self.segments.load(saved["segments"])
        self.looks[:] = [between("a count", count, 0) for count in saved["looks"]]
        self.counts[:] = [between("a count", count, 0) for count in saved["counts"]]
        for time, option, segment, values in saved["waiting"]:
            places = (
                whole("an option", option, 0, options - 1),
                whole("a segment", segment, 0, len(self.segments.contexts.segments) - 1),
            )
            self._waiting[finite("a time", time), *places] = [finite("a reward", v) for v in values]

    def dump_fit(self) -> Plain:
        newest = self._newest if self._newest > -math.inf else None
        fits = {"seasonal": self.seasonal.dump_fit(), "segments": self.segments.dump_fit()}
        return fits | {"room": self._room, "newest": newest}

    def load_fit(self, saved: Plain) -> None:
        self.seasonal.load_fit(saved["seasonal"])
        self.segments.load_fit(saved["segments"])
        self._room = int(saved["room"])
        self._newest = -math.inf if saved["newest"] is None else finite("a time", saved["newest"])
        self._note_slot()

    def _learn_waiting(self) -> None:
        rows = []
        for (time, option, _), values in self._waiting.items():
            size, self.looks[option] = len(values), 1
            mean = sum(values) / size
            rows.append((time, option, mean, size, math.dist(values, [mean] * size) ** 2, size - 1))
        if self.segments.contexts.fields and rows:
            self._learn_entries(
                np.array(rows, ENTRY), np.array([cell[2] for cell in self._waiting])
            )
        else:
            for row in rows:
                self.counts[row[1]] += row[3]
                self.seasonal.learn(row)
            self._note_slot()
        self._waiting = {}
        self._room = min(int(_WAITING_SHARE * self.counts.sum()), _MOST_WAITING)

    def _learn_entries(self, entries: Entries, segments: Ints) -> None:
        self.counts += np.bincount(entries["series"], entries["count"], len(self.counts))
        if segments.any() and self.seasonal.record.size:
            low, high = self.seasonal.record.believable()
            residuals = entries.copy()
            residuals["mean"] = np.clip(entries["mean"], low, high) - self.seasonal.expect(
                entries["time"], entries["series"]
            )
            parts = (
                entries["time"] // (DAY / DAY_PARTS) % DAY_PARTS if self.seasonal.clock.dated else 0
            )
            residuals["time"] = segments * DAY_PARTS + parts
            entries["mean"] -= self.segments.learn(residuals, *self._scale())
        self.seasonal.learn_many(
            self.seasonal.record.pooled(entries) if len(entries) > 1 else entries
        )
        self._note_slot()

    def _scale(self) -> tuple[bool, float, float]:
        return bool(self.seasonal.clock.dated), self.seasonal.noise, self.seasonal.effect

    def _note_slot(self) -> None:
        resolution = self.seasonal.resolution
        self.slot = resolution.tick if resolution.pooled else 0.0
