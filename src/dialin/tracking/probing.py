"""Pairs of settings for a coin to decide between, which is how the gain is measured."""

import math
from typing import NamedTuple

import numpy as np

from dialin.ground.knob import Knob
from dialin.tracking.gain import ENOUGH_DOUBT
from dialin.tracking.model import Model

_FIRST, _GROWTH, _LARGEST = 0.05, 1.25, 0.3  # Probes, as shares of the range.
_PATIENCE, _STRIDE = 20, 0.382  # After so many probes in vain, move on by this share.
_PER_DOUBT, _SHARE_OF_STEP = 2.0, 2 / 3


class Probe(NamedTuple):
    low: float
    high: float
    chance: float = 0.5
    """That of the coin picking `high`."""


def first_probe(knob: Knob, model: Model, start: float | None) -> Probe:
    """Probe while no effect has shown: ever wider, and then elsewhere.

    Below a floor price, say, the knob does nothing.
    """
    history, measured = model.history, model.history.measured()
    nudges = (history.heads - history.tails)[measured]
    tries = int(np.count_nonzero(nudges))
    position = 0.5 if start is None else knob.position(start)
    if tries >= 2 * _PATIENCE:
        turn = (knob.max_step or math.inf) / (_LARGEST * (knob.high - knob.low))
        if turn < 0.5:
            # Single moves are lost in the noise, so let them add up by seldom turning round.
            return Probe(knob.low, knob.high, 1 - turn if nudges[-1] > 0 else turn)
        position = (position + _STRIDE * (tries // _PATIENCE - 1)) % 1
    share = min(_FIRST * _GROWTH ** min(tries, _PATIENCE), _LARGEST)
    low, high = knob.setting(position - share), knob.setting(position + share)
    return Probe(math.floor(low), math.ceil(high)) if knob.integer else Probe(low, high)


def probe(knob: Knob, model: Model, setting: float) -> Probe:
    """Probe around the best setting, by as much as the doubt about the gain calls for."""
    response = model.leader
    if (doubt := response.estimate.doubt) < ENOUGH_DOUBT:
        return Probe(setting, setting)
    scale = response.form.setting
    size = _PER_DOUBT * doubt * response.spread(model.history.size - 1) / abs(response.gain)
    size = min(size, _LARGEST * (scale.forward(knob.high) - scale.forward(knob.low)))
    low, high = (scale.back(scale.forward(setting) + nudge) for nudge in (-size, size))
    # A probe that used up the largest step would leave none for making headway.
    most = _SHARE_OF_STEP * (knob.max_step or math.inf)
    return Probe(max(low, setting - most), min(high, setting + most))
