"""Arguments that come by name from a file, a request or a saved state."""

import inspect
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import TypeVar

from dialin.errors import InputError, refusal

T = TypeVar("T")


def call_with(function: Callable[..., T], name: str, arguments: object) -> T:
    """Call with a table as keywords, naming any key that is unknown or missing."""
    if not isinstance(arguments, Mapping):
        raise refusal(name, arguments, "a table of keys and values")
    with suppress(TypeError):
        return function(**arguments)
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return function(**arguments)  # Its keys cannot be listed.
    known = ", ".join(parameters)
    for key in arguments:
        if key not in parameters:
            raise refusal(f"a key of {name}", key, f"one of {known}" if known else "left out")
    for key, parameter in parameters.items():
        if parameter.default is parameter.empty and key not in arguments:
            raise InputError(f"{name} needs the key {key!r}")
    return function(**arguments)  # The keys were right, so the fault is the function's own.
