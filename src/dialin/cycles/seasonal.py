"""The seasonal model: a few structures that learn each step, and reviews that renew them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import TypeVar

import numpy as np

from dialin.contract import Plain
from dialin.cycles import prior
from dialin.cycles.bank import COLUMNS, DOUBTS, RESTARTS
from dialin.cycles.claims import SURE, Cycle, name_cycles
from dialin.cycles.filtering import CHANGE
from dialin.cycles.fit import Fit
from dialin.cycles.pace import Pace
from dialin.cycles.periodogram import find_leads
from dialin.cycles.posterior import NO_TALLY, NO_TRACE, Conditions, Posterior, kernels
from dialin.cycles.prior import Part, Shape, Structure
from dialin.cycles.record import MAX_ENTRIES, Entries, Record, Row, make_entries, outer
from dialin.cycles.resolution import Resolution, divides, resolve
from dialin.cycles.review import FIRST_SEARCH, MOST_STRUCTURES, Break, Findings, Review
from dialin.cycles.scale import Noise, Scale, cell_of
from dialin.cycles.search import FEW_TURNS
from dialin.ground.arrays import Floats, Ints
from dialin.ground.clock import Clock
from dialin.validate import finite, whole

Times = TypeVar("Times", float, Floats)
_MOST_BELIEFS = 20_000
_VAGUE_GROWTH, _REVIEW_GROWTH, _QUIET_GROWTH = 0.12, 1.0, 2.0
_PRECISE = 60.0  # The log odds of a period.
_UNSETTLED = 0.5  # A change in the log of a series' noise.


class SeasonalModel:
    """Learns the level, drift and cycles of several series, from one value of one at a time.

    Times are the `clock`'s model times. Callers check their input: nothing here does.
    """

    def __init__(self, clock: Clock, series: int = 1) -> None:
        self.clock, self.record = clock, Record()
        self._pace = Pace()
        scale = Scale(0.0, 0.2, 1.0, 0.0, 0.0, -math.inf, math.inf)
        conditions = Conditions(Resolution(), scale, Noise.even(series), 0.0)
        self._install(Findings([Posterior(Structure(1.0), conditions)]))

    @property
    def spacing(self) -> float:
        """The usual gap between times."""
        return self.resolution.tick

    @property
    def noise(self) -> float:
        """The variance of one value about its mean."""
        return self.posteriors[0].noise

    @property
    def effect(self) -> float:
        """The square of a typical difference between means."""
        return self._conditions.scale.effect

    @property
    def present(self) -> float | None:
        """The latest time on record, strays apart."""
        record = self.record
        return float(record.entries["time"][record.timely()].max()) if record.size else None

    def observe_many(self, times: Floats, values: Floats) -> None:
        """Learn values of the first series."""
        self.note_range(outer(values))
        self.learn_many(make_entries(times, 0, values, 1.0))

    def note_range(self, values: list[float]) -> None:
        """Hear of values that may be extreme, before the entries that hold them."""
        before = self.record.extremes
        if values and (min(values) < before.low or max(values) > before.high):
            after = self.record.extremes = before.including(values)
            scale = self._conditions.scale
            wider = after.highest - after.lowest > 2 * max(before.highest - before.lowest, 0)
            if wider or after.low < scale.low or after.high > scale.high:
                self._pace.glance = self._pace.review = 0

    def learn(self, entries: list[Row]) -> None:
        """Learn a few entries."""
        start = self.record.size
        for entry in entries:
            self.record.append(entry)
        self._advance(start, entries[-1][0])

    def learn_many(self, entries: Entries) -> None:
        if len(entries):
            if len(entries) > max(self.record.size / 4, 64):
                self._pace.review = 0
            self.record.extend(entries)
            self._advance(self.record.size - len(entries), entries["time"].max())

    def slot_of(self, time: Times) -> Times:
        """Return the start of a time's slot, if times are pooled."""
        return time - time % self.slot if self.slot else time

    def awaited(self, time: float) -> float:
        """Return how many values, at the usual rate, lie between the latest and this time."""
        pace = self._pace
        gap = min(time - pace.latest, pace.latest - self._conditions.start + self.resolution.tick)
        return max(pace.rate * gap - 1, 0.0)

    def believe(self, time: float) -> Floats:
        """Return `beliefs` at one time, in an array that is reused."""
        self._now[0], foresee, beliefs = time, kernels().foresee, self._beliefs
        for place, posterior in enumerate(self.posteriors):
            foresee(posterior.bank, self._now, beliefs, place)
        return beliefs

    def beliefs(self, times: Floats) -> Floats:
        """Return what `filtering.foresee` does, by structure, time, series and slot."""
        times = np.array(times, np.float64)
        beliefs = np.zeros((len(self.posteriors), len(times), *self._beliefs.shape[1:]))
        for posterior, part in zip(self.posteriors, beliefs, strict=True):
            kernels().foresee(posterior.bank, times, part, 0)
        return beliefs

    def weights(self) -> Floats:
        """Return the probability of each structure."""
        scores = np.array([posterior.score for posterior in self.posteriors])
        weights: Floats = np.exp(scores - scores.max())
        return np.asarray(weights / weights.sum())

    def moments(self, beliefs: Floats) -> tuple[Floats, Floats]:
        """Return the mean and the own variance of `beliefs`, by time and series."""
        weights = self.weights()[:, None, None, None] * beliefs[..., 0]
        weights /= weights.sum(axis=(0, 3), keepdims=True)
        means = (weights * beliefs[..., 1]).sum(axis=(0, 3), keepdims=True)
        squares = beliefs[..., :-1, 2] + (beliefs[..., :-1, 1] - means) ** 2
        return means[0, ..., 0], (weights[..., :-1] * squares).sum(axis=(0, 3))

    def expect(self, times: Floats, series: Ints) -> Floats:
        """Return the mean of one series at each time."""
        distinct, places = np.unique(times, return_inverse=True)
        weights, step = self.weights(), max(_MOST_BELIEFS // self._beliefs.shape[1], 1)
        pieces = (self.beliefs(distinct[at : at + step]) for at in range(0, len(distinct), step))
        means = [np.einsum("w,wtks,wtks->tk", weights, b[..., 0], b[..., 1]) for b in pieces]
        return np.asarray(np.concatenate(means)[places, series])

    def periodic(self, times: Floats) -> Floats:
        """Return the seasons of the first series alone, without its level and drifts."""
        times, total = np.array(times, np.float64), np.zeros(len(times))
        beliefs = np.zeros((len(times), 1, *self._beliefs.shape[2:]))
        for posterior, weight in zip(self.posteriors, self.weights(), strict=True):
            if posterior.structure.seasons:
                kernels().foresee(posterior.without_trend(), times, beliefs, 0)
                total += weight * (beliefs[..., 0] * beliefs[..., 1]).sum(axis=(1, 2))
        return total

    def cycles(self) -> list[Cycle]:
        return name_cycles(
            self.posteriors, self.weights().tolist(), self._findings.odds, self.clock
        )

    def add_series(self) -> None:
        grown = self._conditions._replace(noise=self._conditions.noise.widened())
        self._install(
            self._findings._replace(posteriors=[one.widened(grown) for one in self.posteriors])
        )

    def known_seasons(self) -> list[tuple[Shape, float]]:
        """Return the shape and the period of each season that it is sure of."""
        seasons = self._leader().structure.seasons
        return [(s.shape, s.period) for s in seasons if self._findings.odds.get(s.period, 0) > SURE]

    def possible_periods(self) -> list[float]:
        """Return the periods of all running structures, those of the likeliest first."""
        ranked = sorted(self.posteriors, key=lambda posterior: -posterior.score)
        return [season.period for one in ranked for season in one.structure.seasons]

    def recall(self, seasons: Iterable[tuple[Shape, float]]) -> None:
        """Fit the record anew, expecting the seasons that were known before.

        A record of good choices shows little of the cycle that made them good.
        """
        self.review([Part(shape, period, established=True) for shape, period in seasons])

    def review(self, leads: Sequence[Part] = ()) -> None:
        """Tidy the record, search it for better structures, and set the time of the next review."""
        if not self.record.size:
            return
        self._pace.settle(self.record.size)
        (resolution, entries), before, pace = self._tidy(), self._periods(), self._pace
        noise = self._conditions.noise.series
        review = Review(self.record, resolution, pace.reviews, leads)
        self._install(review.run(entries, self._findings, self._changed()))
        times = entries["time"]
        span, size = (
            times[-1] - times[0] + resolution.tick,
            int(np.sum(times >= self._conditions.start)),
        )
        quiet = size > 200 and self._periods() == before
        if resolution.pooled:  # Few slots may hold much, and come in many parts.
            size = max(size, min(int(entries["count"].sum() ** 0.5), 200))
        unsettled = abs(np.log(noise / self._conditions.noise.series)).max() > _UNSETTLED
        pace.review = self.record.size + math.ceil(size * self._growth(quiet, unsettled, span))
        pace.spent, pace.credited = pace.spent + pace.unplanned * review.work, self.record.size
        pace.reviews, pace.unplanned = pace.reviews + (size >= FIRST_SEARCH), False
        pace.rate, pace.latest = float(entries["count"].sum() / span), float(times[-1])
        pace.stray = float(times[-1] + 10 * span)
        self._plan_glance()

    def dump(self) -> Plain:
        return {"record": self.record.dump(), "fit": self.dump_fit()}

    def load(self, saved: Plain) -> None:
        """Restore `dump` into a new model with as many series."""
        self.record.load(saved["record"], self._series)
        self.load_fit(saved["fit"])

    def dump_fit(self) -> Plain:
        _, odds, since = self._findings
        return {
            "conditions": self._conditions.dump(),
            "posteriors": [posterior.dump() for posterior in self.posteriors],
            "odds": [list(pair) for pair in odds.items()],
            "since": since and {"time": since.time, "before": since.before.dump()},
            "pace": asdict(self._pace),
        }

    def load_fit(self, saved: Plain) -> None:
        """Restore `dump_fit`, once the record is loaded."""
        conditions, since = Conditions.load(saved["conditions"], self._series), saved["since"]
        whole("the number of structures", len(saved["posteriors"]), 1, MOST_STRUCTURES + 1)
        finite("the pace", sum(saved["pace"].values()))
        posteriors = [Posterior.load(one, conditions) for one in saved["posteriors"]]
        odds = {finite("a period", period): finite("odds", odds) for period, odds in saved["odds"]}
        since = since and Break(finite("a time", since["time"]), Structure.load(since["before"]))
        self._pace = Pace(**saved["pace"])
        self._install(Findings(posteriors, odds, since))

    def _install(self, findings: Findings) -> None:
        self._findings, self.posteriors = findings, findings.posteriors
        self._conditions = conditions = self.posteriors[0].conditions
        self.resolution, self._series = conditions.resolution, len(conditions.noise.series)
        slots = len(prior.PRIOR.variants) + RESTARTS + DOUBTS + 1
        self._beliefs = np.zeros((len(self.posteriors), self._series, slots, COLUMNS))
        self._now = np.zeros(1)
        self.slot = self.resolution.tick if self.resolution.pooled else 0.0
        """The width of the slots in which values are pooled, or 0 if times are kept as they are."""

    def _advance(self, start: int, latest: float) -> None:
        """Bring the filters up to the end of the record, by a review if one is due."""
        record, pace, learn, alarmed = self.record, self._pace, kernels().learn, 0
        if record.size >= pace.review:
            self.review()
            return
        for posterior in self.posteriors:
            alarmed |= learn(posterior.bank, record.buffer, start, record.size, NO_TRACE, NO_TALLY)
        if latest > pace.stray:
            pace.review = min(pace.review, record.size + 5)
        elif latest > pace.latest:
            pace.latest = float(latest)
        if alarmed:
            pace.hasten(alarmed, record.size)
            if alarmed & CHANGE:
                pace.changed = max(float(one.bank.totals["changed"][0]) for one in self.posteriors)
        if record.size >= pace.glance:
            self._glance()

    def _leader(self) -> Posterior:
        return max(self.posteriors, key=lambda posterior: posterior.score)

    def _periods(self) -> set[str]:
        return {f"{period:.2g}" for period in self._leader().periods}

    def _changed(self) -> float:
        """Return the time from which a known season may have given way to another."""
        return max(
            self._leader().changed, self._pace.changed if self.known_seasons() else -math.inf
        )

    def _since_change(self) -> Entries:
        times = self.record.entries["time"]
        current = (times >= self._changed()) & (times <= self._pace.stray)
        return np.compress(current, self.record.entries)

    def _growth(self, quiet: bool, unsettled: bool, span: float) -> float:
        """Return the share by which the record may grow before the next review.

        A series' noise is found by steps. The error in a fractional period adds up, and the faster
        the less evidence there is of it.
        """
        odds, tick = self._findings.odds, self.resolution.tick
        fractional = [odds.get(p, 0) for p in self._leader().periods if not divides(tick, p)]
        if self._conditions.chosen and 0 < max(fractional, default=0) < _PRECISE:
            return _VAGUE_GROWTH
        quiet &= all(
            span > FEW_TURNS * s.period for s in self._leader().structure.seasons if s.free
        )
        growth = _QUIET_GROWTH if quiet or self._expectant() else _REVIEW_GROWTH
        return growth / 3 if fractional or unsettled else growth

    def _expectant(self) -> bool:
        """Whether the likely seasons are running already, and so need no search to be found."""
        running = set(self.resolution.calendar).intersection(self.possible_periods())
        return bool(running) and self._conditions.chosen

    def _plan_glance(self) -> None:
        current, sure = len(self._since_change()), bool(self.known_seasons())
        self._pace.plan_glance(self.record.size, current, self._expectant(), sure)

    def _glance(self) -> None:
        """Screen the entries since the last change for a season, which costs less than a review."""
        entries, leader, pace = self._since_change(), self._leader(), self._pace
        leads, least = [], pace.least_promise(self.record.size, bool(self.known_seasons()))
        if len(entries) >= 2 * FIRST_SEARCH and least < math.inf:
            entries = entries[np.argsort(entries["time"], kind="stable")]
            conditions = self._conditions._replace(start=entries["time"][0])
            held = {season.period for one in self.posteriors for season in one.structure.seasons}
            leads = [
                season
                for season, promise in find_leads(Fit(leader.structure, conditions, entries))
                if promise > least and all(abs(season.period / other - 1) > 0.02 for other in held)
            ]
            pace.spent += 2 * len(entries) + 1000
        if leads:
            pace.unplanned = True
            self.review(leads)
        else:
            self._plan_glance()

    def _tidy(self) -> tuple[Resolution, Entries]:
        """Sort and bound the record. Return the resolution, and the entries to fit."""
        record, series = self.record, self._series
        ticks = max((self.resolution.longest, *self.resolution.named)) / self.resolution.tick
        capacity = int(min(max(2**14, 1024 * series, 6 * ticks), MAX_ENTRIES))
        full = record.size > capacity
        finest = min((p for p, odds in self._findings.odds.items() if odds > 0), default=math.inf)
        times = record.entries["time"][record.timely()]
        resolution = resolve(times, self.clock, series, self.resolution, finest, full)
        record.sort(resolution.tick if resolution.pooled else None)
        if record.size > capacity:
            sure = [period for period, odds in self._findings.odds.items() if odds > 0]
            period = max((p for p in sure if divides(sure[0], p)), default=resolution.tick)
            cells = min(round(period / resolution.tick), 168, capacity // series // 8)
            phases = cell_of(record.entries["time"], period, cells)
            record.trim(capacity, phases * series + record.entries["series"])
        return resolution, record.entries[record.timely()]
