"""Scale a real pool of worker processes, which take time to start, under a replayed daily load.

    python examples/worker_pool.py [DAYS [REPORT.html]]

An hour of real footfall becomes a tenth of a second of jobs. Four pools get the same jobs: one is
sized by a tracker, and three by the usual autoscaler's rule. A breach is an hour in which the
workers were busy for over 80% of the time. The default, four weeks, takes about 70 seconds.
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

HOUR, START_UP, JOB = 0.1, 0.1, 0.01  # In seconds.
BATCHES = 5  # An hour's jobs arrive in this many.
LIMIT, MOST_WORKERS = 0.8, 40
RULE_TARGETS = (0.6, 0.45, 0.3)
UNSCORED_DAYS = 14


def work(jobs, ready, busy):
    time.sleep(START_UP)  # As a model is loaded, or a cache warmed.
    with ready.get_lock():
        ready.value += 1
    while jobs.get():
        began = time.perf_counter()
        time.sleep(JOB)  # As on a database.
        with busy.get_lock():
            busy.value += time.perf_counter() - began
    with ready.get_lock():
        ready.value -= 1


class Pool:
    def __init__(self):
        self.jobs, self.size = multiprocessing.SimpleQueue(), 0
        self.ready, self.busy = multiprocessing.Value("i"), multiprocessing.Value("d")

    def resize(self, size):
        for _ in range(size - self.size):
            shared = self.jobs, self.ready, self.busy
            multiprocessing.Process(target=work, args=shared, daemon=True).start()
        for _ in range(self.size - size):
            self.jobs.put(False)
        self.size = size


class UsualRule:
    """Replicas times utilisation over its target, unless that is within a tenth."""

    def __init__(self, start, target):
        self.size, self.target = start, target

    def ask(self, at):
        return self.size

    def tell(self, size, utilisation, at):
        if abs(utilisation / self.target - 1) > 0.1:
            self.size = min(max(math.ceil(size * utilisation / self.target), 1), MOST_WORKERS)


def load(days):
    """Return each hour's time and number of jobs. Some come all night."""
    with Path(__file__).with_name("footfall.csv").open() as file:
        rows = list(csv.DictReader(file))[: 24 * days]
    people = np.array([float(row["high_street"] or 0) for row in rows])
    jobs = 20 + 30 * people / people.mean()
    return [(datetime.fromisoformat(r["time"]), round(n)) for r, n in zip(rows, jobs, strict=True)]


def serve_hour(pools, jobs):
    """Send an hour's jobs to every pool. Return each one's utilisation."""
    began, busy = time.perf_counter(), np.array([pool.busy.value for pool in pools])
    ready = np.zeros(len(pools))
    for batch in range(BATCHES):
        for pool in pools:
            for _ in range(batch, jobs, BATCHES):
                pool.jobs.put(True)
        time.sleep(max(began + HOUR * (batch + 1) / BATCHES - time.perf_counter(), 0))
        ready += [pool.ready.value / BATCHES for pool in pools]
    busy = [pool.busy.value for pool in pools] - busy
    return np.minimum(busy / np.maximum(ready, 1) / (time.perf_counter() - began), 1).tolist()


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
    for pool in pools:
        pool.resize(start)
    time.sleep(2 * START_UP)
    for at, jobs in load(days):
        for pool, size in zip(pools, [s.ask(at=at) for s in scalers.values()], strict=True):
            pool.resize(size)
        hour = list(zip([pool.size for pool in pools], serve_hour(pools, jobs), strict=True))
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
