"""From a model, or a problem as plain data, to its plan."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, cast

from dialin.contract import Plain
from dialin.errors import InputError, refusal
from dialin.ground.files import FilePath, read_text
from dialin.ground.keywords import call_with
from dialin.planning.models.base import Model
from dialin.planning.models.error import ErrorModel
from dialin.planning.models.fitted import FittedModel
from dialin.planning.models.measured import MeasuredModel
from dialin.planning.models.price import START, price_example
from dialin.planning.models.setting import SettingModel
from dialin.planning.offset.model import OffsetModel
from dialin.planning.offset.plan import OffsetPlan
from dialin.planning.solving.answers import Plan, Start
from dialin.planning.solving.measured_plan import MeasuredPlan
from dialin.planning.solving.objectives import Goal
from dialin.validate import one_of

PRICE_EXAMPLE = {"kind": "price"}
MAX_SAVED_MEGABYTES = 500
_KINDS: dict[str, Callable[..., Model]] = {
    "error": ErrorModel,
    "setting": SettingModel,
    "offset": OffsetModel,
    "fitted": FittedModel,
    "price": price_example,
}


def plan(
    model: Model | Mapping[str, Any],
    *,
    tries: int = Goal.tries,
    objective: str = Goal.objective,
    discount: float = Goal.discount,
    accuracy: float = Goal.accuracy,
    memory: str | int = Goal.memory,
) -> Plan[Any]:
    """Find the best moves for bringing a model's error into its band within `tries` moves.

    The objective is the "chance" of that, with the cheapest moves among equals, or the
    "discounted" reward of Nasir and Baig (2020), whose values are found to within `accuracy`.

    `memory` is for an `OffsetModel`. It keeps the offsets still "possible", which is all that
    matters; or, as the paper proposes, flags on the settings "tried", or a number of last tries.
    """
    goal = Goal(tries, objective, discount, accuracy, memory)
    built = make_model(model)
    if isinstance(built, OffsetModel):
        return OffsetPlan(built, goal)
    return MeasuredPlan(cast(MeasuredModel, built), goal)


def make_model(model: Model | Mapping[str, Any]) -> Model:
    """Build a model from the `[model]` table of a problem file."""
    if isinstance(model, Model):
        return model
    if not isinstance(model, Mapping):
        allowed = "an ErrorModel, a SettingModel or an OffsetModel (for a file, use load_plan)"
        raise refusal("model", model, allowed)
    arguments = dict(model)
    kind = one_of("model.kind", arguments.pop("kind", None), _KINDS)
    return call_with(_KINDS[kind], "model", arguments)


def read_problem(path: FilePath) -> Plain:
    """Read a TOML problem file, or the JSON of a saved plan, as the arguments of a `Planner`."""
    from dialin.ground.documents import check_document, read_document
    from dialin.planning.problem_file import ProblemFile

    if Path(path).suffix.lower() != ".json":
        return read_document(path, ProblemFile).model_dump(exclude_none=True)
    try:
        content = json.loads(read_text(path, MAX_SAVED_MEGABYTES))
    except (json.JSONDecodeError, RecursionError) as error:
        raise InputError(f"{path} is not JSON: {error}") from error
    return check_document(content, ProblemFile, str(path)).model_dump(exclude_none=True)


def load_plan(path: FilePath) -> Plan[Any]:
    """Plan a problem file, or one that `Plan.save` wrote."""
    problem = read_problem(path)
    problem.pop("start", None)
    return plan(**problem)


def solve_problem(problem: Plain, changes: Plain) -> tuple[Plan[Any], Start | None]:
    """Return the plan and the start, if any. `changes` override keys of either."""
    moved = {key: value for key, value in changes.items() if key in Start.__annotations__}
    arguments = problem | {key: value for key, value in changes.items() if key not in moved}
    usual = START if arguments["model"] == PRICE_EXAMPLE else {}
    start = arguments.pop("start", usual) | moved
    return plan(**arguments), cast(Start, start) if start else None
