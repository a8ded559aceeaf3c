"""A process's connections to a store, lent for one transaction at a time."""

import os
import threading
import weakref
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from typing import Any

from dialin.errors import DialinError
from dialin.ground.files import FilePath
from dialin.studies.errors import StoreError
from dialin.studies.storage.driver import WHOLE_STORE, Driver, driver_for
from dialin.studies.storage.waiting import seconds_left, too_busy

_FOR_READERS, _FOR_PROBES = 2, 3
"""Connections past the limit, so that waiting writers hold up neither."""


class Transaction:
    """SQL marks its parameters with `?`. After a failure, nothing more runs and nothing commits."""

    def __init__(self, driver: Driver, cursor: Any) -> None:
        self.driver = driver
        self.cursor = cursor
        self.thread = threading.get_ident()
        self.failed = False
        self.blocks = ExitStack()
        self._changing = False

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        return list(self._attempt(lambda: self._execute(sql, parameters).fetchall()))

    def run(self, sql: str, *parameters: object) -> int:
        """Change rows, and return how many."""
        self.begin_changes()
        return int(self._attempt(lambda: self._execute(sql, parameters).rowcount))

    def insert(self, table: str, rows: Sequence[Sequence[object]]) -> None:
        if rows:
            self.begin_changes()
            self._attempt(lambda: self.driver.insert(self.cursor, table, rows))

    def begin_changes(self) -> None:
        if not self._changing:
            self._attempt(lambda: self.blocks.enter_context(self.driver.changing(self.cursor)))
            self._changing = True

    def require_sound(self) -> None:
        if self.failed:
            raise StoreError(f"{self.driver.label}: the transaction was lost to an earlier error")

    def _execute(self, sql: str, parameters: Sequence[object]) -> Any:
        return self.cursor.execute(sql.replace("?", self.driver.marker), parameters)

    def _attempt(self, step: Any) -> Any:
        self.require_sound()
        self.failed = True  # An interruption may leave a statement half sent.
        with _explained(self.driver):
            result = step()
        self.failed = False
        return result


class Store:
    """All of a process's studies in one store share this pool. Get it from `store_at`."""

    def __init__(self, driver: Driver) -> None:
        self.driver = driver
        self.format_checked = False
        """Any failure clears this, as the store may have been replaced by one of another format."""
        self._idle: list[Any] = []
        self._lent: list[Transaction] = []
        self._changed = threading.Condition()
        self._forking = False
        weakref.finalize(self, _hang_up, driver, self._idle)

    def require(self, *, create: bool) -> None:
        with _explained(self.driver):
            self.driver.require(create=create)

    def reading(self, *, probe: bool = False) -> AbstractContextManager[Transaction]:
        """Read one consistent view."""
        return self._transaction(None, _FOR_PROBES if probe else _FOR_READERS)

    @contextmanager
    def writing(self, study: int) -> Iterator[Transaction]:
        """Be the only writer of the study with this id, and commit at the end."""
        with self._transaction(study, 0) as transaction:
            if study == WHOLE_STORE:
                transaction.begin_changes()
            yield transaction

    def close(self) -> None:
        """Close the connections that are not in use."""
        with self._changed:
            _hang_up(self.driver, self._idle, last=not self._lent)

    @contextmanager
    def _transaction(self, study: int | None, spare: int) -> Iterator[Transaction]:
        transaction = self._lend(self.driver.max_connections + spare)
        try:
            with _explained(self.driver):
                self._begin(transaction, study)
            try:
                yield transaction
                transaction.require_sound()
            except BaseException as error:
                transaction.failed |= not isinstance(error, DialinError)
                with suppress(Exception):
                    transaction.blocks.__exit__(type(error), error, error.__traceback__)
                raise
            transaction.failed = True
            with _explained(self.driver):
                transaction.blocks.close()
            transaction.failed = False
        finally:
            self._take_back(transaction)

    def _begin(self, transaction: Transaction, study: int | None) -> None:
        transaction.failed = True
        if transaction.cursor is not None:
            try:
                return self._begin_on_cursor(transaction, study)
            except self.driver.error:
                pass  # The server may have restarted since the last call, which costs nothing.
            stale, transaction.cursor = transaction.cursor, None
            self.driver.disconnect(stale)
        transaction.cursor = self.driver.connect()
        return self._begin_on_cursor(transaction, study)

    def _begin_on_cursor(self, transaction: Transaction, study: int | None) -> None:
        if study is None:
            self.driver.begin_reading(transaction.cursor)
        else:
            transaction.blocks.enter_context(self.driver.turn(transaction.cursor, study))
        transaction.failed = False

    def _lend(self, limit: int) -> Transaction:
        with self._changed:
            if not self._changed.wait_for(lambda: self._may_lend(limit), seconds_left()):
                raise too_busy(self.driver.label)
            transaction = Transaction(self.driver, self._idle.pop() if self._idle else None)
            self._lent.append(transaction)
        return transaction

    def _may_lend(self, limit: int) -> bool:
        thread = threading.get_ident()
        if len(self._lent) >= limit:
            return False
        if self._forking and all(one.thread != thread for one in self._lent):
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
        cursor, sound = transaction.cursor, False
        try:
            if cursor is not None and not transaction.failed:
                with suppress(self.driver.error):
                    cursor.connection.rollback()
                    sound = True
            if cursor is not None and not sound:
                self.format_checked = False
                self.driver.disconnect(cursor)
        finally:
            with self._changed:
                transaction.failed = True
                self._lent.remove(transaction)
                if sound:
                    self._idle.append(cursor)
                self._changed.notify_all()

    @contextmanager
    def _disconnected(self) -> Iterator[None]:
        """A connection that crosses a fork shares its socket, or believes in locks it has lost."""
        thread = threading.get_ident()
        with self._changed:
            self._forking = True
            self._changed.wait_for(lambda: all(one.thread == thread for one in self._lent))
            for transaction in self._lent:
                self._idle.append(transaction.cursor)
                transaction.cursor, transaction.failed = None, True
            _hang_up(self.driver, self._idle, last=not self._lent)
            yield
            self._forking = False
            self._changed.notify_all()


@contextmanager
def _explained(driver: Driver) -> Iterator[None]:
    try:
        yield
    except (driver.error, OSError) as error:
        raise driver.explain(error) from None  # The driver's traceback may hold the password.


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
