"""`dialin track`."""

from pathlib import Path
from typing import Annotated

import typer

from dialin.cli import reading
from dialin.cli.output import (
    JsonFlag,
    ReportOption,
    SeedOption,
    emit,
    export_option,
    option,
    progress,
)


def track(
    file: Annotated[Path, typer.Argument(help="A CSV, xlsx or Parquet file.")],
    column: Annotated[
        str | None, option("--column", "NAME", "The series, if the file has several.")
    ] = None,
    target: Annotated[
        float | None,
        option("--target", "Y", "The outcome wanted [default: the median reading]."),
    ] = None,
    tolerance: Annotated[
        str | None,
        option("--tolerance", "Y", "A number, or as 10% [default: the readings' deviation / 4]."),
    ] = None,
    limit: Annotated[
        str | None, option("--limit", "TEXT", "In place of a target, as '<= 80'.")
    ] = None,
    confidence: Annotated[
        float | None,
        option("--confidence", "P", "The share of steps within the limit [default: 0.95]."),
    ] = None,
    gain: Annotated[float, option("--gain", "X", "The effect of the simulated knob.")] = 1.0,
    multiplicative: Annotated[
        bool, option("--multiplicative", None, "The knob scales the readings, as a bid does.")
    ] = False,
    delay: Annotated[int, option("--delay", "N", "The steps before a simulated setting acts.")] = 0,
    inertia: Annotated[
        float, option("--inertia", "P", "The share of a move still to come after each step.")
    ] = 0.0,
    integer: Annotated[bool, option("--integer", None, "Whole settings only.")] = False,
    low: Annotated[
        float | None,
        option("--low", "X", "The lowest setting [default: as low as needed]."),
    ] = None,
    high: Annotated[
        float | None,
        option("--high", "X", "The highest setting [default: as high as needed]."),
    ] = None,
    max_step: Annotated[
        float | None, option("--max-step", "X", "The largest move in one step.")
    ] = None,
    max_step_up: Annotated[
        float | None, option("--max-step-up", "X", "The largest move up.")
    ] = None,
    max_step_down: Annotated[
        float | None, option("--max-step-down", "X", "The largest move down.")
    ] = None,
    move_cost: Annotated[
        float | None,
        option("--move-cost", "X", "The cost of moving by one unit, where a miss costs 1."),
    ] = None,
    max_period: reading.MaxPeriodOption = None,
    period: reading.PeriodOption = None,
    timezone: reading.TimezoneOption = None,
    time: reading.TimeOption = None,
    label: Annotated[
        str | None, option("--label", "COLUMN", "In a long table, the series' names.")
    ] = None,
    value: Annotated[
        str | None, option("--value", "COLUMN", "In a long table, the readings.")
    ] = None,
    day_first: reading.DayFirstOption = None,
    time_format: reading.TimeFormatOption = None,
    decimal: reading.DecimalOption = None,
    sheet: reading.SheetOption = None,
    seed: SeedOption = None,
    as_json: JsonFlag = False,
    report: ReportOption = None,
    export: Annotated[Path | None, export_option("every step")] = None,
) -> None:
    """See how well a target or a limit would have been held against a recorded series.

    Each reading is what happened with the knob at rest. The simulated outcome is reading + gain *
    setting or, with --multiplicative, reading * setting ** gain. The tracker is told nothing of
    the knob. Replicas that share a load are --multiplicative --gain -1 --integer --delay 1.
    """
    from dialin.reports.tracking import trial_report
    from dialin.tables import read_table, write_table
    from dialin.tracking.trial import try_on

    with progress("Tracking") as advance:
        trial = try_on(
            read_table(
                file, day_first=day_first, time_format=time_format, decimal=decimal, sheet=sheet
            ),
            column=column,
            time=time,
            label=label,
            value=value,
            gain=gain,
            multiplicative=multiplicative,
            delay=delay,
            inertia=inertia,
            progress=advance,
            limits=limit,
            confidence=confidence,
            integer=integer,
            target=target,
            tolerance=tolerance,
            low=low,
            high=high,
            max_step=max_step,
            max_step_up=max_step_up,
            max_step_down=max_step_down,
            move_cost=move_cost,
            max_period=max_period,
            periods=period,
            timezone=timezone,
            seed=seed,
        )
    if export is not None:
        write_table(export, trial.columns())
    emit(trial_report(trial), trial.summary(), as_json=as_json, page=report)
