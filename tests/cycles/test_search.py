import numpy as np
import pytest

from dialin.cycles import CycleModel, find_cycles
from dialin.ground.clock import Clock

STEPS = np.arange(1500.0)


def noise(seed=0):
    return np.random.default_rng(seed).normal(size=len(STEPS))


def test_a_fractional_period_is_found_and_forecast():
    def wave(times):
        return 50 + 2 * np.sin(2 * np.pi * times / 37.43)

    model = CycleModel(Clock())
    model.observe_many(STEPS, np.zeros(len(STEPS), np.int64), wave(STEPS) + noise())
    assert model.cycles()[0].period == pytest.approx(37.43, abs=0.05)
    ahead = 1500 + np.arange(40.0)
    assert model.forecast(ahead)[0][:, 0] == pytest.approx(wave(ahead), abs=0.4)
    assert model.noise == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize(("start", "gap"), [(0, 1), (-900, 0.25), (1.7e9, 3600)])
def test_a_rough_period_is_found_in_any_unit_of_time(start, gap):
    values = np.resize(noise(1)[:13], len(STEPS)) + noise()
    assert find_cycles(start + gap * STEPS, values, Clock())[0].period == 13 * gap


def test_two_cycles_are_both_named():
    values = np.sin(2 * np.pi * STEPS / 24) + np.sin(2 * np.pi * STEPS / 168) + noise() / 2
    assert {cycle.period for cycle in find_cycles(STEPS, values, Clock())} == {24, 168}


@pytest.mark.parametrize("seed", range(3))
def test_drift_is_not_a_cycle(seed):
    values = np.cumsum(noise(seed + 10)) / 10 + noise(seed)
    assert all(cycle.probability < 0.9 for cycle in find_cycles(STEPS, values, Clock()))


def test_a_faint_subharmonic_does_not_double_the_period():
    turns = 2 * np.pi * STEPS / 12.42
    values = 30 * np.sin(turns) + np.sin(turns / 2) + noise()
    assert find_cycles(STEPS, values, Clock())[0].period == pytest.approx(12.42, abs=0.01)


def test_a_pure_day_is_not_called_a_week():
    model = CycleModel(Clock(timezone="UTC"))
    values = np.sin(2 * np.pi * STEPS / 24) + noise() / 20
    model.observe_many(3600 * STEPS[:300], np.zeros(300, np.int64), values[:300])
    assert [cycle.length for cycle in model.cycles()] == [86_400]
