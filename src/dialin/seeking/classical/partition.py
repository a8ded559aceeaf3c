"""Adaptive d-ary search: learning automata vote on which part of an interval to keep."""

import re
from typing import Unpack

from dialin.contract import Plain, pack, unpack_into
from dialin.errors import refusal
from dialin.randomness import make_streams, uniform
from dialin.seeking.classical.base import Problem, SideCounter
from dialin.validate import between, flag, fraction, whole

_DECIDED = 0.9


class AdaptiveDarySearch(SideCounter):
    """Yazidi and Oommen (2017): cut the interval into d `parts`, and prune it after each epoch.

    In each part a reward-inaction automaton takes `steps` tries at the part's left or right end,
    and is rewarded when the root seems to lie beyond that end. It then votes that the root is left
    (L) or right (R) of the part's middle, or, if it is undecided, inside (I). Votes that agree keep
    at most one part's width, and others repeat the epoch. What is pruned never comes back.
    """

    kind = "adaptive_dary_search"

    def __init__(
        self, *, parts: int = 3, steps: int = 12, rate: float = 0.35, **problem: Unpack[Problem]
    ):
        super().__init__(**problem)
        self._parts, self._steps = whole("parts", parts, 2, 100), whole("steps", steps, 1)
        self._rate = fraction("rate", rate)
        self._streams = make_streams(self._seed, self.kind)
        self._start, self._width = 0.0, 1.0
        self._votes, self._taken, self._rightward = "", 0, 0.5
        self._draw_end()

    def settings(self) -> Plain:
        return super().settings() | {"parts": self._parts, "steps": self._steps, "rate": self._rate}

    def _root(self) -> float:
        return self._start + self._width / 2

    def _next(self) -> float:
        return self._start + self._width * (len(self._votes) + self._at_right) / self._parts

    def _draw_end(self) -> None:
        self._at_right = bool(uniform(self._streams, 0) < self._rightward)

    def _learn(self, position: float, outcome: float) -> None:
        if not self._is_answer(position, outcome):
            return
        if self._points_right(outcome) == self._at_right:
            self._rightward += self._rate * (self._at_right - self._rightward)
        self._taken += 1
        if self._taken == self._steps:
            decided = max(self._rightward, 1 - self._rightward) >= _DECIDED
            self._votes += "LR"[self._rightward > 0.5] if decided else "I"
            self._taken, self._rightward = 0, 0.5
        if len(self._votes) == self._parts:
            self._prune()
        self._draw_end()

    def _prune(self) -> None:
        if re.fullmatch("R*I?L*", self._votes):
            first = self._votes.count("R") - 0.5 * ("I" not in self._votes)
            start, end = max(first, 0) / self._parts, min(first + 1, self._parts) / self._parts
            self._start += self._width * start
            self._width *= end - start
        self._votes = ""

    def _dump(self) -> Plain:
        interval = {"start": self._start, "width": self._width, "votes": self._votes}
        automaton = {"taken": self._taken, "rightward": self._rightward, "at_right": self._at_right}
        return super()._dump() | interval | automaton | {"streams": pack(self._streams)}

    def _load(self, learnt: Plain) -> None:
        super()._load(learnt)
        self._start, self._width, self._rightward = (
            between(name, learnt[name], 0, 1) for name in ("start", "width", "rightward")
        )
        self._votes = learnt["votes"]
        if not re.fullmatch(f"[LIR]{{,{self._parts - 1}}}", self._votes):
            raise refusal("votes", self._votes, f"fewer than {self._parts} of L, I and R")
        self._taken = whole("taken", learnt["taken"], limit=self._steps - 1)
        self._at_right = flag("at_right", learnt["at_right"])
        unpack_into(self._streams, learnt["streams"])
