"""A plan from a log, as the person who sets the price or the dial reads it."""

import numpy as np

from dialin.ground.spelling import band, chance, count, exact, interval, number
from dialin.planning.from_log import LogPlan
from dialin.reports.blocks import Answer, Block, Heading, Report, Table, Text
from dialin.reports.charts import Axis, Band, Chart, Line, Points, Rule, Span

_VERDICTS = {
    "sound": "",
    "too narrow": " That is too few: the process has changed, so the chances above are too sure.",
    "too wide": " That is too many: the process has grown steadier than the fit assumes.",
    "untested": " That is too few rows to judge by.",
}


def fitted_report(found: LogPlan) -> Report:
    columns = found.fit.log.columns
    whose = f" for {columns['group']} {found.situation.member}" if columns["group"] else ""
    blocks = [_answer(found), _facts(found), _chart(found), *_after_a_miss(found), *_fit(found)]
    return Report(f"Plan of {columns['setting']}{whose}", blocks)


def _answer(found: LogPlan) -> Answer:
    columns, model, check = found.fit.log.columns, found.plan.model, found.fit.hold_out
    sure = f"The chance is {chance(found.by_try[0])} on the next try"
    if found.plan.tries > 1:
        sure += f", and {chance(found.chance)} within {found.plan.tries} tries"
    if too_sure := check is not None and check.verdict == "too narrow":
        sure += ", but the log's latest rows strayed more than that allows"
    advice = "Add the outcome to the log; after a miss, plan again with one try fewer."
    if at_an_end := found.setting in model.settings[[0, -1]]:
        advice = f"That is the end of the settings allowed; the best may lie beyond it. {advice}"
    return Answer(
        f"Set {columns['setting']} to {exact(found.setting)}, to bring {columns['outcome']} to "
        f"{band(model.target, model.tolerance)}.",
        f"{sure}.",
        advice,
        "warn" if too_sure or at_an_end else "open",
    )


def _facts(found: LogPlan) -> Table:
    columns, model = found.fit.log.columns, found.plan.model
    low, middle, high = (float(end[0]) for end in found.expected)
    held = ", ".join(
        f"{name} = {value if isinstance(value, str) else exact(value)}"
        for name, value in found.situation.control_values.items()
    )
    expected = f"{number(middle, within=model.tolerance)} (80% interval {interval(low, high)})"
    facts = [
        [f"Present {columns['setting']}", exact(found.start["setting"])],
        [f"Expected {columns['outcome']}", expected],
        ["Settings allowed", " to ".join(map(exact, model.settings[[0, -1]]))],
    ]
    return Table([], facts + [["Planned for", held]] * bool(held))


def _after_a_miss(found: LogPlan) -> list[Block]:
    plan, columns = found.plan, found.fit.log.columns
    ends = (found.situation.predict(np.array([found.setting]), share) for share in (0.95, 0.6))
    errors = (
        np.sort(np.concatenate([[end.low[0], end.high[0]] for end in ends])) - plan.model.target
    )
    rows = []
    for error in errors[~plan.model.within(errors)].tolist():
        start = found.start | {"error": error, "setting": found.setting}
        start["tries_left"] = plan.tries - 1
        answers = exact(plan.next_setting(**start)), chance(plan.chance(**start))
        rows.append([number(error + plan.model.target, within=plan.model.tolerance), *answers])
    header = [
        f"If {columns['outcome']} is",
        f"Then {columns['setting']}",
        "Chance in the tries left",
    ]
    return [Heading("After a miss"), Table(header, rows)] if rows and plan.tries > 1 else []


def _fit(found: LogPlan) -> list[Block]:
    fit, log = found.fit, found.fit.log
    curve = ("a line", "a quadratic", "a cubic")[fit.shape.degree - 1]
    curve += " with an S-shaped bend" * bool(fit.shape.bend)
    outcome, setting = (
        f"log {log.columns[part]}" if scale.log else str(log.columns[part])
        for part, scale in (("outcome", fit.shape.outcome), ("setting", fit.shape.setting))
    )
    order = f"in order of {log.columns['time']}" if log.columns["time"] else "in the order given"
    skipped = f", leaving out {log.skipped:,} with a missing number" * bool(log.skipped)
    lines = [
        f"Fitted {outcome} as {curve} in {setting} to {count(len(log.times), 'row')} "
        f"{order}{skipped}. {fit.noise.carry:.0%} of a surprise carries over to the next row.",
        _hold_out(found),
        f"What moved with {log.columns['setting']} and is not a control counts as its effect.",
    ]
    if not log.is_sequence:
        lines.append("Many rows share a time: if they are of different units, name a group column.")
    return [Heading("The fit"), *map(Text, lines)]


def _hold_out(found: LogPlan) -> str:
    if (check := found.fit.hold_out) is None:
        return "No hold-out check: the log has no later rows to forecast from earlier ones."
    return (
        f"Hold-out check: 80% intervals from earlier rows covered {check.coverage:.1%} of "
        f"{check.rows:,} later ones.{_VERDICTS[check.verdict]} The median miss was "
        f"{number(check.error, 3)}, against {number(check.blind_error, 3)} for a plain average."
    )


def _chart(found: LogPlan) -> Chart:
    log, model, rows = found.fit.log, found.plan.model, found.situation.rows
    settings = np.linspace(model.settings[0], model.settings[-1], 200)
    low, middle, high = found.situation.predict(settings)
    edges = model.target - model.tolerance, model.target + model.tolerance
    marks = (
        Points(log.settings[rows], log.outcomes[rows], "logged"),
        Span("y", *edges, "target"),
        Band(settings, low, high, "80% interval"),
        Line(settings, middle, "forecast"),
        Rule("x", found.setting, "next setting", "answer"),
    )
    positive = found.fit.shape.outcome.log and min(edges[0], log.outcomes.min()) > 0
    outcome = Axis(str(log.columns["outcome"]), log=bool(positive and high.max() > 5 * low.min()))
    caption = "The log, the forecast for the next try, and the target."
    return Chart(caption, Axis(str(log.columns["setting"])), outcome, marks)
