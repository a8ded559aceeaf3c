"""`dialin replay`."""

from pathlib import Path
from typing import Annotated

import typer

from dialin.cli import reading
from dialin.cli.output import JsonFlag, ReportOption, SeedOption, emit, option


def replay(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV, xlsx or Parquet file.")],
    time: reading.TimeOption = None,
    options: Annotated[
        list[str] | None, option("--option", "NAME", "Choose among these alone. Repeatable.")
    ] = None,
    option_column: Annotated[
        str | None, option("--option-column", "COLUMN", "The options, in a long table or a log.")
    ] = None,
    reward: Annotated[
        str | None, option("--reward", "COLUMN", "The rewards, in a long table or a log.")
    ] = None,
    count: Annotated[
        str | None, option("--count", "COLUMN", "The number of trials behind each reward.")
    ] = None,
    totals: Annotated[
        bool | None, option("--totals/--means", None, "What rewards with a count are.")
    ] = None,
    probability: Annotated[
        str | None, option("--probability", "COLUMN", "The chance that each logged choice had.")
    ] = None,
    context: Annotated[
        list[str] | None, option("--context", "COLUMN", "Such as device or country. Repeatable.")
    ] = None,
    ignore: Annotated[
        list[str] | None, option("--ignore", "COLUMN", "Leave a column out. Repeatable.")
    ] = None,
    minimize: Annotated[bool, option("--minimize", None, "Rewards are costs.")] = False,
    max_period: reading.MaxPeriodOption = None,
    period: reading.PeriodOption = None,
    timezone: reading.TimezoneOption = None,
    day_first: reading.DayFirstOption = None,
    time_format: reading.TimeFormatOption = None,
    decimal: reading.DecimalOption = None,
    sheet: reading.SheetOption = None,
    seed: SeedOption = None,
    as_json: JsonFlag = False,
    report: ReportOption = None,
) -> None:
    """Find a table's cycle, and what choosing by it would earn.

    FILE has a time column and one column of rewards for each option, or columns for time, option
    and reward, perhaps with counts and context. With a probability column too, it is taken as a log
    of past decisions.
    """
    from dialin.experiments import replaying
    from dialin.reports.replays import replay_report
    from dialin.tables import read_table

    result = replaying.replay(
        read_table(
            file, day_first=day_first, decimal=decimal, sheet=sheet, time_format=time_format
        ),
        time=time,
        options=options,
        option_column=option_column,
        reward=reward,
        probability=probability,
        count=count,
        totals=totals,
        context=context or (),
        ignore=ignore or (),
        minimize=minimize,
        max_period=max_period,
        periods=period or (),
        timezone=timezone,
        seed=seed,
    )
    emit(replay_report(result, file.name), result.summary(), as_json=as_json, page=report)
