"""`Seeker` and `seek`: the front door."""

import copy
from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from typing import Any, Literal

from dialin.contract import Learner, Plain
from dialin.errors import InputError, LimitError, refusal
from dialin.ground.knob import Knob
from dialin.ground.seeds import resolve_seed
from dialin.seeking.earlier import OutcomeColumns, read_earlier
from dialin.seeking.goals import Goal
from dialin.seeking.limits import LimitsGoal
from dialin.seeking.options import check_rates, limit_aim, parse_limits, target_aim
from dialin.seeking.outcomes import Try, check_outcome
from dialin.seeking.probing import Prober
from dialin.seeking.result import Result, Verdict
from dialin.seeking.target import TargetGoal
from dialin.validate import between, finite, flag, fraction, one_of, whole

MAX_TRIES = 100_000
_SIGNS = {"highest": 1, "lowest": -1, "below": 1, "above": -1, "high": 1, "low": -1, None: 0}


class Seeker(Learner[float]):
    """Finds the setting at which a noisy, monotone response hits a target or just meets limits.

    Args:
        low, high, integer, log: The knob's range and scale.
        target, tolerance: The band to land in. The tolerance may be a percentage, as in "10%".
        limits: Instead of a target, bounds such as `["p99 <= 200", "errors <= 1%"]`.
        find: Whether the highest or the lowest setting that meets the limits is wanted.
        precision: Under limits, how near the edge the answer must be, as a share of the setting.
        tries: The most measurements that `run` takes.
        confidence: The chance that a verdict needs, and the level of the interval.
        start, max_step: The first setting, and the largest change from one to the next.
        approach: Creep toward the answer from this side, to overshoot it rarely and by little.
        too_far: The end of the range toward which tries time out or crash.
        increasing: Whether the response rises with the setting, if that is known.
        guess, lapse: For pass/fail outcomes, the rates of passing and failing regardless.
    """

    kind = "seeker"

    def __init__(
        self,
        *,
        low: float,
        high: float,
        target: float | None = None,
        tolerance: float | str | None = None,
        limits: str | Sequence[str] | None = None,
        find: Literal["highest", "lowest"] = "highest",
        precision: float = 0.05,
        tries: int = 30,
        confidence: float = 0.95,
        integer: bool = False,
        log: bool = False,
        start: float | None = None,
        max_step: float | None = None,
        approach: Literal["below", "above"] | None = None,
        too_far: Literal["high", "low"] | None = None,
        increasing: bool | None = None,
        guess: float = 0.0,
        lapse: float = 0.0,
        seed: int | None = None,
    ) -> None:
        self.knob = knob = Knob(low, high, integer, log, max_step)
        self.tries = whole("tries", tries, least=1, limit=MAX_TRIES)
        confidence = between("confidence", confidence, 0.5, 0.99)
        precision, rates = fraction("precision", precision), check_rates(guess, lapse)
        start = None if start is None else knob.check(start, "start")
        increasing = None if increasing is None else flag("increasing", increasing)
        sought = _SIGNS[one_of("find", find, ("highest", "lowest"))]
        side = _SIGNS[one_of("approach", approach, ("below", "above", None))]
        far = _SIGNS[one_of("too_far", too_far, ("high", "low", None))] or side or sought
        seed = resolve_seed(seed)
        self.goal: Goal
        if limits is None:
            aim = target_aim(target, tolerance, increasing, rates)
            target, tolerance = (
                aim.level,
                tolerance if isinstance(tolerance, str) else aim.tolerance,
            )
            roams = all(given is None for given in (increasing, approach, max_step, too_far))
            self.goal = TargetGoal(knob, aim, confidence, far, seed, roams)
        elif target is None and tolerance is None:
            aims = [limit_aim(limit, sought, increasing, rates) for limit in parse_limits(limits)]
            limits = [limits] if isinstance(limits, str) else list(limits)
            self.goal = LimitsGoal(knob, aims, confidence, far, seed, sought, precision)
        else:
            raise InputError("give a target and a tolerance, or limits, but not both")
        self._settings = asdict(knob) | {
            "target": target,
            "tolerance": tolerance,
            "limits": limits,
            "find": find,
            "precision": precision,
            "tries": self.tries,
            "confidence": confidence,
            "start": start,
            "approach": approach,
            "too_far": too_far,
            "increasing": increasing,
            "guess": rates[0],
            "lapse": rates[1],
            "seed": seed,
        }
        self.metrics = tuple(dict.fromkeys(aim.metric for aim in self.goal.aims if aim.metric))
        self._prober = Prober(start, side)
        self._history: list[Try] = []
        self._earlier = 0
        self._result: Result | None = None

    @property
    def history(self) -> tuple[Try, ...]:
        """Every measurement, those of the warm start first."""
        return tuple(self._history)

    @property
    def tries_used(self) -> int:
        return len(self._history) - self._earlier

    @property
    def done(self) -> bool:
        """Whether the tries are spent or the verdict is sure."""
        return self.tries_used >= self.tries or self.result().verdict is not Verdict.NEEDS_MORE

    def ask(self) -> float:
        """Return the setting to try next. Asks that are not yet told are spread apart."""
        return self._prober.ask(self.goal)

    def tell(self, setting: float, outcome: Any, /) -> None:
        """Learn from a number, True or False, (successes, trials), named metrics or `TOO_FAR`."""
        told = self._check(setting, outcome)
        self._check_room(1)
        self._history.append(told)
        self.goal.add(told)
        self._prober.settle(told.setting)
        self._result = None

    def withdraw(self, setting: float, /) -> None:
        self._prober.withdraw(finite("setting", setting))

    def undo(self) -> Try:
        """Forget the last measurement told, and return it."""
        if not self.tries_used:
            raise InputError("there is no measurement to undo")
        undone = self._history.pop()
        self._refit()
        return undone

    def warm_start(
        self, earlier: Any, setting: str | None = None, outcome: OutcomeColumns = None
    ) -> None:
        """Learn from earlier measurements, without using up tries.

        Args:
            earlier: (setting, outcome) pairs, or a table: a file, data frame or dict of columns.
            setting: The table's column of settings, if that is not obvious.
            outcome: Its column of outcomes, or its two columns of successes and trials.
        """
        checked = []
        for place, at, measured in read_earlier(earlier, self.metrics, setting, outcome):
            try:
                checked.append(self._check(at, measured))
            except InputError as error:
                raise InputError(f"{place}: {error}") from None
        self._check_room(len(checked))
        self._history[self._earlier : self._earlier] = checked
        self._earlier += len(checked)
        self._refit()

    def run(self, measure: Callable[[Any], Any], stop_early: bool = True) -> Result:
        """Ask, measure and tell until done. If `measure` raises, what was learnt is kept."""
        if not callable(measure):
            raise refusal("measure", measure, "a function of the setting")
        while self.tries_used < self.tries and not (stop_early and self.done):
            setting = self.ask()
            try:
                self.tell(setting, measure(setting))
            except BaseException:
                self.withdraw(setting)
                raise
        return self.result()

    def result(self) -> Result:
        if self._result is None:
            self._result = replace(
                self.goal.conclude(),
                tries_used=self.tries_used,
                history=self.history,
                settings=self.settings(),
            )
        return self._result

    def summary(self) -> Plain:
        conclusion = replace(self.result(), history=()).summary()
        del conclusion["history"], conclusion["settings"]
        return conclusion

    def settings(self) -> Plain:
        return copy.deepcopy(self._settings)

    def _dump(self) -> Plain:
        return {
            "history": [[told.setting, copy.deepcopy(told.outcome)] for told in self._history],
            "earlier": self._earlier,
            "in_flight": list(self._prober.in_flight),
            "previous": self._prober.previous,
        }

    def _load(self, learnt: Plain) -> None:
        self._check_room(len(learnt["history"]))
        self._history = [self._check(setting, outcome) for setting, outcome in learnt["history"]]
        self._earlier = whole("earlier", learnt["earlier"], limit=len(self._history))
        self._prober.in_flight = [self.knob.check(setting) for setting in learnt["in_flight"]]
        if learnt["previous"] is not None:
            self._prober.previous = self.knob.check(learnt["previous"])
        self._refit()

    def _check(self, setting: object, outcome: object) -> Try:
        value = self.knob.check(setting)
        plain = check_outcome(outcome, self.metrics)
        self.goal.check(plain)
        return Try(int(value) if self.knob.integer and value.is_integer() else value, plain)

    def _check_room(self, more: int) -> None:
        if len(self._history) + more > MAX_TRIES:
            raise LimitError(f"a seeker holds at most {MAX_TRIES:,} measurements")

    def _refit(self) -> None:
        self.goal.clear()
        for told in self._history:
            self.goal.add(told)
        self._result = None


def seek(
    measure: Callable[[Any], Any], *, earlier: Any = None, stop_early: bool = True, **options: Any
) -> Result:
    """Call `measure(setting)` until the answer is sure or the tries are spent.

    `options` are those of `Seeker`, and `earlier` is as for `Seeker.warm_start`.
    """
    seeker = Seeker.from_settings(options)
    if earlier is not None:
        seeker.warm_start(earlier)
    return seeker.run(measure, stop_early)
