"""Read a Parquet file, with what pandas and Arrow note beside its columns and DuckDB ignores."""

import base64
import json
import re
import struct
import tempfile
from pathlib import Path
from typing import Any

import duckdb
import numpy as np

from dialin.errors import InputError
from dialin.ground.files import read_bytes
from dialin.tables.column import MAX_MEGABYTES, Database, check_size
from dialin.tables.frames import zoned

_ARROW_TIMESTAMP, _ARROW_DURATION = 10, 18
_PERIODS = {"Y": "Y", "A": "Y", "Q": "3M", "M": "M", "D": "D", "h": "h", "H": "h", "min": "m"}


def read_parquet(database: Database, path: Path) -> dict[str, Any]:
    """Return the columns, less an index that only numbers the rows."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "cells.parquet")  # DuckDB would take "[1]" in a name as a pattern.
        copy.write_bytes(read_bytes(path, MAX_MEGABYTES))
        try:
            file = database.read_parquet(str(copy))
            check_size(str(path), *file.shape)
            query = "select key, value from parquet_kv_metadata(?)"
            notes = dict(database.execute(query, [str(copy)]).fetchall())
            columns: dict[str, Any] = file.fetchnumpy()
            _restore_arrow(columns, base64.b64decode(notes.get(b"ARROW:schema", b""))[8:])
            _restore_pandas(columns, json.loads(notes.get(b"pandas", "{}")))
        except (
            duckdb.Error,
            struct.error,
            LookupError,
            UnicodeError,
            json.JSONDecodeError,
        ) as error:
            cause = str(error).replace(str(copy), path.name).splitlines()[0]
            raise InputError(f"{path} cannot be read as Parquet: {cause}") from error
    return columns


def _restore_pandas(columns: dict[str, Any], notes: dict[str, Any]) -> None:
    for column in notes.get("columns", ()):
        name = column["field_name"]
        if period := re.fullmatch(r"period\[\d*(\w+)-?(\w*)\]", column["numpy_type"]):
            columns[name] = _period_starts(columns[name], *period.groups())
        if name.startswith("__index_level_") and column["name"] is None:
            index = columns.pop(name)
            if index.dtype.kind not in "iuf":
                columns[f"index {name.strip('_')[12:]}".removesuffix(" 0")] = index


def _period_starts(ordinals: Any, unit: str, last: str) -> Any:
    """pandas counts periods from 1970. `last` is the day or month that ends each, if it matters."""
    if unit == "W":
        end = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"].index(last)
        return np.datetime64("1969-12-22") + (7 * ordinals + end).astype("m8[D]")
    if last not in ("", "DEC"):
        raise LookupError(f"periods of a year that ends in {last}; save them with to_timestamp()")
    return ordinals.astype(f"M8[{_PERIODS.get(unit, unit)}]")


def _restore_arrow(columns: dict[str, Any], schema: bytes) -> None:
    """Put back zones and the units of durations, from the FlatBuffer of Arrow's Schema.fbs."""

    def number(at: int, form: str = "<i") -> int:
        return int(struct.unpack_from(form, schema, at)[0])

    def slot(table: int, index: int) -> int:
        layout = table - number(table)
        offset = 4 + 2 * index < number(layout, "<H") and number(layout + 4 + 2 * index, "<H")
        return offset and table + offset

    def follow(at: int) -> int:
        return at + number(at)

    def text(at: int) -> str:
        return schema[follow(at) + 4 : follow(at) + 4 + number(follow(at))].decode()

    if not schema:
        return
    fields = follow(slot(follow(slot(follow(0), 2)), 1))
    for index, name in zip(range(number(fields)), list(columns), strict=False):
        field = follow(fields + 4 + 4 * index)
        kind, details = number(slot(field, 2), "B"), follow(slot(field, 3))
        if kind == _ARROW_TIMESTAMP and (zone := slot(details, 1)) and text(zone):
            utc = np.ma.filled(columns[name].astype("M8[us]"), np.datetime64("NaT"))
            columns[name] = zoned(utc, text(zone))
        elif kind == _ARROW_DURATION:
            unit = slot(details, 0)
            columns[name] = columns[name] / 1000 ** (number(unit, "<h") if unit else 1)
