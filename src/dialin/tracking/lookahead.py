"""Choose a move with the coming steps in mind, when moves are limited or cost something.

The settings within reach become the states of a Markov decision process, whose reward at each
step is the chance of being in band less the cost of the move. It is solved by backward induction.
"""

import math
from typing import NamedTuple

import numpy as np

from dialin.compiled import rule
from dialin.ground.arrays import Floats
from dialin.ground.knob import Knob
from dialin.tracking.forms import Scale

_SIDE = 24  # Grid points on either side of the present setting.
_MOST_CELLS = 6  # A move crosses at most this many, unless moves are unlimited.
_CELLS = np.arange(-_SIDE, _SIDE + 1.0)
_CHOICES = np.linspace(0, 1, 49)


class Goals(NamedTuple):
    """For each coming step, on the setting's scale: the ideal, the room around it, the error."""

    ideals: Floats
    rooms: Floats
    spreads: Floats


def horizon(knob: Knob) -> int:
    """Return the number of steps worth looking at: enough to cross the range, within limits."""
    crossing = (knob.high - knob.low) / (knob.max_step or math.inf)
    return int(min(max(crossing, 12), _SIDE))


def best_move(knob: Knob, move_cost: float, scale: Scale, goals: Goals, previous: float) -> float:
    """Return the setting that starts the path with the fewest expected misses plus costs."""
    ideals = scale.back(goals.ideals).clip(knob.low, knob.high)
    grid, cells = _grid(knob, previous, float(np.abs(ideals - previous).max()))
    later = _later_values(knob, move_cost, scale, goals, grid, cells)
    low, high = knob.nearest(knob.low, previous), knob.nearest(knob.high, previous)
    near = np.concatenate(([previous, ideals[0]], grid, low + (high - low) * _CHOICES))
    choices = (near.round() if knob.integer else near).clip(low, high)
    worth = np.interp(choices, grid, later) - move_cost * np.abs(choices - previous)
    _add_chances(scale.forward(choices), goals, 0, goals.rooms[0], worth)
    return float(choices[worth.argmax()])


def _grid(knob: Knob, previous: float, distance: float) -> tuple[Floats, int]:
    """Return even settings around `previous`, and how many cells the largest move crosses."""
    spacing, cells = max(distance, 1e-6 * (knob.high - knob.low)) / _SIDE, 2 * _SIDE
    spacing = math.ceil(spacing) if knob.integer else spacing
    if knob.max_step is not None and knob.max_step < cells * spacing:
        step = math.floor(knob.max_step) if knob.integer else knob.max_step
        cells = min(max(int(step / spacing), 1), _MOST_CELLS)
        spacing = step / cells
    return previous + spacing * _CELLS, cells


def _later_values(
    knob: Knob, move_cost: float, scale: Scale, goals: Goals, grid: Floats, cells: int
) -> Floats:
    """Return what each setting is worth from the second step on."""
    settings = grid.clip(knob.low, knob.high)
    scaled = scale.forward(settings)
    # Past the horizon the band must still be reached, or a distant one would never be worth it.
    ideal, room = goals.ideals.item(-1), goals.rooms.item(-1)
    low, high = (min(max(scale.back(ideal + side), knob.low), knob.high) for side in (-room, room))
    distance = np.abs(settings - settings.clip(low, high))
    values = -distance * (move_cost + 1 / (knob.max_step or knob.high - knob.low))
    _induct(scaled, move_cost * settings, cells, goals, values, np.empty_like(values))
    return np.asarray(values)


@rule
def _induct(
    scaled: Floats, costs: Floats, cells: int, goals: Goals, values: Floats, later: Floats
) -> None:
    """Take `values` back from the horizon. Moves are certain, so no transitions are needed."""
    for step in range(len(goals.ideals) - 1, 0, -1):
        # A band between two grid points can still be hit, by a move that the grid does not hold.
        above = 1
        while above < len(scaled) - 1 and scaled[above] < goals.ideals[step]:
            above += 1
        room = max(goals.rooms[step], (scaled[above] - scaled[above - 1]) / 2)
        _add_chances(scaled, goals, step, room, values)
        for state in range(len(values)):
            later[state] = values[state]
        for move in range(1, cells + 1):
            for low in range(len(values) - move):
                high = low + move
                cost = costs[high] - costs[low]
                values[low] = max(values[low], later[high] - cost)
                values[high] = max(values[high], later[low] - cost)


@rule
def _add_chances(scaled: Floats, goals: Goals, step: int, room: float, values: Floats) -> None:
    """Add a step's chance of the band, as it will be once its setting is chosen afresh.

    A step counts for less the more its forecast is yet to change.
    """
    ideal, spread = goals.ideals[step], goals.spreads[0]
    weight = spread / goals.spreads[step]
    for state in range(len(values)):
        offset = scaled[state] - ideal
        chance = _student((offset + room) / spread) - _student((offset - room) / spread)
        values[state] += chance * weight


@rule
def _student(score: float) -> float:
    """Return the distribution function of Student's t with four degrees of freedom, less 1/2."""
    ratio = score / math.sqrt(4 + score * score)
    return ratio * (3 - ratio * ratio) / 4
