"""Inference under one structure: a bank of Kalman filters, compiled.

Each series has a filter for each variant, and two more that started afresh at some past time. One
last filter holds what the series share. Within a filter, level, drifts and waves have a full
covariance; cells are independent of them and of each other, so a step costs the same for any
period. Own and shared filters are kept independent too, as in assumed density filtering.

Where series are `chosen`, one that looks poor is not seen again, so its doubts must outlast a bad
day: errors have heavier tails, a far one leaves its cell in doubt, and a restart is of the
level alone.

Variances are multiples of the noise variance, whose estimate runs along. A filter stores the prior
covariance less the posterior one, which is zero at first and only decays as time passes.
Indices are unsigned where they are many, which spares a test for a negative one at each use.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy import uint64
from numpy.typing import NDArray

from dialin.compiled import inner_rule, rule
from dialin.ground.arrays import Floats
from dialin.ground.clock import DAY, WEEK

Table = NDArray[Any]
Index = Any  # Unsigned when compiled.
SURPRISE, CHANGE = 1, 2
RESTARTS = 2
STATE = np.dtype(
    [
        *((name, "f8") for name in ("period", "rate", "lasting", "reach")),
        *((name, "u8") for name in ("sine", "cells", "offset", "weekend", "scaled", "seasonal")),
        *((name, "f8") for name in ("feature", "root_reach")),  # At the time in hand.
        ("place", "u8"),
    ]
)
FILTER = np.dtype(
    [
        *((name, "f8") for name in ("weight", "born", "risen", "time", "unborn", "noise", "skew")),
        *((name, "u8") for name in ("variant", "first", "last")),
    ]
)
TOTALS = np.dtype(
    [
        *((name, "f8") for name in ("score", "squares", "freedom", "centre", "low", "high")),
        *((name, "f8") for name in ("origin", "changes", "noise_period", "outliers")),
        *((name, "f8") for name in ("failure", "success", "departures", "alarm", "changed")),
        *(
            (name, "f8")
            for name in (
                "departure_period",
                "change_reach",
                "returns",
                "departure_width",
                "departure_reach",
                "level",
                "unseen_reach",
                "unseen_width",
            )
        ),
        *((name, "u8") for name in ("weekends", "seasonal", "chosen", "slots")),
    ]
)
WEIGHT, MEAN, VARIANCE, LASTING, REACH = range(5)
"""The columns of a belief,"""
NOISE, SKEW, SCORE = range(1, 4)
"""and those of a series' last slot, which has no weight."""
EXPLAINED, _STAMP = 1, 2  # After a cell's mean.
_GAIN, _CELL, _RESULT, _DECAY, _BEARING = range(5)
WORK_ROWS = 5
_ODDS, _PULL, _PRECISION = range(3)  # The evidence of a departure.
_LEAST_WEIGHT, _NEGLIGIBLE = 1e-7, 1e-6
_DORMANT = 0.005  # A filter that takes the lead from below this weight shows a change.
_FAR = 3.0  # Deviations
_WORKDAY = -0.4  # Against 1 for a day of the weekend, so that a week sums to zero.


class Bank(NamedTuple):
    totals: Table
    states: Table  # Those with a full covariance, then one for each table of cells.
    sizes: Floats  # (variant, state); the last variant is the shared filter's.
    profile: Floats  # How the noise and the drifts scale over one period.
    filters: Table  # `slots` for each series, whose first holds the series' time and noise.
    moments: Floats  # (filter, state, state): the explained covariance, then a row of means.
    cells: Floats  # (filter, cell, 3)
    departures: Floats  # (series or shared, part of a period on workdays and then weekends, 3)
    work: Floats  # (slot or shared, row, state): scratch.


@rule
def learn(bank: Bank, entries: Table, start: int, stop: int, trace: Floats, tally: Floats) -> int:
    """Learn from some entries, and return flags: if any was a `SURPRISE`, or showed a `CHANGE`.

    If `trace` has rows, each gets the forecast's error, its variance and its log density, and
    `tally` gets the sums from which sizes are tuned, by series or shared and by state.
    """
    totals, filters, work, alarmed = bank.totals[0], bank.filters, bank.work, 0
    slots, shared = totals["slots"], uint64(len(filters) - 1)
    toward, chosen = 1 / (totals["success"] - totals["failure"]), totals["chosen"] != 0
    for row in range(start, stop):
        entry = entries[row]
        time, series = entry["time"], uint64(entry["series"])
        head = series * slots
        profile, part = _set_features(bank, time)
        _restart(bank, head, time)
        for slot in range(slots + uint64(1)):
            _project(bank, head, slot, time)
        white = filters[head]["noise"] * profile * profile / entry["count"]
        noise = white + work[slots, _RESULT, 1]
        won = entry["mean"] == totals["success"]
        binary = entry["count"] == 1 and (won or entry["mean"] == totals["failure"])
        sign = (toward if won else -toward) if binary else 0.0
        value = min(max(entry["mean"], totals["low"]), totals["high"])
        value -= totals["centre"] + work[slots, _RESULT, 0]
        scale = totals["squares"] / totals["freedom"]

        outlier = 0.0 if binary else totals["outliers"] / math.sqrt(noise) + 1e-300
        density = error = square = spread = 0.0
        for slot in range(slots):
            own = filters[head + slot]
            miss, variance = value - work[slot, _RESULT, 0], noise + work[slot, _RESULT, 1]
            error += own["weight"] * miss
            square += own["weight"] * miss * miss
            spread += own["weight"] * variance
            own["weight"] *= _likelihood(miss, variance, white, scale, sign, chosen) + outlier
            density += own["weight"]
        spread = scale * spread + max(square - error * error, 0.0)
        score = math.log(density if binary else density / math.sqrt(scale))
        totals["score"] += score
        alarmed |= SURPRISE if error * error > totals["alarm"] * spread else 0
        if totals["departures"]:
            evidence, usual = bank.departures[series, part], work[_usual(bank, head), _RESULT]
            offset, doubt = _departure(bank, head, evidence, profile)
            miss, variance = value - usual[0], noise + usual[1]
            departed = (
                _likelihood(miss - offset, variance + doubt, white, scale, sign, True) + outlier
            )
            stayed = _likelihood(error, spread / scale, white, scale, sign, True) + outlier
            evidence[_ODDS] += math.log(departed / stayed)
            evidence[_PULL] += miss / variance
            evidence[_PRECISION] += 1 / variance
        if len(trace):
            trace[0, row], trace[1, row], trace[2, row] = error, spread, score

        totals["freedom"] += 1
        pull = precision = 0.0
        for slot in range(slots + uint64(1)):
            weight, step, inverse = 1.0, pull, precision
            if slot < slots:
                own = filters[head + slot]
                weight = own["weight"] = max(own["weight"] / density, _LEAST_WEIGHT)
                miss = value - work[slot, _RESULT, 0]
                inverse = 1 / (noise + work[slot, _RESULT, 1])
                step = miss * inverse
                pull += weight * step
                precision += weight * inverse
                totals["squares"] += weight * miss * step
                if weight < _DORMANT:
                    own["risen"] = time
                elif weight > 0.4 and own["risen"] > totals["changed"]:
                    totals["changed"], alarmed = own["risen"], alarmed | CHANGE
            far = chosen and not binary and step * step > _FAR * _FAR * scale * inverse
            sums = tally[series if slot < slots and len(trace) else uint64(len(tally) - 1)]
            counted = weight if weight > 1e-3 and len(trace) else 0.0
            doubt = step * step / scale if far else 0.0
            _update(bank, head, slot, time, step, inverse, doubt, sums, counted)
        filters[head]["time"] = max(filters[head]["time"], time)
        filters[shared]["time"] = max(filters[shared]["time"], time)
    return alarmed


@rule
def foresee(bank: Bank, times: Floats, beliefs: Floats, first: int) -> None:
    """Fill `beliefs` by time, from row `first`, and by series and slot.

    A belief has a weight, a mean and a variance; then the part of the variance that lasts, and the
    share of the future on which that bears. After the filters come two doubts that none of them
    holds: a change since the series was last seen, and a departure in this part of the cycle.
    The last slot holds the variance and the skewness of the noise, and the structure's score.
    """
    totals, filters, work = bank.totals[0], bank.filters, bank.work
    slots, scale = totals["slots"], totals["squares"] / totals["freedom"]
    size, restarts = totals["level"], slots - uint64(RESTARTS)
    for row in range(len(times)):
        time = times[row]
        profile, part = _set_features(bank, time)
        for series in range(uint64(beliefs.shape[1])):
            head, belief = series * slots, beliefs[first + row, series]
            noise, hazard = filters[head]["noise"], _hazard(bank, head, time)
            evidence, departed = bank.departures[series, part], 0.0
            if totals["departures"]:
                departed = totals["departures"] * math.exp(min(evidence[_ODDS], 20.0))
                departed *= (1 - hazard) / (1 + departed)
            lasts, course, usual = hazard, 0.0, _usual(bank, head)
            # Doubt of a change comes back, so settling it pays for as long as it took to grow.
            for slot in range(restarts, slots):
                lasts += filters[head + slot]["weight"]
            lasts = min(totals["change_reach"] * lasts / (totals["changes"] + 1e-300), 1.0)
            for slot in range(slots + uint64(series == 0)):
                weight = filters[head + slot]["weight"] if slot < slots else 1.0
                belief[slot, WEIGHT] = 0.0
                if weight > _NEGLIGIBLE or slot == usual:
                    lasting, reach = _project(bank, head, slot, time)
                    belief[slot, LASTING] = scale * lasting
                    belief[slot, WEIGHT] = (1 - hazard - departed) * weight
                    belief[slot, VARIANCE] = scale * work[slot, _RESULT, 1]
                    belief[slot, REACH] = reach * lasts if slot >= restarts else reach
                    course += weight * work[slot, _RESULT, 0] if slot < slots else 0.0
            common = totals["centre"] + work[slots, _RESULT, 0]
            for slot in range(slots):
                belief[slot, MEAN] = common + work[slot, _RESULT, 0] if belief[slot, WEIGHT] else 0
            change, departure = belief[slots], belief[slots + uint64(1)]
            change[WEIGHT], change[MEAN] = hazard, common
            change[REACH] = min(totals["unseen_reach"] * hazard / (totals["changes"] + 1e-300), 1.0)
            change[VARIANCE] = scale * size
            if totals["chosen"]:
                change[MEAN] += course if totals["seasonal"] else 0.0
                change[VARIANCE] *= (
                    profile * profile * min(1 + 2 * noise / size, totals["unseen_width"])
                )
            change[LASTING] = change[VARIANCE]
            offset, doubt = _departure(bank, head, evidence, profile)
            departure[WEIGHT], departure[MEAN] = departed, belief[usual, MEAN] + offset
            departure[VARIANCE] = departure[LASTING] = scale * doubt + belief[usual, LASTING]
            departure[REACH] = totals["departure_reach"]
            belief[-1, NOISE] = scale * noise * profile * profile
            belief[-1, SKEW], belief[-1, SCORE] = filters[head]["skew"], totals["score"]


@inner_rule
def _set_features(bank: Bank, time: float) -> tuple[float, uint64]:
    """Find how each state bears on a value at this time.

    Return the noise profile there, and the part of the `departure_period`.
    """
    totals, profile, sine = bank.totals[0], 1.0, 0.0
    weekend = uint64(totals["weekends"] != 0 and _phase(time, WEEK) * WEEK >= 5 * DAY)
    if len(bank.profile) > 1:
        profile = bank.profile[uint64(_phase(time, totals["noise_period"]) * len(bank.profile))]
    period, phase, age = 0.0, 0.0, abs(time - totals["origin"])
    for index in range(uint64(len(bank.states))):
        state, feature = bank.states[index], 1.0
        if state["period"] and state["period"] != period:
            period, phase = state["period"], _phase(time, state["period"])
        if state["cells"]:
            first = state["offset"] + state["weekend"] * weekend * state["cells"]
            state["place"] = first + uint64(phase * state["cells"])
        elif state["sine"]:
            feature = sine
        elif state["period"]:
            feature, sine = math.cos(2 * math.pi * phase), math.sin(2 * math.pi * phase)
        if state["weekend"] and not (weekend or state["cells"]):
            feature *= _WORKDAY
        if state["scaled"]:
            feature *= profile
        elif state["cells"] and totals["chosen"]:  # Series differ most where values vary most.
            feature *= max(profile, 1.0)
        state["feature"] = feature
        state["root_reach"] = math.sqrt(math.sqrt(state["reach"] / (1 + age * state["rate"])))
        state["root_reach"] *= state["lasting"]
    parts = uint64(bank.departures.shape[1] // 2)
    return profile, uint64(_phase(time, totals["departure_period"]) * parts) + parts * weekend


@inner_rule
def _likelihood(
    miss: float, variance: float, white: float, scale: float, sign: float, heavy: bool
) -> float:
    """Return the density of a forecast's miss, of whose variance `white` is noise.

    `sign` turns the miss of a 0/1 value into the chance that it was denied, and is 0 for others.
    """
    if sign:
        return _chance(miss * sign, scale * (variance - white) * sign * sign)
    return _density(miss * miss / (scale * variance), heavy) / math.sqrt(variance)


@inner_rule
def _usual(bank: Bank, head: Index) -> Index:
    """Return the slot of a series' likeliest variant, from which its departures are measured.

    A fresh start would not serve: it follows a departure for as long as that lasts.
    """
    usual: Index = uint64(0)
    for slot in range(bank.totals[0]["slots"] - uint64(RESTARTS)):
        if bank.filters[head + slot]["weight"] > bank.filters[head + usual]["weight"]:
            usual = slot
    return usual


@inner_rule
def _departure(bank: Bank, head: Index, evidence: Floats, profile: float) -> tuple[float, float]:
    """Return the mean and the variance of a series' departure in one part, if there is one."""
    size = bank.totals[0]["level"]
    telling = size / (size + bank.filters[head]["noise"])
    size *= profile * profile * (1 + bank.totals[0]["departure_width"] * telling * telling)
    doubt = size / (1 + size * evidence[_PRECISION])
    return doubt * evidence[_PULL], doubt


@inner_rule
def _density(square: float, heavy: bool) -> float:
    """Return Student's density with 7 degrees of freedom, or 31, but for a constant."""
    freedom = 7 if heavy else 31
    density = freedom / (freedom + square)
    for _ in range(2 if heavy else 4):
        density *= density
    return density


@inner_rule
def _chance(miss: float, variance: float) -> float:
    """Return the chance of a 0/1 outcome that a normal belief about its rate missed by so much.

    The rate is held softly between 0 and 1, by about what the belief spills over.
    """
    soft = variance / 2 + 1e-8
    return (1 + math.sqrt((1 - miss) * (1 - miss) + soft) - math.sqrt(miss * miss + soft)) / 2


@inner_rule
def _phase(time: float, period: float) -> float:
    """Return the share of a period gone, nudged so that rounding keeps a time in its cell."""
    turns = (time - period * np.floor(time / period)) / period + 1e-9
    return turns if 0 <= turns < 1 else 0.0


@inner_rule
def _hazard(bank: Bank, head: Index, time: float) -> float:
    """Return the chance of a change since a series was last seen. Changes grow rarer with age."""
    totals, seen = bank.totals[0], bank.filters[head]["time"]
    growth = max((time - totals["origin"]) / (seen - totals["origin"]), 1.0)
    expected = totals["changes"] * math.log(growth)
    return expected / (1 + expected)  # type: ignore[no-any-return]


@inner_rule
def _restart(bank: Bank, head: Index, time: float) -> None:
    """Let changes pass, and start the least likely fresh filter anew once that is likelier."""
    filters, totals = bank.filters, bank.totals[0]
    stop = head + totals["slots"]
    filters[head]["unborn"] += _hazard(bank, head, time)
    filters[head]["unborn"] += 0.2 * totals["changes"] / totals["freedom"]
    gap = time - filters[head]["time"]
    for index in range(stop - uint64(RESTARTS), stop):
        fresh = filters[index]
        if gap > 0:
            back = (
                fresh["weight"] * fresh["weight"] * totals["returns"] * gap / (time - fresh["born"])
            )
            fresh["weight"] -= back
            filters[head + fresh["variant"]]["weight"] += back
    spare = stop - uint64(1)
    spare -= uint64(filters[spare - uint64(1)]["weight"] < filters[spare]["weight"])
    chance = min(float(filters[head]["unborn"]), 0.5)
    total, leader = 0.0, head
    if chance <= filters[spare]["weight"]:
        return
    filters[spare]["weight"] = filters[head]["unborn"] = 0.0
    for index in range(head, stop):
        total += filters[index]["weight"]
        leader = index if filters[index]["weight"] > filters[leader]["weight"] else leader
    for index in range(head, stop):
        filters[index]["weight"] *= (1 - chance) / total
    new, old = filters[spare], filters[leader]
    new["variant"], new["first"], new["last"] = old["variant"], old["first"], old["last"]
    new["weight"] = chance
    new["born"] = new["risen"] = max(time, filters[head]["time"])
    base, chosen = bank.moments[head + new["variant"]], totals["chosen"] != 0
    for i in range(new["first"], new["last"]):
        kept = chosen and bank.states[i]["seasonal"] != 0
        bank.moments[spare, -1, i] = base[-1, i] * kept
        for j in range(new["first"], new["last"]):
            bank.moments[spare, i, j] = base[i, j] * kept * bank.states[j]["seasonal"]


@inner_rule
def _project(bank: Bank, head: Index, slot: Index, time: float) -> tuple[float, float]:
    """Leave a filter's forecast, variance and gain in `work`.

    Return the variance that lasts, and its reach: a power mean of the terms' reaches, so that much
    doubt of a narrow term does not borrow the reach of a little doubt of the level.
    A late value bears on the state through the same decay, backward, and does not move it in time.
    """
    shared, states = slot == bank.totals[0]["slots"], bank.states
    index = uint64(len(bank.filters) - 1) if shared else head + slot
    own, work, explained = bank.filters[index], bank.work[slot], bank.moments[index]
    gap = time - bank.filters[index if shared else head]["time"]
    first, last, sizes = own["first"], own["last"], bank.sizes[own["variant"]]
    mean = variance = lasting = reach = 0.0
    for i in range(first, last):
        work[_DECAY, i] = _decay(states[i]["rate"] * abs(gap))
        work[_BEARING, i] = work[_DECAY, i] * states[i]["feature"]
        mean += work[_BEARING, i] * explained[-1, i]
    for i in range(first, last):
        known = 0.0
        for j in range(first, last):
            known += explained[i, j] * work[_BEARING, j]
        decay, spread = work[_DECAY, i], sizes[i] * states[i]["feature"]
        doubt = states[i]["feature"] * (spread - decay * known)
        variance += doubt
        lasting += doubt * states[i]["lasting"]
        reach += doubt * states[i]["root_reach"]
        work[_GAIN, i] = decay * spread - known if gap < 0 else spread - decay * known
        work[_DECAY, i] = 1.0 if gap < 0 else decay
    variance = max(variance, 1e-12 * sizes[first] + 1e-300)
    for i in range(uint64(explained.shape[1]), uint64(len(states))):
        if sizes[i]:
            cell, rate = bank.cells[index, states[i]["place"]], states[i]["rate"]
            kept = cell[_STAMP] >= own["born"]
            if not kept and bank.totals[0]["chosen"]:
                cell, kept = bank.cells[head + own["variant"], states[i]["place"]], True
            decay = _decay(rate * abs(time - cell[_STAMP])) * kept
            work[_CELL, i] = decay * cell[0]
            work[_BEARING, i] = max(sizes[i] - decay * decay * cell[EXPLAINED], 0.0)
            work[_GAIN, i] = work[_BEARING, i] * states[i]["feature"]
            mean += work[_CELL, i] * states[i]["feature"]
            variance += work[_GAIN, i] * states[i]["feature"]
            lasting += work[_GAIN, i] * states[i]["feature"] * states[i]["lasting"]
            reach += work[_GAIN, i] * states[i]["feature"] * states[i]["root_reach"]
    work[_RESULT, 0], work[_RESULT, 1] = mean, variance
    lasting = max(lasting, 1e-6 * variance)
    # Where a filter has no doubt left, what remains is whether it is the right one.
    settled = 1e-4 * bank.filters[head]["noise"]
    reach = min(max((reach + settled) / (lasting + settled), 0.0), 1.0)
    return lasting, reach * reach * reach * reach


@inner_rule
def _decay(lifetimes: float) -> float:
    return math.exp(-lifetimes) if lifetimes else 1.0


@inner_rule
def _update(
    bank: Bank,
    head: Index,
    slot: Index,
    time: float,
    step: float,
    inverse: float,
    doubt: float,
    tally: Floats,
    weight: float,
) -> None:
    """Move a projected filter by its gain times `step`, the innovation over its variance.

    A cell's variance gains `doubt` times the square of its gain. `weight` is that in the `tally`.
    """
    index = head + slot if slot < bank.totals[0]["slots"] else uint64(len(bank.filters) - 1)
    own, work, moments = bank.filters[index], bank.work[slot], bank.moments[index]
    first, last, sizes = own["first"], own["last"], bank.sizes[own["variant"]]
    for i in range(first, uint64(len(sizes))):
        if not sizes[i]:
            continue
        decay, gain = work[_DECAY, i], work[_GAIN, i]
        if i < last:
            for j in range(first, i + uint64(1)):
                kept = decay * work[_DECAY, j] * moments[i, j]
                moments[i, j] = moments[j, i] = kept + gain * inverse * work[_GAIN, j]
            mean = moments[-1, i] = decay * moments[-1, i] + gain * step
            explained = max(moments[i, i], 0.0)
        else:
            cell = bank.cells[index, bank.states[i]["place"]]
            mean = cell[0] = work[_CELL, i] + gain * step
            explained = sizes[i] - work[_BEARING, i] + gain * gain * inverse
            cell[EXPLAINED] = max(explained - gain * gain * doubt, 0.0)
            cell[_STAMP] = max(time, own["born"])
        if weight:
            share = 1 / sizes[i]
            tally[i, 0] += weight * mean * mean * share
            tally[i, 1] += weight * explained * share
            tally[i, 2] += weight * explained * share * explained * share
