"""From a log and a target to the setting to use next."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from dialin.contract import Plain
from dialin.errors import InputError, refusal
from dialin.ground.arrays import Floats
from dialin.ground.goals import parse_band
from dialin.planning.from_log.fit import Fit, fit_log
from dialin.planning.from_log.layout import error_grid, round_settings, stepped
from dialin.planning.from_log.log import near_seen
from dialin.planning.from_log.situation import Prediction, Situation
from dialin.planning.models.fitted import FittedModel
from dialin.planning.solving.answers import Start
from dialin.planning.solving.measured_plan import MeasuredPlan
from dialin.planning.solving.objectives import Goal
from dialin.validate import between, finite, positive

if TYPE_CHECKING:
    from dialin.tables import Source


@dataclass(frozen=True)
class LogPlan:
    """A plan for the rows to come. `plan` answers for any state; `start` is where the log ends."""

    situation: Situation
    plan: MeasuredPlan
    start: Start

    @property
    def fit(self) -> Fit:
        return self.situation.fit

    @property
    def setting(self) -> float:
        """The setting to use next."""
        return self.plan.next_setting(**self.start)

    @property
    def chance(self) -> float:
        """The chance that an outcome lands in the band by the deadline."""
        return self.by_try[-1]

    @cached_property
    def by_try(self) -> list[float]:
        """The chance of a hit within 1, 2, ... tries. The log's last row does not count."""
        return self.plan.next_outlook(**self.start).by_deadline[1:]

    @property
    def expected(self) -> Prediction:
        """The outcome to expect at the next setting, with its 80% interval."""
        return self.situation.predict(np.array([self.setting]))

    def summary(self) -> Plain:
        log, model, check = self.fit.log, self.plan.model, self.fit.hold_out
        return {
            "next_setting": self.setting,
            "chance": self.chance,
            "by_try": self.by_try,
            "expected": {name: float(end[0]) for name, end in self.expected._asdict().items()},
            "start": dict(self.start),
            "target": model.target,
            "tolerance": model.tolerance,
            "settings": model.settings[[0, -1]].tolist(),
            "member": self.situation.member,
            "controls": self.situation.control_values,
            "rows": len(log.times),
            "skipped_rows": log.skipped,
            "hold_out": check and asdict(check) | {"verdict": check.verdict},
        }


def plan_from_log(
    source: "Source",
    *,
    setting: str,
    outcome: str,
    target: float | str,
    tolerance: float | str,
    tries: int = Goal.tries,
    group: str | None = None,
    member: object = None,
    controls: Mapping[str, object] | Sequence[str] = (),
    time: str | None = None,
    start: float | None = None,
    low: float | None = None,
    high: float | None = None,
    step: float | None = None,
    max_step: float | None = None,
    move_cost: float = 0,
) -> LogPlan:
    """Fit a log as `fit_log` does, and plan to bring the outcome within `tolerance` of `target`.

    Args:
        tolerance: A number, or a percentage of the target such as "10%".
        member: The member of the group column to plan for.
        controls: Columns, each with the value to plan for: {"deal": 0} or ["deal=0"]. One with no
            value takes its usual one.
        start: The setting in use now; by default the log's last.
        low, high: The settings allowed; by default those that the log has seen.
        step: The distance between settings, counted from `start`.
    """
    goal = Goal(tries)
    band = parse_band(target, tolerance)
    target, tolerance = band.level, band.tolerance
    max_step = None if max_step is None else positive("max_step", max_step)
    wanted = _control_values(controls)
    fit = fit_log(
        source, setting=setting, outcome=outcome, group=group, controls=[*wanted], time=time
    )
    situation = Situation(
        fit, member, dict(zip([c.name for c in fit.log.controls], wanted.values(), strict=True))
    )
    ends = _allowed(situation.seen, low, high)
    now = _start(situation, start, ends)
    if step is None:
        least = 1 if _are_whole(situation.seen) and now.is_integer() else 0
        misses = partial(situation.misses, target=target, tolerance=tolerance)
        settings = round_settings(now, ends, misses, least, max_step)
    else:
        settings = stepped(now, *ends, positive("step", step))
    _require_reach(situation, settings, target, tolerance)
    response = situation.response(settings, whole=_are_whole(fit.log.outcomes))
    error = situation.outcome_now(now) - target
    model = FittedModel(
        errors=error_grid(response, target, tolerance, error),
        effect=response,
        settings=settings,
        target=target,
        tolerance=tolerance,
        max_step=max_step,
        move_cost=move_cost,
    )
    found = LogPlan(situation, MeasuredPlan(model, goal), {"error": error, "setting": now})
    _require_fit(situation, found.setting, tolerance)
    return found


def _control_values(controls: Mapping[str, object] | Sequence[str]) -> Mapping[str, object]:
    if isinstance(controls, Mapping):
        return controls
    pairs = (
        text.partition("=") for text in ([controls] if isinstance(controls, str) else controls)
    )
    return {name.strip(): value.strip() or None for name, _, value in pairs}


def _allowed(seen: Floats, low: float | None, high: float | None) -> tuple[float, float]:
    low = float(seen.min()) if low is None else near_seen("low", finite("low", low), seen)
    high = float(seen.max()) if high is None else near_seen("high", finite("high", high), seen)
    if high <= low:
        raise refusal("high", high, f"above low ({low:g})")
    return low, high


def _start(situation: Situation, start: float | None, ends: tuple[float, float]) -> float:
    """If the log's last setting is no longer allowed, start from the nearest that is."""
    if start is None:
        return float(np.clip(situation.seen[-1], *ends))
    return between("start", start, *ends)


def _are_whole(values: Floats) -> bool:
    return bool((values == np.rint(values)).all())


def _require_reach(situation: Situation, settings: Floats, target: float, tolerance: float) -> None:
    low, middle, high = situation.predict(settings)
    if target + tolerance < low.min() or target - tolerance > high.max():
        columns = situation.fit.log.columns
        raise InputError(
            f"the target {target:g} would need a {columns['setting']} outside {settings[0]:g} to "
            f"{settings[-1]:g}, over which the typical {columns['outcome']} runs from "
            f"{middle.min():.4g} to {middle.max():.4g}; the log cannot say what happens far beyond"
        )


def _require_fit(situation: Situation, setting: float, tolerance: float) -> None:
    """A curve of the wrong shape passes the hold-out check, as its misses are taken for noise."""
    log, shape = situation.fit.log, situation.fit.shape
    columns, scale, bend = log.columns, shape.setting, shape.bend
    if bend and bend.may_skip(scale.forward(setting), scale.forward(log.settings)):
        raise InputError(
            f"{columns['outcome']} may jump past the target near {columns['setting']} {setting:g}; "
            "log more rows there, or use seek"
        )
    if abs(bias := situation.bias_near(setting)) > tolerance / 2:
        raise InputError(
            f"no curve fits this log: near {columns['setting']} {setting:g}, the rows' "
            f"{columns['outcome']} lies {abs(bias):.3g} {'above' if bias > 0 else 'below'} the "
            "curve; keep only the range of settings that comes near the target, or use seek"
        )
