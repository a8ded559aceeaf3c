"""Methods that keep a posterior over the root, and hear only which side of it a try fell on."""

from typing import Unpack

import numpy as np

from dialin.contract import Plain, pack, unpack_into
from dialin.errors import refusal
from dialin.ground.arrays import Floats
from dialin.randomness import make_streams, uniform
from dialin.seeking.classical.base import Problem, RootFinder
from dialin.validate import flag, fraction, whole

MAX_CELLS = 100_000


class _SidePosterior(RootFinder):
    """Mass over (the chance that an answer is right, the cell of the range that holds the root)."""

    def __init__(self, accuracies: Floats, cells: int, problem: Problem) -> None:
        super().__init__(**problem)
        self._cells = whole("cells", cells, 2, MAX_CELLS)
        self._accuracies = accuracies[:, np.newaxis]
        self._mass = np.full((len(accuracies), self._cells), 1 / (len(accuracies) * self._cells))

    def settings(self) -> Plain:
        return super().settings() | {"cells": self._cells}

    def _root(self) -> float:
        return self._quantile(0.5)

    def _quantile(self, level: float) -> float:
        mass = self._mass.sum(axis=0)
        below = mass.cumsum()
        cell = int(below.searchsorted(level * below[-1], side="right"))
        return float(cell + 1 - (below[cell] - level * below[-1]) / mass[cell]) / self._cells

    def _learn(self, position: float, outcome: float) -> None:
        to_the_right = np.clip(np.arange(1, self._cells + 1) - position * self._cells, 0, 1)
        agrees = to_the_right if self._points_right(outcome) else 1 - to_the_right
        # Passes and failures must balance where the pass rate is the target, and not at 50%.
        weight = 2 * abs(outcome - self._target) if self._is_pass_or_fail(outcome) else 1
        self._mass *= (1 - self._accuracies + agrees * (2 * self._accuracies - 1)) ** weight
        self._mass /= self._mass.sum()

    def _dump(self) -> Plain:
        return {"mass": pack(self._mass)}

    def _load(self, learnt: Plain) -> None:
        unpack_into(self._mass, learnt["mass"])


class ProbabilisticBisection(_SidePosterior):
    """Horstein (1963): measure at the posterior median.

    Each answer is taken to be right with the fixed chance p, `accuracy`: the density is multiplied
    by p on the side that it points to, and by 1 - p on the other.
    """

    kind = "probabilistic_bisection"

    def __init__(self, *, accuracy: float = 0.75, cells: int = 1024, **problem: Unpack[Problem]):
        self._accuracy = fraction("accuracy", accuracy)
        if self._accuracy <= 0.5:
            raise refusal("accuracy", accuracy, "above 0.5")
        super().__init__(np.array([self._accuracy]), cells, problem)

    def settings(self) -> Plain:
        return super().settings() | {"accuracy": self._accuracy}


class ThompsonPointLocation(_SidePosterior):
    """Glimsdal and Granmo (2017): learn the accuracy too, and measure at a draw of the root.

    The accuracy is uniform on (0.5, 1). With `deceptive` it is uniform on (0, 1), and the method
    also finds the root when `increasing` is wrong.
    """

    kind = "thompson_point_location"

    def __init__(self, *, deceptive: bool = False, cells: int = 512, **problem: Unpack[Problem]):
        self._deceptive = flag("deceptive", deceptive)
        accuracies = np.arange(0.025 if self._deceptive else 0.525, 1, 0.05, dtype=np.float64)
        super().__init__(accuracies, cells, problem)
        self._streams = make_streams(self._seed, self.kind)

    def settings(self) -> Plain:
        return super().settings() | {"deceptive": self._deceptive}

    def _next(self) -> float:
        return self._quantile(uniform(self._streams, 0))

    def _dump(self) -> Plain:
        return super()._dump() | {"streams": pack(self._streams)}

    def _load(self, learnt: Plain) -> None:
        super()._load(learnt)
        unpack_into(self._streams, learnt["streams"])
