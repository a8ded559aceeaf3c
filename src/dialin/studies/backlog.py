"""Outcomes that are stored, and wait for those of older tickets.

Where silence counts as a default outcome, clicks are told at once and their absence only at expiry.
Learnt as they came, the latest outcomes would all be clicks, and flatter the option shown most. In
the order of tickets, the learner sees a whole stretch of them. That needs no clock, so it follows
from the record alone, and nothing waits past its own ticket's expiry.
"""

from bisect import bisect_left
from collections import deque
from typing import Self

import numpy as np

from dialin.contract import Plain, pack, unpack

_MOST_TICKETS = 2**31


class Backlog:
    def __init__(self) -> None:
        self._tickets: deque[int] = deque()
        """Those issued since the oldest open one, which is the first."""
        self.endings: dict[int, Plain] = {}
        """How each of them ended, if it has."""

    def add(self, ticket: int) -> None:
        self._tickets.append(ticket)

    def delays(self, ticket: int) -> bool:
        """Whether a ticket was added, and an older one is still open."""
        tickets = self._tickets
        if not (tickets and tickets[0] < ticket <= tickets[-1]):
            return False
        return tickets[bisect_left(tickets, ticket)] == ticket

    def end(self, ticket: int, detail: Plain) -> list[tuple[int, Plain]]:
        """Note how a ticket ended, and return the endings whose turn has come."""
        if self.delays(ticket):
            self.endings[ticket] = detail
            return []
        tickets, due = self._tickets, [(ticket, detail)]
        if tickets and tickets[0] == ticket:
            tickets.popleft()
            while tickets and tickets[0] in self.endings:
                due.append((tickets[0], self.endings.pop(tickets.popleft())))
        return due

    def dump(self) -> Plain:
        gaps = np.diff(np.array([0, *self._tickets], np.int64))  # Mostly 1, so they pack small.
        return {"gaps": pack(gaps), "endings": list(self.endings.items())}

    @classmethod
    def load(cls, saved: Plain) -> Self:
        backlog = cls()
        backlog._tickets.extend(unpack(saved["gaps"], np.int64, _MOST_TICKETS).cumsum().tolist())
        backlog.endings.update(saved["endings"])
        return backlog
