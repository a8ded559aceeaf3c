"""How readings scatter about a curve: one model for numbers, and one for passes and failures.

In both, the curve is the average over all runs, slow ones included. A stall or a wild reading
is as likely in one world as in another, so it is no part of any average.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from dialin.ground.arrays import Bools, Floats, Ints
from dialin.seeking import curves
from dialin.seeking.axis import Axis
from dialin.seeking.curves import FARTHEST, Curves, Family
from dialin.seeking.evidence import Readings
from dialin.seeking.prior import Law, Prior, threshold

_SLOW_RUNS = tuple(curves.PARAMETERS + row for row in (2, 5, 6, 7))
_NOISE = (curves.PARAMETERS + 3, curves.PARAMETERS + 4, *_SLOW_RUNS)
_ONSET = (*curves.STEEPNESS, curves.PARAMETERS, curves.PARAMETERS + 1)
_ROWS_AT_ONCE = 32
"""Keeps the arrays of one pass in the processor's cache."""
_LOGISTIC = 1.7
"""The logistic law with this steepness is within 0.01 of the standard normal."""
_VISIBLE = 0.05
"""On a log scale, the share of the level below which a reading may show as 0."""
_OFFSETS = np.array([-1.4, 0, 1.4, 0], np.float32)
_BINS = np.array([0.08, 0.27, 0.5, 0.73, 0.92])

Bounds = tuple[float, float]


class Worlds(NamedTuple):
    """One column for each world."""

    curves: Curves
    curved: Bools
    """Whether the curve is that of the logarithm, or of the log-odds."""
    noise: Floats
    misfit: Floats
    slow_share: Floats
    slow_size: Floats
    slow_spread: Floats
    averaging: Floats
    shift: Floats
    """How far an ordinary run lies from the curve, for all runs to average to it."""

    def take(self, columns: Ints) -> "Worlds":
        parts: list[Any] = [part[columns] for part in self[1:]]
        return Worlds(self.curves.take(columns), *parts)


class Densities(NamedTuple):
    """Of each reading (down) in each world (across), by the kind of run that gave it."""

    ordinary: Floats
    slow: Floats | float
    stray: Floats
    """A stall or a wild value."""

    @property
    def total(self) -> Floats:
        return self.ordinary + self.slow + self.stray


@dataclass(frozen=True)
class CurveModel(ABC):
    """A row of evidence is the curve's four features, 1 / effort, and then the reading."""

    axis: Axis
    prior: Prior
    rising: float
    limit: bool
    least_effort: float

    parameters = curves.PARAMETERS + 9

    @abstractmethod
    def rows(self, readings: Readings) -> Floats: ...

    @abstractmethod
    def means(self, worlds: Worlds, places: Floats) -> Floats:
        """Return the average outcome at full effort, at each place (down) in each world."""

    @abstractmethod
    def forecast(self, worlds: Worlds, places: Floats, efforts: Floats, trials: float) -> Floats:
        """Return the chance of each of a few ranges of outcome, by try, range and world."""

    @abstractmethod
    def densities(self, worlds: Worlds, rows: Floats, held: Bounds | None = None) -> Densities:
        """With `held`, each world's average outcome is first clipped to those bounds."""

    @abstractmethod
    def worlds(self, normals: Floats) -> Worlds: ...

    @property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        """The parameters that the answer hangs on, though readings say little about them."""
        return (_SLOW_RUNS,) if self.limit else (curves.FEATURES, _NOISE)

    def deemphasis(self, worlds: Worlds) -> Floats:
        """Return the weights that undo the prior's emphases."""
        jumps = np.where(worlds.curves.jump_over(0), self.prior.jump_emphasis, 1.0)
        slow = np.where(worlds.slow_share > 0, self.prior.slow_emphasis, 1.0)
        return np.asarray(1 / (jumps * slow))

    def log_predictive(self, worlds: Worlds, rows: Floats) -> Floats:
        return self.log_likelihood(worlds, rows[-1:])[1]

    def log_likelihood(self, worlds: Worlds, rows: Floats) -> tuple[Floats, Floats]:
        total = np.zeros(len(worlds.noise))
        for first in range(0, len(rows), _ROWS_AT_ONCE):
            logs = np.log(self.densities(worlds, rows[first : first + _ROWS_AT_ONCE]).total)
            total += logs.sum(axis=0)
        return total - logs[-1], logs[-1].astype(float)

    @cached_property
    def family(self) -> Family:
        return Family(self.axis, self.prior, self.rising, self.limit)

    def _design(self, places: Floats, efforts: Floats) -> Floats:
        shortfalls = (1 / efforts - 1) / max(1 / self.least_effort - 1, 1e-9)
        return np.column_stack([self.family.features(places, shortfalls), 1 / efforts])

    def _scatter(self, normals: Floats) -> tuple[Bools, Floats]:
        """Return `Worlds.curved`, and in rows the fields after it but for the shift."""
        prior = self.prior
        curved, slow, noise, misfit, share, size, spread, averaging = normals[
            curves.PARAMETERS + 1 :
        ]
        fields: Any = np.empty((7, len(noise)), np.float32)
        fields[0], fields[1] = prior.noise(noise), prior.misfit(misfit)
        slow = math.sqrt(1 - prior.slow_if_noisy**2) * slow - prior.slow_if_noisy * noise
        fields[3], fields[4] = prior.slow_size(size), prior.slow_spread(spread)
        fields[2] = np.where(fields[3] < 0, prior.fast_share(share), prior.slow_share(share))
        fields[2] *= slow < threshold(prior.slow, prior.slow_emphasis)
        fields[5], fields[6] = prior.averaging(averaging), 0
        return curved < threshold(prior.curved), fields

    def _noise(self, worlds: Worlds, design: Floats) -> Floats:
        """Return the variance between runs."""
        if self.least_effort == 1:
            return worlds.noise**2
        return worlds.noise**2 * np.exp(np.log(design[:, 4:5], dtype=np.float32) * worlds.averaging)

    def _stalls(self, readings: Readings) -> Floats:
        return self.prior.stalls * np.square(3 / (readings.tries + 3))


@dataclass(frozen=True)
class NumberModel(CurveModel):
    """Normal noise on the outcome or on its logarithm. Outcome = level + unit * response."""

    level: float
    unit: float
    rest: float | None
    """The value that the outcome never passes, such as 0 for a time, if there is one."""
    clipped: bool
    """Whether it lies flat there, as a count of errors does."""
    gain: Law

    @cached_property
    def _ratio(self) -> float:
        """One unit as a share of the level's distance from rest."""
        return 0.0 if self.rest is None else self.unit / (self.level - self.rest)

    def worlds(self, normals: Floats) -> Worlds:
        curved, fields = self._scatter(normals)
        noise, _, share, size, spread, _, shift = fields
        gain, ratio = self.gain(normals[curves.PARAMETERS]), self._ratio
        curved &= bool(ratio)
        if self.limit:
            gain = np.where(curved & (gain > 1), np.sqrt(gain), gain)
            # On a steep response, noise is mostly the system's capacity varying by a percent or so.
            noise *= np.minimum(gain, np.maximum(gain / 5, 1))
            size *= np.minimum(gain, 1)
        spread *= np.minimum(abs(size), 1)
        shift -= share * size
        if self.clipped:
            # Invert mean = softness * log(1 + exp(latent / softness)), the mean of a clipped run.
            softness = np.maximum(abs(ratio) * noise / _LOGISTIC, 0.02)
            shift += softness * np.log(-np.expm1(-1 / softness)) / ratio
        if ratio:
            noise[:] = np.minimum(noise, np.where(curved, 1.5 / abs(ratio), np.inf))
            factor = np.exp(np.minimum(ratio * size + (ratio * spread) ** 2 / 2, 20), dtype=float)
            logged = -np.log(1 + share * (factor - 1)) / ratio - ratio / 2 * noise**2
            shift[:] = np.where(curved, logged, shift)
        shapes = self.family.curves(normals, gain, gain if self.limit else 1.0, -shift)
        return Worlds(shapes, curved, *fields)

    def rows(self, readings: Readings) -> Floats:
        values, trials, ratio = readings.values, readings.trials, self._ratio
        with np.errstate(over="ignore"):
            plain = ((values - self.level) / self.unit).clip(-FARTHEST, FARTHEST)
        resting = (values == self.rest) & self.clipped
        size = np.where(resting, _VISIBLE, np.maximum(1 + ratio * plain, 1e-9))
        logged = np.log(size) / ratio if ratio else plain
        rates = np.where(trials > 0, values, 0)
        sampling = rates * (1 - rates) / np.maximum(trials, 1) / self.unit / self.unit
        anywhere = np.where(resting, 1.0, 1 / (16 * (np.abs(plain) + 0.5)))
        stalled = self._stalls(readings) * (0.3 * anywhere + (plain > 0) / (4 * (abs(plain) + 1)))
        side_only = self.prior.side_only * ~resting / (5 * (np.abs(plain) + 0.25))
        columns = plain, logged, np.ones(len(size)), 1 / size, sampling, resting, side_only
        design = self._design(readings.places, readings.efforts)
        return np.column_stack([design, *columns, self.prior.wild * anywhere + stalled])

    def densities(self, worlds: Worlds, rows: Floats, held: Bounds | None = None) -> Densities:
        columns = rows[:, 5:].astype(np.float32)
        sampling, resting, side_only, stray = columns[:, 4:].T[:, :, None]
        # Each world takes the reading, and the Jacobian, of its own scale: plain or logarithmic.
        scales = np.array([~worlds.curved, worlds.curved], np.float32)
        reading, stretch = columns[:, :2] @ scales, columns[:, 2:4] @ scales
        curve = worlds.curves.at(rows[:, :4])
        if held:
            plain = np.sort((np.array(held) - self.level) / self.unit)[:, None]
            curve = curve.clip(*np.where(worlds.curved, self._logged(plain), plain))
        ordinary, noise = curve + worlds.shift, self._noise(worlds, rows)
        # Misfit goes by the reading, not the curve: else repeats would draw the root to themselves.
        variance = noise + np.square(worlds.misfit * reading)
        if sampling.any():
            variance += sampling * stretch * stretch
        error, flat, share = reading - ordinary, np.flatnonzero(resting), worlds.slow_share
        density = (1 - share) * self._run_density(error, variance, flat)
        variance += worlds.slow_spread**2
        slow = share * self._run_density(error - worlds.slow_size, variance, flat)
        stretch[flat] = 1
        distant = (
            np.sign(columns[:, :1]) * ordinary > 5 * np.sqrt(noise) + abs(worlds.slow_size) / 2
        )
        return Densities(density * stretch + distant * side_only, slow * stretch, stray)

    def _logged(self, plain: Floats) -> Floats:
        """Return responses on the scale of a curve that describes the logarithm."""
        ratio = self._ratio
        return np.log(np.maximum(1 + ratio * plain, 1e-9)) / ratio if ratio else plain

    def _run_density(self, error: Floats, variance: Floats, flat: Ints) -> Floats:
        """Return the normal density, or in the `flat` rows the chance of a run at rest."""
        deviation = np.sqrt(variance)
        error = error / deviation
        density: Floats = np.exp(-0.919 - 0.5 * np.minimum(error * error, 80)) / deviation
        if flat.size:
            density[flat] = _logistic(math.copysign(_LOGISTIC, self._ratio) * error[flat])
        return density

    def means(self, worlds: Worlds, places: Floats) -> Floats:
        curve, ratio = worlds.curves.at(self.family.features(places)).astype(float), self._ratio
        if ratio:
            grown = np.expm1(np.minimum(ratio * curve, 50)) / ratio
            curve = np.where(worlds.curved, grown, np.maximum(ratio * curve, -1) / ratio)
        return np.asarray(self.level + self.unit * curve)

    def forecast(self, worlds: Worlds, places: Floats, efforts: Floats, trials: float) -> Floats:
        design = self._design(places, efforts)
        curve = worlds.curves.at(design[:, :4])
        sampling = self.level * (1 - self.level) / (trials * self.unit**2) if trials else 0.0
        variance = self._noise(worlds, design) + np.square(worlds.misfit * curve) + sampling
        floor = -1 / self._ratio if self.clipped and self._ratio > 0 else -np.inf
        return _ranges(curve + worlds.shift, np.sqrt(variance), floor)


@dataclass(frozen=True)
class RateModel(CurveModel):
    """Binomial trials whose rate varies between runs, as in quasi-likelihood (Wedderburn, 1974).

    The rate follows the curve in log-odds, or straight until it reaches 0 or 1.
    """

    level: float
    flipped: bool
    """Whether the rate, the level and the two ends are those of failing, not of passing."""
    least: float = 0.0
    most: float = 1.0

    @property
    def groups(self) -> tuple[tuple[int, ...], ...]:
        """Where no failure is allowed, the answer hangs on how gently failures start."""
        return super().groups if self.level else (curves.FEATURES, _ONSET)

    def worlds(self, normals: Floats) -> Worlds:
        curved, fields = self._scatter(normals)
        shapes = self.family.curves(normals, self.prior.gain(normals[curves.PARAMETERS]), 1.0)
        return Worlds(shapes, curved & (self.least < self.level), *fields)

    def rows(self, readings: Readings) -> Floats:
        trials = np.maximum(readings.trials, 1)
        rate = 1 - readings.values if self.flipped else readings.values
        best = sum(part * np.log(np.maximum(part, 1e-300)) for part in (rate, 1 - rate))
        # A wild single trial passes at the level, so that it does not move the crossing.
        single = np.abs(1 - rate - max(self.level, 1e-3))
        batch = np.sqrt(1 + 6 * trials * rate * (1 - rate)) / (trials + 1)
        stalls = self._stalls(readings) * (rate > self.level) * (self.level > 0)
        stray = self.prior.wild * np.where(trials == 1, single, batch) + stalls * 2 * batch
        design = self._design(readings.places, readings.efforts)
        return np.column_stack([design, rate, trials, best, stray])

    def densities(self, worlds: Worlds, rows: Floats, held: Bounds | None = None) -> Densities:
        seen, trials, best, stray = rows[:, 5:].T[:, :, None]
        rates = self._rates(worlds, rows[:, :4])
        if held:
            rates = rates.clip(*(1 - np.array(held[::-1]) if self.flipped else held)).clip(0, 1)
        if trials.max() == 1:
            missed = (1 - seen).astype(np.float32)
            return Densities(np.abs(missed - rates), 0.0, stray.astype(np.float32))
        share, factor = worlds.slow_share, np.exp(worlds.slow_size)
        spread = 1 + (trials - 1) * self._variation(worlds, rows, rates, seen)
        ordinary, kinds = rates / (1 + share * (factor - 1)), []
        for weight, rate in ((1 - share, ordinary), (share, ordinary * factor)):
            inside = rate.clip(1e-7, 1 - 1e-7)
            fit = seen * np.log(inside) + (1 - seen) * np.log(1 - inside)
            density = np.exp((trials * (fit - best) / spread).clip(-40, 0), dtype="f")
            kinds.append(weight * density / np.sqrt(spread))
        return Densities(kinds[0], kinds[1], stray)

    def means(self, worlds: Worlds, places: Floats) -> Floats:
        rates = self._rates(worlds, self.family.features(places)).astype(float)
        return 1 - rates if self.flipped else rates

    def forecast(self, worlds: Worlds, places: Floats, efforts: Floats, trials: float) -> Floats:
        design = self._design(places, efforts)
        rates = self._rates(worlds, design[:, :4])
        if trials <= 1:
            rates += self.prior.wild * (self.level - rates)
            return np.stack([rates, 1 - rates], axis=1)
        spread = 1 + (trials - 1) * self._variation(worlds, design, rates, rates)
        deviation = np.sqrt((rates * (1 - rates) * spread + 0.1 / trials) / trials)
        return _ranges(rates, deviation, 0.5 / trials)

    def _rates(self, worlds: Worlds, features: Floats) -> Floats:
        curve, width = worlds.curves.at(features), self.most - self.least
        share = (self.level - self.least) / width
        rates = (share + curve / 2).clip(0, 1)
        if share:
            odds = _logistic(float(np.log(share / (1 - share))) + 2 * curve)
            rates += worlds.curved * (odds - rates)
        return np.asarray(self.least + width * rates)

    def _variation(self, worlds: Worlds, design: Floats, rates: Floats, seen: Floats) -> Floats:
        """Return the correlation between the trials of one run."""
        binomial = rates * (1 - rates) + 1e-6
        misfit = np.square(worlds.misfit * (seen - self.level))
        return np.minimum(4 * self._noise(worlds, design) * binomial + misfit / binomial, 0.2)


def _logistic(values: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-values.clip(-30, 30))))


def _ranges(means: Floats, deviations: Floats, floor: float) -> Floats:
    """Cut each try's outcomes into ranges. Those below `floor` cannot be told apart."""
    samples = means + deviations * np.resize(_OFFSETS, means.shape[1])
    cuts = np.maximum(np.sort(samples)[:, (_BINS * means.shape[1]).astype(int)], floor)
    below = _logistic((cuts[:, :, None] - means[:, None]) * (_LOGISTIC / deviations[:, None]))
    return np.concatenate([below[:, :1], below[:, 1:] - below[:, :-1], 1 - below[:, -1:]], axis=1)
