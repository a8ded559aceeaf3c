"""How often does a tracker let a disturbed quantity leave its band?

The first tenth of the steps is not scored. Both rivals know the gain and the form, and are tuned
for each run: a proportional-integral loop, and Holt-Winters feed-forward told the period. Wrong and
sure is the share of steps that missed although their forecast gave them 0.95 or more.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy.signal import lfilter

import dialin
from quality.bars import WRONG, at_most, means
from quality.recordings import footfall


@dataclass
class Problem:
    disturbance: np.ndarray
    gain: float
    target: float
    tolerance: float
    period: int
    demand: bool = False

    def response(self, step: int, setting: float) -> float:
        level = self.disturbance[step]
        return level * setting**self.gain if self.demand else level + self.gain * setting

    def ideal(self) -> np.ndarray:
        """The settings that would hit the target exactly; logarithms for demand."""
        return (
            np.log(self.target / self.disturbance)
            if self.demand
            else self.target - self.disturbance
        ) / self.gain

    def setting(self, value: float) -> float:
        return math.exp(value) if self.demand else value

    def misses(self, responses: list[float]) -> float:
        errors = np.array(responses[len(responses) // 10 :]) - self.target
        return float(np.mean(~(abs(errors) <= self.tolerance)))


def pattern(rng: np.random.Generator) -> Problem:
    """A rough cycle of 13 steps, on a drifting level."""
    drift, noise = np.cumsum(rng.normal(0, 0.05, 3000)), rng.normal(0, 0.5, 3000)
    return Problem(np.resize(rng.normal(0, 2, 13), 3000) + drift + noise, -0.3, 20, 1, 13)


def pedestrians(rng: np.random.Generator) -> Problem:
    return Problem(footfall()[:, rng.integers(3)] + 10, -2.0, 150, 30, 168, demand=True)


def tide(rng: np.random.Generator) -> Problem:
    """The four largest tidal constituents, by the hour, and weather."""
    hours, periods = np.arange(4000)[:, None], np.array([12.4206, 12, 23.9345, 25.8193])
    heights = np.array([0.8, 0.3, 0.2, 0.12]) * rng.uniform(0.5, 1.5, 4)
    weather = lfilter([1], [1, -0.97], rng.normal(0, 0.025, 4000))
    level = np.sin(2 * np.pi * (hours / periods + rng.random(4))) @ heights + weather
    return Problem(level, 0.01, 0, 0.1, 149)


ROWS = {row.__name__: row for row in (pattern, pedestrians, tide)}
OWN_ROWS = {}
RUNS = 6
PARTS = {}


def pi_loop(p: Problem, integral: float, proportional: float) -> float:
    ideal = p.ideal()
    value, last, responses = ideal[0], 0.0, []
    for step, wanted in enumerate(ideal):
        responses.append(p.response(step, p.setting(value)))
        error = wanted - value
        value = min(
            ideal.max(), max(ideal.min(), value + integral * error + proportional * (error - last))
        )
        last = error
    return p.misses(responses)


def seasonal(p: Problem, level_rate: float, season_rate: float) -> float:
    ideal = p.ideal()
    level, season, responses = ideal[0], np.zeros(p.period), []
    for step, wanted in enumerate(ideal):
        value = level + season[step % p.period]
        responses.append(p.response(step, p.setting(value)))
        level += level_rate * (wanted - value)
        season[step % p.period] += season_rate * (1 - level_rate) * (wanted - value)
    return p.misses(responses)


def run(draw, salt, index):
    p = draw(np.random.default_rng([salt, index]))
    ideal = p.ideal()
    margin = 0.2 * np.ptp(ideal)
    knob = {"low": p.setting(ideal.min() - margin), "high": p.setting(ideal.max() + margin)}
    goal = {"target": p.target, "tolerance": p.tolerance}
    tracker, responses, wrong = dialin.Tracker(**knob, **goal, max_period=200, seed=index), [], []
    for step in range(len(ideal)):
        coming = tracker.forecast(1) if step % 5 == 0 else []
        setting = tracker.ask(at=step)
        responses.append(p.response(step, setting))
        tracker.tell(setting, responses[-1], at=step)
        missed = abs(responses[-1] - p.target) > p.tolerance
        wrong += [missed and forecast.chance >= 0.95 for forecast in coming]
    gains = itertools.product((0.02, 0.3, 0.7, 1, 1.3), (-0.3, 0, 0.3))
    rates = itertools.product((0.02, 0.1, 0.4, 0.8, 0.95), (0.1, 0.3, 0.9))
    return {
        WRONG: np.mean(wrong or [0]),
        "misses": p.misses(responses),
        "PI": min(pi_loop(p, *tuning) for tuning in gains),
        "seasonal": min(seasonal(p, *tuning) for tuning in rates),
    }


def score(draw, runs):
    return {key: values.mean() for key, values in runs.items()}


def bars(table):
    for name, row in table.items():
        yield at_most(WRONG, row[WRONG], 0.05, name)
    if mean := means(table, ROWS):
        yield at_most("misses", mean["misses"], min(0.4 * mean["PI"], mean["seasonal"]))
