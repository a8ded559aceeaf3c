"""Solve a measured model backward from its deadline.

Results have one layer for each number of tries left, on the axes (condition, error, setting).
"""

import math
from collections import deque

import numpy as np

from dialin.ground.arrays import Floats, Ints
from dialin.mdp.stopping import iterate_values, iteration_bound
from dialin.planning.models.limits import require_room
from dialin.planning.models.measured import MeasuredModel
from dialin.planning.solving.objectives import (
    Goal,
    cheapest,
    first_best,
    first_marked,
    impatience,
    likeliest,
)

MAX_SWEEPS = 10_000
_ACCELERATED_SWEEPS = 100
_REMEMBERED_SWEEPS = 8


def require_plannable(model: MeasuredModel, tries: int) -> None:
    states, actions = math.prod(model.shape), model.targets.shape[1]
    shape = " x ".join(f"{size:,}" for size in (*model.shape, tries + 1) if size > 1)
    require_room(
        f"a plan over {shape} states and {actions:,} moves",
        numbers=states * (3 * tries + 7 * actions),
        operations=4 * tries * states * actions * (model.outcomes + len(model.conditions)),
    )


def best_chances(model: MeasuredModel, tries: int) -> tuple[Ints, Floats]:
    """Return the policy likeliest to reach the band, the cheapest among equals, and its chances.

    chance[t](s) = max over a of E[1 if s' is in the band, else chance[t - 1](s')].
    """
    policy, chances = _layers(model, tries)
    efforts = _Efforts(model, policy)
    for left in range(1, tries + 1):
        options = model.look_ahead(1.0, chances[None, left - 1])[:, 0]
        best = likeliest(options)
        policy[left] = first_marked(best)
        chances[left] = _chosen(options, policy[left])
        # With no chance at all, the first action, holding, is the cheapest too.
        if np.count_nonzero(best & (chances[left] > 0)) > np.count_nonzero(chances[left]):
            policy[left] = cheapest(best, efforts.of_each_action(left))
        del options  # So that the next take its memory: fresh pages cost as much as filling them.
    return policy, chances


class _Efforts:
    """The expected cost of a policy as it is filled in, worked out only as far as a tie needs."""

    def __init__(self, model: MeasuredModel, policy: Ints) -> None:
        self._model, self._policy, self._left = model, policy, 0
        self._costs, self._trifle = model.costs.T[:, None, None], impatience(model)
        self._options = np.zeros((1, *model.shape))

    def of_each_action(self, left: int) -> Floats:
        while self._left < left:
            ahead = _chosen(self._options, self._policy[self._left])
            # A hit is credited with the tries it spares: a charge on misses would favour giving up.
            credit = -self._trifle * self._left
            self._options = self._model.look_ahead(credit, ahead[None])[:, 0] + self._costs
            self._left += 1
        return self._options


def chances_under(model: MeasuredModel, policy: Ints) -> Floats:
    """Return the chances of reaching the band under any policy."""
    chances = np.zeros(policy.shape)
    for left in range(1, len(policy)):
        chances[left] = _chosen(model.look_ahead(1.0, chances[None, left - 1]), policy[left])
    return chances


def best_discounted(model: MeasuredModel, goal: Goal) -> tuple[Ints, Floats]:
    """Return the policy best for the paper's reward, and each state's value less its own reward.

    The count of tries only rises until the band resets it, so one backward sweep gives every value
    from those in the band. Value iteration therefore runs on the band alone, and its first guess,
    that the band can be held for free, is often right already.
    """
    policy, values = _layers(model, goal.tries)
    costs = model.costs.T[:, None, None]
    band = np.broadcast_to(model.in_band.any(axis=0), model.shape)

    def sweep(in_band: Floats) -> Floats:
        on_hit = np.ones((1, *model.shape))
        on_hit[0, band] += in_band[:-1]
        for left in range(1, goal.tries + 1):
            on_miss = values[None, left - 1] + goal.miss_reward(left - 1)
            options = model.look_ahead(goal.discount * on_hit, goal.discount * on_miss)[:, 0]
            options -= costs
            policy[left], values[left] = first_best(options), options.max(axis=0)
        # Failure, worth 0, comes last: the error bound needs every state that can be reached.
        return np.append(values[-1, band], 0)

    most = goal.discount / (1 - goal.discount)
    held = np.append(np.full(band.sum(), most), 0)
    sure = iteration_bound(1 + 2 * most, goal.discount, goal.accuracy)
    iterate_values(
        sweep,
        held,
        discount=goal.discount,
        error=goal.accuracy,
        largest_reward=1,
        max_iterations=min(_ACCELERATED_SWEEPS + sure + 1, MAX_SWEEPS),
        accelerate=_Anderson(held, most),
    )
    return policy, values


class _Anderson:
    """Guess the fixed point from the last few sweeps. That may fail, so it stops in time."""

    def __init__(self, start: Floats, most: float) -> None:
        self._guess: Floats = start
        self._most, self._sweeps = most, 0
        self._results: deque[Floats] = deque(maxlen=_REMEMBERED_SWEEPS)
        self._changes: deque[Floats] = deque(maxlen=_REMEMBERED_SWEEPS)

    def __call__(self, result: Floats, _: float) -> Floats:
        self._sweeps += 1
        if self._sweeps > _ACCELERATED_SWEEPS:
            return result
        self._results.append(result)
        self._changes.append(result - self._guess)
        weights = np.linalg.lstsq(np.diff(self._changes, axis=0).T, self._changes[-1])[0]
        guess = result - weights @ np.diff(self._results, axis=0)
        self._guess = np.asarray(np.clip(guess, 0, self._most))
        return self._guess


def _layers(model: MeasuredModel, tries: int) -> tuple[Ints, Floats]:
    shape = (tries + 1, *model.shape)
    # Actions only serve as indices, so the narrowest type that holds them will do.
    return np.zeros(shape, np.min_scalar_type(-model.targets.shape[1])), np.zeros(shape)


def _chosen(options: Floats, actions: Ints) -> Floats:
    """Pick each state's own action from options on the axes (action, state...)."""
    states = np.arange(actions.size).reshape(actions.shape)
    return options.take(actions * np.int64(actions.size) + states)
