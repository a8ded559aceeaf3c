"""A fitted response as a model to plan on, small enough to save."""

from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dialin.contract import Plain
from dialin.errors import refusal
from dialin.ground.arrays import Floats
from dialin.ground.keywords import call_with
from dialin.ground.scales import Scale
from dialin.planning.models.error import ErrorModel
from dialin.planning.models.grids import Grid, as_grid, as_numbers, as_table
from dialin.planning.models.limits import require_room
from dialin.validate import between, finite, flag

LEVELS: Floats = np.array([NormalDist().cdf(score / 10) for score in range(-40, 41)])
"""The chances at which a response gives its quantiles."""


class Response:
    """After an outcome y at setting u, the next one at setting v is, on the outcome's scale,

    centres[v] + carry * (y - centres[u]) + a draw from `quantiles`, times a spread. The spread's
    square is spreads[v]^2 for the noise, plus |doubts[v] - carry * doubts[u]|^2 for the fit.
    `shift` gives the scale, and `whole` says that outcomes are rounded to whole numbers.
    """

    def __init__(
        self,
        centres: ArrayLike,
        spreads: ArrayLike,
        doubts: ArrayLike,
        carry: float,
        quantiles: Grid,
        shift: float | None = None,
        whole: bool = False,
    ) -> None:
        self.centres = as_numbers("effect.centres", centres).ravel()
        self.spreads = as_table("effect.spreads", spreads, self.centres.shape, optional=0)
        self.doubts = as_numbers("effect.doubts", doubts)
        if self.doubts.shape[:-1] != self.centres.shape or self.spreads.min() <= 0:
            raise refusal("effect", doubts, "a spread above 0 and a row of doubts for each centre")
        self.carry = between("effect.carry", carry, 0, 1)
        ascending = as_grid("effect.quantiles", quantiles)
        self.quantiles = as_table("effect.quantiles", ascending, LEVELS.shape, optional=0)
        self.shift = None if shift is None else finite("effect.shift", shift)
        self.whole = flag("effect.whole", whole)

    @property
    def scale(self) -> Scale:
        return Scale(self.shift is not None, self.shift or 0.0)

    def describe(self) -> Plain:
        return {name: np.asarray(part).tolist() for name, part in vars(self).items()}


class FittedModel(ErrorModel):
    """The model that `plan_from_log` builds. An error is the outcome less the `target`."""

    kind = "fitted"

    def __init__(
        self,
        *,
        errors: Grid,
        effect: Any,
        settings: Grid,
        target: float,
        tolerance: float,
        max_step: float | None = None,
        move_cost: float = 0,
    ) -> None:
        self._aim = finite("target", target)
        self.response = (
            effect if isinstance(effect, Response) else call_with(Response, "effect", effect)
        )
        super().__init__(
            errors=errors,
            effect=self.response,
            settings=settings,
            tolerance=tolerance,
            clip=True,
            max_step=max_step,
            move_cost=move_cost,
        )
        self.target = self._aim

    def _tabulate(self, effect: Any) -> Floats:
        response, count = self.response, self.errors.size
        as_table("effect.centres", response.centres, self.settings.shape, optional=0)
        require_room(
            f"a fitted model of {self.settings.size:,} settings", self.sizes.size * count**2
        )
        scale = response.scale
        outcomes = scale.forward(self._aim + self.errors)
        edges = scale.forward(self._aim + self._edges()[1:-1])
        effects = np.empty((1, *self.targets.shape, count, count))
        for here, ends in enumerate(self.targets):
            doubts = response.doubts[ends] - response.carry * response.doubts[here]
            spreads = np.sqrt(response.spreads[ends] ** 2 + (doubts**2).sum(axis=1))
            carried = response.carry * (outcomes - response.centres[here])
            centres = response.centres[ends, None] + carried
            scores = (edges - centres[..., None]) / spreads[:, None, None]
            below = np.interp(scores, response.quantiles, LEVELS, left=0, right=1)
            effects[0, here] = np.diff(below, prepend=0, append=1)
        return effects

    def _band(self) -> tuple[float, float] | None:
        if not self.response.whole:
            return super()._band()
        low, high = np.ceil(self._aim - self.tolerance), np.floor(self._aim + self.tolerance)
        return low - 0.5 - self._aim, high + 0.5 - self._aim

    def locate_error(self, error: object) -> int:
        """Any outcome can happen; one beyond the grid counts as its end."""
        return super().locate_error(np.clip(finite("error", error), *self.errors[[0, -1]]))

    def _particulars(self) -> Plain:
        effect = self.response.describe()
        return {"target": self.target, "errors": self.errors.tolist(), "effect": effect}
