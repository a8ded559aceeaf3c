"""A column of cells, held by DuckDB, which does whatever must be done for every row."""

import re
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from itertools import filterfalse
from typing import Any, TypeVar
from zoneinfo import ZoneInfo

import duckdb
import numpy as np

from dialin.errors import InputError, LimitError
from dialin.ground.arrays import Bools, Floats, Ints

MAX_MEGABYTES = 1000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 200_000_000
MISSING = re.compile("(?i)n/?a|n[.]a[.]|#n/a|nan|null|none|-+|[\u2013\u2014?.]|\\s*")

Database = duckdb.DuckDBPyConnection
"""Holds one table, `cells`: a column `row` of numbers in the file, then c0, c1 and so on."""
Headings = list[tuple[str, str, tzinfo | str | None]]
"""For each column in use: its name in SQL, its name in the source, and the zone of its times."""

_Key = TypeVar("_Key", bound=Hashable)


def connect() -> Database:
    """Return a database in memory, which downloads nothing, starts no thread and spills no file."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    database = duckdb.connect(config={"threads": 1, "temp_directory": "", **offline})
    # The search for common subexpressions takes seconds on a thousand columns.
    return database.execute(
        "set enable_progress_bar=false; set disabled_optimizers='common_subexpressions'"
    )


def check_size(origin: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise LimitError(
            f"{origin} is past the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns "
            f"and {MAX_CELLS:,} cells"
        )


def factorize(values: Sequence[_Key]) -> tuple[list[_Key], Ints]:
    """Return the distinct values in order of appearance, and each value's index among them."""
    index = {value: code for code, value in enumerate(dict.fromkeys(values))}
    return list(index), np.fromiter(map(index.__getitem__, values), np.int64, len(values))


@dataclass(frozen=True)
class Column:
    """In the SQL given to its methods, `cell` stands for this column. Users' text is never SQL."""

    database: Database
    sql: str
    type: str
    name: str
    origin: str
    zone: tzinfo | None
    sample: list[str]
    """The first cells that are not missing, as text."""

    @property
    def is_text(self) -> bool:
        return self.type == "VARCHAR"

    @property
    def is_dated(self) -> bool:
        return self.type.startswith(("DATE", "TIMESTAMP"))

    def floats(self, sql: str, *parameters: object) -> Floats:
        return np.asarray(self._fetch(f"coalesce(({sql})::double, 'nan')", "", parameters))

    def texts(self, sql: str = "cell", tail: str = "") -> list[str | None]:
        texts: list[str | None] = self._fetch(f"({sql})::varchar", tail, ()).tolist()
        return texts

    def distinct(self, sql: str) -> tuple[list[str], Ints]:
        """Return the distinct texts, with "" for none, and each row's index among them."""
        return factorize(self._fetch(f"coalesce(({sql})::varchar, '')", "", ()).tolist())

    def refuse(self, faulty: Bools, fault: str) -> None:
        """Raise an error if any cell is faulty, with the first one's place and value."""
        if faulty.any():
            there = f"limit 1 offset {int(faulty.argmax())}"
            (row,), (cell,) = self.texts("row", there), self.texts("cell", there)
            shown = "an empty cell" if cell is None else repr(cell[:60])
            raise InputError(f"{self.origin}, row {row}, column {self.name!r}: {shown} {fault}")

    def _fetch(self, sql: str, tail: str, parameters: Sequence[object]) -> Any:
        query = f'select {sql} as it from (select "row", {self.sql} as cell from cells) {tail}'
        return self.database.execute(query, parameters).fetchnumpy()["it"]


def read_columns(database: Database, headings: Headings, origin: str) -> dict[str, Column]:
    cells, columns = database.table("cells"), {}
    types = dict(zip(cells.columns, map(str, cells.types), strict=True))
    top = cells.select("columns(*)::varchar").limit(1000).fetchnumpy()
    if not len(top["row"]) or not headings:
        raise InputError(f"{origin} has no rows")
    for sql, name, zone in headings:
        if name in columns:
            raise InputError(f"{origin} has two columns named {name!r}")
        if zone and isinstance(zone, str):
            zone = datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone)
        column = Column(database, sql, types[sql], name, origin, zone or None, [])
        later = f"where not regexp_full_match(cell::varchar, '{MISSING.pattern}') limit 1000"
        sample = list(filterfalse(MISSING.fullmatch, np.ma.compressed(top[sql])))
        columns[name] = replace(column, sample=sample or list(map(str, column.texts(tail=later))))
    return columns
