"""A study for people to read: its learner's own report, what to measure, and its tickets."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime, timedelta
from inspect import signature
from typing import TYPE_CHECKING, Any, cast
from zoneinfo import ZoneInfo

from dialin.contract import Learner, Plain
from dialin.ground.clock import describe_period
from dialin.ground.spelling import count, exact, listing, moment, quantity, setting
from dialin.reports.blocks import Answer, Block, Heading, Report, Table, Text
from dialin.reports.lookup import find_report
from dialin.studies import LearnerError, Listing, Study, Ticket

if TYPE_CHECKING:
    from dialin.choosing import Chooser
    from dialin.seeking import Seeker

_LATEST_TICKETS, _LONGEST_CELL = 10, 300
_CLOCKS = {"wall": " that follows the wall clock", "steps": " that counts steps", None: ""}


@dataclass(frozen=True)
class Overview:
    """All that a study's page needs of its learner."""

    answer: Answer
    settings: Plain
    """The present ones, which a change may have made differ from the first."""
    blocks: Sequence[Block] = ()
    learner: Learner[Any] | None = None
    """None if it cannot be built."""
    clock: str | None = None
    suspects: Mapping[int, str] = field(default_factory=dict)
    """Why each of these tickets deserves a second look."""
    waiting: Collection[int] = ()
    """The tickets whose outcomes are stored, and not yet learnt."""

    @property
    def finished(self) -> bool:
        return getattr(self.learner, "done", False) is True

    @property
    def units(self) -> Mapping[str, str]:
        return (self.learner and self.learner.units) or {}

    def value(self, value: object) -> str:
        if isinstance(value, dict):
            return ", ".join(f"{name} {self.value(part)}" for name, part in value.items())
        if not isinstance(value, int | float) or (self.learner and self.learner.options):
            return str(value)
        low, high = self.settings.get("low"), self.settings.get("high")
        return setting(value, math.inf if low is None or high is None else high - low)

    def outcome(self, outcome: object, metric: str = "") -> str:
        match outcome:
            case bool():
                return "pass" if outcome else "fail"
            case float() | int():
                # A bare number stands for the first metric.
                unit = self.units.get(metric or next(iter(self.units), ""), "")
                return quantity(outcome, unit, digits=8)
            case [int() | float() as successes, int() | float() as trials]:
                return f"{successes:,.16g} of {trials:,.16g}"  # An import stores them as floats.
            case dict():
                return ", ".join(f"{k} {self.outcome(v, k)}" for k, v in outcome.items())
        return _plainly(outcome)

    def tickets(self, tickets: Sequence[Ticket]) -> Table:
        columns = {
            "Ticket": [str(ticket.id) for ticket in tickets],
            "Option" if "options" in self.settings else "Setting": [
                self.value(ticket.value) for ticket in tickets
            ],
            "Outcome": [self.outcome(ticket.outcome) for ticket in tickets],
            "Status": [self._status(ticket) for ticket in tickets],
            "Context": [_plainly(ticket.context.get("context")) for ticket in tickets],
            "Probability": [_share(ticket.probability) for ticket in tickets],
            "At": [self._time(ticket) for ticket in tickets],
        }
        shown = {name: cells for name, cells in columns.items() if any(cells) or name == "Outcome"}
        return Table(list(shown), list(zip(*shown.values(), strict=True)))

    def settings_table(self) -> Table:
        """List the settings that are not the learner's defaults."""
        arguments = signature(type(self.learner)).parameters.values() if self.learner else ()
        defaults = {argument.name: argument.default for argument in arguments}
        rows = [
            (name.replace("_", " "), str(value) if name == "seed" else _plainly(value))
            for name, value in self.settings.items()
            if value not in (None, [], defaults.get(name))
        ]
        return Table((), rows)

    def _time(self, ticket: Ticket) -> str:
        """Spell a ticket's time in the learner's zone, as its charts do."""
        at = ticket.asked if ticket.at is None else ticket.at
        if isinstance(at, datetime) and (name := self.settings.get("timezone")):
            at = at.astimezone(ZoneInfo(name)) if at.tzinfo else at.replace(tzinfo=ZoneInfo(name))
        return moment(at)

    def _status(self, ticket: Ticket) -> str:
        marks = ["corrected"] * ticket.corrected + ["suspect"] * (ticket.id in self.suspects)
        return ", ".join([ticket.status, *marks, *["waiting"] * (ticket.id in self.waiting)])


def overview(study: Study) -> Overview:
    lifetime = study.expire_after and {"seconds": study.expire_after}
    expiry = {"expire_after": lifetime, "default_outcome": study.default_outcome}
    try:
        learner, clock, set_aside = study.learner, study.clock, study.set_aside()
    except LearnerError as error:
        advice = "Its tickets can still be read, corrected and exported."
        answer = Answer("This study's learner cannot be built.", str(error), advice, "warn")
        return Overview(answer, study.settings | expiry)
    suspects = {ticket: f"was set aside: {why}" for ticket, why in set_aside.items()}
    if study.kind == "seeker":
        report, doubted = _search(cast("Seeker", learner), study.taught())
        suspects |= dict.fromkeys(doubted, "does not fit the other outcomes. Was it mistyped?")
    else:
        report = find_report(learner) or Report("", [])
    blocks = list(report.blocks)
    answer = next((block for block in blocks if isinstance(block, Answer)), None) or Answer(
        f"This {study.kind} has learnt from {count(study.counts().told, 'outcome')}."
    )
    options = {"options": list(learner.options)} if learner.options else {}
    settings = learner.settings() | options | expiry
    rest = [block for block in blocks if block is not answer]
    if waiting := set(study.waiting()):
        answer = _with_waiting(answer, study, len(waiting), cast("Chooser", learner))
    return Overview(answer, settings, rest, learner, clock, suspects, waiting)


def _with_waiting(answer: Answer, study: Study, waiting: int, chooser: "Chooser") -> Answer:
    """Say where the outcomes are that the answer leaves out, lest they seem lost."""
    lifetime = describe_period(timedelta(seconds=study.expire_after or 0))
    note = (
        f"{count(waiting, 'stored outcome')} will count once older tickets are told or expire, "
        f"within {lifetime}, so that quick outcomes do not outweigh slow ones."
    )
    if not chooser.told:
        text = "No rewards count yet: every option is equally likely to be chosen."
        return replace(answer, text=text, sure=note)
    return replace(answer, sure=f"{answer.sure} {note}")


def _search(seeker: "Seeker", taught: Sequence[int]) -> tuple[Report, list[int]]:
    """Return a seeker's report with its tries numbered as tickets, and the doubtful tickets."""
    from dialin.reports.seeking import seeker_report

    tickets = [0] * (len(seeker.history) - len(taught)) + list(taught)
    doubted = [tickets[index] for index in seeker.result().set_aside] if taught else []
    return seeker_report(seeker, tickets=tickets), list(filter(None, doubted))


def describe(study: Study, clock: str | None) -> str:
    counts = asdict(study.counts())
    asked = counts.pop("asked")
    tally = listing(f"{how_many:,} {status}" for status, how_many in counts.items() if how_many)
    tickets = f"{count(asked, 'ticket')}: {tally}" if asked else "no tickets yet"
    return f"A {study.kind}{_CLOCKS[clock]}, with {tickets}."


def study_report(study: Study) -> Report:
    seen = overview(study)
    blocks: list[Block] = [seen.answer]
    for ticket in study.tickets(status="open", newest_first=True, limit=1):
        blocks.append(Text(f"Ticket {ticket.id} awaits the outcome of {seen.value(ticket.value)}."))
    blocks += [Text(f"Ticket {ticket} {why}") for ticket, why in seen.suspects.items()]
    blocks += [*seen.blocks, Heading("Tickets"), Text(describe(study, seen.clock))]
    if latest := study.tickets(newest_first=True, limit=_LATEST_TICKETS):
        blocks.append(seen.tickets(latest))
    return Report(study.name, [*blocks, Heading("Settings"), seen.settings_table()])


def store_report(listings: Sequence[Listing], store: str) -> Report:
    if not listings:
        advice = "Create one with dialin new."
        return Report("Studies", [Answer(f"{store} holds no studies yet.", next=advice)])
    rows = [
        (one.name, one.kind, f"{one.tickets:,}", moment(one.last_used) if one.last_used else "")
        for one in listings
    ]
    answer = Answer(f"{store} holds {count(len(rows), 'study', 'studies')}.")
    return Report("Studies", [answer, Table(("Study", "Kind", "Tickets", "Last used"), rows)])


def _share(probability: float | None) -> str:
    return "" if probability is None else quantity(probability, "%", digits=3)


def _plainly(value: object) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case float() | int():
            return exact(value)
        case {"seconds": seconds}:
            return describe_period(timedelta(seconds=seconds))
        case dict():
            text = ", ".join(f"{key} {_plainly(part)}" for key, part in value.items())
            return text if len(text) <= _LONGEST_CELL else text[:_LONGEST_CELL] + "…"
        case list():
            return listing(map(_plainly, value), 50)
    return str(value)
