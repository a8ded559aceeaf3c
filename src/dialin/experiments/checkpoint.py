"""A file of finished batches, one to a line, from which an interrupted sweep resumes."""

import json
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np

from dialin.contract import pack, unpack_into
from dialin.errors import InputError
from dialin.experiments.batches import MEASURES, Batch, Tally, curve_steps
from dialin.ground.files import FilePath

_HEADER = b"dialin sweep 1\n"


class Checkpoint:
    """Batches are found by what they compute, so an edited experiment keeps what still applies."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._offsets: dict[bytes, int] = {}
        offset = file.tell()
        for line in file:
            self._offsets[line.partition(b" ")[0]] = offset
            offset += len(line)

    def find(self, batch: Batch) -> Tally | None:
        if (offset := self._offsets.get(batch.key().encode())) is None:
            return None
        self._file.seek(offset)
        finals = np.empty((len(batch.seeds), len(MEASURES)))
        tally = Tally(finals, np.empty((2, 2, len(curve_steps(batch.steps)))))
        # A line that a crash cut short is computed again.
        with suppress(ValueError, LookupError, TypeError, zlib.error):
            saved = json.loads(self._file.readline().partition(b" ")[2])
            for array, packed in zip(tally, saved, strict=True):
                unpack_into(array, packed)
            return tally
        return None

    def keep(self, batch: Batch, tally: Tally) -> None:
        self._file.write(f"\n{batch.key()} {json.dumps([pack(part) for part in tally])}".encode())
        self._file.flush()


@contextmanager
def open_checkpoint(path: FilePath) -> Iterator[Checkpoint]:
    try:
        file = Path(path).open("a+b")  # noqa: SIM115
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from error
    with file:
        if file.tell() == 0:
            file.write(_HEADER)
        file.seek(0)
        if file.read(len(_HEADER)) != _HEADER:
            raise InputError(f"{path} exists and is not a checkpoint; name another file")
        yield Checkpoint(file)
