"""One connection to a store: its transactions, its errors and its recovery."""

import os
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

from dialin.errors import DialinError
from dialin.ground.files import FilePath
from dialin.studies.drivers import driver_for
from dialin.studies.errors import StoreError

WHOLE_STORE = 0
"""Stands for a study's id when a transaction creates tables or studies."""


class Database:
    """Connects on first use, and again after any failure. SQL marks its parameters with `?`."""

    def __init__(self, store: FilePath, *, create: bool = False) -> None:
        self._cursor: Any = None
        self._create = create
        self.lock = threading.RLock()
        self.driver = driver_for(store)
        _OPEN[id(self)] = self

    @contextmanager
    def transaction(self, writing: int | None = None) -> Iterator[None]:
        """Read one consistent view or, given a study's id, be its only writer."""
        with self.lock:
            driver = self.driver
            self._begin(driver.begin_reading if writing is None else driver.begin_writing(writing))
            try:
                yield
                self.run("COMMIT")
            except DialinError:
                with suppress(StoreError):
                    self.run("ROLLBACK")
                raise
            except BaseException:
                self.close()  # An interruption may have left a statement half sent.
                raise

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        with self.cursor() as cursor:
            return list(cursor.execute(sql.replace("?", self.driver.marker), parameters).fetchall())

    def run(self, sql: str, *parameters: object) -> None:
        with self.cursor() as cursor:
            cursor.execute(sql.replace("?", self.driver.marker), parameters)

    def insert(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        with self.cursor() as cursor:
            self.driver.insert(cursor, table, rows)

    @contextmanager
    def cursor(self) -> Iterator[Any]:
        """Lend the driver's cursor. A failure hangs up, so that no later statement commits."""
        if self._cursor is None:
            raise StoreError(f"{self.driver.label}: the transaction was lost to an earlier error")
        try:
            yield self._cursor
        except self.driver.error as error:
            self.close()
            raise self._failure(error) from error

    def close(self) -> None:
        with self.lock:
            cursor, self._cursor = self._cursor, None
            if cursor is not None:
                connection = cursor.connection
                cursor.close()
                connection.close()

    __del__ = close

    def _begin(self, sql: str) -> None:
        if self._cursor is not None:
            try:
                return self.run(sql)
            except StoreError:
                pass  # The server may have restarted since the last call, which costs nothing.
        try:
            self._cursor = self.driver.connect(self._create).cursor()
        except self.driver.error as error:
            raise self._failure(error) from None  # The driver's traceback holds the password.
        self._create = False
        return self.run(sql)

    def _failure(self, error: Exception) -> StoreError:
        return StoreError(f"{self.driver.label}: {' '.join(str(error).split())}")


_OPEN: weakref.WeakValueDictionary[int, Database] = weakref.WeakValueDictionary()
_FORKING = threading.Lock()
_HELD = ExitStack()


def _hang_up() -> None:
    """A connection that crosses a fork shares its socket, or believes in locks it has lost."""
    _FORKING.acquire()
    for reference in _OPEN.valuerefs():
        if database := reference():
            _HELD.enter_context(database.lock)
            database.close()


def _resume() -> None:
    _HELD.close()
    _FORKING.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_hang_up, after_in_parent=_resume, after_in_child=_resume)
