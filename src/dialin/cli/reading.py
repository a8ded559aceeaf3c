"""The options of commands that read a table: how to read it, and which cycles to look for."""

from typing import Annotated

from dialin.cli.output import option

DayFirstOption = Annotated[
    bool | None,
    option("--day-first/--month-first", None, "How to read 01/02/2024, if the file is unclear."),
]
DecimalOption = Annotated[
    str | None, option("--decimal", "MARK", "The decimal mark, if the file is unclear.")
]
SheetOption = Annotated[
    str | None, option("--sheet", "NAME", "The workbook's sheet [default: the largest].")
]
TimeOption = Annotated[
    str | None, option("--time", "COLUMN", "The time column [default: found by content].")
]
MaxPeriodOption = Annotated[
    str | None, option("--max-period", "SPAN", "The longest cycle: steps, or as 36h or 2w.")
]
PeriodOption = Annotated[
    list[str] | None, option("--period", "SPAN", "A cycle that you know. Repeatable.")
]
TimezoneOption = Annotated[
    str | None, option("--timezone", "ZONE", "The zone whose clock the cycles follow.")
]
TimeFormatOption = Annotated[
    str | None, option("--time-format", "FORMAT", "How times are spelt, such as %y-%m-%d.")
]
