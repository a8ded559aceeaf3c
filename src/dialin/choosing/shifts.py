"""The doubt that an option has lately shifted for one value of a field, such as tablets.

A shift is a step in the errors that the segments' effects leave. At each entry it either goes on
or has just begun, and those two normal beliefs are merged into one with the same moments. The
effects learn from the same rewards all the while, so a shift that recurs daily becomes an hour's
effect, and one that lasts shrinks as they take it over. Variances are multiples of the noise.
"""

import math

from dialin.compiled import inner_rule
from dialin.ground.arrays import Floats

Reading = tuple[float, float, float]
"""An error, its variance, and the noise."""
ODDS, SIZE, DOUBT, BEGAN, SEEN = range(5)  # The last two are ages, in entries.
COLUMNS = 5
_CHANGES = 0.1  # The chance of a shift, while the age grows by e,
_RETURNS = 0.2  # and that it passes again, while its own age does.
_MOST_ODDS, _MOST_EVIDENCE = 1e3, 3.0  # The evidence is one entry's, as log odds.
_LEAST_DOUBT = 0.003  # As a share of the width, since the effects move under it.


@inner_rule
def foresee(state: Floats, age: int, width: float, noise: float) -> tuple[float, float, float]:
    """Return the odds of a shift at this age, and its mean and variance."""
    old, new = _odds(state, age)
    mean, variance = _merged(old, state[SIZE], state[DOUBT], new, 0.0, width, noise)
    return old + new, mean, variance


@inner_rule
def weigh(state: Floats, age: int, width: float, reading: Reading) -> tuple[float, float, float]:
    """Return the odds of a shift before an error, and after it of one going on and a new one."""
    old, new = _odds(state, age)
    going_on = old * _evidence(state[SIZE], state[DOUBT], reading)
    return old + new, going_on, new * _evidence(0.0, width, reading)


@inner_rule
def learn(
    state: Floats, age: int, width: float, reading: Reading, going_on: float, new: float
) -> None:
    error, variance, noise = reading
    gain, new_gain = state[DOUBT] / (state[DOUBT] + variance), width / (width + variance)
    size = state[SIZE] + gain * (error - state[SIZE])
    state[SIZE], doubt = _merged(
        going_on, size, gain * variance, new, new_gain * error, new_gain * variance, noise
    )
    state[DOUBT] = max(doubt, _LEAST_DOUBT * width)
    state[BEGAN] += (age - 1 - state[BEGAN]) * new / (going_on + new + 1e-300)
    state[ODDS], state[SEEN] = min(going_on + new, _MOST_ODDS), age


@inner_rule
def _odds(state: Floats, age: int) -> tuple[float, float]:
    """Return the odds that the last shift still holds, and that one has come since."""
    if not state[SEEN]:
        return 0.0, 0.0
    lasted = (age - state[BEGAN] + 1) / (state[SEEN] - state[BEGAN] + 1)
    chance = state[ODDS] / (1 + state[ODDS]) * lasted**-_RETURNS
    odds = chance / (1 - chance)
    return odds, (1 + odds) * _CHANGES * math.log(age / state[SEEN])


@inner_rule
def _evidence(size: float, doubt: float, reading: Reading) -> float:
    """Return the likelihood of an error under a shift, over that under none."""
    error, variance, noise = reading
    squares = error * error / variance - (error - size) ** 2 / (variance + doubt)
    evidence = (squares / noise - math.log1p(doubt / variance)) / 2
    return math.exp(min(max(evidence, -30.0), _MOST_EVIDENCE))


@inner_rule
def _merged(
    weight: float,
    mean: float,
    variance: float,
    other_weight: float,
    other_mean: float,
    other_variance: float,
    noise: float,
) -> tuple[float, float]:
    share = (other_weight + 1e-300) / (weight + other_weight + 1e-300)
    gap = other_mean - mean
    spread = share * (1 - share) * gap * gap / noise
    return mean + share * gap, variance + share * (other_variance - variance) + spread
