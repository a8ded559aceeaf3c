"""Read numbers as they are spelt: 1,234.5, 1.234,5, (12), 12-, $12, 12 ms, 5%."""

import re
import unicodedata
from itertools import islice
from typing import NamedTuple

import numpy as np

from dialin.ground.arrays import Bools, Floats
from dialin.tables.column import Column, factorize

MISSING = r"(?i)n/?a|n\.a\.|#n/a|nan|null|none|-+|\u2013|\u2014|\?|\.|\s*"

_WORDS = {"true": "1", "yes": "1", "false": "0", "no": "0"}
_NUMBER = re.compile(
    r"(?P<open>\()?(?P<sign>[-+]?) ?(?P<before>[$€£¥]|[A-Z]{3} )? ?(?P<inner>-?)"
    r"(?P<digits>(?:\d[\d.,' ]*\d|\d)[.,]?|[.,]\d+)(?P<power>[eE][-+]?\d+)?"
    r"(?P<minus>-?) ?(?P<after>[^\d\s().,+-][^\d()]{0,11})?\)?"
)
_DIGITS = {
    ".": re.compile(r"(\d*|[1-9]\d{0,2}(([,' ]\d{3})+|(,\d\d)+,\d{3}))(\.\d*)?"),
    ",": re.compile(r"(\d*|[1-9]\d{0,2}([.' ]\d{3})+)(,\d*)?"),
}
# What DuckDB may cast as it stands, by the decimal mark.
_PLAIN = {
    ".": "cell",
    ",": "if(contains(cell, '.'), null, replace(cell, ',', '.'))",
    None: "if(contains(cell, '.'), null, cell)",
}


class _Number(NamedTuple):
    sign: int
    digits: str
    power: str
    unit: str

    def value(self, mark: str) -> float:
        if not _DIGITS[mark].fullmatch(self.digits):
            return np.nan
        plain = re.sub(rf"[^\d{mark}]", "", self.digits).replace(",", ".")
        return self.sign * float(plain + self.power) / (100 if self.unit == "%" else 1)


def read_numbers(column: Column, mark: str | None, wanted: Bools) -> Floats:
    """Return NaN where a reading is missing or not wanted. `mark` is None while in doubt."""
    plain = f"try_cast({_PLAIN[mark] if column.is_text else 'cell'} as double)"
    values = np.where(wanted, column.floats(plain), np.nan)
    if (wanted & np.isnan(values)).any():
        cells, codes = column.distinct(f"if({plain} is null, cell::varchar, '')")
        spelt = wanted & np.array([not re.fullmatch(MISSING, cell) for cell in cells])[codes]
        numbers = list(map(_split, cells))
        column.refuse(spelt & np.array([not each for each in numbers])[codes], "is not a number")
        read = [each or _Number(1, "0", "", "") for each in numbers]
        units, filled = factorize([each.unit for each in read])[1][codes], spelt | ~np.isnan(values)
        odd = filled & (units != np.bincount(units[filled], minlength=1).argmax())
        column.refuse(odd, "is not in the same unit as the rest of its column")
        if (mark := mark or _proven(read)) is None:
            marked = np.array([bool(re.search("[.,]", each.digits)) for each in read])[codes]
            hint = "give the decimal mark with --decimal (decimal=)"
            column.refuse(spelt & marked, f"may hold thousands or decimals; {hint}")
        values = np.where(
            spelt, np.array([each.value(mark or ".") for each in read])[codes], values
        )
        column.refuse(spelt & np.isnan(values), "is not a number like the rest of its column")
    column.refuse(np.isinf(values), "is not a finite number")
    return values


def looks_numeric(cells: list[str]) -> bool:
    """Whether text is meant as numbers, even if a few cells are spoilt."""
    filled = list(islice((cell for cell in cells if not re.fullmatch(MISSING, cell)), 100))
    return 0 < sum(_split(cell) is not None for cell in filled) >= len(filled) / 2


def proven_mark(cells: list[str]) -> str | None:
    """Return the decimal mark, if more cells fit one than the other: 1,5 does; 1,500 does not."""
    marked = (cell for cell in cells if "." in cell or "," in cell)
    return _proven(list(filter(None, map(_split, islice(marked, 100)))))


def _proven(numbers: list[_Number]) -> str | None:
    point, comma = (sum(bool(_DIGITS[m].fullmatch(each.digits)) for each in numbers) for m in ".,")
    return None if point == comma else "." if point > comma else ","


def _split(cell: str) -> _Number | None:
    text = unicodedata.normalize("NFKC", cell).replace("\u2212", "-").replace("\u2019", "'").strip()
    if (parts := _NUMBER.fullmatch(_WORDS.get(text.lower(), text))) is None:
        return None
    negative = parts["open"] or "-" in parts.group("sign", "inner", "minus")
    unit = (parts["before"] or "") + (parts["after"] or "")
    return _Number(-1 if negative else 1, parts["digits"], parts["power"] or "", unit)
