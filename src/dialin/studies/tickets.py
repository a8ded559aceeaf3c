"""The events of a study's record, and the tickets that they add up to."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from dialin.contract import Plain
from dialin.studies.encoding import moment_from

Status = Literal["open", "told", "expired", "withdrawn"]

STATUS_AFTER: dict[str, Status] = {
    "ask": "open",
    "tell": "told",
    "record": "told",  # An outcome that was never asked for: a ticket issued and told at once.
    "expire": "expired",
    "withdraw": "withdrawn",
    "correct": "told",
    "undo": "withdrawn",
}
AMENDMENTS = ("correct", "undo")
NO_TICKET = 0
"""The ticket of the events "change" and "import", which concern the whole study."""


class Event(NamedTuple):
    """One row of the record. Its detail is all that the learner needs to live through it again."""

    number: int
    action: str
    ticket: int
    time: float
    detail: Plain


@dataclass(slots=True)
class Ticket:
    """One ask and what became of it."""

    id: int
    value: Any
    """The setting or option to use; once told, the one really used."""
    status: Status
    outcome: Any
    """None until told, unless the ticket expired with a default outcome."""
    proposed: Any
    probability: float | None
    """The chance that the learner would propose what it did, if it chooses at random."""
    context: Plain
    """The keyword arguments of the ask and the tell, as JSON data."""
    timestamp: float
    corrected: bool = False
    """Whether its outcome was put in the place of another, or of none."""

    @property
    def asked(self) -> datetime:
        """When the ticket was issued, by the wall clock."""
        return datetime.fromtimestamp(self.timestamp, UTC)

    @property
    def at(self) -> datetime | float | None:
        """The step or datetime that the learner was asked about, if it keeps time."""
        return moment_from(self.context.get("at"))

    def to_plain(self) -> Plain:
        return {
            "id": self.id,
            "value": self.value,
            "status": self.status,
            "outcome": self.outcome,
            "proposed": self.proposed,
            "probability": self.probability,
            "context": self.context,
            "asked": self.asked.isoformat(),
            "corrected": self.corrected,
        }


def ticket_from(first: Event, last: Event) -> Ticket:
    """Make a ticket from the event that issued it and the latest one about it."""
    issued = first.detail
    return Ticket(
        first.ticket,
        last.detail["value"],
        STATUS_AFTER[last.action],
        last.detail.get("outcome"),
        issued.get("proposed", issued["value"]),
        issued.get("probability"),
        dict((last.detail if "context" in last.detail else issued)["context"]),
        issued.get("asked", first.time),
        last.action == "correct",
    )


@dataclass(frozen=True)
class Counts:
    """How many tickets have each status, and in all."""

    asked: int
    open: int
    told: int
    expired: int
    withdrawn: int
