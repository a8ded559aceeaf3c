"""Problems as files and as plain data: the command, saving, and the live planner."""

import csv
import subprocess
import sys
from pathlib import Path

import pytest
from scipy import stats

import dialin
from dialin.planning import Planner, load_plan, price_example, read_problem
from dialin.reports.planning import planner_report

EXAMPLES = Path(__file__).parents[2] / "examples"
every_example = pytest.mark.parametrize("name", ["oven.toml", "valve.toml", "shim.toml"])
LINE = {"kind": "setting", "settings": [0, 1, 2], "response": "setting", "tolerance": 0.5}


def test_with_no_file_the_command_plans_the_price_example(cli):
    assert cli("plan", "--json").json()["chance"] == pytest.approx(0.799542, abs=1e-6)
    moved = cli("plan", "--json", "--error", 10, "--setting", 1.5).json()
    assert moved["chance"] == pytest.approx(0.749852, abs=1e-6)
    assert "80.0%" in cli("plan").out


@every_example
def test_a_saved_plan_gives_the_same_answers(name, cli):
    first = cli("plan", EXAMPLES / name, "--json", "--save", "saved.json", "--report", "page.html")
    assert cli("plan", "saved.json", "--json").json() == first.json()
    assert load_plan("saved.json").move(**first.json()["start"]) == first.json()["move"]
    assert Path("page.html").read_text().count("<figure") >= 2


@every_example
def test_a_plan_with_no_start_has_a_report(name):
    assert "out of reach" in str(dialin.report(load_plan(EXAMPLES / name)))


def test_the_exported_table_holds_every_answer(cli):
    assert cli("plan", "--tries", 2, "--export", "table.csv").status == 0
    rows = list(csv.DictReader(Path("table.csv").read_text("utf-8-sig").splitlines()))
    plan = dialin.plan(price_example(), tries=2)
    assert len(rows) == 2 * 21 * 41
    for row in rows[::37]:
        start = {key: float(row[key]) for key in ("error", "setting", "tries_left")}
        assert (float(row["move"]), float(row["chance"])) == (
            plan.move(**start),
            plan.chance(**start),
        )


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"tolerence": 1}, "tolerence"),
        ({"kind": "other"}, "model.kind"),
        ({"settings": [2, 1]}, "ascending"),
        ({"settings": {"low": 0, "high": 1, "step": 0.3}}, "divisor"),
        ({"settings": {"low": 0, "high": 1, "step": 1e-12}}, "at most 100,000"),
        ({"moves": [0.3]}, "never lands"),
        ({"response": [1, 2]}, "shape of response"),
        ({"response": [1, float("nan"), 2]}, "finite"),
        ({"response": "log(setting)"}, "setting=0"),
        ({"response": "9 ** 9 ** 9 ** 9"}, "finite"),
        ({"response": "setting ^ 2"}, r"\*\*"),
        ({"response": "setting.real"}, "not available"),
        ({"response": "'a' * 10"}, "not a number"),
        ({"response": "sin(1, setting)"}, "takes 1"),
        ({"response": "price"}, "may use setting"),
        ({"response": "1 + " * 1000 + "1"}, "characters"),
        ({"response": lambda price: price}, "parameter of response"),
        ({"landing": {"mean": "setting", "sd": -1}}, "at least 0"),
        ({"conditions": {"values": [0, 1], "transitions": [[1, 0], [0.5, 0.4]]}}, r"\[1\] must"),
    ],
)
def test_a_bad_model_is_named(change, message):
    with pytest.raises(dialin.InputError, match=message):
        dialin.plan(LINE | change)


@pytest.mark.parametrize(
    "arguments",
    [["missing.toml"], ["--setting", 3.04], ["--error", "nan"], ["--tries", 0], ["--memory", 2]],
)
def test_the_command_refuses_bad_input(arguments, cli):
    finished = cli("plan", *arguments)
    assert (finished.status, finished.out) == (2, "")


def test_a_planner_lives_in_a_study(tmp_path):
    planner = Planner(tries=3)
    with dialin.Study(tmp_path / "plans.db", "price", planner) as study:
        study.tell(study.ask().id, 6)
    planner.tell(planner.ask(), 6)
    with dialin.Study(tmp_path / "plans.db", "price") as study:
        assert study.ask().value == planner.ask()


def test_the_command_keeps_the_options_of_a_log_and_of_a_model_apart(cli):
    assert "only with --from-log" in cli("plan", "--target", 3).err
    assert "is needed" in cli("plan", "--from-log", "sales.csv").err


def test_a_planner_counts_down_and_starts_again():
    planner = Planner(tries=2)
    for outcome, left in [(-4, 1), (0, 2), (5, 1), (500, 2)]:
        assert planner.ask() == planner.plan.next_setting(**planner.state)
        planner.tell(planner.ask(), outcome)
        assert planner.state["tries_left"] == left
    assert (planner.summary()["hits"], planner.summary()["failures"]) == (1, 1)


def test_a_planner_claims_no_chance_for_an_error_beyond_its_grid():
    planner = Planner()
    with pytest.raises(dialin.InputError, match="value measured"):
        planner.tell(planner.ask(), False)
    planner.tell(planner.ask(), 500)
    assert Planner.from_json(planner.to_json()).summary()["chance"] is None
    assert "beyond the model's grid" in planner_report(planner).blocks[0].sure


def test_the_command_says_what_one_more_try_is_worth(cli):
    found = cli("plan", "--tries", 4, "--sensitivity", "--json").json()["sensitivity"]
    assert found["at_deadline"] == pytest.approx((1 - 0.799542) / (1 - 0.720970), abs=1e-5)
    assert "One more try" in cli("plan", EXAMPLES / "valve.toml", "--sensitivity").out
    assert cli("plan", EXAMPLES / "shim.toml", "--sensitivity").status == 2


def test_planning_does_not_load_the_compiler():
    code = "import sys, dialin; dialin.plan({'kind': 'price'}, objective='discounted')"
    assert not subprocess.run(
        [sys.executable, "-c", code + "; exit('numba' in sys.modules)"]
    ).returncode


def test_a_prior_must_fit_the_offsets():
    model = LINE | {"kind": "offset", "offsets": [-1, 0, 1], "prior": stats.norm(0, 1)}
    with pytest.raises(dialin.InputError, match=r"13\.4% of the prior"):
        dialin.plan(model)


@every_example
def test_a_planner_resumes_and_refuses_without_change(name):
    planner = Planner(**read_problem(EXAMPLES / name))
    planner.tell(planner.ask(), {"outcome": 7, "condition": 3} if name == "valve.toml" else 7)
    saved = planner.to_json()
    for setting, outcome in [(planner.ask(), float("nan")), (-9, 1), (planner.ask(), {"x": 1})]:
        with pytest.raises(dialin.InputError):
            planner.tell(setting, outcome)
    assert planner.to_json() == saved
    assert Planner.from_json(saved).summary() == planner.summary()
