"""What a search concludes."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, NamedTuple

from dialin.contract import Plain
from dialin.seeking.outcomes import Told


class Verdict(StrEnum):
    LANDED = "landed"
    NEEDS_MORE = "needs more tries"
    OUT_OF_REACH = "out of reach"
    JUMPS = "jumps over the band"
    NOT_MONOTONE = "not monotone"
    NO_CHANGE = "no change"
    SEVERAL_CHANGES = "more than one change"
    SKIPPED = "hidden by skips"


@dataclass(frozen=True)
class Change:
    """A step in a number or a pass rate."""

    setting: Any
    """The first value after it."""
    confidence: float
    """The chance that it is at that very value."""
    interval: tuple[Any, Any]
    """The first and last values at which it may be."""
    before: float
    after: float

    @property
    def size(self) -> float:
        return self.after - self.before

    @property
    def ratio(self) -> float | None:
        """`after` over `before`, if both are positive."""
        return self.after / self.before if min(self.before, self.after) > 0 else None


@dataclass(frozen=True)
class Result:
    setting: Any
    """The best setting to use. Under limits, it lies on the safe side of the edge."""
    interval: tuple[Any, Any]
    """Where the response crosses the target or a limit. An end outside the range is None."""
    confidence: float
    """The chance that the noise-free response at `setting` is in the band, or meets the limits."""
    verdict: Verdict
    message: str
    """The verdict as a sentence."""
    more_tries: int | None = None
    """About how many further tries would land, when the verdict is `NEEDS_MORE` and any would."""
    binding: str | None = None
    """The limit most likely to set the edge."""
    response: float | None = None
    """For a peak, the estimated noise-free outcome at `setting`."""
    second_peak: float | None = None
    """The setting at another peak, if the measurements show one."""
    changes: tuple[Change, ...] = ()
    """For `target="change"`, each likely step, in order."""
    set_aside: tuple[int, ...] = ()
    """Where in `history` the readings are that were taken for one-off stalls or wild values."""
    notes: tuple[str, ...] = ()
    """Sentences on what else the user should know, such as slow runs or a second peak."""
    details: Plain = field(default_factory=dict)
    """Figures that only some goals have."""
    exact: bool = False
    """Whether the measurements were taken to be free of noise."""
    effort_used: float | None = None
    tries_used: int = 0
    history: tuple[Told, ...] = field(default=(), repr=False)
    """Every measurement, those of the warm start first."""
    settings: Plain = field(default_factory=dict, repr=False, compare=False)
    """The seeker's arguments, with the seed that repeats the search."""

    def summary(self) -> Plain:
        return vars(self) | {
            "interval": list(self.interval),
            "changes": [vars(step) | {"interval": list(step.interval)} for step in self.changes],
            "set_aside": list(self.set_aside),
            "notes": list(self.notes),
            "verdict": self.verdict.value,
            "history": [told._asdict() for told in self.history],
        }


class Curve(NamedTuple):
    """The fitted response at some settings, and its 90% band. It is NaN where nothing is known."""

    settings: list[Any]
    low: list[float]
    middle: list[float]
    high: list[float]
