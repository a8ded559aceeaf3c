"""Rewards that clients have added up themselves, taken in once however often they are posted."""

import math
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from dialin.contract import Plain
from dialin.errors import InputError
from dialin.studies.entries import enter
from dialin.studies.errors import ConflictError, StoreError
from dialin.studies.keys import fingerprint, reused, stored_key
from dialin.studies.ledger import Ledger
from dialin.studies.record import Claim, Record
from dialin.studies.storage.waiting import Patience

KEY_SECONDS = 86_400
"""How long a post's key is remembered."""

HOLD_FROM, HOLD_SECONDS = 10_000, 600
"""Past this many tickets, like counts are held and added up for so long before they become one."""

_CLOCK_SKEW = 3_600


class Count(NamedTuple):
    """Sums that add across clients. With no `squares`, each reward was 0 or 1."""

    option: Any
    at: float
    """Seconds since 1970."""
    context: Plain | None
    trials: int
    total: float
    squares: float | None = None


class Post(NamedTuple):
    key: str
    counts: Sequence[Count]
    sequence: int = 0
    """Lets a sender keep one key, so that the store remembers senders and not every post."""


@dataclass
class Receipt:
    repeated: bool = False
    refused: list[Plain] = field(default_factory=list)


@dataclass(frozen=True)
class Sums:
    ledger: Ledger

    def take(self, record: Record, posts: Sequence[Post]) -> list[Receipt | ConflictError]:
        """Add up like counts, so that the record grows by time, not by posts."""
        keys = [stored_key("counts", post.key) for post in posts]
        claims = record.claims(keys)
        receipts: list[Receipt | ConflictError] = []
        alike: dict[object, list[tuple[Count, Receipt, int]]] = {}
        for key, post in zip(keys, posts, strict=True):
            request = fingerprint(post.counts)
            if (last := claims.get(key)) and post.sequence <= last.number:
                is_repeat = post.sequence < last.number or request == last.request
                receipts.append(Receipt(True) if is_repeat else reused(post.key))
                continue
            claims[key] = Claim(request, post.sequence, time.time() + KEY_SECONDS)
            record.claim(key, claims[key])
            receipts.append(receipt := Receipt())
            for index, count in enumerate(post.counts):
                segment = frozenset((count.context or {}).items())
                cell = (count.at, count.option, segment, count.squares is None)
                alike.setdefault(cell, []).append((count, receipt, index))
        self._release(record, HOLD_SECONDS)
        held = _held(record)
        for parts in sorted(alike.values(), key=lambda parts: parts[0][0].at):
            try:
                self._take(record, held, _added([count for count, *_ in parts]))
            except InputError as error:
                for _, receipt, index in parts:
                    receipt.refused.append({"index": index, "detail": str(error)})
        return receipts

    def release(self, age: float = 0) -> None:
        """Make tickets of sums held for `age` seconds. If the store is busy, a later call will."""
        with self.ledger.reading() as record:
            held = _held(record).values()
        if any(count.trials and since + age <= time.time() for since, count in held):
            with suppress(StoreError), Patience(1), self.ledger.writing() as record:
                self._release(record, age)

    def _release(self, record: Record, age: float) -> None:
        """Learn from the sums that are due, and forget idle cells."""
        for cell, (since, count) in sorted(_held(record).items(), key=lambda item: item[1][1].at):
            if since + age <= time.time():
                record.hold(cell, _empty(count) if count.trials else None)
                if count.trials:
                    with suppress(InputError):  # Only for absurd totals: it took the cell's first.
                        self._learn(count)

    def _take(self, record: Record, held: dict[str, tuple[float, Count]], count: Count) -> None:
        """A cell's first count is learnt at once, so that its sender hears of a refusal."""
        is_binary = count.squares is None
        cell = fingerprint([count.option, float(count.at), count.context or {}, is_binary])
        if cell in held:
            since, earlier = held[cell]
            record.hold(cell, (since, _added([earlier, count])))
            return
        self._learn(count)
        if record.tally.issued >= HOLD_FROM:
            record.hold(cell, _empty(count))

    def _learn(self, count: Count) -> None:
        with self.ledger.writing() as record:
            at = moment_at(count.at, self.ledger.replica(record).learner.clock.zone)
            context = {"at": at, "context": count.context}
            enter(self.ledger, record, count.option, outcome_of(count), None, context)


def _held(record: Record) -> dict[str, tuple[float, Count]]:
    sums = record.sums() if record.tally.issued >= HOLD_FROM else {}
    return {cell: (since, Count(*count)) for cell, (since, count) in sums.items()}


def _empty(like: Count) -> tuple[float, Count]:
    return time.time(), like._replace(trials=0, total=0, squares=like.squares and 0)


def _added(counts: list[Count]) -> Count:
    if counts[0].at > time.time() + _CLOCK_SKEW:
        raise InputError("at lies in the future; check the sender's clock")
    trials, total = sum(one.trials for one in counts), math.fsum(one.total for one in counts)
    squares = None if counts[0].squares is None else math.fsum(one.squares or 0 for one in counts)
    return counts[0]._replace(trials=trials, total=total, squares=squares)


def outcome_of(count: Count) -> Any:
    """Spell a count as a chooser takes it."""
    if count.squares is None:
        return [int(count.total), count.trials]
    mean = count.total / count.trials
    if count.trials == 1:
        return mean
    variance = max(0.0, count.squares - count.total * mean) / (count.trials - 1)
    return {"mean": mean, "count": count.trials, "sd": math.sqrt(variance)}


def moment_at(seconds: float, zone: Any) -> datetime:
    """Show a time on the learner's clock, as an ask made then would have."""
    return datetime.fromtimestamp(seconds, zone).astimezone(zone)
