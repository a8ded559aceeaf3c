"""A report as text in the terminal, without its charts."""

import io
import re
from typing import IO

from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from dialin.reports.blocks import Answer, Heading, Report, Table, Text

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    """Show control characters in users' text instead of letting the terminal obey them."""
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def render_text(report: Report) -> str:
    text = io.StringIO()
    print_report(report, text)
    return text.getvalue().rstrip()


def print_report(report: Report, file: IO[str] | None = None) -> None:
    console = Console(file=file, markup=False, highlight=False, emoji=False, force_jupyter=False)
    if not console.is_terminal:
        console.width = 120
    with console.capture() as captured:
        _lay_out(report, console)
    # Rich pads each table with spaces and empty lines.
    text = re.sub(r"(?m) +$", "", captured.get())
    print(re.sub(r"\n{3,}", "\n\n", text).rstrip(), file=file)


def _lay_out(report: Report, console: Console) -> None:
    console.print(printable(report.title), style="bold")
    for block in report.blocks:
        if isinstance(block, Answer):
            for line in block.lines:
                style = "bold" if line is block.text else None
                console.print(printable(line), style=style, soft_wrap=not console.is_terminal)
            console.print()
        elif isinstance(block, Heading):
            console.print("\n" + printable(block.text), style="bold")
        elif isinstance(block, Text):
            console.print(printable(block.text), soft_wrap=not console.is_terminal)
        elif isinstance(block, Table) and not block.page_only:
            console.print(_table(block))


def _table(block: Table) -> RichTable:
    headed = bool(block.header)
    table = RichTable(box=box.SIMPLE_HEAD if headed else None, show_header=headed)
    for name in block.header or [""] * max(map(len, block.rows), default=0):
        table.add_column(printable(name), overflow="fold")
    for row in block.rows[: block.brief]:
        table.add_row(*map(printable, row))
    if table.row_count < len(block.rows):
        table.caption = f"{table.row_count} of {len(block.rows):,} rows; --report has them all"
    return table
