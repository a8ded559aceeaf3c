"""All that a tracker has learnt: the history, a response for each form, and the cycles."""

import numpy as np

from dialin.contract import Plain
from dialin.cycles import CycleModel
from dialin.ground.arrays import Floats, Ints
from dialin.tracking.autoregression import missing_lag
from dialin.tracking.forms import Form, band
from dialin.tracking.gain import ENOUGH_DOUBT
from dialin.tracking.history import History
from dialin.tracking.response import Response
from dialin.tracking.timeline import Timeline
from dialin.validate import finite, flag, whole

MEMORY = 2048
MAX_AHEAD = 1024

_KNOWN_DOUBT = 0.35
_SWITCH_ERRORS, _SWITCH_MARGIN = 2.0, 0.03
_MAX_PERIODS = 4
_RIVAL_TURN = 4
_REFIT_SHARE = 16  # The next refit comes once the history has grown by this part of itself.
_SETTLING = 32
_STALE_GAIN = 1.3


class Model:
    """The form that explains the outcomes best is the `leader`, and alone follows every step.

    The leader is refitted after each outcome at first, and then ever less often.
    """

    def __init__(
        self, forms: list[Form], target: float, tolerance: float, direction: int, timeline: Timeline
    ) -> None:
        self.history = History(MEMORY, MAX_AHEAD)
        self._responses = [
            Response(form, self.history, band(form.outcome, target, tolerance)[1], direction)
            for form in forms
        ]
        self.leader = self._responses[0]
        self.cycles = CycleModel(timeline.clock, series=1)
        self.ready = False
        self._tolerance, self._direction, self._timeline = tolerance, direction, timeline
        self._outcomes = self._due = self._refits = 0
        self._cycle_gain = 0.0

    @property
    def now(self) -> int:
        """The latest step."""
        return self.history.origin + self.history.size - 1

    def advance(self, step: int) -> None:
        """Make `step`, which is past the latest, the latest."""
        history, first = self.history, self.history.size
        dropped = history.extend(step)
        first = min(max(first - dropped, 0), history.size - 1)
        self._forecast_cycle(first, history.size)
        self.leader.revise(first)
        if dropped:
            for response in self._responses:
                response.slide(dropped)
            self.leader.rebuild()

    def rewind(self, step: int) -> None:
        """Forget `step` and all after it."""
        self.history.truncate(max(step - self.history.origin, 0))
        self.leader.rebuild()

    def forecast(self, ahead: int, steps: int) -> Floats:
        """Return the leader's disturbance for `steps` steps, from `ahead` past the latest."""
        row = self.history.size - 1
        if ahead + steps > 1:
            self._forecast_cycle(row + 1, row + ahead + steps)
        return self.leader.forecast(row, ahead + steps)[ahead:]

    def cycle_shape(self, first: int, stop: int) -> Floats:
        """Return what the cycle model now expects at some rows."""
        origin = self.history.origin
        times = np.array([self._timeline.time(origin + row) for row in range(first, stop)])
        return self.cycles.forecast(times)[0][:, 0]

    def learn(self, row: int) -> None:
        """Take in the outcome that the history now holds at `row`."""
        self.leader.observe(row)
        self._outcomes += 1
        if self._outcomes > _SETTLING:  # Until then, probes and an unsure level distort the swing.
            self._feed_cycle(row)
        changed = self.ready and self._outcomes > _SETTLING and self.leader.notice_change(row)
        if changed or self._outcomes >= self._due:
            self._refit()

    def dump(self) -> Plain:
        return {
            "history": self.history.dump(),
            "responses": [response.dump() for response in self._responses],
            "leader": self._responses.index(self.leader),
            "cycles": self.cycles.dump(),
            "cycle_gain": self._cycle_gain,
            "ready": self.ready,
            "counts": [self._outcomes, self._due, self._refits],
        }

    def load(self, state: Plain) -> None:
        self.history.load(state["history"])
        for response, saved in zip(self._responses, state["responses"], strict=True):
            response.load(saved)
        self.leader = self._responses[whole("leader", state["leader"])]
        self.cycles.load(state["cycles"])
        self._cycle_gain = finite("cycle_gain", state["cycle_gain"])
        self.ready = flag("ready", state["ready"])
        self._outcomes, self._due, self._refits = (whole("a count", n) for n in state["counts"])

    def _refit(self) -> None:
        measured, leader = self.history.measured(), self.leader
        if len(measured) > 1:
            self._refits += 1
            turn = _RIVAL_TURN * (1 if self._outcomes < MEMORY else 2)
            searching = not self.ready and self._outcomes >= _SETTLING
            if searching or self._refits % turn == 0:
                self._hold_contest(measured, searching=searching)
            else:
                leader.refit(measured, self._likely_periods(), searching=searching)
            self.ready = self.ready or self._is_ready()
        self.leader.rebuild()
        ratio = self._cycle_gain / (self.leader.gain or 1.0)
        stale = self._outcomes < MEMORY and not 1 / _STALE_GAIN < ratio < _STALE_GAIN
        if self.ready and (stale or self.leader is not leader):
            self._relearn_cycles(measured)
        age = np.count_nonzero(measured >= self.leader.since)
        calm = self._outcomes > MEMORY and self.leader.estimate.doubt < ENOUGH_DOUBT
        self._due = self._outcomes + 1 + int(age) * (2 if calm else 1) // _REFIT_SHARE

    def _hold_contest(self, measured: Ints, *, searching: bool) -> None:
        """Refit every form, and pass the lead to one whose errors are clearly smaller.

        While control is good, a form that understates the slope predicts well just by expecting
        the target. So a flatter rival must also make up for its flatness.
        """
        settings, outcomes = self.history.settings[measured], self.history.outcomes[measured]
        periods, losses = self._likely_periods(), {}
        for response in self._responses:
            errors = outcomes - response.refit(measured, periods, searching=searching)
            losses[response] = np.log(np.hypot(errors, self._tolerance / 4))
        if len(measured) < _SETTLING:
            return  # A dozen terms fit so few outcomes in any form.
        for rival in (each for each in self._responses if each.estimate.doubt < _KNOWN_DOUBT):
            lead = losses[self.leader] - losses[rival]
            flatness = self.leader.log_slope(settings, outcomes) - rival.log_slope(
                settings, outcomes
            )
            chance = _SWITCH_ERRORS * lead.std() / np.sqrt(len(lead))
            if lead.mean() > max(chance, _SWITCH_MARGIN) + max(flatness, 0) / 2:
                self.leader = rival

    def _is_ready(self) -> bool:
        if self._direction:
            return self.leader.gain != 0
        return self.leader.estimate.doubt < _KNOWN_DOUBT

    def _likely_periods(self) -> list[float]:
        """Return the periods to use as lags. One once found stays until others crowd it out."""
        likely = [cycle for cycle in self.cycles.cycles() if cycle.probability > 0.5]
        found = [cycle.length / self._timeline.length for cycle in likely]
        longest = self._timeline.longest_period()
        echo = missing_lag(self.leader.trace[:, : self.history.size], int(min(longest, MEMORY / 3)))
        periods: list[float] = []
        for period in found[:2] + ([echo] if echo else []) + self.leader.periods + found[2:]:
            if 2 <= period <= MEMORY / 3 and all(abs(period - kept) > 1.5 for kept in periods):
                periods.append(period)
        return periods[:_MAX_PERIODS]

    def _relearn_cycles(self, measured: Ints) -> None:
        """Replay the disturbance as now understood: a wrong gain or form had distorted it."""
        self.cycles = CycleModel(self._timeline.clock, series=1)
        self._cycle_gain, first = self.leader.gain, 0
        for row in measured[_SETTLING:].tolist():
            self._forecast_cycle(first, row + 1)
            self._feed_cycle(row)
            first = row + 1
        self._forecast_cycle(first, self.history.size)
        self.leader.rebuild()

    def _feed_cycle(self, row: int) -> None:
        time = self._timeline.time(self.history.origin + row)
        self.cycles.observe(time, 0, self.leader.swing(row))

    def _forecast_cycle(self, first: int, stop: int) -> None:
        self.history.cycle[first:stop] = self.cycle_shape(first, stop)
