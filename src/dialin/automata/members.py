"""Systems: automata that are made of other automata."""

from collections.abc import Mapping
from typing import Any

from dialin.automata.automaton import Automaton, setting
from dialin.errors import LimitError, located, refusal
from dialin.validate import one_of, whole

MAX_PERIOD = 100_000
MAX_CELLS = 5_000_000


class System(Automaton):
    """An automaton that follows a cycle, and so cannot be a member of another."""


def member(kind: str, **settings: Any) -> Any:
    """Declare a setting that is a scheme: an automaton, its kind, or a table of kind and settings.

    Only its rule and parameters count. Its own options, seed and learning are not used.
    """
    return setting({"kind": kind, **settings}, _scheme)


def period_count(name: str, value: Any) -> int:
    return whole(name, value, 2, MAX_PERIOD)


def start_phases(scheme: Automaton, rows: int, phases: int, options: int) -> Any:
    """Return the state of one automaton for each row and phase, at `row * phases + phase`."""
    if phases * options > MAX_CELLS:
        raise LimitError(
            f"the period times the options must be at most {MAX_CELLS:,}; got {phases * options:,}"
        )
    return scheme.start(rows * phases, options)


def _scheme(name: str, value: Any) -> Automaton:
    if isinstance(value, Automaton):
        value = {"kind": value.kind} | value.settings()
    if isinstance(value, str):
        value = {"kind": value}
    if not isinstance(value, Mapping):
        raise refusal(name, value, "a scheme, its kind, or a table with its kind and settings")
    schemes = {kind: cls for kind, cls in Automaton.kinds.items() if not issubclass(cls, System)}
    settings = {**value, "options": 2, "seed": 0}
    kind = one_of(f"{name}.kind", settings.pop("kind", None), sorted(schemes))
    with located(name):
        return schemes[kind].from_settings(settings)
