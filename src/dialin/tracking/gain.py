"""The gain: measured by random probes, and watched for a sudden change.

In a closed loop the setting follows the disturbance, so regressing outcomes on settings gives a
biased gain. A coin toss that nudges the setting owes nothing to the disturbance, and so serves as
an instrument.
"""

import math
from typing import NamedTuple

import numpy as np

from dialin.compiled import rule
from dialin.ground.arrays import Floats

ENOUGH_DOUBT = 0.22  # Probing stops below this, and is then trusted over the direction given.

_ROBUST_LOSS = 1.1  # Reweighting shrinks the slope of the estimating equation by about this.
_LEAST_PROBES, _FEW_PROBES = 4, 8
_LARGEST_SAY, _VAGUER = 2.0, 1.4
_LONGEST_WINDOW = 32
_LEAST_EVIDENCE, _PER_WILD_SHARE, _LEAST_RATIO = 5.0, 200.0, 4.0


class Gain(NamedTuple):
    """An estimate and its standard error."""

    value: float = 0.0
    error: float = math.inf

    @property
    def doubt(self) -> float:
        """The error as a share of the cautious gain: 0 when exact, 1 when nothing is known."""
        return self.error / math.hypot(self.value, self.error) if self.error < math.inf else 1.0

    def cautious(self, direction: int) -> float:
        """Return the gain to act on. Too large a one is only sluggish; too small a one rings."""
        if self.error == math.inf:
            return 0.0
        if direction and direction * self.value <= 0 and self.doubt >= ENOUGH_DOUBT:
            return direction * self.error
        return math.copysign(math.hypot(self.value, self.error), self.value)

    def revised(self, fresh: "Gain") -> "Gain":
        """Return the `fresh` estimate, unless it is merely far vaguer: then only doubt this more.

        Large moves that the probes did not cause can swamp them for a while.
        """
        size = abs(self.value)
        vaguer = fresh.error > max(_VAGUER * self.error, size / 2)
        if vaguer and abs(fresh.value - self.value) < 2 * fresh.error:
            return Gain(self.value, max(self.error, min(_VAGUER * self.error, size), size / 3))
        return fresh

    def pooled(self, other: "Gain") -> "Gain":
        if math.inf in (self.error, other.error):
            return self if other.error == math.inf else other
        both = math.hypot(self.error, other.error)
        share = (self.error / both) ** 2
        return Gain(
            self.value + share * (other.value - self.value), self.error / both * other.error
        )


def measure_gain(
    assumed: float, probes: Floats, moves: Floats, errors: Floats, weights: Floats, fading: Floats
) -> Gain:
    """Solve sum w p (error - (gain - assumed) move) = 0, with a sandwich standard error.

    `errors` are those of the forecasts under the `assumed` gain, and `moves` are the settings put
    through the same filter. The error is widened as Student's t would for a few probes.
    """
    used = np.flatnonzero(probes * weights)
    if len(used) < _LEAST_PROBES:
        return Gain()
    probes, moves, errors, fading = (a[used] for a in (probes, moves, errors, fading))
    # A few huge probes would otherwise leave the rest no say.
    roots = np.sqrt(weights[used])
    most = _LARGEST_SAY * np.quantile(np.abs(probes) * roots, 0.9, method="lower")
    instrument = (probes * roots).clip(-most, most) * roots
    pulls = instrument * fading * moves
    # Moves that the probes did not cause can make a weak instrument look strong by chance.
    leverage = float(pulls.sum() - pulls.std() * math.sqrt(len(used)))
    if leverage <= 0:
        return Gain()
    change = float((instrument * fading) @ errors / pulls.sum())
    scatter = math.sqrt(fading @ (instrument * (errors - change * moves)) ** 2)
    error = scatter / leverage * math.hypot(_ROBUST_LOSS, _FEW_PROBES / len(used))
    return Gain(assumed + change, max(error, 1e-3 * abs(assumed + change), 1e-150))


@rule
def find_change(
    settings: Floats,
    disturbance: Floats,
    cycle: Floats,
    errors: Floats,
    spreads: Floats,
    first: int,
    last: int,
) -> tuple[int, float]:
    """Return the row from which the gain seems to differ and by how much, or (-1, 0).

    Under a wrong gain the inferred disturbance moves with the setting. A window counts if that
    explains it far better than the forecasts did, even without the largest surprise: a single
    jump that happens to meet a move proves nothing. The change is dated where it saves most error.
    """
    found, change, most_saved, evidence = -1, 0.0, 0.0, 0.0
    moved = product = drifted = missed = top_drift = top_miss = 0.0
    count, later = 0, last
    for row in range(last - 1, max(first, last - _LONGEST_WINDOW) - 1, -1):
        if math.isnan(disturbance[row]):
            continue
        move = settings[later] - settings[row]
        drift = disturbance[later] - disturbance[row] - (cycle[later] - cycle[row])
        moved, product, drifted = moved + move**2, product + move * drift, drifted + drift**2
        missed += errors[later] ** 2
        top_drift, top_miss = max(top_drift, drift**2), max(top_miss, errors[later] ** 2)
        count, later = count + 1, row
        if moved > 0:
            left = max(drifted - product**2 / moved, count * spreads[row] ** 2)
            ratio = min(drifted - top_drift, missed - top_miss) / left
            if ratio > _LEAST_RATIO:
                evidence = max(evidence, count / 2 * math.log(ratio))
            if missed - left > most_saved:
                found, change, most_saved = row, product / moved, missed - left
    if evidence < _LEAST_EVIDENCE:
        return -1, 0.0
    needed = _LEAST_EVIDENCE + _PER_WILD_SHARE * _wild_share(errors, spreads, found)
    return (found, change) if evidence > needed else (-1, 0.0)


@rule
def _wild_share(errors: Floats, spreads: Floats, stop: int) -> float:
    """Return how often errors were wild. Holidays and the like can pass for a change of gain."""
    wild = 0
    for row in range(1, stop):
        wild += abs(errors[row]) > 4 * spreads[row - 1]
    return wild / (stop + 100)
