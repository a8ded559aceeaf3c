"""Does the command read the checkout at all? Its files' access times tell."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dialin.errors import InputError
from dialin.ground.spelling import listing


class Reach:
    """What runs have read, of the files that the commits `changed` and those that builds made."""

    def __init__(self, tree: Path, changed: Collection[str]) -> None:
        self._tree, self._changed = tree, set(changed)
        self._read: set[str] = set()
        self._runs = 0
        # Where reads leave no trace, the command gets the benefit of the doubt.
        self._is_traced = _records_reads(tree.with_name("probe"))
        self.reads_builds = not self._is_traced

    @contextmanager
    def watch(self, made: Collection[str]) -> Iterator[None]:
        """Note what a run reads: the first two, which are the ends, and any until one reads."""
        is_open = self._runs < 2 or self._reads_nothing()
        names = {*(self._changed if is_open else ()), *(() if self.reads_builds else made)}
        marked = [name for name in names if _mark_unread(self._tree / name)]
        yield
        read = {name for name in marked if _was_read(self._tree / name)}
        self.reads_builds |= not read.isdisjoint(made)
        self._read |= read
        self._runs += 1

    def warning(self) -> str:
        if self._runs < 2 or not self._reads_nothing():
            return ""
        return (
            "the command has read no file of the checkout that a build made, or that differs from "
            f"GOOD to BAD ({listing(sorted(self._changed))}). If it runs an installed copy, a "
            "server or a file in your own folder, make it start from the folder where it is run"
        )

    def qualify_no_change(self) -> str:
        """Say what "no change" leaves out, and refuse it if that is everything."""
        if warning := self.warning():
            raise InputError(f"no change shows, but {warning}")
        unread = sorted(self._changed - self._read)
        if self.reads_builds or not (unread and self._read):
            return ""
        return f"These files differ too, but the command did not read them: {listing(unread)}."

    def _reads_nothing(self) -> bool:
        return self._is_traced and bool(self._changed) and not self._read


def _mark_unread(path: Path) -> bool:
    """Even under `relatime`, a read renews an access time that is older than the last write."""
    if path.is_symlink() or not path.is_file():
        return False
    with suppress(PermissionError):  # A build in a container may leave files of root's.
        os.utime(path, ns=(0, path.stat().st_mtime_ns))
        return True
    return False


def _was_read(path: Path) -> bool:
    return path.exists() and path.stat().st_atime_ns > 0


def _records_reads(probe: Path) -> bool:
    """A file system mounted with `noatime` does not."""
    probe.write_text("probe")
    _mark_unread(probe)
    probe.read_text()
    return _was_read(probe)
