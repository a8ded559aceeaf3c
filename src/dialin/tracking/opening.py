"""The policy while no response is known: first probes, which grow and move until one shows."""

import math

import numpy as np

from dialin.contract import Plain
from dialin.randomness import Streams
from dialin.tracking.history import MEMORY
from dialin.tracking.moves import Moves
from dialin.tracking.probing import Probe, toss, whole_probe
from dialin.tracking.steering import Steering
from dialin.validate import finite, whole

_FIRST, _GROWTH, _LARGEST = 0.05, 1.12, 0.3  # Probes, as shares of the range.
_FIRST_RATIO, _LARGEST_RATIO = 0.25, 0.6  # And as logarithms of ratios.
_PATIENCE = 20  # After twice so many probes in vain, and every so many after that, try elsewhere.
_STAY, _RUN, _LONGEST_HOLD = 10, 3, 16  # In steps.
_LIKELY_EFFECT = 0.8
_HIDDEN = 12.0  # Three standard errors of a difference, doubled as the response may steepen.


class Opening:
    def __init__(self, loops: list[Steering], moves: Moves, start: float | None) -> None:
        self._loops, self._first, self._moves = loops, loops[0], moves
        self.centre = moves.knob.setting(0.5) if start is None else start
        self.vain = 0
        """Outcomes in which probes have shown nothing."""
        self._hold = 0  # For how many more steps the coin stands.
        self._stay = 0  # Outcomes since the centre moved.

    @property
    def is_fruitless(self) -> bool:
        """Whether the knob has been seen to do nothing, and the goal is being missed."""
        return self.vain >= 2 * _PATIENCE and not any(self._first.record(_PATIENCE))

    def draw(self, previous: float | None, streams: Streams) -> tuple[float, float]:
        moves, history = self._moves, self._first.belief.history
        pair = self._safe_probe() or self._probe(self.vain)
        heads, tails = history.draws[:, max(history.size - 2, 0)].tolist()
        if self._hold and heads == previous:
            # Moves too small to show one by one add up, each side on a path of its own.
            self._hold -= 1
            toward, away = pair[:: -1 if heads > tails else 1]
            return moves.nearest(toward, heads), moves.nearest(away, tails)
        steps = int((pair.high - pair.low) / 2 / moves.smaller)
        self._hold = min(steps, _LONGEST_HOLD, 2 * self.vain)
        return toss(moves, pair, previous, streams)

    def tell(self, row: int) -> None:
        """Note that a row has its outcomes."""
        unknown = [loop for loop in self._loops if not loop.belief.ready]
        seen = max(loop.belief.estimate.effect for loop in unknown) > _LIKELY_EFFECT
        probed = not math.isnan(self._first.belief.history.draws.item(0, row))
        self._stay += 1
        if probed and not (self._hold or seen):
            if self.vain <= _PATIENCE or (self.vain + 1) % _PATIENCE:
                self.vain += 1
            elif all(map(self._is_idle, unknown)):
                self.vain += 1
                for loop in unknown:
                    loop.belief.restart()
        if len(self._loops) == 1:
            self._approach(seen=seen)

    def beside(self, way: float, *, grown: bool = False) -> float:
        """Return the setting that a probe would make on one side of the centre."""
        return self._moves.nearest(self._probe(grown * min(self.vain, 2 * _PATIENCE - 1))[way > 0])

    def _probe(self, vain: int) -> Probe:
        """Probe wider as more are in `vain`, and then ever further out, as past a floor price."""
        knob, scale = self._moves.knob, self._first.belief.forms[0].setting
        growth = _GROWTH ** min(max(vain - 6, 0), _PATIENCE)
        share, ratio = min(_FIRST * growth, _LARGEST), min(_FIRST_RATIO * growth, _LARGEST_RATIO)
        decades = math.log(knob.high / knob.low) if scale.log and knob.low > 0 else 0.0
        share = min(share, ratio / decades) if knob.log else share
        position = knob.position(self.centre)
        if (turn := vain // _PATIENCE - 1) > 0:
            reach = range(1, math.ceil(1 / share))
            others = [position + side * k * share * 1.5 for k in reach for side in (-1, 1)]
            places = [min(max(p, 0.0), 1.0) for p in (position, *others) if -share < p < 1 + share]
            position = places[turn % len(places)]
        low, centre, high = (knob.setting(position + side * share) for side in (-1, 0, 1))
        if decades and turn <= 0:  # The knob may act by ratios, so be as modest in those.
            low, high = max(low, centre / math.exp(ratio)), min(high, centre * math.exp(ratio))
        return whole_probe(low, high) if knob.integer else Probe(low, high)

    def _safe_probe(self) -> Probe | None:
        """Under a limit, probe on its safe side, and move that way while it is being broken."""
        loop = self._first
        if not (safe := -loop.goal.side * loop.belief.direction):
            return None
        if loop.record(_RUN).count(False) > 1 and loop.belief.history.size % _RUN == 0:
            self.centre = self.beside(safe, grown=not any(loop.record(3 * _RUN)))
        if (other := self.beside(safe, grown=True)) == self.centre:
            other = self.beside(-safe, grown=True)
        return Probe(*sorted((self.centre, other)))

    def _approach(self, *, seen: bool) -> None:
        """Move toward the goal, if its side is clear and all the probes fall well short of it."""
        loop = self._first
        belief, history, limit = loop.belief, loop.belief.history, loop.goal.limit
        seen = seen and self._moves.are_free  # Or probes would cease on the way, right or wrong.
        direction = belief.estimate.plant.gain if seen else belief.direction
        wait = _STAY if seen or limit else _PATIENCE
        if not direction or self._stay < wait + (belief.delay or 0):
            return
        gaps = loop.goal.at(history.now) - history.outcomes[history.measured()[-wait:]]
        if limit:
            clear = all(loop.record(4 * wait)) and np.abs(gaps).min() > np.ptp(gaps)
        else:
            clear = not any(loop.record(wait)) and gaps.min() * gaps.max() > 0
        centre = self.beside(direction * gaps.item(0), grown=not limit)
        if clear and centre != self.centre:
            self.centre, self._stay, self.vain = centre, 0, min(self.vain, _PATIENCE)
            flat = belief.estimate.effect < 0.5 and len(set(loop.record(MEMORY))) == 1
            if flat and len(belief.parts.measured()) > _PATIENCE:
                belief.restart()

    def _is_idle(self, loop: Steering) -> bool:
        """Whether a slope that noise could still hide is too slight to reach the goal."""
        history, rows, knob = loop.belief.history, loop.belief.parts.measured(), self._moves.knob
        settings, outcomes = history.settings[rows], history.outcomes[rows]
        if len(rows) < 3:
            return False
        level = loop.goal.at(history.now)
        if outcomes.min() > 0:
            outcomes, level = map(loop.belief.plant.form.outcome.forward, (outcomes, level))
        width = knob.position(settings.max()) - knob.position(settings.min())
        hidden = _HIDDEN * np.abs(np.diff(outcomes)).mean() / math.sqrt(len(rows))
        return bool(hidden <= width * abs(np.median(outcomes) - level))

    def dump(self) -> Plain:
        return {"centre": self.centre, "counts": [self.vain, self._hold, self._stay]}

    def load(self, state: Plain) -> None:
        self.centre = finite("centre", state["centre"])
        self.vain, self._hold, self._stay = (whole("a count", count) for count in state["counts"])
