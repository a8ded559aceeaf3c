"""The typical outcome at each setting: the shape of the curve, and its terms."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import accumulate, product

import numpy as np

from dialin.errors import InputError, LimitError
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.scales import Scale
from dialin.planning.from_log.bend import Bend, find_bend
from dialin.planning.from_log.log import MAX_TERMS, Log
from dialin.planning.from_log.regression import group_means, moments, pooled, regress

_BEND_COST = 5  # The line's slope, the bend's size, centre and width, and the search for them.
_SAMPLE_ROWS, _SAMPLE_GROUPS = 1000, 50  # Enough to place a bend.


@dataclass(frozen=True)
class Shape:
    """The outcome on its scale is a polynomial of the setting on its own, any bend and controls."""

    outcome: Scale
    setting: Scale
    degree: int
    bend: Bend | None = None


@dataclass(frozen=True)
class Terms:
    """The regression's columns, each centred within its group and of unit size."""

    log: Log
    shape: Shape
    origins: Floats
    centres: Floats
    sizes: Floats

    def at(self, groups: Ints, settings: Floats, controls: list[Floats]) -> Floats:
        scaled = self.shape.setting.forward(settings)
        raw = _raw_terms(self.log, self.shape, scaled, self.origins[groups], controls)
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
    best = min(criteria, key=criteria.__getitem__)
    rows = np.flatnonzero(known & (log.groups < _SAMPLE_GROUPS))
    sample = log.take(rows[np.linspace(0, len(rows) - 1, min(len(rows), _SAMPLE_ROWS), dtype=int)])
    if len(np.unique(sample.settings)) <= _BEND_COST + 1 or best.degree == 1:
        return best
    return min([best, *_bent_shapes(log, sample)], key=partial(_criterion, sample))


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
    """Yield each polynomial's BIC."""
    outcomes, settings = _scales(log)
    highest = max(1, min(3, len(np.unique(log.settings)) - 2))
    terms = {each: _build_terms(log, known, Shape(Scale(), each, highest))[1] for each in settings}
    for outcome in outcomes:
        centred, judge = _judging(log, known, outcome)
        for setting, columns in terms.items():
            gram, products = moments(known, columns, centred)
            for degree in range(1, highest + 1):
                used, weights = np.r_[: degree + 1, highest + 1 : len(gram)], np.zeros(len(gram))
                weights[used] = np.linalg.solve(gram[np.ix_(used, used)], products[used])
                yield Shape(outcome, setting, degree), judge(columns @ weights, degree)


def _criterion(log: Log, shape: Shape) -> float:
    known = np.ones(len(log.times), bool)
    columns, (centred, judge) = (
        _build_terms(log, known, shape)[1],
        _judging(log, known, shape.outcome),
    )
    return judge(
        columns @ pooled(known, columns, centred), _BEND_COST if shape.bend else shape.degree
    )


def _judging(
    log: Log, known: Bools, outcome: Scale
) -> tuple[Floats, Callable[[Floats, int], float]]:
    """Return the centred outcomes, and a fit's BIC in their own units. A time counts as one row."""
    scaled, rows = outcome.forward(log.outcomes), np.count_nonzero(known)
    count = max(len(np.unique(log.times[known])), min(int(rows), 50))
    centred = scaled - log.each_row(group_means(log, known, scaled))
    stretch, exact = 2 * outcome.log * scaled[known].mean(), 1e-20 * np.mean(scaled**2)

    def judge(fitted: Floats, terms: int) -> float:
        misses = (centred - fitted) * known
        misfit = np.log(misses @ misses / rows + exact) + stretch
        return float(count * misfit + terms * np.log(count))

    return centred, judge


def _bent_shapes(log: Log, sample: Log) -> Iterator[Shape]:
    for outcome, setting in product(*_scales(log)):
        line = Shape(outcome, setting, 1)
        others = _build_terms(sample, np.ones(len(sample.times), bool), line)[1]
        scaled = setting.forward(sample.settings), outcome.forward(sample.outcomes)
        yield replace(line, bend=find_bend(sample, *scaled, others))


def _raw_terms(
    log: Log, shape: Shape, scaled: Floats, origins: Floats, controls: list[Floats]
) -> Floats:
    """Return a row for each term: whole rows are what NumPy passes over quickly."""
    powers = accumulate(
        [scaled - origins] * shape.degree, np.multiply, initial=np.ones_like(scaled)
    )
    others = (each.terms(values).T for each, values in zip(log.controls, controls, strict=True))
    return np.vstack([*powers, *(shape.bend.terms(scaled) if shape.bend else ()), *others])


def _build_terms(log: Log, known: Bools, shape: Shape) -> tuple[Terms, Floats]:
    scaled = shape.setting.forward(log.settings)
    origins = group_means(log, known, scaled)
    controls = [control.values for control in log.controls]
    terms = _raw_terms(log, shape, scaled, log.each_row(origins), controls)
    if not shape.bend and len(terms) - shape.degree - 1 > MAX_TERMS:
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
