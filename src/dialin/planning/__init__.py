"""The best move now, and the chance of reaching the band by a deadline, for a known model."""

from dialin.planning.from_log import fit_log, plan_from_log
from dialin.planning.models.base import Conditions
from dialin.planning.models.error import ErrorModel
from dialin.planning.models.grids import grid
from dialin.planning.models.peaked import Peaked
from dialin.planning.models.price import price_example
from dialin.planning.models.setting import SettingModel
from dialin.planning.offset.model import OffsetModel
from dialin.planning.offset.plan import OffsetPlan
from dialin.planning.planner import Planner
from dialin.planning.problems import load_plan, plan, read_problem
from dialin.planning.sensitivity import sensitivity
from dialin.planning.solving.answers import Outlook, Plan, Start
from dialin.planning.solving.jumps import run_with_jumps
from dialin.planning.solving.locks import Lock
from dialin.planning.solving.measured_plan import MeasuredPlan

__all__ = [
    "Conditions",
    "ErrorModel",
    "Lock",
    "MeasuredPlan",
    "OffsetModel",
    "OffsetPlan",
    "Outlook",
    "Peaked",
    "Plan",
    "Planner",
    "SettingModel",
    "Start",
    "fit_log",
    "grid",
    "load_plan",
    "plan",
    "plan_from_log",
    "price_example",
    "read_problem",
    "run_with_jumps",
    "sensitivity",
]
