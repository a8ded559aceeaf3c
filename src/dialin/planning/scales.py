"""How a fitted response is measured: the outcome's scale, and the chances of its quantiles."""

from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from dialin.ground.arrays import Floats

LEVELS: Floats = np.array([NormalDist().cdf(score / 10) for score in range(-40, 41)])


@dataclass(frozen=True)
class Scale:
    """log(value + shift), or the value itself if there is no shift."""

    shift: float | None = None

    def apply(self, values: Floats) -> Floats:
        return values if self.shift is None else np.log(np.maximum(values + self.shift, 1e-300))

    def undo(self, values: Floats) -> Floats:
        return values if self.shift is None else np.exp(np.minimum(values, 700)) - self.shift
