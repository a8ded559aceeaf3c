"""Numbers as programs print them: `1,234.5`, `2e-3`, `850us`, `12.3k`, `0m1.25s`, `7%`."""

import math
import re
from typing import NamedTuple

from dialin.errors import InputError, located, refusal
from dialin.validate import finite

_MULTIPLES = {"": 1, "k": 1e3, "K": 1e3, "M": 1e6, "G": 1e9, "T": 1e12}
_PREFIX = re.compile(r"([kKMGT])(i|[bB]ytes)?")


def prefix_factor(unit: str) -> float:
    """Return 1000 for `kB` or `kbit/s`. Tools that write `KBytes` mean 1024, as in `KiB`."""
    if not (prefix := _PREFIX.match(unit)):
        return 1
    factor = _MULTIPLES[prefix[1]]
    return 2.0 ** round(math.log2(factor)) if prefix[2] else factor


def _prefixed(stems: str) -> dict[str, float]:
    units = (prefix + stem for prefix in _MULTIPLES for stem in stems.split())
    return {unit: prefix_factor(unit) for unit in units if not unit.startswith("i")}


def _per_second(units: dict[str, float], size: float = 1) -> dict[str, float]:
    return {unit + per: size * factor for unit, factor in units.items() for per in ("/s", "/sec")}


_SIZES = _prefixed("B iB i bytes Bytes")
_FAMILIES: list[dict[str, float]] = [
    {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "μs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
    | {"nsec": 1e-9, "usec": 1e-6, "msec": 1e-3, "sec": 1, "secs": 1, "seconds": 1, "min": 60}
    | {"nanoseconds": 1e-9, "microseconds": 1e-6, "milliseconds": 1e-3, "minutes": 60}
    | {"second": 1, "minute": 60, "hour": 3600, "hours": 3600}
    | {"d": 86_400, "day": 86_400, "days": 86_400, "w": 604_800, "week": 604_800, "weeks": 604_800},
    _SIZES,
    _per_second(_SIZES, 8) | _per_second(_prefixed("b bit bits")) | _prefixed("bps"),
    _per_second(_MULTIPLES | _prefixed("ops req it")) | _prefixed("rps qps pps Hz"),
]
UNITS = frozenset(unit for family in _FAMILIES for unit in family) | {"%"}
_UNIT = "|".join(sorted(UNITS, key=lambda unit: (-len(unit), unit)))

# Anything that a person would take for one number, so that a date, a version or "nan" is refused
# whole, and neither read in part nor passed over for an earlier number.
QUANTITY = re.compile(
    rf"""(?<!\w) (?<!\w\.) (?<![^\W\d]-)
    (?P<sign>[-+\u2212]?)
    (?: (?P<digits> (?:\d+[ ]?h[ ])? \d+[ ]?m(?:in)?[ ] [0-5]?\d(?:\.\d+)? (?=[ ]?s(?:ec)?\b)
        | (?:(?<!\.)\.)? \d+ (?: (?:[-.,:_'/hmx\u202f]|[eE][-+]?) \d+ | ,-\d+ )* )
      | (?i: nan | inf(?:inity)? | null | none | n/a | undefined ) \b )
    (?: (?: [ ] (?! \w+[ ]?= | \w+:[ ]*[-\d] | min[ ]+\d ) )?  # In `50.9 min:48.3`, min is a label.
        (?P<unit>{_UNIT}) (?![^\W\d]) | (?P<multiple>[kKMG]) \b )?""",
    re.VERBOSE,
)
_GROUPED = re.compile(r"[1-9]\d{0,2}(?:[,'\u202f]\d{3})+(?:\.\d+)?")
_DECIMAL_COMMA = re.compile(r"(?:\d+|\d{1,3}(?:\.\d{3})+),\d+")
_CLOCK = re.compile(r"(?:(\d+)h)?(?:(\d+)m(?:in)?)?([\d.]+)")


class Quantity(NamedTuple):
    number: float
    unit: str = ""

    @classmethod
    def of(cls, value: float, unit: str) -> "Quantity":
        """Invert `to`."""
        return cls(100 * value if unit == "%" else value, unit)

    def __str__(self) -> str:
        return f"{self.number:.12g}{self.unit}"

    def to(self, unit: str) -> float:
        """Convert. A bare number is taken to be in `unit` already. Percentages become fractions."""
        if not self.unit:
            return self.number
        if self.unit == unit == "%":
            return self.number / 100
        for family in _FAMILIES:
            if self.unit in family and unit in family:
                return self.number * (family[self.unit] / family[unit])
        raise InputError(f"{self.number:g}{self.unit} cannot be converted to {unit or 'a count'}")


def check_quantity(name: str, value: object) -> Quantity:
    """Accept a number, or text that is one number with or without a unit."""
    if not isinstance(value, str):
        return Quantity(finite(name, value))
    try:
        number = float(value)
    except ValueError:
        return parse_quantity(name, value)
    return Quantity(finite(name, number))


def parse_quantity(name: str, text: str) -> Quantity:
    """Read text that is one number, with or without a unit."""
    if match := QUANTITY.fullmatch(" ".join(text.split())):
        with located(f"{name} must be one number"):
            return from_match(match)
    raise refusal(name, text, "a number, such as 200, 1.5k, 50ms or 1%")


def base_unit(unit: str) -> str:
    """Return the unit of this kind that has no prefix: `s` for `ms`, `B` for `MiB`."""
    return next((base for base in ("s", "B", "bit/s", "/s") if same_kind(unit, base)), unit)


def same_kind(unit: str, other: str) -> bool:
    return unit == other or any(unit in family and other in family for family in _FAMILIES)


def last_of_list(text: str) -> str:
    """Return 12.5 from `3,4,12.5`, and whole any text that may be one number."""
    digits = text.lstrip("-+\u2212")
    single = any(
        (match := pattern.match(digits)) and not re.match(r"[\d.,]", digits[match.end() :])
        for pattern in (_GROUPED, _DECIMAL_COMMA)
    )
    return text if single else text.rpartition(",")[2]


def from_match(match: re.Match[str]) -> Quantity:
    sign, digits, unit = match["sign"], match["digits"] or "nan", match["unit"] or ""
    if _GROUPED.fullmatch(digits):
        digits = re.sub(r"[^\d.]", "", digits)
    elif _DECIMAL_COMMA.fullmatch(digits):
        raise InputError(f"{match[0]!r} may be one number with a decimal comma, or two")
    try:
        number = _seconds(digits) if unit in ("s", "sec") else float(digits)
    except ValueError:
        number = math.nan
    number *= _MULTIPLES[match["multiple"] or ""]
    if not math.isfinite(number):
        raise InputError(f"{match[0][:40]!r} is not a finite number")
    return Quantity(number if sign in "+" else -number, unit)


def _seconds(digits: str) -> float:
    if clock := _CLOCK.fullmatch(digits.replace(" ", "")):
        hours, minutes, seconds = map(float, clock.groups("0"))
        return 3600 * hours + 60 * minutes + seconds
    return float(digits)
