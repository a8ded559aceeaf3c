"""Write a table as CSV or Parquet."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import duckdb

from dialin.errors import InputError
from dialin.ground.files import FilePath, replacing
from dialin.tables.frames import as_array, named_cells
from dialin.tables.records import WORKBOOKS

PARQUET = (".parquet", ".pq")
GUARDED = r"[=+\-@\t\r']"
"""Text that starts so gets an apostrophe in CSV, lest a spreadsheet run it as a formula."""
GUARD = re.compile(f"^'(?={GUARDED})")


def connect() -> duckdb.DuckDBPyConnection:
    """Return a database in memory, which downloads nothing, starts no thread and spills no file."""
    offline = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
    database = duckdb.connect(config={"threads": 1, "temp_directory": "", **offline})
    return database.execute("set enable_progress_bar=false")


def check_table_name(path: FilePath) -> None:
    if (suffix := Path(path).suffix.lower()) in (*WORKBOOKS, ".zip", ".bz2", ".xz"):
        kind = "workbook" if suffix in WORKBOOKS else "archive"
        raise InputError(f"cannot write the {kind} {path}; end the name in .csv or .parquet")


def write_table(path: FilePath, columns: Mapping[str, Any] | Iterator[Mapping[str, Any]]) -> None:
    """Write Parquet if the name ends in .parquet, and CSV otherwise.

    A long table may come as an iterator of pages, each with the same columns.
    """
    check_table_name(path)
    database, names, pages = connect(), [], []
    for index, page in enumerate(columns if isinstance(columns, Iterator) else [columns]):
        names = list(cells := dict(named_cells(page)))
        database.register("page", {f"c{i}": as_array(n, cells[n]) for i, n in enumerate(names)})
        database.execute(f"create table page{index} as from page")
        pages.append(f"from page{index}")
    table = database.sql(" union all ".join(pages))
    is_csv, selected = Path(path).suffix.lower() not in PARQUET, []
    for sql, kind, name in zip(table.columns, table.types, names, strict=True):
        guard = is_csv and str(kind) == "VARCHAR"
        cell = rf"regexp_replace({sql}, $$^{GUARDED}$$, $$'\0$$)" if guard else sql
        cell = f"{sql}::bigint" if str(kind) == "INTEGER" else cell
        heading = re.sub(f"^(?={GUARDED})", "'" * is_csv, name)
        selected.append(duckdb.SQLExpression(cell).alias(heading))
    with replacing(path) as scratch:
        scratch.touch()  # Python names the cause of a failure better.
        table = table.select(*selected)
        write = table.write_csv if is_csv else table.write_parquet
        try:
            write(str(scratch), use_tmp_file=False)
        except duckdb.IOException as error:
            raise OSError(str(error).rpartition(": ")[2].partition('"')[0]) from error
