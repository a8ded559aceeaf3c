"""Where silence counts as an outcome, a chooser learns in the order of its tickets."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from dialin import Chooser, InputError, Study
from dialin.studies.definition import Definition


def opened(store):
    return Study(store, "s", Chooser(["a", "b"], seed=0), expire_after="1h", default_outcome=0)


def test_clicks_told_at_once_do_not_outweigh_the_silence_around_them(tmp_path, clock):
    study, rng = opened(tmp_path / "s.db"), np.random.default_rng(0)
    for step in range(20):
        for ticket in study.ask_many(50, at=datetime(2027, 3, 1) + step * timedelta(minutes=6)):
            if rng.random() < 0.1:
                study.tell(ticket.id, 1)
        clock(361)
    chooser = study.learner
    assert chooser.schedule().means.mean() == pytest.approx(0.1, abs=0.04)
    assert chooser.told + len(study.waiting()) == len(study.history())
    clock(3600)
    assert (study.learner.told, study.waiting()) == (1000, [])


def test_an_outcome_waits_only_while_an_older_ticket_is_open(store):
    study = opened(store)
    study.tell(study.ask().id, 1)
    study.ask_many(4)
    study.tell(5, 1), study.tell(3, 1), study.record("a", (3, 50))
    assert (study.taught(), study.waiting(), study.learner.told) == ([1, 6], [3, 5], 2)
    study.tell(2, 0)
    assert (study.taught(), study.waiting(), study.learner.told) == ([1, 6, 2, 3], [5], 4)
    study.withdraw(4)
    assert (study.waiting(), study.learner.told) == ([], 5)


def test_with_no_default_outcome_nothing_waits(tmp_path):
    study = Study(tmp_path / "s.db", "s", Chooser(["a", "b"]), expire_after="1h")
    study.tell(study.ask_many(2)[1].id, 1)
    assert study.learner.told == 1


def test_an_outcome_that_has_to_wait_is_checked_at_once(store):
    study = opened(store)
    study.ask_many(3)
    with pytest.raises(InputError, match="reward"):
        study.tell(2, "plenty")
    with pytest.raises(InputError, match="option must be"):
        study.tell(2, 1, value="c")
    study.change("add", "c")
    study.tell(2, 1, value="c")
    with pytest.raises(InputError, match="reward"):
        study.correct(2, "plenty")
    study.withdraw(1)
    assert (study.learner.tries, study.set_aside()) == ({"a": 0, "b": 0, "c": 1}, {})


@pytest.mark.parametrize("snapshots", [True, False])
def test_every_process_learns_the_same_and_each_outcome_once(store, clock, request, snapshots):
    if snapshots:
        request.getfixturevalue("eager_snapshots")
    workers, rng = [opened(store), opened(store)], np.random.default_rng(1)
    for _ in range(120):
        study, draw = workers[rng.integers(2)], rng.random()
        recent = study.tickets(newest_first=True, limit=8)
        if draw < 0.45 or not recent:
            study.ask()
        elif draw < 0.55:
            clock(1000)
        elif draw < 0.62:
            study.undo(recent[rng.integers(len(recent))].id)
        else:
            ticket = recent[rng.integers(len(recent))]
            (study.tell if ticket.status == "open" else study.correct)(ticket.id, draw)
        heard = sorted(study.taught() + study.waiting())
        assert heard == [ticket.id for ticket in study.history()]
        assert study.learner.told == len(study.taught())
    states = [study.learner.to_state() for study in (*workers, opened(store))]
    assert states[0] == states[1] == states[2]


@pytest.mark.usefixtures("eager_snapshots")
def test_a_store_whose_chooser_learnt_at_once_loses_and_doubles_nothing(store, clock, monkeypatch):
    with monkeypatch.context() as earlier_release:
        earlier_release.setattr(Definition, "learns_in_order", False)
        study = opened(store)
        study.tell(study.ask_many(3)[1].id, 1)
        assert study.learner.told == 1
    study = opened(store)
    assert (study.learner.told, study.waiting()) == (0, [2])
    clock(3601)
    assert study.learner.told == 3


def test_show_says_that_an_outcome_waits(cli):
    cli("new", "s", "chooser", "a", "b", "--expire-after", "30m", "--default-outcome", "0")
    cli("ask", "s"), cli("ask", "s"), cli("tell", "s", 2, 1)
    shown = " ".join(cli("show", "s").out.split())
    assert "1 stored outcome will count once older tickets are told or expire, within 30" in shown
    assert "told, waiting" in shown
    assert cli("show", "s", "--json").json()["waiting"] == 1
