"""A search's settings and outcomes, spelt with their units."""

from collections.abc import Mapping
from typing import Any

from dialin.ground.spelling import exact, number, quantity

_DIGITS = 1e-5


def spell_setting(setting: float | str) -> str:
    if isinstance(setting, str):
        return setting
    return exact(setting) if setting % 1 == 0 else number(setting, within=abs(setting) * _DIGITS)


def spell_outcome(outcome: Any, units: Mapping[str, str]) -> str:
    if isinstance(outcome, dict) and outcome.keys() != {"successes", "trials"}:
        readings = (f"{name} {_reading(outcome[name], units.get(name, ''))}" for name in outcome)
        return ", ".join(readings)
    return _reading(outcome, units.get("", ""))


def _reading(reading: Any, unit: str) -> str:
    if isinstance(reading, dict):
        return f"{reading['successes']:,} of {reading['trials']:,}"
    if isinstance(reading, bool):
        return "pass" if reading else "fail"
    return reading if isinstance(reading, str) else quantity(reading, unit)
