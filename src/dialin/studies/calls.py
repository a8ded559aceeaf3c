"""How recorded plain data becomes calls on a learner, the same way live and in a replay."""

import inspect
from collections.abc import Sequence
from datetime import datetime
from functools import cache
from typing import Any

from dialin.contract import Learner, Plain
from dialin.errors import InputError, refusal
from dialin.ground.quantities import QUANTITY, parse_quantity
from dialin.studies.encoding import moment_from, plain
from dialin.validate import one_of


def checked_context(learner: Learner[Any], given: Plain, *methods: str) -> Plain:
    """Keep the keywords that are set, each of which one of the learner's methods must take."""
    context = {key: plain(key, value) for key, value in given.items() if value is not None}
    for key in context:
        allowed = dict.fromkeys(k for method in methods for k in _keywords(type(learner), method))
        if key not in allowed:
            takes = ", ".join(allowed) or "no arguments"
            raise InputError(f"a {learner.kind}'s {methods[0]} takes {takes}; got {key!r}")
    return context


def ask_context(learner: Learner[Any], given: Plain, *also: str, wall_clock: bool) -> Plain:
    """Check an ask's keywords and fix its time, so that a late tell can name the same time."""
    context = checked_context(learner, given, "ask", *also)
    if learner.timed and "at" not in context:
        context["at"] = _present(learner, wall_clock)
    return context


def in_units(learner: Learner[Any], outcome: Any, metric: str = "") -> Any:
    """Turn readings such as "0.2s" into numbers in the unit of the learner's goal."""
    if isinstance(outcome, dict) and not metric:
        return {name: in_units(learner, part, name) for name, part in outcome.items()}
    if not isinstance(outcome, str) or (units := learner.units) is None:
        return outcome
    if not QUANTITY.fullmatch(outcome):
        return outcome
    reading = parse_quantity("outcome", outcome)
    if not metric and len(units) == 1:
        [metric] = units
    return reading.to(units[metric]) if metric in units else reading.number


def keeps_dates(learner: Learner[Any], wall_clock: bool) -> bool:
    """Whether a timed learner's present is the wall clock. Its first time settles that for good."""
    return wall_clock if learner.clock.dated is None else bool(learner.clock.dated)


def _present(learner: Learner[Any], wall_clock: bool) -> float | str:
    clock = learner.clock
    if keeps_dates(learner, wall_clock):
        return datetime.now(clock.zone).astimezone(clock.zone).isoformat()
    step: float = clock.moment(clock.read(None))
    return step


def call(learner: Learner[Any], method: str, arguments: Sequence[Any], context: Plain) -> Any:
    """Call `ask` or `tell` with as much of the ask's context as it takes."""
    keywords = {}
    for key in _keywords(type(learner), method):
        if key in context:
            keywords[key] = moment_from(context[key]) if key == "at" else context[key]
    return getattr(learner, method)(*arguments, **keywords)


def teach(learner: Learner[Any], detail: Plain) -> None:
    """Pass on a ticket's end: its outcome, or that it has none."""
    if "outcome" in detail:
        call(learner, "tell", (detail["value"], detail["outcome"]), detail["context"])
    else:
        learner.withdraw(detail["value"])


def change(learner: Learner[Any], detail: Plain) -> None:
    if not learner.changes:
        raise InputError(f"a {learner.kind} takes no changes")
    method = getattr(learner, one_of("change", detail["method"], learner.changes))
    try:
        inspect.signature(method).bind(*detail["arguments"])
    except TypeError:
        expected = ", ".join(inspect.signature(method).parameters)
        raise refusal(
            f"the arguments of {detail['method']}", detail["arguments"], expected
        ) from None
    method(*detail["arguments"])


@cache
def _keywords(cls: type, method: str) -> list[str]:
    after_self = list(inspect.signature(getattr(cls, method)).parameters)[1:]
    return after_self[2:] if method == "tell" else after_self
