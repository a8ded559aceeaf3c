"""The model of the disturbance: the seasonal model, with its short-term part, over the history."""

import numpy as np

from dialin.contract import Plain, pack, unpack_into
from dialin.cycles import SeasonalModel
from dialin.cycles.short_term import BREAK, ERROR, FORECAST, PERIODIC, VALUE, ShortTerm
from dialin.tracking.history import FULL, MEMORY, History
from dialin.tracking.timeline import Timeline
from dialin.validate import finite, whole

AHEAD = 4096  # Rows past the history, for a forecast, its delay and a total's window.

_CHUNK = 64
_SHORTEST_BLOCK, _LONGEST_BLOCK = 4, 32
_ONE_WILD_IN = 50
_TURNS, _LONG = 1.25, 200


class Disturbance:
    """The seasonal model learns in blocks, so each row's periodic part was forecast without it."""

    def __init__(self, history: History, timeline: Timeline, spread: float) -> None:
        self._history, self._timeline = history, timeline
        self.seasons = SeasonalModel(timeline.clock)
        self.short = ShortTerm(FULL + AHEAD, spread)
        self._breaks, self._steps = 0.0, 0  # The known changes of level, and steps, learnt so far.
        self._repeats = False  # Whether some cycle has come round again.
        self._learnt = self._forecast = 0  # Rows given to the seasonal model, and taken from it.

    def run(self, first: int, stop: int) -> None:
        """Bring the trace up to date from row `first` up to `stop`."""
        if self._forecast <= stop:
            self.extend(stop + 1)
        self.short.run(first, stop)

    def extend(self, stop: int) -> None:
        """Forecast the periodic part of the rows before `stop`."""
        while self._forecast < stop:
            rows = np.arange(self._forecast, self._forecast + _CHUNK)
            walls = self._timeline.walls(self._history.origin + rows)
            self.short.trace[PERIODIC, rows] = (
                self.seasons.periodic(walls) if self._repeats else 0.0
            )
            self._forecast += _CHUNK

    def is_due(self, stop: int) -> bool:
        return stop - self._learnt >= min(max(stop // 12, _SHORTEST_BLOCK), _LONGEST_BLOCK)

    def learn(self, stop: int, ahead: int) -> None:
        """Give the seasonal model the rows before `stop`. It forecasts anew from row `ahead`."""
        self.extend(ahead)
        trace = self.short.trace
        known = np.flatnonzero(~np.isnan(trace[VALUE, :stop]))
        if len(rows := known[known >= self._learnt]):
            recent = np.sort(trace[VALUE, known[-MEMORY // 4 :]])
            trimmed = min(1 + len(recent) // _ONE_WILD_IN, (len(recent) - 1) // 2)
            low, high = recent[trimmed], recent[-1 - trimmed]
            # The model is spared wild values, and the changes of level that are known to be such.
            breaks = self._breaks + np.cumsum(trace[BREAK, rows] * trace[ERROR, rows])
            values = trace[FORECAST, rows] + trace[ERROR, rows]  # Which differ from mere bounds.
            values = values.clip(2 * low - high, 2 * high - low) - breaks
            self.seasons.observe_many(self._timeline.walls(self._history.origin + rows), values)
            self._breaks = breaks.item(-1)
        self._steps += max(stop - self._learnt, 0)
        self._repeats = self._repeats or any(
            _TURNS * period <= self._steps for period in self._periods()
        )
        # The lags still make up for the old periodic part, so the new one takes over as they fade.
        before, self._learnt, self._forecast = trace.item(PERIODIC, ahead - 1), stop, ahead - 1
        self.extend(ahead)
        fading = min(max(self.short.terms.weights.item(0), 0.0), 0.95) ** np.arange(_CHUNK)
        trace[PERIODIC, ahead - 1 : self._forecast] += (
            before - trace[PERIODIC, ahead - 1]
        ) * fading

    def shift(self, change: float) -> None:
        """Note that all values have moved. The seasonal model would take that for a new world."""
        self._breaks += change

    def relearn(self, stop: int) -> None:
        """Replay the rows before `stop`, whose values have changed with the plant."""
        self.seasons = SeasonalModel(self._timeline.clock)
        self._learnt = self._forecast = 0
        self._breaks, self._steps, self._repeats = 0.0, 0, False
        while self._learnt < stop:
            end = min(self._learnt + max(self._learnt // 5, 2 * _SHORTEST_BLOCK), stop)
            self.learn(end, end)

    def fit(self, stop: int) -> None:
        """Refit the short-term part, with lags at the periods that the seasonal model names."""
        periods: list[float] = []
        found, named = self._periods(), any(c.probability > 0.5 for c in self.seasons.cycles())
        found[:1] = [self.short.best_turn(period, stop) for period in found[:1]]
        # A cycle of whole steps may be a day, and a week shows in lags long before it can be named.
        week = [
            7 * period
            for period in found
            if named and period.is_integer() and 7 * period <= self._timeline.longest()
        ]
        for period in found[:1] + week[:1] + self.short.proven() + found[1:] + self.short.periods:
            if 2 <= period <= MEMORY / 3 and all(abs(period - kept) > 1.5 for kept in periods):
                periods.append(period)
        self.extend(stop + 1)
        self.short.fit(stop, periods)

    def _periods(self) -> list[float]:
        """Return the likely periods in steps or, if a long record has none, the possible ones."""
        periods = [cycle.length for cycle in self.seasons.cycles() if cycle.probability > 0.5]
        if not periods and self._steps > _LONG:
            periods = self.seasons.possible_periods()
        return [float(period / self._timeline.length) for period in periods]

    def slide(self, rows: int, last: int) -> None:
        self.short.slide(rows, last)
        self._learnt, self._forecast = max(self._learnt - rows, 0), max(self._forecast - rows, 0)

    def dump(self) -> Plain:
        return {
            "seasons": self.seasons.dump(),
            "short": self.short.dump(),
            "learnt": self._learnt,
            "level": self._breaks,
            "steps": self._steps,
            "repeats": self._repeats,
            "periodic": pack(self.short.trace[PERIODIC, : self._forecast]),
            "breaks": np.flatnonzero(self.short.trace[BREAK]).tolist(),
        }

    def load(self, state: Plain) -> None:
        self.seasons.load(state["seasons"])
        self.short.load(state["short"])
        self._breaks, self._steps = finite("level", state["level"]), whole("steps", state["steps"])
        self._repeats = bool(state["repeats"])
        self._learnt = whole("learnt", state["learnt"], 0, FULL)
        self._forecast = whole("periodic", state["periodic"]["shape"][0], 0, FULL + AHEAD)
        unpack_into(self.short.trace[PERIODIC, : self._forecast], state["periodic"])
        self.short.trace[BREAK, state["breaks"]] = 1.0
