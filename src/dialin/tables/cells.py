"""Turn a delimited file or a workbook into a grid of text cells, with no guess at their meaning."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice, zip_longest
from pathlib import Path

import polars as pl

from dialin.errors import InputError, LimitError
from dialin.ground.files import read_bytes, read_text
from dialin.tables.layout import ROW
from dialin.validate import one_of

MAX_MEGABYTES = 1000
MAX_ROWS = 20_000_000
MAX_COLUMNS = 2_000
MAX_CELLS = 200_000_000

_SEPARATORS = "\t;,| "  # The first wins a tie: "1,5;2,5" splits evenly at either mark.
_CELLS_AT_ONCE = 20_000


def check_size(origin: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or columns > MAX_COLUMNS or rows * columns > MAX_CELLS:
        raise LimitError(
            f"{origin} is past the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns "
            f"and {MAX_CELLS:,} cells"
        )


def read_delimited(path: Path) -> tuple[pl.DataFrame, str]:
    """Return the cells, one row for each record of the file, and the separator."""
    content = read_text(path, MAX_MEGABYTES).encode()
    try:
        separator = _separator(content)
        return _grid(_records(content, separator), str(path)), separator
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}") from error


def read_workbook(path: Path, sheet: str | None) -> pl.DataFrame:
    """Return the cells of the named sheet, or else of the one with the most cells."""
    from python_calamine import CalamineError, CalamineWorkbook

    content = io.BytesIO(read_bytes(path, MAX_MEGABYTES))
    try:
        if path.suffix.lower() != ".xls":
            unpacked = sum(part.file_size for part in zipfile.ZipFile(content).infolist())
            if unpacked > MAX_MEGABYTES * 10**6:
                raise LimitError(f"{path} unpacks to more than the limit of {MAX_MEGABYTES} MB")
        content.seek(0)
        book = CalamineWorkbook.from_filelike(content)
        names = book.sheet_names if sheet is None else [one_of("sheet", sheet, book.sheet_names)]
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
        largest = max(sheets, key=lambda each: each.height * each.width)
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"{path} is not a workbook: {error}") from error
    check_size(str(path), largest.height, largest.width)
    rows = largest.iter_rows() if largest.height else ()
    return _grid((list(map(_spell, row)) for row in rows), str(path))


def _spell(cell: object) -> str:
    """Spell a true number so that, unlike the text "1.234", it cannot be read as thousands."""
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." else text


def _grid(records: Iterator[list[str]], origin: str) -> pl.DataFrame:
    chunks, rows, width = [], 0, 1
    while chunk := list(islice(records, _CELLS_AT_ONCE // width if rows else 100)):
        rows, width = rows + len(chunk), max(width, *map(len, chunk))
        check_size(origin, rows, width)
        columns = enumerate(zip_longest(*(record or [""] for record in chunk), fillvalue=""))
        cells = pl.DataFrame([pl.Series(str(i), list(column), pl.String) for i, column in columns])
        numbers = pl.int_range(rows - len(chunk) + 1, rows + 1).alias(ROW)
        chunks.append(cells.select(numbers, pl.all().str.strip_chars().replace("", None)))
    return pl.concat(chunks, how="diagonal", rechunk=True) if chunks else pl.DataFrame()


def _records(content: bytes, separator: str) -> Iterator[list[str]]:
    lines = io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _separator(content: bytes) -> str:
    """Pick the mark that splits the most records into the same number of cells."""
    if declared := re.match(rb'"?sep=([\t;,|])', content):
        return declared[1].decode()

    def evenness(separator: str) -> int:
        records = list(filter(None, islice(_records(content[:2_000_000], separator), 200)))
        widths = Counter(len(record) for record in records if len(record) > 1)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        # A lone column of "1,5" or "2024-01-31 09:00" splits evenly too, but its header does not.
        named = any(len(first) >= width for first in records[:1]) or any(
            len(record) >= width and sum(bool(re.match(r"\W*[^\W\d]", cell)) for cell in record)
            for record in records
        )
        return count if named and widths.total() > len(records) / 3 else 0

    scores = {separator: evenness(separator) for separator in _SEPARATORS}
    if any(scores[mark] for mark in _SEPARATORS.strip(" ")):
        del scores[" "]
    return max(scores, key=scores.__getitem__)
