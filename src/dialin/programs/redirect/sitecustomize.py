"""Make any Python import from the checkout under test what it would from the user's own.

An editable install, or a script given by its full path, leads imports to the user's folder. This
file runs at the start of the user's interpreter, which may be old, so it imports next to nothing.
"""
# ruff: noqa: PTH110, PTH118, PTH120, PTH123, UP037

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_HERE = os.path.dirname(__file__)


def _names(listing: str) -> "list[str]":
    with open(os.path.join(_HERE, listing), "rb") as file:
        return os.fsdecode(file.read()).split("\0")


class Redirect:
    """An import finder that asks the others, and moves what they find among the tracked files."""

    def __init__(self) -> None:
        self._own, self._tree = _names("checkouts")
        self._tracked: "set[str]" = set()

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        # Only later finders are asked: an earlier one may be a wrapper that is asking this one.
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        specs = (each.find_spec(name, path, target) for each in later if hasattr(each, "find_spec"))
        spec = next(filter(None, specs), None)
        if not (spec and spec.origin and spec.has_location):
            return spec
        _, within, file = os.path.realpath(spec.origin).partition(self._own + os.sep)
        if not (within and self._is_tracked(file)):
            return spec
        moved = os.path.join(self._tree, file)
        if not os.path.exists(moved):
            raise ModuleNotFoundError(f"No module named {name!r} at this commit", name=name)
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, moved)

    def _is_tracked(self, file: str) -> bool:
        self._tracked = self._tracked or set(_names("tracked"))
        return file in self._tracked


def _run_the_usual_one() -> None:
    """Run the `sitecustomize` that this one hides, if there is one."""
    sys.path.remove(_HERE)
    this = sys.modules.pop(__name__)
    try:
        __import__(__name__)
    except ImportError:
        sys.modules[__name__] = this


sys.meta_path.insert(0, Redirect())
_run_the_usual_one()
