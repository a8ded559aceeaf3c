"""`Tracker` beside a PI loop and Holt-Winters, both told the gain and tuned in hindsight.

python benchmarks/track.py [STEPS]
"""

import itertools
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import finish, row, seconds

import dialin
from dialin.tables import read_series, write_table
from dialin.tracking.trial import try_on

FOOTFALL = Path(__file__).parents[1] / "examples" / "footfall.csv"
RANDOM = np.random.default_rng(0)


def holt_winters(series, period, missed):
    """Return the fewest misses of seasonal feed-forward, over a grid of rates."""
    rates = itertools.product((0.02, 0.1, 0.4, 0.8, 0.95), (0.1, 0.3, 0.9))
    level_rate, season_rate = np.array(list(rates)).T
    level, season = np.full(len(level_rate), series[0]), np.zeros((period, len(level_rate)))
    errors = []
    for step, value in enumerate(series):
        errors.append(value - level - season[step % period])
        level += level_rate * errors[-1]
        season[step % period] += season_rate * (1 - level_rate) * errors[-1]
    return missed(np.array(errors[len(series) // 10 :])).mean(axis=0).min()


def cyclic_problems():
    """Yield each problem's name, readings, period, tolerance and whether it is multiplicative."""
    steps = np.arange(3000)
    drift = RANDOM.normal(0, 0.05, len(steps)).cumsum() + RANDOM.normal(0, 0.4, len(steps))
    yield "pattern of 31", np.resize(RANDOM.normal(0, 2, 31), len(steps)) + drift, 31, 1, False
    yield "two waves", 6 * np.sin(steps / 1.7) + 4 * np.sin(steps / 4.3) + drift, 107, 1, False
    yield "rush hour", 8 * np.isin(steps % 24, (7, 8, 17, 18)) + drift, 24, 1, False
    footfall = read_series(FOOTFALL)
    for name, counts in zip(footfall.names, footfall.values.T, strict=True):
        yield name, counts + 10, 168, "25%", True


def cycles():
    results = []
    for name, readings, period, tolerance, ratio in cyclic_problems():
        trial = try_on({name: readings}, multiplicative=ratio, tolerance=tolerance, seed=0)
        if ratio:
            seasonal = holt_winters(np.log(readings), period, lambda e: abs(np.expm1(e)) > 0.25)
        else:
            seasonal = holt_winters(readings, period, lambda e: abs(e) > 1)
        results.append((trial.misses["tracker"], trial.misses["pi_loop"], seasonal))
        row(f"Misses, {name}", "{:.3f}; PI {:.3f}; Holt-Winters {:.3f}".format(*results[-1]))
    ours, pi, seasonal = np.mean(results, axis=0)
    figures = f"{ours:.3f}; PI {pi:.3f}; Holt-Winters {seasonal:.3f}"
    row("Misses, mean", figures, "0.4 of PI; under Holt-Winters", ours <= min(0.4 * pi, seasonal))


def random_walks():
    walks = RANDOM.normal(size=(4, 3000)).cumsum(axis=1)
    for tolerance in (1, 2):
        trials = [try_on({"walk": walk}, tolerance=tolerance, seed=0).misses for walk in walks]
        ours, pi = (np.mean([trial[name] for trial in trials]) for name in ("tracker", "pi_loop"))
        what = f"Misses, random walk, band of {tolerance} sd"
        row(what, f"{ours:.3f}; PI {pi:.3f}", "within a tenth of PI", ours <= 1.1 * pi)


def run(disturbances, gains, **arguments):
    """Return each step's outcome, and the CPU time at its end."""
    tracker = dialin.Tracker(
        **{"low": -300, "high": 300, "target": 0} | arguments, tolerance=3, seed=0
    )
    record = []
    for step, (disturbance, gain) in enumerate(zip(disturbances.tolist(), gains, strict=False)):
        setting = tracker.ask(at=step)
        tracker.tell(setting, outcome := disturbance + gain * setting, at=step)
        record.append((outcome, time.process_time()))
    return np.array(record).T


def daily(steps):
    return 20 + 15 * np.sin(np.arange(steps) * np.pi / 12) + RANDOM.normal(0, 0.7, steps)


def upsets():
    steps = np.arange(700)
    after, ones = steps >= 600, np.ones(len(steps))
    cases = {
        "a jump of 13 tolerances": (40 * after, ones, 6),
        "200 steps out of reach": (400 * ((steps >= 400) & ~after), ones, 6),
        "the gain grows fourfold": (0, np.where(after, 4, 1), 6),
        "the gain falls to a quarter": (0, np.where(after, 0.25, 1), 15),
    }
    for name, (shift, gains, bar) in cases.items():
        counts = [np.sum(abs(run(daily(700) + shift, gains)[0][after]) > 3) for _ in range(15)]
        misses = np.median(counts)
        row(f"Misses in 100 steps after {name}", f"{misses:.0f}", f"at most {bar}", misses <= bar)


def speed(steps):
    positive = {"low": 1, "high": 300, "target": 100}  # The slowest case: all four forms compete.
    *young, clock = (
        run(daily(length), itertools.repeat(1), max_period=200, **positive)[1]
        for length in [5001] * 5 + [steps]
    )
    for first in (1000, 5000):
        cost = np.mean([each[first] - each[0] for each in young]) / first * 1e6
        row(f"Ask and tell, first {first:,} steps", f"{cost:.0f} µs", "at most 200 µs", cost <= 200)
    tenths = np.diff(clock[np.linspace(0, steps - 1, 11).astype(int)]) / (steps / 10) * 1e6
    figures = f"{tenths[0]:.0f} µs in the first tenth, {tenths[-1]:.0f} µs in the last"
    row(f"Ask and tell, {steps:,} steps", figures, "at most 200 µs", tenths.max() <= 200)
    limited = daily(5000)
    run(limited[:100], itertools.repeat(1), max_step=5)  # Compiles the look-ahead.
    cost = seconds(lambda: run(limited, itertools.repeat(1), max_step=5), repeats=1) / len(limited)
    row("Ask and tell with look-ahead, first 5,000 steps", f"{cost * 1e6:.0f} µs")


def autoscaling():
    """Replicas that take a step to start, under a limit, beside the usual autoscaler's rule."""
    footfall = read_series(FOOTFALL)
    plant = {"multiplicative": True, "gain": -1, "delay": 1, "integer": True}
    for name, counts in zip(footfall.names, footfall.values.T, strict=True):
        trial = try_on({name: 800 + 1600 * counts / counts.mean()}, **plant, limits="<= 80", seed=0)
        names = {"tracker": "", "usual_rule": "usual rule ", "pi_loop": "PI "}
        figures = (
            f"{label}{trial.misses[n]:.3f} at {trial.mean_settings[n]:.1f}"
            for n, label in names.items()
        )
        met = trial.rank("tracker") <= trial.rank("usual_rule")
        row(f"Breaches at mean replicas, {name}", "; ".join(figures), "5%, with fewer", met)


def command():
    with tempfile.TemporaryDirectory() as folder:
        for rows in (5_000, 20_000):
            write_table(file := Path(folder, "series.csv"), {"load": daily(rows)})
            start = time.perf_counter()
            words = [sys.executable, "-m", "dialin", "track", file]
            subprocess.run(words, check=True, capture_output=True)
            row(f"`dialin track`, {rows:,} rows", f"{time.perf_counter() - start:.1f} s")


if __name__ == "__main__":
    cycles()
    random_walks()
    autoscaling()
    upsets()
    speed(int(sys.argv[1]) if len(sys.argv) > 1 else 100_000)
    command()
    finish()
