"""Follow a policy while the error is never rounded, for a grid whose own chances would mislead."""

from typing import NamedTuple

import numpy as np

from dialin.ground.arrays import Floats, Ints
from dialin.planning.models.error import ErrorModel
from dialin.planning.solving.answers import Outlook

_MOST_RUNS, _QUANTILES = 1024, 2**16


class _Runs(NamedTuple):
    """Weighted points that stand for the runs that have missed so far."""

    conditions: Ints
    errors: Floats
    settings: Ints
    chances: Floats


def follow_unrounded(
    model: ErrorModel, layers: Ints, condition: int, error: float, setting: int
) -> Outlook:
    """Make a try with each layer of actions, taking the action of the nearest point.

    A try's chance of a hit is exact for each run. Its misses go on from evenly spaced quantiles
    of the effect, so nothing is random.
    """
    runs = _Runs(np.array([condition]), np.array([error], float), np.array([setting]), np.ones(1))
    hit_at, cost, off_grid = np.zeros(len(layers) + 1), 0.0, 0.0
    for made, layer in enumerate(layers, 1):
        if not runs.chances.size:
            break
        actions = layer[runs.conditions, model.nearest_misses(runs.errors), runs.settings]
        cost += float(runs.chances @ model.costs[runs.settings, actions])
        changes = model.conditions.transitions[runs.conditions]
        run, later = changes.nonzero()
        acting = later if model.conditions.during_move else runs.conditions[run]
        chances, moves = runs.chances[run] * changes[run, later], (runs.settings[run], actions[run])
        count = max(_QUANTILES // run.size, 16)
        hits, errors = model.try_from(acting, runs.errors[run], *moves, count)
        hit_at[made] = chances @ hits
        missed = ~model.within(errors)
        each = chances * (1 - hits) / np.maximum(missed.sum(axis=1), 1)
        off_grid += float(each @ (missed & np.isnan(errors)).sum(axis=1))
        row, column = (missed & ~np.isnan(errors)).nonzero()
        runs = _thinned(
            _Runs(later[row], errors[row, column], model.targets[moves][row], each[row])
        )
    return Outlook(tuple(hit_at.tolist()), cost, best_possible=1.0, off_grid=off_grid)


def _thinned(runs: _Runs) -> _Runs:
    """Merge equal runs, and if too many are left, resample them systematically, in order."""
    places = runs.conditions * (runs.settings.max(initial=0) + 1) + runs.settings
    _, kept, which = np.unique(places + 1j * runs.errors, return_index=True, return_inverse=True)
    chances = np.bincount(which, runs.chances).astype(float)
    if kept.size > _MOST_RUNS:
        share = chances.sum() / _MOST_RUNS
        picks = chances.cumsum().searchsorted((np.arange(_MOST_RUNS) + 0.5) * share)
        kept, chances = kept[picks], np.full(_MOST_RUNS, share)
    return _Runs(runs.conditions[kept], runs.errors[kept], runs.settings[kept], chances)
