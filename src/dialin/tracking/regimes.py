"""What a run of surprises means: a model of the regimes that may have begun, and their posterior.

From some onset on, each change of the outcome may be

    responding:  cycle + gain * move + noise      as before, but from a new level
    stuck:       noise                            an outage, a frozen reading, a floor or a ceiling
    changed:     cycle + another gain * move, at any delay, + noise

The noise is steady, a random walk or a trend, of a size that is integrated out. Unless the plant
has changed, the cycle may count for any multiple of itself, as on a holiday. Each onset and regime
is weighed against the account in use so far, as in Bayesian change-point detection.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from dialin.ground.arrays import Floats

WINDOW = 24  # Outcomes, of which any may be the onset.
_STUCK, _CHANGED = 2, 4  # The first column of each. Those before come in pairs: see `weigh`.
_TREND = 2


@dataclass(frozen=True)
class Prior:
    shock: float = 0.02
    """The chance of an outcome that has nothing to do with its forecast."""
    shock_size: float = 10.0
    """Its median, in spreads."""
    quiet_onset: float = 0.005
    """The chance that a regime begins with no shock."""
    responding: float = 0.5
    stuck: float = 0.1
    changed: float = 0.08
    """The odds of each regime after a shock, against no lasting effect."""
    curved: float = 0.2
    """The odds of another gain, and of none, at settings that are new."""
    other_delay: float = 0.001
    """The odds of each other delay or warm-up, or of no inertia, to the one in use."""
    reversal: float = 0.1
    least_gain: float = 0.1
    """As a share of the one in use. Any less counts as stuck."""
    least_other_gain: float = 0.4
    """With another delay. A faint and late response can mimic any slow misfit of the cycle."""
    noises: tuple[float, float, float] = (0.4, 0.3, 0.3)
    """The chances of steady noise, a random walk and a trend."""
    holiday: float = 0.3
    """The chance that the cycle counts for another multiple of itself."""
    freedom: float = 3.0
    """How many outcomes the spread so far is worth, in judging the size of the noise."""


PRIOR = Prior()


class Window(NamedTuple):
    """The last few measured steps on the plant's scales, the latest first."""

    outcomes: Floats
    cycle: Floats
    effects: Floats
    """Those of the settings: a line for the plant in use, then one for each rival of equal gain."""
    spread: float

    def push(self, step: int) -> float:
        """Return the setting's effect plus the cycle, which stays put while all goes as usual."""
        return self.effects.item(0, step) + self.cycle.item(step)


class Account(NamedTuple):
    """How well each outcome is explained if no regime has begun."""

    log_densities: Floats
    shocks: Floats
    """The chance that it was a shock."""


class Posterior(NamedTuple):
    """The chance of each regime, by the number of outcomes since its onset.

    What they leave is the chance that the account holds.
    """

    responding: Floats
    stuck: Floats
    changed: Floats
    """This is by noise, onset and line of effects, as are the rest."""
    gains: Floats
    """As multiples of the gain in use."""
    gain_errors: Floats


def usual_account(errors: Floats, spreads: Floats) -> Account:
    """Judge the outcomes by their forecasts, whose errors follow Student's t."""
    scales = 0.8 * spreads
    return _with_shocks(0.375 / scales * (1 + (errors / scales) ** 2 / 4) ** -2.5, errors, spreads)


def stuck_account(window: Window) -> Account:
    """Judge each outcome by those before it, as one that has been stuck all along."""
    changes, cycle = (np.diff(line[::-1]) / window.spread for line in window[:2])
    scores = _regress(np.array([changes, changes]), np.array([0 * cycle, cycle]))[0][:_TREND]
    totals = np.logaddexp.reduce(scores, axis=(0, 2))
    densities = np.exp(np.diff(totals, prepend=totals[0]))[::-1] / window.spread
    return _with_shocks(densities, np.append(changes[::-1], 0.0) * window.spread, window.spread)


def weigh(
    window: Window, account: Account, favours: Floats | float, age: int, *, reversible: bool = True
) -> Posterior:
    """Return the posterior. `favours` adds to the log odds of being stuck since each onset.

    A response may be curved, so it is only as sure as its `age`: the outcomes since the plant was
    found, or since the setting last went somewhere new.
    """
    changes, cycle, moves = (
        (line[..., :-1] - line[..., 1:]) / window.spread for line in window[:3]
    )
    targets, terms = np.zeros((2, _CHANGED + len(moves), len(changes)))
    targets[:] = changes - cycle
    targets[:_STUCK] -= moves[0]
    targets[_STUCK:_CHANGED] = changes
    terms[1:_CHANGED:2], terms[_CHANGED:] = cycle, moves
    scores, gains, errors = _regress(targets, terms)
    # The onset's own outcome is left to the account, and those after it are compared.
    given = account.log_densities + math.log(window.spread)
    scores += (given - given.cumsum())[:, None]
    scores[:, :, _STUCK:_CHANGED] += np.reshape(favours, (-1, 1))
    scores[_TREND, :, _STUCK:_CHANGED] = scores[:, 0, _CHANGED:] = -math.inf
    prior = (PRIOR.quiet_onset + account.shocks)[:, None] * _odds(len(moves))
    top, gains = max(scores.max(), 0.0), gains[:, :, _CHANGED:]
    weights, curved = np.exp(scores - top), PRIOR.curved / (1 + age) ** 2
    chances = weights * prior
    chances[:, :, _STUCK:_CHANGED] += weights[:, :, _STUCK:_CHANGED] * (curved / 2)
    changed = chances[:, :, _CHANGED:]
    changed[:, :, 0] += weights[:, :, _CHANGED] * curved * (gains[:, :, 0] > 0)
    changed[:, :, 1:] *= np.abs(gains[:, :, 1:]) > PRIOR.least_other_gain
    changed *= (gains > PRIOR.least_gain) + reversible * PRIOR.reversal * (
        gains < -PRIOR.least_gain
    )
    chances /= chances.sum() + math.exp(-top) + 1e-300
    responding, stuck = chances[:, :, :_CHANGED].reshape(len(chances), -1, 2, 2).sum((0, 3)).T
    return Posterior(responding, stuck, changed, gains, errors[:, :, _CHANGED:])


def _with_shocks(densities: Floats, errors: Floats, spreads: Floats | float) -> Account:
    size = PRIOR.shock_size * spreads
    shocked = PRIOR.shock / 2 / size / (1 + np.minimum(np.abs(errors) / size, 1e100)) ** 2
    total = (1 - PRIOR.shock) * densities + shocked
    return Account(np.log(total), shocked / total)


def _regress(targets: Floats, terms: Floats) -> tuple[Floats, Floats, Floats]:
    """Regress the first 0, 1, ... changes of each target on those of its term.

    Return the log marginal likelihood, the coefficient and its error, by noise, length and target.
    The coefficient's prior density is 1 / (1 + |c|)², which Laplace's method integrates out.
    """
    count = targets.shape[1]
    whiteners, constants = _noises()
    left, right = (whiteners[:, : count + 1, :count] @ part.T for part in (targets, terms))
    power, shared = (right * right).cumsum(1) + 1e-12, (left * right).cumsum(1)
    coefficients = shared / power
    freedom = PRIOR.freedom + np.arange(count + 1)[:, None]
    squares = PRIOR.freedom + np.maximum((left * left).cumsum(1) - coefficients * shared, 0.0)
    errors = np.sqrt(squares / freedom / power)
    occam = np.minimum(errors * 2.5 / np.square(1 + np.abs(coefficients)), 1.0)
    scores = constants[:, : count + 1, None] - freedom / 2 * np.log(squares) + np.log(occam)
    return scores, coefficients, errors


@cache
def _noises() -> tuple[Floats, Floats]:
    """Return what turns changes into independent errors, and the likelihood's constant terms."""
    apart = np.abs(np.arange(WINDOW)[:, None] - np.arange(WINDOW))
    walk, steady = 1.0 * (apart == 0), 2.0 * (apart == 0) - (apart == 1)
    factors = np.linalg.cholesky([steady + walk / 20, walk, steady / 2 + 9 * 0.9**apart])
    volumes = np.log(np.diagonal(factors, axis1=1, axis2=2) * math.sqrt(math.pi)).cumsum(1)
    half = PRIOR.freedom / 2
    constants = (
        gammaln(half + np.arange(WINDOW + 1) / 2) - gammaln(half) + half * math.log(2 * half)
    )
    return (
        np.pad(np.linalg.inv(factors), ((0, 0), (1, 0), (0, 0))),
        constants - np.pad(volumes, ((0, 0), (1, 0))) + np.log(PRIOR.noises)[:, None],
    )


@cache
def _odds(plants: int) -> Floats:
    cycles = np.array([1 - PRIOR.holiday, PRIOR.holiday])
    others = np.array([1.0] + [PRIOR.other_delay] * (plants - 1))
    return np.concatenate((PRIOR.responding * cycles, PRIOR.stuck * cycles, PRIOR.changed * others))
