"""What release 22bb5cc stored still opens, and knows what it knew. `freeze.py` made the files."""

import hashlib
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pytest

import dialin
from dialin.learners import learner_class
from dialin.planning import load_plan
from dialin.tables import read_table

FOLDER = Path(__file__).parent / "22bb5cc"
STATES = json.loads((FOLDER / "learners.json").read_text())
KNOWN = json.loads((FOLDER / "known.json").read_text())
MONDAY = datetime(2026, 1, 5, tzinfo=ZoneInfo("Europe/Paris"))


def opened(name):
    """Open it, and then once more as this release saves it."""
    cls = learner_class(STATES[name]["kind"])
    return cls.from_json(cls.from_json(json.dumps(STATES[name])).to_json())


@pytest.mark.parametrize("name", [name for name in STATES if "asks" in KNOWN["learners"][name]])
def test_a_fixed_method_goes_on_as_it_would_have(name):
    learner = opened(name)
    for step, expected in enumerate(KNOWN["learners"][name]["asks"]):
        asked = learner.ask()
        assert asked == pytest.approx(expected)
        learner.tell(asked, step % 2)


@pytest.mark.parametrize(
    ("name", "low", "high"),
    [("seeker_target", 18, 22), ("seeker_limits", 800, 900), ("seeker_passes", 3, 5)],
)
def test_a_seeker_keeps_its_measurements_and_its_answer(name, low, high):
    seeker, known = opened(name), KNOWN["learners"][name]
    assert [[told.setting, told.outcome] for told in seeker.history] == known["history"]
    assert seeker.tries_used == known["tries_used"]
    assert low <= seeker.result().setting <= high


def test_a_chooser_knows_its_cycle_of_steps():
    chooser = opened("chooser_steps")
    assert chooser.summary()["rewards"] == 1500
    assert chooser.cycles()[0].period == pytest.approx(7, rel=1e-3)
    for step in range(1500, 1507):
        assert chooser.probabilities(at=step)["a" if step % 7 < 3 else "b"] > 0.8


def test_a_chooser_knows_its_options_costs_and_hours():
    chooser = opened("chooser_dated")
    assert chooser.options == KNOWN["learners"]["chooser_dated"]["options"]
    for hour, best in ((3, "night"), (14, "day")):
        assert chooser.probabilities(at=MONDAY + timedelta(days=21, hours=hour))[best] > 0.8


@pytest.mark.parametrize("name", ["tracker_steps", "tracker_dated"])
def test_a_tracker_keeps_its_steps_and_holds_its_target_at_once(name):
    tracker, known = opened(name), KNOWN["learners"][name]["history"]
    assert [[step.target, step.setting, step.outcome] for step in tracker.history()] == known
    hits = 0
    for step in range(len(known), len(known) + 24):
        if name == "tracker_steps":
            setting = tracker.ask(at=(at := step))
            outcome = 2 * setting + 6 * np.sin(np.pi * step / 6)
            hits += abs(outcome - 8) <= 1
        else:
            setting = tracker.ask(at=(at := MONDAY + timedelta(hours=step)))
            outcome = (2400 + 1200 * np.sin(np.pi * step / 12)) / setting
            hits += abs(outcome - 60) <= 6
        tracker.tell(setting, outcome, at=at)
    assert hits >= 22


@pytest.mark.parametrize("name", KNOWN["plans"])
def test_a_plan_gives_the_same_move_and_chance(name):
    plan, known = load_plan(FOLDER / f"{name}.json"), KNOWN["plans"][name]
    assert plan.move(**known["start"]) == pytest.approx(known["move"])
    assert plan.chance(**known["start"]) == pytest.approx(known["chance"])


@pytest.mark.parametrize("name", KNOWN["studies"])
def test_a_study_is_read_exported_and_carried_on(name, tmp_path):
    store, known = shutil.copy(FOLDER / "studies.db", tmp_path), KNOWN["studies"][name]
    began, _, which = name.partition(" ")
    with dialin.Study(store, name) as study:
        assert [[t.id, t.value, t.outcome, t.status] for t in study.tickets()] == known
        study.export_history(tmp_path / "tickets.csv")
        assert len(read_table(tmp_path / "tickets.csv")) >= 11
        study.tell(study.pending()[0].id, known[0][2])
        assert study.ask().id == len(known) + 1
        before = evidence(opened(which)) if began == "trained" else 0
        assert evidence(study.learner) == before + 12


def evidence(learner):
    if learner.kind == "seeker":
        return len(learner.history)
    counted = {"chooser": "rewards", "tracker": "steps", "planner": "told"}
    return learner.summary()[counted[learner.kind]]


def test_a_program_reopens_its_study_with_the_learner_that_it_always_gave(tmp_path):
    store = shutil.copy(FOLDER / "studies.db", tmp_path)
    for name, learner in {
        "seeker_target": dialin.Seeker(low=1, high=100, log=True, target=40, tolerance="10%"),
        "chooser_steps": dialin.Chooser(["a", "b"], max_period=20),
        "tracker_steps": dialin.Tracker(low=-20, high=20, target=5, tolerance=1, max_period=30),
    }.items():
        with dialin.Study(store, f"fresh {name}", learner) as study:
            assert len(study.history()) == 11


def name_on_this_machine(command):
    """The name that the release gave the search. It takes in the programs' sizes and times."""
    knob = {"low": 1.0, "high": 1000.0, "integer": True, "log": False, "max_step": None}
    goal = {"target": None, "tolerance": None, "limits": ["p99 <= 200.0"], "find": "highest"}
    settings = knob | goal | {"precision": 0.05, "confidence": 0.95}
    settings |= dict.fromkeys(["start", "approach", "too_far", "increasing"])
    settings |= {"guess": 0.0, "lapse": 0.0, "seed": 1}
    recipe = {"command": command, "placeholder": "{}", "regex": None, "field": None}
    recipe |= dict.fromkeys(["time", "exit_status", "stderr"], False)
    recipe |= dict.fromkeys(["out_of", "timeout", "too_far"]) | {"ignore_status": False}
    words = [part for word in command for part in (word, *word.split())]
    paths = map(Path, filter(None, map(shutil.which, words)))
    programs = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    search = json.dumps([[settings, [], True], [recipe, {"p99": "ms"}, "/", programs]])
    return f"seek-{hashlib.sha256(search.encode()).hexdigest()[:12]}-1"


def test_an_interrupted_search_resumes(tmp_path):
    store, runs = shutil.copy(FOLDER / "seek.db", tmp_path), tmp_path / "runs"
    seek, *words = KNOWN["seek"]["words"]
    name = name_on_this_machine(words[words.index("--") + 1 :])
    with closing(sqlite3.connect(store)) as database, database:
        database.execute("UPDATE dialin_studies SET name = ?", [name])
    command = [sys.executable, "-m", "dialin", seek, "--store", store, "--json", *words]
    environment = os.environ | {"RUNS": str(runs), "STOP": "never"}
    done = subprocess.run(command, cwd="/", env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    found = json.loads(done.stdout)
    assert found["study"] == name
    assert found["tries_used"] == 4 + len(runs.read_text().split())
    assert 360 <= found["setting"] <= 400
