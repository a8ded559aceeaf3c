import copy
import os
from collections import Counter
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from dialin import Chooser, InputError
from dialin.errors import LimitError
from dialin.reports.choosing import chooser_report
from dialin.reports.page import render_page
from tests.rates import assert_mostly, mostly

MEANS = np.resize([[0.75, 0.25]] * 3 + [[0.25, 0.75]] * 4, (1500, 2))
SALT = int(os.environ.get("DIALIN_TEST_SALT", 0))
REWARDS = 1.0 * (np.random.default_rng(SALT).random(MEANS.shape) < MEANS)


def share_best(picks, means=MEANS):
    return np.mean(picks[-500:] == means[-500:].argmax(axis=1))


def step_through(chooser, rewards, start=0):
    picks = []
    for step, row in enumerate(rewards, start):
        picks.append(chooser.ask(at=step, available=np.flatnonzero(~np.isnan(row)).tolist()))
        chooser.tell(picks[-1], row[picks[-1]], at=step)
    return picks


@pytest.mark.parametrize(("scale", "shift"), [(1, 0), (1e-9, 0), (1e6, 1e9), (-3, 5)])
@mostly(misses=0.05, broken=0.5)
def test_problem_2_is_learnt_in_any_unit(scale, shift, seed):
    rewards = np.random.default_rng(seed).random(MEANS.shape) < MEANS
    chooser = Chooser([0, 1], max_period=20, minimize=scale < 0, seed=0)
    assert share_best(chooser.play(rewards * scale + shift)) > 0.97
    assert chooser.cycles()[0].period == 7
    phases = [s.option for s in chooser.schedule().stretches for _ in range(s.start, s.end)]
    assert phases == [0] * 3 + [1] * 4


def test_play_picks_as_ask_and_tell_do():
    rewards = REWARDS[:400].copy()
    rewards[::9, 0] = np.nan
    assert Chooser([0, 1], seed=1).play(rewards).tolist() == step_through(
        Chooser([0, 1], seed=1), rewards
    )


@pytest.mark.parametrize("max_period", [20, 200])
def test_a_saved_or_copied_chooser_resumes_exactly(max_period):
    chooser = Chooser([0], max_period=max_period, seed=2)
    chooser.play(REWARDS[:20, :1])
    chooser.add(1)
    chooser.play(REWARDS[20:60])
    twins = [chooser, Chooser.from_json(chooser.to_json()), copy.deepcopy(chooser)]
    for twin in twins:
        step_through(twin, REWARDS[60:260], 60)
    assert len({twin.to_json() for twin in twins}) == 1


def test_probabilities_are_those_of_ask():
    chooser = Chooser(["a", "b", "c"], seed=0)
    chooser.tell_many(list("abcabc"), [1.0, 0.9, 0.2, 0.1, 0.15, 0.8])
    chances = chooser.probabilities(at=6)
    counts = Counter(chooser.ask(at=6) for _ in range(4000))
    assert {option: counts[option] / 4000 for option in chances} == pytest.approx(chances, abs=0.03)
    assert chances[chooser.ask(at=6)] == chooser.last_probability


def test_follow_gives_the_probabilities_before_each_row():
    options, rewards = [0, 1, 1, 0] * 10, REWARDS[:40, 0]
    before = Chooser([0, 1], seed=0)
    for option, reward in zip(options[:-1], rewards[:-1], strict=True):
        before.tell(option, reward)
    last = Chooser([0, 1], seed=0).follow(options, rewards)[-1]
    assert last == pytest.approx(list(before.probabilities().values()))


def test_a_shuffled_log_is_a_warm_start():
    rng = np.random.default_rng(SALT)
    steps, options = rng.permutation(1500), rng.integers(0, 2, 1500)
    chooser = Chooser([0, 1], seed=0)
    chooser.tell_many(options, REWARDS[steps, options], at=steps)
    assert [chooser.ask(at=2100 + phase) for phase in range(7)] == [0, 0, 0, 1, 1, 1, 1]


@pytest.mark.parametrize("wild", [1e9, -1e9])
def test_one_wild_reward_does_not_ruin_it(wild):
    rewards = REWARDS.copy()
    rewards[300] = wild
    choosers = [Chooser([0, 1], seed=seed) for seed in range(5)]
    assert np.median([share_best(chooser.play(rewards)) for chooser in choosers]) > 0.95
    assert all(chooser.wild_rewards == 1 for chooser in choosers)


def test_rare_large_rewards_count():
    chooser, rng = Chooser(["steady", "lottery"], seed=0), np.random.default_rng(SALT)
    rewards = np.column_stack([rng.normal(1, 0.1, 600), 100 * (rng.random(600) < 0.04)])
    chooser.tell_many(["steady", "lottery"] * 600, rewards.ravel())
    assert chooser.probabilities()["lottery"] > 0.9


def test_rare_rewards_make_no_cycle():
    for seed in range(5):
        chooser = Chooser([0, 1], max_period=20, seed=seed)
        chooser.play(np.random.default_rng(seed).random((3000, 2)) < 0.03)
        assert all(cycle.probability < 0.9 for cycle in chooser.cycles())


def test_an_option_that_is_not_tried_in_part_of_the_cycle_keeps_its_period_and_a_wide_band():
    steps, rng = np.arange(1200), np.random.default_rng(SALT)
    options, schedules = 1 * (steps % 24 >= 15), []
    for _ in range(20):
        means = np.column_stack([rng.normal(size=24)[steps % 24], np.zeros(1200)])
        chooser = Chooser([0, 1], seed=0)
        chooser.tell_many(options, rng.normal(means[steps, options], 0.1))
        schedules.append(chooser.schedule())
    deviations = [one.deviations[[18, 6], 0] for one in schedules if one.period == 24]
    assert len(deviations) >= 19
    untried, tried = np.median(deviations, axis=0)
    assert untried > 0.5
    assert tried < 0.1


def test_a_new_cycle_replaces_the_old():
    means = np.resize([[0.8, 0.2]] * 2 + [[0.2, 0.8]] * 3, (1500, 2))
    rng = np.random.default_rng(SALT + 1)

    def replaced(seed):
        chooser = Chooser([0, 1], max_period=20, seed=seed)
        chooser.play(rng.random(MEANS.shape) < MEANS)
        picks = chooser.play(rng.random(means.shape) < means)
        periods = [cycle.period for cycle in chooser.cycles()]
        return share_best(picks, means) > 0.95 and periods[:1] == [5]

    assert_mostly(replaced, misses=0.13, broken=0.5)


def test_options_come_and_go():
    chooser = Chooser([0, 1], seed=0)
    chooser.play(REWARDS[:300])
    chooser.add(2)
    chooser.retire(0)
    chooser.tell(0, 1.0, at=299)
    picks = chooser.play(np.column_stack([REWARDS[300:900, 1], np.full(600, 1.5)]))
    assert chooser.options == [1, 2]
    assert picks[-200:].mean() > 0.95


def test_irregular_arrivals_find_the_local_day():
    rng, zone = np.random.default_rng(SALT), ZoneInfo("Europe/Paris")
    start = datetime(2025, 3, 15, tzinfo=UTC)
    moments = [start + timedelta(days=days) for days in np.sort(rng.uniform(0, 30, 2500))]
    open_hours = np.array([9 <= moment.astimezone(zone).hour < 17 for moment in moments])
    means = np.column_stack([open_hours, np.full(2500, 0.5)])
    chooser = Chooser(["<shop>", "web"], timezone="Europe/Paris", seed=0)
    assert share_best(chooser.play(rng.normal(means, 0.3), at=moments), means) > 0.93
    assert chooser.cycles()[0].period == timedelta(days=1)
    page = render_page(chooser_report(chooser))
    assert "1 day" in page
    assert "<shop>" not in page


@pytest.mark.parametrize(
    "bad",
    [
        lambda chooser: chooser.tell("a", float("nan")),
        lambda chooser: chooser.tell("a", "1"),
        lambda chooser: chooser.tell("z", 1),
        lambda chooser: chooser.tell("a", 1, at="noon"),
        lambda chooser: chooser.ask(available=[]),
        lambda chooser: chooser.add("a"),
        lambda chooser: chooser.tell_many(["a", "b"], [1, np.inf]),
        lambda chooser: chooser.tell_many(["a", "b"], [1, 2], at=[0]),
        lambda chooser: chooser.play([[1, 2, 3]]),
    ],
)
def test_bad_input_changes_nothing(bad):
    chooser = Chooser(["a", "b"], seed=0)
    before = chooser.to_json()
    with pytest.raises(InputError):
        bad(chooser)
    assert chooser.to_json() == before


def test_too_many_options_are_refused():
    with pytest.raises(LimitError):
        Chooser(range(10**9))


def test_an_untold_chooser_explains_itself():
    chooser = Chooser(["a", "b"])
    assert chooser.summary()["cycles"] == []
    assert "No rewards yet" in render_page(chooser_report(chooser))
