"""Models in which the error is measured and a move's effect is uncertain.

This is section 3.2 of Nasir and Baig (2020). States lie on the axes (condition, error, setting).
A step is a product of small factors, so the matrix between all states is never built.
"""

import math
from abc import abstractmethod
from typing import Self

import numpy as np

from dialin.ground.arrays import Bools, Floats, Ints
from dialin.planning.models.base import Model


class MeasuredModel(Model):
    in_band: Bools
    outcomes: int
    """How many states one move can lead to, under one condition."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self.in_band.shape

    def look_ahead(self, hit: Floats | float, miss: Floats) -> Floats:
        """Return, for each action and state, the mean of what the next state is worth.

        It is worth `hit` after a try that ends in the band and `miss` otherwise. Both lie on the
        axes (quantity, condition, error, setting), and the result has the action in front.
        """
        expect = self.conditions.expect
        if self.conditions.during_move:
            return expect(self._expect(np.where(self.in_band, hit, miss)))
        hit = hit if isinstance(hit, float) else expect(hit)
        return self._expect(np.where(self.in_band, hit, expect(miss)))

    def advance(self, chances: Floats, policy: Ints) -> tuple[float, Floats]:
        """Make one try from a distribution of states. Return the chance of a hit, and the rest."""
        conditions = self.conditions
        landed = np.zeros(self.shape)
        for action in np.unique(policy[chances > 0]).tolist():
            share = chances * (policy == action)
            self._carry(
                conditions.advance(share) if conditions.during_move else share, action, landed
            )
        missed = np.where(self.in_band, 0, landed)
        rest = missed if conditions.during_move else conditions.advance(missed)
        return float(landed[self.in_band].sum()), rest

    def successors(self, states: Ints, actions: Ints) -> tuple[Ints, Floats, Bools]:
        """Return, in a row for each state, the states that can follow, their chances, and hits."""
        seen, error, setting = (axis[:, None] for axis in np.unravel_index(states, self.shape))
        later = np.arange(len(self.conditions))[None]
        acting = later if self.conditions.during_move else seen
        errors, settings, chances = self._outcomes(acting, error, setting, actions[:, None])
        chances = chances * self.conditions.transitions[seen, later][..., None]
        following = np.ravel_multi_index((later[..., None], errors, settings), self.shape)
        hits = self.in_band[acting[..., None], errors, settings]
        rows = (states.size, math.prod(chances.shape[1:]))
        return (
            np.broadcast_to(following, chances.shape).reshape(rows),
            chances.reshape(rows),
            np.broadcast_to(hits, chances.shape).reshape(rows),
        )

    def starting_at(self, error: object) -> Self:
        """Return the model for one try from `error`, which takes its nearest point's place."""
        return self

    def name_states(self, condition: Ints, error: Ints, setting: Ints) -> dict[str, Floats]:
        """Return the values at these indices, for the axes that the model has."""
        return self.name_places(condition, setting)

    def state_at(self, index: int) -> dict[str, float]:
        """Name the state with this flat index."""
        named = self.name_states(*np.unravel_index(np.array(index), self.shape))
        return {key: float(value) for key, value in named.items()}

    @abstractmethod
    def _outcomes(
        self, condition: Ints, error: Ints, setting: Ints, action: Ints
    ) -> tuple[Ints, Ints, Floats]:
        """Return the errors and settings that can follow, and their chances, on a new last axis."""

    @abstractmethod
    def locate_error(self, error: object) -> int:
        """Return the index on the error axis."""

    @abstractmethod
    def _expect(self, values: Floats) -> Floats:
        """Average over each action's effect, under an unchanged condition; 0 if not allowed."""

    @abstractmethod
    def _carry(self, chances: Floats, action: int, landed: Floats) -> None:
        """Add to `landed` where an action takes `chances`: the transpose of `_expect`."""
