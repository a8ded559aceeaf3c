"""Plants that are late, sluggish, capped or down, and goals other than a band."""

import copy
import json
import math
import time
from datetime import UTC, datetime, timedelta
from functools import cache
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from dialin import InputError, Tracker, report
from dialin.reports.charts import Chart, Points
from dialin.tables import read_series
from dialin.tracking import Status
from dialin.tracking.rivals import SimulatedPlant
from tests.rates import assert_mostly, mostly

BID = {"low": 0.001, "high": 1000, "log": True, "start": 1, "max_period": 30}
PACE = BID | {"target": 100, "tolerance": "15%"}
POOL = {"low": 1, "high": 200, "integer": True, "start": 20, "find": "lowest", "max_period": 30}
MONDAY = datetime(2024, 3, 4)


def daily_demand(seed):
    """Demand with a cycle of 24 steps, about a mean of one."""
    noise = np.random.default_rng(seed).normal(0, 0.04, 1000)
    return np.exp(0.4 * np.sin(np.arange(1000) * np.pi / 12) + noise)


def jitter(seed):
    return np.random.default_rng([seed, 1]).lognormal(0, 0.05, 300)


@pytest.fixture
def day(salt):
    return daily_demand(salt)


def run(tracker, plant, steps):
    """Return the settings, the outcomes and the statuses."""
    record = []
    for step in steps:
        setting = tracker.ask(at=step)
        tracker.tell(setting, outcome := plant(step, setting), at=step)
        record.append((setting, outcome, tracker.status))
    return [np.array(column) for column in zip(*record, strict=True)]


def lagging(readings, start, gain=1, **traits):
    step = SimulatedPlant(gain, multiplicative=True, **traits).start(start)
    return lambda at, setting: float(step(readings[at], setting))


def missed(outcomes):
    return np.mean(np.abs(outcomes - 100) > 15)


@pytest.mark.parametrize(("delay", "inertia"), [(1, 0), (6, 0), (0, 0.6), (2, 0.4)])
def test_learns_delay_and_inertia(delay, inertia, salt):
    right = 0
    for seed, day, _ in runs(3, salt):
        tracker = Tracker(**PACE, seed=seed)
        outcomes = run(tracker, lagging(100 * day, 1, delay=delay, inertia=inertia), range(260))[1]
        found = tracker.summary()
        near = found["delay"] == delay and abs(found["inertia"] - inertia) <= 0.15
        right += near and missed(outcomes[160:]) < 0.12
    assert right >= 2


@mostly(misses=0.12)
def test_takes_a_stated_delay_longer_than_it_would_look_for(seed):
    day = daily_demand(seed)
    tracker = Tracker(**PACE, delay=20, seed=seed)
    _, outcomes, _ = run(tracker, lagging(100 * day, 1, delay=20), range(300))
    assert missed(outcomes[220:]) < 0.15


@pytest.mark.parametrize("stuck", [0, 30, 130])
@mostly(misses=0.15)
def test_rides_out_an_outage(stuck, seed):
    day = daily_demand(seed)

    def plant(step, setting):
        return stuck if 150 <= step < 162 else 100 * setting * day[step]

    tracker = Tracker(**PACE, seed=seed)
    assert run(tracker, plant, range(162))[2][-1] == Status.NOT_RESPONDING
    assert tracker.forecast(1)[0].chance < 0.2
    _, outcomes, statuses = run(tracker, plant, range(162, 200))
    assert outcomes.max() < (130 if stuck == 0 else 230)
    assert missed(outcomes[3:]) < 0.15
    assert statuses[-1] == Status.TRACKING


@mostly(misses=0.2)
def test_a_knob_that_is_cut_off_for_days_winds_nothing_up(seed):
    tracker, demand = Tracker(**PACE, seed=seed), 100 * daily_demand(seed)[:300] * jitter(seed)
    run(tracker, lambda t, u: demand[t] * u, range(130))
    bids, _, statuses = run(tracker, lambda t, u: demand[t] * 0.8, range(130, 250))
    assert Status.NOT_RESPONDING in statuses[-24:]
    assert bids[-48:].max() < 5  # Taken for a very weak gain, it would run to 1,000.
    assert missed(run(tracker, lambda t, u: demand[t] * u, range(250, 300))[1][10:]) < 0.25


@pytest.mark.parametrize(("swing", "floor"), [(1, 0), (0, 0), (1, 40)])
@mostly(misses=0.1, broken=0.6)
def test_a_knob_that_is_cut_off_within_a_limit_is_not_cut_down(swing, floor, seed):
    load, least = 1600 * daily_demand(seed)[:300] ** swing * jitter(seed), floor * jitter(seed)
    tracker = Tracker(**POOL, limits="<= 80", seed=seed)
    run(tracker, lambda t, u: load[t] / u, range(130))
    settings, _, statuses = run(tracker, lambda t, u: max(load[t] / 70, least[t]), range(130, 190))
    assert settings[24:].mean() > 16  # It needs 20. Taken for a surplus, it would be cut to 3.
    assert statuses[-1] == Status.NOT_RESPONDING
    _, outcomes, statuses = run(tracker, lambda t, u: load[t] / u, range(190, 215))
    assert Status.TRACKING in statuses
    assert outcomes.max() < 100


def test_a_limit_on_its_floor_does_not_hold_up_another_that_follows_the_load_down(salt):
    means = []
    for seed, day, noise in runs(15, salt):
        tracker = Tracker(**POOL, limits=["cpu <= 80", "p99 <= 200"], seed=seed)
        load = 1000 * day * np.where(np.arange(1000) < 120, 1, 0.25)

        def plant(t, u, load=load, noise=noise):
            return {"cpu": load[t] / u, "p99": max(4 * load[t] / u, 150 * noise[t] * (t >= 120))}

        means.append(run(tracker, plant, range(200))[0][170:].mean())
    assert np.sum(np.array(means) < 10) >= 2  # Two in five are, 50 steps after the fall.
    assert np.sum(np.array(means) > 35) <= 1


@mostly(misses=0.02, broken=0.4)
def test_a_frozen_reading_is_not_taken_for_a_reversed_gain_half_a_cycle_late(seed):
    tracker, day = Tracker(**PACE, seed=seed), daily_demand(seed)
    run(tracker, lambda t, u: 100 * u * day[t], range(150))
    statuses = run(tracker, lambda t, u: 30, range(150, 190))[2]
    assert (statuses[5:] == Status.NOT_RESPONDING).all()
    assert tracker.summary()["gain"] == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize("share", [0.1, 0.01])
@mostly()
def test_follows_a_lasting_fall(share, seed):
    day = daily_demand(seed)

    def plant(step, setting):
        return 100 * setting * day[step] * (share if step >= 150 else 1)

    _, outcomes, _ = run(Tracker(**PACE, seed=seed), plant, range(240))
    assert outcomes[150:].max() < 200
    assert missed(outcomes[190:]) < 0.3


@mostly(misses=0.02, broken=0.4)
def test_three_replicas_stay_three(seed):
    noise = np.random.default_rng(seed).normal(1, 0.03, 200)
    knob = {"low": 1, "high": 10, "integer": True, "start": 3, "increasing": False}
    tracker = Tracker(**knob, target=60, tolerance="10%", max_period=10, seed=seed)
    settings = run(tracker, lambda t, u: 178 / u * noise[t], range(200))[0]
    assert (settings[50:] == 3).all()


@mostly()
def test_keeps_a_limit_with_few_replicas_and_true_chances(seed):
    day = daily_demand(seed)
    tracker, plant = (
        Tracker(**POOL, limits="<= 80", seed=seed),
        lagging(1600 * day, 20, -1, delay=1),
    )
    run(tracker, plant, range(200))
    claims, record = [], []
    for first in range(200, 500, 10):
        claims.append(tracker.forecast(2)[1].chance)
        record.append(run(tracker, plant, range(first, first + 10))[:2])
    settings, outcomes = np.hstack(record)
    assert np.mean(outcomes > 80) <= 0.06
    assert np.mean(claims) == pytest.approx(np.mean(outcomes <= 80), abs=0.06)
    assert settings.mean() < 1.15 * np.ceil(20 * day[200:500]).mean()


@mostly()
def test_scales_on_while_utilisation_is_pinned_at_its_ceiling(seed):
    day = daily_demand(seed)
    plant = lagging(1300 * day * np.where(np.arange(1000) < 150, 1, 4), 20, -1, delay=1)
    tracker = Tracker(**POOL, limits="<= 80", seed=seed)
    _, outcomes, _ = run(tracker, lambda t, u: min(plant(t, u), 100), range(200))
    assert np.mean(outcomes[170:] > 80) < 0.4


@pytest.mark.parametrize("warm_up", [1, 4])
@mostly(misses=0.2, broken=0.6)
def test_learns_workers_that_start_slowly_and_stop_at_once(warm_up, seed):
    day, sizes = daily_demand(seed), [20] * warm_up

    def plant(step, size):
        sizes.append(size)
        return min(1200 * day[step] / min(sizes[-1 - warm_up :]), 100)

    tracker = Tracker(**POOL, limits="<= 80", seed=seed)
    settings, outcomes, _ = run(tracker, plant, range(300))
    assert (tracker.summary()["delay"], tracker.summary()["warms_up"]) == (warm_up, True)
    assert np.mean(outcomes[200:] > 80) < 0.1
    needs = [np.ceil(15 * day[200 + ahead :][:100]) for ahead in range(warm_up + 1)]
    assert settings[200:].mean() < 1.2 * np.max(needs, axis=0).mean()


@mostly()
def test_scales_down_when_nearly_all_the_load_goes_away(seed):
    day = daily_demand(seed)
    load = 6000 * day * np.where(np.arange(1000) < 120, 1, 0.03)
    tracker = Tracker(**POOL | {"start": 80}, limits="<= 80", seed=seed)
    assert run(tracker, lambda t, u: load[t] / u, range(190))[0][165:].mean() < 8


def runs(count, salt):
    """Yield a seed, demand and a noise about one for each of some runs."""
    for seed in range(count * salt, count * (salt + 1)):
        yield seed, daily_demand(seed), jitter(seed)


def test_walks_down_to_where_a_limit_begins_to_matter(salt):
    lean = []
    for seed, day, _ in runs(10, salt):
        tracker = Tracker(**POOL | {"start": 60, "max_period": 4}, limits="<= 80", seed=seed)
        settings = run(tracker, lambda t, u, d=day: max(640 / u, 30) * d[t] ** 0.05, range(130))[0]
        lean.append(settings[110:].mean() < 11 and tracker.status == Status.TRACKING)
        assert (settings[1:] >= np.minimum.accumulate(settings)[:-1] // 2).all()
    assert sum(lean) >= 9


def test_keeps_a_queue_short_of_its_wall_without_running_to_the_top(salt):
    means, breaches = [], []
    for seed, day, noise in runs(5, salt):
        tracker = Tracker(**POOL | {"start": 60}, limits="<= 80", seed=seed)
        busy = lagging(12 * day, 60, -1, delay=1)
        settings, outcomes, _ = run(
            tracker, lambda t, u, b=busy, n=noise: 20 * n[t] / max(1 - b(t, u), 0.02), range(250)
        )
        means.append(settings[170:].mean()), breaches.append(np.mean(outcomes[170:] > 80))
    assert np.median(means) < 32  # With no noise, 16 would do; the top is 200.
    assert np.median(breaches) < 0.09


def test_takes_no_latency_that_flattens_for_a_cap(salt):
    people = read_series(Path(__file__).parents[2] / "examples" / "footfall.csv").values[:, 0]
    breaches = []
    for seed in range(2 * salt, 2 * salt + 2):
        load = 3 + 10 * np.roll(people, 168 * seed) / people.mean()
        idle = 60 * np.random.default_rng(seed).lognormal(0, 0.1, 600)
        tracker, busy = Tracker(**POOL, limits="<= 200", seed=seed), lagging(load, 20, -1, delay=1)
        latency = run(
            tracker, lambda t, u, b=busy, i=idle: i[t] / max(1 - b(t, u), 0.02), range(600)
        )[1]
        breaches.append(np.mean(latency[350:] > 200))
    assert max(breaches) < 0.1


@mostly()
def test_follows_the_load_down_past_a_floor(seed):
    day = daily_demand(seed)
    noise = np.random.default_rng(seed).lognormal(0, 0.05, 220)
    load = 1300 * day * np.where(np.arange(1000) < 120, 1, 0.2)
    tracker = Tracker(**POOL, limits="<= 80", seed=seed)
    settings, outcomes, _ = run(tracker, lambda t, u: max(load[t] / u, 30 * noise[t]), range(220))
    assert settings[170:].mean() < 6
    assert np.mean(outcomes[120:] > 80) < 0.1


@mostly(misses=0.2, broken=0.6)
def test_a_cap_that_binds_each_night_winds_nothing_up_and_may_be_lifted(seed):
    tracker, day = Tracker(**PACE, seed=seed), daily_demand(seed)
    bids, spends, statuses = run(tracker, lambda t, u: 100 * day[t] * min(u, 1), range(200))
    assert bids[150:].max() < 3  # With no cap, 1.5 would do. The top of the range is 1,000.
    assert spends[150:].max() < 125
    assert Status.NOT_RESPONDING in statuses[150:]
    assert missed(run(tracker, lambda t, u: 100 * day[t] * u, range(200, 280))[1][40:]) < 0.1


@pytest.mark.parametrize(("knob", "most"), [({}, 25), ({"max_step": 3}, 32), ({"start": 100}, 32)])
@mostly(misses=0.15)
def test_asks_for_little_more_than_a_quota_gives(knob, most, seed):
    tracker, day = Tracker(**POOL | knob, limits="<= 80", seed=seed), daily_demand(seed)
    settings = run(tracker, lambda t, u: 1600 * day[t] / min(u, 24), range(360))[0]
    assert settings[310:].mean() < most  # The quota is 24, and the top of the range is 200.


@mostly(misses=0.1, broken=0.6)
def test_small_steps_follow_the_load_down_past_a_floor(seed):
    load = 1600 * daily_demand(seed) * np.where(np.arange(1000) < 130, 1, 0.3)
    tracker, noise = Tracker(**POOL, limits="<= 80", max_step=3, seed=seed), jitter(seed)
    settings = run(tracker, lambda t, u: max(load[t] / u, 40 * noise[t]), range(280))[0]
    assert settings[230:].mean() < 12  # It needs 7, and needed 21 before the fall.


@mostly(misses=0.08, broken=0.5)
def test_a_quota_that_binds_from_the_start_draws_no_asks_near_the_top(seed):
    day = daily_demand(seed)
    tracker = Tracker(**POOL, limits="<= 80", seed=seed)
    settings = run(tracker, lambda t, u: 1600 * day[t] / min(u, 16), range(190))[0]
    assert settings.max() <= 100
    assert settings.mean() < 40


@mostly(broken=0.5)
def test_an_overload_that_levels_off_is_not_taken_for_a_quota(seed):
    day, noise = daily_demand(seed), jitter(seed)
    tracker = Tracker(**POOL | {"start": 5}, limits="<= 80", seed=seed)
    shed = run(tracker, lambda t, u: noise[t] * min(4000 * day[t] / u, 130), range(130))
    assert np.mean(shed[1][80:] > 80) < 0.3


@mostly(broken=0.5)
def test_a_soft_cap_draws_no_bids_near_the_top(seed):
    day = daily_demand(seed)
    tracker = Tracker(**PACE, seed=seed)
    bids = run(tracker, lambda t, u: 120 * day[t] * u / (u + 0.3), range(140))[0]
    assert bids.max() < 20  # A bid of 3 buys nine tenths of what there is. The top is 1,000.


def test_comes_down_to_a_limit_that_is_near_its_floor(salt):
    @cache
    def mean_setting(index):
        seed = 1000 * salt + index
        tracker, noise = Tracker(**POOL | {"start": 40}, limits="<= 80", seed=seed), jitter(seed)
        busy = lagging(1000 * daily_demand(seed), 40, -1, delay=1)
        return run(tracker, lambda t, u: max(busy(t, u), 60 * noise[t]), range(280))[0][230:].mean()

    # With no noise, 13.5 would do. The top of the range is 200.
    assert_mostly(lambda index: mean_setting(index) < 17, misses=0.3, broken=0.7)
    assert_mostly(lambda index: mean_setting(index) < 25, misses=0.04, broken=0.4)


@mostly(misses=0.1, broken=0.6)
def test_comes_down_from_the_flat_top_of_an_auction(seed):
    tracker, day = Tracker(**PACE | {"start": 5}, seed=seed), daily_demand(seed)
    outcomes = run(tracker, lambda t, u: 200 * day[t] ** 0.5 / (1 + u**-2), range(140))[1]
    assert outcomes.min() > 3  # The gain at the top, taken at its word, would lead to 0.01.
    assert missed(outcomes[100:]) < 0.1


def test_finds_another_gain_under_a_strong_cycle(salt):
    misses = []
    for seed in range(3 * salt, 3 * salt + 3):
        noise = np.random.default_rng(seed).normal(0, 0.7, 200)
        wave = 20 + 15 * np.sin(np.arange(200) * np.pi / 12 + seed) + noise
        tracker = Tracker(low=-400, high=400, target=0, tolerance=3, max_period=30, seed=seed)
        run(tracker, lambda t, u, w=wave: w[t] + u, range(140))
        outcomes = [
            run(copy.deepcopy(tracker), lambda t, u, w=wave, g=g: w[t] + g * u, range(140, 200))[1]
            for g in (0.25, 4)
        ]
        misses.append(np.sum(np.abs(outcomes) > 3, axis=1))
    assert (np.median(misses, axis=0) <= (12, 6)).all()


@mostly(misses=0.12, broken=0.6)
def test_is_not_misled_by_a_plant_with_no_noise(seed):
    tracker = Tracker(**POOL, limits="<= 80", seed=seed)
    plant = lagging(np.where(np.arange(200) % 24 < 12, 1200, 600), 20, -1, delay=1)
    settings, _, statuses = run(tracker, plant, range(200))
    assert settings.min() >= 4
    assert tracker.summary()["gain"] == pytest.approx(-1, abs=0.1)
    assert np.mean(statuses == Status.NOT_RESPONDING) < 0.1


@mostly()
def test_keeps_three_nines(seed):
    day = daily_demand(seed)
    tracker = Tracker(**POOL, limits=">= 99.9", seed=seed)
    settings, outcomes, _ = run(tracker, lambda t, u: 100 - 1.5 * day[t] / u, range(250))
    assert np.mean(outcomes[150:] < 99.9) < 0.12
    assert settings[150:].mean() < 22


@pytest.mark.parametrize("length", [7, 13, 16])
@mostly(misses=0.2)
def test_a_steep_ramp_is_no_outage(length, seed):
    noise = np.random.default_rng(seed).lognormal(0, 0.03, 160)
    demand = 100 * noise * 9 ** np.clip((np.arange(160) - 100) / length, 0, 1)
    _, outcomes, _ = run(Tracker(**PACE, seed=seed), lambda t, u: demand[t] / u, range(160))
    assert outcomes[100:].max() < 450
    assert missed(outcomes[108 + length :]) < 0.2


@mostly()
def test_the_tightest_of_several_limits_decides(seed):
    day = daily_demand(seed)
    tracker = Tracker(**POOL, limits=["cpu <= 80%", "p99 <= 0.2s"], seed=seed)
    cpu, p99 = 16 * day, 4 / day  # Each needs about 20 replicas, at opposite times of day.
    settings, _, _ = run(tracker, lambda t, u: {"cpu": cpu[t] / u, "p99": p99[t] / u}, range(300))
    needed = np.maximum(cpu / 0.8, p99 / 0.2)[200:300]
    assert np.mean(settings[200:] < needed) < 0.12
    assert settings[200:].mean() < 1.25 * needed.mean()
    assert tracker.units == {"cpu": "%", "p99": "s"}


@mostly()
def test_steps_up_and_down_differ_and_it_starts_early(seed):
    load = np.where(np.arange(300) % 24 >= 20, 3200, 1200) * np.random.default_rng(seed).normal(
        1, 0.02, 300
    )
    tracker = Tracker(**POOL, limits="<= 80", max_step_up=6, max_step_down=2, seed=seed)
    settings, outcomes, _ = run(tracker, lambda t, u: load[t] / u, range(300))
    assert (np.diff(settings).min(), np.diff(settings).max()) == (-2, 6)
    assert np.mean(outcomes[200:] > 80) < 0.08


@mostly()
def test_spreads_a_total_by_the_cycle_over_the_hours_in_use(seed):
    day = daily_demand(seed)
    tracker = Tracker(**BID, total=1200, window="1d", step="1h", seed=seed)
    bids, spends = np.zeros((2, 14, 12))
    for date, hour in np.ndindex(bids.shape):
        at = MONDAY + timedelta(days=date, hours=6 + hour)
        bids[date, hour] = bid = tracker.ask(at=at)
        spends[date, hour] = spent = 100 * bid * day[6 + hour]
        tracker.tell(bid, spent, at=at)
    assert spends[8:].sum(axis=1) == pytest.approx(1200, rel=0.03)
    assert np.log(bids[8:]).std() < np.log(spends[8:]).std() / 2
    assert tracker.summary()["so_far"] == pytest.approx(spends[-1].sum())


@mostly()
def test_the_status_follows_the_record_and_its_age(seed):
    noise = np.random.default_rng(seed).normal(size=200) * np.where(np.arange(200) < 80, 0.5, 30)
    tracker = Tracker(low=-999, high=999, target=0, tolerance=2, max_period=10, seed=seed)
    statuses = run(tracker, lambda t, u: noise[t] + u, range(140))[2]
    assert statuses[79] == Status.TRACKING
    assert Status.TRACKING not in statuses[92:]
    tracker.ask(at=160)
    assert tracker.status == Status.STALE


@pytest.mark.parametrize("zone", [UTC, None, ZoneInfo("Asia/Tokyo")])
def test_a_live_tracker_goes_stale_unasked_and_a_replay_does_not(zone, monkeypatch):
    now, live, replay = datetime.now(zone), *(Tracker(**PACE, step="1m") for _ in range(2))
    live.tell(1, 100, at=now)
    replay.tell(1, 100, at=now - timedelta(days=30))
    for minutes, status in ((8, Status.LEARNING), (12, Status.STALE)):
        monkeypatch.setattr(time, "time", lambda m=minutes: now.timestamp() + 60 * m)
        assert live.status == Tracker.from_json(live.to_json()).status == status
        assert replay.status == Status.LEARNING


@pytest.mark.parametrize("naive", [False, True])
def test_the_repeated_autumn_hour_is_an_hour_like_any_other(naive):
    tracker, paris = Tracker(**PACE, timezone="Europe/Paris", step="10m"), ZoneInfo("Europe/Paris")
    times = [datetime(2024, 10, 26, 23, tzinfo=UTC) + timedelta(minutes=10 * n) for n in range(24)]
    for at in times:
        told = at.astimezone(paris).replace(tzinfo=None, fold=0) if naive else at
        tracker.tell(tracker.ask(at=told), 100, at=told)
    assert [step.at.timestamp() for step in tracker.history()] == [at.timestamp() for at in times]


def test_an_old_ask_is_refused_and_costs_no_history():
    tracker, start = Tracker(**PACE, step="10s"), datetime(2024, 6, 1, tzinfo=UTC)
    for step in range(0, 360, 9):
        tracker.tell(1, 100, at=start + timedelta(seconds=10 * step))
    with pytest.raises(InputError, match="no earlier than the latest step"):
        tracker.ask(at=start + timedelta(minutes=15))
    assert len(tracker.history()) == 40
    assert tracker.history()[0].at == start


def test_resumes_exactly_in_a_stall_and_nearly_without_its_fit(day, salt):
    def plant(step, setting):
        return 0 if 120 <= step < 130 else 100 * setting * day[step]

    tracker = Tracker(**PACE, seed=salt)
    run(tracker, plant, range(118))
    bare = Tracker.from_state({k: v for k, v in tracker.to_state().items() if "fit" not in k})
    run(tracker, plant, range(118, 125))
    twin = Tracker.from_state(json.loads(tracker.to_json()))
    assert np.array_equal(*(run(t, plant, range(125, 170))[0] for t in (tracker, twin)))
    assert missed(run(bare, plant, range(118, 170))[1][13:]) < 0.2


def test_the_report_opens_with_the_answer_and_shows_every_miss(day, salt):
    tracker = Tracker(**POOL, limits="cpu <= 80%", seed=salt)
    run(tracker, lambda t, u: 16 * day[t] / u, range(250))
    blocks = report(tracker).blocks
    assert "keep cpu at most 80%" in blocks[0].text
    marks = next(block for block in blocks if isinstance(block, Chart)).marks
    shown = next(mark for mark in marks if isinstance(mark, Points))
    assert len(shown.x) == sum(not step.in_band for step in tracker.history()) > 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({}, "one goal"),
        ({"target": 1}, "tolerance must be"),
        ({"target": 1, "tolerance": 1, "limits": "<= 2"}, "one goal"),
        ({"target": 1, "tolerance": 1, "find": "lowest"}, "find must be"),
        ({"limits": "<= 2", "confidence": 1}, "confidence must be"),
        ({"limits": "<= 2", "delay": -1}, "delay must be"),
        ({"limits": "<= 2", "delay": "5m"}, "unless `step`"),
        ({"limits": "<= 2", "max_step_up": math.nan}, "max_step_up must be"),
        ({"total": 5}, "go together"),
        ({"total": 5, "window": "1w", "step": "1m"}, "at most 2,048 steps"),
    ],
)
def test_explains_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        Tracker(low=0, high=9, **settings)
