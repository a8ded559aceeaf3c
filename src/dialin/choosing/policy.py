"""From beliefs to the probability of each choice, which is known exactly.

Each option's odds against the leader are the posterior odds that it is the better of the two, as in
Thompson sampling, but with every deviation narrowed. The posterior is a mixture, and is used as
one: a slight chance that an option has a cycle, or has changed, earns it a slight share of tries.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dialin.compiled import bind, rule
from dialin.ground.arrays import Bools, Floats

_BLOCK, _FEW = 1024, 100


class Policy(NamedTuple):
    narrowing: float = 0.36
    """The factor on deviations. At 1 this is Thompson sampling, which explores more than pays."""
    widening: float = 1.0
    """What is added to that where one look would end the doubt, and so is cheap."""
    optimism: float = 0.55
    """The deviations by which a less known option is favoured over a better known one."""
    patience: float = 0.4
    """While rewards are awaited, a doubt's share dwindles once it has had this many times the tries
    that would halve it."""


POLICY = Policy()


@rule
def weigh(
    scores: Floats,
    beliefs: Floats,
    effects: Floats,
    looks: Floats,
    offered: Bools,
    narrowing: float,
    widening: float,
    optimism: float,
    patience: float,
    floor: float,
    awaited: float,
    chances: Floats,
) -> None:
    """Fill `chances` with the probability of choosing each option. One must be offered.

    `beliefs` are by structure, option and slot; `effects` are a segment's means and variances;
    `looks` are how many rewards each option's last result had, or 0 if it has had none;
    `awaited` is how many choices have been made, presumably, since the last known reward.
    """
    optimism /= 1 + awaited / _FEW  # It pays for a look whose result guides the next choice.
    top, total = -math.inf, 0.0
    for structure in range(len(scores)):
        top = max(top, scores[structure])
    for structure in range(len(scores)):
        scores[structure] = math.exp(scores[structure] - top)
        total += scores[structure]
    leader, top, slots = 0, -math.inf, beliefs.shape[2] - 1
    for option in range(len(offered)):
        mean = effects[0, option] if looks[option] else -1e300
        for structure in range(len(scores)):
            for slot in range(slots):
                belief = beliefs[structure, option, slot]
                mean += scores[structure] / total * belief[0] * belief[1]
        chances[option] = 0.0
        if offered[option] and mean > top:
            leader, top = option, mean
    for structure in range(len(scores)):
        own, best, doubt = beliefs[structure, leader], 0.0, effects[1, leader] + 1e-300
        for slot in range(slots):
            best += own[slot, 0] * own[slot, 1]
        for slot in range(slots):
            doubt += own[slot, 0] * (own[slot, 2] + (own[slot, 1] - best) ** 2)
        for option in range(len(offered)):
            for slot in range(slots if offered[option] and option != leader else 0):
                belief = beliefs[structure, option, slot]
                if belief[0]:
                    variance = belief[2] + effects[1, option]
                    gap = best - belief[1] + effects[0, leader] - effects[0, option]
                    # A look at an option that is noisier than the leader buys less.
                    worth = math.sqrt(math.sqrt(own[-1, 1] / beliefs[structure, option, -1, 1]))
                    gap -= optimism * min(worth, 1.0) * (math.sqrt(variance) - math.sqrt(doubt))
                    noise = beliefs[structure, option, -1, 1] / max(looks[option], 1)
                    width = narrowing + widening * (variance / (variance + noise + 1e-300)) ** 2
                    better = math.erfc(gap / width / math.sqrt(2 * (variance + doubt))) / 2
                    share = scores[structure] / total * belief[0] * better
                    enough = patience * beliefs[structure, option, -1, 1] / (variance + 1e-300)
                    chances[option] += share / (1 + share * awaited / (enough + 1))
    total, spare = 0.0, 1.0
    for option in range(len(offered)):
        if offered[option]:
            better = min(chances[option], 0.9) if looks[option] and option != leader else 0.5
            chances[option] = better / (1 - better)
            total += chances[option]
            spare -= floor
    for option in range(len(offered)):
        if offered[option]:
            chances[option] = floor + max(spare, 0.0) * chances[option] / total


@cache
def bound_weigh() -> Any:
    row, table, offered = np.zeros(0), np.zeros((0, 0)), np.zeros(0, np.bool_)
    return bind(weigh, row, np.zeros((0, 0, 0, 0)), table, row, offered, *POLICY, 0.0, 0.0, row)


class Draws:
    """Uniform numbers from a seed, whose whole state is how many were drawn."""

    def __init__(self, seed: int, drawn: int = 0) -> None:
        self.seed, self.drawn = seed, drawn
        self._block: list[float] = []

    def uniform(self) -> float:
        place = self.drawn % _BLOCK
        if not (place and self._block):
            stream = np.random.SeedSequence(self.seed, spawn_key=(0xC4005E, self.drawn // _BLOCK))
            self._block = np.random.default_rng(stream).random(_BLOCK).tolist()
        self.drawn += 1
        return self._block[place]
