"""Run commands with no shell, a time limit and bounded memory."""

import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import IO, cast

from dialin.errors import InputError
from dialin.programs import warden

KEPT_MEGABYTES = 16
_LATE_OUTPUT_SECONDS = 0.5


@dataclass(frozen=True)
class Run:
    """What one run of a command left behind."""

    status: int
    seconds: float
    stdout: str = ""
    stderr: str = ""
    timed_out: bool = False

    @property
    def ending(self) -> str:
        if self.timed_out:
            return "timed out"
        if self.status < 0:
            return f"was ended by signal {-self.status} ({signal.strsignal(-self.status)})"
        return f"exited with status {self.status}"


class Runner:
    """Runs commands, from any number of threads. Closing it ends those still running."""

    def __init__(self, timeout: float | None = None) -> None:
        self._timeout = timeout
        self._starting = threading.Lock()
        self._warden = subprocess.Popen(
            [sys.executable, "-P", warden.__file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            bufsize=0,
            start_new_session=True,
        )
        self._notices = cast(IO[bytes], self._warden.stdin)

    def run(self, arguments: Sequence[str]) -> Run:
        with self._starting:
            if self._notices.closed:
                raise InterruptedError
            started = time.perf_counter()
            process = _start(arguments)
            self._notices.write(b"%d\n" % process.pid)
        stdout, stderr = _Tail(process.stdout), _Tail(process.stderr)
        # Popen.wait polls when given a timeout, which would blur the run time by up to 50 ms.
        alarm = threading.Timer(self._timeout or 0, warden.end_family, [process.pid])
        if self._timeout is not None:
            alarm.start()
        status = process.wait()
        seconds = time.perf_counter() - started
        alarm.cancel()
        if alarm.is_alive():
            alarm.join()
        with self._starting:
            if not self._notices.closed:
                self._notices.write(b"%d\n" % process.pid)
        timed_out = self._timeout is not None and seconds >= self._timeout
        return Run(status, seconds, stdout.text(), stderr.text(), timed_out)

    def close(self) -> None:
        with self._starting:
            self._notices.close()
        self._warden.wait()


def _start(arguments: Sequence[str]) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            arguments,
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
        # A child left in the background may hold the pipe open for ever.
        self.join(_LATE_OUTPUT_SECONDS)
        return bytes(self._kept).decode(errors="replace")
