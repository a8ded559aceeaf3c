"""Silence: a target's outcome is next to nothing, as before a launch or under a floor price.

It says nothing of the response. It may end at any step, and a far setting then costs dearly.
"""

import numpy as np

from dialin.ground.arrays import Ints
from dialin.tracking.decomposition import Decomposition

_LONG, _SHORT = 20, 3  # Outcomes that make a silence, and one with nothing before it.
_HEARD, _FAR = 0.25, 2.0  # In targets: an outcome that ends a silence, and one that overshoots.
_JUMP = 10  # The first is also so many times those before it.
_BEHIND = 3  # Steps whose settings may be behind an outcome, when the delay is not known.


def is_total(parts: Decomposition) -> bool:
    """Whether every outcome so far has been exactly nothing, and that misses the target."""
    goal, history = parts.goal, parts.history
    if goal.limit or goal.is_met(goal.at(history.now), 0.0):
        return False
    return not history.outcomes[history.measured()].any()


def ended(parts: Decomposition, row: int) -> Ints:
    """Return the rows of the silence that a row's outcome ends. Mostly there are none."""
    history, rows, level = parts.history, parts.history.measured(), _level(parts)
    if parts.goal.limit or parts.goal.is_met(level, 0.0) or not level or rows[-1] != row:
        return rows[:0]
    shares = history.outcomes[rows] / level
    before = np.abs(shares[:-1])
    first = np.flatnonzero(before >= _HEARD).max(initial=-1) + 1
    heard = shares[-1] >= _HEARD or not before.any()  # The very first counts, however small.
    if not heard or len(before) - first < (_LONG if first else _SHORT):
        return rows[:0]
    return rows[first:-1] if shares[-1] > _JUMP * np.median(before[first:]) else rows[:0]


def retreat(parts: Decomposition, row: int, home: float, delay: int) -> float | None:
    """Return how far toward `home` to go, if a row's outcome is far past the target."""
    history, level = parts.history, _level(parts)
    if not level or (excess := history.outcomes.item(row) / level) < _FAR:
        return None
    stop = max(row - delay, 0) + 1
    settings = history.settings[max(stop - _BEHIND, 0) : stop]
    far: float = settings.item(np.abs(settings - home).argmax())
    if min(far, home) <= 0:
        return home + (far - home) / excess
    return max(far / excess, home) if far > home else min(far * excess, home)


def _level(parts: Decomposition) -> float:
    """Return the size of an ordinary outcome. The target falls to nothing as a total is spent."""
    return max(parts.goal.at(parts.history.now), parts.goal.given.level, key=abs)
