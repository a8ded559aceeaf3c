"""Inference under one structure: a bank of Kalman filters, compiled.

Each series has a filter for each variant, and two more that started afresh at some past time. One
last filter holds what the series share. Within a filter, level, drifts and waves have a full
covariance; cells are independent of them and of each other, so a step costs the same for any
period. Own and shared filters are kept independent too, as in assumed density filtering.

Where series are `chosen`, one that looks poor is not seen again, so its doubts must outlast a bad
day: errors have heavier tails, a far one leaves its cell in doubt, and a restart keeps its shape.

Variances are multiples of the noise variance, whose estimate runs along. A filter stores the prior
covariance less the posterior one, which is zero at first and only decays as time passes.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dialin.compiled import inline_rule, rule
from dialin.ground.arrays import Floats, Ints
from dialin.ground.clock import DAY, WEEK

Table = NDArray[Any]
SURPRISE, CHANGE = 1, 2
RESTARTS = 2
STATE = np.dtype(
    [
        *((name, "f8") for name in ("period", "shift", "rate", "fleeting")),
        *((name, "i8") for name in ("cells", "offset", "weekend", "scaled")),
    ]
)
FILTER = np.dtype(
    [
        *((name, "f8") for name in ("weight", "born", "risen", "time", "unborn", "noise")),
        *((name, "i8") for name in ("variant", "first", "last")),
    ]
)
TOTALS = np.dtype(
    [
        *((name, "f8") for name in ("score", "squares", "freedom", "centre", "low", "high")),
        *((name, "f8") for name in ("origin", "changes", "noise_period", "outliers")),
        *((name, "f8") for name in ("failure", "success", "departures", "alarm", "changed")),
        *((name, "f8") for name in ("visit_period", "values", "tries")),
        *((name, "i8") for name in ("weekends", "seasonal", "chosen", "slots")),
    ]
)
_LEAST_WEIGHT, _NEGLIGIBLE = 1e-7, 1e-6
_FAR = 3.0  # Deviations
_DEPARTURE = 3.0  # A few precise means say little of how far apart means can be.
_WORKDAY = -0.4  # Against 1 for a day of the weekend, so that a week sums to zero.
_MEAN, EXPLAINED, _STAMP = range(3)
_DECAY, _GAIN, _RESULT, _CELL = range(4)


class Bank(NamedTuple):
    totals: Table
    states: Table  # Those with a full covariance, then one for each table of cells.
    sizes: Floats  # (variant, state); the last variant is the shared filter's.
    profile: Floats  # How the noise and the drifts scale over one period.
    filters: Table  # `slots` for each series, whose first holds the series' time and noise.
    means: Floats  # (filter, state)
    explained: Floats  # (filter, state, state)
    cells: Floats  # (filter, cell, 3)
    visits: Floats  # (series or shared, part of `visit_period` on workdays and then weekends)
    tally: Floats  # (series or shared, state, 3): sums from which sizes are tuned.
    features: Floats  # Scratch from here on.
    decays: Floats  # (own or shared, state)
    places: Ints
    work: Floats  # (slot or shared, 4, state)


@rule
def learn(bank: Bank, entries: Table, start: int, stop: int, trace: Floats) -> int:
    """Learn from some entries, and return flags: if any was a `SURPRISE`, or showed a `CHANGE`.

    If `trace` has rows, each gets the forecast's error, its variance and its log density.
    """
    totals, filters, work, alarmed = bank.totals[0], bank.filters, bank.work, 0
    slots, shared = totals["slots"], len(filters) - 1
    for row in range(start, stop):
        entry = entries[row]
        time, head = entry["time"], entry["series"] * slots
        profile = _set_features(bank, time)
        _set_decays(bank, head, time)
        _restart(bank, head, time)
        bank.visits[entry["series"], _visit_part(bank, time)] += entry["count"]
        totals["values"] += entry["count"]
        for slot in range(slots + 1):
            _project(bank, head, slot, time)
        white = filters[head]["noise"] * profile**2 / entry["count"]
        noise = white + work[slots, _RESULT, 1]
        won = entry["mean"] == totals["success"]
        binary = entry["count"] == 1 and (won or entry["mean"] == totals["failure"])
        toward = (1 if won else -1) / (totals["success"] - totals["failure"])
        value = min(max(entry["mean"], totals["low"]), totals["high"])
        value -= totals["centre"] + work[slots, _RESULT, 0]
        scale = totals["squares"] / totals["freedom"]

        outlier = totals["outliers"] / math.sqrt(noise) + 1e-300
        density = error = square = spread = 0.0
        for slot in range(slots):
            own = filters[head + slot]
            miss, variance = value - work[slot, _RESULT, 0], noise + work[slot, _RESULT, 1]
            error += own["weight"] * miss
            square += own["weight"] * miss**2
            spread += own["weight"] * variance
            if binary:
                likelihood = _chance(miss * toward, scale * (variance - white) * toward**2)
            else:
                likelihood = _density(miss**2 / (scale * variance), totals["chosen"])
                likelihood = likelihood / math.sqrt(variance) + outlier
            own["weight"] *= likelihood
            density += own["weight"]
        spread = scale * spread + max(square - error**2, 0.0)
        score = math.log(density if binary else density / math.sqrt(scale))
        totals["score"] += score
        totals["freedom"] += 1
        alarmed |= SURPRISE if error**2 > totals["alarm"] * spread else 0
        if len(trace):
            trace[row, 0], trace[row, 1], trace[row, 2] = error, spread, score

        pull = precision = 0.0
        for slot in range(slots + 1):
            if slot < slots:
                own = filters[head + slot]
                weight = own["weight"] = max(own["weight"] / density, _LEAST_WEIGHT)
                miss, inverse = (
                    value - work[slot, _RESULT, 0],
                    1 / (noise + work[slot, _RESULT, 1]),
                )
                step = miss * inverse
                pull += weight * step
                precision += weight * inverse
                totals["squares"] += weight * miss * step
                if weight == _LEAST_WEIGHT:
                    own["risen"] = time
                elif weight > 0.4 and own["risen"] > totals["changed"]:
                    totals["changed"], alarmed = own["risen"], alarmed | CHANGE
            else:
                weight, step, inverse = 1.0, pull, precision
            far = totals["chosen"] and not binary and step**2 > _FAR**2 * scale * inverse
            _update(bank, head, slot, time, step, inverse, weight, far * step**2 / scale)
        filters[head]["time"] = max(filters[head]["time"], time)
        filters[shared]["time"] = max(filters[shared]["time"], time)
    return alarmed


@rule
def foresee(bank: Bank, times: Floats, lasting: bool, beliefs: Floats) -> float:
    """Fill `beliefs` by time, series and slot with a weight, a mean and a variance.

    After the filters comes a departure that none can know of: a change since the series was last
    seen, or a part of a cycle in which it has hardly been. Last is the shared part, whose mean is
    in the others too but whose variance is not. With `lasting`, doubt is left out in so
    far as it would be back soon after a look. Return the score.
    """
    totals, filters, work = bank.totals[0], bank.filters, bank.work
    slots, scale = totals["slots"], totals["squares"] / totals["freedom"]
    seasonal = totals["seasonal"]
    for row in range(len(times)):
        time = times[row]
        profile = _set_features(bank, time)
        for series in range(beliefs.shape[1]):
            head, belief = series * slots, beliefs[row, series]
            size, noise = bank.sizes[0, filters[0]["first"]], filters[head]["noise"]
            telling, visits = size / (size + noise), bank.visits[series, _visit_part(bank, time)]
            changed = _hazard(bank, head, time)
            changed += (1 - changed) * totals["departures"] * telling**2 * (1 - telling) ** visits
            _set_decays(bank, head, time)
            passing = course = 0.0
            for slot in range(slots, -1, -1):
                if slot < slots and filters[head + slot]["weight"] < _NEGLIGIBLE:
                    belief[slot, 0] = belief[slot, 1] = belief[slot, 2] = 0.0
                elif slot < slots or series == 0:
                    fleeting = _project(bank, head, slot, time)
                    if slot < slots:
                        weight = filters[head + slot]["weight"]
                        passing += weight * lasting * fleeting
                        course += weight * work[slot, _RESULT, 0]
                        belief[slot, 0] = (1 - changed) * weight
                        belief[slot, 1] = work[slot, _RESULT, 0] + work[slots, _RESULT, 0]
                        belief[slot, 1] += totals["centre"]
                        belief[slot, 2] = scale * (work[slot, _RESULT, 1] - lasting * fleeting)
            belief[slots, 0] = changed
            belief[slots, 1] = totals["centre"] + work[slots, _RESULT, 0]
            belief[slots, 2] = scale * size
            if totals["chosen"]:
                belief[slots, 1] += course if seasonal else 0.0
                belief[slots, 2] *= profile**2 * (1 + _DEPARTURE * telling)
            belief[-1, 0], belief[-1, 1] = 0.0, scale * (noise * profile**2 + passing)
            belief[-1, 2] = scale * work[slots, _RESULT, 1]
    return totals["score"]  # type: ignore[no-any-return]


@rule
def _set_features(bank: Bank, time: float) -> float:
    """Find how each state bears on a value at this time, and return the noise profile there."""
    weekend = _weekend(time)
    profile = bank.profile[int(_phase(time, bank.totals[0]["noise_period"]) * len(bank.profile))]
    for index in range(len(bank.states)):
        state, feature = bank.states[index], 1.0
        if state["cells"]:
            cell = int(_phase(time, state["period"]) * state["cells"])
            bank.places[index] = (
                state["offset"] + cell + state["weekend"] * weekend * state["cells"]
            )
        else:
            if state["period"]:
                feature = math.cos(2 * math.pi * _phase(time, state["period"]) + state["shift"])
            if state["weekend"] and not weekend:
                feature *= _WORKDAY
        bank.features[index] = feature * profile if state["scaled"] else feature
    return profile  # type: ignore[no-any-return]


@rule
def _set_decays(bank: Bank, head: int, time: float) -> None:
    for side, index in enumerate((head, len(bank.filters) - 1)):
        gap = abs(time - bank.filters[index]["time"])
        for i in range(bank.decays.shape[1] if bank.filters[index]["last"] else 0):
            rate = bank.states[i]["rate"]
            bank.decays[side, i] = math.exp(-rate * gap) if rate else 1.0


@inline_rule
def _density(square: float, heavy: bool) -> float:
    """Return Student's density with 31 degrees of freedom, or 7, but for a constant."""
    if heavy:
        return ((7 / (7 + square)) ** 2) ** 2
    return ((((31 / (31 + square)) ** 2) ** 2) ** 2) ** 2


@inline_rule
def _chance(miss: float, variance: float) -> float:
    """Return the chance of a 0/1 outcome that a normal belief about its rate missed by so much.

    The rate is held softly between 0 and 1, by about what the belief spills over.
    """
    soft = variance / 2 + 1e-8
    return (1 + math.sqrt((1 - miss) ** 2 + soft) - math.sqrt(miss**2 + soft)) / 2


@inline_rule
def _weekend(time: float) -> bool:
    return _phase(time, WEEK) * WEEK >= 5 * DAY


@inline_rule
def _visit_part(bank: Bank, time: float) -> int:
    totals, parts = bank.totals[0], bank.visits.shape[1] // 2
    weekend = totals["weekends"] != 0 and _weekend(time)
    return int(_phase(time, totals["visit_period"]) * parts) + int(parts * weekend)


@inline_rule
def _phase(time: float, period: float) -> float:
    """Return the share of a period gone, nudged so that rounding keeps a time in its cell."""
    turns = (time - period * np.floor(time / period)) / period + 1e-9
    return turns if 0 <= turns < 1 else 0.0


@inline_rule
def _hazard(bank: Bank, head: int, time: float) -> float:
    """Return the chance of a change since a series was last seen. Changes grow rarer with age."""
    totals, seen = bank.totals[0], bank.filters[head]["time"]
    expected = totals["changes"] * math.log(
        max((time - totals["origin"]) / (seen - totals["origin"]), 1)
    )
    return expected / (1 + expected)  # type: ignore[no-any-return]


@rule
def _restart(bank: Bank, head: int, time: float) -> None:
    """Start the least likely fresh filter anew, once a change since its start is likelier."""
    filters, slots = bank.filters, bank.totals[0]["slots"]
    filters[head]["unborn"] += (
        _hazard(bank, head, time) + 0.2 * bank.totals[0]["changes"] / bank.totals[0]["freedom"]
    )
    spare = head + slots - 1
    spare -= filters[spare - 1]["weight"] < filters[spare]["weight"]
    chance, total, leader = min(filters[head]["unborn"], 0.5), 0.0, head
    if chance <= filters[spare]["weight"]:
        return
    filters[spare]["weight"] = filters[head]["unborn"] = 0.0
    for index in range(head, head + slots):
        total += filters[index]["weight"]
        leader = index if filters[index]["weight"] > filters[leader]["weight"] else leader
    for index in range(head, head + slots):
        filters[index]["weight"] *= (1 - chance) / total
    new, old = filters[spare], filters[leader]
    new["variant"], new["first"], new["last"] = old["variant"], old["first"], old["last"]
    new["weight"] = chance
    new["born"] = new["risen"] = max(time, filters[head]["time"])
    for i in range(new["first"], new["last"]):
        kept = bank.totals[0]["chosen"] and bank.states[i]["period"] + bank.states[i]["weekend"]
        bank.means[spare, i] = bank.means[head + new["variant"], i] if kept else 0.0
        for j in range(new["first"], new["last"]):
            bank.explained[spare, i, j] = 0.0


@inline_rule
def _project(bank: Bank, head: int, slot: int, time: float) -> float:
    """Leave a filter's forecast, variance and gain in `work`. Return the fleeting variance.

    A late value bears on the state through the same decay, backward, and does not move it in time.
    """
    shared = slot == bank.totals[0]["slots"]
    index = len(bank.filters) - 1 if shared else head + slot
    own, features, work = bank.filters[index], bank.features, bank.work[slot]
    late = time < bank.filters[index if shared else head]["time"]
    first, last, sizes = np.uint64(own["first"]), np.uint64(own["last"]), bank.sizes[own["variant"]]
    decays, explained = bank.decays[int(shared)], bank.explained[index]
    mean = variance = fleeting = 0.0
    for i in range(first, last):
        known = 0.0
        for j in range(first, last):
            known += explained[i, j] * (decays[j] * features[j])
        decay, spread = decays[i], sizes[i] * features[i]
        mean += decay * features[i] * bank.means[index, i]
        variance += features[i] * (spread - decay * known)
        fleeting += bank.states[i]["fleeting"] * (1 - decay**2) * spread * features[i]
        work[_GAIN, i] = decay * spread - known if late else spread - decay * known
        work[_DECAY, i] = 1.0 if late else decay
    variance = max(variance, fleeting, 1e-12 * sizes[first])
    for i in range(np.uint64(len(decays)), np.uint64(len(features))):
        if sizes[i]:
            cell, rate = bank.cells[index, bank.places[i]], bank.states[i]["rate"]
            decay = math.exp(-rate * abs(time - cell[_STAMP])) if rate else 1.0
            work[_CELL, i] = decay * cell[_MEAN]
            if cell[_STAMP] < own["born"]:
                old = bank.cells[head + own["variant"], bank.places[i], _MEAN]
                work[_CELL, i], decay = old if bank.totals[0]["chosen"] and not rate else 0.0, 0.0
            work[_GAIN, i] = max(sizes[i] - decay**2 * cell[EXPLAINED], 0.0)
            mean += work[_CELL, i]
            variance += work[_GAIN, i]
            # A cell comes round seldom, so a doubt that is small against the noise stays unsettled.
            tries = bank.totals[0]["tries"] * bank.totals[0]["values"] / bank.states[i]["cells"]
            fleeting += work[_GAIN, i] / (1 + tries * work[_GAIN, i] / bank.filters[head]["noise"])
    work[_RESULT, 0], work[_RESULT, 1] = mean, variance
    return fleeting


@inline_rule
def _update(
    bank: Bank,
    head: int,
    slot: int,
    time: float,
    step: float,
    inverse: float,
    weight: float,
    doubt: float,
) -> None:
    """Move a projected filter by its gain times `step`, the innovation over its variance.

    A cell's variance gains `doubt` times the square of its gain.
    """
    slots = bank.totals[0]["slots"]
    index = head + slot if slot < slots else len(bank.filters) - 1
    own, work = bank.filters[index], bank.work[slot]
    tally = bank.tally[head // slots if slot < slots else -1]
    first, last, sizes = np.uint64(own["first"]), np.uint64(own["last"]), bank.sizes[own["variant"]]
    for i in range(first, np.uint64(len(sizes))):
        if not sizes[i]:
            continue
        decay, gain = work[_DECAY, i], work[_GAIN, i]
        if i < last:
            row, scaled = bank.explained[index, i], gain * inverse
            for j in range(first, last):
                row[j] = decay * work[_DECAY, j] * row[j] + scaled * work[_GAIN, j]
            mean = bank.means[index, i] = decay * bank.means[index, i] + gain * step
            explained = row[i]
        else:
            cell = bank.cells[index, bank.places[i]]
            mean = cell[_MEAN] = work[_CELL, i] + gain * step
            explained = sizes[i] - gain + gain**2 * inverse
            cell[EXPLAINED] = max(explained - gain**2 * doubt, 0.0)
            cell[_STAMP] = max(time, own["born"])
        if weight > 1e-3:
            share = 1 / sizes[i]
            tally[i, 0] += weight * mean**2 * share
            tally[i, 1] += weight * explained * share
            tally[i, 2] += weight * (explained * share) ** 2
