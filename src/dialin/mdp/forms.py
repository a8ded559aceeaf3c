"""The forms in which a process may come, each turned into the two that the solver reads."""

from typing import Any

import numpy as np

from dialin.errors import InputError, refusal
from dialin.ground.arrays import Floats, real_array


def from_toolbox(transitions: Any, rewards: Any) -> tuple[Any, Any]:
    """Return the arguments of `solve` for a model laid out as pymdptoolbox and MATLAB lay it out.

    Args:
        transitions: The action first: (A, S, S), or a matrix for each action, dense or sparse.
        rewards: (S, A), one for each state, or by next state and laid out as `transitions`.
    """
    transitions = _state_first("transitions", transitions)
    if _is_by_action(rewards) or _dense("rewards", rewards).ndim == 3:
        return transitions, _state_first("rewards", rewards)
    if (table := _dense("rewards", rewards)).shape[1:] not in ((), (1,)) or not table.ndim:
        return transitions, table
    actions = int(np.prod(transitions.shape[:-1])) // max(transitions.shape[-1], 1)
    return transitions, np.repeat(table.reshape(-1, 1), actions, axis=1)


def standard_form(transitions: Any, rewards: Any) -> tuple[Any, Floats]:
    """Return (S, A, S) or sparse (S * A, S) transitions, and the mean rewards as (S, A)."""
    by_action = _is_by_action(transitions), _is_by_action(rewards)
    transitions, rewards = _stacked("transitions", transitions), _stacked("rewards", rewards)
    if not is_sparse(transitions):
        transitions = real_array("transitions", transitions)
    if not is_sparse(rewards):
        rewards = real_array("rewards", rewards)
    for other, beside_list in zip((rewards, transitions), by_action, strict=True):
        if beside_list and other.ndim == 3 and other.shape[0] == other.shape[1] > 1:
            raise InputError(
                f"beside a matrix for each action, an array of shape {other.shape} may have the "
                "action or the state first; use from_toolbox, or give both in one layout"
            )
    states, size = (transitions.shape or [0])[-1], np.prod(transitions.shape)
    if rewards.ndim == 3 or (is_sparse(rewards) and np.prod(rewards.shape) == size > states):
        return transitions, _mean_rewards(transitions, rewards, states)
    return transitions, _dense("rewards", rewards)


def is_sparse(matrix: Any) -> bool:
    return hasattr(matrix, "tocsr")


def _dense(name: str, value: Any) -> Floats:
    return real_array(name, value.toarray() if is_sparse(value) else value)


def _is_by_action(value: Any) -> bool:
    """Whether it lists a matrix for each action. Only a sparse one says so beyond doubt."""
    listed = isinstance(value, list | tuple) or (
        isinstance(value, np.ndarray) and value.dtype == object and value.ndim == 1
    )
    return listed and any(map(is_sparse, value))


def _state_first(name: str, value: Any) -> Any:
    if _is_by_action(value):
        return _stacked(name, value)
    array = real_array(name, value)
    if array.ndim != 3 or array.shape[1] != array.shape[2]:
        raise refusal(f"the shape of {name}", array.shape, "(actions, states, states)")
    return array.transpose(1, 0, 2)


def _stacked(name: str, value: Any) -> Any:
    """Interleave a matrix for each action, so that row s * A + a is row s of matrix a."""
    if not _is_by_action(value):
        return value
    from scipy import sparse

    matrices = [sparse.csr_array(m if is_sparse(m) else real_array(name, m)) for m in value]
    states = matrices[0].shape[-1]
    if (shapes := {matrix.shape for matrix in matrices}) != {(states, states)}:
        raise refusal(f"the shapes of {name}", sorted(shapes), "all (states, states)")
    order = np.arange(len(matrices) * states).reshape(-1, states).T.ravel()
    return sparse.vstack(matrices, format="csr")[order]


def _mean_rewards(transitions: Any, rewards: Any, states: int) -> Floats:
    """Average over the next states that can follow: what the others would pay does not count."""
    from scipy import sparse

    rows = int(np.prod(transitions.shape[:-1]))
    if rewards.shape not in ((rows, states), (states, rows // max(states, 1), states)):
        shape = f"(states, actions), or by next state that of transitions, {transitions.shape}"
        raise refusal("the shape of rewards", rewards.shape, shape)
    chances = sparse.coo_array(transitions.reshape(rows, states), copy=True)
    chances.eliminate_zeros()
    flat = sparse.csr_array(rewards) if is_sparse(rewards) else rewards.reshape(rows, states)
    paid = real_array("rewards", flat[chances.row, chances.col])
    weights = np.bincount(chances.row, chances.data, rows)
    totals = np.bincount(chances.row, chances.data * paid, rows)
    # A row with no chances has only its rewards to say that the action is forbidden.
    barred = np.asarray((flat == -np.inf).sum(axis=1)) > 0
    means = np.divide(totals, weights, out=np.where(barred, -np.inf, 0), where=weights > 0)
    return np.asarray(means.reshape(states, -1))
