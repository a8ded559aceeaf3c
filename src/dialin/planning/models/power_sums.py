"""Exact polynomials for 1^k + ... + n^k."""

from fractions import Fraction
from functools import cache

from dialin.validate import whole

MAX_POWER = 200


@cache
def power_sum_polynomial(power: int) -> tuple[Fraction, ...]:
    """Return the coefficients of n^0 to n^(k + 1) in S_k(n) = 1^k + ... + n^k.

    S_k is k times the integral of S_(k-1), plus the multiple of n that makes S_k(1) = 1.
    """
    coefficients = [Fraction(0), Fraction(1)]
    for k in range(1, whole("power", power, 0, MAX_POWER) + 1):
        higher = [k * term / (degree + 1) for degree, term in enumerate(coefficients)][1:]
        coefficients = [Fraction(0), Fraction(1) - sum(higher), *higher]
    return tuple(coefficients)


def power_sum(power: int, count: int) -> int:
    """Return 1^power + ... + count^power, in time that does not grow with `count`."""
    n = whole("count", count)
    return int(sum(term * n**degree for degree, term in enumerate(power_sum_polynomial(power))))
