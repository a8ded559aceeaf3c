"""Make a `Table` of a file, a data frame or plain columns."""

import io
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from dialin.errors import InputError, refusal
from dialin.ground.files import read_bytes
from dialin.tables.cells import MAX_MEGABYTES, check_size, read_delimited, read_workbook
from dialin.tables.layout import ROW, find_table
from dialin.tables.table import Source, Table
from dialin.tables.writing import PARQUET, WORKBOOKS
from dialin.validate import one_of


def read_table(
    source: Source,
    *,
    day_first: bool | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
) -> Table:
    """Read a file or frame. `day_first` and `decimal` settle what the cells leave in doubt."""
    if isinstance(source, Table):
        return source
    mark: Any = one_of("decimal", decimal, (None, ".", ","))
    table = partial(Table, day_first=day_first, decimal=mark)
    if not isinstance(source, str | os.PathLike):
        return table(_typed(_from_memory(source), "the table"), "the table")
    path, origin = Path(source), str(source)
    if path.suffix.lower() in PARQUET:
        return table(_typed(_read_parquet(path), origin), origin)
    if path.suffix.lower() in WORKBOOKS:
        return table(find_table(read_workbook(path, sheet), origin), origin, separator="")
    cells, separator = read_delimited(path)
    return table(find_table(cells, origin), origin, separator=separator)


def _typed(frame: pl.DataFrame, origin: str) -> pl.DataFrame:
    """Number the rows, and leave only text, numbers and dates where a column can be one of them."""
    if frame.is_empty():
        raise InputError(f"{origin} is empty")
    check_size(origin, *frame.shape)
    return frame.with_columns(
        pl.col(pl.Categorical, pl.Enum, pl.Time).cast(pl.String),
        pl.col(pl.Duration).dt.total_microseconds() / 1e6,
        pl.col(pl.Float32, pl.Float64).fill_nan(None),
        pl.int_range(1, pl.len() + 1).alias(ROW),
    )


def _read_parquet(path: Path) -> pl.DataFrame:
    content = io.BytesIO(read_bytes(path, MAX_MEGABYTES))
    try:
        scan = pl.scan_parquet(content)
        check_size(str(path), scan.select(pl.len()).collect().item(), len(scan.collect_schema()))
        return scan.collect()
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is not a Parquet file: {error}") from error


def _from_memory(source: Any) -> pl.DataFrame:
    if isinstance(source, pl.DataFrame | pl.LazyFrame):
        return source.lazy().collect()
    try:
        if isinstance(source, list) and all(isinstance(row, Mapping) for row in source):
            return pl.DataFrame(source, strict=False, infer_schema_length=None)
        columns = source if isinstance(source, Mapping) else _frame_columns(source)
        return pl.DataFrame({str(name): cells for name, cells in columns.items()}, strict=False)
    except InputError:
        raise
    except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
        raise InputError(f"the columns do not make a table: {error}") from error


def _frame_columns(source: Any) -> dict[str, object]:
    """Convert column by column, as converting the whole frame would need PyArrow."""
    import narwhals

    frame: Any = narwhals.from_native(source, eager_only=True, pass_through=True)
    if not isinstance(frame, narwhals.DataFrame):
        raise refusal(
            "a table", source, "a path, a data frame, a dict of columns or a list of dicts"
        )
    index: Any = narwhals.maybe_get_index(frame)
    if index is not None and (any(index.names) or index.dtype.kind not in "iu"):
        stamped = source.to_timestamp() if hasattr(index, "to_timestamp") else source
        frame = narwhals.from_native(stamped.reset_index(drop=index.name in frame.columns))
    return {_flat(name): _plain_column(frame.get_column(name)) for name in frame.columns}


def _flat(name: object) -> str:
    """Join the levels of a pivoted frame's column name."""
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)


def _plain_column(column: Any) -> object:
    zone = getattr(column.dtype, "time_zone", None)
    if zone and (zone == "UTC" or "/" in zone):
        moments = column.dt.convert_time_zone("UTC").dt.replace_time_zone(None).to_numpy()
        return pl.Series(moments.astype("datetime64[us]")).dt.convert_time_zone(zone)
    if zone:  # Polars has no fixed offsets, but text keeps them.
        return list(map(str, column.to_list()))
    values = column.to_numpy()
    if values.dtype != object:
        return values.astype(f"{values.dtype.kind}8[us]") if values.dtype.kind in "mM" else values
    return [
        None if missing else cell for cell, missing in zip(values, column.is_null(), strict=True)
    ]
