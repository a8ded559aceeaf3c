"""One limit on all that a call waits for: threads, connections and other processes."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from dialin.studies.errors import StoreError

WAIT_SECONDS = 60.0

_LIMITS: ContextVar[tuple[float, float]] = ContextVar("limits", default=(math.inf, math.inf))
"""A deadline, and the longest that any one wait may take."""


@contextmanager
def patience(seconds: float = math.inf) -> Iterator[None]:
    """Give up waiting after so long in all, or sooner if an enclosing block says so."""
    token = _LIMITS.set((time.monotonic() + min(seconds, seconds_left()), math.inf))
    try:
        yield
    finally:
        _LIMITS.reset(token)


@contextmanager
def working() -> Iterator[None]:
    """Within `patience`, stop the clock: what a learner or a batch takes is not spent waiting."""
    _LIMITS.set((math.inf, left := seconds_left()))
    try:
        yield
    finally:
        _LIMITS.set((time.monotonic() + left, math.inf))


def seconds_left() -> float:
    deadline, longest = _LIMITS.get()
    return max(0.0, min(WAIT_SECONDS, longest, deadline - time.monotonic()))


def attempts(label: str) -> Iterator[None]:
    """Pace the tries for a lock that cannot be waited for, and raise when time is up."""
    deadline = time.monotonic() + seconds_left()
    yield
    while time.monotonic() < deadline:
        time.sleep(0.001)
        yield
    raise too_busy(label)


@contextmanager
def holding(lock: "threading.RLock", label: str) -> Iterator[None]:
    if not (lock.acquire(blocking=False) or lock.acquire(timeout=seconds_left())):
        raise too_busy(label)
    try:
        yield
    finally:
        lock.release()


def too_busy(label: str) -> StoreError:
    return StoreError(f"{label}: gave up waiting for another writer")
