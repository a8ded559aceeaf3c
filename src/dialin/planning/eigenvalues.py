"""How an eigenvalue moves with each entry of its matrix, in the two forms of Rains and Vetter."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dialin.errors import InputError, refusal
from dialin.ground.arrays import Floats
from dialin.planning.models.grids import as_numbers
from dialin.validate import whole

MAX_LEVERRIER_ORDER = 12
# Rounding splits a double eigenvalue by about the square root of the machine's precision.
SEPARATION = 1e-6

Numbers = NDArray[Any]


class RepeatedEigenvalueError(InputError):
    """The eigenvalue is not simple, so it has no derivative."""


def jacobi(matrix: ArrayLike, near: complex | None = None) -> tuple[complex, Numbers]:
    """Return the eigenvalue nearest to `near`, or else the rightmost, and its gradient.

    dl = v' dY u / (v' u), with right and left eigenvectors u and v.
    """
    from scipy.linalg import eig

    values, left, right = eig(_square(matrix), left=True)
    chosen = _pick(values, near)
    v, u = left[:, chosen].conj(), right[:, chosen]
    return _real_if_so(values[chosen], np.outer(v, u) / (v @ u))


def vetter(matrix: ArrayLike, near: complex | None = None) -> tuple[complex, Numbers]:
    """Return what `jacobi` does, for a small matrix and without eigenvectors.

    dl = tr(adj(l I - Y) dY) / tr(adj(l I - Y)).
    """
    square = _square(matrix)
    whole("the matrix's order", len(square), limit=MAX_LEVERRIER_ORDER)
    polynomial, terms = leverrier(square)
    # The polynomial's roots stray too far from a multiple eigenvalue to show that it is one.
    values, roots = np.linalg.eigvals(square), np.roots(polynomial)
    value = roots[np.abs(roots - values[_pick(values, near)]).argmin()]
    adjugate = np.tensordot(value ** np.arange(len(square))[::-1], terms, 1)
    return _real_if_so(value, adjugate.T / np.trace(adjugate))


def leverrier(matrix: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients of det(l I - Y) and of adj(l I - Y), highest power first.

    B_0 = I, c_k = -tr(Y B_(k-1)) / k and B_k = Y B_(k-1) + c_k I. Rounding grows fast with k.
    """
    identity = np.eye(len(matrix))
    polynomial, terms = [1.0], [identity]
    for k in range(1, len(matrix) + 1):
        product = matrix @ terms[-1]
        polynomial.append(-np.trace(product) / k)
        terms.append(product + polynomial[-1] * identity)
    return np.array(polynomial), np.array(terms[:-1])


def _square(matrix: ArrayLike) -> Floats:
    square = as_numbers("matrix", matrix)
    if square.ndim != 2 or not 0 < len(square) == square.shape[1]:
        raise refusal("the shape of matrix", square.shape, "square")
    return square


def _pick(values: Numbers, near: complex | None) -> int:
    chosen = int(values.real.argmax() if near is None else np.abs(values - near).argmin())
    if (np.abs(values - values[chosen]) <= SEPARATION * np.abs(values).max()).sum() > 1:
        value = np.real_if_close(values[chosen])
        raise RepeatedEigenvalueError(
            f"the eigenvalue {value:.6g} is repeated: it has no derivative"
        )
    return chosen


def _real_if_so(value: complex, gradient: Numbers) -> tuple[complex, Numbers]:
    return (complex(value), gradient) if value.imag else (float(value.real), gradient.real)
