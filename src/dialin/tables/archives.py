"""Unpack a compressed file."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from dialin.errors import InputError, LimitError
from dialin.ground.files import FilePath, read_bytes


def read_unpacked(path: FilePath, max_megabytes: int) -> bytes:
    """Read a file, or what it holds if its name ends in .gz, .bz2, .xz or .zip."""
    content = read_bytes(path, max_megabytes)
    limit = max_megabytes * 10**6
    if (unpack := _UNPACKERS.get(Path(path).suffix.lower())) is None:
        return content
    try:
        with unpack(io.BytesIO(content)) as file:
            content = bytes(file.read(limit + 1))
    except (*_DAMAGE, RuntimeError) as error:  # RuntimeError is zipfile's for a password.
        raise InputError(f"cannot unpack {path}: {error}") from error
    if len(content) > limit:
        raise LimitError(f"{path} unpacks to more than the limit of {max_megabytes} MB")
    return content


def _open_zipped(content: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(content)
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.", name)]
    if len(names) != 1:
        raise zipfile.BadZipFile(f"it must hold one file, and holds {len(names)}: {names[:5]}")
    return archive.open(names[0])


_UNPACKERS: dict[str, Callable[[IO[bytes]], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zipped,
}
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
