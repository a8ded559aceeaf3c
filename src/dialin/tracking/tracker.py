"""`Tracker`: keep an outcome in a band, or under a limit, while the world cycles and drifts."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict
from datetime import datetime
from typing import Literal

import numpy as np

from dialin.contract import Learner, Plain, pack, unpack_into
from dialin.cycles import Cycle
from dialin.errors import InputError, refusal
from dialin.ground.clock import Clock, Moment, Period, is_dated
from dialin.ground.goals import parse_band, parse_limits
from dialin.ground.knob import Knob
from dialin.ground.quantities import Quantity, check_quantity
from dialin.ground.seeds import resolve_seed
from dialin.randomness import make_streams
from dialin.tracking.belief import Belief
from dialin.tracking.goals import LARGEST, Goal
from dialin.tracking.history import SETTINGS
from dialin.tracking.moves import Moves
from dialin.tracking.outlook import Forecast, Status, Step
from dialin.tracking.pacing import Pacing
from dialin.tracking.plant import MAX_DELAY
from dialin.tracking.policy import STALE, Policy
from dialin.tracking.steering import Steering
from dialin.tracking.timeline import Time, Timeline
from dialin.validate import between, flag, one_of, whole

MAX_FORECAST = 1000
MAX_LIMITS = 8
_STRAGGLE = 2  # Asks from several processes may arrive this many steps out of order.

Outcome = float | Mapping[str, float | None] | None


class Tracker(Learner[float]):
    """Picks, step after step, the setting that keeps an outcome near a target or within limits.

    It learns the gain, delay and inertia of the response and the cycles of the disturbance while
    it runs. Give one goal: `target`, `limits` or `total`.

    Args:
        low, high: The range of the setting.
        target: The outcome wanted, such as 50 or "50ms". `ask` can change it.
        tolerance: Half the width of the band: a number, or a share of the target such as "10%".
        limits: Such as "<= 80", or ["cpu <= 80%", "p99 <= 200ms"] for outcomes told by name.
        find: Under limits, whether the "lowest" or the "highest" setting that keeps them is wanted.
        confidence: The share of steps in which each limit is to hold.
        total, window: The sum wanted in each window, such as "1d", "month" or a number of steps.
        integer, log: Whether settings are whole numbers, and whether they span powers of ten.
        max_step, max_step_up, max_step_down: The largest change from one step to the next.
        move_cost: The cost of moving the setting by one unit, where a miss costs 1.
        start: The setting in use now. The first probes are made around it.
        increasing: Whether a higher setting raises the outcome, if that is known.
        delay: The steps, or the time, before a setting first acts, if that is known.
        step: How long a step lasts, such as "1h". By default, the usual gap between times.
        max_period, periods, timezone: The longest cycle to look for, cycles known to be there,
            and the zone whose wall clock they follow.
        seed: Repeats the probes exactly.
    """

    kind = "tracker"
    version = 2
    fit_version = 11
    timed = True
    clock: Clock
    _asked: int | None

    def __init__(
        self,
        *,
        low: float,
        high: float,
        target: float | str | None = None,
        tolerance: float | str | None = None,
        limits: str | Sequence[str] | None = None,
        find: Literal["lowest", "highest"] | None = None,
        confidence: float = 0.95,
        total: float | str | None = None,
        window: Period | None = None,
        integer: bool = False,
        log: bool = False,
        max_step: float | None = None,
        max_step_up: float | None = None,
        max_step_down: float | None = None,
        move_cost: float = 0.0,
        start: float | None = None,
        increasing: bool | None = None,
        delay: Period | None = None,
        step: Period | None = None,
        max_period: Period | None = None,
        periods: Iterable[Period] = (),
        timezone: str | None = None,
        seed: int | None = None,
    ) -> None:
        self.knob = Knob(low, high, integer, log, max_step)
        between("low", self.knob.low, -LARGEST), between("high", self.knob.high, -LARGEST, LARGEST)
        self.clock = Clock(max_period, periods, timezone)
        self._timeline = Timeline(self.clock, step)
        self.moves = Moves.checked(self.knob, max_step_up, max_step_down, move_cost)
        self.goals, self._pacing = _read_goal(
            target, tolerance, limits, total, window, self._timeline
        )
        if limits is None and find is not None:
            raise refusal("find", find, "left out unless there are limits")
        self._given: Plain = {
            "target": _plain(target),
            "tolerance": _plain(tolerance),
            "limits": limits if limits is None or isinstance(limits, str) else list(limits),
            "find": one_of("find", find, (None, "lowest", "highest")),
            "confidence": between("confidence", confidence, 0.5, 0.999),
            "total": _plain(total),
            "window": self._pacing and self._pacing.window,
            "max_step_up": _plain(max_step_up),
            "max_step_down": _plain(max_step_down),
            "move_cost": self.moves.cost,
            "start": None if start is None else self.knob.check(start, "start"),
            "increasing": None if increasing is None else flag("increasing", increasing),
            "delay": None if delay is None else self._read_delay(delay),
            "seed": resolve_seed(seed),
        }
        self.units = {goal.metric: goal.given.unit for goal in self.goals}
        self._streams = make_streams(self._given["seed"], "tracker")
        self._setting: float | None = self._given["start"]
        self._begin()

    def ask(
        self, at: Moment | None = None, target: float | str | Iterable[float] | None = None
    ) -> float:
        """Return the setting for the step at `at`. Asking again within a step repeats it.

        `target`, or under a limit its level, holds from this step on. A list gives the coming
        steps' too, which lets a tracker with a delay or a largest step start moving early.
        """
        time, goal = self._timeline.read(self.clock.read(at), at), self.goals[0]
        if target is not None and (self._pacing or len(self.goals) > 1):
            raise refusal("target", target, "left out with a total, or with several limits")
        targets = None if target is None else goal.check(target)
        self._check_order(time, at)
        step, history = self._reach(time, at), self._history
        self.clock.asked(time.wall, at)
        if targets is not None:
            self._asked = self._asked if targets[0] == goal.at(history.now) else None
            goal.change(history.now, targets)
        if self._setting is None or self._asked is None or step > self._asked:
            self._pace(history.size - 1, 1)
            self.restore_draw(self._policy.draw(self._setting, self._streams))
            self._asked = history.now
        return self.knob.nearest(history.table.item(SETTINGS, history.size - 1))

    def tell(self, setting: float, outcome: Outcome, /, at: Moment | None = None) -> None:
        """Learn from the setting that was really made at `at`, and the outcome measured then.

        With a delay, that outcome comes from an earlier setting. It may be told late, or never:
        `None` records the setting alone. A second outcome for one step replaces the first.
        """
        setting, outcomes = self.knob.check(setting), self._read_outcomes(outcome)
        time = self._timeline.read(self.clock.read_outcome(at), at)
        step = self._reach(time, at)
        self.clock.told(time.wall, at)
        if step == self._history.now:
            self._setting = setting
            self._timeline.heard(time, STALE)
        if (row := step - self._history.origin) >= 0:
            self._policy.tell(row, setting, outcomes)

    @property
    def status(self) -> Status:
        """How things stand, by what is expected, by the recent record and by its age."""
        return self._policy.status(max(self._history.now, self._timeline.present()))

    def forecast(self, steps: int = 24) -> list[Forecast]:
        """Return the plan for the steps after the latest; none while the status is learning."""
        steps, history = whole("steps", steps, 1, MAX_FORECAST), self._history
        if self._policy.is_learning or self._setting is None or len(history.measured()) < 2:
            return []
        kept = self.goals[0].dump()
        self._pace(history.size, steps)
        coming = history.now + 1 + np.arange(steps)
        targets = [self.goals[0].at(step) for step in coming.tolist()]
        plan = self._policy.plan(self._setting, steps)
        self.goals[0].change(kept["first"], kept["values"])
        return list(map(Forecast, self._timeline.moments(coming), targets, *plan))

    def cycles(self) -> list[Cycle]:
        """Return the cycles found in the disturbance, the likeliest first."""
        return self._policy.lead.belief.parts.disturbance.seasons.cycles()

    def history(self, limit: int = 0) -> list[Step]:
        """Return the measured steps that are still remembered: those of the last 2,048 at least.

        With several limits, `limit` says whose, counting from 0.
        """
        loop = self._policy.loops[whole("limit", limit, 0, len(self.goals) - 1)]
        goal, history = loop.goal, loop.belief.history
        rows = history.measured()
        columns = (
            column[rows].tolist()
            for column in (history.targets, history.settings, history.outcomes)
        )
        return [
            Step(at, aim, goal.tolerance(aim), setting, outcome, goal.is_met(aim, outcome))
            for at, aim, setting, outcome in zip(
                self._timeline.moments(history.origin + rows), *columns, strict=True
            )
        ]

    @property
    def last_draw(self) -> list[float] | None:
        """The setting last asked for, and the one that the coin passed over."""
        if not (size := self._history.size):
            return None
        draw = self._history.draws[:, size - 1]
        return [self._history.settings.item(size - 1)] * 2 if np.isnan(draw[0]) else draw.tolist()

    def restore_draw(self, draw: Sequence[float], /) -> None:
        """In a study's replay, put back the draw really made: the plant is learnt from it."""
        self._setting, tails = draw
        self._policy.record(self._setting, tails)

    def summary(self) -> Plain:
        """Return the present conclusion as JSON. The gain is on the form's scales."""
        goal, belief, history = self.goals[0], self._policy.loops[0].belief, self._history
        plant, target, rows = belief.plant, goal.at(history.now), history.measured()
        known = {
            "form": plant.form.name,
            "gain": plant.gain,
            "gain_error": min(belief.estimate.gain_error, abs(2 * plant.gain)),
            "delay": plant.delay,
            "warms_up": plant.warms_up,
            "inertia": plant.inertia,
        }
        last = self._timeline.moments(history.origin + rows[-1:])
        return {
            "status": self.status.value,
            "setting": self._setting,
            "target": target,
            "tolerance": goal.tolerance(target),
            "limits": [str(each.limit) for each in self.goals if each.limit],
            "total": self._pacing and self._pacing.total,
            "so_far": self._pacing and self._pacing.spent(belief),
            **(known if belief.ready else dict.fromkeys(known)),
            "cycles": [cycle.summary() for cycle in self.cycles()],
            "steps": len(rows),
            "in_band": sum(self._policy.loops[0].record(len(rows))),
            "last_outcome": next(
                (at.isoformat() if isinstance(at, datetime) else at for at in last), None
            ),
        }

    def settings(self) -> Plain:
        return asdict(self.knob) | self._given | self._timeline.settings()

    def _dump(self) -> Plain:
        return {
            "timeline": self._timeline.dump(),
            "target": self.goals[0].dump(),
            "histories": [loop.belief.history.dump() for loop in self._policy.loops],
            "plants": [loop.belief.finding() for loop in self._policy.loops],
            "streams": pack(self._streams),
            "setting": self._setting,
            "asked": self._asked,
        }

    def _load(self, learnt: Plain) -> None:
        self._timeline.load(learnt["timeline"])
        self.goals[0].load(learnt["target"])
        for loop, history in zip(self._policy.loops, learnt["histories"], strict=True):
            loop.belief.history.load(history)
        self._findings = list(learnt["plants"])
        unpack_into(self._streams, learnt["streams"])
        self._setting = None if learnt["setting"] is None else self.knob.check(learnt["setting"])
        self._asked = None if learnt["asked"] is None else int(learnt["asked"])

    def _dump_fit(self) -> Plain:
        return self._policy.dump()

    def _load_fit(self, fit: Plain) -> None:
        self._policy.load(fit)

    def _refit(self) -> None:
        self._policy.recover(self._findings)

    @classmethod
    def _upgrade(cls, state: Plain) -> Plain:
        from dialin.tracking.upgrade import from_version_1

        return from_version_1(state)

    def _begin(self) -> None:
        given, loops = self._given, []
        for goal in self.goals:
            increasing = given["increasing"]
            if goal is not self.goals[0]:
                increasing = None
            elif increasing is None and goal.limit and given["find"] and len(self.goals) == 1:
                increasing = goal.limit.at_most == (given["find"] == "highest")
            direction = 0 if increasing is None else 1 if increasing else -1
            belief = Belief(self.moves, self._timeline, goal, given["delay"], direction)
            loops.append(Steering(goal, belief, self.moves, given["confidence"]))
        self._policy = Policy(loops, self.moves, given["start"], given["find"])
        self._history, self._asked = loops[0].belief.history, None

    def _read_delay(self, delay: Period) -> int:
        if delay == 0:
            return 0
        if isinstance(delay, int | float):
            return whole("delay", delay, 0, MAX_DELAY)
        return whole("delay", math.floor(self._timeline.steps("delay", delay) + 1e-9), 0, MAX_DELAY)

    def _read_outcomes(self, outcome: Outcome) -> list[float | None]:
        """Return each goal's outcome, or None where there is none."""
        goals = self.goals
        if outcome is None:
            return [None] * len(goals)
        if not isinstance(outcome, Mapping):
            if len(self.units) > 1:
                raise refusal("outcome", outcome, f"a dict of {', '.join(self.units)}")
            return [between("outcome", outcome, -LARGEST, LARGEST)] * len(goals)
        if not goals[0].metric or not all(name in outcome for name in self.units):
            names = ", ".join(self.units)
            raise refusal("outcome", outcome, f"a dict of {names}" if names else "a number")
        told = [(goal.metric, outcome[goal.metric]) for goal in goals]
        return [
            None if value is None else between(name, value, -LARGEST, LARGEST)
            for name, value in told
        ]

    def _pace(self, row: int, steps: int) -> None:
        """With a total, share what is left of it among the rows that the policy will look at."""
        if self._pacing:
            loop = self._policy.lead
            steps += loop.belief.plant.delay + loop.lookahead
            self.goals[0].change(
                self._history.origin + row, self._pacing.targets(loop.belief, row, steps)
            )

    def _reach(self, time: Time, at: Moment | None) -> int:
        """Return the step of a time, having moved on to it if it is new."""
        if self._timeline.note(time, is_dated(at)):
            self._begin()
        step = self._timeline.step(time)
        if step > self._history.now or not self._history.size:
            setting = self.knob.setting(0.5) if self._setting is None else self._setting
            for loop in self._policy.loops:
                loop.belief.advance(step, setting)
        return step

    def _check_order(self, time: Time, at: Moment | None) -> None:
        history = self._history
        gone = history.size and self._timeline.step(time) < history.now - _STRAGGLE
        if gone and not self._timeline.may_repeat(time):
            latest = self._timeline.moments(np.array([history.now]))[0]
            raise refusal("at", at, f"no earlier than the latest step, {latest}")


def _read_goal(
    target: float | str | None,
    tolerance: float | str | None,
    limits: str | Sequence[str] | None,
    total: float | str | None,
    window: Period | None,
    timeline: Timeline,
) -> tuple[list[Goal], Pacing | None]:
    if sum(goal is not None for goal in (target, limits, total)) != 1:
        raise InputError(
            "a tracker needs one goal: a target with its tolerance, limits, or a total"
        )
    if (total is None) != (window is None):
        raise InputError("total and window go together, as in total=500, window='1d', step='1h'")
    if limits is not None:
        if tolerance is not None:
            raise refusal("tolerance", tolerance, "left out with limits")
        parsed = parse_limits(limits)
        whole("the number of limits", len(parsed), 1, MAX_LIMITS)
        return [Goal(limit) for limit in parsed], None
    if window is None:
        if tolerance is None:
            raise refusal("tolerance", tolerance, "given with a target, as a number or as '10%'")
        return [Goal(parse_band(target, tolerance))], None
    given = check_quantity("total", total)
    pacing = Pacing(between("total", given.to(given.unit), 1 / LARGEST, LARGEST), window, timeline)
    even = str(Quantity.of(pacing.total / pacing.steps, given.unit))
    return [Goal(parse_band(even, "20%" if tolerance is None else tolerance))], pacing


def _plain(value: float | str | None) -> float | str | None:
    return value if value is None or isinstance(value, str) else float(value)
