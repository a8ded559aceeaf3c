"""Find the study that a search saves to: its own unfinished one, or else a new one."""

import hashlib
import json
import os
import shutil
from dataclasses import asdict
from pathlib import Path
from typing import NamedTuple, cast

import platformdirs

from dialin.errors import InputError
from dialin.ground.seeds import was_drawn
from dialin.programs.probe import Probe
from dialin.seeking import Seeker
from dialin.studies import NotFoundError, Study, study_names

_SCRIPTS = {".py", ".sh", ".js", ".mjs", ".ts", ".lua", ".rb", ".pl", ".r", ".jl", ".jar"}


class Saved(NamedTuple):
    study: Study
    carried: int
    """How many measurements come from an earlier run."""


def default_store() -> str:
    return str(platformdirs.user_state_path("dialin", ensure_exists=True) / "seek.db")


def open_search(
    store: str, seeker: Seeker, probe: Probe, *, fresh: bool, extend: bool, stop_early: bool
) -> Saved:
    """Runs of one search are numbered, and only the latest is ever taken up again."""
    if fresh and extend:
        raise InputError("give only one of --fresh and --continue")
    prefix = f"seek-{_fingerprint(seeker, probe, stop_early)}-"
    runs = _count_runs(store, prefix)
    if extend and not runs:
        raise InputError("there is no search to continue: only --tries may differ from the last")
    told = []
    if runs and not fresh:
        with Study(store, f"{prefix}{runs}") as latest:
            earlier = cast(Seeker, latest.learner)
            if extend or not is_over(earlier, stop_early):
                told = latest.history()
                if earlier.tries == seeker.tries:
                    return Saved(Study(store, f"{prefix}{runs}"), len(told))
    study = Study(store, f"{prefix}{runs + 1}", seeker)
    with study.batch():
        for ticket in told:
            study.record(ticket.value, ticket.outcome)
    return Saved(study, len(told))


def is_over(seeker: Seeker, stop_early: bool) -> bool:
    return seeker.done if stop_early else seeker.tries_used >= seeker.tries


def _count_runs(store: str, prefix: str) -> int:
    try:
        return sum(name.startswith(prefix) for name in study_names(store))
    except NotFoundError:
        return 0


def _fingerprint(seeker: Seeker, probe: Probe, stop_early: bool) -> str:
    """All that makes two searches the same. The number of tries may change on the way."""
    settings = seeker.settings()
    del settings["tries"]
    if was_drawn(settings["seed"]):
        settings["seed"] = None
    search = [settings, seeker.history, stop_early]
    measurement = [asdict(probe.recipe), probe.units, str(Path.cwd()), _programs(probe)]
    return hashlib.sha256(json.dumps([search, measurement]).encode()).hexdigest()[:12]


def _programs(probe: Probe) -> list[tuple[str, int, int]]:
    """An edited script measures something else. Other files may be the command's own output."""
    words = [part for word in probe.recipe.command for part in (word, *word.split())]
    paths = [
        word if Path(word).suffix.lower() in _SCRIPTS else shutil.which(word) for word in words
    ]
    # Unlike Path.is_file, this does not raise on a word too long to be a file's name.
    found = [Path(path) for path in paths if path and os.path.isfile(path)]  # noqa: PTH113
    return [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in found]
