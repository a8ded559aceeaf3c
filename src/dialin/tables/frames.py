"""Load what has types already: a data frame, or plain columns or rows."""

from collections.abc import Mapping
from datetime import datetime, timedelta
from numbers import Real
from typing import Any

import duckdb
import numpy as np
from numpy.typing import NDArray

from dialin.errors import InputError, refusal
from dialin.tables.column import Database, Headings, check_size

_TYPES = {"M": "M8[us]", "f": "f8", "i": "i8", "u": "u8", "b": "?"}


def load_frame(database: Database, source: Any) -> Headings:
    columns = as_columns(source)
    arrays = {
        f"c{index}": as_array(name, np.asarray(cells, "M8[us]") if _zone(cells) else cells)
        for index, (name, cells) in enumerate(columns.items())
    }
    if len(lengths := set(map(len, arrays.values()))) > 1:
        raise InputError(f"the columns do not make a table: their lengths are {sorted(lengths)}")
    check_size("the table", rows := max(lengths, default=0), len(arrays))
    try:
        database.register("arrays", {"row": np.arange(1, rows + 1)} | arrays)
        database.execute("create table cells as from arrays").unregister("arrays")
    except duckdb.InvalidInputException as error:
        raise InputError(f"the columns do not make a table: {error}") from error
    # A pivoted frame's column has a name of several levels.
    names = (" ".join(map(str, n)).strip() if isinstance(n, tuple) else str(n) for n in columns)
    return list(zip(arrays, names, map(_zone, columns.values()), strict=True))


def as_columns(source: Any) -> Mapping[Any, Any]:
    if isinstance(source, list) and all(isinstance(row, Mapping) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        return {name: [row.get(name) for row in source] for name in names}
    if hasattr(type(source), "lazy"):  # Polars
        return dict(source.lazy().collect().to_dict())
    if hasattr(source, "reset_index") and hasattr(source, "columns"):  # pandas
        if source.columns.has_duplicates:
            raise InputError("the table has two columns of one name")
        if any(source.index.names) or source.index.dtype.kind not in "iu":
            source = source.reset_index(drop=source.index.name in source.columns)
        return dict(source.items())
    if not isinstance(source, Mapping):
        kinds = "a path, a data frame, a dict of columns or a list of dicts"
        raise refusal("a table", source, kinds)
    return source


def _zone(cells: Any) -> Any:
    dtype = getattr(cells, "dtype", None)
    return getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)


def as_array(name: object, cells: Any) -> NDArray[Any]:
    """Return cells of one type that DuckDB takes. Times with a zone become text, with offsets."""
    if isinstance(cells, str | Mapping) or not np.iterable(cells) or getattr(cells, "ndim", 1) != 1:
        raise refusal(f"the column {name!r}", cells, "a list or an array of cells")
    if hasattr(cells, "dtype") and not np.ma.is_masked(cells) and not _zone(cells):
        cells = np.asarray(cells)
        if cells.dtype.kind == "m":
            return np.asarray(cells / np.timedelta64(1, "s"))
        if kind := _TYPES.get(cells.dtype.kind):
            return np.ascontiguousarray(cells, kind)
    cells = cells.tolist() if isinstance(cells, np.ndarray) else list(cells)
    types = set(map(type, cells)) - {type(None)}
    if not (types <= {str, int, bool} or types <= {float, int}):
        cells = list(map(_plain, cells))
        types = set(map(type, cells)) - {type(None)}
    if float in types and types <= {float, int, bool}:
        return np.array(cells, float)
    if len(types) > 1:
        cells = [None if cell is None else str(cell) for cell in cells]
    return np.array(cells, "M8[us]" if types == {datetime} else object)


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
