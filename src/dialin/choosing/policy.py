"""From forecasts to a choice, with probabilities that are known exactly.

Each option's index is its mean plus a bonus for doubt, which grows as the leader becomes better
known than it, so that no option is written off for good. Its weight is a normal density in the gap
from its index to the highest. The constants were set by simulation.
"""

import math
from typing import NamedTuple

from dialin.compiled import rule
from dialin.cycles.mixture import Mixture, blend, cycleless, observe, predict, sector
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.randomness import Streams, uniform

_HOPE, _CURIOSITY, _PATIENCE, _TEMPER = 0.45, 0.3, 40.0, 0.22
_REVISITS = 12.0  # An option that was poor at first may have a cycle that is yet to be seen.
_RESTLESS = 0.5  # More curiosity without a cycle, where one wrong verdict would hold at all times.
_UNSEEN = 0.4
_TINY = 1e-290


class Dice(NamedTuple):
    streams: Streams
    chances: Floats  # (option,), filled by `weigh`.


@rule
def weigh(mixture: Mixture, dice: Dice, time: float, offered: Bools) -> None:
    """Fill `dice.chances` with the probability of choosing each option. One must be offered."""
    predict(mixture, time)
    chances, doubt = dice.chances, cycleless(mixture)
    first, leader, top = -1, -1, -math.inf
    for option in range(len(chances)):
        if offered[option]:
            first = option if first < 0 else first
            mean = blend(mixture.views, option, first)[0]
            if leader < 0 or mean > top:
                leader, top = option, mean
    surest, top = blend(mixture.views, leader, leader)[1] + _TINY, -math.inf
    for option in range(len(chances)):
        if offered[option]:
            mean, variance = blend(mixture.views, option, leader)
            boldness = _HOPE + (_CURIOSITY + _RESTLESS * doubt) * math.log1p(
                variance / (_PATIENCE * surest)
            )
            chances[option] = mean + math.sqrt(boldness * variance)
            top = max(top, chances[option])
    total, here = 0.0, sector(mixture, time)
    for option in range(len(chances)):
        gap, chances[option] = top - chances[option], 0.0
        if offered[option]:
            variance = blend(mixture.views, option, leader)[1]
            chances[option] = math.exp(-gap * gap / (2 * _TEMPER**2 * variance + _TINY))
            revisit = _REVISITS * doubt / (mixture.counts[option] + 3) ** 2
            # A smooth fit may be far off where an option was not tried, or tried on a bad day.
            visits = mixture.visits[option, here]
            if visits == 0 or (
                visits == 1 and mixture.counts[option] > mixture.watch[0]["count"] / 2
            ):
                revisit += (1 - doubt) * _UNSEEN
            chances[option] += revisit / len(chances)
            total += chances[option]
    for option in range(len(chances)):
        chances[option] /= total


@rule
def choose(mixture: Mixture, dice: Dice, time: float, offered: Bools) -> tuple[int, float]:
    """Draw an option, and return it with its probability."""
    weigh(mixture, dice, time, offered)
    left, chosen = uniform(dice.streams, 0), 0
    for option in range(len(offered)):
        if dice.chances[option] > 0 and left >= 0:
            left -= dice.chances[option]
            chosen = option
    return chosen, dice.chances[chosen]


@rule
def play(
    mixture: Mixture, dice: Dice, times: Floats, offered: Bools, rewards: Floats, picks: Ints
) -> tuple[int, bool]:
    """Choose and learn until a review is due. Return the rows used, and whether it is."""
    for row in range(len(times)):
        picks[row] = choose(mixture, dice, times[row], offered[row])[0]
        if observe(mixture, times[row], picks[row], rewards[row, picks[row]]):
            return row + 1, True
    return len(times), False


@rule
def follow(
    mixture: Mixture,
    dice: Dice,
    times: Floats,
    offered: Bools,
    picks: Ints,
    rewards: Floats,
    chances: Floats,
) -> tuple[int, bool]:
    """Like `play`, but note the probabilities and learn from choices that were made already."""
    for row in range(len(times)):
        weigh(mixture, dice, times[row], offered)
        for option in range(len(offered)):
            chances[row, option] = dice.chances[option]
        if observe(mixture, times[row], picks[row], rewards[row]):
            return row + 1, True
    return len(times), False
