"""The two examples of a deadlock in section 3.3 of Nasir and Baig (2020), each with its start.

In both, f = sin p + cos u must come within 0.01 of zero, with p = 0. The paper gives no grids and
no chances: those are ours.
"""

import math

import numpy as np

from dialin.planning.models.grids import grid
from dialin.planning.models.setting import SettingModel
from dialin.planning.offset.model import OffsetModel
from dialin.planning.problems import plan
from dialin.planning.solving.answers import AnyPlan, Start

_TOLERANCE = 0.01


def hidden_offset(memory: str | int = 0) -> tuple[AnyPlan, Start]:
    """An offset h, uniform on [-1, 1], is added to f. With no memory the plan holds at pi / 2."""
    offsets = grid(-1, 1, 0.1)
    model = OffsetModel(
        response="sin(0) + cos(setting) + offset",
        settings=np.arccos(offsets[::-1]),
        offsets=offsets,
        tolerance=_TOLERANCE,
        move_cost=0.01,
    )
    return plan(model, tries=5, memory=memory), {"setting": math.pi / 2}


def sticking_move(sticks: float = 0.3) -> tuple[AnyPlan, Start]:
    """From pi / 2 - 0.1, a rise of 0.1 most often lands on the root, but may do nothing."""
    settings, stay = math.pi / 2 + grid(-0.3, 0.3, 0.1), np.eye(7)
    landed = np.stack([stay, stay[np.r_[0, :6]], stay[np.r_[1:7, 6]]], axis=1)
    model = SettingModel(
        response="sin(0) + cos(setting)",
        settings=settings,
        moves=[-0.1, 0.1],
        landing=(1 - sticks) * landed + sticks * stay[:, None],
        tolerance=_TOLERANCE,
    )
    return plan(model, tries=5), {"setting": float(settings[2])}
