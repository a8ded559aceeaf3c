"""How high the knob has been seen to act. A setting goes past that only in pulses.

Settings such as bids and replicas cost money, and past a cap or a quota they buy nothing.
"""

import math

from dialin.contract import Plain
from dialin.tracking.decomposition import Decomposition
from dialin.tracking.floors import hides_response
from dialin.tracking.moves import Moves
from dialin.tracking.pulses import Pulse, read_pulse
from dialin.validate import finite

_MARGIN = 1.5  # How far past a setting that acted the next is taken to act too.
_HINT, _SHOWN = 1.5, 3.0  # In units of the noise: an echo counts from this, and their sum is proof.
_IDLE = 3  # Pulses in vain, after which the knob is not responding.
_LONGEST_PAUSE, _LONGER = 12, 3  # Steps.


class Reach:
    """It works by ratios, so it leaves alone a range that takes in settings below zero."""

    def __init__(self, parts: Decomposition, moves: Moves) -> None:
        self._parts, self._moves = parts, moves
        self.bound = parts.knob.high if parts.knob.low < 0 else parts.knob.low
        """The highest setting that may be held."""
        self._pulse: Pulse | None = None
        self._evidence = 0.0
        self._vain = self._next = 0  # Pulses that showed nothing, and the step of the next.

    @property
    def ends(self) -> tuple[float, float]:
        """The settings past which the knob does no more, by hindsight or by pulses."""
        low, high = self._parts.ends
        return low, min(high, self.bound) if self._vain >= _IDLE else high

    def admit(self, setting: float) -> None:
        """Take the knob to act at a setting."""
        self.bound = max(self.bound, self._past(setting, _MARGIN))

    def beyond(self, setting: float) -> float:
        """Return how high a probe around a setting may go."""
        held = min(self.bound, self._parts.ends[1])
        return max(setting, self._past(held, _MARGIN)) if self._parts.knob.low >= 0 else math.inf

    def allow(self, wanted: float, row: int) -> float:
        """Return the setting to make in a row, where `wanted` would meet the goal."""
        parts = self._parts
        if not (self._pulse and self._pulse.is_on(parts.history.origin + row)):
            return min(wanted, self.bound)
        top = self._past(self.bound, self._stride())
        safe = parts.goal.side * parts.plant.gain < 0
        return top if safe and wanted > self.bound else min(wanted, top)

    def see(self, row: int) -> None:
        """Take in an outcome."""
        parts, history = self._parts, self._parts.history
        step, setting = history.origin + row, history.settings.item(history.size - 1)
        if self._pulse and step >= self._pulse.over:
            self._judge(self._pulse, row)
        if setting < self.bound:
            return
        top = self._past(self.bound, self._stride())
        hidden = parts.goal.side * parts.plant.gain < 0 and hides_response(parts, row)
        # To hold back would prolong an outage, or undo an override. Small steps are a bound too.
        if hidden or setting > top or self._moves.smaller < (top - self.bound) / 2:
            self._move(self._past(setting, _MARGIN))
        elif not self._pulse and step >= self._next and self.bound < parts.ends[1]:
            longer = min(self._vain // 2, _LONGER) if parts.goal.limit else 0
            self._pulse = Pulse.between(parts, self._moves, self.bound, top, longer)

    def _judge(self, pulse: Pulse, row: int) -> None:
        parts, self._pulse = self._parts, None
        echo = pulse.echo(parts, row)
        self._evidence = max(self._evidence + echo.seen - _HINT, 0.0)
        if self._evidence > _SHOWN:
            # A faint response may be the shoulder of a soft cap.
            gain = parts.plant.gain if parts.plant.form.name == "multiplicative" else 1.0
            share = min(abs(gain) * echo.seen / max(echo.expected, _HINT), 1.0)
            self._move(self._past(max(parts.setting_behind(echo.row), self.bound), 2**share))
        elif echo.expected > _SHOWN and echo.seen < echo.expected / 3:
            self._vain += 1
            self._next = parts.history.origin + row + min(self._vain - 1, _LONGEST_PAUSE)

    def _stride(self) -> float:
        return _MARGIN if self._parts.goal.limit else 2.0

    def _move(self, bound: float) -> None:
        self.bound, self._pulse, self._evidence, self._vain, self._next = bound, None, 0.0, 0, 0

    def _past(self, setting: float, ratio: float) -> float:
        knob = self._parts.knob
        further = ratio * (setting if knob.low > 0 else max(setting, knob.high / 50))
        return knob.nearest(math.ceil(further) if knob.integer else further)

    def dump(self) -> Plain:
        return {
            "bound": self.bound,
            "pulse": list(self._pulse or ()),
            "evidence": self._evidence,
            "counts": [self._vain, self._next],
        }

    def load(self, state: Plain) -> None:
        self.bound, self._evidence = (finite(name, state[name]) for name in ("bound", "evidence"))
        self._pulse, (self._vain, self._next) = (
            read_pulse(state["pulse"]),
            map(int, state["counts"]),
        )
