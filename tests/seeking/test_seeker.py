import copy
import json
import math
import pickle

import pytest

import dialin
from dialin import InputError, Seeker
from dialin.seeking import SKIP, TOO_FAR

BAND = {"low": 0, "high": 10, "target": 6, "tolerance": 0.1, "seed": 0}


def told(count):
    seeker = Seeker(**BAND)
    for step in range(count):
        setting = seeker.ask()
        seeker.tell(setting, 2 * setting + 0.3 * math.sin(7 * step))
    return seeker


@pytest.mark.parametrize(
    "clone",
    [
        lambda s: Seeker.from_json(s.to_json()),
        copy.deepcopy,
        lambda s: pickle.loads(pickle.dumps(s)),
    ],
    ids=["json", "deepcopy", "pickle"],
)
def test_resumes_exactly_with_a_try_in_flight(clone):
    seeker = told(6)
    seeker.ask()
    twin = clone(seeker)
    for each in (seeker, twin):
        each.tell(each.ask(), 6.2)
    assert (twin.ask(), twin.result()) == (seeker.ask(), seeker.result())


def test_undo_restores_the_result():
    seeker = told(5)
    before = seeker.result()
    seeker.tell(9, -100)
    assert seeker.undo() == (9, -100)
    assert seeker.result() == before


def test_tries_in_flight_differ_until_withdrawn():
    seeker = told(2)
    settings = [seeker.ask() for _ in range(4)]
    assert len(set(settings)) == 4
    for setting in settings:
        seeker.withdraw(setting)
    assert seeker.ask() == settings[0]


@pytest.mark.parametrize("goal", [BAND, {"low": 0, "high": 9, "limits": "<= 0", "integer": True}])
def test_summary_before_any_try(goal):
    summary = json.loads(json.dumps(Seeker(**goal).summary(), allow_nan=False))
    assert summary["verdict"] == "needs more tries"


def test_warm_start_from_a_table_spends_no_tries(tmp_path):
    (tmp_path / "runs.csv").write_text("dose,level\n1,2\n2,4\n3,\n4,8\n9,too far\n")
    seeker = Seeker(**BAND)
    seeker.warm_start(tmp_path / "runs.csv", setting="dose")
    assert seeker.history == ((1, 2), (2, 4), (4, 8), (9, TOO_FAR))
    assert seeker.tries_used == 0
    assert seeker.ask() == pytest.approx(3, abs=0.3)


@pytest.mark.parametrize(
    ("setting", "outcome"),
    [(11, 1), (1, math.nan), (1, "3"), (1, None), (1, (3, 2)), (1, True), (1, {"p99": 3})],
)
def test_a_refused_try_changes_nothing(setting, outcome):
    seeker = told(2)
    before = seeker.to_state()
    with pytest.raises(InputError):
        seeker.tell(setting, outcome)
    with pytest.raises(InputError, match="pair 2"):
        seeker.warm_start([(1, 2), (setting, outcome)])
    assert seeker.to_state() == before


@pytest.mark.parametrize(
    ("options", "named"),
    [
        ({"tolerance": None}, "tolerance"),
        ({"tolerance": "a lot"}, "tolerance"),
        ({"limits": "p99 <= 1"}, "not both"),
        ({"limits": "p99 = 1", "target": None, "tolerance": None}, "limit"),
        ({"guess": 0.5}, "target"),
        ({"start": 11}, "start"),
        ({"values": [1, 2]}, "not both"),
        ({"low": None, "high": None, "values": [1, 1]}, "differ"),
        ({"step": 11}, "step"),
        ({"effort": (10, 1)}, "effort"),
        ({"effort": (1, 1e308)}, "effort"),
        ({"effort": (1, 10), "budget": 5}, "budget"),
        ({"budget": 5}, "effort"),
        ({"tries": 10**9}, "tries"),
    ],
)
def test_bad_arguments_are_named(options, named):
    with pytest.raises(InputError, match=named):
        Seeker(**BAND | options)


def test_a_warm_start_never_guesses_which_column_is_the_setting():
    table = {"latency": [8, 2, 4], "workers": [4, 1, 2]}
    with pytest.raises(InputError, match="which column holds the setting"):
        Seeker(**BAND).warm_start(table)
    seeker = Seeker(**BAND)
    seeker.warm_start(table, outcome="latency")
    assert seeker.history[0] == (4, 8)


def test_a_warm_start_does_not_land_without_a_fresh_try():
    seeker = Seeker(**BAND, exact=True)
    seeker.warm_start([(3, 6)])
    assert not seeker.done
    assert seeker.run(lambda setting: 2 * setting).tries_used == 1


def test_effort_passes_through_json_with_tries_in_flight():
    seeker = Seeker(**BAND, effort=(0.5, 8))
    first, second = json.loads(json.dumps([seeker.ask(), seeker.ask()]))
    seeker.tell(second, 5.0)
    twin = Seeker.from_json(seeker.to_json())
    for each in (seeker, twin):
        each.tell(first, 7.0)
        each.tell(3, 6.0)
    assert twin.ask() == seeker.ask()
    assert seeker.effort_used == pytest.approx(first["effort"] + second["effort"] + 8)
    assert Seeker.from_result(seeker.result()).result() == seeker.result()


@pytest.mark.parametrize("exact", [None, True])
@pytest.mark.parametrize(
    "goal", [{"limits": "<= 5"}, {"target": 5, "tolerance": 1}, {"target": "max"}]
)
def test_a_search_ends_once_every_value_was_skipped(goal, exact):
    result = dialin.seek(lambda _: "skip", values=[1, 2, 4, 8], exact=exact, seed=0, **goal)
    assert (result.verdict, result.confidence) == ("hidden by skips", 0)
    assert sorted(told.setting for told in result.history) == [1, 2, 4, 8]
    assert "Every setting was skipped" in str(dialin.report(result))


def test_a_skipped_value_is_not_asked_again():
    seeker = Seeker(values=list("abcde"), limits="<= 1", tries=5, seed=0)
    assert sorted(told.setting for told in seeker.run(lambda _: SKIP).history) == list("abcde")


def test_the_fitted_band_holds_the_true_line_near_the_answer():
    curve = told(12).curve(between=(2.9, 3.1), points=3)
    for setting, low, _, high in zip(*curve, strict=True):
        assert low - 0.05 < 2 * setting < high + 0.05 < low + 1
