"""A goal as users spell it: a target with its tolerance, or limits such as `p99 <= 200ms`.

Levels are in the goal's own unit, and so is every plain number told against them. A percentage
is a fraction: `errors <= 1%` has the level 0.01.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from dialin.errors import located, refusal
from dialin.ground.quantities import Quantity, check_quantity
from dialin.validate import positive, whole

MAX_LIMITS = 50
_LIMIT = re.compile(r"([^<>≤≥]*)(?<!=)([<>]=?|[≤≥])([^<>≤≥]+)")


@dataclass(frozen=True)
class Limit:
    """A bound on one metric. `metric` is empty when the outcome is a single reading."""

    metric: str
    at_most: bool
    level: float
    unit: str = ""

    def holds(self, value: float) -> bool:
        return value <= self.level if self.at_most else value >= self.level

    def __str__(self) -> str:
        bound = Quantity.of(self.level, self.unit)
        return f"{self.metric} {'<=' if self.at_most else '>='} {bound}".strip()


@dataclass(frozen=True)
class Band:
    """A target, and half the width of the band. `share` is set if that was a percentage."""

    level: float
    tolerance: float
    share: float | None = None
    unit: str = ""


class Tolerance(NamedTuple):
    size: float
    relative: bool

    def at(self, level: float) -> float:
        """Return half the width of the band around `level`."""
        return self.size * abs(level) if self.relative else self.size


def parse_limits(limits: str | Sequence[str]) -> list[Limit]:
    """Read one limit or several. Those on one metric take the first unit given for it."""
    texts = [limits] if isinstance(limits, str) else limits
    if not isinstance(texts, Sequence):
        raise refusal("limits", limits, "a list of texts such as 'p99 <= 200ms'")
    whole("the number of limits", len(texts), least=1, limit=MAX_LIMITS)
    parts = [_read_limit(text) for text in texts]
    if len({bool(metric) for metric, _, _ in parts}) > 1:
        raise refusal("limits", limits, "all on named metrics, or all on the bare outcome")
    units = {metric: bound.unit for metric, _, bound in reversed(parts) if bound.unit}
    return [
        Limit(metric, at_most, bound.to(units.get(metric, "")), units.get(metric, ""))
        for metric, at_most, bound in parts
    ]


def split_limit(text: object) -> tuple[str, str, str]:
    """Return a limit's metric, and its sign and its bound as typed."""
    if not (match := isinstance(text, str) and _LIMIT.fullmatch(text)):
        raise refusal("a limit", text, "text such as 'p99 <= 200ms' or 'power >= 80%'")
    return match[1].strip(), match[2], match[3]


def _read_limit(text: object) -> tuple[str, bool, Quantity]:
    metric, sign, bound = split_limit(text)
    return metric, sign[0] in "<≤", check_quantity("a limit's level", bound)


def parse_tolerance(tolerance: object, unit: str = "") -> Tolerance:
    """Read a number in `unit`, a quantity that converts to it, or a percentage."""
    given = check_quantity("tolerance", tolerance)
    relative = given.unit == "%"
    with located("tolerance must be in the target's unit"):
        size = given.to("%" if relative else unit)
    return Tolerance(positive("tolerance", size), relative)


def parse_band(target: object, tolerance: object) -> Band:
    """Read a target such as 50 or "50ms", and a tolerance such as 5, "5ms" or "10%" of it."""
    given = check_quantity("target", target)
    level, slack = given.to(given.unit), parse_tolerance(tolerance, given.unit)
    if slack.relative and level == 0:
        raise refusal("tolerance", tolerance, "a number when the target is 0")
    width = positive("tolerance", slack.at(level))
    return Band(level, width, slack.size if slack.relative else None, given.unit)
