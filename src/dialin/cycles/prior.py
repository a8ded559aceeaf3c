"""The model: what a series may be made of, and how likely each thing is beforehand.

    value of series k at t = centre + shared(t) + own_k(t) + noise

`shared` and `own_k` are sums of Gaussian terms, which come in parts: one trend, and any number of
seasons. A structure lists the parts and gives each term a variance, its size. Each series then has
its own doubt about how much of the structure applies to it, and may start afresh at any time.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from dialin.contract import Plain
from dialin.cycles.resolution import Resolution, divides
from dialin.ground.arrays import Floats
from dialin.ground.clock import DAY, HOUR, WEEK
from dialin.validate import positive

Shape = Literal["trend", "batched", "restless", "smooth", "rough", "weekend", "workweek"]
"""A `batched` trend also has a jolt at each tick. Two shapes only test claims: a `restless`
trend, under which every series has every drift and jolt and a new level each day, and a `weekend`
that is a week of levels alone."""
OWN, SHARED = 0, 1
_PARTS_OF_A_DAY = 12  # Fine enough that one look does not rule out a lunchtime.
_STEPS_A_DAY = (24, 48, 96, 144, 288, 1440)  # A cycle of so many steps is likely to be a day.


class Variant(NamedTuple):
    """One way in which a series may follow a structure: multiples of its own sizes."""

    seasons: float
    drifts: float
    probability: float
    detail: float = 1.0
    """A further multiple for all of a season but its main wave."""


@dataclass(frozen=True)
class Prior:
    variants: tuple[Variant, ...] = (
        Variant(0, 0, 0.28),
        Variant(0, 1, 0.01),
        Variant(1, 0, 0.3, detail=0.05),
        Variant(2, 0, 0.39),
        Variant(2, 1, 0.02),
    )
    lone_variants: tuple[Variant, ...] = (
        Variant(0, 0, 0.40),
        Variant(0, 1, 0.10),
        Variant(1, 0, 0.35),
        Variant(1, 1, 0.15),
    )
    """A lone series has sizes of its own, and its doubt of a drift costs no exploration."""
    changes: float = 0.6
    lone_changes: float = 0.18
    """Abrupt changes while the age grows by a factor of e: of three or more series together, and of
    a lone one."""
    returns: float = 1.4
    lone_returns: float = 0.8
    """The rate at which a change that has shown itself passes again, while it ages by e."""
    unseen_width: float = 1.5
    """A change that has yet to show has the variance of a level plus twice the noise's, up to so
    many levels'."""
    rise: float = 3.0
    """The square of the rise that each series is watched for, in variances of a level."""
    departures: float = 0.08
    """How many of the series depart from their usual course in any one phase of the day or of a
    rough season. A series that is flat wherever it was seen may yet differ in the office hours."""
    day_departures: float = 0.05
    """The same for any one day of the week."""
    departure_width: float = 28.0
    """What a departure's variance gains where values are precise: a few precise means say little
    of how far apart means can be."""
    least_own: float = 0.35
    """The least own size of a lasting term, over its shared size. Where each phase is always given
    to the same series, the record cannot show that the others would have differed."""
    least_cells: float = 0.3
    """The same for the cells of the first and the expected seasons, over their expected size: a
    shared drift may stand in for the shape that is seen."""
    own_drift: float = 50
    """The shortest own drift, in ticks, of series that share a trend. A record of one series at a
    time cannot tell whose a shorter one is."""
    drift_lifetimes: tuple[float, ...] = (2.5, 9, 40, 300, 3000)
    """In ticks. The short ones are the dependence between neighbouring values."""
    drift_shares: tuple[float, ...] = (0.01, 0.01, 0.02, 0.05, 0.2)
    jolt_lifetime: float = 0.2
    """In ticks: it moves all the values of one batch, and is gone by the next."""
    jolt_share: float = 0.01
    fading_turns: float = 12
    """The lifetime of the part of a season that changes, in its periods."""
    size_spread: float = 2.0
    """The standard deviation of a size's logarithm near the expected size,"""
    size_tails: tuple[float, float] = (0.2, 0.4)
    """and the rates at which its density falls far below and far above."""
    named_charge: float = 0.0
    calendar_charge: float = 0.4
    free_charge: float = 0.7
    """Minus the log odds of a season at a whole period, and again at a fractional one."""
    off_calendar_charge: float = 2.7
    """What a free period costs in addition where times are datetimes."""
    eagerness: float = 2.0
    """The log odds by which a free season is favoured in forecasts, though not in claims:
    following a false one costs little, and missing a true one much."""
    calendar_eagerness: float = 1.5
    """The same for the expected seasons together."""
    credit: float = 10.0
    """The log odds that an established season keeps. A chooser that follows a season stops making
    the mistakes that showed it, so the record's support wanes without any evidence against it."""
    upkeep: float = 0.05
    """The share of a structure's explanatory power that each free season but the first must add.
    No model is quite right, so a long record has endless faint periods, which only add doubt."""
    sharing_charge: float = 1.0
    """Minus the log odds that a part is shared."""


PRIOR = Prior()


class Reach(NamedTuple):
    """On what share of later times a look at each kind of term bears, while the term lasts."""

    wave: float = 0.14
    drift: float = 0.1
    cell: float = 0.7
    """One of n cells bears on this times n ** -0.8: more than 1 / n, as it hints at the next."""
    change: float = 0.15
    """As a multiple of the time that the doubt took to grow, after which it would be back."""
    unseen: float = 6.0
    """The same for a change that has yet to show. The series share it, and so share the looks."""
    brief: float = 30.0
    """The lifetime, in ticks, below which a term is more noise than something to look into."""

    def of(self, term: "Term") -> float:
        if term.cells:
            return self.of_cell(term.cells)
        if term.lifetime < math.inf:
            return self.drift
        return self.wave if term.period or term.weekend else 1.0

    def of_cell(self, cells: int) -> float:
        return float(self.cell * cells**-0.8)


REACH = Reach()


class Term(NamedTuple):
    """A constant, a sinusoid of unknown phase, or a value for each cell of a period."""

    name: str
    share: float
    """Its expected size, as a share of the square of a typical effect."""
    period: float = 0.0
    cells: int = 0
    lifetime: float = math.inf
    """It reverts to zero over this time, as an Ornstein-Uhlenbeck process."""
    weekend: bool = False
    """Whether it tells weekends from workdays."""


class Part(NamedTuple):
    shape: Shape
    period: float = 0.0
    charge: float = 0.0
    """Minus its log prior odds."""
    shared: bool = False
    """Whether the series have such a part in common, besides their own."""
    established: bool = False
    """Whether the evidence for it was once conclusive."""
    sizes: Mapping[str, tuple[float, float]] = {}
    """Own and shared sizes by term. A term that is left out has its expected size."""

    @property
    def free(self) -> bool:
        """Whether it was found, and not expected."""
        return self.charge > PRIOR.calendar_charge

    def terms(self, resolution: Resolution) -> list[Term]:
        if not self.period:
            drifts = zip(PRIOR.drift_lifetimes, PRIOR.drift_shares, strict=True)
            jolt = Term("jolt", PRIOR.jolt_share, lifetime=PRIOR.jolt_lifetime * resolution.tick)
            jolts = [] if self.shape == "trend" else [jolt]
            if self.shape == "restless" and DAY in resolution.calendar:
                jolts.append(Term("today", PRIOR.jolt_share, WEEK, 7, DAY))
            return [Term("level", 1.0), *jolts] + [
                Term(f"drift {ticks}", share, lifetime=ticks * resolution.tick)
                for ticks, share in drifts
            ]
        levels = [Term("weekend", 0.15, weekend=True), Term("days", 0.03, WEEK, 7)]
        if self.shape == "weekend":
            return levels
        if self.shape == "workweek":
            hours = min(24, round(DAY / resolution.tick))
            return [
                *levels,
                Term("wave", 0.15, DAY, weekend=True),
                Term("cells", 0.1, DAY, hours, weekend=True),
            ]
        period, lifetime = self.period, PRIOR.fading_turns * self.period
        fading_wave = Term("fading wave", 0.01, period, 0, lifetime)
        if self.shape == "smooth":
            return [Term("wave", 0.5, period), fading_wave]
        whole = divides(resolution.tick, period)
        coarse, fine = _cell_counts(period, resolution)
        harmonics = [n for n in (2, 3) if period >= 5 * n * resolution.tick]
        return [
            Term("wave", 0.3, period),
            *(Term(f"harmonic {n}", 0.4 / n**2, period / n) for n in harmonics),
            Term("cells", 0.2, period, coarse),
            Term("fading cells", 0.01, period, coarse, lifetime) if whole else fading_wave,
            *([Term("fine cells", 0.02, period, fine)] if fine > coarse else []),
        ]


class Structure(NamedTuple):
    noise: float
    """The variance of one value about its mean, as last estimated."""
    trend: Part = Part("trend")
    seasons: tuple[Part, ...] = ()

    @property
    def parts(self) -> tuple[Part, ...]:
        return self.trend, *self.seasons

    @property
    def outline(self) -> tuple[bool, frozenset[tuple[Shape, str, bool]]]:
        """What it has in common with the structures that differ from it only by tuning."""
        seasons = frozenset(
            (part.shape, f"{part.period:.3g}", part.shared) for part in self.seasons
        )
        return self.trend.shared, seasons

    @property
    def eagerness(self) -> float:
        return PRIOR.eagerness * self.free_seasons + PRIOR.calendar_eagerness * (
            len(self.seasons) > self.free_seasons
        )

    @property
    def free_seasons(self) -> int:
        return sum(season.free for season in self.seasons)

    @property
    def charge(self) -> float:
        """Minus its log prior odds, sizes and upkeep apart."""
        return -self.eagerness + sum(
            part.charge + part.shared * PRIOR.sharing_charge - part.established * PRIOR.credit
            for part in self.parts
        )

    def adding(self, *seasons: Part) -> "Structure":
        return self._replace(seasons=(*self.seasons, *seasons))

    def without(self, *seasons: Part) -> "Structure":
        return self._replace(seasons=tuple(part for part in self.seasons if part not in seasons))

    def swapping(self, old: Part, new: Part) -> "Structure":
        trend, *seasons = (new if part is old else part for part in self.parts)
        return self._replace(trend=trend, seasons=tuple(seasons))

    def dump(self) -> Plain:
        parts = [
            p._asdict() | {"sizes": {k: list(v) for k, v in p.sizes.items()}} for p in self.parts
        ]
        return {"noise": self.noise, "parts": parts}

    @staticmethod
    def load(saved: Plain) -> "Structure":
        trend, *seasons = (Part(**part) for part in saved["parts"])
        for season in seasons:
            positive("a period", season.period)
        return Structure(positive("the noise", saved["noise"]), trend, tuple(seasons))


def charge_for(period: float, resolution: Resolution) -> float:
    """Return minus the log prior odds of a season with exactly this period."""
    if period in resolution.named:
        return PRIOR.named_charge
    if period in resolution.calendar:
        return PRIOR.calendar_charge
    return charge_within(resolution.tick / period, resolution)


def charge_within(width: float, resolution: Resolution) -> float:
    """Return the same for a range of free periods of this relative width: they are log-uniform."""
    whole_range = math.log(max(resolution.longest / resolution.tick, 3))
    off_calendar = PRIOR.off_calendar_charge if resolution.calendar else 0.0
    return PRIOR.free_charge + off_calendar + math.log(whole_range / min(width, 1))


def expected_seasons(resolution: Resolution, held: Sequence[Part]) -> list[Part]:
    """Return the seasons that are plausible before any evidence, given those that are `held`."""
    hourly = DAY in resolution.calendar
    seasons = [Part("rough", period, PRIOR.named_charge) for period in resolution.named]
    seasons += [
        Part("workweek" if hourly and period == WEEK else "rough", period, PRIOR.calendar_charge)
        for period in resolution.calendar
        if period not in resolution.named
    ]
    return seasons + [
        Part("rough", 7 * day.period, PRIOR.calendar_charge, day.shared)
        for day in held
        if not resolution.calendar and day.shape == "rough"
        if day.period / resolution.tick in _STEPS_A_DAY and 7 * day.period <= resolution.longest
    ]


def departure_parts(parts: Sequence[Part], resolution: Resolution) -> tuple[float, int]:
    """Return a period, and the number of its parts in which a series may leave its course."""
    if DAY in resolution.calendar:
        return DAY, _PARTS_OF_A_DAY
    if rough := [part.period for part in parts if part.shape == "rough"]:
        period = 7 * rough[0] if 7 * rough[0] in rough else rough[0]
        return period, min(_cell_counts(period, resolution)[0], 168)
    return DAY, _PARTS_OF_A_DAY if resolution.calendar else 1


def size_prior(logs: Floats) -> tuple[float, Floats]:
    """Return the joint log density, and its slopes, at logs of sizes over their expectations."""
    precision = PRIOR.size_spread**-2
    below, above = PRIOR.size_tails
    inner = np.minimum(np.maximum(logs, -below / precision), above / precision)
    return -precision * float(np.vdot(inner, logs - inner / 2)), -precision * inner


def _cell_counts(period: float, resolution: Resolution) -> tuple[int, int]:
    """Return how many cells a rough season has, and how many for its finer detail."""
    ticks = max(round(period / resolution.tick), 1)
    if period in resolution.calendar and resolution.tick < HOUR:
        return round(period / HOUR), min(ticks, 96)
    if not divides(resolution.tick, period):
        return min(ticks, 48), 0
    if ticks <= 200:
        return ticks, 0
    coarse = next((count for count in range(168, 47, -1) if ticks % count == 0), 168)
    return coarse, min(ticks, resolution.most_cells)
