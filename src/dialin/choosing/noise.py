"""How noisy each segment is. A rate of 10% varies far more than one of 1%."""

from typing import Any

import numpy as np

from dialin.choosing.effects import PER_FIELD
from dialin.cycles import SeasonalModel
from dialin.cycles.record import Entries
from dialin.ground.arrays import Floats, Ints


def worth(entries: Entries, pooled: SeasonalModel) -> Floats:
    """Return how many rewards of the usual option's noise each entry is worth."""
    return np.asarray(
        entries["count"] / pooled.posteriors[0].conditions.noise.series[entries["series"]]
    )


def noisiness(logs: Floats, rows: Ints) -> Any:
    """Return the factor on the noise of each segment: the product of its values' factors."""
    values = rows[:, :-1:PER_FIELD]
    return np.exp(np.sum(logs[values], axis=1, where=values >= 0))


def fit_noise(
    table: Entries, segments: Ints, rows: Ints, logs: Floats, pooled: SeasonalModel
) -> Any:
    """Fit the `logs` of the values' factors, one field after another. Return the `noisiness`."""
    squares, freedom, counts, logs[:] = table["squares"], table["freedom"], table["count"], 0
    # Where rewards are rare, a value proves quiet only after a few have failed to come.
    doubt = 3 * max(pooled.noise / pooled.effect, 10)
    for values in rows[:, :-1:PER_FIELD].T:
        if squares.any() and (present := values[segments] >= 0).any():
            places, groups = np.unique(values[segments], return_inverse=True)
            factors = np.bincount(groups, squares) * freedom.sum() / squares.sum() + doubt
            factors /= np.bincount(groups, freedom) + doubt
            factors *= np.average(1 / factors[groups[present]], weights=counts[present])
            factors[places < 0] = 1
            squares, counts = squares / factors[groups], counts / factors[groups]
            logs[places[places >= 0]] = np.log(factors[places >= 0])
    factors, combined = noisiness(logs, rows), rows[:, -1] >= 0
    logs[rows[combined, -1]] = np.log(factors[combined])
    return factors
