"""Keeps a process's replica in agreement with the record, through races and failures.

A study's writers take turns, so all processes see one order of events. The learner catches up only
when a call needs it. If a transaction fails after the learner has moved, the replica is thrown away
and read again: memory never runs ahead of the store.
"""

import math
import os
import threading
import time
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

from dialin.contract import Learner, Plain
from dialin.errors import InputError
from dialin.learners import learner_class
from dialin.studies.definition import Stored
from dialin.studies.errors import LearnerError, StoreError
from dialin.studies.record import PAGE, Record
from dialin.studies.replica import Replica
from dialin.studies.schema import ready
from dialin.studies.storage.store import Store
from dialin.studies.storage.waiting import Patience, acquire, stop_clock
from dialin.studies.tally import Tally
from dialin.studies.tickets import STATUS_AFTER, Event

_READERS_PATIENCE = 0.05
"""How long a reader waits to do a writer's chores, which the next call can do as well."""


class Ledger:
    def __init__(self, store: Store, stored: Stored, kind: type[Learner[Any]] | None) -> None:
        self.store, self.stored = store, stored
        self._kind = kind
        self._lock = threading.RLock()
        self._replica: Replica | None = None
        self._tally: Tally | None = None
        self._under_way: tuple[int, Record] | None = None
        """The thread that has the turn, and its record."""
        self._issued = 0
        """The highest ticket seen, so that after a restore no number is issued twice."""
        self._next_expiry = 0.0 if stored.definition.expire_after else math.inf
        _LEDGERS.add(self)

    def writing(self) -> AbstractContextManager[Record]:
        """Take the study's turn, unless this thread has it already."""
        record = self._own_record()
        return nullcontext(record) if record else self._turn(after_expiry=True)

    def reading(self) -> AbstractContextManager[Record]:
        """Read the record, waiting for no writer and loading no learner."""
        record = self._own_record()
        return nullcontext(record) if record else self._view()

    @contextmanager
    def _view(self) -> Iterator[Record]:
        if time.time() >= self._next_expiry:
            with suppress(StoreError), Patience(_READERS_PATIENCE):
                self._expire()
        with ready(self.store).reading() as transaction:
            yield Record(transaction, self.stored)

    @contextmanager
    def consulting(self) -> Iterator[Replica]:
        """Yield the replica, up to date, to be read."""
        acquire(self._lock, self.store.driver.label)
        try:
            with self.reading() as record:
                replica = self.replica(record)
            yield replica
            if replica.is_due() and not self._own_record():
                with suppress(StoreError), Patience(_READERS_PATIENCE), self._turn() as record:
                    self.replica(record)
        finally:
            self._lock.release()

    def replica(self, record: Record) -> Replica:
        """Bring the learner up to date. Call within a turn."""
        replica = self._replica
        if replica and replica.is_at(record):
            return replica
        self._replica = None
        try:
            if not (replica and replica.follow(record)):
                replica = self._rebuilt(record, math.inf, {})
        except StoreError:
            raise
        except Exception as error:
            raise self._broken(error) from error
        self._replica = replica
        return replica

    def next_ticket(self, record: Record) -> int:
        return max(record.tally.issued, self._issued) + 1

    def append(self, action: str, ticket: int, detail: Plain, started: float) -> Event:
        """Record what the learner has just accepted, having worked on it since `started`."""
        assert self._replica
        assert self._under_way
        event = self._under_way[1].append(action, ticket, detail)
        self._replica.note(event)
        self._replica.unsaved_seconds += time.perf_counter() - started
        return event

    def amend(self, record: Record, action: str, events: list[Event], detail: Plain) -> Event:
        """Change how a ticket ended, and learn again from just before its first event."""
        first, replica = events[0], None
        amendment = Event(0, action, first.ticket, 0.0, detail)
        try:
            replica = self._rebuilt(record, first.number, {first.ticket: amendment})
        except StoreError:
            raise
        except Exception:
            pass  # The record can be mended whatever the state of the learner.
        if replica and (refusal := replica.set_aside.get(first.ticket)):
            raise InputError(refusal)
        if replica and "outcome" in detail and replica.backlog.delays(first.ticket):
            replica.check(detail)
        event = record.append(action, first.ticket, detail, STATUS_AFTER[events[-1].action])
        self._replica = replica
        if replica:
            replica.note(event)
            replica.unsaved_seconds = math.inf
        return event

    def _rebuilt(self, record: Record, before: float, amended: dict[int, Event]) -> Replica:
        definition = self.stored.definition
        self._kind = self._kind or learner_class(definition.kind)
        replica = Replica.restore(record, definition, self._kind, before)
        replica.replay(record, record.amendments(replica.position) | amended)
        return replica

    def _broken(self, error: Exception) -> LearnerError:
        definition = self.stored.definition
        return LearnerError(
            f"the {definition.kind} of study {definition.name!r} cannot be built ({error}); "
            "its tickets can still be read, exported, corrected and undone"
        )

    def _own_record(self) -> Record | None:
        under_way = self._under_way
        return under_way[1] if under_way and under_way[0] == threading.get_ident() else None

    @contextmanager
    def _turn(self, *, after_expiry: bool = False) -> Iterator[Record]:
        with Patience():
            if after_expiry and time.time() >= self._next_expiry:
                self._expire()  # Stands if the call is refused.
            acquire(self._lock, self.store.driver.label)
            record, agreed = None, 0
            try:
                with ready(self.store).writing(self.stored.id) as transaction:
                    known, self._tally = self._tally, None
                    record = Record(transaction, self.stored, known)
                    agreed = record.tally.position
                    self._issued = max(self._issued, record.tally.issued)
                    self._under_way = (threading.get_ident(), record)
                    stop_clock()
                    yield record
                    self._save_if_due(record)
                    record.flush()
                self._issued, self._tally = max(self._issued, record.tally.issued), record.tally
            except BaseException as error:
                if record and (record.tally.position != agreed or not _changed_nothing(error)):
                    self._replica = None
                raise
            finally:
                self._under_way = None
                self._lock.release()

    def _save_if_due(self, record: Record) -> None:
        if (replica := self._replica) and replica.is_due() and replica.is_at(record):
            replica.save(record)

    def _expire(self) -> None:
        with self._turn() as record:
            next_expiry = self._close_overdue(record)
        self._next_expiry = next_expiry

    def _close_overdue(self, record: Record) -> float:
        """Return when the next ticket can fall due."""
        definition, now, limit = self.stored.definition, time.time(), 2
        lifetime, outcome = definition.expire_after or math.inf, definition.default_outcome
        while tickets := list(record.tickets(limit=limit, status="open")):
            for ticket in tickets:
                record.sweep(ticket.id - 1)
                if ticket.timestamp + lifetime > now:
                    return ticket.timestamp + lifetime
                detail = {"value": ticket.value, "context": ticket.context}
                ending = detail if outcome is None else detail | {"outcome": outcome}
                record.append("expire", ticket.id, ending)
            limit = min(4 * limit, PAGE)
        return now + lifetime


def _changed_nothing(error: BaseException) -> bool:
    return isinstance(error, InputError | StoreError)


_LEDGERS: weakref.WeakSet[Ledger] = weakref.WeakSet()


def _forget_other_threads() -> None:
    """In a forked child, nobody will finish what they were doing."""
    for ledger in _LEDGERS:
        if ledger._lock.acquire(blocking=False):
            ledger._lock.release()
        else:
            ledger._lock = threading.RLock()
            ledger._replica = ledger._tally = ledger._under_way = None


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_other_threads)
