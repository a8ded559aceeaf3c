"""Turn a user's functions, formulas and distributions into tables over the grids."""

import inspect
import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import numpy as np

from dialin.errors import DialinError, InputError, refusal
from dialin.ground.arrays import Floats
from dialin.ground.keywords import call_with
from dialin.planning.models.formulas import evaluate
from dialin.planning.models.grids import as_table
from dialin.planning.models.limits import require_room
from dialin.validate import finite

Axes = Mapping[str, Floats]
"""The variables that a function may name, shaped to broadcast against each other."""


def is_function(given: object) -> bool:
    return isinstance(given, str | Mapping) or callable(given) or hasattr(given, "cdf")


def spell(given: Any, table: Floats) -> Any:
    """Return plain data for a part of a model: its formulas if it has them, or else its table."""
    if isinstance(given, Mapping) and not any(map(callable, given.values())):
        return {key: part if isinstance(part, str) else float(part) for key, part in given.items()}
    return given if isinstance(given, str) else table.tolist()


def tabulate(name: str, function: Any, axes: Axes) -> Floats:
    """Evaluate a function, formula or number. An axis that it ignores keeps a length of 1."""
    with np.errstate(all="ignore"):
        if isinstance(function, str):
            values = evaluate(name, function, axes)
        elif callable(function):
            values = _apply(name, function, axes, lambda result: np.asarray(result, float), "()")
        else:
            values = np.asarray(finite(name, function))
    values = _with_all_axes(values, axes)
    require(name, np.isfinite(values), axes, "a finite number")
    return values


def tabulate_response(response: Any, axes: Axes) -> Floats:
    """Return a response on all the axes. Given as a table, it may leave out the first."""
    shape = np.broadcast_shapes(*(axis.shape for axis in axes.values()))
    require_room(f"a response of shape {shape}", 8 * math.prod(shape))
    if is_function(response):
        return np.broadcast_to(tabulate("response", response, axes), shape)
    return np.broadcast_to(as_table("response", response, shape), shape)


def distribute(name: str, function: Any, axes: Axes, edges: Floats, still: Floats) -> Floats:
    """Tabulate the chance before, between and after the `edges`, on a new last axis.

    `function` returns a SciPy distribution or an exact value, or is a normal distribution's
    `mean` and `sd` by name. SciPy leaves a distribution with no spread undefined, so where that
    happens for a move of 0, the value stays `still`.
    """
    if isinstance(function, str):
        function = {"mean": function}
    with np.errstate(all="ignore"):
        if isinstance(function, Mapping):
            below = call_with(
                lambda mean, sd=0: _normal(name, mean, sd, axes, edges), name, function
            )
        else:
            below = _apply(name, function, axes, lambda result: _below(result, edges), "(n)")
    undefined = np.isnan(below) & (axes["move"] == 0)[..., None]
    below = np.where(undefined, edges >= still[..., None], below)
    require(name, np.isfinite(below).all(axis=-1), axes, "a distribution")
    return np.maximum(np.diff(below, prepend=0, append=1), 0)


def quantiles(name: str, function: Any, axes: Axes, levels: Floats, still: Floats) -> Floats:
    """Tabulate the values below which these shares lie, for a function as `distribute` takes."""
    from scipy.special import ndtri

    if isinstance(function, str):
        function = {"mean": function}
    if isinstance(function, Mapping):
        mean, sd = (tabulate(name, function.get(key, 0), axes) for key in ("mean", "sd"))
        return np.asarray(mean[..., None] + sd[..., None] * ndtri(levels))
    with np.errstate(all="ignore"):
        values = _apply(name, function, axes, lambda result: _at_levels(result, levels), "(n)")
    return np.where(np.isnan(values), still[..., None], values)


def _at_levels(result: Any, levels: Floats) -> Floats:
    if not hasattr(result, "cdf"):
        return np.repeat(np.asarray(result, float)[..., None], levels.size, axis=-1)
    if (inverse := getattr(result, "ppf", getattr(result, "icdf", None))) is None:
        raise refusal("a function's result", result, "a SciPy distribution")
    values: Floats = inverse(levels.reshape(-1, *[1] * np.ndim(inverse(0.5))))
    return np.moveaxis(values, 0, -1)


def require(name: str, sound: Any, axes: Axes, allowed: str) -> None:
    """Name the first place at which a function's value is not sound."""
    if not sound.all():
        index = np.argwhere(~sound)[0]
        place = ", ".join(
            f"{key}={axis[tuple(np.minimum(index, np.array(axis.shape) - 1))]:g}"
            for key, axis in axes.items()
        )
        raise InputError(f"{name} must be {allowed} everywhere, and is not at {place}")


def _with_all_axes(values: Floats, axes: Axes) -> Floats:
    dimensions = next(iter(axes.values())).ndim
    return values.reshape((1,) * (dimensions - values.ndim) + values.shape)


def _normal(name: str, mean: Any, sd: Any, axes: Axes, edges: Floats) -> Floats:
    from scipy.special import ndtr

    centre, spread = tabulate(f"{name}.mean", mean, axes), tabulate(f"{name}.sd", sd, axes)
    require(f"{name}.sd", spread >= 0, axes, "at least 0")
    _require_room(name, (centre, spread, axes["move"]), edges.size)
    gap = edges - centre[..., None]
    return np.where(spread[..., None] > 0, ndtr(gap / spread[..., None]), gap >= 0)


def _below(result: Any, edges: Floats) -> Floats:
    """Return the chance of lying at or below each edge."""
    if not hasattr(result, "cdf") and not isinstance(result, Real | np.ndarray):
        raise refusal("a function's result", result, "a SciPy distribution or one exact value")
    cdf = result.cdf if hasattr(result, "cdf") else lambda edge: np.heaviside(edge - result, 1)
    dimensions = np.ndim(cdf(0.0))
    _require_room("the distribution", (cdf(0.0),), edges.size)
    return np.moveaxis(np.asarray(cdf(edges.reshape(-1, *[1] * dimensions)), float), 0, -1)


def _require_room(name: str, arrays: tuple[Any, ...], points: int) -> None:
    rows = np.broadcast(*arrays).size
    require_room(f"{name}, with {rows:,} rows of {points + 1:,} chances,", 5 * rows * points)


def _apply(
    name: str, function: Any, axes: Axes, finish: Callable[[Any], Floats], core: str
) -> Floats:
    """Call with whole arrays; a function written for single numbers is called point by point."""
    wanted = _variables(name, function, axes)

    def call(*values: Any) -> Floats:
        return finish(function(**dict(zip(wanted, values, strict=True))))

    arrays = [axes[key] for key in wanted]
    signature = ",".join(["()"] * len(arrays)) + "->" + core
    for attempt in (call, lambda *grids: np.vectorize(call, signature=signature)(*grids)):
        try:
            return np.asarray(attempt(*arrays))
        except DialinError:
            raise
        except (TypeError, ValueError, ArithmeticError) as error:
            fault = error
    raise InputError(f"{name} cannot be worked out on the whole grid: {fault}") from fault


def _variables(name: str, function: Any, axes: Axes) -> list[str]:
    if hasattr(function, "cdf"):
        raise InputError(f"{name} must be a function of the move that returns the distribution")
    parameters = inspect.signature(function).parameters
    for key, parameter in parameters.items():
        if key not in axes and parameter.default is parameter.empty:
            raise refusal(f"a parameter of {name}", key, "one of " + ", ".join(axes))
    return [key for key in parameters if key in axes]
