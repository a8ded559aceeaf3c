"""When the record is next looked at: a glance screens it for a season, and a review refits it.

The pace follows counts of entries and of work, never a clock, so a run repeats exactly.
"""

import math
from dataclasses import dataclass

from dialin.cycles.filtering import CHANGE, SURPRISE

_SHORTEST_WAIT = 8
_GLANCE_GROWTH = 0.15
_WORTH_A_REVIEW = -2.0  # The least promise of a first season.
_ALLOWANCE = 12.0  # The work that unplanned reviews may do, for each entry that arrives.
_MOST_DEBT = 6.0  # In allowances for the whole record. The deeper, the more a lead must promise.


@dataclass
class Pace:
    """`glance` and `review` are the sizes of the record at which those are due."""

    glance: int = 1
    review: int = 1
    reviews: int = 0
    spent: float = -60_000.0
    """The work of all unplanned reviews and glances, which the allowance has to cover."""
    credited: int = 0
    """The size of the record up to which the allowance has been set against that."""
    unplanned: bool = False
    rate: float = 0.0
    """Values for each unit of time, up to the `latest`."""
    latest: float = 0.0
    changed: float = -1e300
    """The time of the last change that any filter saw, though it may have explained it away."""
    stray: float = 1e300
    """The time from which an entry is a stray, or ends a long pause."""

    def settle(self, size: int) -> None:
        """Set the allowance up to a size of the record against what was spent."""
        self.spent, self.credited = self.debt(size), size

    def debt(self, size: int) -> float:
        """Return the work that the allowance up to a size of the record does not cover."""
        return self.spent - _ALLOWANCE * (size - self.credited)

    def hasten(self, alarms: int, size: int) -> None:
        if alarms & CHANGE:
            self.glance = min(self.glance, size + _SHORTEST_WAIT)
        if alarms & SURPRISE and self.debt(size) < 0:
            self.review, self.unplanned = min(self.review, size + 10 + size // 100), True

    def plan_glance(self, size: int, current: int, expectant: bool, sure: bool) -> None:
        """Look soon while no cycle is `sure`, or few entries are `current` after a change."""
        wait = max(math.ceil(_GLANCE_GROWTH * current), _SHORTEST_WAIT) * (5 if expectant else 1)
        if sure:
            wait = size if current > size / 3 else 2 * wait
        self.glance = size + wait

    def least_promise(self, size: int, sure: bool) -> float:
        """Return what a glance's lead must promise to bring on a review."""
        debt = self.debt(size) / (_ALLOWANCE * size)
        if debt >= _MOST_DEBT:
            return math.inf
        return _WORTH_A_REVIEW if debt < 0 and not sure else 1 + 2 * max(debt, 0)
