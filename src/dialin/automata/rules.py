"""The two rules that every automaton has, and the random draws that they share.

A state holds many automata, one to a row: replications, or the members of a system. All members of
one replication draw from `streams[stream]`.

A module that compiles in other modules' versions says `from dialin.automata import rules`: going
through the package keys its machine code on the source of every scheme.
"""

from typing import Any

import numpy as np

from dialin.compiled import generic, inline_rule
from dialin.ground.arrays import Floats
from dialin.randomness import Streams, uniform

# For a literal 0, Numba would compile each rule a second time.
FIRST: Any = np.int64(0)


@generic
def choose(state: Any, row: int, step: int, streams: Streams, stream: int) -> int:
    """Return the option that the automaton in `row` plays at `step`."""
    raise NotImplementedError


@generic
def learn(
    state: Any, row: int, step: int, option: int, reward: float, streams: Streams, stream: int
) -> None:
    """Learn from a reward in [0, 1], which is one minus the papers' penalty."""
    raise NotImplementedError


@inline_rule
def draw(probabilities: Floats, row: int, streams: Streams, stream: int) -> int:
    """Draw a column of `row`. Counting, unlike searching, has no branch to mispredict."""
    left = uniform(streams, stream)
    if probabilities.shape[1] == 2:
        return int(left >= probabilities[row, 0])
    column = 0
    for passed in range(probabilities.shape[1] - 1):
        left -= probabilities[row, passed]
        column += int(left >= 0)
    return column


@inline_rule
def binary(reward: float, streams: Streams, stream: int) -> float:
    """Return 1 with probability `reward`, else 0: the randomised feedback of Witten (1972)."""
    if reward * (1 - reward) > 0:
        return 1.0 if uniform(streams, stream) < reward else 0.0
    return reward
