"""A quick fit of many accounts of the same outcomes, to compare them in hindsight.

    outcome[t] = gain * effect[t] + an autoregression on the last few steps and one cycle ago

Errors follow Student's t. Each account is a series of effects, on the first axis of the arrays.
"""

import numpy as np

from dialin.cycles.short_term import TAIL
from dialin.ground.arrays import Floats, Ints

_SHORTEST_TURN, _ROUNDS = 5, 5
_CLEAR = 4.5  # Standard errors. It is asked again at each step.
_GAINS = (0.7, 30.0)  # One that was learnt across an end may be far too weak.


def usable_steps(outcomes: Floats, settings: Floats) -> Ints:
    """Return the steps whose lags all have outcomes, and below them a line for each lag."""
    steps = np.arange(len(outcomes)) - np.array([0, 1, 2, 3, *_turn(settings)])[:, None]
    whole = (steps[-1] >= 0) & ~np.isnan(outcomes.take(steps, mode="clip")).any(0)
    return np.asarray(steps[:, whole])


def explain(outcomes: Floats, effects: Floats, least: float) -> tuple[Floats, Floats]:
    """Return each account's errors and gain, by Gauss-Newton steps. `least` bounds the spread."""
    outcomes, effects = outcomes - outcomes.mean(), effects - effects.mean((1, 2), keepdims=True)
    count, lags, steps = effects.shape
    gains, terms = np.ones((count, 1, 1)), np.ones((count, lags + 2, steps))
    errors, terms[:, -1] = np.diff((outcomes - effects)[:, :2], axis=1)[:, 0], 0.0
    for turn in range(_ROUNDS):
        terms[:, :lags] = outcomes - gains * effects
        weighted = terms[:, 1:] / (TAIL + (errors / _spreads(errors, least)) ** 2)[:, None]
        products = weighted @ terms.transpose(0, 2, 1)
        ridge = np.eye(lags + 1) * 1e-12 * products.max()
        weights = np.linalg.solve(products[:, :, 1:] + ridge, products[:, :, :1]).swapaxes(1, 2)
        errors = terms[:, 0] - (weights @ terms[:, 1:])[:, 0]
        gains = (gains + weights[:, :, -1:]).clip(*_GAINS)
        # The last term is what a change of the gain would add. The final round holds the gain.
        terms[:, -1:] = effects[:, :1] - weights[:, :, : lags - 1] @ effects[:, 1:]
        terms[:, -1] *= turn < _ROUNDS - 2
    return errors, gains


def likelihoods(errors: Floats, least: float) -> Floats:
    """Return the log density of each error, given its account's spread."""
    spreads = _spreads(errors, least)
    misfits = np.log(spreads) + (TAIL + 1) / 2 * np.log1p((errors / spreads) ** 2 / TAIL)
    return np.asarray(-misfits)


def follows(expected: Floats, seen: Floats, share: float) -> bool:
    """Whether some changes clearly rose with those expected, and by more than a share of them."""
    power, product = float(expected @ expected), float(expected @ seen)
    if not product > share * power:
        return False
    return bool(product > _CLEAR * np.linalg.norm(expected * (seen - product / power * expected)))


def _turn(settings: Floats) -> tuple[int, ...]:
    """Return the lags at which the moves repeat. A wind-up may hide that from the cycles."""
    moves = np.diff(settings)
    repeats = np.correlate(moves, moves, "full")[len(moves) - 1 :][: int(len(moves) / 2.2)]
    if len(repeats) <= _SHORTEST_TURN:
        return ()
    turn = _SHORTEST_TURN + int(repeats[_SHORTEST_TURN:].argmax())
    return turn, turn + 1


def _spreads(errors: Floats, least: float) -> Floats:
    return np.asarray(1.4 * np.sort(np.abs(errors))[:, errors.shape[1] // 2, None] + least)
