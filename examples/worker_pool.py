"""Scale a real pool of worker processes, which take time to start, under a replayed daily load.

    python examples/worker_pool.py [DAYS [REPORT.html]]

An hour of real footfall becomes a tenth of a second of jobs. Four pools get the same jobs: one is
sized by a tracker, and three by the usual autoscaler's rule. A worker takes an hour to start, and
one that is told to stop finishes its hour. A breach is an hour in which the workers were busy for
over 80% of the time. The default, four weeks, takes under two minutes.

So that a busy machine cannot change the result, an hour ends only when its jobs are done and its
new workers are up, and a job counts for the time that it needs, without waits for a processor.
"""

import csv
import math
import multiprocessing
import sys
import time
from datetime import datetime
from pathlib import Path

import numpy as np

import dialin

HOUR, START_UP, JOB = 0.1, 0.08, 0.01  # In seconds.
LIMIT, MOST_WORKERS = 0.8, 40
RULE_TARGETS = (0.6, 0.45, 0.3)
UNSCORED_DAYS = 14


def work(jobs, done):
    time.sleep(START_UP)  # As a model is loaded, or a cache warmed.
    done.put(0.0)
    while (seconds := jobs.get()) is not None:
        time.sleep(seconds)  # As on a database.
        done.put(seconds)


class Pool:
    def __init__(self):
        self.jobs, self.done = multiprocessing.SimpleQueue(), multiprocessing.SimpleQueue()
        self.ready = self.size = self.awaited = 0

    def begin_hour(self, size, jobs):
        for _ in range(size - self.ready):
            multiprocessing.Process(target=work, args=(self.jobs, self.done), daemon=True).start()
        for job in jobs:
            self.jobs.put(job)
        self.size, self.awaited = size, len(jobs) + max(size - self.ready, 0)

    def end_hour(self):
        """Return the utilisation of the workers that were ready when the hour began."""
        busy = sum(self.done.get() for _ in range(self.awaited))
        for _ in range(self.ready - self.size):
            self.jobs.put(None)
        served, self.ready = self.ready, self.size
        return min(busy / (max(served, 1) * HOUR), 1)


class UsualRule:
    """Replicas times utilisation over its target, unless that is within a tenth."""

    def __init__(self, start, target):
        self.size = self.ready = start
        self.target = target

    def ask(self, at):
        return self.size

    def tell(self, size, utilisation, at):
        # It counts the replicas that were ready, or the delay would make it swing.
        if abs(utilisation / self.target - 1) > 0.1:
            self.size = min(math.ceil(self.ready * utilisation / self.target), MOST_WORKERS)
        self.ready = size


def load(days):
    """Yield each hour's time, and the seconds that each of its jobs needs. Some come all night."""
    with Path(__file__).with_name("footfall.csv").open() as file:
        rows = list(csv.DictReader(file))[: 24 * days]
    people, random = (
        np.array([float(r["high_street"] or 0) for r in rows]),
        np.random.default_rng(0),
    )
    for row, jobs in zip(rows, 20 + 30 * people / people.mean(), strict=True):
        yield datetime.fromisoformat(row["time"]), random.gamma(9, JOB / 9, round(jobs)).tolist()


def serve_hour(pools, sizes, jobs):
    """Send an hour's jobs to every pool. Return each one's utilisation."""
    end = time.monotonic() + HOUR
    for pool, size in zip(pools, sizes, strict=True):
        pool.begin_hour(size, jobs)
    time.sleep(max(end - time.monotonic(), 0))
    return [pool.end_hour() for pool in pools]


def main(days):
    start = 6
    tracker = dialin.Tracker(
        low=1,
        high=MOST_WORKERS,
        integer=True,
        start=start,
        limits=f"utilisation <= {LIMIT:.0%}",
        find="lowest",
        step="1h",
        seed=0,
    )
    scalers = {f"Usual rule, aiming at {aim:.0%}": UsualRule(start, aim) for aim in RULE_TARGETS}
    scalers["Tracker"] = tracker
    pools, record = [Pool() for _ in scalers], []
    serve_hour(pools, [start] * len(pools), [])
    for at, jobs in load(days):
        sizes = [scaler.ask(at=at) for scaler in scalers.values()]
        hour = list(zip(sizes, serve_hour(pools, sizes, jobs), strict=True))
        for scaler, (size, utilisation) in zip(scalers.values(), hour, strict=True):
            scaler.tell(size, utilisation, at=at)
        record.append(hour)
    scored = np.array(record[24 * min(UNSCORED_DAYS, days // 2) :]).transpose(1, 2, 0)
    for name, (sizes, used) in zip(scalers, scored, strict=True):
        breaches = f"{np.sum(used > LIMIT)} breaches in {len(used)} hours"
        print(f"{name:27}{breaches}, with {sizes.mean():.1f} workers on average")
    return tracker


if __name__ == "__main__":
    tracker = main(int(sys.argv[1]) if len(sys.argv) > 1 else 28)
    if len(sys.argv) > 2:
        dialin.report(tracker).save(sys.argv[2])
