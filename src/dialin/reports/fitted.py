"""A plan from a log, as the person who sets the price or the dial reads it."""

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dialin.planning.from_log import LogPlan
from dialin.reports.blocks import Block, Heading, Plot, Report, Table, Text, chance, number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_POINTS = 5000
_VERDICTS = {
    "sound": "",
    "too narrow": " That is too few: the process has changed, so the chances above are too sure.",
    "too wide": " That is too many: the process has grown steadier than the fit assumes.",
    "untested": " That is too few rows to judge by.",
}


def fitted_report(found: LogPlan) -> Report:
    columns, model = found.fit.log.columns, found.plan.model
    whose = f" for {columns['group']} {found.situation.member}" if columns["group"] else ""
    aim = f"{columns['outcome']} within {number(model.tolerance)} of {number(model.target)}"
    caption = "The log, the forecast for the next try with its 80% interval, and the band."
    blocks = [*_advice(found), Plot(caption, partial(_draw, found)), *_after_a_miss(found)]
    return Report(f"Plan{whose}: {aim}", [*blocks, *_fit(found)])


def _advice(found: LogPlan) -> list[Block]:
    columns, settings = found.fit.log.columns, found.plan.model.settings
    low, middle, high = (number(end[0]) for end in found.expected)
    held = ", ".join(
        f"{name} = {value if isinstance(value, str) else format(value, 'g')}"
        for name, value in found.situation.control_values.items()
    )
    facts = [
        [f"Next {columns['setting']}", f"{found.setting:g} (now {found.start['setting']:g})"],
        [f"Expected {columns['outcome']}", f"{middle} (80% interval {low} to {high})"],
        ["Chance on the next try", chance(found.by_try[0])],
        [f"Chance by try {found.plan.tries}", chance(found.chance)],
        ["Settings allowed", f"{settings[0]:g} to {settings[-1]:g}"],
    ]
    blocks: list[Block] = [Table([], facts + [["Planned for", held]] * bool(held))]
    if found.setting in settings[[0, -1]]:
        blocks.append(Text("That is the end of the settings allowed; the best may lie beyond it."))
    return blocks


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
        answers = f"{plan.next_setting(**start):g}", chance(plan.chance(**start))
        rows.append([number(error + plan.model.target), *answers])
    header = [
        f"If {columns['outcome']} is",
        f"Then {columns['setting']}",
        "Chance in the tries left",
    ]
    return [Heading("After a miss"), Table(header, rows)] if rows and plan.tries > 1 else []


def _fit(found: LogPlan) -> list[Block]:
    fit, log = found.fit, found.fit.log
    curve = ("a line", "a quadratic", "a cubic")[fit.shape.degree - 1]
    outcome, setting = (
        f"log {log.columns[part]}" if scale.log else str(log.columns[part])
        for part, scale in (("outcome", fit.shape.outcome), ("setting", fit.shape.setting))
    )
    order = f"in order of {log.columns['time']}" if log.columns["time"] else "in the order given"
    skipped = f", leaving out {log.skipped:,} with a missing number" * bool(log.skipped)
    lines = [
        f"Fitted {outcome} as {curve} in {setting} to {len(log.times):,} rows {order}{skipped}. "
        f"{fit.noise.carry:.0%} of a surprise carries over to the next row.",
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


def _draw(found: LogPlan, figure: "Figure") -> None:

    axes, log, model = figure.subplots(), found.fit.log, found.plan.model
    rows = found.situation.rows[-_MOST_POINTS:]
    settings = np.linspace(model.settings[0], model.settings[-1], 200)
    low, middle, high = found.situation.predict(settings)
    band = model.target - model.tolerance, model.target + model.tolerance
    axes.plot(log.settings[rows], log.outcomes[rows], ".", color="0.55", alpha=0.6, label="logged")
    axes.plot(settings, middle, color="C0", label="forecast")
    axes.fill_between(settings, low, high, color="C0", alpha=0.15, linewidth=0)
    axes.axhspan(*band, color="C2", alpha=0.25, linewidth=0, label="band")
    axes.axvline(found.setting, color="C1", label="next setting")
    axes.set(xlabel=log.columns["setting"], ylabel=log.columns["outcome"])
    if found.fit.shape.outcome.shift == 0 and high.max() > 5 * low.min() and band[0] > 0:
        axes.set_yscale("log")
    figure.legend(loc="outside upper right", ncols=4)
