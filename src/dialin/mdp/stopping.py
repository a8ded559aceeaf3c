"""When to stop iterating, and how wrong the values can then be.

Nothing here sees a transition matrix, so a solver that works from a model's structure shares it.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from dialin.errors import DialinError
from dialin.ground.arrays import Floats

# What rounding may add to one backup, as a share of the largest value.
ROUNDING = 8 * float(np.finfo(float).eps)


class ConvergenceError(DialinError):
    """The values could not be brought within the error that was asked for."""


class Estimate(NamedTuple):
    """Values that are all within `error_bound` of the optimal ones."""

    values: Floats
    error_bound: float
    iterations: int


def iteration_bound(largest_reward: float, discount: float, error: float) -> int:
    """Return how many backups from zero are sure to bring the values within `error`.

    ceil(log(2 R_max / (e (1 - g))) / log(1 / g)): eq. (4) of Nasir and Baig (2020).
    """
    if discount == 0 or largest_reward == 0:
        return 1
    shrinkage = math.log(2 * largest_reward) - math.log(error) - math.log1p(-discount)
    return max(1, math.ceil(shrinkage / -math.log(discount)))


def compare_values(before: Floats, after: Floats) -> tuple[float, float, float]:
    """Return the change's midrange, its greatest distance from that, and the largest value.

    It is a plain loop so that a caller with many values, or many calls, can compile it.
    """
    least, greatest, size = np.inf, -np.inf, 0.0
    for state in range(len(before)):
        change = after[state] - before[state]
        least, greatest = min(least, change), max(greatest, change)
        size = max(size, abs(before[state]))
    return (greatest + least) / 2, (greatest - least) / 2, size


def iterate_values(
    backup: Callable[[Floats], Floats],
    start: Floats,
    *,
    discount: float,
    error: float,
    largest_reward: float,
    max_iterations: int | None = None,
    accelerate: Callable[[Floats, float], Floats] | None = None,
    compare: Callable[[Floats, Floats], tuple[float, float, float]] = compare_values,
) -> Estimate:
    """Apply a Bellman `backup`, which returns a new array, until within `error` of its fixed point.

    It stops once the change is under e (1 - g) / (2 g), eq. (6) of Nasir and Baig (2020), or is
    all rounding. The change is taken from its midrange: the part c that all states share is
    summed in closed form, as the optimum lies between the backup plus g / (1 - g) times the least
    and the greatest change (MacQueen's bounds).

    `accelerate(values, change)` may replace the values by better ones between backups; the bound
    holds whatever it does.
    """
    if max_iterations is None:
        head_start = (1 + discount) * compare(start, start)[2]
        max_iterations = iteration_bound(largest_reward + head_start, discount, error) + 1
    before, reach = start, discount / (1 - discount)
    for iteration in range(1, max_iterations + 1):
        after = backup(before)
        shared, change, size = compare(before, after)
        bound = reach * change + ROUNDING * (size + abs(shared)) / (1 - discount)
        if bound <= error / 2 or discount * change <= 2 * ROUNDING * (size + abs(shared)):
            return Estimate(after + reach * shared, bound, iteration)
        before = after if accelerate is None else accelerate(after, change)
    raise ConvergenceError(
        f"after {max_iterations:,} iterations the values are known only to within {bound:.2g}, "
        f"not {error:g}; allow more iterations or a larger error"
    )
