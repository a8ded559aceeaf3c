"""The loops around the backup: to a fixed point, or backward from a horizon."""

import numpy as np
from numpy.typing import ArrayLike

from dialin.compiled import rule
from dialin.errors import refusal
from dialin.ground.arrays import Floats, Ints, real_array
from dialin.mdp.bellman import back_up, start_greedy
from dialin.mdp.improvement import PolicyEvaluation
from dialin.mdp.memory import require_memory
from dialin.mdp.process import MAX_REWARD, Process
from dialin.mdp.stopping import ROUNDING, Estimate, compare_values, iterate_values

DEFAULT_ERROR = 1e-6
_compare = rule(compare_values)


def iterate(
    process: Process, method: str, error: float | None, limit: int | None
) -> tuple[Estimate, Ints]:
    """Return the values of an endless process, and its policy."""
    greedy = start_greedy(process)
    policy = np.empty_like(greedy.chain.policy)

    def backup(values: Floats) -> Floats:
        result = np.empty_like(values)
        back_up(process, greedy, values, result, policy)
        return result

    # The best reward of each state sets the scale: a huge penalty that is never paid does not.
    start = greedy.chain.rewards.copy()
    largest = _compare(start, start)[2]
    error = error or DEFAULT_ERROR * min(1.0, largest or 1.0)
    accelerate = None
    if method != "value_iteration":
        accelerate = PolicyEvaluation(
            process, greedy.chain, error, partial=method != "policy_iteration"
        )
        start = accelerate(start, largest)
    estimate = iterate_values(
        backup,
        start,
        discount=process.discount,
        error=error,
        largest_reward=largest,
        max_iterations=limit,
        accelerate=accelerate,
        compare=_compare,
    )
    return estimate, policy


def induct(process: Process, steps: int, terminal: ArrayLike | None) -> tuple[Estimate, Ints]:
    """Return the values and the policy at each of so many steps."""
    states = len(process.rewards)
    what = f"a horizon of {steps:,} steps over {states:,} states"
    require_memory(what, 2 * steps * states, "use a shorter horizon, or a discount alone")
    values, policy = np.empty((steps + 1, states)), np.empty((steps, states), np.int64)
    values[steps] = 0 if terminal is None else _read_terminal(terminal, states)
    greedy = start_greedy(process)
    for step in reversed(range(steps)):
        back_up(process, greedy, values[step + 1], values[step], policy[step])
    bound = steps * ROUNDING * max(float(values.max()), -float(values.min()))
    return Estimate(values, bound, steps), policy


def _read_terminal(terminal: ArrayLike, states: int) -> Floats:
    values = real_array("terminal", terminal)
    if values.shape != (states,) or not (np.abs(values) <= MAX_REWARD).all():
        raise refusal("terminal", terminal, f"{states} finite numbers, one for each state")
    return values
