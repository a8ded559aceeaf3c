"""Closes the connections that keep the server waiting, which Uvicorn would hold for ever."""

import asyncio
from typing import ClassVar

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

STALL_SECONDS = 10.0
"""For a request's head, again for its body, and for any progress in reading a reply."""


class Connection(HttpToolsProtocol):
    most: ClassVar[int] = 10_000
    """Past so many connections, the one that has kept the server waiting longest makes room."""

    _awaited: ClassVar[dict["Connection", tuple[float, int]]] = {}
    """Those whose turn it is, oldest first: the deadline, and the bytes that were still unread."""
    _timer: asyncio.TimerHandle | None = None
    """Outlasts many deadlines, as setting three timers for each request is slow."""

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._restart_timer()
        if len(self.connections) > self.most:
            next(one for one in self._awaited if one.connections is self.connections)._abort()

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self._awaited.pop(self, None)
        if self._timer:
            self._timer.cancel()

    def on_headers_complete(self) -> None:
        super().on_headers_complete()
        self._restart_timer()

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self._restart_timer()

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self._restart_timer()

    def pause_writing(self) -> None:
        super().pause_writing()
        self._restart_timer()

    def resume_writing(self) -> None:
        super().resume_writing()
        self._restart_timer()

    def shutdown(self) -> None:
        """Finish the requests that have arrived, and wait for no others."""
        super().shutdown()
        if self.cycle and self.cycle.more_body and not self.cycle.response_started:
            self._abort()

    def _restart_timer(self) -> None:
        self._awaited.pop(self, None)
        cycle = self.cycle
        is_clients_turn = not cycle or cycle.more_body or cycle.response_complete
        if (is_clients_turn or self.flow.write_paused) and self in self.connections:
            deadline = self.loop.time() + STALL_SECONDS
            self._awaited[self] = deadline, self.transport.get_write_buffer_size()
            self._timer = self._timer or self.loop.call_at(deadline, self._check_time)

    def _check_time(self) -> None:
        self._timer = None
        if self not in self._awaited:
            return
        deadline, unread = self._awaited[self]
        if self.loop.time() < deadline:
            self._timer = self.loop.call_at(deadline, self._check_time)
        elif self.transport.get_write_buffer_size() < unread:
            self._restart_timer()
        else:
            self._abort()

    def _abort(self) -> None:
        self._awaited.pop(self, None)
        self.transport.abort()
