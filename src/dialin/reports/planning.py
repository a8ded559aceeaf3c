"""Reports on a plan and on a planner at work."""

from dialin.contract import Plain
from dialin.planning import Planner, Start
from dialin.planning.briefing import brief
from dialin.planning.solving.answers import TRIES_SEARCHED, AnyPlan
from dialin.reports.blocks import Block, Heading, Report, Table, Text, chance, number
from dialin.reports.plan_plots import plan_plots

_SHOWN = 5
_NO_START = "Give a start to get the move to make now, and the chance from there."


def plan_report(plan: AnyPlan, start: Start | None = None, wanted: float | None = None) -> Report:
    """Report the move and the chances from a start, and draw the policy."""
    return answers_report(plan, brief(plan, start, wanted))


def answers_report(plan: AnyPlan, answers: Plain) -> Report:
    """Lay out what `brief` found."""
    model = plan.model
    band = f"within {number(model.tolerance)} of {number(model.target)}"
    blocks = [
        *(_from_start(answers) if "start" in answers else [Text(_NO_START)]),
        *_locks(answers),
        *_all_starts(answers),
        *plan_plots(plan, answers),
    ]
    return Report(f"Plan to come {band} in at most {_tries(plan.tries)}", blocks)


def planner_report(planner: Planner) -> Report:
    counts = planner.summary()
    record = Text(
        f"So far: {_tries(counts['told'])}, {counts['hits']:,} in the band; "
        f"deadlines missed: {counts['failures']:,}."
    )
    if counts["chance"] is None:
        error, setting = counts["state"]["error"], counts["next_setting"]
        beyond = Text(
            f"The error, {error:g}, is beyond the model's grid, so the chance is unknown. "
            f"The next setting, {setting:g}, is that for the grid's end."
        )
        report = plan_report(planner.plan)
        return Report(report.title, [record, beyond, *report.blocks[1:]])
    report = plan_report(planner.plan, planner.state)
    return Report(report.title, [record, *report.blocks])


def _from_start(answers: Plain) -> list[Block]:
    move, setting = answers["move"], answers["next_setting"]
    facts = [
        ["Start", _place(answers["start"])],
        ["Move now", f"{move:+g}, to {setting:g}" if move else f"none: hold at {setting:g}"],
        ["Chance by the deadline", _percent(answers["chance"])],
    ]
    if answers["best_possible"] > answers["chance"] + 1e-9:
        facts.append(["No plan can do better than", _percent(answers["best_possible"])])
    if (finer := answers.get("on_finer_grid")) is not None and abs(
        finer - answers["chance"]
    ) > 0.02:
        facts.append(["On a finer grid", f"{_percent(finer)}, so use a smaller step for errors"])
    if answers["off_grid"] >= 0.0005:
        advice = "counted as failure; widen errors"
        facts.append(["Chance of leaving the grid", f"{_percent(answers['off_grid'])}, {advice}"])
    if answers["mean_tries"] is not None:
        facts.append(["Mean tries when it succeeds", number(answers["mean_tries"], 3)])
    facts.append(["Expected cost of the moves", number(answers["expected_cost"], 3)])
    if "wanted_chance" in answers:
        needed = answers["tries_needed"]
        spelt = f"more than {TRIES_SEARCHED}, if any" if needed is None else str(needed)
        facts.append([f"Tries needed for {100 * answers['wanted_chance']:g}%", spelt])
    rows = [
        [str(tries), _percent(hit), _percent(answers["by_deadline"][tries])]
        for tries, hit in enumerate(answers["hit_at"])
        if tries or hit
    ]
    return [Table([], facts), Table(["Try", "First hit", "Hit by then"], rows, len(rows) > 30)]


def _locks(answers: Plain) -> list[Block]:
    if not (locks := answers.get("locks")):
        return []
    rows = [
        [
            lock["kind"],
            ", ".join(f"{setting:g}" for setting in lock["settings"]),
            f"{len(lock['offsets']):,}, from {lock['offsets'][0]:g} to {lock['offsets'][-1]:g}",
            _percent(lock["chance"]),
        ]
        for lock in locks[:_SHOWN]
    ]
    total = chance(min(sum(lock["chance"] for lock in locks), 1))
    return [
        Heading("Locks"),
        Text(
            f"The chance that this plan retries a failed setting and never hits is {total}. "
            'With memory = "possible", the default, it cannot lock.'
        ),
        Table(["Kind", "Settings tried", "Offsets", "Chance"], rows),
    ]


def _all_starts(answers: Plain) -> list[Block]:
    hopeless = answers["out_of_reach"]
    examples = "; ".join(map(_place, hopeless["starts"][:_SHOWN]))
    facts = [
        ["Out of reach", f"{hopeless['count']:,}, such as {examples}" if examples else "none"],
        ["Monotone, with the sign seen", "yes" if answers["monotone"] else "no"],
    ]
    if chances := answers.get("all_starts"):
        spelt = f"{_percent(chances['mean'])} on average, {_percent(chances['worst'])} at worst"
        facts.insert(0, ["Chance from outside the band", spelt])
    return [Heading("All starts"), Table([], facts)]


def _place(start: Plain) -> str:
    parts = [f"{key} {start[key]:g}" for key in ("error", "setting", "condition") if key in start]
    if start.get("history"):
        parts.append(f"{_tries(len(start['history']))} remembered")
    if "tries_left" in start:
        parts.append(f"{_tries(start['tries_left'])} left")
    return ", ".join(parts)


def _tries(count: int) -> str:
    return "1 try" if count == 1 else f"{count:,} tries"


def _percent(probability: float) -> str:
    """These chances are exact, so they earn a decimal, and certainty where it is certain."""
    if 0.9995 <= probability < 1 - 1e-12:
        return "over 99.9%"
    return "under 0.1%" if 0 < probability < 0.0005 else f"{probability:.1%}"
