"""An import reads a chooser's log as a replay does."""

import sqlite3
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest

from dialin import Chooser, InputError, Study, replay
from dialin.experiments.logs import read_log

RATES = {"phone": {"a": 0.02, "b": 0.04}, "desktop": {"a": 0.06, "b": 0.04}}


@pytest.fixture
def shop(tmp_path):
    return Study(tmp_path / "s.db", "s", Chooser(["a", "b"], seed=0))


def counts(hours):
    rng = np.random.default_rng(0)
    return [
        {
            "hour": datetime(2027, 3, 1) + timedelta(hours=hour),
            "device": device,
            "variant": option,
            "visitors": 1000,
            "clicks": rng.binomial(1000, rate),
            "note": "none",
        }
        for hour in range(hours)
        for device, rates in RATES.items()
        for option, rate in rates.items()
    ]


def decisions(size, timed):
    log = {"option": ["a"] * size, "reward": [1] * size, "device": ["phone", "tv"] * (size // 2)}
    return log | ({"step": [row // 2 for row in range(size)]} if timed else {})


def test_segments_and_counts_are_found_unasked(shop):
    imported = shop.import_history(counts(24))
    assert (imported, imported.used["context"], imported.unused) == (96, ["device"], ["note"])
    chooser = shop.learner
    assert chooser.tries == {"a": 48_000, "b": 48_000}
    best = [chooser.schedule({"device": device}).stretches[0].option for device in RATES]
    assert best == ["b", "a"]


def test_the_command_says_which_columns_it_used(cli):
    rows = counts(2)
    lines = [",".join(map(str, cells)) for cells in (rows[0], *map(dict.values, rows))]
    Path("log.csv").write_text("\n".join(lines))
    cli("new", "s", "chooser", "a", "b")
    said = cli("tell", "s", "--import", "log.csv").err
    assert "clicks (outcome); visitors (trials); device (context)." in said
    assert "not used: note." in said
    again = cli("tell", "s", "--import", "log.csv", "--ignore", "device", "--json")
    assert (again.json(), "not used: device, note." in again.err) == ({"imported": 0}, True)


@pytest.mark.parametrize("timed", [True, False])
def test_rows_imported_without_their_segments_still_count_once(shop, timed):
    pooled = decisions(6, timed)
    del pooled["device"]
    assert shop.import_history(pooled) == 6
    assert [shop.import_history(decisions(size, timed)) for size in (6, 8, 8)] == [0, 2, 0]
    assert (shop.learner.told, len(shop.learner.segments)) == (8, 2)


def test_rows_that_the_first_release_imported_count_once(shop, tmp_path):
    log = decisions(4, timed=True) | {"impressions": [20] * 4}
    shop.import_history(log, ignore=["device", "impressions"])
    with closing(sqlite3.connect(tmp_path / "s.db")) as database, database:
        database.execute("UPDATE dialin_events SET detail = json_remove(detail, '$.rows')")
    assert shop.import_history(log) == 0


def test_a_count_imported_without_its_segment_may_still_grow(shop):
    rows = counts(1)
    shop.import_history(rows, ignore="device")
    grown = [row | {"visitors": 1000 + 10 * place} for place, row in enumerate(rows)]
    assert [shop.import_history(grown), shop.import_history(grown)] == [3, 0]
    assert shop.learner.tries == {"a": 2020, "b": 2040}


@pytest.mark.parametrize(
    "extra", [{"age": [9, 4, 5]}, {"browser": ["x" * 300] * 3}, {"prob": [10, 20, 30]}]
)
def test_a_column_that_fits_no_role_leaves_plain_rewards_as_they_are(shop, extra):
    imported = shop.import_history({"option": ["a", "b", "a"], "reward": [2.5, 7, 1]} | extra)
    assert imported.unused == list(extra)
    assert [ticket.outcome for ticket in shop.history()] == [2.5, 7, 1]


def test_a_reward_that_may_be_a_sum_is_refused_until_it_is_named(shop):
    log = {"option": ["a", "b", "a"], "reward": [90.5, 21, 80], "visitors": [900, 100, 800]}
    with pytest.raises(InputError, match="--column total=reward or --column mean=reward"):
        shop.import_history(log)
    assert shop.import_history(log, columns={"total": "reward"}).used["outcome"] == ["reward"]
    assert shop.history()[1].outcome == {"mean": 0.21, "count": 100}


@pytest.mark.parametrize("count", ["visitors", "sessions"])
def test_an_import_asks_about_a_count_where_a_replay_does(shop, count):
    log = {"time": [1, 2], "option": ["a", "b"], "reward": [3, 5], count: [10, 10]}
    for read in (replay, shop.import_history):
        with pytest.raises(InputError, match=f"a sum over '{count}', or a mean.*--ignore"):
            read(log)
    assert shop.import_history(log, ignore=[count]) == 2
    assert shop.import_history(log, columns={"total": "reward"}) == 0


def test_outcomes_exported_while_they_wait_are_left_for_later(shop, tmp_path, clock):
    live = Study(tmp_path / "s.db", "live", Chooser(["a", "b"]), expire_after=60, default_outcome=0)
    live.ask_many(2)
    clock(61)
    live.tell(live.ask_many(3)[1].id, 1)
    live.export_history(path := tmp_path / "live.csv")
    imported = shop.import_history(path)
    assert (imported, imported.early, read_log(path).rewards.tolist()) == (2, 1, [0, 0])
    clock(61)
    live.export_history(path)
    assert shop.import_history(path) == 3
