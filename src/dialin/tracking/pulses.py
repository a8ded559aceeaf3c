"""Pulses: a brief move out and back, which shows whether the knob acts at all.

Feedback cannot tell a knob that does nothing from a world that keeps moving away. A pulse can, and
it needs no forecast: the outcome is compared with those just before and after it.
"""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dialin.contract import Plain
from dialin.tracking.decomposition import Decomposition
from dialin.tracking.moves import Moves
from dialin.validate import whole

_RECORD = 96  # Outcomes that give the noise.
_TOP = 0.8  # A pulse is judged where it has this share of its greatest effect.
_LONGEST = 40  # Steps each way.


class Echo(NamedTuple):
    """How far the outcome followed a pulse, and how far it should have, in units of the noise."""

    seen: float
    expected: float
    row: int
    """Where the pulse's effect was greatest."""


class Pulse(NamedTuple):
    """It is made in the steps from `start` up to `stop`, and its effect is over by step `over`."""

    start: int
    stop: int
    over: int

    @classmethod
    def between(
        cls, parts: Decomposition, moves: Moves, here: float, there: float, longer: int = 0
    ) -> Self:
        """Return one that begins at the next step, and lasts long enough to get there and act."""
        plant, start = parts.plant, parts.history.now + 1
        paces = (moves.up, moves.down) if there > here else (moves.down, moves.up)
        lag = round(plant.inertia / (1 - plant.inertia))
        out, back = (min(max(math.ceil(abs(there - here) / p), 1) + lag, _LONGEST) for p in paces)
        stop = start + out + longer + (plant.steps_to_show - 1) * (there > here)
        return cls(start, stop, stop + plant.delay + back - 1)

    def is_on(self, step: int) -> bool:
        return self.start <= step < self.stop

    def echo(self, parts: Decomposition, row: int) -> Echo:
        """Judge it by the outcomes up to `row`."""
        plant, rows = parts.plant, parts.history.measured()
        rows = rows[rows <= row][-_RECORD - self.over + self.start :]
        begun = self.start - parts.history.origin + plant.delay * (not plant.warms_up)
        span = len(rows) - int(np.searchsorted(rows, begun))
        if not 1 < span < len(rows):
            return Echo(0.0, 0.0, row)
        lines = np.array([parts.outcomes[rows], parts.effects[rows]])
        windows = sliding_window_view(lines, span + 1, axis=1)
        first, last = windows[..., :1], windows[..., -1:]
        bends = windows - first - (last - first) * np.linspace(0, 1, span + 1)
        peak = int(np.abs(bends[1, -1]).argmax())
        size = bends.item(1, -1, peak)
        outcomes, effects = bends[..., bends[1, -1] * size >= _TOP * size**2].mean(2)
        quiet = np.abs(
            outcomes[np.abs(effects) <= np.maximum(abs(size) / 3, np.median(np.abs(effects)))]
        )
        noise = max(1.5 * float(np.median(quiet)), parts.resolution / 4)
        seen = outcomes.item(-1) * math.copysign(1, size)
        return Echo(seen / noise, abs(size) / noise, rows.item(peak - span - 1))


def read_pulse(saved: Plain) -> Pulse | None:
    return Pulse(*(whole("a step", step, -(2**62)) for step in saved)) if saved else None
