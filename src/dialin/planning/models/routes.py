"""One action of an `ErrorModel` as a product along the error axis, and a shift of the setting."""

import math

import numpy as np

from dialin.ground.arrays import Floats, Ints

_BLOCK_ROWS = 40


class Route:
    """`targets` has each setting's next one or -1. `effects` is on (condition, setting, f, f')."""

    def __init__(self, targets: Ints, effects: Floats) -> None:
        allowed, self._barred = np.flatnonzero(targets >= 0), _span(np.flatnonzero(targets < 0))
        self._starts, self._ends = _span(allowed), _span(targets[allowed])
        self._effects = effects if effects.shape[1] == 1 else effects[:, self._starts]
        self._shared = effects.shape[1] == 1 and isinstance(self._starts, slice)
        self._changes_nothing = bool((np.diagonal(self._effects, 0, 2, 3) == 1).all())
        self._blocks = _nonzero_blocks(effects[:, 0]) if self._shared else []

    def expect(self, values: Floats, means: Floats) -> None:
        """Write the mean of `values` after the action, or 0 where it is not allowed."""
        later, means[..., self._barred] = values[..., self._ends], 0
        if self._changes_nothing:
            means[..., self._starts] = later
        elif self._shared:
            for rows, columns, block in self._blocks:
                np.matmul(block, later[..., columns, :], out=means[..., rows, self._starts])
        else:
            means[..., self._starts] = _transform(self._effects, later)

    def carry(self, chances: Floats, landed: Floats) -> None:
        """Add to `landed` where the action takes `chances`."""
        moved = _transform(self._effects.swapaxes(-1, -2), chances[..., self._starts])
        if isinstance(self._ends, slice):
            landed[..., self._ends] += moved
        else:
            np.add.at(landed.T, self._ends, moved.T)


def _nonzero_blocks(effects: Floats) -> list[tuple[slice, slice, Floats]]:
    """Cut rows into blocks, without their outer zeros: most moves push the error only one way."""
    blocks, count = [], effects.shape[1]
    height = math.ceil(count / min(math.ceil(count / _BLOCK_ROWS), 4))
    for first in range(0, count, height):
        rows = slice(first, first + height)
        used = np.asarray(effects[:, rows].any(axis=(0, 1)))
        columns = slice(used.argmax(), count - used[::-1].argmax())
        blocks.append((rows, columns, effects[:, rows, columns]))
    return blocks


def _span(indices: Ints) -> Ints | slice:
    """Use a slice where one will do, since it copies nothing."""
    if indices.size and (indices[1:] - indices[:-1] == 1).all():
        return slice(indices[0], indices[-1] + 1)
    return indices


def _transform(effects: Floats, values: Floats) -> Floats:
    """Multiply along the error axis: by one matrix for all settings, or by one for each."""
    if effects.shape[1] == 1:
        return effects[:, 0] @ values
    return (effects @ values.swapaxes(-1, -2)[..., None])[..., 0].swapaxes(-1, -2)
