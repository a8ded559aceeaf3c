"""What a measurement can be, and what users may ask of it. Every form is plain JSON."""

from collections.abc import Mapping, Sequence
from typing import Any, Final, NamedTuple

import numpy as np

from dialin.errors import InputError, refusal
from dialin.validate import finite, k_of_n

TOO_FAR: Final = "too far"
"""The outcome of a try that timed out or crashed."""

SKIP: Final = "skip"
"""The outcome at a setting that cannot be measured. It says nothing, and is not asked again."""

Reading = float | bool | dict[str, int]
"""A number, pass or fail, or `{"successes": k, "trials": n}`."""

Outcome = Reading | dict[str, Reading] | str


class Try(NamedTuple):
    setting: Any
    outcome: Outcome

    @property
    def effort(self) -> None:
        return None


class TryWithEffort(NamedTuple):
    setting: Any
    outcome: Outcome
    effort: float


Told = Try | TryWithEffort


def check_outcome(outcome: Any, metrics: Sequence[str]) -> Outcome:
    """Return an outcome's plain form, keeping only the `metrics` that are needed."""
    if isinstance(outcome, str) and outcome in (TOO_FAR, SKIP):
        return outcome
    if not metrics:
        return _check_reading("outcome", outcome)
    if not isinstance(outcome, Mapping):
        raise refusal("outcome", outcome, f"a mapping with {list(metrics)}, or {TOO_FAR!r}")
    if missing := [name for name in metrics if name not in outcome]:
        raise InputError(f"outcome has no {missing[0]!r}; it has {list(outcome)[:20]}")
    return {name: _check_reading(f"outcome[{name!r}]", outcome[name]) for name in metrics}


def reading_of(outcome: Any, metric: str) -> Reading:
    """Pick one metric out of a checked outcome that is not `TOO_FAR` or `SKIP`."""
    reading: Reading = outcome[metric] if metric else outcome
    return reading


def as_number(reading: Reading) -> float:
    """Return a number, or the share of trials that passed."""
    if isinstance(reading, dict):
        return reading["successes"] / reading["trials"]
    return float(reading)


def _check_reading(name: str, reading: Any) -> Reading:
    if isinstance(reading, bool | np.bool_):
        return bool(reading)
    if isinstance(reading, tuple | list) and len(reading) == 2:
        return _check_counts(name, *reading)
    if isinstance(reading, dict) and reading.keys() == {"successes", "trials"}:
        return _check_counts(name, reading["successes"], reading["trials"])
    try:
        return finite(name, reading)
    except InputError:
        allowed = f"a finite number, True or False, (successes, trials) or {TOO_FAR!r}"
        raise refusal(name, reading, allowed) from None


def _check_counts(name: str, successes: object, trials: object) -> Reading:
    count, total = k_of_n(name, successes, trials)
    return {"successes": count, "trials": total}
