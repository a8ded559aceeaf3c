"""The typical outcome at each setting: the shape of the curve, and its terms."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from dialin.errors import InputError, LimitError
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.scales import Scale
from dialin.planning.from_log.log import MAX_TERMS, Log
from dialin.planning.from_log.regression import group_means, pooled, regress


@dataclass(frozen=True)
class Shape:
    """The outcome on its scale is a polynomial of the setting on its own, plus the controls."""

    outcome: Scale
    setting: Scale
    degree: int


@dataclass(frozen=True)
class Terms:
    """The regression's columns, each centred within its group and of unit size."""

    log: Log
    shape: Shape
    origins: Floats
    centres: Floats
    sizes: Floats

    def at(self, groups: Ints, settings: Floats, controls: list[Floats]) -> Floats:
        offsets = self.shape.setting.forward(settings) - self.origins[groups]
        raw = _raw_terms(self.log, self.shape, offsets, controls)
        return np.asarray((raw - self.centres[groups]) / self.sizes)


@dataclass(frozen=True)
class Curve:
    """Each group's coefficients, the first being its mean, and their covariance."""

    terms: Terms
    coefficients: Floats
    covariances: Floats

    def mean(self, groups: Ints, terms: Floats) -> Floats:
        return np.asarray((terms * self.coefficients[groups]).sum(axis=1))

    def variance(self, groups: Ints, terms: Floats) -> Floats:
        """Return the variance of `mean` that comes of not knowing the coefficients."""
        rows = range(terms.shape[1])
        parts = (terms[:, i] * (terms * self.covariances[groups, i]).sum(axis=1) for i in rows)
        return np.asarray(sum(parts))


def best_shape(log: Log, known: Bools) -> Shape:
    return min(_shapes(log), key=lambda shape: _criterion(log, known, shape))


def fit_curve(log: Log, known: Bools, shape: Shape) -> tuple[Curve, Floats]:
    """Fit the known rows. Return the curve, and the terms of every row of the log."""
    terms, columns = _build_terms(log, known, shape)
    return Curve(terms, *regress(log, known, columns, shape.outcome.forward(log.outcomes))), columns


def _shapes(log: Log) -> list[Shape]:
    outcomes, settings = [Scale()], [Scale()]
    if log.outcomes.min() >= 0:
        # A week that sold nothing counts as half of the smallest sale.
        half = float(log.outcomes[log.outcomes > 0].min()) / 2
        outcomes.append(Scale(True, 0.0 if log.outcomes.min() > 0 else half))
    if log.settings.min() > 0:
        settings.append(Scale(True, 0.0))
    degrees = range(1, max(2, min(4, len(np.unique(log.settings)) - 1)))
    return [Shape(*parts) for parts in product(outcomes, settings, degrees)]


def _criterion(log: Log, known: Bools, shape: Shape) -> float:
    """Return BIC in the outcome's own units. Rows of the same time count as one observation."""
    scaled = shape.outcome.forward(log.outcomes)
    centred = (scaled - group_means(log, known, scaled)[log.groups])[known]
    columns = _build_terms(log, known, shape)[1][known]
    misfit = np.mean((centred - columns @ pooled(columns, centred)) ** 2)
    stretch = 2 * scaled[known].mean() if shape.outcome.log else 0
    moments = max(len(np.unique(log.times[known])), min(len(centred), 50))
    exact = 1e-20 * np.mean(scaled**2)
    return float(moments * (np.log(misfit + exact) + stretch) + shape.degree * np.log(moments))


def _raw_terms(log: Log, shape: Shape, offsets: Floats, controls: list[Floats]) -> Floats:
    others = (control.terms(values) for control, values in zip(log.controls, controls, strict=True))
    return np.hstack([np.vander(offsets, shape.degree + 1, increasing=True), *others])


def _build_terms(log: Log, known: Bools, shape: Shape) -> tuple[Terms, Floats]:
    scaled = shape.setting.forward(log.settings)
    origins = group_means(log, known, scaled)
    controls = [control.values for control in log.controls]
    raw = _raw_terms(log, shape, scaled - origins[log.groups], controls)
    if raw.shape[1] - shape.degree - 1 > MAX_TERMS:
        raise LimitError(f"the controls and their labels must number at most {MAX_TERMS}")
    centres = np.column_stack([group_means(log, known, column) for column in raw.T])
    centres[:, 0] = 0
    centred = raw - centres[log.groups]
    sizes = np.sqrt(np.mean(centred**2, axis=0))
    sizes[sizes <= 1e-8 * np.abs(raw).max(axis=0)] = np.inf  # A term that never varies drops out.
    return Terms(log, shape, origins, centres, sizes), centred / sizes


def require_variation(log: Log, known: Bools) -> None:
    """Refuse a log in which the setting's effect cannot be told from anything else's."""
    columns = _build_terms(log, known, Shape(Scale(), Scale(), 1))[1]
    setting, controls = columns[:, 1], columns[:, 2:]
    if np.mean((setting - controls @ pooled(controls, setting)) ** 2) < 1e-6:
        raise InputError(
            f"{log.columns['setting']!r} never changes apart from the group and the controls, "
            "so the log cannot show its effect"
        )
