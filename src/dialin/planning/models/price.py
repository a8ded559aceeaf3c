"""The price example of Nasir and Baig (2020), eqs. (14) to (16)."""

from dialin.planning.models.error import ErrorModel
from dialin.planning.models.grids import grid
from dialin.planning.models.limits import MAX_POINTS
from dialin.planning.models.peaked import Peaked
from dialin.validate import whole

START = {"error": -5, "setting": 3.0}
_RISES = (0.1, 0.5, 1, 2, 3, 4)


def price_example(*, errors: int = 21, settings: int = 41, move_cost: float = 0.01) -> ErrorModel:
    """Set a price so that production and demand differ by at most 1.

    The error (f) is production less demand, in whole units around 0; the price (u) runs from 1 in
    steps of 0.1. The defaults give the paper's grids. It gives no move cost.
    """
    below = whole("errors", errors, 3, MAX_POINTS) // 2
    steps = whole("settings", settings, 2, MAX_POINTS) - 1
    return ErrorModel(
        errors=grid(-below, errors - 1 - below, 1),
        effect=Peaked(),
        settings=grid(1, 1 + steps / 10, 0.1),
        moves=[sign * rise for rise in _RISES for sign in (1, -1)],
        move_cost=move_cost,
        tolerance=1,
    )
