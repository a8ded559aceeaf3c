"""Estimate one policy's mean reward from the choices that another made.

Row i has the logged reward r_i and the weight w_i = pi_i(a_i) / p_i: the chance that the policy
would have made the logged choice, over the chance that the logger did. The policy and the reward
model may use earlier rows only, which makes the errors a martingale and the intervals valid for
a policy that learns.
"""

import math

import numpy as np
from scipy.special import betaincinv, stdtrit

from dialin.experiments.intervals import CONFIDENCE, Estimate
from dialin.ground.arrays import Floats

MIN_EFFECTIVE_ROWS = 10
_UNSEEN_REWARDS = 2.5  # Jeffreys' upper bound on the expected count, when none was seen.
_TAIL = (1 - CONFIDENCE) / 2


def effective_rows(weights: Floats) -> float:
    """Return Kish's effective sample size, (sum w)^2 / sum w^2."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def self_normalised(weights: Floats, rewards: Floats) -> Estimate | None:
    """Return sum(w r) / sum(w), or None if too few rows bear on the policy."""
    if effective_rows(weights) < MIN_EFFECTIVE_ROWS:
        return None
    value = float(weights @ rewards / weights.sum())
    return _interval(value, weights / weights.mean() * (rewards - value), weights, rewards)


def doubly_robust(
    weights: Floats,
    rewards: Floats,
    logged_guess: Floats,
    policy_guess: Floats,
    sizes: Floats | float = 1.0,
) -> Estimate | None:
    """Return the mean of q(pi) + w (r - q(a)), for a model q of the rewards.

    A row may stand for `sizes` decisions, and its weight is then the sum of theirs.
    """
    if effective_rows(weights) < MIN_EFFECTIVE_ROWS:
        return None
    terms = (sizes * policy_guess + weights * (rewards - logged_guess)) / np.mean(sizes)
    value = float(terms.mean())
    return _interval(value, terms - value * sizes / np.mean(sizes), weights, rewards)


def _interval(value: float, errors: Floats, weights: Floats, rewards: Floats) -> Estimate:
    """Allow for skew: a log that by luck lacks large rewards also understates their variance."""
    rows, effective = len(errors), effective_rows(weights)
    deviation = float(errors.std(ddof=1))
    if np.isin(rewards, (0, 1)).all():
        return _share_interval(min(max(value, 0.0), 1.0), deviation**2 / rows, effective)
    critical = float(stdtrit(effective - 1, 1 - _TAIL))
    half = critical * deviation / math.sqrt(rows)
    # Johnson's correction of Student's interval, applied to the side of the long tail alone.
    shift = _tail_size(errors) * (2 * critical**2 + 1) / (6 * rows)
    # The rows that bear on the policy may all lack the rare large rewards that the others show.
    unseen = _UNSEEN_REWARDS * _tail_size(rewards) / effective
    low, high = min(-half, shift - half, unseen), max(half, shift + half, unseen)
    return Estimate(value, value + low, value + high)


def _tail_size(values: Floats) -> float:
    """Return the third central moment over the second: s for rare jumps of s, 0 if symmetric."""
    centred, deviation = values - values.mean(), values.std()
    return float(deviation * np.mean((centred / deviation) ** 3)) if deviation else 0.0


def _share_interval(share: float, variance: float, effective: float) -> Estimate:
    """Return Jeffreys' interval for as many plain trials as would have this variance."""
    trials = (
        min(effective, share * (1 - share) / variance) if 0 < share < 1 and variance else effective
    )
    low, high = betaincinv(share * trials + 0.5, (1 - share) * trials + 0.5, [_TAIL, 1 - _TAIL])
    return Estimate(share, min(float(low), share), max(float(high), share))
