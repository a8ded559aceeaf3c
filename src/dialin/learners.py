"""The one list of learners, for the command, the server and reports. It imports none of them."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

from dialin.validate import one_of

if TYPE_CHECKING:
    from dialin.contract import Learner


class Tool(NamedTuple):
    package: str
    """Where under `dialin` its class is defined."""
    report: str
    """Its report's function, under `dialin.reports`."""
    quick: bool = True
    """Whether it is built in a moment, so that a request to the server may create one."""
    wall_clock: bool = False
    """Whether one made by the command or the server follows the wall clock from the start."""


TOOLS = {
    "chooser": Tool("choosing", "choosing.chooser_report", wall_clock=True),
    "seeker": Tool("seeking", "seeking.seeker_report"),
    "tracker": Tool("tracking", "tracking.tracker_report"),
    "planner": Tool("planning", "planning.planner_report", quick=False),
}
_OTHER_HOMES = ("automata", "seeking.classical")


def learner_class(kind: str) -> type[Learner[Any]]:
    """Return the class with this `kind`: one of dialin's, or one that the program has defined."""
    if isinstance(kind, str):
        for package in [TOOLS[kind].package] if kind in TOOLS else _OTHER_HOMES:
            import_module(f"dialin.{package}")
            if found := _defined().get(kind):
                return found
    classes = learner_classes()
    return classes[one_of("kind", kind, sorted(classes))]


def learner_classes() -> dict[str, type[Learner[Any]]]:
    """Return every learner class by its `kind`."""
    for package in (*(tool.package for tool in TOOLS.values()), *_OTHER_HOMES):
        import_module(f"dialin.{package}")
    return _defined()


def _defined() -> dict[str, type[Learner[Any]]]:
    from dialin.contract import Learner  # Loads NumPy, which `dialin --help` has no use for.

    classes = _descendants(Learner)
    return {cls.kind: cls for cls in classes if "kind" in vars(cls) and not inspect.isabstract(cls)}


def _descendants(parent: Any) -> Iterator[Any]:
    for child in parent.__subclasses__():
        yield child
        yield from _descendants(child)
