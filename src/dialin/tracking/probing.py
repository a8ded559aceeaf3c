"""The policy for learning more: pairs of settings for a coin to decide between."""

from typing import NamedTuple

from dialin.randomness import Streams, uniform
from dialin.tracking.belief import Belief
from dialin.tracking.lookahead import Aims
from dialin.tracking.moves import Moves

_HORIZON = 1000  # The steps over which a better estimate pays.
_FIRST_DOUBT, _LEAST_DOUBT, _MOST_DOUBT = 0.07, 0.125, 0.25
_YOUNG = 300  # Steps in which doubt is cut further: cycles are unknown, and misses common anyway.
_SIZE, _LARGEST_LATER = 0.8, 0.15  # In spreads of the outcome, and as a share of the range.
_SUSPECT, _URGENT_SIZE = 0.1, 1.5  # The chance of a weaker gain that calls for larger probes.
_SHARE_OF_STEP = 2 / 3


class Probe(NamedTuple):
    low: float
    high: float


def toss(
    moves: Moves, pair: Probe, previous: float | None, streams: Streams, coin: bool | None = None
) -> tuple[float, float]:
    """Return the setting that the coin picks, and the other. It is tossed unless given."""
    low, high = (moves.nearest(side, previous) for side in pair)
    return (high, low) if (uniform(streams, 0) < 0.5 if coin is None else coin) else (low, high)


def probe(
    moves: Moves, belief: Belief, aims: Aims, setting: float, side: int, *, check: bool
) -> Probe | None:
    """Probe around the best setting, for as long as that teaches more than it costs.

    In units of the errors' variance, information I costs I, and leaves a loss of M / I a step,
    where M is the mean square move. So the doubt worth reaching is (horizon * M) ** -1/4.
    In an upset only a probe tells a weaker gain from another cycle, as the moves follow the cycle.
    """
    doubt = belief.estimate.doubt if belief.estimate.probed and not check else _MOST_DOUBT
    least = _FIRST_DOUBT if belief.history.size < _YOUNG else _LEAST_DOUBT
    urgent = belief.watch.weaker > _SUSPECT and not belief.watch.stall
    check = check or urgent
    if not urgent and (doubt < least or belief.watch.stall or belief.watch.suspicion):
        return None
    knob, plant = moves.knob, belief.plant
    scale, spread = plant.form.setting, aims.spread * abs(plant.gain)
    activity = belief.parts.activity() / spread**2
    if doubt**4 * _HORIZON * activity < 1 and (doubt < _MOST_DOUBT or knob.integer) and not check:
        return None
    # What the band has to spare costs nothing.
    spare = 0.0 if side else (aims.rooms[0] - 3 * aims.spread) / 2 * abs(plant.gain)
    size = max((_URGENT_SIZE if urgent else _SIZE) * spread, spare) / plant.strength
    size = min(size, _LARGEST_LATER * (scale.forward(knob.high) - scale.forward(knob.low)))
    if urgent and not side:  # They may as well help.
        side = belief.parts.shortfall() * (1 if plant.gain > 0 else -1)
    if setting == (knob.high if side > 0 else knob.low):
        side = -side  # There is no safer setting.
    low, high = (scale.back(scale.forward(setting) + (side + way) * size) for way in (-1, 1))
    # A probe that used up the largest step would leave none for making headway.
    most = _SHARE_OF_STEP * moves.smaller * (1 + abs(side))
    low, high = max(low, setting - most), min(high, setting + most, belief.reach.beyond(setting))
    return whole_probe(low, high, side) if knob.integer else Probe(low, high)


def whole_probe(low: float, high: float, side: int = 0) -> Probe:
    if round(low) < round(high):
        return Probe(round(low), round(high))
    centre = round(low)
    return Probe(centre - (side <= 0), centre + (side >= 0))
