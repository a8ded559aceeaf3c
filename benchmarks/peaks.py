"""Peaks beside Optuna's TPE, and changes beside git-bayesect, on the same simulated problems."""

import sys
import time
from pathlib import Path

import numpy as np
import optuna
from git_bayesect import Bisector
from harness import finish, row

import dialin

sys.path.insert(0, str(Path(__file__).parents[1]))
from quality.boards.peaks import PEAKS

SALT, PEAK_RUNS = 901, 25
OUR_TRIES, TPE_TRIES = 10, (10, 20, 40)
COMMITS, MOST_TRIES = 256, 1000
CONFIDENCES = (0.8, 0.9, 0.95, 0.98, 0.99, 0.999)


def tpe_hits(problem, seed):
    """Whether the best trial is a hit after each number of tries. TPE is given the log scale."""
    options = problem.options
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=5)
    study = optuna.create_study(direction=f"{options['target']}imize", sampler=sampler)

    def objective(trial):
        suggest = trial.suggest_int if "integer" in options else trial.suggest_float
        return problem.measure(suggest("x", options["low"], options["high"], log=True))

    hits = []
    for tries in TPE_TRIES:
        study.optimize(objective, n_trials=tries - len(study.trials))
        hits.append(problem.hit(study.best_params["x"]))
    return hits


def peaks():
    cases = [
        (draw, [SALT, run])
        for name, draw in PEAKS.items()
        for run in range(PEAK_RUNS)
        if name != "knee"  # TPE has no such goal.
    ]
    ours, started = [], time.perf_counter()
    for seed, (draw, key) in enumerate(cases):
        problem, budget = (
            draw(np.random.default_rng(key)),
            {"tries": OUR_TRIES, "stop_early": False},
        )
        found = dialin.seek(problem.measure, seed=seed, **problem.options, **budget)
        ours.append(problem.hit(found.setting))
    cost = (time.perf_counter() - started) / len(cases) / OUR_TRIES
    theirs = [tpe_hits(draw(np.random.default_rng(key)), n) for n, (draw, key) in enumerate(cases)]
    rates = dict(zip(TPE_TRIES, np.mean(theirs, axis=0), strict=True))
    figures = ", ".join(f"{rate:.0%} in {tries}" for tries, rate in rates.items())
    row(
        "Peak, runs within 3% of the best",
        f"dialin {np.mean(ours):.0%} in {OUR_TRIES} tries; TPE {figures}",
        "as many in half the tries",
        np.mean(ours) >= rates[2 * OUR_TRIES],
    )
    row("Peak, time a try", f"{1000 * cost:.1f} ms")


def bayesect(is_bad):
    """Yield the answer and the tries of `git bayesect run` at each confidence.

    Its index 0 is the newest commit.
    """
    bisector = Bisector(np.ones(COMMITS))
    for sure in CONFIDENCES:
        while bisector.distribution.max() < sure and bisector.num_total_observations < MOST_TRIES:
            index = bisector.select()
            bisector.record(index, is_bad(COMMITS - 1 - index))
        yield COMMITS - 1 - bisector.distribution.argmax(), bisector.num_total_observations


def figures(runs):
    hits, tries = runs.T
    return f"{np.median(tries):.0f} (mean {tries.mean():.1f}, {hits.mean():.1%} right)"


def changes(what, measure, is_bad, bar, share, runs):
    """The bar is against the lowest confidence at which git-bayesect is right as often."""
    ours, theirs = [], []
    for run in range(runs):
        rng = np.random.default_rng([SALT, run])
        first = rng.integers(1, COMMITS)

        def at(commit, rng=rng, first=first):
            return measure(commit >= first, rng)

        found = dialin.seek(at, values=range(COMMITS), target="change", tries=MOST_TRIES)
        ours.append((found.setting == first, found.tries_used))
        with np.errstate(all="ignore"):
            answers = bayesect(lambda commit, at=at: is_bad(at(commit)))
            theirs.append([(commit == first, tries) for commit, tries in answers])
    ours, theirs = np.array(ours), dict(zip(CONFIDENCES, np.swapaxes(theirs, 0, 1), strict=True))
    as_right = (each for each in theirs.values() if each[:, 0].sum() >= ours[:, 0].sum())
    equal = next(as_right, theirs[CONFIDENCES[-1]])
    row(
        f"Change, median tries: {what}",
        f"dialin {figures(ours)}; git-bayesect {figures(theirs[0.95])}, "
        f"or as often right {figures(equal)}",
        bar,
        np.median(ours[:, 1]) <= share * np.median(equal[:, 1]),
    )


optuna.logging.set_verbosity(optuna.logging.ERROR)
peaks()
changes(
    "10% slower in 3% noise; git-bayesect is told the midway threshold",
    lambda changed, rng: rng.normal(1.1 if changed else 1, 0.03),
    lambda seconds: seconds > 1.05,
    "no more",
    1,
    runs=600,  # Half of its runs take 15 or 16 tries and half take 20 or more, so few mislead.
)
changes(
    "a test that fails in 30% of runs, from 2%",
    lambda changed, rng: rng.random() > (0.3 if changed else 0.02),
    lambda passed: not passed,
    "half",
    0.5,
    runs=240,
)
finish()
