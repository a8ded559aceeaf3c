"""A simulated plant, and the controllers that one would use on it without a tracker."""

import itertools
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from dialin.ground.arrays import Floats
from dialin.tracking.moves import Moves

Rule = Callable[[Floats, Floats], Floats]
"""From the settings and outcomes of many tunings side by side, to the settings wanted next."""

_PI_RATES = np.array(list(itertools.product((0.02, 0.1, 0.3, 0.5, 0.7, 1, 1.3), (-0.3, 0, 0.3))))
_DEAD_BAND = 0.1  # Kubernetes' autoscaler leaves a ratio this near to 1 alone.


@dataclass(frozen=True)
class SimulatedPlant:
    """outcome = reading + gain * setting, or reading * setting ** gain if `multiplicative`.

    A setting acts after `delay` steps. Each step, the share `inertia` of the way to it is left.
    """

    gain: float
    multiplicative: bool = False
    delay: int = 0
    inertia: float = 0.0

    def scaled(self, value: Any) -> Any:
        return np.log(np.maximum(value, 1e-300)) if self.multiplicative else value

    def unscaled(self, value: Any) -> Any:
        return np.exp(np.minimum(value, 300)) if self.multiplicative else value

    def needs(self, readings: Floats, target: float) -> Floats:
        """Return the settings that would hit the target, on the plant's scale."""
        if self.multiplicative:
            readings = np.maximum(readings, readings[readings > 0].min())
        return np.asarray((self.scaled(target) - self.scaled(readings)) / self.gain)

    def start(self, setting: float) -> Callable[[float, Any], Any]:
        """Return the function from a step's reading and setting, or many settings, to outcomes."""
        acting = self.scaled(setting)
        waiting = deque([acting] * self.delay)

        def step(reading: float, setting: Any) -> Any:
            nonlocal acting
            waiting.append(self.scaled(setting))
            acting = self.inertia * acting + (1 - self.inertia) * waiting.popleft()
            effect = self.gain * acting
            return reading * np.exp(effect) if self.multiplicative else reading + effect

        return step


def pi_loops(plant: SimulatedPlant, aims: Floats) -> tuple[Rule, int]:
    """Return proportional-integral loops that know the gain, for each aim, and their number."""
    integral, proportional = np.repeat(_PI_RATES, len(aims), axis=0).T
    wanted = plant.scaled(np.tile(aims, len(_PI_RATES)))
    last, state = np.zeros(len(wanted)), None

    def rule(settings: Floats, outcomes: Floats) -> Floats:
        nonlocal last, state
        # A zero says nothing of a ratio.
        error = (
            np.where(plant.multiplicative & (outcomes <= 0), 0, wanted - plant.scaled(outcomes))
            / plant.gain
        )
        # What rounding took is kept, and what the range or the largest step took is not.
        before = (
            settings
            if state is None
            else np.where(np.abs(state - settings) <= 0.5, state, settings)
        )
        change, last = integral * error + proportional * (error - last), error
        state = plant.unscaled(plant.scaled(before) + change)
        return np.asarray(state)

    return rule, len(wanted)


def usual_rules(plant: SimulatedPlant, aims: Floats, whole: bool) -> tuple[Rule, int]:
    """Return the autoscaler's rule, replicas times load over target, for each aim."""

    def rule(settings: Floats, outcomes: Floats) -> Floats:
        ratio = np.where(outcomes > 0, outcomes / aims, 1.0) ** -np.sign(plant.gain)
        wanted = settings * np.where(np.abs(ratio - 1) > _DEAD_BAND, ratio, 1.0)
        return np.ceil(wanted) if whole else wanted

    return rule, len(aims)


def run_rules(
    rule: Rule,
    count: int,
    plant: SimulatedPlant,
    moves: Moves,
    start: float,
    readings: Floats,
    edges: tuple[float, float],
) -> tuple[Floats, Floats]:
    """Return each tuning's share of misses and mean setting, after the first tenth of the steps."""
    knob, first, step = moves.knob, len(readings) // 10, plant.start(start)
    settings, misses, totals = np.full(count, float(start)), np.zeros(count), np.zeros(count)
    for row, reading in enumerate(readings.tolist()):
        outcomes = step(reading, settings) + np.zeros(count)
        if row >= first:
            misses += (outcomes < edges[0]) | (outcomes > edges[1])
            totals += settings
        low = np.maximum(settings - moves.down, knob.low)
        wanted = np.minimum(
            np.maximum(rule(settings, outcomes), low), np.minimum(settings + moves.up, knob.high)
        )
        settings = wanted.round() if knob.integer else wanted
    return misses / (len(readings) - first), totals / (len(readings) - first)
