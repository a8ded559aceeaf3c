"""Judge a rate over runs, at a known rate of false alarms and with few runs when all is well."""

import itertools
import math
from collections.abc import Callable

import pytest

FALSE_ALARMS, OVERSIGHTS = 0.001, 0.1


def assert_mostly(succeeds: Callable[[int], object], *, misses: float, broken: float) -> None:
    """Call `succeeds` with 0, 1, 2... until the runs tell two rates of missing apart.

    `misses` is the rate that was measured, rounded up, and `broken` one that the test must catch.
    This is Wald's sequential probability ratio test: it fails at most `FALSE_ALARMS` of the time
    at the first rate, and passes at most `OVERSIGHTS` of the time at the second.
    """
    __tracebackhide__ = True
    assert 0 < misses < broken < 1
    evidence, missed = 0.0, []
    for run in itertools.count():
        if succeeds(run):
            evidence += math.log((1 - broken) / (1 - misses))
        else:
            evidence += math.log(broken / misses)
            missed.append(run)
        if evidence <= math.log(OVERSIGHTS):
            return
        if evidence >= -math.log(FALSE_ALARMS):
            pytest.fail(f"Of {run + 1} runs, {missed} missed. At most {misses:.0%} should.")
