"""Which option is best when, over the coming cycle, and how sure that is."""

import math
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby

import numpy as np

from dialin.choosing.options import Option, Options
from dialin.cycles import CycleModel
from dialin.ground.arrays import Floats
from dialin.ground.clock import Length

_MOST_PHASES = 336
_DRAWS = 400
_REPEATS = 3
_NEIGHBOURHOODS = 48
_ROUGHNESS = 1.0  # As a share of the variance of the strongest cycle among the options.


@dataclass(frozen=True)
class Stretch:
    """A run of phases with one best option. `end` is the start of the next."""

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
    chances: Floats
    """The chance that each option is the best, by time and option."""
    stretches: list[Stretch]


def make_schedule(model: CycleModel, options: Options, sign: float) -> Schedule:
    clock, names = model.clock, options.current()
    cycles = [cycle for cycle in model.cycles() if cycle.probability > 0.5]
    edges = _edges(model, cycles[0].length if cycles else None)
    means, deviations = model.forecast(edges[:-1])
    if cycles:
        deviations = np.sqrt(deviations**2 + _unseen(model, edges, cycles[0].length, means))
    means, deviations = means[:, options.active], deviations[:, options.active]
    counts = model.state.counts[options.active]
    chances = _chances_of_best(means, deviations, counts)
    ranked = np.where(counts > 0, means, -np.inf)
    moments = [clock.moment(time) for time in edges.tolist()]
    stretches, start = [], 0
    for best, run in groupby(ranked.argmax(axis=1).tolist()):
        end = start + len(list(run))
        chance = float(chances[start:end, best].mean())
        stretches.append(Stretch(moments[start], moments[end], names[best], chance))
        start = end
    period = cycles[0].period if cycles else None
    return Schedule(period, names, moments[:-1], sign * means, deviations, chances, stretches)


def _edges(model: CycleModel, length: float | None) -> Floats:
    """Return the edges of the phases of the next turn that starts at phase 0."""
    tick, latest = model.spacing, model.clock.latest
    now = latest + tick if math.isfinite(latest) else 0.0
    if length is None:
        return np.array([now, now + tick])
    ticks = max(round(length / tick), 1)
    start = round(math.ceil(now / length) * length / tick) * tick
    stride = math.ceil(ticks / _MOST_PHASES)
    return np.asarray(start + tick * np.append(np.arange(0, ticks, stride), ticks), np.float64)


def _unseen(model: CycleModel, edges: Floats, length: float, means: Floats) -> Floats:
    """Return the variance, by phase and option, of a departure from the fitted shape.

    The fit cannot see one where an option is not tried. Each try near a phase leaves less room.
    """
    entries, counts = model.entries, np.zeros(means.shape)
    times = edges[0] + (entries["time"] - edges[0] + model.spacing / 1e6) % length
    phases = np.searchsorted(edges[1:-1], times, side="right")
    np.add.at(counts, (phases, entries["series"]), entries["weight"])
    reach = len(counts) // _NEIGHBOURHOODS
    nearby = sum(np.roll(counts, shift, axis=0) for shift in range(-reach, reach + 1))
    prior = _ROUGHNESS * means.var(axis=0).max()
    return np.asarray(prior / (1 + nearby * prior / model.noise**2), np.float64)


def _chances_of_best(means: Floats, deviations: Floats, counts: Floats) -> Floats:
    """Count the winners of fixed normal draws, so that the answer is the same each time.

    An untried option keeps an even share, and so do all until repeats have shown the noise.
    """
    chances, tried = np.full(means.shape, 1 / len(counts)), counts > 0
    if counts.sum() - tried.sum() < _REPEATS:
        return chances
    draws = np.random.default_rng(0).standard_normal((_DRAWS // 2, tried.sum()))
    draws = np.concatenate([draws, -draws])
    wins = [
        np.bincount((mean + deviation * draws).argmax(axis=1), minlength=len(mean))
        for mean, deviation in zip(means[:, tried], deviations[:, tried], strict=True)
    ]
    chances[:, tried] = np.divide(wins, _DRAWS) * tried.mean()
    return chances
