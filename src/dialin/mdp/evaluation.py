"""The values of a chain that mixes slowly, as a linear system solved the way that suits it."""

from typing import Any

import numpy as np

from dialin.compiled import rule
from dialin.ground.arrays import Floats
from dialin.mdp.rows import Rows, expect, expect_sparse
from dialin.mdp.stopping import ROUNDING

# A banded solve is taken while it needs fewer operations than this for each entry of the chain.
_DIRECT_COST = 1000
_KRYLOV_STEPS = 200


def accumulate(rows: Rows, changes: Floats, tolerance: float) -> Floats:
    """Return the sum of all the changes to come: x in (I - g P) x = changes."""
    states = len(changes)
    if len(rows.successors) == 0:
        system = np.eye(states) - rows.chances.reshape(states, states)
        return np.asarray(np.linalg.solve(system, changes))
    staying = np.zeros(states)
    below, above, entries = _survey(rows, staying)
    if entries == states:
        return _by_doubling(rows, changes)
    if states * (below + 10) * (below + above) <= _DIRECT_COST * entries:
        return _by_bands(rows, changes, below, above)
    return _by_krylov(rows, changes, 1 / (1 - staying), tolerance)


def _by_doubling(rows: Rows, changes: Floats) -> Floats:
    """With one successor for each state, two jumps of n steps make one of 2 n."""
    total, weights, successors = changes, rows.chances[rows.starts], rows.successors[rows.starts]
    while weights.max() > ROUNDING:
        total = total + weights * total.take(successors)
        weights, successors = weights * weights.take(successors), successors.take(successors)
    return total


def _by_bands(rows: Rows, changes: Floats, below: int, above: int) -> Floats:
    from scipy.linalg import solve_banded

    bands = np.zeros((below + above + 1, len(changes)))
    _fill_bands(rows, bands, above)
    return np.asarray(solve_banded((below, above), bands, changes, check_finite=False))


def _by_krylov(rows: Rows, changes: Floats, pivots: Floats, tolerance: float) -> Floats:
    """Use BiCGSTAB, whose memory is known beforehand; a sparse LU can fill in without limit."""
    from scipy.sparse.linalg import LinearOperator, bicgstab

    states = np.arange(len(changes), dtype=np.uint32)

    def system(x: Floats) -> Floats:
        later = np.empty_like(x)
        expect(rows, states, x, later)
        return x - later

    def smooth(x: Floats) -> Floats:
        total = np.zeros_like(x)
        _gauss_seidel(rows, pivots, x, total)
        return total

    def operator(apply: Any) -> Any:
        return LinearOperator((len(changes), len(changes)), apply, dtype=float)

    size = np.abs(changes).max()  # SciPy's test for a breakdown takes no account of scale.
    scaled, options = changes / size, {"rtol": tolerance / size, "maxiter": _KRYLOV_STEPS}
    with np.errstate(all="ignore"):
        total, _ = bicgstab(operator(system), scaled, M=operator(smooth), **options)
        helped = np.linalg.norm(scaled - system(total)) < np.linalg.norm(scaled)
    return np.asarray(size * total if helped else smooth(changes))


@rule
def _gauss_seidel(rows: Rows, pivots: Floats, changes: Floats, total: Floats) -> None:
    states = len(changes)
    for step in range(2 * states):
        state = np.uint32(min(step, 2 * states - 1 - step))
        missing = changes[state] + expect_sparse(rows, state, total) - total[state]
        total[state] += pivots[state] * missing


@rule
def _survey(rows: Rows, diagonal: Floats) -> tuple[int, int, int]:
    """Fill in the diagonal. Return how far entries reach below and above it, and their number."""
    below = above = entries = 0
    for state in range(len(diagonal)):
        for entry in range(rows.starts[state], rows.stops[state]):
            offset = int(np.int64(rows.successors[entry])) - state
            below, above, entries = max(below, -offset), max(above, offset), entries + 1
            if offset == 0:
                diagonal[state] += rows.chances[entry]
    return below, above, entries


@rule
def _fill_bands(rows: Rows, bands: Floats, above: int) -> None:
    """Write I - g P in LAPACK's band storage."""
    for state in range(bands.shape[1]):
        bands[above, state] += 1
        for entry in range(rows.starts[state], rows.stops[state]):
            successor = np.int64(rows.successors[entry])
            bands[above + state - successor, successor] -= rows.chances[entry]
