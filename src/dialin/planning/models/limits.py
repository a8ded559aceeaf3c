"""Refuse a model that cannot be planned, before any of it is built."""

from dialin.errors import LimitError
from dialin.mdp.memory import require_memory

MAX_POINTS = 100_000
MAX_TRIES = 1000
MAX_OPERATIONS = 10**13
_ADVICE = "use coarser grids, fewer moves or fewer tries"


def require_room(what: str, numbers: float, operations: float = 0) -> None:
    """Stop if `what` holds more 8-byte numbers than memory has room for, or would take hours."""
    require_memory(what, numbers, _ADVICE)
    if operations > MAX_OPERATIONS:
        raise LimitError(
            f"{what} needs {operations:.1e} operations and the limit is {MAX_OPERATIONS:.0e}; "
            + _ADVICE
        )
