"""What a history may be like: a level that holds, steps now and then, and is read with noise.

Levels, kinds of noise and outcomes each lie on a small grid, so a model is a few tables.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.goals import Tolerance

_LEVELS, _BINS = 32, 24
_SDS = np.geomspace(0.5, 3.4, 6)
"""The standard deviations of noise to consider, as multiples of a rough estimate. The largest
must explain a clear step as noise alone, or a few lucky readings would prove one."""


class Noise(NamedTuple):
    chance: float
    strays: float
    """The share of readings that may fall anywhere."""
    own: float = 0.0
    """The share of the standard deviation that belongs to the value, as a build's layout does."""
    second_speed: int = 0
    """1 if some runs read higher by a fixed amount, and -1 if lower."""


@dataclass(frozen=True)
class Prior:
    changes: tuple[float, ...] = (0.08, 0.865, 0.04, 0.015)
    """The chance of no change, of one, and so on. The last entry stands for more as well."""
    worsens: float = 0.9
    """The chance that a number steps up, or that a pass rate starts high."""
    usual_step: float = 2.5
    step_spread: float = 0.6
    least_step: float = 0.7
    """A step in a number is log-normal, in standard deviations. Below the least it is none."""
    noises: tuple[Noise, ...] = (
        Noise(0.77, 0.005),
        Noise(0.09, 0.12),
        Noise(0.015, 0.02, own=0.85),
        Noise(0.11, 0.01, second_speed=1),
        Noise(0.015, 0.02, second_speed=-1),
    )
    slow_share: float = 0.3
    """The share of runs at a second speed."""
    rates: tuple[float, ...] = (0.002, 0.015, 0.04, 0.08, 0.14, 0.21, 0.29, 0.37, 0.455)
    rates_first: tuple[float, ...] = (0.2, 0.18, 0.14, 0.11, 0.1, 0.08, 0.07, 0.06, 0.06)
    rates_after: tuple[float, ...] = (0.08, 0.03, 0.04, 0.06, 0.1, 0.15, 0.18, 0.18, 0.18)
    """Rates of the rarer outcome, and the chance of each at first and after a change. With more on
    the rarest, a streak of passes would be taken for a test that never fails."""
    least_rate_step: float = 0.4
    """In standard deviations of one trial: from always passing to 94%, or from 60% to 40%."""
    least_exact_step: float = 0.1
    """Without noise, as a share of the range of the readings."""


PRIOR = Prior()


class Steps(NamedTuple):
    """A model. Axes: n is the kind of noise, l the level and k the bin of an outcome."""

    levels: Floats
    """(l,), in the user's units."""
    start: Floats
    """(n, l): the prior at the first value."""
    jump: Floats
    """(n, l, l): from the level before a change to the level after."""
    offset: Floats
    """(n, l, l): from the level to a single value's own."""
    emission: Floats
    """(n, l, k): from that to an outcome."""


def choose_steps(
    readings: Floats, exact: bool, tolerance: Tolerance | None, rises: bool | None
) -> tuple[Steps, Ints]:
    """Model readings, given in the order of their values, and return the bin of each."""
    distinct = np.unique(readings)
    if exact and len(distinct):
        return _exact_steps(readings, tolerance)
    bits = set(distinct) <= {0, 1}
    up = 1 - PRIOR.worsens if bits else PRIOR.worsens
    if rises is not None:
        up = 0.98 if rises else 0.02
    if len(distinct) > 2:
        return _number_steps(readings, up, tolerance)
    low, high = (0, 1) if bits else distinct[[0, -1]]
    # While all readings are equal, any other would be a change.
    steps = _rate_steps(low, high, up, tolerance if high > low else None)
    return steps, (readings > low).astype(np.int64)


def _rate_steps(low: float, high: float, up: float, tolerance: Tolerance | None) -> Steps:
    """Model outcomes that take two values. The level is the rate of the higher."""
    rates = np.concatenate([PRIOR.rates, 1 - np.array(PRIOR.rates[::-1])])
    first, after = (np.array(half + half[::-1]) for half in (PRIOR.rates_first, PRIOR.rates_after))
    levels = low + (high - low) * rates
    angles = 2 * np.arcsin(np.sqrt(rates))  # One trial has a standard deviation of 1 in these.
    counts = abs(angles[:, None] - angles) >= PRIOR.least_rate_step
    jump = after / (after * counts).sum(axis=1, keepdims=True)
    return Steps(
        levels=levels,
        start=first[None] * np.where(rates < 0.5, up, 1 - up),
        jump=jump[None] * (_apart(levels, tolerance) if tolerance else counts),
        offset=np.eye(len(rates))[None],
        emission=np.stack([1 - rates, rates], axis=1)[None],
    )


def _number_steps(readings: Floats, up: float, tolerance: Tolerance | None) -> tuple[Steps, Ints]:
    """Model numbers as normal about their level, in logarithms if they are positive.

    The grids cover the readings and leave out the empty stretches between them. So a wild reading
    is only the highest, and a huge step is only a clear one.
    """
    logs = readings.min() > 0
    scaled = np.log(readings) if logs else readings
    differences, distinct = abs(np.diff(scaled)), np.unique(scaled)
    differ = differences > 0
    rough_sd = float(np.quantile(differences[differ], 0.4) * differ.mean()) / 0.74
    levels, spacing = _cover(distinct, 1.5 * rough_sd, _LEVELS)
    edges = _cover(distinct, 1.5 * rough_sd, _BINS)[0]
    if len(distinct) < len(readings):
        # A coarse timer's ties are not precision: its bins part halfway between readings.
        above = np.unique(distinct.searchsorted(edges).clip(1, len(distinct) - 1))
        edges = (distinct[above - 1] + distinct[above]) / 2

    chance, strays, own, side = np.repeat(PRIOR.noises, len(_SDS), axis=0).T[..., None, None]
    sd = np.tile(np.maximum(rough_sd * _SDS, spacing / 2), len(PRIOR.noises))[:, None, None]
    far = differences[differences > 3 * rough_sd]
    lag = side * (np.median(far) if len(far) else 4 * rough_sd)
    usual, slow = (
        ndtr((edges - levels[:, None] - by) / (sd * np.sqrt(1 - own**2))) for by in (0, lag)
    )
    emission = np.diff(usual + PRIOR.slow_share * (slow - usual), prepend=0, append=1)
    emission = emission * (1 - strays) + strays / (len(edges) + 1)

    rungs, rung = np.arange(_LEVELS), spacing / sd[:, 0]
    rise, sizes = rungs - rungs[:, None], np.maximum(rungs, 1e-9) * rung
    offset = np.exp(-0.5 * np.minimum(rungs * rung / (own[:, 0] + 1e-9), 12) ** 2)[:, abs(rise)]
    density = np.exp(-0.5 * (np.log(sizes / PRIOR.usual_step) / PRIOR.step_spread) ** 2)
    density /= math.sqrt(math.tau) * PRIOR.step_spread * sizes
    levels = np.exp(levels) if logs else levels
    counts = _apart(levels, tolerance) if tolerance else (sizes >= PRIOR.least_step)[:, abs(rise)]
    steps = Steps(
        levels=levels,
        start=chance[:, 0] * np.ones(_LEVELS),
        jump=counts * (density * rung)[:, abs(rise)] * np.where(rise > 0, up, 1 - up),
        offset=offset / offset.sum(axis=2, keepdims=True),
        emission=emission,
    )
    return steps, edges.searchsorted(scaled)


def _exact_steps(readings: Floats, tolerance: Tolerance | None) -> tuple[Steps, Ints]:
    """Model readings without noise: a step is a difference between neighbours, past tolerance.

    So a size may creep from value to value. If it only creeps, but that far, every step counts.
    """
    tolerance = tolerance or Tolerance(PRIOR.least_exact_step * float(np.ptp(readings)), False)
    sizes, least = abs(np.diff(readings)), np.array([tolerance.at(each) for each in readings])
    steps = sizes > least[:-1]
    if not steps.any() and np.ptp(readings) > least[0]:
        steps = sizes > 0
    steps[np.argsort(-sizes * steps)[_LEVELS:]] = False
    bins = np.append(0, steps.cumsum())
    # One more level stands for all that have not been seen.
    levels = np.append(np.bincount(bins, readings) / np.bincount(bins), readings[:1].sum())
    same = np.eye(len(levels))[None]
    return Steps(levels, np.ones((1, len(levels))), (1 - same) / 2, same, same + 1e-9), bins


def _apart(levels: Floats, tolerance: Tolerance) -> Bools:
    least = np.array([tolerance.at(level) for level in levels])
    return abs(levels[:, None] - levels) > least[:, None]


def _cover(distinct: Floats, reach: float, points: int) -> tuple[Floats, float]:
    """Space points evenly over all that is within reach of a reading; also return the spacing."""
    along = np.append(0, np.minimum(np.diff(distinct), 2 * reach).cumsum())
    wanted = np.linspace(-reach, along[-1] + reach, points)
    nearest = np.searchsorted((along[1:] + along[:-1]) / 2, wanted)
    return distinct[nearest] + wanted - along[nearest], float(wanted[1] - wanted[0])
