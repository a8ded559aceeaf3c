"""The two bandit algorithms that automata are usually compared with."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dialin.automata.automaton import Automaton, setting
from dialin.automata.estimates import Estimates, no_estimates, record
from dialin.automata.rules import binary, choose, learn
from dialin.compiled import rule
from dialin.ground.arrays import Floats
from dialin.randomness import Streams, normal, uniform
from dialin.validate import positive


class Posterior(NamedTuple):
    counts: Floats  # (rows, options, 2): penalties and rewards


class Optimism(NamedTuple):
    estimates: Estimates
    exploration: float


@rule
def _gamma(shape: float, streams: Streams, stream: int) -> float:
    """Draw from a gamma distribution of shape 1 or more, by Marsaglia and Tsang's method."""
    centre = shape - 1 / 3
    while True:
        deviate = normal(streams, stream)
        root = 1 + deviate / math.sqrt(9 * centre)
        if root > 0:
            cube = root * root * root
            bound = deviate * deviate / 2 + centre * (1 - cube + math.log(cube))
            if math.log(1 - uniform(streams, stream)) < bound:
                return centre * cube


@choose.register(Posterior)
def _choose_sampled(state: Posterior, row: int, step: int, streams: Streams, stream: int) -> int:
    best, best_odds = 0, 0.0
    for option in range(state.counts.shape[1]):
        odds = _gamma(1 + state.counts[row, option, 1], streams, stream)
        odds /= _gamma(1 + state.counts[row, option, 0], streams, stream)
        if odds > best_odds:
            best, best_odds = option, odds
    return best


@learn.register(Posterior)
def _learn_counts(
    state: Posterior, row: int, step: int, option: int, reward: float, streams: Streams, stream: int
) -> None:
    state.counts[row, option, int(binary(reward, streams, stream))] += 1


@choose.register(Optimism)
def _choose_bound(state: Optimism, row: int, step: int, streams: Streams, stream: int) -> int:
    tries, means = state.estimates
    total = 0.0
    for option in range(tries.shape[1]):
        if tries[row, option] == 0:
            return option
        total += tries[row, option]
    best, best_bound, width = 0, -1.0, state.exploration * math.log(total)
    for option in range(tries.shape[1]):
        bound = means[row, option] + math.sqrt(width / tries[row, option])
        if bound > best_bound:
            best, best_bound = option, bound
    return best


@learn.register(Optimism)
def _learn_means(
    state: Optimism, row: int, step: int, option: int, reward: float, streams: Streams, stream: int
) -> None:
    record(state.estimates, row, option, reward)


class ThompsonSampling(Automaton):
    """Play the option with the highest draw from Beta(1 + rewards, 1 + penalties) (Thompson, 1933).

    `probabilities` integrates over a grid, and is good to about 0.002.
    """

    kind = "thompson_sampling"

    def start(self, rows: int, options: int) -> Posterior:
        return Posterior(np.zeros((rows, options, 2)))

    def chances(self, state: Posterior, step: int) -> Floats:
        return np.array([_chances_of_best(1 + counts) for counts in state.counts])


def _chances_of_best(shapes: Floats) -> Floats:
    from scipy.special import betainc, betaincinv

    penalties, rewards = shapes[:, :1], shapes[:, 1:]
    # The highest draw lies above the highest low quantile, and below the highest high one.
    low, high = betaincinv(rewards, penalties, [1e-9, 1 - 1e-9]).max(axis=0)
    below = betainc(rewards, penalties, np.linspace(low, high, 500))
    middles = np.maximum((below[:, 1:] + below[:, :-1]) / 2, 1e-300)
    weights: Floats = (np.diff(below) * middles.prod(axis=0) / middles).sum(axis=1)
    return weights / float(weights.sum())


@dataclass(eq=False, kw_only=True)
class UCB(Automaton):
    """Try each option once, then play the highest mean + sqrt(exploration * ln(steps) / tries).

    The default is UCB1 of Auer, Cesa-Bianchi and Fischer (2002).
    """

    kind = "ucb"
    exploration: float = setting(2.0, positive)

    def start(self, rows: int, options: int) -> Optimism:
        return Optimism(no_estimates(rows, options), self.exploration)

    def chances(self, state: Optimism, step: int) -> Floats:
        rows, options = state.estimates.tries.shape
        picks = [choose(state, row, step, self._streams, 0) for row in range(rows)]
        return np.equal.outer(picks, np.arange(options)).astype(np.float64)
