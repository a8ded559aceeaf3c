"""Exact polynomials for 1^k + ... + n^k."""

from fractions import Fraction


def power_sum_polynomial(power: int) -> tuple[Fraction, ...]:
    """Return the coefficients of n^0 to n^(k + 1) in S_k(n) = 1^k + ... + n^k.

    S_k is k times the integral of S_(k-1), plus the multiple of n that makes S_k(1) = 1.
    """
    coefficients = [Fraction(0), Fraction(1)]
    for k in range(1, power + 1):
        higher = [k * term / (degree + 1) for degree, term in enumerate(coefficients)][1:]
        coefficients = [Fraction(0), Fraction(1) - sum(higher), *higher]
    return tuple(coefficients)
