from datetime import datetime, timedelta

import numpy as np
import pytest

from dialin import Chooser
from dialin.cycles import SeasonalModel
from dialin.ground.clock import Clock
from tests.rates import assert_mostly

STEPS = np.arange(1500.0)
MONDAY = datetime(2025, 3, 3)


@pytest.fixture
def rng(salt):
    return np.random.default_rng(salt)


def learnt(times, values, **clock):
    model = SeasonalModel(Clock(**clock))
    model.observe_many(times, values)
    return model


def sure(model):
    return [cycle.length for cycle in model.cycles() if cycle.probability > 0.9]


def test_a_fractional_period_is_found_and_forecast(rng):
    def wave(times):
        return 2 * np.sin(2 * np.pi * times / 37.43)

    model, ahead = learnt(STEPS, rng.normal(50 + wave(STEPS))), 1500 + np.arange(40.0)
    assert sure(model) == [pytest.approx(37.43, abs=0.1)]
    means, variances = model.moments(model.beliefs(ahead))
    assert means[:, 0] == pytest.approx(50 + wave(ahead), abs=0.5)
    assert variances + model.noise == pytest.approx(1, abs=0.2)
    assert model.periodic(ahead) == pytest.approx(wave(ahead), abs=0.5)


@pytest.mark.parametrize(("start", "gap"), [(0, 1), (-900, 0.25), (1.7e9, 3600)])
def test_a_rough_period_is_found_in_any_unit_of_time(rng, start, gap):
    values = rng.normal(np.resize(rng.normal(size=13), len(STEPS)))
    assert sure(learnt(start + gap * STEPS, values))[0] == 13 * gap


def test_two_cycles_are_both_named(rng):
    means = np.sin(2 * np.pi * STEPS / 24) + np.sin(2 * np.pi * STEPS / 168)
    assert sorted(sure(learnt(STEPS, rng.normal(means, 0.5)))) == pytest.approx([24, 168], rel=0.02)


def test_a_slow_cycle_is_not_left_to_the_drift(rng):
    def named(_):
        periods = rng.uniform([8, 90], [40, 195])
        means = np.sin(2 * np.pi * (STEPS[:, None] / periods + rng.random(2))) @ [1, 1.5]
        found = sorted(sure(learnt(STEPS, rng.normal(means, 0.5))))
        return found == pytest.approx(periods.tolist(), rel=0.02)

    assert_mostly(named, misses=0.03, broken=0.3)


def test_a_pure_day_is_not_called_a_week(rng):
    values = rng.normal(np.sin(2 * np.pi * STEPS / 24), 0.05)
    assert sure(learnt(3600 * STEPS, values, timezone="UTC")) == [86_400]


def two_outages(rng, steps):
    values = rng.normal(size=steps)
    for start in rng.integers(steps, size=2):
        values[start : start + 8] -= 10
    return values


@pytest.mark.parametrize(
    "world",
    [
        lambda rng, steps: rng.normal(size=steps).cumsum(),
        lambda rng, steps: rng.normal(rng.normal(0, 0.2, steps).cumsum()),
        lambda rng, steps: np.exp(
            np.convolve(rng.normal(size=steps), 0.4 * 0.9 ** np.arange(30), "same")
        ),
        two_outages,
    ],
    ids=["walk", "noisy walk", "bursts", "outages"],
)
def test_no_cycle_is_claimed_where_there_is_none(rng, world):
    hours = 3600 * STEPS[:500]
    claims = [bool(sure(learnt(hours, world(rng, 500), timezone="UTC"))) for _ in range(12)]
    assert sum(claims) <= 2


def test_harmonics_are_named_as_their_one_period(rng):
    def harmonics():
        phases = rng.random(3)
        return np.sin(2 * np.pi * (STEPS[:, None] / 24 * [3, 4, 7] + phases)).sum(axis=1)

    found = [sure(learnt(STEPS, rng.normal(harmonics(), 0.3))) for _ in range(5)]
    assert found.count([24]) >= 4


def played(rng, hourly):
    chooser = Chooser([0, 1], seed=int(rng.integers(2**31)))
    chooser.play(hourly, [MONDAY + timedelta(hours=hour) for hour in range(len(hourly))])
    return chooser


def test_options_that_drift_apart_make_no_cycle(rng):
    def drifts():
        return np.transpose(
            [np.convolve(rng.normal(size=340), np.hanning(40), "valid") for _ in "ab"]
        )

    assert sum(bool(sure(played(rng, rng.normal(drifts(), 0.3)))) for _ in range(12)) <= 1


def test_a_new_level_each_day_makes_no_week(rng):
    worlds = [rng.normal(rng.normal(size=(21, 2)).repeat(24, axis=0), 0.2) for _ in range(12)]
    assert sum(bool(sure(played(rng, world))) for world in worlds) <= 1


def test_a_weekend_level_is_a_week_and_no_day(rng):
    weekend = np.arange(840) // 24 % 7 > 4
    means = np.column_stack([np.full(840, 0.5), np.where(weekend, 0.8, 0.3)])
    found = [length for _ in range(12) for length in sure(played(rng, rng.normal(means, 0.1)))]
    assert found.count(86_400) <= 2
    assert found.count(7 * 86_400) >= 4


def test_good_and_bad_days_for_all_options_make_no_cycle(rng):
    def not_misled(seed):
        chooser = Chooser([0, 1], seed=seed)
        for day, factor in enumerate(rng.lognormal(0, 0.2, 42)):
            at = MONDAY + timedelta(day)
            for option, share in chooser.probabilities(at=at).items():
                if views := round(1e5 * share):
                    clicks = rng.binomial(views, factor * (0.02, 0.022)[option])
                    chooser.tell(option, (clicks, views), at=at)
        return not sure(chooser) and chooser.schedule().chances[:, 0].max() <= 0.95

    assert_mostly(not_misled, misses=0.02, broken=0.15)
