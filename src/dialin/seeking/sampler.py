"""A weighted population of curves that follows the posterior, by sequential Monte Carlo.

A new point reweights the population. Only when the weights grow uneven is it resampled and moved,
which needs all the points; that happens ever more rarely, so a try's cost does not grow.
"""

import math
from typing import NamedTuple

import numpy as np

from dialin.compiled import rule, vector_rule
from dialin.ground.arrays import Floats
from dialin.randomness import Streams, make_streams, normal, uniform
from dialin.seeking.curves import PARAMETERS, ROOT, Curves, Model, express
from dialin.seeking.likelihood import score
from dialin.seeking.singles import Single, Singles, rough_exp

SIZE = 512
_MIXED, _EFFORT = 1.8, 600
"""Moves go on until each root has taken this many, or their cost in points reaches this."""
_OLD, _NEW = PARAMETERS, PARAMETERS + 1


class Population(NamedTuple):
    genes: Floats
    """(PARAMETERS + 2, SIZE): the last rows are the log-likelihoods of old and of new points."""
    curves: Curves
    weights: Floats
    offspring: Floats
    """Proposed genes."""
    scratch: Floats
    values: Singles
    dice: Floats
    """(2, 2 * SIZE) uniform and exponential draws, read from random offsets to vectorise."""
    streams: Streams


def make_population(seed: int) -> Population:
    return Population(
        genes=np.zeros((PARAMETERS + 2, SIZE)),
        curves=Curves(np.zeros(SIZE), np.zeros(SIZE), np.zeros((PARAMETERS, SIZE), Single)),
        weights=np.zeros(SIZE),
        offspring=np.zeros((PARAMETERS + 2, SIZE)),
        scratch=np.zeros((3, SIZE)),
        values=np.zeros(SIZE, Single),
        dice=np.zeros((2, 2 * SIZE)),
        streams=make_streams(seed, "seeker"),
    )


@rule
def draw_prior(population: Population, model: Model) -> None:
    genes, dice, streams = population.genes, population.dice, population.streams
    for i in range(0, SIZE, 2):
        for row in range(PARAMETERS):
            genes[row, i] = normal(streams, 0)
            genes[row, i + 1] = -genes[row, i]
    for i in range(SIZE):
        genes[_OLD, i], population.weights[i] = 0.0, 1 / SIZE
    for i in range(2 * SIZE):
        dice[0, i], dice[1, i] = uniform(streams, 0), -math.log(1 - uniform(streams, 0))
    express(genes, model, population.curves)


@vector_rule
def _reweight(weights: Floats, scores: Floats, power: float, updated: Floats) -> float:
    """Fill in weights times likelihood**power, and return their effective share of the size."""
    top, total, squares = -math.inf, 0.0, 0.0
    for i in range(SIZE):
        top = max(top, scores[i])
    for i in range(SIZE):
        updated[i] = weights[i] * rough_exp(Single(power * (scores[i] - top)))
        total += updated[i]
    for i in range(SIZE):
        updated[i] /= total
        squares += updated[i] * updated[i]
    return 1 / (squares * SIZE)


@rule
def _resample(population: Population) -> None:
    """Systematic resampling, with copies scattered so that any two columns are unrelated."""
    genes, weights = population.genes, population.weights
    picks, spare = population.scratch[0], population.scratch[1]
    parent, left = 0, weights[0] - uniform(population.streams, 0) / SIZE
    for i in range(SIZE):
        while left < 0 and parent < SIZE - 1:
            parent += 1
            left += weights[parent]
        left -= 1 / SIZE
        picks[i * 197 % SIZE] = parent
    for row in range(PARAMETERS + 2):
        for i in range(SIZE):
            spare[i] = genes[row, i]
        for i in range(SIZE):
            genes[row, i] = spare[int(picks[i])]
    for i in range(SIZE):
        weights[i] = 1 / SIZE


@rule
def _offset(streams: Streams) -> int:
    return int(uniform(streams, 0) * SIZE)


@vector_rule
def _propose(population: Population, gains: Floats) -> None:
    """Step some genes along the difference of two other curves; `gains` is the log prior ratio."""
    genes, streams, dice = population.genes, population.streams, population.dice[0]
    first, second, strides = _offset(streams), _offset(streams), dice[_offset(streams) :]
    ring = population.scratch.reshape(-1)
    for i in range(SIZE):
        gains[i] = 0.0
    for row in range(PARAMETERS):
        chosen, share = dice[_offset(streams) :], 0.5 if row == ROOT else 0.3
        own, proposed, ahead, behind = (
            genes[row],
            population.offspring[row],
            ring[first:],
            ring[second:],
        )
        for i in range(SIZE):
            ring[i] = ring[i + SIZE] = own[i]
        for i in range(SIZE):
            step = (0.1 + strides[i]) * (ahead[i] - behind[i])
            proposed[i] = own[i] + (step if chosen[i] < share else 0.0)
        for i in range(SIZE):
            gains[i] += 0.5 * (own[i] * own[i] - proposed[i] * proposed[i])


@vector_rule
def _move(population: Population, model: Model, old: Floats, new: Floats, power: float) -> float:
    """Take a Metropolis step on prior * old * new**power; return the share of roots that moved."""
    genes, offspring, scratch = population.genes, population.offspring, population.scratch
    gains, slack = scratch[2], population.dice[1][_offset(population.streams) :]
    _propose(population, gains)
    express(offspring, model, population.curves)
    score(old, model, population.curves, population.values, offspring[_OLD])
    score(new, model, population.curves, population.values, offspring[_NEW])
    for i in range(SIZE):
        gains[i] += slack[i] + offspring[_OLD, i] - genes[_OLD, i]
        gains[i] += power * (offspring[_NEW, i] - genes[_NEW, i])
    moved = 0
    for i in range(SIZE):
        moved += (gains[i] > 0) & (offspring[ROOT, i] != genes[ROOT, i])
    for row in range(PARAMETERS + 2):
        own, proposed = genes[row], offspring[row]
        for i in range(SIZE):
            kept, taken = own[i], proposed[i]
            own[i] = taken if gains[i] > 0 else kept
    return moved / SIZE


@rule
def _temper(population: Population, model: Model, old: Floats, new: Floats) -> None:
    """Bring in scored points by steps small enough to keep the population varied."""
    genes, weights, updated = population.genes, population.weights, population.scratch[2]
    remaining = 1.0
    while remaining > 0:
        step = remaining
        share = _reweight(weights, genes[_NEW], step, updated)
        while share < 0.2:
            step *= 0.6
            share = _reweight(weights, genes[_NEW], step, updated)
        remaining -= step
        for i in range(SIZE):
            weights[i] = updated[i]
        if share < 0.5 or remaining > 0:
            _resample(population)
            moved = 0.0
            for _ in range(max(3, _EFFORT // (len(old) + len(new) + 12))):
                if (moved := moved + _move(population, model, old, new, 1 - remaining)) > _MIXED:
                    break
            express(genes, model, population.curves)
    for i in range(SIZE):
        genes[_OLD, i] += genes[_NEW, i]


@rule
def absorb(population: Population, model: Model, points: Floats, may_restart: bool) -> bool:
    """Learn from the last point, and return whether that took a restart from the prior.

    A point that only an outlier explains may instead show that an earlier one was the outlier.
    The curves that say so died out long ago, and only a restart brings them back.
    """
    known, scores = len(points) - 1, population.genes[_NEW]
    score(points[known:], model, population.curves, population.values, scores)
    expected = 0.0
    for i in range(SIZE):
        expected += population.weights[i] * rough_exp(Single(scores[i]))
    restart = may_restart and expected < 2 * points[known, 2]
    if restart:
        known = 0
        draw_prior(population, model)
        score(points, model, population.curves, population.values, scores)
    _temper(population, model, points[:known], points[known:])
    return restart


@rule
def quantile(values: Floats, weights: Floats, share: float) -> float:
    """Return the least value with at least `share` of the weight at or below it."""
    low, high, wanted = -math.inf, math.inf, share * _weight_up_to(values, weights, math.inf)
    # Each pivot halves the values that are left, on average, as they come in no order.
    for pivot in values:
        if low < pivot < high:
            if _weight_up_to(values, weights, pivot) >= wanted:
                high = pivot
            else:
                low = pivot
    return high


@vector_rule
def _weight_up_to(values: Floats, weights: Floats, bound: float) -> float:
    total = 0.0
    for i in range(len(values)):
        total += weights[i] * (values[i] <= bound)
    return total
