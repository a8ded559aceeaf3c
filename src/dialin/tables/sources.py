"""Make a `Table` of a file, a data frame or plain columns."""

import os
from pathlib import Path

import numpy as np

from dialin.tables.column import Column, connect
from dialin.tables.delimited import load_text, load_workbook
from dialin.tables.frames import as_arrays, load_arrays
from dialin.tables.layout import find_table
from dialin.tables.parquet import read_parquet
from dialin.tables.table import Source, Table
from dialin.tables.writing import PARQUET, WORKBOOKS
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
    if not is_file or Path(source).suffix.lower() in PARQUET:
        typed = read_parquet(database, Path(source)) if is_file else source
        names = load_arrays(database, as_arrays(typed), origin)
    else:
        if Path(source).suffix.lower() in WORKBOOKS:
            load_workbook(database, Path(source), sheet)
            separator = ";"  # Text in a workbook may have either decimal mark.
        else:
            separator = load_text(database, Path(source))
        names = find_table(database, origin)
    cells = database.table("cells")
    types = dict(zip(cells.columns, map(str, cells.types), strict=True))
    columns = {name: Column(database, sql, types[sql], name, origin) for name, sql in names.items()}
    rows = cells.select('"row"').fetchnumpy()["row"]
    return Table(columns, np.asarray(rows), origin, separator, day_first, decimal, time_format)
