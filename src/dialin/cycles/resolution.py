"""How finely time is told apart, and which periods are worth trying."""

from typing import NamedTuple

import numpy as np

from dialin.ground.arrays import Floats
from dialin.ground.clock import DAY, HOUR, Clock, usual_gap

_RUNGS = (1e-6, 1e-3, 0.01, 0.1, 1.0, 5.0, 15.0, 60.0, 300.0, 900.0, HOUR, 6 * HOUR, DAY)
_FEWEST_SLOTS, _FIRST_LOOK = 128, 512
_SLOTS_A_PERIOD = 24
MOST_CELLS, _CELLS_OF_ALL_SERIES = 20_160, 200_000


class Resolution(NamedTuple):
    tick: float = 1.0
    """The usual gap between times."""
    pooled: bool = False
    """Whether values are pooled in slots of one tick, which keeps dense traffic cheap."""
    longest: float = 1.0
    """The longest free period."""
    named: tuple[float, ...] = ()
    calendar: tuple[float, ...] = ()
    most_cells: int = MOST_CELLS

    def is_given(self, period: float) -> bool:
        """Whether the user or the calendar sets a period, so that it is never tuned."""
        return period in self.named + self.calendar


def resolve(
    times: Floats, clock: Clock, series: int, before: Resolution, finest: float, full: bool
) -> Resolution:
    """Choose the resolution for a record, which may be `full`.

    Dense datetimes are pooled in slots that widen to an hour as the record grows, but no further
    than keeps the detail of a period of `finest`, or of one that the user gave. Times read
    from a live clock are pooled by the second at least.
    """
    distinct = np.unique(times)
    span = float(np.ptp(distinct[len(distinct) // 4 :])) * 4 / 3  # The far past may be sparse.
    tick, pooled = usual_gap(distinct), before.pooled
    regular = np.mean(abs(np.diff(distinct) - tick) < tick / 100) > 0.5 if span else True
    if not regular:  # Bursts have tiny gaps, which say nothing of the pace.
        tick = max(tick, span / len(distinct) / 4)
    if clock.dated and not span:
        tick = HOUR
    elif clock.dated and not regular:
        tick = _rung(tick)
    if pooled:
        tick = before.tick
    given = clock.candidates(tick)
    dense = tick < (60 if regular and not full else HOUR) and len(times) >= _FIRST_LOOK
    live = tick < 1 and not regular and len(times) >= 32 and not (clock.max_period or clock.periods)
    if clock.dated and (pooled or dense or live):
        finest = min(finest, *given.known, given.longest / 2 if clock.max_period else finest)
        slot = max(_rung(min(span / _FEWEST_SLOTS, finest / _SLOTS_A_PERIOD, HOUR)), float(live))
        steps = any(
            isinstance(period, int | float) for period in (clock.max_period, *clock.periods)
        )
        if slot > tick and not steps:  # A period given in steps would stretch with the slots.
            tick, pooled, given = slot, True, clock.candidates(slot)
    most_cells = min(MOST_CELLS, _CELLS_OF_ALL_SERIES // series)
    named = tuple(period for period in given.known if period >= 2 * tick)
    return Resolution(tick, pooled, given.longest, named, given.calendar, most_cells)


def divides(short: float, long: float, slack: float = 1e-6) -> bool:
    """Whether `long` is a whole multiple of `short`."""
    return round(long / short) >= 1 and abs(long / short - round(long / short)) < slack


def _rung(length: float) -> float:
    return max((rung for rung in _RUNGS if rung <= length), default=_RUNGS[0])
