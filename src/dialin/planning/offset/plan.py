"""A plan for a hidden offset. It is searched for from each start that is asked about."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np

from dialin.errors import InputError
from dialin.ground.arrays import Floats
from dialin.ground.keywords import call_with
from dialin.planning.offset.locks import find_locks
from dialin.planning.offset.memories import make_memory
from dialin.planning.offset.model import History, OffsetModel
from dialin.planning.offset.search import Nodes
from dialin.planning.offset.strategy import Step, Strategy, best_strategy, is_best
from dialin.planning.solving.answers import Outlook, Plan, Start
from dialin.planning.solving.locks import Lock
from dialin.planning.solving.objectives import Goal

_CACHED_STARTS = 256


class Situation(NamedTuple):
    condition: int
    setting: int
    history: History
    tries_left: int


class OffsetPlan(Plan[OffsetModel]):
    """Whatever the plan remembers, its chances are the true ones for an offset that stays put."""

    def __init__(self, model: OffsetModel, goal: Goal) -> None:
        super().__init__(model, goal)
        self._strategies: dict[tuple[Situation, Goal], Strategy] = {}

    def chance(self, **start: Unpack[Start]) -> float:
        return min(sum(hit for hit, _ in self._play(self._locate(start))), 1.0)

    def outlook(self, **start: Unpack[Start]) -> Outlook:
        situation = self._locate(start)
        tries = list(self._play(situation))
        ideal = replace(self.goal, objective="chance", memory=Goal.memory)
        ceiling = self._strategy(situation, ideal).ceiling
        hit_at = (0.0, *(hit for hit, _ in tries))
        outlook = Outlook(hit_at, sum((cost for _, cost in tries), 0.0), ceiling)
        proven = is_best(outlook.chance, ceiling)
        return replace(outlook, best_possible=outlook.chance) if proven else outlook

    def belief(self, **start: Unpack[Start]) -> Floats:
        """Return the chance of each of the model's offsets, given the history."""
        return self._belief(self._locate(start))

    def locks(self, **start: Unpack[Start]) -> list[Lock]:
        """Return the deadlocks and livelocks, likeliest first. The default memory has none."""
        situation = self._locate(start)
        return find_locks(self.model, self._steps(situation), self._belief(situation))

    def out_of_reach(self, tries_left: int | None = None) -> list[dict[str, float]]:
        model, follows = self.model, self.model.conditions.transitions > 0
        can_hit = model.hits[:, :, model.prior > 0].any(axis=2)
        if model.conditions.during_move:
            can_hit = follows @ can_hit
        hopeful = np.zeros_like(can_hit)
        for _ in range(self._tries_left(tries_left)):
            on_landing = can_hit | (follows @ hopeful)
            hopeful[:] = (on_landing[:, model.targets] & (model.targets >= 0)).any(axis=2)
        places = model.name_places(*np.nonzero(~hopeful))
        rows = np.column_stack(list(places.values())).tolist()
        return [dict(zip(places, row, strict=True)) for row in rows]

    def table(self, start: Start | None = None) -> dict[str, Any]:
        """Return the decision tree from a start: begin at step 1, and follow each miss."""
        if start is None:
            raise InputError("the table for a hidden offset is a decision tree: give its start")
        rows = list(_tree(self.model, self._steps(self._locate(start))))
        return {key: [row.get(key) for row in rows] for key in rows[0]} if rows else {}

    def _decide(self, start: Start) -> tuple[int, int]:
        situation = self._locate(start)
        steps = self._steps(situation)
        return situation.setting, int(steps[0].actions[0]) if steps else 0

    def _play(self, situation: Situation) -> Iterator[tuple[float, float]]:
        """Yield each try's true chance of being the first hit, and its expected cost."""
        model, chain = self.model, self.model.conditions
        agreeing = model.misses.reshape(-1, model.offsets.size)
        weights = self._belief(situation)[None]
        for step in self._steps(situation):
            hits = model.hits[:, model.targets[step.settings, step.actions]]
            acting = chain.transitions if chain.during_move else np.eye(len(chain))
            hit = np.einsum("np,pnh,nh->", acting[step.conditions], hits, weights)
            yield float(hit), float(weights.sum(axis=1) @ model.costs[step.settings, step.actions])
            parents, codes, conditions, children = step.branches.T
            chances = chain.transitions[step.conditions[parents], conditions][:, None]
            passed = weights[parents] * agreeing[codes] * chances
            weights = np.zeros((children.max(initial=-1) + 1, model.offsets.size))
            np.add.at(weights, children, passed)

    def _belief(self, situation: Situation) -> Floats:
        weights = self.model.prior * self.model.agreeing(situation.history)
        if not weights.any():
            raise InputError("no offset of the model agrees with this history")
        return np.asarray(weights / weights.sum())

    def _steps(self, situation: Situation) -> list[Step]:
        return self._strategy(situation, self.goal).steps

    def _strategy(self, situation: Situation, goal: Goal) -> Strategy:
        if (strategy := self._strategies.get((situation, goal))) is None:
            memory = make_memory(self.model, goal.memory)
            self._belief(situation)
            condition, setting, _, tries = situation
            recalled = memory.recall(self.model, situation.history)
            root = Nodes(np.array([condition]), np.array([setting]), recalled, np.array([0]))
            strategy = best_strategy(self.model, goal, memory, root, tries)
            if len(self._strategies) == _CACHED_STARTS:
                self._strategies.clear()
            self._strategies[situation, goal] = strategy
        return strategy

    def _locate(self, start: Start) -> Situation:
        def locate(
            setting: float,
            condition: float | None = None,
            history: Sequence[Sequence[Any]] = (),
            tries_left: int | None = None,
        ) -> Situation:
            place = self.model.locate(setting, condition)
            return Situation(*place, self.model.code(history), self._tries_left(tries_left))

        return call_with(locate, "the start", start)


def _tree(model: OffsetModel, steps: list[Step]) -> Iterator[dict[str, Any]]:
    first = 1
    for done, step in enumerate(steps):
        following = first + step.actions.size
        rows: list[dict[str, Any]] = [
            {
                "step": first + node,
                "tries_left": len(steps) - done,
                "move": float(model.sizes[choice]),
                "next_setting": float(model.settings[model.targets[choice]]),
            }
            | dict.fromkeys(_branch_names(model))
            for node, choice in enumerate(zip(step.settings, step.actions, strict=True))
        ]
        names, count = _branch_names(model), len(model.readings)
        for parent, code, condition, child in step.branches.tolist():
            rows[parent][names[condition * count + code % count]] = following + child
        yield from rows
        first = following


def _branch_names(model: OffsetModel) -> list[str]:
    values = model.conditions.values
    suffixes = [f"_then_{value:g}" for value in values] if values.size > 1 else [""]
    return [f"step_if_{reading}{suffix}" for suffix in suffixes for reading in model.readings]
