"""Logs that no cubic fits."""

import numpy as np
import pytest
from scipy.stats import norm

from dialin import InputError, report
from dialin.planning import plan_from_log
from tests.rates import mostly


def plan(response, rows, seed, target, tolerance):
    rng = np.random.default_rng(seed)
    dose = rng.uniform(0.1, 10, rows).round(2)
    log = {"dose": dose, "yield": response(dose) + rng.normal(0, 2, rows)}
    goal = {"target": target, "tolerance": tolerance, "tries": 1}
    return plan_from_log(log, setting="dose", outcome="yield", **goal)


def cliff(dose):
    return 20 + dose + 50 * (dose > 6)


@pytest.mark.parametrize(
    ("response", "target"),
    [
        (lambda x: 100 / (1 + np.exp(7.5 - 1.5 * x)), 85),
        (lambda x: 100 / (1 + 16 / x**4), 85),
        (cliff, 78),
    ],
    ids=["logistic", "hill", "past a cliff"],
)
@mostly(misses=0.1, broken=0.5)
def test_claims_the_true_chance_on_a_curve_with_a_bend(response, target, seed):
    found = plan(response, 100, seed, target, 4)
    chance = np.diff(norm.cdf([target - 4, target + 4], response(found.setting), 2)).item()
    assert chance > 0.8
    assert found.chance == pytest.approx(chance, abs=0.12)
    assert "S-shaped" in str(report(found))


@pytest.mark.parametrize("rows", [60, 400])
@mostly(misses=0.1, broken=0.5)
def test_promises_no_band_inside_a_cliff(rows, seed):
    try:
        chance = plan(cliff, rows, seed, 50, 6).chance
    except InputError:
        chance = 0
    assert chance < 0.2


def test_a_curve_that_misses_the_rows_near_its_answer_is_refused():
    dose = np.arange(404) * 37 % 101 / 10
    stairs = 30 * (dose // 2.6) + np.resize([-2, 1, 2, -1, 0], len(dose))
    with pytest.raises(InputError, match="no curve fits"):
        plan_from_log({"x": dose, "y": stairs}, setting="x", outcome="y", target=72, tolerance=6)
