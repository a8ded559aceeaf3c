"""Conclusions in the user's terms, the same whether or not there was noise."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dialin.ground.arrays import Floats
from dialin.ground.spelling import chance, count, listing, number
from dialin.seeking.axis import Axis, Setting
from dialin.seeking.evidence import Evidence
from dialin.seeking.goal import Brief
from dialin.seeking.policy import central
from dialin.seeking.response import Response
from dialin.seeking.result import Result, Verdict

_NEAR = 0.2
"""An outlier would stand out in a try within this share of the answer."""


def spell(setting: Setting) -> str:
    if isinstance(setting, float):
        return number(setting, 6)
    return f"{setting:,}" if isinstance(setting, int) else str(setting)


def interval(axis: Axis, crossings: Floats, confidence: float) -> tuple[Setting, Setting]:
    """Return the central interval, with None for an end that lies outside the range."""
    ends = central(crossings, confidence)
    return _end(axis, ends[0], -1), _end(axis, ends[1], 1)


def _end(axis: Axis, place: float, outward: int) -> Setting:
    if not axis.low <= place <= axis.high:
        return None
    return axis.setting(float(axis.snap(place, outward))) if axis.values else float(place)


def meets(axis: Axis, side: int, place: float) -> str:
    setting = spell(axis.setting(place))
    if place == axis.end(side):
        return f"No edge was found: the limits still hold at {setting}, the end of the range."
    return f"Landed: {setting} is the {'highest' if side > 0 else 'lowest'} safe setting found."


def none_meets(closest: Setting) -> str:
    return f"Found no setting in this range that meets the limits; {spell(closest)} comes closest."


def on_target(verdict: Verdict, setting: Setting, crashes: bool) -> str:
    where, at = "short of those that go too far" if crashes else "in this range", spell(setting)
    return {
        Verdict.LANDED: f"Landed: {at} is within tolerance of the target.",
        Verdict.OUT_OF_REACH: f"Found no setting {where} that is on target; {at} comes closest.",
        Verdict.JUMPS: f"The response jumps over the band near {at}.",
        Verdict.NOT_MONOTONE: f"The response turns back near {at}, short of the target.",
    }[verdict]


def with_untried(result: Result, axis: Axis, evidence: Evidence, *ends: float) -> Result:
    """Limit a verdict's claim to where it measured, as no search rules out a narrow feature."""
    stretch = _widest_gap(axis, evidence.places[~evidence.skipped], min(ends), max(ends))
    result = replace(result, details=result.details | {"untried": stretch})
    return replace(result, message=result.message + untried(result))


def with_untried_past(result: Result, brief: Brief, evidence: Evidence) -> Result:
    """The same under limits: past a landing, or anywhere if no setting was found to meet them."""
    axis, side = brief.axis, brief.side
    if brief.increasing is not None or result.verdict not in (Verdict.LANDED, Verdict.OUT_OF_REACH):
        return result
    start = axis.place(result.setting) if result.verdict is Verdict.LANDED else axis.end(-side)
    return with_untried(result, axis, evidence, start, axis.end(side))


def _widest_gap(axis: Axis, measured: Floats, low: float, high: float) -> list[Setting] | None:
    """Return its first and last settings. The last is None if it has no upper bound."""
    inside = measured[(low <= measured) & (measured <= high)]
    fences = np.union1d(inside, [low, high])
    if not axis.bounded and high == axis.high and high not in inside:
        return [axis.setting(inside.max(initial=low)), None]
    gaps = np.column_stack([fences[:-1], fences[1:]])
    if axis.discrete:
        ranks = axis.ranks(gaps) + np.isin(gaps, inside) * [1, -1]
        gaps = axis.at_ranks(ranks[ranks[:, 0] <= ranks[:, 1]])
    if not len(gaps):
        return None
    along = axis.ranks if axis.values else np.vectorize(axis.share)
    return [axis.setting(end) for end in gaps[np.diff(along(gaps)).argmax()]]


def untried(result: Result) -> str:
    """Return a sentence to append, on what could hide in the widest stretch never measured."""
    if not (stretch := result.details.get("untried")):
        return ""
    hidden = {
        "change": "A change that is undone",
        "max": "A narrow peak",
        "min": "A narrow valley",
        None: f"A {'further ' * (result.verdict is Verdict.LANDED)}safe stretch",
    }[result.settings["target"]]
    first, last = map(spell, stretch)
    where = f"at {first}" if first == last else f"from {first} to {last}"
    where = f"above {first}" if stretch[1] is None else where
    return f" {hidden} could hide between tries; the widest gap is {where}."


def with_findings(result: Result, responses: Sequence[Response]) -> Result:
    """Add what was set aside, and the slow runs that were not."""
    aside = np.unique(np.concatenate([response.set_aside() for response in responses])).tolist()
    notes = [note for response in responses if (note := response.slow_runs())]
    if aside:
        settings = listing(spell(result.history[index].setting) for index in aside)
        what = count(len(aside), "reading")
        notes.append(f"Set aside {what} that the others do not bear out, at {settings}.")
    return replace(result, set_aside=tuple(aside), notes=tuple(notes))


def with_unseen_failures(result: Result, runs: int, confidence: float) -> Result:
    result = _barring(result, "failures", runs, confidence)
    note = (
        f"No sample can prove that nothing ever fails. After {count(runs, 'clean run')} at or past "
        f"this setting, failures in up to {chance(result.details['could_miss'])} of runs could be "
        "missed."
    )
    return replace(result, notes=(*result.notes, note))


def barring_outliers(
    result: Result, responses: Sequence[Response], brief: Brief, evidence: Evidence
) -> Result:
    if not (result.verdict is Verdict.LANDED and any(each.graded for each in responses)):
        return result
    place = brief.axis.place(result.setting)
    runs = evidence.runs_within(place, _NEAR * (place - brief.axis.origin))
    return _barring(result, "outliers", runs, brief.confidence)


def _barring(result: Result, what: str, runs: float, confidence: float) -> Result:
    """Limit a landing's claim to what so many runs show, as no prior rules out rarer events."""
    missed, message = 1 - (1 - confidence) ** (1 / runs) if runs else 1.0, result.message
    if result.verdict is Verdict.LANDED:
        message = f"{message.removesuffix('.')}, barring {what} in under {chance(missed)} of runs."
    return replace(result, message=message, details=result.details | {"could_miss": missed})
