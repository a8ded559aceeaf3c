"""The shapes that a response may take: a straight line, once each axis is on the right scale."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from dialin.ground.knob import Knob

_LARGEST_POWER = 300.0
_WIDE = 3.0  # A positive range with ends this far apart is likelier to act by ratios.


class Scale(NamedTuple):
    """A plain axis, or log(value + shift), where the shift lets a count or a bid be zero."""

    log: bool = False
    shift: float = 0.0

    def forward(self, value: Any) -> Any:
        if not self.log:
            return value
        if isinstance(value, np.ndarray):
            return np.log(np.maximum(value, 0.0) + self.shift)
        return math.log(max(value, 0.0) + self.shift)  # Ten times quicker on one number.

    def back(self, scaled: Any) -> Any:
        if not self.log:
            return scaled
        if isinstance(scaled, np.ndarray):
            return np.exp(np.minimum(scaled, _LARGEST_POWER)) - self.shift
        return math.exp(min(scaled, _LARGEST_POWER)) - self.shift


class Form(NamedTuple):
    """outcome = disturbance + gain * setting, with each on its scale."""

    name: str
    setting: Scale
    outcome: Scale


@lru_cache(maxsize=1024)
def band(scale: Scale, target: float, tolerance: float) -> tuple[float, float]:
    """Return the middle of the band and half its width, on the outcome's scale."""
    low, high = scale.forward(target - tolerance), scale.forward(target + tolerance)
    if scale.log:
        # A band that takes in zero has no lower edge here: centre it on the target.
        low = max(low, 3 * scale.forward(target) - 2 * high)
    return (low + high) / 2, (high - low) / 2


def possible_forms(knob: Knob, target: float, tolerance: float) -> list[Form]:
    """Return the forms that the signs of the range and target allow, the likeliest first."""
    plain = Scale()
    log_setting = Scale(True, 0.0 if knob.low > 0 else knob.high / 1000)
    log_outcome = Scale(True, min(tolerance, target) / 10)
    forms = [Form("additive", plain, plain)]
    if knob.low >= 0 and target > 0:
        by_ratios = knob.log or knob.high > _WIDE * knob.low > 0
        forms.insert(0 if by_ratios else 1, Form("multiplicative", log_setting, log_outcome))
    if knob.low >= 0:
        forms.append(Form("logarithmic", log_setting, plain))
    if target > 0:
        forms.append(Form("exponential", plain, log_outcome))
    return forms
