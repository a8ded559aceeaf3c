"""The systems against the 1972 paper's equations, and the environments' measures."""

import os

import numpy as np
import pytest

from dialin import InputError, automata
from dialin.automata import Periodic, TwoLevel, problem_1, problem_2
from dialin.automata.replications import Replications
from dialin.automata.two_level import CANDIDATE
from dialin.automata.world import REWARD
from tests.rates import mostly

SALT = int(os.environ.get("DIALIN_TEST_SALT", 0))


def test_two_level_follows_equations_2_6_7_and_12():
    system, episode = (
        TwoLevel(3, max_period=5, seed=SALT + 1),
        Periodic([[0.1, 0.5, 0.9]]).start(SALT + 1),
    )
    upper, lower, step = np.full(5, 1 / 5), np.full((5, 3), 1 / 3), 0
    for _ in range(200):
        system.ask()
        assert list(system.period_probabilities().values()) == pytest.approx(upper)
        period, rewards = system._state.cycle[0, CANDIDATE] + 1, []
        for _ in range(period):
            assert list(system.probabilities().values()) == pytest.approx(lower[step % period])
            option = system.ask()
            rewards.append(episode.step(option))
            system.tell(option, rewards[-1])
            lower[step % period] += 0.005 * rewards[-1] * (np.eye(3)[option] - lower[step % period])
            step += 1
        upper += 0.02 * np.mean(rewards) * (np.eye(5)[period - 1] - upper)


def test_pruning_leaves_one_and_the_periods_that_divide_no_other():
    assert list(TwoLevel(max_period=20, pruned=True).period_probabilities()) == [1, *range(11, 21)]
    assert list(TwoLevel(max_period=5, pruned=True).period_probabilities()) == [1, 3, 4, 5]


@pytest.mark.parametrize(
    "settings",
    [{"pruned": True}, {"upper": "ucb", "lower": "tsetlin"}],
    ids=["pruned", "other schemes"],
)
@mostly(misses=0.05, broken=0.5)
def test_two_level_finds_the_schedule_of_three_options(settings, seed):
    system = TwoLevel(list("abc"), max_period=5, seed=seed, **settings)
    system.play(np.tile(np.eye(3)[[2, 0, 1]], (10_000, 1)))
    assert system.summary()["schedule"] == ["c", "a", "b"]


def test_a_missing_reward_lets_the_step_pass():
    rewards = np.tile(np.eye(2), (5_000, 1))
    rewards[::7] = np.nan
    system = TwoLevel(seed=SALT)
    assert system.play(rewards)[-6:].tolist() == [0, 1] * 3
    assert system.steps == 10_000


def test_known_period_gives_each_phase_its_own_automaton():
    system = automata.KnownPeriod(period=3, lower={"kind": "reward_inaction", "rate": 0.5})
    for option, reward in [(0, 1), (1, 1), (0, 0), (0, 1)]:
        system.tell(option, reward)
    seen = []
    for _ in range(3):
        seen.append(system.probabilities()[0])
        system.tell(0, 0)
    assert seen == [0.25, 0.5, 0.875]


def test_composite_reports_the_chance_of_its_next_option():
    system = automata.Composite(seed=SALT)
    assert system.probabilities() == pytest.approx({0: 0.5, 1: 0.5})
    episode = problem_1().start(SALT)
    for _ in range(50):
        option = system.ask()
        assert system.probabilities()[option] == 1
        system.tell(option, episode.step(option))


@pytest.mark.parametrize(
    "system", [TwoLevel(), automata.Composite(), automata.ThompsonSampling()], ids=lambda s: s.kind
)
def test_the_compiled_loop_matches_the_object_step_by_step(system):
    runs = Replications(system, problem_2(), seeds=[SALT + 5, SALT + 6, SALT + 7])
    learner, episode = (
        system.from_settings(system.settings() | {"seed": SALT + 7}),
        problem_2().start(SALT + 7),
    )
    earned = 0
    for step in range(1, 500):
        option = learner.ask()
        learner.tell(option, reward := episode.step(option))
        earned += reward
        runs.run_to(step)
        assert runs.world.totals[2, REWARD] == earned
    assert system.chances(runs.state, 499)[2].tolist() == list(learner.probabilities().values())


def test_cycle_penalty_is_equation_13():
    system = TwoLevel(max_period=2, lower=automata.RewardInaction(rate=0.5), seed=SALT)
    assert system.cycle_penalty(problem_1()) == pytest.approx(0.5)
    system.tell(0, 1)
    # The first automaton now holds (0.75, 0.25), and the next step is the second phase.
    alone, paired = 0.75 * 0.875 + 0.25 * 0.125, (0.5 + 0.75 * 0.125 + 0.25 * 0.875) / 2
    assert system.cycle_penalty(problem_1(), period=1) == pytest.approx(alone)
    assert system.cycle_penalty(problem_1(), period=2) == pytest.approx(paired)
    assert system.cycle_penalty(problem_1()) == pytest.approx((alone + paired) / 2)


def test_penalty_bounds_and_expediency():
    first, second = problem_1(), problem_2()
    assert (first.period, first.least_penalty, first.greatest_penalty) == (2, 0.125, 0.875)
    assert (second.period, second.least_penalty, second.greatest_penalty) == (7, 0.25, 0.75)
    assert second.expected_penalty([0, 1]) == pytest.approx(13 / 28)
    assert second.is_expedient(13 / 28)
    assert not second.is_expedient(second.expected_penalty([0.5, 0.5]))


@pytest.mark.parametrize("length", [1, 4, 6, 7, 12])
def test_expected_penalty_of_play_with_any_period(length):
    generator = np.random.default_rng([SALT, length])
    penalties, play = generator.random((6, 3)), generator.dirichlet([1, 1, 1], length)
    truth = np.mean([play[step % length] @ penalties[step % 6] for step in range(6 * length)])
    assert Periodic(penalties).expected_penalty(play) == pytest.approx(truth)


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Periodic([[0.2, 1.2]]), "row 1, column 2 must be from 0 to 1; got 1.2"),
        (lambda: Periodic([[0.2, np.nan]]), "column 2"),
        (lambda: Periodic([[0.2, 0.3], [0.1]]), "all of one length"),
        (lambda: Periodic([["0.2", "0.3"]]), "real numbers"),
        (lambda: Periodic([0.2]), "number of options"),
        (lambda: automata.Switching(np.eye(2), [[0.5, 0.4], [0, 1]]), "switch in row 1 must sum"),
        (lambda: automata.ManyValued([[1], [np.inf]], [[1], [1]]), "finite"),
        (lambda: problem_1().start(SALT).step(2), "option must be from 0 to 1"),
        (lambda: TwoLevel(lower="two_level"), "lower.kind must be one of"),
        (lambda: TwoLevel(lower={"kind": "tsetlin", "depth": 0}), "lower: depth must be"),
        (lambda: TwoLevel(upper="nonlinear_reward_penalty"), "must be 2; got 4"),
        (lambda: TwoLevel(1000, max_period=100_000), "at most 5,000,000"),
        (lambda: TwoLevel("ab"), "options must be"),
        (lambda: TwoLevel(["a", "a"]), "distinct"),
        (lambda: TwoLevel().play([[0, 1, 1]]), "shape of rewards"),
    ],
)
def test_bad_input_is_named(build, message):
    with pytest.raises(InputError, match=message):
        build()
