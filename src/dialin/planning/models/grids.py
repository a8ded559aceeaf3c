"""The values that a setting, an error or an offset can take, and tables over them."""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dialin.errors import InputError, refusal
from dialin.ground.arrays import Floats, Ints, real_array
from dialin.ground.keywords import call_with
from dialin.ground.knob import Knob
from dialin.planning.models.limits import MAX_POINTS
from dialin.validate import finite, positive, whole

Grid = ArrayLike | Mapping[str, Any]
"""Ascending numbers, or the arguments of `grid` by name."""

SLACK = 1e-9
"""Relative differences this small are rounding."""


def grid(
    low: float,
    high: float,
    step: float | None = None,
    *,
    count: int | None = None,
    log: bool = False,
) -> Floats:
    """Return the values from `low` to `high`, `step` apart or `count` in number."""
    knob = Knob(low, high, log=log)
    if (step is None) == (count is None) or (log and count is None):
        raise InputError("a grid needs either step or count, and on a log scale count")
    if step is not None:
        steps = (knob.high - knob.low) / positive("step", step)
        if abs(steps - np.rint(steps)) > SLACK * steps:
            raise refusal("step", step, f"a divisor of high - low ({knob.high - knob.low:g})")
        count = np.rint(steps) + 1
    positions = np.linspace(0, 1, whole("a grid's count", count, 2, MAX_POINTS))
    return tidy(np.array([*map(knob.setting, positions.tolist())]))


def tidy(values: Floats) -> Floats:
    """Turn 1.3000000000000003 into the 1.3 that was meant."""
    largest = np.abs(values).max()
    return np.round(values, 13 - int(np.ceil(np.log10(largest)))) + 0.0 if largest else values


def as_json(name: str, content: object) -> str:
    try:
        return json.dumps(content, allow_nan=False, default=lambda array: array.tolist())
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"{name} must be made of finite numbers, lists and text") from error


def as_numbers(name: str, values: Any) -> Floats:
    if not np.isfinite(numbers := real_array(name, values)).all():
        raise refusal(name, values, "finite numbers")
    return numbers.copy()


def as_grid(name: str, values: Grid) -> Floats:
    if isinstance(values, Mapping):
        return call_with(grid, name, values)
    numbers = as_numbers(name, values)
    if numbers.ndim != 1 or not numbers.size or (np.diff(numbers) <= 0).any():
        raise refusal(name, values, "a list of numbers in ascending order, with no repeats")
    whole(f"the number of {name}", numbers.size, 1, MAX_POINTS)
    return numbers


def as_table(name: str, values: Any, shape: tuple[int, ...], optional: int = 1) -> Floats:
    """Check a table whose first `optional` axes may be left out, or be of length 1."""
    table = as_numbers(name, values)
    full = (1,) * (len(shape) - table.ndim) + table.shape
    shared = all(given in (1, size) for given, size in zip(full, shape[:optional], strict=False))
    if not shared or full[optional:] != shape[optional:]:
        allowed = " or ".join(map(str, dict.fromkeys([shape[optional:], shape])))
        raise refusal(f"the shape of {name}", table.shape, allowed)
    return table.reshape(full)


def even_moves(settings: Floats, max_step: float | None) -> Floats | None:
    """Return every move between evenly spaced settings, or None if they are not."""
    rises = tidy(settings - settings[0])
    if not np.allclose(rises, np.linspace(0, rises[-1], rises.size), rtol=SLACK, atol=0):
        return None
    if max_step is not None:
        rises = rises[rises <= positive("max_step", max_step) * (1 + SLACK)]
    return np.concatenate([-rises, rises])


def cell_edges(points: Floats) -> Floats:
    """Return the edges halfway between points, and half a step beyond each end."""
    steps = np.diff(points) if points.size > 1 else [np.inf]
    padded = np.concatenate([[points[0] - steps[0]], points, [points[-1] + steps[-1]]])
    return np.asarray((padded[1:] + padded[:-1]) / 2)


def nearest(points: Floats, values: ArrayLike) -> Ints:
    return np.asarray(np.searchsorted((points[1:] + points[:-1]) / 2, values))


def index_of(name: str, value: object, points: Floats) -> int:
    """Find a value on a grid, forgiving the digits lost when it was printed."""
    number = finite(name, value)
    index = min(int(points.searchsorted(number)), points.size - 1)
    if points[index] == number:
        return index
    index = int(nearest(points, number))
    spacing = np.diff(points[max(index - 1, 0) : index + 2]).min(initial=np.abs(points).max())
    if abs(points[index] - number) > 1e-3 * spacing:
        allowed = f"one of the model's, from {points[0]:g} to {points[-1]:g}"
        raise refusal(name, value, f"{allowed} (the nearest is {points[index]:g})")
    return index
