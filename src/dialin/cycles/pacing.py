"""When the next review comes: soon while reviews gain, and ever later while they do not."""

from dataclasses import dataclass

from dialin.cycles.climbing import Review
from dialin.cycles.history import MAX_ENTRIES

# A pace is the wait as a share of the entries fitted.
_EAGER, _EAGER_FOR_FEW, _DOUBTFUL, _CALM = 0.07, 0.12, 0.3, 1.5
_EASING, _PATIENCE = 1.3, 6000
_SHORT_PACES = (1.0, 2.0, 4.0)  # After a gain, in doubt, and calm. Hunches keep watch meanwhile.
_ALLOWANCE, _SHORT_ALLOWANCE = 12.0, 1.5  # Microseconds a step, as estimated by `Fit.work`.
_YOUTH = 14_000
_GAIN = 4.0
_FIRST_WAIT = 6


@dataclass
class Pacing:
    pace: float = 0.0
    steady: bool = False
    """Whether the last review left the leader's parts as they were."""
    forgotten: int = 0
    """How many entries have left the record."""

    def after(self, review: Review) -> tuple[int, int]:
        """Return the entries until the next review, and until an alarm may bring it forward."""
        short, count = review.grid.short, len(review.best.entries)
        gained = review.gain > _GAIN
        if short:
            self.pace = _SHORT_PACES[0 if gained else 1 + review.sure]
        else:
            eager = _EAGER if review.series > 2 else _EAGER_FOR_FEW
            most = min(_CALM if review.sure else _DOUBTFUL, eager + count / _PATIENCE)
            self.pace = eager if gained else min(max(_EASING * self.pace, eager), most)
        self.steady = not gained and review.best.pattern.layout() == review.leader.layout()
        # Early reviews matter most. With age, their cost a step is held to an allowance.
        youth = (_YOUTH / (len(review.entries) + self.forgotten)) ** 2
        affordable = int(review.work / ((_SHORT_ALLOWANCE if short else _ALLOWANCE) + youth))
        least = min(2 * count, _FIRST_WAIT)
        wait = min(max(int(self.pace * count), affordable, least), MAX_ENTRIES)
        return wait, max(affordable // (16 if short else 4), least)
