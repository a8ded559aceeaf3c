"""How much reward does a chooser give up under cycles that are counted in steps?

The rival is Thompson sampling for each phase, told the true period; the chooser gets only an upper
bound. The ratio is the chooser's regret over the rival's, and each row has a mark for it. On a
recording, the figure is the share earned of the gain from the best fixed option to the best option
for each phase, both in hindsight. A run is wrong and sure if it ends by giving over 0.9 to a period
that shares no harmonic with a true one.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

import dialin
from quality.bars import WRONG, at_least, at_most, means
from quality.recordings import footfall


@dataclass
class Simulated:
    means: np.ndarray  # (step, option): chance of a reward
    phases: np.ndarray  # (step,): what the rival is told
    max_period: int
    bar: float


@dataclass
class Recorded:
    rewards: np.ndarray  # (step, option)
    phases: np.ndarray
    bar: float


def table(means: np.ndarray, steps: int, max_period: int, bar: float) -> Simulated:
    phases = np.arange(steps) % len(means)
    return Simulated(np.asarray(means)[phases], phases, max_period, bar)


def phases_of(steps: int, period: float) -> np.ndarray:
    return (np.arange(steps) % period / period * round(period) + 1e-9).astype(int)


def waves(steps: int, amplitudes: Mapping[float, float], bar: float, options: int = 3) -> Simulated:
    time, shift = np.arange(steps)[:, None], np.arange(options) / options
    means = 0.5 + sum(
        size * np.sin(2 * np.pi * (time / period + shift)) for period, size in amplitudes.items()
    )
    return Simulated(means, phases_of(steps, max(amplitudes)), 200, bar)


def switch(first: Simulated, second: Simulated, bar: float) -> Simulated:
    """One cycle replaces another; the rival is told when, too."""
    phases = np.concatenate([first.phases, second.phases + first.phases.max() + 1])
    return Simulated(np.concatenate([first.means, second.means]), phases, first.max_period, bar)


def three_then_four(good: float, bad: float) -> np.ndarray:
    return np.array([[good, bad]] * 3 + [[bad, good]] * 4)


def simulated() -> dict[str, Simulated]:
    rng = np.random.default_rng(1)
    problem_2 = table(three_then_four(0.75, 0.25), 5000, 20, 1.0)
    return {
        "problem 2 (1972)": problem_2,
        "weak signal": table(three_then_four(0.55, 0.45), 5000, 20, 1.5),
        "rare rewards": table(three_then_four(0.10, 0.05), 5000, 20, 1.4),
        "rough, 5 options": table(rng.uniform(0.2, 0.8, (12, 5)), 5000, 20, 0.95),
        "no cycle": table(np.array([[0.5, 0.45, 0.4, 0.3]]), 10000, 200, 0.95),
        "smooth week": waves(20000, {168: 0.2}, 0.2),
        "period 37.43": waves(20000, {37.43: 0.2}, 0.5),
        "day and week": waves(20000, {24: 0.15, 168: 0.15}, 0.4),
        "7 becomes 11": switch(problem_2, table(rng.uniform(0.2, 0.8, (11, 2)), 5000, 20, 0), 2.0),
    }


ROWS = simulated()
OWN_ROWS = {"footfall": Recorded(footfall(), phases_of(len(footfall()), 168), 0.8)}
RUNS = 20
PARTS = {}


def told_regret(p: Simulated, rng: np.random.Generator, runs: int = 10) -> float:
    run = np.arange(runs)
    counts = np.ones((2, p.phases.max() + 1, runs, p.means.shape[1]))
    regret = 0.0
    for chances, phase in zip(p.means, p.phases, strict=True):
        picks = rng.beta(counts[1, phase], counts[0, phase]).argmax(axis=1)
        counts[(rng.random(runs) < chances[picks]).astype(int), phase, run, picks] += 1
        regret += chances.max() - chances[picks].mean()
    return regret


def is_there(period: float, p: Simulated) -> bool:
    """Whether one of a period's first harmonics is a frequency of the true means."""
    swings = abs(np.fft.rfft(p.means - p.means.mean(axis=0), axis=0)).max(axis=1) / len(p.means)
    true = np.flatnonzero(swings > 0.003) / len(p.means)
    harmonics = np.arange(1, 13)[:, None] / period
    return bool((abs(harmonics - true) < 2 / len(p.means)).any())


def run(p, salt, index):
    rng, recorded = np.random.default_rng([salt, index]), isinstance(p, Recorded)
    rewards = p.rewards if recorded else 1.0 * (rng.random(p.means.shape) < p.means)
    options, seed = list(range(rewards.shape[1])), int(rng.integers(2**32))
    chooser = dialin.Chooser(options, max_period=200 if recorded else p.max_period, seed=seed)
    picked = np.arange(len(rewards)), chooser.play(rewards)
    if recorded:
        fixed = rewards.sum(axis=0).max()
        best = sum(rewards[p.phases == phase].sum(axis=0).max() for phase in set(p.phases))
        return {"share": (rewards[picked].sum() - fixed) / (best - fixed)}
    sure = [cycle.period for cycle in chooser.cycles() if cycle.probability > 0.9]
    return {
        WRONG: not all(is_there(period, p) for period in sure),
        "regret": p.means.max(axis=1).sum() - p.means[picked].sum(),
        "rival": told_regret(p, rng),
    }


def score(p, runs):
    row = {key: values.mean() for key, values in runs.items()}
    ratio = {"ratio": row["regret"] / row["rival"]} if "rival" in row else {}
    return row | ratio | {"mark": p.bar}


def bars(table):
    for name, row in table.items():
        if "share" in row:
            yield at_least("share", row["share"], row["mark"] - 0.07, name)
        else:
            yield at_most("ratio", row["ratio"], 1.35 * row["mark"], name)
    if mean := means(table, ROWS):
        logs = [math.log(row["ratio"] / row["mark"]) for name, row in table.items() if name in ROWS]
        yield at_most(WRONG, mean[WRONG], 0.05)
        yield at_most("ratio over mark, geometric mean", math.exp(np.mean(logs)), 0.85)
