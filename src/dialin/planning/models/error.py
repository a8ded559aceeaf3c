"""The model of the price example: a move acts on the error directly."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dialin.contract import Plain
from dialin.errors import InputError, refusal
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.chances import as_chances
from dialin.planning.models.base import Conditions
from dialin.planning.models.functions import distribute, is_function, spell
from dialin.planning.models.grids import (
    Grid,
    as_grid,
    as_numbers,
    as_table,
    call_with,
    cell_edges,
    even_moves,
    nearest,
    tidy,
)
from dialin.planning.models.limits import require_room
from dialin.planning.models.measured import MeasuredModel
from dialin.planning.models.peaked import Peaked
from dialin.validate import between, flag


class ErrorModel(MeasuredModel):
    """Moves are exact, and their effect on the error is uncertain.

    `effect` gives the distribution of the next error. It is a function of any of `error`, `move`,
    `setting` and `condition` that returns a SciPy distribution; formulas for a normal
    distribution's `mean` and `sd`; a `Peaked`; or a table on the axes
    ([[condition,] setting,] move, error, next error), with the moves in the order of `self.moves`.

    The model cannot say what follows an error beyond `errors`, so that counts as a failure; a
    table may give its chance in one more column. With `clip`, the error stops at the grid's ends.
    """

    kind = "error"

    def __init__(
        self,
        *,
        errors: Grid,
        effect: Any,
        settings: Grid,
        tolerance: float,
        clip: bool = False,
        moves: ArrayLike | None = None,
        max_step: float | None = None,
        move_cost: float = 0,
        conditions: Conditions | Mapping[str, Any] | None = None,
    ) -> None:
        if moves is None and (is_function(effect) or isinstance(effect, Peaked)):
            # Moves of one size can then share one table, whichever setting they start from.
            moves = even_moves(as_grid("settings", settings), max_step)
        super().__init__(settings, moves, max_step, move_cost, 0, tolerance, conditions)
        self.errors = as_grid("errors", errors)
        self.clip = flag("clip", clip)
        if not self.within(self.errors).any():
            raise refusal("errors", errors, f"a grid with a value within {self.tolerance:g} of 0")
        shape = (len(self.conditions), self.errors.size, self.settings.size)
        self.in_band = np.broadcast_to(self.within(self.errors)[:, None], shape)
        if isinstance(effect, Mapping) and "peaked" in effect:
            effect = call_with(lambda peaked: call_with(Peaked, "peaked", peaked), "effect", effect)
        self.outcomes = self.errors.size
        self._full_shape = (len(self.conditions), *self.sizes.shape, self.outcomes, self.outcomes)
        self._effect = effect
        self.effects = self._tabulate(effect)
        self._routes = [self._route(action) for action in range(self.targets.shape[1])]

    def _tabulate(self, effect: Any) -> Floats:
        sizes = self.sizes if self.moves is None else self.moves[None]
        count = self.errors.size
        require_room(
            f"the effect of {sizes.size:,} moves on {count:,} errors", sizes.size * count**2
        )
        if isinstance(effect, Peaked):
            return effect.tabulate(self.errors, sizes)[None]
        if not is_function(effect):
            table = as_numbers("effect", effect)
            shape = (*self._full_shape[:-1], count + (table.shape[-1:] == (count + 1,)))
            return as_chances("effect", as_table("effect", table, shape, optional=2))[..., :count]
        axes = {
            "error": self.errors[None, None, None],
            "move": sizes[None, :, :, None],
            "setting": self.settings[None, :, None, None],
            "condition": self.conditions.values[:, None, None, None],
        }
        if self.clip:
            return distribute("effect", effect, axes, self._edges()[1:-1], axes["error"])
        return distribute("effect", effect, axes, self._edges(), axes["error"])[..., 1:-1].copy()

    def _edges(self) -> Floats:
        """Divide the errors halfway, but at the band's ends exactly, so that a miss stays one."""
        edges, band = cell_edges(self.errors), self._band()
        if band is not None:
            first, last = np.flatnonzero(self.within(self.errors))[[0, -1]]
            edges[: first + 1] = np.minimum(edges[: first + 1], band[0])
            edges[last + 1 :] = np.maximum(edges[last + 1 :], band[1])
            edges[first : last + 2] = np.clip(edges[first : last + 2], *band)
            edges[[first, last + 1]] = band
        return edges

    def _band(self) -> tuple[float, float] | None:
        """With no tolerance, whatever rounds to 0 is a hit."""
        return (-self._band_edge, self._band_edge) if self.tolerance else None

    def refined(self) -> "ErrorModel":
        """Return the model with errors three times as close, to see what rounding them costs."""
        if not is_function(self._effect):
            raise InputError("only an effect given as a function or formula can be refined")
        thirds = np.arange(3 * self.errors.size - 2) / 3
        return ErrorModel(
            errors=tidy(np.interp(thirds, np.arange(self.errors.size), self.errors)),
            effect=self._effect,
            settings=self.settings,
            tolerance=self.tolerance,
            clip=self.clip,
            moves=self.moves,
            max_step=self.max_step,
            move_cost=self.move_cost,
            conditions=self.conditions,
        )

    @property
    def is_rounded(self) -> bool:
        """Whether formulas give errors between those of the grid."""
        return isinstance(self._effect, str | Mapping) and self.tolerance > 0

    def locate_error(self, error: object) -> int:
        """Find the nearest error on the grid that is on the same side of the band's edge."""
        number = between("error", error, self.errors[0], self.errors[-1])
        alike = np.flatnonzero(self.within(self.errors) == self.within(number))
        return int(alike[nearest(self.errors[alike], number)])

    def name_states(self, condition: Ints, error: Ints, setting: Ints) -> dict[str, Floats]:
        return {"error": self.errors[error]} | self.name_places(condition, setting)

    def _outcomes(
        self, condition: Ints, error: Ints, setting: Ints, action: Ints
    ) -> tuple[Ints, Ints, Floats]:
        effects = np.broadcast_to(self.effects, self._full_shape)
        chances = effects[condition, setting, action, error]
        return np.arange(self.outcomes), self.targets[setting, action][..., None], chances

    def _expect(self, values: Floats) -> Floats:
        means = np.zeros((self.targets.shape[1], *values.shape))
        for action, mean in enumerate(means):
            starts, ends, effects = self._routes[action]
            mean[..., starts] = _transform(effects, values[..., ends])
        return means

    def _carry(self, chances: Floats, action: int, landed: Floats) -> None:
        starts, ends, effects = self._routes[action]
        moved = _transform(effects.swapaxes(-1, -2), chances[..., starts])
        if isinstance(ends, slice):
            landed[..., ends] += moved
        else:
            np.add.at(landed.T, ends, moved.T)

    def _route(self, action: int) -> tuple[Ints | slice, Ints | slice, Floats]:
        """Return the settings that allow an action, where it takes them, and its effects there."""
        allowed = np.flatnonzero(self.targets[:, action] >= 0)
        starts, ends = _span(allowed), _span(self.targets[allowed, action])
        effects = self.effects[:, :, action]
        return starts, ends, effects if effects.shape[1] == 1 else effects[:, starts]

    def is_monotone(self) -> bool:
        return any(
            _one_way(self.effects, direction * self.sizes, self.targets >= 0)
            for direction in (1, -1)
        )

    def _particulars(self) -> Plain:
        effect = self._effect
        beyond = np.maximum(1 - self.effects.sum(axis=-1, keepdims=True), 0)
        table = np.concatenate([self.effects, beyond], axis=-1)
        spelt = (isinstance(effect, Peaked) and effect.describe()) or spell(effect, table)
        return {"errors": self.errors.tolist(), "effect": spelt, "clip": self.clip}


def _span(indices: Ints) -> Ints | slice:
    """Use a slice where one will do, since it copies nothing."""
    if indices.size and (indices[1:] - indices[:-1] == 1).all():
        return slice(indices[0], indices[-1] + 1)
    return indices


def _transform(effects: Floats, values: Floats) -> Floats:
    """Multiply along the error axis: by one matrix for all settings, or by one for each."""
    if effects.shape[1] == 1:
        return effects[:, 0] @ values
    return (effects @ values.swapaxes(-1, -2)[..., None])[..., 0].swapaxes(-1, -2)


def _one_way(effects: Floats, pushes: Floats, allowed: Bools) -> bool:
    """Say whether the error can move with each push, and never against it or without one."""
    rises = np.triu(effects, 1).any(axis=(-1, -2))
    falls = np.tril(effects, -1).any(axis=(-1, -2))
    return bool((((rises == (pushes > 0)) & (falls == (pushes < 0))) | ~allowed).all())
