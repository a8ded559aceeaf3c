"""A robust autoregression that forecasts a disturbance from its last values and its cycles.

One causal pass, `sweep`, fits the past, bridges gaps and forecasts: a step with no measurement
takes its own forecast for its value. A lone wild value is clipped, and a lasting jump is moved
into a separate offset, so that neither comes back a period later.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

from dialin.compiled import bind, rule, vector_rule
from dialin.ground.arrays import Floats, Ints

# Rows of a trace, which has one column a step. The first four are what the regression reads.
CLEAN, FAST, SLOW, CYCLE, FORECAST, ERROR, SPREAD, OFFSET, JUMP = range(9)
_ALARM_SUM, _RUN_SUM, _RUN_LENGTH, TRACE_ROWS = range(9, 13)
SLOW_RATE = 1 / 32
TAIL = 4.0  # Degrees of freedom of the Student's t that errors are taken to follow.

_FAST_RATE, _SPREAD_RATE = 1 / 6, 1 / 24
_CLIP, _SLACK, _ALARM = 4.0, 1.0, 5.5  # In spreads: two clipped errors in a row make a jump.
_TAPER, _AFTERSHOCK = 2.0, 1.5
_PRIOR_WEIGHT, _IDLE_WEIGHT = 0.6, 0.08
_RECENT_LAGS = (1, 2, 3, 4)
_ECHO = 4.5  # In standard errors of an autocorrelation.
_BOUNDLESS = 1e120


class Regression(NamedTuple):
    """Term k reads row `rows[k]` of a trace, `lags[k]` steps back, and has `weights[k]`."""

    rows: Ints
    lags: Ints
    weights: Floats
    periods: Ints


class Bounds(NamedTuple):
    """Where a sweep starts, the least spread of errors, and how far a forecast may stray."""

    first_value: float
    first_spread: float
    least_spread: float
    reach: float


def choose_terms(periods: list[float], earlier: Regression | None = None) -> Regression:
    """Return the terms for these periods, keeping the weights of those in `earlier`."""
    terms = [(CLEAN, lag) for lag in _RECENT_LAGS] + [(FAST, 1)]
    terms += [(CYCLE, lag) for lag in ((0, 1, 2) if periods else (0, 1))]
    for period in periods:
        once, twice = round(period), round(2 * period)
        terms += [(CLEAN, once + shift) for shift in (-1, 0, 1, 2) if once + shift > 0]
        terms += [(SLOW, once + 1), (CLEAN, twice), (CLEAN, twice + 1)]
    known = {(CLEAN, 1): _PRIOR_WEIGHT}
    if earlier is not None:
        known = dict(
            zip(zip(earlier.rows, earlier.lags, strict=True), earlier.weights, strict=True)
        )
    terms = list(dict.fromkeys(terms))
    rows, lags = np.array(terms, np.int64).T.copy()
    weights = np.array([known.get(term, 0.0) for term in terms])
    return Regression(rows, lags, weights, np.array([round(p) for p in periods], np.int64))


def student_weights(errors: Floats, spreads: Floats) -> Floats:
    """Return the weights that make least squares a step of Student's t regression."""
    return (TAIL + 1) / (TAIL * spreads**2 + errors**2)


def reweigh(regression: Regression, design: Floats, errors: Floats, weights: Floats) -> Floats:
    """Move the regression by one step of reweighted ridge regression. Return its new errors."""
    # A heavy-tailed prior holds idle terms near zero and leaves useful ones alone.
    precision = 1 / (_IDLE_WEIGHT**2 + regression.weights**2)
    pull = -precision * regression.weights
    pull[0] += precision[0] * _PRIOR_WEIGHT
    terms = np.ascontiguousarray(design.T)
    weighted, curvature = terms * weights, np.empty((len(terms), len(terms)))
    _cross_products(weighted, terms, curvature)
    # The share of the trace keeps the system solvable when the series has next to no noise.
    curvature[np.diag_indices_from(curvature)] += precision + 1e-12 * curvature.trace()
    change = np.linalg.solve(curvature, weighted @ errors + pull)
    regression.weights[:] += change
    return np.asarray(errors - design @ change)


@vector_rule
def _cross_products(weighted: Floats, terms: Floats, products: Floats) -> None:
    """Fill in `weighted @ terms.T`. BLAS would wake its threads, which then spin for a while."""
    for row in range(len(terms)):
        for column in range(row + 1):
            total = 0.0
            for step in range(terms.shape[1]):
                total += weighted[row, step] * terms[column, step]
            products[row, column] = products[column, row] = total


def missing_lag(trace: Floats, longest: int) -> int | None:
    """Return the lag at which the errors clearly echo, if any: the regression should read it."""
    scores = np.nan_to_num(trace[ERROR, 1:] / trace[SPREAD, :-1]).clip(-2, 2)
    shortest, longest = _RECENT_LAGS[-1] + 1, min(longest, len(scores) // 2)
    if longest < shortest or not scores.any():
        return None
    power = np.abs(np.fft.rfft(scores - scores.mean(), 2 ** (len(scores) + longest).bit_length()))
    echoes = np.fft.irfft(power**2)[: longest + 1]
    lag = shortest + int(echoes[shortest:].argmax())
    return lag if echoes[lag] * math.sqrt(np.count_nonzero(scores)) > _ECHO * echoes[0] else None


def linear_trace(regression: Regression, values: Floats, first_value: float) -> Floats:
    """Sweep with no cycle, no clipping and no jumps, which makes the result linear in `values`."""
    trace, design = np.zeros((TRACE_ROWS, len(values))), np.empty((1, len(regression.lags)))
    bounds = Bounds(first_value, _BOUNDLESS, _BOUNDLESS, _BOUNDLESS)
    bound_sweep()(regression, bounds, values, trace, design, 0, len(values))
    return trace


def error_growth(regression: Regression, steps: int) -> Floats:
    """Return how many times wider than the next step's the error is, for each step ahead."""
    impulse = np.full(steps, np.nan)
    impulse[0] = 1.0
    return np.asarray(np.sqrt(np.cumsum(linear_trace(regression, impulse, 0.0)[CLEAN] ** 2)))


@cache
def bound_sweep() -> Callable[..., None]:
    """Return `sweep` without the dispatch on types, which costs more than sweeping one step."""
    table = np.empty((0, 0))
    return bind(
        sweep, choose_terms([]), Bounds(0.0, 0.0, 0.0, 0.0), np.empty(0), table, table, 0, 0
    )


@rule
def sweep(
    regression: Regression,
    bounds: Bounds,
    values: Floats,
    trace: Floats,
    design: Floats,
    first: int,
    stop: int,
) -> None:
    """Fill in `trace` from step `first` up to `stop`. NaN is a missing value.

    `design` receives each step's terms; give it a single row when they are not wanted.
    """
    for step in range(first, stop):
        _carry_over(bounds, trace, step)
        change = _predict(regression, trace, design, step)
        clean = trace[SLOW, step] + min(max(change, -bounds.reach), bounds.reach)
        trace[FORECAST, step] = trace[OFFSET, step] + clean
        trace[ERROR, step] = values[step] - trace[FORECAST, step]
        if not math.isnan(values[step]):
            clean += _absorb(regression, bounds, trace, step)
        trace[CLEAN, step] = clean
        trace[FAST, step] += _FAST_RATE * (clean - trace[FAST, step])
        trace[SLOW, step] += SLOW_RATE * (clean - trace[SLOW, step])


@rule
def _carry_over(bounds: Bounds, trace: Floats, step: int) -> None:
    """Start a step from the one before."""
    for row in (FAST, SLOW, SPREAD, OFFSET, JUMP, _ALARM_SUM, _RUN_SUM, _RUN_LENGTH):
        trace[row, step] = trace[row, step - 1] if step else 0.0
    if step == 0:
        trace[SPREAD, step], trace[OFFSET, step] = bounds.first_spread, bounds.first_value


@vector_rule
def _predict(regression: Regression, trace: Floats, design: Floats, step: int) -> float:
    """Return the forecast's distance from the slow level."""
    level, total, slot = trace[SLOW, step], 0.0, min(step, len(design) - 1)
    for term in range(len(regression.lags)):
        row, then = regression.rows[term], step - regression.lags[term]
        value = 0.0
        if then >= 0:
            value = trace[np.uint64(row), np.uint64(then)] - (0.0 if row == CYCLE else level)
        design[slot, term] = value
        total += regression.weights[term] * value
    return total


@rule
def _absorb(regression: Regression, bounds: Bounds, trace: Floats, step: int) -> float:
    """Return the part of this step's error that later forecasts should build on."""
    error, spread = trace[ERROR, step], trace[SPREAD, step]
    usual = spread
    for period in regression.periods:
        # A surprise that also came one period ago belongs to the cycle.
        if step >= period and abs(trace[ERROR, step - period]) > usual:
            usual = abs(trace[ERROR, step - period])
    spread += _SPREAD_RATE * (1.25 * min(abs(error), _CLIP * spread) - spread)
    trace[SPREAD, step] = max(spread, bounds.least_spread)
    # The move that answers a jump is large, so any error in the gain shows as a smaller jump.
    aftershock = _CLIP * usual < abs(error) < _AFTERSHOCK * abs(trace[JUMP, step])
    trace[JUMP, step] = error if aftershock else _jump(trace, step, usual)
    trace[OFFSET, step] += trace[JUMP, step]
    return _tamed(error - trace[JUMP, step], _CLIP * usual)


@rule
def _tamed(error: float, limit: float) -> float:
    """Clip an error, and keep ever less of one that is far past the limit."""
    return math.copysign(min(abs(error), limit, _TAPER * limit * limit / abs(error)), error)


@rule
def _jump(trace: Floats, step: int, usual: float) -> float:
    """Run Page's cumulative sum. On an alarm, return the mean error of the run that raised it."""
    error, alarm = trace[ERROR, step], trace[_ALARM_SUM, step]
    total, length = trace[_RUN_SUM, step], trace[_RUN_LENGTH, step]
    if alarm * error <= 0:
        alarm = total = length = 0.0
    size = max(abs(alarm) + min(abs(error) / usual, _CLIP) - _SLACK, 0.0)
    if abs(error) > _CLIP * usual and abs(error) * length > _CLIP * abs(total):
        # A wild value unlike those before it starts a run of its own, and needs a second.
        size, total, length = _CLIP - _SLACK, 0.0, 0.0
    trace[_RUN_SUM, step], trace[_RUN_LENGTH, step] = total + error, length + 1
    trace[_ALARM_SUM, step] = math.copysign(size, error) if size < _ALARM else 0.0
    if size < _ALARM:
        return 0.0
    # A run may have begun with one wild value, which the latest error does not bear out.
    most = abs(error) + trace[SPREAD, step]
    return math.copysign(min(abs(total + error) / (length + 1), most), error)
