"""`solve`: check the arguments, and run one of the four methods."""

from dataclasses import dataclass
from functools import partial
from typing import Any

from numpy.typing import ArrayLike

from dialin.errors import InputError
from dialin.ground.arrays import Floats, Ints
from dialin.mdp.stopping import ConvergenceError
from dialin.validate import between, one_of, positive, whole

METHODS = ("modified_policy_iteration", "policy_iteration", "value_iteration", "backward_induction")


@dataclass(frozen=True, eq=False)
class Solution:
    """The best action in each state, and values that are all within `error_bound` of the optimum.

    With a horizon, row t of each is for step t, and `values` ends with the terminal values.
    """

    values: Floats
    policy: Ints
    error_bound: float
    iterations: int
    method: str


def solve(
    transitions: Any,
    rewards: Any,
    *,
    discount: float | None = None,
    horizon: int | None = None,
    terminal: ArrayLike | None = None,
    method: str | None = None,
    error: float | None = None,
    max_iterations: int | None = None,
) -> Solution:
    """Maximise the expected sum of rewards: V(s) = max over a of r(s, a) + g E[V(s') | s, a].

    Args:
        transitions: Dense (S, A, S); SciPy sparse (S * A, S), with row s * A + a; or a list with
            a sparse (S, S) for each action. For dense (A, S, S), use `from_toolbox`.
        rewards: (S, A), or by next state in any form of `transitions`. -inf forbids an action.
        discount: g. It may be 1 for a task that ends, and with a horizon it is 1 by default.
        horizon: The number of steps; without it there is no end.
        terminal: The value of ending the horizon in each state; 0 by default.
        method: One of `METHODS`; by default the first, or the last with a horizon.
        error: How far any value may be from the optimum. By default 1e-6, less in proportion
            where rewards are smaller than 1, and more only where rounding allows no better.
        max_iterations: The most backups to make; by default `iteration_bound`.

    Raises:
        ConvergenceError: `error` could not be reached.
    """
    # Late, so that the planner can share this package's stopping rule without loading Numba.
    from dialin.mdp.methods import induct, iterate
    from dialin.mdp.process import read_process

    error = None if error is None else positive("error", error)
    limit = None if max_iterations is None else whole("max_iterations", max_iterations, 1)
    if discount is None and horizon is None:
        raise InputError("give a discount below 1, a horizon, or discount=1 for a task that ends")
    discount = 1.0 if discount is None else between("discount", discount, 0, 1)
    if horizon is not None:
        method = one_of("method, with a horizon,", method or METHODS[-1], METHODS[-1:])
        steps = whole("horizon", horizon, 1)
        run = partial(induct, steps=steps, terminal=terminal)
    elif terminal is not None:
        raise InputError("terminal values need a horizon")
    elif discount == 1:
        from dialin.mdp.ending import total_reward

        method = one_of("method, with a discount of 1,", method or METHODS[1], METHODS[1:2])
        run = partial(total_reward, limit=limit)
    else:
        method = one_of("method, without a horizon,", method or METHODS[0], METHODS[:-1])
        run = partial(iterate, method=method, error=error, limit=limit)
    (values, bound, iterations), policy = run(read_process(transitions, rewards, discount))
    if error is not None and bound > error:
        raise ConvergenceError(
            f"rounding leaves these values known only to within {bound:.2g}, "
            f"not error={error:g}; allow a larger error"
        )
    return Solution(values, policy, bound, iterations, method)
