"""What the outcome is to do at each step: stay near a target, or on one side of a limit."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from dialin.contract import Plain
from dialin.errors import LimitError, refusal
from dialin.ground.goals import Band, Limit
from dialin.ground.quantities import check_quantity
from dialin.validate import between

LARGEST = 1e100
MAX_TARGETS = 100_000
_LIMIT_RESOLUTION = 0.05  # The share of a limit by which an outcome must move for it to matter.


class Goal:
    """The levels from step `first` on, of which the last holds for good."""

    def __init__(self, given: Band | Limit) -> None:
        self.given = given
        self.limit = given if isinstance(given, Limit) else None
        self.side = 0 if self.limit is None else 1 if self.limit.at_most else -1
        """1 if the outcome must stay below its level, and -1 if above."""
        self.metric = self.limit.metric if self.limit else ""
        level = between("target", given.level, -LARGEST, LARGEST)
        if isinstance(given, Band):
            self.resolution = between("tolerance", given.tolerance, 1 / LARGEST, LARGEST)
        else:
            self.resolution = max(_LIMIT_RESOLUTION * abs(level), 1e-9)
        self._first, self._levels = 0, [level]

    def read(self, name: str, value: Any) -> float:
        """Accept a number in the goal's unit, or text that converts to it."""
        number = check_quantity(name, value).to(self.given.unit) if type(value) is str else value
        return between(name, number, -LARGEST, LARGEST)

    def check(self, target: Any) -> list[float]:
        """Accept one level, or one for each of the coming steps."""
        several = isinstance(target, Iterable) and np.ndim(np.asarray(target, object)) > 0
        values = list(target) if several else [target]
        if len(values) > MAX_TARGETS:
            raise LimitError(f"target must hold at most {MAX_TARGETS:,} steps; got {len(values):,}")
        if not values:
            raise refusal("target", target, "a number, or a list of at least one")
        return [self.read("target", value) for value in values]

    def change(self, step: int, levels: list[float]) -> None:
        self._first, self._levels = step, levels

    def at(self, step: int) -> float:
        levels, place = self._levels, step - self._first
        return levels[-1] if place >= len(levels) else levels[max(place, 0)]

    def tolerance(self, level: float) -> float | None:
        """Return half the band's width. A percentage follows the target, but never to zero."""
        if not isinstance(self.given, Band):
            return None
        if self.given.share is None:
            return self.resolution
        return self.resolution * max(abs(level / self.given.level), 1e-6)

    def edges(self, level: float) -> tuple[float, float]:
        """Return the lowest and the highest outcome that will do."""
        if (tolerance := self.tolerance(level)) is not None:
            return level - tolerance, level + tolerance
        return (-math.inf, level) if self.limit and self.limit.at_most else (level, math.inf)

    def is_met(self, level: float, outcome: float) -> bool:
        low, high = self.edges(level)
        return low <= outcome <= high

    def dump(self) -> Plain:
        return {"first": self._first, "values": list(self._levels)}

    def load(self, state: Plain) -> None:
        self.change(int(state["first"]), self.check(state["values"]))
