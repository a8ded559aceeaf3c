"""The two-level system of Narendra and Viswanathan (1972), and their design for a known period."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dialin.automata import rules
from dialin.automata.automaton import Automaton, setting
from dialin.automata.duty import choose_on_duty, learn_on_duty, on_duty, take_mean
from dialin.automata.environments import Periodic
from dialin.automata.members import System, member, period_count, start_phases
from dialin.compiled import inline_rule
from dialin.contract import Plain
from dialin.errors import refusal
from dialin.ground.arrays import Floats, Ints
from dialin.randomness import Streams
from dialin.validate import flag, one_of


class Levels(NamedTuple):
    upper: Any  # one automaton a row, over `periods`
    lower: Any  # one a row and phase
    periods: Ints  # the candidates, rising
    cycle: Ints  # (rows, 3): the CANDIDATE drawn, the END step, and the CYCLES finished
    takings: Floats  # (rows, 2): the sum and count of this cycle's rewards

    def in_range(self) -> bool:
        return bool(self.cycle[:, CANDIDATE].max() < len(self.periods))


CANDIDATE, END, CYCLES = range(3)


class Rota(NamedTuple):
    lower: Any
    period: int


@inline_rule
def _begin_cycle(state: Levels, row: int, step: int, streams: Streams, stream: int) -> None:
    """Reward the last period with its cycle's mean, eq. (6), and draw the next."""
    cycle, mean = state.cycle, take_mean(state.takings, row)
    if not math.isnan(mean):
        rules.learn(state.upper, row, step, cycle[row, CANDIDATE], mean, streams, stream)
        cycle[row, CYCLES] += 1
    cycle[row, CANDIDATE] = rules.choose(state.upper, row, step, streams, stream)
    cycle[row, END] = step + state.periods[cycle[row, CANDIDATE]]


@on_duty.register(Levels)
def _on_duty(state: Levels, row: int, step: int, streams: Streams, stream: int) -> int:
    """The lower automata keep time with the start of the run, not of the cycle: eq. (2)."""
    if step >= state.cycle[row, END]:
        _begin_cycle(state, row, step, streams, stream)
    return int(row * state.periods[-1] + step % state.periods[state.cycle[row, CANDIDATE]])


rules.choose.register(Levels)(choose_on_duty)
rules.learn.register(Levels)(learn_on_duty)


@rules.choose.register(Rota)
def _choose_in_turn(state: Rota, row: int, step: int, streams: Streams, stream: int) -> int:
    acting = row * state.period + step % state.period
    return rules.choose(state.lower, acting, step, streams, stream)


@rules.learn.register(Rota)
def _learn_in_turn(
    state: Rota, row: int, step: int, option: int, reward: float, streams: Streams, stream: int
) -> None:
    acting = row * state.period + step % state.period
    rules.learn(state.lower, acting, step, option, reward, streams, stream)


def candidate_periods(max_period: int, *, pruned: bool) -> list[int]:
    """Return 1 to `max_period`, or when pruned, 1 and the periods that divide no other."""
    return [1, *range(max_period // 2 + 1 if pruned else 2, max_period + 1)]


@dataclass(eq=False, kw_only=True)
class TwoLevel(System):
    """Learn an unknown period of at most `max_period`, and the best option at each phase.

    The upper automaton draws a period L. For L steps, lower automaton number `step mod L` acts and
    learns from its own reward. The upper one then learns from the mean reward of those steps. All
    periods share the same lower automata. The default rates are those of the paper's Problem 1.
    """

    kind = "two_level"
    max_period: int = setting(4, period_count)
    upper: Automaton = member("s_model_reward_inaction", rate=0.02)
    lower: Automaton = member("reward_inaction", rate=0.005)
    pruned: bool = setting(False, flag)

    def start(self, rows: int, options: int) -> Levels:
        periods = np.array(candidate_periods(self.max_period, pruned=self.pruned), np.int64)
        periods.flags.writeable = False
        lower = start_phases(self.lower, rows, self.max_period, options)
        cycle, takings = np.zeros((rows, 3), np.int64), np.zeros((rows, 2))
        return Levels(self.upper.start(rows, len(periods)), lower, periods, cycle, takings)

    def chances(self, state: Levels, step: int) -> Floats:
        """Between cycles this is before the upper automaton learns from the last one."""
        running = np.equal.outer(state.cycle[:, CANDIDATE], np.arange(len(state.periods)))
        weights = np.where(state.cycle[:, [END]] > step, running, self.period_chances(state))
        acting = self.phase_chances(state)[:, step % state.periods]
        return np.asarray(np.einsum("rp,rpo->ro", weights, acting))

    def period_chances(self, state: Levels) -> Floats:
        """Return q: (rows, candidates)."""
        return self.upper.chances(state.upper, 0)

    def phase_chances(self, state: Levels) -> Floats:
        """Return p: (rows, max_period, options)."""
        return self.lower.chances(state.lower, 0).reshape(len(state.cycle), self.max_period, -1)

    def period_probabilities(self) -> dict[int, float]:
        chances = self.period_chances(self._state)[0].tolist()
        return dict(zip(self._state.periods.tolist(), chances, strict=True))

    def cycle_penalty(self, environment: Periodic, period: int | None = None) -> float:
        """Return M_1: the expected penalty of a cycle that starts now, with all learning frozen.

        With no `period`, it is the mean over the upper automaton's draw.
        """
        if environment.options != len(self.names):
            raise refusal("the environment's options", environment.options, str(len(self.names)))
        weights = self.period_probabilities()
        if period is not None:
            weights = {one_of("period", period, weights): 1.0}
        chances = self.phase_chances(self._state)[0]

        def penalty(length: int) -> float:
            steps = self.steps + np.arange(int(length))
            met = chances[steps % len(steps)] * environment.penalties_at(steps)
            return float(met.sum(axis=1).mean())

        return sum(weight * penalty(length) for length, weight in weights.items())

    def summary(self) -> Plain:
        period, probability = max(self.period_probabilities().items(), key=lambda item: item[1])
        best = self.phase_chances(self._state)[0, :period].argmax(axis=1)
        found = {"period": period, "period_probability": probability}
        return super().summary() | found | {"schedule": [self.names[index] for index in best]}


@dataclass(eq=False, kw_only=True)
class KnownPeriod(System):
    """One automaton for each phase of a known `period`, so that each meets a stationary world."""

    kind = "known_period"
    period: int = setting(2, period_count)
    lower: Automaton = member("reward_inaction")

    def start(self, rows: int, options: int) -> Rota:
        return Rota(start_phases(self.lower, rows, self.period, options), self.period)

    def chances(self, state: Rota, step: int) -> Floats:
        return self.lower.chances(state.lower, step)[step % self.period :: self.period]
