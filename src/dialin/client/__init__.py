"""Decide locally from a served chooser's probabilities, and post the rewards as counts.

It needs only the standard library, and no call waits for the network.
"""

import logging
import os
import random
import secrets
import threading
import time
import weakref
from bisect import bisect
from collections.abc import Iterable, Sequence
from datetime import datetime
from itertools import islice
from typing import Any, NamedTuple, Self

from dialin.client.servers import RefusedError, Servers
from dialin.client.table import Context, Option, Table, segment_of
from dialin.errors import DialinError, refusal
from dialin.validate import between, k_of_n, positive, whole

MAX_PENDING = 100_000
"""The sums that are kept while no server answers: one for each option, segment and period."""

_COUNTS_A_POST = 500
_RETRY_SECONDS = 20 * 3_600  # The server forgets a key after a day.
_MAX_REWARD = 1e40

_log = logging.getLogger(__name__)


class _Post(NamedTuple):
    sequence: int
    counts: list[dict[str, Any]]
    made: float


class Client:
    """Asks and tells a chooser on a server, at the speed of a local call.

    A thread fetches probabilities and posts counts. Share one client between threads; it also
    works on in a forked child. While no server answers it keeps deciding, and keeps the counts.

    Args:
        url: The server's address, with any path prefix. Of several, the next takes over.
        study: The name of a chooser that follows the wall clock.
        options: What to pick from evenly until a server first answers. With these the client
            starts at once; without them it waits for a server, and raises if none answers.
        token: The server's token, if it has one.
        post_every: Seconds between posts of counts.
        refresh_every: Seconds between fetches of probabilities.
        step: Seconds in a period, within which probabilities stay the same and counts are added.
    """

    def __init__(
        self,
        url: str | Sequence[str],
        study: str,
        options: Iterable[Option] = (),
        *,
        token: str | None = None,
        post_every: float = 10,
        refresh_every: float = 60,
        step: int = 3_600,
    ) -> None:
        self._servers = Servers([url] if isinstance(url, str) else url, study, token)
        self._post_every = positive("post_every", post_every)
        self._refresh_every = positive("refresh_every", refresh_every)
        self._step = whole("step", step, least=1, limit=86_400)
        self.last_error: str | None = None
        """Why the latest exchange failed, or None if it went well."""
        self.lost = 0
        """How many rewards were refused by the server, or dropped in too long an outage."""
        self._unconfirmed: _Post | None
        self._start_afresh()
        self._fetched = -float("inf")
        if isinstance(options, str):
            raise refusal("options", options, "a list of options")
        if options := list(options):
            self._table = Table.even(options)
        elif not self.refresh():
            raise DialinError(f"{self.last_error}; give options to start without a server")
        _CLIENTS.add(self)
        self._ensure_thread()

    @property
    def expires(self) -> float:
        """When the probabilities run out, in seconds since 1970. After that their mean serves."""
        return self._table.start + self._table.step * self._table.periods

    def ask(
        self, *, context: Context | None = None, available: Iterable[Option] | None = None
    ) -> Option:
        """Draw an option for this moment and segment, from those `available`."""
        if self._thread is None:
            self._ensure_thread()
        table = self._table
        if available is not None:
            chances = table.chances(context, available)
            return self._random.choices(list(chances), list(chances.values()))[0]
        sums = table.row(context)
        return table.options[bisect(sums, self._random.random() * sums[-1])]

    def probabilities(
        self, *, context: Context | None = None, available: Iterable[Option] | None = None
    ) -> dict[Option, float]:
        """Return the probability that `ask` would now choose each option."""
        return self._table.chances(context, available)

    def tell(
        self,
        option: Option,
        reward: float | tuple[int, int],
        *,
        at: float | datetime | None = None,
        context: Context | None = None,
    ) -> None:
        """Count one decision's reward, or k successes of n. `at` is when it was made."""
        if self._thread is None:
            self._ensure_thread()
        if not isinstance(option, str | int) or isinstance(option, bool):
            raise refusal("option", option, "text or a whole number")
        if isinstance(reward, tuple | list) and len(reward) == 2:
            if tuple(reward) == (0, 0):
                return
            successes, trials = k_of_n("reward", *reward)
            total = squares = float(successes)
            binary = True
        else:
            trials, total = 1, between("reward", reward, -_MAX_REWARD, _MAX_REWARD)
            squares, binary = total * total, total in (0, 1)
        seconds = time.time() if at is None else _seconds(at)
        cell = (seconds // self._step * self._step, option, segment_of(context or {}))
        with self._counting:
            if (sums := self._pending.get(cell)) is None:
                if len(self._pending) >= MAX_PENDING:
                    self.lost += trials
                    return
                sums = self._pending[cell] = [0, 0.0, 0.0, True]
            sums[:] = sums[0] + trials, sums[1] + total, sums[2] + squares, sums[3] and binary
        if self._closed.is_set():  # No thread is left to post it.
            self.flush()

    def refresh(self) -> bool:
        """Fetch the probabilities now, and return whether that worked."""
        hours = min(24, 24 * self._step / 3_600)
        try:
            reply = self._servers.send("GET", f"probabilities?hours={hours}&step={self._step}")
            self._table = Table.from_reply(reply)
        except (DialinError, LookupError, TypeError) as error:
            return self._failed(f"cannot fetch probabilities: {error}")
        self._fetched, self.last_error = time.monotonic(), None
        return True

    def flush(self) -> bool:
        """Post the counts so far, and return whether the server has them all."""
        with self._posting:
            lost = self.lost
            for _ in range(2 + len(self._pending) // _COUNTS_A_POST):
                self._unconfirmed = post = self._unconfirmed or self._next_post()
                if post is None:
                    break
                if not self._deliver(post):
                    return False
                self._unconfirmed = None
            return lost == self.lost

    def close(self) -> None:
        """Stop the thread and post what is left. The end of the program does so too."""
        self._closed.set()
        if self._thread is not None:
            self._thread.join()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start_afresh(self) -> None:
        """A forked child must not repeat its parent's draws, nor post its counts."""
        self._random = random.Random()
        self._counting, self._posting = threading.Lock(), threading.Lock()
        self._closed = threading.Event()
        self._pending: dict[tuple[float, Option, frozenset[tuple[str, str]]], list[Any]] = {}
        self._key, self._posts = secrets.token_hex(16), 0
        self._unconfirmed = None
        self._thread: threading.Thread | None = None

    def _ensure_thread(self) -> None:
        with self._counting:
            if self._thread is None:
                # No daemon: multiprocessing's workers wait for threads, but skip `atexit`.
                self._thread = threading.Thread(target=self._run, name=__name__, daemon=False)
                self._thread.start()

    def _run(self) -> None:
        next_post = time.monotonic() + self._post_every * random.Random().random()
        next_fetch = self._fetched + self._refresh_every
        try:
            while _program_is_running():
                if (now := time.monotonic()) >= next_fetch:
                    next_fetch = now + (self._refresh_every if self.refresh() else self._post_every)
                if now >= next_post:
                    next_post = now + self._post_every
                    self.flush()
                if self._closed.wait(min(0.1, self._post_every)):
                    break
        finally:
            self._closed.set()
            self.flush()

    def _next_post(self) -> _Post | None:
        with self._counting:
            cells = list(islice(self._pending, _COUNTS_A_POST))
            taken = [(cell, self._pending.pop(cell)) for cell in cells]
        counts = [
            {"option": option, "at": at, "context": dict(segment) or None}
            | {"trials": trials, "total": total, "squares": None if binary else squares}
            for (at, option, segment), (trials, total, squares, binary) in taken
        ]
        self._posts += 1
        return _Post(self._posts, counts, time.time()) if counts else None

    def _deliver(self, post: _Post) -> bool:
        """Return whether the post is settled. If not, the same one must be sent again."""
        try:
            if time.time() > post.made + _RETRY_SECONDS:
                raise RefusedError("no server has confirmed them in time")
            body = {"key": self._key, "sequence": post.sequence, "counts": post.counts}
            reply = self._servers.send("POST", "counts", body)
            refused = [(post.counts[row["index"]], row["detail"]) for row in reply["refused"]]
        except RefusedError as error:
            refused = [(count, str(error)) for count in post.counts]
        except (DialinError, LookupError, TypeError) as error:
            return self._failed(f"cannot post counts, and will try again: {error}")
        self.last_error = None
        if refused:
            with self._counting:
                self.lost += sum(count["trials"] for count, _ in refused)
            self._failed(f"some counts were lost: {refused[0][1]}")
        return True

    def _failed(self, why: str) -> bool:
        if why != self.last_error:
            _log.warning("%s", why)
        self.last_error = why
        return False


def _program_is_running() -> bool:
    """It may outlive its main thread, by as long as any other that is no daemon."""
    others = (thread for thread in threading.enumerate() if thread.name != __name__)
    return any(thread.is_alive() and not thread.daemon for thread in others)


def _seconds(at: float | datetime) -> float:
    return between("at", at.timestamp() if isinstance(at, datetime) else at, 0, 1e11)


_CLIENTS: weakref.WeakSet[Client] = weakref.WeakSet()


def _after_fork() -> None:
    for client in _CLIENTS:
        client._start_afresh()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
