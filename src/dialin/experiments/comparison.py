"""The result of `simulate`: means with intervals, paired differences, curves and a tidy table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dialin.automata import Environment
from dialin.contract import Plain
from dialin.errors import refusal
from dialin.experiments.batches import MEASURES, curve_steps
from dialin.experiments.intervals import CONFIDENCE, Estimate, margin, mean_interval
from dialin.experiments.recipes import Recipe
from dialin.experiments.variants import Variant
from dialin.ground.arrays import Floats, Ints
from dialin.ground.files import FilePath
from dialin.validate import one_of

CURVES = ("regret", "best")


class Frame(dict[str, list[Any]]):
    """A table as named columns, which the constructor of any data frame takes."""

    @property
    def height(self) -> int:
        return len(next(iter(self.values())))


class Curve(NamedTuple):
    steps: Ints
    mean: Floats
    low: Floats
    high: Floats


@dataclass(frozen=True, eq=False)
class Cell:
    """One learner's replications in one environment. The arrays are those of a `Tally`."""

    environment: Variant[Environment]
    learner: Variant[Recipe]
    finals: Floats
    moments: Floats

    def samples(self, measure: str) -> Floats:
        return self.finals[:, MEASURES.index(one_of("measure", measure, MEASURES))]

    def estimate(self, measure: str) -> Estimate:
        value, low, high = mean_interval(self.samples(measure))
        least, most = {"regret": (0, math.inf), "late_best": (0, 1)}.get(measure, (low, high))
        return Estimate(value, float(max(low, least)), float(min(high, most)))


class Comparison:
    """Learners and environments are named by their labels; a name may be left out if there is one.

    The measures are `reward` (the mean of a step), `regret` (the expected reward lost in all,
    beside always taking the best option) and `late_best` (the share of best choices in the last
    tenth of the steps).
    """

    def __init__(self, cells: Sequence[Cell], steps: int, seed: int, seeds: Sequence[int]) -> None:
        self.steps, self.seed, self.seeds = steps, seed, seeds
        self._cells = {(cell.environment.label, cell.learner.label): cell for cell in cells}
        self.environments = list(dict.fromkeys(cell.environment.label for cell in cells))
        self.learners = list(dict.fromkeys(cell.learner.label for cell in cells))

    def __repr__(self) -> str:
        sizes = f"{len(self.seeds)} replications of {self.steps} steps"
        return f"<Comparison of {self.learners} in {self.environments}: {sizes}>"

    def estimate(
        self, measure: str, learner: str | None = None, environment: str | None = None
    ) -> Estimate:
        """Return a measure's mean over the replications, with its 95% interval."""
        return self._cell(learner, environment).estimate(measure)

    def difference(
        self, measure: str, first: str, second: str, environment: str | None = None
    ) -> Estimate:
        """Return `first` less `second`, paired by replication, with its 95% interval."""
        one, other = (self._cell(name, environment).samples(measure) for name in (first, second))
        return mean_interval(one - other)

    def ranking(self, environment: str | None = None) -> dict[str, Estimate]:
        """Return each learner's paired regret beyond the lowest, lowest first.

        The leader is picked after the fact, so these intervals hold at 95% for all pairs of
        learners at once (Bonferroni), and are wider than those of `difference`.
        """
        regrets = {name: self._cell(name, environment).samples("regret") for name in self.learners}
        order = sorted(regrets, key=lambda name: regrets[name].mean())
        confidence = 1 - (1 - CONFIDENCE) / max(math.comb(len(order), 2), 1)
        return {
            name: mean_interval(regrets[name] - regrets[order[0]], confidence) for name in order
        }

    def curve(
        self, measure: str, learner: str | None = None, environment: str | None = None
    ) -> Curve:
        """Return the `regret` so far, or the share of `best` choices since the point before."""
        count, index = len(self.seeds), CURVES.index(one_of("measure", measure, CURVES))
        mean, square = self._cell(learner, environment).moments[:, index] / count
        half = np.sqrt(np.maximum(square - mean**2, 0) * count / (count - 1)) * margin(1, count)
        low, high = np.clip([mean - half, mean + half], 0, 1 if measure == "best" else None)
        return Curve(curve_steps(self.steps), mean, low, high)

    def summary(self) -> Plain:
        results = [
            {"environment": environment, "learner": learner}
            | {name: self.estimate(name, learner, environment)._asdict() for name in MEASURES}
            | {"extra_regret": extra._asdict()}
            for environment in self.environments
            for learner, extra in self.ranking(environment).items()
        ]
        sizes = {"steps": self.steps, "replications": len(self.seeds), "seed": self.seed}
        return sizes | {"results": results}

    def frame(self) -> Frame:
        """Return the tidy table: a row for each environment, learner and replication."""
        cells, count = list(self._cells.values()), len(self.seeds)
        labels = _described("environment", [cell.environment for cell in cells])
        labels |= _described("learner", [cell.learner for cell in cells])
        runs = {"replication": range(1, count + 1), "seed": self.seeds}
        return Frame(
            {name: [cell for cell in each for _ in range(count)] for name, each in labels.items()}
            | {name: list(values) * len(cells) for name, values in runs.items()}
            | {name: np.concatenate([c.samples(name) for c in cells]).tolist() for name in MEASURES}
        )

    def export(self, path: FilePath) -> None:
        """Write the tidy table as CSV or Parquet, by the file's suffix."""
        from dialin.tables import write_table

        write_table(path, self.frame())

    def _cell(self, learner: str | None, environment: str | None) -> Cell:
        key = _or_only(environment, self.environments), _or_only(learner, self.learners)
        if key not in self._cells:
            one_of("environment", key[0], self.environments)
            raise refusal("learner", learner, f"one of {self.learners}")
        return self._cells[key]


def _or_only(name: str | None, names: Sequence[str]) -> Any:
    return names[0] if name is None and len(names) == 1 else name


def _described(column: str, variants: Sequence[Variant[Any]]) -> dict[str, list[Any]]:
    """Return a column of names, and one for each setting that a grid varies."""
    columns: dict[str, list[Any]] = {column: [variant.name for variant in variants]}
    for key in dict.fromkeys(key for variant in variants for key in variant.point):
        values = [variant.point.get(key) for variant in variants]
        if any(isinstance(value, float) for value in values):  # Polars wants one type a column.
            values = [float(value) if isinstance(value, int) else value for value in values]
        columns[f"{column}.{key}"] = [
            value if isinstance(value, int | float | None) else str(value) for value in values
        ]
    return columns
