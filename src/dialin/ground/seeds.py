"""Seeds as users give them, or leave them out."""

import secrets

from dialin.validate import whole

_FIRST_DRAWN = 2**52


def resolve_seed(seed: int | None) -> int:
    """Check a seed, or draw one that any JSON reader keeps exactly."""
    return _FIRST_DRAWN + secrets.randbits(52) if seed is None else whole("seed", seed)


def was_drawn(seed: int) -> bool:
    """Whether a seed came from `resolve_seed`, not from the user."""
    return _FIRST_DRAWN <= seed < 2 * _FIRST_DRAWN
