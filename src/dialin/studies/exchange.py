"""A study's tickets as a table, out and in again."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

from dialin.contract import Learner, Plain
from dialin.errors import InputError
from dialin.ground.files import FilePath
from dialin.studies.encoding import encode
from dialin.studies.tickets import Ticket
from dialin.studies.typed import from_text, value_from
from dialin.tables import Table, write_table
from dialin.tables.roles import LABEL_NAMES
from dialin.tables.timeline import combine, time_columns
from dialin.validate import one_of

PAGE = 20_000

_SUCCESSES = ("successes", "clicks", "conversions")
_TRIALS = ("trials", "impressions")
_ROLES = ("option", "effort", "outcome", "successes", "mean", "trials", "probability", "at")
_COLUMNS = (
    "ticket",
    "status",
    "at",
    "asked",
    "value",
    "outcome",
    "probability",
    "proposed",
    "context",
)


class Row(NamedTuple):
    value: Any
    outcome: Any
    probability: float | None
    context: Plain
    index_in_table: int
    asked: datetime | None
    """For a row of an export, when its ticket was issued, by which it is known everywhere."""


def write_tickets(path: FilePath, tickets: Iterable[Ticket]) -> None:
    """Turn a page at a time into columns, which take a tenth of the memory of Python's objects."""
    write_table(path, _pages(map(_cells_of, tickets)))


def _pages(rows: Iterator[tuple[Any, ...]]) -> Iterator[dict[str, Sequence[Any]]]:
    yield {name: [] for name in _COLUMNS}
    while page := list(islice(rows, PAGE)):
        columns = zip(_COLUMNS, zip(*page, strict=True), strict=True)
        yield {name: list(_one_type(cells)) for name, cells in columns}


def _cells_of(ticket: Ticket) -> tuple[Any, ...]:
    context = dict(ticket.context)
    when = (context.pop("at", None), ticket.asked.isoformat())
    # The chance of what was proposed says nothing of another value that was used instead.
    chance = ticket.probability if ticket.value == ticket.proposed else None
    what = (ticket.value, ticket.outcome, chance, ticket.proposed, context or None)
    return (ticket.id, ticket.status, *when, *what)


def _one_type(cells: Sequence[Any]) -> Sequence[Any]:
    """Keep a column of numbers as numbers; in any other, spell what is not text as JSON."""
    types = set(map(type, cells)) - {type(None)}
    if types == {int, float}:
        return [None if cell is None else float(cell) for cell in cells]
    if len(types) < 2 and types <= {int, float, bool, str}:
        return cells
    return [cell if cell is None or isinstance(cell, str) else encode(cell) for cell in cells]


def with_roles(table: Table, columns: Mapping[str, str]) -> Table:
    """Give each of these columns the name of its role."""
    named = table.without(columns.values()).columns
    for role, name in columns.items():
        role = one_of("a column's role", "option" if role == "setting" else role, _ROLES)
        named[role] = replace(table.column(name), name=role)
    return replace(table, columns=named)


def read_rows(
    table: Table, learner: Learner[Any], fields: Sequence[str], *, dated: bool
) -> list[Row]:
    """Read the rows that have an outcome, from an export or from a log of the user's own."""
    if not (tried := table.find(*LABEL_NAMES, "setting", "value")):
        raise InputError(
            f"{table.origin} has no column 'option' or 'setting'; name it with "
            f"--column option=NAME (columns=): one of {', '.join(table.names[:30])}"
        )
    values = _values(table, tried, learner)
    if effort := table.find("effort"):
        pairs = zip(values, _cells(table, effort), strict=True)
        values = [one if size is None else {"setting": one, "effort": size} for one, size in pairs]
    chances, contexts = (_cells(table, table.find(name)) for name in ("probability", "context"))
    moments = _moments(table, dated) if learner.timed else [None] * len(table)
    segments = {field: table.texts(table.require(field)) for field in fields}
    columns = zip(values, _outcomes(table), chances, contexts, moments, _asked(table), strict=True)
    rows = []
    for index, (value, outcome, chance, context, at, asked) in enumerate(columns):
        if outcome is not None:
            context = (context if isinstance(context, dict) else {}) | {"at": at}
            if segments:
                context["context"] = {field: cells[index] for field, cells in segments.items()}
            rows.append(Row(value, outcome, chance, context, index, asked))
    if not _is_export(table):  # A log may run newest first, and a tracker needs time's order.
        rows.sort(key=lambda row: row.context["at"] or 0)
    return rows


def _is_export(table: Table) -> bool:
    return set(_COLUMNS) <= set(table.names)


def _outcomes(table: Table) -> list[Any]:
    """Read outcomes as they are, or as counts: `clicks` of `impressions`, a `mean` of `count`."""
    name = table.require("outcome", "reward", "mean", *_SUCCESSES)
    outcomes, counted = (
        _cells(table, name),
        name not in (table.find("outcome"), table.find("reward")),
    )
    if not (trials := table.find(*_TRIALS) or (counted and table.find("count"))):
        return outcomes
    if not counted:
        raise InputError(
            f"{table.origin} has a column {trials!r}, so say what {name!r} is: "
            "name it 'successes' or 'mean'"
        )
    is_mean = name == table.find("mean")
    return [
        None if k is None or n == 0 else {"mean": k, "count": n} if is_mean else [k, n]
        for k, n in zip(outcomes, _cells(table, trials), strict=True)
    ]


def _asked(table: Table) -> Sequence[datetime | None]:
    return _as_exported(table, "asked") or [None] * len(table)


def _as_exported(table: Table, name: str) -> list[datetime]:
    """Read an export's times, of which only some may have a zone; none if they were respelt."""
    with suppress(ValueError):
        if _is_export(table):
            return [datetime.fromisoformat(text or "") for text in table.texts(name)]
    return []


def _values(table: Table, name: str, learner: Learner[Any]) -> list[Any]:
    if not learner.options:
        return _cells(table, name)
    texts = table.texts(name)
    options = {text: value_from(text, learner) for text in set(texts) if text is not None}
    return [None if text is None else options[text] for text in texts]


def _cells(table: Table, name: str | None) -> list[Any]:
    if name is None:
        return [None] * len(table)
    texts = table.texts(name)
    if not any(text and text.lower() in ("true", "false") for text in texts):
        try:
            return [None if cell != cell else cell for cell in table.numbers(name).tolist()]
        except InputError:
            pass  # Named metrics, say. The learner judges them, and the error names the row.
    return [None if text is None else from_text(text) for text in texts]


def _moments(table: Table, dated: bool) -> Sequence[Any]:
    names = [name] if (name := table.find("at")) else time_columns(table)
    if not names:
        if dated:
            raise InputError(
                f"{table.origin} needs a column 'at', with times or step numbers, as this study "
                "follows the wall clock"
            )
        return [None] * len(table)
    if _is_export(table) and table.is_numeric("at"):
        return _cells(table, "at")  # Steps, even if they are as large as seconds since 1970.
    moments: Sequence[float | datetime] = (
        _as_exported(table, "at") or combine(table, *names).moments()
    )
    return moments
