"""What a run of surprises means: a real change, a plant that has stopped responding, or a new one.

All three look alike until the setting has moved. So the disturbance is believed only within a
trust region, which widens as outcomes are seen to move, and what they do meanwhile is diagnosed.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from dialin.ground.arrays import Floats
from dialin.tracking.plant import Plant

SURPRISE, LOUD = 1.5, 4.0  # In spreads: an error, and the sum of their excesses over that.
LONGEST = 32  # Steps after which a run of surprises has become the usual.
_TRIAL = 6.0  # The trust region's least radius, in spreads.
_LARGEST_RATIO = math.log(2)  # And its first radius at most, where outcomes are logarithms.
_FLAT = 0.15  # The share of the expected response below which there is none.
_CLEAR = 3.5  # In spreads: a change of the outcome that is not noise.
_PAUSE = 6  # Steps between tests grow by this many.
_RESPONSE, _NEW_GAIN, _NEW_DELAY = 4.0, 6.0, 10.0  # The log likelihood ratios needed.


class Reading(NamedTuple):
    """One step, on the plant's scales. `shape` is the cycle's part of the disturbance."""

    outcome: float
    effect: float
    shape: float

    def change(self, since: "Reading") -> float:
        """Return how far the outcome has moved. A stuck one may or may not go on with its cycle."""
        change = self.outcome - since.outcome
        return min(change, change - (self.shape - since.shape), key=abs)

    def push(self, since: "Reading") -> float:
        """Return how far the setting should have moved it."""
        return self.effect + self.shape - since.effect - since.shape


@dataclass
class Upset:
    onset: int
    """The step of the first surprise."""
    spread: float
    """That of the errors before it."""
    anchor: float
    """The disturbance that was expected then, less its cycle."""
    trial: float
    """The trust region's first radius."""
    mark: Reading
    """The step at which the outcome last moved."""
    radius: float
    gap: float = 0.0
    """How far from the anchor the disturbance now seems."""
    alarm: float = 0.0
    serious: bool = False
    """Whether the alarm has been loud. Until then, the disturbance is believed in full."""
    vain: int = 0
    """Steps for which the setting has pushed at the region's edge, and nothing has happened."""
    idle: int = 0
    """Steps for which the region has held it back, pushing or not."""

    @classmethod
    def begin(cls, step: int, seen: Reading, error: float, spread: float, log: bool) -> "Upset":
        trial = _trial(error, spread, log)
        return cls(
            step, spread, seen.outcome - seen.effect - seen.shape - error, trial, seen, trial
        )

    @property
    def outside(self) -> bool:
        return self.serious and abs(self.gap) > self.radius + 2 * self.spread

    @property
    def is_stalled(self) -> bool:
        return self.vain >= 2

    def see(self, step: int, seen: Reading, error: float, plant: Plant) -> bool:
        """Take in a step. Return whether the upset goes on."""
        score = min(abs(error) / self.spread, _TRIAL) - SURPRISE
        self.alarm = min(max(self.alarm + score, 0.0), 2 * _TRIAL)
        self.serious = self.serious or self.alarm > LOUD
        before, self.gap = self.gap, seen.outcome - seen.effect - seen.shape - self.anchor
        side = math.copysign(1, self.gap)
        better, push = -side * seen.change(self.mark), -side * seen.push(self.mark)
        if -better > max(self.trial, 12 * abs(push)):  # A fresh shock, not of the setting's making.
            self.onset, self.trial = step, _trial(better, self.spread, plant.form.outcome.log)
            self._move(seen, min(abs(before), self.radius) + self.trial)
        elif before * side < -self.trial and self.gap * side > max(
            self.trial / 8, _TRIAL * self.spread
        ):
            # A swing to the other side: the gain may have grown, and the truth lies between.
            acted = -side * min(abs(before), self.radius)
            secant = acted + (self.gap - acted) * min(abs(push / better), 1.0) if better else acted
            self.anchor, self.gap = self.anchor + secant, self.gap - secant
            self.trial = max(self.trial / 8, _TRIAL * self.spread)
            self._move(seen, 0.0)
        elif abs(better) > _CLEAR * self.spread and not 0 < better < _FLAT * push:
            followed = 0 < better < 2 * push
            wider = self.radius if followed else min(2 * abs(better), 2 * self.trial) * self.outside
            self._move(seen, self.radius + wider)
        else:
            self.vain = (self.vain + 1) * (self.outside and push > self.trial / 2)
            self.idle = (self.idle + 1) * self.outside
            if self.idle > plant.delay + 3:
                self.radius, self.idle = self.radius + self.trial, 0
        return bool(self.alarm or self.outside)

    def _move(self, seen: Reading, radius: float) -> None:
        self.mark, self.radius, self.vain, self.idle = seen, radius, 0, 0

    def trusted(self, rest: Floats) -> Floats:
        """Hold a disturbance within the region, and within what the latest step bears out."""
        radius = min(self.radius, abs(self.gap) + 2 * self.spread)
        return np.minimum(np.maximum(rest, self.anchor - radius), self.anchor + radius)


def _trial(surprise: float, spread: float, log: bool) -> float:
    return max(_TRIAL * spread, min(abs(surprise) / 2, _LARGEST_RATIO if log else math.inf))


@dataclass
class Stall:
    """Outcomes do not follow the setting. They say nothing of the disturbance, and are left out."""

    onset: int
    gap: float
    """How far above what was expected the outcome is stuck."""
    trial: float
    spread: float
    pushed: float
    """How much of the gap had been acted on. A steep ramp can hold the outcome still as well."""
    at_ceiling: bool
    """Whether it is pinned at the highest ever seen, so that the truth lies beyond."""
    first: Reading
    last: Reading
    worst: Reading
    squares: float = 0.0
    against: tuple[float, float] = (0.0, 0.0)
    """The evidence of a response, against a stuck outcome and against a stuck setting."""
    furthest: float = 0.0
    steps: int = 0

    def test(self, delay: int) -> float:
        """Return how much of the surprise to act on, so as to learn whether the plant is back.

        To push the outcome up risks an overshoot when it returns, so that is done for single
        steps, ever further and more seldom. To push it down risks none, and is kept up.
        """
        rounds = 1 + self.steps / (delay + 1)
        if self.at_ceiling:
            return self.trial * rounds
        if self.gap > 0:
            return self.pushed + min(self.trial, self.gap) * (math.sqrt(rounds) - 1)
        tests = (math.sqrt(1 + 8 * self.steps / _PAUSE) - 1) / 2
        return max(-tests * self.trial, self.gap) if tests.is_integer() else 0.0

    def as_upset(self, step: int, error: float) -> Upset:
        """Return the upset that it has turned out to be, trusted twice as far as was tested."""
        last = self.last
        anchor = last.outcome - last.effect - last.shape - error
        radius = abs(error) if self.at_ceiling else 2 * self.furthest
        return Upset(
            step, self.spread, anchor, self.trial, last, radius + self.trial, error, serious=True
        )

    def see(
        self, seen: Reading, error: float, delay: int
    ) -> Literal["stalled", "back", "responding"]:
        """Take in a step. The plant may be back as it was, or be responding from a new level."""
        last, self.last, side = self.last, seen, math.copysign(1, self.gap)
        change, push = seen.change(last), seen.push(last)
        self.furthest = max(self.furthest, abs(self.test(delay)))
        noise = math.sqrt((self.squares + self.spread**2) / (self.steps + 1))
        self.squares, self.steps = self.squares + min(change**2, (2 * noise) ** 2), self.steps + 1
        moved = seen.outcome - last.outcome
        stuck, misfit = (moved, moved - seen.shape + last.shape), (moved - push) ** 2
        first, second = (
            max(
                total + (error**2 - misfit) / (2 * self.spread**2 + 2 * noise**2 + misfit) - 0.1,
                0.0,
            )
            for total, error in zip(self.against, stuck, strict=True)
        )
        self.against = first, second
        if not moved:
            return "stalled"
        if side * error < 2 * self.spread:
            return "back"
        if side * seen.change(self.worst) > 0:
            self.worst = seen
        # A slow push shows only over many steps.
        spans = ((change, push), (seen.change(self.worst), seen.push(self.worst)))
        followed = any(
            abs(change) > _CLEAR * noise and _FLAT * push**2 < change * push < 3 * push**2
            for change, push in spans[: 1 + (side > 0)]
        )
        drift, far = -side * seen.change(self.first), max(self.trial, 4 * noise)
        climbing = side > 0 and -drift > far
        if self.at_ceiling or followed or climbing or min(self.against) > _RESPONSE:
            return "responding"
        # It is not stuck if it has come half the way back, or gone as far again.
        moving = max(drift - abs(self.gap) / 2, -drift - abs(self.gap)) > 0 and abs(drift) > far
        return "back" if moving else "stalled"


def new_plant(
    window: Floats, acting: Floats, plant: Plant, first: int, spread: float, stalled: bool
) -> Plant | None:
    """Return another gain or delay, if it explains the outcomes far better.

    `window` holds outcomes, shape and errors, and `acting` a line for each delay from `first` on.
    The disturbance is taken for a random walk plus a multiple of its cycle, as on a holiday.
    Moves mirror the cycle, so that hides a weak response: if `stalled`, the multiple is one.
    """
    cycle = np.diff(window[1])
    changes = np.vstack((np.diff(window[0]), np.diff(acting)))
    if stalled:
        changes[0] -= cycle
    else:
        changes -= np.outer(changes @ cycle / (cycle @ cycle + spread**2), cycle)
    outcomes, moves = changes[0], changes[1:]
    power = (moves**2).sum(1) + 1e-200
    gains, floor = moves @ outcomes / power, len(outcomes) * spread**2
    left = ((outcomes - gains[:, None] * moves) ** 2).sum(1) + floor
    # One coincidence must not do, so the present plant is excused its worst step.
    present = (outcomes - plant.gain * moves[plant.delay - first], window[2, 1:])
    usual = min((errors**2).sum() - (errors**2).max() for errors in present) + floor
    ratios, same = gains / plant.gain, first + np.arange(len(gains)) == plant.delay
    support = (len(outcomes) - 1) / 2 * np.log(usual / left)
    support -= np.where(same, _NEW_GAIN, _NEW_DELAY + _NEW_GAIN * (ratios < 0))
    flat = (np.abs(ratios) < _FLAT) | (gains**2 * power < _CLEAR**2 * left / len(outcomes))
    if stalled:
        # Moves of half a period ago mirror the cycle too, so a plant must beat being stuck.
        flat |= left >= (np.diff(window[0]) ** 2).sum() + floor
    support[flat | (same & (np.abs(ratios - 1) < 0.45))] = 0.0
    if support[best := int(support.argmax())] <= 0:
        return None
    return plant._replace(gain=gains.item(best), delay=first + best)
