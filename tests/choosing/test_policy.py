"""The policy against Gittins' index, which is found here by backward induction."""

import numpy as np
import pytest

from dialin.choosing.policy import Policy, bound_weigh
from dialin.cycles.bank import NOISE, SKEW


def chance_of_a_look(gap, horizon, effort=1.6, skew=0):
    """An option with a standard normal doubt and unit noise, beside one that is known."""
    beliefs, result = np.zeros((1, 2, 2, 5)), np.zeros((2, 2))
    beliefs[0, :, 0] = [1, gap, 1e-18, 1e-18, 1], [1, 0, 1, 1, 1]
    beliefs[0, :, 1, NOISE], beliefs[0, 1, 1, SKEW] = 1, skew
    known, offered = np.full(2, 1e-9), np.ones(2, bool)
    effects = np.tile([1.0, 0, 0, 0, 0], (2, 1, 1))
    bound_weigh()(
        beliefs, effects, known, offered, Policy(float(horizon), effort, 4.0, 1.0), 0, 0, result
    )
    return result[0, 1]


def best_gain(gap, horizon):
    """What the best plan that begins with a look gains over keeping to the known option."""
    means, (nodes, weights) = np.linspace(-6, 6, 601), np.polynomial.hermite_e.hermegauss(21)
    values = np.zeros(601)
    for looks in reversed(range(horizon)):
        step = np.sqrt(1 / (1 + looks) - 1 / (2 + looks))
        later = np.interp(means[:, None] + step * nodes, means, values) @ weights / weights.sum()
        values = np.maximum(going_on := means - gap + later, 0)
    return going_on[300]


@pytest.mark.parametrize(("horizon", "near", "far"), [(10, 0.5, 1.1), (300, 1.6, 2.3)])
def test_it_looks_where_the_best_plan_does(horizon, near, far):
    assert best_gain(near, horizon) > 0 > best_gain(far, horizon)
    assert chance_of_a_look(near, horizon) > 0.5 > chance_of_a_look(far, horizon)


def test_an_option_whose_noise_is_outages_is_looked_at_less():
    assert chance_of_a_look(1.6, 300, skew=-3) < 0.1 < 0.5 < chance_of_a_look(1.6, 300)
