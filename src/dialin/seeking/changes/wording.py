"""A search for a change, told in the user's terms."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dialin.ground.arrays import Floats
from dialin.ground.goals import Tolerance
from dialin.ground.spelling import chance, listing, quantity
from dialin.seeking.changes import model
from dialin.seeking.result import Change
from dialin.seeking.wording import spell


@dataclass(frozen=True)
class Wording:
    """The unit of a pass rate is "%"."""

    unit: str
    confidence: float

    def steps(self, changes: Sequence[Change]) -> str:
        """Spell "from 1.2 to 1.32 (+10%) at abc (97% sure)", for each."""
        return listing(f"{self._size(change)} {self._place(change)}" for change in changes)

    def blind_spot(self, readings: Floats, exact: bool, tolerance: Tolerance | None) -> str:
        """Say how large a step could hide among readings that show none."""
        mean, prior = float(readings.mean()), model.PRIOR
        least = prior.least_step * float(readings.std()) if np.ptp(readings) and not exact else 0
        if set(readings) <= {0, 1} and not exact:
            angle = math.asin(math.sqrt(min(mean, 1 - mean)))
            least = math.sin(angle + prior.least_rate_step / 2) ** 2 - math.sin(angle) ** 2
        least = max(least, tolerance.at(mean) if tolerance else 0)
        if not least:
            return ""
        size = quantity(least, self.unit, digits=2)
        if readings.min() > 0 and self.unit != "%":
            size += f" ({quantity(least / mean, '%', digits=2)})"
        return f" One of under {size} could be missed."

    def _size(self, change: Change) -> str:
        levels, step = (change.before, change.after), abs(change.size)
        size = "from {} to {}".format(*(quantity(x, self.unit, within=step) for x in levels))
        if change.ratio and self.unit != "%":
            size += f" ({'+' * (change.ratio > 1)}{quantity(change.ratio - 1, '%', digits=2)})"
        return size

    def _place(self, change: Change) -> str:
        first, last = map(spell, change.interval)
        if change.confidence >= self.confidence or first == last:
            return f"at {spell(change.setting)} ({chance(change.confidence)} sure)"
        return f"somewhere from {first} to {last}"
