"""Is `seek` right when it says that it is sure, on responses as real systems give them?

An answer is good if it meets the limits on average and is within 10% of the edge, or rightly says
that nothing meets them. The cost is tries, or seconds in the timed rows. The rival is bisection
with the repeats and the margin that suit the row best, told the direction. In the exact rows it is
plain bisection or brentq, and good means the very edge.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any
from unittest import mock

import numpy as np
from scipy import optimize, stats

import dialin
from dialin.seeking import TOO_FAR, policy, prior
from quality.bars import WRONG, at_least, at_most, means

Rng = np.random.Generator


@dataclass
class Problem:
    options: dict[str, Any]  # For `dialin.seek`.
    measure: Callable[..., Any]
    margin: Callable[[Any], float]  # Of one outcome: at least 0 where the limits hold.
    safe: Callable[[float], bool]
    edge: float | None
    slack: float = 0.1
    cost: float = field(default=0.0, init=False)

    def run(self, setting: float, *effort: float) -> Any:
        self.cost += effort[0] if effort else 1
        return self.measure(setting, *effort)

    def good(self, setting: float | None) -> bool:
        if self.edge is None or setting is None:
            return self.edge is None and setting is None
        return self.safe(setting) and abs(setting - self.edge) <= self.slack * self.edge


def scatter(rng: Rng, sd: float) -> float:
    return rng.lognormal(-sd * sd / 2, sd)


def queue(
    rng: Rng,
    noise: float | None = None,
    slow: Callable[[], float] = lambda: 1,
    mean_slow: float = 1,
) -> Problem:
    capacity, idle, limit = rng.uniform(300, 3000), rng.uniform(0.08, 0.3), 10 ** rng.uniform(-2, 3)
    sd = rng.uniform(0.03, 0.15) if noise is None else noise

    def mean(rate: float) -> float:
        return limit * min(idle / max(1 - rate / capacity, 1e-9), 40)

    edge = capacity * (1 - idle * mean_slow)
    return Problem(
        {"low": 10, "high": 5000, "limits": f"<= {limit}"},
        lambda rate: mean(rate) * scatter(rng, sd) * slow(),
        lambda outcome: limit - outcome,
        lambda rate: rate <= edge,
        edge,
    )


def noisy_queue(rng: Rng) -> Problem:
    return queue(rng, noise=rng.uniform(0.25, 0.5))


def slow_runs(rng: Rng) -> Problem:
    """A share of all runs is slow, and that is part of the average."""
    share, factor = rng.uniform(0.15, 0.3), rng.uniform(1.6, 2.5)
    return queue(rng, 0.05, lambda: factor if rng.random() < share else 1, 1 + share * (factor - 1))


def one_stall(rng: Rng) -> Problem:
    """One early run stalls, once, for reasons of its own."""
    count, stalled = itertools.count(), rng.integers(4)
    return queue(rng, slow=lambda: 8 if next(count) == stalled else 1)


def loss(rng: Rng, timed: bool = False) -> Problem:
    """Packets lost, as k of n. Capacity varies between runs, and a buffer flatters short ones."""
    capacity, wobble, full = rng.uniform(2e6, 12e6), rng.uniform(0.005, 0.02), 10

    def measure(rate: float, seconds: float = full) -> tuple[int, int]:
        served = capacity * (
            1 + wobble * math.sqrt(full / seconds) * rng.normal() + 0.05 * (1 / seconds - 1 / full)
        )
        return int(max(0, rate - served) * seconds), max(1, int(rate * seconds))

    def mean(rate: float) -> float:
        z = (rate / capacity - 1) / wobble
        return capacity * wobble * (stats.norm.pdf(z) + z * stats.norm.cdf(z)) / rate

    edge = optimize.brentq(lambda rate: mean(rate) - 0.005, 0.8 * capacity, 1.2 * capacity)
    options = {"low": 1e4, "high": 2e7, "limits": "<= 0.5%"} | (
        {"effort": (1, full), "tries": 60} if timed else {}
    )
    return Problem(
        options, measure, lambda lost: 0.005 - lost[0] / lost[1], lambda rate: rate <= edge, edge
    )


def flaky(rng: Rng) -> Problem:
    """Runs never crash below some load, and always do well above it."""
    start = rng.uniform(150, 600)
    width = start * rng.uniform(0.05, 0.5)
    edge = start + 0.2 * width
    options = {"low": 1, "high": 1000, "limits": ">= 80%", "tries": 100}
    return Problem(
        options,
        lambda x: bool(rng.random() >= (x - start) / width),
        lambda ok: ok - 0.8,
        lambda x: x <= edge,
        edge,
    )


def throughput(rng: Rng) -> Callable[[float], float]:
    """The universal scalability law: it rises, peaks and falls."""
    contention, peak = rng.uniform(0.01, 0.08), rng.uniform(15, 70)
    return lambda n: (
        1000 * n / (1 + contention * (n - 1) + (1 - contention) / peak**2 * n * (n - 1))
    )


def window(rng: Rng) -> Problem:
    """The fewest workers for a throughput that too many workers miss as well."""
    mean, workers = throughput(rng), np.arange(1, 257)
    floor = rng.uniform(0.6, 0.85) * mean(workers).max()
    options = {"low": 1, "high": 256, "integer": True, "limits": f">= {floor}", "find": "lowest"}
    edge = int(workers[mean(workers) >= floor][0])
    return Problem(
        options,
        lambda n: mean(n) * scatter(rng, 0.02),
        lambda y: y - floor,
        lambda n: mean(n) >= floor,
        edge,
        0.2,
    )


def two_limits(rng: Rng) -> Problem:
    """The most clients under a latency ceiling, with a goodput floor that does not bind."""
    mean, clients = throughput(rng), np.arange(1, 257)
    best = clients[mean(clients).argmax()]
    edge = int(best * rng.uniform(0.8, 1.5))
    ceiling, floor = (edge + 0.5) / mean(edge + 0.5), 0.7 * mean(best)
    return Problem(
        {
            "low": 1,
            "high": 256,
            "integer": True,
            "limits": [f"latency <= {ceiling}", f"goodput >= {floor}"],
        },
        lambda n: {
            "latency": n / mean(n) * scatter(rng, 0.03),
            "goodput": mean(n) * scatter(rng, 0.02),
        },
        lambda outcome: ceiling - outcome["latency"],
        lambda n: n <= edge and mean(n) >= floor,
        edge,
    )


def power(rng: Rng) -> Problem:
    """The smallest sample with 80% power, from simulated trials."""
    effect = rng.uniform(0.15, 0.7)
    edge = math.ceil(2 * ((1.96 + stats.norm.ppf(0.8)) / effect) ** 2)

    def measure(n: int) -> tuple[int, int]:
        return int(rng.binomial(500, stats.norm.cdf(effect * math.sqrt(n / 2) - 1.96))), 500

    options = {"low": 2, "high": 5000, "integer": True, "limits": ">= 80%", "find": "lowest"}
    return Problem(
        options, measure, lambda hits: hits[0] / hits[1] - 0.8, lambda n: n >= edge, edge
    )


def out_of_reach(rng: Rng) -> Problem:
    top, rate = rng.uniform(0.0, 0.6), rng.uniform(-4, 4)
    options = {"low": 2, "high": 5000, "integer": True, "limits": ">= 80%", "find": "lowest"}
    return Problem(
        options,
        lambda n: (int(rng.binomial(200, top / (1 + math.exp(-rate * (n / 2500 - 1))))), 200),
        lambda hits: hits[0] / hits[1] - 0.8,
        lambda n: False,
        None,
    )


def no_upper_bound(rng: Rng) -> Problem:
    p, scale = queue(rng), 10 ** rng.uniform(-1, 3)
    edge = p.edge * scale
    return Problem(
        {"low": 1, "limits": p.options["limits"]},
        lambda x: p.measure(x / scale),
        p.margin,
        lambda x: x <= edge,
        edge,
    )


def exact_size(rng: Rng, **hint: Any) -> Problem:
    """The size of an encoded file by quality."""
    top = int(rng.choice([51, 100, 255]))
    curve = rng.uniform(1, 6)
    sizes = 1000 * np.cumsum(
        np.exp(curve * np.arange(top + 1) / top) * rng.uniform(0.7, 1.3, top + 1)
    )
    edge = int(rng.integers(top // 10, top - 2))
    limit = rng.uniform(sizes[edge], sizes[edge + 1])
    options = {"low": 1, "high": top, "integer": True, "limits": f"<= {limit}", **hint}
    return Problem(
        options, lambda q: float(sizes[round(q)]), lambda y: limit - y, lambda q: q <= edge, edge, 0
    )


def exact_crash(rng: Rng) -> Problem:
    edge = int(rng.integers(20, 4000))
    options = {"low": 1, "high": 4096, "integer": True, "limits": ">= 100%", "exact": True}
    return Problem(options, lambda n: n <= edge, lambda ok: ok - 0.5, lambda n: n <= edge, edge, 0)


def exact_target(rng: Rng) -> Problem:
    root, rate, bend = (
        rng.uniform(0.1, 0.9),
        rng.uniform(1, 6) * rng.choice([-1, 1]),
        rng.uniform(0, 0.5),
    )

    def mean(x: float) -> float:
        return 100 * math.exp(rate * (x - root)) * (1 + bend * math.tanh(rate * (x - root)))

    options = {"low": 0, "high": 1, "target": 100, "tolerance": 0.1, "exact": True}
    return Problem(options, mean, lambda y: y - 100, lambda x: abs(mean(x) - 100) <= 0.1, root, 1)


@dataclass
class Row:
    draw: Callable[[Rng], Problem]
    allowed: float = math.inf  # The most cost, as a multiple of the rival's.
    exact: bool = False
    most: float = math.inf  # The most cost, in tries or seconds.


ROWS = {
    "queue": Row(queue, most=18),
    "noisy_queue": Row(noisy_queue),
    "slow_runs": Row(slow_runs),
    "one_stall": Row(one_stall, most=21),
    "loss": Row(loss, most=20),
    "flaky": Row(flaky),
    "window": Row(window),
    "two_limits": Row(two_limits),
    "power": Row(power),
    "out_of_reach": Row(out_of_reach, most=15),
    "no_upper_bound": Row(no_upper_bound, most=24),
    "timed_loss": Row(lambda rng: loss(rng, timed=True), most=40),
    "exact_untold": Row(exact_size, allowed=1.1, exact=True),
    "exact_size": Row(lambda rng: exact_size(rng, exact=True), allowed=0.75, exact=True),
    "exact_crash": Row(exact_crash, allowed=1.05, exact=True),
    "exact_target": Row(exact_target, allowed=0.8, exact=True),
}


def bisect(p: Problem, repeats: int, caution: float, exact: bool = False) -> float | None:
    """Halve on a log scale; without an upper bound, or from below, double first."""
    options = p.options
    lowest, whole = options.get("find") == "lowest", options.get("integer", False)
    short = options.get("effort", ())[:1]
    budget = options.get("tries", 30) // repeats

    def holds(x: float) -> bool:
        return bool(np.mean([p.margin(p.run(x, *short)) for _ in range(repeats)]) >= 0)

    low, high = options["low"], options.get("high")
    if high is None or lowest:
        top, high = high or math.inf, low
        while holds(high) != lowest:
            if high >= top:
                return None
            low, high, budget = high, min(4 * high, top), budget - 1
    if exact:
        low, high = low - 1, high + 1
    for _ in range(max(budget, 0)):
        middle = (low + high) // 2 if exact else math.sqrt(low * high)
        middle = round(middle) if whole else middle
        if middle in (low, high) or (not exact and high < 1.02 * low):
            break
        low, high = (middle, high) if holds(middle) != lowest else (low, middle)
    answer = high * (1 + caution) if lowest else low * (1 - caution)
    if short:  # Confirm at full length, stepping down until it holds.
        while p.margin(p.run(answer, options["effort"][1])) < 0:
            answer *= 0.98
    return round(answer) if whole else answer


def brent(p: Problem) -> float:
    def error(x: float) -> float:
        miss = p.margin(p.run(x))
        return 0.0 if abs(miss) <= p.options["tolerance"] else miss

    return optimize.brentq(error, p.options["low"], p.options["high"])


def ceiling(options, mean, measure, level, edge, slack=0.1) -> Problem:
    """A limit from above on a mean that is known at every setting."""

    def margin(outcome):
        return -1 if outcome == TOO_FAR else level - outcome

    options = options | {"limits": f"<= {level}"}
    return Problem(options, measure, margin, lambda x: mean(x) <= level, edge, slack)


def power_law(rng: Rng, reading: Callable[[float], float], level: float = 100, **more) -> Problem:
    edge, exponent = 10 ** rng.uniform(1.3, 3.7), rng.uniform(1.5, 4)

    def mean(x: float) -> float:
        return level * (0.2 + 0.8 * (x / edge) ** exponent)

    options = {"low": 5, "high": 10_000} | more
    return ceiling(options, mean, lambda x: reading(mean(x)), level, edge)


def heavy_tails(rng: Rng) -> Problem:
    """Noise with a Pareto tail, as a p99 has."""
    return power_law(rng, lambda mean: mean * (0.8 + 0.2 * 2 * rng.pareto(3)))


def pauses(rng: Rng) -> Problem:
    """One run in eight meets a long pause."""
    return power_law(
        rng, lambda mean: mean * scatter(rng, 0.05) * (4 if rng.random() < 1 / 8 else 1) / 1.375
    )


def rounded(rng: Rng) -> Problem:
    """Whole milliseconds, so that a noisy repeat is often the same number."""
    return power_law(rng, lambda mean: round(mean * scatter(rng, 0.06)), level=20.5)


def crashes(rng: Rng) -> Problem:
    """Latency never binds: memory runs out first."""
    edge = rng.uniform(200, 4000)

    def measure(x: float):
        return TOO_FAR if x > edge else (20 + x / 200) * scatter(rng, 0.1)

    options = {"low": 10, "high": 5000}
    return ceiling(options, lambda x: math.inf if x > edge else 0, measure, 200, edge)


def cache_cliff(rng: Rng) -> Problem:
    edge, step = 2 ** rng.uniform(6, 15), rng.uniform(1.5, 4)

    def mean(x: float) -> float:
        return x**0.05 / edge**0.05 * (step if x > edge else 1)

    options = {"low": 8, "high": 65536, "log": True}
    return ceiling(options, mean, lambda x: mean(x) * scatter(rng, 0.08), step**0.5, edge)


def decibels(rng: Rng) -> Problem:
    """The fewest taps for a noise floor, which is negative and falls."""
    edge, sd = rng.uniform(20, 400), rng.uniform(0.1, 0.6)

    def mean(x: float) -> float:
        return -60 - 30 * math.log10(x / edge)

    options = {"low": 4, "high": 512, "find": "lowest"}
    return ceiling(options, mean, lambda x: mean(x) + sd * rng.normal(), -60, edge)


def dip(rng: Rng) -> Problem:
    """The limit holds at first, is broken, and later comes close again without holding."""
    edge = rng.uniform(10, 30)

    def mean(x: float) -> float:
        return np.interp(x, [1, edge, edge + 8, 60, 70, 100], [70, 100, 160, 150, 108, 200])

    return ceiling({"low": 1, "high": 100}, mean, lambda x: mean(x) * scatter(rng, 0.02), 100, edge)


def stretches(rng: Rng) -> Problem:
    """The limit holds, is broken, and holds again over a third of the range or more."""
    first, start = rng.uniform(10, 25), rng.uniform(45, 60)
    edge = start + rng.uniform(30, 38)
    knots = [1, first, first + 8, start - 8, start, start + 8, edge - 8, edge, 110]

    def mean(x: float) -> float:
        return np.interp(x, knots, [30, 100, 170, 170, 100, 60, 60, 100, 160 + 100 - edge])

    return ceiling({"low": 1, "high": 100}, mean, lambda x: mean(x) * scatter(rng, 0.03), 100, edge)


def onset(rng: Rng) -> Problem:
    """No failure is allowed, and they start gradually. Under 1 in 20 counts as none."""
    start = rng.uniform(150, 600)
    width = start * 10 ** rng.uniform(-1, 0.2)
    edge = start + 0.05 * width

    def measure(x: float) -> bool:
        return bool(rng.random() >= (x - start) / width)

    options = {"low": 1, "high": 1000, "limits": ">= 100%", "tries": 60}
    return Problem(options, measure, lambda ok: ok - 0.99, lambda x: x <= edge, edge, 0.2)


def bursts(rng: Rng) -> Problem:
    """Errors in 2,000 requests, at a rate that differs several times over between runs."""
    edge, exponent = rng.uniform(200, 4000), rng.uniform(5, 15)

    def measure(x: float) -> tuple[int, int]:
        rate = 0.01 * min(x / edge, 3) ** exponent * scatter(rng, 0.7)
        return int(rng.binomial(2000, min(rate, 1))), 2000

    options = {"low": 10, "high": 5000, "limits": "<= 1%"}
    return Problem(options, measure, lambda k: 0.01 - k[0] / k[1], lambda x: x <= edge, edge)


def always_flaky(rng: Rng) -> Problem:
    """A few runs fail at any load, and most do past a cliff."""
    edge = rng.uniform(100, 900)

    def measure(x: float) -> bool:
        return bool(rng.random() > (0.04 if x <= edge else 0.85))

    options = {"low": 1, "high": 1000, "limits": ">= 80%", "tries": 60}
    return Problem(options, measure, lambda ok: ok - 0.8, lambda x: x <= edge, edge)


def timed_queue(rng: Rng) -> Problem:
    """A short run ends before the queue has built up."""
    p, gain = queue(rng, noise=0.04), rng.uniform(0.03, 0.15)

    def measure(rate: float, seconds: float = 60) -> float:
        shortfall = (60 / seconds - 1) / 11
        return p.measure(rate / (1 + gain * shortfall)) * scatter(rng, 0.13 * math.sqrt(shortfall))

    return Problem(
        p.options | {"effort": (5, 60), "budget": 600}, measure, p.margin, p.safe, p.edge
    )


def exact_cliff(rng: Rng) -> Problem:
    """Interpolation misleads: a gentle rise, and then a jump."""
    edge = int(rng.integers(20, 4000))

    def mean(n: int) -> float:
        return 30 + n / 200 + 400 * (n > edge)

    return ceiling(
        {"low": 1, "high": 4096, "integer": True, "exact": True}, mean, mean, 100, edge, 0
    )


def exact_window(rng: Rng) -> Problem:
    mean, workers = throughput(rng), np.arange(1, 257)
    floor = rng.uniform(0.7, 0.97) * mean(workers).max()
    options = {"low": 1, "high": 256, "integer": True, "limits": f">= {floor}", "exact": True}
    edge = int(workers[mean(workers) >= floor][-1])
    return Problem(options, mean, lambda y: y - floor, lambda n: mean(n) >= floor, edge, 0)


NOISY = heavy_tails, pauses, rounded, crashes, cache_cliff, decibels, dip, bursts, always_flaky
OWN_ROWS = {draw.__name__: Row(draw) for draw in (*NOISY, stretches, onset, timed_queue)} | {
    "exact_cliff": Row(exact_cliff, allowed=1.3, exact=True),
    "exact_window": Row(exact_window, allowed=1.3, exact=True),
}
RUNS = 200


def without(**change):
    laws = {name: replace(getattr(prior, name), **change) for name in ("LIMIT", "RATE_LIMIT")}
    return lambda: mock.patch.multiple(prior, **laws)


PARTS = {
    "slow_runs": without(slow=0.0),
    "stalls": without(stalls=0.0),
    "turns": without(turns=0.0),
    "jumps": without(jumps=0.0),
    "side_only": without(side_only=0.0),
    "endgame": lambda: mock.patch.object(policy, "ENDGAME", 0),
}


def rivals(row: Row) -> list[Callable[[Problem], float | None]]:
    if row.exact:
        return [lambda p: brent(p) if "target" in p.options else bisect(p, 1, 0, exact=True)]
    tunings = itertools.product((1, 2, 3, 8), (0, 0.02, 0.04, 0.06))
    return [lambda p, tuning=tuning: bisect(p, *tuning) for tuning in tunings]


def run(row, salt, index):
    def problem():
        return row.draw(np.random.default_rng([salt, index]))

    tuned = [((p := problem()).good(rival(p)), p.cost) for rival in rivals(row)]
    p = problem()
    result = dialin.seek(p.run, seed=index, **p.options)
    landed, gave_up = result.verdict == "landed", result.verdict == "out of reach"
    return {
        WRONG: (landed and not p.safe(result.setting)) or (gave_up and p.edge is not None),
        "good": p.good(None if gave_up else result.setting),
        "sure": landed or gave_up,
        "cost": p.cost,
        "rivals": tuned,
    }


def score(row, runs):
    good, cost = max(runs["rivals"].mean(axis=0), key=lambda tuned: tuned[0] - tuned[1] / 1000)
    ours = {key: runs[key].mean() for key in (WRONG, "sure", "good", "cost")}
    return ours | {"rival good": good, "rival cost": cost}


def bars(table):
    for name, found in table.items():
        row = (ROWS | OWN_ROWS)[name]
        slack = 0.02 if row.exact else 0.15
        yield at_most(WRONG, found[WRONG], 0.1, name)
        yield at_least("good", found["good"], found["rival good"] - slack, name)
        yield at_most("cost", found["cost"], min(row.allowed * found["rival cost"], row.most), name)
    if mean := means(table, ROWS):
        yield at_most(WRONG, mean[WRONG], 0.05)
        yield at_least("good", mean["good"], mean["rival good"])
        yield at_least("sure", mean["sure"], 0.75)
