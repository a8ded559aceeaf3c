"""Measure where the outcome says most, for what it costs.

Two things are worth knowing of a value: on which side of the changes it lies, and its level.
The first bisects. The second sends tries to the ends while the levels are unknown, and wherever
another change may hide.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import entr

from dialin.ground.arrays import Floats, Ints
from dialin.seeking.changes.inference import Posterior

_NOISES = 4
"""The likeliest kinds of noise, which are enough to choose by."""
_QUANTILES = np.linspace(0, 1, 21)


class Tries(NamedTuple):
    """Ranks, by what has been done at them."""

    measured: Ints
    ready: Ints
    """Those that can be measured with no setup."""
    closed: Ints
    skipped: Ints
    flying: Ints


def choose(posterior: Posterior, tries: Tries, setup: float) -> int:
    """Return the rank to try. One that is not ready costs `setup` tries more."""
    sites, (tried, ready, closed, skipped, flying) = posterior.sites, tries
    # Only the ends can show that a change which is found is the only one.
    if len(untried := np.setdiff1d(sites, np.append(tried, flying))):
        return int(untried[-1])
    # The tiny slope leaves candidates even when a change is ruled out everywhere.
    below = np.append(0, (posterior.chances * posterior.gaps + 1e-9).cumsum())
    below /= below[-1]
    wanted = np.interp(_QUANTILES, below, sites).astype(np.int64)
    ranks = open_beside(np.concatenate([wanted, wanted + 1, sites]), closed, sites[0], sites[-1])
    if not len(ranks):
        return int(sites[-1])
    (side, level), new = information(posterior, ranks), ~np.isin(ranks, tried)
    # Repeats that only refine a level are cheap, but hardly spare a build.
    is_ready = np.isin(ranks, ready)
    gains = np.where(is_ready, side + level / (1 + setup) ** 0.75, (side + level) / (1 + setup))
    # Values that cannot be measured come in runs, so their neighbours are a gamble.
    gains[new] /= 1 + (1 / abs(ranks[new, None] - skipped)).sum(axis=1).clip(max=2)
    for asked in np.interp(flying, sites, below):
        gains *= 1 - 0.5 * np.exp(-5 * abs(np.interp(ranks, sites, below) - asked))
    return int(ranks[gains.argmax()])


def halve_largest(posterior: Posterior, closed: Ints, steps: int) -> int | None:
    """Return a rank near the middle of one of the largest steps, unless all are narrowed down."""
    for gap in np.argsort(-abs(posterior.rises()))[:steps]:
        low, high = posterior.sites[gap : gap + 2]
        if len(inside := open_beside(np.array([(low + high) // 2]), closed, low + 1, high - 1)):
            return int(inside[0])
    return None


def open_beside(ranks: Ints, closed: Ints, first: int, last: int) -> Ints:
    """Replace each closed rank by the nearest open one on either side, from first to last."""
    edges = np.setdiff1d(np.concatenate([closed - 1, closed + 1]), closed)
    above = edges.searchsorted(ranks[np.isin(ranks, closed)])
    found = np.union1d(np.setdiff1d(ranks, closed), edges[np.concatenate([above - 1, above])])
    return np.asarray(found[(found >= first) & (found <= last)])


def information(posterior: Posterior, ranks: Ints) -> Floats:
    """Return what an outcome at each rank is expected to teach of the side and of the level."""
    steps, states = posterior.steps, posterior.states(ranks, _NOISES)
    offset, emission = steps.offset[:_NOISES], steps.emission[:_NOISES]
    gains = _mutual(states, offset @ emission)
    if offset[:, 0, 0].min() < 0.99:
        # A repeat shares its value's offset, and so says less than a first measurement.
        repeats = np.isin(ranks, posterior.sites)
        own = posterior.own[posterior.sites.searchsorted(ranks[repeats]), :_NOISES]
        outcomes = offset @ (own[..., None] * emission)
        gains[:, repeats] = _mutual(states[repeats], outcomes / outcomes.sum(axis=3, keepdims=True))
    return gains


def _mutual(states: Floats, outcomes: Floats) -> Floats:
    """Return I(outcome; side) and I(outcome; level | noise)."""
    states = states / states.sum(axis=(1, 2, 3), keepdims=True)
    joint = states @ outcomes
    sides, noises = joint.sum(axis=1), joint.sum(axis=2)
    side = _entropy(sides.sum(axis=1)) - _conditional(sides)
    level = _conditional(noises) - (states.sum(axis=2) * _entropy(outcomes)).sum(axis=(1, 2))
    return np.stack([side, level])


def _entropy(chances: Floats) -> Floats:
    return np.asarray(entr(chances).sum(axis=-1))


def _conditional(joint: Floats) -> Floats:
    """Return the entropy of the last axis, given the one before."""
    return np.asarray(_entropy(joint).sum(axis=1) - _entropy(joint.sum(axis=2)))
