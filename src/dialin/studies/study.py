"""`Study`: ask and tell by ticket, with every call kept in a store."""

import copy
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import islice
from pathlib import Path
from typing import Any, Literal, Self, get_args

from dialin.contract import Learner, Plain
from dialin.errors import InputError
from dialin.ground.files import FilePath
from dialin.studies import calls, counting, entries
from dialin.studies.backlog import Backlog
from dialin.studies.definition import Lifetime, check_name, define, load, require_same
from dialin.studies.encoding import encode, plain
from dialin.studies.errors import ConflictError, LearnerError, NotFoundError
from dialin.studies.imported import Imported
from dialin.studies.keys import fingerprint, reused, stored_key
from dialin.studies.ledger import Ledger
from dialin.studies.record import Claim, Record
from dialin.studies.schema import open_store
from dialin.studies.tickets import (
    AMENDMENTS,
    NO_TICKET,
    Counts,
    Event,
    Status,
    Ticket,
    ticket_from,
)
from dialin.studies.typed import as_typed, value_from
from dialin.studies.upkeep import delete
from dialin.validate import one_of, whole


class Study:
    """A learner kept in a store, which any number of threads and processes may share.

    A call that returns is on disk. A call that raises has changed nothing, except that a
    connection lost while committing leaves it unknown; then repeat the call, an ask with its `key`.

    Args:
        store: A SQLite file's path, or a `postgresql://` URL.
        name: The study's name in the store.
        learner: Creates the study from a copy of this learner, with all it knows, or checks that
            the existing study has the same settings. Left out, the study must exist.
        expire_after: Closes a ticket that stays untold so long: seconds, a timedelta, or "30m".
        default_outcome: What an expired ticket counts as. By default it teaches nothing. With
            one, a chooser learns each outcome only once no older ticket is open.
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
        opened = open_store(store, create=wanted is not None)
        stored = load(opened, name, wanted)
        found = stored.definition
        self.uid = stored.uid
        """Tells this study from any other that has had or will have its name."""
        self.kind, self.settings = found.kind, copy.deepcopy(found.settings)
        self.expire_after, self.default_outcome = found.expire_after, found.default_outcome
        self._wall_clock = found.wall_clock
        self._ledger = Ledger(opened, stored, None if learner is None else type(learner))
        if learner is not None and learner.kind != found.kind:
            raise ConflictError(f"study {name!r} holds a {found.kind}, not a {learner.kind}")
        if wanted is not None and learner is not None and wanted is not found:
            require_same(found, wanted, type(learner))

    def ask(self, /, *, key: str | None = None, **context: Any) -> Ticket:
        """Issue a ticket with the value to try. Keywords such as `at` go to the learner's ask.

        Asking again with the same `key` returns the same ticket, so a lost reply loses nothing.
        """
        if key is not None:
            return self.ask_many(1, key=key, **context)[0]
        with self._ledger.writing() as record:
            return entries.issue(self._ledger, record, context)

    def ask_many(self, count: int, /, *, key: str | None = None, **context: Any) -> list[Ticket]:
        """Issue several tickets in one commit and, on the wall clock, for one moment."""
        count = whole("count", count, least=1)
        context = {name: plain(name, given) for name, given in context.items() if given is not None}
        with self._ledger.writing() as record:
            if key is not None:
                claimed, request = stored_key("ask", key), fingerprint([count, context])
                if claim := record.claims([claimed]).get(claimed):
                    if claim.request != request:
                        raise reused(key)
                    return list(record.tickets(claim.number - 1, limit=count))
            tickets = [entries.issue(self._ledger, record, context)]
            if self.clock == "wall":
                context = tickets[0].context
            tickets += [entries.issue(self._ledger, record, context) for _ in range(count - 1)]
            if key is not None:
                record.claim(claimed, Claim(request, tickets[0].id, None))
        return tickets

    def tell(self, /, ticket: int, outcome: Any, *, value: Any = None, **context: Any) -> Ticket:
        """Give a ticket its outcome, and the `value` really used if that was another.

        The same tell again is harmless. A different one raises `ConflictError`.
        """
        with self._ledger.writing() as record:
            replica = self._ledger.replica(record)
            ask = replica.recent_asks.get(ticket) if type(ticket) is int else None
            events = [ask] if ask else self._events(record, ticket)
            first, last = events[0], events[-1]
            detail = entries.ending(replica.learner, events, outcome, value, context)
            if last.action == "ask":
                last = entries.teach(self._ledger, record, "tell", first.ticket, detail)
            elif last.action in ("undo", "withdraw"):
                last = self._ledger.amend(record, "correct", events, detail)
            elif any(detail[key] != last.detail.get(key) for key in detail):
                raise _already(ticket_from(first, last))
        return ticket_from(first, last)

    def correct(self, /, ticket: int, outcome: Any, *, value: Any = None, **context: Any) -> Ticket:
        """Replace a ticket's outcome. The learner becomes what it would have been if told so."""
        with self._ledger.writing() as record:
            events = self._events(record, ticket)
            if events[-1].action == "ask":
                raise ConflictError(f"ticket {ticket} has no outcome to correct; tell it instead")
            detail = entries.ending(self._learner_if_sound(), events, outcome, value, context)
            return ticket_from(events[0], self._ledger.amend(record, "correct", events, detail))

    def undo(self, ticket: int) -> Ticket:
        """Take back a ticket, and its outcome if it has one. It may still be told afterwards.

        If no later ticket stands, the ask goes too, and with it a mistyped time or target.
        """
        with self._ledger.writing() as record:
            events = self._events(record, ticket)
            erased = all(later.status == "withdrawn" for later in record.tickets(events[0].ticket))
            if "outcome" not in events[-1].detail:
                withdrawn = self.withdraw(ticket)
                if not erased or events[-1].detail.get("erased"):
                    return withdrawn
                events = self._events(record, ticket)
            detail = {"value": events[0].detail["value"], "erased": erased}
            return ticket_from(events[0], self._ledger.amend(record, "undo", events, detail))

    def withdraw(self, ticket: int) -> Ticket:
        """Close a ticket that will get no outcome. One that was told meanwhile is refused."""
        with self._ledger.writing() as record:
            events = self._events(record, ticket)
            first, last = events[0], events[-1]
            if last.action == "ask":
                detail = {"value": first.detail["value"]}
                last = record.append("withdraw", first.ticket, detail)
            elif "outcome" in last.detail:
                raise _already(ticket_from(first, last))
        return ticket_from(first, last)

    def record(
        self, /, value: Any, outcome: Any, *, probability: float | None = None, **context: Any
    ) -> Ticket:
        """Learn from a value that was not asked for here, which had this `probability` if known."""
        with self._ledger.writing() as record:
            return entries.enter(self._ledger, record, value, outcome, probability, context)

    def record_counts(
        self, posts: Sequence[counting.Post]
    ) -> list[counting.Receipt | ConflictError]:
        """Learn from what clients have counted, each post once. See `dialin.client`."""
        with self._ledger.writing() as record:
            self.require_wall_clock_chooser()
            return self._sums.take(record, posts)

    def require_wall_clock_chooser(self) -> None:
        if self.kind != "chooser" or self.clock != "wall":
            raise ConflictError(
                f"clients decide locally only for a chooser that follows the wall clock, "
                f"which study {self.name!r} is not"
            )

    def change(self, method: str, *arguments: Any) -> None:
        """Call one of the learner's `changes`, such as `change("add", "north")` for a chooser."""
        with self._ledger.writing() as record:
            learner, started = self._ledger.replica(record).learner, time.perf_counter()
            detail = {"method": method, "arguments": plain("the change's arguments", arguments)}
            calls.change(learner, detail)
            self._ledger.append("change", NO_TICKET, detail, started)

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Make the calls inside one commit: all are kept, or none if the block raises.

        The study's other writers wait for the block to end, so keep it short.
        """
        with self._ledger.writing():
            yield

    def ticket(self, ticket: int) -> Ticket:
        with self._ledger.reading() as record:
            events = self._events(record, ticket)
        return ticket_from(events[0], events[-1])

    def tickets(
        self,
        *,
        after: int = 0,
        before: int | None = None,
        limit: int | None = None,
        status: Status | None = None,
        corrected: bool = False,
        value: Any = None,
        newest_first: bool = False,
    ) -> list[Ticket]:
        """Return the tickets between two ids: all, or those of a status, corrected, or of a value.

        The value may be spelt as text.
        """
        ends = whole("after", after), None if before is None else whole("before", before, least=1)
        limit = None if limit is None else whole("limit", limit)
        one_of("status", status, (None, *get_args(Status)))
        spellings = [] if value is None else [plain("value", value), as_typed(value)]
        with self._ledger.reading() as record:
            tickets = record.tickets(
                *ends,
                limit if value is None else None,
                status=status,
                corrected=corrected,
                values=spellings,
                newest_first=newest_first,
            )
            if value is not None:
                tickets = islice((one for one in tickets if one.value in spellings), limit)
            return list(tickets)

    def history(self) -> list[Ticket]:
        """Return the tickets that have an outcome, in the order of their ids."""
        self._sums.release()
        return [ticket for ticket in self.tickets() if ticket.outcome is not None]

    def pending(self) -> list[Ticket]:
        """Return the open tickets, oldest first."""
        return self.tickets(status="open", newest_first=True)[::-1]  # They are mostly recent.

    def taught(self) -> list[int]:
        """Return the ids of the tickets that the learner has learnt from, in the order it did."""
        refused, backlog, ended = self.set_aside(), Backlog(), []
        with self._ledger.reading() as record:
            amended = record.amendments()
            for event in record.events(0):
                if event.action not in ("ask", *AMENDMENTS):
                    due = backlog.end(event.ticket, amended.get(event.ticket, event).detail)
                    ended += [ticket for ticket, detail in due if "outcome" in detail]
                elif event.action == "ask" and self._ledger.stored.definition.learns_in_order:
                    backlog.add(event.ticket)
        return [ticket for ticket in ended if ticket not in refused]

    def waiting(self) -> list[int]:
        """Return the ids of the told tickets that a chooser learns from once older ones close."""
        with self._ledger.consulting() as replica:
            endings = replica.backlog.endings
            return sorted(ticket for ticket in endings if "outcome" in endings[ticket])

    def set_aside(self) -> dict[int, str]:
        """Return the tickets whose stored outcome the learner now refuses, each with the reason."""
        with self._ledger.consulting() as replica:
            return dict(replica.set_aside)

    def counts(self) -> Counts:
        with self._ledger.reading() as record:
            return record.tally.counts()

    @property
    def revision(self) -> int:
        """The length of the record, which grows with every change."""
        with self._ledger.reading() as record:
            return record.tally.position

    @property
    def version(self) -> str:
        """Text that differs after any change, a restore included."""
        with self._ledger.reading() as record:
            return f"{self.uid}-{record.tally.position}-{record.tally.mark}"

    @property
    def learner(self) -> Learner[Any]:
        """An up-to-date copy of the learner. What is done to it is not stored."""
        self._sums.release(counting.HOLD_SECONDS)
        with self._ledger.consulting() as replica:
            cls, state = type(replica.learner), replica.learner.to_json()
        return cls.from_json(state)

    @property
    def clock(self) -> Literal["wall", "steps"] | None:
        """What an ask with no `at` goes by, or None if the learner keeps no time."""
        with self._ledger.consulting() as replica:
            if not replica.learner.timed:
                return None
            return "wall" if calls.keeps_dates(replica.learner, self._wall_clock) else "steps"

    def value_from(self, text: str) -> Any:
        """Read a setting or an option as a person types it."""
        return value_from(text, self._learner_if_sound())

    def summary(self) -> Plain:
        """Return the settings, the counts and the learner's present conclusion, as JSON data."""
        clock, conclusion, set_aside, problem, waiting = None, None, {}, None, 0
        try:
            clock, set_aside, learner = self.clock, self.set_aside(), self.learner
            waiting = len(self.waiting())
            conclusion = json.loads(encode(learner.summary()))
        except LearnerError as error:
            problem = str(error)
        except (ArithmeticError, ValueError) as error:
            if isinstance(error, NotFoundError):
                raise
            problem = f"the {self.kind} can draw no conclusion ({error})"
        with self._ledger.reading() as record:
            tally = record.tally
        return {
            "name": self.name,
            "uid": self.uid,
            "revision": tally.position,
            "kind": self.kind,
            "settings": self.settings,
            "expire_after": self.expire_after,
            "default_outcome": self.default_outcome,
            "clock": clock,
            "tickets": asdict(tally.counts()),
            "waiting": waiting,
            "conclusion": conclusion,
            "set_aside": [{"ticket": one, "reason": why} for one, why in set_aside.items()],
            "problem": problem,
        }

    def export_history(self, path: FilePath) -> None:
        """Write every ticket, with its choice probability, to a CSV or Parquet file."""
        from dialin.studies.exchange import write_tickets

        store = self._ledger.store.driver.address
        if str(Path(path).resolve()) in [store + end for end in ("", "-wal", "-shm", "-lock")]:
            raise InputError(f"{path} is the store itself; export to another file")
        self._sums.release()
        with self._ledger.reading() as record:
            write_tickets(path, record.tickets())

    def import_history(
        self,
        source: Any,
        *,
        context: Sequence[str] = (),
        columns: Mapping[str, str] | None = None,
        ignore: Sequence[str] = (),
        all_rows: bool = False,
    ) -> Imported:
        """Learn from the rows with an outcome in a file or frame, and return how many were new.

        Rows that the study already holds are passed over, unless `all_rows` says that the table
        is another log whose rows only look the same. A count that has grown replaces its earlier
        self. One bad row refuses them all. A chooser's segments and counts are found as `replay`
        finds them, and the result's `used` and `unused` list the columns. `context` names those of
        segments, and `columns` those of other roles, as in {"option": "item_id", "at": "sent"}.
        """
        from dialin.studies.importing import import_table
        from dialin.tables import read_table

        return import_table(
            self._ledger,
            read_table(source),
            self.learner,
            context=[context] if isinstance(context, str) else context,
            roles=columns or {},
            ignore=[ignore] if isinstance(ignore, str) else ignore,
            all_rows=all_rows,
            dated=self.clock == "wall",
        )

    def delete(self) -> None:
        """Remove the study and its whole record from the store."""
        delete(self._ledger.store, self._ledger.stored)

    def close(self) -> None:
        """Release this process's idle connections to the store. A later call would open another."""
        self._ledger.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Study({self._ledger.store.driver.label!r}, {self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        """Travel to a worker process as an address, to be reopened there."""
        return Study, (self._ledger.store.driver.address, self.name)

    @property
    def _sums(self) -> counting.Sums:
        return counting.Sums(self._ledger)

    def _learner_if_sound(self) -> Learner[Any] | None:
        try:
            with self._ledger.consulting() as replica:
                return replica.learner
        except LearnerError:
            return None

    def _events(self, record: Record, ticket: int) -> list[Event]:
        ticket, issued = whole("ticket", ticket, least=1), record.tally.issued
        if ticket <= issued and (events := record.about(ticket)):
            return events
        why = f"its last is {issued}" if issued else "it has issued none"
        why = "it was lost in a restore" if ticket < self._ledger.next_ticket(record) else why
        raise NotFoundError(f"study {self.name!r} has no ticket {ticket}; {why}")


def _already(ticket: Ticket) -> ConflictError:
    ending = "was already told" if ticket.status == "told" else "expired, counting as"
    what = "nothing" if ticket.outcome is None else f"{ticket.outcome!r} for {ticket.value!r}"
    return ConflictError(f"ticket {ticket.id} {ending} {what}; to change that, correct or undo it")
