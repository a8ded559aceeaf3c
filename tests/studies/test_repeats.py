"""Asks and imports that are repeated count once."""

import pytest

from dialin import Chooser, InputError, Study
from dialin.studies import ConflictError


def log(path, rows, timed=True):
    """Pairs of rows are alike in every column, and are true repeats."""
    lines = [
        f"2027-01-01T{row // 2 % 24:02}:00," * timed + f"{'ab'[row // 2 % 2]},{row // 2 % 3}"
        for row in rows
    ]
    path.write_text("\n".join(["at," * timed + "option,reward", *lines]))
    return path


@pytest.mark.parametrize("timed", [True, False])
def test_a_growing_log_and_the_studys_own_export_count_each_row_once(store, tmp_path, timed):
    study, path = Study(store, "s", Chooser(["a", "b"])), tmp_path / "log.csv"
    assert [study.import_history(log(path, range(n), timed)) for n in (39, 41, 41)] == [39, 2, 0]
    study.tell(study.ask().id, 1)
    study.correct(3, 7)
    study.undo(4)
    study.export_history(tmp_path / "export.csv")
    assert study.import_history(tmp_path / "export.csv") == study.import_history(path) == 0
    assert study.counts().told == study.learner.summary()["rewards"] == 41


def test_logs_that_overlap_or_run_backward_count_each_row_once(tmp_path):
    study, path = Study(tmp_path / "s.db", "s", Chooser(["a", "b"])), tmp_path / "log.csv"
    windows = (range(20), range(10, 30), range(35, -1, -1), range(6))
    assert [study.import_history(log(path, rows)) for rows in windows] == [20, 10, 6, 0]
    assert study.import_history(path, all_rows=True) == 6


def test_different_logs_without_times_both_count_in_full(tmp_path):
    study, path = Study(tmp_path / "s.db", "s", Chooser(["a", "b"])), tmp_path / "log.csv"
    days = (range(20), [*range(6), *range(8, 22)])
    assert [study.import_history(log(path, rows, timed=False)) for rows in days] == [20, 20]


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_exports_pass_between_studies_without_doubling(tmp_path, diary, suffix):
    first, second = (Study(tmp_path / "s.db", name, diary()) for name in "ab")
    late, path = first.ask(), tmp_path / f"export{suffix}"
    for study in (first, second):
        study.record(5, 1)
    first.export_history(path)
    assert second.import_history(path) == 1
    first.tell(late.id, 1)
    first.export_history(path)
    assert second.import_history(path) == 1
    second.export_history(path)
    assert first.import_history(path) == 1


def test_an_ask_repeated_with_its_key_issues_one_ticket(store, diary, clock):
    def opened():
        return Study(store, "d", diary(), expire_after=60, default_outcome=0)

    lost = opened().ask(key="order 7")
    assert opened().ask(key="order 7") == lost
    opened().tell(lost.id, 1)
    clock(100)
    assert [ticket.outcome for ticket in opened().history()] == [1]
    assert opened().ask(key="order 8").id == 2
    assert opened().ask_many(3, key="many") == opened().ask_many(3, key="many")
    with pytest.raises(ConflictError, match="another request"):
        opened().ask_many(2, key="many")
    with pytest.raises(InputError, match="key must be"):
        opened().ask(key="")


def test_the_command_takes_a_key(cli):
    cli("new", "s", "chooser", "a", "b")
    first, again, other = (cli("ask", "s", "--key", key).out for key in "xxy")
    assert (first, other[0]) == (again, "2")
    assert "another request" in cli("ask", "s", "--key", "x", "--available", "a").err


def test_a_count_that_has_grown_replaces_its_earlier_self(store, tmp_path):
    def imported(*today):
        rows = ["2026-12-01,a,5,100", *(f"2026-12-02,{count}" for count in today)]
        path.write_text("\n".join(["date,option,clicks,impressions", *rows]))
        return study.import_history(path)

    study, path = Study(store, "s", Chooser(["a", "b"])), tmp_path / "log.csv"
    assert [imported("a,1,30"), imported("a,4,90", "b,2,10"), imported("a,6,90")] == [2, 2, 1]
    assert imported("a,1,30") == imported("a,6,90", "b,2,10") == 0
    with pytest.raises(ConflictError, match="ticket 2 holds a larger count"):
        imported("a,2,40")
    with pytest.raises(InputError, match=r"row 3.*is more than 'impressions'"):
        imported("a,200,100")
    assert [ticket.outcome for ticket in study.history()] == [[5, 100], [6, 90], [2, 10]]
    assert study.learner.tries == {"a": 190, "b": 10}
