"""The price example of Nasir and Baig (2020)."""

from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Discrete, MultiDiscrete

from dialin.contract import Plain
from dialin.errors import DialinError, refusal
from dialin.ground.arrays import Ints
from dialin.planning import price_example
from dialin.validate import one_of, whole

MAX_TRIES = 10_000


class PriceEnv(gymnasium.Env[Any, Any]):
    """Bring the error into its band within `tries` moves of the price, for a reward of 1.

    An observation is (index of the error, index of the setting, tries left), and an action is an
    index into `model.moves`. A move that would leave the range does nothing. The mean return of a
    policy is thus its chance by the deadline, which `dialin.plan` maximises.
    """

    def __init__(self, tries: int = 5, render_mode: None = None) -> None:
        self.render_mode = one_of("render_mode", render_mode, [None])
        self.model = price_example()
        self.tries = whole("tries", tries, 1, MAX_TRIES)
        self.action_space = Discrete(self.model.targets.shape[1])
        self.observation_space = MultiDiscrete([*self.model.shape[1:], self.tries + 1])
        self._error = self._setting = self._tries_left = 0

    def reset(self, *, seed: int | None = None, options: Plain | None = None) -> tuple[Ints, Plain]:
        """Start at the `error` and `setting` in `options`, or else anywhere outside the band."""
        super().reset(seed=seed)
        model, given = self.model, options or {}
        for key in given:
            one_of("an option", key, ("error", "setting"))
        outside = np.flatnonzero(~model.in_band)
        start = model.state_at(int(self.np_random.choice(outside))) | given
        error, setting = model.locate_error(start["error"]), model.locate(start["setting"], None)[1]
        if model.in_band[0, error, setting]:
            raise refusal("error", start["error"], "outside the band")
        self._error, self._setting, self._tries_left = error, setting, self.tries
        return self._observe()

    def step(self, action: Any) -> tuple[Ints, float, bool, bool, Plain]:
        model = self.model
        if not self._tries_left or model.in_band[0, self._error, self._setting]:
            raise DialinError("no episode is under way; call reset")
        if action not in self.action_space:
            raise refusal("action", action, f"in {self.action_space}")
        move = int(action) if model.targets[self._setting, action] >= 0 else 0
        chances = model.effects[0, 0, move, self._error]
        self._error = int(self.np_random.choice(len(chances), p=chances))
        self._setting = int(model.targets[self._setting, move])
        self._tries_left -= 1
        hit = bool(model.in_band[0, self._error, self._setting])
        seen, facts = self._observe()
        return seen, float(hit), hit or not self._tries_left, False, facts

    def _observe(self) -> tuple[Ints, Plain]:
        return np.array([self._error, self._setting, self._tries_left], dtype=np.int64), {
            "error": float(self.model.errors[self._error]),
            "setting": float(self.model.settings[self._setting]),
            "tries_left": self._tries_left,
            "action_mask": (self.model.targets[self._setting] >= 0).astype(np.int8),
        }
