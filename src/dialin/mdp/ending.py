"""The total reward of a task that ends, with no discount: a stochastic shortest path.

A task is over in a state from which it can go on for ever at no reward. Policy iteration starts
from a policy that is sure to get there, and changes an action only for a clear gain. It therefore
keeps to such policies, unless some cycle pays without end.
"""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.sparse.linalg import splu

from dialin.compiled import kernel
from dialin.errors import InputError
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.mdp.evaluation import accumulate
from dialin.mdp.process import Process
from dialin.mdp.rows import Rows, compress, expect_sparse, sparse_rows
from dialin.mdp.stopping import ROUNDING, ConvergenceError, Estimate

_REFINEMENTS, _ROUNDING_SLACK = 50, 100
_ADVICE = "give a discount below 1, or a horizon"
# A first policy with longer runs is shortened, under a discount that keeps any run's length finite.
_LONG_RUN, _NEARLY_ONE = 1e4, 1 - 1e-8
_LEAST_PRECISION = 1e-3


def total_reward(process: Process, limit: int | None) -> tuple[Estimate, Ints]:
    """Return the values and the policy. The bound is the largest gain left, times the steps."""
    rewards, chances = process.rewards, _matrix(process)
    (count, actions), states = rewards.shape, np.arange(len(rewards))
    rows, into = sparse_rows(chances), sparse_rows(chances.tocsc())
    idle = _idle_actions(rewards == 0, into)
    over = np.asarray(idle.any(axis=1))
    policy = np.where(over, idle.argmax(axis=1), _shortest_way(chances, over, actions))
    policy = _hastened(chances, into, policy, over)
    values = np.zeros(count)
    for iteration in range(1, (limit or 100 + 10 * count) + 1):
        chain = _chain(chances, policy, over)
        if np.isinf(distances := _distances(chain, over)).any():
            raise InputError(f"state {distances.argmax()} can earn without end; {_ADVICE}")
        steps = _longest_run(chain, over)
        values = _evaluate(chain, np.where(over, 0, rewards[states, policy]), values)
        worths = rewards + (chances @ values).reshape(rewards.shape)
        size = np.abs(values).max()
        residual = np.abs(worths[states, policy] - values)[~over].max(initial=0) + ROUNDING * size
        gain = max((worths.max(axis=1) - values).max(), 0)
        if not _improve(rows, into, rewards, values, policy, over, 2 * residual * steps):
            if (bound := float((gain + residual) * steps)) > _LEAST_PRECISION * size:
                raise _too_long()
            return Estimate(values, bound, iteration), policy
    raise ConvergenceError(f"the policy was still improving after {iteration:,} iterations")


def _too_long() -> ConvergenceError:
    return ConvergenceError(f"the task takes too many steps for its total to be found; {_ADVICE}")


def _chain(chances: Any, policy: Ints, over: Bools) -> Any:
    """Return a policy's rows, with zeros where the task is over."""
    chain = chances[np.arange(len(policy)) * (chances.shape[0] // len(policy)) + policy]
    chain.data *= np.repeat(~over, np.diff(chain.indptr))
    return chain


def _longest_run(chain: Any, over: Bools) -> float:
    """Bound the mean steps to the end: by n / d, for any n >= 0 with n - P n >= d > 0."""
    steps = _evaluate(chain, np.where(over, 0.0, 1.0), np.zeros(len(over)), 1e-3).clip(0)
    descent = (steps - chain @ steps)[~over].min(initial=1) - ROUNDING * steps.max()
    if not descent > 0:
        raise _too_long()
    return float(steps.max(initial=1) / descent)


def _hastened(chances: Any, into: Rows, policy: Ints, over: Bools) -> Ints:
    """The fewest steps may lead against a drift, on runs too long for any linear solve."""
    fading, quicker, values = _NEARLY_ONE * chances, policy.copy(), np.zeros(len(over))
    allowed = (np.diff(chances.indptr) > 0).reshape(len(over), -1)
    rewards = np.where(allowed, -1.0, -np.inf)
    for _ in range(_REFINEMENTS):
        values = _evaluate(_chain(fading, quicker, over), np.where(over, 0, -1.0), values, 1e-3)
        short = values.min() > -_LONG_RUN
        if short or not _improve(sparse_rows(fading), into, rewards, values, quicker, over, 0.01):
            break
    return (
        quicker if np.isfinite(_distances(_chain(chances, quicker, over), over)).all() else policy
    )


@kernel
def _improve(
    rows: Rows, into: Rows, rewards: Floats, values: Floats, policy: Ints, over: Bools, least: float
) -> bool:
    """Take each gain above `least` in place, once a state. Return whether there was any.

    The states before one that gains are looked at again, so news crosses a maze in one round.
    """
    count, actions = rewards.shape
    queue, closed, improved = list(range(count)), np.ones(count, np.bool_), False
    head = 0
    while head < len(queue):
        state, head = queue[head], head + 1
        best, needed = -1, values[state] + least
        for action in range(actions):
            later = expect_sparse(rows, np.uint32(state * actions + action), values)
            if rewards[state, action] + later > needed:
                best, needed = action, rewards[state, action] + later
        closed[state] = best >= 0
        if best >= 0:
            values[state], policy[state], over[state], improved = needed, best, False, True
            for entry in range(into.starts[state], into.stops[state]):
                source = np.int64(into.successors[entry]) // actions
                if not closed[source]:
                    closed[source] = True
                    queue.append(source)
    return improved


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
def _idle_actions(free: Bools, into: Rows) -> Bools:
    """Keep the actions of no reward that are sure to lead to a state with another of them."""
    left = free.sum(axis=1)
    lost = [state for state in range(len(free)) if left[state] == 0]
    while lost:
        state = lost.pop()
        for row in into.successors[into.starts[state] : into.stops[state]]:
            source, action = divmod(np.int64(row), free.shape[1])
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
    """Solve v = r + P v, until the residual is this share of the rewards or is all rounding.

    Iteration stalls on wide meshes that mix slowly, and those are what a sparse LU suits.
    """
    rows, least = sparse_rows(chain), np.inf
    for _ in range(_REFINEMENTS):
        changes = rewards + chain @ guess - guess
        size = np.abs(changes).max()
        enough = share * np.abs(rewards).max() + ROUNDING * np.abs(guess).max()
        stalled = not size < least / 2
        if size <= enough * (_ROUNDING_SLACK if stalled and not share else 1):
            return guess
        if stalled:
            break
        guess, least = guess + accumulate(rows, changes, max(enough, 1e-12 * size)), size
    try:
        return np.asarray(splu(sparse.csc_array(sparse.eye(len(guess)) - chain)).solve(rewards))
    except RuntimeError:  # It is singular but for what rounding has lost.
        raise _too_long() from None
