"""A total for each window, turned into targets that follow the learnt cycle."""

import math

import numpy as np

from dialin.cycles.short_term import FORECAST, PERIODIC, SHAPE
from dialin.errors import LimitError, refusal
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.clock import DAY, WEEK, Period, check_period, plain_period
from dialin.tracking.belief import Belief
from dialin.tracking.history import MEMORY
from dialin.tracking.timeline import Timeline

MONTH = "month"
_CATCH_UP = 2.0  # After a shortfall, the pace is at most this many times the usual.
_AT_RISK = 0.25  # The share of the total that one step may stake, however little is left.
_LULL = 6.0  # In spreads.
_WINDOWS_SEEN = 7
_FIRST_MONDAY = np.datetime64("1970-01-05", "s")


class Pacing:
    """Windows begin at midnight, on Monday, on the first of the month, or at step 0."""

    def __init__(self, total: float, window: Period, timeline: Timeline) -> None:
        self.total, self._timeline = total, timeline
        self.window = MONTH if window == MONTH else plain_period(check_period("window", window))
        self.steps = timeline.steps("window", "31d" if window == MONTH else window)
        if self.steps < 1:
            raise refusal("window", window, "at least one step long")
        if self.steps > MEMORY:
            raise LimitError(f"window must be at most {MEMORY:,} steps; got {self.steps:,.0f}")

    def spent(self, belief: Belief) -> float:
        """Return the sum of the outcomes in the present window."""
        history = belief.history
        rows = np.arange(history.size)
        windows = self._windows(history.origin + rows)
        return float(np.nansum(history.outcomes[rows[windows == windows[-1:]]]))

    def targets(self, belief: Belief, row: int, steps: int) -> list[float]:
        """Return the targets of some rows from `row` on, which keep the setting level."""
        history, length = belief.history, int(self.steps) + 2
        rows = np.arange(row - length, row + steps + length)
        windows, active = self._windows(history.origin + rows), self._active(belief, rows)
        active[length] |= row < history.size
        belief.parts.expected(row, steps + length)
        cycle = (
            belief.parts.trace[
                SHAPE if belief.parts.disturbance.short.terms.shaped else PERIODIC, rows.clip(0)
            ]
            * belief.ready
        )
        # What was asked for and has not been told is taken to have met its target.
        past = rows[:length].clip(0, history.size - 1)
        told = np.where(
            np.isnan(history.outcomes[past]), history.targets[past], history.outcomes[past]
        )
        told = np.nan_to_num(told) * (rows[:length] == past)
        targets, lull = np.zeros(len(rows)), _lull(belief, row)
        scale = belief.plant.form.outcome
        for window in np.unique(windows[length : length + steps]).tolist():
            inside = windows == window
            usual = self._spread(cycle[inside], active[inside], belief)
            coming = rows[inside] >= row
            left = max(self.total - told[inside[:length]].sum(), 0.0)
            planned = usual[coming & active[inside]].sum()
            # Should a lull end, the settings already under way must not overspend by much.
            stake = max(left, _AT_RISK * self.total) / (belief.plant.delay + 1)
            most = max(scale.back(scale.forward(stake) + lull), 0.0) if lull else math.inf
            pace = min(left / max(planned, 1e-300), _CATCH_UP)
            targets[inside] = np.minimum(usual * pace, most)
        return list(targets[length : length + steps].tolist())

    def _spread(self, cycle: Floats, active: Bools, belief: Belief) -> Floats:
        """Return what each step of a window brings at the one setting that makes the total."""
        among = active if active.any() else ~active
        swing = cycle - cycle[among].mean()
        even = self.total / among.sum()
        log = belief.plant.form.outcome.log
        shares = np.exp(swing.clip(-20, 20)) if log else np.maximum(even + swing, even / 100)
        return np.asarray(self.total * shares / shares[among].sum())

    def _active(self, belief: Belief, rows: Ints) -> Bools:
        """Say which rows will be asked about: not the hours that have always been passed over."""
        history, timeline = belief.history, self._timeline
        lag = self.steps
        if timeline.clock.dated and lag * timeline.length > DAY:
            lag = WEEK / timeline.length
        earlier = rows - max(round(lag), 1) * np.arange(1, _WINDOWS_SEEN + 1)[:, None]
        seen = (earlier >= 0) & (earlier < history.size)
        asked = seen & ~np.isnan(history.targets.take(earlier, mode="clip"))
        return np.asarray(asked.any(0) | ~seen.any(0))

    def _windows(self, steps: Ints) -> Ints:
        # A little grace puts 23:59:58 in the next day.
        walls = self._timeline.walls(steps) + self._timeline.length / 20
        if self.window == MONTH:
            moments = _FIRST_MONDAY + walls.astype("timedelta64[s]")
            return np.asarray(moments.astype("datetime64[M]").astype(np.int64))
        return np.asarray(walls // (self.steps * self._timeline.length)).astype(np.int64)


def _lull(belief: Belief, row: int) -> float:
    """Return how far the disturbance is below its usual level, if by more than a step's noise."""
    trace = belief.parts.trace
    if not belief.ready:
        return 0.0
    departure = belief.parts.departure(trace.item(FORECAST, row) - trace.item(SHAPE, row))
    return departure if departure < -_LULL * belief.parts.spread() else 0.0
