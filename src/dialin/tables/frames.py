"""Load what has types already: a data frame, or plain columns or rows."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

import duckdb
import numpy as np
from numpy.typing import NDArray

from dialin.errors import InputError, refusal
from dialin.tables.column import Database, check_size

Arrays = dict[str, NDArray[Any]]
_TYPES = {"M": "M8[us]", "f": "f8", "i": "i8", "u": "u8", "b": "?"}


def load_arrays(database: Database, arrays: Arrays, origin: str) -> dict[str, str]:
    """Load the columns, and return the SQL name of each."""
    if not (rows := len(next(iter(arrays.values()), ()))):
        raise InputError(f"{origin} is empty")
    check_size(origin, rows, len(arrays))
    names = {name: f"c{index}" for index, name in enumerate(arrays)}
    numbered = {"row": np.arange(1, rows + 1)} | {names[name]: arrays[name] for name in names}
    try:
        database.register("arrays", numbered).execute("create table cells as from arrays")
    except duckdb.InvalidInputException as error:
        raise InputError(f"the columns do not make a table: {error}") from error
    database.unregister("arrays")
    return names


def as_arrays(source: Any) -> Arrays:
    """Return columns of one type each. Times with a zone become text, which keeps their offsets."""
    if isinstance(source, list) and all(isinstance(row, Mapping) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        source = {name: [row.get(name) for row in source] for name in names}
    elif hasattr(type(source), "lazy"):  # Polars
        source = source.lazy().collect().to_dict()
    elif hasattr(source, "reset_index") and hasattr(source, "columns"):  # pandas
        if source.columns.has_duplicates:
            raise InputError("the table has two columns of one name")
        index = source.index
        if any(index.names) or index.dtype.kind not in "iu":
            source = source.reset_index(drop=index.name in source.columns)
        source = dict(source.items())
    if not isinstance(source, Mapping):
        kinds = "a path, a data frame, a dict of columns or a list of dicts"
        raise refusal("a table", source, kinds)
    arrays = {_flat(name): _array(name, cells) for name, cells in source.items()}
    if len(lengths := set(map(len, arrays.values()))) > 1:
        raise InputError(f"the columns do not make a table: their lengths are {sorted(lengths)}")
    return arrays


def _flat(name: object) -> str:
    """Join the levels of a pivoted frame's column name."""
    return " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)


def _array(name: object, cells: Any) -> NDArray[Any]:
    dtype = getattr(cells, "dtype", None)
    if zone := getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None):
        return zoned(np.asarray(cells, "datetime64[us]"), zone)
    if isinstance(cells, str | Mapping) or not np.iterable(cells) or getattr(cells, "ndim", 1) != 1:
        raise refusal(f"the column {name!r}", cells, "a list or an array of cells")
    values = np.fromiter(cells, object) if dtype is None else np.asarray(cells)
    if np.ma.is_masked(cells):
        return _one_type(np.ma.asarray(cells).tolist())
    if values.dtype.kind == "m":
        return np.asarray(values / np.timedelta64(1, "s"))
    if kind := _TYPES.get(values.dtype.kind):
        return np.ascontiguousarray(values, kind)
    return _one_type(values.tolist())


def _one_type(cells: list[Any]) -> NDArray[Any]:
    types = set(map(type, cells)) - {type(None)}
    if not (types <= {str, int, bool} or types <= {float, int}):
        cells = list(map(_plain, cells))
        types = set(map(type, cells)) - {type(None)}
    if float in types and types <= {float, int, bool}:
        return np.array(cells, float)
    if len(types) > 1:
        cells = [None if cell is None else str(cell) for cell in cells]
    return np.array(cells, "datetime64[us]" if types == {datetime} else object)


def _plain(cell: Any) -> object:
    """Return None, a truth value, a number, a datetime with no zone, or text."""
    if isinstance(cell, np.datetime64 | np.timedelta64):
        cell = cell.astype(f"{cell.dtype.kind}8[us]")
    cell = cell.item() if isinstance(cell, np.generic) else getattr(cell, "start_time", cell)
    if cell is None or type(cell).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(cell, Real):
        return cell if isinstance(cell, int) else None if cell != cell else float(cell)
    if isinstance(cell, timedelta):
        return cell.total_seconds()
    if isinstance(cell, datetime):
        return cell.isoformat() if cell.tzinfo else datetime.combine(cell.date(), cell.time())
    return str(cell)


def zoned(utc: NDArray[Any], zone: Any) -> NDArray[Any]:
    """Spell times with their offsets in a zone: a tzinfo, a name, or as +05:30."""
    if isinstance(zone, str):
        zone = datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone)
    spelt = np.datetime_as_string(utc, timezone=zone).astype(object)
    spelt[np.isnat(utc)] = None
    return spelt
