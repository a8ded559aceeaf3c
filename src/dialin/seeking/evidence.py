"""The measurements as arrays, and what repeats among them show."""

import math
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Generic, NamedTuple, TypeVar

import numpy as np

from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.goals import Limit
from dialin.seeking.outcomes import SKIP, TOO_FAR, Outcome, Reading, as_number, reading_of

T = TypeVar("T")

_COINCIDENCE = 0.03
"""Equal repeats show that there is no noise once noise would give them this rarely."""


class Readings(NamedTuple):
    """One metric's readings, in the order told. Tries too far or skipped have none."""

    tries: Ints
    """Where each is in the history."""
    places: Floats
    efforts: Floats
    """As a share of full effort."""
    values: Floats
    """A number, or the share of trials that passed."""
    trials: Floats
    """0 for a number, 1 for True or False, n for k of n."""

    def where(self, kept: Bools) -> "Readings":
        return Readings._make(column[kept] for column in self)

    def by_place(self) -> tuple[Floats, Ints, Floats]:
        """Return the places in order, the number of readings at each, and their mean."""
        places, groups, counts = np.unique(self.places, return_inverse=True, return_counts=True)
        return places, counts, np.asarray(np.bincount(groups, self.values / counts[groups]), float)


class Evidence:
    """Every try so far. It only grows; a seeker that forgets a try starts another."""

    def __init__(self, metrics: Sequence[str], exact: bool | None = None, earlier: int = 0) -> None:
        self.earlier = earlier
        """How many of the tries are a warm start."""
        self.places: Floats = np.empty(0)
        self.efforts: Floats = np.empty(0)
        self.too_far: Bools = np.empty(0, bool)
        self.skipped: Bools = np.empty(0, bool)
        self._columns = {metric: np.empty((0, 2)) for metric in metrics or ("",)}
        self._stated = exact
        self._first: dict[tuple[float, float], Outcome] = {}
        self._ties: list[int] = []
        self._varies = False
        self._readings: dict[str, Readings] = {}

    def __len__(self) -> int:
        return len(self.places)

    def extend(self, tries: Sequence[tuple[float, float, Outcome]]) -> None:
        """Add (place, share of full effort, checked outcome) for each try."""
        if not tries:
            return
        for index, (place, effort, outcome) in enumerate(tries, start=len(self)):
            if outcome == SKIP:
                continue
            if (place, effort) not in self._first:
                self._first[place, effort] = outcome
            elif self._first[place, effort] == outcome:
                self._ties.append(index)
            else:
                self._varies = True
        places, efforts, outcomes = zip(*tries, strict=True)
        self.places = np.append(self.places, places)
        self.efforts = np.append(self.efforts, efforts)
        self.too_far = np.append(self.too_far, [outcome == TOO_FAR for outcome in outcomes])
        self.skipped = np.append(self.skipped, [outcome == SKIP for outcome in outcomes])
        self._readings = {}
        for metric, column in self._columns.items():
            cells = [
                (math.nan, 0) if isinstance(outcome, str) else _cell(reading_of(outcome, metric))
                for outcome in outcomes
            ]
            self._columns[metric] = np.vstack([column, cells])

    def readings(self, metric: str = "") -> Readings:
        if metric not in self._readings:
            tries = np.flatnonzero(~(self.too_far | self.skipped))
            columns = self.places[tries], self.efforts[tries], *self._columns[metric][tries].T
            self._readings[metric] = Readings(tries, *columns)
        return self._readings[metric]

    @property
    def exact(self) -> bool:
        """Whether there is no noise: the user said so, or repeats gave the same numbers."""
        return self.is_exact(_COINCIDENCE)

    def is_exact(self, coincidence: float) -> bool:
        """The same, where noise would give those numbers with at most this chance."""
        if self._stated is not None:
            return self._stated
        return bool(self._ties) and self.may_be_exact and self._coincidence() <= coincidence

    @property
    def may_be_exact(self) -> bool:
        """Whether a repeat could still show that there is no noise. Pass or fail never does."""
        single = any((column[:, 1] == 1).any() for column in self._columns.values())
        return self._stated is None and not self._varies and not single

    @property
    def skipped_places(self) -> Floats:
        return np.asarray(self.places[self.skipped])

    def passed(self, limits: Sequence[Limit]) -> Bools:
        """Return whether each try met every limit."""
        met = ~(self.too_far | self.skipped)
        for limit in limits:
            readings = self.readings(limit.metric)
            met[readings.tries] &= limit.holds(readings.values)  # type: ignore[arg-type]
        return met

    def unskipped(self, places: Floats) -> Floats:
        """Return those of `places` that can be measured, or all if none can."""
        if not self.skipped.any():
            return places
        measurable = ~np.isin(places, self.skipped_places)
        return places[measurable] if measurable.any() else places

    def runs_within(self, place: float, reach: float) -> float:
        """Count the readings this near a place, a short try as its share of a full one."""
        near = (np.abs(self.places - place) <= reach) & ~self.too_far & ~self.skipped
        return float(self.efforts[near].sum())

    def worth_repeating(self) -> Floats:
        """Return the places at which an equal repeat would be a sign that there is no noise."""
        if not self.may_be_exact:
            return np.empty(0)
        readings = [self.readings(metric) for metric in self._columns]
        return np.asarray(
            readings[0].places[np.min([_tie_chances(each) for each in readings], axis=0) < 1]
        )

    def _coincidence(self) -> float:
        readings = [self.readings(metric) for metric in self._columns]
        tied = np.isin(readings[0].tries, self._ties)
        return min(float(_tie_chances(each)[tied].prod()) for each in readings)


class PerTry(Generic[T]):
    """A computation that runs again only once there are more tries."""

    def __init__(self, evidence: Evidence, compute: Callable[[], T]) -> None:
        self._evidence, self._compute, self._tries = evidence, compute, -1

    def __call__(self) -> T:
        if self._tries != len(self._evidence):
            self._value, self._tries = self._compute(), len(self._evidence)
        return self._value


def _cell(reading: Reading) -> tuple[float, float]:
    trials = reading["trials"] if isinstance(reading, dict) else isinstance(reading, bool)
    return as_number(reading), trials


def _tie_chances(readings: Readings) -> Floats:
    """Return how often noise would repeat each reading: often if it is coarse, or clipped."""
    values, trials = readings.values, readings.trials
    digits = [Decimal(f"{value:.12g}").as_tuple().exponent for value in values[-50:]]
    grain = 10.0 ** max(min(map(int, digits), default=0), -300)
    counted = np.sqrt(np.abs(trials * values.clip(0, 1) * (1 - values.clip(0, 1))))
    steps = np.where(
        trials > 0, counted, np.maximum(np.abs(values) / 5 / grain, 1.4) * (values != 0)
    )
    for extreme in (values.min(), values.max()) if len(set(values)) > 1 else ():
        if np.ptp(readings.places[values == extreme]) > 0:
            steps[values == extreme] = 0
    return np.asarray(1 / np.maximum(steps, 1))
