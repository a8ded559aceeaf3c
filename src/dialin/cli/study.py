"""`dialin new`, `ask`, `tell` and `show`: a stored learner, for shell scripts and cron."""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from dialin.cli import reading
from dialin.cli.output import JsonFlag, ReportOption, SeedOption, emit, export_option, option
from dialin.learners import TOOLS, learner_class
from dialin.validate import one_of

if TYPE_CHECKING:
    from dialin.studies import Imported

DEFAULT_STORE = "dialin.db"


def argument(metavar: str, about: str) -> object:
    return typer.Argument(metavar=metavar, help=about, show_default=False)


Name = Annotated[str, argument("STUDY", "The study's name.")]
StoreOption = Annotated[
    str,
    option("--store", "FILE|URL", "A SQLite file or a postgresql:// URL.", envvar="DIALIN_STORE"),
]
MoreOption = Annotated[
    list[str] | None, option("--set", "NAME=VALUE", "Any other of the learner's arguments.")
]

_OWN = {"name", "kind", "problem", "more", "expire_after", "default_outcome", "store", "as_json"}


def _number(flag: str, metavar: str, about: str) -> object:
    """Take a number as one, and leave `50ms`, `10%` or `max` for the learner to read."""
    return option(flag, metavar, about, parser=_typed)


def _typed(text: str) -> object:
    from dialin.studies.typed import from_text

    return from_text(text)


def new(
    name: Name,
    kind: Annotated[str, argument("KIND", f"Its learner: {', '.join(TOOLS)}.")],
    options: Annotated[list[str] | None, argument("OPTION", "A chooser's options.")] = None,
    *,
    low: Annotated[float | None, option("--low", "X", "The lowest setting.")] = None,
    high: Annotated[float | None, option("--high", "X", "The highest setting.")] = None,
    values: Annotated[str | None, option("--values", "A,B,C", "A seeker's, in order.")] = None,
    integer: Annotated[bool | None, option("--integer", None, "Whole settings only.")] = None,
    log: Annotated[bool | None, option("--log", None, "Settings on a log scale.")] = None,
    start: Annotated[Any, _number("--start", "X", "The first setting.")] = None,
    max_step: Annotated[float | None, option("--max-step", "X", "The largest move.")] = None,
    max_step_up: Annotated[Any, _number("--max-step-up", "X", "A tracker's, upward.")] = None,
    max_step_down: Annotated[Any, _number("--max-step-down", "X", "And downward.")] = None,
    move_cost: Annotated[float | None, option("--move-cost", "X", "A tracker's, a unit.")] = None,
    target: Annotated[Any, _number("--target", "Y", "200 or 50ms; or max, min, change.")] = None,
    tolerance: Annotated[Any, _number("--tolerance", "Y", "How far off: 20, 5ms, 10%.")] = None,
    limits: Annotated[
        list[str] | None, option("--limit", "RULE", "Such as 'p99<=200ms'. Repeatable.")
    ] = None,
    metric: Annotated[str | None, option("--metric", "NAME", "What --target is on.")] = None,
    find: Annotated[
        Literal["highest", "lowest"] | None, option("--find", None, "Which setting is wanted.")
    ] = None,
    confidence: Annotated[float | None, option("--confidence", "P", "How sure to be.")] = None,
    precision: Annotated[Any, _number("--precision", "SHARE", "Of a seeker's edge.")] = None,
    increasing: Annotated[
        bool | None, option("--increasing/--decreasing", None, "The direction, if known.")
    ] = None,
    approach: Annotated[str | None, option("--approach", "below|above", "From one side.")] = None,
    too_far: Annotated[str | None, option("--too-far", "high|low", "Where it breaks.")] = None,
    exact: Annotated[
        bool | None, option("--exact/--noisy", None, "Whether a repeat gives the same.")
    ] = None,
    tries: Annotated[int | None, option("--tries", "N", "A seeker's or planner's tries.")] = None,
    effort: Annotated[str | None, option("--effort", "LEAST,FULL", "Of a try: 1,10.")] = None,
    budget: Annotated[Any, _number("--budget", "TOTAL", "A seeker's total effort.")] = None,
    minimize: Annotated[bool | None, option("--minimize", None, "Rewards are costs.")] = None,
    min_share: Annotated[
        float | None, option("--min-share", "P", "A floor on each option's probability.")
    ] = None,
    step: Annotated[
        Any, _number("--step", "STEP", "A tracker's, such as 1h; a seeker's between settings.")
    ] = None,
    delay: Annotated[Any, _number("--delay", "SPAN", "Until a tracker's setting acts.")] = None,
    total: Annotated[Any, _number("--total", "Y", "A tracker's sum for each window.")] = None,
    window: Annotated[Any, _number("--window", "SPAN", "Such as 1d.")] = None,
    max_period: reading.MaxPeriodOption = None,
    periods: reading.PeriodOption = None,
    timezone: reading.TimezoneOption = None,
    problem: Annotated[Path | None, option("--problem", "FILE", "A planner's problem.")] = None,
    more: MoreOption = None,
    expire_after: Annotated[
        str | None, option("--expire-after", "SPAN", "Close untold tickets after 30m, 2d, ...")
    ] = None,
    default_outcome: Annotated[
        str | None, option("--default-outcome", "Y", "What an expired ticket counts as.")
    ] = None,
    seed: SeedOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonFlag = False,
) -> None:
    """Create a study. Running it again with the same settings is harmless.

    \b
      dialin new region chooser east west
      dialin new load seeker --low 10 --high 5000 --integer --limit 'p99<=200ms'
      dialin new pool seeker --values 4,8,16,32,64 --target max --tolerance 3%
      dialin new price tracker --low 1 --high 5 --target 4000 --tolerance 400 --step 1h
    """
    # All other arguments have the names of the learners' own.
    settings = {key: one for key, one in locals().items() if key not in _OWN and one is not None}
    from dialin.studies import Study, typed
    from dialin.studies.definition import rehearse

    wall_clock = TOOLS[one_of("KIND", kind, TOOLS)].wall_clock
    if values is not None:
        settings["values"] = typed.values_from(values)
    if effort is not None:
        settings["effort"] = typed.efforts_from(effort)
    if problem is not None:
        from dialin.planning import read_problem

        settings = read_problem(problem) | settings
    learner = learner_class(kind).from_settings(settings | typed.pairs_from("--set", more or ()))
    rehearse(learner, wall_clock=wall_clock)
    with Study(
        store,
        name,
        learner,
        expire_after=expire_after,
        default_outcome=typed.as_typed(default_outcome),
        wall_clock=wall_clock,
    ) as study:
        if as_json:
            print(json.dumps(study.summary()))


def ask(
    name: Name,
    *,
    at: Annotated[
        str | None, option("--at", "TIME", "A step, or 2027-03-01T09:00 [default: now].")
    ] = None,
    available: Annotated[
        list[str] | None, option("--available", "OPTION", "Choose among these. Repeatable.")
    ] = None,
    context: Annotated[
        list[str] | None, option("--context", "FIELD=TEXT", "A chooser's segment. Repeatable.")
    ] = None,
    target: Annotated[Any, _number("--target", "Y", "A tracker's target.")] = None,
    more: MoreOption = None,
    key: Annotated[
        str | None, option("--key", "TEXT", "Asking again with it gives the same ticket.")
    ] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonFlag = False,
) -> None:
    """Print a ticket's number, a tab, and the option or setting to use, with any effort.

    \b
      read ticket region <<< "$(dialin ask region)"
    """
    from dialin.studies import Study
    from dialin.studies.typed import from_text, pairs_from

    with Study(store, name) as study:
        given = {
            "at": at and from_text(at),
            "available": list(map(study.value_from, available or ())) or None,
            "context": pairs_from("--context", context or (), str) or None,
            "target": target,
            "key": key,
        }
        ticket = study.ask(**given | pairs_from("--set", more or ()))
    if as_json:
        print(json.dumps(ticket.to_plain()))
    else:
        parts = ticket.value.values() if isinstance(ticket.value, dict) else [ticket.value]
        print(ticket.id, *parts, sep="\t")


def tell(
    name: Name,
    ticket: Annotated[int | None, argument("TICKET", "The number that ask printed.")] = None,
    outcome: Annotated[list[str] | None, argument("OUTCOME", "What was measured.")] = None,
    *,
    value: Annotated[
        str | None, option("--value", "X", "What was really used, if not what was asked.")
    ] = None,
    correct: Annotated[bool, option("--correct", None, "Replace the earlier outcome.")] = False,
    undo: Annotated[bool, option("--undo", None, "Take the ticket back.")] = False,
    table: Annotated[Path | None, option("--import", "TABLE", "Learn from earlier rows.")] = None,
    context: Annotated[
        list[str] | None, option("--context", "COLUMN", "Import it as a segment. Repeatable.")
    ] = None,
    column: Annotated[
        list[str] | None, option("--column", "ROLE=NAME", "Such as option=item_id. Repeatable.")
    ] = None,
    ignore: Annotated[
        list[str] | None, option("--ignore", "COLUMN", "Leave a column out. Repeatable.")
    ] = None,
    all_rows: Annotated[
        bool, option("--all-rows", None, "Import even rows that look like earlier ones.")
    ] = False,
    add: Annotated[str | None, option("--add", "OPTION", "Give a chooser an option.")] = None,
    retire: Annotated[str | None, option("--retire", "OPTION", "Stop offering one.")] = None,
    day_first: reading.DayFirstOption = None,
    decimal: reading.DecimalOption = None,
    sheet: reading.SheetOption = None,
    time_format: reading.TimeFormatOption = None,
    more: MoreOption = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonFlag = False,
) -> None:
    """Give a ticket its outcome. The same tell again is harmless; another is refused.

    \b
      dialin tell region 7 -0.5                a number, pass, fail, 3/20 or 'too far'
      dialin tell load 8 p99=180ms errors=0    named metrics
      dialin tell region 7 0.5 --correct
      dialin tell region 7 --undo
      dialin tell region --import history.csv
    """
    from dialin.studies import Study
    from dialin.studies.typed import outcome_from, pairs_from

    jobs = sum(job is not None for job in (ticket, table, add, retire))
    complete = (ticket is not None) == (bool(outcome) + undo)
    if jobs != 1 or not complete or ((correct or value is not None) and not outcome):
        raise typer.BadParameter(
            "give one of: TICKET OUTCOME, TICKET --undo, --import, --add, --retire"
        )
    with Study(store, name) as study:
        if table is not None:
            from dialin.tables import read_table

            rows = read_table(
                table, day_first=day_first, decimal=decimal, sheet=sheet, time_format=time_format
            )
            roles = pairs_from("--column", column or (), str)
            count = study.import_history(
                rows, context=context or (), columns=roles, ignore=ignore or (), all_rows=all_rows
            )
            result = {"imported": count}
            print(*_import_notes(count, len(rows)), sep="\n", file=sys.stderr)
        elif ticket is None:
            method, text = ("retire", retire or "") if add is None else ("add", add)
            study.change(method, study.value_from(text))
            result = study.summary()
        elif outcome:
            used = None if value is None else study.value_from(value)
            report = study.correct if correct else study.tell
            given = {"ticket": ticket, "outcome": outcome_from(outcome), "value": used}
            result = report(**pairs_from("--set", more or ()) | given).to_plain()
        else:
            result = study.undo(ticket).to_plain()
    if as_json:
        print(json.dumps(result))


def _import_notes(count: "Imported", rows: int) -> Iterator[str]:
    yield f"Imported {count:,} outcomes."
    if count.early:
        yield (
            f"Left {count.early:,} for a later export: older tickets were still open, so only "
            "the quick outcomes were known."
        )
    if rest := rows - count - count.early:
        yield f"The other {rest:,} rows were here already, or have no outcome."
    used = (f"{', '.join(names)} ({role})" for role, names in count.used.items())
    yield f"Columns used: {'; '.join(used)}."
    if count.unused:
        yield f"Columns not used: {', '.join(count.unused)}."


def show(
    name: Annotated[str | None, argument("STUDY", "The study's name.")] = None,
    *,
    export: Annotated[Path | None, export_option("every ticket")] = None,
    store: StoreOption = DEFAULT_STORE,
    as_json: JsonFlag = False,
    report: ReportOption = None,
) -> None:
    """Show what a study has learnt or, with no name, list the studies."""
    from dialin.reports.studies import store_report, study_report
    from dialin.studies import Study, list_studies, store_label

    if name is None:
        if export is not None:
            raise typer.BadParameter("name the study to export")
        listings = list_studies(store)
        data = [listing.to_plain() for listing in listings]
        emit(store_report(listings, store_label(store)), data, as_json=as_json, page=report)
        return
    with Study(store, name) as study:
        if export is not None:
            study.export_history(export)
            print(f"Tickets: {export}", file=sys.stderr)
        emit(
            study_report(study), study.summary() if as_json else None, as_json=as_json, page=report
        )
