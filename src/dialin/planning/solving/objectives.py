"""What a plan is best at, and how it chooses among equals."""

import math
from dataclasses import dataclass

import numpy as np

from dialin.ground.arrays import Bools, Floats, Ints
from dialin.planning.models.base import Model
from dialin.planning.models.limits import MAX_TRIES
from dialin.validate import fraction, one_of, positive, whole

TIE = 1e-12
"""Relative differences this small are a tie: a chance is a sum of hundreds of rounded terms."""

_IMPATIENCE = 1e-6


@dataclass(frozen=True)
class Goal:
    """The arguments of `plan`, other than the model."""

    tries: int = 5
    objective: str = "chance"
    discount: float = 0.95
    accuracy: float = 1e-6
    memory: str | int = "possible"

    def __post_init__(self) -> None:
        checked = {
            "tries": whole("tries", self.tries, 1, MAX_TRIES),
            "objective": one_of("objective", self.objective, ("chance", "discounted")),
            "discount": fraction("discount", self.discount),
            "accuracy": positive("accuracy", self.accuracy),
            "memory": one_of("memory", self.memory, ("possible", "tried"))
            if isinstance(self.memory, str)
            else whole("memory", self.memory, limit=MAX_TRIES),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    def miss_reward(self, tries_left: int) -> float:
        """Return the paper's reward for being outside the band; with no try left it is 0."""
        return paper_reward(self.tries + 1 - tries_left) if tries_left else 0.0


def paper_reward(count: int) -> float:
    """Return exp(-q), the reward outside the band in eq. (12) of Nasir and Baig (2020)."""
    return math.exp(-count)


def impatience(model: Model) -> float:
    """Return a trifle to charge for each try, so that among equal costs the sooner hit wins."""
    costs = model.costs
    cheapest = costs[costs > 0].min(initial=np.inf)
    return float(_IMPATIENCE * cheapest) if cheapest < np.inf else 1.0


def first_best(values: Floats) -> Ints:
    """Return the first of the best actions, which is the smallest move. Actions are on axis 0."""
    best = values.max(axis=0)
    return first_marked(values >= best - TIE * np.abs(best))


def likeliest(chances: Floats) -> Bools:
    """Mark the actions with the best chance."""
    return np.asarray(chances >= chances.max(axis=0) * (1 - TIE))


def cheapest(among: Bools, efforts: Floats) -> Ints:
    """Return the action of least effort among those marked."""
    least = efforts.min(axis=0, where=among, initial=np.inf)
    return first_marked(among & (efforts <= least + TIE * np.abs(least)))


def first_marked(marked: Bools) -> Ints:
    """`argmax` along the first axis, which NumPy would transpose to find."""
    count = len(marked)
    countdown = np.arange(count, 0, -1, dtype=np.min_scalar_type(count))
    highest = (marked * countdown.reshape(-1, *[1] * (marked.ndim - 1))).max(axis=0)
    return np.asarray(count - highest, np.int64)
