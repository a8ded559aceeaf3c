"""A study's tickets as a table, out and in again."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from dialin.choosing.rewards import read_columns
from dialin.contract import Learner, Plain
from dialin.errors import InputError
from dialin.ground.files import FilePath
from dialin.recorded.rewards import read_rewards
from dialin.recorded.segments import read_segments
from dialin.studies.columns import EXPORTED, Columns, import_roles, is_export
from dialin.studies.encoding import encode
from dialin.studies.tickets import Ticket
from dialin.studies.typed import from_text, value_from
from dialin.tables import Table, write_table
from dialin.tables.timeline import combine

PAGE = 20_000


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
    yield {name: [] for name in EXPORTED}
    while page := list(islice(rows, PAGE)):
        columns = zip(EXPORTED, zip(*page, strict=True), strict=True)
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


def read_rows(table: Table, columns: Columns, learner: Learner[Any], *, dated: bool) -> list[Row]:
    """Read the rows that have an outcome, from an export or from a log of the user's own."""
    values = _values(table, columns.value, learner)
    if columns.effort:
        pairs = zip(values, _cells(table, columns.effort), strict=True)
        values = [one if size is None else {"setting": one, "effort": size} for one, size in pairs]
    outcomes, chances = _outcomes(table, columns, learner), _cells(table, columns.probability)
    moments = _moments(table, columns.time, dated) if learner.timed else [None] * len(table)
    contexts = _contexts(table, columns, moments)
    cells = zip(values, outcomes, chances, contexts, range(len(table)), _asked(table), strict=True)
    rows = [row for row in map(Row._make, cells) if row.outcome is not None]
    if not is_export(table):  # A log may run newest first, and a tracker needs time's order.
        rows.sort(key=lambda row: row.context["at"] or 0)
    return rows


def _contexts(table: Table, columns: Columns, moments: Sequence[Any]) -> Iterator[Plain]:
    """Yield the keywords of each row's ask."""
    segments = read_segments(table, columns.segments)
    cells = _cells(table, columns.keywords)
    for cell, at, code in zip(cells, moments, segments.codes, strict=True):
        keywords = cell if isinstance(cell, dict) else {}
        if columns.keywords in columns.segments:  # The rest of the cell is the segment.
            keywords = {key: keywords[key] for key in keywords if key == "available"}
        segment = segments.contexts[code]
        yield keywords | {"at": at} | ({"context": segment} if segment else {})


def _outcomes(table: Table, columns: Columns, learner: Learner[Any]) -> list[Any]:
    """Read outcomes as they are, or as counts: `clicks` of `impressions`, a `mean` of `count`."""
    outcomes, counts = _cells(table, columns.outcome), _cells(table, columns.count)
    if columns.count is None:
        return outcomes
    is_mean = columns.outcome == table.find("mean")
    if learner.kind == "chooser":
        roles = import_roles(columns.outcome, columns.count)
        means, sizes, _ = read_rewards(table, columns.outcome, columns.count, roles)
        assert sizes is not None
        known = ~np.isnan(means)
        is_mean = not read_columns(means[known], sizes[known], ()).binary
        figures = means if is_mean else (means * sizes).round()
        outcomes = [None if figure != figure else figure for figure in figures.tolist()]
    return [
        None if k is None or n == 0 else {"mean": k, "count": n} if is_mean else [k, n]
        for k, n in zip(outcomes, counts, strict=True)
    ]


def _asked(table: Table) -> Sequence[datetime | None]:
    return _as_exported(table, "asked") or [None] * len(table)


def _as_exported(table: Table, name: str) -> list[datetime]:
    """Read an export's times, of which only some may have a zone; none if they were respelt."""
    with suppress(ValueError):
        if is_export(table):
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


def _moments(table: Table, names: Sequence[str], dated: bool) -> Sequence[Any]:
    if not names:
        if dated:
            raise InputError(
                f"{table.origin} needs a column 'at', with times or step numbers, as this study "
                "follows the wall clock"
            )
        return [None] * len(table)
    if is_export(table) and table.is_numeric("at"):
        return _cells(table, "at")  # Steps, even if they are as large as seconds since 1970.
    moments: Sequence[float | datetime] = (
        _as_exported(table, "at") or combine(table, *names).moments()
    )
    return moments
