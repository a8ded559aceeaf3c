"""The Bellman backup, which reads only the rows of actions that could still be the best.

An action's worth rises by at most the discount times the greatest rise of any value. So each
action keeps a ceiling, and is passed over while that is below the worth of the best one. The
result is exactly that of a full backup.
"""

from typing import NamedTuple

import numpy as np

from dialin.compiled import rule
from dialin.ground.arrays import Floats, Ints
from dialin.mdp.chain import Chain, empty_chain, follow
from dialin.mdp.process import Process
from dialin.mdp.rows import Indices, expect, expect_sparse, prefetch
from dialin.mdp.stopping import ROUNDING

_BATCH = 128


class Greedy(NamedTuple):
    """The chain of the best actions against the values `seen`, and a ceiling for each row."""

    chain: Chain
    seen: Floats
    ceilings: Floats
    rivals: Indices
    means: Floats


def start_greedy(process: Process) -> Greedy:
    """Start from values of zero, against which an action is worth its reward."""
    states, rows = len(process.rewards), process.rewards.size
    chain = empty_chain(process)
    follow(process, chain, process.rewards.argmax(axis=1))
    scratch = np.empty(rows, np.uint32), np.empty(_BATCH)
    return Greedy(chain, np.zeros(states), process.rewards.flatten(), *scratch)


@rule
def back_up(process: Process, greedy: Greedy, values: Floats, result: Floats, policy: Ints) -> None:
    """Set result(s) = max over a of r(s, a) + g sum P(s' | s, a) values(s'), and its policy.

    Of actions that are equal but for rounding, the policy takes the first.
    """
    chain = greedy.chain
    rise, size = _see(greedy.seen, values)
    expect(chain.rows, chain.states, values, result)
    for state in range(len(values)):
        result[state] += chain.rewards[state]
        policy[state] = chain.policy[state]
    tie = ROUNDING * size
    count = _list_rivals(greedy, result, process.discount * rise + 2 * tie, tie)
    for first in range(0, count, _BATCH):
        rivals = greedy.rivals[first : min(first + _BATCH, count)]
        prefetch(process.rows, rivals, greedy.means)
        expect(process.rows, rivals, values, greedy.means)
        _challenge(process, greedy, rivals, result, policy, tie)
    follow(process, chain, policy)


@rule
def _challenge(
    process: Process, greedy: Greedy, rivals: Indices, result: Floats, policy: Ints, tie: float
) -> None:
    for index in range(len(rivals)):
        row = rivals[index]
        state = row // np.uint32(process.rewards.shape[1])
        action = row - state * np.uint32(process.rewards.shape[1])
        worth = process.rewards[state, action] + process.weights[row] * greedy.means[index]
        lead = worth - result[state]
        if lead > tie or (lead >= -tie and action < policy[state]):
            policy[state] = action
        greedy.ceilings[row], result[state] = worth, max(worth, result[state])


@rule
def _see(seen: Floats, values: Floats) -> tuple[float, float]:
    """Copy `values` to `seen`. Return the greatest rise, and the largest value in either."""
    rise, size = -np.inf, 0.0
    for state in range(len(values)):
        rise = max(rise, values[state] - seen[state])
        size = max(size, abs(values[state]), abs(seen[state]))
        seen[state] = values[state]
    return rise, size


@rule
def _list_rivals(greedy: Greedy, worths: Floats, rise: float, tie: float) -> int:
    """Raise the ceilings, and count out the rows that could match the worth of the chain's own."""
    actions, one = len(greedy.ceilings) // len(worths), np.uint64(1)
    count = row = np.uint64(0)
    for state in range(len(worths)):
        own, needed = row + np.uint64(greedy.chain.policy[state]), worths[state] - tie
        greedy.ceilings[own] = -np.inf
        for _ in range(actions):
            ceiling = greedy.ceilings[row] + rise
            greedy.ceilings[row], greedy.rivals[count] = ceiling, row
            count += np.uint64(ceiling >= needed)  # A branch here could not be predicted.
            row += one
        greedy.ceilings[own] = worths[state]
    return int(count)


@rule
def sweep_both_ways(process: Process, values: Floats, gain: float) -> None:
    """Back up a sparse model in place, with rewards less `gain`, so that news travels far."""
    states, actions = process.rewards.shape
    for step in range(2 * states):
        state = min(step, 2 * states - 1 - step)
        best = -np.inf
        for action in range(actions):
            reward = process.rewards[state, action]
            if reward > -np.inf:
                row = np.uint32(state * actions + action)
                mean = expect_sparse(process.rows, row, values)
                best = max(best, reward + process.weights[row] * mean)
        values[state] = best - gain
