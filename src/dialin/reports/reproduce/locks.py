"""The two examples of a lock in section 3.3 of Nasir and Baig (2020)."""

import math

from dialin.planning import OffsetModel, OffsetPlan, grid
from dialin.planning.solving.objectives import Goal
from dialin.reports.blocks import Text
from dialin.reports.reproduce.section import NOT_GIVEN, Claim, Section

_TRIES, _TOLERANCE = 3, 0.01


def section(seed: int) -> Section:
    remark = Text(
        f"The paper gives no grids or deadline. These use {_TRIES} tries. In the first example "
        "f = sin p + cos u + h, with p = 0, u = π/2 on a grid of 21 from 0 to π, and h unseen, "
        "uniform on [-1, 1] and really 1."
    )
    return Section("Nasir and Baig (2020): deadlocks", _hidden_offset(), [remark])


def _hidden_offset() -> list[Claim]:
    model = OffsetModel(
        response="cos(setting) + offset",
        offsets=grid(-1, 1, 0.01),
        settings=grid(0, math.pi, count=21),
        tolerance=_TOLERANCE,
        move_cost=0.01,
    )
    forgetful, flagged = (OffsetPlan(model, Goal(tries=_TRIES, memory=m)) for m in (0, "tried"))
    stuck = [lock for lock in forgetful.locks(setting=math.pi / 2) if 1 in lock.offsets]
    deadlocks = sum(lock.kind == "deadlock" for lock in stuck)
    left = len(flagged.locks(setting=math.pi / 2))
    gain = flagged.chance(setting=math.pi / 2) / forgetful.chance(setting=math.pi / 2)
    return [
        Claim(
            "Hidden offset, no memory: deadlocks at h = 1", "1", deadlocks, agrees=deadlocks == 1
        ),
        Claim("With flags for the settings tried: locks", "none", left, agrees=left == 0),
        Claim("Chance of a hit with the flags, over without", NOT_GIVEN, gain),
    ]
