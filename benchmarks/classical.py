"""The classical root finders, each tuned in hindsight, beside one untuned `Seeker`.

A run is a hit when the noise-free response at the answer is within tolerance of the target.
"""

import math
import random
from functools import partial
from statistics import mean

from harness import finish, row

from dialin import Seeker
from dialin.seeking import classical

RUNS, TRIES = 200, 20
TUNINGS = {
    classical.RobbinsMonro: ("gain", [0.03, 0.1, 0.3, 1, 3]),
    classical.RobbinsMonroJoseph: ("width", [0.05, 0.1, 0.2]),
    classical.ProbabilisticBisection: ("accuracy", [0.65, 0.75, 0.85]),
    classical.ThompsonPointLocation: ("cells", [256]),
    classical.HierarchicalSearch: ("depth", [4, 6]),
    classical.SymmetricalHierarchicalSearch: ("depth", [4, 6]),
    # Its default epoch is longer than the whole budget here.
    partial(classical.AdaptiveDarySearch, parts=2, rate=0.85): ("steps", [2, 3, 5]),
    classical.WuLogit: ("max_gain", [1, 2, 4]),
}
PASS_FAIL_ONLY = (classical.RobbinsMonroJoseph, classical.WuLogit)
# A rising response of (setting, root), its target and tolerance, and a measurement of its value.
PROBLEMS = {
    "line": (lambda x, root: 5 * (x - root), 0, 0.05, lambda y, rng: rng.gauss(y, 0.1)),
    "S-curve": (
        lambda x, root: math.tanh(12 * (x - root)),
        0,
        0.1,
        lambda y, rng: rng.gauss(y, 0.2),
    ),
    "growth, relative noise": (
        lambda x, root: math.exp(8 * (x - root)),
        1,
        0.1,
        lambda y, rng: y * rng.lognormvariate(-0.02, 0.2),
    ),
    "line, outliers": (
        lambda x, root: 5 * (x - root),
        0,
        0.05,
        lambda y, rng: rng.gauss(y, 2 if rng.random() < 0.1 else 0.07),
    ),
    "pass/fail at 80%": (
        lambda x, root: 1 / (1 + math.exp(15 * (root - x)) / 4),
        0.8,
        0.12,
        lambda y, rng: rng.random() < y,
    ),
}


def hit_rate(make, answer, problem):
    response, target, tolerance, measure = problem
    hits = 0
    for seed in range(RUNS):
        rng = random.Random(seed)
        root = rng.uniform(0.1, 0.9)
        learner = make(low=0, high=1, target=target, increasing=True, seed=seed)
        for _ in range(TRIES):
            setting = learner.ask()
            learner.tell(setting, measure(response(setting, root), rng))
        hits += abs(response(answer(learner), root) - target) <= tolerance
    return hits / RUNS


def classical_rates(name, problem):
    return {
        getattr(method, "func", method).__name__: max(
            hit_rate(partial(method, **{key: value}), classical.RootFinder.estimate, problem)
            for value in values
        )
        for method, (key, values) in TUNINGS.items()
        if name.startswith("pass/fail") or method not in PASS_FAIL_ONLY
    }


ours, best = [], []
for name, problem in PROBLEMS.items():
    seeker = partial(Seeker, tolerance=problem[2], tries=TRIES)
    rates = classical_rates(name, problem)
    ours.append(hit_rate(seeker, lambda learner: learner.result().setting, problem))
    best.append(max(rates.values()))
    figures = ", ".join(f"{method} {rate:.0%}" for method, rate in rates.items())
    row(f"Hits in {TRIES} tries: {name}", f"Seeker {ours[-1]:.0%}, {figures}")
row(
    "Hits over those problems",
    f"Seeker {mean(ours):.0%}, the best classical method for each {mean(best):.0%}",
    "no fewer",
    mean(ours) >= mean(best),
)
finish()
