"""A search: its answer, and the measurements and fitted curves behind it."""

import math
from collections.abc import Sequence
from typing import Any

from dialin.ground.spelling import band, chance, count, exact, interval, listing, number
from dialin.reports.blocks import Answer, Block, Report, Table, Text
from dialin.reports.changes import change_blocks
from dialin.reports.charts import Axis, Band, Chart, Line, Mark, Rule, Span
from dialin.reports.readings import (
    Wording,
    measured_points,
    numbers_read,
    tries_table,
    try_names,
)
from dialin.seeking import Result, Seeker, Verdict
from dialin.seeking.wording import untried

_EXTREMES = {"max": "highest", "min": "lowest"}
_NARROW = 0.07
"""An answer whose interval is within this share of the settings tried gets a closer view."""
_WIDE = 30
"""Settings that span this factor go on a log scale."""
_ADVICE = {
    Verdict.OUT_OF_REACH: "Widen the range, or ask for less.",
    Verdict.JUMPS: "Widen the tolerance, or give a limit in place of the target.",
    Verdict.NOT_MONOTONE: "Narrow the range to one side of the turn.",
    Verdict.SKIPPED: "Find out why they cannot be measured.",
}


def seeker_report(
    seeker: Seeker, wording: Wording | None = None, *, tickets: Sequence[int] | None = None
) -> Report:
    """In a study, `tickets` has the ticket of each measurement, or 0 for a warm start."""
    wording = (wording or Wording()).suiting(seeker)
    if not seeker.history:
        answer = Answer("Nothing has been measured yet.", next="Measure the first setting.")
        return Report("Seek", [answer])
    result = seeker.result()
    if result.settings["target"] == "change":
        return Report("Seek", change_blocks(seeker, wording, tickets))
    blocks: list[Block] = [_answer(seeker, wording), *map(Text, result.notes)]
    blocks += [Table([], _facts(seeker, wording)), *_charts(seeker, wording, tickets)]
    return Report("Seek", blocks + ([tries_table(result, wording)] if tickets is None else []))


def result_report(result: Result) -> Report:
    return seeker_report(Seeker.from_result(result))


def _answer(seeker: Seeker, wording: Wording) -> Answer:
    result, goal = seeker.result(), _goal(seeker, wording)
    at, tries = wording.at(result.setting), count(result.tries_used, "try", "tries")
    if advice := _ADVICE.get(result.verdict):
        missed = f"No {wording.setting} was found that keeps {goal}."
        return Answer(missed, result.message, advice, "warn")
    sure = f"The chance that it does so is {chance(result.confidence)}, after {tries}."
    if result.verdict is not Verdict.LANDED:
        likeliest = f"So far, {at} is the best bet to keep {goal}."
        return Answer(
            likeliest, sure + untried(result), wording.more(result, is_spent=seeker.spent)
        )
    if result.exact:
        sure = f"The measurements have no noise, and it took {tries}."
    elif missed_share := result.details.get("could_miss"):
        sure += f" Outliers in under {chance(missed_share)} of runs could have been missed."
    sure += untried(result)
    has_target = result.settings["target"] is not None
    if not has_target and None in result.interval:
        advice = "Widen the range to go further."
        if len(result.history) > 1 and len({repr(told.outcome) for told in result.history}) == 1:
            advice = f"Every outcome was the same: check that it depends on the {wording.setting}."
        return Answer(f"No edge was found: {at} still keeps {goal}.", sure, advice, "good")
    end = None if seeker.band else result.settings["find"] or (None if has_target else "highest")
    rank = f"is {'' if result.exact else 'about '}the {end} found that " if end else ""
    found = f"Use {at}: it {rank}keeps {goal}."
    return Answer(found, sure, "Measure again if the system changes.", "good")


def _goal(seeker: Seeker, wording: Wording) -> str:
    settings, metric = seeker.settings(), seeker.metric
    name, unit, parts = metric or f"the {wording.outcome}", wording.units.get(metric, ""), []
    if seeker.band:
        parts.append(f"{name} at {band(seeker.band.level, seeker.band.tolerance, unit)}")
    for limit in seeker.limits:
        level = exact(limit.level, wording.units.get(limit.metric, ""))
        side = "at or under" if limit.at_most else "at or above"
        parts.append(f"{limit.metric or f'the {wording.outcome}'} {side} {level}")
    if extreme := _EXTREMES.get(settings["target"]):
        best = f"the {extreme} that this allows" if parts else f"its {extreme}"
        parts.append(f"{name} within {settings['tolerance'] or '3%'} of {best}")
    return listing(parts)


def _facts(seeker: Seeker, wording: Wording) -> list[list[str]]:
    result, settings = seeker.result(), seeker.settings()
    where = "Crosses the target" if seeker.band else "Limits stop holding"
    if settings["target"] in _EXTREMES:
        where = "Levels off" if settings["find"] else f"Best {wording.setting}"
    level = "" if result.exact else f" ({settings['confidence']:.0%} interval)"
    facts = {
        where: _spell_interval(seeker, wording) + level * any(result.interval),
        f"Expected {wording.name(seeker.metric)}": result.response is not None
        and wording.amount(result.response, seeker.metric),
        "Set by": len(seeker.limits) > 1 and result.binding,
        "Tries": f"{seeker.tries_used:,} of {seeker.tries:,}",
        "Effort": result.effort_used and wording.spell(result.effort_used),
    }
    return [[label, str(fact)] for label, fact in facts.items() if fact]


def _spell_interval(seeker: Seeker, wording: Wording) -> str:
    low, high = seeker.result().interval
    if seeker.axis.knob.integer and not seeker.axis.values:
        low, high = low and math.floor(low), high and math.ceil(high)
    if low is None and high is None:
        return "not found in the range"
    if low is None or high is None:
        side, end = ("above", low) if high is None else ("below", high)
        return f"{side} {end if isinstance(end, str) else number(end, 6)}, perhaps beyond the range"
    if low == high or isinstance(low, str) or isinstance(high, str):
        return " to ".join(dict.fromkeys(map(wording.spell, (low, high))))
    return interval(*sorted((low, high)))


def _charts(seeker: Seeker, wording: Wording, tickets: Sequence[int] | None) -> list[Chart]:
    result = seeker.result()
    names = try_names(result, tickets)
    metrics = [name for name in seeker.metrics or [""] if numbers_read(result.history, name)]
    charts = [_chart(seeker, wording, metric, names, None) for metric in metrics]
    if metrics and not seeker.axis.values and None not in result.interval:
        tried = [told.setting for told in result.history]
        low, high = min(*result.interval, result.setting), max(*result.interval, result.setting)
        if 0 < (width := high - low) < _NARROW * (max(tried) - min(tried)):
            near = max(low - 3 * width, seeker.axis.low), min(high + 3 * width, seeker.axis.high)
            binding = [limit.metric for limit in seeker.limits if str(limit) == result.binding]
            charts.insert(1, _chart(seeker, wording, [*binding, *metrics][0], names, near))
    return charts


def _chart(
    seeker: Seeker,
    wording: Wording,
    metric: str,
    names: list[str],
    near: tuple[float, float] | None,
) -> Chart:
    result, axis = seeker.result(), seeker.axis
    ranks = {value: rank for rank, value in enumerate(axis.values or ())}

    def place(setting: Any) -> float:
        return float(ranks[setting] if axis.ranked else setting)

    curve, (goals, levels) = seeker.curve(metric, between=near), _goal_marks(seeker, metric)
    along = list(map(place, curve.settings))
    # The readings set the view: far from them, the band may grow without bound.
    heights = [
        value
        for index, value in numbers_read(result.history, metric).items()
        if not near
        or (near[0] <= result.history[index].setting <= near[1] and index not in result.set_aside)
    ]
    heights += levels if levels or not near else [*curve.low, *curve.high]
    bottom, top = min(heights or curve.middle), max(heights or curve.middle)
    pad = 0.1 * ((top - bottom) or abs(top) or 1)
    label = "answer" if result.verdict is Verdict.LANDED else "best so far"
    marks: list[Mark] = [
        *goals,
        Band(along, curve.low, curve.high, "fit, 90% band"),
        Line(along, curve.middle),
        Rule("x", place(result.setting), label, "answer"),
    ]
    marks += measured_points(result, metric, names, place, top + pad / 2)
    caption = f"Measured and fitted {wording.name(metric)}{', near the answer' if near else ''}."
    return Chart(
        caption,
        _setting_axis(seeker, wording, near),
        wording.axis(metric, (bottom - pad, top + pad)),
        marks,
    )


def _setting_axis(seeker: Seeker, wording: Wording, near: tuple[float, float] | None) -> Axis:
    """Far from the tries the fit says little, so the first view leaves that out."""
    axis, result = seeker.axis, seeker.result()
    if axis.ranked:
        return Axis(wording.setting, names=list(map(wording.spell, axis.values or ())))
    if near:
        return Axis(wording.setting, whole=axis.knob.integer, view=near)
    tried = [result.setting, *(told.setting for told in result.history if told.setting >= axis.low)]
    low, high = min(tried), max(tried)
    log = axis.knob.log or (low > 0 and high > _WIDE * low)
    pad = (high - low) / 5 or abs(high) / 5 or 1
    view = (low / 1.5, high * 1.5) if log else (low - pad, high + pad)
    return Axis(wording.setting, log=log, whole=axis.knob.integer, view=view)


def _goal_marks(seeker: Seeker, metric: str) -> tuple[list[Mark], list[float]]:
    """Return the marks of a metric's limits and target, and the heights that they reach."""
    levels = [limit.level for limit in seeker.limits if limit.metric == metric]
    marks: list[Mark] = [Rule("y", level, "limit", "goal") for level in levels]
    if (aim := seeker.band) and metric == seeker.metric:
        low, high = aim.level - aim.tolerance, aim.level + aim.tolerance
        return [*marks, Span("y", low, high, "target")], [*levels, low, high]
    return marks, levels
