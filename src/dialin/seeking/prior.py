"""What responses are like before any measurement.

Sizes are in *units* of the response: the limit's distance from 0, ten tolerances of a target, or
for pass/fail outcomes 2 in log-odds. Each law is a table of quantiles.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from statistics import NormalDist

import numpy as np

from dialin.ground.arrays import Floats

_STEPS = 512


@lru_cache(256)
def threshold(chance: float, emphasis: float = 1.0) -> float:
    """Return the value that a standard normal falls below with this chance, its odds multiplied."""
    chance *= emphasis / (1 + chance * (emphasis - 1))
    return NormalDist().inv_cdf(min(max(chance, 1e-15), 1 - 1e-15))


@dataclass(frozen=True)
class Law:
    """A distribution through some of its quantiles. Between them a `size` is log-normal."""

    quantiles: Mapping[float, float]
    size: bool = True

    def __call__(self, normals: Floats) -> Floats:
        """Map standard normal draws to this law, by a table that is fine to 1 part in 500."""
        return self._table.take((normals * _STEPS + 4 * _STEPS).astype(np.intp), mode="clip")

    @cached_property
    def _table(self) -> Floats:
        values = np.array(list(self.quantiles.values()), float)
        normals, knots = np.arange(-4, 4, 1 / _STEPS), [threshold(q) for q in self.quantiles]
        table = np.interp(normals, knots, np.log(values) if self.size else values)
        return np.asarray(np.exp(table) if self.size else table, np.float32)


@dataclass(frozen=True)
class Prior:
    """The defaults are for a limit on a number."""

    outside: float = 0.07
    """The chance that the crossing lies beyond a given end of the range."""
    centred: float = 0.0
    """How much less likely it is near an end than on average, as a range is put around a guess."""
    slope: Law = Law({1e-4: 0.01, 0.02: 0.25, 0.5: 2.5, 0.95: 15, 0.99: 80, 0.9999: 1e7})
    """Units for each relative change of the setting: an elasticity."""
    gain: Law = Law({1e-4: 1e-9, 0.01: 1e-5, 0.08: 1, 0.93: 1, 0.99: 300, 0.9999: 1e7})
    """Scales the whole response. It is small for a limit far from 0, large for one near 0."""
    bend: Law = Law({1e-4: -6, 0.03: -1, 0.5: 0, 0.97: 1, 0.9999: 6}, size=False)
    plateau: Law = Law({1e-4: 0.02, 0.05: 0.4, 0.5: 4, 0.9999: 500})
    jumps: float = 0.2
    """The chance that the response jumps across the level."""
    steps: float = 0.13
    flatter: float = 150.0
    """The part of that chance that is a sheer step between flats, and how many times flatter."""
    jump: Law = Law({1e-4: 0.02, 0.15: 0.2, 0.5: 0.6, 0.9999: 100})
    sheer: Law = Law({1e-4: 1, 0.15: 8, 0.3: 300, 0.35: 1e12})
    """How many times steeper than the rest of the curve the jump is."""
    turns: float = 0.25
    """The chance that the response turns, and may cross the level a second time."""
    window: Law = Law({1e-4: -3, 0.15: 0, 0.5: 1.5, 0.9999: 8}, size=False)
    """The log ratio of the two crossings. Below 0, the response turns short of the level."""
    curved: float = 0.7
    """The chance that the curve is that of the logarithm or log-odds, not of the outcome."""
    noise: Law = Law({1e-4: 1e-5, 0.01: 0.003, 0.1: 0.02, 0.5: 0.1, 0.9: 0.5, 0.9999: 3})
    misfit: Law = Law({1e-4: 0.08, 0.5: 0.17, 0.9999: 0.33})
    """The curve's error, as a share of its distance from the level."""
    side_only: float = 0.3
    """The chance that a distant reading agrees with the curve only in its side of the level."""
    slow: float = 0.57
    """The chance that some share of all runs is slow."""
    slow_if_noisy: float = 0.0
    """How that goes with the noise, as a correlation: counts that vary widely come in bursts."""
    slow_share: Law = Law({1e-4: 0.03, 0.01: 0.105, 0.6: 0.135, 0.88: 0.27, 0.9999: 0.5})
    slow_size: Law = Law(
        {1e-4: -7, 0.04: -2.3, 0.08: -0.9, 0.082: 0.3, 0.24: 0.6, 0.9: 0.88, 0.99: 1.6, 0.9999: 4},
        size=False,
    )
    """Below 0 they are fast instead, as when requests fail at once or hit a cache."""
    fast_share: Law = Law({1e-4: 0.003, 0.06: 0.04, 0.3: 0.12, 0.85: 0.27, 0.9999: 0.5})
    """Fast runs may also be rare. Otherwise one of them would lower the average by a tenth."""
    slow_spread: Law = Law({1e-4: 0.01, 0.3: 0.08, 0.6: 0.35, 0.9999: 1})
    """How much slow runs differ, as a share of their size. Near 1 they are a heavy tail."""
    stalls: float = 0.2
    """Try n stalls, for reasons of its own, with chance stalls * (3 / (n + 2))**2."""
    wild: float = 0.004
    """The chance that any reading says nothing."""
    flattery: Law = Law({1e-4: -8, 0.01: -1, 0.06: 0, 0.3: 0.15, 0.6: 1, 0.9: 3, 0.9999: 20}, False)
    """How far the least effort moves the crossing out, in steps of 3% of the setting."""
    averaging: Law = Law({1e-4: 0, 0.05: 0.4, 0.25: 1, 0.9999: 1}, size=False)
    """The variance of noise falls as this power of the effort."""
    jump_emphasis: float = 1.0
    slow_emphasis: float = 1.0
    """The sampler is given jumps and slow runs at these multiples of their odds, and its worlds are
    weighted back. So it does not lose sight of a rare world that would spoil the answer."""


LIMIT = Prior(slow_emphasis=4.0)
TARGET = Prior(
    outside=0.03,
    centred=0.5,
    slope=Law({1e-4: 0.01, 0.02: 0.3, 0.5: 2.8, 0.95: 11, 0.99: 50, 0.9999: 1e7}),
    jumps=0.005,
    steps=0.0,
    jump_emphasis=50.0,
    jump=Law({1e-4: 0.05, 0.1: 0.15, 0.5: 0.35, 0.9: 2, 0.9999: 100}),
    turns=0.03,
    plateau=Law({1e-4: 0.05, 0.05: 0.9, 0.5: 6, 0.9999: 500}),
    bend=Law({1e-4: -5, 0.03: -0.6, 0.5: 0, 0.9: 0.55, 0.97: 0.8, 0.9999: 5}, size=False),
    noise=Law(
        {1e-4: 1e-4, 0.015: 0.015, 0.06: 0.07, 0.5: 0.11, 0.95: 0.28, 0.985: 0.6, 0.9999: 20}
    ),
    misfit=Law({1e-4: 0.03, 0.5: 0.11, 0.9999: 0.33}),
    side_only=0.1,
    slow=0.02,
    stalls=0.0,
    wild=0.01,
)
RATE_LIMIT = Prior(
    steps=0.0,
    gain=Law({1e-4: 0.3, 0.5: 1.5, 0.8: 4, 0.95: 30, 0.9999: 1e4}),
    jumps=0.3,
    jump=Law({1e-4: 0.1, 0.1: 1, 0.5: 4, 0.9999: 100}),
    # Rare failures start well short of a cliff that is not quite sheer, and are slow to show.
    sheer=Law({1e-4: 1, 0.35: 4, 0.65: 40, 0.7: 1e12}),
    turns=0.06,
    curved=0.5,
    noise=Law({1e-4: 1e-4, 0.03: 0.01, 0.2: 0.06, 0.5: 0.2, 0.9: 0.55, 0.9999: 3}),
    slow=0.55,
    slow_if_noisy=0.8,
    slow_size=Law({1e-4: 0.3, 0.5: 1.5, 0.9999: 7}),
    stalls=0.02,
    wild=0.02,
)
RATE_TARGET = replace(
    TARGET,
    slope=Law({1e-4: 0.01, 0.03: 0.6, 0.5: 2.6, 0.95: 7, 0.995: 40, 0.9999: 1e7}),
    gain=Law({1e-4: 0.3, 0.1: 1, 0.985: 1, 0.9999: 1e3}),
    bend=Law({1e-4: -5, 0.03: -0.3, 0.5: 0, 0.97: 0.3, 0.9999: 5}, size=False),
    jump_emphasis=16.0,
    jump=RATE_LIMIT.jump,
    curved=0.9,
    noise=LIMIT.noise,
)
CRASH = replace(RATE_LIMIT, jumps=0.8, sheer=LIMIT.sheer, turns=0.0, stalls=LIMIT.stalls)
