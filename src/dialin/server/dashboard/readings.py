"""What a person is asked to type for an outcome, which depends on the learner."""

from typing import TYPE_CHECKING, Any, NamedTuple, cast

from dialin.contract import Learner
from dialin.ground.spelling import exact, listing

if TYPE_CHECKING:
    from dialin.planning import Planner

_COUNTS_PASSES = ("seeker", "chooser")
_NOT_A_BARE_NUMBER = r".*[^\d.].*|0"


class Reading(NamedTuple):
    label: str
    name: str
    """Its path in the request's body."""
    hint: str
    pattern: str = ""


def readings(learner: Learner[Any] | None) -> list[Reading]:
    if learner is None:
        return [Reading("Outcome", "outcome", "")]
    if learner.kind == "planner":
        return _of_planner(cast("Planner", learner))
    units = learner.units or {}
    metrics = [name for name in getattr(learner, "metrics", None) or units if name] or [""]
    return [_of_metric(learner.kind, metric, units.get(metric, "")) for metric in metrics]


def _of_metric(kind: str, metric: str, unit: str) -> Reading:
    label, name = (metric, f"outcome.{metric}") if metric else ("Outcome", "outcome")
    passes = ", pass, fail or 3/20" if kind in _COUNTS_PASSES else ""
    if unit == "%":  # A bare 0.5 would be read as 50%.
        return Reading(label, name, f"Such as 0.5%{passes}", _NOT_A_BARE_NUMBER)
    hint = f"In {unit}, unless you give another unit" if unit else f"Such as 7.4{passes}"
    return Reading(label, name, hint)


def _of_planner(planner: "Planner") -> list[Reading]:
    from dialin.planning import ErrorModel, OffsetModel
    from dialin.planning.offset.model import HIT

    model, label, hint = planner.plan.model, "Outcome", "The value measured"
    if isinstance(model, ErrorModel) and not model.target:
        label, hint = "Error", "The value measured, less its target"
    elif isinstance(model, OffsetModel):
        hint += f", or a reading: {', '.join([HIT, *model.readings])}"
    if len(model.conditions) == 1:
        return [Reading(label, "outcome", hint)]
    now = f"As it is now, of {listing(map(exact, model.conditions.values), 10)}"
    return [Reading(label, "outcome.outcome", hint), Reading("Condition", "outcome.condition", now)]
