"""The periodic environment of Narendra and Viswanathan (1972)."""

from typing import Any

import gymnasium
from gymnasium.spaces import Discrete
from numpy.typing import ArrayLike

from dialin.automata import Periodic, problem_2
from dialin.automata.environments import Episode
from dialin.contract import Plain
from dialin.errors import DialinError, refusal
from dialin.validate import flag, one_of


class PeriodicEnv(gymnasium.Env[Any, Any]):
    """Action j at step t pays 0 with chance `penalties[t mod period][j]`, and else 1.

    The default is the paper's Problem 2. As there, the agent sees nothing (always 0), unless
    `show_phase` is set. The problem never terminates.
    """

    def __init__(
        self, penalties: ArrayLike | None = None, show_phase: bool = False, render_mode: None = None
    ) -> None:
        self.render_mode = one_of("render_mode", render_mode, [None])
        self.problem = problem_2() if penalties is None else Periodic(penalties)
        self._show_phase = flag("show_phase", show_phase)
        self.action_space = Discrete(self.problem.options)
        self.observation_space = Discrete(self.problem.period if show_phase else 1)
        self._episode: Episode | None = None

    def reset(self, *, seed: int | None = None, options: Plain | None = None) -> tuple[int, Plain]:
        super().reset(seed=seed)
        self._episode = self.problem.start(int(self.np_random.integers(2**52)))
        return 0, {}

    def step(self, action: Any) -> tuple[int, float, bool, bool, Plain]:
        if self._episode is None:
            raise DialinError("call reset before step")
        if action not in self.action_space:
            raise refusal("action", action, f"in {self.action_space}")
        means = self.problem.means[self._episode.situation]
        reward = self._episode.step(int(action))
        seen = self._episode.situation if self._show_phase else 0
        return seen, reward, False, False, {"regret": float(means.max() - means[action])}
