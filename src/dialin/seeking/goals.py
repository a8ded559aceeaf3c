"""What a target and a set of limits share: gauges, the wall, and the mapping to settings."""

from abc import ABC, abstractmethod

import numpy as np

from dialin.ground.arrays import Floats
from dialin.ground.knob import Knob
from dialin.seeking.curves import ZERO_ORIGIN
from dialin.seeking.gauge import Aim, Gauge
from dialin.seeking.monotone import turns_back
from dialin.seeking.outcomes import TOO_FAR, Outcome, Try, reading_of
from dialin.seeking.result import Result
from dialin.seeking.sampler import SIZE, quantile
from dialin.seeking.wall import sample_wall

_DISTANT = 10.0
NOT_MONOTONE = "The response both rises and falls; narrow the range to one side of the turn."


class Goal(ABC):
    """Knows where the answer may lie, and what to conclude. `far` is 1 or -1: where tries crash."""

    def __init__(self, knob: Knob, aims: list[Aim], confidence: float, far: int, seed: int) -> None:
        self.knob, self.aims, self.confidence, self.far = knob, aims, confidence, far
        self._seed = seed
        self.clear()

    @abstractmethod
    def crossings(self) -> tuple[Floats, Floats]:
        """Return a sample of the answer's position, and its weights."""

    @abstractmethod
    def conclude(self) -> Result: ...

    def second_look(self) -> float | None:
        """Return a position to try in place of the likeliest answer, if that would teach more."""
        return None

    def clear(self) -> None:
        origin = _origin(self.knob)
        self.gauges = [
            Gauge(aim, origin, self._seed + index) for index, aim in enumerate(self.aims)
        ]
        self.positions: list[float] = []
        self._failed: list[bool] = []
        self._walled = False
        self.lowest, self.highest = 1.0, 0.0

    def check(self, outcome: Outcome) -> None:
        if outcome != TOO_FAR:
            for aim in self.aims:
                aim.check(reading_of(outcome, aim.metric))

    def add(self, told: Try) -> None:
        position, failed = self.knob.position(told.setting), told.outcome == TOO_FAR
        self.positions.append(position)
        self._failed.append(failed)
        self._walled |= failed
        self.lowest, self.highest = min(self.lowest, position), max(self.highest, position)
        if not failed:
            for gauge in self.gauges:
                gauge.add(position, reading_of(told.outcome, gauge.aim.metric))

    def _walls(self) -> Floats:
        """Return a sample of the position beyond which tries fail, in no particular order."""
        if not self._walled:
            return np.full(SIZE, self.far * np.inf)
        depths = [0.5 + self.far * (position - 0.5) for position in self.positions]
        walls = sample_wall(depths, self._failed, SIZE)[np.arange(SIZE) * 317 % SIZE]
        return 0.5 + self.far * (walls - 0.5)

    def _turns_back(self) -> bool:
        return any(map(turns_back, self.gauges))

    def _tried_near(self, position: float) -> int:
        return sum(abs(tried - position) < 0.01 for tried in self.positions)

    def setting_at(self, position: float) -> float:
        """Return the setting at a position, clipped to the range but not rounded."""
        if position >= 1:
            return self.knob.high
        return min(self.knob.setting(max(position, 0.0)), self.knob.high)

    def _interval(self, crossings: Floats, weights: Floats) -> tuple[float, float]:
        tail = (1 - self.confidence) / 2
        low, high = (quantile(crossings, weights, share) for share in (tail, 1 - tail))
        return self.setting_at(low), self.setting_at(high)


def _origin(knob: Knob) -> float:
    """Return how many ranges below the range 0 lies, or a distance at which that is no guide."""
    if knob.log or knob.low < 0:
        return _DISTANT
    return min(max(knob.low / (knob.high - knob.low), ZERO_ORIGIN), _DISTANT)


def short_of_certain(chances: Floats) -> Floats:
    """Keep chances within what a sample of this size can show."""
    return (chances * SIZE + 0.5) / (SIZE + 1)
