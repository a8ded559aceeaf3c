"""Stores that are deleted, replaced, backed up and restored while a study is open."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

from dialin import InputError, Study
from dialin.studies import NotFoundError, StoreError, backup, restore, study_names
from dialin.studies.storage import sqlite


def fill(study, outcomes):
    with study.batch():
        for outcome in outcomes:
            study.tell(study.ask().id, outcome)


def in_another_process(path, script):
    """What a program that shares nothing with this one reads from, or does to, a file."""
    code = f"import sqlite3, sys\nprint(sqlite3.connect(sys.argv[1]).{script}.fetchall())"
    return subprocess.check_output([sys.executable, "-Sc", code, path], text=True).strip()


def stored_outcomes(path):
    assert in_another_process(path, "execute('PRAGMA integrity_check')") == "[('ok',)]"
    sql = "SELECT sum(detail ->> 'outcome'), count(*) FROM dialin_events WHERE action = 'tell'"
    return in_another_process(path, f"execute({sql!r})")


def sqlite_backup(source, target):
    with closing(sqlite3.connect(source)) as old, closing(sqlite3.connect(target)) as new:
        old.backup(new)


def vacuum_into(source, target):
    with closing(sqlite3.connect(source)) as connection:
        connection.execute("VACUUM INTO ?", [str(target)])


def copy_and_remove_log(source, target):
    shutil.copyfile(source, target)
    for ending in ("-wal", "-shm"):
        Path(f"{target}{ending}").unlink()


@pytest.mark.parametrize("save", [backup, sqlite_backup, vacuum_into, shutil.copyfile])
@pytest.mark.parametrize(
    "put_back", [shutil.copyfile, os.replace, sqlite_backup, copy_and_remove_log]
)
@pytest.mark.parametrize("since", [3, 600])
def test_a_file_put_back_by_any_means_is_followed(tmp_path, diary, save, put_back, since):
    path, copy = tmp_path / "live.db", tmp_path / "copy.db"
    with Study(path, "d", diary()) as study:
        fill(study, [1] * 200)
    if save is not shutil.copyfile:  # Which is sound only while nobody has the store open.
        study.record(0, 0), study.undo(201)
    save(path, copy)
    for _ in range(3):
        fill(study, [100] * (since // 3))
    last = study.tickets(limit=1, newest_first=True)[0].id
    put_back(copy, path)
    assert study.tell(study.ask().id, 5).id == last + 1
    assert [outcome for _, outcome in study.learner.told] == [1] * 200 + [5]
    with pytest.raises(NotFoundError, match="lost in a restore"):
        study.tell(last, 100)
    assert stored_outcomes(path) == "[(205, 201)]"


def test_closing_does_not_spoil_a_file_that_was_put_back(tmp_path, diary):
    path, copy = tmp_path / "live.db", tmp_path / "copy.db"
    study = Study(path, "d", diary())
    fill(study, [1] * 200)
    vacuum_into(path, copy)
    fill(study, [100] * 200)
    shutil.copyfile(copy, path)
    study.close()
    assert stored_outcomes(path) == "[(200, 200)]"


def test_a_half_copied_file_is_refused_until_it_is_whole(tmp_path, diary):
    path, copy = tmp_path / "live.db", tmp_path / "copy.db"
    study = Study(path, "d", diary())
    fill(study, [1] * 2000)
    study.close()
    backup(path, copy)
    fill(study, [100]), fill(study, [100])
    path.write_bytes(copy.read_bytes()[:50_000])
    with pytest.raises(StoreError, match="half copied"):
        study.ask()
    shutil.copyfile(copy, path)
    assert study.counts().told == 2000
    assert stored_outcomes(path) == "[(2000, 2000)]"


@pytest.mark.parametrize("meddling", ["touch", "checkpoint", "own table", "copied folder"])
def test_what_is_no_restore_loses_nothing(tmp_path, diary, meddling):
    (tmp_path / "a").mkdir()
    path = tmp_path / "a" / "live.db"
    study = Study(path, "d", diary())
    fill(study, [1] * 50), fill(study, [1] * 50)
    if meddling == "touch":
        os.utime(path, (1, 1))
    elif meddling == "copied folder":
        subprocess.run(["cp", "-r", path.parent, tmp_path / "b"], check=True)
        study = Study(path := tmp_path / "b" / "live.db", "d", diary())
    else:
        in_another_process(path, "execute('PRAGMA wal_checkpoint')")
        if meddling == "own table":
            in_another_process(path, "execute('CREATE TABLE notes AS SELECT 7')")
    fill(study, [1])
    assert stored_outcomes(path) == "[(101, 101)]"
    if meddling == "own table":
        assert in_another_process(path, "execute('SELECT * FROM notes')") == "[(7,)]"


@pytest.mark.parametrize("share", [0.1, 0.5, 0.9])
def test_an_interrupted_checkpoint_is_no_restore(tmp_path, diary, share):
    (tmp_path / "a").mkdir()
    study = Study(path := tmp_path / "a" / "live.db", "d", diary())
    later = Study(path, "later", diary())
    fill(study, [1] * 300), fill(later, [1] * 300), study.close(), fill(later, [1])
    later.delete(), fill(study, [1] * 300)
    subprocess.run(["cp", "-r", path.parent, tmp_path / "b"], check=True)
    in_another_process(tmp_path / "b" / "live.db", "execute('PRAGMA wal_checkpoint')")
    finished = (tmp_path / "b" / "live.db").read_bytes()
    with path.open("r+b") as file:
        file.write(finished[: int(share * len(finished)) // 4096 * 4096])
    assert study.counts().told == 600


@pytest.mark.parametrize("pattern", ["live.db", "live.db*"])
def test_a_deleted_file_takes_no_more_tells(tmp_path, diary, pattern):
    study = Study(path := tmp_path / "live.db", "d", diary())
    ticket = study.ask()
    for file in tmp_path.glob(pattern):
        file.unlink()
    with pytest.raises(StoreError, match="deleted or replaced"):
        study.tell(ticket.id, 1)
    assert not path.exists()
    fill(Study(path, "d", diary()), [2])
    with pytest.raises(NotFoundError, match="was deleted"):
        study.tell(ticket.id, 1)
    assert stored_outcomes(path) == "[(2, 1)]"


def test_a_file_deleted_within_a_call_fails_that_call(tmp_path, diary):
    def tell_and_delete():
        with study.batch():
            study.record(1, 1)
            path.unlink()

    study = Study(path := tmp_path / "live.db", "d", diary())
    with pytest.raises(StoreError):
        tell_and_delete()


def test_another_process_makes_a_new_store_where_an_open_one_was(tmp_path, diary):
    study = Study(path := tmp_path / "live.db", "d", diary())
    fill(study, [1] * 50), fill(study, [1] * 50)
    path.unlink()
    code = "import sys, dialin.studies.schema as s; s.open_store(sys.argv[1], create=True)"
    subprocess.run([sys.executable, "-c", code, path], check=True)
    with pytest.raises(NotFoundError, match="was deleted"):
        study.ask()
    assert (study_names(path), stored_outcomes(path)) == ([], "[(None, 0)]")


def test_backup_and_restore_under_open_studies(store, study, reopen, diary, tmp_path):
    fill(study, [1, 2])
    asked = study.ask(key="first")
    backup(store, tmp_path / "copy.db")
    assert [path.name for path in tmp_path.glob("*copy*")] == ["copy.db"]
    fill(study, [100, 100])
    later, idle = Study(store, "later", diary()), reopen()
    assert len(idle.learner.told) == 4
    restore(store, tmp_path / "copy.db")
    fill(reopen(), [3, 4])  # As many events as were lost.
    assert idle.learner.told == study.learner.told == [[1, 1], [2, 2], [4, 3], [5, 4]]
    assert [ticket.id for ticket in study.history()] == [1, 2, 6, 7]
    assert study.ask(key="first") == asked
    with pytest.raises(NotFoundError):
        later.ask()
    with pytest.raises(InputError, match="needs a new file"):
        backup(store, tmp_path / "copy.db")


def test_a_restore_in_the_middle_of_a_call_fails_that_call(tmp_path, diary):
    def tell_across_a_restore():
        with study.batch():
            study.record(1, 3)
            restore(store, tmp_path / "copy.db")

    study = Study(store := tmp_path / "live.db", "d", diary())
    fill(study, [1])
    backup(store, tmp_path / "copy.db")
    fill(study, [2])
    with pytest.raises(StoreError, match="changed under this call"):
        tell_across_a_restore()
    assert study.learner.told == [[1, 1]]


def test_a_deleted_study_is_gone_for_all_and_its_name_is_free(store, study, reopen, diary):
    other, kept = reopen(), Study(store, "kept", diary())
    fill(study, [1]), fill(kept, [9])
    study.ask(key="k")
    study.delete()
    assert study_names(store) == ["kept"]
    namesake = reopen()
    assert (namesake.ask(key="k").id, namesake.learner.told) == (1, [])
    for call in (other.ask, other.history, other.delete):
        with pytest.raises(NotFoundError, match="was deleted"):
            call()
    assert (namesake.uid != study.uid, kept.learner.told) == (True, [[1, 9]])


def test_the_commands(cli):
    cli("new", "s", "chooser", "a", "b")
    cli("ask", "s")
    assert [cli(*line.split()).status for line in ("backup b.db", "delete s", "ask s")] == [0, 0, 2]
    assert cli("restore", "b.db").status == 0
    assert cli("ask", "s").out.startswith("2\t")


def test_checkpoints_never_overlap_a_commit_and_keep_the_log_short(tmp_path, diary, monkeypatch):
    """SQLite's WAL-reset bug needs one connection to commit while another checkpoints."""

    def watch(sql):
        if "wal_checkpoint" in sql:
            code = f"import fcntl; fcntl.lockf(open({f'{path}-lock'!r}, 'r+'), 6, 1, 256)"
            rivals.append(subprocess.run([sys.executable, "-Sc", code], capture_output=True))

    monkeypatch.setattr(sqlite, "LOG_BYTES", 100_000)
    study, rivals = Study(path := tmp_path / "live.db", "d", diary()), []
    with suppress(StoreError), study._ledger.store.reading() as transaction:
        assert transaction.rows("PRAGMA wal_autocheckpoint") == [(0,)]
        transaction.cursor.connection.set_trace_callback(watch)
    for outcome in range(30):
        study.record(0, outcome)
        assert Path(f"{path}-wal").stat().st_size < 200_000
    assert len(rivals) >= 2
    assert all(b"BlockingIOError" in rival.stderr for rival in rivals)
