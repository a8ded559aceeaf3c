"""The tracker in a closed loop, judged by what is known of each simulated plant."""

import copy
import math
import os
import pickle
from datetime import UTC, datetime, timedelta
from functools import cache, partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dialin import InputError, Tracker
from dialin.tracking import Status
from tests.rates import assert_mostly, mostly

SALT = int(os.environ.get("DIALIN_TEST_SALT", 0))
START = datetime(2024, 3, 4)


def noise_of(seed):
    return np.random.default_rng(seed).normal(size=3000)


def drift_of(seed):
    return 20 + 0.7 * noise_of(seed).cumsum()


NOISE, WALK = noise_of(SALT), drift_of(SALT)


def make(seed=SALT, **changes):
    return Tracker(
        **{"low": -100, "high": 100, "target": 0, "tolerance": 3, "seed": seed} | changes
    )


def run(tracker, plant, steps):
    """Return the settings and the outcomes."""
    record = []
    for step in steps:
        setting = tracker.ask(at=step)
        record.append((setting, plant(step, setting)))
        tracker.tell(*record[-1], at=step)
    return np.array(record).T


def walk(step, setting, drift=WALK):
    return drift[step] + setting


def rush_hour(step, setting, noise=NOISE):
    return 30 * (step % 12 >= 8) + 0.5 * noise[step] + setting


def misses(outcomes):
    return np.count_nonzero(np.abs(outcomes) > 3)


@pytest.mark.parametrize("gain", [-2, 0.5])
@mostly(misses=0.06)
def test_finds_the_gain_and_stops_probing(gain, seed):
    noise = noise_of(seed)
    tracker = make(seed)
    settings, outcomes = run(tracker, lambda t, u: 20 + noise[t] + gain * u, range(200))
    assert tracker.summary()["gain"] == pytest.approx(gain, rel=0.3)
    assert misses(outcomes[30:]) <= 4
    assert np.std(gain * settings[100:]) < 0.5


@pytest.mark.parametrize("multiplicative", [True, False])
@mostly(misses=0.06)
def test_finds_the_form(multiplicative, seed):
    noise = noise_of(seed)

    def plant(step, setting):
        wave = math.sin(step * 2 * math.pi / 17) + 0.03 * noise[step]
        return 100 * math.exp(wave) * setting**2 if multiplicative else 80 * wave + 80 * setting

    tracker = make(seed, low=0 if multiplicative else 0.1, high=3, target=100, tolerance=10)
    _, outcomes = run(tracker, plant, range(300))
    assert tracker.summary()["form"] == ("multiplicative" if multiplicative else "additive")
    assert np.mean(np.abs(outcomes[200:] - 100) > 10) < 0.1


def test_moves_before_the_peak_and_forecasts_it(salt):
    @cache
    def trial(index):
        seed = 1000 * salt + index
        tracker = make(seed)
        outcomes = run(tracker, partial(rush_hour, noise=noise_of(seed)), range(300))[1]
        return misses(outcomes[200:]), tracker.cycles(), tracker.forecast(12)

    def foresees(index):
        missed, cycles, plan = trial(index)
        assert all(step.chance < 1 for step in plan)
        error = max(abs(step.setting + 30 * (step.at % 12 >= 8)) for step in plan)
        return missed <= 2 and error <= 2 and cycles and abs(cycles[0].period - 12) <= 0.1

    assert_mostly(foresees, misses=0.2, broken=0.6)
    assert_mostly(lambda n: min(s.chance for s in trial(n)[2]) > 0.95, misses=0.45, broken=0.8)


def test_a_run_of_equal_coins_before_a_peak_is_not_taken_for_a_slow_response():
    tracker, noise = make(seed=44), np.random.default_rng(44).normal(size=120)
    settings, _ = run(tracker, partial(rush_hour, noise=noise), range(120))
    assert len(set(settings[:7])) == 1
    assert tracker.summary()["gain"] == pytest.approx(1, abs=0.3)


def test_chances_match_those_of_a_random_walk():
    chances = []
    for first in range(0, 2400, 600):  # One walk holds too few long stretches to judge by.
        tracker = make(tolerance=1, max_period=10)
        run(tracker, walk, range(first, first + 600))
        chances.append([step.chance for step in tracker.forecast(16)])
    for ahead, chance in enumerate(np.mean(chances, axis=0), 1):
        assert chance == pytest.approx(math.erf(1 / 0.7 / math.sqrt(2 * ahead)), abs=0.1)


@mostly()
def test_recovers_from_a_jump_and_passes_over_a_wild_reading(seed):
    noise = noise_of(seed)

    def plant(step, setting):
        return noise[step] + setting + 40 * (step >= 150) + 1e9 * (step == 100)

    settings, outcomes = run(make(seed), plant, range(200))
    assert np.abs(settings[101:150]).max() < 3
    assert misses(outcomes[154:]) <= 2


@pytest.mark.parametrize("gain", [0.25, 4, -1])
@mostly()
def test_settles_after_the_gain_changes(gain, seed):
    drift = drift_of(seed)
    _, outcomes = run(
        make(seed, low=-400, high=400),
        lambda t, u: drift[t] + 20 + u * (gain if t >= 150 else 1),
        range(250),
    )
    assert misses(outcomes[170:]) <= 2


@mostly(misses=0.06)
def test_overshoots_only_once_when_the_gain_grows(seed):
    drift = drift_of(seed)
    _, outcomes = run(
        make(seed), lambda t, u: drift[t] + 20 + u * (4 if t >= 150 else 1), range(200)
    )
    assert np.abs(outcomes[153:]).max() < 0.05 * abs(outcomes[152])


def test_a_wild_reading_never_completes_a_run_of_small_errors():
    tracker = make()
    run(tracker, lambda t, u: NOISE[t] + u, range(100))
    for error in (2.5, 3.5, 4.5):
        twin = copy.deepcopy(tracker)
        for step, outcome in enumerate((error, error, 1e9), 100):
            twin.tell(0, outcome, at=step)
        assert abs(twin.ask()) < 10


@pytest.mark.parametrize("delay", [0, 1])
@mostly(misses=0.05, broken=0.4)
def test_finds_a_knob_that_does_nothing_near_the_start(delay, seed):
    tracker, noise, settings = make(seed, low=0, start=10, target=20), noise_of(seed), [10]

    def plant(step, setting):
        settings.append(setting)
        return max(settings[-1 - delay] - 70, 0) * 2 + 0.3 * noise[step]

    assert misses(run(tracker, plant, range(300))[1][250:] - 20) == 0


def test_learns_and_makes_headway_with_steps_far_smaller_than_the_noise():
    ends = []
    for first in range(0, 2000, 400):  # About one run in six takes longer to learn.
        tracker = make(max_step=0.5, tolerance=10, max_period=4, seed=SALT + first)
        outcomes = run(tracker, lambda t, u: 40 + 4 * NOISE[t] + u, range(first, first + 400))[1]
        ends.append(abs(outcomes[300:].mean()))
    assert np.median(ends) < 3


@mostly()
def test_probes_overrule_a_wrong_direction(seed):
    plant = partial(walk, drift=drift_of(seed))
    _, outcomes = run(make(seed, increasing=False), plant, range(150))
    assert misses(outcomes[100:]) <= 2


@pytest.mark.parametrize(
    "times",
    [
        [1_700_000_000 + 60 * step for step in range(200)],
        [step / 4 for step in range(200)],
        [START + timedelta(seconds=5 * s, hours=max(s - 9, 0)) for s in range(200)],
    ],
    ids=["epoch seconds", "fractions", "by hand and then hourly"],
)
@mostly(misses=0.4, broken=0.8)  # Without the cycle, every run misses.
def test_learns_the_length_of_a_step(times, seed):
    tracker, noise = make(seed), noise_of(seed)
    for step, at in enumerate(times):
        setting = tracker.ask(at=at)
        tracker.tell(setting, rush_hour(step, setting, noise), at=at)
    assert all(step.in_band for step in tracker.history()[-36:])


@mostly(misses=0.15)
def test_does_not_wind_up_out_of_reach(seed):
    noise = noise_of(seed)

    def plant(step, setting):
        return noise[step] + setting + 150 * (100 <= step < 200)

    tracker = make(seed)
    run(tracker, plant, range(200))
    assert tracker.status == Status.OUT_OF_REACH
    assert misses(run(tracker, plant, range(200, 240))[1][3:]) <= 1
    assert tracker.status == Status.TRACKING


@mostly()
def test_starts_early_toward_a_target_that_it_knows_is_coming(seed):
    noise = noise_of(seed)
    tracker = make(seed, max_step=5, start=0)
    targets = np.where(np.arange(140) < 120, 0.0, 40.0)
    for step in range(126):
        setting = tracker.ask(target=targets[step:])
        tracker.tell(setting, setting + 0.3 * noise[step])
    # Eight moves cross the gap, so seven steps must miss; waiting would lose no fewer.
    assert sum(not step.in_band for step in tracker.history()[100:]) <= 7


@mostly()
def test_looking_ahead_gives_up_a_peak_that_it_cannot_reach(seed):
    noise = noise_of(seed)

    def plant(step, setting):
        return 30 * (step % 12 == 8) + 0.3 * noise[step] + setting

    _, outcomes = run(make(seed, max_step=8, start=0), plant, range(360))
    assert misses(outcomes[240:]) <= 12  # One a cycle. Chasing the peak would miss two.


@mostly(misses=0.15)
def test_a_cost_of_moving_buys_fewer_moves(seed):
    plant = partial(walk, drift=drift_of(seed))
    free, costly = (run(make(seed, move_cost=cost), plant, range(200)) for cost in (0, 0.1))
    travel = [np.abs(np.diff(settings[50:])).sum() for settings, _ in (free, costly)]
    assert travel[1] < travel[0] / 2
    assert misses(costly[1][50:]) < 15


@mostly()
def test_copes_with_late_and_missing_outcomes_and_overrides(seed):
    noise = noise_of(seed)
    tracker, waiting, outcomes = make(seed), [], []
    for step in range(400):
        setting = round(tracker.ask(at=step)) if step % 50 else 60
        waiting.append((setting, rush_hour(step, setting, noise), step))
        outcomes += [waiting[-1][1]] if step % 50 else []
        if step % 3 == 0:
            for used, outcome, at in reversed(waiting):
                tracker.tell(used, outcome if at % 7 else None, at=at)
            waiting = []
    assert misses(np.array(outcomes[-100:])) <= 5


@mostly(misses=0.15)
def test_finds_the_day_from_jittery_datetimes(seed):
    noise = noise_of(seed)
    tracker = make(seed)
    for hour in (0, *range(2, 300)):
        at = START + timedelta(hours=hour, seconds=5 * noise[hour + 1])
        setting = tracker.ask(at=at)
        tracker.tell(setting, 20 * math.sin(hour * math.pi / 12) + noise[hour] + setting, at=at)
    assert [cycle.period for cycle in tracker.cycles()] == [timedelta(days=1)]
    assert abs(tracker.forecast(1)[0].at - START - timedelta(hours=300)) < timedelta(minutes=1)


@mostly()
def test_keeps_control_when_the_clocks_go_back(seed):
    plant = partial(walk, drift=drift_of(seed))
    tracker = make(seed, timezone="Europe/Paris", step=timedelta(minutes=5))
    outcomes = []
    for step in range(100):
        at = datetime(2024, 10, 26, 20, tzinfo=UTC) + step * timedelta(minutes=5)
        setting = tracker.ask(at=at)
        outcomes.append(plant(step, setting))
        tracker.tell(setting, outcomes[-1], at=at)
    assert misses(np.array(outcomes[30:])) <= 2


@pytest.mark.parametrize("steps", [0, 3, 90, 2400])
def test_resumes_exactly(steps):
    tracker = make(max_period=20)
    run(tracker, rush_hour, range(steps))
    tracker.ask(at=steps)
    twins = Tracker.from_json(tracker.to_json()), copy.deepcopy(tracker)
    twins += (pickle.loads(pickle.dumps(tracker)),)
    tracker.forecast()
    expected = run(tracker, rush_hour, range(steps, steps + 120))
    for twin in twins:
        assert np.array_equal(run(twin, rush_hour, range(steps, steps + 120)), expected)


@mostly()
def test_keeps_the_gain_over_a_gap_longer_than_its_memory(seed):
    plant = partial(walk, drift=drift_of(seed))
    tracker = make(seed)
    run(tracker, plant, range(100))
    _, outcomes = run(tracker, lambda t, u: plant(t % 1000, u), range(10**6 + 100, 10**6 + 150))
    assert misses(outcomes) <= 3


@settings(max_examples=25)
@given(
    integer=st.booleans(),
    max_step=st.sampled_from([None, 1, 2.5]),
    move_cost=st.sampled_from([0, 0.1]),
    increasing=st.sampled_from([None, True]),
    events=st.lists(
        st.tuples(st.integers(1, 3), st.floats(-1e12, 1e12), st.none() | st.integers(0, 20)),
        min_size=12,
        max_size=45,
    ),
)
def test_stays_within_range_and_step(integer, max_step, move_cost, increasing, events):
    knob = {"low": 0, "high": 20, "integer": integer, "max_step": max_step, "start": 5}
    tracker = make(**knob, target=10, move_cost=move_cost, increasing=increasing)
    previous, step = 5, 0
    for gap, disturbance, override in events:
        step += gap
        setting = tracker.ask(at=step)
        assert 0 <= setting <= 20
        assert abs(setting - previous) <= (max_step or 20) + 1e-12
        assert isinstance(setting, int) == integer
        previous = setting if override is None else override
        tracker.tell(previous, disturbance + previous, at=step)


@pytest.mark.parametrize(
    "call",
    [
        lambda tracker: tracker.tell(1, math.nan),
        lambda tracker: tracker.tell(1, math.inf),
        lambda tracker: tracker.tell(math.nan, 1),
        lambda tracker: tracker.tell(101, 1),
        lambda tracker: tracker.tell(1, 1, at=START),
        lambda tracker: tracker.ask(target=[1, math.nan]),
        lambda tracker: tracker.ask(target=[]),
        lambda tracker: tracker.ask(at=math.inf),
        lambda tracker: tracker.ask(at=2),
    ],
)
def test_refused_input_changes_nothing(call):
    tracker = make()
    run(tracker, walk, range(12))
    before = tracker.to_json()
    with pytest.raises(InputError):
        call(tracker)
    assert tracker.to_json() == before
