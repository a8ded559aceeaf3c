"""The commits between a good one and a bad one, read without changing the repository."""

import os
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

from dialin.errors import InputError

_FIELDS = "%H%x00%P%x00%aN%x00%as%x00%s"


class Commit(NamedTuple):
    id: str
    parents: list[str]
    author: str
    date: str
    subject: str

    @property
    def short(self) -> str:
        return self.id[:12]


def git(*arguments: str | Path, folder: Path | None = None) -> str:
    """Run git with no hooks, and return what it printed."""
    command = ["git", "-c", f"core.hooksPath={os.devnull}", *map(str, arguments)]
    done = subprocess.run(
        command,
        cwd=folder,
        env=environment() if folder else None,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise InputError(f"git {arguments[0]}: {done.stderr.strip().removeprefix('fatal: ')}")
    return done.stdout.removesuffix("\n")


def files(command: str, *arguments: str, folder: Path | None = None) -> list[str]:
    """Run a git command that lists files."""
    return list(filter(None, git(command, "-z", *arguments, folder=folder).split("\0")))


def differing(one: str, other: str, folder: Path | None = None) -> list[str]:
    return files("diff-tree", "-r", "--name-only", one, other, folder=folder)


def environment() -> dict[str, str]:
    """In a hook or an alias, GIT_DIR and its like would turn git on the user's own checkout."""
    return {name: value for name, value in os.environ.items() if name not in _local_variables()}


@cache
def _local_variables() -> list[str]:
    return [name for name in git("rev-parse", "--local-env-vars").split() if "CONFIG" not in name]


def commits_between(good: str, bad: str) -> list[Commit]:
    """Return a line of descent from `good` to `bad`, by first parents wherever they lead there."""
    git("rev-parse", "--git-dir")
    first, last = _resolve("GOOD", good), _resolve("BAD", bad)
    if first == last:
        raise InputError(f"{good} and {bad} are the same commit")
    later = _log("--ancestry-path", f"{first}..{last}")
    if not later:
        raise InputError(f"{good} is not an ancestor of {bad}; {_way_out(first, last)}")
    known = later | _log("-1", first)
    line = [known[last]]
    while line[-1].id != first:
        line.append(next(known[parent] for parent in line[-1].parents if parent in known))
    return line[::-1]


def merged_branches(merge: Commit, before: Commit) -> list[tuple[str, str]]:
    """Return where each branch that a merge brought in left the line searched, and its tip."""
    tips = [parent for parent in merge.parents if parent != before.id]
    return [(base[:12], tip[:12]) for tip in tips if (base := _merge_base(before.id, tip))]


def _resolve(role: str, name: str) -> str:
    try:
        return git("rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}")
    except InputError:
        raise InputError(f"{role} must be a commit of this repository; got {name!r}") from None


def _log(*selection: str) -> dict[str, Commit]:
    lines = git("log", "--no-show-signature", f"--format={_FIELDS}", *selection, "--").split("\n")
    rows = (line.split("\0") for line in lines if line)
    return {row[0]: Commit(row[0], row[1].split(), *row[2:]) for row in rows}


def _merge_base(one: str, other: str) -> str:
    try:
        return git("merge-base", one, other)
    except InputError:
        return ""


def _way_out(good: str, bad: str) -> str:
    base = _merge_base(good, bad)
    if base == bad:
        return "give the older commit first, even when looking for a fix"
    return f"try their common ancestor {base[:12]} as GOOD" if base else "they share no history"
