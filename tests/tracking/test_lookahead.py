import itertools

import numpy as np
import pytest
from scipy import stats

from dialin.ground.knob import Knob
from dialin.ground.scales import Scale
from dialin.tracking.lookahead import Aims, best_move
from dialin.tracking.moves import Moves


@pytest.mark.parametrize("seed", range(6))
def test_the_first_move_is_that_of_the_best_path_by_brute_force(seed, salt):
    ideals = np.append(np.random.default_rng([salt, seed]).uniform(-4, 4, 5), [0.0] * 4)
    aims = Aims(list(ideals), [0.8] * 9, 0.5)
    moves = np.array(list(itertools.product((-1, 0, 1), repeat=9)))
    offsets, error = moves.cumsum(axis=1) - ideals, stats.t(4, scale=0.5)
    worth = (error.cdf(offsets + 0.8) - error.cdf(offsets - 0.8) - 0.05 * abs(moves)).sum(axis=1)
    worth -= 1.05 * np.maximum(abs(offsets[:, -1]) - 0.8, 0)  # The way still left to the band.
    move = best_move(Moves(Knob(-9, 9, integer=True), 1, 1, 0.05), Scale(), aims, np.ones(9), 0)
    assert worth[moves[:, 0] == move].max() == pytest.approx(worth.max())
