"""The arrays in which a few patterns are filtered side by side.

Row 0 is what the series share, and series k is row k + 1. A row's terms are the level, then the
drifts in use, then a cosine and a sine for each wave. Uncertainty is stored as the part of the
prior variance that the data have explained, so a row of zeros is a row that knows nothing.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dialin.cycles.pattern import DRIFT_TICKS, MAX_WAVES, STRONG, Pattern, divides
from dialin.ground.arrays import Floats

Records = NDArray[Any]
MAX_TERMS = 1 + len(DRIFT_TICKS) + 2 * MAX_WAVES
_LULL = 2.5

DESIGN = np.dtype(
    [
        ("terms", "i8"),
        ("waves", "i8"),
        ("bins", "i8"),
        ("sides", "i8"),  # 2 if anything is shared.
        ("width", "f8"),  # Of a cell, in time.
        ("fading", "f8"),
        ("swell", "f8"),
        ("lull", "f8"),  # A fall toward zero by more deviations than this is a holiday.
        ("cell_prior", "f8", 2),
        ("frequency", "f8", MAX_WAVES),
        ("prior", "f8", (2, MAX_TERMS)),
        ("decay", "f8", MAX_TERMS),
        ("tied", "f8", MAX_TERMS),  # 1 for a term that is the same at each visit to a cell.
    ]
)
STANDING = np.dtype([(name, "f8") for name in ("score", "noise", "seen", "centre", "origin")])
CELL = np.dtype([(name, "f8") for name in ("mean", "explained", "share", "time")])


class Bank(NamedTuple):
    designs: Records  # (pattern,)
    standings: Records  # (pattern,)
    means: Floats  # (pattern, row, term)
    explained: Floats  # (pattern, row, term, term)
    times: Floats  # (pattern, row): of the last update, from the origin
    cells: Records  # (pattern, row, bin)
    scratch: Floats


LEARNT = ("standings", "means", "explained", "times", "cells")


def new_bank(patterns: Sequence[Pattern], series: int, tick: float) -> Bank:
    designs = np.zeros(len(patterns), DESIGN)
    for design, pattern in zip(designs, patterns, strict=True):
        _lay_out(design, pattern, series, tick)
    rows = (len(patterns), series + 1)
    terms, bins = max(designs["terms"].tolist()), max(designs["bins"].tolist())
    return Bank(
        designs,
        np.zeros(len(patterns), STANDING),
        np.zeros((*rows, terms)),
        np.zeros((*rows, terms, terms)),
        np.zeros(rows),
        np.zeros((*rows, bins), CELL),
        np.zeros((2, 5, MAX_TERMS)),
    )


def copy_learnt(source: Bank, index: int, target: Bank, place: int) -> None:
    """Copy what one pattern has learnt into a bank that may be padded differently."""
    target.standings[place] = source.standings[index]
    for name in LEARNT[1:]:
        old, new = getattr(source, name)[index], getattr(target, name)[place]
        common = tuple(map(slice, map(min, old.shape, new.shape)))
        new[common] = old[common]


def _lay_out(design: Any, pattern: Pattern, series: int, tick: float) -> None:
    cells, fading = pattern.cells, pattern.fading / tick
    terms = [(pattern.level, 0.0, 0.0, True)]
    for sizes, ticks in zip(pattern.drifts, DRIFT_TICKS, strict=True):
        if any(sizes):
            terms.append((*sizes, 1 / (ticks * tick), False))
    for period, sizes in pattern.waves:
        terms += [(*sizes, fading, cells is not None and divides(period, cells.period))] * 2
    count, waves = len(terms), len(pattern.waves)
    own, shared, decay, tied = zip(*terms, strict=True)
    design["terms"], design["waves"], design["fading"] = count, waves, fading
    design["swell"] = pattern.swell
    strong = sum(pattern.strengths().values()) > STRONG
    design["lull"] = _LULL if strong and series > 1 else math.inf
    design["sides"] = 1 + (any(shared) or (cells is not None and cells.sizes[1] > 0))
    design["frequency"][:waves] = [1 / wave.period for wave in pattern.waves]
    design["prior"][:, :count] = own, shared
    design["decay"][:count], design["tied"][:count] = decay, tied
    design["bins"], design["width"] = (cells.bins, cells.period / cells.bins) if cells else (1, 1)
    design["cell_prior"] = cells.sizes if cells else 0
