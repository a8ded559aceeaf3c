"""Pursuit automata, which move toward the option that looks best, whichever was played."""

from dataclasses import dataclass
from typing import NamedTuple

from dialin.automata.automaton import setting
from dialin.automata.checking import count
from dialin.automata.estimates import Estimates, no_estimates, record
from dialin.automata.rules import binary, choose, learn
from dialin.automata.stochastic import (
    Stochastic,
    choose_by_chance,
    even_chances,
    shift,
    shift_by_notch,
)
from dialin.ground.arrays import Floats
from dialin.randomness import Streams
from dialin.validate import fraction


class Pursuing(NamedTuple):
    probabilities: Floats  # (rows, options)
    estimates: Estimates
    warm_up: int
    rate: float
    notched: bool


choose.register(Pursuing)(choose_by_chance)


@learn.register(Pursuing)
def _learn(
    state: Pursuing, row: int, step: int, option: int, reward: float, streams: Streams, stream: int
) -> None:
    tries, means = state.estimates
    record(state.estimates, row, option, reward)
    best = option  # A tie goes to the option played, so that none is favoured by its position.
    for other in range(means.shape[1]):
        if tries[row, other] < state.warm_up:
            return
        if means[row, other] > means[row, best]:
            best = other
    if not state.notched:
        shift(state.probabilities, row, best, state.rate, 0.0)
    elif binary(reward, streams, stream):
        shift_by_notch(state.probabilities, row, best, state.rate)


@dataclass(eq=False, kw_only=True)
class Pursuit(Stochastic):
    """Continuous pursuit: each step, p <- p + rate * (e_best - p) (Thathachar and Sastry, 1986).

    The best option is the one with the highest mean reward so far. Nothing moves until every
    option has been tried `warm_up` times.
    """

    kind = "pursuit"
    rate: float = setting(0.01, fraction)
    warm_up: int = setting(10, count)

    def start(self, rows: int, options: int) -> Pursuing:
        estimates = no_estimates(rows, options)
        return Pursuing(even_chances(rows, options), estimates, self.warm_up, self.rate, False)


@dataclass(eq=False, kw_only=True)
class DiscretisedPursuit(Stochastic):
    """Pursuit in equal notches, and only on a reward (Oommen and Lanctot, 1990).

    Every option but the best so far has p <- max(p - 1 / (options * resolution), 0), and the best
    takes the rest.
    """

    kind = "discretised_pursuit"
    resolution: int = setting(50, count)
    warm_up: int = setting(10, count)

    def start(self, rows: int, options: int) -> Pursuing:
        estimates, notch = no_estimates(rows, options), 1 / (options * self.resolution)
        return Pursuing(even_chances(rows, options), estimates, self.warm_up, notch, True)
