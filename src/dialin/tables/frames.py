"""Load what has types already: a data frame, or plain columns or rows."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from dialin.errors import refusal
from dialin.tables.column import Cells, Column

_TYPES = {"M": "M8[us]", "f": "f8", "i": "i8", "u": "u8", "b": "?"}


def load_column(name: object, cells: Any, origin: str, zone: Any = None) -> Column:
    """`zone` may be given as "+05:30" or by name."""
    if isinstance(zone := zone or _zone_of(cells), str):
        zone = datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone)
    array = np.asarray(cells, "M8[us]") if zone else as_array(name, cells)
    # A pivoted frame's column has a name of several levels.
    heading = " ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name)
    return Column(heading, array, np.arange(1, len(array) + 1), origin, zone)


def load_columns(source: Any, origin: str) -> list[Column]:
    is_pandas = hasattr(source, "reset_index")
    return [
        replace(load_column(name, cells, origin), is_index=is_pandas and name not in source.columns)
        for name, cells in named_cells(source)
    ]


def named_cells(source: Any) -> Iterable[tuple[Any, Any]]:
    if isinstance(source, list) and all(isinstance(row, Mapping) for row in source):
        names = dict.fromkeys(name for row in source for name in row)
        source = {name: [row.get(name) for row in source] for name in names}
    elif hasattr(type(source), "lazy"):  # Polars
        source = source.lazy().collect().to_dict()
    elif hasattr(source, "reset_index") and hasattr(source, "columns"):  # pandas
        if any(source.index.names) or source.index.dtype.kind not in "iu":
            source = source.reset_index(drop=source.index.name in source.columns)
    elif not isinstance(source, Mapping):
        kinds = "a path, a data frame, a dict of columns or a list of dicts"
        raise refusal("a table", source, kinds)
    return list(source.items())


def as_array(name: object, cells: Any) -> Cells:
    """Return cells of one type, with None for none. Times with a zone become text, with offsets."""
    if isinstance(cells, str | Mapping) or not np.iterable(cells) or getattr(cells, "ndim", 1) != 1:
        raise refusal(f"the column {name!r}", cells, "a list or an array of cells")
    if hasattr(cells, "dtype") and not _zone_of(cells) and not np.ma.is_masked(cells):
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


def _zone_of(cells: Any) -> Any:
    dtype = getattr(cells, "dtype", None)
    return getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None)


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
