"""The closed-loop run of Nasir and Baig (2020), Fig. 5: every few steps the error jumps."""

from dataclasses import dataclass

import numpy as np

from dialin.errors import refusal
from dialin.ground.arrays import Floats, Ints
from dialin.ground.seeds import resolve_seed
from dialin.planning.models.error import ErrorModel
from dialin.planning.solving.measured_plan import MeasuredPlan
from dialin.validate import whole

MAX_STEPS = 10**6


@dataclass(frozen=True)
class Run:
    """The error and the setting at each step, and how each spell outside the band ended.

    `tries` holds the moves that each successful spell took.
    """

    errors: Floats
    settings: Floats
    tries: Ints
    failures: int


def run_with_jumps(
    plan: MeasuredPlan, *, steps: int = 100, every: int = 7, seed: int | None = None
) -> Run:
    """Follow a plan from the middle setting, drawing the error anew at every `every`-th step.

    After a failure the setting holds until the next jump. Leaving the grid is a failure too, and
    the last error on it stands until then.
    """
    model = plan.model
    if not isinstance(model, ErrorModel):
        raise refusal("the plan's model", model, "an ErrorModel")
    steps, every = whole("steps", steps, 1, MAX_STEPS), whole("every", every, plan.tries + 1)
    random = np.random.default_rng(resolve_seed(seed))
    state = np.ravel_multi_index(([0], [0], [model.settings.size // 2]), model.shape)
    visited, tries, failures, left, lost = [], [], 0, plan.tries, False
    for step in range(steps):
        if step % every == 0:
            condition, _, setting = np.unravel_index(state, model.shape)
            error = random.integers(model.errors.size)
            state, left = np.ravel_multi_index((condition, error, setting), model.shape), plan.tries
        visited.append(state[0])
        if lost := lost and step % every > 0:
            continue
        if model.in_band.flat[state[0]]:
            tries += [plan.tries - left] if left < plan.tries else []
            left = plan.tries
        following, chances, hits = model.successors(state, plan.policy[left].flat[state])
        drawn = chances[0].cumsum().searchsorted(random.random(), "right")
        if lost := bool(drawn == chances.size):
            failures += left > 0
            continue
        if not (hits[0, drawn] and model.in_band.flat[state[0]]):
            failures += left == 1 and not hits[0, drawn]
            left = max(left - 1, 0)
        state = following[:, drawn]
    path = model.name_states(*np.unravel_index(visited, model.shape))
    return Run(path["error"], path["setting"], np.array(tries, np.int64), int(failures))
