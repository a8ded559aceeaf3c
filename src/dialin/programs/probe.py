"""Turn a setting into a command line, and the run of it into an outcome."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dialin.errors import DialinError, InputError, refusal
from dialin.programs import readers
from dialin.programs.fields import Field
from dialin.programs.running import Run
from dialin.programs.units import conversions
from dialin.seeking import TOO_FAR
from dialin.validate import positive, whole

EFFORT = "{effort}"
SKIP_STATUS = 125
NOT_RUNNABLE = (126, 127)  # How a shell or `env` says that it could not start a program.
_SHOWN_LINES, _SHOWN_CHARACTERS = 15, 2000
_HELD = (
    "children of the command still held its output open when they were ended. If they do the work, "
    "end the command with `wait`. For a server, write: server >/dev/null 2>&1 &"
)


class MeasurementError(DialinError):
    """The command failed, or its output could not be read. The message shows that output."""

    def __init__(self, reason: str, run: Run) -> None:
        lines = [reason, f"command: {shlex.join(run.arguments)}"]
        for stream, text in (("standard output", run.stdout), ("standard error", run.stderr)):
            shown = readers.as_displayed(text[-_SHOWN_CHARACTERS:]).strip()
            end = shown.split("\n")[-_SHOWN_LINES:]
            lines += [f"{stream}:", *(f"  {line}" for line in end)] if shown else []
        if not (run.stdout.strip() or run.stderr.strip()):
            lines.append("It printed nothing.")
        super().__init__("\n".join(lines))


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
    unit: Sequence[str] = ()
    warmup: int = 0

    def __post_init__(self) -> None:
        if sum(map(bool, (self.regex, self.field, self.time, self.exit_status))) > 1:
            raise InputError("give only one of --regex, --field, --time and --exit-status")
        if self.timeout is not None and positive("--timeout", self.timeout) > 1e6:
            raise refusal("--timeout", self.timeout, "at most 1,000,000 seconds")
        if self.out_of is not None:
            whole("--out-of", self.out_of, 1)

    def require_markers(self, *, has_effort: bool) -> None:
        line = shlex.join(self.command)
        if not self.placeholder or not any(self.placeholder in word for word in self.command):
            allowed = f"given after --, with {self.placeholder} where the setting goes"
            raise refusal("the command", line, allowed)
        if has_effort != (EFFORT in line) and self.placeholder != EFFORT:
            raise InputError(f"give both --effort and {EFFORT} in the command, or neither")

    def setting_name(self) -> str:
        """Return what the command calls its setting: `rate` in `--rate {}` or `rate={}`."""
        before = " ".join(self.command).partition(self.placeholder)[0]
        named = re.search(r"(?:(?<!\S)--?([a-z][\w-]+)[ =]|([a-z][\w-]+)=)$", before[-100:], re.I)
        return (named[1] or named[2]) if named else "setting"

    def arguments(self, setting: float | str, effort: float | None = None) -> list[str]:
        """Fill in both markers at once, so that a setting's own text is never taken for one."""
        fills = {self.placeholder: setting} | ({} if effort is None else {EFFORT: effort})
        marker = re.compile("|".join(map(re.escape, sorted(fills, key=len, reverse=True))))
        return [marker.sub(lambda found: _spelt(fills[found[0]]), word) for word in self.command]


class Probe:
    """Reads the metrics of a goal as a `Recipe` says. `levels` is as from `Goal.levels`."""

    def __init__(self, recipe: Recipe, levels: Mapping[str, str | None]) -> None:
        self.recipe = recipe
        self.conversions = conversions(levels, recipe.unit)
        self._readers = {name: _reader(recipe, name, alone=len(levels) == 1) for name in levels}
        reads_output = {*self._readers.values()} - {readers.run_time, readers.passed}
        self.stream = ("stderr" if recipe.stderr else "stdout") if reads_output else None
        self._has_failed = False
        self.remarks: list[str] = []
        """What the user should know of how the output was read. It may grow with any run."""

    @property
    def units(self) -> dict[str, str]:
        return {name: conversion.unit for name, conversion in self.conversions.items()}

    def failed(self, run: Run) -> bool:
        if run.timed_out or run.status in (SKIP_STATUS, *NOT_RUNNABLE):
            return True
        if self.recipe.ignore_status:
            return run.status < 0
        return run.status != 0 and not self.recipe.exit_status

    def outcome(self, run: Run, advice: str = "") -> Any:
        """Read a run. If it failed, and that is no measurement, the error ends with `advice`."""
        if run.status and not self._has_failed and (self.recipe.exit_status or self.recipe.too_far):
            self._has_failed = True  # A mistyped command fails too, and only its output tells.
            self.remark(f"The first run to fail {run.ending}{last_words(run)}")
        if self.failed(run):
            is_measurement = run.timed_out or run.status not in (SKIP_STATUS, *NOT_RUNNABLE)
            if self.recipe.too_far and is_measurement:
                return TOO_FAR
            raise MeasurementError(f"the command {run.ending}{advice * is_measurement}", run)
        if self.stream in run.held:
            raise MeasurementError(f"more output may have been due: {_HELD}", run)
        if run.held:
            self.remark(f"Note: {_HELD}")
        # Standard error that is held open, as by a shared ssh connection, is just not read.
        source = replace(run, stderr="") if run.held else run
        source = replace(run, stdout=run.stderr, stderr="") if self.recipe.stderr else source
        values = {}
        for name, read in self._readers.items():
            try:
                values[name] = self._value(name, read(source))
            except InputError as error:
                reason = f"cannot read {name or self.recipe.field or 'the output'}: {error}"
                raise MeasurementError(reason + f"\nAlso, {_HELD}" * bool(run.held), run) from error
        return values.get("", values)

    def _value(self, name: str, field: Field) -> Any:
        conversion = self.conversions[name]
        if self.recipe.exit_status:
            return field.text == "true"
        if (trials := self.recipe.out_of) is not None and conversion.unit in ("", "%"):
            count = field.quantity()
            if not 0 <= count.number <= trials or count.number % 1 or count.unit:
                raise refusal("the count", field.text, f"a whole number from 0 to {trials}")
            return {"successes": int(count.number), "trials": trials}
        value = conversion(field)
        if conversion.is_assumed and conversion.level:
            taken = f"{name} {conversion.level.strip()} {conversion.unit}".strip()
            self.remark(f"The goal has no unit, so it takes that of the readings: {taken}.")
        return value

    def remark(self, text: str) -> None:
        if text not in self.remarks:
            self.remarks.append(text)


def last_words(run: Run) -> str:
    last = readers.uncoloured(run.stderr.strip() or run.stdout.strip()).rpartition("\n")[2][:200]
    return f": {last}" if last else "."


def _spelt(value: float | str) -> str:
    return np.format_float_positional(value, trim="-") if isinstance(value, float) else str(value)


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
    return readers.named(path) if path else readers.last_number


def _regex_reader(regex: str, name: str, *, alone: bool) -> readers.Reader:
    try:
        pattern = re.compile(regex, re.MULTILINE)
    except re.error as error:
        raise refusal("--regex", regex, f"a regular expression ({error})") from error
    if name in pattern.groupindex:
        return readers.matching(pattern, name)
    if not alone and pattern.groupindex:
        return readers.named(name)
    if not alone or pattern.groups > 1:
        allowed = "a pattern with one group, or with groups named as the limits: (?P<p99>...)"
        raise refusal("--regex", regex, allowed)
    return readers.matching(pattern, pattern.groups)
