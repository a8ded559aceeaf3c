"""The running mean reward of each option, which several schemes keep."""

from typing import NamedTuple

import numpy as np

from dialin.compiled import inline_rule
from dialin.ground.arrays import Floats


class Estimates(NamedTuple):
    tries: Floats  # (rows, options)
    means: Floats


def no_estimates(rows: int, options: int) -> Estimates:
    return Estimates(np.zeros((rows, options)), np.zeros((rows, options)))


@inline_rule
def record(estimates: Estimates, row: int, option: int, reward: float) -> None:
    estimates.tries[row, option] += 1
    surprise = reward - estimates.means[row, option]
    estimates.means[row, option] += surprise / estimates.tries[row, option]
