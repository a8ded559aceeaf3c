"""The named learners and environments of an experiment, with their grids spread out."""

import copy
import itertools
import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from dialin.contract import Plain
from dialin.errors import InputError, located, refusal
from dialin.validate import whole

MAX_VARIANTS = 10_000

T = TypeVar("T")


@dataclass(frozen=True)
class Variant(Generic[T]):
    """A learner or an environment at one point of its grid."""

    name: str
    point: Plain
    place: str
    made: T

    @property
    def label(self) -> str:
        return self.name + _spell(self.point)


def spread(
    argument: str,
    given: Any,
    make: Callable[[Any, Plain], T],
    take_apart: Callable[[Any], tuple[Any, Plain]] = lambda kind: (kind, {}),
) -> list[Variant[T]]:
    """Make every variant of one item, a list of items, or a dict of them by name.

    An item is a table with a `kind`, settings and perhaps a `name` and a `grid`, or a kind alone.
    `take_apart(kind)` gives any settings that a kind brings along; `make(kind, settings)` builds.
    """
    variants: dict[str, Variant[T]] = {}
    for number, (place, table) in enumerate(_tables(argument, given), 1):
        with located(place):
            if "kind" not in table:
                raise InputError(f"the key 'kind' is required; got the keys {list(table)}")
            kind, brought = take_apart(table.pop("kind"))
            points = _points(table.pop("grid", {}))
        unnamed = _name_of(kind)
        if any(unnamed + _spell(point) in variants for point in points):
            unnamed += f" {number}"
        name = str(table.pop("name", unnamed))
        for point in points:
            with located(where := place + _spell(point)):
                variant = Variant(name, point, where, make(kind, _at_point(brought | table, point)))
                if variants.setdefault(variant.label, variant) is not variant:
                    raise InputError(f"{variant.label!r} comes twice")
        whole(f"the number of {argument}", len(variants), limit=MAX_VARIANTS)
    whole(f"the number of {argument}", len(variants), 1)
    return list(variants.values())


def _tables(argument: str, given: Any) -> list[tuple[str, Plain]]:
    """Return the place of each item, and the item as a table."""

    def table(item: Any) -> Plain:
        return dict(item) if isinstance(item, Mapping) else {"kind": item}

    if isinstance(given, Mapping) and "kind" not in given:
        return [(f"{argument}[{key!r}]", table(given[key]) | {"name": key}) for key in given]
    items = given if isinstance(given, list | tuple) else [given]
    return [(f"{argument}[{number}]", table(item)) for number, item in enumerate(items, 1)]


def _name_of(kind: Any) -> str:
    if isinstance(kind, str):
        return kind
    return str(getattr(kind, "kind", getattr(kind, "__name__", type(kind).__name__.lower())))


def _points(grid: Any) -> list[Plain]:
    axes = dict(_axes("grid", grid))
    whole("the size of the grid", math.prod(map(len, axes.values())), limit=MAX_VARIANTS)
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _axes(place: str, grid: Any) -> Iterator[tuple[str, list[Any]]]:
    """Yield each list of values under its dotted name, such as `lower.rate`."""
    if not isinstance(grid, Mapping):
        raise refusal(place, grid, "a table of settings, each with a list of values")
    for key, axis in grid.items():
        values = axis.tolist() if hasattr(axis, "tolist") else axis
        if isinstance(values, Mapping):
            yield from _axes(f"{place}.{key}", values)
        elif isinstance(values, list | tuple | range) and values:
            yield f"{place}.{key}".removeprefix("grid."), list(values)
        else:
            raise refusal(f"{place}.{key}", values, "a list of values")


def _at_point(settings: Plain, point: Plain) -> Plain:
    settings = copy.deepcopy(settings)
    for dotted, value in point.items():
        *parents, key = dotted.split(".")
        table = settings
        for parent in parents:
            if isinstance(table.setdefault(parent, {}), str):
                table[parent] = {"kind": table[parent]}
            if not isinstance(table := table[parent], dict):
                raise refusal(parent, table, f"a table, for the grid to vary {dotted}")
        table[key] = copy.deepcopy(value)
    return settings


def _spell(point: Plain) -> str:
    return f" ({', '.join(f'{key}={value}' for key, value in point.items())})" if point else ""
