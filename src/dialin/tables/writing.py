"""Write a table as CSV or Parquet."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import polars as pl

from dialin.errors import InputError
from dialin.ground.files import FilePath, replacing

PARQUET = (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
GUARDED = r"[=+\-@\t\r']"
"""Text that starts so gets an apostrophe in CSV, lest a spreadsheet run it as a formula."""


def check_table_name(path: FilePath) -> None:
    if Path(path).suffix.lower() in WORKBOOKS:
        raise InputError(f"cannot write the workbook {path}; end the name in .csv or .parquet")


def write_table(path: FilePath, columns: Mapping[str, Any] | pl.DataFrame) -> None:
    """Write Parquet if the name ends in .parquet, and CSV otherwise."""
    check_table_name(path)
    frame = columns if isinstance(columns, pl.DataFrame) else pl.DataFrame(columns, strict=False)
    with replacing(path) as scratch, scratch.open("wb") as file:
        if Path(path).suffix.lower() in PARQUET:
            frame.write_parquet(file)
        else:
            guarded = frame.with_columns(_guard(pl.col(pl.String)))
            guarded.columns = (
                pl.select(_guard(pl.lit(pl.Series(frame.columns)))).to_series().to_list()
            )
            guarded.write_csv(file)


def _guard(cells: pl.Expr) -> pl.Expr:
    return cells.str.replace(f"^({GUARDED})", "'$1")
