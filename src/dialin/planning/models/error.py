"""The model of the price example: a move acts on the error directly."""

import copy
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from dialin.contract import Plain
from dialin.errors import InputError, refusal
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.chances import as_chances
from dialin.ground.keywords import call_with
from dialin.planning.models.base import Conditions
from dialin.planning.models.functions import distribute, is_function, quantiles, spell
from dialin.planning.models.grids import (
    Grid,
    as_grid,
    as_numbers,
    as_table,
    cell_edges,
    even_moves,
    nearest,
    tidy,
)
from dialin.planning.models.limits import require_room
from dialin.planning.models.measured import MeasuredModel
from dialin.planning.models.peaked import Peaked
from dialin.planning.models.routes import Route
from dialin.validate import between, flag

# Each is at most twice the last, so a saved model, whose grid is divided already, stays as it is.
_DIVISIONS = (1, 2, 3, 4, 5, 8, 10, 20, 25, 40, 50, 100)
_MOST_ENTRIES, _MOST_OPERATIONS = 4e6, 5e8
_NARROW = 0.45  # What one cell holds of a normal effect whose spread is 0.84 of a step.
_HAIR = 1e-6
_SHARES = 5
_GRADE = 0.1


class ErrorModel(MeasuredModel):
    """Moves are exact, and their effect on the error is uncertain.

    `effect` gives the distribution of the next error. It is a function of any of `error`, `move`,
    `setting` and `condition` that returns a SciPy distribution; formulas for a normal
    distribution's `mean` and `sd`; a `Peaked`; or a table on the axes
    ([[condition,] setting,] move, error, next error), with the moves in the order of `self.moves`.

    The model cannot say what follows an error beyond `errors`, so that counts as a failure; a
    table may give its chance in one more column. With `clip`, the error stops at the grid's ends.
    A grid too coarse for a function's effect is divided, so `self.errors` may be finer than given.
    `is_coarse` says that it is too large to be divided as far as the effect needs.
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
        if isinstance(effect, Mapping) and "peaked" in effect:
            effect = call_with(lambda peaked: call_with(Peaked, "peaked", peaked), "effect", effect)
        self._effect = effect
        if self._is_continuous:
            self._resolve()
        self.outcomes = self.errors.size
        shape = (len(self.conditions), self.errors.size, self.settings.size)
        self.in_band = np.broadcast_to(self.within(self.errors)[:, None], shape)
        self._full_shape = (len(self.conditions), *self.sizes.shape, self.outcomes, self.outcomes)
        self._use(self._tabulate(effect))

    @property
    def _is_continuous(self) -> bool:
        """Whether the grid stands for errors between its points too."""
        return is_function(self._effect) and self.tolerance > 0

    @property
    def _distinct_sizes(self) -> Floats:
        return self.sizes if self.moves is None else self.moves[None]

    def _use(self, effects: Floats) -> None:
        self.effects = effects
        self._routes = list(map(Route, self.targets.T, np.moveaxis(effects, 2, 0)))

    def _resolve(self) -> None:
        """Divide the grid until no move's effect is so narrow that rounding would shift it."""
        given, finest = self.errors, self.errors
        tables = self._chances_from(given[:1], np.zeros(1)).size // 2
        _require_table(tables, given.size)
        for parts in _DIVISIONS:
            points = parts * (given.size - 1) + 1
            work = max(tables / _MOST_ENTRIES, self.sizes.size / _MOST_OPERATIONS) * points**2
            if parts > 1 and work > 1:
                break
            self.errors = _divided(given, parts)
            try:
                self.is_coarse = self._largest_rounding(given) > _NARROW
                self._chances_from(self.errors, np.zeros(1))
            except (InputError, LookupError):
                if parts == 1:
                    raise
                self.is_coarse = False  # The effect has no meaning between the errors given.
                break
            finest = self.errors
            if not self.is_coarse:
                break
        self.errors = finest
        if self.is_coarse and (graded := _graded(finest, self.tolerance)).size <= 2 * finest.size:
            with suppress(InputError, LookupError):
                self._chances_from(graded, np.zeros(1))
                self.errors = graded

    def _largest_rounding(self, errors: Floats) -> float:
        """Return the most of an effect that one miss holds, or that one step of its start moves.

        What lands on a very point is not rounded, and does not count.
        """
        starts, edges = errors[~self.within(errors)], self._edges()
        if not starts.size:
            return 0.0
        hair = _HAIR * np.diff(cell_edges(self.errors))
        beside = np.clip([self.errors - hair, self.errors + hair], edges[:-1], edges[1:])
        bounds = np.append(np.vstack([edges[:-1], beside]).ravel("F"), edges[-1])
        chances = self._chances_from(starts, bounds)[..., 1:-1]
        rounded = chances[..., 0::3] + chances[..., 2::3]
        inward = self.errors[self.errors.searchsorted(starts) - np.sign(starts).astype(int)]
        moved = (self._chances_from(inward, edges) - self._chances_from(starts, edges)).cumsum(-1)
        steepest = np.minimum(np.abs(moved).max(axis=-1), rounded.sum(axis=-1)).max()
        return float(max(rounded[..., ~self.within(self.errors)].max(), steepest))

    def _chances_from(self, errors: Floats, edges: Floats) -> Floats:
        axes = {
            "error": errors[None, None, None],
            "move": self._distinct_sizes[None, :, :, None],
            "setting": self.settings[None, :, None, None],
            "condition": self.conditions.values[:, None, None, None],
        }
        return distribute("effect", self._effect, axes, edges, axes["error"])

    def _tabulate(self, effect: Any) -> Floats:
        count = self.errors.size
        _require_table(self._distinct_sizes.size, count)
        if isinstance(effect, Peaked):
            return effect.tabulate(self.errors, self._distinct_sizes)[None]
        if is_function(effect):
            return self._rows(self.errors)
        table = as_numbers("effect", effect)
        shape = (*self._full_shape[:-1], count + (table.shape[-1:] == (count + 1,)))
        return as_chances("effect", as_table("effect", table, shape, optional=2))[..., :count]

    def _rows(self, errors: Floats) -> Floats:
        """Return the effects from these errors.

        On a grid that is still too coarse, a chance is shared between the two nearest points in a
        way that keeps its mean, so that no plan can gain by the rounding.
        """
        kept = slice(None) if self.clip else slice(1, -1)
        shifts = (np.arange(_SHARES) + 0.5) / _SHARES - 0.5 if self.is_coarse else [0.0]
        edges = (self._edges(shift)[1:-1] if self.clip else self._edges(shift) for shift in shifts)
        total = sum(self._chances_from(errors, each)[..., kept] for each in edges)
        return np.asarray(total / len(shifts))

    def starting_at(self, error: object) -> Self:
        if not self._is_continuous or error == self.errors[index := self.locate_error(error)]:
            return self
        try:
            row = self._rows(np.array([error], float))
        except (InputError, LookupError):
            return self
        exact, effects = copy.copy(self), self.effects.copy()
        effects[..., index : index + 1, :] = row
        exact._use(effects)
        return exact

    def rounding_matters(self, error: object) -> bool:
        """Whether the grid's chances may be far off from here.

        Exact moves keep an error that starts between two points off the grid for good.
        """
        if self.is_coarse or not self._is_continuous or error in self.errors.tolist():
            return self.is_coarse
        misses = ~self.within(self.errors)
        misses[[0, -1]] = False
        return bool(self.effects.max(axis=(0, 1, 3))[1:, misses].max(initial=0) > _NARROW)

    def try_from(
        self, conditions: Ints, errors: Floats, settings: Ints, actions: Ints, count: int
    ) -> tuple[Floats, Floats]:
        """Return each try's chance of a hit, and quantiles of its error: NaN if off the grid."""
        axes = {
            "error": errors,
            "move": self.sizes[settings, actions],
            "setting": self.settings[settings],
            "condition": self.conditions.values[conditions],
        }
        band = np.array([-self._band_edge, self._band_edge])
        band = np.where(self.clip & self.within(self.errors[[0, -1]]), band * np.inf, band)
        hits = distribute("effect", self._effect, axes, band, errors)[..., 1]
        levels = (np.arange(count) + 0.5) / count
        after = quantiles("effect", self._effect, axes, levels, errors) + 0 * errors[:, None]
        if self.clip:
            return hits, after.clip(*self.errors[[0, -1]])
        low, high = self._edges()[[0, -1]]
        return hits, np.where((after < low) | (after > high), np.nan, after)

    def nearest_misses(self, errors: Floats) -> Ints:
        misses = np.flatnonzero(~self.within(self.errors))
        return misses[nearest(self.errors[misses], errors)]

    def _edges(self, shift: float = 0.0) -> Floats:
        """Divide the errors halfway, but at the band's ends exactly, so that a miss stays one."""
        edges, band = cell_edges(self.errors), self._band()
        edges[1:-1] += shift * np.diff(self.errors)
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
        """Return the model with errors three times as close."""
        if not is_function(self._effect):
            raise InputError("only an effect given as a function or formula can be refined")
        return ErrorModel(
            errors=_divided(self.errors, 3),
            effect=self._effect,
            settings=self.settings,
            tolerance=self.tolerance,
            clip=self.clip,
            moves=self.moves,
            max_step=self.max_step,
            move_cost=self.move_cost,
            conditions=self.conditions,
        )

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
        means = np.empty((self.targets.shape[1], *values.shape))
        for route, mean in zip(self._routes, means, strict=True):
            route.expect(values, mean)
        return means

    def _carry(self, chances: Floats, action: int, landed: Floats) -> None:
        self._routes[action].carry(chances, landed)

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
        if self.is_coarse and isinstance(spelt, list):
            raise InputError(
                "a function is stored as a table, whose chances would be wrong on a grid this "
                "coarse; narrow errors, or give the effect as a formula"
            )
        return {"errors": self.errors.tolist(), "effect": spelt, "clip": self.clip}


def _divided(points: Floats, parts: int) -> Floats:
    places = np.arange(parts * (points.size - 1) + 1) / parts
    return tidy(np.interp(places, np.arange(points.size), points)) if parts > 1 else points


def _graded(points: Floats, tolerance: float) -> Floats:
    """Add points near the band, where the last tries are decided, spaced by their distance."""
    places = _GRADE * np.arange(-200, 201)
    added, gaps = tolerance * np.sinh(places), _GRADE * tolerance * np.cosh(places)
    room = np.diff(points, prepend=points[0], append=points[-1])[points.searchsorted(added)]
    return np.union1d(points, tidy(added)[2 * gaps < room])


def _require_table(moves: int, errors: int) -> None:
    require_room(f"the effect of {moves:,} moves on {errors:,} errors", moves * errors**2)


def _one_way(effects: Floats, pushes: Floats, allowed: Bools) -> bool:
    """Say whether the error can move with each push, and never against it or without one."""
    rises = np.triu(effects, 1).any(axis=(-1, -2))
    falls = np.tril(effects, -1).any(axis=(-1, -2))
    return bool((((rises == (pushes > 0)) & (falls == (pushes < 0))) | ~allowed).all())
