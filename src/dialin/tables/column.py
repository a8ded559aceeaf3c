"""A column of cells, held by DuckDB, which does whatever must be done for every row."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import duckdb
import numpy as np

from dialin.errors import InputError, LimitError
from dialin.ground.arrays import Bools, Floats, Ints

MAX_MEGABYTES = 1000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 200_000_000

Database = duckdb.DuckDBPyConnection
"""Holds one table, `cells`: a column `row` of numbers in the file, then c0, c1 and so on."""

_Key = TypeVar("_Key", bound=Hashable)


def connect() -> Database:
    """Return a database in memory, which downloads nothing, starts no thread and spills no file."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    database = duckdb.connect(config={"threads": 1, "temp_directory": "", **offline})
    return database.execute("set enable_progress_bar = false")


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

    @property
    def is_text(self) -> bool:
        return self.type == "VARCHAR"

    @property
    def is_dated(self) -> bool:
        return self.type.startswith(("DATE", "TIMESTAMP"))

    @cached_property
    def sample(self) -> list[str]:
        """The first cells that are not empty, as text."""
        return self.texts(tail="where cell is not null limit 1000")  # type: ignore[return-value]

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
