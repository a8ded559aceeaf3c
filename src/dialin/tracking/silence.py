"""Silence: a target's outcome is next to nothing, as before a launch or under a floor price.

It says nothing of the response. It may end at any step, and a far setting then costs dearly.
"""

import math

import numpy as np

from dialin.ground.arrays import Floats, Ints
from dialin.tracking.decomposition import Decomposition

_LONG, _SHORT = 20, 3  # Outcomes that make a silence, and one with nothing before it.
_HEARD, _FAR = 0.25, 2.0  # In targets: an outcome that ends a silence, and one that overshoots.
_JUMP = 10  # The first is also so many times those before it.
_SHY = 0.75  # An outcome short of the target counts for at least this, as the floor may be near.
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


def better_centre(
    parts: Decomposition, row: int, home: float, centre: float, delay: int
) -> float | None:
    """Return where to probe instead, if a row's outcome is far past the target or silent again.

    A retreat toward `home` bets that time ended the silence. Silence there shows a floor price.
    """
    history, level = parts.history, _level(parts)
    if not level or _HEARD <= (excess := history.outcomes.item(row) / level) < _FAR:
        return None
    way = math.copysign(1, centre - home)
    better = _past_floor(parts, way, delay)
    if better is None and excess >= _FAR:
        behind = _behind(parts, np.array([row]), delay)
        better = _retreat(behind.item(np.abs(behind - home).argmax()), home, excess)
    return better if better is not None and way * (better - centre) * (1 - excess) > 0 else None


def _past_floor(parts: Decomposition, way: float, delay: int) -> float | None:
    """Return where the target lies, if all the outcomes heard came from beyond the silent ones."""
    rows, knob = parts.measured(), parts.knob
    shares, behind = parts.history.outcomes[rows] / _level(parts), way * _behind(parts, rows, delay)
    silent = behind.min(0)[shares < _HEARD].max(initial=-math.inf)
    heard = np.where(shares >= _HEARD, behind.max(0), math.inf)
    if not -math.inf < silent < heard.min() < math.inf:
        return None
    inner, outer = knob.position(way * silent), knob.position(way * heard.min())
    return knob.setting(inner + (outer - inner) / min(max(shares[heard.argmin()], _SHY), _FAR))


def _retreat(far: float, home: float, excess: float) -> float:
    if min(far, home) <= 0:
        return home + (far - home) / excess
    return max(far / excess, home) if far > home else min(far * excess, home)


def _behind(parts: Decomposition, rows: Ints, delay: int) -> Floats:
    return parts.history.settings.take(rows - delay - np.arange(_BEHIND)[:, None], mode="clip")


def _level(parts: Decomposition) -> float:
    """Return the size of an ordinary outcome. The target falls to nothing as a total is spent."""
    return max(parts.goal.at(parts.history.now), parts.goal.given.level, key=abs)
