"""Find the table among rows of text: below titles, above totals, between empty rows."""

import re
from array import array
from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from statistics import multimode

import numpy as np

from dialin.errors import InputError
from dialin.tables.column import MAX_CELLS, MAX_ROWS, MISSING, TEXT, Column, check_size

_VALUE = re.compile(r"(?i)[-+\u2212($€£¥\s]*[.,]?\d|[a-z]{3,9}\.?,? (\d|[a-z]{3,9} \d)\d*\b.*\d{4}")
_UNIT = re.compile(r"\(\D.*\)|\[.*\]|in .+|°.|\W?|(?i:units?|m?s|min|h|kg|k?m|eur|usd|utc|count)")
_SUMMARY = re.compile(
    r"(?i)(grand )?(totals?|sum|summe|gesamt|average|mean|(source|notes?)(?=:))\b\D*"
)
_RULE = " \t\n\xa0-=_:+`"
_QUOTE = "quote a cell that holds the separator"


def find_table(records: Iterator[tuple[int, list[str]]], origin: str) -> list[Column]:
    """Take numbered rows. Those that are empty or only a rule are left out."""
    if not (first := list(islice((r for r in records if "".join(r[1]).strip(_RULE)), 200))):
        raise InputError(f"{origin} is empty")
    padded = zip(*zip_longest(*(row for _, row in first), fillvalue=""), strict=True)
    top = [list(map(str.strip, row)) for row in padded]
    index = _header(top, origin)
    names, width, numbers = top[index], len(top[index]), array("q")
    start = index + 1 + any(map(_is_units, top[index + 1 : index + 2]))

    def body() -> Iterator[list[str]]:
        header = (first[index][1] + [""] * width)[:width]
        for number, row in chain(first[start:], records):
            if len(row) == 1 and row[0].startswith("# "):
                continue
            if len(row) != width:
                if "".join(row[width:]).strip(_RULE):
                    raise InputError(f"{origin}, row {number}: more cells than columns; {_QUOTE}")
                row = (row + [""] * width)[:width]
            if row != header and "".join(row).strip(_RULE):
                numbers.append(number)
                yield row

    check_size(origin, 0, width)
    rows = islice(body(), min(MAX_ROWS, MAX_CELLS // width) + 1)
    grid = np.fromiter(map(str.strip, chain.from_iterable(rows)), TEXT()).reshape(-1, width)
    while len(grid) and _is_footer(grid[-1].tolist(), names):
        grid = grid[:-1]
    kept = np.array(numbers[: len(grid)])
    columns = [Column(name, cells, kept, origin) for name, cells in zip(names, grid.T, strict=True)]
    used = [column for column in columns if column.name or (column.cells != "").any()]
    for column in used[1:]:  # The first may be a frame's index, which has no name.
        if not column.name:
            column.refuse(column.cells != "", f"is in a column with no name; name it, or {_QUOTE}")
    return used


def _header(top: list[list[str]], origin: str) -> int:
    """Return the fullest row of words above the data, and the last of equals."""
    lower = top[len(top) // 2 :][:30]
    width = max(multimode(sum(map(bool, row)) for row in lower))
    valued = [
        column
        for column, cells in enumerate(zip(*lower, strict=True))
        if sum(bool(_VALUE.match(cell)) for cell in cells) >= max(1, sum(map(_is_word, cells)))
    ]
    merits: dict[int, tuple[int, int, int]] = {}
    for index, row in enumerate(top):
        words, filled = sum(_is_word(row[column]) for column in valued), sum(map(bool, row))
        has_values = any(_VALUE.match(row[column]) for column in valued)
        if has_values and not words and filled >= width and (merits or (row[0] and width > 1)):
            break
        # An index column has no name, and then the others may be named by numbers.
        named, full = words or not valued or not row[0], min(filled + (not row[0]), width)
        if named and full >= max(width - 1, min(width, 2)) and not (merits and _is_units(row)):
            merits[index] = (full, words, index if words and not has_values else -index)
    if not merits:
        raise InputError(
            f"{origin} has no header; the first row must name the columns in words, "
            "and time run downward"
        )
    return max(merits, key=merits.__getitem__)


def _is_word(cell: str) -> bool:
    return not _VALUE.match(cell) and not MISSING.fullmatch(cell)


def _is_units(row: list[str]) -> bool:
    return all(map(_UNIT.fullmatch, row))


def _is_footer(row: list[str], names: list[str]) -> bool:
    leading, *others = filter(None, row)
    is_note = not others and re.match(r"\D{4}", leading) and sum(map(bool, names)) > 1
    return bool(is_note or _SUMMARY.fullmatch(leading))
