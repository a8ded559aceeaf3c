"""End a command with its children, even if dialin itself is killed.

Commands run in sessions of their own, so that each can be ended as a group. They would thus
outlive a killed dialin, and load the machine under the search that resumes. This module, run as a
second process, hears of each command on its standard input, and ends those left when that closes.
"""

import os
import signal
import sys
import time
from contextlib import suppress

import psutil

GRACE_SECONDS = 2.0


def end_family(leader: int) -> None:
    """Ask a command and its children to stop, then kill whichever have not."""
    if not (family := _family(leader)):
        return
    for process in family:
        with suppress(psutil.Error):
            process.terminate()
    deadline = time.monotonic() + GRACE_SECONDS
    # Not psutil.wait_procs, which would take the exit status from the thread that waits for it.
    while any(map(_alive, family)) and time.monotonic() < deadline:
        time.sleep(0.01)
    for process in family + _family(leader):
        with suppress(psutil.Error):
            process.kill()


def _family(leader: int) -> list[psutil.Process]:
    """Orphans stay in the leader's session, and children that left it still have their parent."""
    family = set()
    for pid in psutil.pids():
        with suppress(psutil.Error, OSError):
            if pid == leader or (sys.platform != "win32" and os.getsid(pid) == leader):
                family.add(member := psutil.Process(pid))
                family.update(member.children(recursive=True))
    return list(family)


def _alive(process: psutil.Process) -> bool:
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _watch() -> None:
    """Each line is a process id: once as it starts, and once more when it has ended."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    running: set[int] = set()
    for line in sys.stdin:
        running ^= {int(line)}
    for leader in running:
        end_family(leader)


if __name__ == "__main__":
    _watch()
