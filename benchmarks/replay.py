"""Replay: time and memory by size, and the coverage of estimates from logs."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from harness import finish, row

import dialin
from dialin.tables import read_series


def table(rows):
    """Three options that take turns through the day, read every five minutes."""
    steps, rng = np.arange(rows), np.random.default_rng(0)
    means = 10 + 2 * np.sin(2 * np.pi * (steps[:, None] / 288 + np.arange(3) / 3))
    times = np.datetime64("2020-01-01", "ms") + steps * np.timedelta64(5, "m")
    return pl.DataFrame(rng.normal(means, 2).round(2)).with_columns(time=times)


def command(path):
    """Return the seconds and peak megabytes of `dialin replay`, started from a small process."""
    measure = (
        "import resource, subprocess, sys;"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    arguments = [sys.executable, "-c", measure, sys.executable, "-m", "dialin", "replay", path]
    start = time.perf_counter()
    kilobytes = int(subprocess.check_output(arguments))
    return time.perf_counter() - start, kilobytes / 1024


def reading(folder, rows=1_000_000):
    """Time the reader beside Polars, which is given a clean file and checks nothing."""
    path = Path(folder, "clean.csv")
    table(rows).write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    seconds = []
    for read in (read_series, lambda path: pl.read_csv(path, try_parse_dates=True)):
        start = time.process_time()
        read(path)
        seconds.append(time.process_time() - start)
    figures = "{:.1f} s (Polars: {:.1f} s)".format(*seconds)
    row(f"CPU time to read {rows:,} rows of CSV", figures, "about 1 s", seconds[0] < 1.5)


def speed(folder):
    dialin.replay(table(3000), seed=0)
    for rows in (10_000, 100_000):
        start = time.perf_counter()
        dialin.replay(table(rows), seed=0)
        row(f"`dialin.replay`, {rows:,} rows", f"{time.perf_counter() - start:.1f} s")
    for rows in (10_000, 1_000_000):
        path = Path(folder, "table.csv")
        table(rows).write_csv(path, datetime_format="%d %b %Y %I:%M %p")
        taken, megabytes = command(path)
        what, figures = f"`dialin replay`, {rows:,} rows", f"{taken:.1f} s, {megabytes:.0f} MB"
        row(what, figures, "30 s, 500 MB", taken < 30 and megabytes < 500)


def coverage(logs=200, rows=1500):
    """The truth is the mean reward of the very probabilities that the chooser gave."""
    rng, covered = np.random.default_rng(0), []
    for seed in range(logs):
        steps, logger = np.arange(rows), 0.7 * rng.dirichlet([2] * 3) + 0.1
        means = rng.uniform(0, rng.choice([0.1, 0.9]), (5, 3))[steps % 5]
        choices = rng.choice(3, rows, p=logger)
        choices[:3] = 0, 1, 2
        rewards = 1.0 * (rng.random(rows) < means[steps, choices])
        log = {"step": steps, "option": choices, "reward": rewards, "probability": logger[choices]}
        value = dialin.replay(log, max_period=10, seed=seed).value
        twin = dialin.Chooser([0, 1, 2], max_period=10, seed=seed)
        truth = (twin.follow(choices, rewards, at=steps) * means).sum(axis=1).mean()
        covered.append([e.low <= truth <= e.high for e in (value.weighted, value.doubly_robust)])
    shares = np.mean(covered, axis=0)
    row(
        f"95% intervals covering the truth in {logs} logs: weighted, doubly robust",
        "{:.1%}, {:.1%}".format(*shares),
        "90 to 98%",
        all((shares >= 0.9) & (shares <= 0.98)),
    )


with tempfile.TemporaryDirectory() as scratch:
    reading(scratch)
    speed(scratch)
coverage()
finish()
