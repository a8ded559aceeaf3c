"""Between the user's units and the curves' own, in which the target is 0."""

import math
from dataclasses import dataclass

import numpy as np

from dialin.ground.arrays import Bools, Floats
from dialin.seeking.curves import FARTHEST
from dialin.seeking.likelihood import COUNT, LOGIT_UNIT, NUMBER, SIDE
from dialin.seeking.outcomes import Reading, as_counts, as_number

OUTLIER_RATE = 0.02
_WELL_BEYOND = 30.0
"""All that is taken from a reading too far off for the curves to reach."""
Point = tuple[float, float, float, float, float, float]


@dataclass(frozen=True)
class NumberScale:
    """Real outcomes, in `unit`s from `level`, taken as they are or as logarithms."""

    level: float
    unit: float
    rest: float | None = 0.0
    """Where the metric may lie still, as an error rate does at 0."""
    safe_side: float = 0.0
    """Under a limit, the side of the level that meets it."""

    @property
    def relative(self) -> float:
        height = self.level - (self.rest or 0.0)
        return self.unit / height if self.unit < 0.9 * abs(height) else 0.0

    def point(self, position: float, reading: Reading) -> Point:
        value = as_number(reading)
        if value == self.rest:
            # A reading at rest tells the side of the level, but not how far off the crossing is.
            side = np.sign(value - self.level) or self.safe_side
            return SIDE, position, OUTLIER_RATE / 2, side, side * bool(self.relative), 0.0
        raw = (value - self.level) / self.unit
        if abs(raw) >= FARTHEST:
            side = np.sign(raw)
            return SIDE, position, OUTLIER_RATE / 2, side, side * _WELL_BEYOND, 0.0
        outlier, ratio = OUTLIER_RATE / (16 * (abs(raw) + 5)), 1 + self.relative * raw
        if not self.relative:
            return NUMBER, position, outlier, raw, raw, 1.0
        if ratio < 1e-6:
            return NUMBER, position, outlier, raw, 0.0, 0.0
        return NUMBER, position, outlier, raw, math.log(ratio) / self.relative, 1 / ratio

    def outcomes(self, responses: Floats, logs: Bools) -> Floats:
        if self.relative:
            grown = np.expm1(np.minimum(self.relative * responses, 50)) / self.relative
            responses = np.where(logs, grown, responses)
        return self.level + self.unit * responses


@dataclass(frozen=True)
class RateScale:
    """Pass/fail and k-of-n outcomes, as log-odds between the guess and lapse rates."""

    level: float
    guess: float
    lapse: float

    @property
    def log_odds(self) -> float:
        return math.log((self.level - self.guess) / (1 - self.lapse - self.level))

    def point(self, position: float, reading: Reading) -> Point:
        successes, trials = as_counts(reading)
        best = sum(k * math.log(k / trials) for k in (successes, trials - successes) if k)
        # A stray single trial passes at the target rate, so that it does not shift the crossing.
        stray = abs(1 - successes - self.level) if trials == 1 else 1 / trials
        return COUNT, position, OUTLIER_RATE / 2 * stray, successes, trials, best

    def outcomes(self, responses: Floats, logs: Bools) -> Floats:
        share = 0.5 + 0.5 * np.tanh((self.log_odds + LOGIT_UNIT * responses) / 2)
        return self.guess + (1 - self.guess - self.lapse) * share
