"""A goal as typed on the command line, and the metrics that it needs read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from dialin.contract import Plain
from dialin.errors import InputError
from dialin.ground.goals import Limit, parse_band, parse_limits, split_limit
from dialin.ground.quantities import check_quantity

_WITHOUT_LEVEL = ("max", "min", "change")


@dataclass(frozen=True)
class Goal:
    target: str | None = None
    tolerance: str | None = None
    limits: Sequence[str] = ()
    metric: str | None = None

    def __post_init__(self) -> None:
        banded = self.target is not None and self.tolerance is not None and not self.limits
        limited = self.limits and self.target is None and self.tolerance is None
        if not (banded or limited or self.target in _WITHOUT_LEVEL):
            raise InputError(
                "give --target with --tolerance, or one or more of --limit, "
                "or --target max, min or change"
            )

    def levels(self) -> dict[str, str | None]:
        """Return each metric's target or bound as typed. A bare outcome has the name ""."""
        levels: dict[str, str | None] = {}
        for limit, _, bound in self._limits():
            if check_quantity("a limit", bound).unit == limit.unit:
                levels.setdefault(limit.metric, bound)
        if self.target is not None and (self.metric or not self.limits):
            # A peak or a change has no level, but a tolerance such as 5ms gives it a unit.
            width = None if "%" in (self.tolerance or "%") else self.tolerance
            levels.setdefault(
                self.metric or "", width if self.target in _WITHOUT_LEVEL else self.target
            )
        return levels

    def canonical(self) -> Plain:
        """Spell the goal one way, without units. Saved searches are named after this spelling."""
        limits = [
            f"{limit.metric} {sign} {_spelt(bound, limit.level)}".strip()
            for limit, sign, bound in self._limits()
        ]
        if self.target is None or self.target in _WITHOUT_LEVEL:
            return {"target": self.target, "tolerance": self.tolerance, "limits": limits or None}
        band = parse_band(self.target, self.tolerance)
        width = _spelt(str(self.tolerance), 0) if band.share else band.tolerance
        return {"target": band.level, "tolerance": width, "limits": None}

    def _limits(self) -> Iterator[tuple[Limit, str, str]]:
        """Yield each limit with its sign and its bound as typed."""
        for text, limit in zip(
            self.limits, parse_limits(self.limits) if self.limits else (), strict=True
        ):
            _, sign, bound = split_limit(text)
            yield limit, sign, bound


def _spelt(text: str, level: float) -> str:
    number, unit = check_quantity("the goal", text)
    return f"{number!r}%" if unit == "%" else repr(level)
