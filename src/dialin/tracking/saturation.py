"""Saturation: the setting past which the knob does no more, as when a bid wins all there is.

A plant with no such end blames the disturbance for all that a push fails to bring. If that comes
round in each cycle, the cycle learnt grows with the push, and the push with the cycle.
"""

import itertools
import math
from statistics import fmean
from typing import NamedTuple

import numpy as np

from dialin.contract import Plain
from dialin.cycles.short_term import BREAK, ERROR, SPREAD, TAIL
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.tracking.decomposition import Decomposition
from dialin.tracking.history import OUTCOMES, TARGETS
from dialin.tracking.plant import Plant
from dialin.validate import finite, whole

_SPANS = (400, 72)  # The rows that an end may have held for.
_SHORTEST_TURN, _FEWEST_TO_COMPARE = 5, 8
_FEWEST_MISSES, _MOST_MISSES = 3, 24  # Between reviews.
_FOUND, _FOLLOWED, _IDLE = (
    8.0,
    6.0,
    -4.0,
)  # Log odds: for an end, and for or against a push's effect.
_BREAK = 3.0  # What each break that the present account needs takes from its log odds.
_FULL, _DAMPED = (0.9, 1.03), 0.6  # Shares of the whole, and of the spread.
_SHARES = (1.0, 0.3)  # Of the gain, with which a push past an end may be followed.
_PLACES = np.linspace(0.3, 0.97, 12)  # Quantiles of the settings, at which an end may lie.
_LEAST_SHORT_OF = 0.15  # The share of the settings. An end past which all lie is no effect at all.
_SHORT = 0.25  # The least share of the outcomes past an end that fall short.
_NEARBY = np.array([0.0, -2, 2, 4, 8])  # And spreads from the present end.
_STRONGER = (0.7, 30.0)  # A gain that was learnt across an end is too weak by some factor.
_ROUNDS, _UPSET = 5, 16


class End(NamedTuple):
    way: int
    """1 for the highest useful setting, and -1 for the lowest."""
    setting: float
    plant: Plant
    row: int
    """The first that it explains."""


class Saturation:
    def __init__(self, parts: Decomposition) -> None:
        self._parts, self._misses = parts, 0
        self._lifted: int | None = None  # The step at which an end last gave way.
        self.opened: int | None = None
        """The step before which the first probes showed no effect."""
        self.followed = 0.0
        """The running log odds that pushes past an end have had their effect."""

    def gives_way(self, row: int) -> bool:
        """Take in an outcome. If pushes past an end are followed, drop that end and say so."""
        parts, (low, high) = self._parts, self._parts.ends
        (form, gain, _, inertia, _), setting = parts.plant, parts.setting_behind(row)
        if low <= setting <= high or math.isnan(error := parts.trace.item(ERROR, row)):
            return False
        push = form.setting.forward(setting) - form.setting.forward(min(max(setting, low), high))
        push, noise = gain * (1 - inertia) * push, TAIL * parts.trace.item(SPREAD, row - 1) ** 2
        ratios = [(noise + error**2) / (noise + (error - share * push) ** 2) for share in _SHARES]
        odds = math.log(fmean(ratio ** ((TAIL + 1) / 2) for ratio in ratios))
        self.followed = max(self.followed + odds, _IDLE)
        if self.followed < _FOLLOWED:
            return False
        parts.ends[setting > high], self.followed = parts.range[setting > high], 0.0
        self._lifted = parts.history.origin + row
        return True

    def review(self, row: int) -> End | None:
        """Take in an outcome. As misses add up, return any end that explains them."""
        parts, table = self._parts, self._parts.history.table
        self._misses += not parts.goal.is_met(table.item(TARGETS, row), table.item(OUTCOMES, row))
        if self._misses < min(_FEWEST_MISSES + row // 30, _MOST_MISSES):
            return None
        self._misses = 0
        return self.find(parts.plant, missing=True)

    def find(self, plant: Plant, *, missing: bool = False) -> End | None:
        """Return the end that best explains the recent outcomes, if one clearly does.

        Under a limit only one on the safe side matters. If `missing`, it must account for misses.
        """
        parts, size = self._parts, self._parts.history.size
        parts.update(size)
        ways = [way for way in (1, -1) if way * plant.gain * parts.goal.side <= 0]
        ways = [way for way in ways if not missing or _falls_short(parts, way)]
        opened = 0 if self.opened is None else self.opened - parts.history.origin
        most = size if self._lifted is None else min(parts.history.now - self._lifted, size)
        spans = dict.fromkeys(min(span, most) for span in _SPANS if most > _FEWEST_TO_COMPARE)
        for way, span in itertools.product(ways, spans):
            if end := _find_end(parts, plant, way, np.arange(size - span, size), opened):
                self.followed = 0.0
                return end
        return None

    def dump(self) -> Plain:
        steps = [self.opened, self._lifted]
        return {"followed": self.followed, "misses": self._misses, "steps": steps}

    def load(self, state: Plain) -> None:
        self.followed = finite("followed", state["followed"])
        self._misses = whole("misses", state["misses"])
        self.opened, self._lifted = (None if step is None else int(step) for step in state["steps"])


def may_be_ceiling(parts: Decomposition, rows: Ints, spread: float) -> bool:
    """Whether stuck outcomes may hide good that the knob does: they are full, or lack noise."""
    outcomes = parts.history.outcomes[rows]
    full = any(_FULL[0] < outcomes.mean() / whole < _FULL[1] for whole in (1, 100))
    return full or bool(parts.plant.form.outcome.forward(outcomes).std() <= _DAMPED * spread)


def _find_end(parts: Decomposition, plant: Plant, way: int, rows: Ints, opened: int) -> End | None:
    """Judge each candidate by how well the disturbance that it leaves can be forecast.

    Good control leaves outcomes that are easier to forecast than the disturbance is, which would
    favour any end. So a candidate must also beat the forecasts that were really made, from
    row `opened` on: the earlier ones took the knob to do nothing, as an end would have it.
    """
    history, scale = parts.history, plant.form.setting
    settings = way * scale.forward(plant.behind(history.settings, rows))
    outcomes, least = parts.outcomes[rows], parts.resolution / 20
    # A stall may be what an end looks like, unless its reading is frozen.
    same = np.diff(outcomes) == 0
    frozen = np.append(same, False) | np.append(False, same)
    outcomes[frozen] += parts.left_out[rows[frozen]]
    steps = np.arange(len(rows)) - np.array([0, 1, 2, 3, *_turn(settings)])[:, None]
    steps = steps[:, (steps[-1] >= 0) & ~np.isnan(outcomes.take(steps, mode="clip")).any(0)]
    forecast = ~np.isnan(parts.trace[ERROR, rows[steps[0]]])
    made = parts.trace[ERROR, rows[steps[:1, forecast]]]
    if forecast.sum() < 3 * len(steps):
        return None

    other, present = (way * scale.forward(end) for end in parts.ends[::way])
    nearby = min(present, settings.max()) + _NEARBY * parts.spread() / abs(plant.gain)
    ends = np.append(nearby, np.quantile(settings, _PLACES, method="lower"))
    ends = np.append(ends[0], ends[1:][(settings < ends[1:, None]).mean(axis=1) > _LEAST_SHORT_OF])
    effects = way * plant.gain * np.minimum(np.maximum(settings, other), ends[:, None])
    effects = (1 - plant.inertia) * (effects - effects[:, :1])
    for lag in 2 ** np.arange(7) if plant.inertia else ():  # The recursion, by doubling.
        effects[:, lag:] += plant.inertia**lag * effects[:, :-lag]

    left, gains = _explain(outcomes[steps], effects[:, steps], least)
    scores = _likelihoods(left, least)
    best = int(scores.sum(axis=1).argmax())
    # Only the outcomes past an end speak for it, as it may mend the others' fit by chance.
    past = (settings[steps[:2]] > ends[best]).any(axis=0)
    short = _shortfalls(parts, way * plant.gain, rows[steps[0, past]], opened)
    if short.sum() < _SHORT * len(short):
        return None  # The pushes past it mostly did their job.
    over_made = _likelihoods(left[best, None][:, forecast], least) - _likelihoods(made, least)
    early = rows[steps[0, forecast]] < opened
    over_made[0, early] = (scores[best] - scores[0])[forecast][early]
    excuse = _BREAK * parts.trace[BREAK, rows[1:]].sum()
    over_none = _support(scores[best] - scores[0], past)
    if min(over_none, _support(over_made[0], past[forecast]) + excuse) < _FOUND:
        return None
    setting = min(max(scale.back(way * ends.item(best)), parts.range[0]), parts.range[1])
    return End(way, setting, plant._replace(gain=plant.gain * gains.item(best)), rows.item(0))


def _falls_short(parts: Decomposition, way: int) -> bool:
    """Whether the settings that went furthest often missed, on the side that more should mend."""
    history, plant = parts.history, parts.plant
    rows = np.arange(max(history.size - _SPANS[0], 0), history.size)
    settings = way * plant.behind(history.settings, rows)
    rows = rows[np.argsort(settings)[-len(rows) // 3 :]]
    short = _shortfalls(parts, way * plant.gain, rows, 0).sum()
    return bool(short > max(_FEWEST_MISSES, len(rows) / 7))


def _shortfalls(parts: Decomposition, push: float, rows: Ints, first: int) -> Bools:
    """Say which rows from `first` on missed on the side that a push should mend."""
    rows = rows[rows >= first]
    levels, outcomes = parts.history.targets[rows], parts.history.outcomes[rows]
    met = np.array([*map(parts.goal.is_met, levels.tolist(), outcomes.tolist())], bool)
    return np.asarray(~met & (push * (levels - outcomes) > 0))


def _turn(settings: Floats) -> tuple[int, ...]:
    """Return the lags at which the moves repeat. A wind-up may hide that from the cycles."""
    moves = np.diff(settings)
    repeats = np.correlate(moves, moves, "full")[len(moves) - 1 :][: int(len(moves) / 2.2)]
    if len(repeats) <= _SHORTEST_TURN:
        return ()
    turn = _SHORTEST_TURN + int(repeats[_SHORTEST_TURN:].argmax())
    return turn, turn + 1


def _explain(outcomes: Floats, effects: Floats, least: float) -> tuple[Floats, Floats]:
    """Fit outcome = gain * effect + an autoregression with heavy tails, by Gauss-Newton steps.

    The axes are candidate, lag and step. Return each candidate's errors and gain.
    """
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
        gains = (gains + weights[:, :, -1:]).clip(*_STRONGER)
        # The last term is what a change of the gain would add. The final round holds the gain.
        terms[:, -1:] = effects[:, :1] - weights[:, :, : lags - 1] @ effects[:, 1:]
        terms[:, -1] *= turn < _ROUNDS - 2
    return errors, gains


def _likelihoods(errors: Floats, least: float) -> Floats:
    spreads = _spreads(errors, least)
    misfits = np.log(spreads) + (TAIL + 1) / 2 * np.log1p((errors / spreads) ** 2 / TAIL)
    return np.asarray(-misfits)


def _support(odds: Floats, counted: Bools) -> float:
    """Add up some outcomes' log odds, but for their best stretch, as any upset gives one."""
    stretch = np.convolve(odds * counted, np.ones(_UPSET)).max()
    return float(odds[counted].sum() + min(odds[~counted].sum(), 0.0) - max(stretch, 0.0))


def _spreads(errors: Floats, least: float) -> Floats:
    return np.asarray(1.4 * np.sort(np.abs(errors))[:, errors.shape[1] // 2, None] + least)
