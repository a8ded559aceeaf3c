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
from dialin.programs.reach import Reach
from dialin.programs.redirect import redirected
from dialin.programs.running import Run, Runner
from dialin.programs.worktree import Worktree
from dialin.seeking import SKIP

_MOST_SKIPS_AT_FIRST = 5
_REBUILT = (
    "The command read nothing that the build left in the checkout. In case the build installs "
    "elsewhere, it is run again whenever the commit changes."
)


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
    """A command run in a checkout of each commit, after its `build`.

    Attributes:
        first_hand: The commits and outcomes measured while their own build was the latest.
        since_build: All those measured since the latest build.
    """

    def __init__(
        self,
        probe: Probe,
        tree: Worktree,
        reach: Reach,
        build: str | None,
        *,
        skip_failed: bool,
        proven: bool,
    ) -> None:
        super().__init__(probe)
        self.environment = redirected(history.environment(), tree.root)
        self._reach = reach
        self._may_keep = True
        self.first_hand: list[tuple[str, Any]] = []
        self.since_build: list[tuple[str, Any]] = []
        self._ready: str | None = None
        self._last_built: str | None = None
        self._tree, self._build, self._skip_failed = tree, build, skip_failed
        self._skips_left = None if proven else _MOST_SKIPS_AT_FIRST
        self._build_seconds: list[float] = []
        self._run_seconds: list[float] = []

    def costs(self) -> Plain:
        if not (self._build_seconds and self._run_seconds):
            return {}
        ratio = statistics.median(self._build_seconds) / statistics.median(self._run_seconds)
        return {"setup": round(ratio, 1), "kept": self._keeps}

    def measure(self, runner: Runner, setting: Any, effort: float | None) -> Any:
        outcome = self._measure(runner, setting)
        self.since_build.append((setting, outcome))
        if not self._build or setting == self._last_built:
            self.first_hand.append((setting, outcome))
        return outcome

    def stop_keeping(self) -> None:
        self._may_keep, self._ready = False, None
        self._tree.forget_builds()

    @property
    def _keeps(self) -> bool:
        return self._may_keep and self._reach.reads_builds

    def _measure(self, runner: Runner, setting: str) -> Any:
        tree, command, made = self._tree, self.probe.recipe.command, set()
        if not self._build:
            tree.switch(setting)
        elif setting != self._ready:
            if failure := self._prepare(runner, setting, self._build):
                return self._skip(setting, "the build", failure)
            made = set() if self._reach.reads_builds else tree.made()
        try:
            with self._reach.watch(made):
                self._warm_up(runner, setting, command, tree.folder)
                run = self._run(runner, command, tree.folder)
        except InputError as error:
            run = Run(NOT_RUNNABLE[1], 0, stderr=str(error), arguments=command)
        if self._build and self._keeps:
            tree.mark_built()
        if run.timed_out and self.probe.recipe.exit_status:
            return False  # A hang is one way to fail a test.
        if run.status == SKIP_STATUS or (self._skip_failed and self.probe.failed(run)):
            return self._skip(setting, "the command", run)
        if self.probe.failed(run):
            raise MeasurementError(f"at {setting}, the command {run.ending}. {_advice(run)}", run)
        self._skips_left = None
        self._run_seconds.append(run.seconds)
        if self._build and not self._reach.reads_builds:
            self.probe.remark(_REBUILT)
        if warning := self._reach.warning():
            self.probe.remark(f"So far, {warning}.")
        return self.probe.outcome(run)

    def _prepare(self, runner: Runner, commit: str, build: str) -> Run | None:
        """Bring back a commit's build, or make it in a clean checkout. Return one that fails."""
        started, self._ready = time.monotonic(), None
        self._tree.close()
        if not self._tree.switch(commit):
            self._last_built, self.since_build = commit, []
            built = runner.run(["sh", "-c", build], folder=self._tree.folder, awaited=None)
            if built.status:
                return built
            self._build_seconds.append(time.monotonic() - started)
        self._ready = commit
        return None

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
