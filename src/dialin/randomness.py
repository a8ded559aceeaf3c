"""Random numbers whose whole state is one integer in an array, saved with the learner's state.

The generator is SplitMix64 (Steele, Lea and Flood, 2014). `streams[row]` is one stream, so that
each replication draws the same numbers on any thread.
"""

import math
import zlib

import numpy as np
from numpy.typing import NDArray

from dialin.compiled import rule
from dialin.ground.seeds import resolve_seed as resolve_seed

Streams = NDArray[np.uint64]


def make_streams(seed: int, purpose: str, rows: int = 1) -> Streams:
    """Return streams independent of those for other purposes. Row r does not depend on `rows`."""
    sequence = np.random.SeedSequence(seed, spawn_key=(zlib.crc32(purpose.encode()),))
    return sequence.generate_state(rows, np.uint64).astype(np.uint64)


@rule
def uniform(streams: Streams, row: int) -> float:
    """Draw from [0, 1)."""
    streams[row] += np.uint64(0x9E3779B97F4A7C15)
    bits = streams[row]
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(11))) * 2.0**-53


@rule
def normal(streams: Streams, row: int) -> float:
    """Draw from the standard normal distribution, by Marsaglia's polar method."""
    while True:
        x, y = 2 * uniform(streams, row) - 1, 2 * uniform(streams, row) - 1
        square = x * x + y * y
        if 0 < square < 1:
            return x * math.sqrt(-2 * math.log(square) / square)
