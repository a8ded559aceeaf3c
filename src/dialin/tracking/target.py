"""The target, which may change at any step, and the band around it."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from dialin.contract import Plain
from dialin.errors import LimitError, refusal
from dialin.ground.goals import parse_band
from dialin.validate import between

LARGEST = 1e100
MAX_TARGETS = 100_000


class Target:
    """The targets from step `first` on. The last of them holds for good."""

    def __init__(self, target: float, tolerance: float | str) -> None:
        self.initial = between("target", target, -LARGEST, LARGEST)
        width = between("tolerance", parse_band(target, tolerance).tolerance, 1 / LARGEST, LARGEST)
        self.given = tolerance if isinstance(tolerance, str) else width
        self._relative = isinstance(tolerance, str) and "%" in tolerance
        self._width = width
        self._first, self._values = 0, [self.initial]

    def check(self, target: Any) -> list[float]:
        """Accept one target, or one for each of the coming steps."""
        several = isinstance(target, Iterable) and np.ndim(np.asarray(target, object)) > 0
        values = list(target) if several else [target]
        if len(values) > MAX_TARGETS:
            raise LimitError(f"target must hold at most {MAX_TARGETS:,} steps; got {len(values):,}")
        if not values:
            raise refusal("target", target, "a number, or a list of at least one")
        return [between("target", value, -LARGEST, LARGEST) for value in values]

    def change(self, step: int, values: list[float]) -> None:
        self._first, self._values = step, values

    def at(self, step: int) -> float:
        if len(self._values) == 1:
            return self._values[0]
        return self._values[min(max(step - self._first, 0), len(self._values) - 1)]

    def tolerance(self, target: float) -> float:
        """Return half the band's width. A percentage follows the target, but never to zero."""
        if not self._relative:
            return self._width
        return self._width * max(abs(target / self.initial), 1e-6)

    def bands(self, step: int, steps: int) -> list[tuple[float, float]]:
        """Return the target and the tolerance of `steps` steps, from `step` on."""
        targets = map(self.at, range(step, step + steps))
        return [(target, self.tolerance(target)) for target in targets]

    def dump(self) -> Plain:
        return {"first": self._first, "values": list(self._values)}

    def load(self, state: Plain) -> None:
        self.change(int(state["first"]), self.check(state["values"]))
