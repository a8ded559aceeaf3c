"""Choose a move with the coming steps in mind, when moves are limited or cost something.

The settings within reach become the states of a Markov decision process, whose reward at each
step is the chance of being in band less the cost of the move. It is solved by backward induction.
"""

import math
from typing import NamedTuple

import numpy as np

from dialin.compiled import inner_rule, rule
from dialin.ground.arrays import Floats
from dialin.ground.scales import Scale
from dialin.tracking.moves import Moves

_SIDE = 24  # Grid points on either side of the present setting.
_MOST_CELLS = 6  # The smaller of the largest moves crosses at most this many.
_CELLS = np.arange(-_SIDE, _SIDE + 1.0)
_CHOICES = np.linspace(0, 1, 49)


class Aims(NamedTuple):
    """On the setting's scale: each coming step's ideal and the room around it, and the error."""

    ideals: list[float]
    rooms: list[float]
    spread: float

    def after(self, skipped: int, steps: int) -> "Aims":
        span = slice(skipped, skipped + steps)
        return Aims(self.ideals[span], self.rooms[span], self.spread)


class Goals(NamedTuple):
    ideals: Floats
    rooms: Floats
    spreads: Floats


def horizon(moves: Moves) -> int:
    """Return the number of steps worth looking at: enough to cross the range, within limits."""
    return int(min(max((moves.knob.high - moves.knob.low) / moves.smaller, 12), _SIDE))


def best_move(moves: Moves, scale: Scale, aims: Aims, growth: Floats, previous: float) -> float:
    """Return the setting that starts the path with the fewest expected misses plus costs.

    `growth` is how many times the first step's error each step's is.
    """
    knob, goals = (
        moves.knob,
        Goals(np.array(aims.ideals), np.array(aims.rooms), aims.spread * growth),
    )
    ideals = scale.back(goals.ideals).clip(knob.low, knob.high)
    changes = np.diff(ideals, prepend=previous)
    if not moves.cost and -moves.down <= changes.min() and changes.max() <= moves.up:
        return float(ideals[0])
    spacing = _spacing(moves, float(np.abs(ideals - previous).max()))
    grid = previous + spacing * _CELLS
    later = _later_values(moves, scale, goals, grid, spacing)
    low, high = moves.nearest(knob.low, previous), moves.nearest(knob.high, previous)
    near = np.concatenate(([previous, ideals[0]], grid, low + (high - low) * _CHOICES))
    choices = (near.round() if knob.integer else near).clip(low, high)
    worth = np.interp(choices, grid, later) - moves.cost * np.abs(choices - previous)
    _add_chances(scale.forward(choices), goals, 0, goals.rooms[0], worth)
    return float(choices[worth.argmax()])


def _spacing(moves: Moves, distance: float) -> float:
    """Return the gap between states: they cover `distance`, and a largest step is whole cells."""
    spacing = max(distance, 1e-6 * (moves.knob.high - moves.knob.low)) / _SIDE
    spacing = math.ceil(spacing) if moves.knob.integer else spacing
    if moves.smaller < 2 * _SIDE * spacing:
        return moves.smaller / min(max(int(moves.smaller / spacing), 1), _MOST_CELLS)
    return spacing


def _later_values(moves: Moves, scale: Scale, goals: Goals, grid: Floats, spacing: float) -> Floats:
    """Return what each setting is worth from the second step on."""
    knob = moves.knob
    settings, width = grid.clip(knob.low, knob.high), knob.high - knob.low
    # Past the horizon the band must still be reached, or a distant one would never be worth it.
    ideal, room = goals.ideals.item(-1), goals.rooms.item(-1)
    low, high = (min(max(scale.back(ideal + side), knob.low), knob.high) for side in (-room, room))
    way = settings.clip(low, high) - settings
    steps = np.maximum(way / min(moves.up, width), -way / min(moves.down, width))
    values = -steps - moves.cost * np.abs(way)
    up, down = (int(min(step / spacing + 1e-9, 2 * _SIDE)) for step in (moves.up, moves.down))
    costs = moves.cost * settings
    _induct(scale.forward(settings), costs, (up, down), goals, values, np.empty_like(values))
    return np.asarray(values)


@rule
def _induct(
    scaled: Floats,
    costs: Floats,
    cells: tuple[int, int],
    goals: Goals,
    values: Floats,
    later: Floats,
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
        for state in range(len(values)):
            for to in range(max(state - cells[1], 0), min(state + cells[0] + 1, len(values))):
                values[state] = max(values[state], later[to] - abs(costs[to] - costs[state]))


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


@inner_rule
def _student(score: float) -> float:
    """Return the distribution function of Student's t with four degrees of freedom, less 1/2."""
    ratio = score / math.sqrt(4 + score * score)
    return ratio * (3 - ratio * ratio) / 4
