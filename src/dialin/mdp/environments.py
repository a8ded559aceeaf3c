"""Read the transition table that Gymnasium's tabular environments carry."""

from typing import Any

import numpy as np

from dialin.errors import refusal
from dialin.ground.arrays import Floats


def from_gymnasium(environment: Any) -> tuple[Any, Floats]:
    """Return the `transitions` and `rewards` of an environment such as FrozenLake or Taxi.

    States keep their numbers. One more is added at the end, which every step that terminates
    leads to and which pays nothing: the table itself may go on paying after an episode is over.
    """
    from scipy import sparse

    inner = getattr(environment, "unwrapped", None)
    if inner is None or not hasattr(inner, "P"):
        raise refusal("environment", environment, "a Gymnasium environment with a table `P`")
    over, actions = int(inner.observation_space.n), int(inner.action_space.n)
    steps = [
        (state * actions + action, over if terminated else successor, chance, reward)
        for state in range(over)
        for action in range(actions)
        for chance, successor, reward, terminated in inner.P[state][action]
    ]
    steps += [(over * actions + action, over, 1.0, 0.0) for action in range(actions)]
    rows, successors, chances, payments = map(np.array, zip(*steps, strict=True))
    shape = ((over + 1) * actions, over + 1)
    rewards = np.bincount(rows, chances * payments).astype(float).reshape(over + 1, actions)
    return sparse.csr_array((chances, (rows, successors)), shape), rewards
