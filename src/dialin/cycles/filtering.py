"""Inference under one structure: a bank of filters learns and foresees, compiled.

Own and shared filters are kept independent, as in assumed density filtering. Where series are
`chosen`, one that looks poor is not seen again, so its doubts must outlast a bad day: errors have
heavier tails, a far one leaves its cell in doubt, and a restart is of the level alone.
"""

import math

from numpy import uint64

from dialin.compiled import rule
from dialin.cycles.bank import (
    LASTING,
    MEAN,
    NOISE,
    REACH,
    RESTARTS,
    RESULT,
    SCORE,
    SKEW,
    TRIED,
    VARIANCE,
    WEIGHT,
    Bank,
    Table,
)
from dialin.cycles.doubts import (
    ODDS,
    PRECISION,
    change_chance,
    departure_moments,
    restart,
    usual_slot,
    watch_departures,
    watch_rise,
)
from dialin.cycles.kalman import project, set_features, update
from dialin.cycles.likelihood import likelihood
from dialin.ground.arrays import Floats

SURPRISE, CHANGE = 1, 2
_LEAST_WEIGHT, _NEGLIGIBLE = 1e-7, 1e-6
_DORMANT = 0.005  # A filter that takes the lead from below this weight shows a change.
_FAR = 3.0  # Deviations
_STRAY = 20.0  # Squared deviations, past which a lone error is not counted in the noise.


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
        profile, parts = set_features(bank, time)
        restart(bank, head, time)
        for slot in range(slots + uint64(1)):
            project(bank, head, slot, time)
        white = filters[head]["noise"] * profile * profile / entry["count"]
        noise = white + work[slots, RESULT, 1]
        won = entry["mean"] == totals["success"]
        binary = entry["count"] == 1 and (won or entry["mean"] == totals["failure"])
        sign = (toward if won else -toward) if binary else 0.0
        value = min(max(entry["mean"], totals["low"]), totals["high"])
        value -= totals["centre"] + work[slots, RESULT, 0]
        scale = totals["squares"] / totals["freedom"]

        outlier = 0.0 if binary else totals["outliers"] / math.sqrt(noise) + 1e-300
        density = error = square = spread = 0.0
        for slot in range(slots):
            own = filters[head + slot]
            miss, variance = value - work[slot, RESULT, 0], noise + work[slot, RESULT, 1]
            error += own["weight"] * miss
            square += own["weight"] * miss * miss
            spread += own["weight"] * variance
            own["weight"] *= likelihood(miss, variance, white, scale, sign, chosen) + outlier
            density += own["weight"]
        spread = scale * spread + max(square - error * error, 0.0)
        score = math.log(density if binary else density / math.sqrt(scale))
        totals["score"] += score
        alarmed |= SURPRISE if error * error > totals["alarm"] * spread else 0
        if chosen:
            foreseen = likelihood(error, spread / scale, white, scale, sign, True) + outlier
            reading = value, noise, white, scale, sign, outlier, foreseen
            watch_rise(bank, head, time, error, spread / scale, profile, reading)
            watch_departures(bank, series, parts, profile, reading)
            filters[head]["count"] += entry["count"]
            stray = 0.0 if binary else (error * error - _STRAY * spread) * entry["count"] ** 2
            filters[head]["stray"] = max(filters[head]["stray"], stray)
        if len(trace):
            trace[0, row], trace[1, row], trace[2, row] = error, spread, score

        totals["freedom"] += 1
        pull = precision = 0.0
        for slot in range(slots + uint64(1)):
            weight, step, inverse = 1.0, pull, precision
            if slot < slots:
                own = filters[head + slot]
                weight = own["weight"] = max(own["weight"] / density, _LEAST_WEIGHT)
                miss = value - work[slot, RESULT, 0]
                inverse = 1 / (noise + work[slot, RESULT, 1])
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
            update(bank, head, slot, time, step, inverse, doubt, sums, counted)
        filters[head]["time"] = max(filters[head]["time"], time)
        filters[shared]["time"] = max(filters[shared]["time"], time)
    return alarmed


@rule
def foresee(bank: Bank, times: Floats, beliefs: Floats, first: int) -> None:
    """Fill `beliefs` by time, from row `first`, and by series and slot.

    A belief has a weight, a mean and a variance; then the part of the variance that lasts, and the
    share of the future on which that bears. After the filters come the doubts that none of them
    holds: a change that has yet to show, and a departure in this phase or on this day. The last
    slot holds the variance and the skewness of the noise, the structure's score, and whether the
    series was ever seen at such a time.
    """
    totals, filters, work = bank.totals[0], bank.filters, bank.work
    slots, scale = totals["slots"], totals["squares"] / totals["freedom"]
    size, restarts = totals["level"], slots - uint64(RESTARTS)
    for row in range(len(times)):
        time = times[row]
        profile, parts = set_features(bank, time)
        for state in bank.states:
            reach = state["reach"] / (1 + abs(time - totals["origin"]) * state["rate"])
            state["root_reach"] = math.sqrt(math.sqrt(reach)) * state["lasting"]
        for series in range(uint64(beliefs.shape[1])):
            head, belief = series * slots, beliefs[first + row, series]
            noise, hazard = filters[head]["noise"], change_chance(bank, head, time)
            hazard += (1 - hazard) * filters[head]["rise"]
            usual, odds, tried = usual_slot(bank, head), 1.0, math.inf
            for kind in range(2):
                departure = belief[slots + uint64(1 + kind)]
                departure[WEIGHT] = totals["departures"][kind]
                if departure[WEIGHT]:
                    evidence = bank.departures[series, parts[kind]]
                    departure[WEIGHT] *= math.exp(min(evidence[ODDS], 20.0))
                    odds, tried = odds + departure[WEIGHT], min(tried, evidence[PRECISION])
            # A lone far value counts in the mean, and so in the doubt of it.
            stray = filters[head]["stray"] / (filters[head]["count"] ** 2 + 1e-300)
            lasts, course = hazard, 0.0
            # Doubt of a change comes back, so settling it pays for as long as it took to grow.
            for slot in range(restarts, slots):
                lasts += filters[head + slot]["weight"]
            lasts = min(totals["change_reach"] * lasts / (totals["changes"] + 1e-300), 1.0)
            for slot in range(slots + uint64(series == 0)):
                weight = filters[head + slot]["weight"] if slot < slots else 1.0
                belief[slot, WEIGHT] = 0.0
                if weight > _NEGLIGIBLE or slot == usual:
                    lasting, reach = project(bank, head, slot, time)
                    belief[slot, LASTING] = scale * lasting + stray
                    belief[slot, WEIGHT] = (1 - hazard) / odds * weight
                    belief[slot, VARIANCE] = scale * work[slot, RESULT, 1] + stray
                    belief[slot, REACH] = reach * lasts if slot >= restarts else reach
                    course += weight * work[slot, RESULT, 0] if slot < slots else 0.0
            common = totals["centre"] + work[slots, RESULT, 0]
            for slot in range(slots):
                belief[slot, MEAN] = common + work[slot, RESULT, 0] if belief[slot, WEIGHT] else 0
            change = belief[slots]
            change[WEIGHT], change[MEAN] = hazard, common
            change[REACH] = min(totals["unseen_reach"] * hazard / (totals["changes"] + 1e-300), 1.0)
            change[VARIANCE] = scale * size
            if totals["chosen"]:
                change[MEAN] += course if totals["seasonal"] else 0.0
                change[VARIANCE] *= (
                    profile * profile * min(1 + 2 * noise / size, totals["unseen_width"])
                )
            change[LASTING] = change[VARIANCE]
            for kind in range(2):
                departure = belief[slots + uint64(1 + kind)]
                evidence = bank.departures[series, parts[kind]]
                offset, doubt = departure_moments(bank, head, evidence, profile)
                departure[WEIGHT] *= (1 - hazard) / odds
                departure[MEAN] = belief[usual, MEAN] + offset
                departure[VARIANCE] = departure[LASTING] = scale * doubt + belief[usual, LASTING]
                departure[REACH] = totals["departure_reach"][kind]
            belief[-1, NOISE], belief[-1, TRIED] = scale * noise * profile * profile, tried
            belief[-1, SKEW], belief[-1, SCORE] = filters[head]["skew"], totals["score"]
