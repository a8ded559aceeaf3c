"""Drive a live process with a plan."""

import copy
import json
from collections.abc import Mapping
from dataclasses import asdict
from functools import lru_cache
from typing import Any, Self, cast

from dialin.contract import Learner, Plain
from dialin.errors import InputError, refusal
from dialin.ground.keywords import call_with
from dialin.planning.models.base import Model
from dialin.planning.models.error import ErrorModel
from dialin.planning.models.grids import as_json, nearest
from dialin.planning.models.price import START
from dialin.planning.offset.model import HIT, OffsetModel
from dialin.planning.problems import PRICE_EXAMPLE, plan
from dialin.planning.solving.answers import Plan, Start
from dialin.planning.solving.objectives import Goal
from dialin.validate import between, finite, whole

_ANY_CHANCE = 1e-9


class Planner(Learner[float]):
    """Asks for each setting that the plan wants, from where the outcomes have led.

    The arguments are those of `plan`, and the `start`. A hit or the last try ends a round, and the
    next begins from there with all its tries, so a planner can hold a target for good. It uses no
    random numbers: `seed` is accepted so that every learner can be built alike.
    """

    kind = "planner"

    def __init__(
        self,
        model: Model | Mapping[str, Any] = PRICE_EXAMPLE,
        *,
        start: Mapping[str, Any] | None = None,
        tries: int = Goal.tries,
        objective: str = Goal.objective,
        discount: float = Goal.discount,
        accuracy: float = Goal.accuracy,
        memory: str | int = Goal.memory,
        seed: int | None = None,
    ) -> None:
        if isinstance(model, Plan):
            raise InputError("to follow a plan that you have, use Planner.following(plan, start)")
        described = model.describe() if isinstance(model, Model) else model
        goal = asdict(Goal(tries, objective, discount, accuracy, memory))
        self._problem = as_json("model", goal | {"model": described})
        self.plan = _solved(self._problem)
        if start is None and model == PRICE_EXAMPLE:
            start = START
        if not isinstance(start, Mapping):
            raise refusal("start", start, 'where the process stands, such as {"setting": 3}')
        self._start = json.loads(as_json("start", start))
        self._state = {"tries_left": self.plan.tries} | self._start
        self.plan.move(**self._state)
        self._counts = {"told": 0, "hits": 0, "failures": 0}

    @classmethod
    def following(cls, plan: Plan[Any], start: Mapping[str, Any]) -> Self:
        """Return a planner with the model, the deadline and the objective of a plan."""
        return cls(plan.model, start=start, **asdict(plan.goal))

    @property
    def state(self) -> Start:
        """Where things stand, as the keywords of the plan's questions."""
        return copy.deepcopy(self._on_grid(self._state))

    def ask(self) -> float:
        """If the band is out of reach in this round, head for it as a longer plan would."""
        state = self._on_grid(self._state)
        setting = self.plan.next_setting(**state)
        if setting == state["setting"] and self.plan.chance(**state) == 0:
            needed = self.plan.tries_needed(_ANY_CHANCE, **state)
            if needed is not None and needed > state["tries_left"]:
                return self.plan.for_chance(needed).next_setting(**state | {"tries_left": needed})
        return setting

    def tell(self, setting: float, outcome: Any, /) -> None:
        """Take the setting really reached, and what was measured there.

        That is the error for an `ErrorModel` and the response otherwise; an `OffsetModel` also
        takes its sensor's reading. With conditions, tell {"outcome": ..., "condition": ...}, giving
        the condition as it is now. A setting or an error off the grid counts as the nearest on it.
        """
        told = outcome if isinstance(outcome, Mapping) else {"outcome": outcome}
        model = self.plan.model
        setting = between("setting", setting, model.settings[0], model.settings[-1])
        state = {"setting": float(model.settings[nearest(model.settings, setting)])}
        hit = call_with(
            lambda outcome, condition=None: self._observe(state, outcome, condition),
            "outcome",
            told,
        )
        left = self._state["tries_left"] - 1
        self._state = state | {"tries_left": self.plan.tries if hit or left <= 0 else left}
        self._counts["told"] += 1
        self._counts["hits"] += hit
        self._counts["failures"] += not hit and left <= 0

    def _observe(self, state: Plain, outcome: Any, condition: Any) -> bool:
        """Complete the new state, and say whether the try hit."""
        model = self.plan.model
        seen, _ = model.locate(state["setting"], condition)
        if len(model.conditions) > 1:
            state["condition"] = float(model.conditions.values[seen])
        if isinstance(model, OffsetModel):
            acting = state if model.conditions.during_move else self._state
            latest = [state["setting"], model.read(outcome), acting.get("condition")]
            state["history"] = _still_true(model, [*self._state.get("history", []), latest])
            return bool(latest[1] == HIT)
        if isinstance(outcome, bool):
            raise refusal("outcome", outcome, "the value measured, not whether it was a hit")
        error = finite("outcome", outcome) - model.target
        if isinstance(model, ErrorModel):
            state["error"] = error
        return bool(model.within(error))

    def summary(self) -> Plain:
        """Return where things stand, the next setting, and the chance of a hit in this round.

        The chance is None while the error is beyond the grid, of which the model knows nothing.
        """
        model, state = self.plan.model, self.state
        stops = not isinstance(model, ErrorModel) or model.clip
        chance = self.plan.chance(**state) if stops or state == self._state else None
        advice = {"state": copy.deepcopy(self._state), "next_setting": self.ask(), "chance": chance}
        return advice | self._counts

    def settings(self) -> Plain:
        return cast(Plain, json.loads(self._problem)) | {"start": copy.deepcopy(self._start)}

    def _dump(self) -> Plain:
        return {"state": copy.deepcopy(self._state)} | self._counts

    def _load(self, learnt: Plain) -> None:
        self.plan.move(**self._on_grid(learnt["state"]))
        self._state = copy.deepcopy(learnt["state"])
        self._counts = {key: whole(key, learnt[key]) for key in self._counts}

    def _on_grid(self, state: Plain) -> Start:
        placed = dict(state)
        if isinstance(model := self.plan.model, ErrorModel):
            error = finite("error", state["error"])
            placed["error"] = float(min(max(error, model.errors[0]), model.errors[-1]))
        return cast(Start, placed)


@lru_cache(maxsize=4)
def _solved(problem: str) -> Plan[Any]:
    """A study rebuilds its learner often, and a plan never changes."""
    return plan(**json.loads(problem))


def _still_true(model: OffsetModel, history: list[list[Any]]) -> list[list[Any]]:
    """Drop repeats, and then the oldest readings until some offset explains the rest.

    If none explains them all, the offset has moved or a reading was wrong.
    """
    history = [entry for entry in history[:-1] if entry != history[-1]] + history[-1:]
    while not model.prior[model.agreeing(model.code(history))].any():
        del history[0]
    return history
