"""Turn a call into an event: check it, put it to the learner, and enter it in the record."""

import time
from datetime import datetime
from typing import Any

from dialin.contract import Learner, Plain
from dialin.errors import refusal
from dialin.studies import calls
from dialin.studies.encoding import plain
from dialin.studies.ledger import Ledger
from dialin.studies.record import Record
from dialin.studies.tickets import Event, Ticket, ticket_from
from dialin.validate import between


def issue(ledger: Ledger, record: Record, given: Plain) -> Ticket:
    learner, started = ledger.replica(record).learner, time.perf_counter()
    context = calls.ask_context(learner, given, wall_clock=ledger.stored.definition.wall_clock)
    value = plain("the learner's value", calls.call(learner, "ask", (), context))
    detail = {"value": value, "context": context}
    if (probability := learner.last_probability) is not None:
        detail["probability"] = float(probability)
    if (draw := learner.last_draw) is not None:
        detail["draw"] = plain("the learner's draw", draw)
    event = ledger.append("ask", ledger.next_ticket(record), detail, started)
    return ticket_from(event, event)


def enter(
    ledger: Ledger,
    record: Record,
    value: Any,
    outcome: Any,
    probability: float | None,
    context: Plain,
    asked: datetime | None = None,
) -> Ticket:
    """Make a told ticket of a decision that was taken elsewhere."""
    learner, wall_clock = ledger.replica(record).learner, ledger.stored.definition.wall_clock
    detail = {
        "value": plain("value", value),
        "outcome": _outcome(learner, outcome),
        "context": calls.ask_context(learner, context, "tell", wall_clock=wall_clock),
    }
    if probability is not None:
        detail["probability"] = between("probability", probability, 0, 1)
    if asked is not None:
        detail["asked"] = asked.timestamp()
    event = teach(ledger, record, "record", ledger.next_ticket(record), detail)
    return ticket_from(event, event)


def teach(ledger: Ledger, record: Record, action: str, ticket: int, detail: Plain) -> Event:
    replica, started = ledger.replica(record), time.perf_counter()
    replica.tell(ticket, detail)
    return ledger.append(action, ticket, detail, started)


def ending(
    learner: Learner[Any] | None, events: list[Event], outcome: Any, value: Any, given: Plain
) -> Plain:
    """Return the detail of the event that gives a ticket its outcome."""
    used = events[-1].detail["value"] if value is None else plain("value", value)
    context = (events[0].detail | events[-1].detail)["context"]
    if given and learner is not None:
        context = context | calls.checked_context(learner, given, "tell")
    return {"value": used, "outcome": _outcome(learner, outcome), "context": context}


def _outcome(learner: Learner[Any] | None, outcome: Any) -> Any:
    if outcome is None:
        raise refusal("outcome", outcome, "what was measured; withdraw a ticket that has none")
    outcome = plain("outcome", outcome)
    return outcome if learner is None else calls.in_units(learner, outcome)
