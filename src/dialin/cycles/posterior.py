"""The posterior under one structure, and the structure that would fit the evidence better."""

import math
from dataclasses import replace
from functools import cache, cached_property
from typing import Any, NamedTuple

import numpy as np

from dialin.compiled import bind
from dialin.contract import Plain, pack, unpack_into
from dialin.cycles import filtering, prior
from dialin.cycles.filtering import FILTER, RESTARTS, STATE, TOTALS, Bank
from dialin.cycles.prior import OWN, SHARED, Part, Structure, Term, Variant
from dialin.cycles.record import ENTRY, Entries
from dialin.cycles.resolution import Resolution
from dialin.cycles.scale import Noise, Scale
from dialin.errors import refusal
from dialin.ground.arrays import Floats
from dialin.validate import positive, whole

_WORTH_A_LOOK = 10  # Ticks. Doubt that is back sooner than this is hardly worth exploring.
_YOUTH = 300  # Ticks that a series counts as having lived before its first value.
_LEAST_SIZE, _MOST_SIZE = 1e-12, 1e6  # As multiples of the noise.
LEARNT = ("totals", "filters", "means", "explained", "cells", "visits")
NO_TRACE = np.empty((0, 3))


class Conditions(NamedTuple):
    """What all structures take as given, so that their scores can be compared."""

    resolution: Resolution
    scale: Scale
    noise: Noise
    start: float

    @property
    def chosen(self) -> bool:
        """Whether there are several series, of which a chooser decides which one is seen."""
        return len(self.noise.series) > 1

    @property
    def shares_trend(self) -> bool:
        """Whether a common trend is taken for granted, as it is of amounts.

        A record that keeps to one series cannot tell that series' drift from a drift of all.
        """
        return self.chosen and math.isnan(self.scale.success)

    def dump(self) -> Plain:
        noise = self.noise
        numbers = [
            self.start,
            noise.period,
            noise.outliers,
            *self.scale,
            *noise.series,
            *noise.profile,
        ]
        fields = [list(field) if isinstance(field, tuple) else field for field in self.resolution]
        return {"resolution": fields, "numbers": pack(np.array(numbers))}

    @staticmethod
    def load(saved: Plain, series: int) -> "Conditions":
        tick, pooled, longest, named, calendar, cells = saved["resolution"]
        named, calendar = (
            tuple(positive("a period", p) for p in some) for some in (named, calendar)
        )
        tick, longest, cells = (
            positive("tick", tick),
            positive("longest", longest),
            whole("cells", cells, 1),
        )
        ends = np.cumsum([3, len(Scale._fields), series])
        numbers = np.zeros(whole("numbers", saved["numbers"]["shape"][0], ends[-1] + 1, 10**4))
        unpack_into(numbers, saved["numbers"])
        first, scale, factors, profile = np.split(numbers, ends)
        start, period, outliers = first.tolist()
        resolution = Resolution(tick, bool(pooled), longest, named, calendar, cells)
        return Conditions(
            resolution, Scale(*scale.tolist()), Noise(factors, profile, period, outliers), start
        )


class State(NamedTuple):
    part: int
    term: Term
    shift: float


class Posterior:
    """A structure's filters, which have seen nothing yet."""

    def __init__(self, structure: Structure, conditions: Conditions) -> None:
        self.structure, self.conditions = structure, conditions
        self.states = _lay_out(structure, conditions.resolution)
        parts, effect = structure.parts, conditions.scale.effect
        self.expected = np.array([effect * state.term.share for state in self.states])
        sizes = np.array(
            [
                parts[state.part].sizes.get(state.term.name, (expected, expected))
                for state, expected in zip(self.states, self.expected.tolist(), strict=True)
            ]
        ).T
        self.level = next(i for i, state in enumerate(self.states) if state.term.name == "level")
        sizes[OWN, self.level] = max(sizes[OWN, self.level], effect)
        self.ratios = np.clip(sizes / structure.noise, _LEAST_SIZE, _MOST_SIZE)
        self.ratios[SHARED] *= [parts[state.part].shared for state in self.states]
        self.ratios[SHARED, self.level] = 0
        if conditions.chosen:
            ticks = np.array([s.term.lifetime for s in self.states]) / conditions.resolution.tick
            least = prior.PRIOR.least_own * self.ratios[SHARED] * np.isinf(ticks)
            self.ratios[OWN] = np.maximum(self.ratios[OWN], least) * (ticks > _WORTH_A_LOOK)
        self.bank = self._new_bank()
        self.anchored = self._anchor() if any(s.shared for s in structure.seasons) else []

    @property
    def score(self) -> float:
        """The log of the structure's prior probability times its likelihood."""
        return float(self.bank.totals["score"][0])

    @property
    def noise(self) -> float:
        return float(self.bank.totals["squares"][0] / self.bank.totals["freedom"][0])

    @property
    def changed(self) -> float:
        """The time of the latest change in any series: when its leading filter began to rise."""
        filters = self.bank.filters
        return float(
            filters["risen"].max(where=filters["weight"] > 0.4, initial=self.conditions.start)
        )

    def seasonal_chance(self, season: Part) -> float:
        """Return the chance that any series has a season, given that the structure allows it."""
        own = self.bank.filters[:-1].reshape(-1, self.bank.totals["slots"][0])
        flat = own["last"] == self.level + 1
        return 1.0 if season.shared else float(1 - (own["weight"] * flat).sum(axis=1).prod())

    def without_trend(self) -> Bank:
        """Return the filters with the centre, the levels and the drifts set to zero."""
        totals, means = self.bank.totals.copy(), self.bank.means.copy()
        totals["centre"] = totals["changes"] = 0
        means[:, [i for i, state in enumerate(self.states) if state.part == 0]] = 0
        return self.bank._replace(totals=totals, means=means)

    def widened(self, conditions: Conditions) -> "Posterior":
        """Return the same for conditions with more series, of which it knows nothing."""
        wider = Posterior(self.structure, conditions)
        for name in LEARNT:
            old, new = getattr(self.bank, name), getattr(wider.bank, name)
            new[: len(old) - 1], new[-1] = old[:-1], old[-1]
        return wider

    def dump(self) -> Plain:
        arrays = {name: pack(getattr(self.bank, name)) for name in LEARNT}
        return {"structure": self.structure.dump(), **arrays}

    @staticmethod
    def load(saved: Plain, conditions: Conditions) -> "Posterior":
        """Restore `dump`. The compiled rules check no index, so this does."""
        posterior = Posterior(Structure.load(saved["structure"]), conditions)
        bank, indices = posterior.bank, ["variant", "first", "last"]
        slots, allowed = bank.totals["slots"][0], set(bank.filters[indices].tolist())
        for name in LEARNT:
            unpack_into(getattr(bank, name), saved[name])
        if bank.totals["slots"][0] != slots or not allowed.issuperset(
            bank.filters[indices].tolist()
        ):
            raise refusal("the saved filters", slots, "those of their structure")
        return posterior

    def _anchor(self) -> list[int]:
        """Let the shared filter hold the busiest series' level and shared seasons. Return them.

        The others then differ from that series. Split between two filters, which take each other
        for independent, the same values would be learnt more slowly.
        """
        bank, level, slots = self.bank, self.level, self.bank.totals["slots"][0]
        bank.sizes[-1, level] = bank.sizes[0, level]
        shared, head = bank.filters[-1], int(self.conditions.scale.busiest) * slots
        shared["first"], shared["last"] = (
            min(shared["first"], level),
            max(shared["last"], level + 1),
        )
        fixed = np.flatnonzero((bank.sizes[-1] > 0) & (bank.states["rate"] == 0)).tolist()
        own = slice(head, head + slots)
        for index in fixed:
            state, sizes = bank.states[index], bank.sizes[bank.filters["variant"][own], index]
            if state["cells"]:
                end = state["offset"] + state["cells"] * (1 + state["weekend"])
                bank.cells[own, state["offset"] : end, filtering.EXPLAINED] = sizes[:, None]
            else:
                bank.explained[own, index, index] = sizes
        return fixed

    def _new_bank(self) -> Bank:
        resolution, scale, noise, start = self.conditions
        states, cells = _describe(self.states, resolution.tick)
        dense, series = int((states["cells"] == 0).sum()), len(noise.series)
        variants = _variants(prior.PRIOR.variants, bool(self.structure.seasons))
        seasonal, drifting = np.array([state.part > 0 for state in self.states]), states["rate"] > 0
        seasons, drifts, weights = np.array(variants).T[:, :, None]
        multiples = np.where(seasonal, seasons, 1) * np.where(drifting, drifts, 1)
        sizes = np.vstack([multiples * self.ratios[OWN], self.ratios[SHARED]])
        spans = [
            (used[0], used[-1] + 1) if len(used := row[:dense].nonzero()[0]) else (0, 0)
            for row in sizes
        ]
        rows = [
            (weight, -math.inf, start, start, 0, 1, variant, *spans[variant])
            for variant, weight in [
                *enumerate(weights[:, 0]),
                *[(0, 0.0)] * RESTARTS,
                (len(variants), 1.0),
            ]
        ]
        slots = len(rows) - 1
        filters = np.array(rows, FILTER)[[*range(slots)] * series + [slots]]
        filters["noise"][:-1:slots] = noise.series
        squares = 2 * self.structure.noise + scale.freedom * scale.within
        origin, count = start - _YOUTH * resolution.tick, len(filters)
        totals = (0, squares, 2 + scale.freedom, scale.centre, scale.low, scale.high, origin)
        visit_period, parts = prior.visited_parts(self.structure, resolution)
        rest = (
            prior.PRIOR.changes * (2 / max(series, 3) if series > 1 else 1),
            noise.period,
            noise.outliers,
            *scale[-2:],
            prior.PRIOR.departures / max(series, 3) * (parts > 1 and series > 1),
            math.inf,
            start,
            visit_period,
            _YOUTH,
            prior.PRIOR.tries,
            bool(resolution.calendar),
            bool(self.structure.seasons),
            self.conditions.chosen,
            slots,
        )
        return Bank(
            np.array([totals + rest], TOTALS),
            states,
            sizes,
            noise.profile,
            filters,
            means=np.zeros((count, dense)),
            explained=np.zeros((count, dense, dense)),
            cells=np.zeros((count, cells, 3)),
            visits=np.zeros((series + 1, 2 * parts)),
            tally=np.zeros((series + 1, len(states), 3)),
            features=np.zeros(len(states)),
            decays=np.zeros((2, dense)),
            places=np.zeros(len(states), np.int64),
            work=np.zeros((slots + 1, 4, len(states))),
        )


class Fit(Posterior):
    """A posterior that has gone through the entries, and noted how well it foresaw each."""

    def __init__(self, structure: Structure, conditions: Conditions, entries: Entries) -> None:
        super().__init__(structure, conditions)
        self.entries, trace = entries, np.empty((len(entries), 3))
        kernels().learn(self.bank, entries, 0, len(entries), trace)
        self.errors, self.variances, self.scores = trace.T
        self.bank.totals["alarm"] = max(16, 2 * np.max(self.surprises[len(entries) // 4 :] ** 2))
        used = self.ratios > 0
        self._logs = np.log(np.where(used, self.ratios * self.noise / self.expected, 1))
        densities = prior.size_prior(self._logs)[0][:, self.bank.states["shift"] == 0]
        self.bank.totals["score"] += densities.sum() - structure.charge

    @property
    def work(self) -> float:
        """What the fit cost, in passes of one entry through the plainest structure."""
        return (len(self.entries) + 300) * (1 + (len(self.bank.decays[0]) / 12) ** 2)

    @property
    def surprises(self) -> Floats:
        return self.errors / np.sqrt(self.variances)

    @cached_property
    def tuning(self) -> tuple[Floats, float]:
        """Factors for the sizes, by one step of Fisher scoring, and the gain in score expected.

        A state with posterior mean m, of whose size s the share g is explained, has
        E[m^2 / s] = g if s is right. The excess is the score of log s, and g^2 / 2 its information.
        """
        states, span = self.bank.states, self.entries["time"][-1] - self.entries["time"][0]
        counts = np.bincount(self.entries["series"], minlength=len(self.bank.tally))[:, None]
        counts[-1] = len(self.entries)
        draws = np.maximum(states["cells"] * (1 + states["weekend"]), 1) * (
            1 + span * states["rate"]
        )
        sums = self.bank.tally * (np.minimum(counts, draws) / np.maximum(counts, 1))[..., None] / 2
        sums[int(self.conditions.scale.busiest), self.anchored] = 0
        terms = np.cumsum(states["shift"] == 0)  # A wave's sine follows its cosine.
        same_term = terms == terms[:, None]
        squares, explained, information = (
            np.array([sums[:-1].sum(axis=0), sums[-1]]).transpose(2, 0, 1) @ same_term
        )
        slope = squares / self.noise - explained + prior.size_prior(self._logs)[1]
        slope[OWN, self.level] *= slope[OWN, self.level] > 0 or self._logs[OWN, self.level] > 0.1
        steps = slope / (information + prior.PRIOR.size_spread**-2)
        factors = np.clip(
            np.where(steps > 0, 1 + steps, np.exp(1.5 * np.minimum(steps, 0))), 0.1, 30
        )
        gain = (slope * np.log(factors) / same_term.sum(axis=0)).sum() / 2
        return factors, float(gain)

    def tuned(self, stride: float = 1.0) -> Structure:
        sizes = (self.ratios * self.noise * self.tuning[0] ** stride).T.tolist()
        named: list[dict[str, tuple[float, float]]] = [{} for _ in self.structure.parts]
        for state, (own, shared) in zip(self.states, sizes, strict=True):
            if own or shared:
                named[state.part][state.term.name] = own or shared, shared or own
        pairs = zip(self.structure.parts, named, strict=True)
        trend, *seasons = (replace(part, sizes=sizes) for part, sizes in pairs)
        # Noise cannot be told from the fastest drift, so it is kept from vanishing into that.
        fastest = self.ratios[:, self.bank.states["rate"].argmax()].max()
        noise = max(
            self.noise * max(fastest / 20 / self.entries["count"].max(), 1),
            1e-7 * self.conditions.scale.variance,
        )
        return Structure(noise, trend, tuple(seasons))

    def frequency(self, season: Part) -> tuple[float, float]:
        """Return a season's frequency after a Gauss-Newton step, and its standard error."""
        place = self.structure.parts.index(season)
        first = next(
            i for i, s in enumerate(self.states) if (s.part, s.term.name) == (place, "wave")
        )
        waves = self.bank.means[:, first : first + 2] * self.bank.filters["weight"][:, None]
        own = waves[:-1].reshape(len(self.conditions.noise.series), -1, 2).sum(axis=1)
        cosine, sine = (own + waves[-1])[self.entries["series"]].T
        times = self.entries["time"]
        angles = 2 * np.pi * (times / season.period % 1)
        # The filter holds the average phase of the past, so it lags by half of the time gone.
        slopes = (sine * np.cos(angles) - cosine * np.sin(angles)) * np.pi * (times - times[0])
        information = slopes @ (slopes / self.variances) + 1e-300
        step = slopes @ (self.errors / self.variances) / information
        reach = 0.25 / (times[-1] - times[0])
        return 1 / season.period + min(max(step, -reach), reach), min(information**-0.5, reach)


class Kernels(NamedTuple):
    learn: Any
    foresee: Any


@cache
def kernels() -> Kernels:
    """Return the compiled rules, bound so that a call skips dispatch."""
    scale = Scale(0.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0)
    bank = Posterior(Structure(1.0), Conditions(Resolution(), scale, Noise(np.ones(1)), 0.0)).bank
    return Kernels(
        bind(filtering.learn, bank, np.zeros(0, ENTRY), 0, 0, NO_TRACE),
        bind(filtering.foresee, bank, np.zeros(0), True, np.zeros((0, 0, 0, 0))),
    )


def _lay_out(structure: Structure, resolution: Resolution) -> list[State]:
    """Order the states so that those of each variant lie together: drifts, level, waves, cells."""
    states = [
        State(place, term, shift)
        for place, part in enumerate(structure.parts)
        for term in part.terms(resolution)
        for shift in ((0.0, -math.pi / 2) if term.period and not term.cells else (0.0,))
    ]

    def rank(state: State) -> tuple[bool, int]:
        fades = state.term.lifetime < math.inf
        return state.term.cells > 0, (0 if fades else 3) if state.part else (1 if fades else 2)

    return sorted(states, key=rank)


def _describe(states: list[State], tick: float) -> tuple[filtering.Table, int]:
    """Return the states as the filters read them, and the number of cells."""
    rows, cells = [], 0
    for part, term, shift in states:
        fleeting = 1 / (1 + term.lifetime / (_WORTH_A_LOOK * tick))
        scaled = part == 0 and term.lifetime < math.inf
        rows.append(
            (
                term.period,
                shift,
                1 / term.lifetime,
                fleeting,
                term.cells,
                cells,
                term.weekend,
                scaled,
            )
        )
        cells += term.cells * (1 + term.weekend)
    return np.array(rows, STATE), cells


@cache
def _variants(variants: tuple[Variant, ...], seasonal: bool) -> list[Variant]:
    """Merge the variants that a structure without seasons does not tell apart."""
    merged: dict[tuple[float, float], float] = {}
    for seasons, drifts, probability in variants:
        key = seasons * seasonal, drifts
        merged[key] = merged.get(key, 0.0) + probability
    return [Variant(*key, probability) for key, probability in merged.items()]
