"""Short-term dependence: what the periodic part of a series leaves, forecast from its own past.

    value[t] = shape[t] + level[t] + sum over lags k of w[k] rest[t - k] + error[t]
    shape[t] = periodic[t] + sum over periods P of b[P] (recent mean at this phase - periodic[t])

So a value depends on the last few steps, and on the last few turns of each cycle. Errors follow
Student's t, and the level may jump. One causal pass, `sweep`, fits the past, bridges gaps and
forecasts, since a step with no value takes its own forecast for it.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from dialin.compiled import bind, inner_rule, rule, vector_rule
from dialin.contract import Plain
from dialin.ground.arrays import Floats, Ints
from dialin.validate import between, finite

TAIL = 4.0  # The errors' degrees of freedom.
MAX_PERIODS = 4

# The rows of a trace, which has one column a step. The first four are given.
VALUE, PERIODIC, BREAK, BOUND, SHAPE, FORECAST, ERROR, KEPT, JUMP, SPREAD = range(10)
_FAST, _SLOW, _OFFSET, _ALARM_SUM, _RUN_SUM, _RUN_LENGTH, _CALM = range(10, 17)
_ON_TRIAL, _JUMPED_AT, _REST, _USUAL = range(17, 21)
_TURN_SUM = _USUAL + MAX_PERIODS  # Each period has a mean at this phase, and a turn's sum of those.
_ROWS = _TURN_SUM + MAX_PERIODS

_FAST_RATE, _SLOW_RATE, _SPREAD_RATE, _USUAL_RATE = 1 / 10, 1 / 80, 1 / 24, 0.25
_CLIP, _SLACK, _ALARM = 5.0, 2.0, 10.0  # In spreads. No error gives more than half an alarm.
_LAGS, _PLAIN_LAGS = 12, 28
_TRIAL_STEPS, _RETURNED = 200, 0.6  # For so long, a return of this share of the way undoes a jump.
_CLEARLY_BETTER, _FEWEST_TO_COMPARE, _SMOOTH = 0.7, 100, 0.8
_PERSISTENCE = 0.6  # The first weight's prior mean.
_RECENT_WEIGHT, _IDLE_WEIGHT = 0.06, 0.02
_BLEND_SPREAD, _NAIVE_TURNS = 1.0, 4
_NEAR, _MOST_NEAR = 0.15, 32  # How far off a young period may be: as a share, and in lags.
_BOUNDLESS = 1e120


class Terms(NamedTuple):
    """Term k reads row `rows[k]` of a trace `lags[k]` steps back. Each period has its blend."""

    rows: Ints
    lags: Ints
    weights: Floats
    periods: Ints
    blends: Floats
    shaped: bool
    """Whether it stands on the periodic part. If not, longer lags must do its work."""


class Bounds(NamedTuple):
    """Where a sweep starts, the least spread of errors, and how far a forecast may stray."""

    level: float
    spread: float
    least_spread: float
    reach: float


class ShortTerm:
    """The regression, and its trace over `size` even steps. NaN is a missing value.

    Fill in `VALUE` and `PERIODIC`, and `run`. `BREAK` is 1 where the level is known to be new, and
    `BOUND` is 1 or -1 where the truth may lie anywhere below or above the value.
    """

    def __init__(self, size: int, spread: float) -> None:
        self.trace = np.zeros((_ROWS, size))
        self.trace[VALUE] = np.nan
        self.rescale(spread)
        self.periods: list[float] = []
        self.terms, self._rival = _choose_terms([], True), _choose_terms([], False)

    def rescale(self, spread: float) -> None:
        """Prepare for values on another scale. The weights have none."""
        self.bounds = Bounds(0.0, spread, spread / 20, _BOUNDLESS)

    def run(self, first: int, stop: int) -> None:
        _bound_sweep()(self.terms, self.bounds, self.trace, _NO_DESIGN, first, stop)

    def fit(self, stop: int, periods: Sequence[float]) -> None:
        """Take one step of reweighted ridge regression over the steps before `stop`."""
        rows = np.flatnonzero(~np.isnan(self.trace[VALUE, :stop]) & (self.trace[BOUND, :stop] == 0))
        if len(rows) < 3:
            return self.run(0, stop)
        self._use(periods)
        shaped, plain = sorted((self.terms, self._rival), key=lambda terms: not terms.shaped)
        # Cycles that are smooth, many and of odd lengths, as tides are, suit lags better.
        smooth = self.terms is plain or shaped.weights[0] > _SMOOTH
        compared = smooth and self.periods and len(rows) >= _FEWEST_TO_COMPARE
        self.terms, self._rival = shaped, plain
        if compared:
            self._improve(plain, rows[1:], stop)
            by_lags = self._late_error(rows)
        self._improve(shaped, rows[1:], stop)
        if compared and by_lags < _CLEARLY_BETTER * self._late_error(rows):
            self.terms, self._rival = plain, shaped
            self.run(0, stop)
        early = np.sort(np.abs(self.trace[ERROR, rows[1:25]]))
        spread = max(1.4 * early[len(early) // 2], self.bounds.least_spread)
        values = self.trace[VALUE, rows]
        reach = float(2 * (values.max() - values.min()) + spread)
        self.bounds = self.bounds._replace(spread=float(spread), reach=reach)
        return self.run(0, stop)

    def precisions(self, rows: Ints, spread: float | None = None) -> Floats:
        """Return the weights that make least squares a step of Student's t regression."""
        errors, spreads = self.trace[ERROR, rows], self.trace[SPREAD, np.maximum(rows - 1, 0)]
        return _student_weights(errors, spread or spreads)

    def whiten(self, series: Floats, first: int = 0) -> Floats:
        """Return what a little of `series`, added to the values from `first` on, adds to errors."""
        missing = np.isnan(self.trace[VALUE, first : first + len(series)])
        return np.where(missing, 0.0, self._linear(np.where(missing, np.nan, series))[ERROR])

    def proven(self) -> list[float]:
        """Return the periods that most of the shape rests on."""
        blends = zip(self.periods, self.terms.blends.tolist(), strict=False)
        return [period for period, blend in blends if blend > 0.5][::-1]

    def best_turn(self, period: float, stop: int) -> float:
        """Return the period, or a whole lag near it at which the values' changes repeat better."""
        changes = np.nan_to_num(np.diff(self.trace[VALUE, :stop]))
        lags = range(round(period * (1 - _NEAR)), round(period * (1 + _NEAR)) + 1)
        if len(changes) < 3 * period or len(lags) > _MOST_NEAR:
            return period
        best = min(lags, key=lambda lag: np.abs(changes[lag:] - changes[:-lag]).mean())
        return period if abs(best - period) < 1 else float(best)

    def impulse(self, steps: int) -> Floats:
        """Return how much of an error is still there 0, 1, ... steps later."""
        values = np.full(steps, np.nan)
        values[0] = 1.0
        trace = self._linear(values)
        return np.asarray((trace[SHAPE] + trace[_REST]).clip(-_BOUNDLESS, _BOUNDLESS))

    def slide(self, rows: int, last: int) -> None:
        """Drop the first `rows` steps, of which those up to `last` have been run."""
        then = min(rows, last)
        level = self.trace[_OFFSET, then] + self.trace[_SLOW, then]
        self.bounds = self.bounds._replace(level=level.item(), spread=self.trace.item(SPREAD, then))
        kept = max(self.trace.shape[1] - rows, 0)
        self.trace[:, :kept] = self.trace[:, self.trace.shape[1] - kept :]
        self.trace[:, kept:] = 0.0
        self.trace[VALUE, kept:] = np.nan

    def dump(self) -> Plain:
        both = [
            {
                "shaped": terms.shaped,
                "weights": terms.weights.tolist(),
                "blends": terms.blends.tolist(),
            }
            for terms in (self.terms, self._rival)
        ]
        return {"terms": both, "periods": list(self.periods), "bounds": list(self.bounds)}

    def load(self, state: Plain) -> None:
        self.periods = [between("a period", period, 2) for period in state["periods"][:MAX_PERIODS]]
        both = [_choose_terms(self.periods, bool(saved["shaped"])) for saved in state["terms"]]
        for terms, saved in zip(both, state["terms"], strict=True):
            terms.weights[:] = [finite("a weight", weight) for weight in saved["weights"]]
            terms.blends[:] = [finite("a blend", blend) for blend in saved["blends"]]
        self.terms, self._rival = both
        self.bounds = Bounds(*(finite("a bound", bound) for bound in state["bounds"]))

    def _use(self, periods: Sequence[float]) -> None:
        if (periods := sorted(periods[:MAX_PERIODS])) != self.periods:
            both = (_choose_terms(periods, old.shaped, old) for old in (self.terms, self._rival))
            self.periods, (self.terms, self._rival) = periods, both

    def _improve(self, terms: Terms, rows: Ints, stop: int) -> None:
        """Refit the terms. The trace is left as it was before."""
        design = np.empty((len(terms.lags) + len(terms.periods), stop))
        if len(terms.periods):
            _bound_sweep()(terms, self.bounds, self.trace, design, 0, stop)
            self._blend(terms, design[len(terms.lags) :], rows)
        _bound_sweep()(terms, self.bounds, self.trace, design, 0, stop)
        # A heavy-tailed prior holds idle terms near zero and leaves useful ones alone.
        prior, pull = 1 / (_idle(terms) ** 2 + terms.weights**2), -terms.weights
        pull[0] += _PERSISTENCE
        errors, weights = self.trace[ERROR, rows], self.precisions(rows) * _recency(rows)
        terms.weights[:] += _ridge(design[: len(pull), rows], errors, weights, prior, pull)
        # Weights that add up to more than one would explode over a gap, or wind a loop up.
        if (excess := terms.weights.sum() - 1) > 0:
            terms.weights[:] -= excess * terms.weights**2 / (terms.weights @ terms.weights)

    def _late_error(self, rows: Ints) -> float:
        """Return the mean error of late. The spread would pass over edges taken for jumps."""
        values, errors = self.trace[[[VALUE], [ERROR]], rows[-len(rows) // 3 :]]
        low, high = np.sort(values)[[len(values) // 10, -len(values) // 10]]
        return float(np.minimum(np.abs(errors), high - low).mean())

    def _blend(self, terms: Terms, design: Floats, rows: Ints) -> None:
        """Fit the shape to the values themselves, so that it serves at any distance ahead."""
        trace, blends = self.trace, terms.blends
        rest = trace[_REST, rows] - trace[_SLOW, rows - 1]
        prior = np.full(len(blends), _BLEND_SPREAD**-2)
        # Half of the persistence is taken out, or a slow wander would drown the shape.
        kept = terms.weights[0] / 2
        rest = rest - kept * (trace[_REST, rows - 1] - trace[_SLOW, rows - 1])
        design = design[:, rows] - kept * design[:, rows - 1]
        for _ in range(2):
            spread = 1.25 * np.abs(rest).mean() + self.bounds.least_spread
            weights = _student_weights(rest, spread) * _recency(rows)
            change = _ridge(design, rest, weights, prior, -blends)
            change = (blends + change).clip(0, 1) - blends
            blends += change
            rest = rest - np.einsum("k,kt->t", change, design)

    def _linear(self, values: Floats) -> Floats:
        """Sweep with no periodic part, no clipping and no jumps."""
        trace, bounds = np.zeros((_ROWS, len(values))), Bounds(0.0, *[_BOUNDLESS] * 3)
        trace[VALUE] = values
        _bound_sweep()(self.terms, bounds, trace, _NO_DESIGN, 0, len(values))
        return trace


_NO_DESIGN = np.empty((0, 0))


def _choose_terms(periods: Sequence[float], shaped: bool, old: Terms | None = None) -> Terms:
    """Return the terms for some periods, with the coefficients of those that are `old`."""
    turns = [round(period) for period in periods]
    terms = [(_REST, lag + 1) for lag in range(_LAGS if shaped else _PLAIN_LAGS)] + [(_FAST, 1)]
    terms += [(_REST, turn + shift) for turn in turns for shift in (-1, 0, 1, 2)]
    terms += [(_SLOW, turn + 1) for turn in turns]
    if not shaped:
        terms += [(_REST, round(2 * period) + shift) for period in periods for shift in (-1, 0, 1)]
    terms, turns = list(dict.fromkeys(terms)), turns * shaped
    known, blended = {(_REST, 1): _PERSISTENCE}, {}
    if old:
        known = dict(zip(zip(old.rows, old.lags, strict=True), old.weights, strict=True))
        blended = dict(zip(old.periods, old.blends, strict=True))
    rows, lags = np.array(terms, np.int64).T.copy()
    weights = np.array([known.get(term, 0.0) for term in terms])
    blends = np.array([blended.get(turn, 0.0) for turn in turns])
    return Terms(rows, lags, weights, np.array(turns, np.int64), blends, shaped)


def _idle(terms: Terms) -> Floats:
    """Return the prior scale of each weight, which falls with the lag."""
    least = _IDLE_WEIGHT if terms.shaped else _RECENT_WEIGHT
    return np.asarray(np.maximum(_RECENT_WEIGHT / np.maximum(terms.lags, 1), least))


def _student_weights(errors: Floats, spreads: Floats | float) -> Floats:
    return (TAIL + 1) / (TAIL * spreads**2 + errors**2)


def _recency(rows: Ints) -> Floats:
    """Weigh recent steps more: the periodic part that they had is more like the present one."""
    return np.asarray((rows + 1) / (rows[-1] + 1))


def _ridge(design: Floats, errors: Floats, weights: Floats, prior: Floats, pull: Floats) -> Floats:
    """Return the change of coefficients. The prior has precisions, and its mean is `pull` away."""
    design = np.ascontiguousarray(design)
    weighted = design * weights
    curvature = cross_products(weighted, design)
    # The share of the trace keeps the system solvable when the series has next to no noise.
    curvature += np.diag(prior + 1e-12 * curvature.trace())
    return np.linalg.solve(curvature, np.einsum("kt,t->k", weighted, errors) + prior * pull)


def cross_products(weighted: Floats, terms: Floats) -> Floats:
    """Return the symmetric `weighted @ terms.T`. BLAS would wake its threads, which then spin."""
    products = np.empty((len(terms), len(terms)))
    _fill_products(weighted, terms, products)
    return products


@vector_rule
def _fill_products(weighted: Floats, terms: Floats, products: Floats) -> None:
    for row in range(len(terms)):
        for column in range(row + 1):
            total = 0.0
            for step in range(terms.shape[1]):
                total += weighted[row, step] * terms[column, step]
            products[row, column] = products[column, row] = total


@cache
def _bound_sweep() -> Callable[..., None]:
    """Return `sweep` without the dispatch on types, which costs more than sweeping one step."""
    bounds = Bounds(0.0, 0.0, 0.0, 0.0)
    return bind(sweep, _choose_terms([], True), bounds, _NO_DESIGN, _NO_DESIGN, 0, 0)


@rule
def sweep(
    terms: Terms, bounds: Bounds, trace: Floats, design: Floats, first: int, stop: int
) -> None:
    """Fill in `trace` from step `first` up to `stop`, and `design` too unless it is empty."""
    for step in range(first, stop):
        for row in range(JUMP, _REST):
            trace[row, step] = trace[row, step - 1] if step else 0.0
        if step == 0:
            trace[SPREAD, step], trace[_OFFSET, step] = bounds.spread, bounds.level
        shape, level, change = terms.shaped * trace[PERIODIC, step], trace[_SLOW, step], 0.0
        for place in range(len(terms.periods)):
            turn, value = terms.periods[place], 0.0
            if step >= turn:
                value = trace[_USUAL + place, step - turn] - shape
                value -= trace[_TURN_SUM + place, step - 1] / turn
            if design.size:
                design[len(terms.lags) + place, step] = value
                for shorter in range(place if step >= turn else 0):
                    design[len(terms.lags) + shorter, step] *= 1 - terms.blends[place]
            shape += terms.blends[place] * value
        trace[SHAPE, step] = shape
        for term in range(len(terms.lags)):
            row, then = terms.rows[term], step - terms.lags[term]
            value = trace[row, then] - level if then >= 0 else 0.0
            if design.size:
                design[term, step] = value
            change += terms.weights[term] * value
        rest = level + min(max(change, -bounds.reach), bounds.reach)
        trace[FORECAST, step] = trace[_OFFSET, step] + shape + rest
        trace[ERROR, step] = trace[VALUE, step] - trace[FORECAST, step]
        if trace[BOUND, step] * trace[ERROR, step] > 0 and not trace[BREAK, step]:
            trace[ERROR, step] = 0.0
        _absorb(bounds, trace, step, rest - level)
        trace[_REST, step] = rest = rest + trace[KEPT, step]
        trace[_FAST, step] += _FAST_RATE * (rest - trace[_FAST, step])
        trace[_SLOW, step] += _SLOW_RATE * (rest - trace[_SLOW, step])
        for place in range(len(terms.periods)):
            turn = terms.periods[place]
            usual = trace[_USUAL + place, step - turn] if step >= turn else 0.0
            # Until a cycle has been seen a few times, its own edges pass for jumps.
            seen = shape + rest + trace[_ON_TRIAL, step] * (step < _NAIVE_TURNS * terms.periods[0])
            change = max(1 / (1 + step // turn), _USUAL_RATE) * (seen - usual)
            trace[_USUAL + place, step] = usual + change
            trace[_TURN_SUM + place, step] = change + (
                trace[_TURN_SUM + place, step - 1] if step else 0.0
            )


@inner_rule
def _absorb(bounds: Bounds, trace: Floats, step: int, expected: float) -> None:
    """Split an error into a jump of the level, a part to build on, and what is merely wild.

    Page's cumulative sum finds a jump, whose size is the mean error of the run that raised it.
    A holiday looks like one too, so a jump is on trial: it is undone if the values come back.
    `expected` is how far from the level the value was forecast to lie.
    """
    error, spread, jump = trace[ERROR, step], trace[SPREAD, step], 0.0
    if math.isnan(error):
        trace[KEPT, step] = trace[JUMP, step] = 0.0
        return
    alarm, total, length = trace[_ALARM_SUM, step], trace[_RUN_SUM, step], trace[_RUN_LENGTH, step]
    size, calm = abs(error), trace[_CALM, step]
    if alarm * error <= 0 or (size > _CLIP * calm and size * length > _CLIP * abs(total)):
        # An error unlike those before it starts a run, which is judged by the spread before it.
        alarm, total, length, calm = 0.0, 0.0, 0.0, spread
    limit = _CLIP * spread
    alarm = max(abs(alarm) + min(size / calm - _SLACK, _ALARM / 2), 0.0)
    total, length = total + error, length + 1
    on_trial = step < trace[_JUMPED_AT, step] + _TRIAL_STEPS and not trace[BREAK, step]
    jumped = trace[_ON_TRIAL, step] * on_trial
    back = -math.copysign(1, jumped) * (expected + error)
    if jumped and max(_RETURNED * abs(jumped), 0.7 * limit) < back < 2 * abs(jumped):
        jump, alarm = -jumped, 0.0
    elif trace[BREAK, step] or 0.7 * limit < size < 1.5 * abs(trace[JUMP, step]):
        jump, alarm = error, 0.0  # A level that has just jumped is still unsure by as much.
    elif alarm >= _ALARM:
        jump, alarm = math.copysign(min(abs(total) / length, size + calm), error), 0.0
        spread = (spread + calm) / 2
    if jump:
        trace[_JUMPED_AT, step] = step
    elif jumped:  # The new level settles to a mean of the values since.
        jump = min(max(error, -limit), limit) * 2 / (3 + step - trace[_JUMPED_AT, step])
    trace[_ALARM_SUM, step], trace[_CALM, step] = math.copysign(alarm, error), calm
    trace[_RUN_SUM, step], trace[_RUN_LENGTH, step] = total, length
    left = abs(error - jump)
    trace[KEPT, step] = math.copysign(min(left, limit, 2 * limit * limit / left), error - jump)
    trace[JUMP, step] = 0.0 if trace[BREAK, step] else jump
    trace[_OFFSET, step] += jump
    trace[_ON_TRIAL, step] = jumped + trace[JUMP, step]
    if not trace[BREAK, step] and (error or not trace[BOUND, step]):
        spread += _SPREAD_RATE * (1.25 * min(size, limit) - spread)
        trace[SPREAD, step] = max(spread, bounds.least_spread)
