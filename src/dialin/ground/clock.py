"""Turns `at`, a step number or a datetime, into the one number that models call time.

A step number is its own time. A datetime becomes the seconds that a wall clock has shown since a
Monday midnight, so that 09:00 keeps its place in the day and the week when the clocks change.
"""

import math
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import MAXYEAR, MINYEAR, date, datetime, timedelta, tzinfo
from datetime import timezone as fixed_offset
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import ArrayLike

from dialin.errors import InputError, LimitError, refusal
from dialin.ground.arrays import Floats
from dialin.ground.quantities import check_quantity
from dialin.validate import finite, flag, positive

Moment = float | datetime | date | np.datetime64
Length = float | timedelta
Period = Length | str
"""As a user may give it: steps, a timedelta, or text such as "36h"."""

Window = tuple[tzinfo | None, datetime, datetime]
"""A zone, and the start and the end of a slot of time in it."""

HOUR = 3600.0
DAY = 24 * HOUR
WEEK = 7 * DAY
DEFAULT_STEPS = 200
MAX_PERIODS = 8
_LATEST = 10**19  # Past nanoseconds since 1970, the largest numbers in use as times.
_SHORTEST = 1e-3
_MONDAY = datetime(1970, 1, 5)
_STEADY_ZONES = (type(None), fixed_offset)


@dataclass(frozen=True)
class Candidates:
    """The periods worth trying, in model time."""

    longest: float
    known: tuple[float, ...] = ()
    calendar: tuple[float, ...] = ()


class Clock:
    """A learner's time: its kind, its zone, the periods allowed, and the count of steps.

    `read` and `read_outcome` change nothing; call `asked` or `told` once the rest of the input
    is accepted. The first of those calls settles whether times are step numbers or datetimes.
    """

    def __init__(
        self,
        max_period: Period | None = None,
        periods: Iterable[Period] = (),
        timezone: str | None = None,
    ) -> None:
        if isinstance(periods, str) or not isinstance(periods, Iterable):
            raise refusal("periods", periods, "a list of step counts or timedeltas")
        self.max_period = None if max_period is None else _cycle("max_period", max_period)
        self.periods = tuple(_cycle("periods", period) for period in periods)
        if len(self.periods) > MAX_PERIODS:
            raise LimitError(f"periods must be at most {MAX_PERIODS}; got {len(self.periods)}")
        self.zone = None if timezone is None else _zone(timezone)
        durations = any(isinstance(p, timedelta) for p in (self.max_period, *self.periods))
        self.dated: bool | None = True if durations or self.zone else None
        self.latest = -math.inf
        self._last_ask = 0.0
        self._window: tuple[object, Window | None] = None, None  # The last, with its arguments.
        self.untold = 0
        """How many asks await their outcome."""

    def read(self, at: Moment | None) -> float:
        """Return the time of a decision. Left out, it is the step after the latest."""
        if type(at) is datetime and self.dated and at.tzinfo is None:
            return (at - _MONDAY).total_seconds()
        if type(at) is int and not self.dated and -_LATEST < at < _LATEST:
            return float(at)
        if at is None and not self.dated:
            return self.latest + 1 if self.latest > -math.inf else 0.0
        if self.dated is not False and isinstance(at, date | np.datetime64):
            return self._wall_seconds(at)
        if self.dated:
            raise refusal("at", at, "a datetime, as this learner's other times and periods are")
        try:
            if not isinstance(at, np.datetime64) and abs(step := finite("at", at)) < _LATEST:
                return step
        except InputError:
            pass
        other = "or a datetime" if self.dated is None else "as the earlier times were"
        raise refusal("at", at, f"a step number, {other}")

    def read_outcome(self, at: Moment | None) -> float:
        """Return the time of an outcome. Left out, it is that of the last ask, if one is open."""
        return self._last_ask if at is None and self.untold else self.read(at)

    def read_many(self, moments: Any) -> tuple[Floats, bool]:
        """Return the times of a column of moments, and whether they are datetimes."""
        column = np.asarray(moments)
        if column.ndim != 1:
            raise refusal("at", moments, "a list or column of times")
        if column.dtype.kind == "M" and hasattr(moments, "to_list"):
            column = np.array(moments.to_list())  # NumPy drops a data frame's time zone.
        if not len(column):
            return np.empty(0), bool(self.dated)
        if column.dtype.kind in "iufM":
            dated = column.dtype.kind == "M"
            self.read(column.min()), self.read(column.max())
            times = _numpy_seconds(column) if dated else column.astype(np.float64)
            return times, dated
        if len(kinds := {is_dated(moment) for moment in column}) > 1 or None in list(column):
            raise refusal("at", moments, "all step numbers or all datetimes, with none missing")
        return np.array([self.read(moment) for moment in column]), kinds.pop()

    def window(self, at: Moment | None, start: float, width: float) -> Window | None:
        """Return a moment's slot as datetimes, so that its neighbours need not be read."""
        if type(at) is not datetime or not MINYEAR < at.year < MAXYEAR:
            return None
        zone = at.tzinfo
        if self._window[0] != (zone, start, width):
            if self.zone and zone is not self.zone and type(zone) not in _STEADY_ZONES:
                return None  # Where its clocks go back, one hour of it is two of ours.
            first = at - timedelta(0, self.read(at) - start)
            self._window = (zone, start, width), (zone, first, first + timedelta(0, width))
        return self._window[1]

    def asked(self, time: float, at: Moment | None) -> None:
        if self.dated is None:
            self.dated = is_dated(at)
        if time > self.latest:
            self.latest = time
        self._last_ask = time
        self.untold += 1

    def told(self, time: float, at: Moment | None) -> None:
        if self.dated is None:
            self.dated = is_dated(at)
        if time > self.latest:
            self.latest = time
        if self.untold:
            self.untold -= 1

    def passed(self, times: Floats, dated: bool) -> None:
        """Note a batch from `read_many`."""
        if len(times):
            self.dated, self.latest = dated, max(self.latest, float(times.max()))

    def candidates(self, spacing: float) -> Candidates:
        """Return the periods to try. With datetimes, a step lasts `spacing`, the usual gap."""
        step = spacing if self.dated else 1.0

        def length(period: Length) -> float:
            return period.total_seconds() if isinstance(period, timedelta) else period * step

        longest = length(self.max_period) if self.max_period else DEFAULT_STEPS * max(step, spacing)
        bound = longest if isinstance(self.max_period, timedelta) else math.inf
        calendar = tuple(p for p in (DAY, WEEK) if self.dated and 2 * spacing <= p <= bound)
        return Candidates(longest, tuple(map(length, self.periods)), calendar)

    def period(self, length: float) -> Length:
        """Spell a length of model time as the user would."""
        if self.dated:
            return timedelta(seconds=length)
        return int(length) if length.is_integer() else length

    def moment(self, time: float) -> float | datetime:
        """Invert `read`. A datetime comes back as the wall clock shows it."""
        if self.dated:
            return (_MONDAY + timedelta(seconds=time)).replace(tzinfo=self.zone)
        return int(time) if time.is_integer() else time

    def settings(self) -> dict[str, Any]:
        """Return the arguments as plain data, which the constructor accepts too."""
        return {
            "max_period": None if self.max_period is None else plain_period(self.max_period),
            "periods": [plain_period(period) for period in self.periods],
            "timezone": self.zone.key if self.zone else None,
        }

    def dump(self) -> dict[str, Any]:
        latest = self.latest if self.latest > -math.inf else None
        return {"dated": self.dated, "latest": latest, "ask": self._last_ask, "open": self.untold}

    def load(self, state: Mapping[str, Any]) -> None:
        self.dated = None if state["dated"] is None else flag("dated", state["dated"])
        self.latest = -math.inf if state["latest"] is None else finite("latest", state["latest"])
        self._last_ask, self.untold = finite("ask", state["ask"]), int(state["open"])

    def _wall_seconds(self, at: date | np.datetime64) -> float:
        if at != at:
            raise refusal("at", at, "a datetime that is not missing")
        if isinstance(at, np.datetime64):
            return float(_numpy_seconds(at))
        days = at.toordinal() - _MONDAY.toordinal()
        if not isinstance(at, datetime):
            return days * DAY
        if self.zone and at.tzinfo and at.tzinfo is not self.zone:
            if at.year in (MINYEAR, MAXYEAR):  # Changing its zone could leave the calendar.
                raise refusal("at", at, f"after the year {MINYEAR} and before {MAXYEAR}")
            return self._wall_seconds(at.astimezone(self.zone).replace(tzinfo=None))
        seconds = days * 86_400 + at.hour * 3600 + at.minute * 60 + at.second
        return (seconds * 10**6 + at.microsecond) / 10**6


def is_dated(at: object) -> bool:
    return isinstance(at, date | np.datetime64)


def plain_period(period: Length) -> float | dict[str, float]:
    """Spell a period for JSON: a number of steps, or `{"seconds": 86400}`."""
    return {"seconds": period.total_seconds()} if isinstance(period, timedelta) else period


def describe_period(period: Length) -> str:
    """Spell a period for reading: "7 steps", "12.42 hours", "1 week"."""
    if not isinstance(period, timedelta):
        return f"{period:,.{2 if period % 1 else 0}f} step{'' if period == 1 else 's'}"
    seconds = period.total_seconds()
    units = (("week", WEEK), ("day", DAY), ("hour", HOUR), ("minute", 60))
    fitting = (unit for unit in units if seconds % unit[1] == 0 or seconds >= 3 * unit[1])
    name, size = next(fitting, ("second", 1))
    return f"{seconds / size:.4g} {name}{'' if seconds == size else 's'}"


def _numpy_seconds(moments: Any) -> Any:
    return (moments - np.datetime64(_MONDAY, "s")) / np.timedelta64(1, "s")


def check_period(name: str, value: Any) -> Length:
    try:
        period = timedelta(**value) if isinstance(value, Mapping) else value
        if isinstance(period, str):
            spelt = check_quantity(name, period.lower())
            period = timedelta(seconds=spelt.to("s")) if spelt.unit else spelt.number
        if isinstance(period, np.timedelta64):
            period = period.astype("timedelta64[us]").item()
        if isinstance(period, timedelta):
            return timedelta(seconds=positive(name, period.total_seconds()))
        steps = positive(name, period)
    except (TypeError, ValueError, OverflowError):
        raise refusal(name, value, "above 0: steps, a timedelta, or text such as '36h'") from None
    return int(steps) if steps.is_integer() else steps


def check_duration(name: str, value: Any) -> float:
    """Return seconds. A number is seconds, but text needs its unit: "30" is anyone's guess."""
    with suppress(InputError):
        spelt = isinstance(value, str | timedelta | np.timedelta64)
        span = check_period(name, value if spelt else {"seconds": finite(name, value)})
        if isinstance(span, timedelta):
            return span.total_seconds()
    raise refusal(name, value, "a duration above 0, such as 90s, 30m or 2d")


def usual_gap(times: ArrayLike) -> float:
    """Return the median gap between distinct times, as one that occurred; 1 if there is none."""
    gaps = np.diff(np.unique(times))
    return float(np.quantile(gaps, 0.5, method="lower")) if len(gaps) else 1.0


def _cycle(name: str, value: Any) -> Length:
    period = check_period(name, value)
    length = period.total_seconds() if isinstance(period, timedelta) else period
    if not _SHORTEST <= length <= (1000 * 365 * DAY if isinstance(period, timedelta) else _LATEST):
        raise refusal(name, value, "from 0.001 to 1e19 steps, or from 1 ms to 1,000 years")
    return period


def _zone(name: Any) -> ZoneInfo:
    try:
        return ZoneInfo(name.key if isinstance(name, ZoneInfo) else name)
    except (LookupError, TypeError, ValueError, OSError):
        raise refusal("timezone", name, "a zone's name, such as 'Europe/Paris'") from None
