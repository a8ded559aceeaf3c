"""Users' values as the record holds them.

The learner is given only what has been through JSON, so that a replay cannot differ from the
first run.
"""

import json
from collections.abc import Mapping, Sequence, Set
from datetime import date, datetime
from typing import Any

from dialin.errors import LimitError, refusal

MAX_CHARACTERS = 100_000


def _simplify(value: Any) -> Any:
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Set):
        return sorted(value, key=repr)
    if isinstance(value, Sequence):
        return list(value)
    if getattr(getattr(value, "dtype", None), "kind", None) == "M":
        return value.astype("datetime64[us]").tolist()
    return value.tolist() if hasattr(value, "tolist") else float(value)


encode = json.JSONEncoder(
    allow_nan=False, check_circular=False, separators=(",", ":"), default=_simplify
).encode


def plain(name: str, value: Any) -> Any:
    """Return `value` as it would come back from the record."""
    if type(value) in (int, float) and abs(value) < 1e300:
        return value
    if type(value) is str and value.isascii() and len(value) < MAX_CHARACTERS:
        return value
    try:
        text = encode(value)
    except (TypeError, ValueError, RecursionError):
        raise refusal(name, value, "finite numbers, text, or lists or dicts of them") from None
    if len(text) > MAX_CHARACTERS:
        raise LimitError(f"{name} must take at most {MAX_CHARACTERS:,} characters as JSON")
    return json.loads(text)


def moment_from(spelt: str | float | None) -> datetime | float | None:
    """Read `at`, in which text is a datetime."""
    if not isinstance(spelt, str):
        return spelt
    try:
        moment = datetime.fromisoformat(spelt)
    except ValueError:
        raise refusal("at", spelt, "a step number or a time such as 2027-03-01T09:00") from None
    if not 1000 <= moment.year <= 9000:  # Leaves room for time zones and forecasts.
        raise refusal("at", spelt, "a time in the years 1000 to 9000")
    return moment
