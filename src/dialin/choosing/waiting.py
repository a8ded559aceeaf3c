"""Single rewards of dense traffic, which wait to be learnt together."""

import math

from dialin.contract import Plain
from dialin.cycles.record import Row
from dialin.validate import finite, whole

_MOST_WAITING, _WAITING_SHARE = 128, 1 / 32


class Waiting:
    """Holds rewards by slot, option and segment, until there is no `room` or a new slot begins."""

    def __init__(self) -> None:
        self.cells: dict[tuple[float, int, int], list[float]] = {}
        self.room, self.newest = 0, -math.inf

    def take(self, slot: float, learnt: float) -> tuple[list[Row], list[int]]:
        """Hand all over as entries, with their segments, and start again at this slot."""
        rows, segments = [], []
        for (time, option, segment), values in self.cells.items():
            if size := len(values):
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
        self.room = int(saved["room"])
        self.newest = -math.inf if saved["newest"] is None else finite("a time", saved["newest"])

    def dump_rewards(self) -> list[list[object]]:
        return [[*cell, values[:]] for cell, values in self.cells.items()]

    def load_rewards(self, saved: list[Plain], options: int, segments: int) -> None:
        for time, option, segment, values in saved:
            cell = (
                finite("a time", time),
                whole("an option", option, 0, options - 1),
                whole("a segment", segment, 0, segments - 1),
            )
            self.cells[cell] = [finite("a reward", value) for value in values]


def batch_size(learnt: float) -> int:
    """Return how many rewards may wait, when so many have been learnt."""
    return min(int(_WAITING_SHARE * learnt), _MOST_WAITING)
