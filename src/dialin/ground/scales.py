"""The scale on which a response is straight, or its noise even."""

import math
from typing import Any, NamedTuple

import numpy as np

_LEAST = 1e-300
_LARGEST_POWER = 300.0  # Squares of the result stay finite.


class Scale(NamedTuple):
    """The value itself, or log(value + shift), where the shift lets a count or a bid be zero."""

    log: bool = False
    shift: float = 0.0

    def forward(self, value: Any) -> Any:
        """Put a number or an array on the scale. On a log scale, a negative one counts as 0."""
        if not self.log:
            return value
        least = self.shift or _LEAST
        if isinstance(value, np.ndarray):
            return np.log(np.maximum(value + self.shift, least))
        return math.log(max(value + self.shift, least))  # Ten times quicker on one number.

    def back(self, scaled: Any) -> Any:
        if not self.log:
            return scaled
        if isinstance(scaled, np.ndarray):
            return np.exp(np.minimum(scaled, _LARGEST_POWER)) - self.shift
        return math.exp(min(scaled, _LARGEST_POWER)) - self.shift
