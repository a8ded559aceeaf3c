"""A batch: some replications of one learner in one environment, which any worker can run."""

import hashlib
import inspect
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from dialin.automata import Environment
from dialin.automata.environments import Episode
from dialin.automata.replications import Replications, check_payouts
from dialin.automata.states import learnt_arrays
from dialin.automata.world import BEST, REGRET, REWARD
from dialin.errors import refusal
from dialin.experiments.recipes import Recipe
from dialin.ground.arrays import Floats, Ints

MARKS = 100
MEASURES = ("reward", "regret", "late_best")

# A batch is a fraction of a second's work: long beside a task's overhead, and little to lose.
_COMPILED_WORK = 20_000_000  # steps times options
_STEPPED_WORK = 40_000
_MOST_ROWS = 1_000
_MOST_BYTES = 20_000_000


class Tally(NamedTuple):
    finals: Floats  # (replications, MEASURES)
    moments: Floats  # (sum and sum of squares, regret and share of best choices, marks)


def curve_steps(steps: int) -> Ints:
    """Return the steps at which curves are read."""
    return np.unique(-(-np.arange(1, MARKS + 1) * steps // MARKS))


@dataclass(frozen=True)
class Batch:
    recipe: Recipe
    environment: Environment
    steps: int
    seeds: Sequence[int]

    def run(self) -> Tally:
        marks = curve_steps(self.steps)
        totals = np.zeros((len(marks) + 1, len(self.seeds), 3))
        (self._run_compiled if self.recipe.compiled else self._run_stepped)(marks, totals[1:])
        starts, late = np.append(0, marks), len(marks) * 9 // 10
        late_best = (totals[-1, :, BEST] - totals[late, :, BEST]) / (self.steps - starts[late])
        finals = [totals[-1, :, REWARD] / self.steps, totals[-1, :, REGRET], late_best]
        best = np.diff(totals[..., BEST], axis=0) / np.diff(starts)[:, None]
        curves = np.array([totals[1:, :, REGRET], best])
        return Tally(np.column_stack(finals), np.array([curves, curves**2]).sum(axis=3))

    def _run_compiled(self, marks: Ints, totals: Floats) -> None:
        automaton = self.recipe.builder(self.environment.options)(0)
        runs = Replications(automaton, self.environment, self.seeds)
        for index, mark in enumerate(marks.tolist()):
            runs.run_to(mark)
            totals[index] = runs.world.totals

    def _run_stepped(self, marks: Ints, totals: Floats) -> None:
        build = self.recipe.builder(self.environment.options)
        numbers = _numbers(self.recipe, self.environment)
        world = self.environment.world(self.seeds)
        for row, seed in enumerate(self.seeds):
            learner, episode = build(seed), Episode(world, row)
            for index, stretch in enumerate(np.diff(marks, prepend=0).tolist()):
                for _ in range(stretch):
                    option = learner.ask()
                    learner.tell(option, episode.step(numbers[option]))
                totals[index, row] = world.totals[row]

    def key(self) -> str:
        """Digest all that decides the result, with the source of a user's own learner."""
        maker, world = self.recipe.maker, self.environment
        name = [getattr(maker, part, "") for part in ("__module__", "__qualname__", "version")]
        facts = [name, self.recipe.settings, self.steps, self.seeds, world.payouts.shape]
        if not str(name[0]).startswith("dialin."):
            with suppress(OSError, TypeError):  # Typed at a prompt, it has no source.
                facts.append(inspect.getsource(maker))
        digest = hashlib.sha256(json.dumps(facts, default=repr).encode())
        for table in (world.payouts, world.chances, world.switches):
            digest.update(table.tobytes())
        return digest.hexdigest()[:32]


class _Numbers(dict[object, int]):
    def __missing__(self, option: object) -> int:
        raise refusal("what the learner asks for", option, f"one of the options {list(self)}")


def _numbers(recipe: Recipe, environment: Environment) -> _Numbers:
    return _Numbers((name, number) for number, name in enumerate(recipe.names(environment.options)))


def batch_size(recipe: Recipe, environment: Environment, steps: int) -> int:
    """Check that a learner suits an environment, and return how many replications go in a batch.

    The size ignores the number of workers, so that sums are always taken in the same order.
    """
    learner = recipe.builder(environment.options)(0)
    if not recipe.compiled:
        if not (hasattr(learner, "ask") and hasattr(learner, "tell")):
            raise refusal("a learner", learner, "an object with ask and tell")
        _numbers(recipe, environment)[learner.ask()]
        return max(min(_STEPPED_WORK // (steps * environment.options), _MOST_ROWS), 1)
    check_payouts(environment)
    size = sum(array.nbytes for array in learnt_arrays(learner.start(1, environment.options)))
    by_work = _COMPILED_WORK // (steps * environment.options)
    return max(min(by_work, _MOST_BYTES // size, _MOST_ROWS), 1)


def split(whole: Batch, size: int) -> Iterator[Batch]:
    for start in range(0, len(whole.seeds), size):
        yield Batch(whole.recipe, whole.environment, whole.steps, whole.seeds[start : start + size])
