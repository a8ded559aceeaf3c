"""Cycles in which lower automata take turns, while their rewards add up for the upper level."""

import math
from typing import Any

from dialin.automata import rules
from dialin.compiled import generic, inline_rule
from dialin.ground.arrays import Floats
from dialin.randomness import Streams

EARNED, TOLD = range(2)


@generic
def on_duty(state: Any, row: int, step: int, streams: Streams, stream: int) -> int:
    """Return the row of `state.lower` that acts at `step`, beginning a new cycle if one is due."""
    raise NotImplementedError


def choose_on_duty(state: Any, row: int, step: int, streams: Streams, stream: int) -> int:
    acting = on_duty(state, row, step, streams, stream)
    return rules.choose(state.lower, acting, step, streams, stream)


def learn_on_duty(
    state: Any, row: int, step: int, option: int, reward: float, streams: Streams, stream: int
) -> None:
    acting = on_duty(state, row, step, streams, stream)
    rules.learn(state.lower, acting, step, option, reward, streams, stream)
    state.takings[row, EARNED] += reward
    state.takings[row, TOLD] += 1


@inline_rule
def take_mean(takings: Floats, row: int) -> float:
    """Return a cycle's mean reward, or NaN if it was told none, and start counting anew."""
    mean = takings[row, EARNED] / takings[row, TOLD] if takings[row, TOLD] else math.nan
    takings[row, EARNED] = takings[row, TOLD] = 0.0
    return float(mean)
