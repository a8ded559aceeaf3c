"""How often does a seeker land within tolerance, given no hint about shape or units?

A run hits when the noise-free response at the answer is within tolerance. A row's name gives the
noise in tolerances, and the tries. The rival is the best of eight classical methods for the row,
told the direction; the seeker is told it for pass/fail outcomes only. The limit is the hit rate of
spending every try at the true root, slope known.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from unittest import mock

import numpy as np
from scipy.optimize import brentq
from scipy.stats import norm

import dialin
from dialin.seeking import policy, prior
from quality.bars import WRONG, at_least, at_most, means

Rng = np.random.Generator
BUDGETS = [(1.0, 8), (2.0, 14), (3.0, 30)]  # (noise sd at the target / tolerance, tries)


@dataclass
class Problem:
    low: float
    high: float
    target: float
    tolerance: float
    mean: Callable[[float], float]
    measure: Callable[[float], float]

    def hit(self, setting: float) -> bool:
        inside = self.low <= setting <= self.high
        return inside and abs(self.mean(setting) - self.target) <= self.tolerance

    @property
    def direction(self) -> float:
        return math.copysign(1, self.mean(self.high) - self.mean(self.low))


def additive(rng: Rng, noise: float, curve: Callable[[float], float]) -> Problem:
    """Give random units and direction to a curve on [0, 1], in tolerances from the root."""
    span, unit = 10 ** rng.uniform(-2, 4), 10 ** rng.uniform(-3, 3)
    low, target = span * rng.uniform(-1, 1), unit * rng.uniform(-50, 100)
    sign = rng.choice([-1, 1])

    def mean(x: float) -> float:
        return target + sign * unit * curve((x - low) / span)

    return Problem(
        low, low + span, target, unit, mean, lambda x: mean(x) + noise * unit * rng.normal()
    )


def relative(
    rng: Rng, noise: float, low: float, high: float, curve: Callable[[float], float]
) -> Problem:
    """Dress a positive curve, one at the root, with a 10% tolerance and log-normal noise."""
    target = 10 ** rng.uniform(-2, 4)
    sd = math.sqrt(math.log1p((0.1 * noise) ** 2))

    def mean(x: float) -> float:
        return target * curve(x)

    return Problem(
        low, high, target, 0.1 * target, mean, lambda x: mean(x) * rng.lognormal(-sd * sd / 2, sd)
    )


def linear(rng: Rng, noise: float) -> Problem:
    root, slope = rng.uniform(0.08, 0.92), 10 ** rng.uniform(1, 2.2)
    return additive(rng, noise, lambda u: slope * (u - root))


def saturating(rng: Rng, noise: float) -> Problem:
    centre, width, level = rng.uniform(0.2, 0.8), rng.uniform(0.03, 0.1), rng.uniform(10, 40)
    return additive(rng, noise, lambda u: 50 / (1 + math.exp((centre - u) / width)) - level)


def stairs(rng: Rng, noise: float) -> Problem:
    root, tread = rng.uniform(0.08, 0.92), rng.uniform(0.03, 0.08)
    return additive(rng, noise, lambda u: 2.5 * round((u - root) / tread))


def latency(rng: Rng, noise: float) -> Problem:
    capacity, idle = rng.uniform(400, 1800), rng.uniform(0.08, 0.3)
    return relative(rng, noise, 10, 2000, lambda x: min(idle / max(1 - x / capacity, 1e-9), 25))


def demand(rng: Rng, noise: float) -> Problem:
    price, elasticity = math.exp(rng.uniform(1.4, 4.1)), rng.uniform(1.2, 2.5)
    return relative(rng, noise, 1, 100, lambda x: (x / price) ** -elasticity)


def pass_fail(rng: Rng, noise: float) -> Problem:
    centre, width, target = rng.uniform(2, 7), rng.uniform(0.3, 1), rng.choice([0.25, 0.5, 0.75])

    def mean(x: float) -> float:
        return 1 / (1 + math.exp((centre - x) / width))

    tolerance = math.sqrt(target * (1 - target)) / noise
    return Problem(
        0, 10, target, min(tolerance, 0.2), mean, lambda x: float(rng.random() < mean(x))
    )


def brent(p: Problem, tries: int) -> float:
    try:
        return brentq(
            lambda x: p.measure(x) - p.target, p.low, p.high, maxiter=tries - 2, disp=False
        )
    except ValueError:
        return math.nan


def robbins_monro(p: Problem, tries: int, gain: float) -> float:
    x, span = (p.low + p.high) / 2, p.high - p.low
    for n in range(1, tries + 1):
        error = min(15, max(-15, (p.measure(x) - p.target) / p.tolerance))
        x = min(p.high, max(p.low, x - p.direction * span * gain * error / n))
    return x


def bisect_then_fit(p: Problem, tries: int, logs: bool) -> float:
    low, high, reach = p.low, p.high, (p.high - p.low) / 32
    x, xs, ys = (low + high) / 2, np.empty(0), np.empty(0)
    for n in range(tries):
        y = p.measure(x)
        error = math.log(y / p.target) if logs and y > 0 and p.target > 0 else y - p.target
        xs, ys = np.append(xs, x), np.append(ys, p.direction * error)
        if n < 4:
            low, high = (x, high) if ys[-1] < 0 else (low, x)
            x = (low + high) / 2
            continue
        order = np.argsort(abs(xs - x))
        wide, near = order[: max(4, n - 1)], order[: n - 2]
        slope = np.cov(xs[wide], ys[wide], bias=True)[0, 1] / (xs[wide].var() or 1)
        slope = slope if slope > 0 else np.ptp(ys) / np.ptp(xs) or 1
        x = min(x + reach, p.high, max(x - reach, p.low, xs[near].mean() - ys[near].mean() / slope))
    return x


RIVALS = [
    brent,
    *(partial(bisect_then_fit, logs=logs) for logs in (False, True)),
    *(partial(robbins_monro, gain=gain) for gain in (0.01, 0.02, 0.04, 0.08, 0.16)),
]


def exponential(rng: Rng, noise: float) -> Problem:
    root, rate = rng.uniform(0.1, 0.9), rng.uniform(2, 9)
    return relative(rng, noise, 0, 1, lambda x: math.exp(rate * (x - root)))


def hinge(rng: Rng, noise: float) -> Problem:
    """Flat a little short of the target, and then rising."""
    root, slope = rng.uniform(0.2, 0.9), rng.uniform(20, 150)
    return additive(rng, noise, lambda u: max(slope * (u - root), -5))


def spikes(rng: Rng, noise: float) -> Problem:
    """Noise with heavy tails: Student's t with 3 degrees of freedom."""
    p = linear(rng, noise)
    spread = noise * p.tolerance / math.sqrt(3)
    return replace(p, measure=lambda x: p.mean(x) + spread * rng.standard_t(3))


def budgeted(*shapes):
    return {
        f"{shape.__name__}/{noise:g}/{tries}": (shape, noise, tries)
        for shape in shapes
        for noise, tries in BUDGETS
    }


ROWS = budgeted(linear, saturating, stairs, latency, demand, pass_fail)
OWN_ROWS = budgeted(exponential, hinge, spikes)
RUNS = 200
PARTS = {
    "jumps": lambda: mock.patch.object(prior, "TARGET", replace(prior.TARGET, jumps=0.0)),
    "endgame": lambda: mock.patch.object(policy, "ENDGAME", 0),
}


def run(family, salt, index):
    shape, noise, tries = family
    binary = shape.__name__.endswith("pass_fail")

    def problem():
        return shape(np.random.default_rng([salt, index]), noise)

    rivals = [(p := problem()).hit(rival(p, tries)) for rival in RIVALS]
    p = problem()
    goal = {"low": p.low, "high": p.high, "target": p.target, "tolerance": p.tolerance}
    hint = {"increasing": p.direction > 0} if binary else {}
    result = dialin.seek(p.measure, tries=tries, stop_early=False, seed=index, **goal, **hint)
    ratio = math.sqrt(p.target * (1 - p.target)) / p.tolerance if binary else noise
    return {
        "hit": p.hit(result.setting),
        "claimed": result.confidence,
        "sure": result.verdict != "needs more tries",
        "landed": result.verdict == "landed",
        "rivals": rivals,
        "limit": 2 * norm.cdf(math.sqrt(tries) / ratio) - 1,
    }


def score(family, runs):
    rivals = runs["rivals"].mean(axis=0)
    return {
        WRONG: np.mean(runs["sure"] * (1 - runs["landed"] * runs["hit"])),
        "hits": runs["hit"].mean(),
        "claimed": runs["claimed"].mean(),
        "brentq": rivals[0],
        "rival": rivals.max(),
        "limit": runs["limit"].mean(),
    }


def bars(table):
    for name, row in table.items():
        yield at_most(WRONG, row[WRONG], 0.1, name)
    if mean := means(table, ROWS):
        yield at_most(WRONG, mean[WRONG], 0.05)
        yield at_least("hits", mean["hits"], mean["rival"])
    by_claim = sorted(table, key=lambda name: table[name]["claimed"])
    thirds = filter(None, (means(table, third) for third in np.array_split(by_claim, 3)))
    yield at_most("confidence off by", max(abs(t["hits"] - t["claimed"]) for t in thirds), 0.05)
