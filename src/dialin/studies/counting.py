"""Rewards that clients have added up themselves, taken in once however often they are posted."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from dialin.contract import Plain
from dialin.errors import InputError
from dialin.studies.errors import ConflictError
from dialin.studies.keys import fingerprint, reused, stored_key
from dialin.studies.record import Claim, Record

KEY_SECONDS = 86_400
"""How long a post's key is remembered."""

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


@dataclass
class Receipt:
    repeated: bool = False
    refused: list[Plain] = field(default_factory=list)


def take_posts(
    record: Record, posts: Sequence[Post], learn: Callable[[Count], object]
) -> list[Receipt | ConflictError]:
    """Learn once from each sum of like counts, so that the record grows by time, not by posts."""
    keys = [stored_key("counts", post.key) for post in posts]
    claims = record.claims(keys)
    receipts: list[Receipt | ConflictError] = []
    alike: dict[object, list[tuple[Count, Receipt, int]]] = {}
    for key, post in zip(keys, posts, strict=True):
        request = fingerprint(post.counts)
        if key in claims:
            receipts.append(Receipt(True) if claims[key].request == request else reused(post.key))
            continue
        claims[key] = Claim(request, 0, time.time() + KEY_SECONDS)
        record.claim(key, claims[key])
        receipts.append(receipt := Receipt())
        for index, count in enumerate(post.counts):
            segment = frozenset((count.context or {}).items())
            cell = (count.at, count.option, segment, count.squares is None)
            alike.setdefault(cell, []).append((count, receipt, index))
    for parts in sorted(alike.values(), key=lambda parts: parts[0][0].at):
        try:
            learn(_added([count for count, *_ in parts]))
        except InputError as error:
            for _, receipt, index in parts:
                receipt.refused.append({"index": index, "detail": str(error)})
    return receipts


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
