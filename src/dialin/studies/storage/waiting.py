"""One limit on all that a call waits for: threads, connections and other processes."""

import math
import threading
import time
from collections.abc import Iterator
from contextvars import ContextVar

from dialin.studies.errors import StoreError

WAIT_SECONDS = 60.0

_LIMITS: ContextVar[tuple[float, float]] = ContextVar("limits", default=(math.inf, math.inf))
"""A deadline, and the longest that any one wait may take."""


class Patience:
    """Gives up waiting after so long in all, or sooner if an enclosing block says so."""

    def __init__(self, seconds: float = math.inf) -> None:
        self._seconds = min(seconds, seconds_left())

    def __enter__(self) -> None:
        self._token = _LIMITS.set((time.monotonic() + self._seconds, math.inf))

    def __exit__(self, *_: object) -> None:
        _LIMITS.reset(self._token)


def stop_clock() -> None:
    """Within `Patience`: what a learner or a batch takes from here on is not spent waiting."""
    _LIMITS.set((math.inf, seconds_left()))


def seconds_left() -> float:
    deadline, longest = _LIMITS.get()
    return max(0.0, min(WAIT_SECONDS, longest, deadline - time.monotonic()))


def retries(label: str) -> Iterator[None]:
    """Pace further tries for a lock that cannot be waited for, and raise when time is up."""
    deadline = time.monotonic() + seconds_left()
    while time.monotonic() < deadline:
        time.sleep(0.001)
        yield
    raise too_busy(label)


def acquire(lock: "threading.RLock", label: str) -> None:
    if not (lock.acquire(blocking=False) or lock.acquire(timeout=seconds_left())):
        raise too_busy(label)


def too_busy(label: str) -> StoreError:
    return StoreError(f"{label}: gave up waiting for another writer")
