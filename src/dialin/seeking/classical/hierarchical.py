"""Hierarchical stochastic searching on the line: a random walk on a tree of intervals."""

from typing import Unpack

from dialin.contract import Plain
from dialin.seeking.classical.base import Problem, SideCounter
from dialin.validate import flag, one_of, whole

MAX_DEPTH = 40
# The answers at an interval's left end, middle and right end. Any others lead to its parent.
_CHILD = {"RLL": 0, "RLR": 0, "RRL": 1, "LRL": 1}
_UNFINISHED = ("", "L", "R", "LL", "LR", "RL", "RR")


class HierarchicalSearch(SideCounter):
    """Yazidi, Granmo, Oommen and Goodwin (2014): three tries, then a half or the parent interval.

    If each answer is right with chance p, the walk enters the half that holds the root with chance
    p^2 and backs out with chance 1 - p. So it closes in when p is above 0.618, the golden ratio's
    conjugate. The range is halved at most `depth` times.
    """

    kind = "hierarchical_search"

    def __init__(self, *, depth: int = 10, **problem: Unpack[Problem]):
        super().__init__(**problem)
        self._depth = whole("depth", depth, 1, MAX_DEPTH)
        self._node = 1  # Numbered as in a heap: the halves of node n are 2n and 2n + 1.
        self._answers = ""

    def settings(self) -> Plain:
        return super().settings() | {"depth": self._depth}

    def _root(self) -> float:
        return self._within(0.5)

    def _next(self) -> float:
        return self._within(len(self._answers) / 2)

    def _within(self, share: float) -> float:
        return (self._node + share) / (1 << self._node.bit_length() - 1) - 1

    def _learn(self, position: float, outcome: float) -> None:
        if self._is_answer(position, outcome):
            self._answers += "R" if self._points_right(outcome) else "L"
        if len(self._answers) == 3:
            self._move(_CHILD.get(self._answers))
            self._answers = ""

    def _move(self, child: int | None) -> None:
        if child is None:
            self._node = max(self._node // 2, 1)
        elif self._node.bit_length() <= self._depth:
            self._node = 2 * self._node + child

    def _dump(self) -> Plain:
        return super()._dump() | {"node": self._node, "answers": self._answers}

    def _load(self, learnt: Plain) -> None:
        super()._load(learnt)
        self._node = whole("node", learnt["node"], 1, 2 ** (self._depth + 1) - 1)
        self._answers = one_of("answers", learnt["answers"], _UNFINISHED)


class SymmetricalHierarchicalSearch(HierarchicalSearch):
    """Zhang, Wang, Wang and Zhou (2017): the same walk, on the tree and on its mirror image.

    In the mirror every answer is reversed, and each tree's whole range is the parent of the
    other's. So the walk also closes in when answers are right with a chance below 0.382, as they
    are when `increasing` is wrong.
    """

    kind = "symmetrical_hierarchical_search"

    deceived = False
    """Whether the walk is in the mirror, and so takes the answers to be mostly wrong."""

    def _points_right(self, outcome: float) -> bool:
        return super()._points_right(outcome) != self.deceived

    def _move(self, child: int | None) -> None:
        self.deceived ^= child is None and self._node == 1
        super()._move(child)

    def _dump(self) -> Plain:
        return super()._dump() | {"deceived": self.deceived}

    def _load(self, learnt: Plain) -> None:
        super()._load(learnt)
        self.deceived = flag("deceived", learnt["deceived"])
