"""Find the study that a search saves to: its own unfinished one, or else a new one."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import NamedTuple, cast

import filelock
import platformdirs

from dialin.errors import InputError
from dialin.ground.files import write_text
from dialin.programs.probe import Probe
from dialin.seeking import Seeker
from dialin.studies import NotFoundError, Study, study_names


class Saved(NamedTuple):
    study: Study
    carried: int
    """How many measurements come from an earlier run."""
    has_twin: bool
    """Whether the same search is running in another process, in a study of its own."""
    units_file: Path

    @contextmanager
    def unfinished(self) -> Iterator[None]:
        """Hold a ticket, so that a search which is interrupted after its last try resumes."""
        ticket = self.study.ask()
        yield
        self.study.withdraw(ticket.id)

    def keep_units(self, probe: Probe) -> None:
        """A study holds bare numbers. Resumed at 1.2s, it must know that they were in ms."""
        if any(conversion.is_assumed for conversion in probe.conversions.values()):
            write_text(self.units_file, json.dumps(probe.units))

    def recall_units(self, probe: Probe) -> None:
        if self.carried and self.units_file.exists():
            for name, unit in json.loads(self.units_file.read_text()).items():
                probe.conversions[name].unit = unit


def _default_store() -> str:
    return str(platformdirs.user_state_path("dialin", ensure_exists=True) / "seek.db")


@contextmanager
def open_search(
    store: str | None, name: str, seeker: Seeker, *, fresh: bool, extend: bool
) -> Iterator[Saved]:
    """Runs of one search are numbered, and only the latest is ever taken up again.

    A run is unfinished while a ticket is pending. Its seeker cannot tell, since the model of
    another release may have been sure sooner.
    """
    store = store or _default_store()
    if fresh and extend:
        raise InputError("give only one of --fresh and --continue")
    with ExitStack() as held:
        with _lock(store, name):
            saved = _choose(store, name, seeker, fresh=fresh, extend=extend)
            held.enter_context(_lock(store, saved.study.name))
        held.enter_context(saved.study)
        yield saved


def _choose(store: str, name: str, seeker: Seeker, *, fresh: bool, extend: bool) -> Saved:
    runs = _runs(store, name)
    latest = f"{name}-{max(runs, default=0)}"
    has_twin = bool(runs) and _is_running(store, latest)
    if extend and has_twin:
        raise InputError("this search is still running in another process")
    if extend and not runs:
        raise InputError("there is no search to continue: only --tries and --budget may differ")
    beside = _default_store() if "://" in store else store
    told, units_file = [], Path(f"{beside}.{name}.units")
    if runs and not fresh and not has_twin:
        with Study(store, latest) as study:
            if extend or study.pending():
                told = study.history()
                if _allowance(cast(Seeker, study.learner)) == _allowance(seeker):
                    return Saved(Study(store, latest), len(told), has_twin, units_file)
    study = Study(store, f"{name}-{max(runs, default=0) + 1}", seeker)
    with study.batch():
        for ticket in told:
            study.record(ticket.value, ticket.outcome)
    return Saved(study, len(told), has_twin, units_file)


def _allowance(seeker: Seeker) -> tuple[int, float | None]:
    return seeker.tries, seeker.settings().get("budget")


def _runs(store: str, name: str) -> list[int]:
    try:
        studies = [study.rpartition("-") for study in study_names(store)]
    except NotFoundError:
        return []
    return [int(run) for search, _, run in studies if search == name and run.isdecimal()]


def _lock(store: str, name: str) -> filelock.BaseFileLock:
    """The system frees a lock when its process ends, however that happens."""
    address = store if "://" in store else Path(store).resolve()
    key = hashlib.sha256(f"{Path.home()} {address} {name}".encode()).hexdigest()[:16]
    return filelock.FileLock(Path(tempfile.gettempdir(), f"dialin-{key}.lock"))


def _is_running(store: str, name: str) -> bool:
    try:
        with _lock(store, name).acquire(blocking=False):
            return False
    except filelock.Timeout:
        return True
