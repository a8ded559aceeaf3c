"""Run an experiment file so that, once interrupted, it resumes without being asked to."""

import hashlib
import os
from pathlib import Path

import platformdirs

from dialin.experiments.comparison import Comparison
from dialin.experiments.running import Where
from dialin.experiments.simulation import Progress
from dialin.ground.files import FilePath


def simulate_file(
    path: FilePath,
    *,
    seed: int | None = None,
    executor: Where = "threads",
    workers: int | None = None,
    checkpoint: FilePath | None = None,
    progress: Progress | None = None,
) -> Comparison:
    """Run an experiment file as `simulate` would. `seed` replaces the file's.

    An interrupted run always resumes: with no `checkpoint` named, one is kept in the user's cache
    folder until the sweep is finished.
    """
    from dialin.experiments.experiment_file import read_experiment

    experiment = read_experiment(path, seed)
    if checkpoint is not None:
        return experiment.run(executor, workers, checkpoint, progress)
    scratch = _scratch_checkpoint(path)
    comparison = experiment.run(executor, workers, scratch, progress)
    if scratch:
        scratch.unlink(missing_ok=True)
    return comparison


def _scratch_checkpoint(path: FilePath) -> Path | None:
    """Return None where the cache folder is read-only: the sweep can still run."""
    name = hashlib.sha256(os.fsencode(Path(path).resolve())).hexdigest()[:20]
    scratch = platformdirs.user_cache_path("dialin") / "sweeps" / name
    try:
        scratch.parent.mkdir(parents=True, exist_ok=True)
        scratch.touch()
    except OSError:
        return None
    return scratch
