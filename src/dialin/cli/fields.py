"""`dialin fields`: list what can be read from a command's output."""

import json
from contextlib import closing
from typing import Annotated

import typer

from dialin.cli.measuring import TimeoutOption, seconds
from dialin.cli.output import JsonFlag, say


def fields(
    command: Annotated[list[str], typer.Argument(metavar="COMMAND", help="After --.")],
    *,
    timeout: TimeoutOption = None,
    as_json: JsonFlag = False,
) -> None:
    """List the numbers that a command prints, with the name of each.

    Runs COMMAND once. The names are those for --field and --limit of `dialin seek`.

    \b
      dialin fields -- wrk -d2s --latency http://localhost:8000
      dialin fields -- cat saved-output.txt
    """
    from dialin.programs.probe import MeasurementError
    from dialin.programs.readers import every_field
    from dialin.programs.running import Runner
    from dialin.reports.terminal import printable

    with closing(Runner()) as runner:
        run = runner.run(command, timeout=seconds("--timeout", timeout))
    if not (found := every_field(run)):
        raise MeasurementError(f"the command {run.ending}, and printed no labelled number", run)
    if run.status:
        say(f"The command {run.ending}.")
    if as_json:
        print(json.dumps([field._asdict() for field in found]))
        return
    width = min(max(len(field.name) for field in found), 60)
    for name, value, stream in found:
        print(printable(f"{name:{width}}   {value}{'   (stderr)' * (stream == 'stderr')}"))
