"""Reports on a tracker, and on its trial against a recorded series."""

import math
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

import numpy as np

from dialin.contract import Plain
from dialin.ground.clock import check_period, describe_period, usual_gap
from dialin.ground.spelling import (
    band,
    chance,
    count,
    estimate,
    exact,
    listing,
    moment,
    number,
    quantity,
    setting,
)
from dialin.reports.blocks import Answer, Block, Heading, Report, Table, Text, Tone
from dialin.reports.charts import Axis, Band, Chart, Line, Mark, Panel, Points, Rule, Span
from dialin.tracking import Forecast, Status, Step, Tracker
from dialin.tracking.pacing import MONTH

if TYPE_CHECKING:
    from dialin.tracking.trial import Trial

_STEPS_AHEAD, _RECENT, _OLD = 24, 50, 10
_ADVICE = {  # What the status says of the goal, and what to do next.
    Status.LEARNING: (
        "Learning how the setting moves {outcome}, to {goal}",
        "Go on asking and telling.",
    ),
    Status.TRACKING: ("On course to {goal}", "Go on asking and telling."),
    Status.OFF_TARGET: (
        "Off target: too many recent steps failed to {goal}",
        "If that lasts, the goal is tighter than the noise allows: widen it, or take longer steps.",
    ),
    Status.HELD_BACK: (
        "Held back: the largest step, the cost of moving or rounding is too tight to {goal}",
        "If that lasts, allow larger or finer moves.",
    ),
    Status.OUT_OF_REACH: (
        "Out of reach: no setting in the range is expected to {goal}",
        "Widen the range, or change the goal.",
    ),
    Status.NOT_RESPONDING: (
        "Not responding: {outcome} has stopped following the setting, so it cannot {goal}",
        "Check the system and its measurement. Tracking resumes by itself when they are back.",
    ),
    Status.STALE: (
        "Stale: with no recent outcome, it is unknown whether the settings {goal}",
        "Tell it the latest outcomes.",
    ),
}
_TONES: dict[Status, Tone] = {
    Status.LEARNING: "open",
    Status.TRACKING: "good",
    Status.STALE: "stale",
}
_GAINS = {  # The move of the setting, and the unit of the outcome's change if not its own.
    "additive": ("Raising the setting by 1", 1.0, False),
    "multiplicative": ("Raising the setting by 1%", 0.01, True),
    "logarithmic": ("Raising the setting by 1%", 0.01, False),
    "exponential": ("Raising the setting by 1", 1.0, True),
}
_RIVALS = {
    "tracker": "Tracker, told nothing of the system",
    "pi_loop": "PI loop, told the gain and tuned in hindsight",
    "usual_rule": "Autoscaler's rule: setting times outcome over target",
    "fixed": "Best fixed setting in hindsight",
}


def tracker_report(tracker: Tracker) -> Report:
    """Say how a tracker stands, what it has learnt and what it plans."""
    summary, coming = tracker.summary(), tracker.forecast(_STEPS_AHEAD)
    blocks: list[Block] = [_answer(tracker, summary, coming), Table((), _facts(tracker, summary))]
    names = [name for name, _ in _metrics(tracker)]
    for place, (name, unit) in enumerate(_metrics(tracker)):
        if steps := tracker.history(place):
            blocks.append(_chart(steps, coming, name, unit, tracker.knob.log, planned=not place))
    if coming:
        unit = _metrics(tracker)[0][1]
        rows = [
            (
                moment(step.at),
                _setting(tracker, step.setting),
                quantity(step.outcome, unit, within=summary["tolerance"]),
                chance(step.chance),
            )
            for step in coming[:8]
        ]
        blocks.append(
            Table(("Coming step", "Setting", f"Expected {names[0]}", "Chance of the goal"), rows)
        )
    return Report("Tracker", blocks)


def trial_report(trial: "Trial") -> Report:
    """Compare the tracker with its rivals on a recorded series."""
    tracker, misses = trial.tracker, trial.misses
    summary, limited = tracker.summary(), bool(tracker.settings()["limits"])
    rival = min((name for name in misses if name != "tracker"), key=lambda name: trial.rank(name))
    ahead = trial.rank("tracker") <= trial.rank(rival)
    means = {
        name: f", at a mean setting of {number(mean, 3)}" * limited
        for name, mean in trial.mean_settings.items()
    }
    answer = Answer(
        f"Against {trial.column}, a tracker would have failed to {_goal(tracker, summary)} in "
        f"{misses['tracker']:.1%} of steps{means['tracker']}.",
        f"The best of the usual methods failed in {misses[rival]:.1%}{means[rival]}. That is one "
        f"simulated run over {len(trial.times):,} readings, whose first tenth is not scored.",
        "Try it on the real system, with a narrow range at first."
        if ahead
        else "Here a simpler method will do.",
        "good" if ahead else "open",
    )
    rows = [
        (_RIVALS[name], f"{share:.1%}", number(trial.mean_settings[name], 3))
        for name, share in misses.items()
    ]
    blocks: list[Block] = [
        answer,
        Table(("Controller", "Steps missed", "Mean setting"), rows),
        Text(_simulated(trial)),
        *map(Text, trial.notes),
        _chart(trial.steps(), [], *_metrics(tracker)[0], tracker.knob.log, planned=False),
        Heading("What it had learnt by the end"),
        Table((), _facts(tracker, summary)),
    ]
    return Report(f"Tracking against {trial.column}", blocks)


def _simulated(trial: "Trial") -> str:
    plant, knob = trial.plant, trial.tracker.knob
    how = {1.0: "multiplied by the setting", -1.0: "divided by the setting"}.get(
        plant.gain, f"multiplied by the setting to the power {exact(plant.gain)}"
    )
    how = how if plant.multiplicative else f"plus {exact(plant.gain)} times the setting"
    late = f" A setting first acts after {count(plant.delay, 'step')}." * bool(plant.delay)
    slow = f" Each step, {plant.inertia:.0%} of the way to it is still left." * bool(plant.inertia)
    settings = f"which runs from {number(knob.low)} to {number(knob.high)}"
    return f"The simulated outcome is {trial.column} {how}, {settings}.{late}{slow}"


def _setting(tracker: Tracker, value: float) -> str:
    return setting(value, tracker.knob.high - tracker.knob.low)


def _metrics(tracker: Tracker) -> list[tuple[str, str]]:
    """Return each goal's outcome, by name and unit."""
    return [(goal.metric or "outcome", goal.given.unit) for goal in tracker.goals]


def _goal(tracker: Tracker, summary: Plain) -> str:
    unit = tracker.goals[0].given.unit
    if summary["total"]:
        window = tracker.settings()["window"]
        span = "month" if window == MONTH else describe_period(check_period("window", window))
        return f"reach a total of {exact(summary['total'], unit)} every {span.removeprefix('1 ')}"
    if summary["tolerance"] is not None:
        return f"hold the outcome at {band(summary['target'], summary['tolerance'], unit)}"
    limits = [goal.limit for goal in tracker.goals if goal.limit]
    levels = [summary["target"], *(limit.level for limit in limits[1:])]
    return "keep " + listing(
        f"{limit.metric or 'the outcome'} at {'most' if limit.at_most else 'least'} "
        f"{exact(level, limit.unit)}"
        for limit, level in zip(limits, levels, strict=True)
    )


def _answer(tracker: Tracker, summary: Plain, coming: list[Forecast]) -> Answer:
    status, steps = tracker.status, tracker.history()[-_RECENT:]
    if len(steps) > 1 and _is_old(steps):
        status, coming = Status.STALE, []
    text, advice = _ADVICE[status]
    outcome = tracker.goals[0].metric or "the outcome"
    text = text.format(goal=_goal(tracker, summary), outcome=outcome) + "."
    if summary["setting"] is not None:
        text += f" The setting is {_setting(tracker, summary['setting'])}."
    sure = ""
    if steps:
        met = sum(step.in_band for step in steps)
        at = moment(steps[-1].at)
        sure = f"{met} of the last {len(steps)} outcomes met the goal, up to {at}."
        if len(steps) == 1:
            sure = f"The only outcome, at {at}, {'met' if met else 'missed'} the goal."
    if status != tracker.status:
        sure += f" The status was then: {tracker.status.value}."
    if coming:
        sure += f" The next has a chance of {chance(coming[0].chance)}."
    return Answer(text, sure, advice, _TONES.get(status, "warn"))


def _is_old(steps: list[Step]) -> bool:
    """Whether the world has moved on since anyone last asked or told."""
    last, before = steps[-1].at, steps[-2].at
    if not (isinstance(last, datetime) and isinstance(before, datetime)):
        return False
    # A time with no zone may be a day away from this machine's.
    slack = timedelta(days=last.tzinfo is None)
    return datetime.now(last.tzinfo) - last > _OLD * abs(last - before) + slack


def _facts(tracker: Tracker, summary: Plain) -> list[tuple[str, str]]:
    name, unit = _metrics(tracker)[0]
    facts = []
    if summary["total"]:
        facts.append(
            ("So far", f"{quantity(summary['so_far'], unit)} of {exact(summary['total'], unit)}")
        )
    if form := summary["form"]:
        move, size, relative = _GAINS[form]
        effect = estimate(
            abs(size * summary["gain"]), size * summary["gain_error"], "%" if relative else unit
        )
        way = "raises" if summary["gain"] > 0 else "lowers"
        facts.append(
            ("Response", f"{move} {way} {name.replace('outcome', 'the outcome')} by {effect}")
        )
        delay = count(summary["delay"], "step") if summary["delay"] else "none"
        facts.append(("Delay", delay + " for a rise; a cut acts at once" * summary["warms_up"]))
        slow = f"{1 - summary['inertia']:.0%} of a move shows in its first step"
        facts.append(("Inertia", slow if summary["inertia"] else "none"))
    if summary["steps"]:
        cycles = ", ".join(f"{cycle} ({chance(cycle.probability)})" for cycle in tracker.cycles())
        facts.append(("Cycles", cycles or "none found"))
        facts.append(
            ("Goal met", f"{summary['in_band']:,} of the last {count(summary['steps'], 'step')}")
        )
    return facts


def _chart(
    steps: list[Step], coming: list[Forecast], name: str, unit: str, log: bool, *, planned: bool
) -> Chart:
    times, (outcomes, settings, targets, tolerances) = _broken_at_gaps(steps)
    missed = [step for step in steps if not step.in_band]
    level, width = steps[0].target, steps[0].tolerance
    steady = all(step.target == level for step in steps)
    goal: Mark
    if width is None:
        changing = Line(times, targets, "limit", "goal", steps=True, dashed=True)
        goal = Rule("y", level, "limit", "goal", dashed=True) if steady else changing
    elif steady:
        goal = Span("y", level - width, level + width, "band")
    else:
        goal = Band(times, targets - tolerances, targets + tolerances, "band", "goal", steps=True)
    above = [
        goal,
        Line(times, outcomes, name, dots=len(steps) < 100),
        Points(
            [s.at for s in missed],
            [s.outcome for s in missed],
            count(len(missed), "miss", "misses"),
            "bad",
        ),
    ]
    below = [Line(times, settings, "setting", 1, steps=True, dots=len(steps) < 2)]
    if coming:
        ahead = [step.at for step in coming]
        below.append(
            Line(ahead, [step.setting for step in coming], "planned", 1, steps=True, dashed=True)
        )
        if planned:
            above.append(Line(ahead, [step.outcome for step in coming], "expected", dashed=True))
    first: Any = steps[0].at
    dated = isinstance(first, datetime)
    margin = timedelta(hours=1) if dated else 1
    view = (first - margin, first + margin) if len(steps) == 1 else None
    return Chart(
        f"Every {name} against the goal, and the settings that were made.",
        Axis("time" if dated else "step", view=view),
        Axis(name, unit=unit),
        above,
        Panel(Axis("setting", log=log), below),
    )


def _broken_at_gaps(steps: list[Step]) -> tuple[list[float | datetime], "np.ndarray"]:
    """Return the times and the numbers to plot, with NaN to break the lines at a long gap."""
    times = [step.at for step in steps]
    seconds = np.array([at.timestamp() if isinstance(at, datetime) else at for at in times])
    numbers = np.array(
        [(s.outcome, s.setting, s.target, s.tolerance or math.nan) for s in steps], float
    )
    breaks = np.flatnonzero(np.diff(seconds) > 3 * usual_gap(seconds))
    rows = np.insert(np.arange(len(steps)), breaks + 1, breaks)
    return [times[row] for row in rows.tolist()], np.insert(numbers, breaks + 1, np.nan, 0).T
