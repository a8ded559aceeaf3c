"""`dialin seek`: find the setting at which a command meets a target."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from dialin.cli import measuring
from dialin.cli.output import JsonFlag, ReportOption, SeedOption, emit, option, say
from dialin.cli.reading import DecimalOption, SheetOption
from dialin.errors import refusal

MAX_JOBS = 64
TRIES_WITH_BUDGET = 1000


def seek(
    context: typer.Context,
    command: Annotated[
        list[str], typer.Argument(metavar="COMMAND", help="After --, with {} for the setting.")
    ],
    *,
    low: Annotated[float | None, option("--low", "X", "The lowest setting to try.")] = None,
    high: Annotated[
        float | None, option("--high", "X", "The highest setting to try [default: no bound].")
    ] = None,
    values: Annotated[
        str | None, option("--values", "A,B,C", "In place of a range: the settings, in order.")
    ] = None,
    step: Annotated[float | None, option("--step", "X", "Try only steps of X from --low.")] = None,
    integer: Annotated[bool, option("--integer", None, "Try whole numbers only.")] = False,
    log: Annotated[bool, option("--log", None, "Search on a log scale.")] = False,
    target: Annotated[
        str | None, option("--target", "Y", "The outcome wanted: 200, 50ms, max, min, change.")
    ] = None,
    tolerance: Annotated[
        str | None, option("--tolerance", "Y", "How far off is good enough: 20, 5ms, 10%.")
    ] = None,
    limit: Annotated[
        list[str] | None,
        option("--limit", "RULE", "In place of a target: 'p99<=200ms', '>=0.9'. Repeatable."),
    ] = None,
    metric: Annotated[
        str | None, option("--metric", "NAME", "The field that --target is on, beside limits.")
    ] = None,
    find: Annotated[
        Literal["highest", "lowest"] | None,
        option("--find", None, "Which setting within the limits; with max or min, the knee."),
    ] = None,
    exact: measuring.ExactFlag = None,
    precision: Annotated[
        float | None, option("--precision", "SHARE", "How closely to find an edge or a knee.")
    ] = None,
    tries: Annotated[
        int | None,
        option("--tries", "N", "The most measurements [default: 30; with a budget, 1000]."),
    ] = None,
    effort: Annotated[
        str | None, option("--effort", "LEAST,FULL", "The range of {effort} in the command: 1,10.")
    ] = None,
    budget: Annotated[
        str | None, option("--budget", "AMOUNT", "The most wall time (10m), or total effort (60).")
    ] = None,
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
    name: Annotated[
        str | None, option("--name", "WORD", "What the report calls the setting.")
    ] = None,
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
    """Find the setting at which a command hits a target, just meets limits, or does best.

    Runs COMMAND with each {} replaced by a setting, and reads the last number that it prints.
    After an interruption, the same command line resumes.

    \b
      dialin seek --low 1 --high 500 --target 50ms --tolerance 10% -- ./measure {}
      dialin seek --low 1 --integer --limit 'p99<=200ms' -- ./load --rate {}
      dialin seek --values 1,2,4,8,16 --time --target min -- make -B -j{}

    Exit status: 0 landed, 2 error, 3 needs more tries, 4 out of reach or no change, 5 jumps over
    the band or hidden by skips, 6 not monotone or more than one change, 130 interrupted.
    """
    from dialin.programs.goal import Goal
    from dialin.programs.identity import fingerprint
    from dialin.programs.probe import Probe
    from dialin.programs.resuming import open_search
    from dialin.programs.searching import Deadline
    from dialin.programs.subjects import Settings
    from dialin.reports.seeking import seeker_report
    from dialin.seeking import Seeker
    from dialin.studies.typed import efforts_from, values_from

    goal = Goal(target, tolerance, limit or (), metric)
    recipe = measuring.recipe(context)
    recipe.require_markers(has_effort=effort is not None)
    efforts = None if effort is None else efforts_from(effort)
    total_effort, seconds = _budget(budget, has_effort=effort is not None)
    deadline = Deadline(seconds)
    probe = Probe(recipe, goal.levels())
    options = {
        "low": low,
        "high": high,
        "values": None if values is None else values_from(values),
        "step": step,
        "exact": exact,
        "effort": efforts,
        "metric": metric,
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
    if tries is None and budget is not None:
        tries = TRIES_WITH_BUDGET
    aim = {"target": target, "tolerance": tolerance, "limits": limit or None}
    given = options | aim | {"tries": tries, "budget": total_effort}
    seeker = Seeker.from_settings({key: given[key] for key in given if given[key] is not None})
    if warm_start is not None:
        from dialin.tables import read_table

        table = read_table(warm_start, decimal=decimal, sheet=sheet)
        seeker.warm_start(table, setting=setting_column, outcome=outcome_column)
    stop_early = not all_tries
    same = options | goal.canonical() | {"find": find or "highest", "precision": precision or 0.05}
    search = f"seek-{fingerprint(same, probe, earlier=seeker.history, stop_early=stop_early)}"
    with open_search(store, search, seeker, fresh=fresh, extend=extend) as saved:
        subject = Settings(probe, efforts[0] if efforts else None, may_skip=values is not None)
        seeker = measuring.search(saved, subject, deadline, jobs=jobs, stop_early=stop_early)
    result = seeker.result()
    data = result.summary() | {"study": saved.study.name}
    emit(
        seeker_report(seeker, measuring.wording(probe, name or recipe.setting_name())),
        data,
        as_json=as_json,
        page=report,
    )
    if as_json and result.verdict == "needs more tries":
        say("To keep these measurements and go on, add --continue and raise --tries.")
    raise typer.Exit(measuring.EXIT_STATUS[result.verdict])


def _budget(text: str | None, *, has_effort: bool) -> tuple[float | None, float | None]:
    """Return a total of effort and a number of seconds, of which a budget gives one."""
    from dialin.ground.quantities import check_quantity

    if text is None or (given := check_quantity("--budget", text)).unit:
        return None, measuring.seconds("--budget", text)
    if not has_effort:
        raise refusal("--budget", text, "a time such as 90s or 10m, unless --effort is given")
    return given.number, None
