"""The fields of plain text: labelled numbers, rows of tables, and counts such as `5 failed`."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from dialin.ground.quantities import QUANTITY, same_kind
from dialin.programs.fields import Field
from dialin.programs.labels import bracketed_unit, stated_unit, without_unit

_FILLER = " \t.:=|['"
_RULES = " -=+|:─"
_LONGEST_LABEL, _LONGEST_HEADING = 100, 500
_PART_OF_LABEL = re.compile(r"\)?\s?[:=](?!\s*$)|(?:st|nd|rd|th|xx)\b")
_BREAK = re.compile(r"[,;|]\s*|\s{2,}|[\]:]\s+|\.{2,}:?")
_WORD_START = re.compile(r"(?<![\w./-])\S")
_AFTER = re.compile(
    r"\s?[(\[][^\s()\[\]]+[)\]]|(?P<percent> ?percent\b(?!\s*[:=]))"
    r"|(?P<unknown>[^\W\d]+|\s[kKMG]\b)"
)
_DEBT = re.compile(r"(?<![\w-])-[$€£¥]$")
_MAGNITUDE = re.compile(r" (?:thousand|[mb]illion)\b")
_NOUN = re.compile(r" +([^\W\d][\w/-]*+)(?!\s*[:=])")
_COLUMN = re.compile(r"[^\W\d][\w/%.]*(?:\s?\([^\s()]+\))?")
_AVERAGES = {"avg", "mean", "average"}


class _Cell(NamedTuple):
    start: int
    end: int
    text: str
    unit: str
    gap: str
    """What stands between the value before and this one."""


def text_fields(text: str, about: str = "") -> Iterator[Field]:
    """Yield each value with its names. To save time, `about` is a word that they must contain."""
    title = heading = previous = ""
    for line in text.expandtabs().split("\n"):
        if QUANTITY.search(line):
            previous = ""
            if about in line or about in heading:
                yield from _line_fields(line, heading, title)
        elif line.strip(_RULES) or not line.strip():
            title, heading = previous, line[:_LONGEST_HEADING]
            previous = heading


def field_at(line: str, match: re.Match[str]) -> Field:
    """Return a number that was found by other means, with any unit that stands beside it."""
    label = _labels(line[max(match.start() - _LONGEST_LABEL, 0) : match.start()].replace('"', ""))
    cell = _cell(line, match, "")
    return Field(cell.text, cell.unit or stated_unit(label[-1]), line)


def _line_fields(line: str, heading: str, title: str) -> Iterator[Field]:
    """`heading` is the last line with no number, and `title` any such line just above that."""
    runs = _runs(line)
    head = _labels(runs[0][0].gap)[0] if runs else ""
    indented = len(line) - len(line.lstrip()) > len(heading) - len(heading.lstrip())
    section = heading.strip(_FILLER) if indented else ""
    for run in runs:
        label = _labels(run[0].gap)[-1]
        before = line[max(run[0].start - _LONGEST_LABEL, 0) : run[0].start].rstrip(_FILLER)
        qualified = [f"{outer}.{label}"] if (outer := section if head == label else head) else []
        whole = [label, without_unit(label)] if label == before.lstrip(_FILLER) else []
        endings = [label, *qualified, *_endings(before), *_endings(without_unit(before))]
        unit = stated_unit(label) or bracketed_unit(head) or bracketed_unit(section)
        columns = _columns(run, heading, labelled=bool(label))
        unit = unit or (bracketed_unit(title) if columns[0] else "")
        for place, (cell, column) in enumerate(zip(run, columns, strict=True), start=1):
            shares = place == 1 or _rivals(run[0], cell, columns[0], line)
            own = f"{label}.{column or place}" if label and len(run) > 1 else ""
            names = [*whole, own] if shares else [own]
            others = [*(endings if shares and label else ()), column, _counted(line, cell)]
            stated = cell.unit or stated_unit(column) or unit
            field = Field(cell.text, stated, line, _present(names), _present(others))
            yield from _unpacked(field, label)


def _runs(line: str) -> list[list[_Cell]]:
    """Group a line's values, so that each group follows one label."""
    runs: list[list[_Cell]] = []
    done, matches = 0, list(QUANTITY.finditer(line))
    for match, following in zip(matches, [*matches[1:], None], strict=True):
        start, end = match.span()
        next_to = following is not None and not line[end : following.start()].strip()
        heads_row = match is matches[0] and next_to and not line[:start].strip()
        in_call = re.fullmatch(r"\w\(", line[max(start - 2, 0) : start])
        if start < done or in_call or _PART_OF_LABEL.match(line, end):
            continue
        if heads_row and (len(matches) == 2 or match["unit"] == "%"):
            continue
        cell = _cell(line, match, line[done:start])
        if not runs or re.search(r"\w", cell.gap):
            runs.append([])
        runs[-1].append(cell)
        done = cell.end
    return runs


def _cell(line: str, match: re.Match[str], gap: str) -> _Cell:
    after = None if match["unit"] or match["multiple"] else _AFTER.match(line, match.end())
    text = "-" * bool(_DEBT.search(line[max(match.start() - 3, 0) : match.start()])) + match[0]
    if word := _MAGNITUDE.match(line, match.end()):  # Kept in the text, so that it is refused.
        return _Cell(match.start(), word.end(), text + word[0], "", gap)
    if after and (
        unit := "%" if after["percent"] else after["unknown"] or bracketed_unit(after[0])
    ):
        return _Cell(match.start(), after.end(), text, unit.strip(), gap)
    return _Cell(*match.span(), text, match["unit"] or "", gap)


def _labels(gap: str) -> list[str]:
    """Split `[info] latency.....: avg=` into `latency` and `avg`."""
    if gap.rstrip().endswith((",", ";")):
        return [""]
    parts = _BREAK.split(re.sub(r"^\s*\[[^\]]*\]\s", "", gap[-_LONGEST_LABEL:]))
    return [part.strip(_FILLER + "{}") for part in parts if re.search(r"\w", part)] or [""]


def _endings(before: str) -> list[str]:
    return [before[word.start() :] for word in _WORD_START.finditer(before)][::-1]


def _present(names: list[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, names)))


def _columns(run: list[_Cell], heading: str, *, labelled: bool) -> list[str]:
    """Name a row's cells by the heading's words: in their order, or else by what is above each."""
    words = list(_COLUMN.finditer(heading))
    tabular = len(run) > 1 and not any(cell.gap.strip(" |") for cell in run[1:])
    if tabular and not heading.rstrip().endswith(":"):
        if len(words) in (len(run), len(run) + labelled):
            return [word[0] for word in words[-len(run) :]]
        above = [
            next(
                (word for word in words if word.start() < cell.end and cell.start < word.end()),
                None,
            )
            for cell in run
        ]
        if None not in above and len(set(above)) == len(run):
            return [word[0] for word in above if word]
    return [""] * len(run)


def _rivals(first: _Cell, later: _Cell, first_column: str, line: str) -> bool:
    """Whether a row's label may as well mean a later cell as the first."""
    if first_column.lower() in _AVERAGES or re.search(r"±|\+/?-", later.gap):
        return False
    # In `BenchmarkParse-8  1000000  1234 ns/op`, no colon ties the label to the bare count.
    is_loose = not first.unit and not re.search("[:=]", first.gap) and not later.gap.strip()
    return (is_loose or same_kind(first.unit, later.unit)) and not _NOUN.match(line, later.end)


def _counted(line: str, cell: _Cell) -> str:
    """Return the word that a number counts, in a clause that begins with a number."""
    clause = _BREAK.split(line[max(cell.start - _LONGEST_LABEL, 0) : cell.end])[-1].lstrip("= (")
    noun = _NOUN.match(line, cell.end)
    if not noun or not QUANTITY.match(clause):
        return ""
    # In `3 loss 0.5`, the word labels the number that follows it.
    rest = _BREAK.split(line[noun.end() : noun.end() + _LONGEST_LABEL])[0].strip()
    return "" if QUANTITY.match(rest) and rest[-1].isdigit() else noun[1]


def _unpacked(field: Field, label: str) -> Iterator[Field]:
    """Take `min/avg/max = 1/2/3 ms` apart."""
    names, (numbers, _, unit) = (
        label.rpartition(" ")[2].strip("()").split("/"),
        field.text.partition(" "),
    )
    if len(names) == 1 or len(names) != len(numbers.split("/")):
        yield field
        return
    for name, number in zip(names, numbers.split("/"), strict=True):
        yield Field(f"{number} {unit}".strip(), field.unit, field.line, endings=(name,))
