"""The typical outcome at each setting: the shape of the curve, and its terms."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from dialin.errors import InputError, LimitError
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.scales import Scale
from dialin.planning.from_log.log import MAX_TERMS, Log
from dialin.planning.from_log.regression import group_means, moments, pooled, regress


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
        return np.asarray((raw.T - self.centres[groups]) / self.sizes)


@dataclass(frozen=True)
class Curve:
    """Each group's coefficients, the first being its mean, and their covariance."""

    terms: Terms
    coefficients: Floats
    covariances: Floats

    def mean(self, groups: Ints, terms: Floats) -> Floats:
        return np.asarray(sum(map(np.multiply, terms.T, self.coefficients.T[:, groups])))

    def variance(self, groups: Ints, terms: Floats) -> Floats:
        """Return the variance of `mean` that comes of not knowing the coefficients."""
        rows = range(terms.shape[1])
        parts = (terms[:, i] * np.vecdot(terms, self.covariances[groups, i]) for i in rows)
        return np.asarray(sum(parts))


def best_shape(log: Log, known: Bools) -> Shape:
    criteria = dict(_criteria(log, known))
    return min(criteria, key=criteria.__getitem__)


def fit_curve(log: Log, known: Bools, shape: Shape) -> tuple[Curve, Floats]:
    """Fit the known rows. Return the curve, and the terms of every row of the log."""
    terms, columns = _build_terms(log, known, shape)
    return Curve(terms, *regress(log, known, columns, shape.outcome.forward(log.outcomes))), columns


def _scales(log: Log) -> tuple[list[Scale], list[Scale]]:
    """Return the scales that the outcomes allow, and those that the settings do."""
    outcomes, settings = [Scale()], [Scale()]
    if log.outcomes.min() >= 0:
        # A week that sold nothing counts as half of the smallest sale.
        half = float(log.outcomes[log.outcomes > 0].min()) / 2
        outcomes.append(Scale(True, 0.0 if log.outcomes.min() > 0 else half))
    if log.settings.min() > 0:
        settings.append(Scale(True))
    return outcomes, settings


def _criteria(log: Log, known: Bools) -> Iterator[tuple[Shape, float]]:
    """Yield each shape's BIC in the outcome's own units. Rows of one time count as one."""
    (outcomes, settings), rows = _scales(log), np.count_nonzero(known)
    highest = max(1, min(3, len(np.unique(log.settings)) - 2))
    count = max(len(np.unique(log.times[known])), min(int(rows), 50))
    terms = {each: _build_terms(log, known, Shape(Scale(), each, highest))[1] for each in settings}
    for outcome in outcomes:
        scaled = outcome.forward(log.outcomes)
        centred = scaled - log.each_row(group_means(log, known, scaled))
        stretch, exact = 2 * outcome.log * scaled[known].mean(), 1e-20 * np.mean(scaled**2)
        for setting, columns in terms.items():
            gram, products = moments(known, columns, centred)
            for degree in range(1, highest + 1):
                used, weights = np.r_[: degree + 1, highest + 1 : len(gram)], np.zeros(len(gram))
                weights[used] = np.linalg.solve(gram[np.ix_(used, used)], products[used])
                misses = (centred - columns @ weights) * known
                misfit = np.log(misses @ misses / rows + exact) + stretch
                yield Shape(outcome, setting, degree), count * misfit + degree * np.log(count)


def _raw_terms(log: Log, shape: Shape, offsets: Floats, controls: list[Floats]) -> Floats:
    """Return a row for each term: whole rows are what NumPy passes over quickly."""
    powers = accumulate([offsets] * shape.degree, np.multiply, initial=np.ones_like(offsets))
    others = (each.terms(values).T for each, values in zip(log.controls, controls, strict=True))
    return np.vstack([*powers, *others])


def _build_terms(log: Log, known: Bools, shape: Shape) -> tuple[Terms, Floats]:
    scaled = shape.setting.forward(log.settings)
    origins = group_means(log, known, scaled)
    controls = [control.values for control in log.controls]
    terms = _raw_terms(log, shape, scaled - log.each_row(origins), controls)
    if len(terms) - shape.degree - 1 > MAX_TERMS:
        raise LimitError(f"the controls and their labels must number at most {MAX_TERMS}")
    centres, sizes = np.zeros((len(terms), len(origins))), np.ones(len(terms))
    for index, term in enumerate(terms[1:], 1):
        largest, centres[index] = max(term.max(), -term.min()), group_means(log, known, term)
        term -= log.each_row(centres[index])
        size = np.sqrt(term @ term / len(term))
        sizes[index] = size if size > 1e-8 * largest else np.inf  # A constant term drops out.
        term /= sizes[index]
    return Terms(log, shape, origins, centres.T, sizes), terms.T


def require_variation(log: Log, known: Bools) -> None:
    """Refuse a log in which the setting's effect cannot be told from anything else's."""
    columns = _build_terms(log, known, Shape(Scale(), Scale(), 1))[1]
    setting, controls = columns[:, 1], columns[:, 2:]
    if np.mean((setting - controls @ pooled(known, controls, setting)) ** 2) < 1e-6:
        raise InputError(
            f"{log.columns['setting']!r} never changes apart from the group and the controls, "
            "so the log cannot show its effect"
        )
