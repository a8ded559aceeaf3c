"""A process's connections to a store, lent for one transaction at a time."""

import os
import threading
import weakref
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any, Self

from dialin.ground.files import FilePath
from dialin.studies.errors import StoreError
from dialin.studies.storage.driver import WHOLE_STORE, Driver, driver_for
from dialin.studies.storage.waiting import seconds_left, too_busy

_FOR_READERS, _FOR_PROBES = 2, 3
"""Connections past the limit, so that waiting writers hold up neither."""


class Transaction:
    """Borrows a connection for a block, and commits at its end. SQL marks parameters with `?`.

    After a failure, nothing more runs and nothing commits.
    """

    def __init__(self, store: "Store", study: int | None, spare: int = 0) -> None:
        self.driver = store.driver
        self.cursor: Any = None
        self.thread = threading.get_ident()
        self.sound = False
        self._store, self._study, self._spare = store, study, spare
        self._changing = False

    def __enter__(self) -> Self:
        self._store._lend(self, self.driver.max_connections + self._spare)
        try:
            self.sound = True
            self._attempt(self._begin)
            if self._study == WHOLE_STORE:
                self.begin_changes()
        except BaseException:
            self._store._take_back(self)
            raise
        return self

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        try:
            if error is None and self._study is not None:
                self._attempt(self.driver.commit, self.cursor)
        finally:
            self._store._take_back(self)

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        rows: list[Any] = self._attempt(self._fetch, sql, parameters)
        return rows

    def run(self, sql: str, *parameters: object) -> None:
        self.begin_changes()
        self._attempt(self._execute, sql, parameters)

    def insert(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            self.begin_changes()
            self._attempt(self.driver.insert, self.cursor, table, rows)

    def begin_changes(self) -> None:
        if not self._changing:
            self._attempt(self.driver.begin_changes, self.cursor)
            self._changing = True

    def _begin(self) -> None:
        if self.cursor is not None:
            try:
                return self._begin_on_cursor()
            except self.driver.error:
                pass  # The server may have restarted since the last call, which costs nothing.
            stale, self.cursor = self.cursor, None
            self.driver.disconnect(stale)
        self.cursor = self.driver.connect()
        return self._begin_on_cursor()

    def _begin_on_cursor(self) -> None:
        if self._study is None:
            self.driver.begin_reading(self.cursor)
        else:
            self.driver.begin_turn(self.cursor, self._study)

    def _execute(self, sql: str, parameters: Sequence[object]) -> Any:
        return self.cursor.execute(sql.replace("?", self.driver.marker), parameters)

    def _fetch(self, sql: str, parameters: Sequence[object]) -> Any:
        return self._execute(sql, parameters).fetchall()

    def _attempt(self, step: Callable[..., Any], *arguments: object) -> Any:
        if not self.sound:
            raise StoreError(f"{self.driver.label}: the transaction was lost to an earlier error")
        self.sound = False  # An interruption may leave a statement half sent.
        try:
            result = step(*arguments)
        except (self.driver.error, OSError) as error:
            raise self.driver.explain(error) from None  # Its traceback may hold the password.
        self.sound = True
        return result


class Store:
    """All of a process's studies in one store share this pool. Get it from `store_at`."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.format_checked = False
        """Any failure clears this, as the store may have been replaced by one of another format."""
        self._idle: list[Any] = []
        self._lent: list[Transaction] = []
        self._lock = threading.RLock()
        self._changed = threading.Condition(self._lock)
        self._waiting = 0
        self._forking = False
        weakref.finalize(self, _hang_up, driver, self._idle)

    def reading(self, *, probe: bool = False) -> Transaction:
        """Read one consistent view."""
        return Transaction(self, None, _FOR_PROBES if probe else _FOR_READERS)

    def writing(self, study: int) -> Transaction:
        """Be the only writer of the study with this id."""
        return Transaction(self, study)

    def close(self) -> None:
        """Close the connections that are not in use."""
        with self._lock:
            _hang_up(self.driver, self._idle, last=not self._lent)

    def _lend(self, transaction: Transaction, limit: int) -> None:
        with self._lock:
            if not self._may_lend(limit):
                self._waiting += 1
                try:
                    if not self._changed.wait_for(lambda: self._may_lend(limit), seconds_left()):
                        raise too_busy(self.driver.label)
                finally:
                    self._waiting -= 1
            transaction.cursor = self._idle.pop() if self._idle else None
            self._lent.append(transaction)

    def _may_lend(self, limit: int) -> bool:
        if len(self._lent) >= limit:
            return False
        if self._forking and all(one.thread != threading.get_ident() for one in self._lent):
            return False
        # Connections to a replaced file all close before any opens the new one, as they would
        # share the files beside it, and closing one would drop the other's locks.
        cursors = self._idle[-1:] or [one.cursor for one in self._lent if one.cursor][:1]
        if not cursors or self.driver.is_current(cursors[0]):
            return True
        if not self._lent:
            _hang_up(self.driver, self._idle)
            self.format_checked = False
        return not self._lent

    def _take_back(self, transaction: Transaction) -> None:
        cursor, reusable = transaction.cursor, False
        try:
            if transaction.sound:
                self.driver.end(cursor)
                reusable = True
        except self.driver.error:
            pass
        finally:
            if cursor is not None and not reusable:
                self.format_checked = False
                self.driver.disconnect(cursor)
            with self._lock:
                transaction.sound = False
                self._lent.remove(transaction)
                if reusable:
                    self._idle.append(cursor)
                if self._waiting or self._forking:
                    self._changed.notify_all()

    @contextmanager
    def _disconnected(self) -> Iterator[None]:
        """A connection that crosses a fork shares its socket, or believes in locks it has lost."""
        thread = threading.get_ident()
        with self._lock:
            self._forking = True
            self._changed.wait_for(lambda: all(one.thread == thread for one in self._lent))
            for transaction in self._lent:
                self._idle.append(transaction.cursor)
                transaction.cursor, transaction.sound = None, False
            _hang_up(self.driver, self._idle, last=not self._lent)
            yield
            self._forking = False
            self._changed.notify_all()


def _hang_up(driver: Driver, cursors: list[Any], *, last: bool = True) -> None:
    while cursors:
        if (cursor := cursors.pop()) is not None:
            driver.disconnect(cursor)
    if last:
        driver.release()


_STORES: weakref.WeakValueDictionary[str, Store] = weakref.WeakValueDictionary()
_FINDING = threading.Lock()
_FORKING = ExitStack()


def store_at(address: FilePath) -> Store:
    driver = driver_for(address)
    with _FINDING:
        return _STORES.get(driver.address) or _STORES.setdefault(driver.address, Store(driver))


def _before_fork() -> None:
    _FINDING.acquire()
    _FORKING.callback(_FINDING.release)
    for store in list(_STORES.values()):
        _FORKING.enter_context(store._disconnected())


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_before_fork, after_in_parent=_FORKING.close, after_in_child=_FORKING.close
    )
