"""How far off forecasts have been, which gives the chances and the room to leave under a limit."""

import math

import numpy as np

from dialin.cycles.short_term import BOUND, BREAK, ERROR, JUMP, KEPT, SPREAD
from dialin.ground.arrays import Floats
from dialin.tracking.belief import Belief
from dialin.tracking.goals import Goal

_SAMPLES = 640
_OPTIMISM = 8.0  # Errors are widened by 1 + this / their number: the fit has seen them.
_FURTHEST, _TRUSTED = 1100, 200
_AFTERSHOCK = 0.4  # In an upset, the next error is scaled to this share of the last.


def chances(belief: Belief, goal: Goal, settings: list[float]) -> tuple[Floats, Floats]:
    """Return the outcomes that the coming settings lead to, and their chances of the goal."""
    plant, history, steps = belief.plant, belief.history, len(settings)
    acting = [
        belief.parts.acting(row) for row in range(history.size - plant.delay - 1, history.size)
    ]
    low, high = belief.reach.ends
    for setting in settings:
        acting.append(plant.follow(acting[-1], min(max(setting, low), high)))
    effects = plant.gain * plant.behind(np.array(acting), plant.delay + np.arange(steps + 1))
    expected = belief.parts.expected(history.size, steps) + effects[1:]
    blind = (
        history.size
        - 1
        - np.flatnonzero(~np.isnan(belief.parts.trace[ERROR, : history.size])).max(initial=0)
    )
    # Errors of the plant are in the record too, but only for moves of the usual size.
    unusual = np.maximum(
        (effects[1:] - effects[0]) ** 2 - belief.parts.activity() * np.arange(1, steps + 1), 0
    )
    spread = belief.parts.spread()
    if belief.watch.settled() < history.size:
        spread = max(spread, _AFTERSHOCK * abs(belief.parts.trace[ERROR, history.size - 1 - blind]))
    spreads = np.sqrt(spread**2 + min(belief.estimate.doubt, 1.0) ** 2 * unusual)
    outcomes = expected[:, None] + spreads[:, None] * past_errors(belief, blind, steps)
    scale, coming = plant.form.outcome, range(history.now + 1, history.now + 1 + steps)
    low, high = np.array([goal.edges(goal.at(step)) for step in coming]).T[:, :, None]
    outcomes = scale.back(outcomes)
    met = (((low <= outcomes) & (outcomes <= high)).sum(1) + 0.5) / (outcomes.shape[1] + 1)
    if stall := belief.watch.stall:
        # The longer it has lasted, the longer it is likely to.
        lasts = (stall.steps + 3) / (stall.steps + 3 + np.arange(1, steps + 1))
        stuck = scale.back(stall.outcome)
        met = lasts * ((low <= stuck) & (stuck <= high))[:, 0] + (1 - lasts) * met
        expected = np.where(lasts > 0.5, stall.outcome, expected)
    return scale.back(expected), met


def past_errors(belief: Belief, nearest: int, steps: int) -> Floats:
    """Return the errors of forecasts from recent steps, in units of the spread at the time.

    There is a line for each distance from `nearest` on, where 0 is the next step. A forecast
    misses its step's own error, and what each error in between would have added.
    """
    trace, size = belief.parts.trace, belief.history.size
    belief.parts.expected(size, 1)
    rows = 1 + np.flatnonzero(~np.isnan(trace[ERROR, 1:size]) & (trace[BREAK, 1:size] == 0))
    rows = rows[(trace[BOUND, rows] == 0) | (trace[ERROR, rows] != 0)]  # A bound hides its error.
    rows = rows[len(rows) // 3 :][-_SAMPLES:]  # The first errors came before cycles were known.
    if not len(rows):
        return np.zeros((steps, 1))
    distances = np.minimum(np.arange(nearest, nearest + steps), _FURTHEST)
    lasting = belief.parts.disturbance.short.impulse(distances[-1] + 1)
    # The series wraps round, so that there are samples for any distance.
    errors, kept, jumps = (np.tile(trace[row, rows], 2) for row in (ERROR, KEPT, JUMP))
    spreads, count = np.tile(trace[SPREAD, rows - 1], 2), len(rows)
    lines, missed = [errors[:count] / spreads[:count]], errors[:count]
    for distance in range(1, distances[-1] + 1):
        then = slice(count - distance % count, 2 * count - distance % count)
        missed = missed + lasting[distance] * kept[then] + jumps[then]
        lines.append(missed / spreads[then])
    return np.asarray(np.array(lines)[distances] * (1 + _OPTIMISM / count))


def headroom(errors: Floats, confidence: float) -> float:
    """Return the error that is passed in no more than 1 - `confidence` of steps."""
    # A few errors, made before the plant was known, may be far from those to come.
    most = (1 - confidence) ** -0.25 * (1.5 + len(errors) / _TRUSTED)
    return min(_quantile(np.sort(errors), confidence), most)


def _quantile(ordered: Floats, confidence: float) -> float:
    place = confidence * (len(ordered) + 1)
    if place <= len(ordered):
        return float(ordered[math.ceil(place) - 1])
    # Past the record, go on as the tail of Student's t with four degrees of freedom does.
    return float(max(ordered[-1], 2.0) * ((1 - confidence) * (len(ordered) + 1)) ** -0.25)
