"""What every model has: settings, moves between them, a band and an outside condition."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from dialin.contract import Plain
from dialin.errors import InputError, refusal
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.chances import as_chances
from dialin.ground.keywords import call_with
from dialin.planning.models.grids import (
    SLACK,
    Grid,
    as_grid,
    as_numbers,
    as_table,
    index_of,
    nearest,
    tidy,
)
from dialin.planning.models.limits import require_room
from dialin.validate import between, finite, flag, positive


class Conditions:
    """Something outside your control that you can see, and that follows a Markov chain (p).

    `transitions[i][j]` is the chance that `values[j]` follows `values[i]`. By default it changes
    while a move takes effect; with `during_move=False` it holds still, as in eq. (10) of Nasir and
    Baig (2020), and changes only once the try has been judged.
    """

    def __init__(self, values: Grid, transitions: ArrayLike, during_move: bool = True) -> None:
        self.values = as_grid("conditions.values", values)
        name, square = "conditions.transitions", (self.values.size,) * 2
        self.transitions = as_chances(name, as_table(name, transitions, square, optional=0))
        self.during_move = flag("conditions.during_move", during_move)

    def __len__(self) -> int:
        return self.values.size

    def expect(self, values: Floats) -> Floats:
        """Average values on the axes (..., condition, error, setting) over the next condition."""
        return _mix(self.transitions, values)

    def advance(self, chances: Floats) -> Floats:
        """Carry a distribution on the axes (condition, error, setting) through one change."""
        return _mix(self.transitions.T, chances)

    def describe(self) -> Plain:
        return {
            "values": self.values.tolist(),
            "transitions": self.transitions.tolist(),
            "during_move": self.during_move,
        }


def _mix(matrix: Floats, values: Floats) -> Floats:
    if len(matrix) == 1:
        return values
    return (matrix @ values.reshape(*values.shape[:-2], -1)).reshape(values.shape)


class Model(ABC):
    """The base of the three models.

    Action `a` at setting `u` is a move of `sizes[u, a]` to setting `targets[u, a]`, which is -1
    where the move is not allowed. Actions are in order of size, so action 0 holds still.
    """

    kind: ClassVar[str]
    is_coarse = False

    def __init__(
        self,
        settings: Grid,
        moves: ArrayLike | None,
        max_step: float | None,
        move_cost: float,
        target: float,
        tolerance: float,
        conditions: Conditions | Mapping[str, Any] | None,
    ) -> None:
        self.settings = as_grid("settings", settings)
        self.move_cost = between("move_cost", move_cost, 0)
        self.target = finite("target", target)
        self.tolerance = between("tolerance", tolerance, 0)
        self.max_step = None if max_step is None else positive("max_step", max_step)
        self.moves = None if moves is None else _ordered(moves)
        self.targets, self.sizes = _actions(self.settings, self.moves, self.max_step)
        if conditions is not None and not isinstance(conditions, Conditions):
            conditions = call_with(Conditions, "conditions", conditions)
        self.conditions = conditions or Conditions([0], [[1]])

    @property
    def costs(self) -> Floats:
        """The cost of each action at each setting; infinite where it is not allowed."""
        return np.where(self.targets < 0, np.inf, self.move_cost * np.abs(self.sizes))

    @property
    def _band_edge(self) -> float:
        return self.tolerance * (1 + SLACK) + 1e-14 * abs(self.target)

    def within(self, errors: ArrayLike) -> Bools:
        """Say which errors are inside the band, its edges included."""
        return np.asarray(np.abs(errors) <= self._band_edge)

    def locate(self, setting: object, condition: object) -> tuple[int, int]:
        """Return the indices of a condition and a setting."""
        values = self.conditions.values
        if condition is None and values.size == 1:
            condition = values[0]
        return index_of("condition", condition, values), index_of("setting", setting, self.settings)

    def name_places(self, condition: Ints, setting: Ints) -> dict[str, Floats]:
        """Invert `locate`, leaving out the condition if there is only one."""
        places = {"setting": self.settings[setting]}
        if len(self.conditions) > 1:
            places["condition"] = self.conditions.values[condition]
        return places

    def describe(self) -> Plain:
        """Return the model as the `[model]` table of a problem file."""
        shared = {
            "kind": self.kind,
            "settings": self.settings.tolist(),
            "moves": None if self.moves is None else self.moves.tolist(),
            "max_step": self.max_step,
            "move_cost": self.move_cost,
            "tolerance": self.tolerance,
            "conditions": self.conditions.describe() if len(self.conditions) > 1 else None,
        }
        return {key: part for key, part in shared.items() if part is not None} | self._particulars()

    @abstractmethod
    def _particulars(self) -> Plain: ...

    @abstractmethod
    def is_monotone(self) -> bool:
        """Test the condition that rules out locks, from section 3.3 of Nasir and Baig (2020).

        A rise always pushes the error one way and a cut the other, holding changes nothing, and
        the error's sign is seen.
        """


def strictly_monotone(responses: Floats) -> bool:
    """Say whether responses on the axes (condition, setting, ...) always rise or always fall."""
    changes = np.diff(responses, axis=1)
    return bool((changes > 0).all() or (changes < 0).all())


def _ordered(moves: ArrayLike) -> Floats:
    sizes = as_numbers("moves", moves)
    if sizes.ndim != 1:
        raise refusal("moves", moves, "a list of numbers")
    distinct = np.unique(np.append(sizes, 0)) + 0.0
    return np.array(sorted(distinct, key=abs))


def _actions(settings: Floats, moves: Floats | None, max_step: float | None) -> tuple[Ints, Floats]:
    count = settings.size if moves is None else moves.size
    require_room(f"{count:,} moves from {settings.size:,} settings", 6 * count * settings.size)
    if moves is None:
        distances = tidy(settings - settings[:, None])
        targets = np.argsort(np.abs(distances), axis=1, kind="stable")
        sizes = np.take_along_axis(distances, targets, axis=1)
    else:
        targets, sizes = _landings(settings, moves), np.tile(moves, (settings.size, 1))
    if max_step is not None:
        targets[np.abs(sizes) > max_step * (1 + SLACK)] = -1
    used = np.flatnonzero((targets >= 0).any(axis=0))[-1] + 1 if moves is None else count
    return targets[:, :used].copy(), sizes[:, :used].copy()


def _landings(settings: Floats, moves: Floats) -> Ints:
    wanted = settings[:, None] + moves
    targets = nearest(settings, wanted)
    lands = np.abs(settings[targets] - wanted) <= 1e-6 * np.diff(settings).min(initial=1)
    astray = ~lands.any(axis=0) & (np.abs(moves) < np.ptp(settings))
    if astray.any():
        raise InputError(f"the move {moves[astray][0]:g} never lands on one of the settings")
    return np.where(lands, targets, -1)
