"""What policy iteration does between two backups."""

import math

import numpy as np

from dialin.ground.arrays import Floats
from dialin.mdp.bellman import sweep_both_ways
from dialin.mdp.chain import Chain, centre, relax
from dialin.mdp.evaluation import accumulate
from dialin.mdp.process import Process
from dialin.mdp.stopping import ROUNDING

# The modified method evaluates a policy until the change has shrunk to this share.
_PARTIAL = 0.03
# Its tolerance also shrinks each round, so at worst it becomes policy iteration, which ends.
_TIGHTENING = 0.9
# A chain with fewer entries is evaluated in full, which costs less than one more round in Python.
_SMALL = 20_000


class PolicyEvaluation:
    """Jump from the values of a backup to those of its policy, whose chain it keeps current."""

    def __init__(self, process: Process, chain: Chain, error: float, *, partial: bool) -> None:
        self._process, self._chain = process, chain
        self._finest = error * (1 - process.discount) / 4
        self._tolerance = math.inf if partial and len(chain.rows.chances) > _SMALL else 0.0
        self._changes = np.empty(len(chain.policy))

    def __call__(self, values: Floats, change: float) -> Floats:
        self._tolerance = min(_TIGHTENING * self._tolerance, _PARTIAL * change)
        tolerance = max(self._tolerance, self._finest, ROUNDING * change)
        if not relax(self._chain, values, self._changes, tolerance):
            gain = float(self._changes.mean())
            values += accumulate(self._chain.rows, self._changes - gain, tolerance)
            if len(self._process.rows.successors):
                sweep_both_ways(self._process, values, gain)
            centre(values)
        return values
