"""The options and output that all commands share."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from dialin.reports.blocks import Report


def _writable(path: Path | None) -> Path | None:
    """Refuse before the work is done, not after."""
    if path is not None and not path.parent.is_dir():
        raise typer.BadParameter(f"the folder {path.parent} does not exist")
    return path


def _writable_table(path: Path | None) -> Path | None:
    if path is not None:
        from dialin.tables.writing import check_table_name

        check_table_name(path)
    return _writable(path)


def option(flag: str, metavar: str | None, about: str, **more: Any) -> object:
    return typer.Option(flag, metavar=metavar, help=about, **more)


def output_file(flag: str, about: str) -> object:
    return option(flag, "FILE", about, dir_okay=False, callback=_writable)


def export_option(what: str) -> object:
    about = f"Write {what} as CSV or Parquet."
    return option("--export", "FILE", about, dir_okay=False, callback=_writable_table)


JsonFlag = Annotated[bool, option("--json", None, "Print one JSON document.")]
SeedOption = Annotated[int | None, option("--seed", "N", "Repeat a run exactly.")]
ReportOption = Annotated[Path | None, output_file("--report", "Write an HTML page with charts.")]


def emit(report: "Report", data: object, *, as_json: bool, page: Path | None) -> None:
    """Print a result as text or as JSON, and write its page if one is wanted."""
    if as_json:
        print(json.dumps(data, allow_nan=False))
    else:
        from dialin.reports.terminal import print_report

        print_report(report)
    if page is not None:
        report.save(page)
        print(f"Report: {page}", file=sys.stderr)


@contextmanager
def progress(description: str) -> Iterator[Callable[[int, int], None]]:
    """Yield `advance(done, total)`, which moves a bar on standard error if that is a terminal."""
    if not sys.stderr.isatty():
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def say(text: str) -> None:
    """Tell the user something on standard error, with any control characters made harmless."""
    from dialin.reports.terminal import printable

    print(printable(text), file=sys.stderr, flush=True)
