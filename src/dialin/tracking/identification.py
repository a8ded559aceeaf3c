"""Inference of the plant: a posterior over its form, delay, inertia and gain.

Under good control the outcome is the target plus noise, which a gain of zero explains as well as
the truth does. So only probes count: a coin, which knows nothing of the disturbance, decides
between two settings. The forecast errors are regressed on the coins' share of the settings.
"""

import itertools
import math
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from dialin.contract import Plain, pack, unpack_into
from dialin.cycles.short_term import BOUND, BREAK, ERROR, FORECAST, TAIL, VALUE, cross_products
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.scales import Scale
from dialin.tracking.decomposition import Decomposition
from dialin.tracking.plant import LAGS, PRIOR, WARM_UPS, Form, Plant, responses

# Student's t weights overstate the information by this factor.
_OVERSTATED = (TAIL + 3) / (TAIL + 1)
_STEEP_TAIL, _RELATED = 2.0, 3.0
_FEWEST_TO_SCALE, _SCALE_SUPPORT = 8, 3.0
_ASSUMED = 20.0  # The outcomes that a plant counts for, if it was not found by probes.
_FITTED = 3  # Outcomes spent on the disturbance's level and persistence.


@dataclass
class Moments:
    """What probes showed: for each form, the weighted products of [the probes' terms, error]."""

    products: Floats
    count: float = 0.0

    @classmethod
    def none(cls, forms: int, terms: int) -> "Moments":
        return cls(np.zeros((forms, terms + 1, terms + 1)))

    @classmethod
    def of(cls, columns: list[Floats], weights: Floats) -> "Moments":
        # Where most errors are nil, a few coincidences would seem to explain them all.
        squares = weights * columns[0][-1] ** 2
        telling = squares.sum() ** 2 / (squares @ squares + 1e-300)
        count = min(len(weights), _FITTED * telling**1.5)
        return cls(np.array([cross_products(c * weights, c) for c in columns]), float(count))

    def __add__(self, other: "Moments") -> "Moments":
        return Moments(self.products + other.products, self.count + other.count)

    def __mul__(self, share: float) -> "Moments":
        return Moments(self.products * share, self.count * share)

    def dump(self) -> Plain:
        return {"products": pack(self.products), "count": self.count}

    def load(self, state: Plain) -> None:
        unpack_into(self.products, state["products"])
        self.count = float(state["count"])


class Estimate(NamedTuple):
    plant: Plant
    doubt: float = math.inf
    """The root mean square error of the plant's impulse response, as a share of its size."""
    gain_error: float = math.inf
    effect: float = 0.0
    """The chance that the knob moves the outcome in the plant's direction."""
    probed: bool = True
    """Whether it rests on probes, and not on the moves made in an upset."""


class Candidates(NamedTuple):
    delays: Ints
    inertias: Floats
    warm_ups: Bools
    responses: Floats
    log_prior: Floats


@cache
def candidates(stated: int | None, terms: int) -> Candidates:
    """Return every pair of an inertia and a delay past the `stated` one, and any warm-ups."""
    delays = PRIOR.longest_delay + 1 if stated is None else 1
    sluggish = (1 - PRIOR.no_inertia) / (len(PRIOR.inertias) - 1)
    plants = [
        (delay, inertia, False, sluggish if inertia else PRIOR.no_inertia)
        for inertia, delay in itertools.product(PRIOR.inertias, range(delays))
    ]
    plants += [
        (k, 0.0, True, PRIOR.warm_up) for k in range(min(delays, terms - LAGS)) if k or stated
    ]
    delay, inertia, warm_up, odds = map(np.array, zip(*plants, strict=True))
    prior, shapes = PRIOR.delay_odds**delay * odds, responses(delay, inertia, warm_up)
    return Candidates(
        delay, inertia, warm_up, shapes[:, :terms].copy(), np.log(prior / prior.sum())
    )


def measure(
    parts: Decomposition, forms: list[Form], lag: int, stop: int, *, settled: bool
) -> list[Moments]:
    """Return what the probes before row `stop` showed, `lag` steps on, by each view of noise."""
    short, trace, probes = parts.disturbance.short, parts.trace, parts.probes[:stop]
    near = np.convolve(probes != 0, np.arange(lag + LAGS) >= lag)[:stop] if stop else probes
    near[: parts.since] = False
    rows = np.flatnonzero(
        near & ~np.isnan(trace[VALUE, :stop]) & ~trace[[BREAK, BOUND], :stop].any(0)
    )
    if not len(rows):
        return []
    present, response = parts.plant.form, parts.plant.response(lag, parts.terms)
    whitened = {
        scale: _terms(parts, scale, rows, lag, settled=settled)
        for scale in {f.setting for f in forms}
    }
    if not settled:
        # A few coins that stand for many steps may be unrelated to the moves really made, and the
        # response put back for them would then confirm itself.
        moves = short.whiten(parts.settings[: rows[-1] + 1] - parts.settings[0])
        coins = whitened[present.setting][0]
        made = lagged(moves, rows, lag)[0] @ coins / (coins @ coins + 1e-300)
        response *= min(max(_RELATED * made, 0.0), 1.0)
    errors = trace[ERROR, rows] + np.einsum("k,kt->t", response, whitened[present.setting])
    # Another form's effects are converted at the outcome that was expected without the probes.
    usual = trace[FORECAST, rows] + parts.effects[rows]
    usual -= np.einsum("k,kt->t", response[:LAGS], lagged(probes, rows, lag))
    level = present.outcome.back(usual)
    columns = [
        np.vstack((whitened[form.setting] * _conversion(form, present, level), errors))
        for form in forms
    ]
    if settled:
        return [Moments.of(columns, short.precisions(rows))]
    # Until the probes' effects are known, they would pass for a spell of noise. A warm-up's are few
    # and large, as wild readings are, so it needs a wider view.
    sizes = np.sort(np.abs(errors)) + short.bounds.least_spread
    shares = (0.75,) if parts.terms == LAGS else (0.75, 0.9)
    spreads = [sizes.item(int(share * len(rows))) for share in shares]
    return [Moments.of(columns, short.precisions(rows, spread)) for spread in spreads]


def _terms(parts: Decomposition, scale: Scale, rows: Ints, lag: int, *, settled: bool) -> Floats:
    """Return what the coins add to the errors of some rows, for each lag and each warm-up."""
    whiten, stop = parts.disturbance.short.whiten, rows.item(-1) + 1
    probes = parts.probe_sizes(scale, stop)
    terms = lagged(whiten(probes), rows, lag)
    if parts.terms == LAGS:
        return terms
    # The coins' share of a warm-up's effect is half of what flipping them all would change. Until
    # the settings follow the disturbance, all that they add to the lower ones can count.
    heads = scale.forward(parts.history.settings[:stop].clip(parts.ends[0], parts.ends[1]))
    other, share = (heads - 2 * probes, 0.5) if settled else (heads - probes - np.abs(probes), 1.0)
    both, shares = np.array([heads, other]), []
    for length in range(lag + WARM_UPS):
        if length >= lag:
            shares.append(whiten(share * (both[0] - both[1]))[rows])
        both[:, 1:] = np.minimum(both[:, 1:], both[:, :-1])
    return np.vstack((terms, *shares))


def lagged(series: Floats, rows: Ints, first: int) -> Floats:
    """Return the series `first`, `first + 1`, ... steps before each row; a line for each lag."""
    padded = np.concatenate((np.zeros(first + LAGS), series))
    return np.asarray(padded[rows + np.arange(LAGS, 0, -1)[:, None]])


def assumed(
    plant: Plant, doubt: float, forms: list[Form], lag: int, terms: int, point: tuple[float, float]
) -> Moments:
    """Return evidence that gives a plant to within `doubt`, near a setting and an outcome."""
    count, products, response = _ASSUMED, [], plant.response(lag, terms)
    information = _OVERSTATED / (doubt**2 * response @ response)
    setting, outcome = np.array(point)[:, None]
    for form in forms:
        slope = _slope(form.setting, setting) / _slope(plant.form.setting, setting)
        columns = np.vstack(
            (slope * _conversion(form, plant.form, outcome) * np.eye(terms), response)
        )
        products.append(information * columns @ columns.T)
        products[-1][-1, -1] += count
    return Moments(np.array(products), count)


def scale_odds(forms: list[Form], outcomes: Floats, tolerance: float) -> Floats:
    """Return each form's log odds, allowing for what the outcomes say of their own scale.

    Changes that grow with the level suggest logarithms (Box and Cox), but only weakly, as that is
    the disturbance's scale. Outcomes well below zero rule them out.
    """
    logs = np.array([form.outcome.log for form in forms])
    odds: Floats = np.log([form.odds for form in forms])
    if not logs.any() or len(outcomes) < _FEWEST_TO_SCALE:
        return odds
    if len(np.unique(outcomes[outcomes < -tolerance])) > 1:  # One may be a code for an error.
        return np.asarray(odds - 100 * logs)
    changes = np.abs(np.diff(outcomes)) + tolerance / 100
    slopes = _slope(forms[logs.argmax()].outcome, (outcomes[1:] + outcomes[:-1]) / 2)
    support = np.log(slopes).sum() - len(slopes) * math.log(changes @ slopes / changes.sum())
    return np.asarray(odds + logs * min(max(support, -1.0), _SCALE_SUPPORT))


def identify(
    moments: Moments,
    forms: list[Form],
    form_odds: Floats,
    present: Form,
    delay: int | None,
    direction: int,
) -> Estimate:
    """Return the likeliest plant. A stated `delay` is the moments' first lag."""
    grid = candidates(delay, terms := moments.products.shape[1] - 1)
    shapes, total = grid.responses, moments.products[0, -1, -1]
    if (count := moments.count - _FITTED) < 2 or not total > 0:
        return Estimate(Plant(present, delay=delay or 0))
    power = np.array([((shapes @ p[:-1, :-1]) * shapes).sum(1) for p in moments.products])
    power = np.maximum(power, 1e-9 * power.max(1, keepdims=True) + 1e-200)
    gains = moments.products[:, -1, :-1] @ shapes.T / power
    left = np.maximum(1 - gains**2 * power / total, 1e-6)
    variances = _OVERSTATED * left * total / count / power
    rising = ndtr(gains / np.sqrt(variances))
    log_odds = -count / 2 / _OVERSTATED * np.log(left) - math.log1p(PRIOR.effect_size) / 2
    log_odds += grid.log_prior + (form_odds - form_odds.max())[:, None]
    # A huge gain behind a long inertia can mimic a trend, and would then hide its own error.
    unitless = np.array([[form.setting.log and form.outcome.log] for form in forms])
    steep = (
        _STEEP_TAIL * np.log1p(np.minimum(np.abs(gains) / PRIOR.elasticity, 1e6) ** 4) * unitless
    )
    log_odds -= steep - steep.min(axis=1, keepdims=True)
    if direction:
        agrees = rising if direction > 0 else 1 - rising
        log_odds += np.log(2 * (agrees + PRIOR.wrong_direction * (1 - agrees)))
    # Where forms are alike, changing between them would only cost a refit.
    by_form = np.logaddexp.reduce(log_odds, axis=1) + [2 * (form == present) for form in forms]
    best = int(by_form.argmax())
    odds = np.logaddexp.reduce(log_odds[best]) + math.log(1 / PRIOR.no_effect - 1)
    weights = np.exp(log_odds[best] - log_odds[best].max())
    weights /= weights.sum()
    plant = _typical(forms[best], grid, weights, gains[best])
    response = plant.response(0, terms)
    size = max(float(response @ response), 1e-300)
    misfit = ((gains[best, :, None] * shapes - response) ** 2).sum(1)
    misfit += variances[best] * (shapes**2).sum(1)
    spread = np.minimum((gains[best] - plant.gain) ** 2 + variances[best], 4 * plant.gain**2)
    upward = float(weights @ rising[best])
    return Estimate(
        plant._replace(delay=plant.delay + (delay or 0)),
        math.sqrt(weights @ np.minimum(misfit, 4 * size) / size),
        math.sqrt(weights @ spread),
        math.exp(-np.logaddexp(0, -odds)) * (upward if plant.gain > 0 else 1 - upward),
    )


def _typical(form: Form, grid: Candidates, weights: Floats, gains: Floats) -> Plant:
    """Return the likeliest kind of delay and, given that, the median inertia with its gain."""
    kinds = 2 * grid.delays + grid.warm_ups
    among = np.flatnonzero(kinds == np.bincount(kinds, weights).argmax())
    shares = weights[among].cumsum()
    pick = among[np.searchsorted(shares, shares[-1] / 2)]
    delay, inertia, warms_up = (part[pick].item() for part in grid[:3])
    return Plant(form, gains.item(pick), delay, inertia, warms_up)


def _slope(scale: Scale, values: Floats) -> Floats:
    return 1 / (np.maximum(values, 0) + scale.shift) if scale.log else np.ones(len(values))


def _conversion(form: Form, present: Form, outcomes: Floats) -> Floats:
    """Return what a small effect on `form`'s scale comes to on the present one."""
    return _slope(present.outcome, outcomes) / _slope(form.outcome, outcomes)
