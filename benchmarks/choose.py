"""Chooser: regret beside Vowpal Wabbit, false cycles, and speed beside gittins."""

import os
import resource
import subprocess
import sys
import tempfile
import time
from datetime import datetime, timedelta

import gittins
import numpy as np
import vowpalwabbit
from harness import finish, row, seconds

import dialin

MONDAY, WEEK = datetime(2026, 1, 5), 168
VOWPAL_TUNINGS = ("--epsilon 0.05", "--squarecb --gamma_scale 30", "--cover 3")
FIRST_USE = """
from datetime import datetime, timedelta
import dialin
chooser = dialin.Chooser(["a", "b"])
for hour in range(200):
    now = datetime(2026, 1, 5) + timedelta(hours=hour)
    chooser.tell(chooser.ask(at=now), hour % 3, at=now)
chooser.schedule()
"""


def office_hours(rng):
    """Return each decision's hour and segment, and the options' chances of a reward there."""
    hours = np.arange(24 * WEEK)
    office = (hours % WEEK < 120) & (hours % 24 >= 9) & (hours % 24 < 17)
    return hours, 0 * hours, np.column_stack([0 * hours + 0.65, np.where(office, 0.95, 0.25)])


def daily_waves(rng):
    hours = np.sort(rng.uniform(0, 4 * WEEK, 6000))
    return (
        hours,
        np.zeros(6000, int),
        0.3 + 0.15 * np.sin(2 * np.pi * (hours[:, None] / 24 + rng.random(4))),
    )


def segments(rng):
    hours, kinds = np.sort(rng.uniform(0, 4 * WEEK, 8000)), rng.integers(6, size=8000)
    daily = 0.12 * np.sin(2 * np.pi * (hours[:, None] / 24 + rng.random(3)))
    return hours, kinds, 0.4 + daily + rng.uniform(-0.12, 0.12, (6, 3))[kinds]


def moments(hours):
    return [MONDAY + timedelta(hours=hour) for hour in hours.tolist()]


def play_vowpal(times, kinds, rewards, tuning):
    rng, picks = np.random.default_rng(0), []
    workspace = vowpalwabbit.Workspace(f"--cb_explore_adf -q sa {tuning} --quiet")
    for now, kind, outcomes in zip(times, kinds, rewards, strict=True):
        lines = [f"shared |s hour={now.hour} weekday={now.weekday()} segment={kind}"]
        lines += [f"|a option={option}" for option in range(len(outcomes))]
        chances = np.array(workspace.predict(lines))
        pick = min(int(np.searchsorted(chances.cumsum(), rng.random())), len(chances) - 1)
        lines[1 + pick] = f"0:{0.5 - outcomes[pick]}:{chances[pick]} {lines[1 + pick]}"
        workspace.learn(lines)
        picks.append(pick)
    workspace.finish()
    return picks


def compare_regret(runs=3):
    for problem in office_hours, daily_waves, segments:
        regrets = []
        for seed in range(runs):
            rng = np.random.default_rng([2, seed])
            hours, kinds, means = problem(rng)
            times, rewards = moments(hours), 1.0 * (rng.random(means.shape) < means)
            chooser = dialin.Chooser(range(means.shape[1]), seed=seed)
            picks = [chooser.play(rewards, times, {"segment": kinds} if kinds.any() else None)]
            picks += [play_vowpal(times, kinds, rewards, tuning) for tuning in VOWPAL_TUNINGS]
            regrets.append([(means.max(axis=1) - means[range(len(p)), p]).sum() for p in picks])
        ours, *theirs = np.mean(regrets, axis=0)
        measured = f"{ours:.0f}; Vowpal Wabbit, the best of three tunings, {min(theirs):.0f}"
        name = problem.__name__.replace("_", " ")
        row(f"Chooser: regret, {name}", measured, "half", ours <= min(theirs) / 2)


def count_false_cycles(runs=30, steps=2000):
    def outages(rng):
        down = np.zeros((steps, 1), bool)
        for start in rng.integers(steps, size=2):
            down[start : start + rng.integers(3, 12)] = True
        return rng.normal(np.where(down, 0, [10, 9.5, 9]))

    worlds = {
        "no cycle": lambda rng: rng.random((steps, 3)) < [0.5, 0.45, 0.4],
        "rare rewards": lambda rng: rng.random((steps, 3)) < [0.03, 0.025, 0.02],
        "drift": lambda rng: rng.normal(rng.normal(0, 0.1, (steps, 3)).cumsum(axis=0)),
        "two outages": outages,
    }
    for name, world in worlds.items():
        claims = 0
        for seed in range(runs):
            chooser = dialin.Chooser(range(3), seed=seed)
            chooser.play(
                world(np.random.default_rng([1, seed])),
                moments(np.arange(steps)) if seed % 2 else None,
            )
            claims += any(cycle.probability > 0.9 for cycle in chooser.cycles())
        row(
            f"Chooser: false cycles, {name}",
            f"{claims} of {runs} runs",
            "under 5%",
            claims < 0.05 * runs,
        )


def step_gittins(times, rewards):
    state, candidates = gittins.create(bits=12, horizon=3600.0), [("0", {}), ("1", {})]
    for step, (now, outcomes) in enumerate(zip(times, rewards, strict=True)):
        context = {f"hour:{now.hour}": 1.0, f"weekday:{now.weekday()}": 1.0}
        record = gittins.decide(state, context, candidates, float(step), "bench")
        gittins.learn(state, record.decision_id, outcomes[record.chosen], float(step))


def step_dialin(times, rewards):
    chooser = dialin.Chooser([0, 1], seed=0)
    for now, outcomes in zip(times, rewards, strict=True):
        option = chooser.ask(at=now)
        chooser.tell(option, outcomes[option], at=now)


def traffic(hours):
    means = 0.3 + 0.1 * np.sin(2 * np.pi * (hours[:, None] / 24 + [0, 0.4]))
    return moments(hours), (1.0 * (np.random.default_rng(0).random(means.shape) < means)).tolist()


def microseconds(step, times, rewards):
    return seconds(lambda: step(times, rewards), 1, time.process_time) / len(times) * 1e6


def compare_speed():
    for rate, count in (100, 200_000), (1000, 200_000):
        gaps = np.random.default_rng(0).exponential(1 / rate, count)
        times, rewards = traffic(gaps.cumsum())
        ours, theirs = (microseconds(step, times, rewards) for step in (step_dialin, step_gittins))
        measured = f"{ours:.1f} µs over {count:,}; gittins {theirs:.1f} µs"
        row(f"Chooser: ask and tell, {rate:,} an hour", measured, "half", ours <= theirs / 2)
    for count in 1000, 5000, 50_000:
        ours = microseconds(step_dialin, *traffic(np.arange(count)))
        row(
            f"Chooser: ask and tell, one an hour, first {count:,}",
            f"{ours:.0f} µs",
            "30 µs",
            ours <= 30,
        )


def time_a_log(count=1_000_000):
    rng = np.random.default_rng(0)
    hours, options = np.sort(rng.uniform(0, 8 * WEEK, count)), rng.integers(3, size=count)
    rewards = rng.random(count) < 0.05 + 0.02 * np.sin(2 * np.pi * (hours / 24 + options / 3))
    times = np.datetime64(MONDAY) + (hours * 3.6e9).astype("timedelta64[us]")
    spent = seconds(
        lambda: dialin.Chooser(range(3)).tell_many(options, rewards, times), 1, time.process_time
    )
    row("Chooser: tell_many, a million events", f"{spent:.1f} s", "2 s", spent <= 2)


def time_first_use():
    with tempfile.TemporaryDirectory() as empty:
        start = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        subprocess.run(
            [sys.executable, "-c", FIRST_USE],
            env=os.environ | {"NUMBA_CACHE_DIR": empty},
            check=True,
        )
    spent = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - start
    row("Chooser: first use on a fresh machine", f"{spent:.1f} s", "6 s", spent <= 6)


def check_large(options=100, week=10_080):
    rng, start = np.random.default_rng(0), time.process_time()
    means = rng.normal(size=(168, options)).repeat(60, axis=0) + 2 * rng.normal(size=(week, 1))
    chooser = dialin.Chooser(range(options), max_period=week, seed=0)
    for _ in range(5):
        chooser.play(rng.normal(means))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    found = ", ".join(map(str, chooser.cycles()[:2]))
    measured = f"{peak:.0f} MB, {time.process_time() - start:.0f} s for five weeks; found {found}"
    row("Chooser: 100 options, a week of minutes", measured, "under 1 GB", peak < 1000)


if __name__ == "__main__":
    check_large()
    compare_regret()
    count_false_cycles()
    compare_speed()
    time_a_log()
    time_first_use()
    finish()
