"""Read numbers as they are spelt: 1,234.5, 1.234,5, (12), 12-, $12, 12 ms, 5%."""

import re
import unicodedata
from functools import lru_cache
from math import isnan, nan

import numpy as np

from dialin.ground.arrays import Bools, Floats
from dialin.tables.column import MISSING, TEXT, Cells, Column, factorize

_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_NUMBER = re.compile(
    r"(?P<open>\()?(?P<sign>[-+]?) ?(?P<before>[$€£¥]|[A-Z]{3} |) ?(?P<inner>-?)"
    r"(?P<digits>(?:\d[\d.,' ]*\d|\d)[.,]?|[.,]\d+)(?P<power>[eE][-+]?\d+|)"
    r"(?P<minus>-?)(?<!-(?=\w)) ?(?P<after>[^\d\s().,+-][^\d()]{0,11}|)\)?"
)
_WITH_POINT = re.compile(r"(\d*|[1-9]\d{0,2}(([,' ]\d{3})+|(,\d\d)+,\d{3}))(\.\d*)?")
_SWAP_MARKS, _ONES = str.maketrans(".,", ",."), str.maketrans("23456789", "1" * 8)


def read_numbers(column: Column, mark: str | None, wanted: Bools) -> Floats:
    """Return NaN where a reading is missing or not wanted. `mark` is None while in doubt."""
    try:
        values = np.where(wanted, _plain(column.cells, mark), np.nan)
    except ValueError:
        values = _spelt(column, mark, wanted)
    column.refuse(np.isinf(values), "is not a finite number")
    return values


def _plain(cells: Cells, mark: str | None) -> Floats:
    """Leave the usual form to NumPy, which raises at any other."""
    if cells.dtype.kind not in "fiub":
        cells = cells.astype(TEXT, copy=False)
        if mark != "." and (np.strings.find(cells, ".") >= 0).any():
            raise ValueError("a point may mark thousands")
        cells = np.strings.replace(cells, ",", ".") if mark == "," else cells
        if (blank := (cells == "") | (cells == "NA")).any():
            cells = np.where(blank, "nan", cells)
    return cells.astype(float)


def _spelt(column: Column, mark: str | None, wanted: Bools) -> Floats:
    cells, codes = column.distinct()
    filled = wanted & np.array([not MISSING.fullmatch(cell) for cell in cells])[codes]
    *readings, units = zip(*map(_read, cells), strict=True)
    point, comma = np.array(readings)[:, codes]
    column.refuse(filled & np.isnan(point) & np.isnan(comma), "is not a number")
    unit = factorize(units)[1][codes]
    odd = filled & (unit != np.bincount(unit[filled], minlength=1).argmax())
    column.refuse(odd, "is not in the same unit as the rest of its column")
    if (mark := mark or proven_mark(cells)) is None:
        hint = "give the decimal mark with --decimal (decimal=)"
        column.refuse(filled & (point != comma), f"may hold thousands or decimals; {hint}")
    values = np.where(filled, comma if mark == "," else point, np.nan)
    column.refuse(filled & np.isnan(values), "is not a number like the rest of its column")
    return values


def is_number(cell: str) -> bool:
    return any(_marks(cell.translate(_ONES)))


def unit_of(cell: str) -> str:
    return _read(cell)[2]


def proven_mark(cells: list[str]) -> str | None:
    """Return the decimal mark, if more cells fit one than the other: 1,5 does; 1,500 does not."""
    lead = sum(point - comma for point, comma in (_marks(c.translate(_ONES)) for c in cells))
    return None if not lead else "." if lead > 0 else ","


@lru_cache(4096)
def _marks(shape: str) -> tuple[bool, bool]:
    point, comma, _ = _read(shape)
    return not isnan(point), not isnan(comma)


def _read(cell: str) -> tuple[float, float, str]:
    """Return its value with a decimal point, its value with a decimal comma, and its unit."""
    text = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u2019", "'").strip()
    if (parts := _NUMBER.fullmatch(_WORDS.get(text.lower(), text))) is None:
        return nan, nan, ""
    sign = "-" if parts["open"] or "-" in parts.group("sign", "inner", "minus") else ""
    point, comma = (
        float(sign + re.sub("[,' ]", "", digits) + parts["power"])
        if _WITH_POINT.fullmatch(digits)
        else nan
        for digits in (parts["digits"], parts["digits"].translate(_SWAP_MARKS))
    )
    scale = 100 if parts["after"] == "%" else 1
    return point / scale, comma / scale, parts["before"] + parts["after"]
