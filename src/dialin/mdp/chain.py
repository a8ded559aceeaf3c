"""The rows that a policy uses, copied side by side, since they are read many times over."""

from typing import NamedTuple

import numpy as np

from dialin.compiled import rule
from dialin.ground.arrays import Floats, Ints
from dialin.mdp.process import Process
from dialin.mdp.rows import Indices, Rows, expect

# Sweeps go on while each few of them cut the change to this share.
_SWEEPS, _WORTHWHILE = 4, 0.6


class Chain(NamedTuple):
    """What `policy` makes of a process: g P in `rows`, and r. `states` counts from 0.

    Each state has room for its longest row, so a new action disturbs no other state.
    """

    rows: Rows
    rewards: Floats
    policy: Ints
    states: Indices


def empty_chain(process: Process) -> Chain:
    states = len(process.rewards)
    starts, stops = np.empty(states, np.uint32), np.empty(states, np.uint32)
    policy = np.empty(states, np.int64)
    policy.fill(-1)
    room = _make_room(process, starts)
    successors = np.empty(room if len(process.rows.successors) else 0, np.uint32)
    rows = Rows(np.empty(room), successors, starts, stops)
    return Chain(rows, np.empty(states), policy, np.arange(states, dtype=np.uint32))


@rule
def _make_room(process: Process, starts: Indices) -> int:
    room, actions = 0, process.rewards.shape[1]
    for state in range(len(starts)):
        longest = 0
        for row in range(state * actions, (state + 1) * actions):
            longest = max(longest, np.int64(process.rows.stops[row]) - process.rows.starts[row])
        starts[state] = room
        room += longest
    return room


@rule
def follow(process: Process, chain: Chain, policy: Ints) -> None:
    """Copy in the rows of the states where `policy` differs from the chain's."""
    source, target = process.rows, chain.rows
    for state in range(len(policy)):
        action = policy[state]
        if action == chain.policy[state]:
            continue
        row = state * process.rewards.shape[1] + action
        place, weight = np.uint64(target.starts[state]), process.weights[row]
        for entry in range(source.starts[row], source.stops[row]):
            target.chances[place] = weight * source.chances[entry]
            if len(source.successors):
                target.successors[place] = source.successors[entry]
            place += np.uint64(1)
        target.stops[state] = place
        chain.policy[state], chain.rewards[state] = action, process.rewards[state, action]


@rule
def relax(chain: Chain, values: Floats, changes: Floats, tolerance: float) -> bool:
    """Repeat v <- r + g P v until the changes are within `tolerance` of their midrange.

    Adding a constant to all values changes no decision, so values are found only up to one. That
    takes few sweeps if the chain mixes fast, whatever the discount. If it does not, return False,
    with what the next sweep would add in `changes`.
    """
    sweeps, earlier = 0, np.inf
    while True:
        expect(chain.rows, chain.states, values, changes)
        least, greatest = np.inf, -np.inf
        for state in range(len(values)):
            changes[state] += chain.rewards[state] - values[state]
            least, greatest = min(least, changes[state]), max(greatest, changes[state])
        spread = (greatest - least) / 2
        if sweeps % _SWEEPS == 0:
            if spread > max(tolerance, _WORTHWHILE * earlier):
                return False
            earlier = spread
        for state in range(len(values)):
            values[state] += changes[state] - (greatest + least) / 2
        if spread <= tolerance:
            centre(values)
            return True
        sweeps += 1


@rule
def centre(values: Floats) -> None:
    """Values near zero lose the least to rounding, which the bound magnifies by 1 / (1 - g)."""
    total = 0.0
    for value in values:
        total += value
    for state in range(len(values)):
        values[state] -= total / len(values)
