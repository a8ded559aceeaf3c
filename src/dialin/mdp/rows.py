"""Rows of chances in one layout, so that each compiled loop serves dense and sparse models."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dialin.compiled import rule, vector_rule
from dialin.ground.arrays import Floats

# Unsigned, so that compiled loops need not check for an index that counts from the end.
Indices = NDArray[np.uint32]
MAX_ENTRIES = 2**31 - 1


class Rows(NamedTuple):
    """Row i is chances[starts[i] : stops[i]]. Dense rows are full, and list no successors."""

    chances: Floats
    successors: Indices
    starts: Indices
    stops: Indices


def dense_rows(matrix: Floats) -> Rows:
    edges = np.arange(0, matrix.size + 1, matrix.shape[-1], dtype=np.uint32)
    return Rows(matrix.ravel(), np.empty(0, np.uint32), edges[:-1], edges[1:])


def sparse_rows(matrix: Any) -> Rows:
    """Share the arrays of a SciPy CSR matrix, where their types allow."""
    successors, edges = (
        array.astype(np.int32, "C", copy=not array.flags.behaved).view(np.uint32)
        for array in (matrix.indices, matrix.indptr)
    )
    chances = matrix.data.astype(np.float64, "C", copy=not matrix.data.flags.behaved)
    return Rows(chances, successors, edges[:-1], edges[1:])


def compress(dense: Rows) -> Rows:
    """Drop the zeros from dense rows."""
    kept = np.flatnonzero(dense.chances != 0)
    successors = (kept % dense.stops[0]).astype(np.uint32)
    edges = np.searchsorted(kept, np.append(dense.starts, dense.stops[-1])).astype(np.uint32)
    return Rows(dense.chances[kept], successors, edges[:-1], edges[1:])


@rule
def expect(rows: Rows, which: Indices, values: Floats, means: Floats) -> None:
    """Set means[i] to the mean of `values` over the successors in row which[i]."""
    if len(rows.successors) == 0:
        for index in range(len(which)):
            means[index] = _dot(rows.chances, rows.starts[which[index]], values)
    else:
        for index in range(len(which)):
            means[index] = expect_sparse(rows, which[index], values)


@rule
def prefetch(rows: Rows, which: Indices, scratch: Floats) -> None:
    """Read the ends of scattered rows in a loop so short that the waits for memory overlap."""
    if len(rows.successors):
        for index in range(len(which)):
            first, last = rows.starts[which[index]], rows.stops[which[index]] - np.uint32(1)
            ends = rows.successors[first] + rows.successors[last]
            scratch[index] = rows.chances[first] + rows.chances[last] + ends


@rule
def expect_sparse(rows: Rows, row: np.uint32, values: Floats) -> float:
    total, entry, stop = 0.0, np.uint64(rows.starts[row]), np.uint64(rows.stops[row])
    while entry < stop:
        total += rows.chances[entry] * values[rows.successors[entry]]
        entry += np.uint64(1)
    return total


@vector_rule
def _dot(chances: Floats, start: int, values: Floats) -> float:
    total = 0.0
    for state in range(len(values)):
        total += chances[np.uint64(start + state)] * values[state]
    return total
