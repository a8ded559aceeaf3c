"""`dialin seek`: find the setting at which a command meets a target."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal, cast

import typer

from dialin.cli.output import JsonFlag, ReportOption, SeedOption, emit, option, progress
from dialin.cli.reading import DecimalOption, SheetOption

if TYPE_CHECKING:
    from dialin.programs.probe import Probe
    from dialin.programs.resuming import Saved

MAX_JOBS = 64
EXIT_STATUS = {
    "landed": 0,
    "needs more tries": 3,
    "out of reach": 4,
    "jumps over the band": 5,
    "not monotone": 6,
}


def seek(
    command: Annotated[
        list[str], typer.Argument(metavar="COMMAND", help="After --, with {} for the setting.")
    ],
    *,
    low: Annotated[float, option("--low", "X", "The lowest setting to try.")],
    high: Annotated[float, option("--high", "X", "The highest setting to try.")],
    integer: Annotated[bool, option("--integer", None, "Try whole numbers only.")] = False,
    log: Annotated[bool, option("--log", None, "Search on a log scale.")] = False,
    target: Annotated[str | None, option("--target", "Y", "The outcome wanted: 200, 50ms.")] = None,
    tolerance: Annotated[
        str | None, option("--tolerance", "Y", "How far off is good enough: 20, 5ms, 10%.")
    ] = None,
    limit: Annotated[
        list[str] | None,
        option("--limit", "RULE", "In place of a target: 'p99<=200ms', '>=0.9'. Repeatable."),
    ] = None,
    find: Annotated[
        Literal["highest", "lowest"], option("--find", None, "Which setting within the limits.")
    ] = "highest",
    precision: Annotated[
        float, option("--precision", "SHARE", "How closely to find the edge of the limits.")
    ] = 0.05,
    tries: Annotated[int, option("--tries", "N", "The most runs of the command.")] = 30,
    all_tries: Annotated[bool, option("--all-tries", None, "Go on even when sure.")] = False,
    confidence: Annotated[float, option("--confidence", "P", "How sure to be.")] = 0.95,
    increasing: Annotated[
        bool | None, option("--increasing/--decreasing", None, "The direction, if you know it.")
    ] = None,
    regex: Annotated[
        str | None, option("--regex", "PATTERN", "Read the group of the last match.")
    ] = None,
    field: Annotated[
        str | None, option("--field", "NAME", "Read a JSON path (a.b.0) or a labelled number.")
    ] = None,
    time: Annotated[bool, option("--time", None, "Read the run time.")] = False,
    exit_status: Annotated[
        bool, option("--exit-status", None, "Read pass (status 0) or fail.")
    ] = False,
    out_of: Annotated[
        int | None, option("--out-of", "N", "The number read counts successes in N trials.")
    ] = None,
    guess: Annotated[float, option("--guess", "P", "The chance of a pass by luck.")] = 0.0,
    lapse: Annotated[float, option("--lapse", "P", "The chance of a fail by accident.")] = 0.0,
    stderr: Annotated[bool, option("--stderr", None, "Read standard error.")] = False,
    ignore_status: Annotated[
        bool, option("--ignore-status", None, "Read the output whatever the exit status.")
    ] = False,
    placeholder: Annotated[str, option("--placeholder", "TEXT", "Marks the setting.")] = "{}",
    start: Annotated[float | None, option("--start", "X", "The first setting to try.")] = None,
    max_step: Annotated[float | None, option("--max-step", "X", "The largest move.")] = None,
    approach: Annotated[
        Literal["below", "above"] | None,
        option("--approach", None, "Creep toward the answer from one side."),
    ] = None,
    timeout: Annotated[
        float | None, option("--timeout", "SECONDS", "End a run, with its children, after this.")
    ] = None,
    too_far: Annotated[
        Literal["high", "low"] | None,
        option("--too-far", None, "A time-out or crash means the setting was too high, or low."),
    ] = None,
    jobs: Annotated[int, option("--jobs", "N", "Runs at once.", min=1, max=MAX_JOBS)] = 1,
    warm_start: Annotated[
        Path | None, option("--warm-start", "TABLE", "Earlier settings and their outcomes.")
    ] = None,
    setting_column: Annotated[
        str | None, option("--setting-column", "NAME", "That table's settings.")
    ] = None,
    outcome_column: Annotated[
        str | None, option("--outcome-column", "NAME", "That table's outcomes.")
    ] = None,
    decimal: DecimalOption = None,
    sheet: SheetOption = None,
    store: Annotated[
        str | None, option("--store", "FILE|URL", "Where to save [default: your state folder].")
    ] = None,
    fresh: Annotated[bool, option("--fresh", None, "Do not resume an unfinished search.")] = False,
    extend: Annotated[
        bool, option("--continue", None, "Take up a finished search, with more --tries.")
    ] = False,
    seed: SeedOption = None,
    as_json: JsonFlag = False,
    report: ReportOption = None,
) -> None:
    """Find the setting at which a command hits a target, or just meets limits.

    Runs COMMAND with each {} replaced by a setting, and reads the last number that it prints.
    After an interruption, the same command line resumes.

    \b
      dialin seek --low 1 --high 500 --target 50ms --tolerance 10% -- ./measure {}
      dialin seek --low 1 --high 500 --integer --limit 'p99<=200ms' -- ./load --rate {}

    Exit status: 0 landed, 2 error, 3 needs more tries, 4 out of reach, 5 jumps over the band,
    6 not monotone, 130 interrupted.
    """
    from dialin.programs.goal import parse_goal
    from dialin.programs.probe import Probe, Recipe
    from dialin.programs.resuming import default_store, open_search
    from dialin.reports.seeking import seeker_report
    from dialin.seeking import Seeker

    goal = parse_goal(target, tolerance, limit or ())
    recipe = Recipe(
        command=command,
        placeholder=placeholder,
        regex=regex,
        field=field,
        time=time,
        exit_status=exit_status,
        stderr=stderr,
        out_of=out_of,
        timeout=timeout,
        too_far=too_far,
        ignore_status=ignore_status,
    )
    probe = Probe(recipe, goal.units)
    seeker = Seeker(
        **goal.arguments,
        low=low,
        high=high,
        integer=integer,
        log=log,
        find=find,
        precision=precision,
        tries=tries,
        confidence=confidence,
        increasing=increasing,
        guess=guess,
        lapse=lapse,
        start=start,
        max_step=max_step,
        approach=approach,
        too_far=too_far,
        seed=seed,
    )
    if warm_start is not None:
        from dialin.tables import read_table

        table = read_table(warm_start, decimal=decimal, sheet=sheet)
        seeker.warm_start(table, setting=setting_column, outcome=outcome_column)
    store = store or default_store()
    saved = open_search(store, seeker, probe, fresh=fresh, extend=extend, stop_early=not all_tries)
    with saved.study as study:
        _search(saved, probe, jobs=jobs, stop_early=not all_tries)
        seeker = cast(Seeker, study.learner)
    result = seeker.result()
    data = result.summary() | {"study": study.name}
    emit(seeker_report(seeker, goal.units), data, as_json=as_json, page=report)
    if result.verdict == "needs more tries":
        _say("To keep these measurements and go on, add --continue and raise --tries.")
    raise typer.Exit(EXIT_STATUS[result.verdict])


def _search(saved: "Saved", probe: "Probe", *, jobs: int, stop_early: bool) -> None:
    from dialin.programs.searching import measurements
    from dialin.reports.blocks import chance, number

    if saved.carried:
        _say(f"Resuming after try {saved.carried}; --fresh starts again.")
    try:
        with progress("Measuring") as advance:
            for tried, outcome, seeker in measurements(
                saved.study, probe, jobs=jobs, stop_early=stop_early
            ):
                best = seeker.result()
                advance(seeker.tries_used, seeker.tries)
                _say(
                    f"try {seeker.tries_used}/{seeker.tries}: {number(tried)} -> "
                    f"{probe.describe(outcome)}  "
                    f"(best {number(best.setting)}, confidence {chance(best.confidence)})"
                )
    except KeyboardInterrupt:
        _say("Interrupted. The measurements are saved: the same command line resumes.")
        raise


def _say(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
