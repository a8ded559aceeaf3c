"""Each scheme against its equation, or a result that follows from it in closed form."""

import os
from functools import partial

import numpy as np
import pytest
from scipy import stats

import dialin
from dialin import InputError, automata
from dialin.automata import Periodic, Switching

SALT = int(os.environ.get("DIALIN_TEST_SALT", 0))
simulate = partial(dialin.simulate, seed=SALT)


def chances(learner):
    return list(learner.probabilities().values())


def late_best(learner, penalties, steps, replications=200):
    result = simulate(learner, Periodic(penalties), steps=steps, replications=replications)
    return result.estimate("late_best")


def assert_near(estimate, truth):
    """Allow twice the 95% margin: four standard errors."""
    assert estimate.value == pytest.approx(truth, abs=estimate.high - estimate.low)


def test_reward_inaction_follows_equation_12():
    learner = automata.RewardInaction(["a", "b"], rate=0.1)
    learner.tell("a", 0)
    assert chances(learner) == [0.5, 0.5]
    learner.tell("a", 1)
    assert chances(learner) == pytest.approx([0.55, 0.45])


def test_s_model_follows_equation_7():
    learner = automata.SModelRewardInaction(4, rate=0.2)
    learner.tell(2, 0.5)
    assert chances(learner) == pytest.approx([0.225, 0.225, 0.325, 0.225])


@pytest.mark.parametrize(
    ("learner", "expected"),
    [
        (automata.RewardPenalty(3, rate=0.1), [0.3, 0.35, 0.35]),
        (automata.RewardEpsilonPenalty(3, rate=0.1, epsilon=0.1), [0.33, 0.335, 0.335]),
    ],
)
def test_a_penalty_is_shared_among_the_other_options(learner, expected):
    learner.tell(0, 0)
    assert chances(learner) == pytest.approx(expected)


def test_reward_penalty_tends_to_the_inverse_penalties():
    penalties = np.array([0.2, 0.5, 0.8])
    share = late_best(automata.RewardPenalty(rate=0.02), penalties, 10_000)
    assert_near(share, (1 / penalties[0]) / (1 / penalties).sum())


def test_epsilon_penalty_settles_where_its_drift_is_zero():
    epsilon, (c1, c2), p = 0.05, (0.2, 0.6), np.polynomial.Polynomial([0, 1])
    drift = p * (1 - p) * (c2 - c1) + epsilon * (c2 * (1 - p) ** 2 - c1 * p**2)
    learner = automata.RewardEpsilonPenalty(rate=0.002, epsilon=epsilon)
    assert_near(late_best(learner, [c1, c2], 20_000), drift.roots().max())


def test_nonlinear_follows_equation_10():
    learner = automata.NonlinearRewardPenalty(reward_rate=0.3, penalty_rate=0.2, power=2)
    learner.tell(0, 1)
    first = 0.5 + 0.3 * 0.5**5
    assert chances(learner) == pytest.approx([first, 1 - first])
    learner.tell(1, 0)
    second = (1 - first) - 0.2 * (1 - first) ** 2 * first**3
    assert chances(learner) == pytest.approx([1 - second, second])


@pytest.mark.parametrize(
    "settings",
    [{"reward_rate": 16}, {"penalty_rate": 256 / 27}, {"power": 1.9}, {"options": 3}],
    ids=str,
)
def test_nonlinear_enforces_equation_11(settings):
    with pytest.raises(InputError, match="must be"):
        automata.NonlinearRewardPenalty(**settings)


def test_nonlinear_stays_a_probability_at_its_limits():
    learner = automata.NonlinearRewardPenalty(reward_rate=15.999, penalty_rate=9.481, seed=SALT)
    for reward in np.random.default_rng(SALT).integers(2, size=500):
        learner.tell(learner.ask(), reward)
        assert 0 <= min(chances(learner)) <= max(chances(learner)) <= 1


def test_discretised_reward_inaction_is_absorbed_as_a_birth_and_death_chain():
    resolution, (c1, c2) = 3, (0.3, 0.6)
    p = np.arange(1, 2 * resolution) / (2 * resolution)
    odds = np.cumprod([1, *((1 - p) * (1 - c2) / (p * (1 - c1)))])
    share = late_best(
        automata.DiscretisedRewardInaction(resolution=resolution), [c1, c2], 300, 2000
    )
    assert_near(share, odds[:resolution].sum() / odds.sum())


@pytest.mark.parametrize(
    ("learner", "expected"),
    [
        (automata.Pursuit(3, rate=0.1, warm_up=1), [0.3, 0.4, 0.3]),
        (automata.DiscretisedPursuit(3, resolution=2, warm_up=1), [1 / 6, 4 / 6, 1 / 6]),
    ],
)
def test_pursuit_moves_to_the_best_mean_and_not_the_option_played(learner, expected):
    for option, reward in [(0, 0), (1, 1), (1, 1)]:
        learner.tell(option, reward)
    assert chances(learner) == pytest.approx([1 / 3] * 3)
    learner.tell(2, 0)
    if isinstance(learner, automata.DiscretisedPursuit):
        learner.tell(0, 1)
    assert chances(learner) == pytest.approx(expected)


@pytest.mark.parametrize("kind", ["pursuit", "discretised_pursuit", "thompson_sampling"])
def test_estimators_settle_on_the_best_option(kind):
    assert late_best(kind, [0.7, 0.2, 0.5], 2000).low > 0.98


def tsetlin_stay(c, depth):
    return sum(((1 - c) / c) ** level for level in range(depth)) / c


STAYS = {
    automata.Tsetlin: tsetlin_stay,
    automata.Krylov: lambda c, depth: tsetlin_stay(c / 2, depth),
    # It enters at the outermost level; after one reward, it waits for `depth` penalties in a row.
    automata.Krinsky: lambda c, depth: 1 + (1 - c) * (c**-depth - 1) / (1 - c),
}


@pytest.mark.parametrize("scheme", STAYS)
@pytest.mark.parametrize("depth", [1, 2, 4])
def test_fixed_structure_penalty_by_depth(scheme, depth):
    penalties = np.array([0.35, 0.6, 0.8])
    stays = STAYS[scheme](penalties, depth)
    result = simulate(scheme(depth=depth), Periodic(penalties), steps=20_000, replications=20)
    assert_near(result.estimate("reward"), 1 - stays @ penalties / stays.sum())


def switching_penalty(depth, penalties, switch):
    """Solve the chain over (regime, place), where places run from deep in 0 to deep in 1."""
    places = 2 * depth
    moves = np.zeros((2, places, places))
    paid = np.repeat(penalties, depth, axis=1)
    for regime, place in np.ndindex(2, places):
        outward = 1 if place < depth else -1
        moves[regime, place, place + outward] += paid[regime, place]
        moves[regime, place, np.clip(place - outward, 0, places - 1)] += 1 - paid[regime, place]
    regimes = np.array([[1 - switch, switch], [switch, 1 - switch]])
    chain = np.einsum("rs,rpq->rpsq", regimes, moves).reshape(2 * places, -1)
    return np.linalg.matrix_power(chain, 2**16)[0] @ paid.ravel()


def test_tsetlin_has_a_best_depth_when_the_world_switches():
    penalties, depths = np.array([[0.25, 0.75], [0.75, 0.25]]), [1, 2, 3, 4, 8]
    grid = {"kind": automata.Tsetlin, "grid": {"depth": depths}}
    result = simulate(grid, Switching(penalties, 0.03), steps=50_000, replications=20)
    exact = [switching_penalty(depth, penalties, 0.03) for depth in depths]
    for learner, penalty in zip(result.learners, exact, strict=True):
        assert_near(result.estimate("reward", learner), 1 - penalty)
    assert depths[np.argmin(exact)] == 3
    assert next(iter(result.ranking())) == "tsetlin (depth=3)"


def test_thompson_plays_each_option_with_its_chance_of_being_best():
    learner = automata.ThompsonSampling(seed=SALT)
    for option, reward in [(0, 1), (0, 1), (0, 0), (1, 0), (1, 1), (1, 0), (1, 0)]:
        learner.tell(option, reward)
    truth = stats.beta(3, 2).expect(stats.beta(2, 4).cdf)
    assert chances(learner)[0] == pytest.approx(truth, abs=1e-3)
    assert np.mean([learner.ask() == 0 for _ in range(20_000)]) == pytest.approx(truth, abs=0.012)


def test_ucb_plays_the_highest_bound():
    learner, tries, sums = automata.UCB(3), np.zeros(3), np.zeros(3)
    for step, rewards in enumerate(np.random.default_rng(SALT).random((200, 3)) * [0.6, 1, 0.8]):
        best = step if step < 3 else np.argmax(sums / tries + np.sqrt(2 * np.log(step) / tries))
        assert learner.ask() == best
        assert chances(learner)[best] == 1
        learner.tell(best, rewards[best])
        tries[best] += 1
        sums[best] += rewards[best]
