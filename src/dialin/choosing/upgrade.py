"""Reads the saved states of earlier versions."""

import numpy as np

from dialin.choosing.segments import Segments
from dialin.contract import Plain, unpack_into
from dialin.cycles.record import MAX_ENTRIES, Record, make_entries, outer
from dialin.cycles.resolution import divides
from dialin.validate import whole

_ENTRY_1 = np.dtype(
    [("time", "f8"), ("series", "i8"), ("value", "f8"), ("weight", "f8"), ("score", "f8")]
)


def from_version_1(state: Plain) -> Plain:
    """Keep the record of rewards and the periods found, and leave the rest of the fit."""
    learnt = state["learnt"]
    saved, options = (
        learnt["model"]["entries"],
        len(state["settings"]["options"]) + len(learnt["added"]),
    )
    old = np.zeros(whole("entries", saved["shape"][0], 0, 2 * MAX_ENTRIES), _ENTRY_1)
    unpack_into(old, saved)
    record = Record()
    record.extend(make_entries(old["time"], old["series"], old["value"], old["weight"]))
    record.extremes = record.extremes.including(outer(old["value"]))
    _, _, waves, cells, *_ = learnt["model"]["patterns"][0]
    seasons = [["rough", cells[0]]] if cells else []
    seasons += [["smooth", p] for p, _ in waves if not (cells and divides(p, cells[0], 0.02))]
    counts = np.bincount(old["series"], old["weight"], options)
    model = {
        "seasons": seasons,
        "record": record.dump(),
        "segments": Segments(options).dump(),
        "counts": counts.tolist(),
        "waiting": [],
    }
    kept = {name: learnt[name] for name in ("added", "active", "told", "clock")}
    return state | {"learnt": kept | {"drawn": learnt["told"], "model": model}}
