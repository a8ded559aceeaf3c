"""Checks of the tables and counts that automata and environments are given."""

from typing import Any

import numpy as np

from dialin.errors import refusal
from dialin.ground.arrays import Floats, real_array
from dialin.ground.chances import as_chances
from dialin.validate import whole


def count(name: str, value: Any) -> int:
    return whole(name, value, 1, 10**9)


def number_table(name: str, value: Any) -> Floats:
    """Accept rows of equal length; a flat list is one row."""
    table = np.array(real_array(name, value), ndmin=2)
    if table.ndim != 2 or not table.shape[1]:
        raise refusal(name, value, "rows of numbers, all of one length")
    return table


def probability_table(name: str, value: Any, *, missing: bool = False) -> Floats:
    table = number_table(name, value)
    allowed = ((table >= 0) & (table <= 1)) | (np.isnan(table) & missing)
    if not allowed.all():
        row, column = np.argwhere(~allowed)[0]
        where = f"{name} in row {row + 1}, column {column + 1}"
        raise refusal(where, float(table[row, column]), "from 0 to 1")
    return table


def distributions(name: str, value: Any, shape: tuple[int, ...]) -> Floats:
    """Accept a table whose rows each sum to 1."""
    table = probability_table(name, value)
    if table.shape != shape:
        raise refusal(f"the shape of {name}", table.shape, str(shape))
    for row, chances in enumerate(table, 1):
        as_chances(f"{name} in row {row}", chances)
    return table
