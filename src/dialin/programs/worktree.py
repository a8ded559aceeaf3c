"""A checkout of dialin's own, which keeps each commit's build.

Every commit is built and run at the same path, since a path can change a program's speed, and
builds record theirs. A built tree that is not in use is moved aside whole.
"""

import glob
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock
import platformdirs

from dialin.errors import InputError
from dialin.programs.history import differing, files, git
from dialin.programs.identity import SCRIPTS, words_of


class Worktree:
    def __init__(self, home: Path, commands: Sequence[str]) -> None:
        self._repository = Path(git("rev-parse", "--absolute-git-dir"))
        self.root, self._builds = home / "tree", home / "builds"
        self.folder = self.root / git("rev-parse", "--show-prefix")
        """Where commands run: the user's folder, as it is in this checkout."""
        self._scripts = _untracked_scripts(commands)
        self._commit: str | None = None
        self._is_built = False

    def switch(self, commit: str) -> bool:
        """Check a commit out, and return whether it has been built."""
        if commit != self._commit:
            self._set_aside()
            if (built := self._builds / commit).is_dir():
                self._restore(commit, built)
            elif self._commit:
                self._forget_bytecode(commit)
                git("checkout", "--force", "--detach", commit, folder=self.root)
            else:
                self._add(commit)
            self._commit = commit
            self._furnish()
        return self._is_built

    def made(self) -> set[str]:
        """Return the files that are neither the commit's nor copies of the user's scripts."""
        copies = {str((self.folder / script).relative_to(self.root)) for script in self._scripts}
        return set(files("ls-files", "--others", "--modified", folder=self.root)) - copies

    def mark_built(self) -> None:
        self._is_built = True

    def forget_builds(self) -> None:
        self._is_built = False
        shutil.rmtree(self._builds, ignore_errors=True)

    def discard(self) -> None:
        """Remove the checkout, so that what a failed build left cannot reach the next."""
        with suppress(InputError):
            git("worktree", "remove", "--force", "--force", self.root, folder=self._repository)
        shutil.rmtree(self.root, ignore_errors=True)
        self._commit, self._is_built = None, False

    def close(self) -> None:
        self._set_aside()
        self.discard()

    def _set_aside(self) -> None:
        if self._commit and self._is_built:
            self._builds.mkdir(exist_ok=True)
            self.root.rename(self._builds / self._commit)
            self._commit, self._is_built = None, False

    def _add(self, commit: str, *options: str) -> None:
        self.discard()
        git("worktree", "add", "--detach", *options, self.root, commit, folder=self._repository)

    def _restore(self, commit: str, built: Path) -> None:
        self._add(commit, "--no-checkout")
        (self.root / ".git").replace(built / ".git")
        self.root.rmdir()
        built.rename(self.root)
        self._commit, self._is_built = commit, True
        git("reset", "--quiet", folder=self.root)

    def _forget_bytecode(self, commit: str) -> None:
        """Python takes a source for unchanged if it has the same size and second as before."""
        changed = differing("HEAD", commit, self.root)
        for source in (self.root / name for name in changed if name.endswith(".py")):
            for cached in source.parent.glob(f"__pycache__/{glob.escape(source.stem)}.*.pyc"):
                cached.unlink()

    def _furnish(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        for script in self._scripts:
            copy = self.folder / script
            # A commit may hold a link here, which must not lead a write out of the checkout.
            if copy.parent.resolve().is_relative_to(self.root.resolve()):
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.unlink(missing_ok=True)
                shutil.copy2(script, copy)


@contextmanager
def worktree(name: str, commands: Sequence[str], *, fresh: bool) -> Iterator[Worktree]:
    """Leave nothing behind, but for the builds of a search that was interrupted."""
    home = platformdirs.user_state_path("dialin") / "worktrees" / name
    home.mkdir(parents=True, exist_ok=True)
    try:
        lock = filelock.FileLock(home / "lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError("the same bisection is running in another process") from None
    with lock:
        tree, interrupted = Worktree(home, commands), False
        if fresh:
            tree.forget_builds()
        try:
            yield tree
        except KeyboardInterrupt:
            interrupted = True
            raise
        finally:
            tree.close()
            if not interrupted:
                shutil.rmtree(home, ignore_errors=True)


def _untracked_scripts(commands: Sequence[str]) -> list[Path]:
    """A benchmark written for this search is in no commit. Ignored files may be stale builds."""
    named = {Path(word.strip("'\";")) for word in words_of(commands)}
    untracked = files("ls-files", "--others", "--exclude-standard")
    return [path for path in named & set(map(Path, untracked)) if _is_script(path)]


def _is_script(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return path.suffix.lower() in SCRIPTS or file.read(2) == b"#!"
