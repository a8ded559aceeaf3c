"""`Study`: ask and tell by ticket, with every call kept in a store."""

import copy
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, Self

from dialin.contract import Learner, Plain
from dialin.errors import InputError, refusal
from dialin.ground.files import FilePath
from dialin.learners import learner_class
from dialin.studies import calls
from dialin.studies.definition import Lifetime, check_name, define, load, require_same
from dialin.studies.errors import ConflictError, NotFoundError
from dialin.studies.ledger import Ledger
from dialin.studies.replica import Replica
from dialin.studies.schema import open_store
from dialin.studies.spelling import plain
from dialin.studies.tickets import NO_TICKET, Counts, Event, Ticket, ticket_from
from dialin.validate import between, whole


class Study:
    """A learner kept in a store, which any number of threads and processes may share.

    A call that returns is on disk. A call that raises has changed nothing, except that a
    connection lost while committing leaves it unknown; then repeat the tell, which is harmless.

    Args:
        store: A SQLite file's path, or a `postgresql://` URL.
        name: The study's name in the store.
        learner: Creates the study from a copy of this learner, with all it knows, or checks that
            the existing study has the same settings. Left out, the study must exist.
        expire_after: Closes a ticket that stays untold so long: seconds, a timedelta, or "30m".
        default_outcome: What an expired ticket counts as. By default it teaches nothing.
        wall_clock: Has a learner with no periods yet follow the wall clock when `at` is left out,
            instead of counting asks. It holds for everyone who opens the study.
    """

    def __init__(
        self,
        store: FilePath,
        name: str,
        learner: Learner[Any] | None = None,
        *,
        expire_after: Lifetime | None = None,
        default_outcome: Any = None,
        wall_clock: bool = False,
    ) -> None:
        self.name = check_name(name)
        wanted = None
        if learner is not None:
            wanted = define(name, learner, expire_after, default_outcome, wall_clock)
        elif expire_after is not None or default_outcome is not None or wall_clock:
            raise InputError("expire_after, default_outcome and wall_clock are set with a learner")
        database = open_store(store, create=wanted is not None)
        study, stored = load(database, name, wanted)
        self.kind, self.settings = stored.kind, copy.deepcopy(stored.settings)
        self.expire_after, self.default_outcome = stored.expire_after, stored.default_outcome
        if learner is not None and learner.kind != stored.kind:
            raise ConflictError(f"study {name!r} holds a {stored.kind}, not a {learner.kind}")
        cls = learner_class(stored.kind) if learner is None else type(learner)
        self._ledger = Ledger(database, study, stored, cls)
        self._wall_clock = stored.wall_clock
        if wanted is not None and wanted is not stored:
            require_same(stored, wanted, cls)

    def ask(self, **context: Any) -> Ticket:
        """Issue a ticket with the value to try. Keywords such as `at` go to the learner's ask."""
        with self._writing() as replica:
            started, learner = time.perf_counter(), replica.learner
            context = calls.ask_context(learner, context, wall_clock=self._wall_clock)
            value = plain("the learner's value", calls.call(learner, "ask", (), context))
            detail = {"value": value, "context": context}
            if (probability := getattr(learner, "last_probability", None)) is not None:
                detail["probability"] = float(probability)
            if (draw := getattr(learner, "last_draw", None)) is not None:
                detail["draw"] = draw
            event = self._ledger.append("ask", replica.issued + 1, detail, started)
        return ticket_from(event, event)

    def tell(self, ticket: int, outcome: Any, *, value: Any = None) -> Ticket:
        """Give a ticket its outcome, and the `value` really used if that was another.

        The same tell again is harmless. A different one raises `ConflictError`.
        """
        with self._writing() as replica:
            events = self._events(replica, ticket)
            first, last = events[0], events[-1]
            detail = _ending(first, last, outcome, value)
            if last.action == "ask":
                last = self._ledger.close_ticket("tell", first.ticket, detail)
            elif last.action in ("undo", "withdraw"):
                last = self._ledger.amend("correct", events[0], detail)
            elif any(detail[key] != last.detail.get(key) for key in ("value", "outcome")):
                raise _already(ticket_from(first, last))
        return ticket_from(first, last)

    def correct(self, ticket: int, outcome: Any, *, value: Any = None) -> Ticket:
        """Replace a ticket's outcome. The learner becomes what it would have been if told so."""
        with self._writing() as replica:
            events = self._events(replica, ticket)
            if events[-1].action == "ask":
                raise ConflictError(f"ticket {ticket} has no outcome to correct; tell it instead")
            detail = _ending(events[0], events[-1], outcome, value)
            return ticket_from(events[0], self._ledger.amend("correct", events[0], detail))

    def undo(self, ticket: int) -> Ticket:
        """Take back a ticket, and its outcome if it has one. It may still be told afterwards.

        If no later ticket stands, the ask goes too, and with it a mistyped time or target.
        """
        with self._writing() as replica:
            events = self._events(replica, ticket)
            later = self._ledger.record.tickets(events[0].ticket + 1, replica.issued)
            erased = all(other.status == "withdrawn" for other in later)
            if "outcome" not in events[-1].detail:
                withdrawn = self.withdraw(ticket)
                if not erased or events[-1].detail.get("erased"):
                    return withdrawn
            detail = {"value": ticket_from(events[0], events[0]).proposed, "erased": erased}
            return ticket_from(events[0], self._ledger.amend("undo", events[0], detail))

    def withdraw(self, ticket: int) -> Ticket:
        """Close a ticket that will get no outcome. One that was told meanwhile is refused."""
        with self._writing() as replica:
            events = self._events(replica, ticket)
            first, last = events[0], events[-1]
            if last.action == "ask":
                detail = {"value": first.detail["value"]}
                last = self._ledger.close_ticket("withdraw", first.ticket, detail)
            elif "outcome" in last.detail:
                raise _already(ticket_from(first, last))
        return ticket_from(first, last)

    def record(
        self, value: Any, outcome: Any, *, probability: float | None = None, **context: Any
    ) -> Ticket:
        """Learn from a value that was not asked for here, which had this `probability` if known."""
        with self._writing() as replica:
            detail = {
                "value": plain("value", value),
                "outcome": _outcome(outcome),
                "context": calls.ask_context(replica.learner, context, wall_clock=self._wall_clock),
            }
            if probability is not None:
                detail["probability"] = between("probability", probability, 0, 1)
            event = self._ledger.close_ticket("record", replica.issued + 1, detail)
        return ticket_from(event, event)

    def change(self, method: str, *arguments: Any) -> None:
        """Call one of the learner's `changes`, such as `change("add", "north")` for a chooser."""
        with self._writing() as replica:
            started = time.perf_counter()
            detail = {"method": method, "arguments": plain("the change's arguments", arguments)}
            calls.change(replica.learner, detail)
            self._ledger.append("change", NO_TICKET, detail, started)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Make the calls inside one commit: all are kept, or none if the block raises.

        Other writers wait for the block to end, so keep it short.
        """
        with self._writing():
            yield

    def ticket(self, ticket: int) -> Ticket:
        with self._reading() as replica:
            events = self._events(replica, ticket)
        return ticket_from(events[0], events[-1])

    def tickets(self, *, after: int = 0, limit: int | None = None) -> list[Ticket]:
        """Return the tickets that follow an id, of any status, in order."""
        after = whole("after", after)
        with self._reading() as replica:
            count = replica.issued if limit is None else whole("limit", limit)
            return list(self._ledger.record.tickets(after + 1, min(after + count, replica.issued)))

    def history(self) -> list[Ticket]:
        """Return the tickets that have an outcome, in the order of their ids."""
        return [ticket for ticket in self.tickets() if ticket.outcome is not None]

    def pending(self) -> list[Ticket]:
        """Return the open tickets, oldest first."""
        with self._reading() as replica:
            count = replica.counts().open  # They are mostly recent, so this search ends soonest.
            return self._ledger.record.open_tickets(replica.swept, count, newest_first=True)[::-1]

    def counts(self) -> Counts:
        with self._reading() as replica:
            return replica.counts()

    @property
    def revision(self) -> int:
        """The length of the record, which grows with every change."""
        with self._reading() as replica:
            return replica.position

    @property
    def learner(self) -> Learner[Any]:
        """An up-to-date copy of the learner. What is done to it is not stored."""
        with self._reading() as replica:
            cls, state = type(replica.learner), replica.learner.to_json()
        return cls.from_json(state)

    @property
    def clock(self) -> Literal["wall", "steps"] | None:
        """What an ask with no `at` goes by, or None if the learner keeps no time."""
        with self._reading() as replica:
            if not replica.learner.timed:
                return None
            return "wall" if calls.keeps_dates(replica.learner, self._wall_clock) else "steps"

    def summary(self) -> Plain:
        """Return the settings, the counts and the learner's present conclusion, as JSON data."""
        with self._reading():
            counts, learner, clock = self.counts(), self.learner, self.clock
        return {
            "name": self.name,
            "kind": self.kind,
            "settings": self.settings,
            "expire_after": self.expire_after,
            "default_outcome": self.default_outcome,
            "clock": clock,
            "tickets": asdict(counts),
            "conclusion": learner.summary() if hasattr(learner, "summary") else None,
        }

    def export_history(self, path: FilePath) -> None:
        """Write every ticket, with its choice probability, to a CSV or Parquet file."""
        from dialin.studies.exchange import write_tickets

        if Path(path).resolve() == Path(self._ledger.database.driver.address).resolve():
            raise InputError(f"{path} is the store itself; export to another file")
        with self._reading() as replica:
            write_tickets(path, self._ledger.record.tickets(1, replica.issued))

    def import_history(self, source: Any) -> int:
        """Learn from the rows with an outcome in a file or frame, and return how many there were.

        One bad row refuses them all, and so does importing the same rows a second time.
        """
        from dialin.studies.exchange import digest, read_rows
        from dialin.tables import read_table

        table = read_table(source)
        rows = read_rows(table, self.learner, dated=self.clock == "wall")
        mark = {"digest": digest(rows)}
        with self._writing():
            if any(e.detail == mark for e in self._ledger.record.about(NO_TICKET, NO_TICKET)):
                raise ConflictError(f"these rows were already imported into study {self.name!r}")
            self._ledger.append("import", NO_TICKET, mark, time.perf_counter())
            for value, outcome, probability, context, index in rows:
                try:
                    self.record(value, outcome, probability=probability, **context)
                except InputError as error:
                    raise InputError(f"{table.place(index)}: {error}") from error
        return len(rows)

    def close(self) -> None:
        """Release the connection. A later call would open another."""
        self._ledger.database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Study({self._ledger.database.driver.label!r}, {self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to a worker process as an address, to be reopened there."""
        return Study, (self._ledger.database.driver.address, self.name)

    def _reading(self) -> AbstractContextManager[Replica]:
        return self._ledger.current(writing=False)

    def _writing(self) -> AbstractContextManager[Replica]:
        return self._ledger.current(writing=True)

    def _events(self, replica: Replica, ticket: int) -> list[Event]:
        if type(ticket) is int and (ask := replica.recent_asks.get(ticket)):
            return [ask]
        ticket = whole("ticket", ticket, least=1)
        if ticket > replica.issued:
            last = f"its last is {replica.issued}" if replica.issued else "it has issued none"
            raise NotFoundError(f"study {self.name!r} has no ticket {ticket}; {last}")
        return self._ledger.record.about(ticket, ticket)


def _ending(first: Event, last: Event, outcome: Any, value: Any) -> Plain:
    used = last.detail["value"] if value is None else plain("value", value)
    return {"value": used, "outcome": _outcome(outcome), "context": first.detail["context"]}


def _outcome(outcome: Any) -> Any:
    if outcome is None:
        raise refusal("outcome", outcome, "what was measured; withdraw a ticket that has none")
    return plain("outcome", outcome)


def _already(ticket: Ticket) -> ConflictError:
    ending = "was already told" if ticket.status == "told" else "expired, counting as"
    what = "nothing" if ticket.outcome is None else f"{ticket.outcome!r} for {ticket.value!r}"
    return ConflictError(f"ticket {ticket.id} {ending} {what}; to change that, correct or undo it")
