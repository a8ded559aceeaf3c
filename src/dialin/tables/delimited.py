"""Load a text file or a workbook as a grid of text cells, with no guess at their meaning."""

import csv
import io
import re
import tempfile
import zipfile
from collections import Counter
from itertools import islice
from pathlib import Path

import duckdb

from dialin.errors import InputError, LimitError
from dialin.ground.files import decode, read_bytes
from dialin.tables.archives import read_unpacked
from dialin.tables.column import MAX_MEGABYTES, Database, check_size
from dialin.validate import one_of

_SEPARATORS = "\t;,| "  # The first wins a tie: "1,5;2,5" splits evenly at either mark.


def load_text(database: Database, path: Path) -> str:
    """Load one row for each record of the file, and return the separator."""
    text = decode(read_unpacked(path, MAX_MEGABYTES), path)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        separator = _separator(text)
        if separator == " ":
            text = re.sub(r"(?m)^ +| +(?= )", "", text)
        elif '"' in text:
            text = re.sub(r'  +"', ' "', text)  # DuckDB sees a quote after one space at most.
        _load(database, text, separator, str(path))
    except csv.Error as error:
        raise InputError(f"{path} is not a table: {error}") from error
    return separator


def load_workbook(database: Database, path: Path, sheet: str | None) -> None:
    """Load the named sheet, or else the one with the most cells."""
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
    text, rows = io.StringIO(), largest.iter_rows() if largest.height else ()
    csv.writer(text, lineterminator="\n").writerows(map(_spell, row) for row in rows)
    _load(database, text.getvalue(), ",", str(path))


def _spell(cell: object) -> str:
    """Spell a true number so that, unlike the text "1.234", it cannot be read as thousands."""
    if not isinstance(cell, float):
        return str(cell).replace("\r", "")
    text = repr(cell).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." else text


def _load(database: Database, text: str, separator: str, origin: str) -> None:
    """DuckDB's own sniffer is not used: a title or a line of spaces misleads it in silence."""
    width = max(map(len, _first_records(text, separator)), default=1) + 1
    check_size(origin, text.count("\n") - 1, width - 1)
    names = [f"c{index}" for index in range(width)]
    cells = (f"if({c} like ' %' or {c} like '% ', nullif(trim({c}), ''), {c}) {c}" for c in names)
    query = f"""create table cells as select row_number() over () "row", {", ".join(cells)}
        from read_csv(?, delim=?, columns=?, quote='"', escape='"', header=false,
                      auto_detect=false, null_padding=true, parallel=false)"""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "cells.csv")
        # DuckDB skips empty lines, which must count as rows. It also drops all that follows an
        # open quote, unless a later one shows the fault: hence the closing line, which is no row.
        text = re.sub("\n(?=\n)", "\n ", " " * text.startswith("\n") + text)
        with copy.open("wb") as file:
            file.writelines([text.encode(), b'\n"---"\n'])
        try:
            database.execute(query, [str(copy), separator, dict.fromkeys(names, "varchar")])
        except duckdb.InvalidInputException as error:
            line = re.search(r"Line: (\d+)", str(error))
            raise InputError(
                f"{origin}{f', row {line[1]}' if line else ''}: a quote is left open, or there are "
                "more cells than columns; quote a cell that holds the separator"
            ) from error


def _first_records(text: str, separator: str) -> list[list[str]]:
    records = csv.reader(io.StringIO(text[:2_000_000]), delimiter=separator, skipinitialspace=True)
    return list(islice(filter(None, records), 200))


def _separator(text: str) -> str:
    """Pick the mark that splits the most records into the same number of cells."""
    if declared := re.match(r'"?sep=([\t;,|])', text):
        return declared[1]

    def evenness(separator: str) -> int:
        records = _first_records(text, separator)
        widths = Counter(len(record) for record in records if len(record) > 1)
        width, count = widths.most_common(1)[0] if widths else (0, 0)
        # A lone column of "1,5" or "2024-01-31 09:00" splits evenly too, but its header does not.
        named = any(len(first) >= width for first in records[:1]) or any(
            len(record) >= width and any(re.match(r"\W*[^\W\d]", cell) for cell in record)
            for record in records
        )
        return count if named and widths.total() > len(records) / 3 else 0

    scores = {separator: evenness(separator) for separator in _SEPARATORS}
    if any(scores[mark] for mark in _SEPARATORS.strip(" ")):
        del scores[" "]
    return max(scores, key=scores.__getitem__)
