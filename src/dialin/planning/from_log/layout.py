"""The settings and errors to plan on: fine near the target, and coarse far from it."""

import math
from collections.abc import Callable

import numpy as np

from dialin.ground.arrays import Floats
from dialin.planning.models.fitted import Response
from dialin.planning.models.grids import SLACK, tidy
from dialin.validate import whole

MAX_SETTINGS = 150
_COARSE_STEPS = 30
_FINE_STEPS = 5


def stepped(start: float, low: float, high: float, step: float) -> Floats:
    """Return the settings that are whole steps from `start`, so that 2.99 leads to 2.89."""
    first, last = math.ceil((low - start) / step - SLACK), math.floor((high - start) / step + SLACK)
    whole("the number of steps from low to high", last - first + 1, limit=MAX_SETTINGS)
    return tidy(start + step * np.arange(first, last + 1))


def round_settings(
    start: float,
    ends: tuple[float, float],
    misses: Callable[[Floats], Floats],
    least_step: float,
    max_step: float | None,
) -> Floats:
    """Return settings a round step apart, with finer ones where the outcome crosses the target.

    `misses` gives the distance from the target in units of what matters: the noise and tolerance.
    """
    low, high = ends
    step = max(_round_down(2 * (high - low) / _COARSE_STEPS), least_step)
    if max_step is not None and max_step < step:
        step = max(max_step, least_step)
    settings = stepped(start, low, high, step)
    probes = np.linspace(low, high, 20_001)
    distances = misses(probes)
    best = np.abs(distances).argmin()
    steepness = abs(np.gradient(distances, probes)[best])
    if steepness * step < 0.5:
        return settings
    fine = max(_round_down(0.5 / steepness), least_step, _round_down(probes[1] - low))
    centre = start + fine * round((probes[best] - start) / fine)
    extra = centre + fine * np.arange(-_FINE_STEPS, _FINE_STEPS + 1)
    return np.unique(tidy(np.append(settings, extra[(low <= extra) & (extra <= high)])))


def _round_down(step: float) -> float:
    """Return the largest of 1, 2 and 5 times a power of ten that is no larger."""
    power = 10.0 ** math.floor(math.log10(step))
    return max(digit * power for digit in (1, 2, 5) if digit == 1 or digit * power <= step)


def error_grid(response: Response, target: float, tolerance: float, start: float) -> Floats:
    """Return errors that tell outcomes apart, since a part of each surprise carries over."""
    scale, spread = response.scale, float(np.median(response.spreads))
    aim = scale.forward(np.array([target]))
    near = (
        np.clip(aim, response.centres.min(), response.centres.max())
        + spread * np.arange(-9, 10) / 3
    )
    beyond = [response.centres.min() - 3 * spread, response.centres.max() + 3 * spread]
    # Far from the target, a setting's own typical outcome stands for "no surprise".
    far = np.sort(np.append(response.centres, beyond))
    far = far[np.unique(np.floor((far - aim) / (spread / 2)), return_index=True)[1]]
    outcomes = scale.back(np.concatenate([near, far[(far < near[0]) | (far > near[-1])]]))
    return np.unique(np.append(outcomes - target, [0, -1.01 * tolerance, 1.01 * tolerance, start]))
