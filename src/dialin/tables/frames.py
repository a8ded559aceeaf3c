"""Load what has types already: a data frame, or plain columns or rows."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from numbers import Real
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from dialin.errors import InputError, refusal
from dialin.tables.column import TEXT, Cells, Loaded, check_size

_TYPES = {"M": "M8[us]", "f": "f8", "i": "i8", "u": "u8", "b": "?"}


def load_frame(source: Any) -> Loaded:
    columns = as_columns(source)
    arrays = [_as_cells(as_array(name, cells)) for name, cells in columns.items()]
    if len(lengths := set(map(len, arrays))) > 1:
        raise InputError(f"the columns do not make a table: their lengths are {sorted(lengths)}")
    check_size("the table", rows := max(lengths, default=0), len(arrays))
    # A pivoted frame's column has a name of several levels.
    names = (" ".join(map(str, n)).strip() if isinstance(n, tuple) else str(n) for n in columns)
    return list(zip(names, arrays, strict=True)), np.arange(1, rows + 1)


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


def in_zone(utc: Any, zone: Any) -> list[str | None]:
    """Spell instants by the wall clock of a zone, which may be given as "+05:30" or by name."""
    if isinstance(zone, str):
        zone = datetime.strptime(zone, "%z").tzinfo if zone[0] in "+-" else ZoneInfo(zone)
    times = np.asarray(utc, "M8[us]").tolist()
    return [time and time.replace(tzinfo=UTC).astimezone(zone).isoformat() for time in times]


def as_array(name: object, cells: Any) -> NDArray[Any]:
    """Return cells of one type, with None for none. Times with a zone become text, with offsets."""
    if isinstance(cells, str | Mapping) or not np.iterable(cells) or getattr(cells, "ndim", 1) != 1:
        raise refusal(f"the column {name!r}", cells, "a list or an array of cells")
    dtype = getattr(cells, "dtype", None)
    if zone := getattr(dtype, "tz", None) or getattr(dtype, "time_zone", None):
        cells = in_zone(cells, zone)
    elif dtype is not None and not np.ma.is_masked(cells):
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


def _as_cells(array: NDArray[Any]) -> Cells:
    if array.dtype.kind in "fiu":
        return array
    if array.dtype.kind == "M":
        return np.where(np.isnat(array), "", np.strings.replace(array.astype(TEXT), ".000000", ""))
    spelt = (str(cell).lower() if isinstance(cell, bool) else cell for cell in array.tolist())
    return np.array(["" if cell is None else str(cell) for cell in spelt], TEXT)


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
