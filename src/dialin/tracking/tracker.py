"""`Tracker`: hold an outcome in a band while the world cycles and drifts."""

import math
from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime

import numpy as np

from dialin.contract import Learner, Plain, pack, unpack_into
from dialin.cycles import Cycle
from dialin.errors import refusal
from dialin.ground.clock import Clock, Moment, Period, is_dated
from dialin.ground.knob import Knob
from dialin.randomness import make_streams, resolve_seed, uniform
from dialin.tracking.forms import possible_forms
from dialin.tracking.model import Model
from dialin.tracking.outlook import Forecast, Status, Step
from dialin.tracking.probing import first_probe, probe
from dialin.tracking.prospects import prospects
from dialin.tracking.steering import Steering
from dialin.tracking.target import LARGEST, Target
from dialin.tracking.timeline import Timeline
from dialin.validate import between, flag, whole

MAX_FORECAST = 1000
_STRAGGLE = 2  # Asks from several processes may arrive this many steps out of order.


class Tracker(Learner[float]):
    """Picks, step after step, the setting most likely to keep an outcome near its target.

    It learns the direction, gain and form of the response and the cycles of the disturbance
    while it runs. A setting is taken to act on its own step's outcome.

    Args:
        low, high: The range of the setting.
        target: The outcome wanted. `ask` can change it.
        tolerance: Half the width of the band: a number, or a share of the target such as "10%".
        integer, log: Whether settings are whole numbers, and whether they span powers of ten.
        max_step: The largest change of the setting from one step to the next.
        move_cost: The cost of moving the setting by one unit, where a miss costs 1.
        start: The setting in use now. The first probes are made around it.
        increasing: Whether a higher setting raises the outcome, if that is known.
        step: How long a step lasts, such as "1h". By default, the usual gap between times.
        max_period, periods, timezone: The longest cycle to look for, cycles known to be there,
            and the zone whose wall clock they follow.
        seed: Repeats the probes exactly.
    """

    kind = "tracker"
    timed = True
    clock: Clock

    def __init__(
        self,
        *,
        low: float,
        high: float,
        target: float,
        tolerance: float | str,
        integer: bool = False,
        log: bool = False,
        max_step: float | None = None,
        move_cost: float = 0.0,
        start: float | None = None,
        increasing: bool | None = None,
        step: Period | None = None,
        max_period: Period | None = None,
        periods: Iterable[Period] = (),
        timezone: str | None = None,
        seed: int | None = None,
    ) -> None:
        self.knob = Knob(low, high, integer, log, max_step)
        self.clock = Clock(max_period, periods, timezone)
        self._target = Target(target, tolerance)
        self._steering = Steering(self.knob, between("move_cost", move_cost, 0), self._target)
        self._start = None if start is None else self.knob.check(start, "start")
        self._increasing = None if increasing is None else flag("increasing", increasing)
        self._timeline = Timeline(self.clock, step)
        self._seed = resolve_seed(seed)
        self._streams = make_streams(self._seed, "tracker")
        self._model = self._new_model()
        self._setting = self._start
        self._asked: int | None = None
        self.status = Status.LEARNING
        """How the last setting asked for stands."""

    def ask(self, at: Moment | None = None, target: float | Iterable[float] | None = None) -> float:
        """Return the setting for the step at `at`. Asking again within a step repeats it.

        `target` holds from this step on. A list gives the coming steps' targets too, which lets
        a tracker with a largest step start moving early.
        """
        time = self.clock.read(at)
        targets = None if target is None else self._target.check(target)
        self._check_order(time, at)
        step = self._reach(time, at)
        self.clock.asked(time, at)
        if targets is not None:
            repeated = targets[0] == self._target.at(self._model.now)
            self._target.change(self._model.now, targets)
            self._asked = self._asked if repeated else None
        if self._setting is None or self._asked is None or step > self._asked:
            self._setting, self._asked = self._decide(), self._model.now
        return self.knob.nearest(self._setting)

    def tell(self, setting: float, outcome: float | None, /, at: Moment | None = None) -> None:
        """Learn from the setting that was really in use at `at`, and from its outcome.

        An outcome may come late, or never. `None` records the setting alone. A second outcome for
        one step replaces the first.
        """
        setting = self.knob.check(setting)
        measured = math.nan if outcome is None else between("outcome", outcome, -LARGEST, LARGEST)
        time = self.clock.read_outcome(at)
        step = self._reach(time, at)
        self.clock.told(time, at)
        history = self._model.history
        if step == self._model.now:
            self._setting = setting
        if (row := step - history.origin) >= 0 and outcome is not None:
            history.settings[row], history.outcomes[row] = setting, measured
            if math.isnan(history.targets[row]):
                history.targets[row] = self._target.at(step)
            self._model.learn(row)

    def forecast(self, steps: int = 24) -> list[Forecast]:
        """Return the plan for the steps after the latest; none while the status is learning."""
        steps, model = whole("steps", steps, 1, MAX_FORECAST), self._model
        if not model.ready or self._setting is None or len(model.history.measured()) < 2:
            return []
        settings = self._steering.path(model, 1, steps, self._setting)
        bands = np.array(self._target.bands(model.now + 1, steps))
        outcomes, chances = prospects(model, np.array(settings, float), bands)
        return [
            Forecast(self._moment(step), self._target.at(step), *planned)
            for step, planned in enumerate(
                zip(settings, outcomes.tolist(), chances.tolist(), strict=True), model.now + 1
            )
        ]

    def cycles(self) -> list[Cycle]:
        """Return the cycles found in the disturbance, the likeliest first."""
        return self._model.cycles.cycles()

    def history(self) -> list[Step]:
        """Return the measured steps that are still remembered: the last 2,048 at least."""
        history, rows = self._model.history, self._model.history.measured()
        columns = (history.targets[rows], history.settings[rows], history.outcomes[rows])
        return [
            Step(self._moment(history.origin + row), aim, self._target.tolerance(aim), *rest)
            for row, aim, *rest in zip(rows.tolist(), *(c.tolist() for c in columns), strict=True)
        ]

    @property
    def last_draw(self) -> list[float]:
        """The setting last asked for, and the one that the coin passed over."""
        history = self._model.history
        return [float(side[history.size - 1]) for side in (history.heads, history.tails)]

    def restore_draw(self, draw: list[float]) -> None:
        """In a study's replay, put back the draw really made: the gain is measured from it."""
        history = self._model.history
        history.heads[history.size - 1], history.tails[history.size - 1] = draw
        self._setting = draw[0]

    def summary(self) -> Plain:
        """Return the present conclusion as JSON. The gain is on the form's scales."""
        response, steps, ready = self._model.leader, self.history(), self._model.ready
        target = self._target.at(self._model.now)
        return {
            "status": self.status.value,
            "setting": self._setting,
            "target": target,
            "tolerance": self._target.tolerance(target),
            "form": response.form.name if ready else None,
            "gain": response.estimate.value if ready else None,
            "gain_error": response.estimate.error if ready else None,
            "cycles": [cycle.summary() for cycle in self.cycles()],
            "steps": len(steps),
            "in_band": sum(step.in_band for step in steps),
        }

    def settings(self) -> Plain:
        own = {
            "target": self._target.initial,
            "tolerance": self._target.given,
            "move_cost": self._steering.move_cost,
            "start": self._start,
            "increasing": self._increasing,
            "seed": self._seed,
        }
        return asdict(self.knob) | own | self._timeline.settings()

    def _dump(self) -> Plain:
        return {
            "timeline": self._timeline.dump(),
            "target": self._target.dump(),
            "model": self._model.dump(),
            "streams": pack(self._streams),
            "setting": self._setting,
            "asked": self._asked,
            "status": self.status.value,
        }

    def _load(self, learnt: Plain) -> None:
        self._timeline.load(learnt["timeline"])
        self._target.load(learnt["target"])
        self._model.load(learnt["model"])
        unpack_into(self._streams, learnt["streams"])
        self._setting = None if learnt["setting"] is None else self.knob.check(learnt["setting"])
        self._asked = None if learnt["asked"] is None else int(learnt["asked"])
        self.status = Status(learnt["status"])

    def _decide(self) -> float:
        model, knob = self._model, self.knob
        if model.ready:
            wanted, self.status = self._steering.aim(model, self._setting)
            low, high, chance = probe(knob, model, wanted)
        else:
            low, high, chance = first_probe(knob, model, self._start)
        heads = knob.nearest(low, self._setting)
        tails = heads if high == low else knob.nearest(high, self._setting)
        if heads != tails and uniform(self._streams, 0) < chance:
            heads, tails = tails, heads
        history, row = model.history, model.history.size - 1
        history.heads[row], history.tails[row] = heads, tails
        history.targets[row] = self._target.at(model.now)
        return heads

    def _reach(self, time: float, at: Moment | None) -> int:
        """Return the step of a time, having moved the model on to it if it is new."""
        if not self._timeline.settled and self._timeline.note(time, is_dated(at)):
            self._model, self._asked, self.status = self._new_model(), None, Status.LEARNING
        step = self._timeline.step(time)
        if step > self._model.now or not self._model.history.size:
            self._model.advance(step)
        return step

    def _check_order(self, time: float, at: Moment | None) -> None:
        """Refuse to ask about a step long gone, unless the clocks have just gone back."""
        step = self._timeline.step(time)
        if not self._model.history.size or step >= self._model.now:
            return
        if self._timeline.is_clock_change(time):
            self._model.rewind(step)
            self.clock.latest, self._asked = time, None
        elif step < self._model.now - _STRAGGLE:
            raise refusal(
                "at", at, f"no earlier than the latest step, {self._moment(self._model.now)}"
            )

    def _new_model(self) -> Model:
        target, tolerance = self._target.initial, self._target.tolerance(self._target.initial)
        direction = 0 if self._increasing is None else 1 if self._increasing else -1
        forms = possible_forms(self.knob, target, tolerance)
        return Model(forms, target, tolerance, direction, self._timeline)

    def _moment(self, step: int) -> float | datetime:
        return self.clock.moment(self._timeline.time(step))
