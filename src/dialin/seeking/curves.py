"""The family of response curves, and its prior.

A curve gives the response, in tolerances from the target, at each position of the knob in [0, 1]:

    d = slope * (position - root, or the like on a log scale) + a cliff across the root
    response = d / sqrt(max(1 - bend * d, 0)**2 + (d / plateau)**2)

This covers lines, S-curves, power laws, a queue's 1 / (capacity - load), steps and flats. Each
parameter is a monotone map of a standard normal "gene", so the prior is the same in any units.
Arrays have one row for each parameter and one column for each curve.
"""

import math
from typing import NamedTuple

from dialin.compiled import vector_rule
from dialin.ground.arrays import Floats
from dialin.seeking.singles import ONE, ZERO, Single, Singles, clip, rough_exp

PARAMETERS = 13
ROOT, DIRECTION, SLOPE, BEND, CEILING, FLOOR, JUMP_UP, JUMP_DOWN, SHEER, NOISE, MISFIT = range(11)
LOGS, RATIOS = 11, 12
"""Whether a curve gives the logarithm of the outcome, and whether it takes that of the setting."""
_STEEP = 1000.0
_LEAST_JUMP = Single(2)
"""Smaller jumps would be fitted to noise; `leaps` looks for those."""
ZERO_ORIGIN = 1e-20
"""Stands for a range that starts at 0, which has no logarithm."""
FARTHEST = 1e7
"""Responses are clipped to this many tolerances from the target."""


class Curves(NamedTuple):
    roots: Floats
    """In double precision, as a tolerance may be a billionth of the range."""
    anchors: Floats
    """The roots on each curve's own scale of settings."""
    shapes: Singles
    """Plateaus are stored as 1 / height**2, and noise and misfit as variances."""


class Model(NamedTuple):
    """What all curves of one metric share."""

    rising: float
    """The prior chance that the response rises, as a standard normal quantile."""
    origin: float = 1.0
    """How far below the range a setting of 0 lies, in ranges."""
    smooth: float = 0.0
    """The prior chance that it has no jump, likewise."""
    relative: float = 0.0
    """One unit of response as a share of the target; 0 where logarithms make no sense."""
    log_odds: float = 0.0
    """Of the target rate, between the guess and lapse rates."""
    guess: float = 0.0
    lapse: float = 0.0


@vector_rule
def _spread(
    genes: Floats, centre: float, width: float, tails: tuple[float, float], out: Singles
) -> None:
    """Map genes to a log-normal whose lower and upper tails are made heavier."""
    lower, upper = Single(tails[0]), Single(tails[1])
    for i in range(len(out)):
        out[i] = genes[i]
    for i in range(len(out)):
        gene = out[i]
        tail = upper if gene > ZERO else lower
        out[i] = rough_exp(Single(centre) + gene * (Single(width) + tail * gene * gene))


@vector_rule
def _compress(size: float) -> float:
    """Return the 16th root, which does a logarithm's job, vectorises and loses no digits."""
    return math.sqrt(math.sqrt(math.sqrt(math.sqrt(size))))


@vector_rule
def _place(genes: Floats, origin: float, curves: Curves) -> None:
    """Set the roots. Where the range spans decades, they crowd toward 0, and are steeper there."""
    roots, anchors, shapes = curves
    # A range from exactly 0 says less about the answer's size than one from, say, 1 to a million.
    uncrowded, inverse_reach = min(8 * origin, 1.0), 5.0 if origin > ZERO_ORIGIN else 14.0
    for i in range(len(roots)):
        gene = genes[ROOT, i]
        even = 0.5 + 0.41 * gene / math.sqrt(1 + 0.28 * gene * gene)
        share = (inverse_reach * even) ** 4
        roots[i] = even * (uncrowded + share) / (1 + share) if even > 0 else even
    for i in range(len(roots)):
        anchors[i] = _compress(abs(roots[i]) + origin)
    for i in range(len(roots)):
        size, ratios = abs(roots[i]) + origin, (genes[RATIOS, i] > 0) & (roots[i] > 0)
        near = 0.2 if ratios else 0.04
        steeper = near / size if (size < near) & (roots[i] > 0) else 1.0
        shapes[SLOPE, i] *= Single(steeper * (16 * size / anchors[i] if ratios else 1.0))
        shapes[RATIOS, i] = ONE if ratios else ZERO
    for i in range(len(roots)):
        root, anchor = roots[i], anchors[i]
        anchors[i] = anchor if shapes[RATIOS, i] > ZERO else root


@vector_rule
def express(genes: Floats, model: Model, curves: Curves) -> None:
    """Turn genes into curves."""
    roots, _, shapes = curves
    _spread(genes[SLOPE], 3.9, 0.8, (0.12, 0.36), shapes[SLOPE])
    _spread(genes[CEILING], -8.8, 2.4, (0.3, 0.1), shapes[CEILING])
    _spread(genes[FLOOR], -8.8, 2.4, (0.3, 0.1), shapes[FLOOR])
    _spread(genes[JUMP_DOWN], 0.0, 0.5, (0.0, 0.0), shapes[JUMP_DOWN])
    _spread(genes[SHEER], 5.0, 2.5, (0.0, 4.0), shapes[SHEER])
    _spread(genes[NOISE], 0.9, 0.9, (0.6, 0.25), shapes[NOISE])
    _spread(genes[MISFIT], -6.0, 1.8, (0.0, 0.0), shapes[MISFIT])
    for i in range(len(roots)):
        shapes[SLOPE, i] *= ONE if genes[DIRECTION, i] < model.rising else -ONE
    for i in range(len(roots)):
        shapes[LOGS, i] = ONE if genes[LOGS, i] > -0.6 else ZERO
    for i in range(len(roots)):
        # On the log scale even a straight line bends, by half the relative tolerance.
        gene, width = Single(genes[BEND, i]), Single(0.3 * abs(model.relative)) * shapes[LOGS, i]
        shapes[BEND, i] = gene * (Single(0.003) + width + Single(0.006) * gene * gene)
    for i in range(len(roots)):
        size, skew = max(Single(genes[JUMP_UP, i] - model.smooth), ZERO), shapes[JUMP_DOWN, i]
        size = _LEAST_JUMP + size * (Single(16) + Single(60) * size * size) if size else ZERO
        shapes[JUMP_UP, i], shapes[JUMP_DOWN, i] = size * skew, -size / skew
    for i in range(len(roots)):
        # A very steep curve means a fine tolerance, so it bends and levels off further out.
        fineness = min(Single(_STEEP) / abs(shapes[SLOPE, i]), ONE)
        shapes[BEND, i] *= fineness
        shapes[CEILING, i] *= max(fineness * fineness, Single(1e-14))
        shapes[FLOOR, i] *= max(fineness * fineness, Single(1e-14))
    for i in range(len(roots)):
        shapes[NOISE, i] += Single(1e-4)
        shapes[MISFIT, i] = clip(shapes[MISFIT, i], Single(0.25))
    _place(genes, model.origin, curves)


@vector_rule
def respond(curves: Curves, origin: float, position: float, responses: Singles) -> None:
    """Fill in every curve's response at one position."""
    _, anchors, shapes = curves
    compressed = _compress(position + origin)
    for i in range(len(responses)):
        responses[i] = (compressed if shapes[RATIOS, i] > ZERO else position) - anchors[i]
    for i in range(len(responses)):
        line = clip(shapes[SLOPE, i] * responses[i], Single(FARTHEST))
        up, down = shapes[JUMP_UP, i], shapes[JUMP_DOWN, i]
        ceiling, floor = shapes[CEILING, i], shapes[FLOOR, i]
        cliff = line * shapes[SHEER, i]
        cliff = up if cliff > up else cliff
        line += down if cliff < down else cliff
        room = ONE - shapes[BEND, i] * line
        room = room if room > ZERO else ZERO
        flatness = ceiling if line > ZERO else floor
        damping = Single(math.sqrt(room * room + flatness * line * line))
        responses[i] = clip(line / damping, Single(FARTHEST))
