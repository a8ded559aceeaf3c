"""Which rows of a table a study already holds, so that a growing log counts each row once."""

import hashlib
import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from dialin.contract import Learner, Plain
from dialin.errors import InputError
from dialin.studies.calls import in_units
from dialin.studies.exchange import Row
from dialin.studies.spelling import moment_from, plain
from dialin.studies.tickets import Event


def new_rows(rows: Sequence[Row], events: Iterable[Event], learner: Learner[Any]) -> list[Row]:
    """A row is known by any of three signs.

    It lies in a beginning of the table that is all of an earlier import. It is an exported ticket
    that is here already. Or it has a time, and matches a ticket that no other row has matched.
    """
    imports = set()
    issued: Counter[datetime | None] = Counter()
    unmatched: Counter[object] = Counter()
    exported = any(row.asked for row in rows)
    for event in events:
        detail = event.detail
        if event.action == "import":
            imports.add(detail["digest"])
        elif exported and event.action in ("ask", "record"):
            issued[datetime.fromtimestamp(detail.get("asked", event.time), UTC)] += 1
        if learner.timed and "outcome" in detail and event.action != "correct":
            unmatched[_facts(learner, detail["value"], detail["outcome"], detail["context"])] += 1
    imported, fresh = _longest_imported_beginning(rows, imports), []
    for index, row in enumerate(rows):
        known, at = index < imported or issued[row.asked] > 0, row.context["at"]
        issued[row.asked] -= 1
        # Every study counts its steps from 0, so another's steps say nothing about these.
        if unmatched and (isinstance(at, datetime) or (at is not None and not row.asked)):
            facts = _facts(learner, row.value, row.outcome, row.context)
            if facts is not None and unmatched[facts] > 0:
                unmatched[facts] -= 1
                known = True
        if not known:
            fresh.append(row)
    return fresh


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


def _facts(learner: Learner[Any], value: Any, outcome: Any, context: Plain) -> object:
    """Equal for the same decision, however its time and its numbers were spelt."""
    with suppress(InputError):
        time = learner.clock.read(moment_from(plain("at", context["at"])))
        return _frozen([time, value, in_units(learner, outcome), context.get("context")])
    return None


def _frozen(data: Any) -> object:
    if isinstance(data, dict):
        parts = ((key, _frozen(part)) for key, part in data.items() if part is not None)
        return frozenset(parts) or None
    return tuple(map(_frozen, data)) if isinstance(data, list) else data
