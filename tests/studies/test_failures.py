"""Kills, races, a full disk and a lost connection. `DIALIN_TEST_FULL=1` runs the long versions."""

import multiprocessing
import os
import random
import resource
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from dialin import Chooser, Study
from dialin.studies import ConflictError, StoreError

KILLS, CYCLES, RACES = (200, 1000, 200) if os.environ.get("DIALIN_TEST_FULL") else (20, 25, 200)
FORK = multiprocessing.get_context("fork")  # Children start warm, with no imports to wait for.

pytestmark = pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")


def chooser():
    return Chooser(["east", "west"], max_period=8, seed=0)


@pytest.fixture(scope="module", autouse=True)
def _warm(tmp_path_factory):
    with Study(tmp_path_factory.mktemp("warm") / "warm.db", "warm", chooser()) as study:
        for step in range(200):
            study.tell(study.ask().id, step % 2)


def run_together(work, count):
    """Run `work(rank, barrier)` in several processes, and return their results."""
    barrier, results = FORK.Barrier(count), FORK.Queue()

    def child(rank):
        try:
            results.put(work(rank, barrier))
        except Exception as error:
            barrier.abort()
            results.put(repr(error))

    children = [FORK.Process(target=child, args=(rank,), daemon=True) for rank in range(count)]
    for process in children:
        process.start()
    found = [results.get(timeout=300) for _ in children]
    for process in children:
        process.join()
    return found


def test_a_kill_loses_no_acknowledged_tell(store, tmp_path, salt):
    acknowledged = tmp_path / "acknowledged"

    def work(running):
        study = Study(store, "s", chooser())
        with acknowledged.open("a", buffering=1) as log:
            while True:
                ticket = study.ask()
                if ticket.id % 5 == 0:
                    running.send(None)
                study.tell(ticket.id, ticket.id % 3)
                log.write(f"{ticket.id}\n")

    chance = random.Random(salt)
    for kill in range(KILLS):
        started, running = FORK.Pipe()
        child = FORK.Process(target=work, args=(running,), daemon=True)
        child.start()
        if kill % 4:  # The others die while opening or creating the store.
            assert started.poll(60)
        time.sleep(chance.uniform(0, 0.03))
        child.kill()
        child.join()
        assert child.exitcode == -signal.SIGKILL

    study, alone = Study(store, "s"), chooser()
    told = {ticket.id: ticket.outcome for ticket in study.history()}
    promised = {ticket: ticket % 3 for ticket in map(int, acknowledged.read_text().split())}
    assert len(promised) >= KILLS
    assert promised.items() <= told.items()
    for ticket in study.tickets():
        assert alone.ask() == ticket.value
        if ticket.status == "told":
            alone.tell(ticket.value, ticket.outcome)
    assert study.learner.to_state() == alone.to_state()


def test_eight_processes_create_and_share_one_study(store):
    def work(rank, barrier):
        barrier.wait()
        study = Study(store, "s", Chooser(["east", "west"], max_period=8))
        for _ in range(CYCLES):
            study.tell(study.ask().id, rank)
        barrier.wait()
        return study.learner.to_state()

    states = run_together(work, 8)
    study = Study(store, "s")
    assert states == [study.learner.to_state()] * 8
    assert sorted(ticket.outcome for ticket in study.history()) == sorted([*range(8)] * CYCLES)


def test_of_two_conflicting_tells_exactly_one_wins(study):
    tickets = [study.ask().id for _ in range(RACES)]

    def work(rank, barrier):  # Each uses the handle that was open before the fork.
        wins = []
        for ticket in tickets:
            barrier.wait()
            try:
                wins.append((study.tell(ticket, rank).id, rank))
            except ConflictError:
                continue
        return wins

    first, second = run_together(work, 2)
    assert sorted(first + second) == [(ticket.id, ticket.outcome) for ticket in study.history()]
    assert study.counts().told == RACES


def test_threads_share_one_handle(study):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda outcome: study.tell(study.ask().id, outcome), range(60)))
    assert sorted(outcome for _, outcome in study.learner.told) == list(range(60))


def test_a_fork_among_busy_threads_leaves_both_sides_working(study):
    def keep_recording():
        while not stop.is_set():
            study.record(0, 0)

    stop = threading.Event()
    with ThreadPoolExecutor(2) as pool:
        busy = [pool.submit(keep_recording) for _ in range(2)]
        try:
            told = run_together(lambda rank, _: study.record(1, 1).value, 3)
        finally:
            stop.set()
    assert (told, [work.result() for work in busy]) == ([1, 1, 1], [None, None])
    assert sum(outcome for _, outcome in study.learner.told) == 3


@contextmanager
def no_room_to_write():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def test_a_full_disk_leaves_memory_and_store_in_agreement(tmp_path, diary):
    study = Study(tmp_path / "full.db", "d", diary())
    ticket = study.ask()
    with pytest.raises(StoreError, match=r"full\.db: .*disk"), no_room_to_write():
        study.tell(ticket.id, 1)
    assert (study.learner.told, study.pending()) == ([], [ticket])
    study.tell(ticket.id, 2)
    assert study.learner.told == Study(tmp_path / "full.db", "d", diary()).learner.told == [[1, 2]]


def test_a_lost_connection_is_an_error_only_within_a_call(postgres, diary):
    import psycopg

    def cut():
        with psycopg.connect(postgres) as admin:
            admin.execute(
                "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE"
                " application_name = current_setting('application_name')"
                " AND pid != pg_backend_pid()"
            )

    def interrupted_tell():
        with study.batch():
            study.tell(ticket.id, 1)
            cut()

    study = Study(postgres, "d", diary())
    cut()
    ticket = study.ask()
    with pytest.raises(StoreError, match="connection"):
        interrupted_tell()
    assert (study.learner.told, study.pending()) == ([], [ticket])


def test_an_interrupted_learner_is_read_again(study, diary, monkeypatch):
    def half_done(self, value, outcome):
        self.told.append("half")
        raise KeyboardInterrupt

    ticket = study.ask()
    with monkeypatch.context() as patch:
        patch.setattr(diary, "tell", half_done)
        with pytest.raises(KeyboardInterrupt):
            study.tell(ticket.id, 1)
    study.tell(ticket.id, 1)
    assert study.learner.told == [[1, 1]]


def test_commits_are_synced(store, study):
    from dialin.studies.schema import open_store

    on_sqlite = not isinstance(store, str)
    with open_store(store).writing(1) as transaction:
        setting = transaction.rows("PRAGMA synchronous" if on_sqlite else "SHOW synchronous_commit")
    assert setting == [(2 if on_sqlite else "on",)]
