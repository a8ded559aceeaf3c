"""Earlier measurements, from pairs or from a table."""

import math
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dialin.errors import InputError, refusal
from dialin.seeking.outcomes import TOO_FAR

if TYPE_CHECKING:
    from dialin.tables import Table

_WORDS = {TOO_FAR: TOO_FAR} | dict.fromkeys(("true", "pass", "yes"), True)
_WORDS |= dict.fromkeys(("false", "fail", "no"), False)
OutcomeColumns = str | tuple[str, str] | None


def read_earlier(
    source: Any, metrics: Sequence[str], setting: str | None, outcome: OutcomeColumns
) -> list[tuple[str, Any, Any]]:
    """Return (place, setting, outcome) for each measurement. Rows with a blank are left out."""
    if (
        isinstance(source, str | os.PathLike | Mapping)
        or hasattr(source, "columns")
    ):
        return _read_table(source, metrics, setting, outcome)
    try:
        return [(f"pair {row}", at, told) for row, (at, told) in enumerate(source, start=1)]
    except (TypeError, ValueError):
        raise refusal("earlier", source, "(setting, outcome) pairs or a table") from None


def _read_table(
    source: Any, metrics: Sequence[str], setting: str | None, outcome: OutcomeColumns
) -> list[tuple[str, Any, Any]]:
    from dialin.tables import read_table

    table = read_table(source)
    if outcome is None and table.find("successes") and table.find("trials"):
        outcome = ("successes", "trials")
    first = table.require(setting) if setting else table.find("setting") or table.names[0]
    if metrics:
        wanted = list(metrics)
    elif outcome is None:
        wanted = [
            table.find("outcome")
            or _only([name for name in table.names if name != first], table, "outcome")
        ]
    else:
        wanted = [outcome] if isinstance(outcome, str) else list(outcome)
    names = [table.require(name) for name in wanted]
    others = [name for name in table.names if name not in names]
    settings = table.numbers(setting or table.find("setting") or _only(others, table, "setting"))
    rows = zip(settings, *(_cells(table, name) for name in names), strict=True)
    return [
        (table.place(row), at, _outcome(cells, metrics))
        for row, (at, *cells) in enumerate(rows)
        if not math.isnan(at) and (TOO_FAR in cells or None not in cells)
    ]


def _only(names: Iterable[str], table: "Table", role: str) -> str:
    candidates = list(names)
    if len(candidates) != 1:
        raise InputError(f"say which column holds the {role}; the table has {list(table.names)}")
    return candidates[0]


def _cells(table: "Table", name: str) -> list[Any]:
    """Return a column's readings, which may be words, with None for a blank."""
    words = [_WORDS.get((text or "").strip().lower()) for text in table.texts(name)]
    numbers = table.numbers(name, skip=[word is not None for word in words])
    blanked = [None if math.isnan(number) else float(number) for number in numbers]
    return [number if word is None else word for word, number in zip(words, blanked, strict=True)]


def _outcome(cells: list[Any], metrics: Sequence[str]) -> Any:
    if TOO_FAR in cells:
        return TOO_FAR
    if metrics:
        return dict(zip(metrics, cells, strict=True))
    return cells if len(cells) > 1 else cells[0]
