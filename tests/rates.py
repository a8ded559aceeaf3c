"""Judge a rate over runs, at a known rate of false alarms and with few runs when all is well."""

import functools
import inspect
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


def mostly(*, misses: float = 0.04, broken: float = 0.7) -> Callable:
    """Turn a test of one run, which takes a `seed`, into `assert_mostly` over the salt's seeds."""

    def decorate(test):
        @functools.wraps(test)
        def over_runs(salt, **fixtures):
            def succeeds(run):
                try:
                    test(seed=1000 * salt + run, **fixtures)
                except AssertionError as miss:
                    print(f"Run {run}: {miss}")
                    return False
                return True

            assert_mostly(succeeds, misses=misses, broken=broken)

        given = inspect.signature(test).parameters.values()
        over_runs.__signature__ = inspect.Signature(
            [each.replace(name="salt") if each.name == "seed" else each for each in given]
        )
        return over_runs

    return decorate
