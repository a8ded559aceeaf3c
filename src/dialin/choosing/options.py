"""The options' names, and which of them are on offer."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from dialin.errors import LimitError, refusal
from dialin.ground.arrays import Bools, Ints

Option = str | int
MAX_OPTIONS = 1000


class Options:
    """A retired option keeps its place, so that its late rewards still count."""

    def __init__(self, names: Iterable[Option]) -> None:
        self.names: list[Option] = []
        self.places: dict[Option, int] = {}
        self.active: Bools = np.ones(0, np.bool_)
        for name in _listed("options", names):
            self.add(name, "each option")
        if not self.names:
            raise refusal("options", names, "a list of at least one option")

    def current(self) -> list[Option]:
        return [name for name, active in zip(self.names, self.active, strict=True) if active]

    def place(self, option: Any) -> int:
        try:
            return self.places[option]
        except (KeyError, TypeError):
            shown = ", ".join(map(repr, self.names[:12])) + ", ..." * (len(self.names) > 12)
            raise refusal("option", option, f"one of {shown}") from None

    def place_all(self, options: Iterable[Option]) -> Ints:
        return np.array([self.place(option) for option in _listed("options", options)], np.int64)

    def offered(self, available: Iterable[Option]) -> Bools:
        offered = np.zeros_like(self.active)
        offered[[self.place(option) for option in _listed("available", available)]] = True
        offered &= self.active
        if not offered.any():
            raise refusal("available", available, "a list with an option that is not retired")
        return offered

    def add(self, option: Any, argument: str = "option") -> bool:
        """Add an option or bring one back, and say whether it is new."""
        if isinstance(option, bool) or not isinstance(option, str | Integral):
            raise refusal(argument, option, "text or a whole number")
        name = str(option) if isinstance(option, str) else int(option)
        if name in self.places:
            if self.active[self.places[name]]:
                raise refusal(argument, option, "different from the other options")
            self.active[self.places[name]] = True
            return False
        if len(self.names) == MAX_OPTIONS:
            raise LimitError(f"options must number at most {MAX_OPTIONS:,}, retired ones included")
        self.places[name] = len(self.names)
        self.names.append(name)
        self.active = np.append(self.active, True)
        return True

    def retire(self, option: Option) -> None:
        place = self.place(option)
        if self.active[place] and self.active.sum() == 1:
            raise refusal("option", option, "other than the last one left")
        self.active[place] = False


def _listed(argument: str, options: Any) -> Iterable[Any]:
    if isinstance(options, str | bytes) or not isinstance(options, Iterable):
        raise refusal(argument, options, "a list of options")
    # A set's order differs between runs, and the seed would not repeat them.
    return sorted(options, key=repr) if isinstance(options, set | frozenset) else options
