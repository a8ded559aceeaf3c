"""A target or limits as typed, with units: `50ms`, `p99<=0.2s`, `errors<=1%`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from dialin.contract import Plain
from dialin.errors import InputError, refusal
from dialin.ground.quantities import parse_quantity

_LIMIT = re.compile(r"([^<>]*)([<>]=?)(.+)")


class Goal(NamedTuple):
    arguments: Plain
    """For `Seeker`, with the units taken off."""

    units: dict[str, str]
    """The unit of each quantity to read, by name. A bare outcome has the name ""."""


def parse_goal(target: str | None, tolerance: str | None, limits: Sequence[str]) -> Goal:
    if target is not None and tolerance is not None and not limits:
        return _target(target, tolerance)
    if limits and target is None and tolerance is None:
        return _limits(limits)
    raise InputError("give either --target with --tolerance, or one or more of --limit")


def _target(text: str, tolerance: str) -> Goal:
    target, band = parse_quantity("--target", text), parse_quantity("--tolerance", tolerance)
    width = f"{band.number!r}%" if band.unit == "%" else band.to(target.unit)
    return Goal({"target": target.to(target.unit), "tolerance": width}, {"": target.unit})


def _limits(texts: Sequence[str]) -> Goal:
    limits, units = [], dict[str, str]()
    for text in texts:
        if not (parts := _LIMIT.fullmatch(text)):
            raise refusal("--limit", text, "such as 'p99<=200ms' or '>=0.9', in quotes")
        name, bound = parts[1].strip(), parse_quantity("a limit's bound", parts[3])
        unit = units.setdefault(name, bound.unit)
        spelling = f"{bound.number!r}%" if bound.unit == unit == "%" else repr(bound.to(unit))
        limits.append(f"{name} {parts[2]} {spelling}".strip())
    return Goal({"limits": limits}, units)
