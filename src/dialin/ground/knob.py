"""The one description of a knob."""

import math
from dataclasses import dataclass

from dialin.errors import refusal
from dialin.validate import between, finite, flag, positive


@dataclass(frozen=True)
class Knob:
    """A setting's range and scale. `max_step` is in the setting's own units, on any scale."""

    low: float
    high: float
    integer: bool = False
    log: bool = False
    max_step: float | None = None

    def __post_init__(self) -> None:
        for name, check in (("low", finite), ("high", finite), ("integer", flag), ("log", flag)):
            object.__setattr__(self, name, check(name, getattr(self, name)))
        if not 0 < self.high - self.low < math.inf:
            raise refusal("high", self.high, f"above low ({self.low:g})")
        if self.log and self.low <= 0:
            raise refusal("low", self.low, "above 0 on a log scale")
        for name in ("low", "high"):
            if self.integer and not getattr(self, name).is_integer():
                raise refusal(name, getattr(self, name), "a whole number for an integer knob")
        if self.max_step is not None:
            object.__setattr__(self, "max_step", positive("max_step", self.max_step))
            if self.integer and self.max_step < 1:
                raise refusal("max_step", self.max_step, "at least 1 for an integer knob")

    def check(self, setting: object, name: str = "setting") -> float:
        """Accept a setting inside the range."""
        return between(name, setting, self.low, self.high)

    def nearest(self, wanted: float, least: float = -math.inf, most: float = math.inf) -> float:
        """Return the allowed setting nearest to `wanted`, among those from `least` to `most`."""
        low, high = max(self.low, least), min(self.high, most)
        setting = min(max(wanted, low), high)
        if self.integer:
            return min(max(round(setting), math.ceil(low)), math.floor(high))
        return float(setting)

    def position(self, setting: float) -> float:
        """Map a setting to [0, 1] on the knob's scale."""
        if self.log:
            return math.log(setting / self.low) / math.log(self.high / self.low)
        return (setting - self.low) / (self.high - self.low)

    def setting(self, position: float) -> float:
        """Invert `position`, with no rounding."""
        if self.log:
            return self.low * math.pow(self.high / self.low, position)
        return self.low + position * (self.high - self.low)
