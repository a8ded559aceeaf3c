"""Reading and writing users' files."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from dialin.errors import InputError, LimitError

FilePath = str | os.PathLike[str]


def read_bytes(path: FilePath, max_megabytes: int) -> bytes:
    limit = max_megabytes * 10**6
    try:
        with Path(path).open("rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe, which only reading measures.
            content = file.read(limit + 1) if size <= limit else b""
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    if max(size, len(content)) > limit:
        raise LimitError(f"{path} is larger than the limit of {max_megabytes} MB")
    return content


def read_text(path: FilePath, max_megabytes: int) -> str:
    return decode(read_bytes(path, max_megabytes), path)


def decode(content: bytes, path: FilePath) -> str:
    """Read text in the encodings that editors and spreadsheets save."""
    from ftfy import guess_bytes

    with suppress(UnicodeError):
        if "\0" not in (text := guess_bytes(content)[0]):
            return text.removeprefix("\ufeff")
    raise InputError(f"{path} is not text; save it as UTF-8, or give it the suffix of its kind")


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` on success, so that a failure loses nothing."""
    target = Path(path).resolve()
    # A device or pipe is written to, never replaced.
    is_device = target.exists() and not (target.is_file() or target.is_dir())
    scratch = target.with_name(f".{secrets.token_hex(4)}-{target.name}")
    try:
        yield target if is_device else scratch
        if not is_device:
            scratch.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
    finally:
        if not is_device:
            scratch.unlink(missing_ok=True)


def write_text(path: FilePath, text: str) -> None:
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
