"""What the classical methods share: a knob, a target and a direction."""

from abc import abstractmethod
from typing import NotRequired, TypedDict

import numpy as np

from dialin.contract import Learner, Plain
from dialin.ground.knob import Knob
from dialin.ground.seeds import resolve_seed
from dialin.validate import finite, flag, whole


class Problem(TypedDict):
    """The arguments that every method takes, beside its own tuning."""

    low: float
    high: float
    target: float
    increasing: NotRequired[bool]
    integer: NotRequired[bool]
    log: NotRequired[bool]
    seed: NotRequired[int | None]


class RootFinder(Learner[float]):
    """A method that works on positions in [0, 1] and is told which way the response runs."""

    def __init__(
        self,
        *,
        low: float,
        high: float,
        target: float,
        increasing: bool = True,
        integer: bool = False,
        log: bool = False,
        seed: int | None = None,
    ) -> None:
        self._knob = Knob(low, high, integer, log)
        self._target = finite("target", target)
        self._sign = 1 if flag("increasing", increasing) else -1
        self._seed = resolve_seed(seed)

    def ask(self) -> float:
        return self._setting(self._next())

    def tell(self, setting: float, outcome: float, /) -> None:
        position = self._knob.position(self._knob.check(setting))
        self._learn(position, finite("outcome", outcome))

    def estimate(self) -> float:
        """Return the setting at which the response is now thought to meet the target."""
        return self._setting(self._root())

    def summary(self) -> Plain:
        return {"setting": self.estimate()}

    def settings(self) -> Plain:
        knob = self._knob
        return {
            "low": knob.low,
            "high": knob.high,
            "target": self._target,
            "increasing": self._sign > 0,
            "integer": knob.integer,
            "log": knob.log,
            "seed": self._seed,
        }

    @abstractmethod
    def _root(self) -> float:
        """Return the estimated position of the root."""

    @abstractmethod
    def _learn(self, position: float, outcome: float) -> None: ...

    def _next(self) -> float:
        return self._root()

    def _setting(self, position: float) -> float:
        return self._knob.nearest(self._knob.setting(position))

    def _points_right(self, outcome: float) -> bool:
        """Whether an outcome says that the root is at a higher setting."""
        return (outcome < self._target) == (self._sign > 0)

    def _is_pass_or_fail(self, outcome: float) -> bool:
        return 0 < self._target < 1 and outcome in (0, 1)


class SideCounter(RootFinder):
    """A method that counts every answer alike, and so finds where half point each way.

    For a pass rate other than a half, the commoner outcome is thinned until that is the target.
    """

    _told = 0

    def _is_answer(self, position: float, outcome: float) -> bool:
        """Whether a try counts. One at another setting must imply the answer at the one asked."""
        if self._is_pass_or_fail(outcome):
            self._told += 1
            error, draw = (
                abs(outcome - self._target),
                np.random.default_rng([self._seed, self._told]),
            )
            if draw.random() >= error / max(self._target, 1 - self._target):
                return False
        asked = self._knob.position(self.ask())
        return position >= asked if self._points_right(outcome) else position <= asked

    def _dump(self) -> Plain:
        return {"told": self._told}

    def _load(self, learnt: Plain) -> None:
        self._told = whole("told", learnt.get("told", 0))  # Older states have none.
