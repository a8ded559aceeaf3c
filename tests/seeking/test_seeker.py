import copy
import json
import math
import pickle

import pytest

from dialin import InputError, Seeker
from dialin.seeking import TOO_FAR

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
        ({"tries": 10**9}, "tries"),
    ],
)
def test_bad_arguments_are_named(options, named):
    with pytest.raises(InputError, match=named):
        Seeker(**BAND | options)
