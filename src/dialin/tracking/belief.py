"""All that is believed about one outcome, and when each part of that is learnt anew."""

import math
from typing import Any

import numpy as np

from dialin.contract import Plain, pack, unpack_into
from dialin.cycles.short_term import BREAK, ERROR, FORECAST, PERIODIC, SHAPE, SPREAD, VALUE
from dialin.ground.arrays import Floats, Ints
from dialin.ground.scales import Scale
from dialin.tracking import upsets
from dialin.tracking.disturbance import Disturbance
from dialin.tracking.history import FULL, History, slide
from dialin.tracking.identification import Estimate, Moments, assumed, identify, lagged
from dialin.tracking.plant import LAGS, PRIOR, Form, Plant, read_plant, respond
from dialin.tracking.timeline import Timeline
from dialin.tracking.upsets import Reading, Stall, Upset
from dialin.validate import whole

_FEWEST_OUTCOMES, _SURE, _USABLE_DOUBT = 8, 0.995, 0.75  # When the plant is first acted on.
_REFIT_SHARE, _LONGEST_WAIT, _PROBES_A_FIT = 8, 256, 32
_MOVED = 0.2  # A change of the plant by this share distorts the cycles.
_HALF_LIFE, _FADED_DOUBT = 4000, 0.3
_CHANGED_DOUBT = 0.2
_COLLAPSE = 0.05  # An outcome below this share of the expected one is taken for an outage.
_SETTING, _ACTING, _PROBES, _OUTCOME, _EFFECT, _STALLED = range(6)  # The last is NaN in a stall.


class Belief:
    """The plant and the disturbance, learnt in turn from a history.

    `band` is a level of the outcome and a distance from it that matters, which set the scale.
    """

    def __init__(
        self,
        forms: list[Form],
        timeline: Timeline,
        band: tuple[float, float],
        delay: int | None,
        direction: int,
    ) -> None:
        self.forms, self._timeline, self._band = forms, timeline, band
        self._delay, self.direction = delay, direction
        self.history = History()
        self.estimate = Estimate(Plant(forms[0], delay=delay or 0))
        self.plant = self._cycles_plant = self.estimate.plant
        self.disturbance = Disturbance(self.history, timeline, self.resolution)
        self.ready = False
        self.upset: Upset | None = None
        self.stall: Stall | None = None
        self.fits = 0
        self._rows = np.zeros((_STALLED + 1, FULL))
        self._earlier = Moments.none(len(forms))  # From rows that are gone, or before `_since`.
        self._since = 0  # The row at which the plant last changed. Earlier effects are fixed.
        self._done = 0  # Rows before this are up to date.
        self._watched = -1
        self._outcomes = self._due = self._probes = 0

    @property
    def trace(self) -> Floats:
        return self.disturbance.short.trace

    @property
    def resolution(self) -> float:
        """The distance that matters, on the outcome's scale."""
        (level, distance), scale = self._band, self.plant.form.outcome
        return float(scale.forward(level + distance) - scale.forward(level))

    def advance(self, step: int, setting: float) -> None:
        """Make `step` the latest. `setting` has been in use since the last."""
        history = self.history
        if (dropped := history.overflow(step)) and history.size:
            self._slide(dropped)
        history.extend(step, setting)

    def revise(self, row: int) -> None:
        """Note that the history has changed at `row`."""
        self._done = min(self._done, row)

    def learn(self, row: int) -> None:
        """Take in the outcome that the history now holds at `row`."""
        history, self._outcomes = self.history, self._outcomes + 1
        if self._outcomes == 1 or row < 2:
            self._mark_start()
        self._rows[_STALLED, row] = math.nan if self.stall and row > self._watched else 0.0
        self._update(history.size)
        self._probes += history.draws.item(0, row) != history.draws.item(1, row) > -math.inf
        if self.ready and row > self._watched:
            self._watch(row)
        self._watched = max(self._watched, row)
        stop = min(history.size, self._row(self.upset.onset)) if self.upset else history.size
        if self.disturbance.is_due(stop):
            self.disturbance.learn(stop, history.size)
            self.revise(history.size - 1)
        if (self._outcomes >= self._due or self._probes >= _PROBES_A_FIT) and not (
            self.upset and self.upset.outside
        ):
            self.fit()

    def fit(self, rounds: int = 1) -> None:
        history = self.history
        self._mark_start()
        for _ in range(rounds):
            self._update(history.size)
            self.disturbance.fit(history.size)
            if (moments := self._moments(history.size)) is not None:
                self._adopt(self._identify(self._earlier + moments))
        estimate, age = self.estimate, len(self.probed_rows())
        contrary = estimate.plant.gain * self.direction < 0
        known = estimate.effect > _SURE and estimate.doubt < _USABLE_DOUBT / (4 if contrary else 1)
        self.ready = self.ready or (known and age >= _FEWEST_OUTCOMES)
        if self.ready and not self.upset and _distance(self.plant, self._cycles_plant) > _MOVED:
            self._relearn()
        wait = min(age // _REFIT_SHARE, _LONGEST_WAIT) if self.ready else age // 10
        self._due = self._outcomes + 1 + wait
        self._probes, self.fits = 0, self.fits + 1

    def finding(self) -> Plain | None:
        """Return the plant as known. It is evidence too: its probes may have left the history."""
        if not self.ready:
            return None
        return self.plant.dump()

    def recover(self, finding: Plain | None) -> None:
        """Learn from a history and a `finding` alone."""
        self._outcomes, self._watched = len(self.history.measured()), self.history.size - 1
        if finding:
            self._assume(read_plant(self.forms, finding), self.history.size - 1)
            self.ready = True
            self.disturbance.short.rescale(self.resolution)
        if self._outcomes:
            self.fit(rounds=1 if finding else 4)
            self._relearn()
            self.fit(rounds=3)

    def expected(self, row: int, steps: int) -> Floats:
        """Return the disturbance forecast for some rows, which may lie past the history."""
        self._update(min(row, self.history.size))
        self.disturbance.run(min(self._done, row), row + steps)
        return self.trace[FORECAST, row : row + steps]

    def trusted(self, row: int, steps: int, *, testing: bool) -> Floats:
        """Return as much of that forecast as the evidence supports acting on."""
        expected = self.expected(row, steps)
        if self.stall:
            return expected + testing * self.stall.test(self.plant.delay)
        if self.upset and self.upset.serious:
            periodic = self.trace[SHAPE, row : row + steps]
            return periodic + self.upset.trusted(expected - periodic)
        return expected

    def acting(self, row: int, *, probes: bool = True) -> float:
        """Return what is acting after the setting of `row`, once its delay is over."""
        self._update(max(row + 1, 1))
        acting = self._rows.item(_ACTING, max(row, 0))
        if probes or not self.plant.inertia:
            return acting
        first = max(row + 1 - 4 * LAGS, 0)
        recent = self._rows[_PROBES, first : row + 1][::-1]
        return acting - (1 - self.plant.inertia) * float(
            recent @ self.plant.inertia ** np.arange(len(recent))
        )

    def spread(self) -> float:
        """Return the scale of the next error."""
        return self.trace.item(SPREAD, max(self._done - 1, 0))

    def activity(self) -> float:
        """Return the mean square effect of the recent moves, probes apart."""
        first = max(self._done - 128, 0)
        rows = self._rows[:, first : self._done]
        moves = np.diff(rows[_SETTING] - rows[_PROBES]) * self.plant.strength
        return float(moves @ moves) / max(len(moves), 1)

    def _update(self, stop: int) -> None:
        """Infer the disturbance of the rows before `stop`."""
        if (first := self._done) >= stop:
            return
        (form, gain, delay, inertia), rows, history = self.plant, self._rows, self.history
        # One row is the usual case, and ten times quicker as a number than as an array.
        span: Any = first if stop - first == 1 else slice(first, stop)
        rows[_SETTING, span] = form.setting.forward(history.settings[span])
        rows[_OUTCOME, span] = outcomes = form.outcome.forward(history.outcomes[span])
        probed = stop - first > 1 or not math.isnan(history.draws.item(0, first))
        rows[_PROBES, first:stop] = self._probe_sizes(form, slice(first, stop)) if probed else 0.0
        settled = rows[_EFFECT, first : self._since].copy() if first < self._since else None
        respond(rows[_SETTING, :stop], rows[_ACTING], rows[_EFFECT], gain, delay, inertia, first)
        if settled is not None:
            rows[_EFFECT, first : self._since] = settled
        self.trace[VALUE, span] = outcomes - rows[_EFFECT, span] + rows[_STALLED, span]
        self.disturbance.run(first, stop)
        self._done = stop

    def _probe_sizes(self, form: Form, span: slice) -> Floats:
        """Return the coin's share of each setting. It has none in one that was overridden."""
        draws, used = self.history.draws[:, span], self.history.settings[span]
        heads, tails = form.setting.forward(draws)
        return np.where(np.abs(used - draws[0]) < np.abs(used - draws[1]), (heads - tails) / 2, 0.0)

    def _mark_start(self) -> None:
        if len(measured := self.history.measured()) and not self.trace[BREAK, measured[0]]:
            self.trace[BREAK, measured[0]] = 1.0
            self.revise(measured[0])

    def _moments(self, stop: int) -> Moments | None:
        """Return what the probes before row `stop` showed, if there were any."""
        short, lag, probes = self.disturbance.short, self._delay or 0, self._rows[_PROBES, :stop]
        near = np.convolve(probes != 0, np.arange(lag + LAGS) >= lag)[:stop] if stop else probes
        near[: self._since] = False
        rows = np.flatnonzero(
            near & ~np.isnan(self.trace[VALUE, :stop]) & (self.trace[BREAK, :stop] == 0)
        )
        if not len(rows):
            return None
        present = self.plant.form
        whitened = {
            scale: lagged(
                short.whiten(self._probe_sizes(present._replace(setting=scale), slice(stop))),
                rows,
                lag,
            )
            for scale in {form.setting for form in self.forms}
        }
        errors = self.trace[ERROR, rows] + np.einsum(
            "k,kt->t", self.plant.response(lag), whitened[present.setting]
        )
        # Another form's effects are converted at the outcome that was expected without the probes.
        usual = self.trace[FORECAST, rows] + self._rows[_EFFECT, rows]
        usual -= np.einsum("k,kt->t", self.plant.response(lag), lagged(probes, rows, lag))
        level = present.outcome.back(usual)
        columns = [
            np.vstack((whitened[form.setting] * _conversion(form, present, level), errors))
            for form in self.forms
        ]
        # Until the probes' effects are known, they would pass for a spell of noise.
        spread = (
            None
            if self.ready
            else float(np.quantile(np.abs(errors), 0.75)) + short.bounds.least_spread
        )
        return Moments.of(columns, short.precisions(rows, spread))

    def _identify(self, moments: Moments) -> Estimate:
        return identify(moments, self.forms, self.plant.form, self._delay, self.direction)

    def _adopt(self, estimate: Estimate) -> None:
        self.estimate, before = estimate, self.plant
        if estimate.effect < 0.3 or (self.ready and estimate.effect < 0.9):
            self.plant = before if self.ready else before._replace(gain=0.0)
        elif estimate.plant.form == before.form or estimate.effect > _SURE:
            self.plant = estimate.plant
        self._done = 0
        if self.plant.form != before.form:
            self.upset = self.stall = None
            self._rows[_STALLED, : self._since] = math.nan
            self.trace[PERIODIC] = 0.0
            self.disturbance.short.rescale(self.resolution)
            self._relearn()
        elif self.upset:  # The disturbance has moved with the plant.
            row = self._row(self.upset.onset)
            effect = self._rows.item(_EFFECT, row)
            self._update(self.history.size)
            self.upset.anchor += effect - self._rows.item(_EFFECT, row)

    def _relearn(self) -> None:
        self._update(self.history.size)
        self.disturbance.relearn(self.history.size)
        self.disturbance.fit(self.history.size)
        self._cycles_plant, self.upset = self.plant, None

    def _watch(self, row: int) -> None:
        """Follow upsets and stalls to the outcome at `row`."""
        outcome, effect = self._rows[_OUTCOME : _EFFECT + 1, row].tolist()
        seen = Reading(outcome, effect, self.trace.item(SHAPE, row))
        error = outcome - effect - self.trace.item(FORECAST, row)
        if self.stall and not self._is_back(self.stall, row, seen, error):
            return
        spread = max(self.trace.item(SPREAD, max(row - 1, 0)), self.resolution / 4)
        frozen = self._frozen_rows(row, spread)
        if not (self.upset or frozen or abs(error) > upsets.SURPRISE * spread):
            return
        step, scale = self.history.origin + row, self.plant.form.outcome
        upset = self.upset = self.upset or Upset.begin(step, seen, error, spread, scale.log)
        goes_on = upset.see(step, seen, error, self.plant)
        if frozen or self._has_collapsed(row, seen, error, upset.spread):
            self._begin_stall(upset, seen, np.array(frozen or [row]))
        elif not goes_on or step - upset.onset >= upsets.LONGEST:
            self.upset = None
        elif upset.alarm > upsets.LOUD or upset.outside:
            rows = self._measured_since(upset.onset, row)
            spans = [rows] * (len(rows) > 3) + [rows[-6:]] * (len(rows) > 6)
            changed = any(self._has_changed(span, upset.spread) for span in spans)
            if upset.is_stalled and spans and not changed:
                self._begin_stall(upset, seen, rows)

    def _is_back(self, stall: Stall, row: int, seen: Reading, error: float) -> bool:
        """Follow a stall. Return whether it has ended with the plant as it was."""
        if (verdict := stall.see(seen, error, self.plant.delay)) == "stalled":
            if len(rows := self._measured_since(stall.onset, row)[-upsets.LONGEST :]) > 3:
                self._has_changed(rows, stall.spread)
            return False
        self.stall, self._rows[_STALLED, row] = None, 0.0
        if verdict == "responding":
            self.trace[BREAK, row] = 1.0
            self.upset = stall.as_upset(self.history.origin + row, error)
        self.revise(row)
        self._update(self.history.size)
        return verdict == "back"

    def _has_changed(self, rows: Ints, spread: float) -> bool:
        """Take up another plant, if these rows call for one."""
        first, outcomes = self._delay or 0, self._rows[_OUTCOME, rows]
        delays = first + np.arange(PRIOR.longest_delay + 1 if self._delay is None else 1)
        acting = self._rows[_ACTING].take(rows - delays[:, None], mode="clip")
        errors = outcomes - self._rows[_EFFECT, rows] - self.trace[FORECAST, rows]
        window = np.vstack((outcomes, self.trace[SHAPE, rows], errors))
        if plant := upsets.new_plant(window, acting, self.plant, first, spread, bool(self.stall)):
            self._change(plant, rows.item(0))
        return plant is not None

    def _has_collapsed(self, row: int, seen: Reading, error: float, spread: float) -> bool:
        """Whether the outcome has just fallen to next to nothing, and not by the setting's move."""
        outcomes, before = self.history.outcomes, max(row - 1, 0)
        least = _COLLAPSE * self.plant.form.outcome.back(seen.outcome - error)
        own = self._rows.item(_EFFECT, before) - seen.effect
        fallen = abs(outcomes.item(row)) < least and not abs(outcomes.item(before)) < least
        return bool(fallen and -error > max(4 * spread, 2 * own))

    def _frozen_rows(self, row: int, spread: float) -> list[int]:
        """Return the last rows if a reading that seldom repeats has done so, against all reason."""
        outcomes, first = self.history.outcomes, row
        while first and outcomes.item(first - 1) == outcomes.item(row):
            first -= 1
        if row - first < 2 or first < _FEWEST_OUTCOMES:
            return []
        earlier = outcomes[:first][self._rows[_STALLED, :first] == 0]
        repeats = (np.count_nonzero(np.diff(earlier) == 0) + 1) / (len(earlier) + 1)
        upset = (
            self.upset and self.upset.alarm > upsets.LOUD and outcomes[row] == np.nanmax(outcomes)
        )
        moved = np.ptp(self._rows[_EFFECT, first : row + 1]) > spread
        return (
            list(range(first, row + 1))
            if upset or (moved and repeats ** (row - first) < 1e-4)
            else []
        )

    def _begin_stall(self, upset: Upset, seen: Reading, rows: Ints) -> None:
        self._rows[_STALLED, rows] = math.nan
        self.revise(rows.item(0))
        self._update(self.history.size)
        gap = seen.outcome - seen.effect - self.trace.item(FORECAST, rows.item(-1))
        pinned = self.history.outcomes[rows[-3:]] == np.nanmax(self.history.outcomes)
        at_ceiling = bool(len(rows) > 1 and pinned.all() and gap > 2 * upset.spread)
        pushed = min(upset.radius, gap)
        self.stall = Stall(
            upset.onset, gap, upset.trial, upset.spread, pushed, at_ceiling, seen, seen, seen
        )
        self.upset = None

    def probed_rows(self) -> Ints:
        """Return the measured rows since the plant changed, or probes moved elsewhere."""
        measured = self.history.measured()
        return measured[measured >= self._since]

    def restart(self) -> None:
        """Forget the probes so far: the knob did nothing where they were made."""
        self._update(self.history.size - 1)
        self._since, self._due = self.history.size - 1, 0
        self.trace[BREAK, self._since] = 1.0

    def _assume(self, plant: Plant, row: int) -> None:
        """Take a plant as found at `row`, with doubt enough to probe."""
        setting, level = self.history.settings[row : row + 1], np.array(self._band[:1])
        slopes = [
            (
                _conversion(form, plant.form, level)
                * _slope(form.setting, setting)
                / _slope(plant.form.setting, setting)
            ).item()
            for form in self.forms
        ]
        self._earlier = assumed(plant.response(self._delay or 0), slopes, _CHANGED_DOUBT)
        self.estimate = Estimate(plant, _FADED_DOUBT, _FADED_DOUBT * abs(plant.gain), 1.0)
        self.plant = self._cycles_plant = plant

    def _change(self, plant: Plant, row: int) -> None:
        """Start afresh from a plant that has changed at `row`."""
        self._assume(plant, row)
        self._since, self._due = row, self._outcomes + _FEWEST_OUTCOMES
        self.upset = self.stall = None
        self._rows[_STALLED, row:] = 0.0
        self.trace[BREAK, [row, self.history.size - 1]] = 1.0
        self.revise(row)

    def _slide(self, dropped: int) -> None:
        size = self.history.size
        self._update(size)
        if (moments := self._moments(min(dropped, size))) is not None:
            self._earlier += moments
        if self.estimate.doubt < _FADED_DOUBT and self._earlier.count:
            self._earlier *= 0.5 ** (min(dropped, FULL) / _HALF_LIFE)
        self.disturbance.slide(dropped, size - 1)
        slide(self._rows, dropped, 0.0)
        self._since, self._watched = max(self._since - dropped, 0), max(self._watched - dropped, -1)
        self._done = 0
        if self.upset and self._row(self.upset.onset) < dropped:
            self.upset = None

    def _measured_since(self, step: int, last: int) -> Ints:
        first = max(self._row(step), 0)
        return first + np.flatnonzero(~np.isnan(self.history.outcomes[first : last + 1]))

    def _row(self, step: int) -> int:
        return step - self.history.origin

    def dump(self) -> Plain:
        self._update(self.history.size)
        plants = (self.plant, self._cycles_plant, self.estimate.plant)
        return {
            "plants": [plant.dump() for plant in plants],
            "estimate": [min(value, 1e300) for value in self.estimate[1:]],
            "disturbance": self.disturbance.dump(),
            "earlier": self._earlier.dump(),
            "effects": pack(self._rows[_EFFECT, : self._since]),
            "stalled": np.flatnonzero(self._rows[_STALLED]).tolist(),
            "upset": _plain(self.upset),
            "stall": _plain(self.stall),
            "ready": self.ready,
            "counts": [self._outcomes, self._due, self._probes, self.fits, self._watched],
        }

    def load(self, state: Plain) -> None:
        plants = (read_plant(self.forms, plant) for plant in state["plants"])
        self.plant, self._cycles_plant, estimated = plants
        self.estimate = Estimate(estimated, *map(float, state["estimate"]))
        self.disturbance.load(state["disturbance"])
        self._earlier.load(state["earlier"])
        self._since = whole("effects", state["effects"]["shape"][0], 0, self.history.size)
        unpack_into(self._rows[_EFFECT, : self._since], state["effects"])
        self._rows[_STALLED, state["stalled"]] = math.nan
        self.upset, self.stall = _restored(Upset, state["upset"]), _restored(Stall, state["stall"])
        self.ready = bool(state["ready"])
        self._outcomes, self._due, self._probes, self.fits, self._watched = map(
            int, state["counts"]
        )
        self._update(self.history.size)


def _plain(state: Upset | Stall | None) -> Plain | None:
    if state is None:
        return None
    return {k: list(v) if isinstance(v, tuple) else v for k, v in vars(state).items()}


def _restored(kind: Any, saved: Plain | None) -> Any:
    if saved is None:
        return None
    names = ("mark", "first", "last", "worst")
    readings = {name: Reading(*saved[name]) for name in names if name in saved}
    return kind(**saved | readings)


def _distance(plant: Plant, other: Plant) -> float:
    """Return how far two responses differ, as a share of the first."""
    if plant.form != other.form:
        return math.inf
    first = min(plant.delay, other.delay)
    response = plant.response(first)
    return float(np.linalg.norm(response - other.response(first)) / np.linalg.norm(response))


def _slope(scale: Scale, values: Floats) -> Floats:
    return 1 / (np.maximum(values, 0) + scale.shift) if scale.log else np.ones(len(values))


def _conversion(form: Form, present: Form, outcomes: Floats) -> Floats:
    """Return what a small effect on `form`'s scale comes to on the present one."""
    return _slope(present.outcome, outcomes) / _slope(form.outcome, outcomes)
