"""Reads what earlier releases saved."""

import numpy as np

from dialin.contract import Plain, pack, unpack
from dialin.tracking.history import COLUMNS, FULL


def from_version_1(state: Plain) -> Plain:
    """Keep the history, which knew only the settings that had an outcome, and the clock."""
    learnt, knob = state["learnt"], state["settings"]
    saved = learnt["model"]["history"]
    settings, outcomes, targets, heads, tails = (
        unpack(saved[name], np.float64, FULL) for name in COLUMNS
    )
    settings = np.where(np.isnan(settings) & ~np.isnan(targets), heads, settings)
    if len(settings):
        settings[-1] = settings[-1] if learnt["setting"] is None else learnt["setting"]
        known = np.flatnonzero(~np.isnan(settings))
        latest = np.searchsorted(known, np.arange(len(settings)), side="right") - 1
        settings = (
            settings[known[latest.clip(0)]]
            if len(known)
            else np.full(len(settings), knob["low"], float)
        )
    draws = np.where(heads == tails, np.nan, (heads, tails))
    columns = dict(zip(COLUMNS, map(pack, (settings, outcomes, targets, *draws)), strict=True))
    instants: Plain = {
        "latest": learnt["timeline"]["clock"]["latest"],
        "offset": None,
        "shifts": [],
    }
    evidence = {name: learnt[name] for name in ("target", "streams", "setting", "asked")} | {
        "timeline": learnt["timeline"] | instants,
        "plants": [_plant(learnt["model"], knob)],
        "histories": [{"origin": saved["origin"], "size": saved["size"]} | columns],
    }
    return state | {"learnt": evidence}


def _plant(model: Plain, settings: Plain) -> Plain | None:
    """Return the leading response. Its form is known by its place in a list."""
    gain = unpack(model["responses"][model["leader"]]["numbers"], np.float64, 9).item(0)
    if not (model["ready"] and gain):
        return None
    low, high, positive = settings["low"], settings["high"], settings["target"] > 0
    forms = ["additive"] + ["multiplicative"] * (low >= 0 and positive)
    if settings["log"] or high > 3 * low > 0:
        forms.reverse()
    forms += ["logarithmic"] * (low >= 0) + ["exponential"] * positive
    return {"form": forms[model["leader"]], "gain": gain, "delay": 0, "inertia": 0.0}
