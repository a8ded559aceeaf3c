"""The policy for learning: pairs of settings for a coin to decide between."""

import math
from typing import NamedTuple

from dialin.ground.knob import Knob
from dialin.ground.scales import Scale
from dialin.tracking.belief import Belief
from dialin.tracking.lookahead import Aims
from dialin.tracking.moves import Moves

_FIRST, _GROWTH, _LARGEST = 0.05, 1.12, 0.3  # Probes, as shares of the range.
_FIRST_RATIO, _LARGEST_RATIO = 0.25, 0.6  # And as logarithms of ratios.
PATIENCE = 20  # After twice so many probes in vain, and every so many after that, try elsewhere.
_HORIZON = 1000  # The steps over which a better estimate pays.
_FIRST_DOUBT, _LEAST_DOUBT, _MOST_DOUBT = 0.07, 0.125, 0.25
_YOUNG = 300  # Steps in which doubt is cut further: cycles are unknown, and misses common anyway.
_SIZE, _LARGEST_LATER = 0.8, 0.15  # In spreads of the outcome, and as a share of the range.
_SHARE_OF_STEP = 2 / 3


class Probe(NamedTuple):
    low: float
    high: float


def first_probe(knob: Knob, scale: Scale, start: float | None, vain: int, way: int) -> Probe:
    """Probe while no effect has shown: wider as more are in `vain`, and then ever further out.

    Below a floor price, say, the knob does nothing. `way` is the side to try first.
    """
    growth = _GROWTH ** min(max(vain - 6, 0), PATIENCE)
    share, ratio = min(_FIRST * growth, _LARGEST), min(_FIRST_RATIO * growth, _LARGEST_RATIO)
    decades = math.log(knob.high / knob.low) if scale.log and knob.low > 0 else 0.0
    if knob.log:
        share = min(share, ratio / decades)
    position = 0.5 if start is None else knob.position(start)
    if (turn := vain // PATIENCE - 1) > 0:
        reach = math.ceil(1 / share)
        others = [
            position + side * k * share * 1.5 for k in range(1, reach) for side in (way, -way)
        ]
        places = [min(max(p, 0.0), 1.0) for p in (position, *others) if -share < p < 1 + share]
        position = places[turn % len(places)]
    low, centre, high = (knob.setting(position + side * share) for side in (-1, 0, 1))
    if decades and turn <= 0:  # The knob may act by ratios, so be as modest in those.
        low, high = max(low, centre / math.exp(ratio)), min(high, centre * math.exp(ratio))
    return _whole(low, high) if knob.integer else Probe(low, high)


def probe(moves: Moves, belief: Belief, aims: Aims, setting: float, side: int) -> Probe | None:
    """Probe around the best setting, for as long as that teaches more than it costs.

    In units of the errors' variance, information I costs I, and leaves a loss of M / I a step,
    where M is the mean square move. So the doubt worth reaching is (horizon * M) ** -1/4.
    """
    doubt = belief.estimate.doubt if belief.estimate.probed else _MOST_DOUBT
    least = _FIRST_DOUBT if belief.history.size < _YOUNG else _LEAST_DOUBT
    if doubt < least or belief.watch.stall or belief.watch.suspicion:
        return None
    knob, plant = moves.knob, belief.plant
    scale, spread = plant.form.setting, aims.spread * abs(plant.gain)
    activity = belief.parts.activity() / spread**2
    if doubt**4 * _HORIZON * activity < 1 and (doubt < _MOST_DOUBT or knob.integer):
        return None
    # What the band has to spare costs nothing.
    spare = 0.0 if side else (aims.rooms[0] - 3 * aims.spread) / 2 * abs(plant.gain)
    size = max(_SIZE * spread, spare) / plant.strength
    size = min(size, _LARGEST_LATER * (scale.forward(knob.high) - scale.forward(knob.low)))
    low, high = (scale.back(scale.forward(setting) + (side + way) * size) for way in (-1, 1))
    # A probe that used up the largest step would leave none for making headway.
    most = _SHARE_OF_STEP * moves.smaller * (1 + abs(side))
    low, high = max(low, setting - most), min(high, setting + most)
    return _whole(low, high, side) if knob.integer else Probe(low, high)


def _whole(low: float, high: float, side: int = 0) -> Probe:
    if round(low) < round(high):
        return Probe(round(low), round(high))
    centre = round(low)
    return Probe(centre - (side <= 0), centre + (side >= 0))
