"""Ways to read one quantity from a run. Each raises `InputError` sooner than guess."""

import json
import re
from collections import deque
from collections.abc import Callable, Iterator
from typing import Any

from dialin.errors import InputError
from dialin.ground.quantities import QUANTITY, Quantity, from_match, parse_quantity
from dialin.programs.running import Run

Reader = Callable[[Run], Quantity]

_TERMINAL_CODE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\(B)")
_DOCUMENT_START = re.compile(r'^(?:\{\s*"|\[\s*[-\d{\["])', re.MULTILINE)
_LAST_DOCUMENTS = 100
_LAST_CHARACTERS = 100_000


def run_time(run: Run) -> Quantity:
    return Quantity(run.seconds, "s")


def passed(run: Run) -> Quantity:
    return Quantity(float(run.status == 0 and not run.timed_out))


def last_number(run: Run) -> Quantity:
    if match := _last(QUANTITY, uncoloured(run.stdout[-_LAST_CHARACTERS:])):
        return from_match(match)
    raise InputError("there is no number on standard output")


def matching(pattern: re.Pattern[str], group: str | int) -> Reader:
    """Read a group of the last match, with the unit that follows it even if left outside."""

    def read(run: Run) -> Quantity:
        for text in map(uncoloured, (run.stdout, run.stderr)):
            if (match := _last(pattern, text)) and match[group] is not None:
                return _captured(text, *match.span(group))
        raise InputError(f"nothing matches the regular expression '{pattern.pattern}'")

    return read


def field(name: str) -> Reader:
    """Read a dotted path in the last JSON that has it, or else the number after `name` in text."""
    label = re.compile(rf"(?<![\w.\"]){re.escape(name)}(?:[ \t]*[:=][ \t]*|[ \t]+)")

    def read(run: Run) -> Quantity:
        seen: list[str] = []
        for text in map(uncoloured, (run.stdout, run.stderr)):
            for document in _documents(text):
                for value in _follow(document, name):
                    return _json_quantity(name, value)
                seen = seen or _paths(document)
            for found in reversed(deque(label.finditer(text), _LAST_DOCUMENTS)):
                if match := QUANTITY.match(text, found.end()):
                    return from_match(match)
        there = f"; its JSON has {', '.join(seen[:30])}" if seen else ""
        raise InputError(f"there is no JSON field or labelled number {name!r}{there}")

    return read


def uncoloured(text: str) -> str:
    return _TERMINAL_CODE.sub("", text).replace("\r\n", "\n").replace("\r", "\n")


def _last(pattern: re.Pattern[str], text: str) -> re.Match[str] | None:
    return next(iter(deque(pattern.finditer(text), 1)), None)


def _captured(text: str, start: int, end: int) -> Quantity:
    """A group such as `([\\d.]+)` must not turn 1.2s into 1.2 of the usual milliseconds."""
    captured = text[start:end]
    wider = QUANTITY.match(text[start : end + 10].lstrip())
    if wider and wider["digits"] and captured.strip() == wider["sign"] + wider["digits"]:
        return from_match(wider)
    return parse_quantity("the match", captured)


def _documents(text: str) -> Iterator[Any]:
    """Yield the JSON documents that start a line, last first, whatever is logged around them."""
    for start in reversed(deque(_DOCUMENT_START.finditer(text), _LAST_DOCUMENTS)):
        try:
            yield json.JSONDecoder().raw_decode(text, start.start())[0]
        except (ValueError, RecursionError):
            continue


def _children(node: Any) -> dict[str, Any]:
    if isinstance(node, list):
        return {str(index): child for index, child in enumerate(node)}
    return node if isinstance(node, dict) else {}


def _follow(node: Any, path: str) -> Iterator[Any]:
    """Keys may hold dots themselves, as in `percentile.99.9`."""
    for key, child in _children(node).items():
        if path == key:
            yield child
        elif path.startswith(key + "."):
            yield from _follow(child, path[len(key) + 1 :])


def _paths(node: Any, depth: int = 6) -> list[str]:
    paths = []
    for key, child in list(_children(node).items())[:30]:
        paths += [f"{key}.{path}" for path in (_paths(child, depth - 1) if depth else [])] or [key]
    return paths


def _json_quantity(name: str, value: Any) -> Quantity:
    if isinstance(value, bool):
        return Quantity(float(value))
    return parse_quantity(f"field {name!r}", value if isinstance(value, str) else json.dumps(value))
