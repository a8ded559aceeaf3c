"""The chooser's randomness."""

import numpy as np

_BLOCK = 1024


class Draws:
    """Uniform numbers from a seed, whose whole state is how many were drawn."""

    def __init__(self, seed: int, drawn: int = 0) -> None:
        self._seed, self._end = seed, drawn
        self.ready: list[float] = []
        """The next numbers, to be popped."""

    @property
    def drawn(self) -> int:
        return self._end - len(self.ready)

    def refill(self) -> list[float]:
        block, used = divmod(self._end, _BLOCK)
        stream = np.random.SeedSequence(self._seed, spawn_key=(0xC4005E, block))
        self.ready[:] = np.random.default_rng(stream).random(_BLOCK)[used:][::-1].tolist()
        self._end += _BLOCK - used
        return self.ready
