"""The numbers in a command's output, and the names that select each."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from dialin.errors import InputError
from dialin.ground.quantities import UNITS, Quantity, parse_quantity
from dialin.programs.labels import stated_unit

# An object may follow a log line's prefix, but such a prefix as `[5]` is no list.
_DOCUMENT_START = re.compile(
    r'^(?:[^\n{"]{0,200}(?=\{\s*")|(?=\[\s*[-\d{\["])(?!.*\] +\S))', re.MULTILINE
)
_LABELLED = re.compile(r"[^\W\d]\w{0,9}\)? ?[:=] *+\d")
_NTH = re.compile(r"(.+)#([1-9]\d*|last)")
# Such a name takes in another value, which the next run will change.
_CHANGING = re.compile(r"[,:=]|\d\.\d+\s")
_BLANKS = {"n/a", "null", "none", "undefined"}
_MOST_BROKEN_DOCUMENTS = 100
_DEEPEST = 50
NESTED = "..."
"""The text of a JSON list or object."""


@dataclass(frozen=True, eq=False)
class Field:
    """One value as it was printed."""

    text: str
    unit: str = ""
    """The unit that its label states, or an unknown one that follows it."""
    line: str = ""
    names: tuple[str, ...] = ()
    """Its whole labels, the shortest first."""
    endings: tuple[str, ...] = ()
    """Other ways to call it, which count only where no field has them as a whole label."""

    def quantity(self) -> Quantity:
        if self.text in ("true", "false"):
            return Quantity(float(self.text == "true"))
        return parse_quantity("the value", self.text)


class Fields:
    """Fields by name. `NAME#2` and `NAME#last` choose among those that share one."""

    def __init__(self, fields: Iterable[Field]) -> None:
        self.all = list(fields)
        whole, partial = defaultdict[str, list[Field]](list), defaultdict[str, list[Field]](list)
        for field in self.all:
            for index, names in ((whole, field.names), (partial, field.endings)):
                for name in set(names):
                    index[name].append(field)
        self._named = dict(partial | whole)

    def select(self, name: str) -> list[Field]:
        if nth := _NTH.fullmatch(name):
            sharing = self._named.get(nth[1], [])
            return sharing[-1:] if nth[2] == "last" else sharing[int(nth[2]) - 1 : int(nth[2])]
        sharing = self._named.get(name, [])
        # A blank that is filled in later, as in a progress line, is no rival.
        return [field for field in sharing[:-1] if field.text.lower() not in _BLANKS] + sharing[-1:]

    def name_of(self, field: Field) -> str:
        """Return a name that selects this field alone, or "" if it has none."""
        steady = [name for name in field.endings if not _CHANGING.search(name)][:3]
        names = [name for name in (*field.names, *steady) if field in self._named[name]]
        for name in names:
            if self.select(name) == [field]:
                return name
        return f"{names[0]}#{self._named[names[0]].index(field) + 1}" if names else ""


def common_name(name: str) -> str:
    return nth[1] if (nth := _NTH.fullmatch(name)) else name


def split_json(text: str) -> tuple[list[Field], str]:
    """Return the fields of the JSON documents among log lines, and the text that is left."""
    fields: list[Field] = []
    rest, done, broken = [], 0, 0
    for start in (match.end() for match in _DOCUMENT_START.finditer(text)):
        if start < done or broken > _MOST_BROKEN_DOCUMENTS:
            continue
        try:
            document, end = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            broken += 1
            continue
        leaves = list(_leaves(document, (), ""))
        messages = [leaf.text for leaf in leaves if _LABELLED.search(leaf.text)]
        fields += leaves
        rest += [text[done:start], *messages]
        done = end
    return fields, "\n".join([*rest, text[done:]])


def readable(field: Field) -> bool:
    try:
        field.quantity()
    except InputError:
        return False
    return True


def _leaves(node: Any, path: tuple[str, ...], unit: str) -> Iterator[Field]:
    """A unit in a key, or beside a value as `"unit": "ms"`, holds for all that lies within."""
    if not isinstance(node, dict | list):
        text = node if isinstance(node, str) else json.dumps(node)
        yield Field(text, unit, names=(".".join(path),))
    elif len(path) < _DEEPEST:
        yield Field(NESTED, names=(".".join(path),))
        children = node if isinstance(node, dict) else {str(n): item for n, item in enumerate(node)}
        for key, child in children.items():
            beside = children.get(f"{key.rpartition('_')[2]}_unit", children.get("unit"))
            given = beside if isinstance(beside, str) and beside in UNITS else ""
            yield from _leaves(child, (*path, key), stated_unit(key) or given or unit)
