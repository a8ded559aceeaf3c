"""Many rows at once: reading their columns, and going down them one row at a time."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dialin.choosing.contexts import Contexts, Key
from dialin.choosing.rewards import Tallies, Tally
from dialin.errors import refusal
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.clock import Clock

Columns = Mapping[str, ArrayLike]
Learn = Callable[[float, int, Key, Tally], None]


class Batch(NamedTuple):
    rewards: Tallies
    times: Floats
    keys: list[Key]
    """The different contexts,"""
    kinds: Ints
    """and which one each row has."""


def accept(
    rewards: Tallies,
    at: ArrayLike | None,
    context: Columns | None,
    clock: Clock,
    contexts: Contexts,
) -> Batch:
    """Check the last of a batch's input, and let the clock pass its times."""
    rows = len(rewards.means)
    keys, kinds = contexts.read_columns(context, rows)
    if at is None:
        times, dated = clock.read(None) + np.arange(rows, dtype=np.float64), False
    else:
        times, dated = clock.read_many(at)
    if len(times) != rows:
        raise refusal("the number of times in at", len(times), f"that of rewards, {rows}")
    clock.passed(times, dated)
    return Batch(rewards, times, keys, kinds)


def follow_log(
    log: Batch, places: Ints, foresee: Callable[[float, Key], list[float]], learn: Learn
) -> list[list[float]]:
    """Return what was foreseen before each row. Totals with one time do not see one another."""
    rewards, foreseen = log.rewards, []
    totals = bool((rewards.sizes != 1).any())
    unlearnt: list[tuple[float, int, Key, Tally]] = []
    rows = zip(log.times.tolist(), places.tolist(), log.kinds.tolist(), strict=True)
    for row, (time, place, kind) in enumerate(rows):
        if unlearnt and not (totals and unlearnt[0][0] == time):
            _learn_all(unlearnt, learn)
        foreseen.append(foresee(time, log.keys[kind]))
        if (tally := rewards.at(row)).size:
            unlearnt.append((time, place, log.keys[kind], tally))
    _learn_all(unlearnt, learn)
    return foreseen


def play_table(
    table: Batch, active: Bools, choose: Callable[[float, Key, Bools | None], int], learn: Learn
) -> Ints:
    """Return the column chosen in each row, or -1. The columns are the `active` options."""
    sizes = table.rewards.sizes
    offered = np.zeros((len(sizes), len(active)), np.bool_)
    offered[:, active] = sizes > 0
    columns, picks = (np.cumsum(active) - 1).tolist(), np.full(len(sizes), -1)
    rows = zip(table.times.tolist(), table.kinds.tolist(), offered.sum(1).tolist(), strict=True)
    for row, (time, kind, open_options) in enumerate(rows):
        if open_options:
            key = table.keys[kind]
            place = choose(time, key, offered[row] if open_options < sizes.shape[1] else None)
            picks[row] = columns[place]
            learn(time, place, key, table.rewards.at(row, columns[place]))
    return picks


def _learn_all(rows: list[tuple[float, int, Key, Tally]], learn: Learn) -> None:
    for row in rows:
        learn(*row)
    rows.clear()
