"""Which columns an import reads. A chooser's are found by the rules of `dialin replay`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from dialin.choosing.contexts import Contexts
from dialin.contract import Learner
from dialin.errors import InputError
from dialin.recorded.rewards import PROBABILITY_NAMES, Roles, reward_columns
from dialin.recorded.segments import context_columns, read_segments
from dialin.tables import Table
from dialin.tables.roles import LABEL_NAMES
from dialin.tables.timeline import time_columns
from dialin.validate import one_of

EXPORTED = (
    "ticket",
    "status",
    "at",
    "asked",
    "value",
    "outcome",
    "probability",
    "proposed",
    "context",
)
_OUTCOME_ROLES = ("outcome", "successes", "total", "mean")
_ROLES = ("option", "effort", *_OUTCOME_ROLES, "trials", "probability", "at")
_FLAG_ROLES = {"reward": "outcome", "count": "trials", "totals": "total", "means": "mean"}
_TRIALS = ("trials", "impressions")


@dataclass(frozen=True)
class Columns:
    value: str
    outcome: str
    count: str | None
    effort: str | None
    probability: str | None
    time: Sequence[str]
    segments: Sequence[str]
    keywords: str | None
    """The column of each ask's other arguments, as JSON."""

    def by_role(self) -> dict[str, list[str]]:
        roles: dict[str, Sequence[str | None]] = {
            "time": self.time,
            "value": [self.value],
            "effort": [self.effort],
            "outcome": [self.outcome],
            "trials": [self.count],
            "probability": [self.probability],
            "context": [*self.segments, self.keywords],
        }
        named = {role: list(dict.fromkeys(filter(None, names))) for role, names in roles.items()}
        return {role: names for role, names in named.items() if names}


def is_export(table: Table) -> bool:
    return set(EXPORTED) <= set(table.names)


def with_roles(table: Table, columns: Mapping[str, str]) -> Table:
    """Give each of these columns the name of its role."""
    named = table.without(columns.values()).columns
    for role, name in columns.items():
        one_of("a column's role", role, _ROLES)
        named[role] = replace(table.column(name), name=role)
    return replace(table, columns=named)


def find_columns(
    table: Table, learner: Learner[Any], context: Sequence[str], named_roles: Sequence[str]
) -> Columns:
    if not (value := table.find(*LABEL_NAMES, "setting", "value")):
        raise InputError(
            f"{table.origin} has no column 'option' or 'setting'; name it with "
            f"--column option=NAME (columns=): one of {', '.join(table.names[:30])}"
        )
    effort, probability, keywords = table.find("effort"), _chances(table), table.find("context")
    time = ([at] if (at := table.find("at")) else time_columns(table)) if learner.timed else []
    segments = list(map(table.require, context))
    outcome = table.find(*(r for r in _OUTCOME_ROLES if r in named_roles), "outcome", "reward")
    if learner.kind == "chooser":
        taken = [value, effort, probability, *time, *segments, *EXPORTED * is_export(table)]
        rest = [name for name in table.names if name not in taken]
        segments = segments or segment_columns(table, rest)
        roles = import_roles(outcome, "trials" if "trials" in named_roles else None)
        outcome, count = reward_columns(table, roles, [n for n in rest if n not in segments])
    else:
        outcome, count = _outcome_columns(table, outcome)
    return Columns(value, outcome, count, effort, probability, time, segments, keywords)


def import_roles(outcome: str | None, count: str | None) -> Roles:
    return Roles(reward=outcome, count=count, flag=_flag)


def _flag(role: str, column: str) -> str:
    return f"--column {_FLAG_ROLES[role]}={column or 'NAME'}"


def _chances(table: Table) -> str | None:
    """Under a heading such as "prob", numbers may be something else."""
    name = table.find(*PROBABILITY_NAMES)
    if name is None or name == table.find("probability"):
        return name
    with suppress(InputError):
        if not (abs(table.numbers(name) - 0.5) > 0.5).any():
            return name
    return None


def segment_columns(table: Table, names: list[str]) -> list[str]:
    """Pass over a column that no chooser could take, such as one of long texts."""
    fields: list[str] = []
    for name in context_columns(table, names, True):
        with suppress(InputError):
            contexts, found = Contexts(), read_segments(table, [*fields, name]).contexts
            contexts.check_room(map(contexts.read, found))
            fields.append(name)
    return fields


def _outcome_columns(table: Table, outcome: str | None) -> tuple[str, str | None]:
    """Other learners take outcomes as they are, or `successes` of `trials`."""
    name = outcome or table.require("outcome", "mean", "successes", "clicks", "conversions")
    if name not in (table.find("outcome"), table.find("reward")):
        return name, table.find(*_TRIALS, "count")
    if trials := table.find(*_TRIALS):
        raise InputError(
            f"{table.origin} has a column {trials!r}, so say what {name!r} is: "
            "name it 'successes' or 'mean'"
        )
    return name, None
