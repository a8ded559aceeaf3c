"""The one way to spell numbers, units, chances and times for people to read."""

import math
from collections.abc import Iterable
from datetime import datetime

_EXACT_DIGITS = 12  # All that a person types, and none of a float's rounding error.


def number(value: float, digits: int = 4, *, within: float | None = None) -> str:
    """Spell `digits` significant digits, or as many as it takes to see a tenth of `within`.

    `within` is a tolerance or an uncertainty: 1500.2537 is "1,500", but within 0.05 "1,500.254".
    """
    if value == 0 or not math.isfinite(value):
        return f"{value + 0:g}"
    if within and math.isfinite(within):
        digits = min(_magnitude(value) - _magnitude(within) + 2, _EXACT_DIGITS)
    if not 1e-6 <= abs(value) < 1e15 and digits > 0:
        return f"{value:.{digits}g}"
    decimals = max(digits - 1 - _magnitude(value), 0)
    text = f"{value:z,.{decimals}f}"
    return text.rstrip("0").rstrip(".") if decimals else text


def exact(value: float, unit: str = "") -> str:
    """Spell a number that the user gave, or is to use, with every digit that it has."""
    return quantity(value, unit, digits=_EXACT_DIGITS)


def setting(value: float, span: float) -> str:
    """Spell a setting to about a ten-thousandth of its size, or of a narrower range."""
    return number(value, within=min(abs(value), span) / 1000)


def quantity(value: float, unit: str = "", *, within: float | None = None, digits: int = 4) -> str:
    """Spell a number with its unit: "200 ms". With the unit "%", the value is a fraction."""
    if unit == "%":
        return number(100 * value, digits, within=within and 100 * within) + unit
    return f"{number(value, digits, within=within)} {unit}".rstrip()


def band(level: float, tolerance: float, unit: str = "") -> str:
    """Spell a target as it was given: "1,500.25 ± 0.05 ms"."""
    return f"{exact(level, unit if unit == '%' else '')} ± {exact(tolerance, unit)}"


def estimate(value: float, error: float, unit: str = "") -> str:
    """Spell an estimate to two digits of its error: "43.2 ± 1.7 ms"."""
    first = quantity(value, unit if unit == "%" else "", within=error)
    return f"{first} ± {quantity(error, unit, digits=2)}"


def interval(low: float, high: float, unit: str = "") -> str:
    """Spell two ends with the digits that tell them apart: "187 to 213 ms"."""
    first = quantity(low, unit if unit == "%" else "", within=min(high - low, abs(low)))
    return f"{first} to {quantity(high, unit, within=min(high - low, abs(high)))}"


def chance(probability: float) -> str:
    """Spell a probability as a percentage, never rounding it to certainty."""
    if probability >= 0.995:
        return "over 99%"
    return "under 1%" if 0 < probability < 0.005 else f"{probability:.0%}"


def count(how_many: int, one: str, many: str = "") -> str:
    """Spell a count with its noun: "1 try", "1,200 tries"."""
    return f"{how_many:,} {one if how_many == 1 else many or one + 's'}"


def listing(names: Iterable[object], most: int = 5) -> str:
    """Spell "a, b and c", or "a, b, c, d and 7 more"."""
    words = list(map(str, names))
    if len(words) > most:
        words[most - 1 :] = [f"{len(words) - most + 1:,} more"]
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def moment(at: float | datetime) -> str:
    """Spell a step, or a time with its zone if it has one: "2024-01-15 22:00 CET"."""
    if not isinstance(at, datetime):
        return f"step {exact(at)}"
    return f"{at:%Y-%m-%d %H:%M}{f':{at:%S}' if at.second else ''} {at.tzname() or ''}".rstrip()


def zone(at: datetime) -> str:
    """Name a time's zone for a heading or an axis: "Europe/Berlin", "UTC+05:30", "local"."""
    return getattr(at.tzinfo, "key", None) or at.tzname() or "local"


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))
