"""The policy where the plant is in doubt: go no further than the evidence supports.

Effects are those wanted of the settings from `row` on, on the outcome's scale.
"""

import math

import numpy as np

from dialin.cycles.short_term import SHAPE
from dialin.ground.arrays import Floats
from dialin.tracking.belief import Belief
from dialin.tracking.decomposition import Decomposition
from dialin.tracking.upsets import Stall, Suspicion

_TRIAL, _LARGEST_TRIAL = 6.0, math.log(2)  # In spreads at least, and as a logarithm at most.
_PAUSE = 6  # Steps between the tests of a stall grow by this many.
_OFTEN, _SELDOM = 3, 7  # Steps between the tests of an end that is in doubt, or is not.
_PAST = 1.5  # How far past an upper end they go, as a ratio.
_GOLDEN = (5**0.5 - 1) / 2  # It spaces those tests so that they cannot pass for a cycle.
_UNTRIED, _LEANER = math.log(2), math.log(1.5)  # How far past the settings tried one may go.


def near_tried(belief: Belief, wanted: float, previous: float, *, integer: bool) -> float:
    """A response may steepen, so go only so far past the settings that have been tried."""
    low, high = belief.watch.tried
    if low <= wanted <= high or not low < high or belief.watch.surplus.pulse:
        return wanted
    scale = belief.forms[0].setting  # If the range spans ratios, they are the safer guess.
    low, high, way = scale.forward(low), scale.forward(high), 1 if wanted > high else -1
    reach = high - low
    if scale.log:
        calm = belief.watch.settled() == belief.history.size
        reach = min(max(reach / 2, _UNTRIED), (1 + calm) * _UNTRIED)
        reach = _LEANER if belief.parts.goal.limit else reach
    edge = way * scale.back((high if way > 0 else low) + way * reach)
    return float(way * min(way * wanted, max(math.ceil(edge) if integer else edge, way * previous)))


def within_ends(belief: Belief, wanted: float, row: int) -> float:
    """Stop where the knob does no more, but for a push now and then that tests whether it does."""
    stall, (low, high) = belief.watch.stall, belief.parts.ends
    if low <= wanted <= high or (stall and stall.frozen):
        return wanted
    # Under a limit, asking in vain costs less than a wrong end does.
    pause = _OFTEN if belief.saturation.is_in_doubt or belief.parts.goal.limit else _SELDOM
    turn = (belief.history.origin + row) // belief.plant.steps_to_show
    if turn * _GOLDEN % 1 > 1 / pause:
        return min(max(wanted, low), high)
    return min(wanted, high * _PAST) if belief.parts.range[0] >= 0 and high > 0 else wanted


def held(parts: Decomposition, suspicion: Suspicion, row: int, effects: Floats) -> Floats:
    """Go no further than a trial, until the outcome is seen to follow or to be stuck."""
    courses = suspicion.push - _cycle(parts, row, len(effects))
    gone = parts.plant.gain * parts.acting(row - 1) + _cycle(parts, row - 1, 1).item()
    trials = 1 + suspicion.steps // (parts.plant.delay + 4)
    radius = trials * _trial(parts, effects[0] - courses[0], suspicion.spread)
    radius = max(radius, abs(gone - suspicion.push))
    return np.asarray(effects.clip(courses - radius, courses + radius))


def tested(parts: Decomposition, stall: Stall, row: int, effects: Floats) -> Floats:
    """Push toward the goal, to learn whether the plant responds.

    A push that risks an overshoot or a breach if it does is made from the usual course, for single
    steps, ever further and more seldom. Any other goes on, and grows, until it has proved futile.
    """
    if stall.surplus or parts.is_met(stall.outcome) or (parts.goal.limit and not parts.shortfall()):
        return effects
    need = parts.level() - stall.outcome
    way, trial = math.copysign(1, need), _trial(parts, need, stall.spread)
    most = math.inf if stall.saturated else max(2 * abs(need), trial)
    if stall.futile or (need < 0) != (parts.goal.side >= 0):
        tests = (math.sqrt(1 + 8 * stall.steps / _PAUSE) - 1) / 2
        # The overshoot, should the plant be back, grows no faster than the pauses.
        size = math.log2(1 + tests) if parts.plant.form.outcome.log else tests
        return effects + way * min(size * trial, most) * tests.is_integer()
    rounds = 1 + stall.steps / (parts.plant.delay + 1)
    if stall.saturated and (parts.goal.limit or stall.frozen):  # The truth may lie far beyond.
        # Each round at a ceiling shows the whole need anew. Under a limit too much does no harm.
        push = rounds * (trial + _trial(parts, need, 0.0) * bool(parts.goal.limit))
    else:  # A faint response shows best when the push comes and goes.
        push = min(trial * math.sqrt(rounds), most) * (int(rounds) % 2)
    pushed = way * (stall.push - _cycle(parts, row, len(effects))) + push
    return np.asarray(way * np.maximum(pushed, way * effects))


def _trial(parts: Decomposition, need: float, spread: float) -> float:
    """Return a push that will show through the noise, and risks little if the need is false."""
    most = _LARGEST_TRIAL if parts.plant.form.outcome.log else math.inf
    return max(_TRIAL * spread, min(abs(need) / 2, most))


def _cycle(parts: Decomposition, row: int, steps: int) -> Floats:
    """Return the cycle that the settings of some rows will meet."""
    first = row + parts.plant.delay
    return parts.trace[SHAPE, first : first + steps]
