"""What a chooser believes of rewards: the seasonal model, plus what each segment adds to it."""

from typing import Any

import numpy as np

from dialin.choosing.contexts import Key
from dialin.choosing.effects import UNDATED, cell_of_week
from dialin.choosing.rewards import Tally
from dialin.choosing.segments import Segments
from dialin.choosing.waiting import Waiting
from dialin.contract import Plain
from dialin.cycles import SeasonalModel
from dialin.cycles.bank import COLUMNS, WEIGHT
from dialin.cycles.prior import Shape
from dialin.cycles.record import ENTRY, Entries, Row, outer
from dialin.cycles.search import MOST_SEASONS
from dialin.ground.arrays import Floats, Ints
from dialin.ground.clock import Clock
from dialin.validate import between, one_of, positive

_FIRST_CHUNK, _CHUNK_GROWTH = 1024, 8


class RewardModel:
    """Takes rewards in which more is better, of options by their place, and times by their slot.

    Where the seasonal model pools time in slots, single rewards wait until their slot ends or
    enough have come, and are learnt together.
    """

    def __init__(self, clock: Clock, options: int) -> None:
        self.seasonal, self.segments = SeasonalModel(clock, options), Segments(options)
        self.counts = np.zeros(options)
        """How many rewards of each option have been learnt."""
        self._seasons: list[tuple[Shape, float]] = []  # Those known when it was saved.
        self._no_effects = _no_effects(options)
        self.waiting = Waiting()

    def add_option(self) -> None:
        self.seasonal.add_series()
        self.segments.add_option()
        self.counts = np.append(self.counts, 0.0)
        self._no_effects = _no_effects(len(self.counts))

    def effects(self, key: Key, time: float) -> Floats:
        """Return what a context adds to each option, as a mixture: beliefs by option and slot."""
        if not (key or self.segments.contexts.fields):
            return self._no_effects
        return self.segments.effects(key, int(self._cell(time)), self.seasonal.noise)

    def learn_single(self, time: float, option: int, key: Key, value: float) -> bool:
        """Take one reward, and return whether beliefs have changed."""
        extremes, waiting = self.seasonal.record.extremes, self.waiting
        if not extremes.low <= value <= extremes.high:
            self._note([value], 1)
        elif self.seasonal.slot:
            if due := not waiting.room or time > waiting.newest:
                self._learn_waiting(time)
            waiting.add(time, option, self.segments.place(key) if key else 0, value)
            return due
        self._learn_entry((time, option, value, 1.0, 0.0, 0.0), key)
        return True

    def learn(
        self, time: float, option: int, key: Key, tally: Tally, extremes: list[float]
    ) -> None:
        """Learn at once from some rewards, among which are the `extremes`."""
        self._note(extremes, tally.size)
        self._learn_entry((time, option, *tally[:4]), key)

    def learn_many(self, entries: Entries, segments: Ints, extremes: list[float]) -> None:
        """Learn in order of time, in growing chunks: slots and segments build on the past."""
        self._learn_waiting(-np.inf)
        order = np.argsort(entries["time"], kind="stable")
        start, size = 0, _FIRST_CHUNK if self.counts.any() or not segments.any() else 16
        while start < len(order):
            rows = order[start : start + size]
            chunk = entries[rows]
            self.seasonal.note_range(extremes + outer(chunk["mean"]))
            chunk["time"] = self.seasonal.slot_of(chunk["time"])
            self._learn_entries(chunk, segments[rows])
            start, size = start + size, size * _CHUNK_GROWTH

    def refit(self) -> None:
        self.seasonal.recall(self._seasons)
        if self.segments.contexts.fields:
            self.segments.recall(self.seasonal)

    def dump(self) -> Plain:
        return {
            "record": self.seasonal.record.dump(),
            "seasons": [list(season) for season in self.seasonal.known_seasons()],
            "segments": self.segments.dump(),
            "counts": self.counts.tolist(),
            "waiting": self.waiting.dump_rewards(),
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
        self.segments.load(saved["segments"], bool(self.seasonal.clock.dated))
        self.counts[:] = [between("a count", count, 0) for count in saved["counts"]]
        self.waiting.load_rewards(saved["waiting"], options, len(self.segments.contexts.segments))

    def dump_fit(self) -> Plain:
        fits = {"seasonal": self.seasonal.dump_fit(), "segments": self.segments.dump_fit()}
        return fits | self.waiting.dump()

    def load_fit(self, saved: Plain) -> None:
        self.seasonal.load_fit(saved["seasonal"])
        self.segments.load_fit(saved["segments"])
        self.waiting.load(saved)

    def _note(self, extremes: list[float], count: float) -> None:
        # A value that is heard of twice is not wild.
        borne_out = self.seasonal.record.is_noise(extremes[0], count)
        self.seasonal.note_range(extremes * (1 + borne_out))

    def _learn_entry(self, entry: Row, key: Key) -> None:
        if key:
            self._learn_entries(np.array([entry], ENTRY), np.array([self.segments.place(key)]))
        else:
            self.counts[entry[1]] += entry[3]
            self.seasonal.learn([entry])

    def _learn_waiting(self, slot: float) -> None:
        rows, segments = self.waiting.take(slot, sum(self.counts.tolist()))
        if any(segments):
            self._learn_entries(np.array(rows, ENTRY), np.array(segments))
        elif rows:
            for row in rows:
                self.counts[row[1]] += row[3]
            self.seasonal.learn(rows)

    def _learn_entries(self, entries: Entries, segments: Ints) -> None:
        self.counts += np.bincount(entries["series"], entries["count"], len(self.counts))
        if segments.any() and self.seasonal.record.size:
            low, high = self.seasonal.record.believable()
            residuals = entries.copy()
            residuals["mean"] = np.clip(entries["mean"], low, high) - self.seasonal.expect(
                entries["time"], entries["series"]
            )
            cells = self._cell(entries["time"])
            explained, factors = self.segments.learn(residuals, segments, cells, self.seasonal)
            entries["mean"] -= explained
            entries["count"] /= factors
            entries["squares"] /= factors
        self.seasonal.learn_many(
            self.seasonal.record.pooled(entries) if len(entries) > 1 else entries
        )

    def _cell(self, time: Any) -> Any:
        return cell_of_week(time) if self.seasonal.clock.dated else UNDATED


def _no_effects(options: int) -> Floats:
    effects = np.zeros((options, 1, COLUMNS))
    effects[..., WEIGHT] = 1
    return effects
