"""Load delimited text as a grid of cells, with no guess at their meaning.

DuckDB's own sniffer is not used: a title or a line of spaces misleads it in silence.
"""

import csv
import io
import re
from collections import Counter
from itertools import islice
from pathlib import Path

import duckdb

from dialin.errors import InputError
from dialin.tables.column import Database, check_size

_SEPARATORS = "\t;,|"  # The first wins a tie: "1,5;2,5" splits evenly at either mark.
_LOAD = """create table cells as select row_number() over () "row",
    if(columns(*) like ' %' or columns(*) like '% ', nullif(trim(columns(*)), ''), columns(*))
    from read_csv(?, delim=?, columns=?, quote='"', escape='"', header=false,
                  auto_detect=false, null_padding=true, parallel=false)"""


def load_text(database: Database, text: str, separator: str | None, origin: str, copy: Path) -> str:
    """Load one row for each record, and return the separator."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        separator = separator or _separator(text)
        width = max(map(len, _first_records(text, separator)), default=1)
        check_size(origin, text.count("\n") - 1, width)
        if separator == " ":
            text = re.sub(r"(?m)^ +| +(?= )", "", text)
        elif '"' in text:
            text = re.sub(r'  +"', ' "', text)  # DuckDB sees a quote after one space at most.
        # DuckDB skips empty lines, which must count as rows. It also drops all that follows an
        # open quote, unless a later one shows the fault: hence the closing line, which is no row.
        text = re.sub("\n(?=\n)", "\n ", " " * text.startswith("\n") + text)
        with copy.open("wb") as file:
            file.writelines([text.encode(), b'\n"---"\n'])
        columns = {f"c{index}": "varchar" for index in range(width + 1)}
        database.execute(_LOAD, [str(copy), separator, columns])
    except (csv.Error, duckdb.InvalidInputException) as error:
        line = re.search(r"Line: (\d+)", str(error))
        raise InputError(
            f"{origin}{f', row {line[1]}' if line else ''}: a quote is left open, or there are "
            "more cells than columns; quote a cell that holds the separator"
        ) from error
    return separator


def _first_records(text: str, separator: str) -> list[list[str]]:
    records = csv.reader(io.StringIO(text[:2_000_000]), delimiter=separator, skipinitialspace=True)
    return list(islice(filter(None, records), 200))


def _separator(text: str) -> str:
    """Pick the mark that splits the most records into the same number of cells."""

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

    best = max(_SEPARATORS, key=evenness)
    return best if evenness(best) or not evenness(" ") else " "
