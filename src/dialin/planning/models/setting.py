"""The model of a sloppy actuator: a move may not land where it was meant to."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dialin.contract import Plain
from dialin.errors import InputError
from dialin.ground.arrays import Floats, Ints
from dialin.ground.chances import as_chances
from dialin.planning.models.base import Conditions, strictly_monotone
from dialin.planning.models.functions import distribute, is_function, spell, tabulate_response
from dialin.planning.models.grids import Grid, as_table, cell_edges
from dialin.planning.models.measured import MeasuredModel


class SettingModel(MeasuredModel):
    """The response is known, and where a move lands is uncertain (eq. 13).

    `response` is a function or formula of `setting` and `condition`, or a table on the axes
    ([condition,] setting). `landing` gives the distribution of the next setting from `setting`,
    `move` and `condition`, in the forms of `ErrorModel`'s effect; left out, moves are exact. The
    first and last settings are stops, which a move cannot overshoot.
    """

    kind = "setting"

    def __init__(
        self,
        *,
        response: Any,
        settings: Grid,
        tolerance: float,
        landing: Any = None,
        target: float = 0,
        moves: ArrayLike | None = None,
        max_step: float | None = None,
        move_cost: float = 0,
        conditions: Conditions | Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(settings, moves, max_step, move_cost, target, tolerance, conditions)
        self._response, self._landing = response, landing
        axes = {"setting": self.settings[None], "condition": self.conditions.values[:, None]}
        self.responses = tabulate_response(response, axes)
        self.in_band = self.within(self.responses - self.target)[:, None]
        self.outcomes = 1 if landing is None else self.settings.size
        self.landings = None if landing is None else self._tabulate(landing)

    def _tabulate(self, landing: Any) -> Floats:
        shape = (len(self.conditions), *self.sizes.shape, self.settings.size)
        if not is_function(landing):
            return as_chances("landing", as_table("landing", landing, shape))
        axes = {
            "setting": self.settings[None, :, None],
            "move": self.sizes[None],
            "condition": self.conditions.values[:, None, None],
        }
        return distribute(
            "landing", landing, axes, cell_edges(self.settings)[1:-1], axes["setting"]
        )

    def locate_error(self, error: object) -> int:
        if error is not None:
            raise InputError("leave out error: in this model it follows from the setting")
        return 0

    def _outcomes(
        self, condition: Ints, error: Ints, setting: Ints, action: Ints
    ) -> tuple[Ints, Ints, Floats]:
        if self.landings is None:
            return error[..., None], self.targets[setting, action][..., None], np.ones(1)
        chances = self.landings[condition % len(self.landings), setting, action]
        return error[..., None], np.arange(self.outcomes), chances

    def _expect(self, values: Floats) -> Floats:
        if self.landings is None:
            means = values[:, :, 0, self.targets.T].transpose(2, 0, 1, 3)
        else:
            means = np.einsum("puav,kpv->akpu", self.landings, values[:, :, 0], optimize=True)
        return np.asarray(means * (self.targets.T >= 0)[:, None, None])[:, :, :, None]

    def _carry(self, chances: Floats, action: int, landed: Floats) -> None:
        if self.landings is None:
            np.add.at(landed.T, self.targets[:, action], chances.T)
        else:
            landed += chances @ self.landings[:, :, action]

    def is_monotone(self) -> bool:
        if self.landings is None:
            return strictly_monotone(self.responses)
        travel = (self.settings - self.settings[:, None])[:, None]
        possible = self.landings > 0
        rises, falls = ((possible & side).any(axis=-1) for side in (travel > 0, travel < 0))
        obeys = (rises == (self.sizes > 0)) & (falls == (self.sizes < 0))
        return strictly_monotone(self.responses) and bool((obeys | (self.targets < 0)).all())

    def _particulars(self) -> Plain:
        return {
            "target": self.target,
            "response": spell(self._response, self.responses),
            "landing": None if self.landings is None else spell(self._landing, self.landings),
        }
