"""Find where a policy keeps trying settings that have already failed."""

from collections import defaultdict

import numpy as np

from dialin.ground.arrays import Floats
from dialin.planning.offset.model import OffsetModel
from dialin.planning.offset.strategy import Step
from dialin.planning.solving.locks import Lock


def find_locks(model: OffsetModel, steps: list[Step], belief: Floats) -> list[Lock]:
    """Play the strategy against each fixed offset, with the condition on its likeliest path."""
    branches = [{tuple(row[:3]): row[3] for row in step.branches.tolist()} for step in steps]
    trapped = defaultdict(list)
    for offset in np.flatnonzero(belief).tolist():
        if path := _locked_path(model, steps, branches, offset):
            trapped[path].append(offset)
    locks = [
        Lock.along(
            model.settings[[*path]].tolist(),
            float(belief[offsets].sum()),
            model.offsets[offsets].tolist(),
        )
        for path, offsets in trapped.items()
    ]
    return sorted(locks, key=lambda lock: -lock.chance)


def _locked_path(
    model: OffsetModel, steps: list[Step], branches: list[dict[tuple[int, ...], int]], offset: int
) -> tuple[int, ...]:
    """Return the settings tried, if they never hit and one was retried in hope of a hit."""
    node: int | None = 0
    places: list[tuple[int, int]] = []
    retried = False
    for step, children in zip(steps, branches, strict=True):
        if node is None:
            break
        seen = int(step.conditions[node])
        later = int(model.conditions.transitions[seen].argmax())
        setting = int(model.targets[step.settings[node], step.actions[node]])
        place = (later if model.conditions.during_move else seen, setting)
        if model.hits[place][offset]:
            return ()
        retried |= place in places and bool(step.hopeful[node])
        places.append(place)
        reading = model.misses[place][:, offset].argmax()
        code = np.ravel_multi_index((*place, reading), model.misses.shape[:3])
        node = children.get((node, int(code), later))
    return tuple(setting for _, setting in places) if retried else ()
