"""A study as a report: its learner's own report, then its tickets."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import datetime, timedelta

from dialin.ground.clock import describe_period
from dialin.reports.blocks import Block, Heading, Report, Table, Text, number
from dialin.reports.lookup import find_report
from dialin.studies import Listing, Study, Ticket

LATEST_TICKETS = 10
_CLOCKS = {"wall": " that follows the wall clock", "steps": " that counts steps", None: ""}


def study_report(study: Study) -> Report:
    counts = study.counts()
    latest = study.tickets(after=max(0, counts.asked - LATEST_TICKETS), limit=LATEST_TICKETS)
    tally = ", ".join(f"{count:,} {status}" for status, count in asdict(counts).items() if count)
    blocks: list[Block] = [
        Text(f"A {study.kind}{_CLOCKS[study.clock]}. Tickets: {tally or 'none yet'}.")
    ]
    if conclusion := find_report(study.learner):
        blocks += conclusion.blocks
    if latest:
        blocks += [Heading("Latest tickets"), _tickets(latest[::-1])]
    lifetime = study.expire_after and {"seconds": study.expire_after}
    expiry = {"expire_after": lifetime, "default_outcome": study.default_outcome}
    settings = [(k, _setting(v)) for k, v in (study.settings | expiry).items() if _is_set(v)]
    blocks += [Heading("Settings"), Table((), settings)]
    return Report(study.name, blocks)


def store_report(listings: Sequence[Listing]) -> Report:
    rows = [(one.name, one.kind, f"{one.tickets:,}", _cell(one.last_used)) for one in listings]
    table = Table(("Study", "Kind", "Tickets", "Last used"), rows)
    return Report("Studies", [table if rows else Text("None yet. Create one with dialin new.")])


def _tickets(tickets: Sequence[Ticket]) -> Table:
    columns: dict[str, Sequence[object]] = {
        "Ticket": [ticket.id for ticket in tickets],
        "At": [ticket.asked if ticket.at is None else ticket.at for ticket in tickets],
        "Value": [ticket.value for ticket in tickets],
        "Probability": [ticket.probability for ticket in tickets],
        "Outcome": [ticket.outcome for ticket in tickets],
        "Status": [ticket.status for ticket in tickets],
    }
    if not any(columns["Probability"]):
        del columns["Probability"]
    cells = ([_cell(value) for value in column] for column in columns.values())
    return Table(list(columns), list(zip(*cells, strict=True)))


def _is_set(value: object) -> bool:
    return value is not None and value is not False and value != []


def _setting(value: object) -> str:
    if isinstance(value, dict) and list(value) == ["seconds"]:
        return describe_period(timedelta(**value))
    return _cell(value)


def _cell(value: object) -> str:
    if isinstance(value, datetime):
        return f"{value:%Y-%m-%d %H:%M:%S %Z}".strip()
    if isinstance(value, float):
        return number(value, 6)
    if isinstance(value, dict):
        return ", ".join(f"{key} {_cell(part)}" for key, part in value.items())[:200]
    if isinstance(value, list):
        return ", ".join(map(_cell, value[:50]))[:200]
    return "" if value is None else str(value)
