"""Read a workbook, or delimited text that may be compressed."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook

from dialin.errors import InputError, LimitError
from dialin.ground.files import decode, read_bytes
from dialin.tables.column import MAX_MEGABYTES, Column, check_size
from dialin.tables.layout import find_table
from dialin.validate import one_of

WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
# RuntimeError is zipfile's for a password.
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)


def read_records(path: Path, sheet: str | None) -> tuple[list[Column], str]:
    """Return the columns and their separator, which is a clue to the decimal mark."""
    content, suffix = read_bytes(path, MAX_MEGABYTES), path.suffix.lower()
    unpackers: Any = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _open_zipped}
    try:
        if suffix in WORKBOOKS:
            # As between semicolons, text in a workbook may have either decimal mark.
            return find_table(enumerate(_read_sheet(content, path, sheet), 1), str(path)), ";"
        if suffix in unpackers:
            content = unpackers[suffix](io.BytesIO(content)).read(MAX_MEGABYTES * 10**6 + 1)
    except (*_DAMAGE, CalamineError) as error:
        fault = f"{path} is not a workbook" if suffix in WORKBOOKS else f"cannot unpack {path}"
        raise InputError(f"{fault}: {error}") from error
    _check_unpacked(path, len(content))
    text = _head_row_names(decode(content, path))
    # The first wins a tie: "1,5;2,5" splits evenly at either mark.
    evenness = {mark: _evenness(text[:100_000], mark) for mark in "\t;,|"}
    separator = max(evenness, key=evenness.__getitem__)
    if not evenness[separator] and _evenness(text[:100_000], " "):
        separator, text = " ", re.sub(r"(?m)^# (.*)(?=\n([^#].*))", _uncomment, text, count=1)
    elif '" ' in text:  # The csv module allows spaces before a quoted cell, but not after it.
        text = re.sub(rf'" +(?=[{separator}\r\n]|$)', '"', text)
    rows = zip(numbers := count(1), _split(text, separator, strict=True), strict=False)
    try:
        return find_table(rows, str(path)), separator
    except csv.Error as error:
        fault = f"a quote is left open ({error})"
        if separator == "\t" and "\t" not in text and "expected after" in str(error):
            fault = "the header and the rows do not split alike; save it with commas between cells"
        raise InputError(f"{path}, row {next(numbers) - 1}: {fault}") from error


def _head_row_names(text: str) -> str:
    """R's `write.table` starts each row with its quoted name, which has no cell in the header."""
    if start := re.match(r'"[^"\n]*"(?:[ \t]"[^"\n]*")*\r?\n"[^"\n]*"([ \t])', text):
        header, *rows = islice(filter(None, _split(text[:100_000], start[1])), 5)
        if all(len(row) == len(header) + 1 and row[-1] for row in rows):
            return f'""{start[1]}{text}'
    return text


def _uncomment(lines: re.Match[str]) -> str:
    """`numpy.savetxt` puts "#" before the header, where it would name the first column."""
    return lines[1] if len(lines[1].split()) == len(lines[2].split()) else lines[0]


def _split(text: str, separator: str, *, strict: bool = False) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(text.encode()), "utf-8")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _evenness(text: str, separator: str) -> int:
    """Count the rows that split alike. A title misleads the libraries' sniffers in silence."""
    rows = list(islice(filter(None, _split(text, separator)), 200))
    widths = Counter(len(row) for row in rows if len(row) > 1)
    if widths.total() <= len(rows) / 3:
        return 0
    width, alike = widths.most_common(1)[0]
    # A lone column of "1,5" or "2024-01-31 09:00" splits evenly too, but its header does not.
    worded = (row for row in rows if any(re.match(r"\W*[^\W\d]", cell) for cell in row))
    return alike if max(map(len, [rows[0], *worded])) >= width else 0


def _check_unpacked(path: Path, size: int) -> None:
    if size > MAX_MEGABYTES * 10**6:
        raise LimitError(f"{path} unpacks to more than the limit of {MAX_MEGABYTES} MB")


def _open_zipped(content: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(content)
    names = [name for name in archive.namelist() if not re.search(r"/$|^__MACOSX/|(^|/)\.", name)]
    if len(names) != 1:
        raise zipfile.BadZipFile(f"it must hold one file, and holds {len(names)}: {names[:5]}")
    return archive.open(names[0])


def _read_sheet(content: bytes, path: Path, sheet: str | None) -> Iterator[list[str]]:
    """Take the named sheet, or else the one with the most cells."""
    if path.suffix.lower() != ".xls":
        parts = zipfile.ZipFile(io.BytesIO(content)).infolist()
        _check_unpacked(path, sum(part.file_size for part in parts))
    book = CalamineWorkbook.from_filelike(io.BytesIO(content))
    names = book.sheet_names if sheet is None else [one_of("sheet", sheet, book.sheet_names)]
    sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
    largest = max(sheets, key=lambda each: each.height * each.width)
    check_size(str(path), largest.height, largest.width)
    return (list(map(_spell, row)) for row in (largest.iter_rows() if largest.height else ()))


def _spell(cell: object) -> str:
    """Spell a true number so that, unlike the text "1.234", it cannot be read as thousands."""
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." else text
