"""`dialin seek`: find the setting at which a command meets a target."""

from pathlib import Path
from typing import Annotated, Literal, cast

import typer

from dialin.cli import measuring
from dialin.cli.output import JsonFlag, ReportOption, SeedOption, emit, option
from dialin.cli.reading import DecimalOption, SheetOption

MAX_JOBS = 64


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
    confidence: measuring.ConfidenceOption = 0.95,
    increasing: Annotated[
        bool | None, option("--increasing/--decreasing", None, "The direction, if you know it.")
    ] = None,
    regex: measuring.RegexOption = None,
    field: measuring.FieldOption = None,
    unit: measuring.UnitOption = None,
    time: measuring.TimeFlag = False,
    exit_status: measuring.ExitStatusFlag = False,
    out_of: measuring.OutOfOption = None,
    guess: Annotated[float, option("--guess", "P", "The chance of a pass by luck.")] = 0.0,
    lapse: Annotated[float, option("--lapse", "P", "The chance of a fail by accident.")] = 0.0,
    stderr: measuring.StderrFlag = False,
    ignore_status: measuring.IgnoreStatusFlag = False,
    placeholder: Annotated[str, option("--placeholder", "TEXT", "Marks the setting.")] = "{}",
    start: Annotated[float | None, option("--start", "X", "The first setting to try.")] = None,
    max_step: Annotated[float | None, option("--max-step", "X", "The largest move.")] = None,
    approach: Annotated[
        Literal["below", "above"] | None,
        option("--approach", None, "Creep toward the answer from one side."),
    ] = None,
    warmup: measuring.WarmupOption = 0,
    timeout: measuring.TimeoutOption = None,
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
    store: measuring.StoreOption = None,
    fresh: measuring.FreshFlag = False,
    extend: measuring.ContinueFlag = False,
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
    from dialin.errors import refusal
    from dialin.programs.goal import Goal
    from dialin.programs.identity import fingerprint
    from dialin.programs.probe import Probe, Recipe
    from dialin.programs.resuming import default_store, open_search
    from dialin.programs.searching import Deadline
    from dialin.programs.subjects import Settings
    from dialin.reports.seeking import seeker_report
    from dialin.seeking import Seeker

    goal = Goal(target, tolerance, limit or ())
    recipe = Recipe(
        command=command,
        placeholder=placeholder,
        regex=regex,
        field=field,
        time=time,
        exit_status=exit_status,
        stderr=stderr,
        out_of=out_of,
        timeout=measuring.seconds("--timeout", timeout),
        too_far=too_far,
        ignore_status=ignore_status,
        unit=unit or (),
        warmup=warmup,
    )
    if not recipe.mentions(placeholder):
        allowed = f"given after --, with {placeholder} where the setting goes"
        raise refusal("the command", " ".join(command), allowed)
    probe = Probe(recipe, goal.levels())
    options = goal.canonical() | {
        "low": low,
        "high": high,
        "integer": integer,
        "log": log,
        "find": find,
        "precision": precision,
        "confidence": confidence,
        "increasing": increasing,
        "guess": guess,
        "lapse": lapse,
        "start": start,
        "max_step": max_step,
        "approach": approach,
        "too_far": too_far,
        "seed": seed,
    }
    seeker = Seeker.from_settings(options | {"tries": tries})
    if warm_start is not None:
        from dialin.tables import read_table

        table = read_table(warm_start, decimal=decimal, sheet=sheet)
        seeker.warm_start(table, setting=setting_column, outcome=outcome_column)
    stop_early = not all_tries
    name = f"seek-{fingerprint(options, probe, earlier=seeker.history, stop_early=stop_early)}"
    with open_search(
        store or default_store(), name, seeker, fresh=fresh, extend=extend, stop_early=stop_early
    ) as saved:
        subject = Settings(probe, None, may_skip=False)
        measuring.search(saved, subject, probe, Deadline(None), jobs=jobs, stop_early=stop_early)
        seeker = cast(Seeker, saved.study.learner)
    result = seeker.result()
    data = result.summary() | {"study": saved.study.name}
    emit(seeker_report(seeker, probe.units), data, as_json=as_json, page=report)
    if result.verdict == "needs more tries":
        measuring.say("To keep these measurements and go on, add --continue and raise --tries.")
    raise typer.Exit(measuring.EXIT_STATUS[result.verdict])
