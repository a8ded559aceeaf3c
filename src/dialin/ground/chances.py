"""The one check that a row of chances is a distribution."""

import numpy as np

from dialin.errors import InputError, refusal
from dialin.ground.arrays import Floats

SUM_TOLERANCE = 1e-5
"""A sum this near 1 is 1 but for the digits lost in typing or in single precision."""


def as_chances(name: str, rows: Floats) -> Floats:
    """Check that each row on the last axis is a distribution, and take out the rounding."""
    totals = rows.sum(axis=-1, keepdims=True)
    sound = (np.abs(totals[..., 0] - 1) <= SUM_TOLERANCE) & (rows.min(axis=-1) >= 0)
    if not sound.all():
        index = tuple(np.argwhere(~sound)[0].tolist())
        raise bad_chances(f"{name}{list(index) or ''}", rows[index])
    # Rows that are right already stay bit for bit, so that what was saved resumes exactly.
    return np.where(np.abs(totals - 1) > 1e-14, rows / totals, rows)


def bad_chances(name: str, row: Floats) -> InputError:
    """Say what is wrong with a row that is not a distribution."""
    if len(wrong := row[~(row >= 0)]):
        return refusal(name, float(wrong[0]), "chances from 0 to 1")
    return InputError(f"{name} must sum to 1; got {row.sum():.8g}")
