"""A study's learner in one process, as of some event of the record."""

import json
import math
import time
from collections import OrderedDict
from contextlib import suppress
from typing import Any, Self

from dialin.contract import Learner, Plain
from dialin.errors import DialinError
from dialin.studies.backlog import Backlog
from dialin.studies.calls import call, change, teach
from dialin.studies.definition import Definition
from dialin.studies.encoding import encode
from dialin.studies.record import Record
from dialin.studies.tickets import AMENDMENTS, STATUS_AFTER, Event

_REMEMBERED_ASKS = 20_000
_REPLAY_SECONDS = 0.1


class Replica:
    def __init__(self, learner: Learner[Any], position: int = 0, *, in_order: bool) -> None:
        self.learner = learner
        self._in_order, self.backlog = in_order, Backlog()
        self._stand_in: Learner[Any] | None = None
        """A copy of the learner, on which outcomes that have to wait are checked."""
        self.position, self.mark = position, 0.0
        """The number and time of the last event taken in."""
        self.set_aside: dict[int, str] = {}
        """The tickets whose stored outcome the learner now refuses, and why."""
        self.recent_asks: OrderedDict[int, Event] = OrderedDict()
        """Some of the open tickets, which saves most tells a query."""
        self.unsaved_seconds = 0.0
        self._snapshot_seconds = 0.0

    @classmethod
    def restore(
        cls,
        record: Record,
        definition: Definition,
        kind: type[Learner[Any]],
        before: float = math.inf,
    ) -> Self:
        """Start from the newest snapshot of this version of the learner, or from the beginning."""
        in_order = definition.learns_in_order
        for number, text in record.snapshots(before):
            with suppress(Exception):  # Whatever another release saved, the record can replace it.
                saved = json.loads(text)
                if saved["learner"]["version"] == kind.version:
                    replica = cls(kind.from_state(saved["learner"]), number, in_order=in_order)
                    if in_order:  # One saved with no backlog learnt out of order, and will not do.
                        replica.backlog = Backlog.load(saved["backlog"])
                    replica.set_aside = dict(saved.get("set_aside", ()))
                    return replica
        return cls(definition.first_learner(kind), in_order=in_order)

    def replay(self, record: Record, amended: dict[int, Event]) -> None:
        """Take in the rest of the record, as if the amended tickets had ended so the first time."""
        start = time.perf_counter()
        for event in record.events(self.position):
            amendment = amended.get(event.ticket)
            if amendment is None:
                self._apply(event)
            elif event.action not in AMENDMENTS and not amendment.detail.get("erased"):
                self._apply(event if event.action == "ask" else amendment)
        self.position, self.mark = record.tally.position, record.tally.mark
        self.unsaved_seconds += time.perf_counter() - start

    def is_at(self, record: Record) -> bool:
        return self.position == record.tally.position and self.mark == record.tally.mark

    def follow(self, record: Record) -> bool:
        """Take in what others have added. False means that the past has changed."""
        start, events = time.perf_counter(), record.events(max(0, self.position - 1))
        if self.position and ((known := next(events, None)) is None or known.time != self.mark):
            return False  # The store was restored.
        for event in events:
            if event.action in AMENDMENTS:
                return False
            self._apply(event)
        self.unsaved_seconds += time.perf_counter() - start
        return True

    def note(self, event: Event) -> None:
        """Pass an event that the learner has been through."""
        self.position, self.mark = event.number, event.time
        if event.action == "change":
            self._stand_in = None
        if event.action != "ask":
            self.recent_asks.pop(event.ticket, None)
            return
        if self._in_order:
            self.backlog.add(event.ticket)
        self.recent_asks[event.ticket] = event
        if len(self.recent_asks) > _REMEMBERED_ASKS:
            self.recent_asks.popitem(last=False)

    def tell(self, ticket: int, detail: Plain) -> None:
        """Take a new outcome, to be learnt now or in its turn. A refusal changes nothing."""
        if self.backlog.delays(ticket):
            self.check(detail)
        else:
            teach(self.learner, detail)
        for freed in self.backlog.end(ticket, detail)[1:]:
            self._teach(*freed)

    def check(self, detail: Plain) -> None:
        """Refuse an outcome that the learner would, while its sender can still hear of it."""
        if self._stand_in is None:
            self._stand_in = type(self.learner).from_json(self.learner.to_json())
        teach(self._stand_in, detail)

    def _apply(self, event: Event) -> None:
        try:
            if event.action == "ask":
                self._ask_again(event.detail)
            elif event.action == "change":
                change(self.learner, event.detail)
            elif event.action in STATUS_AFTER:
                for due in self.backlog.end(event.ticket, event.detail):
                    self._teach(*due)
        except DialinError as refusal:  # A correction or a new release may have made it wrong.
            if event.action == "change":
                self.set_aside[event.ticket] = str(refusal)
        self.note(event)

    def _teach(self, ticket: int, detail: Plain) -> None:
        """Pass on a stored ending, or set it aside if the learner now refuses it."""
        try:
            teach(self.learner, detail)
        except DialinError as refusal:
            if "outcome" in detail:
                self.set_aside[ticket] = str(refusal)
                with suppress(DialinError):
                    self.learner.withdraw(detail["value"])

    def _ask_again(self, detail: Plain) -> None:
        """The learner may now propose another value than the one that was used."""
        value = call(self.learner, "ask", (), detail["context"])
        if value != detail["value"]:
            self.learner.withdraw(value)
        if "draw" in detail and detail["draw"] != self.learner.last_draw:
            self.learner.restore_draw(detail["draw"])

    def is_due(self) -> bool:
        """Snapshots go by work done, not by events, so that any learner reopens quickly.

        Saving takes at most a fifth as long as the learning did.
        """
        return self.unsaved_seconds > max(_REPLAY_SECONDS, 5 * self._snapshot_seconds)

    def save(self, record: Record) -> None:
        start = time.perf_counter()
        state = {"learner": self.learner.to_state(), "set_aside": list(self.set_aside.items())}
        if self._in_order:
            state["backlog"] = self.backlog.dump()
        record.save_snapshot(encode(state))
        self.unsaved_seconds, self._snapshot_seconds = 0.0, time.perf_counter() - start
