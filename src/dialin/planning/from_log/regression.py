"""Least squares for each group of a log, drawn toward the groups' average."""

import numpy as np

from dialin.ground.arrays import Bools, Floats
from dialin.planning.from_log.log import Log

_RIDGE = 1e-9
_POOLING_ROUNDS = 25
# A group's noise is estimated as if it had this many more rows of the average group's.
_BORROWED_ROWS = 5


def group_means(log: Log, known: Bools, values: Floats, borrowed: float = _RIDGE) -> Floats:
    """Average the known rows of each group, with `borrowed` more rows of the overall mean."""
    sums, counts = log.sums(values * known), np.add.reduceat(known, log.starts, dtype=np.int64)
    overall = sums.sum(axis=-1, keepdims=True) / counts.sum()
    return np.asarray((sums + borrowed * overall) / (counts + borrowed))


def moments(known: Bools, columns: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Return the two sides of the normal equations of the known rows."""
    kept = columns.T * known
    return kept @ columns + _RIDGE * np.eye(len(kept)), kept @ values


def pooled(known: Bools, columns: Floats, values: Floats) -> Floats:
    return np.asarray(np.linalg.solve(*moments(known, columns, values)))


def earlier(log: Log, values: Floats) -> Floats:
    """Return the row before in the same group, or 0."""
    shifted = np.empty_like(values)
    shifted[1:], shifted[log.starts] = values[:-1], 0
    return shifted


def carried(log: Log, known: Bools, before: Floats, after: Floats) -> float:
    """Return the share of `before` that is found in `after`, shrunk where it could be luck."""
    kept, rows = before * known, np.count_nonzero(known)
    slope = kept @ after / (kept @ kept + 1e-300)
    # Residuals about a fitted mean understate it by about (1 + 3 slope) over a group's rows.
    slope += (1 + 3 * slope) * min(len(log.members) / rows, 0.1)
    evidence = rows * slope**2
    return float(np.clip(slope * evidence / (evidence + 1), 0, 1))


def regress(log: Log, known: Bools, columns: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Return each group's coefficients, of which the first is its mean, and their covariance."""
    means = group_means(log, known, values)
    columns, centred = _decorrelate(log, known, columns, values - log.each_row(means))
    common = pooled(known, columns, centred)
    squares = (centred - columns @ common) ** 2 + 1e-20 * np.mean(values**2)
    noise = group_means(log, known, squares, _BORROWED_ROWS)

    def products(other: Floats) -> Floats:
        return np.asarray(log.sums(columns.T * (other * known)) / noise).T

    precisions = np.stack([products(column) for column in columns.T], axis=1)
    vague = 100 * float(np.mean(centred[known] ** 2) + noise.mean())
    coefficients, covariances = _shrink(precisions, products(centred), common, vague)
    coefficients[:, 0] = means
    return coefficients, covariances


def _decorrelate(log: Log, known: Bools, columns: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Take out what each row inherits from the last, so that drift is not read as an effect."""
    residuals = values - columns @ pooled(known, columns, values)
    share = min(carried(log, known, earlier(log, residuals), residuals), 0.99) * log.is_sequence
    columns, values = (part - share * earlier(log, part) for part in (columns, values))
    for part in (columns, values):
        part[log.starts] *= np.sqrt(1 - share**2)
    return columns, values


def _shrink(
    precisions: Floats, evidence: Floats, common: Floats, vague: float
) -> tuple[Floats, Floats]:
    """Let slopes vary between groups about a common value, with a variance that EM finds."""
    seen, variety = precisions[:, 0, 0] > 0, np.full(len(common), vague)
    for _ in range(_POOLING_ROUNDS if seen.sum() > 2 else 1):
        covariances = np.linalg.inv(precisions + np.diag(1 / variety))
        coefficients = (covariances @ (evidence + common / variety)[..., None])[..., 0]
        common = coefficients[seen].mean(axis=0)
        scatter = (coefficients - common) ** 2 + covariances.diagonal(axis1=1, axis2=2)
        variety[1:] = np.minimum(scatter[seen, 1:].sum(axis=0) / max(seen.sum() - 1, 1), vague)
    return coefficients, covariances
