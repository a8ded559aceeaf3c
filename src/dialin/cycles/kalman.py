"""One filter's steps.

Level, drifts and waves have a full covariance; cells are independent of them and of each other, so
a step costs the same for any period. A filter stores the prior covariance less the posterior one,
which is zero at first and only decays as time passes.
"""

import math

import numpy as np
from numpy import uint64

from dialin.compiled import inner_rule
from dialin.cycles.bank import (
    BEARING,
    CELL,
    DAYS,
    DECAY,
    EXPLAINED,
    GAIN,
    RESULT,
    STAMP,
    Bank,
    Index,
)
from dialin.ground.arrays import Floats
from dialin.ground.clock import WEEK

_WORKDAY = -0.4  # Against 1 for a day of the weekend, so that a week sums to zero.


@inner_rule
def set_features(bank: Bank, time: float) -> tuple[float, tuple[uint64, uint64]]:
    """Find how each state bears on a value at this time.

    Return the noise profile there, and the places of its phase and its day among the departures.
    """
    totals, profile, sine = bank.totals[0], 1.0, 0.0
    day = uint64(_phase(time, WEEK) * DAYS) if totals["weekends"] else uint64(0)
    weekend = uint64(day >= 5)
    if len(bank.profile) > 1:
        profile = bank.profile[uint64(_phase(time, totals["noise_period"]) * len(bank.profile))]
    period = phase = 0.0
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
    phases = uint64((bank.departures.shape[1] - DAYS) // 2)
    place = uint64(_phase(time, totals["departure_period"]) * phases) + phases * weekend
    return profile, (uint64(DAYS) + place, day)


@inner_rule
def project(bank: Bank, head: Index, slot: Index, time: float) -> tuple[float, float]:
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
        work[DECAY, i] = _decay(states[i]["rate"] * abs(gap))
        work[BEARING, i] = work[DECAY, i] * states[i]["feature"]
        mean += work[BEARING, i] * explained[-1, i]
    for i in range(first, last):
        known = 0.0
        for j in range(first, last):
            known += explained[i, j] * work[BEARING, j]
        decay, spread = work[DECAY, i], sizes[i] * states[i]["feature"]
        doubt = states[i]["feature"] * (spread - decay * known)
        variance += doubt
        lasting += doubt * states[i]["lasting"]
        reach += doubt * states[i]["root_reach"]
        work[GAIN, i] = decay * spread - known if gap < 0 else spread - decay * known
        work[DECAY, i] = 1.0 if gap < 0 else decay
    variance = max(variance, 1e-12 * sizes[first] + 1e-300)
    for i in range(uint64(explained.shape[1]), uint64(len(states))):
        if sizes[i]:
            cell, rate = bank.cells[index, states[i]["place"]], states[i]["rate"]
            kept = cell[STAMP] >= own["born"]
            if not kept and bank.totals[0]["chosen"]:
                cell, kept = bank.cells[head + own["variant"], states[i]["place"]], True
            lifetimes = rate * abs(time - cell[STAMP])
            # A trend's cell holds for its day, and does not come back.
            decay = (_decay(lifetimes) if states[i]["seasonal"] else lifetimes < 1) * kept
            work[CELL, i] = decay * cell[0]
            work[BEARING, i] = max(sizes[i] - decay * decay * cell[EXPLAINED], 0.0)
            work[GAIN, i] = work[BEARING, i] * states[i]["feature"]
            mean += work[CELL, i] * states[i]["feature"]
            variance += work[GAIN, i] * states[i]["feature"]
            lasting += work[GAIN, i] * states[i]["feature"] * states[i]["lasting"]
            reach += work[GAIN, i] * states[i]["feature"] * states[i]["root_reach"]
    work[RESULT, 0], work[RESULT, 1] = mean, variance
    lasting = max(lasting, 1e-6 * variance)
    # Where a filter has no doubt left, what remains is whether it is the right one.
    settled = 1e-4 * bank.filters[head]["noise"]
    reach = min(max((reach + settled) / (lasting + settled), 0.0), 1.0)
    return lasting, reach * reach * reach * reach


@inner_rule
def update(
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
        decay, gain = work[DECAY, i], work[GAIN, i]
        if i < last:
            for j in range(first, i + uint64(1)):
                kept = decay * work[DECAY, j] * moments[i, j]
                moments[i, j] = moments[j, i] = kept + gain * inverse * work[GAIN, j]
            mean = moments[-1, i] = decay * moments[-1, i] + gain * step
            explained = max(moments[i, i], 0.0)
        else:
            cell = bank.cells[index, bank.states[i]["place"]]
            mean = cell[0] = work[CELL, i] + gain * step
            explained = sizes[i] - work[BEARING, i] + gain * gain * inverse
            cell[EXPLAINED] = max(explained - gain * gain * doubt, 0.0)
            cell[STAMP] = max(time, own["born"])
        if weight:
            share = 1 / sizes[i]
            tally[i, 0] += weight * mean * mean * share
            tally[i, 1] += weight * explained * share
            tally[i, 2] += weight * explained * share * explained * share


@inner_rule
def _decay(lifetimes: float) -> float:
    return math.exp(-lifetimes) if lifetimes else 1.0


@inner_rule
def _phase(time: float, period: float) -> float:
    """Return the share of a period gone, nudged so that rounding keeps a time in its cell."""
    turns = (time - period * np.floor(time / period)) / period + 1e-9
    return turns if 0 <= turns < 1 else 0.0
