"""From beliefs to the probability of each choice, which is known exactly.

A look at an option costs what it is expected to fall short of the leader by, and buys a chance of
finding it better, which pays in every later decision on which the finding bears. The ratio of the
two, against the leader's own index, approximates Gittins' rule; a power of it gives the odds. The
posterior is a mixture, and is used as one: a slight chance that an option has a cycle, or has
changed, counts for its weight. As such a doubt grows, the option is tried until it is settled.
"""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from dialin.compiled import bind, inner_rule, rule
from dialin.cycles.bank import LASTING, MEAN, NOISE, REACH, SCORE, SKEW, VARIANCE, WEIGHT
from dialin.ground.arrays import Bools, Floats

_TWO_ROOT_PI, _SLIGHT = 2 * math.sqrt(math.pi), 1e-7
_LEAST_UPWARD = 0.04


class Policy(NamedTuple):
    future: float = 600.0
    """The decisions still to come are taken to be this many more than there have been."""
    effort: float = 3.7
    """The looks that settle a doubt, in multiples of the noise over its variance."""
    sharpness: float = 8.0
    """The power that turns a look's gain over its cost into odds."""
    patience: float = 0.04
    """While rewards are awaited, an option's share dwindles once it has had this many times the
    tries that would show its gap to the leader."""

    tilt: float = 3.0
    """How far a skew toward outages narrows the doubt above an option's mean."""
    stake: float = 1.0
    """The rewards that ride on one decision. No look costs fewer."""


POLICY = Policy()


@rule
def weigh(
    beliefs: Floats,
    effects: Floats,
    counts: Floats,
    offered: Bools,
    policy: Policy,
    floor: float,
    awaited: float,
    result: Floats,
) -> None:
    """Fill `result` with each option's probability, and their running sum. One must be offered.

    `beliefs` are by structure, option and slot; `effects` are a segment's, by option and slot;
    `counts` are how many rewards each option has had;
    `awaited` is how many choices have been made, presumably, since the last known reward.
    """
    (future, _, sharpness, patience, _, stake), chances, bounds = policy, result[0], result[1]
    leader, horizon = _mix(beliefs, effects, counts, offered, chances), future * stake + awaited
    for count in counts:
        horizon += count
    # The leader's index: the sure reward at which a look at it would just pay. By Newton's method.
    best, premium, par = chances[leader], 1e-150, 1.0
    for _ in range(12):
        gain, slope, looks = _prospect(beliefs, effects, leader, best, best + premium, policy)
        par = horizon * gain / premium + 1e-300
        if par < 1.1:
            break
        premium = horizon * (gain + premium * slope) / (1 + horizon * slope)
    total, spare = 0.0, 1.0
    for option in range(len(offered)):
        mean, odds = chances[option], 1.0 * offered[option]
        if odds and counts[option] and option != leader:
            gain, slope, looks = _prospect(beliefs, effects, option, mean, best + premium, policy)
            ratio = min(horizon * gain / (best - mean + premium) / min(max(par, 0.5), 2.0), 1e30)
            odds = min(
                ratio ** (sharpness / (1 + awaited / looks) if ratio > 1 else sharpness), 1e3
            )
            noise = beliefs[0, option, -1, NOISE]
            telling = noise / ((best - mean) ** 2 + 1e-300) + stake - 1
            enough = patience * math.sqrt(ratio) * telling + 1
            odds /= 1 + odds * awaited / enough
        chances[option] = odds
        total, spare = total + odds, spare - floor * offered[option]
    bound = 0.0
    for option in range(len(offered)):
        chances[option] = floor * offered[option] + max(spare, 0.0) * chances[option] / total
        bounds[option] = bound = bound + chances[option]
    for option in range(len(offered)):
        bounds[option] /= bound


@inner_rule
def _mix(beliefs: Floats, effects: Floats, counts: Floats, offered: Bools, means: Floats) -> int:
    """Weigh the beliefs by their structures, fill in the means, and return the leader."""
    top, total = -math.inf, 0.0
    for structure in range(len(beliefs)):
        top = max(top, beliefs[structure, -1, -1, SCORE])
    for structure in range(len(beliefs)):
        beliefs[structure, -1, -1, SCORE] = math.exp(beliefs[structure, -1, -1, SCORE] - top)
        total += beliefs[structure, -1, -1, SCORE]
    leader, top = 0, -math.inf
    for option in range(len(offered)):
        means[option] = 0.0
        for slot in range(effects.shape[1]):
            means[option] += effects[option, slot, WEIGHT] * effects[option, slot, MEAN]
        for structure in range(len(beliefs)):
            share = beliefs[structure, -1, -1, SCORE] / total
            for slot in range(beliefs.shape[2] - 1):
                belief = beliefs[structure, option, slot]
                belief[WEIGHT] *= share
                means[option] += belief[WEIGHT] * belief[MEAN]
        mean = means[option] if counts[option] else -1e300
        if offered[option] and mean > top:
            leader, top = option, mean
    return leader


@inner_rule
def _prospect(
    beliefs: Floats, effects: Floats, option: int, mean: float, bar: float, policy: Policy
) -> tuple[float, float, float]:
    """Return what one look at an option would add to each later reward, against a sure `bar`.

    Then come the rate at which that falls as the bar rises, and the looks that it takes to gain it.
    """
    gain, slope, whole, noise = 1e-300, 0.0, 1e-300, beliefs[0, option, -1, NOISE]
    # Rare outages leave a mean in doubt mostly downward: it cannot lie far above the usual value.
    # A gap wider than the noise is not of their making, or comes of a few tries that all met one.
    gap = (bar - mean) / math.sqrt(noise)
    tilt = policy.tilt * beliefs[0, option, -1, SKEW] * gap * math.exp(-gap * gap)
    upward = min(max(1 + tilt, _LEAST_UPWARD), 1.0)
    for pair in range(len(beliefs) * effects.shape[1]):
        structure, effect = pair % len(beliefs), effects[option, pair // len(beliefs)]
        for slot in range(beliefs.shape[2] - 1):
            belief = beliefs[structure, option, slot]
            weight, own = belief[WEIGHT] * effect[WEIGHT], belief[MEAN] + effect[MEAN]
            variance = belief[LASTING] + effect[VARIANCE]
            if weight > _SLIGHT and (own > bar or (bar - own) * (bar - own) < 25 * variance):
                # What a segment's departure adds is not of the noise's making, and keeps its width.
                wider = max(effect[VARIANCE] - effects[option, 0, VARIANCE], 0.0)
                spread = math.sqrt(2 * ((variance - wider) * upward + wider))
                z = (bar - own) / spread
                above = math.erfc(z) / 2
                excess = spread * (math.exp(-z * z) / _TWO_ROOT_PI - z * above)
                reach = belief[REACH] * belief[LASTING] + effect[REACH] * effect[VARIANCE]
                weight *= reach / variance
                blur = noise + max(belief[VARIANCE] - belief[LASTING], 0.0)
                looks = policy.stake + policy.effort * blur / (variance + (own - mean) ** 2)
                gain, slope = gain + weight * excess / looks, slope + weight * above / looks
                whole += weight * excess
    return gain, slope, whole / gain


@cache
def bound_weigh() -> Any:
    row, table, offered = np.zeros(0), np.zeros((0, 0)), np.zeros(0, np.bool_)
    beliefs, effects = np.zeros((0, 0, 0, 0)), np.zeros((0, 0, 0))
    return bind(weigh, beliefs, effects, row, offered, POLICY, 0.0, 0.0, table)
