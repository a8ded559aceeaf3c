"""Choose the best action at every node of a search, and follow those choices."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dialin.ground.arrays import Bools, Floats, Ints
from dialin.planning.models.limits import require_room
from dialin.planning.offset.memories import Memory
from dialin.planning.offset.model import OffsetModel
from dialin.planning.offset.search import DROPPED, Nodes, Stage, expand
from dialin.planning.solving.objectives import (
    TIE,
    Goal,
    cheapest,
    first_best,
    impatience,
    likeliest,
)

MAX_BRANCHES = 24_000_000
_NARROW = 400


class Step(NamedTuple):
    """One try of a strategy, at the nodes that it can come to."""

    conditions: Ints
    settings: Ints
    actions: Ints
    hopeful: Bools
    """Whether the planner, with what it remembers, thinks that this try can hit."""
    branches: Ints
    """A row for each miss: its node, its code, the next condition and the next step's node."""


class Strategy(NamedTuple):
    steps: list[Step]
    chance: float
    """As the planner sees it, which is the true chance only if it forgets nothing."""
    ceiling: float


def best_strategy(
    model: OffsetModel, goal: Goal, memory: Memory, root: Nodes, tries: int
) -> Strategy:
    """Search narrowly first, and as widely as is allowed unless that was provably enough."""
    branches = max(model.misses[..., 0].size, model.offsets.size)
    widest = max(MAX_BRANCHES // (branches * max(tries, 1)), 2 * len(model.conditions) + 16)
    require_room(
        f"a search of {tries:,} tries among {model.hits.size:,} responses",
        numbers=6 * tries * widest * branches + 4 * model.misses.size,
        operations=8 * tries * widest * model.misses.size,
    )
    for width in (min(_NARROW, widest), widest):
        stages = list(expand(model, memory, root, tries, width))
        strategy = _choose(model, goal, stages)
        complete = not any((stage.children == DROPPED).any() for stage in stages)
        # A narrow search that meets the ceiling has the best chance, but maybe not the least cost.
        enough = goal.objective == "chance" and not model.move_cost
        if complete or width == widest or (enough and is_best(strategy.chance, strategy.ceiling)):
            break
    return strategy


def is_best(chance: float, ceiling: float) -> bool:
    return chance >= ceiling * (1 - 100 * TIE)


def _choose(model: OffsetModel, goal: Goal, stages: list[Stage]) -> Strategy:
    """Work backward. A dropped node counts as a failure, and for the ceiling as its best case."""
    chances = ceilings = worth = np.zeros(1)
    choices: list[Ints] = []
    efforts = model.costs + impatience(model)
    for left, stage in enumerate(reversed(stages), 1):
        options = stage.hits + _mean(stage, chances)
        if goal.objective == "chance":
            merits = efforts[stage.nodes.settings] + _mean(stage, worth)
            actions = cheapest(likeliest(options.T), merits.T)
        else:
            ahead = _mean(stage, worth) + (1 - stage.hits) * goal.miss_reward(left - 1)
            rewards = stage.hits / (1 - goal.discount) + ahead
            merits = goal.discount * rewards - model.costs[stage.nodes.settings]
            actions = first_best(merits.T)
        hopes = stage.hits + _mean(stage, ceilings, stage.misses.ceilings)
        ceilings = np.minimum(hopes.max(axis=1), stage.ceilings)
        chances, worth = (table[np.arange(actions.size), actions] for table in (options, merits))
        choices.insert(0, actions)
    return Strategy(list(_follow(stages, choices)), float(chances[0]), float(ceilings[0]))


def _mean(stage: Stage, later: Floats, if_dropped: Floats | float = 0) -> Floats:
    """Sum, for each node and action, the chance of each miss times the worth of its node."""
    misses, children = stage.misses, stage.children
    terms = np.where(
        children == DROPPED, if_dropped, misses.chances * np.append(later, 0)[children]
    )
    return (
        np.bincount(misses.choices, terms, stage.hits.size).astype(float).reshape(stage.hits.shape)
    )


def _follow(stages: list[Stage], choices: list[Ints]) -> Iterator[Step]:
    """Keep only what the chosen actions lead to, and number those nodes afresh."""
    reached = np.zeros(1, np.int64)
    for stage, actions in zip(stages, choices, strict=True):
        nodes, misses, count = stage.nodes, stage.misses, stage.hits.shape[1]
        chosen = reached * count + actions[reached]
        taken = np.isin(misses.choices, chosen) & (stage.children != DROPPED)
        following, children = np.unique(stage.children[taken], return_inverse=True)
        parents = np.searchsorted(chosen, misses.choices[taken])
        yield Step(
            nodes.conditions[reached],
            nodes.settings[reached],
            actions[reached],
            stage.hits.ravel()[chosen] > 0,
            np.column_stack([parents, misses.codes[taken], misses.conditions[taken], children]),
        )
        reached = following
