"""The way to turn many-valued rewards into binary ones that Witten (1972) refutes."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from dialin.automata import rules
from dialin.automata.automaton import Automaton
from dialin.automata.estimates import Estimates, no_estimates, record
from dialin.automata.members import member
from dialin.ground.arrays import Floats
from dialin.randomness import Streams


class Comparing(NamedTuple):
    scheme: Any
    estimates: Estimates


@rules.choose.register(Comparing)
def _choose(state: Comparing, row: int, step: int, streams: Streams, stream: int) -> int:
    return rules.choose(state.scheme, row, step, streams, stream)


@rules.learn.register(Comparing)
def _learn(
    state: Comparing, row: int, step: int, option: int, reward: float, streams: Streams, stream: int
) -> None:
    verdict = 1.0 if reward >= state.estimates.means[row, option] else 0.0
    rules.learn(state.scheme, row, step, option, verdict, streams, stream)
    record(state.estimates, row, option, reward)


@dataclass(eq=False, kw_only=True)
class RunningMean(Automaton):
    """Reward `scheme` when a reward reaches that option's own mean so far (Shapiro and Narendra).

    This favours the option that most often beats its own mean, which can be the worse one. It is
    here to show that; to learn from rewards between 0 and 1, give them to the scheme itself.
    """

    kind = "running_mean"
    scheme: Automaton = member("reward_inaction")

    def start(self, rows: int, options: int) -> Comparing:
        return Comparing(self.scheme.start(rows, options), no_estimates(rows, options))

    def chances(self, state: Comparing, step: int) -> Floats:
        return self.scheme.chances(state.scheme, step)
