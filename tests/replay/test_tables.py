import io
import os
import re
import sys
from datetime import timedelta
from pathlib import Path

import numpy as np
import pytest

import dialin
from tests.rates import mostly

SALT = int(os.environ.get("DIALIN_TEST_SALT", 0))

FOOTFALL = Path(__file__).parents[2] / "examples" / "footfall.csv"


def alternating(rows=600):
    """Option a pays 3 on two steps in five and b on the others; the rest pay 1."""
    steps = np.arange(rows)
    noise = np.random.default_rng(SALT).normal(0, 0.3, (2, rows))
    good = steps % 5 < 2
    return {"step": steps, "a": 1 + 2 * good + noise[0], "b": 3 - 2 * good + noise[1]}


@pytest.mark.parametrize(
    ("minimize", "fixed", "fixed_reward", "ideal"), [(False, "b", 2.2, 3), (True, "a", 1.8, 1)]
)
def test_it_finds_the_cycle_and_nears_the_ideal(minimize, fixed, fixed_reward, ideal):
    result = dialin.replay(alternating(), minimize=minimize, max_period=20, seed=SALT)
    assert result.chooser.cycles()[0].period == 5
    assert result.best_fixed == fixed
    assert result.fixed_rewards.mean() == pytest.approx(fixed_reward, abs=0.05)
    assert result.reward == pytest.approx(ideal, abs=0.2)
    assert result.gain.low * result.gain.high > 0


def test_the_chooser_never_sees_what_it_did_not_pick():
    table = alternating()
    picks = dialin.replay(table, seed=SALT).picks
    table["a"][picks == 1] = 1000
    assert dialin.replay(table, seed=SALT).picks.tolist() == picks.tolist()


def test_a_missing_reading_is_never_a_zero():
    a, b = np.full(200, 10.0), np.full(200, 20.0)
    a[::3], b[::5] = np.nan, np.nan
    result = dialin.replay({"step": np.arange(200), "a": a, "b": b}, minimize=True, seed=SALT)
    assert len(result.rewards) == 200 - len(range(0, 200, 15))
    for rewards in (result.rewards, result.fixed_rewards, result.two_level_rewards):
        assert set(rewards) <= {10, 20}


def test_the_rewards_of_a_long_table_can_be_named():
    table = {
        "week": [1, 1, 2, 2],
        "shop": [7, 9, 7, 9],
        "sales": [5, 1, 6, 2],
        "cost": [0, 3, 4, 8],
    }
    with pytest.raises(dialin.InputError, match="--reward: one of sales, cost"):
        dialin.replay(table)
    assert dialin.replay(table, reward="sales").best_fixed == "7"
    assert dialin.replay(table, reward="cost").best_fixed == "9"


def test_a_log_keeps_its_order_and_leaves_out_rows_with_no_probability():
    log = {"hour": [22, 23, 0, 1], "option": list("abab"), "reward": [1, 2, 3, 4]}
    read = dialin.replay(log | {"probability": [0.5, None, 0.5, 0.5]}).log
    assert (read.rewards.tolist(), read.blanks) == ([1, 3, 4], 1)


def test_durations_need_dates():
    with pytest.raises(dialin.InputError, match="has no dates"):
        dialin.replay(alternating(), max_period="2d")


def test_a_longest_period_of_one_row_asks_for_no_cycles():
    assert dialin.replay(alternating(60), max_period=1, seed=SALT).chooser.cycles() == []


def test_real_footfall_has_a_daily_cycle():
    result = dialin.replay(FOOTFALL, seed=SALT)
    assert timedelta(days=1) in [cycle.period for cycle in result.chooser.cycles()]
    assert result.reward > result.fixed_rewards.mean() > result.two_level_rewards.mean()


def test_the_command_prints_json_and_writes_a_page(cli):
    finished = cli("replay", FOOTFALL, "--seed", SALT, "--json", "--report", "page.html")
    assert finished.json()["reward"] == dialin.replay(FOOTFALL, seed=SALT).reward
    assert "<figure>" in Path("page.html").read_text()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("t,a\n1,2\n2,3\n", "two or more options"),
        ("t,option,reward\n1,a,1\n2,b,0\n3,a,1\n", "needs a 'probability' column"),
        ("t,option,reward,probability\n1,a,1,0.5\n2,b,0,1.5\n", "row 3: the probability must"),
        (None, "No such file"),
    ],
)
def test_the_command_names_what_is_wrong(content, message, cli):
    if content:
        Path("table.csv").write_text(content)
    finished = cli("replay", "table.csv")
    assert (finished.status, finished.out) == (2, "")
    assert message in finished.err


def clicks_table(rates, seed=SALT):
    """The control gets nine tenths of the traffic, and so the most clicks."""
    rng = np.random.default_rng(seed)
    return [
        {"step": step, "device": device, "variant": name, "impressions": shown}
        | {"clicks": rng.binomial(shown, rate)}
        for step in range(200)
        for device, pair in rates.items()
        for name, shown, rate in zip(("control", "new"), (9000, 1000), pair, strict=True)
    ]


def test_the_better_rate_wins_and_not_the_most_clicks(cli):
    dialin.tables.write_table("table.csv", clicks_table({"phone": (0.02, 0.04)}))
    result = cli("replay", "table.csv", "--seed", SALT, "--json").json()
    assert result["best_fixed"] == {"option": "new", "reward": pytest.approx(0.04, abs=0.002)}
    assert result["recorded_reward"] == pytest.approx(0.022, abs=0.001)
    assert result["reward"] > 0.037
    opening = " ".join(cli("replay", "table.csv", "--seed", SALT).out.split())
    assert re.search(r"averaged [34][.\d]*% clicks per impression.*always picking new", opening)


@mostly(misses=0.1, broken=0.6)
def test_context_earns_what_no_single_option_does(seed):
    table = clicks_table({"phone": (0.02, 0.04), "desktop": (0.04, 0.02)}, seed)
    result = dialin.replay(table, seed=seed)
    assert result.mean(result.fixed_rewards) == pytest.approx(0.03, abs=0.001)
    assert result.rewards[200:].mean() > 0.038
    report = dialin.report(result)
    assert report.blocks[0].tone == "good"
    assert re.search(r"device phone +new", str(report))
    assert "With all segments pooled" not in str(report)
    assert result.summary()["chooser"]["schedule"] is None


def test_a_busy_row_weighs_more():
    table = {"step": [1, 2, 3], "trials": [10, 10, 1000], "a": [9, 9, 100], "b": [1, 1, 200]}
    result = dialin.replay(table, seed=SALT)
    assert (result.best_fixed, result.mean(result.fixed_rewards)) == (
        "b",
        pytest.approx(202 / 1020),
    )
    assert "trials" not in dialin.replay(table, ignore=["trials"]).series.names


def test_prints_a_name_that_the_terminal_cannot_spell(cli, monkeypatch):
    Path("towns.csv").write_text(
        "t,Köln,Bonn\n" + "".join(f"{t},1,{t % 2}\n" for t in range(20)), encoding="utf-8"
    )
    monkeypatch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert cli("replay", "towns.csv").status == 0
    terminal.seek(0)
    assert r"K\xf6ln" in terminal.read()
