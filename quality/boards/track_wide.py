"""Can a tracker be left alone with a real plant: late, sluggish, capped, sometimes down?

The outcome is real hourly demand times a power of the setting in effect. The tracker is told the
range, the goal and a start. The rival is told the plant's power, delay and inertia, forecasts by
Holt-Winters and is tuned for the row. The first two weeks and the outages are not scored. Peak is
the highest outcome over the target, or under a limit the mean setting over the least that would
do. Bold is how far the chances claimed exceed the share that landed. Wrong and sure is the share
of steps that missed although their forecast gave them 0.95 or more.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any
from unittest import mock

import numpy as np

import dialin
from dialin.cycles import short_term
from dialin.tracking import upsets
from quality.bars import WRONG, at_most, means
from quality.recordings import footfall

Rng = np.random.Generator
WEEK, STEPS, SETTLED, TARGET = 168, 8 * 168, 2 * 168, 100.0


@dataclass
class Plant:
    demand: np.ndarray
    power: float
    delay: int = 0  # Whole steps before a setting acts.
    inertia: float = 0.0  # The share of the last effective setting that lingers, in logarithms.
    down: np.ndarray = field(default_factory=lambda: np.zeros(STEPS, bool))
    whole: bool = False
    limit: bool = False
    tolerance: float = 0.15

    def needed(self) -> np.ndarray:
        return (TARGET / self.demand) ** (1 / self.power)

    def options(self) -> dict[str, Any]:
        needed = self.needed()
        low, high, start = needed.min() / 5, needed.max() * 20, needed[0]
        if self.whole:
            low, high, start = 1, math.ceil(needed.max() * 3), max(round(start), 1)
        goal = (
            {"limits": f"<= {TARGET}", "find": "lowest"}
            if self.limit
            else {"target": TARGET, "tolerance": TARGET * self.tolerance}
        )
        return {"low": low, "high": high, "start": start, "integer": self.whole, **goal}

    def start(self) -> Callable[[int, float], float]:
        """Return the function from a step and its setting to the outcome."""
        acting = math.log(self.options()["start"])
        queue = [acting] * self.delay

        def step(time: int, setting: float) -> float:
            nonlocal acting
            queue.append(math.log(setting))
            acting = self.inertia * acting + (1 - self.inertia) * queue.pop(0)
            return (
                0.0 if self.down[time] else float(self.demand[time] * math.exp(self.power * acting))
            )

        return step

    def judge(self, settings: list[float], outcomes: list[float]) -> tuple[np.ndarray, float]:
        """Return which scored steps missed, and the peak."""
        scored = (np.arange(STEPS) >= SETTLED) & ~self.down
        outcome = np.array(outcomes)[scored] / TARGET
        if self.limit:
            return outcome > 1, np.mean(settings[SETTLED:]) / np.ceil(self.needed())[
                SETTLED:
            ].mean()
        return abs(outcome - 1) > self.tolerance, outcome.max()


def demand(rng: Rng) -> np.ndarray:
    """Real footfall on a floor, as most services have some load at night."""
    table = footfall()
    start = rng.integers(len(table) - STEPS)
    people = table[start : start + STEPS, rng.integers(table.shape[1])]
    return people / people.mean() + rng.uniform(0.3, 1)


def plain(rng: Rng, **traits: Any) -> Plant:
    return Plant(TARGET * demand(rng), rng.choice([-1, 1]) * rng.uniform(0.7, 1.5), **traits)


def delay(rng: Rng) -> Plant:
    return plain(rng, delay=int(rng.integers(1, 4)))


def inertia(rng: Rng) -> Plant:
    return plain(rng, inertia=rng.uniform(0.3, 0.7))


def both(rng: Rng) -> Plant:
    return plain(rng, delay=1, inertia=rng.uniform(0.3, 0.6))


def outage(rng: Rng) -> Plant:
    """A bid buys nothing for some hours, and then the market is back."""
    down = np.zeros(STEPS, bool)
    for start in rng.integers(SETTLED, STEPS - 30, 3):
        down[start : start + rng.integers(2, 13)] = True
    return Plant(TARGET * demand(rng), 1.0, down=down)


def few_replicas(rng: Rng) -> Plant:
    """Steady load, and one right answer among a handful of whole settings."""
    load = TARGET * rng.integers(2, 7) * rng.uniform(0.98, 1.02) * rng.lognormal(0, 0.02, STEPS)
    return Plant(load, -1.0, whole=True, tolerance=0.1)


def autoscale(rng: Rng) -> Plant:
    """The fewest replicas that keep to a limit in 95% of steps; they take a step to start."""
    return Plant(TARGET * rng.uniform(10, 40) * demand(rng), -1.0, delay=1, whole=True, limit=True)


ROWS = {row.__name__: row for row in (plain, delay, inertia, both, outage, few_replicas, autoscale)}


def run_rival(
    p: Plant, level_rate: float, season_rate: float, headroom: float
) -> tuple[float, float]:
    options, plant = p.options(), p.start()
    level, season = math.log(p.demand[0]), np.zeros(WEEK)
    effective = [math.log(options["start"])] * (p.delay + 1)
    settings, outcomes = [], []
    for time in range(STEPS):
        wanted = (math.log(TARGET / headroom) - level - season[(time + p.delay) % WEEK]) / p.power
        setting = min(
            max(math.exp((wanted - p.inertia * effective[-1]) / (1 - p.inertia)), options["low"]),
            options["high"],
        )
        settings.append(max(round(setting), 1) if p.whole else setting)
        effective.append(p.inertia * effective[-1] + (1 - p.inertia) * math.log(settings[-1]))
        outcomes.append(plant(time, settings[-1]))
        if outcomes[-1] > 0:
            error = (
                math.log(outcomes[-1]) - p.power * effective[time + 1] - level - season[time % WEEK]
            )
            level += 0 if time < WEEK else level_rate * error
            season[time % WEEK] += error * (1 if time < WEEK else season_rate * (1 - level_rate))
    missed, peak = p.judge(settings, outcomes)
    return missed.mean(), peak


def run_tracker(p: Plant, seed: int) -> dict[str, float]:
    tracker, plant = dialin.Tracker(seed=seed, **p.options()), p.start()
    settings, outcomes, claims = [], [], np.full(STEPS + p.delay, math.nan)
    for time in range(STEPS):
        if (
            time >= SETTLED
            and time % 5 == 0
            and len(coming := tracker.forecast(p.delay + 1)) > p.delay
        ):
            claims[time + p.delay] = coming[-1].chance
        settings.append(tracker.ask(at=time))
        outcomes.append(plant(time, settings[-1]))
        tracker.tell(settings[-1], outcomes[-1], at=time)
    missed, peak = p.judge(settings, outcomes)
    scored = claims[:STEPS][(np.arange(STEPS) >= SETTLED) & ~p.down]
    made = max(np.isfinite(scored).sum(), 1)
    wrong, bold = np.sum(missed & (scored >= 0.95)) / made, np.nansum(scored - ~missed) / made
    return {WRONG: wrong, "bold": bold, "misses": missed.mean(), "peak": peak}


def waves(rng: Rng) -> np.ndarray:
    """Demand that follows no calendar: a fractional period, and a wander."""
    cycle = 0.5 * np.sin(2 * np.pi * np.arange(STEPS) / rng.uniform(9, 60))
    return TARGET * np.exp(cycle + rng.normal(0, 0.02, STEPS).cumsum() + rng.normal(0, 0.05, STEPS))


def long_delay(rng: Rng) -> Plant:
    return plain(rng, delay=int(rng.integers(5, 11)))


def sluggish(rng: Rng) -> Plant:
    return Plant(waves(rng), rng.uniform(0.5, 2), delay=2, inertia=rng.uniform(0.7, 0.85))


def lasting_fall(rng: Rng) -> Plant:
    """Demand falls to a fifth for good, which looks like an outage at first."""
    return Plant(waves(rng) * np.where(np.arange(STEPS) < rng.integers(400, 900), 1, 0.2), 1.0)


OWN_ROWS = {row.__name__: row for row in (long_delay, sluggish, lasting_fall)}
RUNS = 10
PARTS = {
    "stalls": lambda: mock.patch.object(upsets.Watch, "see", return_value=None),
    "phase means": lambda: mock.patch.object(short_term, "MAX_PERIODS", 0),
}


def run(draw, salt, index):
    p = draw(np.random.default_rng([salt, index]))
    headrooms = np.arange(1.1, 1.5, 0.02) if p.limit else [1]
    tunings = itertools.product((0.02, 0.1, 0.3, 0.6), (0.15, 0.3, 0.5), headrooms)
    return run_tracker(p, index) | {"rivals": [run_rival(p, *tuning) for tuning in tunings]}


def is_limited(draw) -> bool:
    return draw(np.random.default_rng(0)).limit


def score(draw, runs):
    """Under a limit, the rival is the cheapest tuning that misses at most 5% of steps."""
    rank = (lambda tuned: (tuned[0] > 0.05, tuned[1])) if is_limited(draw) else tuple
    misses, peak = min(runs["rivals"].mean(axis=0), key=rank)
    ours = {key: runs[key].mean() for key in (WRONG, "bold", "misses", "peak")}
    return ours | {"rival misses": misses, "rival peak": peak}


def bars(table):
    for name, row in table.items():
        allowed = 1.05 if is_limited((ROWS | OWN_ROWS)[name]) else 1.25
        yield at_most("misses", row["misses"], 1.15 * row["rival misses"] + 0.02, name)
        yield at_most("peak", row["peak"], allowed * row["rival peak"], name)
        yield at_most("bold", row["bold"], 0.05, name)
    if mean := means(table, ROWS):
        yield at_most("misses", mean["misses"], mean["rival misses"])
