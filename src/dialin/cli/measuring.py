"""What `seek` and `bisect` share: the options that say what to read, and the run of a search."""

import dataclasses
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from dialin.cli.output import option, progress, say

if TYPE_CHECKING:
    from dialin.programs.probe import Probe, Recipe
    from dialin.programs.resuming import Saved
    from dialin.programs.searching import Deadline
    from dialin.programs.subjects import Subject
    from dialin.reports.readings import Wording
    from dialin.seeking import Seeker

EXIT_STATUS = {
    "landed": 0,
    "needs more tries": 3,
    "out of reach": 4,
    "no change": 4,
    "jumps over the band": 5,
    "hidden by skips": 5,
    "not monotone": 6,
    "more than one change": 6,
}

RegexOption = Annotated[
    str | None, option("--regex", "PATTERN", "Read the group of the last match.")
]
FieldOption = Annotated[
    str | None, option("--field", "NAME", "Read this field; `dialin fields` lists them.")
]
UnitOption = Annotated[
    list[str] | None,
    option("--unit", "[NAME=]UNIT", "The unit of a number printed with none. Repeatable."),
]
TimeFlag = Annotated[bool, option("--time", None, "Read the run time.")]
ExitStatusFlag = Annotated[bool, option("--exit-status", None, "Read pass (status 0) or fail.")]
OutOfOption = Annotated[
    int | None, option("--out-of", "N", "The number read counts successes in N trials.")
]
StderrFlag = Annotated[bool, option("--stderr", None, "Read standard error.")]
IgnoreStatusFlag = Annotated[
    bool, option("--ignore-status", None, "Read the output whatever the exit status.")
]
TimeoutOption = Annotated[
    str | None, option("--timeout", "TIME", "End a run and its children after: 30, 2m.")
]
WarmupOption = Annotated[
    int, option("--warmup", "N", "Unmeasured runs after each move.", min=0, max=1000)
]
ExactFlag = Annotated[
    bool | None,
    option("--exact/--noisy", None, "Whether a repeat gives the same [default: found out]."),
]
ConfidenceOption = Annotated[float, option("--confidence", "P", "How sure to be.")]
StoreOption = Annotated[
    str | None, option("--store", "FILE|URL", "Where to save [default: your state folder].")
]
FreshFlag = Annotated[bool, option("--fresh", None, "Do not resume an unfinished search.")]
ContinueFlag = Annotated[
    bool, option("--continue", None, "Take up a finished search, with more --tries.")
]


def seconds(flag: str, text: str | None) -> float | None:
    from dialin.errors import refusal
    from dialin.ground.quantities import check_quantity, same_kind

    if text is None:
        return None
    given = check_quantity(flag, text)
    if given.number <= 0 or not same_kind(given.unit or "s", "s"):
        raise refusal(flag, text, "a time above 0, such as 90s or 10m")
    return given.to("s")


def recipe(context: typer.Context) -> "Recipe":
    """Gather those of a command's options that say how to measure."""
    from dialin.programs.probe import Recipe

    names = {field.name for field in dataclasses.fields(Recipe)}
    given = {name: value for name, value in context.params.items() if name in names}
    given |= {"timeout": seconds("--timeout", given["timeout"]), "unit": given["unit"] or ()}
    return Recipe(**given)


def search(saved: "Saved", subject: "Subject", deadline: "Deadline", **how: Any) -> "Seeker":
    """Run a search, and show each try as it arrives, so that a misreading shows at once."""
    from dialin.ground.spelling import chance
    from dialin.programs.searching import measurements
    from dialin.reports.readings import Wording, spell_outcome

    if saved.has_twin:
        say("The same search is running elsewhere. This one is separate; each may slow the other.")
    if saved.carried:
        say(f"Resuming after try {saved.carried}; --fresh starts again.")
    probe, remarked, seeker = subject.probe, 0, None
    saved.recall_units(probe)
    try:
        with progress("Measuring") as advance:
            for setting, effort, outcome, seeker in measurements(
                saved.study, subject, deadline, **how
            ):
                saved.keep_units(probe)
                best, words = seeker.result(), Wording().suiting(seeker)
                advance(seeker.tries_used, seeker.tries)
                at = words.spell(setting) + (f" at effort {effort:g}" if effort else "")
                say(
                    f"try {seeker.tries_used}/{seeker.tries}: {at} -> "
                    f"{spell_outcome(outcome, probe.units)}  "
                    f"(best {words.spell(best.setting)}, confidence {chance(best.confidence)})"
                )
                for remark in probe.remarks[remarked:]:
                    say(remark)
                    remarked += 1
    except KeyboardInterrupt:
        say("Interrupted. The measurements are saved: the same command line resumes.")
        raise
    if deadline.reached:
        say("The budget has no time for another try.")
    return seeker or cast("Seeker", saved.study.learner)


def wording(probe: "Probe", setting: str) -> "Wording":
    from dialin.reports.readings import Wording

    recipe = probe.recipe
    outcome = "run time" if recipe.time else recipe.field
    return Wording(setting, outcome or "outcome", probe.units, is_command=True)
