"""A search's settings and outcomes in the user's words and units, as text, points and a table."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from statistics import fmean
from typing import Any

from dialin.ground.spelling import count, exact, listing, number, quantity
from dialin.reports.blocks import Table
from dialin.reports.charts import Axis, Mark, Points
from dialin.seeking import SKIP, TOO_FAR, Result, Seeker
from dialin.seeking.outcomes import Told, as_number, reading_of

_MOST_ROWS = 200
_DIGITS = 6


@dataclass(frozen=True)
class Wording:
    """What to call things. `units` has "" as the name of a bare outcome."""

    setting: str = "setting"
    outcome: str = "outcome"
    units: Mapping[str, str] = field(default_factory=dict)
    is_command: bool = False
    finest: float = math.inf
    """The least difference between settings that matters; 0 to show every digit."""

    def suiting(self, seeker: Seeker) -> "Wording":
        """Add the goal's units, and show passes and counts as percentages."""
        units = dict(self.units) | {
            name: unit for name, unit in (seeker.units or {}).items() if unit
        }
        told = [outcome for _, outcome, *_ in seeker.history if outcome not in (TOO_FAR, SKIP)]
        rates = [
            metric
            for metric in seeker.metrics or [""]
            if told and isinstance(reading_of(told[0], metric), bool | dict)
        ]
        outcome = "pass rate" if rates == [""] and self.outcome == "outcome" else self.outcome
        return replace(
            self, units=units | dict.fromkeys(rates, "%"), outcome=outcome, finest=_finest(seeker)
        )

    def at(self, setting: Any) -> str:
        """Spell an answer."""
        if isinstance(setting, float) and setting % 1 and 0 < self.finest < abs(setting):
            return f"{self.setting} {number(setting, within=self.finest)}"
        return f"{self.setting} {self.spell(setting)}"

    def spell(self, setting: float | str | None) -> str:
        if setting is None or isinstance(setting, str):
            return setting or "none"
        if setting % 1 == 0 or not self.finest:
            return exact(setting)
        return number(setting, within=min(self.finest, abs(setting) / 10 ** (_DIGITS - 2)))

    def name(self, metric: str) -> str:
        return metric or self.outcome

    def amount(self, value: float, metric: str, within: float | None = None) -> str:
        return quantity(value, self.units.get(metric, ""), within=within)

    def axis(self, metric: str, view: tuple[float, float] | None = None) -> Axis:
        return Axis(self.name(metric), unit=self.units.get(metric, ""), view=view)

    def more(self, result: Result, *, is_spent: bool) -> str:
        """Say how to go on with a search that is not yet sure."""
        if result.more_tries is None and is_spent:
            return "More tries are unlikely to settle it: ask for less, or reduce the noise."
        tries = (
            f"about {count(result.more_tries, 'more try', 'more tries')}"
            if result.more_tries
            else "more tries"
        )
        how = ": add --continue, and raise --tries or --budget" if self.is_command else ""
        return f"To be sure of the answer, it needs {tries}{how}."


def spell_outcome(outcome: Any, units: Mapping[str, str]) -> str:
    if isinstance(outcome, dict) and outcome.keys() != {"successes", "trials"}:
        readings = (f"{name} {_reading(outcome[name], units.get(name, ''))}" for name in outcome)
        return ", ".join(readings)
    return _reading(outcome, units.get("", ""))


def numbers_read(history: Sequence[Told], metric: str) -> dict[int, float]:
    """Return a metric's readings by their index in the history."""
    return {
        index: as_number(reading_of(told.outcome, metric))
        for index, told in enumerate(history)
        if told.outcome not in (TOO_FAR, SKIP)
    }


def try_names(result: Result, tickets: Sequence[int] | None) -> list[str]:
    earlier = len(result.history) - result.tries_used
    numbers = tickets or [0] * earlier + list(range(1, result.tries_used + 1))
    return [f"{'ticket' if tickets else 'try'} {n}" if n else "warm start" for n in numbers]


def measured_points(
    result: Result, metric: str, names: Sequence[str], place: Callable[[Any], float], top: float
) -> list[Mark]:
    """Plot every try. Those with no reading go at the height `top`."""
    read, full = numbers_read(result.history, metric), (result.settings.get("effort") or [0])[-1]
    kinds: dict[str, list[int]] = {kind: [] for kind in _LOOKS}
    for index, told in enumerate(result.history):
        is_short = told.effort is not None and told.effort < full
        kind = "set aside" if index in result.set_aside else "short" if is_short else "measured"
        kinds[kind if index in read else str(told.outcome)].append(index)
    marks: list[Mark] = []
    for kind, indices in kinds.items():
        # Passes and fails at one setting would hide one another, so they share a point.
        groups = defaultdict[tuple[float, int], list[int]](list)
        for index in indices:
            setting, outcome, *_ = result.history[index]
            is_pass_or_fail = index in read and isinstance(reading_of(outcome, metric), bool)
            groups[place(setting), -1 if is_pass_or_fail else index].append(index)
        heights = [fmean(read.get(index, top) for index in group) for group in groups.values()]
        notes = [listing((names[index] for index in group), 3) for group in groups.values()]
        marks += (
            [Points([x for x, _ in groups], heights, notes=notes, **_LOOKS[kind])] if groups else []
        )
    return marks


_LOOKS: dict[str, dict[str, Any]] = {
    "short": {"name": "short try", "symbol": "circle-open"},
    "measured": {"name": "measured"},
    "set aside": {"name": "set aside", "colour": "bad", "symbol": "diamond"},
    TOO_FAR: {"name": "failed", "colour": "bad", "symbol": "x"},
    SKIP: {"name": "skipped", "symbol": "x"},
}


def tries_table(result: Result, wording: Wording) -> Table:
    efforts = ["Effort"] if result.settings.get("effort") else []
    rows = [
        [
            name.removeprefix("try "),
            wording.spell(told.setting),
            *(wording.spell(told.effort or "full") for _ in efforts),
            spell_outcome(told.outcome, wording.units),
        ]
        for name, told in zip(try_names(result, None), result.history, strict=True)
    ]
    title = "Every try" if len(rows) <= _MOST_ROWS else f"The last {_MOST_ROWS} tries"
    header = ["Try", wording.setting, *efforts, wording.outcome]
    return Table(header, rows[-_MOST_ROWS:], page_only=True, folded=title)


def _finest(seeker: Seeker) -> float:
    """A noisy answer has the digits of its interval; an exact one may lie close to an edge."""
    if seeker.axis.discrete:
        return 0
    span = (seeker.axis.high - seeker.axis.low) / 100
    if not seeker.history or (result := seeker.result()).setting is None:
        return span
    low, high = result.interval
    width = 0 if low is None or high is None else abs(high - low) / 10
    return min(span, width) if width and not result.exact else min(span, width or span) / 1000


def _reading(reading: Any, unit: str) -> str:
    if isinstance(reading, dict):
        return f"{reading['successes']:,} of {reading['trials']:,}"
    if isinstance(reading, bool):
        return "pass" if reading else "fail"
    if isinstance(reading, str):
        return "skipped" if reading == SKIP else "failed (too far)"
    return quantity(reading, unit, digits=_DIGITS)
