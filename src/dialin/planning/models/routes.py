"""One action of an `ErrorModel` as a product along the error axis, and a shift of the setting."""

import numpy as np

from dialin.ground.arrays import Floats, Ints


class Route:
    """`targets` has each setting's next one or -1. `effects` is on (condition, setting, f, f')."""

    def __init__(self, targets: Ints, effects: Floats) -> None:
        allowed, self._barred = np.flatnonzero(targets >= 0), _span(np.flatnonzero(targets < 0))
        self._starts, self._ends = _span(allowed), _span(targets[allowed])
        self._effects = effects if effects.shape[1] == 1 else effects[:, self._starts]
        self._shared = effects.shape[1] == 1 and isinstance(self._starts, slice)
        self._changes_nothing = bool((np.diagonal(self._effects, 0, 2, 3) == 1).all())

    def expect(self, values: Floats, means: Floats) -> None:
        """Write the mean of `values` after the action, or 0 where it is not allowed."""
        later, means[..., self._barred] = values[..., self._ends], 0
        if self._changes_nothing:
            means[..., self._starts] = later
        elif self._shared:
            np.matmul(self._effects[:, 0], later, out=means[..., self._starts])
        else:
            means[..., self._starts] = _transform(self._effects, later)

    def carry(self, chances: Floats, landed: Floats) -> None:
        """Add to `landed` where the action takes `chances`."""
        moved = _transform(self._effects.swapaxes(-1, -2), chances[..., self._starts])
        if isinstance(self._ends, slice):
            landed[..., self._ends] += moved
        else:
            np.add.at(landed.T, self._ends, moved.T)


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
