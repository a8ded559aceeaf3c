"""Measure where the outcome says most about which settings are good enough."""

import numpy as np

from dialin.ground.arrays import Bools, Floats, Ints

_EDGES = np.array([-np.inf, -1.2, -0.5, 0, 0.5, 1.2, np.inf], np.float32)[:, None]
"""Outcomes are told apart in bins, which part at these standard deviations from their mean."""


def forecast(heights: Floats, variances: Floats) -> Floats:
    """Return the chance of each bin, by try, bin and world."""
    centred = heights - heights.mean(axis=1, keepdims=True)
    spread = np.sqrt((centred**2 + variances).mean(axis=1, keepdims=True))
    means, sds = (
        np.asarray(part / spread, np.float32)[:, None] for part in (centred, variances**0.5)
    )
    below = _EDGES - means  # In place from here, as fresh memory costs more than the sums.
    below *= 0.85 / sds
    np.tanh(below, out=below)  # Near the normal law, and quicker.
    below /= 2
    return np.diff(below, axis=1)


def gains(chances: Floats, good: Bools) -> Floats:
    """Return how far each try would move the chances that settings are good, in mean square.

    `chances` is a forecast, and `good` is by setting and world. Likely settings count for more.
    """
    tries, bins, worlds = chances.shape
    likely = good.mean(axis=1)
    surprises = (good - likely[:, None]).astype(np.float32)
    shifts = (chances.reshape(-1, worlds) @ surprises.T).reshape(tries, bins, -1)
    moved = (shifts**2 / (chances.sum(axis=2, keepdims=True) + 1)).sum(axis=1)
    return np.asarray(moved @ (likely + 0.01) / worlds)


def summits(heights: Floats, least: float) -> Ints:
    """Return the highest, and each other summit that rises by `least` from a dip on the way."""
    top, around = int(heights.argmax()), np.pad(heights, 1, constant_values=-np.inf)
    left, right = (h - np.minimum.accumulate(h) for h in (heights[top::-1], heights[top:]))
    rises = np.concatenate([left[:0:-1], [np.inf], right[1:]])
    return np.flatnonzero((rises > least) & (heights >= around[:-2]) & (heights >= around[2:]))


def highest_hope(places: Floats, outcomes: Floats, inside: Floats) -> Floats:
    """Return the most that a concave response through exact outcomes can reach at other places.

    It lies under the lines through the two outcomes on either side. With neither, it is infinite.
    """
    slopes = np.concatenate([[np.inf], np.diff(outcomes) / np.diff(places), [-np.inf]])
    right = places.searchsorted(inside)
    from_left = outcomes[right - 1] + slopes[right - 1] * (inside - places[right - 1])
    return np.asarray(
        np.minimum(from_left, outcomes[right] + slopes[right + 1] * (inside - places[right]))
    )
