"""The family of response curves. A curve is 0 at its root, where the response meets the level.

    d = slope * (distance from the root, on a scale between linear and logarithmic)
    f = d / sqrt(max(1 - bend * d, 0)**2 + (d / plateau)**2) + clip(sheer * d, jump down, jump up)

The plateau differs between the sides. This covers lines, power laws, S-curves, a
queue's 1 / (capacity - load), cliffs and flats. A curve that turns takes the larger of two such
distances, one rising and one falling.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from dialin.ground.arrays import Bools, Floats, Ints
from dialin.seeking.axis import Axis
from dialin.seeking.prior import Prior, threshold

PARAMETERS = 16
FEATURES = (1, 2, 3, 5, 10, 13, 14, 15)
"""The parameters of a turn and of a jump."""
STEEPNESS = (9, 7, 11, 12)
FARTHEST = 1e9
_FLATTERY_STEP = 0.03
_SIDES = np.array([[-1], [1]], np.float32)
_ALIKE = np.array([[0.92, 0.39], [0.92, -0.39]], np.float32)
"""Makes two standard normals of correlation 0.7, for the two sides of a jump."""


class Curves(NamedTuple):
    """One column for each curve."""

    roots: Floats
    """The place of the crossing, and in a second row that of the other, which may be infinite."""
    direction: Floats
    """1 where the curve rises through its first root, and -1 where it falls."""
    fold: Floats
    """1 where the turn is a valley, and -1 where it is a hump."""
    lines: Floats
    """For each root, the coefficients that turn `Family.features` into fold * d."""
    shapes: Floats
    """Bend; 1 / plateau, below and above; the jump, down and up; and its steepness."""

    def at(self, features: Floats) -> Floats:
        """Return each curve (across) at each row of features (down), in single precision."""
        # Distances need double precision, as a tolerance may be a billionth of the range.
        d = np.maximum(features @ self.lines[0], features @ self.lines[1])
        d = d.clip(-FARTHEST, FARTHEST, out=d).astype(np.float32)
        d *= self.fold
        bend, flat_below, flat_above, down, up, sheer = self.shapes
        room = np.maximum(1 - bend * d, 0)
        flat = np.maximum(d * flat_above, d * flat_below)
        curves: Floats = d / np.sqrt(room * room + flat * flat)
        # Even at its very root a sheer jump is on one side, or a search would land there.
        curves += np.minimum(np.maximum((d + 1e-10) * sheer, down), up)
        return curves

    def jump_over(self, height: float) -> Bools:
        """Return whether each curve jumps by more than this on both sides of the level."""
        return np.asarray(np.minimum(-self.shapes[3], self.shapes[4]) > height)

    def take(self, columns: Ints) -> "Curves":
        return Curves(*(part[..., columns] for part in self))


class Family:
    """The curves on one axis. `rising` is the prior chance that a curve rises through its root.

    Under a limit a curve is above 0 where the limit is broken, so it may only turn as a valley.
    """

    def __init__(self, axis: Axis, prior: Prior, rising: float, limit: bool) -> None:
        self._axis, self._prior = axis, prior
        self._span = axis.high - axis.low
        self._breadth = min(math.log1p(self._span / (axis.low - axis.origin)) / 3, 1.0)
        self._root = _root_law(axis, prior, 1.5 * self._breadth)
        turns = prior.turns if 0 < rising < 1 else 0.0
        flags = [threshold(chance) for chance in (rising, 1.0 if limit else 0.5, turns)]
        self._thresholds = np.array([*flags, threshold(prior.jumps, prior.jump_emphasis)])[:, None]
        self._steps = threshold(prior.steps)

    def features(self, places: Floats, shortfalls: Floats | float = 0.0) -> Floats:
        """A shortfall is 0 at full effort and 1 at the least."""
        features = np.ones((len(places), 4))
        features[:, 0] = places - self._axis.origin
        features[:, 1], features[:, 2] = np.log(features[:, 0]), shortfalls
        return features

    def curves(
        self, normals: Floats, gain: Floats, jump_gain: Floats | float, lift: Floats | float = 0.0
    ) -> Curves:
        """`lift` is how far the average lies above an ordinary run.

        The parameter for the root is where an ordinary run meets the level, as that is what most
        readings show. The sampler can then add or remove slow runs and still fit those readings.
        """
        prior = self._prior
        rises, valley, turns, jumps = normals[:4] < self._thresholds
        root, window, linear, bend, flattery = normals[4:9]
        direction, fold = 2.0 * rises - 1, 2.0 * valley - 1
        shapes: Any = np.empty((6, len(root)), np.float32)
        shapes[0] = bend = prior.bend(bend) / gain
        shapes[1:3] = _SIDES / (prior.plateau(normals[11:13]) * gain)
        down, up = prior.jump(_ALIKE @ normals[13:15]) * (jumps * jump_gain)
        # The sides of a jump are those of ordinary runs too, so a jump takes up what lift it can.
        within = np.clip(lift, 0, down)
        shapes[3], shapes[4], lift = within - down, up + within, lift - within
        logs = np.empty((2, len(root)))
        logs[0] = np.interp(root, *self._root)
        logs[1] = logs[0] - direction * fold * self._breadth * prior.window(window)
        # Far from 0 a slope is for a share of the range, not of the setting.
        slopes = prior.slope(normals[9:11]) * gain * np.maximum(2.5 / self._span * np.exp(logs), 1)
        # A jump explains the crossing by itself, so the rest of such a curve may be nearly flat.
        steps = normals[3] < self._steps
        slopes /= np.where(steps, prior.flatter, 1.0)
        shapes[5] = prior.sheer(np.where(steps, 4, normals[15]))
        linear = np.minimum(np.maximum(0.5 + 0.6 * linear, 0), 1)
        move = direction * (lift / np.maximum(1 + bend * lift, 0.5) / slopes[0]).clip(-1, 1)
        logs[0] -= move / (1 + linear * move / 2)
        sizes = np.exp(logs)
        flattered = _FLATTERY_STEP * prior.flattery(flattery) * (slopes + 2 * gain)
        slopes *= direction * fold
        slopes[1] *= -1.0 * turns
        straight = slopes * linear
        lines = np.empty((2, 4, len(root)))
        lines[:, 0], lines[:, 1], lines[:, 2] = straight / sizes, slopes - straight, -flattered
        lines[:, 3] = -straight - lines[:, 1] * logs
        lines[1, 3] -= FARTHEST * ~turns
        roots = sizes + self._axis.origin
        roots[1] = np.where(turns, roots[1], -np.inf * direction * fold)
        return Curves(roots, direction, fold.astype(np.float32), lines, shapes)


def _root_law(axis: Axis, prior: Prior, reach: float) -> tuple[Floats, Floats]:
    """Return normal draws and log sizes of the root: part even over the range, part by decade."""
    low, high = axis.low - axis.origin, axis.high - axis.origin
    logs = np.linspace(math.log(low), math.log(high), 97)
    by_decade = np.linspace(0, 1, len(logs))
    if not axis.bounded:
        by_decade = 1 - (1 - by_decade) ** 2
    # A range from exactly 0 says less about the answer's size than one from 1 to a million.
    even = 0.0 if axis.knob.log or not axis.bounded else 0.6 if axis.low > 0 else 0.92
    shares = even * (np.exp(logs) - low) / (high - low) + (1 - even) * by_decade
    shares -= axis.bounded * prior.centred * np.sin(2 * np.pi * shares) / (2 * np.pi)
    normals = [threshold(share) for share in prior.outside + (1 - 2 * prior.outside) * shares]
    beyond = [logs[0] - 2 * reach, *logs, logs[-1] + 2 * reach]
    return np.array([-4, *normals, 4]), np.array(beyond)
