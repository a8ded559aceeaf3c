"""A seeker's arguments, checked, and the goal that they describe."""

from collections.abc import Sequence

from dialin.errors import InputError, refusal
from dialin.ground.goals import parse_band
from dialin.seeking.gauge import Aim
from dialin.seeking.outcomes import Limit
from dialin.validate import between, finite, flag, whole

MAX_LIMITS = 50
_WORSENS = 0.95
"""The prior chance that a limit gets harder to meet toward the end that is sought."""


def check_rates(guess: float, lapse: float) -> tuple[float, float]:
    rates = between("guess", guess, 0, 1), between("lapse", lapse, 0, 1)
    if sum(rates) >= 1:
        raise refusal("guess + lapse", sum(rates), "below 1")
    return rates


def target_aim(
    target: object, tolerance: object, increasing: bool | None, rates: tuple[float, float]
) -> Aim:
    if target is None or tolerance is None:
        raise InputError("give a target and a tolerance, or limits such as 'p99 <= 200'")
    level = finite("target", target)
    rising = 0.5 if increasing is None else float(flag("increasing", increasing))
    aim = Aim("", level, parse_band(level, tolerance).tolerance, 0.0, rising, *rates)
    if any(rates):
        aim.check(True)
    return aim


def parse_limits(limits: str | Sequence[str]) -> list[Limit]:
    texts = [limits] if isinstance(limits, str) else limits
    if not isinstance(texts, Sequence):
        raise refusal("limits", limits, "a list of texts such as 'p99 <= 200'")
    whole("the number of limits", len(texts), least=1, limit=MAX_LIMITS)
    parsed = [Limit.parse(text) for text in texts]
    if len({bool(limit.metric) for limit in parsed}) > 1:
        raise refusal("limits", limits, "all on named metrics, or all on the bare outcome")
    return parsed


def limit_aim(
    limit: Limit, sought: int, increasing: bool | None, rates: tuple[float, float]
) -> Aim:
    rising = _WORSENS if limit.at_most == (sought > 0) else 1 - _WORSENS
    if increasing is not None:
        rising = float(flag("increasing", increasing))
    return Aim(limit.metric, limit.level, None, -1.0 if limit.at_most else 1.0, rising, *rates)
