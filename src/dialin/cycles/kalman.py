"""The Kalman filter of one pattern: value = centre + shared row + own row + noise.

A row's terms have a full covariance. Its cells are independent given the terms: a cell is worth
`mean - share * (the tied terms)`, which is exact when nothing drifts, and costs one cell a step.
The two rows each treat the other's uncertainty as noise. Variances are multiples of the noise's.
"""

import math
from typing import Any

from dialin.compiled import inline_rule, rule, vector_rule
from dialin.cycles.bank import Bank, Records
from dialin.ground.arrays import Floats

_BASIS, _LOADING, _KEPT, _FADED, _GAIN = range(5)  # Lines of the scratch array.
_NOISE_MEMORY = 1000.0
_OUTLIER = 25.0  # A squared surprise past this counts by its logarithm.
_EDGE = 1e-6  # Keeps a time on a cell's edge from rounding into the cell before.


@inline_rule
def locate(bank: Bank, pattern: int, time: float) -> int:
    """Evaluate the terms at `time` for the calls that follow, and return the cell."""
    design, scratch = bank.designs[pattern], bank.scratch
    first = design["terms"] - 2 * design["waves"]
    for term in range(first):
        scratch[0, _BASIS, term] = 1.0
    for wave in range(design["waves"]):
        turns = (time - bank.standings[pattern]["origin"]) * design["frequency"][wave]
        angle = 2 * math.pi * (turns - math.floor(turns + 0.5))
        scratch[0, _BASIS, first + 2 * wave] = math.cos(angle)
        scratch[0, _BASIS, first + 2 * wave + 1] = math.sin(angle)
    if design["bins"] == 1:
        return 0
    return int(math.floor(time / design["width"] + _EDGE) % design["bins"])


@rule
def swell(bank: Bank, pattern: int, row: int, slot: int) -> float:
    """Scale the located drifts to the height of a series' cycle, and return the factor."""
    design, centre = bank.designs[pattern], bank.standings[pattern]["centre"]
    if centre == 0:
        return 1.0
    first, height = design["terms"] - 2 * design["waves"], centre
    for source in (0, row):
        cell = bank.cells[pattern, source, slot]
        height += cell["mean"]
        for i in range(design["terms"]):
            if i == 0 or i >= first:
                loading = bank.scratch[0, _BASIS, i] * (1 - cell["share"] * design["tied"][i])
                height += loading * bank.means[pattern, source, i]
    factor = 1 + design["swell"] * (min(max(height / centre, 0.0), 20.0) - 1)
    for i in range(1, first):
        bank.scratch[0, _BASIS, i] = factor
    return float(factor)


@inline_rule
def _cell_variance(design: Any, cell: Any, side: int, age: float) -> float:
    prior = design["cell_prior"][side]
    lost = 2 * prior * design["fading"] * max(age - cell["time"], 0.0)
    return float(prior - max(cell["explained"] - lost, 0.0))


@vector_rule
def predict_row(bank: Bank, pattern: int, row: int, slot: int, time: float) -> tuple[float, float]:
    """Return a row's mean and variance at a located time."""
    design, cell, scratch = bank.designs[pattern], bank.cells[pattern, row, slot], bank.scratch
    side, terms = int(row == 0), design["terms"]
    age = time - bank.standings[pattern]["origin"]
    gap = max(age - bank.times[pattern, row], 0.0)
    mean, variance = cell["mean"], _cell_variance(design, cell, side, age)
    decay, kept = 0.0, 1.0
    for i in range(terms):
        if design["decay"][i] != decay:
            decay = design["decay"][i]
            kept = math.exp(-decay * gap)
        loading = scratch[0, _BASIS, i] * (1 - cell["share"] * design["tied"][i])
        scratch[side, _LOADING, i], scratch[side, _KEPT, i] = loading, kept
        scratch[side, _FADED, i] = loading * kept
        mean += loading * kept * bank.means[pattern, row, i]
    for i in range(terms):
        explained = 0.0
        for j in range(terms):
            explained += bank.explained[pattern, row, i, j] * scratch[side, _FADED, j]
        loading = scratch[side, _LOADING, i]
        gain = design["prior"][side, i] * loading - scratch[side, _KEPT, i] * explained
        scratch[side, _GAIN, i] = gain
        variance += gain * loading
    return mean, max(variance, 0.0)


@vector_rule
def _correct_row(
    bank: Bank, pattern: int, row: int, slot: int, age: float, error: float, total: float
) -> None:
    """Update a row after `predict_row`, given the error and its variance `total`."""
    design, cell, scratch = bank.designs[pattern], bank.cells[pattern, row, slot], bank.scratch
    side, terms = int(row == 0), design["terms"]
    tied_mean = of_terms = of_untied = 0.0
    for i in range(terms):
        kept, gain = scratch[side, _KEPT, i], scratch[side, _GAIN, i] / total
        basis, tied = scratch[0, _BASIS, i], design["tied"][i]
        doubt = design["prior"][side, i] - kept * kept * bank.explained[pattern, row, i, i]
        of_untied += (1 - tied) * basis * basis * doubt
        of_terms += scratch[side, _GAIN, i] * scratch[side, _LOADING, i]
        bank.means[pattern, row, i] = kept * bank.means[pattern, row, i] + gain * error
        tied_mean += tied * basis * bank.means[pattern, row, i]
        for j in range(terms):
            faded = bank.explained[pattern, row, i, j] * kept * scratch[side, _KEPT, j]
            bank.explained[pattern, row, i, j] = faded + gain * scratch[side, _GAIN, j]
    bank.times[pattern, row] = max(bank.times[pattern, row], age)
    variance = _cell_variance(design, cell, side, age)
    rate = variance / (total - max(of_terms - of_untied, 0.0))
    cell["mean"] += variance * error / total + rate * (1 - cell["share"]) * tied_mean
    cell["share"] += rate * (1 - cell["share"])
    cell["explained"] = design["cell_prior"][side] - variance * (1 - rate)
    cell["time"] = max(cell["time"], age)


@rule
def update(
    bank: Bank, pattern: int, time: float, row: int, value: float, weight: float
) -> tuple[float, float, float]:
    """Learn from one value. Return its log score, its surprise in deviations, and its precision."""
    standing, sides = bank.standings[pattern], bank.designs[pattern]["sides"]
    slot = locate(bank, pattern, time)
    error, total = value - standing["centre"], 1 / weight
    if bank.designs[pattern]["swell"] > 0:
        total *= swell(bank, pattern, row, slot) ** 2
    for side in range(sides):
        mean, variance = predict_row(bank, pattern, row * (1 - side), slot, time)
        error -= mean
        total += variance
    spread = total * standing["noise"]
    surprise = error / math.sqrt(spread)
    # A holiday says little about which series is best. Large values and zeros count in full.
    falls = value * error < 0 < value * (value - error)
    damping = max((surprise / bank.designs[pattern]["lull"]) ** 2, 1.0) if falls else 1.0
    for side in range(sides):
        age = time - standing["origin"]
        _correct_row(bank, pattern, row * (1 - side), slot, age, error, total * damping)
    loss = min(surprise * surprise, 1e100)
    if loss > _OUTLIER:
        loss = _OUTLIER * (1 + math.log(loss / _OUTLIER))
    standing["seen"] = min(standing["seen"] + 1, _NOISE_MEMORY)
    standing["noise"] += (error * error / total - standing["noise"]) / standing["seen"]
    standing["noise"] = max(standing["noise"], 1e-250)
    return -0.5 * (loss + math.log(spread)), surprise, 1 / total


@rule
def run_filter(bank: Bank, entries: Records, trace: Floats, pull: Floats) -> None:
    """Filter `entries` through the bank's only pattern.

    `trace[:, entry]` receives what `update` returns. `pull[:, wave]` receives the slope and the
    curvature of the log score in that wave's frequency, for a Gauss-Newton step.
    """
    design, standing = bank.designs[0], bank.standings[0]
    first = design["terms"] - 2 * design["waves"]
    for index in range(len(entries)):
        entry = entries[index]
        time, row = entry["time"], entry["series"] + 1
        score, surprise, precision = update(
            bank, len(bank.designs) - 1, time, row, entry["value"], entry["weight"]
        )
        trace[0, index], trace[1, index], trace[2, index] = score, surprise, precision
        # The phase was fitted to the past, so a wrong frequency errs by the time since its middle.
        age = time - standing["origin"]
        lever = math.pi * age / (1 + 4 * age * design["fading"])
        lever *= math.sqrt(precision / standing["noise"])
        for wave in range(design["waves"]):
            term = first + 2 * wave
            cosine = bank.means[0, row, term] + bank.means[0, 0, term]
            sine = bank.means[0, row, term + 1] + bank.means[0, 0, term + 1]
            turn = sine * bank.scratch[0, _BASIS, term] - cosine * bank.scratch[0, _BASIS, term + 1]
            pull[0, wave] += lever * turn * surprise
            pull[1, wave] += (lever * turn) ** 2
