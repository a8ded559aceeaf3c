"""Turn a setting into a command line, and the run of it into an outcome."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dialin.errors import DialinError, InputError, refusal
from dialin.ground.quantities import Quantity
from dialin.programs import readers
from dialin.programs.running import Run
from dialin.seeking import TOO_FAR
from dialin.validate import positive, whole

_NOT_RUNNABLE = (126, 127)  # How a shell or `env` says that it could not start a program.
_SHOWN_LINES, _SHOWN_CHARACTERS = 15, 2000


class MeasurementError(DialinError):
    """The command failed, or its output could not be read. The message shows that output."""


@dataclass(frozen=True)
class Recipe:
    """How to measure. Each field is the option of `dialin seek` with the same name."""

    command: Sequence[str]
    placeholder: str = "{}"
    regex: str | None = None
    field: str | None = None
    time: bool = False
    exit_status: bool = False
    stderr: bool = False
    out_of: int | None = None
    timeout: float | None = None
    too_far: str | None = None
    ignore_status: bool = False

    def __post_init__(self) -> None:
        if not self.placeholder or not any(self.placeholder in word for word in self.command):
            allowed = f"given after --, with {self.placeholder} where the setting goes"
            raise refusal("the command", shlex.join(self.command), allowed)
        if sum(map(bool, (self.regex, self.field, self.time, self.exit_status))) > 1:
            raise InputError("give only one of --regex, --field, --time and --exit-status")
        if self.timeout is not None and positive("--timeout", self.timeout) > 1e6:
            raise refusal("--timeout", self.timeout, "at most 1,000,000 seconds")
        if self.out_of is not None:
            whole("--out-of", self.out_of, 1)


class Probe:
    """Reads the quantities in `units` as a `Recipe` says."""

    def __init__(self, recipe: Recipe, units: dict[str, str]) -> None:
        self.recipe = recipe
        self.units = units
        self._readers = {name: _reader(recipe, name, alone=len(units) == 1) for name in units}
        self._printed_units: dict[str, str] = {}

    def arguments(self, setting: float) -> list[str]:
        spelling = np.format_float_positional(setting, trim="-")
        return [word.replace(self.recipe.placeholder, spelling) for word in self.recipe.command]

    def outcome(self, setting: float, run: Run) -> Any:
        if self._failed(run):
            if self.recipe.too_far and run.status not in _NOT_RUNNABLE:
                return TOO_FAR
            raise self._error(setting, run, f"the command {run.ending}{_advice(setting, run)}")
        try:
            source = replace(run, stdout=run.stderr, stderr="") if self.recipe.stderr else run
            values = {name: self._value(name, read(source)) for name, read in self._readers.items()}
        except InputError as error:
            reason = f"cannot read the output: {error} (see --regex, --field and --stderr)"
            raise self._error(setting, run, reason) from error
        return values.get("", values)

    def describe(self, outcome: Any) -> str:
        """Spell an outcome with its units, so that a misreading shows at the first try."""
        if outcome == TOO_FAR:
            return f"failed, so too {self.recipe.too_far}"
        values = {"": outcome} if "" in self.units else outcome
        return ", ".join(f"{name} {self._spell(name, values[name])}".strip() for name in values)

    def _spell(self, name: str, value: Any) -> str:
        if isinstance(value, bool):
            return "pass" if value else "fail"
        if isinstance(value, dict):
            return f"{value['successes']} of {value['trials']}"
        if self.units[name] == "%":
            return f"{100 * value:.4g}%"
        return f"{value:.6g} {self.units[name] or self._printed_units[name]}".strip()

    def _failed(self, run: Run) -> bool:
        if run.timed_out or run.status in _NOT_RUNNABLE:
            return True
        if self.recipe.ignore_status:
            return run.status < 0
        return run.status != 0 and not self.recipe.exit_status

    def _value(self, name: str, quantity: Quantity) -> Any:
        if self.recipe.exit_status:
            return bool(quantity.number)
        if (trials := self.recipe.out_of) is not None:
            if not 0 <= quantity.number <= trials or quantity.number % 1 or quantity.unit:
                raise refusal("the count", quantity.number, f"a whole number from 0 to {trials}")
            return {"successes": int(quantity.number), "trials": trials}
        if self.units[name]:
            return quantity.to(self.units[name])
        if quantity.unit and (first := self._printed_units.get(name)) and first != quantity.unit:
            raise InputError(
                f"its unit changed from {first} to {quantity.unit}; "
                f"give the target or limit a unit, as in 200{first}, to have it converted"
            )
        self._printed_units[name] = quantity.unit or self._printed_units.get(name, "")
        return quantity.number

    def _error(self, setting: float, run: Run, reason: str) -> MeasurementError:
        lines = [reason, f"command: {shlex.join(self.arguments(setting))}"]
        for stream, text in (("standard output", run.stdout), ("standard error", run.stderr)):
            end = readers.uncoloured(text[-_SHOWN_CHARACTERS:]).strip().split("\n")[-_SHOWN_LINES:]
            lines += [f"{stream}:", *(f"  {line}" for line in end)] if any(end) else []
        if not (run.stdout.strip() or run.stderr.strip()):
            lines.append("It printed nothing.")
        return MeasurementError("\n".join(lines))


def _reader(recipe: Recipe, name: str, *, alone: bool) -> readers.Reader:
    if recipe.regex:
        return _regex_reader(recipe.regex, name, alone=alone)
    if recipe.time and (alone or name == "time"):
        return readers.run_time
    if alone and recipe.exit_status:
        return readers.passed
    if not alone and (recipe.field or recipe.exit_status):
        raise InputError("with limits on several quantities, each is read by its own name")
    path = recipe.field or name
    return readers.field(path) if path else readers.last_number


def _regex_reader(regex: str, name: str, *, alone: bool) -> readers.Reader:
    try:
        pattern = re.compile(regex, re.MULTILINE)
    except re.error as error:
        raise refusal("--regex", regex, f"a regular expression ({error})") from error
    if name in pattern.groupindex:
        return readers.matching(pattern, name)
    if not alone and pattern.groupindex:
        return readers.field(name)
    if not alone or pattern.groups > 1:
        allowed = "a pattern with one group, or with groups named as the limits: (?P<p99>...)"
        raise refusal("--regex", regex, allowed)
    return readers.matching(pattern, pattern.groups)


def _advice(setting: float, run: Run) -> str:
    if run.status in _NOT_RUNNABLE:
        return ""
    if setting % 1 and not run.timed_out:
        return " (if it needs a whole number, add --integer; see also --too-far)"
    return " (if that means the setting went too far, add --too-far high or --too-far low)"
