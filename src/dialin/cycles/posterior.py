"""The posterior under one structure: its bank of filters, set up, saved and restored."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dialin.compiled import bind
from dialin.contract import Plain, pack, unpack_into
from dialin.cycles import filtering, prior
from dialin.cycles.bank import DAYS, EXPLAINED, TOTALS, WORK_ROWS, Bank
from dialin.cycles.layout import lay_out
from dialin.cycles.prior import OWN, SHARED, Part, Structure
from dialin.cycles.record import ENTRY
from dialin.cycles.resolution import Resolution
from dialin.cycles.scale import Noise, Scale
from dialin.errors import refusal
from dialin.ground.arrays import Ints
from dialin.ground.clock import WEEK
from dialin.validate import positive, whole

_YOUTH = 300  # Ticks that a series counts as having lived before its first value.
_LEAST_SIZE, _MOST_SIZE = 1e-12, 1e6  # As multiples of the noise.
LEARNT = ("totals", "filters", "moments", "cells", "departures")
NO_TRACE, NO_TALLY = np.empty((0, 0)), np.empty((1, 0, 0))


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
            *noise.skews,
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
        ends = np.cumsum([3, len(Scale._fields), series, series])
        numbers = np.zeros(whole("numbers", saved["numbers"]["shape"][0], ends[-1] + 1, 10**4))
        unpack_into(numbers, saved["numbers"])
        first, scale, factors, skews, profile = np.split(numbers, ends)
        start, period, outliers = first.tolist()
        resolution = Resolution(tick, bool(pooled), longest, named, calendar, cells)
        return Conditions(
            resolution,
            Scale(*scale.tolist()),
            Noise(factors, skews, profile, period, outliers),
            start,
        )


class Posterior:
    """A structure's filters, which have seen nothing yet."""

    def __init__(self, structure: Structure, conditions: Conditions) -> None:
        self.structure, self.conditions = structure, conditions
        self.layout = layout = lay_out(structure, conditions.resolution, conditions.chosen)
        parts, effect = structure.parts, conditions.scale.effect
        self.expected = effect * layout.shares
        sizes = np.array(
            [
                parts[place].sizes.get(term.name) or (effect * term.share,) * 2
                for place, term in layout.terms
            ]
        ).T
        ratios = np.minimum(np.maximum(sizes / structure.noise, _LEAST_SIZE), _MOST_SIZE)
        self.ratios = ratios = ratios * layout.used
        """Own and shared sizes by term, as multiples of the noise."""
        self.least = np.maximum(
            layout.least_of_expected * self.expected / structure.noise,
            layout.least_of_shared * ratios[SHARED],
        )
        ratios[OWN] = np.minimum(np.maximum(ratios[OWN], self.least), _MOST_SIZE)
        self.bank = self._new_bank()
        self.anchored = self._anchor() if any(s.shared for s in structure.seasons) else ()

    @property
    def score(self) -> float:
        """The log of the structure's prior probability times its likelihood."""
        return float(self.bank.totals["score"][0])

    @property
    def periods(self) -> list[float]:
        return [season.period for season in self.structure.seasons]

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
        flat = own["last"] == self.layout.first_state[self.layout.level] + 1
        return 1.0 if season.shared else float(1 - (own["weight"] * flat).sum(axis=1).prod())

    def without_trend(self) -> Bank:
        """Return the filters with the centre, the levels and the drifts set to zero."""
        totals, moments = self.bank.totals.copy(), self.bank.moments.copy()
        totals["centre"] = totals["changes"] = 0
        moments[:, -1] *= self.bank.states["seasonal"][: self.layout.dense]
        return self.bank._replace(totals=totals, moments=moments)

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

    def _anchor(self) -> Ints:
        """Let the shared filter hold the busiest series' level and shared seasons.

        The others then differ from that series. Split between two filters, which take each other
        for independent, the same values would be learnt more slowly. Return the terms.
        """
        bank, layout = self.bank, self.layout
        level, slots = int(layout.first_state[layout.level]), len(layout.filters) - 1
        bank.sizes[-1, level] = bank.sizes[0, level]
        shared, head = bank.filters[-1], int(self.conditions.scale.busiest) * slots
        shared["first"], shared["last"] = (
            min(shared["first"], level),
            max(shared["last"], level + 1),
        )
        fixed = np.flatnonzero((bank.sizes[-1] > 0) & (bank.states["rate"] == 0))
        own, sizes = slice(head, head + slots), bank.sizes[layout.filters["variant"][:-1]]
        dense = fixed[fixed < layout.dense]
        bank.moments[own, dense, dense] = sizes[:, dense]
        for index in fixed[len(dense) :]:
            start = int(bank.states["offset"][index])
            cells = slice(start, start + layout.draws[layout.term_of[index]])
            bank.cells[own, cells, EXPLAINED] = sizes[:, index, None]
        return np.asarray(layout.term_of[fixed])

    def _new_bank(self) -> Bank:
        (resolution, scale, noise, start), layout = self.conditions, self.layout
        series, slots, beliefs = len(noise.series), len(layout.filters) - 1, prior.PRIOR
        filters = layout.filters.take([*range(slots)] * series + [slots])
        filters["noise"][:-1:slots] = noise.series
        # The failures of a 0/1 value are no outages: its successes do not show its rate.
        filters["skew"][:-1:slots] = noise.skews * math.isnan(scale.success)
        filters["risen"] = filters["time"] = start
        sharing = max(series, 3)
        by_phase = beliefs.departures / sharing * (min(layout.departure_parts, series) > 1)
        by_day = beliefs.day_departures / sharing * (series > 1 and WEEK in resolution.calendar)
        totals = {
            "score": 0,
            "squares": 2 * self.structure.noise + scale.freedom * scale.within,
            "freedom": 2 + scale.freedom,
            "centre": scale.centre,
            "low": scale.low,
            "high": scale.high,
            "origin": start - _YOUTH * resolution.tick,
            "noise_period": noise.period,
            "outliers": noise.outliers,
            "failure": scale.failure,
            "success": scale.success,
            "alarm": math.inf,
            "changed": start,
            "level": self.ratios[OWN, layout.level],
            "changes": beliefs.changes / sharing if series > 1 else beliefs.lone_changes,
            "change_reach": prior.REACH.change,
            "returns": beliefs.returns if series > 1 else beliefs.lone_returns,
            "unseen_reach": prior.REACH.unseen / sharing,
            "unseen_width": beliefs.unseen_width,
            "rise": beliefs.rise * self.ratios[OWN, layout.level],
            "departure_period": layout.departure_period,
            "departure_width": beliefs.departure_width,
            "departures": (by_phase, by_day),
            "departure_reach": (prior.REACH.of_cell(layout.departure_parts), 1 / DAYS),
            "weekends": bool(resolution.calendar),
            "seasonal": bool(self.structure.seasons),
            "chosen": series > 1,
            "slots": slots,
        }
        return Bank(
            np.array([tuple(totals.values())], TOTALS),
            layout.states.copy(),
            layout.multiples * self.ratios[layout.sides, layout.term_of],
            noise.profile,
            filters,
            moments=np.zeros((len(filters), layout.dense + 1, layout.dense)),
            cells=np.zeros((len(filters), layout.cells, 3)),
            departures=np.zeros((series + 1, DAYS + 2 * layout.departure_parts, 3)),
            work=np.zeros((slots + 1, WORK_ROWS, len(layout.states))),
        )


class Kernels(NamedTuple):
    learn: Any
    foresee: Any


@cache
def kernels() -> Kernels:
    """Return the compiled rules, bound so that a call skips dispatch."""
    scale = Scale(0.0, 1.0, 1.0, 0.0, 0.0, 0.0, 0.0)
    bank = Posterior(Structure(1.0), Conditions(Resolution(), scale, Noise.even(1), 0.0)).bank
    return Kernels(
        bind(filtering.learn, bank, np.zeros(0, ENTRY), 0, 0, NO_TRACE, NO_TALLY),
        bind(filtering.foresee, bank, np.zeros(0), np.zeros((0, 0, 0, 0)), 0),
    )
