"""Deadlocks and livelocks: section 3.3 of Nasir and Baig (2020)."""

import heapq
from collections import defaultdict
from dataclasses import dataclass
from functools import cache

import numpy as np

from dialin.ground.arrays import Ints
from dialin.planning.models.measured import MeasuredModel

_RUNS_FOLLOWED = 2000

Move = tuple[int, int, int]
"""A state's flat index, the action taken there, and the state that followed."""


@dataclass(frozen=True)
class Lock:
    """With this `chance`, the plan tries `settings` in vain, and repeats a try that has failed.

    In a "deadlock" it ends up stuck at one setting; in a "livelock" it goes round several.
    With a hidden offset, `offsets` are those for which it does.
    """

    kind: str
    settings: tuple[float, ...]
    offsets: tuple[float, ...]
    chance: float

    @classmethod
    def along(cls, settings: list[float], chance: float, offsets: list[float]) -> "Lock":
        kind = "deadlock" if settings[-1] == settings[-2] else "livelock"
        return cls(kind, tuple(settings), tuple(offsets), chance)


def find_locks(
    model: MeasuredModel, policy: Ints, tries: int, start: tuple[int, ...]
) -> list[Lock]:
    """Follow the likeliest runs of misses, in which a repeated move repeats its effect."""

    @cache
    def misses(state: int, action: int) -> list[tuple[int, float]]:
        following, chances, hits = (row[0] for row in model.successors(*np.c_[[state, action]]))
        kept = ~hits & (chances > 0)
        return list(zip(following[kept].tolist(), chances[kept].tolist(), strict=True))

    runs: list[tuple[float, int, tuple[Move, ...]]]
    runs = [(1.0, int(np.ravel_multi_index(start, model.shape)), ())]
    for actions in policy[tries:0:-1]:
        longer = []
        for chance, state, moves in runs:
            action = int(actions.flat[state])
            again = [(move[2], 1.0) for move in moves if action and move[:2] == (state, action)]
            for following, share in again[:1] or misses(state, action):
                longer.append((chance * share, following, (*moves, (state, action, following))))
        runs = heapq.nlargest(_RUNS_FOLLOWED, longer)
    trapped: dict[tuple[int, ...], float] = defaultdict(float)
    for chance, _, moves in runs:
        made = [move for move in moves if move[1]]
        if len(set(made)) < len(made):
            trapped[tuple(following % model.settings.size for *_, following in moves)] += chance
    paths = sorted(trapped, key=lambda path: -trapped[path])
    return [Lock.along(model.settings[[*path]].tolist(), trapped[path], []) for path in paths]
