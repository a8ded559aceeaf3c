"""Does `seek` find a peak, a knee or a change, in few tries and with a true confidence?

A peak is hit by a setting within tolerance of the best; a knee must also be at most 1.5 times the
lowest such setting. The seeker and the rival spend 10 tries. The rival is the best for the row of
an even sweep with smoothing and a Gaussian process with expected improvement, on a plain or a log
scale. A change is hit by the very first value after it. There the rival is Bayesian bisection
that is told both levels and the noise, so it is near the limit. Both stop at 95%.

The unusual rows have no rival. They stop when sure, and must seldom be sure and wrong.
"""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any
from unittest import mock

import numpy as np
from scipy import stats

import dialin
from dialin.seeking.changes import model as steps
from dialin.seeking.peaks import model as curves
from quality.bars import WRONG, at_least, at_most, means
from quality.boards.limits import scatter, throughput
from quality.boards.peaks_unusual import UNUSUAL, Problem

Rng = np.random.Generator
TRIES = 10


@dataclass
class Peak:
    options: dict[str, Any]
    mean: Callable[[Any], Any]
    noise: float
    rng: Rng

    @property
    def sign(self) -> int:
        return 1 if self.options["target"] == "max" else -1

    def measure(self, setting: float) -> float:
        return float(self.mean(setting) * scatter(self.rng, self.noise))

    def hit(self, setting: float) -> bool:
        settings = np.geomspace(self.options["low"], self.options["high"], 4000)
        values = self.sign * self.mean(settings)
        enough = values.max() - 0.03 * abs(values.max())
        lean = "find" not in self.options or setting <= 1.5 * settings[values >= enough][0]
        return bool(self.sign * self.mean(setting) >= enough and lean)


def peak(rng: Rng) -> Peak:
    options = {"low": 1, "high": 1024, "integer": True, "target": "max", "tolerance": "3%"}
    return Peak(options, throughput(rng), rng.uniform(0.02, 0.06), rng)


def collapse(rng: Rng) -> Peak:
    """Goodput follows the load, and then falls away."""
    capacity, sharp = 10 ** rng.uniform(2, 3.6), rng.uniform(4, 15)
    options = {"low": 10, "high": 10000, "target": "max", "tolerance": "3%"}
    return Peak(
        options,
        lambda x: x / (1 + (x / capacity) ** sharp) + 0.05 * capacity,
        rng.uniform(0.02, 0.05),
        rng,
    )


def knee(rng: Rng) -> Peak:
    """Throughput levels off: the fewest clients that get nearly all of it."""
    corner, sharp = rng.uniform(8, 200), rng.uniform(3, 10)
    options = {
        "low": 1,
        "high": 1024,
        "integer": True,
        "target": "max",
        "tolerance": "3%",
        "find": "lowest",
    }
    return Peak(
        options,
        lambda n: 50 * n / (1 + (n / corner) ** sharp) ** (1 / sharp),
        rng.uniform(0.005, 0.02),
        rng,
    )


def valley(rng: Rng) -> Peak:
    """Run time by block size: overhead on one side, cache misses on the other."""
    best, left, right = 2 ** rng.uniform(4, 14), rng.uniform(0.7, 1.2), rng.uniform(0.4, 2)
    options = {"low": 2, "high": 65536, "target": "min", "tolerance": "3%"}
    return Peak(
        options,
        lambda x: 1 + right * (best / x) ** left + left * (x / best) ** right,
        rng.uniform(0.02, 0.06),
        rng,
    )


def revenue(rng: Rng) -> Peak:
    reference, spread = rng.uniform(15, 70), rng.uniform(0.08, 0.25)
    options = {"low": 5, "high": 100, "target": "max", "tolerance": "3%"}
    return Peak(
        options,
        lambda x: x / (1 + np.exp((x / reference - 1) / spread)) + 0.01,
        rng.uniform(0.03, 0.08),
        rng,
    )


def surrogate(p: Peak, logs: bool, length: float, sweep: bool) -> float:
    """Fit a Matern process to log outcomes; sweep evenly, or follow expected improvement."""
    places = np.linspace(0, 1, 201)
    settings = (np.geomspace if logs else np.linspace)(
        p.options["low"], p.options["high"], len(places)
    )
    distance = math.sqrt(5) * abs(places[:, None] - places) / length
    kernel = (1 + distance + distance**2 / 3) * np.exp(-distance)
    tried = list(np.linspace(0, 200, TRIES if sweep else 4).astype(int))
    seen = [p.sign * math.log(p.measure(settings[place])) for place in tried]
    while True:
        centre, size = np.mean(seen), np.std(seen) + 1e-9
        weights = np.linalg.solve(
            kernel[np.ix_(tried, tried)] + (p.noise / size) ** 2 * np.eye(len(tried)), kernel[tried]
        )
        mean = centre + (seen - centre) @ weights
        if len(tried) == TRIES:
            return float(
                settings[np.argmax(mean >= mean.max() - (0.02 if "find" in p.options else 0))]
            )
        sd = size * np.sqrt(np.maximum(1 - (kernel[tried] * weights).sum(axis=0), 1e-12))
        z = (mean - mean[tried].max()) / sd
        tried.append(int(np.argmax(sd * (z * stats.norm.cdf(z) + stats.norm.pdf(z)))))
        seen.append(p.sign * math.log(p.measure(settings[tried[-1]])))


@dataclass
class Change:
    values: int
    first: int
    laws: tuple[Any, Any]  # Frozen SciPy distributions, before and after.
    rng: Rng

    @property
    def options(self) -> dict[str, Any]:
        return {
            "values": [f"commit {i}" for i in range(self.values)],
            "target": "change",
            "tries": 300,
        }

    def measure(self, value: str) -> Any:
        outcome = self.laws[int(value.split()[1]) >= self.first].rvs(random_state=self.rng)
        return bool(outcome) if hasattr(self.laws[0], "pmf") else float(outcome)

    def hit(self, value: str) -> bool:
        return value == f"commit {self.first}"


def slowdown(rng: Rng) -> Change:
    time, step, values = (
        10 ** rng.uniform(-2, 2),
        rng.uniform(0.05, 0.2),
        int(rng.integers(50, 1000)),
    )
    sd = time * step / rng.uniform(1.5, 4)
    return Change(
        values,
        int(rng.integers(1, values)),
        (stats.norm(time, sd), stats.norm(time * (1 + step), sd)),
        rng,
    )


def flakiness(rng: Rng) -> Change:
    values, laws = (
        int(rng.integers(50, 1000)),
        (stats.bernoulli(rng.uniform(0.95, 1)), stats.bernoulli(rng.uniform(0.2, 0.6))),
    )
    return Change(values, int(rng.integers(1, values)), laws, rng)


def told_bisection(p: Change) -> tuple[bool, int]:
    chances, tries = np.append(0, np.ones(p.values - 1)) / (p.values - 1), 0
    while chances.max() < 0.95 and tries < 300:
        place = int(abs(chances.cumsum()[:-1] - 0.5).argmin())
        outcome, tries = p.measure(f"commit {place}"), tries + 1
        before, after = (getattr(law, "pmf", None) or law.pdf for law in p.laws)
        chances *= np.where(np.arange(p.values) <= place, after(outcome), before(outcome))
        chances /= chances.sum()
    return chances.argmax() == p.first, tries


PEAKS = {row.__name__: row for row in (peak, collapse, knee, valley, revenue)}
ROWS = PEAKS | {row.__name__: row for row in (slowdown, flakiness)}
OWN_ROWS = {row.__name__: row for row in UNUSUAL}
RUNS = 200


def without(model, **changes):
    return lambda: mock.patch.object(model, "PRIOR", replace(model.PRIOR, **changes))


PARTS = {
    "second-peak": without(curves, second_peak=(0, 0)),
    "cliff": without(curves, cliff=0),
    "jaggedness": without(curves, jaggedness=1e-9),
    "misfit": without(curves, misfit=1e-9),
    "wild-readings": without(curves, strays=0),
    "unusual-noise": without(steps, noises=steps.PRIOR.noises[:1]),
}


def run(draw, salt, index):
    def problem():
        return draw(np.random.default_rng([salt, index]))

    if isinstance(p := problem(), Problem):
        result = dialin.seek(p.measure, seed=index, **p.options)
        return figures(result, p.right(result)) | {"rivals": [(np.nan, np.nan)]}
    if isinstance(p, Change):
        tuned, budget = [told_bisection(problem())], {}
    else:
        tunings = itertools.product((False, True), (0.1, 0.25, 0.6), (False, True))
        tuned = [((p := problem()).hit(surrogate(p, *tuning)), TRIES) for tuning in tunings]
        budget = {"tries": TRIES, "stop_early": False}
    p = problem()
    result = dialin.seek(p.measure, seed=index, **p.options, **budget)
    return figures(result, p.hit(result.setting)) | {"rivals": tuned}


def figures(result, hit):
    sure = result.verdict != "needs more tries"
    ours = {"hits": hit, "claimed": result.confidence, "sure": sure, "tries": result.tries_used}
    return {WRONG: sure and not hit} | ours


def score(draw, runs):
    hits, tries = max(map(tuple, runs["rivals"].mean(axis=0)))
    ours = {key: runs[key].mean() for key in (WRONG, "hits", "claimed", "sure", "tries")}
    return ours | {"rival hits": hits, "rival tries": tries}


def bars(table):
    for name, row in table.items():
        if name in OWN_ROWS:
            yield at_most(WRONG, row[WRONG], 0.08, name)
            continue
        yield at_most("claimed", row["claimed"], row["hits"] + 0.05, name)
        if name in PEAKS:
            yield at_least("hits", row["hits"], row["rival hits"] - 0.03, name)
        else:
            yield at_least("hits", row["hits"], 0.92, name)
            yield at_most("tries", row["tries"], 1.9 * row["rival tries"], name)
    if mean := means(table, PEAKS):
        yield at_most("peaks missed", 1 - mean["hits"], 0.7 * (1 - mean["rival hits"]))
