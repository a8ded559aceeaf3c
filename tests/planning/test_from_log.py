import os
from contextlib import suppress

import numpy as np
import pytest
from scipy.stats import norm

from dialin import InputError
from dialin.planning import Planner, load_plan
from dialin.planning.from_log import fit_log, plan_from_log
from dialin.tables import write_table

SALT = int(os.environ["DIALIN_TEST_SALT"])
COLUMNS = {"setting": "price", "outcome": "units"}
AIM = COLUMNS | {"target": 250, "tolerance": 25}


def shop(weeks=400, stores=1, noise=0.2, carry=0.0, seed=0):
    """Store 0 sells 1000 / price^2, and half as much again on a deal, which also cuts the price."""
    rng = np.random.default_rng([SALT, seed])
    store, week = np.divmod(np.arange(stores * weeks), weeks)
    deal = (rng.random(week.size) < 0.3) * 1.0
    price = np.round(rng.uniform(1.6, 3, week.size) - 0.4 * deal, 2)
    luck = rng.normal(0, noise, week.size)
    for row in range(1, week.size):
        luck[row] += carry * luck[row - 1]
    units = 1000 * (1 + store) * price ** -(2 + store / 10) * 1.5**deal * np.exp(luck)
    return {"store": store, "week": week, "price": price, "deal": deal, "units": units}


def test_the_plan_matches_the_truth_behind_a_long_log():
    logs = (shop(3000, seed=seed) for seed in range(9))
    found = [plan_from_log(log, **AIM, controls={"deal": 0}, tries=3) for log in logs]
    once = 2 * norm.cdf(np.log(275 / 225) / 2 / 0.2) - 1
    # The chance is flat near its top, so one log's setting has a deviation of 0.03.
    assert np.mean([each.setting for each in found]) == pytest.approx(2, abs=0.04)
    by_try = np.mean([each.by_try for each in found], axis=0)
    assert by_try == pytest.approx(1 - (1 - once) ** np.arange(1, 4), abs=0.03)


def test_a_control_separates_the_deal_from_the_price():
    fit = fit_log(shop(noise=0.02), **COLUMNS, controls=["deal"])
    for deal in (0, 1):
        middle = fit.predict([1.5, 2.5], controls={"deal": deal}).middle
        assert middle == pytest.approx(1.5**deal * np.array([444.4, 160]), rel=0.02)


def test_a_control_may_be_text():
    log = shop(noise=0.02)
    log["deal"] = np.where(log["deal"], "Flyer", "quiet").tolist()
    assert plan_from_log(log, **AIM, controls=["deal=flyer"]).setting == pytest.approx(
        2.45, abs=0.05
    )


def test_each_group_has_its_own_curve_and_rows_may_come_in_any_order():
    log = shop(100, stores=6, noise=0.05, carry=0.5)
    shuffled = {
        name: np.random.default_rng([SALT, 1]).permutation(cells) for name, cells in log.items()
    }
    fits = (fit_log(rows, **COLUMNS, group="store", controls=["deal"]) for rows in (log, shuffled))
    first, second = (fit.predict([1.7, 2.8], member=5).middle for fit in fits)
    assert np.log(first[1] / first[0]) / np.log(2.8 / 1.7) == pytest.approx(-2.5, abs=0.08)
    assert second == pytest.approx(first)


@pytest.mark.parametrize("carry", [0, 0.7, 1])
def test_intervals_cover_later_weeks(carry):
    logs = [shop(300, stores=12, noise=0.1, carry=carry, seed=seed) for seed in range(3)]
    checks = [fit_log(log, **COLUMNS, group="store", controls=["deal"]).hold_out for log in logs]
    assert 0.765 < np.mean([check.coverage for check in checks]) < 0.835  # One varies by 0.015.
    assert all(check.error < check.blind_error / 2 for check in checks)


def test_the_hold_out_check_shows_a_process_that_changed():
    log = shop()
    log["units"][300:] *= np.exp(
        np.random.default_rng([SALT, 1]).normal(0, np.geomspace(0.3, 20, 100))
    )
    assert fit_log(log, **COLUMNS, controls=["deal"]).hold_out.verdict == "too narrow"


def test_short_logs_do_not_claim_more_chance_than_they_deliver():
    claimed, delivered = [], []
    for seed in range(100):
        with suppress(InputError):  # One log in a hundred looks like a cliff.
            log = shop(14, seed=seed)
            found = plan_from_log(log, **AIM, controls=["deal=0"], tries=1, step=0.1)
            scores = np.log(np.array([225, 275]) * found.setting**2 / 1000) / 0.2
            claimed.append(found.chance)
            delivered.append(np.diff(norm.cdf(scores))[0])
    assert len(claimed) >= 94
    assert np.mean(claimed) == pytest.approx(np.mean(delivered), abs=0.04)


def test_a_surprise_that_lasts_moves_the_next_setting():
    found = plan_from_log(shop(carry=0.8, noise=0.1), **AIM, controls=["deal=0"])
    low, high = (found.plan.move(error=e, setting=found.setting) for e in (-70, 70))
    assert low < high - 0.2


@pytest.mark.parametrize("noise", [0, 0.01])
def test_a_precise_process_gets_fine_settings(noise):
    dial = np.tile(np.linspace(-50, 50, 21), 3)
    heat = 20 - 0.01 * (dial - 60) ** 2 + np.random.default_rng(SALT).normal(0, noise, dial.size)
    log = {"dial": dial + 0.5, "heat": heat}
    found = plan_from_log(log, setting="dial", outcome="heat", target=-3, tolerance=0.05)
    assert found.setting == pytest.approx(60.5 - np.sqrt(2300), abs=0.05)
    assert found.by_try[0] > 0.95


def test_missing_numbers_are_left_out_and_zero_sales_are_kept():
    log = shop()
    log["units"] = np.floor(log["units"] / 150)
    log["units"][:3] = np.nan
    summary = plan_from_log(log, **COLUMNS, target=2, tolerance=0.1).summary()
    assert (summary["rows"], summary["skipped_rows"]) == (397, 3)
    assert 0.3 < summary["by_try"][0] < 0.7


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"target": 5000}, "would need a price outside"),
        ({"low": 0.5}, "low must be near the values in the log"),
        ({"start": 9}, "start"),
        ({"controls": ["deal=3"]}, "'deal' must be near"),
        ({"controls": ["deal=some"]}, "a number"),
        ({"controls": ["price"]}, "different columns"),
        ({"controls": ["cents"]}, "never changes apart from"),
        ({"group": "store"}, "one of 0, 1"),
        ({"member": 1}, "name the group column"),
        ({"outcome": "deal"}, "use seek"),
        ({"outcome": "sold"}, "no column 'sold'"),
        ({"step": 1e-9}, "at most"),
    ],
)
def test_refusals(change, message):
    log = shop(50, stores=2)
    with pytest.raises(InputError, match=message):
        plan_from_log(log | {"cents": 100 * log["price"]}, **AIM | change)


def test_a_saved_plan_answers_alike_and_drives_a_planner(tmp_path):
    found = plan_from_log(shop(carry=0.5), **AIM, max_step=0.2)
    found.plan.save(tmp_path / "plan.json")
    assert load_plan(tmp_path / "plan.json").chance(**found.start) == found.plan.chance(
        **found.start
    )
    planner = Planner(found.plan.model, start=found.start)
    assert planner.ask() == found.setting == pytest.approx(found.start["setting"], abs=0.201)
    planner.tell(found.setting, 260)
    assert planner.summary()["hits"] == 1


def test_the_command(cli, tmp_path):
    write_table("sales.csv", shop(100, stores=3, noise=0.05))
    options = "--setting price --outcome units --target 250 --tolerance 10% --control deal=0"
    arguments = [
        "plan",
        "--from-log",
        "sales.csv",
        *options.split(),
        "--group",
        "store",
        "--for",
        0,
    ]
    assert cli(*arguments, "--json").json()["next_setting"] == pytest.approx(2, abs=0.06)
    assert "Hold-out check" in cli(*arguments, "--report", "plan.html").out
    assert "<figure" in (tmp_path / "plan.html").read_text()
    first = cli(*arguments, "--json", "--sensitivity", "--save", "plan.json").json()
    assert 0 <= first["sensitivity"]["at_deadline"] < 1
    assert cli("plan", "plan.json", "--json").json()["next_setting"] == first["next_setting"]
    assert cli(*arguments, "--error", 3).status == 2
