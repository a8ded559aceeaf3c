"""Which option is best when, over the coming cycle, and how sure that is."""

import math
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from typing import NamedTuple

import numpy as np

from dialin.choosing.contexts import Key
from dialin.choosing.model import RewardModel
from dialin.choosing.options import Option, Options
from dialin.cycles import SeasonalModel
from dialin.cycles.bank import MEAN, TRIED, VARIANCE, WEIGHT
from dialin.cycles.resolution import divides
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.clock import DAY, HOUR, Length

_MOST_PHASES, _MOST_BELIEFS = 336, 20_000
_DRAWS = 400
_REPEATS = 3
_CLEAR, _SURE = 0.75, 0.9


@dataclass(frozen=True)
class Stretch:
    """A run of phases with one best option, all sure at 0.9 or all less so.

    `end` is the start of the next.
    """

    start: float | datetime
    end: float | datetime
    option: Option
    probability: float
    """The chance that the option is the best, averaged over the stretch."""


@dataclass(frozen=True)
class Schedule:
    """One whole turn of the main cycle, or the next step alone if there is none."""

    period: Length | None
    options: list[Option]
    times: list[float | datetime]
    means: Floats
    """Expected rewards, by time and option."""
    deviations: Floats
    """Their standard deviations, without the doubt that all options share."""
    lows: Floats
    highs: Floats
    """A 95% band about the means, which keeps the sign that all rewards so far have had."""
    chances: Floats
    """The chance that each option is the best, by time and option."""
    stretches: list[Stretch]


class _Outlook(NamedTuple):
    means: Floats
    deviations: Floats
    chances: Floats
    best: Ints


def make_schedule(model: RewardModel, options: Options, key: Key, sign: float) -> Schedule:
    seasonal, names, active = model.seasonal, options.current(), options.active
    sure = [cycle.length for cycle in seasonal.cycles() if cycle.probability > 0.5]
    # A segment may have a day or a week of its own.
    possible = seasonal.possible_periods() + list(seasonal.resolution.calendar if key else ())
    shown, length = _longest(sure), _longest(sure + possible)
    edges = _edges(seasonal, length)
    outlook = _outlook(model, edges, key, active)
    if length != shown:
        # A cycle that is only possible, and makes no clear difference, is left as a doubt.
        short = _edges(seasonal, shown)
        phases = short[1:-1].searchsorted(
            short[0] + (edges[:-1] - short[0]) % (shown or 1), "right"
        )
        usual = _outlook(model, short, key, active)
        if ((outlook.best == usual.best[phases]) | (outlook.chances.max(axis=1) < _CLEAR)).all():
            for phase in np.unique(phases):
                usual.chances[phase] = outlook.chances[phases == phase].mean(axis=0)
            length, edges, outlook = shown, short, usual
    means, deviations, chances, best = outlook
    moments = [seasonal.clock.moment(time) for time in edges.tolist()]
    stretches = _stretches(moments, names, best, chances)
    extremes = seasonal.record.extremes
    bounds = (
        0 if extremes.lowest >= 0 else -np.inf,
        0 if extremes.highest <= 0 <= -extremes.lowest - 1e-300 else np.inf,
    )
    lows, means, highs = np.sort(
        sign * np.clip(means + np.multiply.outer([-1.96, 0, 1.96], deviations), *bounds), axis=0
    )
    period = seasonal.clock.period(length) if length else None
    return Schedule(period, names, moments[:-1], means, deviations, lows, highs, chances, stretches)


def _stretches(
    moments: list[float | datetime], names: list[Option], best: Ints, chances: Floats
) -> list[Stretch]:
    """Sure phases are kept apart from the others, for which they would otherwise seem to vouch."""
    stretches, start, chances = [], 0, chances[np.arange(len(best)), best]
    for (place, _), run in groupby(zip(best.tolist(), chances >= _SURE, strict=True)):
        end = start + len(list(run))
        chance = float(chances[start:end].mean())
        stretches.append(Stretch(moments[start], moments[end], names[place], chance))
        start = end
    return stretches


def _longest(periods: list[float]) -> float | None:
    """Return the first period, or the longest one that holds it, as a week holds a day."""
    return max((period for period in periods if divides(periods[0], period, 0.05)), default=None)


def _edges(model: SeasonalModel, length: float | None) -> Floats:
    """Return the edges of the phases of the next turn that starts at phase 0."""
    tick, present = model.spacing, model.present
    now = 0.0 if present is None else present + tick
    if length is None:
        return np.array([now, now + tick])
    if length in model.resolution.calendar:
        tick = max(tick, HOUR / 4 if length == DAY else HOUR)
    ticks = max(round(length / tick), 1)
    start = round(math.ceil(now / length) * length / tick) * tick
    stride = math.ceil(ticks / _MOST_PHASES)
    return np.asarray(start + tick * np.append(np.arange(0, ticks, stride), ticks), np.float64)


def _outlook(model: RewardModel, edges: Floats, key: Key, active: Bools) -> _Outlook:
    pieces = np.array_split(edges[:-1], math.ceil((len(edges) - 1) * len(active) / _MOST_BELIEFS))
    parts = [_describe(model, times, key, active) for times in pieces if len(times)]
    return _Outlook(*(np.concatenate(pieces) for pieces in zip(*parts, strict=True)))


def _describe(model: RewardModel, times: Floats, key: Key, active: Bools) -> _Outlook:
    beliefs, weights = model.seasonal.beliefs(times)[:, :, active], model.seasonal.weights()
    effects = np.array([model.effects(key, time) for time in times.tolist()])[:, active]
    means, variances = model.seasonal.moments(beliefs)
    added = np.average(effects[..., MEAN], -1, effects[..., WEIGHT])
    squares = effects[..., VARIANCE] + (effects[..., MEAN] - added[..., None]) ** 2
    variances += np.average(squares, -1, effects[..., WEIGHT])
    means += added
    # A chooser tries what looks better, so where it never has, the option was kept from it.
    here = beliefs[weights.argmax(), ..., -1, TRIED] > 0
    best_here = means.max(axis=1, where=here, initial=-np.inf, keepdims=True)
    withheld = (means > best_here) & here.any(axis=1, keepdims=True)
    tried = (model.counts[active] > 0) & ~withheld
    repeats = model.counts[active].sum() - np.count_nonzero(model.counts[active])
    chances = _chances_of_best(weights, beliefs, effects, tried, repeats)
    best = np.where(tried, means, -np.inf).argmax(axis=1)
    return _Outlook(means, np.sqrt(variances), chances, best)


def _chances_of_best(
    weights: Floats, beliefs: Floats, effects: Floats, tried: Bools, repeats: float
) -> Floats:
    """Count the winners of fixed draws from the posterior, so that the answer does not vary.

    Where an option is untried it keeps an even share, and so do all until repeats show the noise.
    """
    chances, options = np.full(tried.shape, 1 / tried.shape[1]), np.arange(tried.shape[1])
    if repeats < _REPEATS:
        return chances
    rng, quantiles = np.random.default_rng(0), (np.arange(_DRAWS) + 0.5) / _DRAWS
    structures = np.searchsorted(weights.cumsum()[:-1], quantiles)[:, None]
    dice = rng.permuted(np.tile(quantiles[:, None], len(options)), axis=0)[..., None]
    normals = rng.standard_t(repeats, (_DRAWS // 2, len(options)))
    normals = np.concatenate([normals, -normals])
    effect_dice = rng.permuted(dice, axis=0)
    for belief, effect, known, row in zip(
        beliefs.swapaxes(0, 1), effects, tried, chances, strict=True
    ):
        slots = (dice > _bounds(belief)[structures, options]).sum(axis=2)
        drawn = belief[structures, options, slots]
        drawn += effect[options, (effect_dice > _bounds(effect)).sum(axis=2)]
        values = drawn[..., MEAN] + np.sqrt(drawn[..., VARIANCE]) * normals
        wins = np.bincount(values[:, known].argmax(axis=1), minlength=known.sum())
        row[known] = wins / _DRAWS * known.mean()
    return chances


def _bounds(mixtures: Floats) -> Floats:
    """Return the chance of each slot and of those before it."""
    bounds = mixtures[..., WEIGHT].cumsum(axis=-1)
    return np.asarray(bounds / bounds[..., -1:])
