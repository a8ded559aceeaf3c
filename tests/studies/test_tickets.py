"""The life of a ticket: told once, expired, withdrawn, corrected or undone."""

import random
from datetime import timedelta

import numpy as np
import pytest

from dialin import InputError, Study
from dialin.studies import ConflictError, Counts, NotFoundError


def test_tells_may_come_out_of_order_and_report_another_value(study, reopen):
    first, second, third = study.ask(), study.ask(), study.ask()
    study.tell(third.id, np.float32(0.5))
    study.tell(first.id, 2, value=7)
    again = reopen()
    assert [(t.id, t.proposed, t.value, t.outcome) for t in again.history()] == [
        (1, 1, 7, 2),
        (3, 3, 3, 0.5),
    ]
    assert again.pending() == [second]
    assert again.learner.told == [[3, 0.5], [7, 2]]
    assert again.counts() == Counts(asked=3, open=1, told=2, expired=0, withdrawn=0)


def test_the_same_tell_is_harmless_and_another_is_refused(study, reopen):
    ticket = study.ask()
    told = study.tell(ticket.id, 1)
    assert reopen().tell(ticket.id, 1.0) == told
    for other in ({"outcome": 0}, {"outcome": 1, "value": 9}):
        with pytest.raises(ConflictError, match="ticket 1 was already told 1 for 1"):
            reopen().tell(ticket.id, **other)
    assert study.learner.told == [[1, 1]]


@pytest.mark.parametrize(
    "outcome", [float("nan"), "much", None, object(), 10**400, [0] * 10**5], ids=type
)
def test_a_refused_outcome_leaves_the_ticket_open(study, outcome):
    ticket = study.ask()
    with pytest.raises(InputError, match="outcome"):
        study.tell(ticket.id, outcome)
    assert (study.pending(), study.revision) == ([ticket], 1)


def test_unknown_tickets_and_keywords_are_named(study):
    with pytest.raises(NotFoundError, match="no ticket 5; it has issued none"):
        study.tell(5, 1)
    with pytest.raises(InputError, match="ticket must be"):
        study.tell("5", 1)
    with pytest.raises(InputError, match="takes no arguments; got 'at'"):
        study.ask(at=3)


@pytest.mark.parametrize(("default", "told"), [(0, [[2, 1], [1, 0]]), (None, [[2, 1]])])
def test_tickets_expire(store, diary, clock, default, told):
    def opened():
        return Study(store, "d", diary(), expire_after=timedelta(hours=1), default_outcome=default)

    study = opened()
    forgotten, answered = study.ask(), study.ask()
    clock(3000)
    study.tell(answered.id, 1)
    young = study.ask()
    clock(1000)
    with pytest.raises(ConflictError, match="ticket 1 expired"):
        study.tell(forgotten.id, 1)
    assert opened().learner.told == told
    assert study.pending() == [young]
    assert len(study.history()) == len(told)
    study.correct(forgotten.id, 1)
    assert opened().learner.told == [[2, 1], [1, 1]]
    clock(3000)
    assert opened().counts() == Counts(asked=3, open=0, told=2, expired=1, withdrawn=0)


def test_a_default_outcome_is_checked_at_once(store, diary):
    with pytest.raises(InputError, match="default_outcome: outcome must be"):
        Study(store, "d", diary(), expire_after=1, default_outcome="none")
    with pytest.raises(InputError, match="needs expire_after"):
        Study(store, "d", diary(), default_outcome=0)


def test_withdrawing_never_discards_an_outcome_but_undoing_does(study):
    told, untold = study.ask(), study.ask()
    study.tell(told.id, 4)
    with pytest.raises(ConflictError, match="no outcome to correct"):
        study.correct(untold.id, 1)
    assert study.withdraw(untold.id).status == "withdrawn"
    with pytest.raises(ConflictError, match="already told"):
        study.withdraw(told.id)
    assert study.undo(told.id) == study.undo(told.id)
    assert (study.history(), study.learner.told, study.learner.withdrawn) == ([], [], [1, 2])
    study.tell(told.id, 5)
    assert study.learner.told == [[1, 5]]


@pytest.mark.usefixtures("eager_snapshots")
def test_any_mix_of_calls_from_several_handles_matches_a_plain_dict(study, reopen, salt):
    chance = random.Random(salt)
    handles = [study, reopen(), reopen()]
    values, endings, waiting = {}, {}, []
    for outcome in range(150):
        handle, move = chance.choice(handles), chance.random()
        if move < 0.4 or not waiting:
            asked = handle.ask()
            values[asked.id] = asked.value
            waiting.append(asked.id)
        elif move < 0.75 or not endings:
            endings[ticket := waiting.pop(chance.randrange(len(waiting)))] = outcome
            handle.tell(ticket, outcome)
        elif move < 0.9:
            endings[ticket := chance.choice(list(endings))] = outcome
            handle.correct(ticket, outcome)
        else:
            endings[ticket := chance.choice(list(endings))] = None
            handle.undo(ticket)
        expected = [[values[key], told] for key, told in endings.items() if told is not None]
        assert chance.choice(handles).learner.told == expected
    assert reopen().learner.told == expected
    assert reopen().counts().told == len(expected)


def test_a_refused_correction_changes_nothing(study, reopen):
    study.tell(study.ask().id, 1)
    with pytest.raises(InputError, match="outcome must be"):
        study.correct(1, "two")
    assert study.learner.told == reopen().learner.told == [[1, 1]]


def test_a_batch_is_kept_whole_or_not_at_all(study, reopen):
    def two_asks(second_outcome):
        with study.batch():
            study.tell(study.ask().id, 1)
            study.tell(study.ask().id, second_outcome)

    with pytest.raises(InputError):
        two_asks("bad")
    assert study.learner.asks == study.counts().asked == 0
    two_asks(2)
    assert reopen().learner.told == [[1, 1], [2, 2]]


def test_pages_and_filters_match_a_plain_list(store, diary, clock, salt, monkeypatch):
    monkeypatch.setattr("dialin.studies.record.PAGE", 7)
    monkeypatch.setattr("dialin.studies.tally._LISTED_OPEN", 3)
    study, chance = Study(store, "d", diary(), expire_after=100), random.Random(salt)
    study.ask_many(5)
    clock(200)
    with study.batch():
        for ticket in study.ask_many(40):
            if (move := chance.randrange(5)) < 3:
                study.tell(ticket.id, 1, value=ticket.id % 2)
            if move < 2:
                study.correct(ticket.id, 2) if move else study.undo(ticket.id)
    every = [study.ticket(number) for number in range(1, 46)]
    for status in (None, "open", "told", "expired", "withdrawn"):
        alike = [ticket for ticket in every if status in (None, ticket.status)]
        assert getattr(study.counts(), status or "asked") == len(alike)
        assert study.tickets(status=status) == alike
        page = study.tickets(status=status, after=2, before=40, limit=9, newest_first=True)
        assert page == [ticket for ticket in alike[::-1] if 2 < ticket.id < 40][:9]
    assert study.tickets(corrected=True) == [ticket for ticket in every if ticket.outcome == 2]
    assert study.tickets(value="0", limit=3) == [t for t in every if t.value == 0][:3]
    for value in {ticket.value for ticket in every} | {-7}:
        assert study.tickets(value=value) == [t for t in every if t.value == value]


def test_looking_tickets_up_does_not_read_the_whole_study(tmp_path, diary):
    """SQLite's steps are counted, by the hundred."""
    study, steps = Study(tmp_path / "s.db", "d", diary()), []
    study.ask()
    with study.batch():
        for outcome in range(3000):
            study.record(0, outcome)
    with study._ledger.store.reading() as transaction:
        transaction.cursor.connection.set_progress_handler(lambda: steps.append(1), 100)
    study.ticket(7), study.pending(), study.counts(), study.tickets(status="expired")
    study.tickets(limit=3, newest_first=True), study.tickets(after=1500, limit=3, status="told")
    assert 0 < len(steps) < 50
