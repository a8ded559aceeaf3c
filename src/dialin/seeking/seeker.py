"""`Seeker` and `seek`: the front door."""

import copy
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np

from dialin.contract import Learner, Plain
from dialin.errors import InputError, LimitError, located, refusal
from dialin.ground.seeds import resolve_seed
from dialin.seeking.axis import Axis, Setting
from dialin.seeking.earlier import OutcomeColumns, read_earlier
from dialin.seeking.effort import check_effort
from dialin.seeking.evidence import Evidence
from dialin.seeking.goal import PRECISION, Brief, Goal, Proposal, Situation
from dialin.seeking.options import SIDES, check_rates, parse_wish
from dialin.seeking.outcomes import Told, Try, TryWithEffort, check_outcome
from dialin.seeking.probing import Prober
from dialin.seeking.result import Curve, Result, Verdict
from dialin.validate import between, flag, fraction, one_of, whole

MAX_TRIES = 100_000


class Seeker(Learner[Any]):
    """Finds the setting at which a measurement hits a target, just meets limits, or is best.

    Args:
        low, high, integer, log, step: The range, its scale and its spacing. `high` may be left out.
        values: Instead of a range, the settings in order: numbers or texts.
        target, tolerance: The band to land in, as in "50ms" and "10%"; or "max", "min", "change".
        metric: The named metric that the target is on.
        limits: Bounds such as `["p99 <= 200ms", "errors <= 1%"]`.
        find: Whether the highest or the lowest setting that will do is wanted.
        precision: Under limits, how near the edge the answer must be, as a share of the setting.
        exact: Whether there is no noise. By default a repeat finds that out.
        effort, budget: The least and the full effort of a try, and the total to spend.
        tries: The most measurements that `run` takes.
        confidence: The chance that a verdict needs, and the level of the interval.
        start, max_step: The first setting, and the largest change from one to the next.
        approach: Creep toward the answer from this side, to overshoot it rarely and by little.
        too_far: The end of the range toward which tries time out or crash.
        increasing: Whether the response rises with the setting, if that is known.
        guess, lapse: For pass/fail outcomes, the rates of passing and failing regardless.
    """

    kind = "seeker"
    version = 2
    _conclusion: Result | None
    _result: Result | None

    def __init__(
        self,
        *,
        low: float | None = None,
        high: float | None = None,
        values: Sequence[Setting] | None = None,
        step: float | None = None,
        target: float | str | None = None,
        tolerance: float | str | None = None,
        metric: str | None = None,
        limits: str | Sequence[str] | None = None,
        find: Literal["highest", "lowest"] | None = None,
        precision: float | None = None,
        exact: bool | None = None,
        effort: Sequence[float] | None = None,
        budget: float | None = None,
        tries: int | None = None,
        confidence: float = 0.95,
        integer: bool = False,
        log: bool = False,
        start: Setting = None,
        max_step: float | None = None,
        approach: Literal["below", "above"] | None = None,
        too_far: Literal["high", "low"] | None = None,
        increasing: bool | None = None,
        guess: float = 0.0,
        lapse: float = 0.0,
        seed: int | None = None,
    ) -> None:
        self.axis = axis = Axis(low, high, values, step, integer, log, max_step)
        self._wish = wish = parse_wish(target, tolerance, limits, metric)
        self._effort, self._with_effort = check_effort(effort, budget), effort is not None
        self._exact = None if exact is None else flag("exact", exact)
        self.band, self.limits, self.units = wish.band, wish.limits, wish.units
        self.metric = wish.metric
        self.metrics, self.options = tuple(filter(None, wish.units)), axis.values
        usual_tries = 300 if wish.feature == "change" else 30
        self.tries = whole(
            "tries", usual_tries if tries is None else tries, least=1, limit=MAX_TRIES
        )
        sought = SIDES[one_of("find", find, ("highest", "lowest", None))]
        side = SIDES[one_of("approach", approach, ("below", "above", None))]
        far = SIDES[one_of("too_far", too_far, ("high", "low", None))]
        if side < 0 and not axis.bounded and start is None:
            raise InputError("to approach from above, give high or start")
        guess, lapse = check_rates(guess, lapse)
        self._brief = brief = Brief(
            axis,
            resolve_seed(seed),
            confidence=between("confidence", confidence, 0.5, 0.99),
            precision=None if precision is None else fraction("precision", precision),
            find=sought,
            far=far or side or (1 if wish.feature else sought) or 1,
            approach=side,
            increasing=None if increasing is None else flag("increasing", increasing),
            guess=guess,
            lapse=lapse,
            least_effort=self._effort.least / self._effort.full,
            roams=all(given is None for given in (increasing, approach, max_step, too_far)),
        )
        first = None if start is None else axis.place(start, "start")
        self._settings = axis.settings() | {
            "target": _plain(target),
            "tolerance": _plain(tolerance),
            "limits": [limits] if isinstance(limits, str) else limits and list(limits),
            "find": find if wish.feature else find or "highest",
            "precision": brief.precision or (None if wish.feature else PRECISION),
            "tries": self.tries,
            "confidence": brief.confidence,
            "start": _plain(start),
            "approach": approach,
            "too_far": too_far,
            "increasing": brief.increasing,
            "guess": guess,
            "lapse": lapse,
            "seed": brief.seed,
        }
        efforts = list(self._effort[:2]) if self._with_effort else None
        rare = {"metric": metric, "exact": self._exact, "effort": efforts, "budget": _plain(budget)}
        self._settings |= {name: value for name, value in rare.items() if value is not None}
        self._prober = Prober(axis, first, side)
        self._history: list[Told] = []
        self._earlier = 0
        self._refit()

    @classmethod
    def from_result(cls, result: Result) -> Self:
        """Rebuild the seeker that gave a result, to report on it or to go on."""
        seeker = cls.from_settings(result.settings)
        seeker._history = list(result.history)
        seeker._earlier = len(result.history) - result.tries_used
        seeker._refit()
        return seeker

    @property
    def history(self) -> tuple[Told, ...]:
        """Every measurement, those of the warm start first."""
        return tuple(self._history)

    @property
    def tries_used(self) -> int:
        return len(self._history) - self._earlier

    @property
    def effort_used(self) -> float | None:
        spent = self._effort.full * float(self._evidence.efforts[self._earlier :].sum())
        return float(f"{spent:.12g}") if self._with_effort else None

    @property
    def spent(self) -> bool:
        """Whether the tries or the budget have run out."""
        left = self._effort.budget - (self.effort_used or 0)
        return self.tries_used >= self.tries or left < self._effort.least * (1 - 1e-9)

    @property
    def done(self) -> bool:
        """Whether all is spent, or the verdict is sure and rests on at least one fresh try."""
        return self.spent or (
            self.tries_used > 0 and self._conclude().verdict != Verdict.NEEDS_MORE
        )

    def ask(self, *, left: int | None = None, setup: float = 0.0, kept: bool = True) -> Any:
        """Return the setting to try next, or with `effort` a dict of "setting" and "effort".

        Asks that are not yet told are spread apart.

        Args:
            left: How many more full tries there is time for, if fewer than `tries` allows.
            setup: What a setting that was never tried costs besides its measurement, in tries.
            kept: If false, a search for a change pays the setup again at each return to a value.
        """
        flying, full = self._prober.in_flight, self._effort.full
        effort_left = self._effort.budget - (self.effort_used or 0)
        effort_left -= full * sum(asked.effort for asked in flying)
        tries_left = max(self.tries - self.tries_used - len(flying), 1)
        time_left = np.inf if left is None else max(whole("left", left), 1)
        situation = Situation(
            tries_left if self._with_effort else int(min(tries_left, time_left)),
            min(effort_left / full, time_left),
            tuple(asked.place for asked in flying),
            between("setup", setup, 0, 1e9),
            flag("kept", kept),
        )
        place, share = self._goal.propose(situation)
        share = self._effort.amount(share, effort_left) / full
        return self._value(self._prober.ask(Proposal(place, share), self._evidence))

    def tell(self, value: Any, outcome: Any, /) -> None:
        """Learn from a number, True or False, k of n, named metrics, `TOO_FAR` or `SKIP`.

        `value` is as `ask` gives it. With `effort`, a bare setting stands for a full try.
        """
        told = self._check(value, outcome)
        self._check_room(1)
        self._history.append(told)
        self._learn([told])
        self._prober.settle(float(self._evidence.places[-1]))

    def withdraw(self, value: Any, /) -> None:
        self._prober.withdraw(self.axis.place(self._split(value)[0]))

    def undo(self) -> Told:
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
            setting: The table's column of settings, unless it is called "setting".
            outcome: Its column of outcomes, or its two columns of successes and trials.
        """
        checked = []
        for place, at, measured in read_earlier(earlier, self.axis, self.metrics, setting, outcome):
            with located(place):
                checked.append(self._check(at, measured, earlier=True))
        self._check_room(len(checked))
        self._history[self._earlier : self._earlier] = checked
        self._earlier += len(checked)
        self._refit()

    def run(self, measure: Callable[..., Any], stop_early: bool = True) -> Result:
        """Ask, measure and tell until done. If `measure` raises, what was learnt is kept."""
        if not callable(measure):
            raise refusal("measure", measure, "a function of the setting")
        while not (self.done if stop_early or self._evidence.exact else self.spent):
            value = self.ask()
            try:
                self.tell(value, measure(*value.values()) if self._with_effort else measure(value))
            except BaseException:
                self.withdraw(value)
                raise
        return self.result()

    def result(self) -> Result:
        if self._result is None:
            result = replace(
                self._conclude(),
                exact=self._evidence.exact,
                effort_used=self.effort_used,
                tries_used=self.tries_used,
                history=self.history,
                settings=self.settings(),
            )
            self._result = self._goal.explain(result)
        return self._result

    def curve(
        self, metric: str = "", between: tuple[Setting, Setting] | None = None, points: int = 200
    ) -> Curve:
        """Return the noise-free response and its 90% band, over all or part of the range."""
        axis, tried = self.axis, self._evidence.places
        one_of("metric", metric, tuple(self.units))
        ends = axis.low, axis.high if axis.bounded else 1.5 * tried.max(initial=abs(axis.low) + 1)
        first, last = ends if between is None else map(axis.place, between)
        shares = np.linspace(axis.share(first), axis.share(last), whole("points", points, least=2))
        places = np.unique(axis.snap(axis.spread(shares)))
        bands = np.quantile(self._goal.responses(metric, places), [0.05, 0.5, 0.95], axis=1)
        return Curve([axis.setting(place) for place in places], *bands.tolist())

    def summary(self) -> Plain:
        conclusion = replace(self.result(), history=()).summary()
        del conclusion["history"], conclusion["settings"]
        return conclusion

    def settings(self) -> Plain:
        return {name: copy.copy(value) for name, value in self._settings.items()}

    def _dump(self) -> Plain:
        return {
            "history": [copy.deepcopy(list(told)) for told in self._history],
            "earlier": self._earlier,
            "in_flight": [self._value(asked) for asked in self._prober.in_flight],
            "previous": self._prober.previous,
        }

    def _load(self, learnt: Plain) -> None:
        self._check_room(len(learnt["history"]))
        self._earlier = whole("earlier", learnt["earlier"], limit=len(learnt["history"]))
        for index, (setting, outcome, *effort) in enumerate(learnt["history"]):
            value = {"setting": setting, "effort": effort[0]} if effort else setting
            self._history.append(self._check(value, outcome, index < self._earlier))
        self._prober.in_flight = [
            Proposal(self.axis.place(setting), effort / self._effort.full)
            for setting, effort in map(self._split, learnt["in_flight"])
        ]
        if learnt["previous"] is not None:
            self._prober.previous = self.axis.knob.check(learnt["previous"])

    @classmethod
    def _upgrade(cls, state: Plain) -> Plain:
        """Version 2 only added settings, and efforts."""
        return state

    def _refit(self) -> None:
        # A short try that repeats itself does not show that a full one would.
        exact = bool(self._exact) if self._with_effort else self._exact
        self._evidence = Evidence(self.metrics, exact, self._earlier)
        self._goals = self._wish.goals(self._brief, self._evidence)
        self._learn(self._history)

    def _learn(self, tries: Sequence[Told]) -> None:
        full, place = self._effort.full, self.axis.place_or_control
        self._evidence.extend(
            [(place(t.setting), (t.effort or full) / full, t.outcome) for t in tries]
        )
        self._goal: Goal = self._goals[self._evidence.exact]
        self._conclusion = self._result = None

    def _conclude(self) -> Result:
        self._conclusion = self._conclusion or self._unless_all_skipped(self._goal.conclude())
        return self._conclusion

    def _unless_all_skipped(self, result: Result) -> Result:
        """With nothing left that can be measured, a goal would answer from its prior alone."""
        evidence = self._evidence
        if result.verdict is Verdict.SKIPPED or not (self.axis.discrete and evidence.skipped.all()):
            return result
        if self.axis.nearest_open(self.axis.low, set(evidence.skipped_places)) is not None:
            return result
        message = "Every setting was skipped."
        return Result(result.setting, (None, None), 0.0, Verdict.SKIPPED, message)

    def _value(self, asked: Proposal) -> Any:
        setting = self.axis.setting(asked.place)
        if not self._with_effort:
            return setting
        return {"setting": setting, "effort": self._effort.amount(asked.effort, np.inf)}

    def _split(self, value: Any) -> tuple[Setting, float]:
        if not (self._with_effort and isinstance(value, Mapping)):
            return value, self._effort.full
        if value.keys() != {"setting", "effort"}:
            raise refusal("the value", value, "a setting, or a dict of 'setting' and 'effort'")
        return value["setting"], self._effort.check(value["effort"])

    def _check(self, value: Any, outcome: object, earlier: bool = False) -> Told:
        given, effort = self._split(value)
        setting = self.axis.check(given, control=earlier)
        plain = check_outcome(outcome, self.metrics)
        self._goals[0].check(plain)
        return TryWithEffort(setting, plain, effort) if self._with_effort else Try(setting, plain)

    def _check_room(self, more: int) -> None:
        if len(self._history) + more > MAX_TRIES:
            raise LimitError(f"a seeker holds at most {MAX_TRIES:,} measurements")


def seek(
    measure: Callable[..., Any], *, earlier: Any = None, stop_early: bool = True, **options: Any
) -> Result:
    """Call `measure(setting)`, or `measure(setting, effort)`, until sure or out of tries.

    `options` are those of `Seeker`, and `earlier` is as for `Seeker.warm_start`.
    """
    seeker = Seeker.from_settings(options)
    if earlier is not None:
        seeker.warm_start(earlier)
    return seeker.run(measure, stop_early)


def _plain(checked: Any) -> Any:
    return checked if checked is None or isinstance(checked, str) else float(checked)
