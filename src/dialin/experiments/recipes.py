"""How an experiment builds its environments, and a new learner for each replication."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from dialin import automata
from dialin.automata import Automaton, Environment
from dialin.contract import Learner, Plain
from dialin.errors import InputError, refusal
from dialin.experiments.variants import Variant, spread
from dialin.ground.keywords import call_with
from dialin.learners import learner_class
from dialin.validate import one_of

ENVIRONMENTS: dict[str, Callable[..., Environment]] = {
    "periodic": automata.Periodic,
    "switching": automata.Switching,
    "many_valued": automata.ManyValued,
    "problem_1": automata.problem_1,
    "problem_2": automata.problem_2,
    "witten_example": automata.witten_example,
}


@dataclass(frozen=True)
class Recipe:
    """A class or function, and the settings to call it with besides `options` and `seed`."""

    maker: Any
    settings: Plain

    @property
    def compiled(self) -> bool:
        """Whether the compiled loop does just what the learner's `ask` and `tell` would."""
        return _is_class(self.maker, Automaton) and self.maker.__module__.startswith("dialin.")

    def names(self, options: int) -> list[Any]:
        """Return what the learner calls an environment's options: its own names, or numbers."""
        names = self.settings.get("options")
        if not isinstance(names, list | tuple):
            return list(range(options))
        if len(names) != options:
            raise refusal("options", names, f"{options} names, one for each of the environment's")
        return list(names)

    def builder(self, options: int) -> Callable[[int], Any]:
        """Return a function from a seed to a new learner."""
        taken = {*inspect.signature(self.maker).parameters, *self.settings}
        counted = isinstance(self.settings.get("options"), int)
        choices = options if counted else self.names(options)

        def build(seed: int) -> Any:
            given = {"options": choices, "seed": seed}
            settings = self.settings | {key: given[key] for key in given if key in taken}
            if _is_class(self.maker, Learner):
                return self.maker.from_settings(settings)
            return call_with(self.maker, "the learner", settings)

        return build


def learner_variants(learners: Any) -> list[Variant[Recipe]]:
    return spread("learners", learners, _recipe, _take_apart)


def environment_variants(environments: Any) -> list[Variant[Environment]]:
    return spread("environments", environments, _environment)


def _take_apart(learner: Any) -> tuple[Any, Plain]:
    if isinstance(learner, Learner):
        settings = {key: value for key, value in learner.settings().items() if key != "seed"}
        return type(learner), settings
    if isinstance(learner, partial) and not learner.args:
        return learner.func, learner.keywords
    return learner_class(learner) if isinstance(learner, str) else learner, {}


def _recipe(kind: Any, settings: Plain) -> Recipe:
    if "seed" in settings:
        raise InputError("seed belongs to the experiment, which gives each replication its own")
    if not callable(kind):
        raise refusal("a learner", kind, "a Learner, a kind, or a class or function to build one")
    return Recipe(kind, settings)


def _environment(kind: Any, settings: Plain) -> Environment:
    if isinstance(kind, Environment) and not settings:
        return kind
    maker = kind if callable(kind) else ENVIRONMENTS[one_of("kind", kind, ENVIRONMENTS)]
    if not isinstance(environment := call_with(maker, "the environment", settings), Environment):
        raise refusal("an environment", environment, "a dialin.automata.Environment")
    return environment


def _is_class(maker: Any, parent: type) -> bool:
    return isinstance(maker, type) and issubclass(maker, parent)
