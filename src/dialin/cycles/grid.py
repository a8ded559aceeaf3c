"""How finely the data resolve time, and so which periods are possible and how likely each is."""

import math
from dataclasses import dataclass

import numpy as np

from dialin.cycles.pattern import Cells, Pattern, divides
from dialin.ground.arrays import Floats
from dialin.ground.clock import DAY, Clock

MAX_TICKS = 2**16
SHORT_TICKS = 32
_ROUND_GAPS = (1, 2, 5, 10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400, 21600, 43200, DAY)

# Prior odds against each thing, as natural logarithms.
_KNOWN, _CALENDAR, _WHOLE, _FREE = -1.0, 1.0, -2.1, 1.3
_FAINT, _FAINT_SIZE = 2.5, 0.04
_OWN_DRIFT = 1.5  # What moves one series mostly moves all, and is then no reason to switch.
_PART, _DRIFT, _SHARING, _SECOND_CYCLE = 0.5, 3.0, 1.0, 1.5


@dataclass(frozen=True)
class Grid:
    tick: float
    span: float
    longest: float
    known: tuple[float, ...]
    calendar: tuple[float, ...]

    @property
    def named(self) -> tuple[float, ...]:
        return self.known + self.calendar

    @property
    def reach(self) -> float:
        """The longest period that may be found, in ticks."""
        return max((self.longest, *self.known)) / self.tick

    @property
    def short(self) -> bool:
        return 2 <= self.reach <= SHORT_TICKS

    @property
    def blur(self) -> float:
        """Frequencies closer than this look the same."""
        return 0.4 / self.span

    def allows(self, period: float) -> bool:
        """A period that nobody named must be within bounds, and have come round twice."""
        if any(divides(period, named) for named in self.named):
            return period >= 2 * self.tick * (1 - 1e-9)
        return (2 - 1e-9) * self.tick <= period <= min(self.longest, self.span / 2)

    def period_cost(self, period: float) -> float:
        """Return minus the log prior of a period.

        Short and whole periods are ahead, and more so under a tight bound, which hints at a cycle.
        """
        for named in self.named:
            if math.isclose(period, named):
                return _KNOWN if named in self.known else _CALENDAR
        octaves = math.log(max(self.longest / self.tick, 4) / 1.5)
        free = _FREE + math.log(octaves * max(2 * self.span / period, 4))
        if divides(self.tick, period):
            return min(free, _WHOLE + math.log(octaves**2 * (period / self.tick) ** 1.5))
        # In real data a period a hair off a whole one often fits a little better, by accident.
        return free + (self.tidy(period) != period) * (self.span / self.tick / 1200) ** 2

    def tidy(self, period: float) -> float:
        """Round a period to whole ticks, if the data can barely tell the difference."""
        whole = round(period / self.tick) * self.tick
        return whole if abs(whole - period) < self.blur * period**2 / 2 else period

    def cost(self, pattern: Pattern) -> float:
        """Return minus the log prior of a pattern."""
        cost = _DRIFT * sum(map(any, pattern.drifts))
        cost += sum(_OWN_DRIFT * own / (own + shared) for own, shared in pattern.drifts if own)
        cost += _DRIFT * (pattern.fading > 0 and not pattern.swell)
        cost += _SHARING * any(part.sizes[1] for part in pattern.parts())
        cost += _SECOND_CYCLE * max(len(pattern.families()) - 1, 0)
        if not self.short:  # Among so many periods, a faint one is most often luck.
            cost += _FAINT * sum(size < _FAINT_SIZE for size in pattern.strengths().values())
        for root, parts in pattern.families().items():
            cost += self.period_cost(root) + _PART * (len(parts) - 1)
            for part in parts:
                if not isinstance(part, Cells):
                    harmonic = 1.5 * math.log(root / part.period)
                    cost += min(harmonic, max(self.period_cost(part.period), 0))
        return cost

    def rounded(self, period: float, roots: tuple[float, ...] = ()) -> float:
        """Return the likeliest period that the data cannot tell from this one."""
        rivals = [(self.period_cost(period), period)]
        whole = max(round(period / self.tick), 2) * self.tick
        rivals.append((self.period_cost(whole) - 1e-6, whole))
        for root in (*roots, *self.named):
            order = max(round(root / period), 1)
            extra = 0 if root in roots else self.period_cost(root)
            rivals.append((extra + 1.5 * math.log(order), root / order))
        rivals += [(1.0, root * round(period / root)) for root in roots if 1.5 < period / root < 8]
        return min(rival for rival in rivals if abs(1 / rival[1] - 1 / period) < self.blur)[1]


def make_grid(times: Floats, clock: Clock) -> Grid:
    """Describe sorted times."""
    span = float(times[-1] - times[0])
    spacing = usual_gap(times)
    tick = spacing if span <= spacing * MAX_TICKS * 8 else round_gap(span / MAX_TICKS)
    candidates = clock.candidates(tick)
    longest = max((candidates.longest, *candidates.calendar))
    return Grid(tick, span + tick, longest, candidates.known, candidates.calendar)


def usual_gap(times: Floats) -> float:
    """Return the step of the lattice that sorted times lie on, or else a round typical gap."""
    gaps = np.diff(times)
    gaps = np.sort(gaps[gaps > 0])
    if not len(gaps):
        return 1.0
    typical, least = float(gaps[len(gaps) // 2]), float(f"{gaps[len(gaps) // 50]:.6g}")
    multiples = gaps / least
    if typical <= 12 * least and np.mean(abs(multiples - np.round(multiples)) < 1e-3) > 0.97:
        return float(gaps[len(gaps) // 50]) if least >= 1e6 else least
    return round_gap(1.1 * float(gaps[: len(gaps) * 9 // 10 + 1].mean()))


def round_gap(gap: float) -> float:
    """Round down to a length that divides the hour or the day, were it in seconds."""
    if gap < 1:
        return float(2.0 ** math.floor(math.log2(gap)))
    if gap >= DAY:
        return DAY * math.floor(gap / DAY)
    return float(max(length for length in _ROUND_GAPS if length <= gap))
