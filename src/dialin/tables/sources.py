"""Make a `Table` of a file, a data frame or plain columns."""

import os
import tempfile
from pathlib import Path
from typing import Any

from dialin.tables.column import connect, read_columns
from dialin.tables.delimited import load_text
from dialin.tables.frames import load_frame
from dialin.tables.layout import find_table
from dialin.tables.parquet import load_parquet
from dialin.tables.table import Source, Table
from dialin.tables.unpacking import read_as_text
from dialin.tables.writing import PARQUET
from dialin.validate import one_of


def read_table(
    source: Source,
    *,
    day_first: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    time_format: str | None = None,
) -> Table:
    """Read a file or frame. The options settle what the cells leave in doubt.

    `time_format` is in the notation of `strptime`, such as "%y-%m-%d".
    """
    if isinstance(source, Table):
        return source
    one_of("decimal", decimal, (None, ".", ","))
    is_file, database, separator = isinstance(source, str | os.PathLike), connect(), ","
    origin = str(source) if is_file else "the table"
    if not is_file:
        headings = load_frame(database, source)
    else:
        with tempfile.TemporaryDirectory() as folder:
            path, copy = Path(source), Path(folder, "cells")
            if path.suffix.lower() in PARQUET:
                headings = load_parquet(database, path, copy)
            else:
                separator = load_text(database, *read_as_text(path, sheet), origin, copy)
                headings = find_table(database, origin)
    columns = read_columns(database, headings, origin)
    rows: Any = database.execute('select "row" from cells').fetchnumpy()["row"]
    return Table(columns, rows, origin, separator, day_first, decimal, time_format)
