"""What all automata share: named options, checked settings, and `ask` and `tell` over the rules."""

from abc import abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from dialin.automata import loops
from dialin.automata.checking import probability_table
from dialin.automata.seeds import streams_of
from dialin.automata.states import dump_state, load_state
from dialin.compiled import bind
from dialin.contract import Learner, Plain
from dialin.errors import refusal
from dialin.ground.arrays import Floats, Ints
from dialin.ground.seeds import resolve_seed
from dialin.validate import between, one_of, whole

MAX_OPTIONS = 10_000
MAX_STEP = 2**62

Option = str | int


def setting(default: Any, check: Callable[[str, Any], Any]) -> Any:
    """Declare a setting, which `check(name, value)` accepts or refuses."""
    return field(default_factory=lambda: default, metadata={"check": check})


@dataclass(eq=False)
class Automaton(Learner[Option]):
    """Picks one of `options`, a count or a list of names, from rewards in [0, 1].

    Each `tell` ends a step. A subclass declares its settings and the state that its rules act on.
    """

    options: int | Sequence[Option] = 2
    _: KW_ONLY
    seed: int | None = None

    kinds: ClassVar[dict[str, type["Automaton"]]] = {}

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            cls.kinds[cls.kind] = cls

    def __post_init__(self) -> None:
        self.names = _option_names(self.options)
        self.options = list(self.names) if np.iterable(self.options) else len(self.names)
        self.seed = resolve_seed(self.seed)
        for name, check in self._checks().items():
            setattr(self, name, check(name, getattr(self, name)))
        self.steps = 0
        self._numbers = {name: number for number, name in enumerate(self.names)}
        self._state = self.start(1, len(self.names))
        self._streams = streams_of([self.seed], "automaton")

    @abstractmethod
    def start(self, rows: int, options: int) -> Any:
        """Return the state of `rows` such automata that have learnt nothing."""

    @abstractmethod
    def chances(self, state: Any, step: int) -> Floats:
        """Return the probability of each option at `step`, for each row of a state."""

    def ask(self) -> Option:
        return self.names[self._ask(self._state, self._streams, self.steps)]

    def tell(self, option: Option, reward: float, /) -> None:
        try:
            number = self._numbers[option]
        except (KeyError, TypeError):
            raise refusal("option", option, f"one of {self.names}") from None
        self._tell(self._state, self._streams, self.steps, number, between("reward", reward, 0, 1))
        self.steps += 1

    def play(self, rewards: ArrayLike) -> Ints:
        """Ask and tell for each row of a (steps, options) record, and return the columns picked.

        Only the reward picked is seen. Where it is NaN, the step passes and nothing is learnt.
        """
        record = probability_table("rewards", rewards, missing=True)
        if record.shape[1] != len(self.names):
            raise refusal("the shape of rewards", record.shape, f"(steps, {len(self.names)})")
        chosen = np.empty(len(record), np.int64)
        loops.play(self._state, self._streams, self.steps, record, chosen)
        self.steps += len(record)
        return chosen

    def probabilities(self) -> dict[Option, float]:
        """Return the chance that the next `ask` gives each option."""
        return dict(zip(self.names, self.chances(self._state, self.steps)[0].tolist(), strict=True))

    def summary(self) -> Plain:
        chances = list(self.probabilities().values())
        return {"steps": self.steps, "options": list(self.names), "probabilities": chances}

    def settings(self) -> Plain:
        options = self.options if isinstance(self.options, int) else list(self.names)
        return {"options": options, "seed": self.seed} | self._parameters()

    def _parameters(self) -> Plain:
        values = {name: getattr(self, name) for name in self._checks()}
        return {
            name: {"kind": value.kind} | value._parameters()
            if isinstance(value, Automaton)
            else value
            for name, value in values.items()
        }

    def _checks(self) -> dict[str, Callable[[str, Any], Any]]:
        return {each.name: each.metadata["check"] for each in fields(self) if each.metadata}

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        for name in settings:
            one_of(f"a setting of {cls.kind}", name, [each.name for each in fields(cls)])
        return cls(**settings)

    def _dump(self) -> Plain:
        return {"steps": self.steps, "arrays": dump_state((self._state, self._streams))}

    def _load(self, learnt: Plain) -> None:
        self.steps = whole("steps", learnt["steps"], limit=MAX_STEP)
        load_state((self._state, self._streams), learnt["arrays"])

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_state, (self.to_state(),)

    @cached_property
    def _ask(self) -> Callable[..., int]:
        return bind(loops.ask, self._state, self._streams, 0)

    @cached_property
    def _tell(self) -> Callable[..., None]:
        return bind(loops.tell, self._state, self._streams, 0, 0, 0.0)


def _option_names(options: Any) -> list[Option]:
    if not np.iterable(options):
        return list(range(whole("options", options, 2, MAX_OPTIONS)))
    names = [name.item() if isinstance(name, np.generic) else name for name in options]
    plain = all(isinstance(name, str | int) for name in names)
    if isinstance(options, str | set) or not plain or len(set(names)) < len(names):
        raise refusal("options", options, "a count, or a list of distinct texts or whole numbers")
    whole("the number of options", len(names), 2, MAX_OPTIONS)
    return names
