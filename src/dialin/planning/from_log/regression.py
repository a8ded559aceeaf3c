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
    groups, count = log.groups[known], len(log.members)
    sums = np.bincount(groups, values[known], count) + borrowed * values[known].mean()
    return np.asarray(sums / (np.bincount(groups, minlength=count) + borrowed))


def pooled(columns: Floats, values: Floats) -> Floats:
    gram = columns.T @ columns + _RIDGE * np.eye(columns.shape[1])
    return np.asarray(np.linalg.solve(gram, columns.T @ values))


def earlier(log: Log, values: Floats) -> Floats:
    """Return the row before in the same group, or 0."""
    shifted = np.roll(values, 1, axis=0)
    shifted[log.firsts] = 0
    return shifted


def carried(log: Log, known: Bools, before: Floats, after: Floats) -> float:
    """Return the share of `before` that is found in `after`, shrunk where it could be luck."""
    slope = before[known] @ after[known] / (before[known] @ before[known] + 1e-300)
    # Residuals about a fitted mean understate it by about (1 + 3 slope) over a group's rows.
    slope += (1 + 3 * slope) * min(len(log.members) / known.sum(), 0.1)
    evidence = known.sum() * slope**2
    return float(np.clip(slope * evidence / (evidence + 1), 0, 1))


def regress(log: Log, known: Bools, columns: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Return each group's coefficients, of which the first is its mean, and their covariance."""
    means = group_means(log, known, values)
    columns, centred = _decorrelate(log, known, columns, values - means[log.groups])
    common = pooled(columns[known], centred[known])
    squares = (centred - columns @ common) ** 2 + 1e-20 * np.mean(values**2)
    noise = group_means(log, known, squares, _BORROWED_ROWS)

    def products(other: Floats) -> Floats:
        sums = [np.bincount(log.groups, column * other * known, len(means)) for column in columns.T]
        return np.asarray(np.transpose(sums) / noise[:, None])

    precisions = np.stack([products(column) for column in columns.T], axis=1)
    vague = 100 * float(np.mean(centred[known] ** 2) + noise.mean())
    coefficients, covariances = _shrink(precisions, products(centred), common, vague)
    coefficients[:, 0] = means
    return coefficients, covariances


def _decorrelate(log: Log, known: Bools, columns: Floats, values: Floats) -> tuple[Floats, Floats]:
    """Take out what each row inherits from the last, so that drift is not read as an effect."""
    residuals = values - columns @ pooled(columns[known], values[known])
    share = min(carried(log, known, earlier(log, residuals), residuals), 0.99) * log.is_sequence
    weights = np.where(log.firsts, np.sqrt(1 - share**2), 1)
    columns, values = (part - share * earlier(log, part) for part in (columns, values))
    return columns * weights[:, None], values * weights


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
