"""Load a Parquet file, with what pandas and Arrow note beside its columns and DuckDB ignores."""

import json
import re
from base64 import b64decode
from pathlib import Path
from typing import Any

import duckdb
import nanoarrow  # type: ignore[import-untyped]

from dialin.errors import InputError, LimitError
from dialin.ground.files import read_bytes
from dialin.tables.column import MAX_MEGABYTES, Database, Headings, check_size
from dialin.tables.dates import WEEKDAYS

_PERIODS = {"Y-DEC": "1 year", "A-DEC": "1 year", "Q-DEC": "3 months", "M": "1 month", "D": "1 day"}
_PERIODS |= {"h": "1 hour", "H": "1 hour", "min": "1 minute", "T": "1 minute", "s": "1 second"}


def load_parquet(database: Database, path: Path, copy: Path) -> Headings:
    """Load the columns, less an index of pandas that only numbers the rows."""
    copy.write_bytes(read_bytes(path, MAX_MEGABYTES))  # DuckDB takes "[1]" in a name as a pattern.
    try:
        file = database.read_parquet(str(copy))
        check_size(str(path), *file.shape)
        query = "select key, value from parquet_kv_metadata(?)"
        notes = dict(database.execute(query, [str(copy)]).fetchall())
        schema = b64decode(notes.get(b"ARROW:schema", b""))
        fields = nanoarrow.ArrayStream.from_readable(schema).schema.fields if schema else ()
        arrow = {field.name: field for field in fields}
        described = json.loads(notes.get(b"pandas", "{}")).get("columns", ())
        pandas = {each["field_name"]: each["numpy_type"] for each in described}
        cells = (_restored(i, arrow.get(n), pandas.get(n, "")) for i, n in enumerate(file.columns))
        file.select(f'row_number() over () "row", {", ".join(cells)}').to_table("cells")
    except LimitError:
        raise
    except (duckdb.Error, RuntimeError, LookupError, ValueError) as error:
        cause = str(error).replace(str(copy), path.name).splitlines()[0]
        raise InputError(f"{path} cannot be read as Parquet: {cause}") from error
    return [
        (
            f"c{index}",
            name.strip("_") if hidden else name,
            getattr(arrow.get(name), "timezone", None),
        )
        for index, name in enumerate(file.columns)
        if not (hidden := name.startswith("__index_level_"))
        or not re.match("(?i)u?int|float", pandas.get(name, "int"))
    ]


def _restored(index: int, arrow: Any, pandas_type: str) -> str:
    """Durations and periods are stored as plain counts. Give seconds, and each period's start."""
    cell, period = f"#{index + 1}", "".join(re.findall(r"^period\[\d*(.*)\]", pandas_type))
    if arrow and arrow.type == nanoarrow.Type.DURATION:
        cell = f"{cell} / {1000**arrow.unit.value}"
    elif period.startswith("W-"):  # It names the week's last day.
        shift = (WEEKDAYS.index(period[2:].lower()) + 1) % 7
        cell = f"date '1969-12-22' + to_days(7 * {cell} + {shift})"
    elif period in _PERIODS:
        cell = f"date '1970-01-01' + {cell} * interval '{_PERIODS[period]}'"
    elif period:
        raise LookupError(f"it has periods of {period}; save them with to_timestamp()")
    return f"{cell} c{index}"
