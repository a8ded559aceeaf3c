"""Single rewards of dense traffic, which wait to be learnt together."""

import math
from collections import defaultdict

from dialin.contract import Plain
from dialin.cycles.record import Row
from dialin.validate import finite, whole

_MOST_WAITING, _WAITING_SHARE = 128, 1 / 32
Held = defaultdict[int, list[float]]
"""The rewards of one slot and segment, by option."""


class Waiting:
    """Holds rewards by slot and segment, until there is no `room` or a new slot begins."""

    def __init__(self) -> None:
        self.cells: dict[tuple[float, int], Held] = {}
        self.room, self.newest = 0, -math.inf

    def add(self, time: float, option: int, segment: int, value: float) -> None:
        if (held := self.cells.get((time, segment))) is None:
            held = self.cells[time, segment] = defaultdict(list)
        held[option].append(value)
        self.room = max(self.room - 1, 0)

    def take(self, slot: float, learnt: float) -> tuple[list[Row], list[int]]:
        """Hand all over as entries, with their segments, and start again at this slot."""
        rows, segments = [], []
        for (time, segment), held in self.cells.items():
            for option, values in held.items():
                size = len(values)
                mean = sum(values) / size
                squares = math.dist(values, [mean] * size) ** 2
                rows.append((time, option, mean, float(size), squares, size - 1.0))
                segments.append(segment)
        self.cells, self.newest = {}, slot
        self.room = batch_size(learnt)
        return rows, segments

    def dump(self) -> Plain:
        return {"room": self.room, "newest": self.newest if self.newest > -math.inf else None}

    def load(self, saved: Plain) -> None:
        self.room = whole("room", saved["room"])
        self.newest = -math.inf if saved["newest"] is None else finite("a time", saved["newest"])

    def dump_rewards(self) -> list[list[object]]:
        return [
            [time, option, segment, values[:]]
            for (time, segment), held in self.cells.items()
            for option, values in held.items()
        ]

    def load_rewards(self, saved: list[Plain], options: int, segments: int) -> None:
        for time, option, segment, values in saved:
            cell = (
                finite("a time", time),
                whole("an option", option, 0, options - 1),
                whole("a segment", segment, 0, segments - 1),
            )
            for value in values:
                self.add(*cell, finite("a reward", value))


def batch_size(learnt: float) -> int:
    """Return how many rewards may wait, when so many have been learnt."""
    return min(int(_WAITING_SHARE * learnt), _MOST_WAITING)
