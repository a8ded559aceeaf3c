"""The goal of finding the highest, or lowest, setting that meets every limit."""

import math

import numpy as np

from dialin.ground.arrays import Floats
from dialin.ground.knob import Knob
from dialin.seeking.gauge import Aim, Gauge
from dialin.seeking.goals import NOT_MONOTONE, Goal, short_of_certain
from dialin.seeking.outcomes import TOO_FAR, Limit
from dialin.seeking.result import Result, Verdict, ask_for_more, tries_to_narrow
from dialin.seeking.sampler import SIZE

_EVEN = np.full(SIZE, 1 / SIZE)
_PRUDENCE = 4.0
"""Risks count this many times over, as a sample holds too few of the curves in its tail."""
_FINEST = 1e-3
"""The share of the range that is precise enough for an edge near a setting of 0."""


class LimitsGoal(Goal):
    """Works in depth: position measured toward the `sought` end, which is 1 (high) or -1 (low)."""

    def __init__(
        self,
        knob: Knob,
        aims: list[Aim],
        confidence: float,
        far: int,
        seed: int,
        sought: int,
        precision: float,
    ) -> None:
        super().__init__(knob, aims, confidence, far, seed)
        self._sought, self._precision = sought, precision

    def crossings(self) -> tuple[Floats, Floats]:
        starts, ends = self._spans()
        edges = np.where(starts.max(axis=0) > 1, -1.0, ends.min(axis=0))
        return self._mirror(np.minimum(edges, 2.0)), _EVEN

    def conclude(self) -> Result:
        starts, ends = self._spans()
        start, end = starts.max(axis=0), ends.min(axis=0)
        setting, confidence = self._safe_setting(start, end)
        interval = self._interval(*self.crossings())
        index = int(np.bincount(ends.argmin(axis=0)).argmax())
        binding = self._name(index) if np.median(end) <= 1 else None
        vagueness = self._vagueness(setting, end)
        feasible = np.mean((start <= np.minimum(end, 1)) & (end >= 0))
        verdict, message = self._judge(setting, confidence, vagueness, float(feasible))
        more = None
        if verdict is Verdict.NEEDS_MORE:
            edge = float(self._mirror(np.clip(np.median(end), 0, 1)))
            worth = self.gauges[index].worth(edge) if index < len(self.gauges) else 0.0
            more = tries_to_narrow(vagueness, worth)
            message = ask_for_more(more)
        return Result(setting, interval, confidence, verdict, message, more, binding)

    def _judge(
        self, setting: float, confidence: float, vagueness: float, feasible: float
    ) -> tuple[Verdict, str]:
        if self._turns_back():
            return Verdict.NOT_MONOTONE, NOT_MONOTONE
        middle = float(np.clip(np.median(self.crossings()[0]), 0, 1))
        if 1 - feasible >= self.confidence and self._tried_near(middle) >= 2:
            return Verdict.OUT_OF_REACH, "No setting in this range meets the limits."
        if confidence < self.confidence or vagueness > 1:
            return Verdict.NEEDS_MORE, ""
        if middle == (self._sought > 0) and self._tried_near(middle) < 2:
            return Verdict.NEEDS_MORE, ""
        if self._depth(setting) < 1:
            which = "highest" if self._sought > 0 else "lowest"
            return Verdict.LANDED, f"Landed: {setting:.6g} is the {which} safe setting."
        return Verdict.LANDED, f"The limits still hold at {setting:.6g}, the end of the range."

    def _spans(self) -> tuple[Floats, Floats]:
        """Sample the depths from which and up to which each limit, and the wall, is met."""
        samples = [self._sample(gauge, 2 * index + 1) for index, gauge in enumerate(self.gauges)]
        samples.append((self._walls(), np.full(SIZE, self.far == self._sought)))
        roots, worsens = (np.array(column) for column in zip(*samples, strict=True))
        depths = self._mirror(roots)
        return np.where(worsens, -np.inf, depths), np.where(worsens, depths, np.inf)

    def _sample(self, gauge: Gauge, stride: int) -> tuple[Floats, Floats]:
        """Draw roots of equal weight, in an order of the gauge's own so that they pair freely."""
        draws = (np.arange(SIZE) * stride * 75 % SIZE + 0.5) / SIZE
        picks = gauge.weights.cumsum().searchsorted(draws)
        worsens = gauge.rises[picks] == (gauge.aim.safe_side * self._sought < 0)
        return gauge.curves.roots[picks], worsens

    def _safe_setting(self, start: Floats, end: Floats) -> tuple[float, float]:
        """Return the deepest setting that is safe enough, or else the safest."""
        reached = self._mirror(self.highest if self._sought > 0 else self.lowest)
        depths = np.clip(np.sort(end) - 1e-12, 0, reached)
        if self.knob.integer:
            depths = np.array([self._depth(self._allowed(depth)) for depth in np.unique(depths)])
        possible = start <= end
        begun = np.sort(start[possible]).searchsorted(depths, side="right")
        chances = short_of_certain((begun - np.sort(end[possible]).searchsorted(depths)) / SIZE)
        chances = np.maximum(chances**_PRUDENCE, chances - 0.1)
        best = np.flatnonzero(chances >= min(self.confidence, chances.max()))[-1]
        return self._allowed(depths[best]), float(chances[best])

    def _vagueness(self, setting: float, end: Floats) -> float:
        """Return how far the best setting may lie from `setting`, in units of the precision."""
        deepest = self._allowed(float(np.quantile(np.clip(end, 0, 1), self.confidence)))
        span = self.knob.high - self.knob.low
        floor = _FINEST * span * self._precision if self.knob.low <= 0 else 0.0
        return abs(deepest - setting) / max(self._precision * abs(setting), floor)

    def _allowed(self, depth: float) -> float:
        """Return the setting at a depth, rounded to the safe side."""
        setting = self.setting_at(float(self._mirror(depth)))
        if self.knob.integer:
            slack = 1e-9 * math.sqrt(max(abs(setting), 1))
            return self._sought * math.floor(self._sought * setting + slack)
        return setting

    def _depth(self, setting: float) -> float:
        return float(self._mirror(self.knob.position(setting)))

    def _mirror(self, positions: Floats | float) -> Floats:
        """Turn positions into depths, or back."""
        return np.asarray(positions if self._sought > 0 else 1 - positions)

    def _name(self, index: int) -> str:
        if index == len(self.aims):
            return TOO_FAR
        aim = self.aims[index]
        return str(Limit(aim.metric, aim.safe_side < 0, aim.level))
