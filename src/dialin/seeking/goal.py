"""What `Seeker` asks of any goal: where to measure next, and what to conclude."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import NamedTuple

from dialin.ground.arrays import Floats
from dialin.seeking.axis import Axis
from dialin.seeking.evidence import Evidence
from dialin.seeking.outcomes import Outcome
from dialin.seeking.result import Result

PRECISION = 0.05
_VERY_EDGE = 0.001
"""With no noise, a continuous setting is found at least this precisely."""


@dataclass(frozen=True)
class Brief:
    """The user's arguments that any goal may need, checked. Sides are 1 (high) or -1 (low)."""

    axis: Axis
    seed: int
    confidence: float = 0.95
    precision: float | None = None
    find: int = 0
    """The end that is sought, or 0 if the user named none."""
    far: int = 1
    """The end toward which tries time out or crash."""
    approach: int = 0
    """The way in which to creep, or 0 to jump freely."""
    increasing: bool | None = None
    guess: float = 0.0
    lapse: float = 0.0
    least_effort: float = 1.0
    """As a share of full effort."""
    roams: bool = True
    """Whether tries far from the likeliest answer are allowed, to check that none will do."""

    @property
    def side(self) -> int:
        """The end that limits push toward: the high one, unless the user named the other."""
        return self.find or 1

    def margin(self, place: float, exact: bool = False) -> float:
        """Return how far from an edge near `place` an answer may be."""
        axis, precision = self.axis, min(self.precision or PRECISION, _VERY_EDGE if exact else 1)
        if axis.ranked:
            return 0.0
        span = axis.high - axis.low if axis.bounded else 1.0
        # Near a setting of 0, a share of the setting would never be reached. Where the range lies
        # on either side, 0 is no special place, and noise would hide so fine a difference.
        least = 1e-3 * span if axis.low <= 0 else 0.0
        either_side = 0.0 if exact else min(-axis.low, axis.high) / 4
        return precision * max(abs(place), least, either_side)


class Situation(NamedTuple):
    """What a policy weighs besides the evidence."""

    tries_left: int
    effort_left: float
    """In tries at full effort; infinite with no budget."""
    in_flight: tuple[float, ...] = ()
    """The places that are asked and not yet told."""
    setup: float = 0.0
    """What a setting that was never tried costs besides its measurement, in tries."""
    kept: bool = True
    """If not, the setup is paid again at each return to a setting."""


class Proposal(NamedTuple):
    place: float
    effort: float = 1.0
    """As a share of full effort."""


class Goal(ABC):
    """Its answers depend only on the brief and the evidence, whenever and however often asked.

    The seeker rounds a proposal to an allowed setting that was not skipped, and applies `start`,
    `max_step` and `approach`.
    """

    def __init__(self, brief: Brief, evidence: Evidence) -> None:
        self.brief, self.axis, self.evidence = brief, brief.axis, evidence

    @abstractmethod
    def propose(self, situation: Situation) -> Proposal: ...

    @abstractmethod
    def conclude(self) -> Result:
        """Return the conclusion. The seeker adds the history, the tries and the settings."""

    @abstractmethod
    def responses(self, metric: str, places: Floats) -> Floats:
        """Return the noise-free outcome at each place (down) in equally likely worlds (across)."""

    def explain(self, result: Result) -> Result:
        """Add the findings that the verdict does not need, such as what was set aside."""
        return result

    def check(self, outcome: Outcome) -> None:  # noqa: B027
        """Raise `InputError` for a well-formed outcome that this goal cannot use."""
