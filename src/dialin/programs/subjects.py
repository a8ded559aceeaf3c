"""What a search measures: a command at each setting, or at each commit."""

import statistics
import time
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from dialin.contract import Plain
from dialin.errors import InputError
from dialin.programs import history
from dialin.programs.probe import NOT_RUNNABLE, SKIP_STATUS, MeasurementError, Probe, last_words
from dialin.programs.running import Run, Runner
from dialin.programs.worktree import Worktree
from dialin.seeking import SKIP

_MOST_SKIPS_AT_FIRST = 5


class Subject(ABC):
    environment: Mapping[str, str] | None = None

    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self._warm_at: Any = None

    @abstractmethod
    def measure(self, runner: Runner, setting: Any, effort: float | None) -> Any: ...

    def costs(self) -> Plain:
        """Return what the seeker should know of the price of its next try, as keywords of `ask`."""
        return {}

    def _warm_up(
        self, runner: Runner, setting: Any, arguments: Sequence[str], folder: Path | None = None
    ) -> None:
        if setting != self._warm_at:
            for _ in range(self.probe.recipe.warmup):
                self._run(runner, arguments, folder)
        self._warm_at = setting

    def _run(self, runner: Runner, arguments: Sequence[str], folder: Path | None = None) -> Run:
        timeout, awaited = self.probe.recipe.timeout, self.probe.stream
        return runner.run(arguments, timeout=timeout, folder=folder, awaited=awaited)


class Settings(Subject):
    """A command with a marker for the setting. Warm-up runs are made at the `least_effort`."""

    def __init__(self, probe: Probe, least_effort: float | None, *, may_skip: bool) -> None:
        super().__init__(probe)
        self._least_effort, self._may_skip = least_effort, may_skip

    def measure(self, runner: Runner, setting: Any, effort: float | None) -> Any:
        recipe = self.probe.recipe
        self._warm_up(runner, setting, recipe.arguments(setting, self._least_effort))
        run = self._run(runner, recipe.arguments(setting, effort))
        if run.status == SKIP_STATUS and self._may_skip:
            return SKIP
        advice = " (if that means the setting went too far, add --too-far high or --too-far low)"
        if isinstance(setting, float) and setting % 1 and not run.timed_out:
            advice = " (if it needs a whole number, add --integer; see also --too-far)"
        return self.probe.outcome(run, advice)


class Commits(Subject):
    """A command run in a checkout of each commit, after a `build` that is made once."""

    def __init__(
        self, probe: Probe, tree: Worktree, build: str | None, *, skip_failed: bool, proven: bool
    ) -> None:
        super().__init__(probe)
        self.environment = history.environment()
        self._tree, self._build, self._skip_failed = tree, build, skip_failed
        self._skips_left = None if proven else _MOST_SKIPS_AT_FIRST
        self._build_seconds: list[float] = []
        self._run_seconds: list[float] = []

    def costs(self) -> Plain:
        if not (self._build_seconds and self._run_seconds):
            return {}
        ratio = statistics.median(self._build_seconds) / statistics.median(self._run_seconds)
        return {"setup": round(ratio, 1)}

    def measure(self, runner: Runner, setting: Any, effort: float | None) -> Any:
        started, folder, command = time.monotonic(), self._tree.folder, self.probe.recipe.command
        if not self._tree.switch(setting) and self._build:
            built = runner.run(["sh", "-c", self._build], folder=folder, awaited=None)
            if built.status:
                self._tree.discard()
                return self._skip(setting, "the build", built)
            self._tree.mark_built()
            self._build_seconds.append(time.monotonic() - started)
        try:
            self._warm_up(runner, setting, command, folder)
            run = self._run(runner, command, folder)
        except InputError as error:
            run = Run(NOT_RUNNABLE[1], 0, stderr=str(error), arguments=command)
        if run.timed_out and self.probe.recipe.exit_status:
            return False  # A hang is one way to fail a test.
        if run.status == SKIP_STATUS or (self._skip_failed and self.probe.failed(run)):
            return self._skip(setting, "the command", run)
        if self.probe.failed(run):
            raise MeasurementError(f"at {setting}, the command {run.ending}. {_advice(run)}", run)
        self._skips_left = None
        self._run_seconds.append(run.seconds)
        return self.probe.outcome(run)

    def _skip(self, commit: str, what: str, run: Run) -> str:
        """A mistyped build would otherwise be tried on every commit there is."""
        if self._skips_left is not None:
            self._skips_left -= 1
            if not self._skips_left:
                reason = f"no commit could be measured so far; at {commit}, {what} {run.ending}"
                raise MeasurementError(reason, run)
        self.probe.remark(f"At {commit}, {what} {run.ending}{last_words(run)}")
        return SKIP


def _advice(run: Run) -> str:
    if run.status in NOT_RUNNABLE:
        return (
            "It runs in a checkout of that commit: make the program with --build, "
            "or give its full path. To pass over such commits, add --skip-failed"
        )
    return "If that is the change sought, add --exit-status; to pass over it, add --skip-failed"
