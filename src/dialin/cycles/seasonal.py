"""The seasonal model: a few structures that learn each step, and reviews that renew them."""

import math
from dataclasses import asdict, dataclass

import numpy as np

from dialin.contract import Plain, pack, unpack_into
from dialin.cycles import prior
from dialin.cycles.claims import Cycle, name_cycles, weigh_seasons
from dialin.cycles.filtering import RESTARTS
from dialin.cycles.periodogram import find_leads
from dialin.cycles.posterior import NO_TRACE, Conditions, Fit, Posterior, kernels
from dialin.cycles.prior import Part, Structure
from dialin.cycles.record import MAX_ENTRIES, Entries, Record, make_entries, outer
from dialin.cycles.resolution import Resolution, divides, resolve
from dialin.cycles.scale import Noise, Scale, cell_of, estimate_noise, measure
from dialin.cycles.search import Search
from dialin.ground.arrays import Floats, Ints
from dialin.ground.clock import Clock
from dialin.validate import finite, positive, whole

_MOST_STRUCTURES, _LEAST_ODDS = 3, math.log(0.03)
_SURE, _PROVEN = 2.2, 25.0  # Log odds of a season.
_FIRST_SEARCH, _FIRST_PART, _MOST_BELIEFS = 8, 100, 20_000
_GLANCE_GROWTH, _REVIEW_GROWTH, _QUIET_GROWTH = 0.15, 0.5, 1.0
_ALLOWANCE = 8.0  # Entries that unplanned reviews may fit, for each one that arrives.


@dataclass
class Pace:
    """When the record is next looked at, as sizes of it."""

    glance: int = 1
    review: int = 1
    reviews: int = 0
    spent: float = -30_000.0
    """Entries fitted by unplanned reviews, less the allowance for those that have arrived."""
    unplanned: bool = False


class SeasonalModel:
    """Learns the level, drift and cycles of several series, from one value of one at a time.

    Times are the `clock`'s model times. Callers check their input: nothing here does.
    """

    def __init__(self, clock: Clock, series: int = 1) -> None:
        self.clock, self.record = clock, Record()
        self._pace, self._timely = Pace(), (-math.inf, math.inf)
        self._tested: dict[float, float] = {}
        """The log odds of each period at the last review."""
        scale = Scale(0.0, 0.2, 1.0, 0.0, 0.0, -math.inf, math.inf)
        conditions = Conditions(Resolution(), scale, Noise(np.ones(series)), 0.0)
        self._install(conditions, [Posterior(Structure(1.0), conditions)])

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

    def observe(self, time: float, value: float, weight: float = 1.0) -> None:
        """Learn a value of the first series."""
        self.note_range([value])
        self.learn((time, 0, value, weight, 0.0, 0.0))

    def observe_many(self, times: Floats, values: Floats, weights: Floats | None = None) -> None:
        self.note_range(outer(values))
        self.learn_many(make_entries(times, 0, values, 1.0 if weights is None else weights))

    def replace(self, times: Floats, values: Floats, weights: Floats | None = None) -> None:
        """Swap all the evidence, and search on from the structures found so far."""
        self.record, self._pace = Record(), Pace()
        self.observe_many(times, values, weights)

    def note_range(self, values: list[float]) -> None:
        """Hear of values that may be extreme, before the entries that hold them."""
        before = self.record.extremes
        if values and (min(values) < before.low or max(values) > before.high):
            after = self.record.extremes = before.including(values)
            scale = self._conditions.scale
            wider = after.highest - after.lowest > 2 * max(before.highest - before.lowest, 0)
            if wider or after.low < scale.low or after.high > scale.high:
                self._pace.glance = self._pace.review = 0

    def learn(self, entry: tuple[float, int, float, float, float, float]) -> None:
        """Learn one entry, with the fields of `ENTRY`."""
        self.record.append(entry)
        self._advance(self.record.size - 1, entry[0])

    def learn_many(self, entries: Entries) -> None:
        if len(entries):
            if len(entries) > max(self.record.size / 4, 64):
                self._pace.review = 0
            self.record.extend(entries)
            self._advance(self.record.size - len(entries), entries["time"].max())

    def believe(self, time: float) -> tuple[Floats, Floats]:
        """Return the structures' scores, and their lasting `beliefs` by structure, series and slot.

        The arrays are reused by the next call.
        """
        self._now[0], foresee = time, kernels().foresee
        for place, posterior in enumerate(self.posteriors):
            self._scores[place] = foresee(
                posterior.bank, self._now, True, self._beliefs[place : place + 1]
            )
        return self._scores, self._beliefs

    def beliefs(self, times: Floats) -> Floats:
        """Return a weight, a mean and a variance by structure, time, series and slot.

        The last slot has no weight. It holds the variances of the noise and of the shared part.
        """
        times = np.array(times, np.float64)
        beliefs = np.zeros((len(self.posteriors), len(times), *self._beliefs.shape[1:]))
        for posterior, part in zip(self.posteriors, beliefs, strict=True):
            kernels().foresee(posterior.bank, times, False, part)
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

    def forecast(self, times: Floats) -> tuple[Floats, Floats]:
        """Return the mean and the variance of the first series' value at each time."""
        beliefs = self.beliefs(times)
        means, variances = self.moments(beliefs)
        return means[:, 0], variances[:, 0] + self.weights() @ beliefs[:, :, 0, -1, 1:].sum(axis=2)

    def periodic(self, times: Floats) -> Floats:
        """Return the seasons of the first series alone, without its level and drifts."""
        times, total = np.array(times, np.float64), np.zeros(len(times))
        beliefs = np.zeros((len(times), 1, *self._beliefs.shape[2:]))
        for posterior, weight in zip(self.posteriors, self.weights(), strict=True):
            if posterior.structure.seasons:
                kernels().foresee(posterior.without_trend(), times, False, beliefs)
                total += weight * (beliefs[..., 0] * beliefs[..., 1]).sum(axis=(1, 2))
        return total

    def cycles(self) -> list[Cycle]:
        return name_cycles(self.posteriors, self.weights().tolist(), self._tested, self.clock)

    def add_series(self) -> None:
        noise = self._conditions.noise
        grown = self._conditions._replace(noise=noise._replace(series=np.append(noise.series, 1.0)))
        self._install(grown, [posterior.widened(grown) for posterior in self.posteriors])

    def review(self, lead: Part | None = None) -> None:
        """Tidy the record, search it for better structures, and set the time of the next review."""
        if not self.record.size:
            return
        resolution, entries = self._tidy()
        unseen = not self._pace.reviews and not self._tested
        before, size = self._leader().structure, _FIRST_PART
        # A log of good choices hides its cycle, but its first, groping part shows it.
        while unseen and size < len(entries) / 2:
            self._renew(resolution, entries[:size], None)
            size *= 4
        self._renew(resolution, entries, lead)
        span = entries["time"][-1] - entries["time"][0] + resolution.tick
        self._timely = entries["time"][0] - 10 * span, entries["time"][-1] + 10 * span
        periods = [
            {f"{s.period:.2g}" for s in one.seasons} for one in (before, self._leader().structure)
        ]
        quiet, size = len(entries) > 200 and periods[0] == periods[1], self.record.size
        self._pace.review = size + math.ceil(size * (_QUIET_GROWTH if quiet else _REVIEW_GROWTH))
        self._plan_glance()

    def _renew(self, resolution: Resolution, entries: Entries, lead: Part | None) -> None:
        start, before = self._leader().structure, self._conditions
        scale, young = measure(self.record, entries), len(entries) < _FIRST_SEARCH
        conditions = Conditions(resolution, scale, before.noise, entries["time"][0])
        if young or not 0.01 < scale.variance / before.scale.variance < 100:
            start = Structure(scale.within or scale.variance)
            conditions = conditions._replace(noise=Noise(np.ones(len(before.noise.series))))
        first = Fit(start, conditions, entries)
        fits = [first] if young else self._search(first, lead)
        for fit in fits:
            fit.bank.totals["alarm"] = max(16, 2 * np.max(fit.surprises[len(entries) // 4 :] ** 2))
        self._install(fits[0].conditions, list(fits))

    def _search(self, first: Fit, lead: Part | None) -> list[Fit]:
        """Learn the noise from a first fit, climb from it, and return the fits worth running."""
        conditions, entries, pace = first.conditions, first.entries, self._pace
        sure = [period for period, odds in self._tested.items() if odds > _SURE]
        noise = estimate_noise(
            conditions.noise, entries, first.surprises, sure, conditions.resolution.tick
        )
        settled = first.changed < entries["time"][len(entries) // 4] and pace.reviews % 4 > 0
        proven = [period for period, odds in self._tested.items() if settled and odds > _PROVEN]
        if noise.resembles(conditions.noise):
            search = Search(conditions, entries, proven)
            start = search.keep(first)
        else:
            search = Search(conditions._replace(noise=noise), entries, proven)
            start = search.fit(search.tune(first)[0])
        for structure in search.including(start.structure, lead) if lead else ():
            search.fit(structure)
        search.climb(pace.reviews)
        self._tested = weigh_seasons(search, self._tested)
        fits = search.plausible(_MOST_STRUCTURES, _LEAST_ODDS)
        pace.spent += pace.unplanned * (search.work + 1) * len(entries)
        pace.reviews, pace.unplanned = pace.reviews + 1, False
        return fits

    def dump(self) -> Plain:
        return {"record": self.record.dump(), "fit": self.dump_fit()}

    def load(self, saved: Plain) -> None:
        """Restore `dump` into a new model with as many series."""
        self.record.load(saved["record"], len(self._conditions.noise.series))
        self.load_fit(saved["fit"])

    def dump_fit(self) -> Plain:
        resolution, scale, noise, start = self._conditions
        numbers = np.array(
            [
                *scale,
                start,
                noise.period,
                noise.outliers,
                *self._timely,
                *noise.series,
                *noise.swell,
            ]
        )
        return {
            "resolution": [list(v) if isinstance(v, tuple) else v for v in resolution],
            "numbers": pack(numbers),
            "pace": asdict(self._pace),
            "tested": [list(pair) for pair in self._tested.items()],
            "posteriors": [posterior.dump() for posterior in self.posteriors],
        }

    def load_fit(self, saved: Plain) -> None:
        """Restore `dump_fit`, once the record is loaded."""
        series = len(self._conditions.noise.series)
        tick, pooled, longest, named, calendar, cells = saved["resolution"]
        periods = [tuple(positive("a period", p) for p in some) for some in (named, calendar)]
        lengths = positive("tick", tick), bool(pooled), positive("longest", longest)
        resolution = Resolution(*lengths, periods[0], periods[1], whole("cells", cells, 1, 10**5))
        numbers = np.zeros(whole("numbers", saved["numbers"]["shape"][0], 13 + series, 10**4))
        unpack_into(numbers, saved["numbers"])
        *scale, start, period, outliers, early, late = numbers[:12].tolist()
        noise = Noise(numbers[12 : 12 + series], numbers[12 + series :], period, outliers)
        conditions = Conditions(resolution, Scale(*scale), noise, start)
        whole("the number of structures", len(saved["posteriors"]), 1, _MOST_STRUCTURES + 1)
        self._install(conditions, [Posterior.load(one, conditions) for one in saved["posteriors"]])
        self._timely, self._pace = (early, late), Pace(**saved["pace"])
        finite("the pace", sum(saved["pace"].values()))
        self._tested = {finite("a period", p): finite("a chance", c) for p, c in saved["tested"]}

    def _install(self, conditions: Conditions, posteriors: list[Posterior]) -> None:
        self._conditions, self.resolution, self.posteriors = (
            conditions,
            conditions.resolution,
            posteriors,
        )
        slots = len(prior.PRIOR.variants) + RESTARTS + 2
        self._beliefs = np.zeros((len(posteriors), len(conditions.noise.series), slots, 3))
        self._scores, self._now = np.zeros(len(posteriors)), np.zeros(1)

    def _advance(self, start: int, latest: float) -> None:
        """Bring the filters up to the end of the record, by a review if one is due."""
        record, pace, learn, alarmed = self.record, self._pace, kernels().learn, False
        pace.spent -= _ALLOWANCE * (record.size - start)
        if record.size >= pace.review:
            self.review()
            return
        for posterior in self.posteriors:
            alarmed |= learn(posterior.bank, record.buffer, start, record.size, NO_TRACE)
        if not self._timely[0] <= latest <= self._timely[1]:  # A stray, or the end of a long pause.
            pace.review = min(pace.review, record.size + 5)
        if alarmed and pace.spent < 0:
            pace.review, pace.unplanned = (
                min(pace.review, record.size + 10 + record.size // 100),
                True,
            )
        if record.size >= pace.glance:
            self._glance()

    def _leader(self) -> Posterior:
        return max(self.posteriors, key=lambda posterior: posterior.score)

    def _since_change(self) -> Entries:
        entries = self.record.entries
        current = (entries["time"] >= self._leader().changed) & (entries["time"] <= self._timely[1])
        return np.compress(current, entries)

    def _plan_glance(self) -> None:
        """Look again soon while no cycle is known, or the last change is recent."""
        size, current = self.record.size, len(self._since_change())
        settled = any(odds > _SURE for odds in self._tested.values()) and current > size / 4
        wait = size if settled else max(math.ceil(_GLANCE_GROWTH * current), 8)
        self._pace.glance = size + wait

    def _glance(self) -> None:
        """Screen the entries since the last change for a season, which costs less than a review."""
        entries, leader, pace = self._since_change(), self._leader(), self._pace
        leads = []
        if len(entries) >= 2 * _FIRST_SEARCH and pace.spent < 0:
            entries = entries[np.argsort(entries["time"], kind="stable")]
            conditions = self._conditions._replace(start=entries["time"][0])
            held = {season.period for one in self.posteriors for season in one.structure.seasons}
            leads = [
                season
                for season, promise in find_leads(Fit(leader.structure, conditions, entries))
                if promise > -1 and all(abs(season.period / other - 1) > 0.02 for other in held)
            ]
            pace.spent += len(entries)
        if leads:
            pace.unplanned = True
            self.review(leads[-1])
        else:
            self._plan_glance()

    def _tidy(self) -> tuple[Resolution, Entries]:
        """Sort and bound the record. Return the resolution, and the entries to fit."""
        record, series = self.record, len(self._conditions.noise.series)
        ticks = self.resolution.longest / self.resolution.tick
        capacity = int(min(max(2**14, 1024 * series, 6 * ticks), MAX_ENTRIES))
        full = record.size > capacity
        finest = min((p for p, odds in self._tested.items() if odds > 0), default=math.inf)
        times = record.entries["time"][record.timely()]
        resolution = resolve(times, self.clock, series, self.resolution, finest, full)
        record.sort(resolution.tick if resolution.pooled else None)
        if record.size > capacity:
            sure = [period for period, odds in self._tested.items() if odds > 0]
            period = max((p for p in sure if divides(sure[0], p)), default=resolution.tick)
            cells = min(round(period / resolution.tick), 168, capacity // series // 8)
            phases = cell_of(record.entries["time"], period, cells)
            record.trim(capacity, phases * series + record.entries["series"])
        return resolution, record.entries[record.timely()]
