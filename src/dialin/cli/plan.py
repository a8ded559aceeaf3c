"""`dialin plan`: the best move and the chance, for a problem file, a log or the price example."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from dialin.cli import reading
from dialin.cli.output import JsonFlag, ReportOption, emit, export_option, option, output_file

if TYPE_CHECKING:
    from dialin.contract import Plain
    from dialin.planning.solving.answers import AnyPlan, Start
    from dialin.reports.blocks import Report


Number = float | None
Name = str | None
_SPELT = {"file": "FILE", "member": "--for", "controls": "--control"}


class _Found(NamedTuple):
    plan: "AnyPlan"
    start: "Start | None"
    report: "Report"
    data: "Plain"


def plan(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="A TOML problem or a saved plan.")
    ] = None,
    tries: Annotated[int | None, option("--tries", "N", "The deadline [default: 5].")] = None,
    error: Annotated[Number, option("--error", "X", "The error now.")] = None,
    setting: Annotated[
        Name, option("--setting", "X", "The setting now; with --from-log, its column.")
    ] = None,
    condition: Annotated[Number, option("--condition", "X", "The condition now.")] = None,
    chance: Annotated[Number, option("--chance", "P", "Find the tries for this chance.")] = None,
    objective: Annotated[Name, option("--objective", "NAME", "chance or discounted.")] = None,
    discount: Annotated[Number, option("--discount", "X", "For the discounted reward.")] = None,
    memory: Annotated[
        Name, option("--memory", "WHAT", "Hidden offset: possible, tried or a number of tries.")
    ] = None,
    sensitivity: Annotated[
        bool, option("--sensitivity", None, "Show what one more try is worth, and why.")
    ] = False,
    locks: Annotated[
        bool, option("--locks", None, "Show where it would stick if a failed move failed again.")
    ] = False,
    export: Annotated[Path | None, export_option("the look-up table")] = None,
    save: Annotated[Path | None, output_file("--save", "Write the plan as JSON.")] = None,
    log: Annotated[Path | None, option("--from-log", "FILE", "Fit the model to a log.")] = None,
    outcome: Annotated[Name, option("--outcome", "COLUMN", "Log: what was measured.")] = None,
    target: Annotated[Name, option("--target", "Y", "Log: the outcome wanted.")] = None,
    tolerance: Annotated[
        Name, option("--tolerance", "Y", "Log: how far off will do: 20, 10%.")
    ] = None,
    group: Annotated[
        Name, option("--group", "COLUMN", "Log: the column of shops or machines.")
    ] = None,
    member: Annotated[Name, option("--for", "NAME", "Log: the group to plan for.")] = None,
    controls: Annotated[
        list[str] | None, option("--control", "COLUMN[=X]", "Log: another influence. Repeatable.")
    ] = None,
    start: Annotated[Number, option("--start", "X", "Log: the setting now.")] = None,
    low: Annotated[Number, option("--low", "X", "Log: the lowest setting.")] = None,
    high: Annotated[Number, option("--high", "X", "Log: the highest setting.")] = None,
    step: Annotated[Number, option("--step", "X", "Log: the gap between settings.")] = None,
    max_step: Annotated[Number, option("--max-step", "X", "Log: the largest move.")] = None,
    move_cost: Annotated[Number, option("--move-cost", "X", "Log: a unit move's cost.")] = None,
    time: reading.TimeOption = None,
    day_first: reading.DayFirstOption = None,
    time_format: reading.TimeFormatOption = None,
    decimal: reading.DecimalOption = None,
    sheet: reading.SheetOption = None,
    as_json: JsonFlag = False,
    page: ReportOption = None,
) -> None:
    """Find the best move, and the chance of a hit by a deadline.

    The model comes from FILE, or is fitted to a log with --from-log and the options marked "Log".
    With neither, this plans the price example of Nasir and Baig (2020).
    """
    for_model = _given(
        error=error, condition=condition, objective=objective, discount=discount, memory=memory
    )
    how_to_read = _given(day_first=day_first, time_format=time_format, decimal=decimal, sheet=sheet)
    for_log = _given(outcome=outcome, target=target, tolerance=tolerance, time=time, start=start)
    for_log |= _given(group=group, member=member, controls=controls)
    for_log |= _given(low=low, high=high, step=step, max_step=max_step, move_cost=move_cost)
    shared = _given(setting=setting, tries=tries)
    if log is None:
        _refuse(for_log | how_to_read, "applies only with --from-log")
        found = _from_file(file, chance, locks, shared | for_model)
    else:
        _refuse(
            for_model | _given(file=file, chance=chance, locks=locks or None),
            "does not apply with --from-log",
        )
        found = _from_log(log, how_to_read, shared | for_log)
    if sensitivity:
        found = _with_sensitivity(found)
    if export is not None:
        found.plan.export(export, found.start)
    if save is not None:
        found.plan.save(save, found.start)
    emit(found.report, found.data, as_json=as_json, page=page)


def _given(**options: object) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def _refuse(options: dict[str, Any], reason: str) -> None:
    if options:
        name = next(iter(options))
        raise typer.BadParameter(f"{_SPELT.get(name, '--' + name.replace('_', '-'))} {reason}")


def _number_or_text(value: Any) -> Any:
    """--setting and --memory take either; the plan says which it needs."""
    try:
        return float(value) if isinstance(value, str) else value
    except ValueError:
        return value


def _from_file(
    file: Path | None, chance: float | None, locks: bool, options: dict[str, Any]
) -> _Found:
    from dialin.planning.briefing import brief
    from dialin.planning.problems import PRICE_EXAMPLE, read_problem, solve_problem
    from dialin.reports.planning import answers_report

    problem = {"model": PRICE_EXAMPLE} if file is None else read_problem(file)
    changes = {name: _number_or_text(value) for name, value in options.items()}
    solved, start = solve_problem(problem, changes)
    answers = brief(solved, start, chance, locks=locks)
    return _Found(solved, start, answers_report(solved, answers), answers)


def _from_log(log: Path, how_to_read: dict[str, Any], options: dict[str, Any]) -> _Found:
    from dialin.planning.from_log import plan_from_log
    from dialin.reports.fitted import fitted_report
    from dialin.tables import read_table

    needed = ("setting", "outcome", "target", "tolerance")
    _refuse({name: None for name in needed if name not in options}, "is needed with --from-log")
    fitted = plan_from_log(read_table(log, **how_to_read), **options)
    return _Found(fitted.plan, fitted.start, fitted_report(fitted), fitted.summary())


def _with_sensitivity(found: _Found) -> _Found:
    from dialin.planning.sensitivity import sensitivity
    from dialin.reports.blocks import Report
    from dialin.reports.sensitivity import sensitivity_blocks

    result = sensitivity(found.plan, found.start)
    report = Report(found.report.title, [*found.report.blocks, *sensitivity_blocks(result)])
    return found._replace(report=report, data=found.data | {"sensitivity": result.summary()})
