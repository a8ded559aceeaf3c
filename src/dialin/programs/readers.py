"""Ways to read one field from a run. Each raises `InputError` sooner than guess."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from typing import NamedTuple

from dialin.errors import InputError
from dialin.ground.quantities import QUANTITY, last_of_list, same_kind
from dialin.programs.fields import NESTED, Field, Fields, common_name, readable, split_json
from dialin.programs.labels import stated_unit
from dialin.programs.prose import field_at, text_fields
from dialin.programs.running import Run

Reader = Callable[[Run], Field]

_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\(B)")
_OVERWRITTEN = re.compile(r"^[^\n]*\r(?=[^\n\r]*\S)", re.MULTILINE)
# What makes a number the lesser part of `9ms ± 2ms`, `45 of 50`, `1s 200ms` or `1 234`.
_FIRST_PART = re.compile(
    r"\d[\d.]* ?\w* *(?:±|\+/-) *$|\d+ (?:out )?of $"
    r"|(?P<time>(?<![\w.])\d+ ?(?:[hms]|(?:hour|min|minute|sec)s?),? $)"
    r"|(?P<thousands>(?:(?<=[:=] )|(?<=[:=]))[1-9]\d{0,2}(?:\s\d{3})*[ \xa0]$)"
)
_LAST_CHARACTERS = 100_000
_MOST_SHOWN = 12


class Listed(NamedTuple):
    """A field under the name that selects it."""

    name: str
    value: str
    stream: str


def run_time(run: Run) -> Field:
    return Field(f"{run.seconds!r} s")


def passed(run: Run) -> Field:
    return Field("true" if run.status == 0 and not run.timed_out else "false")


def last_number(run: Run) -> Field:
    for line in reversed(as_displayed(run.stdout[-_LAST_CHARACTERS:]).split("\n")):
        if match := _last(QUANTITY, line):
            before, found = line[: match.start()], field_at(line, match)
            if part := _FIRST_PART.search(before[-40:]):
                whole = f"{part[0]}{found.text}"
                fits = {
                    "time": same_kind(found.unit, "s"),
                    "thousands": re.match(r"\d{3}(?!\d)", found.text),
                }
                if fits.get(part.lastgroup or "", True):
                    raise InputError(
                        f"the last number is part of {whole!r}; use --field or --regex"
                    )
            in_row = before.endswith(",")  # In `get,100,900`, no comma separates thousands.
            text = found.text.rpartition(",")[2] if in_row else last_of_list(found.text)
            return replace(found, text=text)
    raise InputError("there is no number on standard output (see --stderr)")


def matching(pattern: re.Pattern[str], group: str | int) -> Reader:
    """Read a group of the last match, with the unit that follows it even if left outside."""

    def read(run: Run) -> Field:
        for text in map(uncoloured, (run.stdout, run.stderr)):
            if (match := _last(pattern, text)) and match[group] is not None:
                found = _captured(text, *match.span(group))
                return replace(found, unit=found.unit or stated_unit(str(group)))
        raise InputError(f"nothing matches the regular expression '{pattern.pattern}'")

    return read


def named(name: str) -> Reader:
    """Read the one field that has this name: a path in JSON, or else a label in text."""

    def read(run: Run) -> Field:
        for _, fields in _layers(run, about=common_name(name).partition(".")[0]):
            found = fields.select(name)
            if len(found) > 1:
                raise InputError(_several(name, found, fields))
            if found and found[0].text != NESTED:
                return found[0]
        raise InputError(_missing(name, run))

    return read


def every_field(run: Run) -> list[Listed]:
    return [
        Listed(name, f"{field.text} {field.unit * field.text[-1].isdigit()}".strip(), stream)
        for stream, fields in _layers(run)
        for field in fields.all
        if readable(field) and (name := fields.name_of(field))
    ]


def uncoloured(text: str) -> str:
    return _TERMINAL_CODE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def as_displayed(text: str) -> str:
    """Of a progress line that redraws itself, only the last state stays."""
    return uncoloured(_OVERWRITTEN.sub("", _TERMINAL_CODE.sub("", text)))


def _layers(run: Run, about: str = "") -> Iterator[tuple[str, Fields]]:
    for stream, text in (("stdout", run.stdout), ("stderr", run.stderr)):
        in_json, rest = split_json(as_displayed(text))
        yield stream, Fields(in_json)
        yield stream, Fields(text_fields(rest, about))


def _last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    return next(iter(deque(pattern.finditer(text), 1)), None)


def _captured(text: str, start: int, end: int) -> Field:
    """A group such as `([\\d.]+)` must not turn 1.2s into 1.2 of the usual milliseconds."""
    captured, before = text[start:end].strip(), text[:start].rpartition("\n")[2]
    line = f"{before} " + text[start : end + 40].lstrip().partition("\n")[0]
    wider = QUANTITY.match(line, len(before) + 1)
    if wider and wider["digits"] and captured == wider["sign"] + wider["digits"]:
        return field_at(line, wider)
    return Field(captured)


def _several(name: str, found: Sequence[Field], fields: Fields) -> str:
    shown = found if len(found) <= _MOST_SHOWN else [*found[:3], *found[-3:]]
    rows = [(fields.name_of(field), field.line.strip()[:110] or field.text) for field in shown]
    return (
        f"{name!r} could be any of {len(found):,} numbers. "
        f"Use one of these names in its place, or '{name}#last':\n{_table(rows)}"
    )


def _missing(name: str, run: Run) -> str:
    def likeness(field: Listed) -> float:
        wanted, there = name.lower(), field.name.lower()
        return (wanted in there) + SequenceMatcher(None, wanted, there).ratio()

    ends = replace(
        run, stdout=run.stdout[-_LAST_CHARACTERS:], stderr=run.stderr[-_LAST_CHARACTERS:]
    )
    nearest = sorted(every_field(ends), key=likeness, reverse=True)[:_MOST_SHOWN]
    if not nearest:
        return f"there is no field {name!r}, nor any other labelled number (see --regex)"
    table = _table([(field.name, field.value) for field in nearest])
    return f"there is no field {name!r}. `dialin fields` lists them all; the nearest are:\n{table}"


def _table(rows: Sequence[tuple[str, str]]) -> str:
    width = max(len(name) for name, _ in rows)
    return "\n".join(f"  {name:{width}}   {about}" for name, about in rows)
