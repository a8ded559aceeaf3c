"""The peaked effect of a move: eq. (16) of Nasir and Baig (2020), with any power."""

from typing import Any

import numpy as np

from dialin.contract import Plain
from dialin.ground.arrays import Floats, Ints
from dialin.planning.models.functions import tabulate
from dialin.planning.models.grids import nearest
from dialin.validate import whole

PAPER_SHIFT = "where(abs(move) < 0.5, 0, sign(move) * floor(abs(move) + 1))"
MAX_POWER = 20


class Peaked:
    """A rise never lowers the error, a cut never raises it, and holding leaves it as it is.

    Of the r errors that can follow, one that lies d steps from the peak has the weight
    (r - d) ** power. The peak is at error + shift, or at the error itself if that is off the
    grid. `shift` is a function or formula of `move`.
    """

    def __init__(self, power: int = 1, shift: Any = PAPER_SHIFT) -> None:
        self.power = whole("power", power, limit=MAX_POWER)
        self.shift = shift

    def tabulate(self, errors: Floats, sizes: Floats) -> Floats:
        """Return the chances on the axes (..., error, next error), for moves of these sizes."""
        moves = sizes.ravel()
        shifts = np.broadcast_to(tabulate("shift", self.shift, {"move": moves}), moves.shape)
        sums = np.append(0, np.cumsum(np.arange(1.0, errors.size + 1) ** self.power))
        effects = np.empty((moves.size, errors.size, errors.size))
        made: dict[bytes, Floats] = {}  # On an even grid, a cut is the mirror image of a rise.
        for effect, move, shift in zip(effects, moves, shifts, strict=True):
            if not move:
                effect[:] = np.eye(errors.size)
                continue
            way = 1 if move > 0 else -1
            peaks, rise = _peaks(way * errors[::way], way * shift), effect[::way, ::way]
            earlier = made.setdefault(peaks.tobytes(), rise)
            rise[:] = self._rise(peaks, sums) if earlier is rise else earlier
        return effects.reshape(*sizes.shape, errors.size, errors.size)

    def _rise(self, peaks: Ints, sums: Floats) -> Floats:
        here = np.arange(peaks.size)
        reach, position = peaks.size - here, peaks - here + 1
        total = sums[reach] - sums[reach - position] + sums[reach - 1] - sums[position - 1]
        distances = np.abs(here.astype(float) - peaks[:, None].astype(float))
        heights = (reach[:, None].astype(float) - distances) ** self.power
        return np.asarray(np.triu(heights / total[:, None]))

    def describe(self) -> Plain | None:
        """Return this effect as in a problem file, which cannot hold a Python function."""
        if callable(self.shift):
            return None
        return {"peaked": {"power": self.power, "shift": self.shift}}


def _peaks(errors: Floats, shift: float) -> Ints:
    wanted = errors + max(shift, 0)
    half_step = np.diff(errors[-2:]).sum() / 2
    wanted = np.where(wanted > errors[-1] + half_step, errors, wanted)
    return nearest(errors, wanted)
