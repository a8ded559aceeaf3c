"""TOML files that people write: problems and experiments."""

import tomllib
from collections.abc import Iterable
from typing import TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from dialin.errors import InputError
from dialin.ground.files import FilePath, read_text

MAX_MEGABYTES = 10


class Section(BaseModel):
    """A table of a file, in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, frozen=True)


S = TypeVar("S", bound=Section)


def read_document(path: FilePath, schema: type[S]) -> S:
    """Read a file, or report each fault with its place."""
    try:
        content = tomllib.loads(read_text(path, MAX_MEGABYTES))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply") from error
    return check_document(content, schema, str(path))


def check_document(content: object, schema: type[S], origin: str) -> S:
    try:
        return schema.model_validate(content)
    except ValidationError as error:
        faults = [
            f"{place(fault['loc'])}: {_explain(fault['type'], fault['msg'])}".removeprefix(": ")
            for fault in error.errors()
        ]
        raise InputError(f"{origin}: " + "; ".join(faults[:5])) from error


def place(keys: Iterable[str | int]) -> str:
    """Spell a place as `learners[2].rate`, counting from 1 as a reader would."""
    parts = (f"[{key + 1}]" if isinstance(key, int) else f".{key}" for key in keys)
    return "".join(parts).removeprefix(".")


def _explain(kind: str, message: str) -> str:
    plain = {"extra_forbidden": "unknown key", "missing": "this key is required"}
    return plain.get(kind, message.removeprefix("Value error, "))
