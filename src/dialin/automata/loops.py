"""The compiled entry points. Each is compiled once for each type of state."""

import math
from typing import Any

from dialin.automata import rules
from dialin.automata.world import World, respond
from dialin.compiled import inline_rule, rule
from dialin.ground.arrays import Floats, Ints
from dialin.randomness import Streams


@inline_rule
def ask(state: Any, streams: Streams, step: int) -> int:
    return rules.choose(state, rules.FIRST, step, streams, rules.FIRST)


@inline_rule
def tell(state: Any, streams: Streams, step: int, option: int, reward: float) -> None:
    rules.learn(state, rules.FIRST, step, option, reward, streams, rules.FIRST)


@rule
def play(state: Any, streams: Streams, start: int, rewards: Floats, chosen: Ints) -> None:
    for index in range(len(rewards)):
        option = chosen[index] = ask(state, streams, start + index)
        if not math.isnan(rewards[index, option]):
            tell(state, streams, start + index, option, rewards[index, option])


@rule
def advance(state: Any, streams: Streams, world: World, start: int, stop: int) -> None:
    # Each step waits on the one before, but rows are independent: the processor overlaps them.
    for step in range(start, stop):
        for row in range(len(streams)):
            option = rules.choose(state, row, step, streams, row)
            rules.learn(state, row, step, option, respond(world, row, option), streams, row)
