"""Splits each outcome into the effect of the settings, under one plant, and the disturbance."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from dialin.compiled import bind, inner_rule, rule
from dialin.contract import Plain, pack, unpack_into
from dialin.cycles.short_term import BOUND, BREAK, ERROR, FORECAST, SHAPE, SPREAD, VALUE
from dialin.ground.arrays import Floats, Ints
from dialin.ground.knob import Knob
from dialin.ground.scales import Scale
from dialin.tracking.disturbance import Disturbance
from dialin.tracking.goals import Goal
from dialin.tracking.history import FULL, HEADS, OUTCOMES, SETTINGS, TAILS, History, slide
from dialin.tracking.plant import LAGS, WARM_UPS, Plant
from dialin.tracking.timeline import Timeline
from dialin.validate import between, finite, positive, whole

_SETTING, _PROBE, _ACTING, _UNPROBED, _OUTCOME, _EFFECT, _LEFT_OUT = range(7)
USUAL = 200  # Steps. A new level is the usual one once it has held for half of these.
_WORSE = 1.5
_IDLE, _SPARE = 0.05, math.log(2)  # A share of a limit, and the log of a ratio to it.
_ACTIVE = 128  # Steps over which the size of the usual move is taken.


class Decomposition:
    """Its columns have a row for each of the history's, on the plant's scales.

    `since` is the row at which the plant last changed. Earlier effects are fixed.
    """

    def __init__(self, plant: Plant, knob: Knob, timeline: Timeline, goal: Goal) -> None:
        self.history, self.knob, self.goal = History(), knob, goal
        self.floor: float | None = None
        """Under a limit, an outcome past which the setting does little. Those are mere bounds."""
        self.idles = False
        """Whether the load often goes. Ratios then mean nothing, so it counts as `slight`."""
        self.terms = LAGS + WARM_UPS * knob.integer
        """The number of weights in a response."""
        self.range = knob.low, knob.high
        self.ends = list(self.range)
        """The settings below and above which the knob does no more."""
        self._table = np.zeros((_LEFT_OUT + 1, FULL))
        self.since = self._done = 0
        self._distance = goal.resolution  # One that matters, in the outcome's own units.
        self.use(plant)
        self.disturbance = Disturbance(self.history, timeline, self.resolution)
        self.trace = self.disturbance.short.trace

    @property
    def settings(self) -> Floats:
        return self._table[_SETTING]  # type: ignore[no-any-return]

    @property
    def actings(self) -> Floats:
        return self._table[_ACTING]  # type: ignore[no-any-return]

    @property
    def probes(self) -> Floats:
        return self._table[_PROBE]  # type: ignore[no-any-return]

    @property
    def outcomes(self) -> Floats:
        return self._table[_OUTCOME]  # type: ignore[no-any-return]

    @property
    def effects(self) -> Floats:
        return self._table[_EFFECT]  # type: ignore[no-any-return]

    @property
    def left_out(self) -> Floats:
        """NaN where the outcome was stuck, and so says nothing of the disturbance."""
        return self._table[_LEFT_OUT]  # type: ignore[no-any-return]

    def use(self, plant: Plant, first: int = 0) -> None:
        """Explain the outcomes from row `first` on by another plant."""
        level, distance, scale = self.goal.given.level, self._distance, plant.form.outcome
        self.plant, self._done = plant, min(first, self._done)
        self.resolution = float(scale.forward(level + distance) - scale.forward(level))

    def refine(self, plant: Plant) -> None:
        """Use a better estimate of the same plant."""
        if plant.form == self.plant.form:
            usual = self.settings[max(self._done - _ACTIVE, 0) : max(self._done, 1)].mean()
            self.disturbance.shift((self.plant.gain - plant.gain) * float(usual))
        self.use(plant)

    def rescale(self) -> None:
        """Start the errors' scale afresh. A limit such as 99.9% is finer than its size suggests."""
        goal, outcomes = self.goal, self.history.outcomes[self.history.measured()]
        if goal.limit and len(outcomes):
            usual = np.sort(np.abs(outcomes - goal.given.level)).item(len(outcomes) // 2)
            self._distance = min(max(usual / 4, goal.resolution / 1e4), goal.resolution)
        self.use(self.plant)
        self.disturbance.short.rescale(self.resolution)

    def revise(self, row: int) -> None:
        """Note that something has changed at `row`."""
        if row < self._done:
            self._done = row

    def mark_break(self, row: int) -> None:
        """Take the disturbance's level to be new at `row`."""
        self.trace[BREAK, row] = 1.0
        self.revise(row)

    def leave_out(self, rows: Ints, *, stuck: bool) -> None:
        self.left_out[rows] = math.nan if stuck else 0.0
        self.revise(int(rows.min()))

    def update(self, stop: int) -> None:
        """Bring the rows before `stop` up to date."""
        if (first := self._done) >= stop:
            return
        plant, history = self.plant, self.history
        numbers = (*plant.form.setting, *plant.form.outcome, *plant[1:], self.since)
        edges = (*self.ends, *((0.0, 0) if self.floor is None else (self.floor, self.goal.side)))
        _bound_split()(history.table, self._table, self.trace, numbers, edges, first, stop)
        if self.idles:
            rows = first + np.flatnonzero(self.is_idle(slice(first, stop)))
            self.trace[VALUE, rows] = np.maximum(self.trace[VALUE, rows], self.slight())
        self.disturbance.run(first, stop)
        self._done = stop

    def is_idle(self, rows: Any) -> Any:
        """Whether some outcomes are next to nothing, beside a limit on their ratio."""
        by_ratios = self.goal.side > 0 and self.plant.form.outcome.log
        return by_ratios & (self.history.outcomes[rows] < _IDLE * self.goal.given.level)

    def slight(self) -> float:
        """Return a disturbance at which any setting meets the limit, with half to spare."""
        plant = self.plant
        effect = max(plant.gain * plant.form.setting.forward(end) for end in self.range)
        return float(self.level() - effect - _SPARE)

    def expects_idle(self, row: int) -> bool:
        """Whether an idle outcome came where any setting was to do. How idle is then no news."""
        foreseen = self.idles and self.trace.item(FORECAST, row) < self.slight() + 2 * _SPARE
        return bool(foreseen and self.is_idle(row))

    def probe_sizes(self, scale: Scale, stop: int) -> Floats:
        """Return the coin's share of each setting since the plant changed, on any scale."""
        heads, tails = scale.forward(self.history.draws[:, :stop].clip(self.ends[0], self.ends[1]))
        counted = (self.probes[:stop] != 0) & (np.arange(stop) >= self.since - self.plant.delay)
        return np.where(counted, (heads - tails) / 2, 0.0)

    def expected(self, row: int, steps: int) -> Floats:
        """Return the disturbance forecast for some rows, which may lie past the history."""
        self.update(min(row, self.history.size))
        self.disturbance.run(min(self._done, row), row + steps)
        return self.trace[FORECAST, row : row + steps]

    def acting(self, row: int, *, probes: bool = True) -> float:
        """Return what is acting after the setting of `row`, once its delay is over."""
        self.update((row := max(row, 0)) + 1)
        return self._table.item(_ACTING if probes else _UNPROBED, row)

    def setting_behind(self, row: int) -> float:
        """Return the setting that reached a row's outcome."""
        plant, then = self.plant, max(row - self.plant.delay, 0)
        if plant.warms_up:
            return float(self.history.settings[then : row + 1].min())
        return float(self.history.settings.item(then))

    def reading(self, row: int) -> tuple[float, float]:
        """Return a row's outcome, and the settings' effect on it."""
        return self._table.item(_OUTCOME, row), self._table.item(_EFFECT, row)

    def level(self) -> float:
        """Return the present target or limit."""
        return float(self.plant.form.outcome.forward(self.goal.at(self.history.now)))

    def is_met(self, outcome: float) -> bool:
        level = self.goal.at(self.history.now)
        return self.goal.is_met(level, self.plant.form.outcome.back(outcome))

    def shortfall(self) -> int:
        """Return 1 if the last outcome missed below the goal, -1 if above, and otherwise 0."""
        outcome = self.outcomes.item(self.history.measured().item(-1))
        return 0 if self.is_met(outcome) else 1 if outcome < self.level() else -1

    def misleads(self) -> bool:
        """Whether the plant leaves clearly larger errors than guessing the last outcome would."""
        self.update(self.history.size)
        rows = self.measured()
        errors, changes = self.trace[ERROR, rows[1:]], np.diff(self.outcomes[rows])
        return bool(np.nansum(np.abs(errors)) > _WORSE * np.abs(changes).sum())

    def departure(self, level: float) -> float:
        """Return how far a level of the disturbance, without its cycle, is from the usual one."""
        self.update(size := self.history.size)
        rows = np.arange(max(size - USUAL, 0), size)
        effects = self.plant.gain * self.plant.behind(self.actings, rows)
        levels = self.outcomes[rows] - effects - self.trace[SHAPE, rows] + self.left_out[rows]
        levels = np.sort(levels[~np.isnan(levels)])
        return level - levels.item(len(levels) // 2) if len(levels) else 0.0

    def spread(self) -> float:
        """Return the scale of the next error."""
        return self.trace.item(SPREAD, max(self._done - 1, 0))

    def activity(self) -> float:
        """Return the mean square effect of the recent moves, probes apart."""
        rows = slice(max(self._done - _ACTIVE, 0), self._done)
        centres = self.settings[rows] - self.probes[rows]
        moves = centres[1:] - centres[:-1]
        return float(moves @ moves) * self.plant.strength**2 / max(len(moves), 1)

    def measured(self) -> Ints:
        """Return the measured rows since the plant changed."""
        rows = self.history.measured()
        return rows[rows >= self.since]

    def slide(self, dropped: int) -> None:
        self.disturbance.slide(dropped, self.history.size - 1)
        slide(self._table, dropped, 0.0)
        self.since, self._done = max(self.since - dropped, 0), 0

    def dump(self) -> Plain:
        self.update(self.history.size)
        return {
            "disturbance": self.disturbance.dump(),
            "effects": pack(self.effects[: self.since]),
            "distance": self._distance,
            "floor": self.floor,
            "idles": self.idles,
            "ends": list(self.ends),
            "left_out": np.flatnonzero(self.left_out).tolist(),
        }

    def load(self, state: Plain) -> None:
        self._distance = positive("distance", state["distance"])
        self.use(self.plant)
        self.disturbance.load(state["disturbance"])
        self.since = whole("effects", state["effects"]["shape"][0], 0, self.history.size)
        unpack_into(self.effects[: self.since], state["effects"])
        self.floor = None if state["floor"] is None else finite("floor", state["floor"])
        self.idles = bool(state["idles"])
        self.ends = [between("an end", state["ends"][side], *self.range) for side in (0, 1)]
        self.left_out[state["left_out"]] = math.nan
        self.update(self.history.size)


@cache
def _bound_split() -> Callable[..., None]:
    table, numbers = np.empty((0, 0)), (True, 0.0, True, 0.0, 0.0, 0, 0.0, True, 0)
    return bind(_split, table, table, table, numbers, (0.0, 0.0, 0.0, 0), 0, 0)


@rule
def _split(
    history: Floats,
    table: Floats,
    trace: Floats,
    numbers: tuple[bool, float, bool, float, float, int, float, bool, int],
    edges: tuple[float, float, float, int],
    first: int,
    stop: int,
) -> None:
    """Fill in the table and the trace's values, from row `first` up to `stop`."""
    (
        log_setting,
        setting_shift,
        log_outcome,
        outcome_shift,
        gain,
        delay,
        inertia,
        warms_up,
        since,
    ) = numbers
    low, high, level, side = edges
    for row in range(first, stop):
        used, heads, tails = history[SETTINGS, row], history[HEADS, row], history[TAILS, row]
        setting, probe = _forward(min(max(used, low), high), log_setting, setting_shift), 0.0
        if abs(used - heads) < abs(used - tails):  # The coin has no share in an override.
            probe = _forward(min(max(heads, low), high), log_setting, setting_shift) / 2
            probe -= _forward(min(max(tails, low), high), log_setting, setting_shift) / 2
        table[_SETTING, row], table[_PROBE, row] = setting, probe
        for line, wanted in ((_ACTING, setting), (_UNPROBED, setting - probe)):
            before = table[line, row - 1] if row else wanted
            table[line, row] = inertia * before + (1 - inertia) * wanted
        if row >= since:
            acting = table[_ACTING, then := row - delay if row > delay else 0]
            for later in range(then + 1, row + 1 if warms_up else 0):
                acting = min(acting, table[_ACTING, later])
            table[_EFFECT, row] = gain * acting
        table[_OUTCOME, row] = _forward(history[OUTCOMES, row], log_outcome, outcome_shift)
        trace[VALUE, row] = table[_OUTCOME, row] - table[_EFFECT, row] + table[_LEFT_OUT, row]
        trace[BOUND, row] = side * (side * (level - history[OUTCOMES, row]) >= 0)


@inner_rule
def _forward(value: float, log: bool, shift: float) -> float:
    """`Scale.forward`, for compiled code."""
    return math.log(shift if value < 0 else value + shift) if log else value
