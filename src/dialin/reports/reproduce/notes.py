"""The two short notes beside the 1972 paper: eigenvalue sensitivity, and sums of powers."""

from fractions import Fraction

import numpy as np

from dialin.ground.arrays import Floats
from dialin.planning.eigenvalues import MAX_LEVERRIER_ORDER, jacobi, leverrier, vetter
from dialin.reports.blocks import Table, Text
from dialin.reports.reproduce.power_sums import power_sum_polynomial
from dialin.reports.reproduce.section import Claim, Section

_PRINTED = {
    5: {6: "1/6", 5: "1/2", 4: "5/12", 2: "-1/12"},
    6: {7: "1/7", 6: "1/2", 5: "1/2", 3: "-1/6", 1: "1/42"},
}
_ORDERS = (6, 12, 25, 50)
_NUDGE = 1e-6


def section(seed: int) -> Section:
    rng = np.random.default_rng(seed)
    losses = [_root_error(rng.random((order, order))) for order in _ORDERS]
    rows = [[str(order), f"{loss:.0e}"] for order, loss in zip(_ORDERS, losses, strict=True)]
    remark = (
        "Rains and Vetter compare the two forms by running time. Accuracy settles it today: the "
        f"error of Leverrier's algorithm grows fast, so it stops at order {MAX_LEVERRIER_ORDER}."
    )
    return Section(
        "Two notes: eigenvalue sensitivity and sums of powers",
        [*_eigenvalue_claims(rng.random((8, 8))), *map(_power_claim, _PRINTED)],
        [Text(remark), Table(["Order of a random matrix", "Worst error of an eigenvalue"], rows)],
        {"orders": list(_ORDERS), "leverrier_errors": losses},
    )


def _eigenvalue_claims(matrix: Floats) -> list[Claim]:
    gradient = jacobi(matrix)[1]
    nudges = _NUDGE * np.eye(matrix.size).reshape(-1, *matrix.shape)
    up, down = (np.linalg.eigvals(matrix + sign * nudges).real.max(axis=1) for sign in (1, -1))
    others = {
        "the adjugate form": vetter(matrix)[1],
        "finite differences": (up - down) / 2 / _NUDGE,
    }
    gaps = {name: float(np.abs(gradient.ravel() - x.ravel()).max()) for name, x in others.items()}
    return [
        Claim(f"Jacobi's formula less {name}", "0", gap, agrees=gap < 1e-7)
        for name, gap in gaps.items()
    ]


def _power_claim(power: int) -> Claim:
    printed = _PRINTED[power]
    ours = {degree: term for degree, term in enumerate(power_sum_polynomial(power)) if term}
    theirs = {degree: Fraction(term) for degree, term in printed.items()}
    same = len(ours.items() & theirs.items())
    what = f"Coefficients as printed for the sum of powers, k = {power}"
    return Claim(what, str(len(printed)), same, agrees=ours == theirs)


def _root_error(matrix: Floats) -> float:
    roots = np.roots(leverrier(matrix)[0])
    return float(np.abs(np.linalg.eigvals(matrix)[:, None] - roots).min(axis=1).max())
