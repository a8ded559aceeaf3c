"""The context of each row."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin.ground.arrays import Ints
from dialin.tables import Table
from dialin.tables.column import factorize

_CONTEXTS = ["device", "device type", "platform", "browser", "os", "country", "region", "language"]
_CONTEXTS += ["locale", "segment", "context"]


@dataclass(frozen=True)
class Segments:
    """Each row's context, as an index into the distinct `contexts`."""

    contexts: list[dict[str, Any]]
    codes: Ints

    @property
    def fields(self) -> list[str]:
        return list(dict.fromkeys(field for context in self.contexts for field in context))

    def take(self, rows: Ints | slice) -> "Segments":
        return replace(self, codes=self.codes[rows])

    def columns(self) -> dict[str, NDArray[Any]] | None:
        """Return a column for each field, as a chooser's batch methods take them."""
        values = {field: [each.get(field) for each in self.contexts] for field in self.fields}
        return {field: np.array(values[field], object)[self.codes] for field in values} or None


def context_columns(table: Table, names: list[str], has_label: bool) -> list[str]:
    """Return those whose headings name a context. Numbers may be an option's rewards instead."""
    found = (name for name in dict.fromkeys(map(table.find, _CONTEXTS)) if name in names)
    return [
        name
        for name in filter(None, found)
        if table.column(name).sample
        and (has_label or name == table.find("segment") or not table.is_numeric(name))
    ]


def read_segments(table: Table, fields: Sequence[str]) -> Segments:
    if not fields:
        return Segments([{}], np.zeros(len(table), np.int64))
    rows, codes = factorize(list(zip(*map(table.texts, fields), strict=True)))
    spelt = [json.dumps(_context(fields, row), sort_keys=True) for row in rows]
    contexts, merged = factorize(spelt)
    return Segments(list(map(json.loads, contexts)), merged[codes])


def _context(fields: Sequence[str], cells: Sequence[str | None]) -> dict[str, Any]:
    """A study's export has all of an `ask`'s arguments in one cell, as JSON."""
    context: dict[str, Any] = {}
    for field, cell in zip(fields, cells, strict=True):
        if isinstance(arguments := _json(cell), dict):
            inner = arguments.pop("context", arguments)
            context |= (
                {k: v for k, v in inner.items() if k != "available"}
                if isinstance(inner, dict)
                else {}
            )
        elif cell is not None:
            context[field] = cell
    return context


def _json(cell: str | None) -> object:
    with suppress(ValueError):
        return json.loads(cell) if cell and cell[0] in "[{" else cell
    return cell
