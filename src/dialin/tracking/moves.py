"""The moves that are allowed from one step to the next, and what they cost."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from dialin.errors import refusal
from dialin.ground.knob import Knob
from dialin.validate import between, positive


@dataclass(frozen=True)
class Moves:
    knob: Knob
    up: float
    down: float
    cost: float

    @classmethod
    def checked(cls, knob: Knob, up: float | None, down: float | None, cost: float) -> Self:
        """Each direction's largest step is the knob's, unless it has its own."""
        steps = []
        for name, step in (("max_step_up", up), ("max_step_down", down)):
            size = knob.max_step or math.inf if step is None else positive(name, step)
            if knob.integer and size < 1:
                raise refusal(name, step, "at least 1 for an integer knob")
            steps.append(size // 1 if knob.integer and size < math.inf else size)
        return cls(knob, steps[0], steps[1], between("move_cost", cost, 0))

    @cached_property
    def smaller(self) -> float:
        return min(self.up, self.down)

    @cached_property
    def are_free(self) -> bool:
        return self.smaller == math.inf and not self.cost

    def nearest(self, wanted: float, previous: float | None = None) -> float:
        """Return the allowed setting nearest to `wanted`, within one step of `previous`."""
        if previous is None:
            return self.knob.nearest(wanted)
        return self.knob.nearest(wanted, previous - self.down, previous + self.up)
