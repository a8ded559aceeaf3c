"""Experiments written as TOML files."""

from typing import Any

from dialin.errors import located
from dialin.experiments.simulation import REPLICATIONS, Experiment
from dialin.ground.documents import Section, read_document
from dialin.ground.files import FilePath


class ExperimentFile(Section):
    """The tables of learners and environments are checked by building what they describe."""

    steps: int
    replications: int = REPLICATIONS
    seed: int = 0
    learners: list[dict[str, Any]]
    environments: list[dict[str, Any]]


def read_experiment(path: FilePath, seed: int | None) -> Experiment:
    content = read_document(path, ExperimentFile).model_dump()
    with located(str(path)):
        return Experiment(**content | ({} if seed is None else {"seed": seed}))
