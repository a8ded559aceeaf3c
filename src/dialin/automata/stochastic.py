"""Variable-structure automata, whose whole state is the probability of each option."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dialin.automata.automaton import Automaton, setting
from dialin.automata.checking import count
from dialin.automata.rules import binary, choose, draw, learn
from dialin.compiled import inline_rule
from dialin.errors import refusal
from dialin.ground.arrays import Floats
from dialin.randomness import Streams
from dialin.validate import between, fraction, positive

NEGLIGIBLE = 1e-200


class Linear(NamedTuple):
    probabilities: Floats  # (rows, options)
    reward_rate: float
    penalty_rate: float
    graded: bool  # whether a reward between 0 and 1 is used as it is


class Nonlinear(NamedTuple):
    probabilities: Floats  # (rows, 2)
    reward_rate: float
    penalty_rate: float
    power: float


class Stepped(NamedTuple):
    probabilities: Floats  # (rows, options), all multiples of `notch`
    notch: float


@choose.register(Linear)
@choose.register(Nonlinear)
@choose.register(Stepped)
def choose_by_chance(state: Any, row: int, step: int, streams: Streams, stream: int) -> int:
    return draw(state.probabilities, row, streams, stream)


@inline_rule
def shift(probabilities: Floats, row: int, option: int, toward: float, away: float) -> None:
    """Move a share `toward` of all probability to an option, and a share `away` to the others."""
    options = probabilities.shape[1]
    spread = away / (options - 1)
    for other in range(options):
        moved = probabilities[row, other] * (1 - toward - away) + spread
        # Left to decay, a probability turns subnormal, and arithmetic on those is very slow.
        probabilities[row, other] = moved if moved > NEGLIGIBLE else 0.0
    probabilities[row, option] = max(probabilities[row, option] + toward - spread, 0.0)


@inline_rule
def shift_by_notch(probabilities: Floats, row: int, option: int, notch: float) -> None:
    """Move one notch to an option from each other option that has any left."""
    others = 0.0
    for other in range(probabilities.shape[1]):
        left = probabilities[row, other] - notch
        probabilities[row, other] = left if other != option and left > notch / 2 else 0.0
        others += probabilities[row, other]
    probabilities[row, option] = 1 - others


@learn.register(Linear)
def _learn_linear(
    state: Linear, row: int, step: int, option: int, reward: float, streams: Streams, stream: int
) -> None:
    if not state.graded:
        reward = binary(reward, streams, stream)
    toward, away = state.reward_rate * reward, state.penalty_rate * (1 - reward)
    shift(state.probabilities, row, option, toward, away)


@learn.register(Nonlinear)
def _learn_nonlinear(
    state: Nonlinear, row: int, step: int, option: int, reward: float, streams: Streams, stream: int
) -> None:
    rate = state.reward_rate if binary(reward, streams, stream) else -state.penalty_rate
    chance = state.probabilities[row, option]
    chance += rate * (chance * (1 - chance)) ** state.power * (1 - chance)
    state.probabilities[row, option] = chance
    state.probabilities[row, 1 - option] = 1 - chance


@learn.register(Stepped)
def _learn_stepped(
    state: Stepped, row: int, step: int, option: int, reward: float, streams: Streams, stream: int
) -> None:
    if binary(reward, streams, stream):
        shift_by_notch(state.probabilities, row, option, state.notch)


def even_chances(rows: int, options: int) -> Floats:
    return np.full((rows, options), 1 / options)


class Stochastic(Automaton):
    """An automaton that draws from the `probabilities` in its state."""

    def chances(self, state: Any, step: int) -> Floats:
        return np.array(state.probabilities)


@dataclass(eq=False, kw_only=True)
class RewardInaction(Stochastic):
    """L_R-I: move probability toward a rewarded option; a penalty changes nothing.

    On a reward, p <- p + rate * (e_option - p): eq. (12) of Narendra and Viswanathan (1972), with
    rate = beta. Like every binary scheme here, it takes a reward g between 0 and 1 as 1 with
    probability g, and else as 0 (Witten, 1972).
    """

    kind = "reward_inaction"
    rate: float = setting(0.01, fraction)

    def start(self, rows: int, options: int) -> Linear:
        return Linear(even_chances(rows, options), self.rate, 0.0, False)


@dataclass(eq=False, kw_only=True)
class SModelRewardInaction(Stochastic):
    """SL_R-I: reward-inaction whose step is in proportion to the reward.

    p <- p + rate * reward * (e_option - p): eq. (7) of Narendra and Viswanathan (1972), with
    rate = alpha and reward = 1 - y.
    """

    kind = "s_model_reward_inaction"
    rate: float = setting(0.01, fraction)

    def start(self, rows: int, options: int) -> Linear:
        return Linear(even_chances(rows, options), self.rate, 0.0, True)


@dataclass(eq=False, kw_only=True)
class RewardPenalty(Stochastic):
    """L_R-P: as `RewardInaction`, and a penalty moves probability away at the same rate.

    On a penalty, p <- p + rate * ((1 - e_option) / (options - 1) - p). The mean probability of an
    option tends to 1 / its penalty probability, normalised (Narendra and Thathachar, 1989).
    """

    kind = "reward_penalty"
    rate: float = setting(0.01, fraction)

    def start(self, rows: int, options: int) -> Linear:
        return Linear(even_chances(rows, options), self.rate, self.rate, False)


@dataclass(eq=False, kw_only=True)
class RewardEpsilonPenalty(Stochastic):
    """L_R-eP: nearly as selective as `RewardInaction`, but never locked on one option.

    On a penalty, p <- p + epsilon * rate * ((1 - e_option) / (options - 1) - p) (Narendra and
    Thathachar, 1989).
    """

    kind = "reward_epsilon_penalty"
    rate: float = setting(0.01, fraction)
    epsilon: float = setting(0.05, fraction)

    def start(self, rows: int, options: int) -> Linear:
        return Linear(even_chances(rows, options), self.rate, self.epsilon * self.rate, False)


@dataclass(eq=False, kw_only=True)
class NonlinearRewardPenalty(Stochastic):
    """N_R-P, for two options: eq. (10) of Narendra and Viswanathan (1972).

    The option played moves by p <- p + rate * p^power * (1 - p)^(power + 1), where rate is
    reward_rate (beta_1) on a reward and -penalty_rate (beta_2) on a penalty. The limits of
    eq. (11) keep p between 0 and 1.
    """

    kind = "nonlinear_reward_penalty"
    reward_rate: float = setting(0.3, positive)
    penalty_rate: float = setting(0.2, positive)
    power: float = setting(2.0, lambda name, value: between(name, value, 2, 50))

    def start(self, rows: int, options: int) -> Nonlinear:
        if options != 2:
            raise refusal(f"the number of choices for {self.kind}", options, "2")
        power = self.power
        largest = (
            (2 * power) ** (2 * power) / (power + 1) ** (power + 1) / (power - 1) ** (power - 1)
        )
        for name, limit in (("reward_rate", 4**power), ("penalty_rate", largest)):
            if getattr(self, name) >= limit:
                raise refusal(name, getattr(self, name), f"below {limit:g} at power {power:g}")
        return Nonlinear(even_chances(rows, 2), self.reward_rate, self.penalty_rate, power)


@dataclass(eq=False, kw_only=True)
class DiscretisedRewardInaction(Stochastic):
    """DL_R-I: reward-inaction in equal notches, which reaches certainty in finite time.

    On a reward, every other option's p <- max(p - 1 / (options * resolution), 0), and the option
    played takes the rest (Thathachar and Oommen, 1979).
    """

    kind = "discretised_reward_inaction"
    resolution: int = setting(100, count)

    def start(self, rows: int, options: int) -> Stepped:
        return Stepped(even_chances(rows, options), 1 / (options * self.resolution))
