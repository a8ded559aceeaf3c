"""What the curve leaves: a level that drifts, a surprise that carries over, and the rest.

Every forecast here uses only earlier rows, so those for rows that were held out are a fair test.
"""

from dataclasses import dataclass

import numpy as np

from dialin.ground.arrays import Bools, Floats, Ints
from dialin.planning.from_log.log import Log
from dialin.planning.from_log.regression import carried, earlier, group_means, pooled
from dialin.planning.models.fitted import LEVELS

_DRIFT_GAINS = (0.0, 0.02, 0.05, 0.1, 0.2)
_SPREAD_GAIN = 0.06
# With this many rows, what they show of the noise's shape counts as much as a plain assumption.
_TRUSTED_ROWS = 100
_SD_PER_MEAN_SIZE = float(np.sqrt(np.pi / 2))


@dataclass(frozen=True)
class Noise:
    """Row t + 1's residual is levels[t] + carry * surprises[t], plus a spread times a quantile.

    That spread is spreads[t], widened or narrowed by the terms of the row to come.
    """

    levels: Floats
    surprises: Floats
    carry: float
    spreads: Floats
    widening: Floats
    quantiles: Floats

    def spread(self, after: Ints, terms: Floats) -> Floats:
        return np.asarray(self.spreads[after] * _widen(terms, self.widening))


def fit_noise(log: Log, known: Bools, residuals: Floats, terms: Floats, floor: float) -> Noise:
    """Fit the known rows. No spread is below `floor`, even if the log has no noise at all."""
    from scipy.special import stdtrit

    # The scales, the degree and the carry each cost a degree of freedom too.
    used = min(len(log.members) + terms.shape[1] + 2, known.sum() - 3)
    freedom = int(known.sum() - used)
    levels, carry, misses = _fit_drift(log, known, residuals)
    misses = misses * np.sqrt(known.sum() / freedom)
    sizes = _SD_PER_MEAN_SIZE * np.abs(misses)
    usual = log.each_row(group_means(log, known, sizes, borrowed=10)) + floor
    trust = freedom / (freedom + _TRUSTED_ROWS)
    widening = trust * pooled(known, terms, sizes / usual - 1)
    factors = _widen(terms, widening)
    spreads = _fit_spreads(log, known, sizes / factors, usual, floor)
    scores = misses / (factors * np.where(log.firsts, usual, np.roll(spreads, 1)))
    quantiles = trust * np.interp(
        LEVELS, np.linspace(0, 1, known.sum()), np.sort(scores[known])
    ) + (1 - trust) * stdtrit(freedom, LEVELS)
    return Noise(levels, residuals - levels, carry, spreads, widening, quantiles)


def _fit_spreads(log: Log, known: Bools, sizes: Floats, usual: Floats, floor: float) -> Floats:
    """Return the spread after each row: a running one if that foretold the next miss better."""
    if not log.is_sequence:
        return usual
    running = np.maximum(usual + _running_mean(log, sizes - usual, _SPREAD_GAIN), floor)
    foretold = np.where(log.firsts, usual, np.roll(running, 1))
    gains = np.log(usual / foretold) + sizes / usual - sizes / foretold  # Laplace's log likelihood.
    return running if gains @ known > 0 else usual


def _widen(terms: Floats, widening: Floats) -> Floats:
    return np.asarray(np.clip(1 + terms @ widening, 0.5, 3))


def _fit_drift(log: Log, known: Bools, residuals: Floats) -> tuple[Floats, float, Floats]:
    """Return the level before each row, the carry, and the errors of the forecasts they make."""
    if not log.is_sequence:
        return np.zeros(len(residuals)), 0.0, residuals
    fits = [_with_gain(log, known, residuals, gain) for gain in _DRIFT_GAINS]
    # Drift has to earn its place, as one more parameter does under AIC.
    handicaps = np.where(np.array(_DRIFT_GAINS) > 0, 1 + 2 / known.sum(), 1)
    return fits[np.argmin(handicaps * [misses @ (misses * known) for *_, misses in fits])]


def _with_gain(
    log: Log, known: Bools, residuals: Floats, gain: float
) -> tuple[Floats, float, Floats]:
    levels = earlier(log, _running_mean(log, residuals, gain))
    surprises, changes = earlier(log, residuals - levels), residuals - earlier(log, levels)
    carry = carried(log, known, surprises, changes)
    return levels, carry, changes - carry * surprises


def _running_mean(log: Log, values: Floats, gain: float) -> Floats:
    """Return m <- m + gain * (value - m) after each row, starting from 0 in each group."""
    from scipy.linalg.lapack import dtbtrs

    if not gain:
        return np.zeros(len(values))
    # The recursion is a triangular system of two bands. scipy.signal would take 0.6 s to import.
    bands = np.ones((2, len(values)), order="F")
    bands[1] = gain - 1
    bands[1, log.starts - 1] = 0
    return np.asarray(dtbtrs(bands, gain * values, uplo="L", diag="U")[0])
