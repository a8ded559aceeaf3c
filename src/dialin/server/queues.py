"""A queue for each study, so that requests wait for a busy one without holding a thread.

The single asks and tells that wait together share a commit, and so a sync.
"""

import asyncio
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

from fastapi import Request

from dialin.errors import InputError
from dialin.server.open_studies import KEPT_OPEN, OpenStudies, require_uid
from dialin.studies import Study
from dialin.studies.storage import waiting

T = TypeVar("T")


class Named(NamedTuple):
    """The study that a request is for."""

    name: str
    uid: str | None = None

    @classmethod
    def of(cls, request: Request, name: str) -> "Named":
        return cls(name, request.query_params.get("uid") if request.scope["query_string"] else None)


class _Waiting(NamedTuple):
    call: Callable[[Study], Any]
    shared: bool
    arrived: float
    answer: asyncio.Future[Any]


class Queues:
    """No call waits for company: a group is whatever came in during the commit before."""

    def __init__(self, studies: OpenStudies) -> None:
        self._studies = studies
        self._threads = ThreadPoolExecutor(KEPT_OPEN)
        self._waiting: dict[str, deque[_Waiting]] = {}
        """Has a key for each study with work under way."""

    def share(self, study: Named, call: Callable[[Study], T]) -> asyncio.Future[T]:
        """Queue one call that changes nothing if it is refused. Await it until it is on disk."""
        return self._submit(study, call, shared=True)

    def alone(self, study: Named, call: Callable[[Study], T]) -> asyncio.Future[T]:
        """Queue work that makes its own commits, or none."""
        return self._submit(study, call, shared=False)

    def _submit(self, named: Named, call: Callable[[Study], T], shared: bool) -> asyncio.Future[T]:
        answer: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        is_idle = named.name not in self._waiting
        self._waiting.setdefault(named.name, deque()).append(
            _Waiting(
                lambda one: call(require_uid(one, named.uid)), shared, time.monotonic(), answer
            )
        )
        if is_idle:
            self._start_next(named.name)
        return answer

    def _start_next(self, name: str) -> None:
        def finish(work: Future[list[Any]]) -> None:
            self._start_next(name)
            failure = work.exception()
            results = [failure] * len(group) if failure else work.result()
            for (*_, answer), result in zip(group, results, strict=True):
                if answer.cancelled():
                    continue
                if isinstance(result, BaseException):
                    answer.set_exception(result)
                else:
                    answer.set_result(result)

        if not (queue := self._waiting[name]):
            del self._waiting[name]
            return
        group = [queue.popleft()]
        while queue and group[0].shared and queue[0].shared:
            group.append(queue.popleft())
        loop = asyncio.get_running_loop()
        # `run_in_executor` would add a future, and a turn of the loop, to every request.
        self._threads.submit(self._work, name, group).add_done_callback(
            lambda work: loop.is_closed() or loop.call_soon_threadsafe(finish, work)
        )

    def _work(self, name: str, group: list[_Waiting]) -> list[Any]:
        def calls(study: Study) -> list[Any]:
            if not group[0].shared:
                return [group[0].call(study)]
            with study.batch():
                return [attempt(one.call, study) for one in group]

        with waiting.Patience(group[0].arrived + waiting.WAIT_SECONDS - time.monotonic()):
            return self._studies.use(name, calls)


def attempt(call: Callable[[Study], T], study: Study) -> T | InputError:
    """Return a refusal instead of raising it, which would undo the whole batch."""
    try:
        return call(study)
    except InputError as refusal:
        return refusal
