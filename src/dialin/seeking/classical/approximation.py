"""Stochastic approximation: step against the error, by less each time."""

import math
from statistics import NormalDist
from typing import Unpack

import numpy as np
from scipy.special import expit, logit

from dialin.contract import Plain, pack, unpack_into
from dialin.seeking.classical.base import Problem, RootFinder
from dialin.validate import between, fraction, positive, whole

_NORMAL = NormalDist()
_CELLS = 1024


class _Stepper(RootFinder):
    """Holds an iterate, which may lie between the settings of an integer knob."""

    _position = 0.5

    def _next(self) -> float:
        return self._position

    def _step(self, measured_at: float, step: float) -> None:
        # Restarting from a rounded iterate would stall once steps fall below half a unit.
        as_asked = self._setting(measured_at) == self._setting(self._position)
        origin = self._position if as_asked else measured_at
        self._position = min(max(origin - self._sign * step, 0.0), 1.0)


class RobbinsMonro(_Stepper):
    """Robbins and Monro (1951), with the averaging of Ruppert (1988) and Polyak (1990).

    x <- x - gain * (y - target) / n^decay, with x a share of the range, so the best `gain` is near
    1 / (the response's change across the range). The estimate is the mean of the iterates, the
    n-th weighted by n so that the start fades quickly.
    """

    kind = "robbins_monro"

    def __init__(self, *, gain: float = 1.0, decay: float = 2 / 3, **problem: Unpack[Problem]):
        super().__init__(**problem)
        self._gain = positive("gain", gain)
        self._decay = between("decay", decay, 0.5, 1)
        self._tries = 0
        self._mean = self._position

    def settings(self) -> Plain:
        return super().settings() | {"gain": self._gain, "decay": self._decay}

    def _root(self) -> float:
        return self._mean

    def _learn(self, position: float, outcome: float) -> None:
        self._tries += 1
        self._step(position, self._gain * (outcome - self._target) / self._tries**self._decay)
        self._mean += 2 * (self._position - self._mean) / (self._tries + 1)

    def _dump(self) -> Plain:
        return {"tries": self._tries, "position": self._position, "mean": self._mean}

    def _load(self, learnt: Plain) -> None:
        self._tries = whole("tries", learnt["tries"])
        self._position = between("position", learnt["position"], 0, 1)
        self._mean = between("mean", learnt["mean"], 0, 1)


class RobbinsMonroJoseph(_Stepper):
    """Joseph's (2004) version for pass/fail outcomes, where `target` is a chance of passing.

    The chance is taken to be Phi(z + (x - root) / width), with z = Phi^-1(target) and `width` a
    share of the range. With v the variance of (x - root) / width and t = z / sqrt(1 + v):

        b = Phi(t),  c = v phi(t) / sqrt(1 + v)
        x <- x - width * c (y - b) / (b (1 - b)),  v <- v - c^2 / (b (1 - b))
    """

    kind = "robbins_monro_joseph"

    def __init__(self, *, width: float = 0.1, **problem: Unpack[Problem]):
        super().__init__(**problem)
        self._quantile = _NORMAL.inv_cdf(fraction("target", self._target))
        self._width = between("width", width, 1e-9, 1e3)
        self._variance = 1 / (12 * self._width**2)  # That of a root anywhere in the range.

    def settings(self) -> Plain:
        return super().settings() | {"width": self._width}

    def _root(self) -> float:
        return self._position

    def _learn(self, position: float, outcome: float) -> None:
        between("outcome", outcome, 0, 1)
        spread = math.sqrt(1 + self._variance)
        expected = _NORMAL.cdf(self._quantile / spread)
        covariance = self._variance * _NORMAL.pdf(self._quantile / spread) / spread
        gain = covariance / max(expected * (1 - expected), math.ulp(1))
        self._step(position, self._width * gain * (outcome - expected))
        self._variance -= gain * covariance

    def _dump(self) -> Plain:
        return {"position": self._position, "variance": self._variance}

    def _load(self, learnt: Plain) -> None:
        self._position = between("position", learnt["position"], 0, 1)
        self._variance = positive("variance", learnt["variance"])


class WuLogit(_Stepper):
    """Wu's (1985) logit estimate for pass/fail outcomes, where `target` is a chance of passing.

    Fit a logistic curve to all outcomes by maximum likelihood, and try where it meets the target.
    That move is written as a Robbins-Monro step, x <- x - d (y - target) / n, and d is kept from 0
    to `max_gain`. Until passes and failures overlap there is no fit, and d is half of `max_gain`.
    """

    kind = "wu_logit"

    def __init__(self, *, max_gain: float = 2.0, **problem: Unpack[Problem]):
        super().__init__(**problem)
        self._log_odds = logit(fraction("target", self._target))
        self._max_gain = positive("max_gain", max_gain)
        self._counts = np.zeros((2, _CELLS + 1))  # Failures and passes, by position.

    def settings(self) -> Plain:
        return super().settings() | {"max_gain": self._max_gain}

    def _root(self) -> float:
        root = self._fitted_root()
        return self._position if root is None else min(max(root, 0.0), 1.0)

    def _learn(self, position: float, outcome: float) -> None:
        between("outcome", outcome, 0, 1)
        self._counts[:, round(position * _CELLS)] += 1 - outcome, outcome
        root, error = self._fitted_root(), (outcome - self._target) / self._counts.sum()
        gain = self._max_gain / 2
        if root is not None and error:
            gain = min(max(self._sign * (position - root) / error, 0), self._max_gain)
        self._step(position, float(gain * error))

    def _fitted_root(self) -> float | None:
        """Return where the fit meets the target, if a fit exists and runs the right way."""
        failed, passed = (np.flatnonzero(counts) for counts in self._counts)
        if not (len(failed) and len(passed) and failed[0] < passed[-1] and passed[0] < failed[-1]):
            return None
        cells = np.union1d(failed, passed)
        passes, trials = self._counts[1, cells], self._counts[:, cells].sum(axis=0)
        design, line = np.stack([np.ones(len(cells)), cells / _CELLS]), np.zeros(2)
        for _ in range(50):  # Newton's method.
            chances = expit(line @ design)
            curvature = design * (trials * chances * (1 - chances)) @ design.T
            step = np.linalg.lstsq(curvature, design @ (passes - trials * chances))[0]
            line += step
            if abs(step).max() < 1e-6:
                break
        return float((self._log_odds - line[0]) / line[1]) if self._sign * line[1] > 0 else None

    def _dump(self) -> Plain:
        return {"position": self._position, "counts": pack(self._counts)}

    def _load(self, learnt: Plain) -> None:
        self._position = between("position", learnt["position"], 0, 1)
        unpack_into(self._counts, learnt["counts"])
