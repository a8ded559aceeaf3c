"""What makes two searches the same. A search resumes only while its fingerprint stays."""

import hashlib
import json
import os
import shutil
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from dialin.contract import Plain
from dialin.programs.probe import Probe
from dialin.programs.units import FRACTION

SCRIPTS = {".py", ".sh", ".js", ".mjs", ".ts", ".lua", ".rb", ".pl", ".r", ".jl", ".jar"}

# Stored searches are named after these options, in this order. Any other option counts only when
# it is given, so that adding one to dialin renames nothing.
_SEARCH = "low high integer log max_step target tolerance limits find precision confidence start"
_SEARCH += " approach too_far increasing guess lapse seed"
_RECIPE = "command placeholder regex field time exit_status stderr out_of timeout too_far"
_RECIPE += " ignore_status"


def fingerprint(
    options: Plain, probe: Probe, *, earlier: Sequence[Any] = (), stop_early: bool = True
) -> str:
    """Hash a search's options, but for its tries, with its warm start and its way to measure."""
    conversions = probe.conversions
    units = {name: conversion.goal.unit for name, conversion in conversions.items()}
    # To declare that bare numbers are in the goal's unit changes no measurement made before.
    declared = {
        name: conversion.declared
        for name, conversion in conversions.items()
        if conversion.declared not in ("", FRACTION if units[name] == "%" else units[name])
    }
    recipe = _ordered(
        asdict(probe.recipe) | {"unit": declared or None, "warmup": probe.recipe.warmup or None},
        _RECIPE,
    )
    search = [_ordered(options, _SEARCH), earlier, stop_early]
    measurement = [recipe, units, str(Path.cwd()), program_stamps(probe.recipe.command)]
    return hashlib.sha256(json.dumps([search, measurement]).encode()).hexdigest()[:12]


def words_of(command: Sequence[str]) -> list[str]:
    """Return a command's arguments, and the words inside those such as the script of `sh -c`."""
    return [part for word in command for part in (word, *word.split())]


def _ordered(options: Plain, first: str) -> Plain:
    given = {name: options[name] for name in sorted(options) if options[name] is not None}
    return {name: options.get(name) for name in first.split()} | given


def program_stamps(command: Sequence[str]) -> list[tuple[str, int, int]]:
    """An edited script measures something else. Other files may be the command's own output."""
    paths = [
        word if Path(word).suffix.lower() in SCRIPTS else shutil.which(word)
        for word in words_of(command)
    ]
    # Unlike Path.is_file, this does not raise on a word too long to be a file's name.
    found = [Path(path) for path in paths if path and os.path.isfile(path)]  # noqa: PTH113
    return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in found]
