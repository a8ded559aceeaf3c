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
        ("seeker --low 1 --high 9 --limit <=5 --precision .1 --approach below", "2", 2),
        ("seeker --low 1 --high 9 --limit <=5 --too-far high --increasing", "2", 2),
        ("tracker --low 1 --high 5 --target 40 --tolerance 4 --move-cost 1", "2", 2),
        ("planner --tries 3", "2", 2),
        (
            "tracker --low 1 --high 9 --limit cpu<=80% --find lowest --delay 2",
            "cpu=70%",
            {"cpu": 0.7},
        ),
        ("tracker --low 1 --high 9 --target 50ms --tolerance 10% --max-step-up 2", "0.25s", 250),
        ("tracker --low 1 --high 9 --total 2400 --window 1d --step 1h --tolerance 9", "90", 90),
        (
            "seeker --low 1 --limit p99<=200ms --limit errors<=1%",
            "p99=0.2s errors=5%",
            {"p99": 200, "errors": 0.05},
        ),
        ("seeker --values 4k,1M --target 50ms --tolerance 5ms --exact", "1s", 1000),
        ("seeker --values 2,4,8 --target max --tolerance 3% --find lowest", "1.5k", 1500),
        ("seeker --values a1,b2,c3 --target change", "skip", "skip"),
        ("chooser a b --min-share 0.1", "3/20", [3, 20]),
        ("chooser a b", "mean=2.5 count=40", {"mean": 2.5, "count": 40}),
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


def test_a_try_with_an_effort_is_printed_told_and_exported(cli):
    settings = "seeker --low 1 --high 99 --limit <=5 --effort 1,10 --budget 60"
    for name in "st":
        cli("new", name, *settings.split())
    ticket, setting, effort = cli("ask", "s").out.split("\t")
    cli("tell", "s", ticket, 3)
    cli("ask", "s")
    cli("tell", "s", 2, 9, "--value", "setting=70 effort=2")
    cli("show", "s", "--export", "s.csv")
    cli("tell", "t", "--import", "s.csv")
    tried = [tuple(one) for one in Study("dialin.db", "t").learner.history]
    assert tried == [(float(setting), 3, int(effort)), (70, 9, 2)]


def test_segments_and_counts_come_from_asks_and_tables(cli):
    cli("new", "s", "chooser", "a", "b")
    cli("ask", "s", "--context", "zip=01")
    cli("tell", "s", 1, "1/5")
    Path("log.csv").write_text("at,option,zip,clicks,impressions\n2027-01-01T09:00,a,02,3,70\n")
    assert cli("tell", "s", "--import", "log.csv", "--context", "zip").status == 0
    study = Study("dialin.db", "s")
    assert [ticket.outcome for ticket in study.history()] == [[1, 5], [3, 70]]
    assert study.learner.segments == [{"zip": "02"}, {"zip": "01"}]


@pytest.mark.parametrize(
    ("settings", "unwanted"),
    [("chooser a b", set()), ("seeker --low 1 --high 9 --limit <=5", {"numba"})],
)
def test_asking_loads_no_heavy_library(cli, settings, unwanted):
    cli("new", "s", *settings.split())
    cli("ask", "s")
    command = [sys.executable, "-X", "importtime", "-m", "dialin", "ask", "s"]
    finished = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in finished.stderr.splitlines()}
    assert "dialin.studies" in loaded
    assert not loaded & {"duckdb", "psycopg", "scipy.stats", *unwanted}


def test_an_import_takes_columns_of_any_name(cli):
    rows = ["2026-03-02 09:00,shown,17,3,40", "2026-03-02 10:00,shown,18,5,50"]
    Path("log.csv").write_text("\n".join(["sent,action,item_id,bought,seen", *rows]))
    cli("new", "shop", "chooser", "17", "18")
    roles = "option=item_id", "successes=bought", "trials=seen", "at=sent"
    line = "tell", "shop", "--import", "log.csv"
    assert "role" in cli(*line, "--column", "colour=seen").err
    assert cli(*line, *(f"--column={role}" for role in roles)).status == 0
    told = [(one.value, one.outcome, one.at.hour) for one in Study("dialin.db", "shop").history()]
    assert told == [("17", [3, 40], 9), ("18", [5, 50], 10)]
