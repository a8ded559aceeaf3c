"""Lays times on a grid of whole steps, which are ordered as instants.

Cycles follow the wall clock instead. The two differ by a shift, which changes with summer time.
"""

import math
import time as machine
from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, timezone
from statistics import median_low
from typing import Any, NamedTuple

import numpy as np

from dialin.contract import Plain
from dialin.errors import refusal
from dialin.ground.arrays import Floats, Ints
from dialin.ground.clock import DAY, HOUR, WEEK, Clock, Moment, Period, check_period, plain_period
from dialin.validate import finite, positive

_GAPS_TO_AGREE, _GAPS_TO_SETTLE = 7, 64
_OTHER_PACE = 1.8
_LONG_STEP = 2 * HOUR  # Such steps never repeat in autumn, and keep to the wall clock.
_SHIFTS_KEPT = 32
_MONDAY = 4 * DAY  # Model time 0, in seconds since 1970.
_USUAL_STEPS = (
    *(count * unit for unit in (1.0, 60.0) for count in (1, 2, 5, 10, 15, 20, 30)),
    *(count * HOUR for count in (1, 2, 3, 4, 6, 8, 12)),
    DAY,
    WEEK,
)


class Time(NamedTuple):
    wall: float
    """The clock's model time."""
    offset: float | None = None
    """The seconds by which that is ahead of UTC, if known."""


class Timeline:
    """A step lasts `step`, or else the usual gap between the first few times."""

    def __init__(self, clock: Clock, step: Period | None) -> None:
        self.clock, self.length = clock, 1.0
        self.given = None if step is None else check_period("step", step)
        if isinstance(self.given, timedelta):
            self.length, clock.dated = self.given.total_seconds(), True
        elif self.given is not None:
            if clock.dated:
                raise refusal("step", step, "a duration such as '1h', as the times are datetimes")
            self.length, clock.dated = float(self.given), False
        self._start: float | None = None
        self._offset: float | None = None  # The first one seen. Instants are wall times at it.
        self._shifts: list[tuple[int, float]] = []  # From a step on, the offset's change.
        self._live: float | None = None  # If times keep up with the present, their offset.
        self._gaps: list[float] = []
        self._latest, self._settled = -math.inf, False

    def read(self, wall: float, at: Moment | None) -> Time:
        """Find the offset of a time that the clock has read."""
        zone = self.clock.zone
        if isinstance(at, datetime) and at.tzinfo:
            return Time(wall, _offset(at.astimezone(zone) if zone else at))
        if zone is None:
            return Time(wall)
        local: Any = self.clock.moment(wall)
        first, second = (Time(wall, _offset(local.replace(fold=fold))) for fold in (0, 1))
        # The autumn hour comes twice: take the turn that is nearer.
        middle = (self._instant(first) + self._instant(second)) / 2
        return second if getattr(at, "fold", 0) or self._latest >= middle else first

    def step(self, time: Time) -> int:
        return round((self._instant(time) - (self._start or 0.0)) / self.length)

    def note(self, time: Time, dated: bool) -> bool:
        """Note a time that is accepted. Return whether the grid was laid anew."""
        if self._offset is None:
            self._offset = time.offset
        instant = self._instant(time)
        if self._start is None:
            self._start, self._settled = instant, self.given is not None
        if instant <= self._latest:
            return False
        gap, self._latest = instant - self._latest, instant
        anew = not self._settled and gap < math.inf and self._learn_length(gap, dated)
        if anew:
            self._start, self._shifts = instant, []
        shift = self._shift if time.offset is None else time.offset - (self._offset or 0.0)
        if shift != self._shift:
            self._shifts = [*self._shifts[-_SHIFTS_KEPT:], (self.step(time), shift)]
        return anew

    def heard(self, time: Time, steps: int) -> None:
        """Note whether an outcome's time is within some steps of the present, unlike a replay's."""
        if self.clock.dated:
            now = machine.time()
            guesses = (0.0, machine.localtime(now).tm_gmtoff)  # For a time with no zone.
            offsets = guesses if time.offset is None else (time.offset,)
            ahead = time.wall + _MONDAY - now
            offset = min(offsets, key=lambda offset: abs(ahead - offset))
            self._live = float(offset) if abs(ahead - offset) < steps * self.length else None

    def present(self) -> float:
        """Return the step that it is by this machine's clock, if the times have kept up with it."""
        if self._live is None:
            return -math.inf
        now = machine.time() - _MONDAY + self._live
        return self.step(Time(now, None if self._offset is None else self._live))

    def walls(self, steps: Ints) -> Floats:
        """Return what the wall clock shows at some steps."""
        instants = (self._start or 0.0) + steps * self.length
        shifted = self._shifts and self.length < _LONG_STEP
        return instants + self._shifts_at(steps) if shifted else instants

    def moments(self, steps: Ints) -> list[float | datetime]:
        """Return the times of some steps, in the zone given or at the offsets that were told."""
        zone = self.clock.zone
        if zone and self._offset is not None and self.length < _LONG_STEP:
            times = (self._start or 0.0) - self._offset + steps * self.length
            moments: list[Any] = [self.clock.moment(time) for time in times.tolist()]
            return [moment.replace(tzinfo=UTC).astimezone(zone) for moment in moments]
        moments = [self.clock.moment(wall) for wall in self.walls(steps).tolist()]
        if zone or self._offset is None:
            return moments
        offsets = (self._offset + self._shifts_at(steps)).tolist()
        pairs = zip(moments, offsets, strict=True)
        return [at.replace(tzinfo=timezone(timedelta(seconds=offset))) for at, offset in pairs]

    def may_repeat(self, time: Time) -> bool:
        """Whether an earlier time may be a wall clock of no known zone going back in autumn."""
        return bool(self.clock.dated) and time.offset is None and self._latest - time.wall <= HOUR

    def longest(self) -> float:
        """Return the longest cycle to look for, in steps."""
        periods = self.clock.candidates(self.length)
        return max((periods.longest, *periods.known, *periods.calendar)) / self.length

    def steps(self, name: str, span: Period) -> float:
        """Return how many steps a span lasts. A number is steps already."""
        if not isinstance(length := check_period(name, span), timedelta):
            return length
        if not isinstance(self.given, timedelta):
            raise refusal(name, span, "a number of steps, unless `step` is a duration too")
        return length / self.given

    def settings(self) -> Plain:
        step = None if self.given is None else plain_period(self.given)
        return {"step": step} | self.clock.settings()

    def dump(self) -> Plain:
        return {
            "start": self._start,
            "length": self.length,
            "settled": self._settled,
            "gaps": list(self._gaps),
            "latest": self._latest if self._latest > -math.inf else None,
            "offset": self._offset,
            "live": self._live,
            "shifts": [list(shift) for shift in self._shifts],
            "clock": self.clock.dump(),
        }

    def load(self, state: Mapping[str, Any]) -> None:
        self._start, self._offset, latest = (
            None if state[name] is None else finite(name, state[name])
            for name in ("start", "offset", "latest")
        )
        self._live = None if (live := state.get("live")) is None else finite("live", live)
        self._latest = -math.inf if latest is None else latest
        self.length, self._settled = positive("length", state["length"]), bool(state["settled"])
        self._gaps = [positive("a gap", gap) for gap in state["gaps"]]
        self._shifts = [(int(step), finite("a shift", shift)) for step, shift in state["shifts"]]
        self.clock.load(state["clock"])

    @property
    def _shift(self) -> float:
        return self._shifts[-1][1] if self._shifts else 0.0

    def _shifts_at(self, steps: Ints) -> Floats:
        shifts = np.zeros(len(steps))
        for first, shift in self._shifts:
            shifts[steps >= first] = shift
        return shifts

    def _instant(self, time: Time) -> float:
        if self.length >= _LONG_STEP:
            return time.wall
        if time.offset is None or self._offset is None:
            return time.wall - self._shift
        return time.wall - (time.offset - self._offset)

    def _learn_length(self, gap: float, dated: bool) -> bool:
        self._gaps.append(gap)
        # A gap of one means plain step numbers, whichever are skipped.
        gaps = [1.0] if not dated and gap == 1 else self._gaps[-_GAPS_TO_AGREE:]
        self._settled = len(self._gaps) == _GAPS_TO_SETTLE or (not dated and gaps == [1.0])
        # A few tries by hand may come before the real schedule.
        changed = min(gaps) > _OTHER_PACE * self.length or max(gaps) < self.length / _OTHER_PACE
        length = _rounded(median_low(gaps)) if dated else median_low(gaps)
        if math.isclose(length, self.length) or (len(self._gaps) > _GAPS_TO_AGREE and not changed):
            return False
        self.length = length
        return len(self._gaps) > 1


def _offset(moment: datetime) -> float:
    return (moment.utcoffset() or timedelta()).total_seconds()


def _rounded(gap: float) -> float:
    """Take the jitter out of a gap that is near a round length of time."""
    return next((usual for usual in _USUAL_STEPS if abs(gap / usual - 1) < 0.1), gap)
