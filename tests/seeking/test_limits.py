from statistics import NormalDist

import numpy as np
import pytest

from dialin import seek
from dialin.seeking import TOO_FAR, Verdict

LOAD = {"low": 10, "high": 5000, "integer": True, "limits": ["p99 <= 200", "errors <= 1%"]}


def queue(rate, rng):
    return {"p99": 20 / max(1 - rate / 1500, 0.004) * rng.lognormal(0, 0.05), "errors": 0}


def shedding(rate, rng):
    return {"p99": 30 * rng.lognormal(0, 0.05), "errors": max(0, 1 - 1500 / rate)}


def crashing(rate, rng):
    return TOO_FAR if rate > 1500 else shedding(rate, rng)


@pytest.mark.parametrize(
    ("server", "edge", "binding"),
    [(queue, 1350, "p99 <= 200"), (shedding, 1515, "errors <= 1%"), (crashing, 1500, TOO_FAR)],
)
def test_answers_just_inside_the_edge(server, edge, binding):
    rng = np.random.default_rng(0)
    results = [seek(lambda rate: server(rate, rng), seed=seed, **LOAD) for seed in range(20)]
    assert sum(0.94 * edge <= result.setting <= edge for result in results) >= 18
    assert sum(result.verdict is Verdict.LANDED for result in results) >= 18
    assert {result.binding for result in results} == {binding}


def test_finds_the_smallest_sample_with_enough_power():
    def simulate(size):
        return rng.binomial(1000, NormalDist().cdf(0.5 * (size / 2) ** 0.5 - 1.96)), 1000

    rng = np.random.default_rng(0)
    result = seek(simulate, low=2, high=500, integer=True, limits=">= 80%", find="lowest", seed=0)
    assert 63 <= result.setting <= 67  # 2 * ((1.96 + 0.842) / 0.5)**2 = 62.8


def test_limits_that_never_or_always_hold():
    never = seek(lambda rate: {"p99": 300 + rate, "errors": 0}, seed=0, **LOAD)
    always = seek(lambda rate: {"p99": 30 + rate / 100, "errors": 0}, seed=0, **LOAD)
    assert never.verdict is Verdict.OUT_OF_REACH
    assert (always.verdict, always.setting, always.binding) == (Verdict.LANDED, 5000, None)
