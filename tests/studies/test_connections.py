"""Addresses, poolers, encodings, the pool, and how long a call waits for whom."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import psycopg
import pytest
from psycopg.conninfo import make_conninfo

from dialin import InputError, Study
from dialin.studies import StoreError, study_names
from dialin.studies.storage import waiting


def test_libpqs_keywords_name_a_server(postgres, diary, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    study = Study(make_conninfo(postgres), "d", diary())
    assert (study_names(postgres), list(tmp_path.iterdir())) == (["d"], [])
    assert "password" not in repr(study)


@pytest.mark.parametrize(
    "store",
    [
        "host=127.0.0.1 pasword=sesame",
        "Host=127.0.0.1;Password=sesame",
        "host=127.0.0.1;password=sesame",
        "user=me password='sesame",
        "jdbc:postgresql://127.0.0.1/db?password=sesame",
        "me:sesame@127.0.0.1",
    ],
)
def test_a_misspelt_address_becomes_no_file(cli, store, tmp_path):
    finished = cli("new", "s", "planner", "--tries", 1, "--store", store)
    assert (finished.status, list(tmp_path.iterdir())) == (2, [])
    assert "must" in finished.err
    assert "sesame" not in finished.err


def test_cycles_through_pgbouncer_leave_nothing_in_a_session(new_database, diary):
    def cycles(study):
        for outcome in range(20):
            study.tell(study.ask(key=str(outcome)).id, outcome)
        study.correct(1, 7)
        return [ticket.outcome for ticket in study.history()]

    url = new_database(pooled=True)
    with ThreadPoolExecutor(3) as pool:
        told = list(pool.map(cycles, [Study(url, name, diary()) for name in "abc"]))
    assert told == [[7, *range(1, 20)]] * 3
    with psycopg.connect(url, autocommit=True, prepare_threshold=None) as neighbour:
        assert {neighbour.execute("SHOW lock_timeout").fetchone() for _ in range(3)} == {("0",)}


@pytest.mark.parametrize("encoding", ["SQL_ASCII", "LATIN1"])
def test_other_encodings(new_database, diary, encoding):
    url = new_database(encoding)
    Study(url, "café", diary("東京")).record("😀", 1)
    assert Study(url, "café", diary("東京")).learner.told == [["😀", 1]]
    if encoding == "LATIN1":
        with pytest.raises(InputError, match="cannot hold this name"):
            Study(url, "東京", diary())
    else:
        assert Study(url, "東京", diary()).name in study_names(url)


def test_many_busy_studies_share_a_few_connections(postgres, diary):
    studies = [Study(postgres, str(number), diary()) for number in range(30)]
    with ThreadPoolExecutor(30) as pool:
        assert {ticket.id for ticket in pool.map(Study.ask, studies)} == {1}
    with psycopg.connect(postgres) as admin:
        ours = "application_name = current_setting('application_name') AND pid != pg_backend_pid()"
        assert admin.execute(f"SELECT COUNT(*) FROM pg_stat_activity WHERE {ours}").fetchone() <= (
            8,
        )


@contextmanager
def stuck_in_the_learner(diary, monkeypatch, call):
    entered, release, tell = threading.Event(), threading.Event(), diary.tell

    def slow(self, value, outcome):
        if outcome == 99:
            entered.set()
            assert release.wait(60)
        tell(self, value, outcome)

    monkeypatch.setattr(diary, "tell", slow)
    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(call)
        try:
            assert entered.wait(60)
            yield
        finally:
            release.set()
        work.result()


@pytest.mark.parametrize("call", ["record", "correct"])
def test_a_slow_learner_holds_up_only_its_own_writers(
    store, study, reopen, diary, monkeypatch, call
):
    other, rival = Study(store, "other", diary()), reopen()
    study.record(1, 1)
    with stuck_in_the_learner(diary, monkeypatch, lambda: getattr(study, call)(1, 99)):
        assert other.tell(other.ask().id, 1).status == "told"
        assert [ticket.outcome for ticket in study.history()] == [1]
        monkeypatch.setattr(waiting, "WAIT_SECONDS", 0.05)
        for handle in (study, rival):
            with pytest.raises(StoreError, match="gave up waiting"):
                handle.ask()
        monkeypatch.setattr(waiting, "WAIT_SECONDS", 60)
    assert rival.history()[-1].outcome == 99


def test_a_call_waits_for_another_program_once(tmp_path, diary, monkeypatch):
    """The clock moves only as the call sleeps, so its sleeps add up to its wait."""
    study, slept = Study(tmp_path / "s.db", "d", diary(), expire_after=1000), []
    monkeypatch.setattr(waiting.time, "sleep", lambda _: slept.append(20))
    monkeypatch.setattr(waiting.time, "monotonic", lambda: sum(slept))
    with closing(sqlite3.connect(tmp_path / "s.db")) as program:
        program.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreError, match="gave up waiting"):
            study.ask()
    assert (sum(slept), study.ask().id) == (60, 1)
