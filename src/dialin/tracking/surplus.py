"""A surplus that cuts do not end: the outcome is on a floor, or the knob is not connected.

Only a cut that lifts the outcome tells which. A service would be starved if the knob came back
after such cuts, so they are made as pulses, each a rung deeper, from the setting's usual course.
"""

import math

import numpy as np

from dialin.contract import Plain
from dialin.cycles.short_term import BOUND, FORECAST, SHAPE, SPREAD
from dialin.tracking.decomposition import Decomposition
from dialin.tracking.hindsight import follows
from dialin.tracking.moves import Moves
from dialin.tracking.pulses import Pulse, read_pulse
from dialin.validate import finite

_TIGHT, _APART = 2.5, 3.0  # In spreads: from the limit with no surplus, and from the usual course.
_LEAST_RUNG, _LARGEST_RUNG = math.log(1.5), math.log(2)  # Where the knob acts by ratios.
_VISIBLE = 6.0  # In spreads.
_VAIN, _FOLLOWED = 0.3, 0.7  # Shares of their expected effect that cuts have had.
_ROWS, _LATE = 96, 12  # The most steps that a surplus is traced back, and its last few.
_HINT, _CLEAR, _SHOWN = 1.0, 4.0, 4.5  # An echo counts from, and up to; and the sum that is proof.
_PAUSES = (8, 16, 32)  # After each ladder of pulses, in multiples of its length.


class Surplus:
    def __init__(self, parts: Decomposition, moves: Moves) -> None:
        self._parts, self._moves = parts, moves
        self.tight = 0
        """The last step with no surplus, or at which the knob was seen to act."""
        self.pulse: Pulse | None = None
        self.depth = 0.0
        """The pulse's effect toward the limit."""
        self._rung = self._evidence = 0.0  # The deepest cut of this ladder, and the sum of echoes.
        self._ladders = self._next = 0  # Those descended in vain, and the step of the next.
        self._spent, self._lowest = 0, False  # This one's steps, and whether it ends at this pulse.

    def onset(self, row: int) -> int | None:
        """Return where a surplus began, if cuts that should have shown have left it as large."""
        parts, side, origin = self._parts, self._parts.goal.side, self._parts.history.origin
        first = max(self.tight - origin, row - _ROWS, 0)
        outcome, spread = parts.outcomes.item(row), parts.trace.item(SPREAD, first)
        if side * (parts.level() - outcome) < _TIGHT * spread and not parts.trace[BOUND, row]:
            self.tight = origin + row
            return None
        if row - first < parts.plant.delay + 3:
            return None
        cut = side * (self._push(row) - self._push(first))
        least = self._ratio(_LEAST_RUNG, row)
        if cut < min(max(least, _VISIBLE * spread), 2 * least):
            return None
        rows = first + 1 + np.flatnonzero(~np.isnan(parts.outcomes[first + 1 : row + 1]))
        if len(rows) < 4:
            return None
        outcomes, moves = parts.outcomes[rows], np.diff(parts.effects[rows])
        moves -= moves.mean()  # A load that keeps falling would hide the steady part of the cuts.
        share = moves @ np.diff(outcomes) / (moves @ moves + spread**2)
        if share > _FOLLOWED:  # That may be due to earlier moves, so look again at the last few.
            self.tight = origin + max(first + 1, row - _LATE - parts.plant.delay)
        return first + 1 if share < _VAIN and side * (outcome - outcomes.mean()) < cut / 4 else None

    def is_false(self, first: int, row: int) -> bool:
        """Whether the outcomes of a stall since row `first` have followed its moves all along.

        A pulse of small steps lasts so long that a cycle drowns its echo, but its steps add up.
        """
        parts, rows = self._parts, slice(max(first, row - _ROWS), row + 1)
        pushes = np.diff(parts.effects[rows] + parts.trace[SHAPE, rows])
        changes = np.diff(parts.outcomes[rows])
        known, moves = ~np.isnan(changes), np.count_nonzero(np.diff(parts.effects[rows]))
        return bool(moves >= _LATE) and follows(pushes[known], changes[known], _VAIN)

    @property
    def is_first(self) -> bool:
        """Whether no ladder has yet been descended in vain."""
        return not self._ladders

    @property
    def is_cutting(self) -> bool:
        return self._rung > 0 and self.depth > 0

    def cut(self, step: int) -> float:
        """Return the effect toward the limit that a pulse adds at some step."""
        return self.depth if self.pulse and self.pulse.is_on(step) else 0.0

    def restart(self) -> None:
        """Drop the ladder. A pause stands until the knob is seen to act, as stalls may recur."""
        self.pulse, self._rung, self._evidence = None, 0.0, 0.0
        self._spent = 0

    def follow(self, row: int, spread: float) -> int | None:
        """Take in an outcome of the stall. Return a row at which the knob has been seen to act."""
        parts, side = self._parts, self._parts.goal.side
        step, outcome = parts.history.origin + row, parts.outcomes.item(row)
        again = added = False
        if self.pulse:
            if step < self.pulse.over:
                return None
            echo, self.pulse = self.pulse.echo(parts, row), None
            self._evidence = max(self._evidence + min(echo.seen, _CLEAR) - _HINT, 0.0)
            broken = echo.seen > 2 * _CLEAR and not parts.is_met(parts.outcomes.item(echo.row))
            if self._evidence > _SHOWN or broken:
                self._ladders = self._next = 0
                return echo.row
            again, added = echo.seen > 2 * _HINT, self.depth < 0
            if not again and self._lowest:
                pause = _PAUSES[min(self._ladders, len(_PAUSES) - 1)] * self._spent
                self._next, self._ladders = step + pause, self._ladders + 1
                self._rung, self._spent = 0.0, 0
        if not parts.is_met(outcome):
            return row
        error = outcome - parts.effects.item(row) - parts.trace.item(FORECAST, row)
        least = self._ratio(_LEAST_RUNG, row)
        if again:
            self._send(self.depth)
        elif side * error > -_APART * spread and not (added or parts.trace[BOUND, row]):
            self._send(-least)  # The knob may be back, and then a cut would break the limit.
        elif step >= self._next:
            room = side * (parts.level() - outcome)
            self._rung += min(max(room, least), self._ratio(_LARGEST_RUNG, row))
            self._send(self._rung)
        return None

    def _send(self, depth: float) -> None:
        """Plan a pulse. One of negative depth adds to the surplus."""
        parts, scale = self._parts, self._parts.plant.form.setting
        here = parts.history.settings.item(parts.history.size - 1)
        lean = parts.goal.side / parts.plant.gain
        there = parts.knob.nearest(scale.back(scale.forward(here) + lean * depth))
        self.pulse, self.depth = Pulse.between(parts, self._moves, here, there), depth
        self._lowest = depth > 0 and there == parts.range[lean > 0]
        self._spent += (self.pulse.over + 1 - self.pulse.start) * (depth > 0)

    def _push(self, row: int) -> float:
        return self._parts.effects.item(row) + self._parts.trace.item(SHAPE, row)

    def _ratio(self, log_ratio: float, row: int) -> float:
        """Return the effect of changing a row's setting by about that ratio."""
        parts, (low, high) = self._parts, self._parts.range
        size = abs(parts.setting_behind(row)) if low >= 0 else (high - low) / 4
        size = 1.0 if parts.plant.form.setting.log else max(size, (high - low) / 50)
        return log_ratio * size * abs(parts.plant.gain)

    def dump(self) -> Plain:
        return {
            "pulse": list(self.pulse or ()),
            "depth": self.depth,
            "rung": self._rung,
            "evidence": self._evidence,
            "counts": [self.tight, self._ladders, self._next, self._spent],
            "lowest": self._lowest,
        }

    def load(self, state: Plain) -> None:
        self.pulse = read_pulse(state["pulse"])
        names = ("depth", "rung", "evidence")
        self.depth, self._rung, self._evidence = (finite(name, state[name]) for name in names)
        self.tight, self._ladders, self._next, self._spent = map(int, state["counts"])
        self._lowest = bool(state["lowest"])
