"""How segments differ from the pooled answer: a model of random effects.

    reward - seasonal forecast = effect of the whole combination + noise + sum over the context's
        fields of the effects of its value: always, in these four hours, in this hour, and on
        workdays or at weekends

Each effect has a part that all options share and one for each option. Most are normal about zero,
with a variance that is learnt for their kind, so that segments borrow from one another, and a field
that does not matter costs little. A few *depart*, and are far wider: however alike the others are,
an option stays in doubt where it was not tried, and `shifts` adds doubt where it was not tried
lately. Between fits, each reward moves its own effects.
"""

import math
from typing import Any

import numpy as np

from dialin.choosing import shifts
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
PER_FIELD, KINDS = GRAINS.shape[1], OFFSETS.shape[1]
SHARES = np.array([0.25, 0.005, 0.015, 0.005] * MAX_FIELDS + [0.03])  # Of an effect squared.
DEPARTURES = np.array([0.08, 0.04, 0.04, 0.02] * MAX_FIELDS + [0.04])  # The share that depart.
SCALING = 1.5  # Own effects vary as this power of the noise: between a rate and its square.
_SHIFT_WIDTH = 0.5  # A shift's variance, over that of a departure.
_SHIFT_REACH = 0.6  # Doubt of a shift comes back, so settling it pays for only part of the future.
_JOLT_MEMORY, _FAR = 0.99, 9.0  # The second caps one squared error, in variances.
_USUAL_REACH = 0.14  # The share of later decisions on which a usual effect is taken to bear.
# An effect's prior mean, and the sum and the count of its evidence. A value's first effect also
# has the log of its factor on the noise, and then the state of a shift.
CENTRE, PULL, COUNT, NOISINESS, SHIFT = range(5)
FIT_COLUMNS = SHIFT + shifts.COLUMNS
SIZE, WIDTH, CHANCE = range(3)  # The variances of usual and departed effects; how many depart.


def cell_of_week(time: Any) -> Any:
    """Return the hour of a time or of several, plus 24 at weekends."""
    return time // HOUR % 24 + 24 * (time % WEEK >= 5 * DAY)


@inner_rule
def posterior(
    prior: Floats, scale: Any, pull: Any, count: Any, noise: float
) -> tuple[Any, Any, Any]:
    """Return the chance that an effect departs, and its variances if not and if so.

    The prior's variances are multiplied by `scale`. Either variance times `pull` is the mean.
    Arrays of effects will do too.
    """
    usual, wide = 1 / (count + 1 / scale / prior[SIZE]), 1 / (count + 1 / scale / prior[WIDTH])
    against = np.sqrt(usual / prior[SIZE] * prior[WIDTH] / wide) * (1 / prior[CHANCE] - 1)
    return 1 / (1 + against * np.exp(pull * pull * (usual - wide) / (2 * noise))), usual, wide


@inner_rule
def moments(prior: Floats, scale: Any, effect: Floats, noise: float) -> tuple[Any, Any]:
    """Return an effect's mean, and its variance as a multiple of the noise."""
    departed, usual, wide = posterior(prior, scale, effect[PULL], effect[COUNT], noise)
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
    or has the option shifted for one of the values."""
    for option in range(len(effects)):
        slots, filled, total = effects[option], 1, 1.0
        mean = variance = 0.0
        slots[0, WEIGHT], slots[0, REACH] = 1.0, _USUAL_REACH
        for kind in range(KINDS):
            if rows[kind] >= 0 and OFFSETS[cell, kind] >= 0:
                row, slot = fit[rows[kind] + OFFSETS[cell, kind]], slots[filled]
                pull, scale = row[option, PULL], _scale(fit, rows, kind)
                count = row[option, COUNT]
                chance, likely, other = posterior(priors[kind, 0], scale, pull, count, noise)
                if chance > 0.5:
                    chance, likely, other = 1 - chance, other, likely
                mean += row[option, CENTRE] + pull * likely
                mean += moments(priors[kind, 1], 1.0, row[-1], noise)[0]
                variance += likely
                slot[WEIGHT], slot[MEAN] = chance / (1 - chance), pull * (other - likely)
                slot[VARIANCE], slot[REACH] = other - likely, (row[-1, COUNT] + 1) / (traffic + 1)
                filled, total = filled + 1, total + slot[WEIGHT]
                if OFFSETS[cell, kind] == 0 and row[option, COUNT]:
                    shift, width = slots[filled], _shift_width(fit, priors, rows, kind)
                    foreseen = shifts.foresee(row[option, SHIFT:], age, width, noise)
                    shift[WEIGHT], shift[MEAN], shift[VARIANCE] = foreseen
                    shift[REACH] = _SHIFT_REACH * slot[REACH]
                    filled, total = filled + 1, total + shift[WEIGHT]
        for place in range(filled):
            slots[place, WEIGHT] /= total
            slots[place, MEAN] += mean
            slots[place, VARIANCE] = noise * (slots[place, VARIANCE] + variance)


@rule
def follow(
    fit: Floats,
    priors: Floats,
    rows: Ints,
    jolt: Floats,
    entries: Entries,
    counts: Floats,
    noise: float,
    age: int,
    learning: bool,
    explained: Floats,
) -> None:
    """Add up each entry's effects into what is `explained`, and let them learn from it.

    The seasonal model gets the error shrunk until it varies as the noise does. It would learn from
    the same surprise again by the whole error, and too little noise by what the effects leave.
    """
    for index in range(len(entries)):
        entry, own = entries[index], 1 / counts[index]
        segment, cell = divmod(int(entry["time"]), CELLS)
        places, option = rows[segment], entry["series"]
        left, variance = _share(fit, priors, places, cell, option, (entry["mean"], own, noise), 0.0)
        now = age - len(entries) + index + 1
        error = left - _watch(fit, priors, places, option, (left, variance, noise), now)
        if learning:
            _learn_jolt(jolt, error, variance, noise)
            _share(fit, priors, places, cell, option, (left, variance, noise), own)
            error *= math.sqrt(own / variance)
        explained[index] = entry["mean"] - error


@inner_rule
def _share(
    fit: Floats,
    priors: Floats,
    places: Ints,
    cell: int,
    option: int,
    reading: shifts.Reading,
    own: float,
) -> tuple[float, float]:
    """Return what an entry's effects leave of a reading, and the variance with theirs.

    Given the entry's `own` variance, they are out of it already, and each in turn learns instead.
    """
    left, variance, noise = reading
    for kind in range(KINDS):
        row, offset = places[kind], OFFSETS[cell, kind]
        for shared in range(1 if row >= 0 and offset >= 0 else -1, -1, -1):
            prior, effect = priors[kind, shared], fit[row + offset, -1 if shared else option]
            scale = 1.0 if shared else _scale(fit, places, kind)
            if own:
                mean, doubt = moments(prior, scale, effect, noise)
                left, variance = left + mean, max(variance - doubt, own)
                effect[PULL] += (left - effect[CENTRE]) / variance
                effect[COUNT] += 1 / variance
            mean, doubt = moments(prior, scale, effect, noise)
            left, variance = left - mean, variance + doubt
    return left, variance


@inner_rule
def _watch(
    fit: Floats, priors: Floats, places: Ints, option: int, reading: shifts.Reading, age: int
) -> float:
    """Weigh a shift in each of a context's values against the others.

    Return the shift that was both foreseen and borne out.
    """
    before = after = 1.0
    shift = 0.0
    for settling in range(2):
        for kind in range(0, KINDS, PER_FIELD):
            if places[kind] >= 0:
                state = fit[places[kind], option, SHIFT:]
                width = _shift_width(fit, priors, places, kind)
                odds, going_on, new = shifts.weigh(state, age, width, reading)
                if settling:
                    others = (after - going_on - new) / (before - odds)
                    shift += min(going_on / after, odds / before) * state[shifts.SIZE]
                    shifts.learn(state, age, width, reading, going_on / others, new / others)
                else:
                    before, after = before + odds, after + going_on + new
    return shift


@inner_rule
def _learn_jolt(jolt: Floats, error: float, variance: float, noise: float) -> None:
    """Move the variance that an entry has whatever its count, by a step of Fisher scoring."""
    jolt[1] = _JOLT_MEMORY * jolt[1] + 1 / (variance * variance)
    excess = min(error * error / (variance * noise), _FAR) - 1
    jolt[0] = max(jolt[0] + excess / variance / jolt[1], 0.0)


@inner_rule
def _scale(fit: Floats, places: Ints, kind: int) -> float:
    return math.exp(SCALING * fit[places[kind], -1, NOISINESS])


@inner_rule
def _shift_width(fit: Floats, priors: Floats, places: Ints, kind: int) -> float:
    return float(_SHIFT_WIDTH * _scale(fit, places, kind) * priors[kind, 0, WIDTH])
