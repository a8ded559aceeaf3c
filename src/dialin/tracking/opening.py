"""The policy while no response is known: first probes, which grow and move until one shows."""

import math

import numpy as np

from dialin.contract import Plain
from dialin.cycles.short_term import BOUND
from dialin.randomness import Streams
from dialin.tracking import silence
from dialin.tracking.floors import hides_response, may_be_ceiling, off_ceiling
from dialin.tracking.goals import LARGEST
from dialin.tracking.history import MEMORY
from dialin.tracking.moves import Moves
from dialin.tracking.probing import Probe, toss, whole_probe
from dialin.tracking.steering import Steering
from dialin.validate import finite, whole

_FIRST, _GROWTH, _LARGEST = 0.05, 1.12, 0.3  # Probes, as shares of the range.
_FIRST_RATIO, _LARGEST_RATIO = 0.25, 0.6  # And as logarithms of ratios.
_PATIENCE = 20  # After twice so many probes in vain, and every so many after that, try elsewhere.
_STAY, _RUN, _LONGEST_HOLD = 10, 3, 16  # In steps.
_STRIDE = 11  # Over flat ground it moves as far as a probe does after so many in vain.
_STANDS = 7  # For so many steps a coin stands, after as many have been tossed singly.
_VISIT = 5  # Steps at each far place, while no outcome has shown at all.
_USUAL_STEPS = 100
_LIKELY_EFFECT = 0.8
_NARROW = 3  # A narrow breach, in distances that matter.
_RETRY = 100  # Steps after which a safe end that did no good is tried again.
_NEAR_WORST = 0.9  # A share of the worst breach.
_MOSTLY = 0.7  # The share of outcomes on a floor at which the probes are too safe to teach.
_SLIGHT, _ORDINARY = 0.15, 0.6  # Elasticities.
_FURTHEST, _DOUBLING = (
    3.0,
    200,
)  # Probes go to this multiple of the start, doubled in so many steps.
_COARSE = 20  # A start counts for at least this fraction of an even range.
_HIDDEN = 12.0  # Three standard errors of a difference, doubled as the response may steepen.


class Opening:
    def __init__(self, loops: list[Steering], moves: Moves, start: float | None) -> None:
        self._loops, self._first, self._moves = loops, loops[0], moves
        self.centre = moves.knob.setting(0.5) if start is None else start
        self._usual = self.centre  # The start, and later a running mean of the settings.
        self._cleared = 0.0  # The highest setting known to act, or to be far from enough.
        self.vain = 0
        """Outcomes in which probes have shown nothing."""
        self._hold = 0  # For how many more steps the coin stands.
        self._stay = 0  # Outcomes since the centre moved.
        self._unmended = -LARGEST  # The worst outcome at the safe end, if that broke the limit.
        self._far: float | None = None  # That end, while probes compare it with the usual setting.
        self._searched = False  # Whether the knob has ever acted, or been tried to its lean end.
        self._wary = 0  # For how many more outcomes a silence has only just ended.

    @property
    def is_fruitless(self) -> bool:
        """Whether the knob has been seen to do nothing, and the goal is being missed."""
        record = self._first.record(_PATIENCE)
        if self._unmended > -LARGEST:
            return not all(record)
        return self.vain >= 2 * _PATIENCE and not any(record)

    def draw(self, previous: float | None, streams: Streams) -> tuple[float, float]:
        moves, history = self._moves, self._first.belief.history
        pair = self._safe_probe() or self._resting_probe() or self._probe(self.vain)
        if previous is not None and not pair.low - moves.up <= previous <= pair.high + moves.down:
            self._stay = 0  # It is still on its way there.
        heads, tails = history.draws[:, max(history.size - 2, 0)].tolist()
        if self._hold and heads == previous:
            # Moves too small to show one by one add up, each side on a path of its own.
            self._hold -= 1
            toward, away = pair[:: -1 if heads > tails else 1]
            return moves.nearest(toward, heads), moves.nearest(away, tails)
        steps = int((pair.high - pair.low) / 2 / moves.smaller)
        self._hold = min(steps, _LONGEST_HOLD, 2 * self.vain)
        # Whole units may be cut before they have warmed up, unless some coins stand for a while.
        stands = moves.knob.integer and history.size % (2 * _STANDS) > _STANDS
        return toss(moves, pair, previous, streams, history.last_coin() if stands else None)

    def tell(self, row: int) -> None:
        """Note that a row has its outcomes."""
        unknown = [loop for loop in self._loops if not loop.belief.ready]
        seen = max(loop.belief.estimate.effect for loop in unknown) > _LIKELY_EFFECT
        probed = not math.isnan(self._first.belief.history.draws.item(0, row))
        self._stay += 1
        history = self._first.belief.history
        tried = self._first.goal.side * history.outcomes.item(row) <= self._unmended
        if not tried and any(hides_response(loop.belief.parts, row) for loop in unknown):
            self._cleared = max(self._cleared, history.settings.item(row))
        if probed and not (self._hold or seen):
            if self.vain <= _PATIENCE or (self.vain + 1) % _PATIENCE:
                self.vain += 1
            elif all(map(_is_idle, unknown)):
                self.vain += 1
                for loop in unknown:
                    loop.belief.restart()
        if len(self._loops) == 1:
            self._wake(row)
            self._approach(seen=seen)
            self._make_leaner()

    def follow(self, setting: float) -> None:
        """Keep up with the setting while the response is known, in case it is lost again."""
        belief = self._first.belief
        # Small steps toward the far end show the knob to act only on the way there.
        reached = self._far is not None and self._moves.smaller >= abs(self._far - self.centre)
        if self._unmended > -LARGEST and not reached and belief.ready:
            # Much safer settings did nothing.
            ends, safe = belief.parts.ends, self._first.side
            ends[safe > 0] = safe * min(safe * ends[safe > 0], safe * self.beside(safe, _PATIENCE))
        self.centre, self.vain, self._unmended = setting, 0, -LARGEST
        self._searched, self._cleared, self._far, self._wary = True, setting, None, 0
        self._usual += (setting - self._usual) / _USUAL_STEPS

    def beside(self, way: float, vain: int = 0) -> float:
        """Return where a probe goes on one side of the centre, after some were in `vain`."""
        return self._moves.nearest(self._probe(min(vain, 2 * _PATIENCE - 1))[way > 0])

    def _resting_probe(self) -> Probe | None:
        """Keep near the start between brief visits elsewhere, while any outcome would be news."""
        belief = self._first.belief
        visiting = belief.history.size % _PATIENCE < _VISIT + (belief.delay or 0)
        if visiting or not self._moves.are_free or not silence.is_total(belief.parts):
            return None
        return self._probe(min(self.vain, 2 * _PATIENCE - 1), self._usual)

    def _wake(self, row: int) -> None:
        """Learn afresh from where a silence ends, and come back at once from too far out."""
        belief = self._first.belief
        parts, delay = belief.parts, belief.delay or 0
        if len(rows := silence.ended(parts, row)):
            self.vain, self._hold, self._wary = 0, 0, _PATIENCE
            self._move(belief.history.settings.item(max(row - delay, 0)))
            self._cleared = self.centre
            parts.leave_out(rows, stuck=True)
            belief.restart(floor=False)
            belief.saturation.forget(row)
            parts.rescale()
        if not self._wary:
            return
        self._wary -= 1
        centre = silence.better_centre(parts, row, self._usual, self.centre, delay)
        if centre is not None:
            self._move(self._moves.nearest(centre))
            self._hold, self._cleared = 0, self.centre

    def _probe(self, vain: int, around: float | None = None) -> Probe:
        """Probe wider as more are in `vain`, and then ever further out, as past a floor price."""
        knob, scale = self._moves.knob, self._first.belief.forms[0].setting
        growth = _GROWTH ** min(max(vain - 6, 0), _PATIENCE)
        if self._first.belief.parts.floor is not None and any(self._first.record(3 * _RUN)):
            growth = 1.0  # Only between the floor and the limit can the response be seen.
        share, ratio = min(_FIRST * growth, _LARGEST), min(_FIRST_RATIO * growth, _LARGEST_RATIO)
        decades = math.log(knob.high / knob.low) if scale.log and knob.low > 0 else 0.0
        share = min(share, ratio / decades) if knob.log else share
        position = knob.position(self.centre if around is None else around)
        sided = self._first.goal.side * self._first.belief.direction
        if (turn := 0 if sided else vain // _PATIENCE - 1) > 0:
            reach = range(1, math.ceil(1 / share))
            others = [position + side * k * share * 1.5 for k in reach for side in (-1, 1)]
            places = [min(max(p, 0.0), 1.0) for p in (position, *others) if -share < p < 1 + share]
            position = places[turn % len(places)]
        low, centre, high = (knob.setting(position + side * share) for side in (-1, 0, 1))
        if decades and turn <= 0:  # The knob may act by ratios, so be as modest in those.
            low, high = max(low, centre / math.exp(ratio)), min(high, centre * math.exp(ratio))
        if high > (top := self._top()):
            low, high = min(low, max(top / math.exp(ratio), knob.low)), top
        return whole_probe(low, high) if knob.integer else Probe(low, high)

    def _top(self) -> float:
        """Return the highest setting to try. Past a cap or a quota, more would be paid in vain."""
        knob, doublings = self._moves.knob, self._first.belief.history.size // _DOUBLING
        known = max(self._usual, self._cleared, 0.0 if knob.log else knob.high / _COARSE)
        return knob.high if knob.low < 0 else knob.nearest(_FURTHEST * known * 2.0**doublings)

    def _safe_probe(self) -> Probe | None:
        """Under a limit, probe on its safe side, and move that way while it is being broken."""
        loop = self._first
        if not (safe := -loop.goal.side * loop.belief.direction):
            return None
        if loop.record(_RUN).count(False) > 1 and loop.belief.history.size % _RUN == 0:
            self._make_safer(safe)
        other = self.beside(safe, self.vain) if self._far is None else self._far
        if other == self.centre:
            other = self.beside(-safe, self.vain)
        return Probe(*sorted((self.centre, other)))

    def _make_safer(self, safe: int) -> None:
        """If the safe end did no good, go back to the usual setting."""
        loop, history = self._first, self._first.belief.history
        outcomes = loop.goal.side * history.outcomes[history.measured()]
        known = outcomes[-_RUN:].min() <= self._unmended + loop.goal.resolution
        # Below a cap the response soon shows, unless a ceiling hides it.
        even = np.ptp(outcomes[-2 * _RUN :]) < loop.goal.resolution / 2
        if (even or self._stay >= 2 * _PATIENCE) and self._is_worse_off(safe):
            self._end_search(safe)
            return
        if self._suspects_cap() or (known and self._stay < _RETRY):
            return
        centre = self.beside(safe, 0 if any(loop.record(3 * _RUN)) else self.vain)
        at_end = centre == self.centre and self._stay >= _PATIENCE
        graded = self._stays_graded(safe) and not self._is_pinned()
        # Heavy noise may never show that it is flat, but to wait at the end teaches nothing.
        faint = loop.belief.estimate.effect < 0.5 or loop.belief.is_faint
        waited = graded and faint and self._stay >= 3 * _PATIENCE
        if (waited or ((at_end or graded) and self._is_flat())) and not self._may_be_full():
            if (mended := off_ceiling(loop.belief.parts, safe, loop.belief.delay or 0)) is not None:
                self._usual = safe * max(safe * self._usual, safe * mended)
            self._unmended, self.vain = outcomes[-max(self._stay, 2 * _PATIENCE) :].max().item(), 0
            self._far, self._cleared = self.beside(safe), 0.0
            self._move(self._moves.nearest(self._usual))
            loop.belief.restart(floor=False)
        elif centre != self.centre:
            self._move(centre)

    def _suspects_cap(self) -> bool:
        return self._far is not None or (self._unmended > -LARGEST and not self._searched)

    def _stays_graded(self, safe: int) -> bool:
        """Whether settings twice as safe as usual still break the limit, and on no ceiling."""
        goal, parts = self._first.goal, self._first.belief.parts
        rows, scale = parts.measured(), self._first.belief.forms[0].setting
        # A setting that has only just been made may not have acted yet.
        lags = np.arange((self._first.belief.delay or 0) + _RUN)[:, None]
        held = scale.forward(parts.history.settings.take(rows - lags, mode="clip"))
        further = (safe * (held - scale.forward(self._usual))).min(0)
        excess = goal.side * (parts.history.outcomes[rows] - parts.history.targets[rows])
        narrow = (further > math.log(2)) & (excess > 0) & (excess < _NARROW * goal.resolution)
        return scale.log and int(narrow.sum()) > _RUN

    def _make_leaner(self) -> None:
        """Where safer settings do nothing, save some: the limit holds, or a quota may bind."""
        loop = self._first
        lean = loop.goal.side * loop.belief.direction
        if not lean or self._stay < _PATIENCE or self._stay % _RUN:
            return
        parts = loop.belief.parts
        rows = parts.history.measured()[-self._stay :]
        holds = loop.record(self._stay).count(False) <= (1 - loop.confidence) * self._stay
        patient = self._moves.are_free or self._stay >= 2 * _PATIENCE  # Small moves show slowly.
        capped = patient and self._suspects_cap()
        waited = capped and self._stay >= 3 * _PATIENCE and loop.belief.estimate.effect < 0.5
        floored = holds and np.mean(parts.trace[BOUND, rows] != 0) > _MOSTLY
        if not (floored or waited or ((holds or capped) and self._is_flat())):
            return
        self._far, pinned = None, self._is_pinned()
        # To wait on a ceiling is harmless only where the search began.
        waits = pinned and self._stay < _RETRY and not self._is_leaner(-lean)
        if not holds and (self._searched or waits):
            return
        centre = self.beside(lean, _STRIDE if holds else _PATIENCE)
        if centre != self.centre and not pinned and (holds or not self._is_worse_off(-lean)):
            self._move(centre)
            loop.belief.restart()
        elif not holds:
            self._end_search(-lean)

    def _end_search(self, safe: int) -> None:
        """Go back to the last setting that did better, or to the usual one if none did."""
        if self._is_worse_off(safe):
            self._usual = safe * min(safe * self._usual, safe * self.beside(safe, _PATIENCE))
        self._searched = True
        self._move(self._moves.nearest(self._usual))

    def _is_leaner(self, safe: int) -> bool:
        return safe * (self.centre - self._moves.nearest(self._usual)) < 0

    def _is_worse_off(self, safe: int) -> bool:
        """Whether the search for a cap has gone leaner than settings that did clearly better."""
        goal, history = self._first.goal, self._first.belief.history
        if not self._suspects_cap() or not self._is_leaner(safe):
            return False
        rows = history.measured()
        excess = goal.side * (history.outcomes[rows] - history.targets[rows])
        if not _RUN <= (stay := self._stay) <= len(rows) // 2:
            return False
        # Against the worst spell as long, so that a daily peak is not blamed on the setting.
        spells = np.convolve(excess[:-stay][-stay - 2 * _PATIENCE :], np.ones(stay) / stay, "valid")
        return bool(excess[-stay:].mean() > spells.max() + goal.resolution)

    def _move(self, centre: float) -> None:
        self.centre, self._stay = centre, 0

    def _is_pinned(self) -> bool:
        """Whether most recent outcomes lie on a ceiling, where no leaner setting would show."""
        goal, history = self._first.goal, self._first.belief.history
        recent = history.outcomes[history.measured()[-_PATIENCE:]]
        excess = goal.side * (recent - goal.at(history.now))
        return bool(np.median(excess) > max(_NEAR_WORST * excess.max(), 0.0))

    def _may_be_full(self) -> bool:
        parts = self._first.belief.parts
        recent = parts.history.measured()[-_PATIENCE:]
        broken = not any(self._first.record(_PATIENCE))
        return broken and may_be_ceiling(parts, recent, parts.resolution / 2)

    def _is_flat(self) -> bool:
        """Whether the probes show no effect, and are enough to have shown an ordinary one."""
        belief = self._first.belief
        enough = len(belief.parts.measured()) >= _PATIENCE and belief.estimate.effect < 0.5
        return enough and _is_idle(self._first, _ORDINARY)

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
        centre = self.beside(direction * gaps.item(0), 0 if limit else self.vain)
        if clear and centre != self.centre:
            self.centre, self._stay, self.vain = centre, 0, min(self.vain, _PATIENCE)
            flat = belief.estimate.effect < 0.5 and len(set(loop.record(MEMORY))) == 1
            if flat and len(belief.parts.measured()) > _PATIENCE:
                belief.restart()

    def dump(self) -> Plain:
        return {
            "centre": self.centre,
            "usual": self._usual,
            "cleared": self._cleared,
            "far": self._far,
            "unmended": self._unmended,
            "searched": self._searched,
            "counts": [self.vain, self._hold, self._stay],
            "wary": self._wary,
        }

    def load(self, state: Plain) -> None:
        names = ("centre", "usual", "unmended")
        self.centre, self._usual, self._unmended = (finite(name, state[name]) for name in names)
        self.vain, self._hold, self._stay = (whole("a count", count) for count in state["counts"])
        self._far = None if state["far"] is None else finite("far", state["far"])
        self._searched, self._cleared = bool(state["searched"]), finite("cleared", state["cleared"])
        self._wary = whole("wary", state["wary"])


def _is_idle(loop: Steering, elasticity: float = _SLIGHT) -> bool:
    """Whether a slope that noise could still hide is slight, or too slight to reach the goal."""
    history, rows, knob = loop.belief.history, loop.belief.parts.measured(), loop.moves.knob
    settings, outcomes = history.settings[rows], history.outcomes[rows]
    if len(rows) < 3:
        return False
    form, level = loop.belief.plant.form, loop.goal.at(history.now)
    if positive := outcomes.min() > 0:
        outcomes, level = map(form.outcome.forward, (outcomes, level))
    hidden = _HIDDEN * np.abs(np.diff(outcomes)).mean() / math.sqrt(len(rows))
    width = knob.position(settings.max()) - knob.position(settings.min())
    by_ratios = positive and form.setting.log and form.outcome.log
    slight = by_ratios and hidden <= elasticity * np.ptp(form.setting.forward(settings))
    return bool(slight or hidden <= width * abs(np.median(outcomes) - level))
