"""The cycle model: a mixture that learns each step, and reviews that now and then renew it."""

import json
import math
from collections.abc import Callable
from dataclasses import astuple
from functools import cache
from typing import Any

import numpy as np

from dialin.compiled import bind
from dialin.contract import Plain, pack, unpack_into
from dialin.cycles import history, mixture
from dialin.cycles.bank import LEARNT, Bank, Records, copy_learnt, new_bank
from dialin.cycles.claims import Cycle
from dialin.cycles.climbing import Place, Review
from dialin.cycles.fit import Fit
from dialin.cycles.grid import Grid, make_grid
from dialin.cycles.hunches import Hunches, as_patterns, learn_all, new_hunches
from dialin.cycles.mixture import Mixture
from dialin.cycles.naming import name_cycles
from dialin.cycles.pacing import Pacing
from dialin.cycles.pattern import STRONG, Pattern, read_pattern
from dialin.errors import refusal
from dialin.ground.arrays import Floats, Ints
from dialin.ground.clock import Clock
from dialin.validate import positive, whole

_ELDER_ENTRIES = 2000
_ALARM, _SHORT_ALARM, _ALARMING_ODDS = 16.0, 26.0, 100.0
_MOST_SECTORS = 12


class CycleModel:
    """Learns the level, drift and cycles of several series, from one value of one at a time.

    Times are the `clock`'s model times. Callers check their input: nothing here does.
    """

    def __init__(self, clock: Clock, series: int = 1) -> None:
        self.clock = clock
        self.patterns = [Pattern()]
        self.grid = Grid(1.0, 1.0, 1.0, (), ())
        self._elder: Pattern | None = None  # The leader before the last break, which may return.
        self._pacing, self._place = Pacing(), Place()
        bank = new_bank(self.patterns, series, 1.0)
        bank.standings["noise"] = 1.0
        hunches = new_hunches(self.grid, series, watching=False)
        self._install(bank, hunches, np.zeros(0, history.ENTRY), 1)

    @property
    def spacing(self) -> float:
        """The usual gap between times."""
        return self.grid.tick

    @property
    def noise(self) -> float:
        """The standard deviation of a value about its forecast mean."""
        return math.sqrt(self.weights() @ self.state.bank.standings["noise"])

    @property
    def entries(self) -> Records:
        """The values that are still on record."""
        return self.state.entries[: self.state.watch["count"][0]]

    def weights(self) -> Floats:
        scores = self.state.bank.standings["score"]
        weights: Floats = np.exp(scores - scores.max())
        weights /= weights.sum()
        return weights

    def wild(self) -> int:
        """Count the values on record that are held at the edge of the believable range."""
        watch, values = self.state.watch[0], self.entries["value"]
        return int(np.count_nonzero((values < watch["low"]) | (values > watch["high"])))

    def observe(self, time: float, series: int, value: float) -> None:
        if _bound_observe()(self.state, time, series, value):
            self.review()

    def observe_many(self, times: Floats, series: Ints, values: Floats) -> None:
        def advance(state: Mixture, rest: slice) -> tuple[int, bool]:
            return mixture.observe_many(state, times[rest], series[rest], values[rest])

        self.run(len(times), advance)

    def run(self, count: int, advance: Callable[[Mixture, slice], tuple[int, bool]]) -> None:
        """Drive a compiled loop over `count` rows, which stops whenever a review is due."""
        done = 0
        while done < count:
            used, due = advance(self.state, slice(done, None))
            done += used
            if due:
                self.review()

    def forecast(self, times: Floats) -> tuple[Floats, Floats]:
        """Return the mean of each series at each time, and that mean's standard deviation."""
        shape = len(times), len(self.state.trust)
        means, deviations = np.empty(shape), np.empty(shape)
        _bound_forecast()(self.state, np.array(times, np.float64), means, deviations)
        return means, deviations

    def cycles(self) -> list[Cycle]:
        weights = self.weights()
        accounts = list(zip(self.patterns, weights.tolist(), strict=True))
        accounts += as_patterns(self.state.hunches, self.patterns[weights.argmax()])
        return name_cycles(accounts, self.grid, self.clock)

    def add_series(self) -> None:
        old, series = self.state, len(self.state.trust) + 1
        bank = new_bank(self.patterns, series, self.grid.tick)
        for index in range(len(self.patterns)):
            copy_learnt(old.bank, index, bank, index)
        hunches = old.hunches._replace(
            beliefs=np.pad(old.hunches.beliefs, ((0, 1), (0, 0), (0, 0)))
        )
        self._install(bank, hunches, self.entries, len(old.entries) - len(self.entries))
        self.state.watch[:], self.state.trust[:-1] = old.watch, old.trust

    def review(self) -> None:
        """Search the record for better patterns, and set the time of the next review."""
        alarmed = len(self.entries) < len(self.state.entries)
        entries, limits = self._tidy()
        review = self._search(entries, limits, alarmed)
        fits, trust = review.kept(), self.state.trust
        entries["score"] = review.entries["score"]
        entries["score"][-len(fits[0].scores) :] = fits[0].scores
        hunches = new_hunches(self.grid, len(trust), self.grid.short and not review.sure)
        if len(hunches.odds):
            learn_all(hunches, fits[0].entries, fits[0].surprises)
            if not fits[0].pattern.parts():  # The hunches stand in for the rivals' cycles.
                fits = [fit for fit in fits if not fit.pattern.parts()]
        wait, soonest = self._pacing.after(review)
        self.patterns = [fit.pattern for fit in fits]
        self._install(self._gather(review, fits), hunches, entries, wait)
        self.state.trust[:] = _retrust(trust, fits[0])
        watch = self.state.watch[0]
        watch["earliest"], (watch["low"], watch["high"]) = len(entries) + soonest, limits
        watch["alarm"] = _SHORT_ALARM if self.grid.short and len(entries) > 1000 else _ALARM
        watch["odds"] = _ALARMING_ODDS * max(hunches.odds.sum(), 1)

    def _search(self, entries: Records, limits: tuple[float, float], alarmed: bool) -> Review:
        fitted, trust, weights = entries.copy(), self.state.trust, self.weights()
        fitted["value"] = np.clip(fitted["value"], *limits)
        fitted["weight"] *= trust[fitted["series"]]
        leader, *rivals = (
            self.patterns[i] for i in np.argsort(-weights, kind="stable") if weights[i] > 0.1
        )
        noise = float(np.var(fitted["value"]) * fitted["weight"].mean()) or 1e-250
        if len(entries) > 30:
            noise = min(noise, max(self.noise**2, noise / 1e4))
        review = Review(fitted, len(trust), self.grid, leader, noise, self._place)
        # Once the right choices fill the record, it no longer shows why the others were wrong.
        proven = self._pacing.forgotten > 0 and leader.plain()
        glance = not alarmed and (self._pacing.steady or proven)
        review.run(rivals[:1] + ([self._elder] if self._elder else []), glance, proven)
        if review.best.pattern.since != leader.since:
            self._elder = leader if leader != self._elder else None
        if len(review.best.entries) > _ELDER_ENTRIES:
            self._elder = None
        return review

    def _tidy(self) -> tuple[Records, tuple[float, float]]:
        """Sort and bound the record. Return it with the believable range."""
        entries = self.entries
        if (np.diff(entries["time"]) < 0).any():
            entries = entries[np.argsort(entries["time"], kind="stable")]
        low, high = history.believable(entries["value"])
        if entries["weight"].max() > 1:  # Merging has averaged the old extremes away.
            watch = self.state.watch[0]
            low, high = min(low, watch["low"]), max(high, watch["high"])
        grid = make_grid(entries["time"], self.clock)
        keep = history.capacity(len(self.state.trust), grid.reach)
        if len(entries) > keep:
            entries["value"] = np.clip(entries["value"], low, high)
            self._pacing.forgotten += len(entries)
            entries = history.thin(entries, keep, grid.tick, grid.reach * grid.tick)
            self._pacing.forgotten -= len(entries)
            grid = make_grid(entries["time"], self.clock)
        self.grid = grid
        return entries, (low, high)

    def _gather(self, review: Review, fits: list[Fit]) -> Bank:
        bank = new_bank([fit.pattern for fit in fits], review.series, self.grid.tick)
        for place, fit in enumerate(fits):
            copy_learnt(fit.bank, 0, bank, place)
            bank.standings["score"][place] = review.behind(fit.pattern)
        return bank

    def _install(self, bank: Bank, hunches: Hunches, entries: Records, wait: int) -> None:
        trust = np.ones(len(hunches.beliefs))
        record = np.zeros(len(entries) + wait, history.ENTRY)
        record[: len(entries)] = entries
        strong = [root for root, size in self.patterns[0].strengths().items() if size > STRONG]
        cycle = strong[-1] if strong else self.grid.tick
        sectors = min(max(round(cycle / self.grid.tick), 1), _MOST_SECTORS)
        watch = np.zeros(1, mixture.WATCH)
        watch[0] = (len(entries), len(record), -math.inf, math.inf, 0, 0, cycle / sectors, 0, 0)
        visits = np.zeros((len(trust), sectors))
        places = np.floor(entries["time"] / (cycle / sectors) + 1e-6) % sectors
        np.add.at(visits, (entries["series"], places.astype(np.int64)), entries["weight"])
        scratch = np.zeros((3, len(bank.designs), len(trust))), np.zeros((2, len(trust)))
        self.state = Mixture(bank, hunches, record, watch, trust, visits.sum(1), visits, *scratch)

    def dump(self) -> Plain:
        state = self.state
        plain = {
            "patterns": self.patterns,
            "elder": self._elder,
            "grid": astuple(self.grid),
            "pacing": astuple(self._pacing),
            "place": astuple(self._place),
            "watching": len(state.hunches.odds) > 0,
            "wait": len(state.entries) - len(self.entries),
        }
        arrays = {name: getattr(state.bank, name) for name in LEARNT}
        arrays |= {"entries": self.entries, "watch": state.watch, "trust": state.trust}
        arrays |= {"odds": state.hunches.odds, "beliefs": state.hunches.beliefs}
        packed = {name: pack(array) for name, array in arrays.items()}
        return dict(json.loads(json.dumps(plain))) | packed

    def load(self, saved: Plain) -> None:
        """Restore `dump` into a model with as many series."""
        series = len(self.state.trust)
        whole("the number of patterns", len(saved["patterns"]), 1, 8)
        self.patterns = [read_pattern(pattern) for pattern in saved["patterns"]]
        self._elder = saved["elder"] and read_pattern(saved["elder"])
        tick, span, longest, known, calendar = saved["grid"]
        lengths = positive("tick", tick), positive("span", span), positive("longest", longest)
        self.grid = Grid(*lengths, tuple(known), tuple(calendar))
        self._pacing, self._place = Pacing(*saved["pacing"]), Place(*saved["place"])
        count = whole("entries", saved["entries"]["shape"][0], 0, 2 * history.MAX_ENTRIES)
        entries, bank = np.zeros(count, history.ENTRY), new_bank(self.patterns, series, tick)
        unpack_into(entries, saved["entries"])
        hunches = new_hunches(self.grid, series, saved["watching"] and self.grid.short)
        self._install(bank, hunches, entries, whole("wait", saved["wait"], 1, history.MAX_ENTRIES))
        unpack_into(hunches.odds, saved["odds"])
        unpack_into(hunches.beliefs, saved["beliefs"])
        for name in LEARNT:
            unpack_into(getattr(bank, name), saved[name])
        unpack_into(self.state.watch, saved["watch"])
        unpack_into(self.state.trust, saved["trust"])
        if len(self.entries) != count or not np.isin(entries["series"], range(series)).all():
            raise refusal("the saved entries", count, "those of this model's series")


def find_cycles(times: Floats, values: Floats, clock: Clock) -> list[Cycle]:
    """Return the cycles of one series."""
    model = CycleModel(clock)
    series = np.zeros(len(times), np.int64)
    model.observe_many(np.array(times, np.float64), series, np.array(values, np.float64))
    if len(times):
        model.review()
    return model.cycles()


def _retrust(trust: Floats, fit: Fit) -> Floats:
    """Trust a noisier series less. None is trusted more: a run of zeros proves little."""
    series = fit.entries["series"]
    squares = np.bincount(series, np.minimum(fit.surprises**2, 400), len(trust))
    counts = np.bincount(series, minlength=len(trust))
    excess = (squares + 10) / (counts + 10) / 1.2
    return np.clip(trust / excess, 0.01, 1.0)


@cache
def _bound_observe() -> Callable[..., Any]:
    return bind(mixture.observe, CycleModel(Clock()).state, 0.0, 0, 0.0)


@cache
def _bound_forecast() -> Callable[..., Any]:
    table = np.empty((0, 0))
    return bind(mixture.forecast, CycleModel(Clock()).state, np.empty(0), table, table)
