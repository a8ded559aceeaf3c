"""The file `STORE-lock`, through which the processes that share a SQLite store take turns."""

import json
import os
import sys
import threading
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from dialin.studies.storage.waiting import acquire, retries

_NOTE_BYTES = 256
"""The file holds a short note. Past it, each byte stands for a study."""

if sys.platform == "win32":
    import msvcrt

    def _set_lock(file: int, byte: int, locked: bool) -> None:
        os.lseek(file, byte, os.SEEK_SET)
        msvcrt.locking(file, msvcrt.LK_NBLCK if locked else msvcrt.LK_UNLCK, 1)
else:
    import fcntl

    def _set_lock(file: int, byte: int, locked: bool) -> None:
        fcntl.lockf(file, fcntl.LOCK_EX | fcntl.LOCK_NB if locked else fcntl.LOCK_UN, 1, byte)


class LockFile:
    """A process has one for each store, since closing any handle of a file drops all its locks."""

    def __init__(self, store: str, label: str) -> None:
        self._store, self._path, self.label = Path(store), Path(f"{store}-lock"), label
        self._handle: int | None = None
        self._using = threading.Lock()
        self._locks: dict[int, Lock] = {}

    def holding(self, study: int) -> "Lock":
        return self._locks.get(study) or self._locks.setdefault(study, Lock(self, study))

    def read_note(self) -> Any:
        with self._using, suppress(ValueError):
            if self._handle is not None or self._path.exists():
                return json.loads(os.read(self._from_start(), _NOTE_BYTES))
        return None

    def write_note(self, note: Any) -> None:
        with self._using:
            os.write(handle := self._from_start(), json.dumps(note).encode().ljust(_NOTE_BYTES))
        os.fsync(handle)

    def close(self) -> None:
        with self._using:
            if self._handle is not None:
                os.close(self._handle)
            self._handle = None

    def set_locked(self, study: int, locked: bool) -> bool:
        with self._using:
            handle = self._open()
            try:
                _set_lock(handle, _NOTE_BYTES + study, locked)
            except (BlockingIOError, PermissionError):
                return False
        return True

    def _from_start(self) -> int:
        os.lseek(handle := self._open(), 0, os.SEEK_SET)
        return handle

    def _open(self) -> int:
        if self._handle is None:
            self._handle = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
            with suppress(OSError, AttributeError):  # Whoever may write the store may take turns.
                store = self._store.stat()
                self._path.chmod(store.st_mode & 0o666)
                os.fchown(self._handle, store.st_uid, store.st_gid)
        return self._handle


class Lock:
    """Excludes other threads and processes. The thread that holds it may enter again."""

    def __init__(self, file: LockFile, study: int) -> None:
        self._file, self._study = file, study
        self._among_threads = threading.RLock()
        self._depth = 0

    def acquire(self) -> Self:
        acquire(self._among_threads, self._file.label)
        try:
            if not (self._depth or self._take()):
                any(self._take() for _ in retries(self._file.label))
        except BaseException:
            self._among_threads.release()
            raise
        self._depth += 1
        return self

    def release(self, *_: object) -> None:
        self._depth -= 1
        try:
            if not self._depth:
                self._file.set_locked(self._study, False)
        finally:
            self._among_threads.release()

    __enter__, __exit__ = acquire, release

    def _take(self) -> bool:
        return self._file.set_locked(self._study, True)
