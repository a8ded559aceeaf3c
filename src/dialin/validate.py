"""Checks of arguments. Each returns the plain Python value or raises `InputError`."""

import math
from collections.abc import Collection
from typing import Any, TypeVar

from dialin.errors import LimitError, refusal

T = TypeVar("T")

MAX_TRIALS = 10**15
"""Whole numbers up to here are exact as floats, and in JSON."""


def finite(name: str, value: Any) -> float:
    """Accept any real number, NumPy's and booleans too, but not text that spells one."""
    try:
        if math.isfinite(value):
            return float(value)
    except (TypeError, ValueError, OverflowError):
        pass
    raise refusal(name, value, "a finite number")


def positive(name: str, value: Any) -> float:
    if (number := finite(name, value)) <= 0:
        raise refusal(name, value, "above 0")
    return number


def between(name: str, value: Any, low: float, high: float = math.inf) -> float:
    """Accept a number from `low` to `high`, both included."""
    if not low <= (number := finite(name, value)) <= high:
        allowed = f"at least {low:g}" if high == math.inf else f"from {low:g} to {high:g}"
        raise refusal(name, value, allowed)
    return number


def fraction(name: str, value: Any) -> float:
    """Accept a number strictly between 0 and 1."""
    if not 0 < (number := finite(name, value)) < 1:
        raise refusal(name, value, "above 0 and below 1")
    return number


def whole(name: str, value: Any, least: int = 0, limit: float = math.inf) -> int:
    """Accept a whole number; `limit` is a stated limit of size."""
    if not finite(name, value).is_integer() or value < least:
        raise refusal(name, value, f"a whole number of at least {least}")
    if value > limit:
        raise LimitError(f"{name} must be at most {limit:,}; got {int(value):,}")
    return int(value)


def flag(name: str, value: Any) -> bool:
    """Accept true or false alone: the text "false" would count as true."""
    if value not in (True, False):
        raise refusal(name, value, "True or False")
    return bool(value)


def one_of(name: str, value: T, allowed: Collection[T]) -> T:
    if value not in list(allowed):
        raise refusal(name, value, "one of " + ", ".join(map(repr, allowed)))
    return value


def k_of_n(name: str, successes: Any, trials: Any) -> tuple[int, int]:
    """Accept so many successes in so many trials."""
    total = whole(f"the trials of {name}", trials, least=1, limit=MAX_TRIALS)
    if (count := whole(f"the successes of {name}", successes)) > total:
        raise refusal(f"the successes of {name}", count, f"at most its {total} trials")
    return count, total
