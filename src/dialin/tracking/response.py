"""One form's account of the history: its gain, and the disturbance that this leaves."""

import math

import numpy as np

from dialin.contract import Plain, pack, unpack_into
from dialin.ground.arrays import Floats, Ints
from dialin.tracking import autoregression as ar
from dialin.tracking.forms import Form
from dialin.tracking.gain import Gain, find_change, measure_gain
from dialin.tracking.history import History, slide
from dialin.validate import between, finite, whole

_LEAST_SPREAD = 0.05  # Of the tolerance: smaller errors are never wild.
_SURPRISE = 1.5
_DOUBT_AFTER_CHANGE, _LEAST_RATIO = 0.3, 0.5
_LARGE_MOVE = 6.0  # In spreads.
_OVERSHOOT = 2.5, 20.0  # A jump that has just ended looks like 2, and a wild reading like more.


class Response:
    """disturbance = outcome - gain * setting on the form's scales, forecast by autoregression.

    Rows before `since` keep the gain that held before it last changed. All evidence on the gain
    but the probes after row `_fresh` is summed up in `_anchor`, which outlives the history.
    """

    def __init__(self, form: Form, history: History, width: float, direction: int) -> None:
        self.form, self.width = form, width
        self._history, self._direction = history, direction
        self.estimate = self._anchor = Gain()
        self.gain, self.since, self._fresh = 0.0, 0, 0
        self._gains = np.zeros(history.rows)
        self._bounds = ar.Bounds(0.0, width, width, 0.0)
        self._settings, self._disturbance = np.full((2, history.rows), np.nan)
        self.trace = np.zeros((ar.TRACE_ROWS, history.rows))
        self._growth: Floats = np.empty(0)
        self._use([])
        self._swept = 0

    def forecast(self, row: int, steps: int) -> Floats:
        """Return the disturbance to expect at `steps` rows from `row`, the last in use."""
        self._sweep(row + steps)
        self.revise(row)
        return self.trace[ar.FORECAST, row : row + steps]

    def spread(self, row: int) -> float:
        """Return the usual size of the next step's error, as it stood before `row`."""
        return float(self.trace.item(ar.SPREAD, row - 1 if row else 0))

    def growth(self, steps: int) -> Floats:
        """Return how many times wider than the next step's the error is, for each step ahead."""
        if len(self._growth) < steps:
            self._growth = ar.error_growth(self.regression, steps)
        return self._growth[:steps]

    def backtest(self, origins: Ints, steps: int, shape: Floats) -> Floats:
        """Forecast again from each of `origins`, the latest first. Return the errors.

        The cycle model's past forecasts had seen the step before, so they give way to its `shape`
        over the last rows. An error is NaN where there was no outcome.
        """
        size, errors = self._history.size, np.full((len(origins), steps), np.nan)
        trace, unseen = self.trace.copy(), np.full(size, np.nan)
        for row, origin in zip(errors, origins.tolist(), strict=True):
            first, stop = origin + 1, min(origin + 1 + steps, size)
            cycle = self.width * shape[first - size :][: stop - first]
            trace[ar.CYCLE, first:stop] = cycle - cycle[0] + trace[ar.CYCLE, first]
            ar.bound_sweep()(
                self.regression, self._bounds, unseen, trace, self._unwanted, first, stop
            )
            row[: stop - first] = self._disturbance[first:stop] - trace[ar.FORECAST, first:stop]
        return errors

    def observe(self, row: int) -> None:
        """Take in the outcome of one row."""
        setting = self.form.setting.forward(self._history.settings.item(row))
        outcome = self.form.outcome.forward(self._history.outcomes.item(row))
        self._settings[row], self._disturbance[row] = setting, outcome - self._gains[row] * setting
        self.revise(row)
        self._sweep(row + 1)

    def swing(self, row: int) -> float:
        """Return how far a row's clipped disturbance is from the slow level, in tolerances."""
        # The level's drift away from the first value would otherwise pass for a slow cycle.
        level = self.trace.item(ar.SLOW, row) / (1 - (1 - ar.SLOW_RATE) ** (row + 1))
        return float(self.trace.item(ar.CLEAN, row) - level) / self.width

    def log_slope(self, settings: Floats, outcomes: Floats) -> float:
        """Return the mean logarithm of the slope, in the user's units, at these points."""
        _, setting, outcome = self.form
        bends = outcome.log * outcome.forward(outcomes) - setting.log * setting.forward(settings)
        return math.log(abs(self.gain) or 1e-300) + float(bends.mean())

    def notice_change(self, row: int) -> bool:
        """Start afresh on the gain if the last steps show that it has changed."""
        if abs(self.trace.item(ar.ERROR, row)) < _SURPRISE * self.trace.item(ar.SPREAD, row):
            return False
        errors, spreads = self.trace[ar.ERROR], self.trace[ar.SPREAD]
        series = self._settings, self._disturbance, self.trace[ar.CYCLE], errors, spreads
        since, change = find_change(*series, self.since, row)
        if since < 0:
            since, change = self._overshoot(row)
        if since < 0:
            return False
        # A ramp in the disturbance looks like a gain near zero, so only probes may go that far.
        ratio = 1 + change / self.gain
        turned = ratio < -_LEAST_RATIO and not self._direction
        value = self.gain * (ratio if turned else max(ratio, _LEAST_RATIO))
        error = max(_DOUBT_AFTER_CHANGE * abs(value), abs(self.gain + change - value))
        self.since, self._fresh, self._anchor = since, since, Gain(value, error)
        self._adopt(self._anchor)
        return True

    def refit(self, measured: Ints, periods: list[float], *, searching: bool) -> Floats:
        """Improve the gain and the regression by one step. Return the outcomes as fitted.

        While `searching` for any effect, large errors may be its first sign, and count in full.
        """
        history = self._history
        self._use(periods, self.regression)
        design = np.empty((history.size, len(self.regression.lags)))
        self.rebuild(design)
        errors, spreads = self.trace[ar.ERROR, measured], self.trace[ar.SPREAD, measured - 1]
        spreads[0] = self._bounds.first_spread
        if searching:
            spreads = np.maximum(spreads, np.quantile(np.abs(errors), 0.9))
        weights = ar.student_weights(errors, spreads)
        weights[0] = 0.0  # The first value was its own forecast.
        fading = np.exp((measured - measured[-1]) / history.memory)
        self._adopt(self._measure(measured, errors, weights, fading))
        errors = ar.reweigh(self.regression, design[measured], errors, weights * fading)
        scale = self.form.outcome
        return np.asarray(scale.back(scale.forward(history.outcomes[measured]) - errors))

    def rebuild(self, design: Floats | None = None) -> None:
        """Derive the disturbance and its trace anew from the history."""
        self._derive()
        known = self._disturbance[self._history.measured()]
        if len(known) > 1:
            least = _LEAST_SPREAD * self.width
            spread = max(1.5 * float(np.median(np.abs(np.diff(known[:16])))), least)
            self._bounds = ar.Bounds(float(known[0]), spread, least, 2 * float(np.ptp(known)))
        self._sweep(self._history.size, design)

    def slide(self, rows: int) -> None:
        """Follow the history when it drops its oldest rows."""
        slide(self._gains, rows, self.gain)
        self.since = max(self.since - rows, 0)
        self._fresh -= rows
        if self._fresh < 0:
            self._anchor, self._fresh = self.estimate, self._history.size - 1
        fade = math.exp(min(rows / self._history.memory, 1) / 3)
        self._anchor = Gain(self._anchor.value, self._anchor.error * fade)

    def revise(self, row: int) -> None:
        """Note that the history has changed from `row` on."""
        if row < self._swept:
            self._swept = row

    def dump(self) -> Plain:
        numbers = np.array([*self.estimate, *self._anchor, self.gain, *self._bounds])
        return {
            "rows": [self.since, self._fresh],
            "numbers": pack(numbers),
            "gains": pack(self._gains),
            "periods": list(self.periods),
            "weights": self.regression.weights.tolist(),
        }

    def load(self, state: Plain) -> None:
        numbers = np.empty(9)
        unpack_into(numbers, state["numbers"])
        unpack_into(self._gains, state["gains"])
        value, error, anchor, anchor_error, self.gain, *bounds = numbers.tolist()
        self.estimate, self._anchor = Gain(value, error), Gain(anchor, anchor_error)
        self._bounds = ar.Bounds(*bounds)
        self.since, self._fresh = (whole("a row", row) for row in state["rows"])
        self._use([between("a period", period, 2, 1e9) for period in state["periods"]])
        self.regression.weights[:] = [finite("a weight", weight) for weight in state["weights"]]
        self._derive()

    def _overshoot(self, row: int) -> tuple[int, float]:
        """Like `find_change`, for a move that answered a jump and went several times too far."""
        if row < self.since + 2:
            return -1, 0.0
        effect = self.gain * (self._settings[row] - self._settings[row - 1])
        jump, error = self.trace[ar.JUMP, row - 1], self.trace[ar.ERROR, row]
        large = min(abs(jump), abs(effect)) > _LARGE_MOVE * self.spread(row)
        if large and _OVERSHOOT[0] < 1 + error / effect < _OVERSHOOT[1]:
            return row - 2, float(self.gain * error / effect)
        return -1, 0.0

    def _measure(self, measured: Ints, errors: Floats, weights: Floats, fading: Floats) -> Gain:
        history = self._history
        scale = self.form.setting
        probes = scale.forward(history.heads[measured]) - scale.forward(history.tails[measured])
        probes[measured <= self._fresh] = 0.0
        settings = np.where(np.isnan(self._disturbance), np.nan, self._settings)[: history.size]
        moves = ar.linear_trace(self.regression, settings, settings[measured[0]])[ar.ERROR]
        probed = measure_gain(self.gain, probes, moves[measured], errors, weights, fading)
        return self.estimate.revised(probed.pooled(self._anchor))

    def _adopt(self, estimate: Gain) -> None:
        self.estimate, self.gain = estimate, estimate.cautious(self._direction)
        self._gains[self.since :] = self.gain

    def _derive(self) -> None:
        self._settings[:] = self.form.setting.forward(self._history.settings)
        outcomes = self.form.outcome.forward(self._history.outcomes)
        self._disturbance[:] = outcomes - self._gains * self._settings
        self._swept = 0

    def _use(self, periods: list[float], earlier: ar.Regression | None = None) -> None:
        self.periods, self.regression = list(periods), ar.choose_terms(periods, earlier)
        self._unwanted = np.empty((1, len(self.regression.lags)))
        self._growth = np.empty(0)

    def _sweep(self, stop: int, design: Floats | None = None) -> None:
        first, design = self._swept, self._unwanted if design is None else design
        rows = first if stop == first + 1 else slice(first, stop)  # One row is quicker to index.
        self.trace[ar.CYCLE, rows] = self.width * self._history.cycle[rows]
        state = self.regression, self._bounds, self._disturbance, self.trace
        ar.bound_sweep()(*state, design, first, stop)
        self._swept = stop
