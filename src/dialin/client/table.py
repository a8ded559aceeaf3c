"""A served chooser's probabilities, by segment and period."""

import logging
import time
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple, Self

from dialin.errors import refusal
from dialin.ground.categories import category

Option = str | int
Context = Mapping[str, Any]

_log = logging.getLogger(__package__)


class Table(NamedTuple):
    """For each segment, rows of running sums: one for each period, then one for their mean."""

    options: list[Option]
    start: float
    step: float
    periods: int
    pooled: list[list[float]]
    segments: dict[frozenset[tuple[str, str]], list[list[float]]]
    fields: frozenset[str]
    warned: set[str]

    @classmethod
    def from_reply(cls, reply: Mapping[str, Any]) -> Self:
        segments = {
            segment_of(segment["context"]): _running_sums(segment["probabilities"])
            for segment in reply["segments"]
        }
        pooled = _running_sums(reply["probabilities"])
        fields = frozenset(name for segment in segments for name, _ in segment)
        periods = reply["start"], reply["step"], len(pooled) - 1
        return cls(reply["options"], *periods, pooled, segments, fields, set())

    @classmethod
    def even(cls, options: list[Option]) -> Self:
        return cls(options, 0, 1, 0, _running_sums([[1] * len(options)]), {}, frozenset(), set())

    def row(self, context: Context | None) -> list[float]:
        rows = self.pooled
        if context:
            rows = self.segments.get(frozenset(context.items())) or self._rows_for(context)
        period = int((time.time() - self.start) // self.step)
        return rows[period] if 0 <= period < self.periods else rows[0 if period == -1 else -1]

    def _rows_for(self, context: Context) -> list[list[float]]:
        """Warn of an unknown field in place of a known one: once a table, as asks are many."""
        if rows := self.segments.get(segment := segment_of(context)):
            return rows
        unknown = [name for name, _ in segment if name not in self.fields]
        absent = sorted(self.fields.difference(context))
        if absent and not self.warned.issuperset(unknown):
            self.warned.update(unknown)
            _log.warning(
                "no segment has the context field %r, so the pooled probabilities serve; "
                "did you mean %s?",
                min(unknown),
                " or ".join(map(repr, absent)),
            )
        return self.pooled

    def chances(
        self, context: Context | None, available: Iterable[Option] | None
    ) -> dict[Option, float]:
        sums = self.row(context)
        weights = {
            option: b - a for option, a, b in zip(self.options, [0, *sums], sums, strict=False)
        }
        if available is not None:
            weights = {option: weights.get(option, 0.0) for option in available}
            if not weights:
                raise refusal("available", [], "at least one option")
        total = sum(weights.values())
        return {
            key: weight / total if total else 1 / len(weights) for key, weight in weights.items()
        }


def _running_sums(rows: Sequence[Sequence[float]]) -> list[list[float]]:
    overall = [sum(column) for column in zip(*rows, strict=True)]
    return [list(accumulate(row)) for row in (*rows, overall)]


def segment_of(context: Context) -> frozenset[tuple[str, str]]:
    return frozenset(
        [(str(key), text) for key, one in context.items() if (text := category(one)) is not None]
    )
