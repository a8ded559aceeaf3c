"""What dialin raises. A call that raises one of these has changed nothing."""

import reprlib
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec


class DialinError(Exception):
    """The base of every error that dialin raises on purpose."""


class InputError(DialinError, ValueError):
    """An argument, a file or a saved state is at fault."""


class LimitError(InputError):
    """The input is past a stated limit of size."""


def refusal(name: str, value: object, allowed: str) -> InputError:
    """Name the argument, what is allowed and what came."""
    return InputError(f"{name} must be {allowed}; got {reprlib.repr(value)}")


@contextmanager
def located(place: str) -> Iterator[None]:
    """Put a place in front of any refusal."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{place}: {error}") from error


def require_extra(module: str, extra: str) -> None:
    """Stop with the install command if an optional dependency is missing."""
    if find_spec(module) is None:
        raise DialinError(
            f"this needs dialin's '{extra}' extra; in a clone, run: pip install \".[{extra}]\""
        )
