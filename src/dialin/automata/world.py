"""One compiled form for every environment, so that a learner's loop is compiled only once."""

from typing import NamedTuple

from dialin.automata.rules import draw
from dialin.compiled import inline_rule
from dialin.ground.arrays import Floats, Ints
from dialin.randomness import Streams

REWARD, REGRET, BEST = range(3)


class World(NamedTuple):
    """An environment's situations, and one run through them in each row."""

    payouts: Floats  # (situations * options, outcomes)
    chances: Floats  # of each payout
    regrets: Floats  # (situations, options): the best mean reward less the option's
    switches: Floats  # (situations, situations), or empty where they come in turn
    situation: Ints  # (rows,)
    totals: Floats  # (rows, 3): REWARD, REGRET and the count of BEST choices so far
    streams: Streams  # (rows,)


@inline_rule
def respond(world: World, row: int, option: int) -> float:
    """Pay for an option and move on. The draws do not depend on it, so learners meet equal luck."""
    situation = world.situation[row]
    situations, options = world.regrets.shape
    case = situation * options + option
    reward = world.payouts[case, draw(world.chances, case, world.streams, row)]
    world.totals[row, REWARD] += reward
    world.totals[row, REGRET] += world.regrets[situation, option]
    world.totals[row, BEST] += world.regrets[situation, option] == 0
    if len(world.switches):
        world.situation[row] = draw(world.switches, situation, world.streams, row)
    else:
        world.situation[row] = situation + 1 if situation + 1 < situations else 0
    return float(reward)
