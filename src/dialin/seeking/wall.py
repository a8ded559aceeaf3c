"""Where tries start to time out or crash."""

import numpy as np

from dialin.ground.arrays import Floats

_STRAY_FAILURE = 0.02
_STRAY_SUCCESS = 0.02
_NO_WALL = 0.5


def sample_wall(depths: list[float], failed: list[bool], size: int) -> Floats:
    """Return `size` evenly spread quantiles of the wall's depth; above 1 means that there is none.

    Depth is position measured toward the far end. Tries fail beyond the wall and succeed before
    it, bar a few strays, so the posterior is uniform between neighbouring tries.
    """
    order = np.argsort(depths)
    edges = np.concatenate([[-0.05], np.array(depths)[order], [1 + _NO_WALL]])
    passing = np.where(np.array(failed)[order], np.log(_STRAY_FAILURE), -np.log(_STRAY_SUCCESS))
    scores = np.concatenate([[0], passing.cumsum()])
    mass = np.concatenate([[0], (np.exp(scores - scores.max()) * np.diff(edges)).cumsum()])
    return np.asarray(np.interp((np.arange(size) + 0.5) / size * mass[-1], mass, edges))
