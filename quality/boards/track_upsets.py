"""Does a tracker recover from upsets, and settle on plants that are curved or saturate?

Demand has a cycle of 24 steps. An upset begins at step 200, and the next 100 steps are scored. On
a curved plant the tracker starts far from the goal, and steps 250 to 350 are scored, or 50 to 150
for soft_cap. Misses are counted in those 100 steps, as the median and the worst over the runs, and
setting is the worst run's mean. Wrong and sure is the share of steps that missed although their
forecast gave them 0.95 or more, the first ten of an upset apart. The bars are those of a good run,
with some room.
"""

import math
from collections.abc import Callable
from typing import NamedTuple
from unittest import mock

import numpy as np

import dialin
from dialin.tracking import decomposition, opening, reach, saturation, steering, upsets
from quality.bars import WRONG, at_most

ONSET, SCORED = 200, 100
LEVEL = {"low": -400, "high": 400, "target": 0, "tolerance": 3}
BID = {"low": 0.001, "high": 1000, "log": True, "start": 1, "target": 100, "tolerance": 15}
POOL = {"low": 1, "high": 200, "integer": True, "limits": "<= 80", "find": "lowest"}


class Family(NamedTuple):
    """`plant` takes the steps since the onset, demand, a noise about 1, and the settings so far."""

    options: dict
    plant: Callable[[int, float, float, list[float]], float]
    misses: float
    setting: float = math.inf
    first: int = ONSET


def gain(ratio):
    return lambda t, d, _, u: 20 + 37 * math.log(d) + u[-1] * (ratio if t >= 0 else 1)


def curved(options, start, plant, misses, setting=math.inf):
    return Family(options | {"start": start}, plant, misses, setting, first=250)


ROWS = {
    "gain_grows": Family(LEVEL, gain(4), 10),
    "gain_falls": Family(LEVEL, gain(0.25), 15),
    "gain_flips": Family(LEVEL, gain(-1), 12),
    "delay_grows": Family(BID, lambda t, d, _, u: 100 * d * u[-1 - 2 * (t >= 0)], 25),
    "frozen": Family(BID, lambda t, d, _, u: 30 if 0 <= t < 12 else 100 * d * u[-1], 15),
    "cut_off": Family(BID, lambda t, d, n, u: 100 * d * n * (0.8 if t >= 0 else u[-1]), 80, 2),
    "ramp": Family(BID, lambda t, d, _, u: 100 * d * u[-1] * 9 ** min(max(t / 7, 0), 1), 18),
    "ceiling": Family(POOL, lambda t, d, _, u: min(1300 * d / u[-2] * 4 ** (t >= 0), 100), 20),
    "floor": curved(POOL, 60, lambda t, d, n, u: max(1000 * d / u[-2], 30 * n), 7, 18),
    "high_floor": curved(POOL, 40, lambda t, d, n, u: max(1000 * d / u[-2], 55 * n), 8, 25),
    "higher_floor": curved(POOL, 40, lambda t, d, n, u: max(1000 * d / u[-2], 65 * n), 8, 25),
    "queue": curved(POOL, 60, lambda t, d, n, u: 20 * n / max(1 - 12 * d / u[-2], 0.02), 7, 40),
    "warm_up": curved(POOL, 20, lambda t, d, _, u: min(1200 * d / min(u[-4:]), 100), 7, 24),
    "auction": curved(BID, 5, lambda t, d, _, u: 200 * d**0.5 / (1 + u[-1] ** -2), 3),
    "cap": curved(BID, 3, lambda t, d, n, u: min(100 * d * u[-1], 160 * n), 3),
    "nightly_cap": curved(BID, 1, lambda t, d, _, u: 100 * d * min(u[-1], 1.05), 38, 1.3),
    "supply": curved(BID, 1, lambda t, d, n, u: n * min(100 * u[-1], 110 * d), 33, 1.6),
    "quota": curved(POOL, 20, lambda t, d, _, u: 1600 * d / min(u[-2], 24), 40, 40),
    "soft_cap": Family(BID, lambda t, d, n, u: 120 * d * n * u[-1] / (u[-1] + 0.3), 50, 4, 50),
}
OWN_ROWS = {}
RUNS = 10
PARTS = {
    "floors": lambda: mock.patch.object(upsets.Watch, "_may_be_floor", return_value=False),
    "bounded exploration": lambda: mock.patch.object(
        steering, "near_tried", lambda _, u, *a, **k: u
    ),
    "ends": lambda: mock.patch.object(saturation.Saturation, "find", return_value=None),
    "warm-ups": lambda: mock.patch.object(decomposition, "WARM_UPS", 0),
    "reach": lambda: mock.patch.object(reach.Reach, "allow", lambda _, wanted, row: wanted),
    "approach": lambda: mock.patch.object(opening.Opening, "_approach"),
}


def run(family, salt, index):
    rng, steps = np.random.default_rng([salt, index]), family.first + SCORED
    wave = 0.4 * np.sin(np.arange(steps) * np.pi / 12 + rng.uniform(0, 2 * np.pi))
    demand, noise = np.exp(wave + rng.normal(0, 0.025, steps)), rng.lognormal(0, 0.05, steps)
    tracker = dialin.Tracker(**family.options, max_period=30, seed=index)
    settings, wrong = [tracker.ask(at=0)] * 2, []
    for step in range(steps):
        coming = tracker.forecast(1) if step >= family.first + 10 and step % 3 == 0 else []
        settings.append(tracker.ask(at=step))
        outcome = family.plant(step - ONSET, demand[step], noise[step], settings)
        tracker.tell(settings[-1], outcome, at=step)
        wrong += [c.chance >= 0.95 and not tracker.history()[-1].in_band for c in coming]
    misses = sum(not step.in_band for step in tracker.history()[-SCORED:])
    return {WRONG: np.mean(wrong or [0]), "misses": misses, "setting": np.mean(settings[-SCORED:])}


def score(family, runs):
    misses = {"misses": np.median(runs["misses"]), "worst": runs["misses"].max()}
    return {WRONG: runs[WRONG].mean(), **misses, "setting": runs["setting"].max()}


def bars(table):
    for name, row in table.items():
        yield at_most("misses", row["misses"], ROWS[name].misses, name)
        yield at_most("setting", row["setting"], ROWS[name].setting, name)
    yield at_most(WRONG, np.mean([row[WRONG] for row in table.values()]), 0.05)
