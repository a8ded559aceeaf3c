"""The factor by which one more try cuts a plan's misses, and the entries that move it most."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from dialin.contract import Plain
from dialin.errors import InputError
from dialin.ground.arrays import Floats, Ints
from dialin.planning.eigenvalues import SEPARATION, RepeatedEigenvalueError
from dialin.planning.models.error import ErrorModel
from dialin.planning.solving.answers import Plan, Start
from dialin.planning.solving.measured_plan import MeasuredPlan
from dialin.planning.solving.objectives import TIE
from dialin.validate import whole

_DENSE_ORDER = 150


@dataclass(frozen=True)
class Entry:
    """The chance that a `move` from `source` misses and ends at `result`.

    Each 1% by which that chance rises, at the expense of hits, raises the factor by `share`%.
    """

    source: dict[str, float]
    move: float
    result: dict[str, float]
    share: float


@dataclass(frozen=True)
class Sensitivity:
    """In the long run, and from the worst start, each try leaves `factor` of the misses.

    `at_deadline` is the share that one try past this deadline leaves, from the start if one was
    given and otherwise from all. Only it counts the runs that have left the grid.
    """

    factor: float
    at_deadline: float
    entries: list[Entry]

    def summary(self) -> Plain:
        return asdict(self)


def sensitivity(plan: Plan[Any], start: Start | None = None, *, count: int = 10) -> Sensitivity:
    """Analyse the closed loop Y outside the band, with the moves made when all tries are left.

    The factor is its largest eigenvalue l, and an entry's share is Y_ij dl/dY_ij / l by Jacobi's
    formula, summed over the states that use the entry. All shares together come to 1.
    """
    count = whole("count", count, 1)
    if not isinstance(plan, MeasuredPlan):
        raise InputError("sensitivity needs a measured error: with a hidden offset no try repeats")
    loop, states = plan.closed_loop()
    at_deadline = _left_by_one_more_try(plan, start)
    factor, members = _slowest_class(loop)
    if factor == 0:
        return Sensitivity(0.0, at_deadline, [])
    inner = loop[members][:, members].tocoo()
    shares = _shares(inner, factor)
    sources, results = states[members][inner.row], states[members][inner.col]
    return Sensitivity(factor, at_deadline, _largest_entries(plan, sources, results, shares, count))


def _left_by_one_more_try(plan: MeasuredPlan, start: Start | None) -> float:
    longer = plan.for_chance(plan.tries + 1)
    if start is None:
        now, then = (1 - longer.chances[-2:]).sum(axis=(1, 2, 3)).tolist()
    else:
        left = start.get("tries_left", plan.tries)
        outlooks = (longer.next_outlook(**start | {"tries_left": n}) for n in (left, left + 1))
        now, then = (1 - outlook.chance for outlook in outlooks)
    return float(then / now) if now > TIE else 0.0


def _slowest_class(loop: Any) -> tuple[float, Ints]:
    """Return the largest eigenvalue, and the states that lead to one another and give it.

    Within such a class it is simple (Perron and Frobenius), so it repeats only if classes tie.
    """
    from scipy.sparse.csgraph import connected_components

    if not loop.nnz:
        return 0.0, np.zeros(0, np.int64)
    _, labels = connected_components(loop, connection="strong")
    classes = np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
    staying = loop.diagonal()
    roots = np.array([_perron(loop[c][:, c])[0] if len(c) > 1 else staying[c[0]] for c in classes])
    factor = float(min(roots.max(), 1))
    if factor > 0 and (tied := int((roots >= factor * (1 - SEPARATION)).sum())) > 1:
        raise RepeatedEigenvalueError(
            f"each try leaves {factor:.4g} of the misses, but that eigenvalue is repeated: "
            f"{tied:,} separate sets of states are equally slow, so it has no derivative"
        )
    return factor, classes[roots.argmax()]


def _perron(matrix: Any) -> tuple[float, Floats]:
    """Return the largest eigenvalue of one class, and its right eigenvector."""
    from scipy.sparse.linalg import eigs

    if matrix.shape[0] <= _DENSE_ORDER:
        values, vectors = np.linalg.eig(matrix.toarray())
    else:
        values, vectors = eigs(matrix, 1, which="LR", v0=np.ones(matrix.shape[0]), ncv=40)
    chosen = values.real.argmax()
    return float(values[chosen].real), np.abs(vectors[:, chosen])


def _shares(inner: Any, factor: float) -> Floats:
    right, left = _perron(inner)[1], _perron(inner.T)[1]
    return np.asarray(inner.data * left[inner.row] * right[inner.col] / (factor * left @ right))


def _largest_entries(
    plan: MeasuredPlan, sources: Ints, results: Ints, shares: Floats, count: int
) -> list[Entry]:
    model = plan.model
    moves = model.sizes[sources % model.settings.size, plan.policy[-1].ravel()[sources]]
    # Where a move has one effect at every setting, one entry serves many states.
    pooled = isinstance(model, ErrorModel) and model.effects.shape[1] == 1
    stride = model.settings.size if pooled else 1
    move_codes = np.unique(moves, return_inverse=True)[1]
    keys = np.ravel_multi_index(
        (move_codes, sources // stride, results // stride),
        (move_codes.max() + 1, *[model.in_band.size] * 2),
    )
    _, firsts, entry_of = np.unique(keys, return_index=True, return_inverse=True)
    totals = np.bincount(entry_of, shares)

    def name(state: int) -> dict[str, float]:
        return {k: v for k, v in model.state_at(state).items() if not (pooled and k == "setting")}

    top = np.argsort(-totals, kind="stable")[:count]
    return [
        Entry(name(sources[first]), float(moves[first]), name(results[first]), float(total))
        for first, total in zip(firsts[top], totals[top], strict=True)
    ]
