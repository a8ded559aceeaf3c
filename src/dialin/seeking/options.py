"""A seeker's arguments, checked, and the goal that they describe."""

from collections.abc import Sequence
from dataclasses import dataclass

from dialin.errors import InputError, refusal
from dialin.ground.goals import Band, Limit, Tolerance, parse_band, parse_limits, parse_tolerance
from dialin.ground.quantities import check_quantity
from dialin.seeking.evidence import Evidence
from dialin.seeking.exact import ExactLimitsGoal, ExactTargetGoal
from dialin.seeking.goal import Brief, Goal
from dialin.seeking.limits import LimitsGoal
from dialin.seeking.target import TargetGoal
from dialin.validate import between

SIDES = {"highest": 1, "lowest": -1, "below": 1, "above": -1, "high": 1, "low": -1, None: 0}
_NEAR_THE_BEST = Tolerance(0.03, relative=True)


@dataclass(frozen=True)
class Wish:
    """What is sought: a band, limits, or a feature of the response such as its "max"."""

    band: Band | None
    limits: list[Limit]
    feature: str | None
    metric: str
    unit: str = ""
    tolerance: Tolerance | None = None
    """For a feature: how far from the best will do, or the least step that counts."""

    @property
    def units(self) -> dict[str, str]:
        own = {self.metric: self.unit} if self.band or self.feature else {}
        return {limit.metric: limit.unit for limit in self.limits} | own

    def goals(self, brief: Brief, evidence: Evidence) -> tuple[Goal, Goal]:
        """Return the goal for noisy measurements, and that for exact ones."""
        if self.band:
            arguments = brief, evidence, self.band, self.metric
            return TargetGoal(*arguments), ExactTargetGoal(*arguments)
        if self.feature == "change":
            from dialin.seeking.changes import ChangeGoal  # This and the next load SciPy.

            return (ChangeGoal(brief, evidence, self.metric, self.unit, self.tolerance),) * 2
        if self.feature:
            from dialin.seeking.peaks import Objective, PeakGoal

            sign, tolerance = 1 if self.feature == "max" else -1, self.tolerance or _NEAR_THE_BEST
            peak = brief, evidence, Objective(self.metric, sign, tolerance, self.unit), self.limits
            return PeakGoal(*peak, exact=False), PeakGoal(*peak, exact=True)
        limited = brief, evidence, self.limits
        return LimitsGoal(*limited), ExactLimitsGoal(*limited)


def parse_wish(
    target: object, tolerance: object, limits: str | Sequence[str] | None, metric: object
) -> Wish:
    if not (metric is None or (isinstance(metric, str) and metric and target is not None)):
        raise refusal("metric", metric, "the name of the metric that the target is on")
    bounds = [] if limits is None else parse_limits(limits)
    if isinstance(target, str) and target in ("max", "min", "change"):
        return _parse_feature(target, tolerance, bounds, metric or "")
    if bounds and not (target is None and tolerance is None):
        raise InputError("give a target and a tolerance, or limits, but not both")
    if not bounds and (target is None or tolerance is None):
        raise InputError("give a target and a tolerance, or limits such as 'p99 <= 200'")
    band = None if bounds else parse_band(target, tolerance)
    return Wish(band, bounds, None, metric or "", band.unit if band else "")


def _parse_feature(feature: str, tolerance: object, limits: list[Limit], metric: str) -> Wish:
    if limits and feature == "change":
        raise InputError("give target='change' or limits, but not both")
    if limits and limits[0].metric and not metric:
        raise InputError(f"give metric, the name of the metric whose {feature} is sought")
    if limits and metric and not limits[0].metric:
        raise refusal("a limit", str(limits[0]), f"on a named metric, as in '{metric} {limits[0]}'")
    unit = next((limit.unit for limit in limits if limit.metric == metric), "")
    if tolerance is None:
        return Wish(None, limits, feature, metric, unit)
    unit = unit or check_quantity("tolerance", tolerance).unit.removesuffix("%")
    return Wish(None, limits, feature, metric, unit, parse_tolerance(tolerance, unit))


def check_rates(guess: float, lapse: float) -> tuple[float, float]:
    rates = between("guess", guess, 0, 1), between("lapse", lapse, 0, 1)
    if sum(rates) >= 1:
        raise refusal("guess + lapse", sum(rates), "below 1")
    return rates
