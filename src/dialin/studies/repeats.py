"""Take in the rows of a table that a study does not hold, so that a growing log counts once."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from dialin.contract import Learner, Plain
from dialin.errors import InputError
from dialin.studies.calls import in_units
from dialin.studies.encoding import moment_from, plain
from dialin.studies.entries import ending, enter
from dialin.studies.errors import ConflictError
from dialin.studies.exchange import Row
from dialin.studies.ledger import Ledger
from dialin.studies.tickets import NO_TICKET, Event
from dialin.tables import Table


def take_in(
    ledger: Ledger,
    table: Table,
    rows: list[Row],
    others: Iterable[list[Row]],
    learner: Learner[Any],
    *,
    all_rows: bool,
) -> int:
    """Enter all that is new in one commit, and return the number of such rows.

    `others` are the same rows as they read from other columns, in which form they may be here.
    """
    with ledger.writing() as record:
        readings = [rows, *others] if record.tally.issued and not all_rows else [rows]
        fresh, grown = (rows, {}) if all_rows else compare(readings, record.events(0), learner)
        for ticket, row in grown.items():
            detail = ending(learner, record.about(ticket), row.outcome, None, {})
            record.append("correct", ticket, detail, "told")
        refusals = ledger.replica(record).set_aside  # It learns again once for them all.
        for ticket in grown.keys() & refusals.keys():
            raise InputError(f"{table.place(grown[ticket].index_in_table)}: {refusals[ticket]}")
        if fresh:
            record.append("import", NO_TICKET, {"digest": digest(rows), "rows": len(fresh)})
        for row in fresh:
            try:
                enter(ledger, record, *row[:4], asked=row.asked)
            except InputError as error:
                raise InputError(f"{table.place(row.index_in_table)}: {error}") from error
    return len(fresh) + len(grown)


def compare(
    readings: Sequence[Sequence[Row]], events: Iterable[Event], learner: Learner[Any]
) -> tuple[list[Row], dict[int, Row]]:
    """Return the new rows and, by ticket, the counts that have grown since they were imported.

    A row is known by any of three signs. It lies in a beginning of the table that is all of an
    earlier import. It is an exported ticket that is here already. Or it has a time, and matches a
    ticket that no other row has matched. The first reading is the one meant; any may show a sign.
    """
    rows = readings[0]
    held = _Held(events, learner, exported=any(row.asked for row in rows))
    known = {row.index_in_table for row in rows if held.has_issued(row)}
    matched: set[int] = set()
    for reading in readings:
        imported = reading[: _longest_imported_beginning(reading, held.imports)]
        known |= {row.index_in_table for row in imported}
        unmatched = [row for row in reading if row.index_in_table not in matched]
        matched |= {row.index_in_table for row in unmatched if held.match(row)}
    known |= matched
    unknown = {row.index_in_table: row for row in rows if row.index_in_table not in known}
    grown = {}
    for read in chain(*readings):
        if read.index_in_table not in unknown or (last := held.earlier_count(read)) is None:
            continue
        row = unknown.pop(read.index_in_table)
        if "outcome" in last.detail:  # One that was undone stays so.
            if _trials(row.outcome) < _trials(last.detail["outcome"]):
                raise ConflictError(
                    f"ticket {last.ticket} holds a larger count of {row.value!r} at "
                    f"{row.context['at']}; correct it, or import all rows if this is another log"
                )
            grown[last.ticket] = row
    return list(unknown.values()), grown


class _Held:
    """What a record holds. Each of its tickets accounts for one row at most."""

    def __init__(self, events: Iterable[Event], learner: Learner[Any], *, exported: bool) -> None:
        self.imports: set[str] = set()
        self._learner = learner
        self._issued: Counter[datetime | None] = Counter()
        self._by_facts: defaultdict[object, list[int]] = defaultdict(list)
        self._counts_by_cell: defaultdict[object, list[int]] = defaultdict(list)
        self._last_of_count: dict[int, Event] = {}
        self._matched: set[int] = set()
        end_of_import = 0
        for event in events:
            detail = event.detail
            if event.action == "import":
                self.imports.add(detail["digest"])
                end_of_import = event.number + detail.get("rows", 0)  # 0.1.0 noted none.
            elif exported and event.action in ("ask", "record"):
                self._issued[datetime.fromtimestamp(detail.get("asked", event.time), UTC)] += 1
            if event.ticket in self._last_of_count:
                self._last_of_count[event.ticket] = event
            if "outcome" in detail and (
                facts := _facts(learner, detail["value"], detail["outcome"], detail["context"])
            ):
                self._by_facts[facts].append(event.ticket)
                if event.number <= end_of_import and _trials(detail["outcome"]):
                    self._counts_by_cell[facts[0]].insert(0, event.ticket)  # Claimed oldest first.
                    self._last_of_count[event.ticket] = event

    def has_issued(self, row: Row) -> bool:
        self._issued[row.asked] -= 1
        return self._issued[row.asked] >= 0

    def match(self, row: Row) -> bool:
        # Every study counts its steps from 0, so another's steps say nothing about these.
        if not self._by_facts or (row.asked and not isinstance(row.context["at"], datetime)):
            return False
        facts = _facts(self._learner, row.value, row.outcome, row.context)
        return self._claim(self._by_facts.get(facts, [])) is not None

    def earlier_count(self, row: Row) -> Event | None:
        """Return the last event of an imported count with the row's time, value and segment."""
        if row.asked or not (self._counts_by_cell and _trials(row.outcome)):
            return None
        facts = _facts(self._learner, row.value, row.outcome, row.context)
        ticket = facts and self._claim(self._counts_by_cell.get(facts[0], []))
        return self._last_of_count[ticket] if ticket else None

    def _claim(self, tickets: list[int]) -> int | None:
        while tickets:
            if (ticket := tickets.pop()) not in self._matched:
                self._matched.add(ticket)
                return ticket
        return None


def digest(rows: Sequence[Row]) -> str:
    return hashlib.sha256(json.dumps([row[:4] for row in rows], default=str).encode()).hexdigest()


def _longest_imported_beginning(rows: Sequence[Row], imports: Collection[str]) -> int:
    digests = enumerate(_digests_of_beginnings(rows) if imports else (), start=1)
    return max((length for length, found in digests if found in imports), default=0)


def _digests_of_beginnings(rows: Sequence[Row]) -> Iterator[str]:
    """Yield `digest(rows[:n])` for each n, in one pass."""
    running, encode = hashlib.sha256(), json.JSONEncoder(default=str).encode
    for index, row in enumerate(rows):
        running.update(f"{', ' if index else '['}{encode(row[:4])}".encode())
        closed = running.copy()
        closed.update(b"]")
        yield closed.hexdigest()


def _facts(
    learner: Learner[Any], value: Any, outcome: Any, context: Plain
) -> tuple[object, object] | None:
    """Return a timed decision and its outcome, equal however its time and numbers were spelt."""
    if learner.timed and context.get("at") is not None:
        with suppress(InputError):
            time = learner.clock.read(moment_from(plain("at", context["at"])))
            cell = [time, value, context.get("context")]
            return _frozen(cell), _frozen(in_units(learner, outcome))
    return None


def _trials(outcome: Any) -> float:
    """Return how many rewards a count stands for, or 0 for any other outcome."""
    match outcome:
        case [_, int(trials) | float(trials)] | {"mean": _, "count": int(trials) | float(trials)}:
            return trials
    return 0


def _frozen(data: Any) -> object:
    if isinstance(data, dict):
        parts = ((key, _frozen(part)) for key, part in data.items() if part is not None)
        return frozenset(parts) or None
    return tuple(map(_frozen, data)) if isinstance(data, list) else data
