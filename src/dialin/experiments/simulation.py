"""`simulate`: every learner in every environment, replicated under common random numbers."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from itertools import islice
from typing import Any

import numpy as np

from dialin.automata.seeds import replication_seeds
from dialin.errors import located
from dialin.experiments.batches import Batch, Tally, batch_size, split
from dialin.experiments.checkpoint import open_checkpoint
from dialin.experiments.comparison import Cell, Comparison
from dialin.experiments.recipes import environment_variants, learner_variants
from dialin.experiments.running import Where, open_executor, run_in_order
from dialin.experiments.variants import MAX_VARIANTS
from dialin.ground.files import FilePath
from dialin.validate import whole

REPLICATIONS = 100
MAX_STEPS = 1_000_000_000
MAX_REPLICATIONS = 1_000_000
MAX_RUNS = 10_000_000

Progress = Callable[[int, int], None]


def simulate(
    learners: Any,
    environments: Any,
    *,
    steps: int,
    replications: int = REPLICATIONS,
    seed: int = 0,
    executor: Where = "threads",
    workers: int | None = None,
    checkpoint: FilePath | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Run each learner afresh in each environment, `replications` times for `steps` steps.

    Give one of each, a list, or a dict by name. A learner is a `Learner`, a kind, any class or
    function that builds something with `ask` and `tell` from `options` and `seed`, or a table such
    as `{"kind": "tsetlin", "grid": {"depth": [1, 2, 4]}}`. An environment is an `Environment`, a
    kind or a table.

    `executor` is "threads", "processes", a `concurrent.futures.Executor` or the address of a Dask
    scheduler; the numbers are the same on all. Finished work is kept in the file `checkpoint`, and
    not done again. `progress(done, total)` counts runs.
    """
    experiment = Experiment(learners, environments, steps, replications, seed)
    return experiment.run(executor, workers, checkpoint, progress)


class Experiment:
    """An experiment that has been checked in full, before any of it runs."""

    def __init__(
        self, learners: Any, environments: Any, steps: int, replications: int, seed: int
    ) -> None:
        self.steps = whole("steps", steps, 1, MAX_STEPS)
        self.seed = whole("seed", seed)
        count = whole("replications", replications, 2, MAX_REPLICATIONS)
        entrants, worlds = learner_variants(learners), environment_variants(environments)
        pairs = whole("learners times environments", len(entrants) * len(worlds), 1, MAX_VARIANTS)
        self.runs = whole("the number of runs", pairs * count, limit=MAX_RUNS)
        self.seeds = replication_seeds(self.seed, count)
        self.jobs = []
        for world in worlds:
            for entrant in entrants:
                with located(entrant.place + (f" in {world.place}" if len(worlds) > 1 else "")):
                    size = batch_size(entrant.made, world.made, self.steps)
                self.jobs.append((world, entrant, size))

    def run(
        self,
        executor: Where,
        workers: int | None,
        checkpoint: FilePath | None,
        progress: Progress | None,
    ) -> Comparison:
        with ExitStack() as stack:
            pool = stack.enter_context(open_executor(executor, workers))
            kept = None if checkpoint is None else stack.enter_context(open_checkpoint(checkpoint))
            tallies = run_in_order(self._batches(), pool, kept, threads=executor == "threads")
            counted = self._counted(stack.enter_context(closing(tallies)), progress)
            cells = [
                Cell(world, entrant, *_merge(islice(counted, math.ceil(len(self.seeds) / size))))
                for world, entrant, size in self.jobs
            ]
        return Comparison(cells, self.steps, self.seed, self.seeds)

    def _batches(self) -> Iterator[Batch]:
        for world, entrant, size in self.jobs:
            yield from split(Batch(entrant.made, world.made, self.steps, self.seeds), size)

    def _counted(self, tallies: Iterator[Tally], progress: Progress | None) -> Iterator[Tally]:
        done = 0
        for tally in tallies:
            done += len(tally.finals)
            if progress:
                progress(done, self.runs)
            yield tally


def _merge(tallies: Iterator[Tally]) -> Tally:
    finals, moments = [], np.zeros(1)
    for tally in tallies:
        finals.append(tally.finals)
        moments = moments + tally.moments
    return Tally(np.concatenate(finals), moments)
