"""The questions that every plan answers."""

from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, Generic, Required, Self, TypedDict, TypeVar, Unpack

import numpy as np

from dialin.contract import Plain
from dialin.ground.files import FilePath, write_text
from dialin.planning.models.base import Model
from dialin.planning.models.grids import as_json
from dialin.planning.models.limits import MAX_TRIES
from dialin.planning.solving.locks import Lock
from dialin.planning.solving.objectives import TIE, Goal
from dialin.validate import between, whole

M = TypeVar("M", bound=Model)

TRIES_SEARCHED = 100


class Start(TypedDict, total=False):
    """Where things stand.

    `error` is for an `ErrorModel`, and `condition` for a model that has conditions. `history` is
    for an `OffsetModel`: each earlier try as (setting, outcome) or (setting, outcome, condition).
    """

    setting: Required[float]
    error: float
    condition: float
    history: Sequence[Sequence[Any]]
    tries_left: int


@dataclass(frozen=True)
class Outlook:
    """What following a plan from one start leads to.

    `hit_at[k]` is the chance of first being in the band after k tries. `best_possible` is a chance
    that no plan can beat; it equals `chance` when this plan is known to be the best. `off_grid`
    is the chance that the error leaves the model's grid, which counts as a failure.
    """

    hit_at: tuple[float, ...]
    expected_cost: float
    best_possible: float
    off_grid: float = 0.0

    @property
    def by_deadline(self) -> list[float]:
        """The chance of having reached the band within 0, 1, 2, ... tries."""
        return list(np.minimum(np.cumsum(self.hit_at), 1).tolist())

    @property
    def chance(self) -> float:
        return self.by_deadline[-1]

    @property
    def mean_tries(self) -> float | None:
        """The mean number of tries, among the runs that succeed."""
        total = sum(tries * chance for tries, chance in enumerate(self.hit_at))
        return total / self.chance if self.chance else None

    def summary(self) -> Plain:
        return {
            "chance": self.chance,
            "best_possible": self.best_possible,
            "hit_at": list(self.hit_at),
            "by_deadline": self.by_deadline,
            "mean_tries": self.mean_tries,
            "expected_cost": self.expected_cost,
            "off_grid": self.off_grid,
        }


class Plan(ABC, Generic[M]):
    """The best moves for a model and a deadline, as `plan` returns them.

    Each question takes the keywords of `Start`; `tries_left` is all of them unless given.
    """

    def __init__(self, model: M, goal: Goal) -> None:
        self.model = model
        self.goal = goal
        self._other_deadlines: dict[int, Self] = {}

    @property
    def tries(self) -> int:
        return self.goal.tries

    def move(self, **start: Unpack[Start]) -> float:
        """Return the best change of the setting; 0 means hold."""
        return float(self.model.sizes[self._decide(start)])

    def next_setting(self, **start: Unpack[Start]) -> float:
        """Return the setting that the best move aims at."""
        return float(self.model.settings[self.model.targets[self._decide(start)]])

    @abstractmethod
    def chance(self, **start: Unpack[Start]) -> float:
        """Return the chance of reaching the band with the tries that are left."""

    @abstractmethod
    def outlook(self, **start: Unpack[Start]) -> Outlook:
        """Return the exact distribution of the tries needed, and the expected cost of the moves."""

    def tries_needed(
        self, chance: float, *, limit: int = TRIES_SEARCHED, **start: Unpack[Start]
    ) -> int | None:
        """Return the shortest deadline that gives this chance, or None if over `limit` tries."""
        wanted = between("chance", chance, 0, 1) * (1 - TIE)
        limit = whole("limit", limit, 1, MAX_TRIES)
        enough = self.tries
        while self._best_chance(enough, start) < wanted:
            if enough >= limit:
                return None
            enough = min(2 * enough, limit)
        longer = self.for_chance(enough)
        needed = bisect_left(
            range(enough), wanted, key=lambda tries: longer.chance(**start | {"tries_left": tries})
        )
        return needed if needed <= limit else None

    def _best_chance(self, tries: int, start: Start) -> float:
        return self.for_chance(tries).chance(**start | {"tries_left": tries})

    def for_chance(self, tries: int) -> Self:
        """Return the plan that is likeliest to succeed by a deadline, for the same model."""
        goal = replace(self.goal, tries=tries, objective="chance")
        if goal == self.goal:
            return self
        if tries not in self._other_deadlines:
            self._other_deadlines[tries] = type(self)(self.model, goal)
        return self._other_deadlines[tries]

    @abstractmethod
    def locks(self, **start: Unpack[Start]) -> list[Lock]:
        """Return the deadlocks and livelocks, likeliest first."""

    @abstractmethod
    def out_of_reach(self, tries_left: int | None = None) -> list[dict[str, float]]:
        """Return the starts from which no plan has any chance."""

    @abstractmethod
    def table(self, start: Start | None = None) -> Mapping[str, Any]:
        """Return the plan as the columns of a look-up table."""

    def export(self, path: FilePath, start: Start | None = None) -> None:
        """Write `table` as CSV, or as Parquet if the name ends in .parquet."""
        from dialin.tables import write_table

        write_table(path, self.table(start))

    def save(self, path: FilePath, start: Start | None = None) -> None:
        """Write the problem as JSON, from which `load_plan` and `dialin plan` find this plan."""
        problem = asdict(self.goal) | {"start": start, "model": self.model.describe()}
        write_text(path, as_json("start", problem))

    @abstractmethod
    def _decide(self, start: Start) -> tuple[int, int]:
        """Return the index of the present setting and of the best action."""

    def _tries_left(self, given: int | None) -> int:
        if given is None:
            return self.tries
        return whole("tries_left", between("tries_left", given, 0, self.tries))


AnyPlan = Plan[Any]
