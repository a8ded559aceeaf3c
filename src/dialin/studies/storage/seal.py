"""Notices that a SQLite file was replaced while its write-ahead log was in use.

SQLite would lay the old log over the new file, and so ignore the replacement or corrupt it. In WAL
mode only a checkpoint writes to the file. Each of ours leaves a seal, so any other write shows.
"""

import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

from dialin.studies.errors import StoreError
from dialin.studies.storage.driver import WHOLE_STORE
from dialin.studies.storage.lock_file import LockFile


class _Contents(NamedTuple):
    tables: list[str]
    cookie: int
    """SQLite's count of changes to the tables, which differs in any backup that it makes."""
    latest: float
    """When the newest event happened."""


def inode(path: str) -> int | None:
    try:
        return os.stat(path).st_ino  # noqa: PTH116 (This runs at every call.)
    except FileNotFoundError:
        return None


class Seal:
    def __init__(self, path: str, label: str, locks: LockFile) -> None:
        self._path, self._label, self._locks = path, label, locks
        self._log = f"{path}-wal"
        self._known: list[int] | None = None

    def is_intact(self, status: os.stat_result | None = None) -> bool:
        """Whether the file is as this process last saw it."""
        return self._stamp(status) == self._known

    def check(self, connection: sqlite3.Connection, status: os.stat_result | None = None) -> bool:
        """Outside a transaction, make the log agree with the file. True if that took a change."""
        if self.is_intact(status):
            return False
        stamp, note = self._stamp(), self._locks.read_note()
        if note is None or note["stamp"] == stamp:
            self._known = stamp
            return False
        with self._locks.holding(WHOLE_STORE):
            note = self._locks.read_note()
            is_broken = note is not None and note["stamp"] != self._stamp()
            if replaced := is_broken and self._was_replaced(connection, note):
                self.adopt_file(connection)
                self.checkpoint(connection)
            elif is_broken:
                self.renew()
        return replaced

    def checkpoint(self, connection: sqlite3.Connection) -> None:
        """Call with the store's lock held. A crash on the way leaves no seal, not a broken one."""
        self._locks.write_note(None)
        connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()
        self.renew()

    def renew(self) -> None:
        """Vouch for the file as it is. Call with the store's lock held."""
        stamp, held = self._stamp(), _Contents([], 0, 0.0)
        with suppress(sqlite3.Error), closing(self._file_alone()) as alone:
            held = _contents(alone)
        note = {"stamp": stamp, "log": inode(self._log), "cookie": held.cookie}
        self._locks.write_note(note | {"latest": held.latest})
        self._known = stamp

    def adopt_file(self, connection: sqlite3.Connection) -> None:
        """Write the file's own pages over the log's, which every connection sees as a commit."""
        with closing(self._file_alone()) as alone:
            if not _is_sound(alone):
                raise StoreError(
                    f"{self._label} was overwritten while in use, and is damaged or half copied"
                )
            alone.backup(connection, progress=self._refuse_to_wait)

    def _was_replaced(self, connection: sqlite3.Connection, note: dict[str, Any]) -> bool:
        """Tell a replacement from `touch`, another program's checkpoint or a copied folder."""
        log = inode(self._log)
        if log is None or not Path(self._log).stat().st_size:
            return False
        if log == note["log"] and self._stamp()[0] != note["stamp"][0]:
            return True
        with suppress(sqlite3.Error), closing(self._file_alone()) as file:
            alone, logged = _contents(file), _contents(connection)
            is_backup = alone.tables == logged.tables and alone.cookie not in (
                logged.cookie,
                note["cookie"],
            )
            is_older = alone.cookie < note["cookie"] or alone.latest < note["latest"]
            if (is_backup or is_older) and _is_sound(file):  # Unlike an interrupted checkpoint.
                return True
        return not _is_sound(connection)

    def _refuse_to_wait(self, status: int, *_: int) -> None:
        if status in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise StoreError(f"{self._label} was overwritten while another program writes to it")

    def _file_alone(self) -> sqlite3.Connection:
        return sqlite3.connect(f"{Path(self._path).as_uri()}?immutable=1", uri=True)

    def _stamp(self, status: os.stat_result | None = None) -> list[int]:
        status = status or os.stat(self._path)  # noqa: PTH116
        return [status.st_ino, status.st_size, status.st_mtime_ns]


def _contents(connection: sqlite3.Connection) -> _Contents:
    tables = [sql for (sql,) in connection.execute("SELECT sql FROM sqlite_master ORDER BY name")]
    latest = None
    with suppress(sqlite3.OperationalError):  # It may have no tables yet.
        [(latest,)] = connection.execute(
            "SELECT MAX((SELECT time FROM dialin_events WHERE study = dialin_studies.id"
            " ORDER BY number DESC LIMIT 1)) FROM dialin_studies"
        )
    [(cookie,)] = connection.execute("PRAGMA schema_version")
    return _Contents(tables, cookie, latest or 0.0)


def _is_sound(connection: sqlite3.Connection) -> bool:
    with suppress(sqlite3.DatabaseError):
        checked = connection.execute("PRAGMA integrity_check(1)").fetchall()
        return checked == [("ok",)] and bool(_contents(connection).tables)
    return False
