"""The total reward of a task that ends, with no discount: a stochastic shortest path.

A task is over in a state from which it can go on for ever at no reward. Policy iteration starts
from a policy that is sure to get there, and changes an action only for a clear gain. It therefore
keeps to such policies, unless some cycle pays without end.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from dialin.compiled import kernel
from dialin.errors import InputError
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.mdp.evaluation import accumulate
from dialin.mdp.process import Process
from dialin.mdp.rows import Rows, compress, sparse_rows
from dialin.mdp.stopping import ROUNDING, ConvergenceError, Estimate

_REFINEMENTS = 50
_ADVICE = "give a discount below 1, or a horizon"


def total_reward(process: Process, limit: int | None) -> tuple[Estimate, Ints]:
    """Return the values and the policy. The bound is the largest gain left, times the steps."""
    rewards, chances = process.rewards, _matrix(process)
    (count, actions), states = rewards.shape, np.arange(len(rewards))
    into = chances.tocsc()
    idle = _idle_actions(rewards == 0, into.indptr.astype(np.int64), into.indices.astype(np.int64))
    over = np.asarray(idle.any(axis=1))
    policy = np.where(over, idle.argmax(axis=1), _shortest_way(chances, over, actions))
    values = np.zeros(count)
    for iteration in range(1, (limit or 100 + 10 * count) + 1):
        chain = chances[states * actions + policy]
        if np.isinf(distances := _distances(chain, over)).any():
            raise InputError(f"state {distances.argmax()} can earn without end; {_ADVICE}")
        chain.data *= np.repeat(~over, np.diff(chain.indptr))
        values = _evaluate(chain, np.where(over, 0, rewards[states, policy]), values)
        worths = rewards + (chances @ values).reshape(rewards.shape)
        rounding = ROUNDING * np.abs(values).max()
        residual = np.abs(worths[states, policy] - values)[~over].max(initial=0) + rounding
        steps = (
            _evaluate(chain, np.where(over, 0.0, 1.0), np.zeros(count), 1e-3).max(initial=1) * 1.01
        )
        gains = worths.max(axis=1) - values
        if not (better := gains > 2 * residual * steps).any():
            return Estimate(
                values, float((max(gains.max(), 0) + residual) * steps), iteration
            ), policy
        policy[better], over[better] = worths.argmax(axis=1)[better], False
    raise ConvergenceError(f"the policy was still improving after {iteration:,} iterations")


def _matrix(process: Process) -> Any:
    """Return the rows as a SciPy matrix, with those of forbidden actions empty."""
    rows = process.rows if len(process.rows.successors) else compress(process.rows)
    edges, allowed = np.append(rows.starts, rows.stops[-1]), process.rewards.ravel() > -np.inf
    entries = slice(edges[-1])
    lengths = np.diff(edges)
    with np.errstate(invalid="ignore"):
        scaled = rows.chances[entries] * np.repeat(process.weights, lengths)
    parts = np.where(np.repeat(allowed, lengths), scaled, 0), rows.successors[entries], edges
    matrix = sparse.csr_array(parts, (len(allowed), len(process.rewards)), copy=True)
    matrix.eliminate_zeros()
    return matrix


@kernel
def _idle_actions(free: Bools, starts: Ints, sources: Ints) -> Bools:
    """Keep the actions of no reward that are sure to lead to a state with another of them."""
    left = free.sum(axis=1)
    lost = [state for state in range(len(free)) if left[state] == 0]
    while lost:
        state = lost.pop()
        for row in sources[starts[state] : starts[state + 1]]:
            source, action = divmod(row, free.shape[1])
            if free[source, action]:
                free[source, action] = False
                left[source] -= 1
                if left[source] == 0:
                    lost.append(source)
    return free


def _distances(steps: Any, goals: Bools) -> Floats:
    """Return the fewest steps in which each state could reach a goal."""
    if not goals.any():
        return np.full(len(goals), np.inf)
    ends = np.flatnonzero(goals)
    return np.asarray(dijkstra(steps.T, indices=ends, unweighted=True, min_only=True))


def _shortest_way(chances: Any, over: Bools, actions: int) -> Ints:
    """Of the actions that may come nearer to the end, take the one that is nearest on average."""
    rows, successors = chances.nonzero()
    links = sparse.csr_array((np.ones(len(rows)), (rows // actions, successors)), (len(over),) * 2)
    if np.isinf(distances := _distances(links, over)).any():
        raise InputError(
            f"with a discount of 1 the task must end, in states that pay 0 for ever, and from "
            f"state {distances.argmax()} it cannot; {_ADVICE}"
        )
    nearer = np.zeros(chances.shape[0], bool)
    nearer[rows[distances[successors] < distances[rows // actions]]] = True
    remaining = np.where(nearer, chances @ distances, np.inf)
    return np.asarray(remaining.reshape(-1, actions).argmin(axis=1))


def _evaluate(chain: Any, rewards: Floats, guess: Floats, share: float = 0.0) -> Floats:
    """Solve v = r + P v, until the residual is this share of the rewards or stops falling."""
    rows: Rows = sparse_rows(chain)
    best, least = guess, np.inf
    for _ in range(_REFINEMENTS):
        changes = rewards + chain @ guess - guess
        if not (size := np.abs(changes).max()) < least:
            break
        best, least = guess, size
        enough = share * np.abs(rewards).max() + ROUNDING * np.abs(guess).max()
        if size <= enough:
            break
        guess = guess + accumulate(rows, changes, max(enough, 1e-12 * size))
    return best
