"""Find the table in a grid of cells: below titles, above totals, between empty rows."""

import re
from collections import Counter
from collections.abc import Sequence

from dialin.errors import InputError
from dialin.tables.column import MISSING, Database, Headings

_Row = Sequence[str | None]
_VALUE = re.compile(r"(?i)[-+\u2212($€£¥\s]*[.,]?\d|[a-z]{3,9}\.?,? (\d|[a-z]{3,9} \d)\d*\b.*\d{4}")
_UNIT = re.compile(r"\(\D.*\)|\[.*\]|in .+|(?i:units?|m?s|min|h|kg|k?m|%|eur|usd|utc|count|-)")
_SUMMARY = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|average|mean)\b\D*")
_RULE = r"[-=_:+ ]{3,}|```\w*"


def find_table(database: Database, origin: str) -> Headings:
    """Delete all rows but the body's, and return the headings."""
    cells = database.table("cells").columns[1:]
    # The first test spares numbers the slower second.
    is_rule = "{0} not between '0' and '9~' and regexp_full_match({0}, $1)"
    blank = " and ".join(f"({cell} is null or {is_rule.format(cell)})" for cell in cells)
    database.execute(f"delete from cells where {blank}", [_RULE])
    rows = database.execute("from cells limit 200").fetchall()
    if not rows:
        raise InputError(f"{origin} is empty")
    top = [row[1:] for row in rows]
    valued = _value_columns(top)
    index = _header(top, valued, origin)
    header, has_units = top[index], any(map(_is_units, top[index + 1 : index + 2]))
    above = f'"row" <= {rows[index + has_units][0]}'
    repeat = " and ".join(f"{cell} is not distinct from ?" for cell in cells)
    comment = "c0 like '# %' or c0 like '//%'" if 0 in valued else "false"
    database.execute(f"delete from cells where {above} or ({repeat}) or {comment}", header)
    for number, *row in database.execute('from cells order by "row" desc limit 20').fetchall():
        leading, *others = filter(None, row)
        is_note = not others and re.match(r"\D{4}", leading) and sum(map(bool, header)) > 1
        if not (is_note or _SUMMARY.fullmatch(leading)):
            break
        database.execute('delete from cells where "row" = ?', [number])
    return _headings(database, dict(zip(cells, header, strict=True)), origin)


def _is_value(cell: str | None) -> bool:
    return cell is not None and bool(_VALUE.match(cell))


def _is_word(cell: str | None) -> bool:
    return cell is not None and not _is_value(cell) and not MISSING.fullmatch(cell)


def _is_units(row: _Row) -> bool:
    """Dashes alone are units only with no time beside them; otherwise they are missing readings."""
    told = row[0] is None or any(map(_is_word, row))
    return told and all(_UNIT.fullmatch(cell) for cell in row if cell)


def _value_columns(top: Sequence[_Row]) -> list[int]:
    """Return the columns that hold numbers or dates, judged by the lower half of the rows."""
    columns = enumerate(zip(*top[len(top) // 2 :][:30], strict=True))
    return [
        i for i, cells in columns if sum(map(_is_value, cells)) >= max(1, sum(map(_is_word, cells)))
    ]


def _header(top: Sequence[_Row], valued: list[int], origin: str) -> int:
    """Return the position of the last wide row of words above the data; others are notes."""
    filled = [sum(cell is not None for cell in row) for row in top]
    width = max(Counter(filled[len(top) // 2 :]).items(), key=lambda item: item[::-1])[0]
    header = None
    for index, row in enumerate(top):
        worded = not valued or any(_is_word(row[i]) for i in valued)
        if header is None:
            # An index column has no name, and then the others may be named by numbers.
            if filled[index] >= max(width - 1, min(width, 2)) and (worded or row[0] is None):
                header = index
            elif filled[index] >= width > 1 and 0 in valued:
                break
        elif not valued or (filled[index] >= width and not worded):
            break
        elif worded and filled[index] >= filled[header] and not _is_units(row):
            header = header if any(_is_value(row[i]) for i in valued) else index
    if header is None:
        raise InputError(
            f"{origin} has no header; the first row must name the columns in words, "
            "and time run downward"
        )
    return header


def _headings(database: Database, header: dict[str, str | None], origin: str) -> Headings:
    """Only the first column may hold values with no name: it is a frame's index."""
    headings: Headings = []
    for cell, name in header.items():
        filled = f'select "row", {cell} from cells where {cell} is not null limit 1'
        if (found := not name and database.execute(filled).fetchone()) and headings:
            raise InputError(
                f"{origin}, row {found[0]}: {found[1]!r} is in a column with no name; "
                "name the column, or quote the cell if it holds the separator"
            )
        if name or found:
            headings.append((cell, (name or "").strip(), None))
    return headings
