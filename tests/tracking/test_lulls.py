"""Load that goes away and comes back: idle nights, and outages that leave a trickle."""

import numpy as np
import pytest

from dialin import Tracker

BID = {"low": 0.01, "high": 100, "log": True, "start": 1, "max_period": 30}
POOL = {"low": 1, "high": 200, "integer": True, "start": 10, "find": "lowest", "max_period": 30}


def follow(tracker, plant, steps):
    settings, outcomes = [], []
    for step in range(steps):
        settings.append(tracker.ask(at=step))
        outcomes.append(plant(step, settings))
        tracker.tell(settings[-1], outcomes[-1], at=step)
    return np.array(settings), np.array(outcomes)


def load(seed, steps, noise):
    wave = 0.5 * np.sin((np.arange(steps) - 8) * np.pi / 12)
    return np.exp(wave + np.random.default_rng(seed).normal(0, noise, steps))


def trickle(seed, **goal):
    """Return the spending of each day, where for 48 hours only 2% can be bought."""
    supply = 100 * load(seed, 336, 0.1)
    supply[205 + seed % 12 :][:48] *= 0.02
    spent = follow(Tracker(**BID, **goal, seed=seed), lambda t, u: supply[t] * u[-1], 336)[1]
    return spent.reshape(-1, 24)[8:]


@pytest.mark.parametrize("idle", [0, 0.01])
def test_idle_nights_do_not_run_a_pool_up(idle, salt):
    good = []
    for seed in range(10 * salt, 10 * salt + 7):
        work = 8 * load(seed, 400, 0.05) * (np.arange(400) % 24 >= 7)
        tracker = Tracker(**POOL, limits="<= 80%", seed=seed)
        replicas, busy = follow(
            tracker, lambda t, u, work=work: min(idle + work[t] / u[max(t - 1, 0)], 1), 400
        )
        # Told the load, a pool would average 9 replicas and peak at 18.
        lean = replicas[200:].mean() < 18 and replicas[200:].max() < 70
        good.append(lean and np.mean(busy[200:] > 0.8) < 0.1)
    assert sum(good) >= 5


def test_the_end_of_a_trickle_overshoots_for_one_step_only(salt):
    runs = [trickle(10 * salt + run, target=100, tolerance="20%") for run in range(5)]
    assert sum(np.sum(spent > 1000) <= 1 for spent in runs) >= 4


def test_a_total_is_not_staked_on_a_trickle_lasting(salt):
    days = [trickle(10 * salt + run, total=2400, window=24).sum(1) for run in range(5)]
    assert np.median(np.max(days, 1)) < 1.4 * 2400
    assert np.median(np.array(days)[:, -1]) == pytest.approx(2400, rel=0.05)


def test_a_total_is_spent_again_after_a_lasting_fall(salt):
    supply = 100 * load(salt, 432, 0.1)
    supply[200:] *= 0.05
    tracker = Tracker(**BID, total=2400, window=24, seed=salt)
    spent = follow(tracker, lambda t, u: supply[t] * u[-1], 432)[1]
    assert spent[-48:].sum() == pytest.approx(4800, rel=0.1)
