"""A stored chooser beside Optuna, both on SQLite with every commit synced to disk."""

import os
import random
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import optuna
from harness import finish, row, seconds

import dialin

OPTIONS = ["east", "west"]
ROUNDS = 10
SHORT_CYCLES = {"max_period": 14}
"""Keeps the search for cycles cheap, so that the rows on size show the store's own growth."""


def sawtooth(step):
    """Has cycles of its own, which the chooser spends time on finding."""
    return step * 0.618 % 1


def reward(option, step, noise=sawtooth):
    return float((option == "east") == (step % 7 < 3)) + noise(step)


def cycles(study, count, noise=sawtooth):
    for _ in range(count):
        ticket = study.ask()
        study.tell(ticket.id, reward(ticket.value, ticket.id, noise))


def optuna_cycles(study, count):
    for _ in range(count):
        trial = study.ask()
        study.tell(trial, reward(trial.suggest_categorical("option", OPTIONS), trial.number))


def filled(path, tells, noise=sawtooth, **settings):
    study = dialin.Study(path, "region", dialin.Chooser(OPTIONS, seed=0, **settings))
    while (told := study.counts().told) < tells:
        with study.batch():
            cycles(study, min(tells - told, 20_000), noise)
    return study


def rates(*contenders):
    """Return cycles a second. Taking turns spreads a busy spell of the disk over all of them."""
    spent = [0.0] * len(contenders)
    for _ in range(ROUNDS):
        for index, (work, study, count) in enumerate(contenders):
            start = time.perf_counter()
            work(study, count)
            spent[index] += time.perf_counter() - start
    return [ROUNDS * count / total for (*_, count), total in zip(contenders, spent, strict=True)]


def once(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def command(*words):
    subprocess.run([sys.executable, "-m", "dialin", *words], check=True, capture_output=True)


def compare_with_optuna(folder):
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    peer = optuna.create_study(
        storage=f"sqlite:///{folder}/optuna.db", sampler=optuna.samplers.RandomSampler(0)
    )
    optuna_cycles(peer, 5)
    chance = random.Random(0)
    for label, noise in (("several cycles", sawtooth), ("one cycle", lambda _: chance.random())):
        study = filled(folder / f"{label}.db", 1000, noise)
        theirs, ours = rates((optuna_cycles, peer, 15), (partial(cycles, noise=noise), study, 300))
        measured = f"{ours:,.0f} a second; Optuna {theirs:,.0f}; {ours / theirs:.0f} times"
        row(f"Stored ask and tell, rewards with {label}", measured, "20 times", ours >= 20 * theirs)
    with (folder / "sync").open("wb", buffering=0) as file:
        sync = seconds(lambda: (os.pwrite(file.fileno(), b"x", 0), os.fsync(file.fileno())), 100)
    row("One sync of this disk, of which a cycle takes two", f"{1000 * sync:.2f} ms")


def compare_sizes(small, large):
    few, many = rates((cycles, small, 300), (cycles, large, 300))
    measured = f"{many:,.0f} a second; {many / few:.2f} of the rate at 1,000"
    row("Ask and tell at 1,000,000 tells, `max_period=14`", measured, "0.9", many >= 0.9 * few)


def time_upkeep(folder, large):
    path = folder / "large.db"
    reopening = seconds(lambda: dialin.Study(path, "region").counts())
    row("Reopen at 1,000,000 tells", f"{reopening:.3f} s", "under 1 s", reopening < 1)
    for name, what in (("default", "a new study"), ("large", "1,000,000 tells")):
        asking = seconds(partial(command, "ask", "region", "--store", folder / f"{name}.db"), 2)
        row(f"`dialin ask`, {what}", f"{asking:.2f} s", "under 1 s", asking < 1)
    latest = large.counts().told
    correcting = once(lambda: large.correct(latest - 1000, 0.5))
    row("Correct the 1,000th latest of 1,000,000 tells", f"{correcting:.2f} s")
    row("Size of that store", f"{path.stat().st_size / 1e6:.0f} MB")


def main():
    # Beside the checkout, as the system's temporary folder may be memory, where a sync is free.
    with tempfile.TemporaryDirectory(dir=Path(__file__).parent) as name:
        folder = Path(name)
        compare_with_optuna(folder)
        large = filled(folder / "large.db", 100_000, **SHORT_CYCLES)
        exporting = once(lambda: large.export_history(folder / "large.csv"))
        row("Export 100,000 tickets", f"{exporting:.1f} s")
        large = filled(folder / "large.db", 1_000_000, **SHORT_CYCLES)
        compare_sizes(filled(folder / "small.db", 1000, **SHORT_CYCLES), large)
        time_upkeep(folder, large)
    finish()


if __name__ == "__main__":
    main()
