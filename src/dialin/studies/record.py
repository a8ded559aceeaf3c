"""One study's rows, within one transaction: its events, tally, keys, held sums and snapshots."""

import json
import re
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from operator import attrgetter
from typing import Any, NamedTuple

from dialin.contract import Plain
from dialin.studies.definition import Stored
from dialin.studies.encoding import encode
from dialin.studies.errors import GoneError, StoreError
from dialin.studies.schema import RARE
from dialin.studies.storage.store import Transaction
from dialin.studies.tally import Tally, last_event, up_to_date
from dialin.studies.tickets import AMENDMENTS, STATUS_AFTER, Event, Status, Ticket, ticket_from

PAGE = 2_000
"""Rows are read this many at a time, so that memory does not grow with the study."""

_HELD_BACK = 200_000
"""Events wait in memory, up to this many, as writing one locks all of a SQLite file."""

_TALLY_EVERY = 32

_EVENTS = "SELECT number, action, ticket, time, detail FROM dialin_events {} WHERE study = ? AND "
_IS_LAST = """number = (
    SELECT MAX(number) FROM dialin_events AS other
    WHERE other.study = dialin_events.study AND other.ticket = dialin_events.ticket
)"""


class Claim(NamedTuple):
    """What an idempotency key was used for."""

    request: str
    number: int
    """An ask's first ticket, or a post's place in its sender's sequence."""
    expires: float | None


class Record:
    def __init__(
        self, transaction: Transaction, stored: Stored, known: Tally | None = None
    ) -> None:
        """`known` is the tally as this process left it, which holds if nothing has happened."""
        self._transaction, self._study, self._stored = transaction, stored.id, stored
        self._unwritten: list[Event] = []
        self._claims: dict[str, Claim] = {}
        self._sums: Plain = {}
        self._snapshot: tuple[int, str] | None = None
        self._must_save_tally = False
        self.tally = known if known and self._ends_at(known.position, known.mark) else self._count()
        self._written = (self.tally.position, self.tally.mark)

    def _ends_at(self, number: int, time: float) -> bool:
        """An empty record must prove its identity otherwise."""
        return bool(number) and last_event(self._transaction, self._study) == (number, time)

    def _count(self) -> Tally:
        sql = "SELECT tally FROM dialin_tallies WHERE uid = ?"
        for (saved,) in self._transaction.rows(sql, self._stored.uid):
            return up_to_date(self._transaction, self._study, saved)
        raise GoneError(
            f"study {self._stored.definition.name!r} was deleted, or its store replaced, "
            "since it was opened"
        )

    def sweep(self, ticket: int) -> None:
        """Note that no ticket up to this one is open."""
        self._must_save_tally |= ticket > self.tally.swept + PAGE
        self.tally.swept = ticket

    def append(self, action: str, ticket: int, detail: Plain, was: Status = "open") -> Event:
        """Add an event. For an amendment, `was` is the status that its ticket had."""
        event = Event(self.tally.position + 1, action, ticket, time.time(), detail)
        self.tally.add(event.number, action, ticket, event.time, was)
        if action in AMENDMENTS or not event.number % _TALLY_EVERY:
            self._must_save_tally = True
        self._unwritten.append(event)
        if len(self._unwritten) >= _HELD_BACK:
            self.flush()
        return event

    def flush(self) -> None:
        if not (
            self._unwritten or self._claims or self._sums or self._snapshot or self._must_save_tally
        ):
            return
        transaction, study = self._transaction, self._study
        events = [(study, *event[:-1], encode(event.detail)) for event in self._unwritten]
        transaction.begin_changes()
        self._require_unchanged()
        transaction.insert("dialin_events", events)
        if self._must_save_tally:
            sql = "UPDATE dialin_tallies SET tally = ? WHERE uid = ?"
            transaction.run(sql, self.tally.to_json(), self._stored.uid)
            for ticket in {event.ticket for event in self._unwritten if event.action in AMENDMENTS}:
                self._drop_snapshots_since_issue(ticket)
        if self._claims:
            self._write_claims()
        if self._sums:
            self._write_sums()
        if self._snapshot:
            self._write_snapshot(*self._snapshot)
        self._unwritten, self._claims, self._snapshot, self._must_save_tally = [], {}, None, False
        self._written = (self.tally.position, self.tally.mark)

    def _require_unchanged(self) -> None:
        """Whoever restores a SQLite file does not wait for the study's turn."""
        if not self._ends_at(*self._written):
            with suppress(GoneError):
                if self._count().position == self._written[0] == 0:
                    return
            self._transaction.sound = False
            raise StoreError(f"{self._transaction.driver.label} was changed under this call")

    def _write_claims(self) -> None:
        if expiring := [key for key, claim in self._claims.items() if claim.expires]:
            self._delete("dialin_keys", "key", expiring)
            sql = "DELETE FROM dialin_keys WHERE expires < ? AND study + 0 = ?"
            self._transaction.run(sql, time.time(), self._study)  # "+ 0" picks the right index.
        claims = [(self._study, key, *claim) for key, claim in self._claims.items()]
        self._transaction.insert("dialin_keys", claims)

    def events(self, after: int) -> Iterator[Event]:
        while page := self._select(f"number > ? ORDER BY number LIMIT {PAGE}", after):
            yield from page
            after = page[-1].number
            if len(page) < PAGE:
                break
        yield from [event for event in self._unwritten if event.number > after]

    def amendments(self, after: int = 0) -> dict[int, Event]:
        """Return each ticket's latest correction or undo among the events after a number."""
        events = self._select("number > ? AND action IN (?, ?) ORDER BY number", after, *AMENDMENTS)
        events += [event for event in self._unwritten if event.action in AMENDMENTS]
        return {event.ticket: event for event in events}

    def about(self, ticket: int) -> list[Event]:
        if len(self._unwritten) > PAGE:
            self.flush()
        unwritten = [event for event in self._unwritten if event.ticket == ticket]
        return self._written_about([ticket]) + unwritten

    def tickets(
        self,
        after: int = 0,
        before: int | None = None,
        limit: int | None = None,
        *,
        status: Status | None = None,
        corrected: bool = False,
        values: Sequence[Any] = (),
        newest_first: bool = False,
    ) -> Iterator[Ticket]:
        """Yield the tickets between two ids, reading no more than is asked for.

        With `values`, those that cannot have one of them are left out.
        """
        if self._unwritten:
            self.flush()
        counts = self.tally.counts()
        left = min(getattr(counts, status or "asked"), counts.asked if limit is None else limit)
        before = min(self.tally.issued + 1, before or self.tally.issued + 1)
        after = min(max(after, self.tally.swept) if status == "open" else after, before)
        patterns = sorted(set(map(_pattern_for, values)))
        alike = " OR ".join(["detail LIKE ?"] * len(patterns)) or "TRUE"
        if patterns:
            before = min(before, self._issued_by_last(alike, patterns) + 1)
        sql = (
            "SELECT ticket FROM dialin_events WHERE study = ? AND ticket > ? AND ticket < ? AND "
            f"{self._condition(status, corrected)} AND ({alike}) AND {_IS_LAST} "
            f"ORDER BY ticket {'DESC' if newest_first else 'ASC'} LIMIT ?"
        )
        while left > 0:
            rows = self._transaction.rows(
                sql, self._study, after, before, *patterns, min(left, PAGE)
            )
            yield from self._tickets_with([ticket for (ticket,) in rows])
            if len(rows) < PAGE:
                return
            left -= PAGE
            after, before = (after, rows[-1][0]) if newest_first else (rows[-1][0], before)

    def _issued_by_last(self, alike: str, patterns: Sequence[str]) -> int:
        """Return the highest ticket as of the last event that matches, or 0 if none does.

        Events are read several times faster in their own order than in that of their tickets.
        """
        last = "SELECT {} FROM dialin_events WHERE study = ? AND {} ORDER BY number DESC LIMIT 1"
        matching = last.format("number", f"({alike})")
        sql = last.format("ticket", f"action IN ('ask', 'record') AND number <= ({matching})")
        rows = self._transaction.rows(sql, self._study, self._study, *patterns)
        return int(rows[0][0]) if rows else 0

    def _condition(self, status: Status | None, corrected: bool) -> str:
        """Spell, from constants alone, what a ticket's last event must be."""
        actions = [
            action
            for action, result in STATUS_AFTER.items()
            if status in (None, result) and (action == "correct" or not corrected)
        ]
        condition = f"action IN ({', '.join(map(repr, ['', *actions]))})"
        if corrected or status in ("expired", "withdrawn"):
            return f"{condition} AND {RARE}"
        if status == "open" and len(self.tally.some_open) == self.tally.statuses["open"]:
            return f"{condition} AND ticket IN ({_numbers(self.tally.some_open)})"
        return condition

    def _tickets_with(self, ids: list[int]) -> list[Ticket]:
        events = self._written_about(ids)
        groups = {ticket: list(group) for ticket, group in groupby(events, attrgetter("ticket"))}
        return [ticket_from(groups[ticket][0], groups[ticket][-1]) for ticket in ids]

    def _written_about(self, ids: list[int]) -> list[Event]:
        condition = f"ticket IN ({_numbers(ids)}) ORDER BY ticket, number"
        return self._select(condition, index=self._transaction.driver.by_ticket) if ids else []

    def claims(self, keys: Collection[str]) -> dict[str, Claim]:
        sql = "SELECT key, request, ticket, expires FROM dialin_keys WHERE study = ? AND key IN"
        rows = self._transaction.rows(f"{sql} ({_marks(keys)})", self._study, *keys)
        unwritten = {key: self._claims[key] for key in keys if key in self._claims}
        return {key: Claim(*rest) for key, *rest in rows} | unwritten

    def claim(self, key: str, claim: Claim) -> None:
        self._claims[key] = claim

    def sums(self) -> Plain:
        """Return the posted counts that are held back, by cell."""
        sql = "SELECT cell, held FROM dialin_sums WHERE study = ?"
        saved = {cell: json.loads(held) for cell, held in self._transaction.rows(sql, self._study)}
        return {cell: held for cell, held in (saved | self._sums).items() if held}

    def hold(self, cell: str, held: Sequence[Any] | None) -> None:
        self._sums[cell] = held

    def _write_sums(self) -> None:
        self._delete("dialin_sums", "cell", list(self._sums))
        rows = [(self._study, cell, encode(held)) for cell, held in self._sums.items() if held]
        self._transaction.insert("dialin_sums", rows)
        self._sums = {}

    def snapshots(self, before: float) -> Iterator[tuple[int, str]]:
        """Yield the snapshots taken before an event, newest first."""
        if any(event.action in AMENDMENTS for event in self._unwritten):
            self.flush()
        for number in self._snapshot_numbers():
            if number < before:
                sql = "SELECT number, state FROM dialin_snapshots WHERE study = ? AND number = ?"
                yield from self._transaction.rows(sql, self._study, number)

    def save_snapshot(self, state: str) -> None:
        self._snapshot = (self.tally.position, state)

    def _write_snapshot(self, number: int, state: str) -> None:
        """Keep one snapshot for each doubling of age, so that a correction replays little."""
        numbers = self._snapshot_numbers()
        kept = {(number - older).bit_length(): older for older in numbers if older < number}
        self._delete("dialin_snapshots", "number", list(set(numbers) - set(kept.values())))
        self._transaction.insert("dialin_snapshots", [(self._study, number, state)])

    def _drop_snapshots_since_issue(self, ticket: int) -> None:
        sql = "DELETE FROM dialin_snapshots WHERE study = ? AND number >= ?"
        self._transaction.run(sql, self._study, self._written_about([ticket])[0].number)

    def _delete(self, table: str, column: str, keys: Sequence[object]) -> None:
        for start in range(0, len(keys), PAGE):
            page = keys[start : start + PAGE]
            sql = f"DELETE FROM {table} WHERE study = ? AND {column} IN ({_marks(page)})"
            self._transaction.run(sql, self._study, *page)

    def _snapshot_numbers(self) -> list[int]:
        sql = "SELECT number FROM dialin_snapshots WHERE study = ? ORDER BY number DESC"
        return [number for (number,) in self._transaction.rows(sql, self._study)]

    def _select(self, condition: str, *parameters: object, index: str = "") -> list[Event]:
        rows = self._transaction.rows(_EVENTS.format(index) + condition, self._study, *parameters)
        details = json.loads(f"[{','.join(row[4] for row in rows)}]")  # Far faster than one by one.
        return [Event._make((*row[:4], detail)) for row, detail in zip(rows, details, strict=True)]


def _pattern_for(value: Any) -> str:
    """Match at least the details that hold this value, be it spelt 5 or 5.0."""
    text = json.dumps(value, separators=(",", ":"))
    start = re.sub(r"\.0$|[\\{].*", "", text)[:100]
    return f'%"value":{start}%'


def _marks(parameters: Collection[object]) -> str:
    return ", ".join("?" * len(parameters)) or "NULL"


def _numbers(numbers: Collection[int]) -> str:
    return ", ".join(f"{number:d}" for number in numbers) or "NULL"
