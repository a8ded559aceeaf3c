"""Floors: under a limit, outcomes may level off however safe the setting is, as latency does.

An outcome near the floor only bounds the disturbance. Taken at its word, it would say that each
surplus was needed, and the setting would wander off. A ceiling is the same, past the limit.
"""

from itertools import takewhile

import numpy as np

from dialin.cycles.short_term import BOUND, FORECAST
from dialin.ground.arrays import Ints
from dialin.tracking.decomposition import Decomposition
from dialin.tracking.hindsight import follows
from dialin.tracking.plant import Plant

_RECENT, _FEWEST = 100, 8  # Outcomes.
_EVEN, _FAR = 3, 3.0  # Outcomes in a row on a ceiling, and a ratio to the goal that is far.
_STILL = 0.005  # The share by which outcomes on a ceiling vary.
_LEVEL, _WHITE = 10, 0.55  # Outcomes on a noisy one, and their variance over that of their changes.
_APART = 6.0  # Their distance from a limit, in their own deviations.
_CLOSE = 0.6  # A share of the variance.
_FOLLOWED = 0.5  # The share of a fall that shows, if there is no floor.
_NEAR = 0.45  # The share of the way from a floor to the limit that counts as near it.
_FULL, _DAMPED = (0.9, 1.03), 0.6  # At a ceiling: shares of the whole, and of the usual spread.


def floor_under(parts: Decomposition, rows: Ints) -> float | None:
    """Return how far outcomes count as near the floor on which some rows lie, if within a limit."""
    side, limit = parts.goal.side, parts.level()
    room = np.sort(side * (limit - parts.outcomes[rows])).item(3 * len(rows) // 4)
    edge: float = parts.plant.form.outcome.back(limit - side * (1 - _NEAR) * room)
    return edge if room > 0 else None


def revised_floor(parts: Decomposition) -> float | None:
    """Judge the floor by all the recent outcomes: it was found from a few, and may be false."""
    rows = parts.history.measured()[-_RECENT:]
    rows = rows[parts.left_out[rows] == 0]
    if len(near := rows[parts.trace[BOUND, rows] != 0]) < _FEWEST:
        return parts.floor
    # Outcomes that were forecast to lie under a true floor all come to rest on it.
    forecasts, outcomes = parts.effects[rows] + parts.trace[FORECAST, rows], parts.outcomes[rows]
    under = parts.goal.side * (np.median(parts.outcomes[near]) - forecasts) > 0
    if under.sum() >= 2 * _FEWEST:
        expected, seen = (each[under] - each[under].mean() for each in (forecasts, outcomes))
        if follows(expected, seen, _FOLLOWED):
            return None
    return floor_under(parts, near)


def is_on_floor(parts: Decomposition) -> bool:
    """Whether the last outcome was a mere bound, so that the surplus is larger than it shows."""
    return bool(parts.trace[BOUND, parts.history.measured()[-1:]].any())


def still_responds(parts: Decomposition, floor: float) -> bool:
    """Whether the outcomes near a supposed floor follow the first probes closely."""
    history, rows = parts.history, parts.measured()[-_RECENT:]
    rows = rows[parts.goal.side * (floor - history.outcomes[rows]) >= 0]
    if len(rows) < 2 * _FEWEST or not np.ptp(outcomes := history.outcomes[rows]):
        return False
    lagged = (history.settings.take(rows - delay, mode="clip") for delay in range(3))
    return any(np.ptp(each) and np.corrcoef(each, outcomes)[0, 1] ** 2 > _CLOSE for each in lagged)


def first_floor(parts: Decomposition, plant: Plant, safe: int) -> float | None:
    """Return a floor, if the first probes show one. `safe` is their safe side.

    The safer settings then all give much the same outcome, which the leaner ones come down to too.
    """
    history, side = parts.history, parts.goal.side
    rows = parts.measured()[-_RECENT:]
    if (count := 2 * len(rows) // 5) < _FEWEST:
        return None
    parts.update(history.size)
    rows = rows[np.argsort(safe * plant.behind(history.settings, rows), kind="stable")]
    outcomes = side * parts.outcomes[rows]
    lean, safer = np.sort(outcomes[:count]), np.sort(outcomes[-count:])
    level, limit = safer.item(count // 2), side * parts.level()
    noise = 1.5 * np.median(np.abs(safer - level)).item() + parts.resolution / 20
    shows = lean[-3] > level + 4 * noise or safer[0] == safer[-1]
    if not shows or lean[count // 5] > safer[count // 5] + noise or limit < level + 3 * noise:
        return None
    return floor_under(parts, rows[-count:])


def hides_response(parts: Decomposition, row: int) -> bool:
    """Whether the goal is missed so evenly, or by so much, that only a far setting may show."""
    history, goal = parts.history, parts.goal
    count = _LEVEL if goal.limit else 2 * _LEVEL  # A broken limit is the more urgent.
    recent, level = history.outcomes[max(row - 4 * count, 0) : row + 1], goal.at(history.now)
    outcomes = recent[~np.isnan(recent)][: -count - 1 : -1].tolist()
    missed = list(takewhile(lambda outcome: not goal.is_met(level, outcome), outcomes))
    if len(missed) < _EVEN:
        return False
    low, high = min(missed[:_EVEN]), max(missed[:_EVEN])
    if high - low <= min(_STILL * abs(low), abs(low - level) / 20):
        return True
    # Past a cap the outcome still follows the load. On a ceiling it has only noise.
    if len(missed) == count and np.var(missed) < _WHITE * np.mean(np.diff(missed) ** 2):
        return True
    return not (low < _FAR * level and level < _FAR * high)


def off_ceiling(parts: Decomposition, safe: int, delay: int) -> float | None:
    """Return the leanest setting that has met a limit, if the leanest tried lay on a ceiling."""
    history, rows = parts.history, parts.history.measured()
    settings = safe * history.settings.take(rows - delay, mode="clip")
    excess = parts.goal.side * (history.outcomes[rows] - history.targets[rows])
    lean, met = excess[np.argsort(settings, kind="stable")[:_LEVEL]], excess <= 0
    if not met.any() or lean.mean() < _APART * lean.std():
        return None
    return float(safe * settings[met].min())


def may_be_ceiling(parts: Decomposition, rows: Ints, spread: float) -> bool:
    """Whether stuck outcomes may hide good that the knob does: they are full, or lack noise."""
    outcomes = parts.history.outcomes[rows]
    full = any(_FULL[0] < outcomes.mean() / whole < _FULL[1] for whole in (1, 100))
    return full or bool(parts.plant.form.outcome.forward(outcomes).std() <= _DAMPED * spread)
