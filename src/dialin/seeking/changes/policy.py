"""Measure where the outcome says most, for what it costs.

Two things are worth knowing of a value: on which side of the changes it lies, and its level.
The first bisects. The second sends tries to the ends while the levels are unknown, and wherever
another change may hide.
"""

import numpy as np
from scipy.special import entr

from dialin.ground.arrays import Floats, Ints
from dialin.seeking.changes.inference import Posterior

_NOISES = 4
"""The likeliest kinds of noise, which are enough to choose by."""
LEVEL_WORTH = 4.0
"""What information about the level counts for, beside information about the side."""


def information(posterior: Posterior, ranks: Ints) -> Floats:
    """Return what an outcome at each rank is expected to teach, in nats."""
    steps, states = posterior.steps, posterior.states(ranks, _NOISES)
    offset, emission = steps.offset[:_NOISES], steps.emission[:_NOISES]
    gains = _mutual(states, offset @ emission)
    if offset[:, 0, 0].min() < 0.99:
        # A repeat shares its value's offset, and so says less than a first measurement.
        repeats = np.isin(ranks, posterior.sites)
        own = posterior.own[posterior.sites.searchsorted(ranks[repeats]), :_NOISES]
        outcomes = offset @ (own[..., None] * emission)
        gains[repeats] = _mutual(states[repeats], outcomes / outcomes.sum(axis=3, keepdims=True))
    return gains


def _mutual(states: Floats, outcomes: Floats) -> Floats:
    """Return I(outcome; side) + LEVEL_WORTH * I(outcome; level | noise)."""
    states = states / states.sum(axis=(1, 2, 3), keepdims=True)
    joint = states @ outcomes
    sides, noises = joint.sum(axis=1), joint.sum(axis=2)
    side = _entropy(sides.sum(axis=1)) - _conditional(sides)
    level = _conditional(noises) - (states.sum(axis=2) * _entropy(outcomes)).sum(axis=(1, 2))
    return np.asarray(side + LEVEL_WORTH * level)


def _entropy(chances: Floats) -> Floats:
    return np.asarray(entr(chances).sum(axis=-1))


def _conditional(joint: Floats) -> Floats:
    """Return the entropy of the last axis, given the one before."""
    return np.asarray(_entropy(joint).sum(axis=1) - _entropy(joint.sum(axis=2)))
