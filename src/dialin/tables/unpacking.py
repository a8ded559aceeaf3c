"""Get delimited text out of a file that may be compressed, or a workbook."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook

from dialin.errors import InputError, LimitError
from dialin.ground.files import decode, read_bytes
from dialin.tables.column import MAX_MEGABYTES, check_size
from dialin.tables.writing import WORKBOOKS
from dialin.validate import one_of

# RuntimeError is zipfile's for a password.
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def read_as_text(path: Path, sheet: str | None) -> tuple[str, str | None]:
    """Return the text, and its separator if that is known."""
    content, suffix = read_bytes(path, MAX_MEGABYTES), path.suffix.lower()
    unpackers: Any = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _open_zipped}
    try:
        if suffix in WORKBOOKS:
            # As between semicolons, text in a workbook may have either decimal mark.
            return _sheet_as_text(content, path, sheet), ";"
        if suffix in unpackers:
            content = unpackers[suffix](io.BytesIO(content)).read(MAX_MEGABYTES * 10**6 + 1)
    except (*_DAMAGE, CalamineError) as error:
        fault = f"{path} is not a workbook" if suffix in WORKBOOKS else f"cannot unpack {path}"
        raise InputError(f"{fault}: {error}") from error
    _check_unpacked(path, len(content))
    return decode(content, path), None


def _check_unpacked(path: Path, size: int) -> None:
    if size > MAX_MEGABYTES * 10**6:
        raise LimitError(f"{path} unpacks to more than the limit of {MAX_MEGABYTES} MB")


def _open_zipped(content: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(content)
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.", name)]
    if len(names) != 1:
        raise zipfile.BadZipFile(f"it must hold one file, and holds {len(names)}: {names[:5]}")
    return archive.open(names[0])


def _sheet_as_text(content: bytes, path: Path, sheet: str | None) -> str:
    """Take the named sheet, or else the one with the most cells."""
    if path.suffix.lower() != ".xls":
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        _check_unpacked(path, sum(part.file_size for part in parts))
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    names = book.sheet_names if sheet is None else [one_of("sheet", sheet, book.sheet_names)]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    largest = max(sheets, key=lambda each: each.height * each.width)
    check_size(str(path), largest.height, largest.width)
    text, rows = io.StringIO(), largest.iter_rows() if largest.height else ()
    csv.writer(text, delimiter=";").writerows(map(_spell, row) for row in rows)
    return text.getvalue()


def _spell(cell: object) -> object:
    """Spell a true number so that, unlike the text "1.234", it cannot be read as thousands."""
    if not isinstance(cell, float):
        return cell
    text = repr(cell).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." else text
