"""A table that has every option's reward at each time, be it wide or long."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dialin.errors import InputError
from dialin.ground.arrays import Floats
from dialin.ground.spelling import listing
from dialin.recorded.rewards import (
    TRIALS,
    Metric,
    Pair,
    Roles,
    common_name,
    is_count,
    paired_columns,
    read_rewards,
    refuse_unpaired,
    reward_columns,
)
from dialin.recorded.segments import Segments, context_columns, read_segments
from dialin.tables import Series, Table, read_series
from dialin.tables.roles import LABEL_NAMES, label_column, slots
from dialin.tables.timeline import read_times
from dialin.validate import one_of


@dataclass(frozen=True)
class Recording:
    """Every option's mean reward by row, with the `counts` behind them if there are any."""

    series: Series
    counts: Floats | None
    segments: Segments
    metric: Metric


def read_recording(
    table: Table, roles: Roles, options: Sequence[str] | None, *, minimize: bool = False
) -> Recording:
    times, clock = read_times(table, roles.time)
    named = list(map(table.require, roles.context))
    rest = [name for name in table.names if name not in clock + named]
    label = table.require(roles.option_column) if roles.option_column else table.find(*LABEL_NAMES)
    pairs = {} if label else paired_columns(table, roles, rest)
    is_wide = pairs or (not roles.reward and options and all(map(table.find, options)))

    def find_label(fields: list[str]) -> str | None:
        apart = slots(times.values, read_segments(table, fields).codes)
        taken = [*fields, table.find(roles.reward or ""), table.find(roles.count or "")]
        others = [name for name in rest if name not in taken and not is_count(name)]
        return None if is_wide else label_column(table, others, apart)

    fields = named or context_columns(table, [name for name in rest if name != label], bool(label))
    label = label or find_label(fields)
    if not label and fields != named:  # With no other names, those of countries are the options.
        label = find_label([])
        fields = [name for name in fields if name != label]
    rest = [name for name in rest if name not in (label, *fields)]
    segments, table = read_segments(table, fields), table.without(fields)
    # With a column gone to the context or the count, another may give the time.
    kept = clock and not {*fields, table.find(roles.count or "")} & set(clock)
    read = partial(
        read_series,
        time=roles.time,
        segments=segments.codes,
        clock=(times, clock) if kept else None,
    )
    if label:
        pairs = {label: reward_columns(table, roles, rest)}
        series = read(table, columns=options, label=label, value=pairs[label][0])
    elif pairs:
        pairs = {name: pairs[one_of("option", name, list(pairs))] for name in options or pairs}
        series = replace(
            read(table, columns=[pair[0] for pair in pairs.values()]), names=list(pairs)
        )
    else:
        count = table.require(roles.count) if roles.count else table.find(*TRIALS, "count")
        series = read(table.without(filter(None, [count])), columns=options, value=roles.reward)
        if not (count or options):
            refuse_unpaired(table.origin, series.names)
        if not options:
            _refuse_counters(table, series, -1 if minimize else 1)
        pairs = {name: (name, count) for name in series.names}
    used = {name for pair in pairs.values() for name in pair}
    series = replace(series, ignored=[name for name in series.ignored if name not in used])
    return _counted(
        table, roles, list(pairs.values()), series, replace(segments, codes=series.segments)
    )


def _refuse_counters(table: Table, series: Series, sign: int) -> None:
    """Ask about whole numbers that run one way down the rows, beside rewards that rise and fall.

    A real option may be constant or change a few times, so such a one must also beat them all.
    """
    cells = sign * series.values[np.argsort(series.rows[:, 0])]
    known = {n: c[~np.isnan(c)] for n, c in zip(series.names, cells.T, strict=True)}
    varied = [c for c in known.values() if (np.diff(c) > 0).any() and (np.diff(c) < 0).any()]
    best = max((column.max() for column in varied), default=None)
    doubted = [
        repr(name)
        for name, c in known.items()
        if best is not None and len(c) >= 10 and not (c % 1).any()
        if not any(c is column for column in varied) and (len(set(c)) >= 8 or c.min() > best)
    ]
    if doubted:
        raise InputError(
            f"{table.origin}: the whole numbers in {listing(doubted)} never turn back, as in a row "
            "number or a year; leave such a column out with --ignore, or name each --option"
        )


def _counted(
    table: Table, roles: Roles, pairs: list[Pair], series: Series, segments: Segments
) -> Recording:
    """`pairs` has one entry for a long table, and one for each option of a wide one."""
    if pairs[0][1] is None:
        return Recording(
            series, None, segments, Metric(pairs[0][0] if len(pairs) == 1 else "reward")
        )
    means, counts, metrics = zip(
        *(read_rewards(table, *pair, roles) for pair in pairs), strict=True
    )

    def arranged(columns: Sequence[Any]) -> Floats:
        padded = np.vstack([np.column_stack(columns), np.full(len(pairs), np.nan)])
        return padded[series.rows, np.arange(len(pairs))]

    metric = metrics[0] if len(pairs) == 1 else replace(metrics[0], name=common_name(metrics))
    return Recording(
        replace(series, values=arranged(means)), np.nan_to_num(arranged(counts)), segments, metric
    )
