"""The watch for upsets: when surprises mount, it asks which regime has begun, and acts on that."""

import math
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from dialin.contract import Plain
from dialin.cycles.short_term import BOUND, BREAK, ERROR, FORECAST, SHAPE, SPREAD, VALUE
from dialin.ground.arrays import Floats, Ints
from dialin.tracking.decomposition import USUAL, Decomposition
from dialin.tracking.floors import floor_under, may_be_ceiling
from dialin.tracking.moves import Moves
from dialin.tracking.plant import LAGS, PRIOR, WARM_UPS, Plant
from dialin.tracking.regimes import WINDOW, Posterior, Window, stuck_account, usual_account, weigh
from dialin.tracking.surplus import Surplus
from dialin.validate import finite, whole

_SURPRISE, _LOUD, _LOUDEST = 1.5, 3.0, 10.0  # In spreads: an error, and sums of excesses over it.
_LASTING = 8  # Steps of a stall, after which a push is futile or a lull is real.
_SUSPECT, _SURE, _RESUMED = 0.02, 0.9, 0.7  # Chances: of being stuck, of a regime, of an end.
_APART, _BACK = 3.0, 2.0  # In spreads from its usual course: an outcome may be stuck, or is back.
_STUCK_ANEW = -2.0  # In a stall, the log odds of sticking at another level are lower by this.
_RELAPSE, _FADING = 2.5, 0.99  # A live outcome may pass its usual course with the knob still dead.
_EDGE = 4  # The age that a gain counts for in a stall.
_TELLING = 4.0  # Log odds from repeats alone that suggest a frozen reading.
_RETURN = 0.6  # The share of the way back to the usual level that counts as a return.
_PLUNGE = 4.0  # In spreads.
_COLLAPSE = 0.05  # An outcome below this share of its forecast is taken for an outage.
_RARE, _RAREST = 0.05, 0.005  # Shares of the record.
_FAINT = 0.2  # A gain that falls below this share may be none at all.
_FAR = 1.15  # A setting that widens the range tried by this factor is new ground.


@dataclass
class Suspicion:
    """The outcome may have been stuck for some steps, so the setting should not go far."""

    push: float
    """The setting's effect at the onset, plus the cycle."""
    spread: float
    steps: float


@dataclass
class Stall:
    """Outcomes do not follow the setting. They say nothing of the disturbance, and are left out."""

    side: float
    """Whether they are stuck above what was expected, or below."""
    spread: float
    push: float
    """The setting's effect, plus the cycle, when the stall was found."""
    outcome: float
    """Their mean."""
    frozen: bool
    """Whether they have all been the same."""
    saturated: bool
    """Whether that may be a floor or a ceiling, so that the truth lies beyond it."""
    surplus: bool = False
    """Whether they lie within a limit, where pulses look for the edge of a floor."""
    steps: int = 0
    futile: bool = False
    """Whether the end of the range has been tried in vain, with no sign of such a ceiling."""


class Change(NamedTuple):
    plant: Plant
    row: int
    doubt: float


class Watch:
    """It questions no stated `delay`, and leaves it to probes to overrule a stated `direction`."""

    def __init__(
        self, parts: Decomposition, moves: Moves, delay: int | None, direction: int
    ) -> None:
        self.surplus = Surplus(parts, moves)
        self._parts, self._direction = parts, direction
        self._free = delay is None
        self.suspicion: Suspicion | None = None
        self.stall: Stall | None = None
        self.weaker = 0.0
        """The chance that the gain has fallen, while that is not sure."""
        self._relapse = 0.0  # What recent stalls add to the log odds of another.
        self._alarm = 0.0  # Page's cumulative sum of the errors' sizes.
        self.tried = math.inf, -math.inf
        """The lowest and the highest setting whose outcome has been seen."""
        self._age = 0  # Outcomes since the plant changed, or the setting went far past those.
        self._first = self._calm = 0  # Rows: the present regime's first, the last with no alarm.

    def settled(self) -> int:
        """Return the row before which no outcome is likely to be explained anew."""
        size = self._parts.history.size
        return max(self._calm + 1, size - WINDOW) if self._alarm or self.suspicion else size

    def restart(self, row: int) -> None:
        self._first, self.stall, self.suspicion = row, None, None
        self.surplus.restart()

    def _stand_down(self, row: int) -> None:
        """Drop the alarm: the outcomes up to a row are explained."""
        self._alarm, self._calm = 0.0, row
        self.restart(row)

    def expect_stall(self, row: int) -> None:
        self.restart(row)
        self._relapse = 3 * _RELAPSE

    def note(self, row: int) -> None:
        """Note that the setting behind a row's outcome has been tried."""
        parts, (low, high) = self._parts, self.tried
        setting = parts.setting_behind(row)
        self._age += 1
        if not low <= setting <= high:
            self.tried = min(low, setting), max(high, setting)
            scale = parts.plant.form.setting
            before, after = (
                np.ptp(scale.forward(np.array(ends))) for ends in ((low, high), self.tried)
            )
            self._age *= not after > _FAR * before

    def see(self, row: int) -> Change | None:
        """Take in the latest outcome. Return the plant, if it has changed."""
        parts, trace = self._parts, self._parts.trace
        outcome, effect = parts.reading(row)
        error, self.weaker = outcome - effect - trace.item(FORECAST, row), 0.0
        if self.stall:
            return self._follow(self.stall, row, error)
        if parts.expects_idle(row):
            self.surplus.tight = parts.history.origin + row
            self._stand_down(row)
            return None
        if parts.goal.limit and (onset := self.surplus.onset(row)) is not None:
            self._begin_surplus(onset, row, trace.item(SPREAD, onset - 1))
            return None
        self._relapse *= _FADING
        spread = max(trace.item(SPREAD, max(self._calm, row - WINDOW)), parts.resolution / 4)
        if (bound := trace.item(BOUND, row)) and bound * error > -_PLUNGE * spread:
            self._stand_down(row)  # On a known floor, it says little of the plant.
            return None
        if abs(error) > _LOUDEST * spread and self._has_returned(row, error):
            parts.mark_break(row)
            self._stand_down(row)
            return None
        if (alarm := self._alarm + abs(error) / spread - _SURPRISE) > 0:
            self._alarm = min(alarm, _LOUDEST)
        else:
            self._alarm, self._calm = 0.0, row
        last_outcome, last_effect = parts.reading(max(row - 1, 0))
        repeated = outcome == last_outcome and effect != last_effect
        return self._diagnose(row) if alarm > _LOUD or self.suspicion or repeated else None

    def _has_returned(self, row: int, error: float) -> bool:
        """Whether an error undoes a new level that was taken up lately, as when an outage ends."""
        trace, rows = self._parts.trace, slice(max(row - USUAL // 2, 1), row)
        if not (trace[BREAK, rows] * trace[ERROR, rows] / error < -_RETURN).any():
            return False
        left = self._parts.departure(trace.item(VALUE, row) - trace.item(SHAPE, row))
        return abs(left) < (1 - _RETURN) * abs(error)

    def _diagnose(self, row: int) -> Change | None:
        parts, rows = self._parts, self._rows(row)
        spreads = np.maximum(parts.trace[SPREAD, np.maximum(rows - 1, 0)], parts.resolution / 4)
        window = self._window(rows, float(spreads.min()))
        forecasts = parts.trace[FORECAST, rows]
        errors = window.outcomes - window.effects[0] - forecasts
        # How far the latest outcome is from the course that was expected at each onset.
        levels = forecasts - window.cycle
        gaps, repeats = errors[0] + levels[0] - levels, self._repeats(rows, window)
        reversible = self._direction * parts.plant.gain <= 0
        account = usual_account(errors, spreads)
        regimes = weigh(window, account, repeats + self._relapse, self._age, reversible=reversible)
        # An outcome that is back on its course may have been stuck, but that calls for nothing.
        stucks = regimes.stuck * ((np.abs(gaps) > _APART * spreads) | (repeats > _TELLING))
        stuck, onset, self.suspicion = stucks.sum(), int(stucks.argmax()), None
        if regimes.changed.sum() > _SURE:
            change = self._change(regimes, rows)
            ratio, since = abs(change.plant.gain / parts.plant.gain), rows[rows >= change.row]
            if ratio < 1 and self._may_be_floor(since[:-1], window.spread):
                self._begin_surplus(change.row, row, window.spread)
            else:
                self._relapse = 3 * _RELAPSE if ratio < _FAINT else self._relapse
                self.tried = math.inf, -math.inf
                for each in since.tolist():
                    self.note(each)
                self._age = 0
                return change
        elif self._has_collapsed(rows, window, errors.item(0)):
            self._begin_stall(rows[:1], window, -1.0, saturated=False)
        elif stuck > _SURE:
            side, frozen = math.copysign(1, gaps[onset]), repeats.item(onset) > _TELLING
            self._take_as_stuck(rows[: onset + 1], window, side, frozen=frozen)
        elif stuck > _SUSPECT:
            self.suspicion = Suspicion(window.push(onset), window.spread, row - rows.item(onset))
        self.weaker = float(regimes.changed[np.abs(regimes.gains - 0.4) < 0.4].sum())
        return None

    def _take_as_stuck(self, rows: Ints, window: Window, side: float, *, frozen: bool) -> None:
        """Tell a floor within a limit from a stall, and a ceiling from a reading gone wrong."""
        mean = float(window.outcomes[: len(rows)].mean())
        # How much of the record lay further from the goal.
        further = math.copysign(1, mean - self._parts.level()) * (
            self._record(rows.item(-1)) - mean
        )
        passed = np.mean(further > (1e-9 * abs(mean) if frozen else _BACK * window.spread))
        met = self._parts.is_met(mean)
        if met and self._parts.goal.limit and not (frozen and passed):
            self._begin_surplus(rows.item(-1), rows.item(0), window.spread)
        elif frozen or not met:
            self._relapse = min(self._relapse + _RELAPSE * (not frozen), 3 * _RELAPSE)
            self._begin_stall(rows, window, side, saturated=bool(passed <= _RARE and not met))

    def _begin_stall(
        self, rows: Ints, window: Window, side: float, *, saturated: bool, surplus: bool = False
    ) -> None:
        outcomes = window.outcomes[: len(rows)]
        self.restart(rows.item(-1))
        self._parts.leave_out(rows, stuck=True)
        frozen = not np.ptp(outcomes)
        self.stall = Stall(
            side, window.spread, window.push(0), outcomes.item(0), frozen, saturated, surplus
        )

    def _begin_surplus(self, onset: int, row: int, spread: float) -> None:
        """Take the rows from `onset` for stuck, with any just before that had a surplus too."""
        parts = self._parts
        first = min(onset, max(self.surplus.tight - parts.history.origin, row - WINDOW, 0) + 1)
        rows = row - np.flatnonzero(~np.isnan(parts.outcomes[first : row + 1][::-1]))
        window = self._window(rows, spread)
        parts.trace[BREAK, rows] = 0.0
        self._begin_stall(rows, window, -parts.goal.side, saturated=False, surplus=True)
        parts.update(parts.history.size)

    def give_up_surplus(self, row: int) -> None:
        """Note that another outcome shows the knob to act, so a surplus is real."""
        if self.stall and self.stall.surplus:
            self._end_surplus(self.stall, self._parts.history.measured().item(-1), row, real=True)
        self.surplus.tight = self._parts.history.origin + row

    def _end_surplus(self, stall: Stall, shown: int, row: int, *, real: bool) -> None:
        """Go on from row `shown`, whose outcome followed a pulse or broke the limit.

        If the surplus was `real`, the knob acted all along, and the stall's outcomes count.
        """
        parts, rows = self._parts, self._rows(max(row, shown))
        met = rows[[parts.is_met(outcome) for outcome in parts.outcomes[rows].tolist()]]
        # A cut that breaks the limit has found the edge of a floor, as one that only shows has.
        cut = self.surplus.is_cutting
        if rows[0] not in met and not (cut and len(met)):
            self._relapse = min(self._relapse + _RELAPSE, 3 * _RELAPSE)
        elif self._may_be_floor(met, stall.spread):
            parts.floor = floor_under(parts, met)
            parts.revise(0)
        parts.leave_out(
            np.arange(self._first, rows[0] + 1) if real else np.array([shown]), stuck=False
        )
        error = parts.outcomes[shown] - parts.effects[shown] - parts.trace[FORECAST, shown]
        if not real and abs(error) > _APART * stall.spread:
            parts.mark_break(shown)
        self._resume(row)

    def _resume(self, row: int) -> None:
        self._stand_down(row)
        self.surplus.tight = self._parts.history.origin + row
        self._parts.update(self._parts.history.size)

    def _may_be_floor(self, rows: Ints, spread: float) -> bool:
        """Whether outcomes that hardly respond lie well within a limit."""
        parts, side = self._parts, self._parts.goal.side
        rooms = side * (self._parts.level() - parts.outcomes[rows])
        # Where it is only approached, the outcomes furthest from the limit are nearest to it.
        deepest = np.sort(rooms)[len(rooms) // 2 :]
        room, noise = deepest.item(0), min(float(deepest.std()) * 2, spread)
        return bool(room > _BACK * noise and rooms[0] > 0)

    def _follow(self, stall: Stall, row: int, error: float) -> Change | None:
        """Follow a stall. The plant may be back as it was, or be responding from a new level."""
        parts, outcome = self._parts, self._parts.outcomes.item(row)
        repeated, thawed = outcome == stall.outcome, stall.frozen and stall.steps > 0
        stall.frozen, stall.steps = stall.frozen and repeated, stall.steps + 1
        stall.outcome += (outcome - stall.outcome) / min(stall.steps + 1, WINDOW)
        if stall.surplus:
            prompt = self.surplus.is_first
            if self.surplus.is_false(row - stall.steps, row):
                parts.leave_out(np.arange(self._first, row + 1), stuck=False)
                self._resume(row)
            elif (shown := self.surplus.follow(row, stall.spread)) is not None:
                self._end_surplus(stall, shown, row, real=prompt and shown < row)
            return None
        if repeated:
            return None
        rows, onset = self._rows(row), 0
        stall.futile = stall.futile or self._is_futile(stall, rows[:_LASTING])
        back = stall.side * error < _BACK * stall.spread
        met = parts.is_met(stall.outcome)
        lull = not thawed and stall.steps >= _LASTING
        if met and parts.goal.limit and lull:
            back, onset = True, len(rows) - 1  # Readings that go on varying are a lull.
        back = back or (met and stall.saturated)
        if not (back or thawed):
            # At the edge of a floor or a ceiling only part of a move shows, as a new gain would.
            window = self._window(rows, stall.spread)
            regimes = weigh(window, stuck_account(window), _STUCK_ANEW, _EDGE)
            resumed = regimes.responding + regimes.changed.sum((0, 2))
            onset = int(resumed.argmax())
            if resumed.sum() < _RESUMED:
                return None
        parts.leave_out(rows[: onset + 1], stuck=False)
        # If stalls keep coming back, a new level would build each one's push into the next.
        if abs(error) > _APART * stall.spread and not (back and self._relapse > 1.5 * _RELAPSE):
            parts.mark_break(rows.item(onset))
        self.restart(rows.item(onset))
        self._calm = self._first
        parts.update(parts.history.size)
        return self._diagnose(row)

    def _is_futile(self, stall: Stall, rows: Ints) -> bool:
        parts = self._parts
        settings = parts.plant.behind(parts.history.settings, rows)
        if len(rows) < _LASTING or not any((settings == end).all() for end in parts.range):
            return False
        return not may_be_ceiling(parts, rows, stall.spread)

    def _rows(self, last: int) -> Ints:
        """Return the present regime's last few measured rows, the latest first."""
        rows = np.flatnonzero(~np.isnan(self._parts.history.outcomes[: last + 1]))[
            : -WINDOW - 1 : -1
        ]
        if rows[0] - rows[-1] >= len(rows):  # Much may change in a long pause, such as a night.
            gaps = rows[:-1] - rows[1:]
            rows = rows[: 1 + np.append(gaps > 3 * np.median(gaps), True).argmax()]
        return rows[rows >= self._first]

    def _window(self, rows: Ints, spread: float) -> Window:
        """Return some rows, with their effects under the plant and under each of its rivals."""
        parts, rivals = self._parts, self.rivals()
        acting = [
            plant.behind(parts.actings if plant.inertia else parts.settings, rows)
            for plant in rivals
        ]
        effects = parts.plant.gain * np.array(acting)
        return Window(parts.outcomes[rows], parts.trace[SHAPE, rows], effects, spread)

    def rivals(self) -> list[Plant]:
        """Return the plant, and then those with another delay, with no inertia, or a warm-up."""
        form, gain, delay, inertia, _ = plant = self._parts.plant
        delays = range(PRIOR.longest_delay + 1) if self._free else [delay]
        others = [Plant(form, gain, other, inertia) for other in delays] + [
            Plant(form, gain, delay)
        ]
        if self._parts.terms > LAGS:
            others += [Plant(form, gain, k, warms_up=True) for k in delays[:WARM_UPS] if k]
        return list(dict.fromkeys([plant, *others]))

    def _change(self, regimes: Posterior, rows: Ints) -> Change:
        _, onset, line = best = np.unravel_index(regimes.changed.argmax(), regimes.changed.shape)
        plant, ratio = self.rivals()[line], float(regimes.gains[best])
        doubt = float(regimes.gain_errors[best]) / abs(ratio)
        return Change(plant._replace(gain=ratio * plant.gain), rows.item(onset), doubt)

    def _record(self, stop: int) -> Floats:
        """Return the outcomes before row `stop` that were not stuck."""
        outcomes = self._parts.outcomes[:stop] + self._parts.left_out[:stop]
        return np.asarray(outcomes[~np.isnan(outcomes)])

    def _repeats(self, rows: Ints, window: Window) -> Floats:
        """Return the log odds for a frozen reading since each onset, as repeats are rare or not."""
        if len(rows) < 2 or window.outcomes[0] != window.outcomes[1]:
            return np.zeros(len(rows))
        same = np.minimum.accumulate(window.outcomes == window.outcomes[0])
        record = self._record(rows.item(same.sum() - 1))
        # Where there is no noise, good control gives one outcome again and again.
        usual = max(np.sum(np.diff(record) == 0), np.sum(record == window.outcomes[0]))
        rate = max((int(usual) + 1) / (len(record) + 1), _RAREST)
        moves = np.diff(window.effects[0], prepend=window.effects[0, 0]) != 0
        return np.asarray(-math.log(rate) * moves.cumsum() * same)

    def _has_collapsed(self, rows: Ints, window: Window, error: float) -> bool:
        """Whether the outcome has fallen to next to nothing, as hardly ever and by no move."""
        outcome, scale = window.outcomes.item(0), self._parts.plant.form.outcome
        own = window.effects.item(0, min(1, len(rows) - 1)) - window.effects.item(0, 0)
        if -error < max(_PLUNGE * window.spread, 2 * own):
            return False
        least = _COLLAPSE * scale.back(outcome - error)
        if not abs(scale.back(outcome)) < least:
            return False
        low = scale.back(self._record(rows.item(0))) < least
        return not low[-1:].any() and low.sum() <= _RARE * len(low)

    def slide(self, dropped: int) -> None:
        self._first, self._calm = max(self._first - dropped, 0), max(self._calm - dropped, 0)

    def dump(self) -> Plain:
        return {
            "stall": self.stall and asdict(self.stall),
            "suspicion": self.suspicion and asdict(self.suspicion),
            "surplus": self.surplus.dump(),
            "alarm": self._alarm,
            "weaker": self.weaker,
            "relapse": self._relapse,
            "rows": [self._first, self._calm],
            "tried": [end for end in self.tried if math.isfinite(end)],
            "age": self._age,
        }

    def load(self, state: Plain) -> None:
        stall, suspicion = state["stall"], state["suspicion"]
        for value in (*(stall or {}).values(), *(suspicion or {}).values()):
            finite("an upset", float(value))
        self.stall, self.suspicion = stall and Stall(**stall), suspicion and Suspicion(**suspicion)
        self.surplus.load(state["surplus"])
        self._alarm, size = finite("alarm", state["alarm"]), self._parts.history.size
        self._first, self._calm = (whole("a row", row, 0, size) for row in state["rows"])
        self.weaker, self._relapse = (finite(name, state[name]) for name in ("weaker", "relapse"))
        self._age, tried = whole("age", state["age"]), state["tried"]
        if tried:
            self.tried = finite("a setting", tried[0]), finite("a setting", tried[1])
