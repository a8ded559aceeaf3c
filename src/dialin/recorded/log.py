"""A log of decisions: each row has one option, its reward and the chance that it had."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dialin.errors import InputError
from dialin.ground.arrays import Floats, Ints
from dialin.recorded.exports import early_rows
from dialin.recorded.rewards import PROBABILITY_NAMES, Metric, Roles, read_rewards, reward_columns
from dialin.recorded.segments import Segments, context_columns, read_segments
from dialin.tables import Source, Table, Times, read_table
from dialin.tables.roles import LABEL_NAMES, counts_time, slots
from dialin.tables.timeline import read_times


@dataclass(frozen=True)
class Log:
    """Decisions in order of time. `choices` are indices into `names`.

    With `counts`, a row is the mean reward of that many decisions.
    """

    times: Times
    names: list[str]
    choices: Ints
    rewards: Floats
    probabilities: Floats
    blanks: int
    early: int
    """How many outcomes of an export were left out, as older tickets were still open."""
    counts: Floats | None
    segments: Segments
    metric: Metric
    ignored: list[str]

    @cached_property
    def sizes(self) -> Floats:
        return np.ones(len(self.rewards)) if self.counts is None else self.counts

    @cached_property
    def batches(self) -> Ints:
        """Each row's batch. Counted rows of one time and segment were all decided together."""
        if self.counts is None:
            return np.arange(len(self.rewards))
        return slots(self.times.values, self.segments.codes)


def is_log(table: Table, roles: Roles) -> bool:
    return bool(roles.probability or table.find(*PROBABILITY_NAMES))


def read_log(source: Source, **columns: Any) -> Log:
    """Read a log, whose columns may be named as for `replay`.

    Rows with a blank reward or probability are counted and left out, as are an export's early ones.
    """
    table, roles = read_table(source), Roles(**columns)
    option = (
        table.require(roles.option_column)
        if roles.option_column
        else table.find(*LABEL_NAMES, "value")
    )
    if option is None:
        raise InputError(
            f"{table.origin} is a log; name its column of options with --option-column "
            f"(option_column=): one of {', '.join(table.names[:30])}"
        )
    chance = table.require(*([roles.probability] if roles.probability else PROBABILITY_NAMES))
    clockless = table.without([option, chance])
    times, clock = read_times(clockless, roles.time)
    if roles.time is None and clock == [table.find("hour")] and not counts_time(times.values):
        times = Times(np.arange(float(len(table))))  # The hour of the day gives no order.
    rest = [name for name in clockless.names if name not in clock]
    fields = list(map(table.require, roles.context)) or context_columns(table, rest, True)
    reward, count = reward_columns(table, roles, [name for name in rest if name not in fields])
    names, choices = table.labels(option)
    rewards, counts, metric = read_rewards(table, reward, count, roles)
    probabilities, segments = table.numbers(chance), read_segments(table, fields)
    told = np.isfinite(rewards) & np.isfinite(probabilities)
    early = told & early_rows(table)
    told &= ~early
    if not told.any():
        raise InputError(f"{table.origin} has no row with both {reward!r} and a probability")
    if (faulty := told & ~((probabilities > 0) & (probabilities <= 1))).any():
        raise InputError(
            f"{table.place(int(faulty.argmax()))}: the probability must be above 0 and at most 1; "
            f"got {probabilities[faulty][0]}"
        )
    within = np.zeros(len(table)) if counts is None else segments.codes
    rows = np.flatnonzero(told)[np.lexsort((within[told], times.values[told]))]
    return Log(
        times.take(rows),
        names,
        choices[rows],
        rewards[rows],
        probabilities[rows],
        blanks=int(np.sum(~told & ~early)),
        early=int(early.sum()),
        counts=None if counts is None else counts[rows],
        segments=segments.take(rows),
        metric=metric,
        ignored=[name for name in rest if name and name not in (reward, count, *fields)],
    )
