"""Pictures of a plan: its moves and its chances."""

import numpy as np

from dialin.contract import Plain
from dialin.ground.spelling import count, exact
from dialin.planning import ErrorModel, MeasuredPlan, OffsetPlan
from dialin.planning.solving.answers import AnyPlan
from dialin.reports.charts import Axis, Bars, Chart, Heat, Line


def plan_charts(plan: AnyPlan, answers: Plain) -> list[Chart]:
    charts = [_outlook(answers)] if "start" in answers else []
    if isinstance(plan, MeasuredPlan):
        charts += _policy(plan, answers.get("start", {}).get("condition"))
    elif isinstance(plan, OffsetPlan) and "start" in answers:
        charts.append(_belief(plan, answers))
    return charts


def _outlook(answers: Plain) -> Chart:
    tries = range(len(answers["hit_at"]))
    marks = (
        Bars(tries, answers["hit_at"], "first hit"),
        Line(tries, answers["by_deadline"], "hit by then", 1, dots=True),
    )
    caption = "The chance of a first hit at each try, and of a hit by then."
    return Chart(
        caption, Axis("tries", whole=True), Axis("chance", unit="%", view=(0, 1.03)), marks
    )


def _policy(plan: MeasuredPlan, condition: float | None) -> list[Chart]:
    model, values = plan.model, plan.model.conditions.values
    index, _ = model.locate(model.settings[0], values[0] if condition is None else condition)
    when = f", under condition {exact(values[index])}" if len(values) > 1 else ""
    layers: tuple[int | slice, ...]
    if isinstance(model, ErrorModel):
        when = f", with {count(plan.tries, 'try', 'tries')} left{when}"
        up, rows, layers = Axis("error"), model.errors, np.s_[-1, index]
    else:
        up, rows = Axis("tries left", whole=True), np.arange(1.0, plan.tries + 1)
        layers = np.s_[1:, index, 0]
    maps = {"The best move": Heat(model.settings, rows, plan.moves[layers], "move", "signed")}
    if not model.is_coarse:
        chances = plan.chances[layers]
        maps["The chance of a hit"] = Heat(model.settings, rows, chances, "chance", "chance")
    return [Chart(f"{what}{when}.", Axis("setting"), up, [heat]) for what, heat in maps.items()]


def _belief(plan: OffsetPlan, answers: Plain) -> Chart:
    model, belief = plan.model, plan.belief(**answers["start"])
    hit = model.hits[model.locate(answers["next_setting"], answers["start"].get("condition"))]
    marks = (
        Bars(model.offsets, belief * ~hit, "missed"),
        Bars(model.offsets, belief * hit, "hit", "answer"),
    )
    caption = "The offsets still possible, and those that the next try would hit."
    return Chart(caption, Axis("offset"), Axis("chance", unit="%"), marks)
