"""How segments differ from the pooled answer: a model of random effects.

    reward - seasonal forecast = effect of the whole combination + noise + sum over the context's
        fields of the effects of its value: always, in these four hours, in this hour, and on
        workdays or at weekends

Each effect has a part that all options share and one for each option. Most are normal about zero,
with a variance that is learnt for their kind, so that segments borrow from one another, and a field
that does not matter costs little. A few *depart*, and are far wider: however alike the others are,
an option stays in doubt where it was not tried, or not lately. Between fits, each reward moves its
own effects.
"""

import math
from typing import Any

import numpy as np

from dialin.choosing.contexts import MAX_FIELDS
from dialin.compiled import inner_rule, rule
from dialin.cycles.bank import MEAN, REACH, VARIANCE, WEIGHT
from dialin.cycles.record import Entries
from dialin.ground.arrays import Floats, Ints
from dialin.ground.clock import DAY, HOUR, WEEK

UNDATED = 48  # The cell of time after the hours of workdays and of weekends.
CELLS = UNDATED + 1
GRAINS = np.array(
    [(0, 1 + cell // 24, 3 + cell % 24 // 4, 9 + cell % 24) for cell in range(UNDATED)]
    + [(0, -1, -1, -1)]
)
"""By cell, which of a value's effects apply."""
OFFSETS = np.column_stack([np.tile(GRAINS, MAX_FIELDS), GRAINS[:, 0]])
"""The same by cell and kind: the grains of each field, and then the combination."""
KINDS = OFFSETS.shape[1]
SHARES = np.array([0.25, 0.005, 0.015, 0.005] * MAX_FIELDS + [0.03])  # Of an effect squared.
DEPARTURES = np.array([0.08, 0.04, 0.04, 0.02] * MAX_FIELDS + [0.04])  # The share that depart.
_CHANGES = 0.02  # The chance that a value departs anew, while the entries grow by e.
_CHANGE_REACH = 0.3  # Doubt of that comes back, so settling it pays for only part of the future.
_LATELY = 1.3  # That doubt waits for this much growth, since one look may be a whole batch.
_USUAL_REACH = 0.14  # The share of later decisions on which a usual effect is taken to bear.
# An effect's prior mean, the sum and the count of its evidence, and the age at its latest entry.
CENTRE, PULL, COUNT, SEEN = range(4)
SIZE, WIDTH, CHANCE = range(3)  # The variances of usual and departed effects; how many depart.


def cell_of_week(time: Any) -> Any:
    """Return the hour of a time or of several, plus 24 at weekends."""
    return time // HOUR % 24 + 24 * (time % WEEK >= 5 * DAY)


@inner_rule
def posterior(prior: Floats, pull: Any, count: Any, noise: float) -> tuple[Any, Any, Any]:
    """Return the chance that an effect departs, and its variances if not and if so.

    Either variance times `pull` is the mean. Arrays of effects will do too.
    """
    usual, wide = 1 / (count + 1 / prior[SIZE]), 1 / (count + 1 / prior[WIDTH])
    against = np.sqrt(usual / prior[SIZE] * prior[WIDTH] / wide) * (1 / prior[CHANCE] - 1)
    return 1 / (1 + against * np.exp(pull * pull * (usual - wide) / (2 * noise))), usual, wide


@inner_rule
def _moments(prior: Floats, effect: Floats, noise: float) -> tuple[float, float]:
    """Return an effect's mean, and its variance as a multiple of the noise."""
    departed, usual, wide = posterior(prior, effect[PULL], effect[COUNT], noise)
    variance, gap = usual + departed * (wide - usual), effect[PULL] * (wide - usual)
    mean = effect[CENTRE] + effect[PULL] * variance
    return mean, variance + departed * (1 - departed) * gap * gap / noise


@rule
def add_up(
    fit: Floats,
    priors: Floats,
    rows: Ints,
    cell: int,
    noise: float,
    traffic: float,
    age: int,
    effects: Floats,
) -> None:
    """The first slot has each effect's likelier state, departed or not. Each other flips one,
    or has one change since the option was last tried there."""
    for option in range(len(effects)):
        slots, filled, total = effects[option], 1, 1.0
        mean = variance = 0.0
        slots[0, WEIGHT], slots[0, REACH] = 1.0, _USUAL_REACH
        for kind in range(KINDS):
            if rows[kind] >= 0 and OFFSETS[cell, kind] >= 0:
                row, slot = fit[rows[kind] + OFFSETS[cell, kind]], slots[filled]
                pull = row[option, PULL]
                chance, likely, other = posterior(priors[kind, 0], pull, row[option, COUNT], noise)
                if chance > 0.5:
                    chance, likely, other = 1 - chance, other, likely
                mean += row[option, CENTRE] + pull * likely
                mean += _moments(priors[kind, 1], row[-1], noise)[0]
                variance += likely
                slot[WEIGHT], slot[MEAN] = chance / (1 - chance), pull * (other - likely)
                slot[VARIANCE], slot[REACH] = other - likely, (row[-1, COUNT] + 1) / (traffic + 1)
                filled, total = filled + 1, total + slot[WEIGHT]
                if OFFSETS[cell, kind] == 0 and row[option, COUNT]:
                    change = slots[filled]
                    growth = (age + 1) / (row[option, SEEN] + 1)
                    change[WEIGHT] = _CHANGES * math.log(max(growth / _LATELY, 1.0))
                    change[VARIANCE] = priors[kind, 0, WIDTH]
                    change[REACH] = _CHANGE_REACH * slot[REACH]
                    filled, total = filled + 1, total + change[WEIGHT]
        for place in range(filled):
            slots[place, WEIGHT] /= total
            slots[place, MEAN] += mean
            slots[place, VARIANCE] = noise * (slots[place, VARIANCE] + variance)


@rule
def follow(
    fit: Floats,
    priors: Floats,
    rows: Ints,
    entries: Entries,
    counts: Floats,
    noise: float,
    age: int,
    learning: bool,
    explained: Floats,
) -> None:
    """Let each of an entry's effects in turn learn from what the others leave, and add them up.

    The seasonal model gets the geometric mean of the errors before and after, which varies as the
    noise does. It would learn from the same surprise again by the first, and too little noise by
    the second.
    """
    for index in range(len(entries)):
        entry = entries[index]
        segment, cell = divmod(int(entry["time"]), CELLS)
        left, total, errors = entry["mean"], 1 / counts[index], 1.0
        for moving in range(1 + learning):
            for kind in range(KINDS):
                row, offset = rows[segment, kind], OFFSETS[cell, kind]
                for side in range(1 if row >= 0 and offset >= 0 else -1, -1, -1):
                    effect = fit[row + offset, -1 if side else entry["series"]]
                    effect[SEEN] = age
                    if moving:
                        mean, variance = _moments(priors[kind, side], effect, noise)
                        left, total = left + mean, max(total - variance, 1 / counts[index])
                        effect[PULL] += (left - effect[CENTRE]) / total
                        effect[COUNT] += 1 / total
                    mean, variance = _moments(priors[kind, side], effect, noise)
                    left, total = left - mean, total + variance
            errors *= left
        explained[index] = entry["mean"] - math.copysign(abs(errors) ** (1 / (1 + learning)), left)
