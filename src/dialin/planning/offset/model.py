"""The model with a hidden offset: section 3.1 of Nasir and Baig (2020)."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dialin.contract import Plain
from dialin.errors import InputError, refusal
from dialin.ground.arrays import Bools, Floats
from dialin.planning.models.base import Conditions, Model, strictly_monotone
from dialin.planning.models.functions import is_function, spell, tabulate, tabulate_response
from dialin.planning.models.grids import Grid, as_grid, as_table, cell_edges
from dialin.validate import finite, one_of

History = tuple[tuple[int, int, str], ...]
"""For each earlier try, the indices of its condition and setting, and its reading."""

HIT = "in"
_MOST_BEYOND = 0.005
_MISSES = {"band": ("out",), "sign": ("low", "high")}


class OffsetModel(Model):
    """The response is known but for a fixed, unseen offset (h), and moves are exact.

    `response` is a function or formula of `setting`, `offset` and `condition`, or a table on the
    axes ([condition,] setting, offset). `prior` weighs the offsets: a SciPy distribution, a list,
    or a function or formula of `offset`. The sensor reads "in" or "out" of the band, or with
    `sensor="sign"`, "in", "low" or "high".
    """

    kind = "offset"

    def __init__(
        self,
        *,
        response: Any,
        offsets: Grid,
        settings: Grid,
        tolerance: float,
        prior: Any = None,
        sensor: str = "band",
        target: float = 0,
        moves: ArrayLike | None = None,
        max_step: float | None = None,
        move_cost: float = 0,
        conditions: Conditions | Mapping[str, Any] | None = None,
    ) -> None:
        super().__init__(settings, moves, max_step, move_cost, target, tolerance, conditions)
        self.offsets = as_grid("offsets", offsets)
        self._weights = _weigh(prior, self.offsets)
        self.prior = self._weights / self._weights.sum()
        self.sensor = one_of("sensor", sensor, _MISSES)
        self.readings = _MISSES[sensor]
        self._response = response
        axes = {
            "setting": self.settings[None, :, None],
            "offset": self.offsets[None, None],
            "condition": self.conditions.values[:, None, None],
        }
        self.responses = tabulate_response(response, axes)
        errors = self.responses - self.target
        self.hits = self.within(errors)
        """Which offsets are in the band, on the axes (condition, setting, offset)."""
        sides = [errors < 0, errors > 0] if sensor == "sign" else [True]
        self.misses = np.stack([side & ~self.hits for side in sides], axis=2)
        """Which offsets give each reading, on the axes (condition, setting, reading, offset)."""

    def read(self, outcome: object) -> str:
        """Return the sensor's reading, given as itself, as hit or not, or as the response."""
        if isinstance(outcome, bool | np.bool_):
            outcome = HIT if outcome else "out"
        if isinstance(outcome, str):
            return one_of("outcome", outcome, (HIT, *self.readings))
        error = finite("outcome", outcome) - self.target
        return HIT if self.within(error) else self.readings[-1 if error > 0 else 0]

    def code(self, history: Any) -> History:
        """Check earlier tries, each (setting, outcome) or (setting, outcome, condition)."""
        if not isinstance(history, list | tuple) or not all(
            isinstance(entry, list | tuple) and len(entry) in (2, 3) for entry in history
        ):
            raise refusal("history", history, "a list of (setting, outcome[, condition])")
        return tuple(
            (*self.locate(setting, condition[0] if condition else None), self.read(outcome))
            for setting, outcome, *condition in history
        )

    def agreeing(self, history: History) -> Bools:
        """Say which offsets would have given every one of these readings."""
        possible = np.ones(self.offsets.size, bool)
        for condition, setting, reading in history:
            if reading == HIT:
                possible &= self.hits[condition, setting]
            else:
                possible &= self.misses[condition, setting, self.readings.index(reading)]
        return possible

    def is_monotone(self) -> bool:
        return self.sensor == "sign" and strictly_monotone(self.responses)

    def _particulars(self) -> Plain:
        return {
            "target": self.target,
            "response": spell(self._response, self.responses),
            "offsets": self.offsets.tolist(),
            "prior": self._weights.tolist(),
            "sensor": self.sensor,
        }


def _weigh(prior: Any, offsets: Floats) -> Floats:
    if prior is None:
        return np.ones(offsets.size)
    if hasattr(prior, "cdf"):
        weights = np.diff(prior.cdf(cell_edges(offsets)))
        if (beyond := 1 - weights.sum()) > _MOST_BEYOND:
            raise InputError(f"{beyond:.1%} of the prior lies beyond the offsets; widen them")
    elif is_function(prior):
        weights = np.broadcast_to(tabulate("prior", prior, {"offset": offsets}), offsets.shape)
    else:
        weights = as_table("prior", prior, offsets.shape, optional=0)
    if not (weights.min() >= 0 and 0 < weights.sum() < np.inf):
        raise refusal("prior", prior, "weights of at least 0, not all of them 0")
    return np.asarray(weights)
