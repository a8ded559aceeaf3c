"""Peaks and changes that the models were not drawn from. Each runs with the default tries."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dialin.seeking import SKIP, TOO_FAR
from quality.boards.limits import scatter, throughput

CLIENTS = {"low": 1, "high": 256, "integer": True, "target": "max"}


@dataclass
class Problem:
    options: dict[str, Any]
    measure: Callable[[Any], Any]
    right: Callable[[Any], bool]
    """Whether a result's answer is right."""


def optimum(options, mean, measure):
    """`mean` is the noise-free response, and NaN where a setting is not allowed."""
    options = {"tolerance": "3%"} | options
    sign, tolerance = 1 if options["target"] == "max" else -1, options["tolerance"]
    if not (settings := options.get("values")):
        low, high = options["low"], options.get("high", 10_000)
        settings = range(low, high + 1) if "integer" in options else np.linspace(low, high, 3000)
    best = np.nanmax([sign * mean(setting) for setting in settings])
    slack = float(tolerance[:-1]) / 100 * abs(best) if isinstance(tolerance, str) else tolerance
    return Problem(options, measure, lambda result: sign * mean(result.setting) >= best - slack)


def scattered(options, mean, rng, sd=0.03):
    return optimum(options, mean, lambda x: mean(x) * scatter(rng, sd))


def bell(rng):
    centre, width = rng.uniform(10, 90), rng.uniform(5, 25)

    def mean(x):
        return 100 * np.exp(-0.5 * ((x - centre) / width) ** 2)

    return optimum({"low": 0, "high": 100, "target": "max"}, mean, lambda x: rng.normal(mean(x), 2))


def bowl(rng):
    """A loss that may be negative, with a tolerance in its own units."""
    centre, depth = rng.uniform(-4, 4), rng.choice([-20, 0, 3])

    def mean(x):
        return depth + (x - centre) ** 2

    options = {"low": -5, "high": 5, "target": "min", "tolerance": 0.2}
    return optimum(options, mean, lambda x: rng.normal(mean(x), 0.2))


def accuracy(rng):
    """A score that varies by a few parts in a hundred."""
    best = 10 ** rng.uniform(-4, -1.5)

    def mean(rate):
        return 0.9 + 0.03 / (1 + np.log10(rate / best) ** 2)

    options = {"values": np.geomspace(1e-5, 1, 61).tolist(), "target": "max", "tolerance": 0.002}
    return optimum(options, mean, lambda rate: rng.normal(mean(rate), 0.002))


def at_an_end(rng):
    power = rng.choice([-1, 1]) * rng.uniform(0.1, 1)
    return scattered(CLIENTS, lambda n: 20 + 10 * n**power, rng)


def two_peaks(rng):
    first, second, ratio = rng.uniform(10, 35), rng.uniform(60, 90), rng.choice([0.8, 1.25])

    def mean(x):
        return (
            2
            + 8 * np.exp(-(((x - first) / 12) ** 2))
            + 8 * ratio * np.exp(-(((x - second) / 12) ** 2))
        )

    return scattered({"low": 1, "high": 100, "target": "max"}, mean, rng)


def cliff(rng):
    """Throughput grows until the data no longer fit in a cache."""
    edge = rng.uniform(20, 200)
    return scattered(CLIENTS, lambda n: n / (n + 30) * (1 if n <= edge else 0.4), rng)


def jagged(rng):
    """Each block size has luck of its own."""
    sizes, best = [2**power for power in range(4, 16)], rng.uniform(7, 12)
    luck = dict(zip(sizes, rng.lognormal(0, 0.05, len(sizes)), strict=True))
    options = {"values": sizes, "target": "min"}
    return scattered(options, lambda n: luck[n] * (1 + 0.03 * (np.log2(n) - best) ** 2), rng, 0.02)


def stalls(rng):
    mean = throughput(rng)

    def measure(n):
        return mean(n) * scatter(rng, 0.03) * (rng.uniform(0.3, 0.8) if rng.random() < 0.1 else 1)

    return optimum(CLIENTS, mean, measure)


def loud(rng):
    return scattered(CLIENTS, throughput(rng), rng, 0.15)


def unbounded(rng):
    return scattered({"low": 1, "integer": True, "target": "max"}, throughput(rng), rng)


def crashes(rng):
    rate, most = throughput(rng), rng.uniform(10, 120)

    def mean(n):
        return rate(n) if n <= most else np.nan

    return optimum(CLIENTS, mean, lambda n: rate(n) * scatter(rng, 0.03) if n <= most else TOO_FAR)


def limited(rng):
    """The most goodput under a latency limit, which may or may not bind."""
    rate = throughput(rng)
    limit = (most := rng.uniform(8, 80)) / rate(most)

    def measure(n):
        return {"goodput": rate(n) * scatter(rng, 0.02), "p99": n / rate(n) * scatter(rng, 0.04)}

    options = CLIENTS | {"metric": "goodput", "limits": f"p99 <= {limit}"}
    return optimum(options, lambda n: rate(n) if n <= most else np.nan, measure)


def conversion(rng):
    best = rng.uniform(2, 8)

    def mean(x):
        return 0.02 + 0.1 * np.exp(-(((x - best) / 3) ** 2))

    options = {"low": 0, "high": 10, "target": "max", "tolerance": "10%"}
    return optimum(options, mean, lambda x: (int(rng.binomial(1000, mean(x))), 1000))


def noiseless(rng):
    mean = throughput(rng)
    return optimum(CLIENTS | {"exact": True, "tolerance": "1%"}, mean, mean)


def history(rng, measure, verdict=None):
    """`measure(commit, changed)`. With a `verdict`, only that is right."""
    commits = int(rng.integers(50, 1000))
    first = int(rng.integers(1, commits))

    def right(result):
        if verdict:
            return result.verdict == verdict
        if result.verdict == "hidden by skips":
            return result.interval[0] <= first <= result.interval[1]
        return result.setting == first and result.verdict != "more than one change"

    options = {"values": list(range(commits)), "target": "change"}
    return Problem(options, lambda commit: measure(commit, commit >= first), right)


def steady(rng):
    return history(rng, lambda *_: scatter(rng, 0.03), "no change")


def always_flaky(rng):
    rate = rng.uniform(0.5, 0.95)
    return history(rng, lambda *_: rng.random() < rate, "no change")


def two_steps(rng):
    def measure(commit, changed):
        return (1 + 0.1 * changed + 0.1 * (commit >= 25.5)) * scatter(rng, 0.025)

    return history(rng, measure, "more than one change")


def ramp(rng):
    return history(rng, lambda at, _: (1 + at / 300) * scatter(rng, 0.01), "more than one change")


def speedup(rng):
    return history(rng, lambda _, changed: (1 - 0.1 * changed) * scatter(rng, 0.03))


def doubling(rng):
    return history(rng, lambda _, changed: (1 + changed) * scatter(rng, 0.02))


def hiccups(rng):
    def measure(_, changed):
        stall = rng.exponential(0.5) * (rng.random() < 0.1)
        return (1 + 0.1 * changed + stall) * scatter(rng, 0.03)

    return history(rng, measure)


def two_speeds(rng):
    """A quarter of runs are slower, by as much as the change."""
    return history(rng, lambda _, changed: rng.normal(10 + changed + (rng.random() < 0.25), 0.1))


def layout(rng):
    """Each build is a little faster or slower, however often it is run."""
    luck = rng.normal(0, 0.02, 1000)
    return history(rng, lambda commit, changed: rng.normal(1 + 0.12 * changed + luck[commit], 0.01))


def coarse_timer(rng):
    return history(rng, lambda _, changed: round(rng.normal(0.123 + 0.008 * changed, 0.003), 2))


def wandering(rng):
    """The machine's speed drifts from run to run."""
    drift = [0.0]

    def measure(_, changed):
        drift.append(0.9 * drift[-1] + rng.normal(0, 0.013))
        return rng.normal(1 + 0.08 * changed + drift[-1], 0.01)

    return history(rng, measure)


def broken_builds(rng):
    broken = np.repeat(rng.random(250) < 0.2, 4)

    def measure(commit, changed):
        return SKIP if broken[commit] and commit > 3 else (1 + 0.1 * changed) * scatter(rng, 0.02)

    return history(rng, measure)


UNUSUAL = (
    *(bell, bowl, accuracy, at_an_end, two_peaks, cliff, jagged, stalls, loud, unbounded),
    *(crashes, limited, conversion, noiseless),
    *(steady, always_flaky, two_steps, ramp, speedup, hiccups, two_speeds, layout, coarse_timer),
    *(doubling, wandering, broken_builds),
)
