"""The chance that planned settings land in the band, judged by forecasts made again in the past."""

import numpy as np

from dialin.ground.arrays import Floats
from dialin.tracking.autoregression import ERROR, SPREAD
from dialin.tracking.model import Model

_RECENT, _MOST_ORIGINS, _FEWEST_ERRORS = 1024, 256, 12
_SPELL = 8  # Steps.
_FITTED = 30  # About this many numbers were fitted to the same past, which flatters its errors.


def prospects(model: Model, settings: Floats, bands: Floats) -> tuple[Floats, Floats]:
    """Return the outcome to expect from each coming setting, and its chance of the band.

    `bands` has a target and a tolerance for each step after the latest. The chance counts the past
    errors at that distance which would land in the band, once widened for the doubt about the gain
    at settings never tried.
    """
    response, measured = model.leader, model.history.measured()
    form, scaled = response.form, response.form.setting.forward(settings)
    expected = model.forecast(1, len(settings)) + response.gain * scaled
    tried = form.setting.forward(model.history.settings[measured])
    doubts = response.estimate.error * (scaled - scaled.clip(tried.min(), tried.max()))
    targets, tolerances = bands.T
    lows, highs = (form.outcome.forward(targets + side * tolerances) - expected for side in (-1, 1))
    chances = []
    for errors, doubt, low, high in zip(
        _likely_errors(model, len(settings)), doubts, lows, highs, strict=True
    ):
        widened = np.copysign(np.hypot(errors, doubt), errors)
        chances.append((np.sum((low <= widened) & (widened <= high)) + 0.5) / (len(errors) + 1))
    return form.outcome.back(expected), np.array(chances)


def _likely_errors(model: Model, steps: int) -> list[Floats]:
    """Return a sample of the disturbance's error for each step after the latest."""
    response, measured, size = model.leader, model.history.measured(), model.history.size
    blind = size - 1 - int(measured[-1])
    origins = measured[len(measured) // 2 - 1 : -1][-_RECENT:]  # Earlier errors are of learning.
    origins = origins[:: -(len(origins) // _MOST_ORIGINS + 1)]
    shape = model.cycle_shape(int(origins[-1]), size)
    past = response.backtest(origins, blind + steps, shape)
    # Calm and rough spells pass, so the present spread says less of a distant step.
    spreads = response.trace[SPREAD, origins, None]
    past *= (response.spread(size) / spreads) ** (1 / (1 + np.arange(blind + steps) / _SPELL))
    past *= 1 + _FITTED / len(measured)
    growth, samples = response.growth(blind + steps), []
    known = response.trace[ERROR, measured[len(measured) // 2 :]]
    for distance, column in enumerate(past.T):
        errors = column[~np.isnan(column)]
        if len(errors) >= _FEWEST_ERRORS:
            known = errors / growth[distance]
        samples.append(known * growth[distance])
    return samples[blind:]
