"""The model: what a series may be made of, and how likely each thing is beforehand.

    value of series k at t = centre + shared(t) + own_k(t) + noise

`shared` and `own_k` are sums of Gaussian terms, which come in parts: one trend, and any number of
seasons. A structure lists the parts and gives each term a variance, its size. Each series then has
its own doubt about how much of the structure applies to it, and may start afresh at any time.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

import numpy as np

from dialin.contract import Plain
from dialin.cycles.resolution import Resolution, divides
from dialin.ground.arrays import Floats
from dialin.ground.clock import DAY, HOUR, WEEK
from dialin.validate import positive

Shape = Literal["trend", "smooth", "rough", "workweek"]
OWN, SHARED = 0, 1
_STEPS_A_DAY = (24, 48, 96, 144, 288, 1440)  # A cycle of so many steps is likely to be a day.


class Variant(NamedTuple):
    """One way in which a series may follow a structure: multiples of its own sizes."""

    seasons: float
    drifts: float
    probability: float


@dataclass(frozen=True)
class Prior:
    variants: tuple[Variant, ...] = (
        Variant(0, 0, 0.40),
        Variant(0, 1, 0.05),
        Variant(0.5, 0, 0.25),
        Variant(3, 0, 0.25),
        Variant(1, 1, 0.05),
    )
    changes: float = 0.165
    """Abrupt changes of a lone series while its age grows by a factor of e. Each of a few series
    has two thirds as many, and more than three have no more in all."""
    departures: float = 0.6
    """How many of the series depart from their usual course in any one part of the week or of a
    rough season. A series that is flat wherever it was seen may yet differ in the office hours."""
    least_own: float = 0.35
    """The least own size of a lasting term, over its shared size. Where each phase is always given
    to the same series, the record cannot show that the others would have differed."""
    tries: float = 0.3
    """The share of a phase's values, as many again as so far, that could go to settling a doubt."""
    drift_lifetimes: tuple[float, ...] = (1, 6, 40, 300, 3000)
    """In ticks. The short ones are the dependence between neighbouring values."""
    drift_shares: tuple[float, ...] = (0.01, 0.01, 0.02, 0.05, 0.2)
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
    """The log odds by which a first free season is favoured in forecasts, though not in claims:
    following a false one costs little, and missing a true one much."""
    credit: float = 10.0
    """The log odds that an established season keeps. A chooser that follows a season stops making
    the mistakes that showed it, so the record's support wanes without any evidence against it."""
    sharing_charge: float = 1.0
    """Minus the log odds that a part is shared."""


PRIOR = Prior()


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


@dataclass(frozen=True)
class Part:
    shape: Shape
    period: float = 0.0
    charge: float = 0.0
    """Minus its log prior odds."""
    shared: bool = False
    """Whether the series have such a part in common, besides their own."""
    established: bool = False
    """Whether the evidence for it was once conclusive."""
    sizes: Mapping[str, tuple[float, float]] = field(default_factory=dict)
    """Own and shared sizes by term. A term that is left out has its expected size."""

    def terms(self, resolution: Resolution) -> list[Term]:
        if self.shape == "trend":
            drifts = zip(PRIOR.drift_lifetimes, PRIOR.drift_shares, strict=True)
            return [Term("level", 1.0)] + [
                Term(f"drift {ticks}", share, lifetime=ticks * resolution.tick)
                for ticks, share in drifts
            ]
        if self.shape == "workweek":
            hours = min(24, round(DAY / resolution.tick))
            return [
                Term("weekend", 0.15, weekend=True),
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


@dataclass(frozen=True)
class Structure:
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
        free = self.seasons and self.seasons[0].charge > PRIOR.calendar_charge
        return PRIOR.eagerness if free else 0.0

    @property
    def charge(self) -> float:
        """Minus its log prior odds, sizes apart."""
        return -self.eagerness + sum(
            part.charge + part.shared * PRIOR.sharing_charge - part.established * PRIOR.credit
            for part in self.parts
        )

    def adding(self, *seasons: Part) -> "Structure":
        return replace(self, seasons=(*self.seasons, *seasons))

    def without(self, *seasons: Part) -> "Structure":
        return replace(self, seasons=tuple(part for part in self.seasons if part not in seasons))

    def swapping(self, old: Part, new: Part) -> "Structure":
        trend, *seasons = (new if part is old else part for part in self.parts)
        return Structure(self.noise, trend, tuple(seasons))

    def dump(self) -> Plain:
        parts = [vars(p) | {"sizes": {k: list(v) for k, v in p.sizes.items()}} for p in self.parts]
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


def visited_parts(structure: Structure, resolution: Resolution) -> tuple[float, int]:
    """Return a period, and the number of its parts in which a series may depart from its course."""
    if rough := [season.period for season in structure.seasons if season.shape == "rough"]:
        period = 7 * rough[0] if 7 * rough[0] in rough else rough[0]
        return period, min(_cell_counts(period, resolution)[0], 168)
    return DAY, 6 if resolution.calendar else 1


def size_prior(logs: Floats) -> tuple[Floats, Floats]:
    """Return the log density, and its slope, at the logs of sizes over their expected sizes."""
    precision = PRIOR.size_spread**-2
    below, above = PRIOR.size_tails
    inner = np.clip(logs, -below / precision, above / precision)
    return -precision * inner * (logs - inner / 2), -precision * inner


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
