"""The bounded record of recent values, to which patterns are fitted."""

import math

import numpy as np

from dialin.cycles.bank import Records
from dialin.cycles.grid import round_gap
from dialin.ground.arrays import Floats

ENTRY = np.dtype(
    [("time", "f8"), ("series", "i8"), ("value", "f8"), ("weight", "f8"), ("score", "f8")]
)
MAX_ENTRIES = 2**18
_WILD = 8.0


def capacity(series: int, ticks: float) -> int:
    """Return how many entries to keep, when the longest period has `ticks` ticks."""
    return int(min(max(2**14, 512 * series, 6 * ticks), MAX_ENTRIES))


def believable(values: Floats) -> tuple[float, float]:
    """Return the range outside which a value is wild: far past all others, and alone there."""
    if len(values) < 8:
        return -math.inf, math.inf
    low, high = np.partition(values, (1, -2))[[1, -2]].tolist()
    margin = _WILD * (high - low) or math.inf
    return low - margin, high + margin


def thin(entries: Records, keep: int, tick: float, longest: float) -> Records:
    """Shrink sorted entries to `keep`: drop the oldest, but merge so as to keep a few periods."""
    entries = _merge(entries, tick)
    times = entries["time"]
    needed = np.searchsorted(times, times[-1] - 4 * longest)
    entries = entries[max(0, min(needed, len(entries) - keep)) :]
    while len(entries) > keep and tick < longest / 48:
        tick = round_gap(3 * tick)
        entries = _merge(entries, tick)
    return entries[-keep:]


def _merge(entries: Records, width: float) -> Records:
    """Replace each series' entries within one slot of time by their mean."""
    slots = np.floor(entries["time"] / width + 1e-6)
    ranks = np.cumsum(np.diff(slots, prepend=slots[0]) > 0)
    keys = ranks * (entries["series"].max() + 1) + entries["series"]
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    merged, weights = entries[firsts], entries["weight"]
    merged["weight"] = np.bincount(groups, weights)
    merged["score"] = np.bincount(groups, entries["score"])
    for name in ("time", "value"):
        offsets = entries[name] - merged[name][groups]
        merged[name] += np.bincount(groups, weights * offsets) / merged["weight"]
    return merged[np.argsort(merged["time"], kind="stable")]
