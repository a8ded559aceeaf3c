"""Lays the clock's times on a grid of whole steps."""

import math
from collections.abc import Mapping
from datetime import timedelta
from statistics import median_low
from typing import Any

from dialin.contract import Plain
from dialin.errors import refusal
from dialin.ground.clock import DAY, WEEK, Clock, Period, check_period, plain_period
from dialin.validate import finite, positive

_GAPS_TO_AGREE, _GAPS_TO_SETTLE = 7, 64
_OTHER_PACE = 1.8
_HOUR = 3600.0
_USUAL_STEPS = (
    *(count * unit for unit in (1.0, 60.0) for count in (1, 2, 5, 10, 15, 20, 30)),
    *(count * _HOUR for count in (1, 2, 3, 4, 6, 8, 12)),
    DAY,
    WEEK,
)


class Timeline:
    """A step lasts `step`, or else the usual gap between the first few times."""

    def __init__(self, clock: Clock, step: Period | None) -> None:
        self.clock, self.length = clock, 1.0
        self._given = None if step is None else check_period("step", step)
        if isinstance(self._given, timedelta):
            self.length, clock.dated = self._given.total_seconds(), True
        elif self._given is not None:
            if clock.dated:
                raise refusal("step", step, "a duration such as '1h', as the times are datetimes")
            self.length, clock.dated = float(self._given), False
        self._start: float | None = None
        self._gaps: list[float] = []
        self.settled = False

    def step(self, time: float) -> int:
        return round((time - (self._start or 0.0)) / self.length)

    def time(self, step: int) -> float:
        return (self._start or 0.0) + step * self.length

    def note(self, time: float, dated: bool) -> bool:
        """Note a time before the grid is `settled`. Return whether the grid was laid anew."""
        if self._start is None:
            self._start, self.settled = time, self._given is not None
        if self.settled or not -math.inf < self.clock.latest < time:
            return False
        self._gaps.append(time - self.clock.latest)
        # A gap of one means plain step numbers, whichever are skipped.
        gaps = [1.0] if not dated and self._gaps[-1] == 1 else self._gaps[-_GAPS_TO_AGREE:]
        self.settled = len(self._gaps) == _GAPS_TO_SETTLE or (not dated and gaps == [1.0])
        # A few tries by hand may come before the real schedule.
        changed = min(gaps) > _OTHER_PACE * self.length or max(gaps) < self.length / _OTHER_PACE
        length = _rounded(median_low(gaps)) if dated else median_low(gaps)
        if math.isclose(length, self.length) or (len(self._gaps) > _GAPS_TO_AGREE and not changed):
            return False
        self.length = length
        if len(self._gaps) > 1:
            self._start = time
        return len(self._gaps) > 1

    def longest_period(self) -> float:
        """Return the longest cycle to look for, in steps."""
        periods = self.clock.candidates(self.length)
        return max((periods.longest, *periods.known, *periods.calendar)) / self.length

    def is_clock_change(self, time: float) -> bool:
        """Whether an earlier `time` is the wall clock going back at the end of summer time."""
        return bool(self.clock.dated) and _HOUR / 2 <= self.clock.latest - time <= _HOUR

    def settings(self) -> Plain:
        step = None if self._given is None else plain_period(self._given)
        return {"step": step} | self.clock.settings()

    def dump(self) -> Plain:
        grid = {"start": self._start, "length": self.length, "settled": self.settled}
        return grid | {"gaps": list(self._gaps), "clock": self.clock.dump()}

    def load(self, state: Mapping[str, Any]) -> None:
        self._start = None if state["start"] is None else finite("start", state["start"])
        self.length, self.settled = positive("length", state["length"]), bool(state["settled"])
        self._gaps = [positive("a gap", gap) for gap in state["gaps"]]
        self.clock.load(state["clock"])


def _rounded(gap: float) -> float:
    """Take the jitter out of a gap that is near a round length of time."""
    return next((usual for usual in _USUAL_STEPS if abs(gap / usual - 1) < 0.1), gap)
