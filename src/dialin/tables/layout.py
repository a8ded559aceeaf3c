"""Find the table in a grid of cells: below titles, above totals, between empty rows."""

import re
from collections import Counter
from collections.abc import Sequence

from dialin.errors import InputError
from dialin.tables.column import Database
from dialin.tables.numbers import MISSING

_Row = Sequence[str | None]
_VALUE = re.compile(r"(?i)[-+\u2212($€£¥\s]*[.,]?\d|[a-z]{3,9}\.?,? (\d|[a-z]{3,9} \d)\d*\b.*\d{4}")
_UNIT = re.compile(r"\(\D.*\)|\[.*\]|in .+|(?i:units?|m?s|min|h|kg|k?m|%|eur|usd|utc|count|-)")
_SUMMARY = re.compile(r"(?i)(grand )?(totals?|sum|summe|gesamt|average|mean)\b\D*")
_RULE = r"[-=_:+ ]{3,}|```\w*"


def find_table(database: Database, origin: str) -> dict[str, str]:
    """Delete all rows but the body's, and return the SQL name of each column that has a heading."""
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
    header, first = _header(top, valued, origin)
    repeat = " and ".join(f"{cell} is not distinct from ?" for cell in cells)
    comment = "c0 like '# %' or c0 like '//%'" if 0 in valued else "false"
    above = f'"row" <= {rows[first - 1][0]}'
    database.execute(f"delete from cells where {above} or ({repeat}) or {comment}", top[header])
    _delete_foot(database, top[header], origin)
    return _named(database, dict(zip(cells, top[header], strict=True)), origin)


def _is_value(cell: str | None) -> bool:
    return cell is not None and bool(_VALUE.match(cell))


def _is_word(cell: str | None) -> bool:
    return cell is not None and not _is_value(cell) and not re.fullmatch(MISSING, cell)


def _is_units(row: _Row) -> bool:
    """Dashes alone are units only with no time beside them; otherwise they are missing readings."""
    told = row[0] is None or any(map(_is_word, row))
    return told and all(_UNIT.fullmatch(cell) for cell in row if cell)


def _stands_out(first: _Row, last: _Row) -> bool:
    """Whether numbers are names: after an empty corner, or as "5GHz" above plain numbers."""
    lettered = [
        bool(re.search(r"[^\W\deE]|%", "".join(filter(None, row)))) for row in (first, last)
    ]
    return (first[0] is None and all(first[1:]) and all(last)) or lettered == [True, False]


def _value_columns(top: Sequence[_Row]) -> list[int]:
    """Return the columns that hold numbers or dates, judged by the lower half of the rows."""
    columns = enumerate(zip(*top[len(top) // 2 :], strict=True))
    return [
        i for i, cells in columns if sum(map(_is_value, cells)) >= max(1, sum(map(_is_word, cells)))
    ]


def _header(top: Sequence[_Row], valued: list[int], origin: str) -> tuple[int, int]:
    """Return the positions of the header and of the first row below it."""
    filled = [sum(cell is not None for cell in row) for row in top]
    width = max(Counter(filled[len(top) // 2 :]).items(), key=lambda item: item[::-1])[0]

    def could_be_header(index: int) -> bool:
        wide = filled[index] >= max(width - 1, min(width, 2))  # An index column has no name.
        return wide and (not valued or any(_is_word(top[index][i]) for i in valued))

    def is_data(index: int) -> bool:
        return filled[index] >= width and not any(_is_word(top[index][i]) for i in valued)

    def is_all_words(index: int) -> bool:
        cells = [top[index][i] for i in valued]
        return any(map(_is_word, cells)) and not any(map(_is_value, cells))

    header = next(filter(could_be_header, range(len(top))), None)
    if header is None and not _is_word(top[0][0]) and _stands_out(top[0], top[-1]):
        return 0, 1
    if header is None or (0 in valued and any(map(is_data, range(header))) and width > 1):
        raise InputError(
            f"{origin} has no header; the first row must name the columns, and time run downward"
        )
    # That may be a note such as "Site, Berlin": take the last row of words before the data.
    for index in range(header + 1, len(top)):
        if is_data(index):
            break
        if is_all_words(index) and not _is_units(top[index]) and filled[index] >= filled[header]:
            header = index
    has_units = header + 1 < len(top) and _is_units(top[header + 1])
    return header, header + 1 + has_units


def _delete_foot(database: Database, header: _Row, origin: str) -> None:
    """Delete totals and notes."""
    for number, *row in database.execute('from cells order by "row" desc limit 20').fetchall():
        leading, *others = filter(None, row)
        is_note = not others and re.match(r"\D{4}", leading) and sum(map(bool, header)) > 1
        if not (is_note or _SUMMARY.fullmatch(leading)):
            return
        database.execute('delete from cells where "row" = ?', [number])
    if not database.execute("from cells limit 1").fetchall():
        raise InputError(f"{origin} has a header but no rows")


def _named(database: Database, header: dict[str, str | None], origin: str) -> dict[str, str]:
    """Only the first column may hold values with no name: it is a frame's index."""
    names: dict[str, str] = {}
    for cell, heading in header.items():
        name = (heading or "").strip()
        if not name:
            filled = f'select "row", {cell} from cells where {cell} is not null limit 1'
            if not (found := database.execute(filled).fetchone()):
                continue
            if names:
                raise InputError(
                    f"{origin}, row {found[0]}: {found[1]!r} is in a column with no name; "
                    "name the column, or quote the cell if it holds the separator"
                )
        if name in names:
            raise InputError(f"{origin} has two columns named {name!r}")
        names[name] = cell
    return names
