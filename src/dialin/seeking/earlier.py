"""Earlier measurements, from pairs or from a table."""

import math
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from dialin.errors import InputError, refusal
from dialin.seeking.axis import Axis
from dialin.seeking.outcomes import TOO_FAR

if TYPE_CHECKING:
    from dialin.tables import Table

_WORDS = {TOO_FAR: TOO_FAR} | dict.fromkeys(("true", "pass", "yes"), True)
_WORDS |= dict.fromkeys(("false", "fail", "no"), False)
OutcomeColumns = str | tuple[str, str] | None


def read_earlier(
    source: Any, axis: Axis, metrics: Sequence[str], setting: str | None, outcome: OutcomeColumns
) -> list[tuple[str, Any, Any]]:
    """Return (place, setting, outcome) for each measurement. Rows with a blank are left out."""
    if isinstance(source, str | os.PathLike | Mapping) or hasattr(source, "columns"):
        return _read_table(source, axis, metrics, setting, outcome)
    try:
        return [
            (f"pair {row}", {"setting": at, "effort": effort[0]} if effort else at, told)
            for row, (at, told, *effort) in enumerate(source, start=1)
        ]
    except (TypeError, ValueError):
        raise refusal("earlier", source, "(setting, outcome) pairs or a table") from None


def _read_table(
    source: Any, axis: Axis, metrics: Sequence[str], setting: str | None, outcome: OutcomeColumns
) -> list[tuple[str, Any, Any]]:
    """A column's role comes from its name, or from being the last one left, never its order."""
    from dialin.tables import read_table

    table = read_table(source)
    if outcome is None and table.find("successes") and table.find("trials"):
        outcome = ("successes", "trials")
    wanted = metrics or outcome or table.find("outcome") or ()
    names = [table.require(name) for name in ([wanted] if isinstance(wanted, str) else wanted)]
    column = table.require(setting) if setting else table.find("setting")
    column = column or _only_other(table, names, "setting")
    names = names or [_only_other(table, [column], "outcome")]
    rows = zip(
        _settings(table, column, axis), *(_cells(table, name) for name in names), strict=True
    )
    return [
        (table.place(row), at, _outcome(cells, metrics))
        for row, (at, *cells) in enumerate(rows)
        if at is not None and (TOO_FAR in cells or None not in cells)
    ]


def _only_other(table: "Table", taken: Sequence[str], role: str) -> str:
    others = [name for name in table.names if name not in taken]
    if len(others) != 1:
        raise InputError(f"say which column holds the {role}; the table has {list(table.names)}")
    return others[0]


def _settings(table: "Table", name: str, axis: Axis) -> list[Any]:
    if any(isinstance(value, str) for value in axis.values or ()):
        return [text or None for text in table.texts(name)]
    return [None if math.isnan(number) else float(number) for number in table.numbers(name)]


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
