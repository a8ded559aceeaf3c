"""Freeze what a release stores: run this with that release installed, and commit the folder.

    python tests/released/freeze.py tests/released/RELEASE

`known.json` holds what each learner knew, in words that no algorithm owns.
"""

import json
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from zoneinfo import ZoneInfo

import numpy as np

import dialin
from dialin.learners import learner_classes
from dialin.planning import Planner, plan_from_log, price_example
from dialin.seeking.classical import RootFinder

MONDAY = datetime(2026, 1, 5, tzinfo=ZoneInfo("Europe/Paris"))
# The command kills its search once it has run four times.
SEARCH = [
    *["seek", "--low", "1", "--high", "1000", "--integer", "--limit", "p99<=200ms", "--seed", "1"],
    *["--", "/bin/sh", "-c"],
    'echo {} >> "$RUNS"; [ $(wc -l < "$RUNS") != "$STOP" ] || { kill -INT $PPID; sleep 5; }; '
    'echo "p99: $(( {} / 2 + $(wc -l < "$RUNS") % 3 ))ms"',
]
rng = np.random.default_rng(0)


def hour(step):
    return MONDAY + timedelta(hours=step)


def seekers():
    target = dialin.Seeker(low=1, high=100, log=True, target=40, tolerance="10%", seed=1)
    target.warm_start([(5, 10.2), (80, 158.0)])
    target.run(lambda x: 2 * x * rng.lognormal(0, 0.03))
    limits = ["p99 <= 200", "errors <= 1%"]
    load = dialin.Seeker(low=10, high=2000, integer=True, limits=limits, too_far="high", seed=2)
    load.tell(1900, "too far")
    load.run(
        lambda x: (
            "too far"
            if x > 990
            else {"p99": 20 / (1 - x / 1000) * rng.lognormal(0, 0.05), "errors": (0, 5000)}
        )
    )
    load.ask()
    passes = dialin.Seeker(low=0, high=10, target=0.5, tolerance=0.2, increasing=True, tries=60)
    passes.run(lambda x: bool(rng.random() < 1 / (1 + np.exp(4 - x))))
    return {"seeker_target": target, "seeker_limits": load, "seeker_passes": passes}


def choosers():
    steps = dialin.Chooser(["a", "b"], max_period=20, seed=3)
    for step in range(1500):
        option = steps.ask(at=step)
        good = (step % 7 < 3) == (option == "a")
        steps.tell(option, float(rng.random() < 0.15 + 0.7 * good), at=step)
    costs = dialin.Chooser(["day", "night", "old"], timezone="Europe/Paris", minimize=True, seed=4)
    for step in range(21 * 24):
        if step == 100:
            costs.add("東京")
            costs.retire("old")
        option = costs.ask(at=hour(step))
        cheap = option == ("day" if 8 <= step % 24 < 20 else "night")
        costs.tell(option, rng.normal(30 - 10 * cheap, 1), at=hour(step))
    return {"chooser_steps": steps, "chooser_dated": costs}


def trackers():
    steps = dialin.Tracker(low=-20, high=20, target=5, tolerance=1, max_period=30, seed=5)
    for step in range(480):
        setting = steps.ask(at=step, target=5 if step < 400 else 8)
        outcome = 2 * setting + 6 * np.sin(np.pi * step / 6) + rng.normal(0, 0.2)
        steps.tell(setting, outcome, at=step)
    knob = {"low": 1, "high": 200, "integer": True, "start": 30, "max_step": 20}
    pool = dialin.Tracker(**knob, target=60, tolerance="10%", timezone="Europe/Paris", seed=6)
    for step in range(21 * 24):
        replicas = pool.ask(at=hour(step))
        load = 2400 + 1200 * np.sin(np.pi * step / 12)
        pool.tell(replicas, load / replicas * rng.lognormal(0, 0.02), at=hour(step))
    return {"tracker_steps": steps, "tracker_dated": pool}


def others():
    """Learners that are their algorithm: each must go on exactly as it would have."""
    found = {}
    for kind, cls in learner_classes().items():
        if kind not in ("seeker", "chooser", "tracker", "planner"):
            goal = {"low": 0, "high": 10, "target": 0.5} if issubclass(cls, RootFinder) else {}
            found[kind] = learner = cls(seed=7, **goal)
            for step in range(25):
                learner.tell(learner.ask(), step % 3 % 2)
    found["planner"] = planner = Planner()
    planner.tell(planner.ask(), 4)
    return found


def knowledge(learner):
    if learner.kind == "seeker":
        result = learner.result()
        history = [list(told[:2]) for told in learner.history]
        return {"history": history, "tries_used": learner.tries_used, "setting": result.setting}
    if learner.kind == "chooser":
        return {"options": learner.options, "rewards": learner.summary()["rewards"]}
    if learner.kind == "tracker":
        return {"history": [[s.target, s.setting, s.outcome] for s in learner.history()]}
    twin, asks = type(learner).from_json(learner.to_json()), []
    for step in range(8):
        asks.append(twin.ask())
        twin.tell(asks[-1], step % 2)
    return {"asks": asks}


def studies(store, trained):
    fresh = {name: type(old).from_settings(old.settings()) for name, old in trained.items()}
    known = {}
    for prefix, learners in (("fresh", fresh), ("trained", trained)):
        for name in ("seeker_target", "chooser_steps", "tracker_steps", "planner"):
            with dialin.Study(store, f"{prefix} {name}", learners[name]) as study:
                for _ in range(12):
                    ticket = study.ask()
                    study.tell(ticket.id, respond(name, ticket))
                study.correct(3, study.ticket(3).outcome)
                study.undo(4)
                study.ask()
                known[study.name] = [[t.id, t.value, t.outcome, t.status] for t in study.tickets()]
    return known


def respond(name, ticket):
    if name == "chooser_steps":
        return float((ticket.at % 7 < 3) == (ticket.value == "a"))
    if name == "tracker_steps":
        return 2 * ticket.value + 6 * np.sin(np.pi * ticket.at / 6)
    return 2 * ticket.value * rng.lognormal(0, 0.03) if name == "seeker_target" else 4


def plans(folder):
    price = rng.uniform(2, 3.5, 80).round(1)
    log = {"price": price, "units": 2000 * price**-2.5 * rng.lognormal(0, 0.1, 80)}
    goal = {"target": 200, "tolerance": 20, "tries": 3, "step": 0.25}
    fitted = plan_from_log(log, setting="price", outcome="units", **goal)
    known = {}
    for name, plan, start in (
        ("plan_price", dialin.plan(price_example(), tries=4), Planner().state | {"tries_left": 4}),
        ("plan_fitted", fitted.plan, fitted.start),
    ):
        plan.save(folder / f"{name}.json")
        known[name] = {"start": start, "move": plan.move(**start), "chance": plan.chance(**start)}
    return known


def main(folder):
    folder.mkdir()
    learners = seekers() | choosers() | trackers() | others()
    states = {name: learner.to_state() for name, learner in learners.items()}
    (folder / "learners.json").write_text(json.dumps(states))
    known = {"learners": {name: knowledge(learner) for name, learner in learners.items()}}
    known |= {"plans": plans(folder), "studies": studies(folder / "studies.db", learners)}
    with TemporaryDirectory() as scratch:
        search = [sys.executable, "-m", "dialin", SEARCH[0], "--store", folder / "seek.db"]
        wrapper = ["env", f"RUNS={scratch}/runs", "STOP=5"]
        assert subprocess.run([*wrapper, *search, *SEARCH[1:]], cwd="/").returncode == 130
        known["seek"] = {"words": SEARCH, "runs": Path(scratch, "runs").read_text()}
    (folder / "known.json").write_text(json.dumps(known))
    for store in folder.glob("*.db"):
        with closing(sqlite3.connect(store)) as database:
            database.execute("VACUUM")


if __name__ == "__main__":
    main(Path(sys.argv[1]).resolve())
