"""SQLite. A turn locks one study; the whole file is locked only while rows are written.

Up to SQLite 3.51.2, a checkpoint that overlaps another connection's commit can corrupt the file
(the "WAL-reset bug"). So automatic checkpoints are off, and ours hold the lock that commits do.
"""

import os
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from dialin.errors import DialinError
from dialin.studies.errors import NotFoundError, StoreError
from dialin.studies.storage.driver import WHOLE_STORE
from dialin.studies.storage.lock_file import Lock, LockFile
from dialin.studies.storage.seal import Seal, inode
from dialin.studies.storage.waiting import Patience, retries

LOG_BYTES = 4_000_000
"""A longer log is copied into the file, and then written from its start again."""

_BUSY_SECONDS = 0.05
_ANY_READ = "SELECT 1 FROM sqlite_master LIMIT 1"


class _Cursor(sqlite3.Cursor):
    file: int | None
    log: int | None = None
    """The inodes that its connection has open."""
    locks: list[Lock]


class SQLite:
    marker = "?"
    error: type[Exception] = sqlite3.Error
    max_connections = 100
    find_table = "SELECT 1 FROM sqlite_master WHERE name = ?"
    exclude_all = "SELECT 1"  # A turn notices for itself, as it begins its changes.
    by_ticket = "INDEXED BY dialin_events_by_ticket"  # Or it scans the whole study.
    clustered = "WITHOUT ROWID"

    def __init__(self, path: str) -> None:
        self.label = path
        self.address = os.path.realpath(Path(path).expanduser())
        self._log = f"{self.address}-wal"
        self._locks = LockFile(self.address, path)
        self._seal = Seal(self.address, path, self._locks)
        self._checkpointed = False

    def require(self, *, create: bool) -> None:
        path = Path(self.address)
        if not (path.parent if create else path).exists():
            missing = f"folder {path.parent}" if create else f"store {self.label}"
            raise NotFoundError(f"the {missing} does not exist")
        if not path.exists():
            try:
                self._forget_deleted_store()
                sqlite3.connect(path).close()
            except (sqlite3.Error, OSError) as error:
                raise self.explain(error) from None

    def connect(self) -> _Cursor:
        if (file := inode(self.address)) is None:
            raise self._replaced()
        cursor = sqlite3.connect(
            f"{Path(self.address).as_uri()}?mode=rw",
            uri=True,
            timeout=_BUSY_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        ).cursor(_Cursor)
        cursor.file, cursor.locks = file, []
        cursor.execute("PRAGMA wal_autocheckpoint = 0").fetchall()
        self._seal.check(cursor.connection)
        for setting in ("synchronous = FULL", "fullfsync = ON", f"journal_size_limit={LOG_BYTES}"):
            self._when_free(cursor, f"PRAGMA {setting}")
        if self._when_free(cursor, "PRAGMA journal_mode") == [("wal",)]:
            cursor.log = inode(self._log)
        return cursor

    def is_current(self, cursor: _Cursor) -> bool:
        return cursor.file == inode(self.address) and cursor.log == inode(self._log)

    def disconnect(self, cursor: _Cursor) -> None:
        """The last connection to close copies its log into the file, so they must agree."""
        connection = cursor.connection
        with suppress(sqlite3.Error, OSError, DialinError):
            cursor.close()
            self.end(cursor)
            if self.is_current(cursor):
                self._seal.check(connection)
            elif cursor.log and cursor.file == inode(self.address) and not self._seal.is_intact():
                self._seal.adopt_file(connection)
        connection.close()

    def release(self) -> None:
        self._locks.close()
        self._checkpointed = False

    def begin_reading(self, cursor: _Cursor) -> None:
        self._seal.check(cursor.connection)
        cursor.execute("BEGIN")
        if cursor.log is None:  # Only in WAL mode does a reader never wait.
            self._when_free(cursor, _ANY_READ)

    def begin_turn(self, cursor: _Cursor, study: int) -> None:
        cursor.locks.append(self._locks.holding(study).acquire())
        self._seal.check(cursor.connection)

    def begin_changes(self, cursor: _Cursor) -> None:
        with Patience():
            cursor.locks.append(self._locks.holding(WHOLE_STORE).acquire())
            if cursor.log is None:
                self._when_free(cursor, "PRAGMA journal_mode = WAL")
                self._when_free(cursor, _ANY_READ)
                cursor.log = inode(self._log)
                self._seal.renew()
            self._when_free(cursor, "BEGIN IMMEDIATE")

    def commit(self, cursor: _Cursor) -> None:
        if not cursor.connection.in_transaction:
            return
        cursor.execute("COMMIT")
        try:
            file, log = os.stat(self.address), os.stat(self._log)  # noqa: PTH116
        except FileNotFoundError:
            raise self._replaced() from None
        is_current = (file.st_ino, log.st_ino) == (cursor.file, cursor.log)
        if not is_current or self._seal.check(cursor.connection, file):
            raise self._replaced()
        # The first is at once, so that the file differs from a copy made before it was opened.
        if not self._checkpointed or log.st_size > LOG_BYTES:
            with suppress(sqlite3.Error, OSError):  # The commit stands; the next will try again.
                self._seal.checkpoint(cursor.connection)
                self._checkpointed = True

    def end(self, cursor: _Cursor) -> None:
        try:
            cursor.connection.rollback()
        finally:
            while cursor.locks:
                cursor.locks.pop().release()

    def insert(self, cursor: Any, table: str, rows: Sequence[Sequence[object]]) -> None:
        cursor.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(rows[0]))})", rows)

    def explain(self, error: Exception) -> Exception:
        return StoreError(f"{self.label}: {error}")

    def _forget_deleted_store(self) -> None:
        """A process that still has the old log open must not share it with the new store."""
        if (log := inode(self._log)) is not None:
            with self._locks.holding(WHOLE_STORE):
                if inode(self.address) is None and inode(self._log) == log:
                    for ending in ("shm", "wal"):
                        Path(f"{self.address}-{ending}").unlink(missing_ok=True)

    def _replaced(self) -> StoreError:
        return StoreError(f"{self.label} was deleted or replaced while in use")

    def _when_free(self, cursor: _Cursor, sql: str) -> list[Any]:
        """Wait for other programs' locks, for as long as the call has left."""
        if not _has_run(cursor, sql):
            any(_has_run(cursor, sql) for _ in retries(self.label))
        return cursor.fetchall()


def _has_run(cursor: _Cursor, sql: str) -> bool:
    try:
        cursor.execute(sql)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname.startswith("SQLITE_BUSY"):
            return False
        raise
    return True
