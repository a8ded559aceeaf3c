import itertools
import math
import random
from statistics import NormalDist

import numpy as np
import pytest
from scipy import optimize, special

from dialin import InputError
from dialin.seeking.classical import (
    AdaptiveDarySearch,
    HierarchicalSearch,
    ProbabilisticBisection,
    RobbinsMonro,
    RobbinsMonroJoseph,
    SymmetricalHierarchicalSearch,
    ThompsonPointLocation,
    WuLogit,
)

UNIT = {"low": 0, "high": 1, "target": 0.5, "seed": 0}
METHODS = [
    RobbinsMonro,
    RobbinsMonroJoseph,
    ProbabilisticBisection,
    ThompsonPointLocation,
    HierarchicalSearch,
    SymmetricalHierarchicalSearch,
    AdaptiveDarySearch,
    WuLogit,
]


def run(method, measure, tries):
    for _ in range(tries):
        setting = method.ask()
        method.tell(setting, measure(setting))
    return method.estimate()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sign", [1, -1])
def test_finds_a_pass_fail_threshold_on_a_log_scale(method, sign, salt):
    rng = random.Random(salt)
    problem = {"low": 1, "high": 1e4, "target": 0.5, "log": True, "integer": True}
    found = [
        run(
            method(**problem, increasing=sign > 0, seed=7 * salt + seed),
            lambda x: rng.random() < 1 / (1 + (300 / x) ** (6 * sign)),
            300,
        )
        for seed in range(7)
    ]
    assert isinstance(found[0], int)
    assert np.median(found) == pytest.approx(300, rel=0.25)


@pytest.mark.parametrize("method", [ProbabilisticBisection, ThompsonPointLocation])
@pytest.mark.parametrize("target", [0.2, 0.85])
def test_a_posterior_finds_the_pass_rate_asked_for(method, target, salt):
    rng, problem = random.Random(salt), UNIT | {"target": target}
    found = [run(method(**problem), lambda x: rng.random() < x, 400) for _ in range(5)]
    assert np.median(found) == pytest.approx(target, abs=0.08)


@pytest.mark.parametrize(
    ("method", "runs"),
    # A walk never settles, and a third end further than 0.03 from the root.
    [(HierarchicalSearch, 41), (SymmetricalHierarchicalSearch, 41), (AdaptiveDarySearch, 9)],
)
@pytest.mark.parametrize("target", [0.2, 0.8])
def test_a_method_that_counts_sides_finds_the_pass_rate_asked_for(method, runs, target, salt):
    """The pass rate is 0.2 at 0.43, a half at 0.5 and 0.8 at 0.57."""
    rng, root = random.Random(salt), 0.5 + special.logit(target) / 20
    seeds = range(runs * salt, runs * (salt + 1))
    finders = (method(**UNIT | {"target": target, "seed": seed}) for seed in seeds)
    found = [
        run(each, lambda x: rng.random() < special.expit(20 * x - 10), 600) for each in finders
    ]
    assert np.median(found) == pytest.approx(root, abs=0.03)


def test_robbins_monro_with_the_ideal_gain_is_the_sample_mean(salt):
    noise = np.random.default_rng(salt).normal(0, 0.1, 20)
    finder, draws = RobbinsMonro(gain=0.5, decay=1, **UNIT), iter(noise)
    estimate = run(finder, lambda x: 0.5 + 2 * (x - 0.3) + next(draws), 20)
    counts = np.arange(1, 21)
    iterates = 0.3 - noise.cumsum() / counts / 2
    assert finder.ask() == pytest.approx(iterates[-1])
    assert estimate == pytest.approx(np.average(iterates, weights=counts))


@pytest.mark.parametrize("passed", [False, True])
def test_josephs_first_step_is_the_posterior_mean(passed):
    finder = RobbinsMonroJoseph(**UNIT | {"target": 0.8})
    finder.tell(0.5, passed)
    normal, roots = NormalDist(), np.linspace(-2, 3, 2001)
    chances = np.array([normal.cdf(normal.inv_cdf(0.8) + (0.5 - root) / 0.1) for root in roots])
    weights = np.exp(-6 * (roots - 0.5) ** 2) * (chances if passed else 1 - chances)
    assert finder.ask() == pytest.approx(np.average(roots, weights=weights))


def test_bisection_asks_at_the_posterior_median():
    finder = ProbabilisticBisection(accuracy=0.8, **UNIT)
    finder.tell(0.5, 0)
    assert finder.ask() == pytest.approx(0.5 + 0.5 * 0.3 / 0.8)


def test_thompson_sampling_sees_through_a_wrong_direction(salt):
    rng, finder = random.Random(salt), ThompsonPointLocation(deceptive=True, **UNIT)
    assert run(finder, lambda x: (x < 0.3) == (rng.random() < 0.85), 200) == pytest.approx(
        0.3, 0.03
    )


def test_the_hierarchical_walk_balances_at_the_golden_ratio():
    accuracy, chances = (math.sqrt(5) - 1) / 2, {}
    for answers in itertools.product([0, 1], repeat=3):
        finder, outcomes = HierarchicalSearch(**UNIT), iter((0, 1, 1, *answers))
        middle = run(finder, lambda x, outcomes=outcomes: next(outcomes), 6)
        right = sum(answer == truth for answer, truth in zip(answers, (0, 1, 1), strict=True))
        chances[middle] = chances.get(middle, 0) + accuracy**right * (1 - accuracy) ** (3 - right)
    assert chances[0.125] == pytest.approx(chances[0.5])


def test_the_hierarchical_walk_stops_at_its_depth():
    assert run(HierarchicalSearch(depth=3, **UNIT), lambda x: x > 0.3, 30) == 5 / 16


@pytest.mark.parametrize("accuracy", [0.15, 0.85])
def test_the_symmetrical_walk_finds_the_root_and_whether_it_is_deceived(accuracy, salt):
    rng, finder = random.Random(salt), SymmetricalHierarchicalSearch(**UNIT)
    found = run(finder, lambda x: (x > 0.3) == (rng.random() < accuracy), 600)
    assert found == pytest.approx(0.3, abs=0.02)
    assert finder.deceived == (accuracy < 0.5)


@pytest.mark.parametrize("parts", [2, 3, 5])
@pytest.mark.parametrize("root", [0.02, 0.31, 0.64, 0.97])
def test_each_dary_epoch_shrinks_by_the_papers_factor_and_keeps_the_root(parts, root, salt):
    finder = AdaptiveDarySearch(parts=parts, steps=60, **UNIT | {"seed": salt})
    for epoch in range(1, 4):
        found = run(finder, lambda x: x > root, 60 * parts)
        assert abs(found - root) <= 0.5 / (2 * parts / 3) ** epoch


def test_wus_estimate_is_the_maximum_likelihood_quantile():
    settings, passed = np.arange(1, 8) / 8, np.array([0, 0, 1, 0, 1, 1, 1])
    finder = WuLogit(**UNIT | {"target": 0.8})
    for setting, outcome in zip(settings, passed, strict=True):
        finder.tell(setting, outcome)

    def cost(guess):
        odds = special.logit(0.8) + guess[1] * (settings - guess[0])
        return np.sum(np.logaddexp(0, odds) - passed * odds)

    assert finder.estimate() == pytest.approx(optimize.minimize(cost, [0.5, 5]).x[0], abs=1e-4)


def test_wus_step_goes_to_the_estimate_unless_that_is_too_long():
    free, held = WuLogit(max_gain=100, **UNIT), WuLogit(max_gain=0.5, **UNIT)
    for setting, outcome in [(0.125, 0), (0.25, 1), (0.5, 0), (0.875, 1)]:
        free.tell(setting, outcome)
        held.tell(setting, outcome)
    assert free.ask() == pytest.approx(free.estimate())
    assert held.ask() == pytest.approx(0.875 - 0.5 * 0.5 / 4)


@pytest.mark.parametrize(
    ("method", "bad"),
    [
        (RobbinsMonro, {"gain": 0}),
        (RobbinsMonroJoseph, {"target": 200}),
        (ProbabilisticBisection, {"accuracy": 0.5}),
        (ThompsonPointLocation, {"cells": 10**9}),
        (HierarchicalSearch, {"depth": 0}),
        (AdaptiveDarySearch, {"parts": 1}),
        (WuLogit, {"max_gain": 0}),
    ],
)
def test_bad_tuning_is_refused_by_name(method, bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        method(**UNIT | bad)
