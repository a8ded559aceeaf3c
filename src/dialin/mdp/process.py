"""Check a user's arrays, and hold them in the form that the solver reads."""

from typing import Any, NamedTuple

import numpy as np

from dialin.compiled import rule, vector_rule
from dialin.errors import InputError, LimitError, refusal
from dialin.ground.arrays import Floats
from dialin.ground.chances import SUM_TOLERANCE, bad_chances
from dialin.mdp.forms import is_sparse, standard_form
from dialin.mdp.rows import MAX_ENTRIES, Rows, compress, dense_rows, sparse_rows

MAX_REWARD = 1e150
# Below this share of entries above zero, a dense model is quicker as a sparse one.
_SPARSE_SHARE = 0.1


class Process(NamedTuple):
    """Row s * A + a belongs to action a in state s.

    A row's weight is the discount over the row's sum, which undoes rounding without a copy.
    """

    rows: Rows
    weights: Floats
    rewards: Floats
    discount: float


def read_process(transitions: Any, rewards: Any, discount: float) -> Process:
    transitions, table = standard_form(transitions, rewards)
    if table.ndim != 2 or table.size == 0:
        raise refusal("the shape of rewards", table.shape, "(states, actions), neither of them 0")
    if (state := _first_bad_state(table)) >= 0:
        raise _bad_rewards(table, state)
    rows = _read_rows(transitions, *table.shape)
    process = Process(rows, np.empty(table.size), table, discount)
    row, filled = _weigh_rows(process)
    if row >= 0:
        raise _bad_row(process, row)
    if len(rows.successors) == 0 and filled < _SPARSE_SHARE * len(rows.chances):
        return process._replace(rows=compress(rows))
    return process


def _read_rows(matrix: Any, states: int, actions: int) -> Rows:
    if matrix.size > MAX_ENTRIES:
        raise LimitError(
            f"transitions must hold at most {MAX_ENTRIES:,} entries; got {matrix.size:,}"
        )
    shape = (states * actions, states) if is_sparse(matrix) else (states, actions, states)
    if matrix.shape != shape:
        layout = "(states * actions, states)" if is_sparse(matrix) else "(states, actions, states)"
        hint = " (from_toolbox takes the action first)" * (
            matrix.shape == (actions, states, states)
        )
        raise refusal("the shape of transitions", matrix.shape, f"{layout}, here {shape}{hint}")
    if not is_sparse(matrix):
        return dense_rows(matrix)
    if matrix.dtype.kind == "c":
        raise refusal("the dtype of transitions", matrix.dtype.name, "real")
    rows = sparse_rows(matrix.tocsr())
    if rows.successors.max(initial=0) >= states or rows.stops.max() > len(rows.chances):
        raise InputError("transitions is a damaged sparse matrix: an index is out of range")
    return rows


@rule
def _first_bad_state(rewards: Floats) -> int:
    for state in range(len(rewards)):
        allowed = 0
        for action in range(rewards.shape[1]):
            if abs(rewards[state, action]) <= MAX_REWARD:
                allowed += 1
            elif rewards[state, action] != -np.inf:
                return state
        if allowed == 0:
            return state
    return -1


def _bad_rewards(rewards: Floats, state: int) -> InputError:
    for action, reward in enumerate(rewards[state].tolist()):
        if not (abs(reward) <= MAX_REWARD or reward == -np.inf):
            allowed = f"a number within ±{MAX_REWARD:g}, or -inf to forbid the action"
            return refusal(f"rewards[{state}, {action}]", reward, allowed)
    return InputError(f"rewards forbid every action in state {state}; allow at least one")


@vector_rule
def _weigh_rows(process: Process) -> tuple[int, int]:
    """Fill in the weights. Return the first bad row or -1, and how many entries are not zero."""
    chances, _, starts, stops = process.rows
    states, actions = process.rewards.shape
    filled = 0
    for state in range(states):
        for action in range(actions):
            row = np.uint64(state * actions + action)
            total, negatives = 0.0, 0.0
            for entry in range(starts[row], stops[row]):
                total += chances[entry]
                negatives += abs(chances[entry]) - chances[entry]
                filled += chances[entry] != 0
            sound = abs(total - 1) <= SUM_TOLERANCE and negatives <= 1e-14
            if not sound and process.rewards[state, action] > -np.inf:
                return state * actions + action, filled
            process.weights[row] = process.discount / total
    return -1, filled


def _bad_row(process: Process, row: int) -> InputError:
    state, action = divmod(row, process.rewards.shape[1])
    chances = process.rows.chances[process.rows.starts[row] : process.rows.stops[row]]
    name = f"transitions from state {state} under action {action} (row {row})"
    hint = "" if chances.any() else "; to forbid the action, give it a reward of -inf"
    return InputError(f"{bad_chances(name, chances)}{hint}")
