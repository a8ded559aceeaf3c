"""The work of each step: update a few patterns, and weigh them by how well each has predicted."""

import math
from typing import NamedTuple, cast

import numpy as np

from dialin.compiled import inline_rule, rule
from dialin.cycles.bank import Bank, Records
from dialin.cycles.hunches import Hunches, learn, tilt
from dialin.cycles.kalman import locate, predict_row, swell, update
from dialin.ground.arrays import Floats, Ints

WATCH = np.dtype(
    [
        ("count", "i8"),  # Of entries in use.
        ("earliest", "i8"),  # The count from which an alarm brings a review forward.
        ("low", "f8"),  # The believable range.
        ("high", "f8"),
        ("rise", "f8"),  # Page's cumulative sums of the leader's surprises.
        ("fall", "f8"),
        ("sector", "f8"),  # The length of one of the main cycle's sectors.
        ("alarm", "f8"),  # The sum that raises the alarm.
        ("odds", "f8"),  # Of the hunches together, past which they raise the alarm.
    ]
)
WEIGHT, MEAN, VARIANCE = range(3)
# Typed as NumPy integers, since Numba compiles a callee afresh for each literal.
_SHARED_ROW, _NO_BASELINE = cast(int, np.int64(0)), cast(int, np.int64(-1))
_NEGLIGIBLE = -5.0
_SLACK, _OVERTAKEN = 0.25, 8.0


class Mixture(NamedTuple):
    bank: Bank
    hunches: Hunches
    entries: Records  # A review is due when these are all in use.
    watch: Records  # (1,)
    trust: Floats  # (series,): the usual noise variance over this series' own.
    counts: Floats  # (series,): of the values on record.
    visits: Floats  # (series, sector): the same, by part of the main cycle if that is strong.
    views: Floats  # (WEIGHT | MEAN | VARIANCE, pattern, series), filled by `predict`.
    tilts: Floats  # (2, series): scratch for the hunches' means and variances.


@inline_rule
def _leader(bank: Bank) -> int:
    leader = 0
    for pattern in range(len(bank.standings)):
        if bank.standings[pattern]["score"] > bank.standings[leader]["score"]:
            leader = pattern
    return leader


@inline_rule
def sector(mixture: Mixture, time: float) -> int:
    return int(math.floor(time / mixture.watch[0]["sector"] + 1e-6) % mixture.visits.shape[1])


@rule
def observe(mixture: Mixture, time: float, series: int, value: float) -> bool:
    """Learn from a value. If this returns true, a review must come before the next."""
    bank, watch = mixture.bank, mixture.watch[0]
    entry = mixture.entries[watch["count"]]
    entry["time"], entry["series"], entry["value"], entry["weight"] = time, series, value, 1.0
    watch["count"] += 1
    mixture.counts[series] += 1
    mixture.visits[series, sector(mixture, time)] += 1
    alarmed = not watch["low"] <= value <= watch["high"]
    value = min(max(value, watch["low"]), watch["high"])
    leader = _leader(bank)
    for pattern in range(len(bank.standings)):
        score, surprise, _ = update(bank, pattern, time, series + 1, value, mixture.trust[series])
        bank.standings[pattern]["score"] += score
        if pattern == leader:
            entry["score"] = score
            watch["rise"] = min(max(watch["rise"] + surprise - _SLACK, 0.0), 1e6)
            watch["fall"] = min(max(watch["fall"] - surprise - _SLACK, 0.0), 1e6)
            if len(mixture.hunches.odds):
                alarmed |= learn(mixture.hunches, time, series, surprise) > watch["odds"]
    alarmed |= max(watch["rise"], watch["fall"]) > watch["alarm"]
    alarmed |= bank.standings[leader]["score"] > bank.standings[0]["score"] + _OVERTAKEN
    alarmed &= watch["count"] >= watch["earliest"]
    return bool(alarmed or watch["count"] == len(mixture.entries))


@rule
def predict(mixture: Mixture, time: float) -> None:
    """Fill `views` for a time. Variances leave out what the series share, and the noise."""
    bank, views = mixture.bank, mixture.views
    top = bank.standings[_leader(bank)]["score"]
    total, tilts = 0.0, mixture.tilts
    if len(mixture.hunches.odds):
        tilt(mixture.hunches, time, tilts[0], tilts[1])
    for pattern in range(len(bank.standings)):
        standing = bank.standings[pattern]
        weight = math.exp(standing["score"] - top) if standing["score"] > top + _NEGLIGIBLE else 0.0
        views[WEIGHT, pattern, 0] = weight
        total += weight
        if weight == 0:
            continue
        design, slot, shared = bank.designs[pattern], locate(bank, pattern, time), 0.0
        for row in range(1, views.shape[2] + 1):
            if design["swell"] > 0:
                swell(bank, pattern, row, slot)
            if design["sides"] == 2 and (row == 1 or design["swell"] > 0):
                shared = predict_row(bank, pattern, _SHARED_ROW, slot, time)[0]
            mean, variance = predict_row(bank, pattern, row, slot, time)
            mean += tilts[0, row - 1] * math.sqrt(standing["noise"])
            views[MEAN, pattern, row - 1] = standing["centre"] + shared + mean
            views[VARIANCE, pattern, row - 1] = (variance + tilts[1, row - 1]) * standing["noise"]
    for pattern in range(len(bank.standings)):
        views[WEIGHT, pattern, 0] /= total


@inline_rule
def cycleless(mixture: Mixture) -> float:
    """Return the weight, after `predict`, of the patterns without a cycle."""
    weight = 0.0
    for pattern in range(len(mixture.bank.designs)):
        design = mixture.bank.designs[pattern]
        if design["waves"] == 0 and design["bins"] == 1:
            weight += mixture.views[WEIGHT, pattern, 0]
    return weight


@inline_rule
def blend(views: Floats, series: int, baseline: int) -> tuple[float, float]:
    """Return the mean and variance over patterns of a series, less the mean of `baseline`.

    A baseline of -1 subtracts nothing.
    """
    mean = scatter = 0.0
    for pattern in range(views.shape[1]):
        if views[WEIGHT, pattern, 0] > 0:
            base = views[MEAN, pattern, baseline] if baseline >= 0 else 0.0
            mean += views[WEIGHT, pattern, 0] * (views[MEAN, pattern, series] - base)
    for pattern in range(views.shape[1]):
        if views[WEIGHT, pattern, 0] > 0:
            base = views[MEAN, pattern, baseline] if baseline >= 0 else 0.0
            gap = views[MEAN, pattern, series] - base - mean
            scatter += views[WEIGHT, pattern, 0] * (gap * gap + views[VARIANCE, pattern, series])
    return mean, scatter


@rule
def forecast(mixture: Mixture, times: Floats, means: Floats, deviations: Floats) -> None:
    for index in range(len(times)):
        predict(mixture, times[index])
        for series in range(means.shape[1]):
            mean, variance = blend(mixture.views, series, _NO_BASELINE)
            means[index, series], deviations[index, series] = mean, math.sqrt(variance)


@rule
def observe_many(mixture: Mixture, times: Floats, series: Ints, values: Floats) -> tuple[int, bool]:
    """Observe until a review is due. Return how many values were used, and whether it is."""
    for index in range(len(times)):
        if observe(mixture, times[index], series[index], values[index]):
            return index + 1, True
    return len(times), False
