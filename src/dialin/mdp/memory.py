"""Refuse work that would not fit in memory, before any of it is done."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil

from dialin.errors import LimitError

_ALWAYS_FITS = 10**7
# By the name of the controller, which version 2 leaves empty: the limit, the use, and spare cache.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", "inactive_file"),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"),
}


def require_memory(what: str, numbers: float, advice: str) -> None:
    """Stop if `what` holds more 8-byte numbers than there is room for."""
    if numbers <= _ALWAYS_FITS:
        return
    needs = f"{what} needs {8 * numbers / 1e9:,.1f} GB"
    if 8 * numbers > (free := min([psutil.virtual_memory().available, *container_room()])):
        raise LimitError(f"{needs} and {free / 1e9:,.1f} GB is free; {advice}")
    try:
        np.empty(int(numbers))  # Untouched pages cost nothing, but count against a ulimit.
    except MemoryError:
        raise LimitError(f"{needs}, more than this process is allowed; {advice}") from None


def container_room(root: Path = Path("/")) -> Iterator[int]:
    """Yield the bytes left under each control group's limit. psutil sees only the whole machine."""
    groups = root / "proc/self/cgroup"
    for line in groups.read_text().splitlines() if groups.exists() else []:
        _, controller, group = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit, used, cache = _CGROUP_FILES[controller]
        own = Path(group.lstrip("/"))
        for part in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / controller / part
            with suppress(OSError, ValueError):  # Not mounted here, or "max": no limit.
                stats = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                room = int((folder / limit).read_text()) - int((folder / used).read_text())
                yield room + int(stats.get(cache, 0))
