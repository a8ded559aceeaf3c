"""Delete a study, and copy a store out and back, all safely while it is in use."""

from pathlib import Path

from dialin.errors import InputError
from dialin.ground.files import FilePath, replacing
from dialin.studies.definition import Stored, check_name, load
from dialin.studies.record import PAGE, Record
from dialin.studies.schema import open_store, ready
from dialin.studies.storage.driver import WHOLE_STORE, driver_for
from dialin.studies.storage.store import Store, Transaction
from dialin.studies.tally import Tally, up_to_date

_BY_STUDY = {
    "dialin_events": "number",
    "dialin_snapshots": "number",
    "dialin_keys": "key",
    "dialin_sums": "cell",
}
"""The tables whose rows begin with a study's id, and the column that follows it in their key."""

_STUDY = "id, name, kind, settings, expiry, warm_state, wall_clock, uid"


def delete_study(store: FilePath, name: str) -> None:
    """Remove a study and its whole record. Whoever has it open gets `NotFoundError`."""
    opened = open_store(store)
    delete(opened, load(opened, check_name(name), None))


def delete(store: Store, stored: Stored) -> None:
    with ready(store).writing(stored.id) as transaction:
        Record(transaction, stored)  # Raises if it has gone already.
        transaction.run("DELETE FROM dialin_tallies WHERE uid = ?", stored.uid)
        transaction.run("DELETE FROM dialin_studies WHERE uid = ?", stored.uid)
        for table in _BY_STUDY:
            transaction.run(f"DELETE FROM {table} WHERE study = ?", stored.id)


def backup(store: FilePath, path: FilePath) -> None:
    """Write one moment of a SQLite or PostgreSQL store to a file, which is itself a store."""
    source = open_store(store)
    if not _is_file(path) or Path(path).exists():
        raise InputError(f"a backup needs a new file, and {driver_for(path).label} is not one")
    with replacing(path) as scratch:
        target = open_store(scratch, create=True)
        try:
            with source.reading() as reading, target.writing(WHOLE_STORE) as writing:
                _copy(reading, writing)
                writing.run("CREATE TABLE copied (copied INTEGER)")  # See `seal._Contents.cookie`.
                writing.run("DROP TABLE copied")
        finally:
            target.close()
            Path(f"{scratch}-lock").unlink(missing_ok=True)
        if _is_file(store):
            scratch.chmod(Path(source.driver.address).stat().st_mode)


def restore(store: FilePath, copy: FilePath) -> None:
    """Make a store hold the studies of a backup or of another store, and no others."""
    source = open_store(copy)
    target = open_store(store, create=True)
    if source is target:
        raise InputError(f"{source.driver.label} cannot be restored from itself")
    with source.reading() as reading, target.writing(WHOLE_STORE) as writing:
        writing.run(target.driver.exclude_all)
        issued = {uid: tally.issued for uid, tally in _tallies(writing).items()}
        for table in ("dialin_tallies", "dialin_studies", *_BY_STUDY):
            writing.run(f"DELETE FROM {table}")
        _copy(reading, writing, issued)


def _is_file(store: FilePath) -> bool:
    return Path(driver_for(store).address).is_absolute()


def _tallies(transaction: Transaction) -> dict[str, Tally]:
    rows = transaction.rows(
        "SELECT uid, id, tally FROM dialin_studies JOIN dialin_tallies USING (uid)"
    )
    return {uid: up_to_date(transaction, study, saved) for uid, study, saved in rows}


def _copy(source: Transaction, target: Transaction, issued: dict[str, int] | None = None) -> None:
    """`issued` keeps the numbers of lost tickets, which may yet be told, from being used again."""
    studies = source.rows(f"SELECT {_STUDY} FROM dialin_studies")
    target.insert("dialin_studies", [(*row[:-2], bool(row[-2]), row[-1]) for row in studies])
    for uid, tally in _tallies(source).items():
        tally.issued = max(tally.issued, (issued or {}).get(uid, 0))
        target.insert("dialin_tallies", [(uid, tally.to_json())])
    for study, *_ in studies:
        for table, key in _BY_STUDY.items():
            sql = f"SELECT * FROM {table} WHERE study = ? AND {key} > ? ORDER BY {key} LIMIT {PAGE}"
            last: object = -1 if key == "number" else ""
            while rows := source.rows(sql, study, last):
                target.insert(table, rows)
                last = rows[-1][1]
