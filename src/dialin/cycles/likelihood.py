"""How likely a value is, given a forecast: Student's density, or Bernoulli's for 0 and 1."""

import math

from dialin.compiled import inner_rule

HEAVY = 7  # Degrees of freedom


@inner_rule
def likelihood(
    miss: float, variance: float, white: float, scale: float, sign: float, heavy: bool
) -> float:
    """Return the density of a forecast's miss, of whose variance `white` is noise.

    `sign` turns the miss of a 0/1 value into the chance that it was denied, and is 0 for others.
    """
    if sign:
        return _chance(miss * sign, scale * (variance - white) * sign * sign)
    return _density(miss * miss / (scale * variance), heavy) / math.sqrt(variance)


@inner_rule
def _density(square: float, heavy: bool) -> float:
    """Return Student's density with `HEAVY` degrees of freedom, or 31, but for a constant."""
    freedom = HEAVY if heavy else 31
    density = freedom / (freedom + square)
    for _ in range(2 if heavy else 4):
        density *= density
    return density


@inner_rule
def _chance(miss: float, variance: float) -> float:
    """Return the chance of a 0/1 outcome that a normal belief about its rate missed by so much.

    The rate is held softly between 0 and 1, by about what the belief spills over.
    """
    soft = variance / 2 + 1e-8
    return (1 + math.sqrt((1 - miss) * (1 - miss) + soft) - math.sqrt(miss * miss + soft)) / 2
