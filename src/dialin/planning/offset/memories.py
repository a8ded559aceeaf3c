"""What a plan remembers of its misses, and which offsets it then holds possible.

A miss is coded as its flat index on the axes (condition, setting, reading). Each method works on
many states of memory at once, one in each row.
"""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dialin.ground.arrays import Bools, Ints
from dialin.planning.offset.model import HIT, History, OffsetModel

States = NDArray[Any]
Keys = NDArray[np.uint64]


def fingerprints(*shape: int, seed: int) -> Keys:
    """Return fixed random numbers, whose sums tell sets apart."""
    return np.random.default_rng(seed).integers(2**64, size=shape, dtype=np.uint64)


class Memory(ABC):
    def recall(self, model: OffsetModel, history: History) -> States:
        """Return the one state that earlier tries lead to."""
        state = self._before_misses(model.agreeing(tuple(t for t in history if t[2] == HIT)))
        for condition, setting, reading in history:
            if reading != HIT:
                index = ([condition], [setting], [model.readings.index(reading)])
                state = self.after(state, np.ravel_multi_index(index, model.misses.shape[:3]))
        return state

    @abstractmethod
    def _before_misses(self, possible: Bools) -> States:
        """Return the state with no miss yet, where earlier hits left these offsets `possible`."""

    @abstractmethod
    def after(self, states: States, misses: Ints) -> States:
        """Return each state after its own miss."""

    @abstractmethod
    def keys_after(self, states: States, rows: Ints, misses: Ints) -> Keys:
        """Tell apart the states in `after(states[rows], misses)` without building them."""

    @abstractmethod
    def possible(self, states: States) -> Bools: ...


class Everything(Memory):
    """Keeps the set of offsets that agree with every miss, and nothing else is needed."""

    def __init__(self, agreeing: Bools) -> None:
        self._agreeing = agreeing
        count = agreeing.shape[1]
        # Whole numbers whose sums are exact as floats, so that BLAS can add them.
        self._marks = (fingerprints(2, count, seed=1) >> (11 + count.bit_length())).astype(float)

    def _before_misses(self, possible: Bools) -> States:
        return possible[None]

    def after(self, states: States, misses: Ints) -> States:
        return np.asarray(states & self._agreeing[misses])

    def keys_after(self, states: States, rows: Ints, misses: Ints) -> Keys:
        sums = states.astype(float) @ (self._marks[:, :, None] * self._agreeing.T)
        low, high = sums[:, rows, misses].astype(np.uint64)
        return np.asarray(low + (high << np.uint64(32)))

    def possible(self, states: States) -> Bools:
        return states


class Latest(Memory):
    """Keeps the last few misses. With none, this is the paper's model, which draws h anew."""

    def __init__(self, agreeing: Bools, count: int) -> None:
        self._agreeing = np.vstack([agreeing, np.ones_like(agreeing[0])])  # Row -1: no miss yet.
        self._count = count

    def _before_misses(self, possible: Bools) -> States:
        return np.full((1, self._count), -1)

    def after(self, states: States, misses: Ints) -> States:
        return np.column_stack([states, misses])[:, 1:]

    def keys_after(self, states: States, rows: Ints, misses: Ints) -> Keys:
        marks = fingerprints(self._count, seed=2)
        kept = states[:, 1:].astype(np.uint64) @ marks[:-1]
        return np.asarray(kept[rows] + misses.astype(np.uint64) * marks[-1:].sum())

    def possible(self, states: States) -> Bools:
        possible = np.ones((len(states), self._agreeing.shape[1]), bool)
        for misses in states.T:
            possible &= self._agreeing[misses]
        return possible


def make_memory(model: OffsetModel, memory: str | int) -> Memory:
    """Flags on the settings tried know that each missed, but not on which side."""
    told = ~model.hits[:, :, None] if memory == "tried" else model.misses
    agreeing = np.broadcast_to(told, model.misses.shape).reshape(-1, model.offsets.size)
    return Everything(agreeing) if isinstance(memory, str) else Latest(agreeing, memory)
