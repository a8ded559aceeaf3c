"""Read a Parquet file, with what pandas and Arrow note beside its columns and DuckDB ignores."""

import json
import re
import tempfile
from base64 import b64decode
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb
import nanoarrow  # type: ignore[import-untyped]
import numpy as np

from dialin.errors import InputError, LimitError
from dialin.ground.files import read_bytes
from dialin.tables.column import MAX_MEGABYTES, Column, check_size
from dialin.tables.dates import WEEKDAYS
from dialin.tables.frames import load_column
from dialin.tables.writing import connect

_PERIODS = {"Y-DEC": "Y", "A-DEC": "Y", "Q-DEC": "3M", "M": "M", "D": "D", "h": "h", "H": "h"}
_PERIODS |= {"min": "m", "T": "m", "s": "s"}


def read_parquet(path: Path) -> list[Column]:
    """Return the columns, less an index of pandas that only numbers the rows."""
    with tempfile.TemporaryDirectory() as folder, connect() as database:
        copy = Path(folder, "cells")  # DuckDB takes "[1]" in a name as a pattern.
        copy.write_bytes(read_bytes(path, MAX_MEGABYTES))
        try:
            file = database.read_parquet(str(copy))
            check_size(str(path), *file.shape)
            query = "select key, value from parquet_kv_metadata(?)"
            notes = dict(database.execute(query, [str(copy)]).fetchall())
            schema = b64decode(notes.get(b"ARROW:schema", b""))
            fields = nanoarrow.ArrayStream.from_readable(schema).schema.fields if schema else ()
            arrow = {field.name: field for field in fields}
            described = json.loads(notes.get(b"pandas", "{}"))
            pandas = {c["field_name"]: c["numpy_type"] for c in described.get("columns", ())}
            columns = [
                _restored(name, cells, str(path), arrow.get(name), pandas.get(name, ""))
                for name, cells in file.fetchnumpy().items()
                if not name.startswith("__index_level_")
                or not re.match("(?i)u?int|float", pandas.get(name, "int"))
            ]
            index = described.get("index_columns", ())
            return [replace(column, is_index=column.name in index) for column in columns]
        except LimitError:
            raise
        except (duckdb.Error, RuntimeError, LookupError, ValueError) as error:
            cause = str(error).replace(str(copy), path.name).splitlines()[0]
            raise InputError(f"{path} cannot be read as Parquet: {cause}") from error


def _restored(name: str, cells: Any, origin: str, arrow: Any, pandas_type: str) -> Column:
    """Durations and periods are stored as plain counts. Give seconds, and each period's start."""
    period = "".join(re.findall(r"^period\[\d*(.*)\]", pandas_type))
    if cells.dtype.kind == "M":
        cells = np.ma.filled(cells, np.datetime64("NaT"))
    elif arrow and arrow.type == nanoarrow.Type.DURATION:
        cells = cells / 1000**arrow.unit.value
    elif period.startswith("W-"):  # It names the week's last day.
        cells = (
            np.datetime64("1969-12-22") + 7 * cells + (WEEKDAYS.index(period[2:].lower()) + 1) % 7
        )
    elif period in _PERIODS:
        cells = cells.astype(f"M8[{_PERIODS[period]}]")
    elif period:
        raise LookupError(f"it has periods of {period}; save them with to_timestamp()")
    return load_column(name, cells, origin, arrow and arrow.timezone)
