"""The scale of the values: their centre, a typical effect, and who is noisy when.

All of it moves with the unit and the zero of the values, so nothing else depends on those.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from dialin.cycles.record import Entries, Record
from dialin.cycles.resolution import divides
from dialin.ground.arrays import Floats, Ints

_EFFECT_OF_VARIANCE, _EFFECT_OF_ROOM = 0.2, 0.6
_MOST_PHASES = 168
_FAR = 3.5  # Deviations
_MOST_FREEDOM = 50  # The spread within entries only guides the noise: entries may differ by more.


class Scale(NamedTuple):
    centre: float
    effect: float
    """The square of a typical difference between means."""
    variance: float
    """Of one value, with nothing explained."""
    within: float
    """Of one value about the mean of its entry,"""
    freedom: float
    """and the degrees of freedom that this is worth."""
    low: float
    high: float
    """The believable range."""
    busiest: float = 0
    """The series with many values and, above all, little noise."""
    failure: float = math.nan
    success: float = math.nan
    """The two values, if single values take no others."""


class Noise(NamedTuple):
    """The noise variance of series k at a phase goes as series[k] * profile[phase] ** 2."""

    series: Floats
    skews: Floats
    """The skewness of each series' single values: outages make it negative, jackpots positive."""
    profile: Floats = np.ones(1)
    period: float = 1.0
    outliers: float = 0.0
    """The density of a lone far error against that of none. It says nothing for any filter."""

    @staticmethod
    def even(series: int) -> "Noise":
        return Noise(np.ones(series), np.zeros(series))

    def at(self, times: Floats) -> Floats:
        """Return the profile's factor on the variance."""
        return self.profile[cell_of(times, self.period, len(self.profile))] ** 2

    def widened(self) -> "Noise":
        return self._replace(series=np.append(self.series, 1.0), skews=np.append(self.skews, 0.0))

    def resembles(self, other: "Noise") -> bool:
        if (self.period, len(self.profile)) != (other.period, len(other.profile)):
            return False
        ratios = np.append(self.series / other.series, (self.profile / other.profile) ** 2)
        alike = abs(np.log(ratios)).max() < 0.3 and abs(self.skews - other.skews).max() < 1
        return bool(alike and self.outliers <= 3 * other.outliers)


def measure(record: Record, entries: Entries, factors: Floats) -> Scale:
    """`factors` are those of the series' noise."""
    low, high = record.believable()
    values, counts, series = (
        np.clip(entries["mean"], low, high),
        entries["count"],
        entries["series"],
    )
    totals, mean = np.bincount(series, counts), np.average(values, weights=counts)
    offsets = np.bincount(series, counts * (values - mean))[totals > 0] / totals[totals > 0]
    between, squares = counts @ (values - mean) ** 2, entries["squares"].sum()
    freedom = entries["freedom"].sum()
    within = squares / freedom if freedom else 0.0
    variance = (between + squares) / max(freedom + len(values) - 1, 1)
    extremes = record.extremes
    lowest = extremes.lowest if extremes.lowest >= low else extremes.low
    highest = extremes.highest if extremes.highest <= high else extremes.high
    if not variance > 1e-290 or lowest == highest:
        return Scale(mean, _EFFECT_OF_VARIANCE, 1.0, 0.0, 0.0, low, high)
    # Where most values lie at one end, as clicks do, means differ by far less than values do.
    room = _EFFECT_OF_ROOM * min(abs(mean - lowest), abs(highest - mean))
    effect = min(room**2, _EFFECT_OF_VARIANCE * (between / counts.sum() + within))
    singles = values[(counts == 1) & (values == entries["mean"])]
    two_valued = counts.sum() >= 8 and ((singles == lowest) | (singles == highest)).all()
    # Good choices make the values alike, but the series' means still show how far things differ.
    known = totals[totals > 0] >= (10 if two_valued else 1)
    inner = (between - totals[totals > 0] @ offsets**2 + squares) / max(
        freedom + len(values) - len(offsets), 1
    )
    apart = offsets[known].var() - np.mean(inner / totals[totals > 0][known]) if known.any() else 0
    effect, freedom = (
        max(effect, apart, 1e-9 * variance),
        min(freedom, _MOST_FREEDOM) if within else 0.0,
    )
    # A series that was given up after a few bad values must not drag the centre down with it.
    centre = mean + np.average(offsets, weights=1 / (effect + inner / totals[totals > 0]))
    busiest = float((np.sqrt(totals) / factors[: len(totals)]).argmax())
    scale = Scale(centre, effect, variance, within, freedom, low, high, busiest)
    return scale._replace(failure=lowest, success=highest) if two_valued else scale


def estimate_noise(
    before: Noise, entries: Entries, surprises: Floats, periods: Sequence[float], tick: float
) -> Noise:
    """Learn the noise from standardised errors that were made under `before`.

    `periods` are those of the sure seasons, the strongest first.
    """
    series = entries["series"]
    squares = surprises**2 / (np.mean(surprises**2) or 1)
    # Rare large values may be yet to come, so a series proves quiet only slowly.
    patience = 3 * max(np.mean(squares**2), 3)
    squares *= before.series[series]
    # A lone far error may be the first sight of a season, so it takes two to call a series noisy.
    order = np.lexsort((squares, series))
    top = np.flatnonzero(np.diff(series[order], append=-1))
    second = np.where(series[order[top - 1]] == series[order[top]], squares[order[top - 1]], 0)
    squares[order[top]] = np.minimum(
        squares[order[top]], np.maximum(second, 20 * np.median(squares))
    )
    counts = np.bincount(series, minlength=len(before.series))
    sums = np.bincount(series, squares, len(counts))
    usual = np.median((sums / np.maximum(counts, 1))[series]) or 1.0
    doubt = np.where(sums > usual * counts, 4, patience)
    factors = np.clip((sums / usual + doubt) / (counts + doubt), 1e-4, 1e6)
    far = abs(surprises[abs(surprises) > _FAR])
    outliers = (
        max(len(far) - 1, 0.01) / (len(surprises) + 20) * 1.25 / np.append(far, 2 * _FAR).mean()
    )
    plain = Noise(factors, _skews(entries, surprises, len(counts)), outliers=float(outliers))
    return plain._replace(**_profile(entries, periods, tick)) if periods else plain


def _skews(entries: Entries, surprises: Floats, size: int) -> Floats:
    """Return the skewness of single values by series, less what chance would give a normal one."""
    series, shares = entries["series"], entries["count"] ** -0.5  # A mean is the less skewed.
    variances = np.bincount(series, surprises**2, size) / np.maximum(
        np.bincount(series, None, size), 1
    )
    weights = np.bincount(series, shares**2, size) + 1e-9
    skews = np.bincount(series, surprises**3 * shares, size) / (weights * variances**1.5 + 1e-300)
    return np.asarray(skews * np.maximum(1 - 24 / (weights * skews**2 + 1e-9), 0))


def _profile(entries: Entries, periods: Sequence[float], tick: float) -> dict[str, Any]:
    """Return how the values' spread about their phase's mean varies over a period.

    A fit's errors would not serve: drifts scale with the profile, so its faults would feed on it.
    """
    longest = max(period for period in periods if divides(periods[0], period))
    phases = min(max(round(longest / tick), 1), _MOST_PHASES)
    cells, counts = cell_of(entries["time"], longest, phases), entries["count"]
    groups = cells + phases * entries["series"]
    totals = np.bincount(groups, counts)[groups]
    misses = entries["mean"] - np.bincount(groups, counts * entries["mean"])[groups] / totals
    if not (seen := totals > counts).any():
        return {}
    squares = (misses**2 * counts * totals)[seen] / (totals - counts)[seen]
    cells, series, profile = cells[seen], entries["series"][seen], np.ones(phases)
    squares *= np.bincount(series)[series] / (np.bincount(series, squares)[series] + 1e-300)
    squares = np.minimum(
        squares, np.partition(squares, -min(len(squares), 2))[-min(len(squares), 2)]
    )
    for period in sorted(period for period in periods if divides(period, longest)):
        if phases % (turns := round(longest / period)) == 0:
            group = phases // turns
            profile *= np.tile(_shrunk(squares / profile[cells], cells % group, group), turns)
    if profile.min() == profile.max():
        return {}
    return {"profile": np.sqrt(profile / profile[cells].mean()), "period": longest}


def cell_of(times: Floats, period: float, cells: int) -> Ints:
    return ((times / period + 1e-9) % 1 * cells).astype(np.int64)


def _shrunk(squares: Floats, groups: Ints, size: int) -> Floats:
    """Return each group's mean over the mean of all, shrunk by what chance would explain."""
    ratios, counts = squares / (squares.mean() or 1), np.bincount(groups, minlength=size)
    means = np.bincount(groups, ratios, size) / np.maximum(counts, 1)
    within = np.sum((ratios - means[groups]) ** 2) / max(len(ratios) - size, 1)
    between = (counts @ (means - 1) ** 2 - 1.5 * size * within) / len(ratios)
    if between <= 0:
        return np.ones(size)
    doubt = max(float(within / (1 + between) / between), 4)
    return np.asarray((counts * means + doubt) / (counts + doubt))
