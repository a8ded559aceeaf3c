"""Run commands with no shell, a time limit and bounded memory."""

import signal
import subprocess
import sys
import threading
import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, cast

from dialin.errors import InputError
from dialin.programs import watchdog

KEPT_MEGABYTES = 16
LATE_SECONDS = 5.0
"""How long children in the background may hold the output open after the command has ended."""
_DRAIN_SECONDS = 0.5


@dataclass(frozen=True)
class Run:
    """What one run of a command left behind."""

    status: int
    seconds: float
    stdout: str = ""
    stderr: str = ""
    timed_out: bool = False
    held: Collection[str] = ()
    """The streams that children still held open when they were ended: more may have been due."""
    arguments: Sequence[str] = ()

    @property
    def ending(self) -> str:
        if self.timed_out:
            return "timed out"
        if self.status < 0:
            return f"was ended by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"


class Runner:
    """Runs commands, from any number of threads. Closing it ends those still running."""

    def __init__(self, environment: Mapping[str, str] | None = None) -> None:
        self._environment = environment
        self._starting = threading.Lock()
        self._watchdog = subprocess.Popen(
            [sys.executable, "-P", watchdog.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self._notices = cast(IO[bytes], self._watchdog.stdin)

    def run(
        self,
        arguments: Sequence[str],
        *,
        timeout: float | None = None,
        folder: Path | None = None,
        awaited: str | None = "stdout",
    ) -> Run:
        """Run a command, let its children finish the `awaited` stream, and then end them."""
        with self._starting:
            if self._notices.closed:
                raise InterruptedError
            started = time.perf_counter()
            process = _start(arguments, folder, self._environment)
            self._notices.write(b"%d\n" % process.pid)
        tails = {"stdout": _Tail(process.stdout), "stderr": _Tail(process.stderr)}
        # Popen.wait polls when given a timeout, which would blur the run time by up to 50 ms.
        alarm = threading.Timer(timeout or 0, watchdog.end_family, [process.pid])
        if timeout is not None:
            alarm.start()
        status = process.wait()
        seconds = time.perf_counter() - started
        alarm.cancel()
        if alarm.is_alive():
            alarm.join()
        for stream, tail in tails.items():
            tail.join(LATE_SECONDS if stream == awaited else _DRAIN_SECONDS)
        held = [stream for stream, tail in tails.items() if tail.is_alive()]
        output = tails["stdout"].text(), tails["stderr"].text()  # Before the children's last words.
        watchdog.end_family(process.pid)
        with self._starting:
            if not self._notices.closed:
                self._notices.write(b"%d\n" % process.pid)
        timed_out = timeout is not None and seconds >= timeout
        return Run(status, seconds, *output, timed_out, held, arguments)

    def close(self) -> None:
        with self._starting:
            self._notices.close()
        self._watchdog.wait()


def _start(
    arguments: Sequence[str], folder: Path | None, environment: Mapping[str, str] | None
) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            arguments,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )
    except OSError as error:
        hint = "; there is no shell, so for a pipeline write: -- sh -c '...'"
        needs_shell = any(character in arguments[0] for character in " =|")
        raise InputError(
            f"cannot run {arguments[0]!r}: {error.strerror}{hint if needs_shell else ''}"
        ) from error


class _Tail(threading.Thread):
    """Drains a pipe and keeps its end."""

    def __init__(self, pipe: IO[bytes] | None) -> None:
        super().__init__(daemon=True)
        self._pipe = cast(IO[bytes], pipe)
        self._kept = bytearray()
        self.start()

    def run(self) -> None:
        with self._pipe:
            while chunk := self._pipe.read(1 << 16):
                self._kept += chunk
                del self._kept[: -KEPT_MEGABYTES * 10**6]

    def text(self) -> str:
        return bytes(self._kept).decode(errors="replace")
