"""The sampler against a closed form, and the posterior against worlds drawn from its own prior."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from dialin.seeking import prior
from dialin.seeking.axis import Axis
from dialin.seeking.evidence import Readings
from dialin.seeking.inference import Posterior
from dialin.seeking.likelihood import NumberModel, RateModel
from dialin.seeking.policy import improvement, information
from tests.rates import assert_mostly

AXIS = Axis(10, 1000)
# Misfit allows for curves outside the family, so no world of the family shows any.
FAITHFUL = {"misfit": prior.Law({0.1: 1e-6, 0.9: 1e-6}), "side_only": 0.0, "stalls": 0.0}
NUMBERS = NumberModel(
    AXIS,
    replace(prior.LIMIT, wild=1e-6, **FAITHFUL),
    *(1.0, True, 1.0, 100.0, 100.0, 0.0, False, prior.Law({0.1: 1, 0.9: 1})),
)
PASSES = RateModel(
    AXIS,
    replace(prior.RATE_LIMIT, wild=1e-6, **FAITHFUL),
    1.0,
    True,
    1.0,
    0.3,
    False,
)


class Line:
    """y = a + b x + noise of 0.1, with standard normal a and b, and six idle parameters."""

    parameters = 8

    def worlds(self, normals):
        return normals

    def log_likelihood(self, worlds, rows):
        logs = -50 * (rows[:, 1:] - worlds[0] - worlds[1] * rows[:, :1]) ** 2
        return logs[:-1].sum(axis=0), logs[-1]

    def log_predictive(self, worlds, rows):
        return self.log_likelihood(worlds, rows[-1:])[1]


def test_matches_bayesian_linear_regression(salt):
    rng = np.random.default_rng(salt)
    x = rng.uniform(1, 2, 30)
    y = 2 - 1.5 * x + 0.1 * rng.normal(size=30)
    design = np.column_stack([np.ones(30), x])
    covariance = np.linalg.inv(np.eye(2) + 100 * design.T @ design)
    mean, deviation = covariance @ design.T @ y * 100, np.sqrt(covariance.diagonal())
    posterior = Posterior(Line(), salt, 2048)
    posterior.update(np.column_stack([x, y]))
    draws = posterior.worlds[:, posterior.draws]
    assert (np.abs(draws[:2].mean(axis=1) - mean) < 0.2 * deviation).all()
    assert draws[:2].std(axis=1) == pytest.approx(deviation, rel=0.15)
    assert draws[2:].std() == pytest.approx(1, abs=0.1)


def simulate(model, world, place, rng, runs=1):
    if model is PASSES:
        return 1.0 * (rng.random(runs) < model.means(world, np.array([place]))[0, 0])
    response = world.curves.at(model.family.features(np.array([place])))[0] + world.shift
    response = response + world.noise * rng.normal(size=runs)
    slow = rng.random(runs) < world.slow_share
    response += slow * (world.slow_size + world.slow_spread * rng.normal(size=runs))
    return 100 * (np.exp(np.clip(response, -15, 15)) if world.curved[0] else 1 + response)


def test_slow_runs_and_noise_average_to_the_level_at_the_root(salt):
    rng = np.random.default_rng(salt)
    worlds = NUMBERS.worlds(rng.standard_normal((NUMBERS.parameters, 200)))
    for index in np.flatnonzero((worlds.slow_share > 0.15) & (worlds.noise < 0.4))[:4]:
        world = worlds.take([index])
        root = world.curves.roots[0, 0]
        world = world._replace(
            curves=world.curves._replace(
                shapes=world.curves.shapes * [[1], [1], [1], [1], [1], [0]]
            )
        )
        runs = simulate(NUMBERS, world, root, rng, 20_000)
        assert abs(np.mean(runs) - 100) < 4 * stats.sem(runs)


@pytest.mark.parametrize("model", [NUMBERS, PASSES], ids=["numbers", "passes"])
def test_the_true_edge_ranks_uniformly_among_the_posterior_draws(model, salt):
    """Simulation-based calibration (Talts et al., 2018), with tries at the posterior median."""
    rng, ranks, seeds = np.random.default_rng(salt), [], itertools.count()

    def run():
        seed = next(seeds)
        world = model.worlds(rng.standard_normal((model.parameters, 1)))
        posterior, tried = Posterior(model, seed, 1024, 4), []
        for count in range(1, 5):
            place = np.median(posterior.worlds.curves.roots[0, posterior.draws]).clip(*AXIS.ends)
            tried.append((place, *simulate(model, world, place, rng)))
            places, values = np.array(tried).T
            trials = np.full(count, float(model is PASSES))
            posterior.update(
                model.rows(Readings(np.arange(count), places, np.ones(count), values, trials))
            )
        # A seeker changes model at a negative reading. Choosing by the data keeps ranks uniform.
        if values.min() >= 0:
            roots = posterior.worlds.curves.roots[0]
            ranks.append(posterior.weights @ (roots < world.curves.roots[0]))

    def central(index):
        while index >= len(ranks):
            run()
        return abs(ranks[index] - 0.5) <= 0.45

    for _ in range(100):
        run()
    assert stats.kstest(ranks, "uniform").pvalue > 0.001
    assert_mostly(central, misses=0.11, broken=0.25)


def test_the_worth_of_a_try_by_hand():
    """Two worlds. The first try tells them apart, and the second is a coin toss in both."""
    forecast = np.array([[[1, 0], [0, 1]], [[0.5, 0.5], [0.5, 0.5]]], np.float32)
    assert information(forecast, np.array([0, 1])) == pytest.approx([np.log(2), 0], abs=1e-6)
    assert improvement(forecast, np.eye(2)) == pytest.approx([0.5, 0])
