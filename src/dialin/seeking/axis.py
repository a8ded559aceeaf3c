"""The settings that a search may try, and the numbers that stand for them."""

import math
from collections.abc import Sequence, Set
from dataclasses import asdict
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from dialin.contract import Plain
from dialin.errors import InputError, refusal
from dialin.ground.arrays import Floats, Ints
from dialin.ground.knob import Knob
from dialin.validate import finite, flag, positive, whole

Setting = Any
"""A number, or one of the `values`, which may be text."""

MAX_VALUES = 1_000_000
_UNBOUNDED = 1e15
"""How far a search with no upper bound may go. Whole numbers up to here are exact in JSON."""
_SLACK = 1e-9


class Axis:
    """Maps settings to *places*, the ascending numbers that models and policies work with.

    A number is its own place. Values that are text, or do not ascend, have places 1, 2, 3...
    """

    def __init__(
        self,
        low: float | None,
        high: float | None,
        values: Sequence[Setting] | None = None,
        step: float | None = None,
        integer: bool = False,
        log: bool = False,
        max_step: float | None = None,
    ) -> None:
        self.values = None if values is None else _check_values(values)
        self.bounded = high is not None or values is not None
        self.ranked = False
        """Whether places are only ranks, so that their ratios mean nothing."""
        self._rungs: Floats | None = None
        if self.values is not None:
            if not (low is None and high is None and step is None):
                raise InputError("give values, or a range with low, high and step, but not both")
            numbers = [value for value in self.values if not isinstance(value, str)]
            self.ranked = numbers != self.values or numbers != sorted(numbers)
            self._rungs = np.array(
                range(1, len(self.values) + 1) if self.ranked else numbers, float
            )
            self._places = dict(zip(self.values, self._rungs.tolist(), strict=True))
            low, high, integer = self._rungs[0], self._rungs[-1], False
        elif low is None:
            raise InputError("give low, and high if there is one, or a list of values")
        elif high is None:
            high = max(_UNBOUNDED, 1e3 * abs(finite("low", low)))
        self.knob = Knob(low, high, flag("integer", integer), log, max_step)
        self.low, self.high = self.knob.low, self.knob.high
        self.step = 1.0 if integer and step is None else step
        if self.step is not None:
            self.step = self._check_step(self.step)
            self.high = float(self.snap(self.high, -1))
        self.ends = self.low, self.high
        self.discrete = self.step is not None or self.values is not None
        self.origin = self._find_origin()
        """The place from which sizes are measured: 0, or below the range if that holds 0."""

    def settings(self) -> Plain:
        """Return the arguments that give this axis."""
        settings = asdict(self.knob)
        if self.values is not None:
            return settings | {"low": None, "high": None, "values": self.values}
        stepped = {"step": self.step} if self.step not in (None, self.knob.integer) else {}
        return settings | stepped | ({} if self.bounded else {"high": None})

    def check(self, setting: object, control: bool = False) -> Setting:
        """Return a setting's plain form. On a log scale, 0 may be allowed as a `control` group."""
        if control and self._is_control(setting):
            return 0
        place = self.place(setting)
        return self.setting(place) if self.discrete and self.snap(place) == place else place

    def place_or_control(self, setting: Setting) -> float:
        return self.low / 1000 if self._is_control(setting) else self.place(setting)

    def place(self, setting: object, name: str = "setting") -> float:
        """Check a setting. A number in the range need not be one that would be asked."""
        if self.values is None or not (self.ranked or isinstance(setting, str)):
            return self.knob.check(setting, name)
        if not isinstance(setting, str | int | float) or setting not in self._places:
            raise refusal(name, setting, "one of the values")
        return float(self._places[setting])

    def setting(self, place: float) -> Setting:
        """Return the allowed setting nearest to a place."""
        place = float(self.snap(place))
        if self.values is not None and self._rungs is not None:
            return self.values[self._rungs.searchsorted(place)]
        whole_steps = self.step is not None and self.step.is_integer() and self.low.is_integer()
        return round(place) if whole_steps else place

    def snap(self, places: ArrayLike, toward: int = 0) -> Floats:
        """Round to allowed places: down (-1), up (1) or to the nearest, and into the range."""
        inside: Floats = np.minimum(np.maximum(places, self.low), self.high)
        if self._rungs is not None:
            ranks = np.interp(inside, self._rungs, np.arange(len(self._rungs)))
            return np.asarray(self._rungs[_round(ranks, toward).astype(int)])
        if self.step is None:
            return inside
        stepped = self.low + self.step * _round((inside - self.low) / self.step, toward)
        # 0.1 + 2 * 0.1 is to be 0.3 on a command line.
        digits = 0 if self.step.is_integer() and self.low.is_integer() else 9
        tidy = np.round(stepped, digits and digits - math.floor(math.log10(self.step)))
        return np.clip(tidy, self.low, self.high)

    def beside(self, place: float, side: int) -> float:
        """Return the next allowed place above (1) or below (-1), or the end of the range."""
        if self._rungs is not None:
            rank = int(self._rungs.searchsorted(self.snap(place, -side))) + side
            return float(self._rungs[min(max(rank, 0), len(self._rungs) - 1)])
        return float(self.snap(self.snap(place, -side) + side * (self.step or 0.0)))

    def end(self, side: float) -> float:
        return self.high if side > 0 else self.low

    def gap(self, place: float) -> float:
        """Return the distance between the allowed settings near a place."""
        if not self.discrete:
            return 0.0
        return max(self.beside(place, 1) - place, place - self.beside(place, -1))

    def nearest_open(
        self, wanted: float, taken: Set[float], above: float = -math.inf, below: float = math.inf
    ) -> float | None:
        """Return the allowed place nearest to `wanted` that is not taken, strictly between two."""
        found = []
        for side in (-1, 1):
            place, last = float(self.snap(min(max(wanted, above), below), side)), math.nan
            while (place in taken or place == (below if side < 0 else above)) and place != last:
                nudged = self.spread(
                    self.share(place) + side * 0.01 * min(self._part(above, below), 1)
                )
                last, place = place, self.beside(place, side) if self.discrete else float(nudged)
            if above < place < below and place not in taken:
                found.append(place)
        return min(found, key=lambda place: abs(place - wanted), default=None)

    def share(self, place: float) -> float:
        """Invert `spread`."""
        if self.knob.log or not self.bounded:
            near, far = self.low - self.origin, self.high - self.origin
            return math.log((place - self.origin) / near) / math.log(far / near)
        return (place - self.low) / (self.high - self.low)

    def ranks(self, places: ArrayLike) -> Ints:
        """On a discrete axis, return how many allowed places lie below the nearest to each."""
        allowed = self.snap(places)
        if self._rungs is not None:
            return np.asarray(self._rungs.searchsorted(allowed))
        return np.asarray(np.rint((allowed - self.low) / (self.step or 1)), np.int64)

    def at_ranks(self, ranks: ArrayLike) -> Floats:
        """Invert `ranks`."""
        if self._rungs is not None:
            return np.asarray(self._rungs[np.asarray(ranks)])
        return self.snap(self.low + np.multiply(ranks, self.step or 1))

    def spread(self, shares: ArrayLike) -> Floats:
        """Return the places at these shares of the range, on the knob's scale, unrounded."""
        parts: Floats = np.asarray(shares, float)
        if self.knob.log or not self.bounded:
            near, far = self.low - self.origin, self.high - self.origin
            return np.clip(self.origin + near * (far / near) ** parts, self.low, self.high)
        return np.clip(self.low + parts * (self.high - self.low), self.low, self.high)

    def _part(self, low: float, high: float) -> float:
        return self.share(min(high, self.high)) - self.share(max(low, self.low))

    def _is_control(self, setting: object) -> bool:
        return self.knob.log and not self.ranked and isinstance(setting, Real) and setting == 0

    def _check_step(self, step: object) -> float:
        size = positive("step", step)
        if self.knob.integer and not size.is_integer():
            raise refusal("step", step, "a whole number for an integer knob")
        if size > (self.high - self.low) * (1 + _SLACK):
            raise refusal("step", step, "at most high - low")
        if size > (self.knob.max_step or math.inf):
            raise refusal("max_step", self.knob.max_step, f"at least the step, {size:g}")
        return size

    def _find_origin(self) -> float:
        if self.low > 0:
            return 0.0
        span = self.high - self.low if self.bounded else max(-self.low, 1.0)
        return self.low - (span if self.low < 0 else self.step or 1e-6 * span)


def _round(ranks: Floats, toward: int) -> Floats:
    return toward * np.ceil(toward * ranks - _SLACK) if toward else np.rint(ranks)


def _check_values(values: Any) -> list[Setting]:
    if isinstance(values, str | bytes | dict | set) or not hasattr(values, "__len__"):
        raise refusal("values", values, "a list of numbers or texts, in order")
    whole("the number of values", len(values), least=2, limit=MAX_VALUES)
    plain = [value.item() if isinstance(value, np.generic) else value for value in values]
    for value in plain:
        if not isinstance(value, str):
            finite("each of the values", value)
    if len(set(plain)) < len(plain):
        raise InputError("values must all differ")
    return plain
