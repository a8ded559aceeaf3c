"""The entry point: lists the commands and turns errors into messages."""

import io
import logging
import sys
from typing import Annotated

import typer

from dialin.cli import (
    bisect,
    fields,
    plan,
    replay,
    reproduce,
    seek,
    serve,
    simulate,
    study,
    track,
    upkeep,
)
from dialin.cli.output import say
from dialin.errors import DialinError

BAD_INPUT = 2

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for _command in (
    seek.seek,
    bisect.bisect,
    fields.fields,
    plan.plan,
    replay.replay,
    track.track,
    simulate.simulate,
    reproduce.reproduce,
    study.new,
    study.ask,
    study.tell,
    study.show,
    upkeep.delete,
    upkeep.backup,
    upkeep.restore,
    serve.serve,
):
    app.command(
        short_help=(_command.__doc__ or "").partition("\n")[0],  # Wrapped, not cut short.
        # `dialin tell region 7 -0.5` holds a negative number, not an option.
        context_settings={"ignore_unknown_options": _command is study.tell},
    )(_command)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(version("dialin"))
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Decisions from noisy feedback, when there is little time to learn."""


class _CompilationNotice(logging.Handler):
    """Explain the wait once, however many functions are compiled."""

    def emit(self, record: logging.LogRecord) -> None:
        print("Compiling for this machine; later runs skip this.", file=sys.stderr)
        self.setLevel(logging.CRITICAL)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name may not exist in its encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    compiler = logging.getLogger("dialin.compiled")
    compiler.setLevel(logging.INFO)
    compiler.addHandler(_CompilationNotice())
    try:
        app(prog_name="dialin")
    except (DialinError, OSError) as error:
        say(f"dialin: {error}")
        sys.exit(BAD_INPUT)
