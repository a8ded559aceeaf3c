"""Read the cycles, with their probabilities, out of a few weighted patterns."""

import math
from collections.abc import Iterator, Sequence

from dialin.cycles.claims import Cycle
from dialin.cycles.grid import Grid
from dialin.cycles.pattern import PLAIN, Cells, Pattern, Wave, divides
from dialin.ground.clock import Clock

_WORTH_NAMING = 0.25
_DOUBT, _MANY_TURNS = 0.3, 20
_SLIVER = 0.02  # Of a cycle's variance: too little to make it a longer cycle.
_FAINT = 0.01  # Of the variance of all cycles together.


def name_cycles(accounts: Sequence[tuple[Pattern, float]], grid: Grid, clock: Clock) -> list[Cycle]:
    """List the likely cycles of weighted patterns: the likeliest first, then the strongest."""
    chances: dict[float, float] = {}
    strengths: dict[float, float] = {}
    doubted = [(odds * _doubt(pattern, grid), pattern) for pattern, odds in accounts]
    total = sum(odds for odds, _ in doubted)
    for odds, pattern in sorted(doubted, key=lambda pair: -pair[0]):
        named = {}
        for period, strength in _periods(pattern, grid):
            alike = (seen for seen in chances if abs(1 / seen - 1 / period) < grid.blur)
            named[next(alike, period)] = strength
        for period, strength in named.items():
            chances[period] = chances.get(period, 0.0) + odds / total
            strengths.setdefault(period, strength)
    ranked = sorted(chances, key=lambda period: (-round(chances[period], 2), -strengths[period]))
    return [
        Cycle(clock.period(period), min(chances[period], 1.0), period)
        for period in ranked
        if chances[period] >= _WORTH_NAMING
    ]


def _doubt(pattern: Pattern, grid: Grid) -> float:
    """Mark down each cycle that is faint or seldom seen, for fitting its size to luck or drift."""
    return _DOUBT ** sum(
        size < PLAIN or grid.span < _MANY_TURNS * root for root, size in pattern.strengths().items()
    )


def _periods(pattern: Pattern, grid: Grid) -> Iterator[tuple[float, float]]:
    """Yield each cycle that matters with its variance, and the day within a week."""
    faint = _FAINT * sum(map(_variance, pattern.parts()))
    for root, parts in pattern.families().items():
        if (strength := sum(map(_variance, parts))) <= faint:
            continue
        order = _order(root, parts)
        yield grid.tidy(root / order), strength
        for part in parts:
            period = grid.tidy(part.period)
            apart = root / order > 4.5 * period > 20 * grid.tick and divides(grid.tick, period)
            if apart and _variance(part) > strength / 12:
                yield period, _variance(part)
                break


def _order(root: float, parts: list[Wave | Cells]) -> int:
    """Return how many times all but a sliver of a family repeats within its root."""
    left = total = sum(map(_variance, parts))
    order = 0
    for part in sorted(parts, key=_variance, reverse=True):
        if left > _SLIVER * total:
            order = math.gcd(order, round(root / part.period))
        left -= _variance(part)
    return order


def _variance(part: Wave | Cells) -> float:
    return sum(part.sizes)
