"""A plan for a model whose error is measured: one move and one chance for every state."""

import math
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, Unpack

import numpy as np

from dialin.errors import InputError
from dialin.ground.arrays import Floats, Ints
from dialin.ground.keywords import call_with
from dialin.planning.models.error import ErrorModel
from dialin.planning.models.limits import require_room
from dialin.planning.models.measured import MeasuredModel
from dialin.planning.solving.answers import Outlook, Plan, Start
from dialin.planning.solving.induction import (
    best_chances,
    best_discounted,
    chances_under,
    require_plannable,
)
from dialin.planning.solving.locks import Lock, find_locks
from dialin.planning.solving.objectives import Goal, first_best, likeliest
from dialin.planning.solving.unrounded import follow_unrounded

if TYPE_CHECKING:
    from scipy.sparse import csr_array

State = tuple[int, int, int]


class _FirstTry(NamedTuple):
    model: MeasuredModel
    action: int
    chance: float


class MeasuredPlan(Plan[MeasuredModel]):
    """`policy[tries_left]` holds the actions, on the axes (condition, error, setting)."""

    def __init__(self, model: MeasuredModel, goal: Goal) -> None:
        super().__init__(model, goal)
        if goal.memory != Goal.memory:
            raise InputError("memory is for a model with a hidden offset; this one needs none")
        require_plannable(model, goal.tries)
        if goal.objective == "chance":
            self.policy, self._values = best_chances(model, goal.tries)
        else:
            self.policy, self._values = best_discounted(model, goal)

    @cached_property
    def chances(self) -> Floats:
        """The chance of reaching the band, on the axes of `policy`.

        On a coarse grid it is NaN, since only `chance` can work it out.
        """
        return self._grid_chances * np.nan if self.model.is_coarse else self._grid_chances

    @cached_property
    def _grid_chances(self) -> Floats:
        return np.where(self.model.in_band, 1, np.minimum(self._chances_after_a_miss, 1))

    @cached_property
    def _chances_after_a_miss(self) -> Floats:
        by_chance = self.goal.objective == "chance"
        return self._values if by_chance else chances_under(self.model, self.policy)

    @property
    def moves(self) -> Floats:
        """The best moves, on the axes of `policy`."""
        return np.asarray(self.model.sizes[np.arange(self.model.settings.size), self.policy])

    def chance(self, **start: Unpack[Start]) -> float:
        left, state = self._locate(start)
        return (self._unrounded(left, state, start) or self._first_try(left, state, start)).chance

    def value(self, **start: Unpack[Start]) -> float:
        """Return what the plan maximises: the chance, or the paper's discounted reward (V)."""
        if self.goal.objective == "chance":
            return self.chance(**start)
        left, state = self._locate(start)
        reward = 1 if self.model.in_band[state] else self.goal.miss_reward(left)
        return float(
            reward + self._values[self.tries if self.model.in_band[state] else left][state]
        )

    def outlook(self, **start: Unpack[Start]) -> Outlook:
        tries, state = self._locate(start)
        if self.model.in_band[state]:
            return Outlook((1.0, *[0.0] * tries), 0.0, 1.0)
        best = self.for_chance(self.tries).chance(**start)
        return replace(self.next_outlook(**start), best_possible=best)

    def next_outlook(self, **start: Unpack[Start]) -> Outlook:
        """Return the outlook if only the tries to come count, even from inside the band."""
        tries, state = self._locate(start)
        if unrounded := self._unrounded(tries, state, start):
            return unrounded
        hit_at, cost, costs = [0.0], 0.0, self.model.costs
        settings, outside = np.arange(len(costs)), np.zeros(self.model.shape)
        outside[state] = 1
        model, action, _ = self._first_try(tries, state, start)
        for actions in self._layers(tries, state, action):
            cost += float((outside * costs[settings, actions]).sum())
            hit, outside = model.advance(outside, actions)
            hit_at.append(hit)
            model = self.model
        off_grid = max(round(1 - sum(hit_at) - float(outside.sum()), 12), 0.0) + 0.0
        return Outlook(tuple(hit_at), cost, best_possible=1.0, off_grid=off_grid)

    def _layers(self, tries: int, state: State, first: int) -> Ints:
        """Return the actions of each try in turn, with this one to begin."""
        layers = self.policy[tries:0:-1].copy()
        layers[:1, *state] = first
        return layers

    def _unrounded(self, left: int, state: State, start: Start) -> Outlook | None:
        """Return what the policy really delivers, where the grid's own chance may be far off."""
        model, error = self.model, start.get("error", 0.0)
        if (
            isinstance(model, ErrorModel)
            and not model.in_band[state]
            and model.rounding_matters(error)
        ):
            layers = self._layers(left, state, self._first_try(left, state, start).action)
            with suppress(InputError, LookupError):  # The effect has no meaning between points.
                return follow_unrounded(model, layers, state[0], error, state[2])
        return None

    def locks(self, **start: Unpack[Start]) -> list[Lock]:
        """Return where the plan would stick if a move that failed were to fail the same way again.

        The likeliest comes first. The model draws each move's effect anew, so it never sees these.
        """
        self._require_fine("locks")
        left, state = self._locate(start)
        return [] if self.model.in_band[state] else find_locks(self.model, self.policy, left, state)

    def out_of_reach(self, tries_left: int | None = None) -> list[dict[str, float]]:
        hopeless = self.for_chance(self.tries)._grid_chances[self._tries_left(tries_left)] == 0
        return [self.model.state_at(index) for index in np.flatnonzero(hopeless).tolist()]

    def table(self, start: Start | None = None) -> dict[str, Any]:
        """Return one row for each state and number of tries left, whatever the start."""
        model, actions = self.model, self.policy[1:]
        require_room(f"a table of {actions.size:,} rows", 20 * actions.size)
        left, *state = np.indices(actions.shape).reshape(4, -1)
        chosen = (state[2], actions.ravel())
        return {
            "tries_left": left + 1,
            **model.name_states(*state),
            "move": model.sizes[chosen],
            "next_setting": model.settings[model.targets[chosen]],
            "chance": self.chances[1:].ravel(),
        }

    def closed_loop(self) -> tuple["csr_array", Ints]:
        """Return the chances of passing between states outside the band, and their flat indices.

        Every step takes the first try's move, so the rows fall short of 1 by the chance of a
        hit or of leaving the grid. This is the one answer that builds a matrix between states.
        """
        from scipy.sparse import csr_array

        self._require_fine("a sensitivity")
        model = self.model
        missed = ~model.in_band
        if not model.conditions.during_move:  # A miss may then be followed by any condition.
            missed = np.broadcast_to(missed.any(axis=0), model.shape)
        states = np.flatnonzero(missed)
        entries = states.size * model.outcomes * len(model.conditions)
        require_room(f"the closed loop over {states.size:,} states", 8 * entries)
        actions = self.policy[-1].ravel()[states]
        successors, chances, hits = model.successors(states, actions)
        chances = np.where(hits, 0, chances)
        rows = np.repeat(np.arange(states.size), chances.shape[1])
        shape = (states.size, math.prod(model.shape))
        matrix = csr_array((chances.ravel(), (rows, successors.ravel())), shape)[:, states]
        matrix.eliminate_zeros()
        return matrix, states

    def _require_fine(self, wanted: str) -> None:
        if self.model.is_coarse:
            raise InputError(
                f"errors spans too much for so narrow an effect; for {wanted}, narrow it"
            )

    def _decide(self, start: Start) -> tuple[int, int]:
        left, state = self._locate(start)
        return state[2], self._first_try(left, state, start).action

    def _first_try(self, left: int, state: State, start: Start) -> _FirstTry:
        """From between the grid's points, the first try is worked out from the error as it is."""
        model = self.model.starting_at(start.get("error"))
        action = int(self.policy[left][state])
        if model is self.model or not left or model.in_band[state]:
            return _FirstTry(self.model, action, float(self._grid_chances[left][state]))
        chances = model.look_ahead(1.0, self._chances_after_a_miss[None, left - 1])[:, 0, *state]
        if self.goal.objective == "chance" and not likeliest(chances)[action]:
            action = int(first_best(chances))
        return _FirstTry(model, action, min(float(chances[action]), 1.0))

    def _locate(self, start: Start) -> tuple[int, State]:
        def locate(
            setting: float,
            error: float | None = None,
            condition: float | None = None,
            tries_left: int | None = None,
        ) -> tuple[int, State]:
            outside, knob = self.model.locate(setting, condition)
            return self._tries_left(tries_left), (outside, self.model.locate_error(error), knob)

        return call_with(locate, "the start", start)
