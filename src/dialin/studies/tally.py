"""What a study's record adds up to. It is saved now and then, so that nobody reads it all."""

import json
from dataclasses import dataclass, field
from typing import Self

from dialin.studies.encoding import encode
from dialin.studies.storage.store import Transaction
from dialin.studies.tickets import AMENDMENTS, STATUS_AFTER, Counts

_LISTED_OPEN = 50

_BY_LAST_ACTION = """
SELECT action, COUNT(*), MAX(ticket), MAX(time) FROM dialin_events AS event
WHERE study = ? AND ticket > 0 AND NOT EXISTS (
    SELECT 1 FROM dialin_events AS later
    WHERE later.study = event.study AND later.ticket = event.ticket AND later.number > event.number
) GROUP BY action
"""


@dataclass
class Tally:
    position: int = 0
    """The number of the last event."""
    mark: float = 0.0
    """Its time, which tells it from an event that got the same number after a restore."""
    issued: int = 0
    """The highest ticket."""
    statuses: dict[str, int] = field(
        default_factory=lambda: dict.fromkeys(("open", "told", "expired", "withdrawn"), 0)
    )
    some_open: list[int] = field(default_factory=list)
    """All the open tickets while they are few, which spares a search for a forgotten one."""
    swept: int = 0
    """No ticket up to this one is open."""
    last_told: float | None = None

    @classmethod
    def from_json(cls, text: str) -> Self:
        return cls(**json.loads(text))

    def to_json(self) -> str:
        return encode(vars(self))

    def counts(self) -> Counts:
        return Counts(sum(self.statuses.values()), **self.statuses)

    def add(self, number: int, action: str, ticket: int, time: float, was: str = "open") -> None:
        """Count an event. For an amendment, `was` is the status that its ticket had."""
        self.position, self.mark = number, time
        if (after := STATUS_AFTER.get(action)) is None:
            return
        before = None if action in ("ask", "record") else was
        if ticket > self.issued:
            self.issued = ticket
        self.statuses[after] += 1
        if before:
            self.statuses[before] -= 1
        if after == "told":
            self.last_told = time
        if after == "open" and len(self.some_open) < _LISTED_OPEN:
            self.some_open.append(ticket)
        elif before == "open" and ticket in self.some_open:
            self.some_open.remove(ticket)
        if not self.statuses["open"]:
            self.swept = self.issued


def last_event(transaction: Transaction, study: int) -> tuple[int, float]:
    sql = "SELECT number, time FROM dialin_events WHERE study = ? ORDER BY number DESC LIMIT 1"
    rows = transaction.rows(sql, study)
    return rows[0] if rows else (0, 0.0)


def up_to_date(transaction: Transaction, study: int, saved: str) -> Tally:
    """Add the events since the tally was saved, as it is with every amendment."""
    tally = Tally.from_json(saved)
    sql = "SELECT number, action, ticket, time FROM dialin_events WHERE study = ? AND number >= ?"
    events = transaction.rows(f"{sql} ORDER BY number", study, tally.position)
    follows = not tally.position or (events and events.pop(0)[3] == tally.mark)
    if not follows or any(event[1] in AMENDMENTS for event in events):
        return count_events(transaction, study)  # An earlier release or a restore has been here.
    for event in events:
        tally.add(*event)
    return tally


def count_events(transaction: Transaction, study: int) -> Tally:
    tally = Tally(*last_event(transaction, study))
    for action, count, highest, latest in transaction.rows(_BY_LAST_ACTION, study):
        tally.statuses[STATUS_AFTER[action]] += count
        tally.issued = max(tally.issued, highest)
        if STATUS_AFTER[action] == "told":
            tally.last_told = max(latest, tally.last_told or 0)
    return tally
