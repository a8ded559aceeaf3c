"""Measure where the outcome says most, for what it costs.

The answers are each value as the place of the one change, no change, and several. An outcome tells
them apart by the side on which it falls, and by what it shows of the levels.
"""

from typing import NamedTuple

import numpy as np

from dialin.ground.arrays import Floats, Ints
from dialin.seeking.changes.inference import Posterior

_NOISES = 4
"""The likeliest kinds of noise, which are enough to choose by."""
_MOST_ODDS = 10
"""No outcome counts for more. Or, with little noise, proving one value would beat halving all."""
_ODD, _REPEATS = 4.5, 4
"""A reading this many median deviations out is odd, and so many at one value are not chance."""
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
    gains, new = information(posterior, ranks), ~np.isin(ranks, tried)
    gains[~np.isin(ranks, ready)] /= 1 + setup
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


def odd_ones(ranks: Ints, readings: Floats) -> Ints:
    """Return the ranks whose few readings all stand out. Only a repeat tells that from a stall."""
    deviations = abs(readings - np.quantile(readings, 0.5, method="lower"))
    sites, counts = np.unique(ranks, return_counts=True)
    usual = ranks[deviations <= _ODD * np.median(deviations)]
    return np.setdiff1d(sites[counts < _REPEATS], usual)


def open_beside(ranks: Ints, closed: Ints, first: int, last: int) -> Ints:
    """Replace each closed rank by the nearest open one on either side, from first to last."""
    edges = np.setdiff1d(np.concatenate([closed - 1, closed + 1]), closed)
    above = edges.searchsorted(ranks[np.isin(ranks, closed)])
    found = np.union1d(np.setdiff1d(ranks, closed), edges[np.concatenate([above - 1, above])])
    return np.asarray(found[(found >= first) & (found <= last)])


def information(posterior: Posterior, ranks: Ints) -> Floats:
    """Return by how much an outcome at each rank is expected to raise the truth's log-odds.

    That is the extrinsic Jensen-Shannon divergence: of each answer's outcomes from all the others'.
    """
    outcomes, gaps = _outcomes(posterior, ranks), posterior.gaps
    # The chance of each answer and outcome: (rank, side of the change, its gap, bin).
    sole = posterior.sole[:, :, :_NOISES].reshape(2 * len(gaps), -1)
    sole = sole @ outcomes.reshape(len(outcomes), sole.shape[1], -1)
    passed = ((ranks[:, None] - posterior.sites[:-1]) / gaps).clip(0, 1)
    sole = sole * np.hstack([1 - passed, passed])[..., None]
    # With no change or several, the answers are told apart by the number passed.
    others = (posterior.states(ranks, _NOISES) @ outcomes).sum(axis=1)
    others[:, :2] -= sole.reshape(len(ranks), 2, len(gaps), -1).sum(axis=2)
    joint = np.hstack([sole, others]).clip(1e-15)
    answers = np.hstack([gaps * (1 - passed), gaps * passed, np.ones(others.shape[:2])]).clip(1)
    rest = (joint.sum(axis=1, keepdims=True) - joint / answers[..., None]).clip(1e-15)
    given, otherwise = (each / each.sum(axis=2, keepdims=True) for each in (joint, rest))
    otherwise += (given - otherwise) / _MOST_ODDS
    return np.asarray((joint * np.log(given / otherwise)).sum(axis=(1, 2)))


def _outcomes(posterior: Posterior, ranks: Ints) -> Floats:
    """Return (ranks, n, l, k), or one entry for all: the chance of each outcome at each level."""
    offset, emission = posterior.steps.offset[:_NOISES], posterior.steps.emission[:_NOISES]
    if offset[:, 0, 0].min() > 0.99:
        return emission[None]
    # A repeat shares its value's offset, and so says less than a first measurement.
    own = posterior.own[posterior.sites.searchsorted(ranks), :_NOISES, :, None]
    own[~np.isin(ranks, posterior.sites)] = 1
    outcomes = offset @ (own * emission)
    return np.asarray(outcomes / outcomes.sum(axis=3, keepdims=True))
