"""Posted counts grow the record by time, however many are posted."""

import time

import pytest

from dialin import Chooser, Study
from dialin.studies import backup, counting
from dialin.studies.counting import Count, Post


@pytest.fixture
def banner(store, monkeypatch):
    monkeypatch.setattr(counting, "HOLD_FROM", 2)
    return Study(store, "banner", Chooser(["plain", "bold"]), wall_clock=True)


def post(study, key, option="bold", *sums):
    count = Count(option, time.time() // 86_400 * 86_400 - 86_400, None, *(sums or (10, 3)))
    return study.record_counts([Post(str(key), [count])])[0]


def test_a_large_study_holds_counts_back_and_loses_none(banner, store, tmp_path):
    other = Study(store, "banner")
    for key in range(20):
        post((banner, other)[key % 2], key)
        assert post(banner, key).repeated
    assert post(banner, "x", "gone").refused == post(banner, "y", "gone").refused != []
    assert banner.counts().told == 2
    backup(store, tmp_path / "copy.db")
    for study in (Study(tmp_path / "copy.db", "banner"), other, banner):
        assert [ticket.outcome for ticket in study.history()] == [[3, 10], [3, 10], [54, 180]]


def test_held_counts_are_learnt_in_time_with_or_without_further_posts(banner, monkeypatch):
    for key in range(4):
        post(banner, key, "bold", 2, 4.0, 10.0)
    assert banner.learner.tries["bold"] == 4
    monkeypatch.setattr(counting, "HOLD_SECONDS", 0)
    post(banner, 4, "bold", 2, 4.0, 10.0)
    assert banner.ticket(3).outcome == pytest.approx({"mean": 2, "count": 4, "sd": (4 / 3) ** 0.5})
    assert banner.learner.tries["bold"] == 10


def test_a_sender_keeps_one_key_and_its_late_repeats_do_not_count(banner):
    def send(*sequences, total=1):
        count = Count("bold", 0, None, 1, total)
        return banner.record_counts([Post("sender", [count], number) for number in sequences])

    receipts = send(1, 1, 2) + send(3) + send(1, 3, 5)
    assert [index for index, one in enumerate(receipts) if one.repeated] == [1, 4, 5]
    assert "another request" in str(send(5, total=0)[0])
    assert sum(ticket.outcome[1] for ticket in banner.history()) == 4
