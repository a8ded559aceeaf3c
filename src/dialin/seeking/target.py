"""The goal of landing within a tolerance of a target."""

import math
from statistics import NormalDist

import numpy as np

from dialin.ground.arrays import Bools, Floats
from dialin.ground.knob import Knob
from dialin.seeking.gauge import Aim
from dialin.seeking.goals import NOT_MONOTONE, Goal, short_of_certain
from dialin.seeking.leaps import leap_evidence
from dialin.seeking.outcomes import as_number
from dialin.seeking.result import Result, Verdict, ask_for_more, tries_to_narrow
from dialin.seeking.sampler import quantile
from dialin.seeking.scales import NumberScale

_FEWEST_TRIES = 3
_NARROW = 1e-4
_LEAP_HINTED, _LEAP_SHOWN = 2.0, 10.0
"""The evidence for a leap that puts off a landing, and that noise alone all but never gives."""
_CALIBRATION = (
    (0, 0.4, 0.65, 0.75, 0.81, 0.86, 0.93, 0.96, 0.995, 1),
    (0, 0.42, 0.75, 0.845, 0.89, 0.905, 0.925, 0.95, 0.99, 1),
)
"""Posterior chance against hit rate in simulation: too modest in the middle, bold at the top."""


class TargetGoal(Goal):
    """`roams` allows tries far from the likeliest answer, to check that it is out of reach."""

    def __init__(
        self, knob: Knob, aim: Aim, confidence: float, far: int, seed: int, roams: bool
    ) -> None:
        super().__init__(knob, [aim], confidence, far, seed)
        self._roams = roams

    def second_look(self) -> float | None:
        """An outlier or a turn may have pointed to the wrong end: try the widest gap."""
        if not self._roams or self._walled or not self._seems_beyond(self.crossings()[1]):
            return None
        if not self._ends_agree():
            return float(self.positions.count(1) < self.positions.count(0))
        tried = np.unique(self.positions)
        widest = np.diff(tried).argmax()
        return float(tried[widest : widest + 2].mean())

    def crossings(self) -> tuple[Floats, Floats]:
        """Keep to the likelier direction: between two rival roots lies nothing worth a try."""
        gauge = self.gauges[0]
        rising = gauge.weights * gauge.rises
        return self._reachable_roots(), rising if rising.sum() > 0.4 else gauge.weights - rising

    def conclude(self) -> Result:
        setting, confidence = self._best_setting()
        leap = self._leap_evidence(setting)
        confidence *= math.exp(-min(max(leap - _LEAP_SHOWN, 0) / 2, 6))
        interval = self._interval(self.gauges[0].curves.roots, self.gauges[0].weights)
        verdict, message = self._judge(setting, confidence, leap)
        more = None
        if verdict is Verdict.NEEDS_MORE:
            chances = np.interp([self.confidence, confidence], *_CALIBRATION[::-1])
            wanted, have = (NormalDist().inv_cdf((1 + chance) / 2) for chance in chances)
            more = tries_to_narrow(wanted / have, self.gauges[0].worth(self.knob.position(setting)))
            message = ask_for_more(more)
        return Result(setting, interval, confidence, verdict, message, more)

    def _judge(self, setting: float, confidence: float, leap: float) -> tuple[Verdict, str]:
        if len(self.positions) < _FEWEST_TRIES:
            return Verdict.NEEDS_MORE, ""
        if confidence >= self.confidence and leap < _LEAP_HINTED:
            return Verdict.LANDED, f"Landed: {setting:.6g} is within tolerance of the target."
        if self._turns_back():
            return Verdict.NOT_MONOTONE, NOT_MONOTONE
        if self._seems_beyond(self.gauges[0].weights) and (
            not self._roams or self._walled or self._ends_agree()
        ):
            walled = self._reachable_roots() != self.gauges[0].curves.roots
            blocked = self.gauges[0].weights @ walled > 0.5
            where = "before tries go too far" if blocked else "in this range"
            return Verdict.OUT_OF_REACH, f"The target is out of reach {where}."
        if self._skips_band(setting) if self.knob.integer else self._leaps(confidence, leap):
            return Verdict.JUMPS, f"The response jumps over the band near {setting:.6g}."
        return Verdict.NEEDS_MORE, ""

    def _seems_beyond(self, weights: Floats) -> bool:
        """Whether the band lies past the wall or an end, judged from two tries there."""
        if self._tried_near(min(max(quantile(*self.crossings(), 0.5), 0.0), 1.0)) < 2:
            return False
        missed = ~self._in_band(np.array([0.0, 1.0])).any(axis=0)
        return bool(weights @ (~self._crosses(0, 1) & missed) >= self.confidence * weights.sum())

    def _crosses(self, low: float, high: float) -> Bools:
        roots = self.gauges[0].curves.roots
        reachable: Bools = self._reachable_roots() == roots
        return reachable & (roots >= low) & (roots <= high)

    def _ends_agree(self) -> bool:
        """Whether both ends are tried, and the target does not lie between their readings."""
        gauge = self.gauges[0]
        places = np.array(gauge.positions)
        errors = np.array([as_number(reading) for reading in gauge.readings]) - gauge.aim.level
        low, high = (errors[places == end] for end in (0, 1))
        return bool(low.size and high.size and low.mean() * high.mean() > 0)

    def _reachable_roots(self) -> Floats:
        roots = self.gauges[0].curves.roots
        if not self._walled:
            return roots
        return self.far * np.minimum(self.far * roots, self.far * self._walls())

    def _in_band(self, positions: Floats) -> Bools:
        gauge = self.gauges[0]
        close = np.abs(gauge.outcomes(positions) - gauge.aim.level) <= (gauge.aim.tolerance or 0)
        return close & (self.far * positions[:, None] < self.far * self._walls())

    def _best_setting(self) -> tuple[float, float]:
        crossings, weights = self.crossings()
        low, high = (min(max(quantile(crossings, weights, q), 0.0), 1.0) for q in (0.02, 0.98))
        reach = (high - low) * np.linspace(0, 1, 33)
        settings = [self.knob.nearest(self.setting_at(low + step)) for step in reach]
        positions = np.array([self.knob.position(setting) for setting in settings])
        chances = self._in_band(positions) @ self.gauges[0].weights
        chances = np.interp(short_of_certain(chances), *_CALIBRATION)
        # The middle of the near-best settings is steadier than the best of a noisy sample.
        good = np.flatnonzero(chances >= chances.max() - 0.15 * min(1 - chances.max(), 0.2) - 1e-9)
        best = good[len(good) // 2]
        if self._walled and chances[best] < 0.05 and (worked := self.gauges[0].positions):
            # With no hope of the band, give the nearest setting that is known to work.
            furthest = max(worked) if self.far > 0 else min(worked)
            return self.knob.nearest(self.setting_at(furthest)), float(chances[best])
        return settings[best], float(chances[best])

    def _skips_band(self, setting: float) -> bool:
        """Whether the band falls between two neighbouring whole settings."""
        sides = [self.knob.nearest(setting + step) for step in (-1, 0, 1)]
        positions = np.array([self.knob.position(side) for side in sides])
        skips = self._crosses(positions[0], positions[-1]) & ~self._in_band(positions).any(axis=0)
        return bool(self.gauges[0].weights @ skips >= self.confidence)

    def _leaps(self, confidence: float, leap: float) -> bool:
        """Whether the crossing is pinned down, yet the readings beside it stay out of the band."""
        low, high = (quantile(*self.crossings(), share) for share in (0.02, 0.98))
        if confidence > 0.3 or not 0 < low <= high < 1 or not self._crosses(low, high).any():
            return False
        counted = not isinstance(self.gauges[0].scale, NumberScale)
        return high - low < _NARROW * min(1, 100 * high) and (counted or leap > _LEAP_HINTED)

    def _leap_evidence(self, setting: float) -> float:
        if not isinstance(self.gauges[0].scale, NumberScale):
            return 0.0
        return leap_evidence(self.gauges[0], self.knob.position(setting))
