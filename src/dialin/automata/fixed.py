"""Fixed-structure automata, which keep to one option until penalties use up their memory."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from dialin.automata.automaton import Automaton, setting
from dialin.automata.checking import count
from dialin.automata.rules import binary, choose, learn
from dialin.ground.arrays import Floats, Ints
from dialin.randomness import Streams, uniform


class Memory(NamedTuple):
    option: Ints  # (rows,)
    level: Ints  # (rows,): from 1, where a penalty switches, to `depth`; 0 before the first choice
    options: int
    depth: int
    to_deepest: bool  # whether a reward goes straight to the deepest level
    forgiveness: float  # the chance that a penalty is taken as a reward

    def in_range(self) -> bool:
        return bool(self.option.max() < self.options and self.level.max() <= self.depth)


@choose.register(Memory)
def _choose(state: Memory, row: int, step: int, streams: Streams, stream: int) -> int:
    if state.level[row] == 0:
        state.option[row] = int(uniform(streams, stream) * state.options)
        state.level[row] = 1
    return int(state.option[row])


@learn.register(Memory)
def _learn(
    state: Memory, row: int, step: int, option: int, reward: float, streams: Streams, stream: int
) -> None:
    if state.level[row] == 0:
        state.option[row], state.level[row] = option, 1
    if option != state.option[row]:
        return  # It has no memory of other options in which to note this.
    if binary(reward + (1 - reward) * state.forgiveness, streams, stream):
        state.level[row] = (
            state.depth if state.to_deepest else min(state.level[row] + 1, state.depth)
        )
    elif state.level[row] > 1:
        state.level[row] -= 1
    else:
        state.option[row] = (option + 1) % state.options


@dataclass(eq=False, kw_only=True)
class FixedStructure(Automaton):
    """An automaton with `depth` levels for each option. Its first option is drawn at random."""

    depth: int = setting(5, count)

    to_deepest: ClassVar[bool] = False
    forgiveness: ClassVar[float] = 0.0

    def start(self, rows: int, options: int) -> Memory:
        option, level = np.zeros(rows, np.int64), np.zeros(rows, np.int64)
        return Memory(option, level, options, self.depth, self.to_deepest, self.forgiveness)

    def chances(self, state: Memory, step: int) -> Floats:
        held = state.option[:, None] == np.arange(state.options)
        return np.where(state.level[:, None] > 0, held, 1 / state.options)


class Tsetlin(FixedStructure):
    """Tsetlin's (1961) automaton: a reward goes one level deeper, and a penalty one level out.

    A penalty at the outermost level moves to the next option. With penalty probability c, an
    option's share of the time is in proportion to (1 + g + ... + g^(depth - 1)) / c, where
    g = (1 - c) / c.
    """

    kind = "tsetlin"


class Krinsky(FixedStructure):
    """Krinsky's (1964) automaton: as `Tsetlin`, but a reward goes straight to the deepest level.

    Only `depth` penalties in a row make it switch.
    """

    kind = "krinsky"
    to_deepest = True


class Krylov(FixedStructure):
    """Krylov's (1963) automaton: as `Tsetlin`, but half of all penalties count as rewards.

    It behaves as Tsetlin's would with penalty probabilities c / 2.
    """

    kind = "krylov"
    forgiveness = 0.5
