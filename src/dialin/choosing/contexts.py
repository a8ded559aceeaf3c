"""Contexts as users give them, numbered as segments."""

import warnings
from collections.abc import Iterable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from dialin.errors import LimitError, refusal
from dialin.ground.arrays import Ints
from dialin.ground.categories import category

Context = Mapping[str, str | int | bool | None]
Key = tuple[tuple[str, str], ...]
"""A context's fields and values as text, in order of field."""
MAX_FIELDS, MAX_SEGMENTS, _MAX_LENGTH = 8, 50_000, 200


class Contexts:
    """Segment 0 is that of no context."""

    def __init__(self) -> None:
        self.fields: list[str] = []
        self.segments: dict[Key, int] = {(): 0}
        self._keys: dict[tuple[Any, ...], Key] = {}

    def read(self, context: Any) -> Key:
        """Check a context. Nothing changes."""
        try:
            return self._keys[_spelling(context)]
        except (AttributeError, KeyError, TypeError):
            pass
        if context is None:
            return ()
        if not isinstance(context, Mapping) or not all(isinstance(name, str) for name in context):
            raise refusal("context", context, "a dict of fields, such as {'device': 'phone'}")
        texts = ((name, _text(name, value)) for name, value in context.items())
        key = tuple(sorted((name, text) for name, text in texts if text is not None))
        self.check_room([key])
        if key in self.segments and len(self._keys) < 2 * MAX_SEGMENTS:
            self._keys[_spelling(context)] = key
        return key

    def look_up(self, context: Any) -> Key:
        """Check a context to decide for, and warn of an untold field in place of a known one.

        That is no error, as a program may bring in a field at any time, and asks before it tells.
        """
        if (key := self.read(context)) not in self.segments:
            untold = [name for name, _ in key if name not in self.fields]
            if untold and (absent := [name for name in self.fields if name not in context]):
                warnings.warn(
                    f"no reward was told with the context field {untold[0]!r}, so it is ignored; "
                    f"did you mean {' or '.join(map(repr, absent))}?",
                    stacklevel=3,
                )
        return key

    def read_columns(self, columns: Any, rows: int) -> tuple[list[Key], Ints]:
        """Check a column for each field. Return the distinct keys, and each row's place in them."""
        if hasattr(columns, "columns"):  # A data frame.
            columns = {name: columns[name] for name in columns.columns}
        if columns is None or (isinstance(columns, Mapping) and not columns):
            return [()], np.zeros(rows, np.int64)
        if not isinstance(columns, Mapping):
            raise refusal(
                "context", columns, "a data frame, or a dict with a column for each field"
            )
        lists = []
        for name, column in columns.items():
            listed = not isinstance(column, str) and np.iterable(column)
            values = np.asarray(column, object).tolist() if listed else None
            if not isinstance(values, list) or len(values) != rows:
                raise refusal(f"context[{name!r}]", column, f"a column of {rows} values")
            if float in set(map(type, values)):  # No NaN equals another, so each would be a kind.
                values = [None if category(value) is None else value for value in values]
            lists.append(values)
        seen: dict[tuple[Any, ...], int] = {}
        try:
            places = [seen.setdefault(row, len(seen)) for row in zip(*lists, strict=True)]
        except TypeError:
            raise refusal("context", columns, "columns of text or whole numbers") from None
        keys = [self.read(dict(zip(columns, row, strict=True))) for row in seen]
        self.check_room(keys)
        return keys, np.array(places, np.int64)

    def check_room(self, keys: Iterable[Key]) -> None:
        new = {key for key in keys if key not in self.segments}
        if len({*self.fields, *(name for key in new for name, _ in key)}) > MAX_FIELDS:
            raise LimitError(f"contexts may have at most {MAX_FIELDS} fields in all")
        if len(self.segments) + len(new) > MAX_SEGMENTS + 1:
            raise LimitError(f"there may be at most {MAX_SEGMENTS:,} different contexts")

    def add(self, key: Key) -> int:
        self.fields += [name for name, _ in key if name not in self.fields]
        return self.segments.setdefault(key, len(self.segments))


def _spelling(context: Any) -> tuple[Any, ...]:
    """The types keep True apart from 1, which it equals."""
    return *context.items(), *map(type, context.values())


def _text(name: str, value: Any) -> str | None:
    text, is_whole = category(value), isinstance(value, float) and value.is_integer()
    fits = is_whole or isinstance(value, str | Integral | np.bool_)
    if text is not None and (not fits or len(text) > _MAX_LENGTH):
        allowed = f"a category: text of up to {_MAX_LENGTH} characters, or a whole number"
        raise refusal(f"context[{name!r}]", value, allowed)
    return text
