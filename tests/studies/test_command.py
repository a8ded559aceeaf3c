"""`dialin new`, `ask`, `tell` and `show`."""

import subprocess
import sys
from pathlib import Path

import pytest

from dialin import Study


def test_a_shell_script_from_start_to_end(cli, store, monkeypatch):
    monkeypatch.setenv("DIALIN_STORE", str(store))
    for _ in range(2):
        assert cli("new", "region", "chooser", "far east", "7", "--expire-after", "1h").status == 0
    assert cli("ask", "region", "--available", "far east").out == "1\tfar east\n"
    told = cli("tell", "region", 1, -0.5, "--value", 7)
    assert (told.status, told.out, told.err) == (0, "", "")
    refused = cli("tell", "region", 1, 2)
    assert (refused.status, "already told -0.5 for '7'" in refused.err) == (2, True)
    assert cli("tell", "region", 1, 2, "--correct", "--json").json()["outcome"] == 2
    second = cli("ask", "region", "--json").json()
    assert second["context"]["at"] > "2025"
    assert cli("tell", "region", second["id"], "--undo", "--json").json()["status"] == "withdrawn"
    cli("tell", "region", "--add", "north")
    cli("tell", "region", "--retire", "far east")
    shown = cli("show", "region", "--json", "--export", "out.csv").json()
    assert (shown["tickets"]["told"], shown["conclusion"]["options"]) == (1, ["7", "north"])
    cli("new", "copy", "chooser", "7", "--max-period", "2w")
    assert cli("tell", "copy", "--import", "out.csv", "--json").json() == {"imported": 1}
    assert [(s["name"], s["tickets"]) for s in cli("show", "--json").json()] == [
        ("copy", 1),
        ("region", 2),
    ]


@pytest.mark.parametrize(
    ("settings", "words", "outcome"),
    [
        ("seeker --low 0 --high 1 --target .5 --tolerance 10%", "3/20", [3, 20]),
        ("seeker --low 0 --high 1 --target .5 --tolerance .1 --set guess=0.1", "pass", True),
        ("seeker --low 1 --high 9 --limit p99<=200", "p99=.5 errors=0", {"p99": 0.5, "errors": 0}),
        ("seeker --low 1 --high 9 --integer --limit <=200", "too far", "too far"),
        ("tracker --low 1 --high 5 --target 40 --tolerance 4 --max-period 9", "-1e-3", -0.001),
        ("planner --tries 3", "2", 2),
    ],
)
def test_each_kind_is_created_told_and_shown(cli, settings, words, outcome):
    assert cli("new", "s", *settings.split()).err == ""
    assert "no tickets yet" in cli("show", "s").out
    cli("ask", "s")
    assert cli("tell", "s", 1, *words.split()).err == ""
    assert Study("dialin.db", "s").history()[0].outcome == outcome
    assert "1 told" in cli("show", "s").out


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("ask typo", "has no study 'typo'; it has 's'"),
        ("ask s --store typo.db", "typo.db does not exist"),
        ("ask s --at yesterday", "at must be"),
        ("ask s --at 0001-01-01T00:00+14:00", "the years 1000 to 9000"),
        ("ask s --target 3", "takes at, available"),
        ("new s chooser a c", "options is ['a', 'b'], not ['a', 'c']"),
        ("new t chooser a --expire-after 5", "a duration"),
        ("new t chooser a --low 1", "low"),
        ("new t tracker --low 1", "high"),
        ("new t chooser a --store mysql://host/db", "postgresql://"),
        ("tell s 1", "give one of"),
        ("tell s 1 2 --undo", "give one of"),
        ("tell s 1 nan", "outcome must be"),
        ("tell s 1 0,5", "reward must be"),
    ],
)
def test_mistakes_are_explained(cli, line, message):
    cli("new", "s", "chooser", "a", "b")
    cli("ask", "s")
    finished = cli(*line.split())
    assert finished.status == 2
    assert message in finished.err
    assert not Path("typo.db").exists()


def test_asking_loads_no_heavy_library(cli):
    cli("new", "s", "chooser", "a", "b")
    cli("ask", "s")
    command = [sys.executable, "-X", "importtime", "-m", "dialin", "ask", "s"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "dialin.studies" in loaded
    assert not loaded & {"alembic", "sqlalchemy", "polars", "matplotlib", "scipy.stats"}
