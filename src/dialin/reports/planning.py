"""Reports on a plan and on a planner at work."""

from collections.abc import Sequence
from dataclasses import replace

from dialin.contract import Plain
from dialin.ground.spelling import band, chance, count, exact, number
from dialin.planning import ErrorModel, Planner, Start
from dialin.planning.briefing import brief
from dialin.planning.solving.answers import TRIES_SEARCHED, AnyPlan
from dialin.reports.blocks import Answer, Block, Heading, Report, Table, Text
from dialin.reports.plan_charts import plan_charts

_SHOWN = 5
_LIKELY = 0.5
_AFTER_A_MISS = "Measure there; after a miss, plan again with one try fewer."
_COARSE = (
    "The errors span too much for so narrow an effect. The chance from a given start is what this "
    "plan delivers, but there are no figures for all starts. A narrower range of errors would give "
    "them, and perhaps a better plan."
)


def plan_report(plan: AnyPlan, start: Start | None = None) -> Report:
    """Report the move and the chances from a start, and draw the policy."""
    return answers_report(plan, brief(plan, start))


def answers_report(plan: AnyPlan, answers: Plain) -> Report:
    """Lay out what `brief` found."""
    blocks = [
        _answer(plan, answers) if "start" in answers else _answer_for_all(plan, answers),
        *(_from_start(answers) if "start" in answers else []),
        *_locks(answers),
        *([Text(_COARSE)] if answers["coarse"] else _all_starts(answers)),
        *plan_charts(plan, answers),
    ]
    return Report(f"Plan for {_tries(plan.tries)}", blocks)


def planner_report(planner: Planner) -> Report:
    counts = planner.summary()
    known = counts["chance"] is not None
    report = plan_report(planner.plan, planner.state if known else None)
    answer, *rest = report.blocks
    if isinstance(answer, Answer) and answer.next == _AFTER_A_MISS:
        answer = replace(answer, next="Measure there, and tell the outcome.")
    if not known:
        answer = Answer(
            f"Try {exact(counts['next_setting'])} next, as for an error at the end of the grid.",
            f"The error, {exact(counts['state']['error'])}, is beyond the model's grid, so the "
            "chance is unknown.",
            "Widen the model's errors if this recurs.",
            "warn",
        )
    record = Text(
        f"So far: {_tries(counts['told'])}, {counts['hits']:,} in the band, and "
        f"{count(counts['failures'], 'deadline')} missed."
    )
    return Report(report.title, [answer, record, *rest])


def _aim(plan: AnyPlan) -> str:
    model = plan.model
    what = "error" if isinstance(model, ErrorModel) and not model.target else "outcome"
    return f"the {what} to {band(model.target, model.tolerance)}"


def _answer(plan: AnyPlan, answers: Plain) -> Answer:
    now, move = exact(answers["start"]["setting"]), answers["move"]
    left = _tries(len(answers["hit_at"]) - 1)
    if answers["hit_at"][0]:
        return Answer(f"The setting {now} has already brought {_aim(plan)}.", tone="good")
    if not answers["chance"]:
        advice = "Allow more tries or larger moves."
        return Answer(
            f"From here, this plan cannot bring {_aim(plan)} in {left}.", "", advice, "warn"
        )
    turn = f"{'Raise' if move > 0 else 'Lower'} the setting from {now} to"
    return Answer(
        f"{turn if move else 'Keep the setting at'} {exact(answers['next_setting'])}.",
        f"Under the model, the chance of bringing {_aim(plan)} within {left} is "
        f"{_percent(answers['chance'])}.",
        _AFTER_A_MISS,
        "open" if answers["chance"] >= _LIKELY else "warn",
    )


def _answer_for_all(plan: AnyPlan, answers: Plain) -> Answer:
    chances = answers.get("all_starts")
    return Answer(
        f"This plan aims to bring {_aim(plan)} within {_tries(plan.tries)}.",
        f"Under the model, its chance is {_percent(chances['mean'])} on average."
        if chances
        else "",
        "Give a start to get the move to make now, and the chance from there.",
    )


def _from_start(answers: Plain) -> list[Block]:
    facts = [["Start", _place(answers["start"])]]
    if answers["best_possible"] > answers["chance"] + 1e-9 and not answers["coarse"]:
        facts.append(["No plan can do better than", _percent(answers["best_possible"])])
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
        return [Text("No run of this plan repeats a try that has failed.")] * (locks is not None)
    total, hidden = chance(sum(lock["chance"] for lock in locks)), answers["model"] == "offset"
    about = (
        f"The chance that this plan retries a failed setting and never hits is {total}. "
        'With memory = "possible", the default, it cannot lock.'
        if hidden
        else "If a move that has failed were to fail the same way again, the chance that this plan "
        f"repeats one and never hits would be {total}."
    )
    rows = [
        [lock["kind"], ", ".join(map(exact, lock["settings"])), _percent(lock["chance"])]
        + ([_offsets(lock["offsets"])] if hidden else [])
        for lock in locks[:_SHOWN]
    ]
    header = ["Kind", "Settings tried", "Chance"] + ["Offsets"] * hidden
    return [Heading("Locks"), Text(about), Table(header, rows)]


def _offsets(offsets: Sequence[float]) -> str:
    return f"{len(offsets):,}, from {exact(offsets[0])} to {exact(offsets[-1])}"


def _all_starts(answers: Plain) -> list[Block]:
    hopeless = answers["out_of_reach"]
    examples = "; ".join(map(_place, hopeless["starts"][:_SHOWN]))
    facts = [
        [
            "Starts out of reach",
            f"{hopeless['count']:,}, such as {examples}" if examples else "none",
        ],
        ["Every move pushes one known way", "yes" if answers["monotone"] else "no"],
    ]
    if chances := answers.get("all_starts"):
        spelt = f"{_percent(chances['mean'])} on average, {_percent(chances['worst'])} at worst"
        facts.insert(0, ["Chance from outside the band", spelt])
    return [Heading("All starts"), Table([], facts)]


def _place(start: Plain) -> str:
    parts = [
        f"{key} {exact(start[key])}" for key in ("error", "setting", "condition") if key in start
    ]
    if start.get("history"):
        parts.append(f"{_tries(len(start['history']))} remembered")
    if "tries_left" in start:
        parts.append(f"{_tries(start['tries_left'])} left")
    return ", ".join(parts)


def _tries(tries: int) -> str:
    return count(tries, "try", "tries")


def _percent(probability: float) -> str:
    """These chances are exact, so they earn a decimal, and certainty where it is certain."""
    if 0.9995 <= probability < 1 - 1e-12:
        return "over 99.9%"
    return "under 0.1%" if 0 < probability < 0.0005 else f"{probability:.1%}"
