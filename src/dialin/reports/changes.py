"""A search for a change: where it is, how large, and the measurements along the values."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from statistics import fmean
from typing import TYPE_CHECKING, Any

from dialin.ground.spelling import chance, count, listing, number
from dialin.reports.blocks import Answer, Block, Report, Table, Text
from dialin.reports.charts import Axis, Bars, Chart, Line, Mark, Panel, Rule
from dialin.reports.readings import (
    Wording,
    measured_points,
    numbers_read,
    tries_table,
    try_names,
)
from dialin.seeking import Seeker, Verdict
from dialin.seeking.result import Change

if TYPE_CHECKING:
    from dialin.programs.history import Commit

_LEAST_SHOWN = 0.01


def change_blocks(
    seeker: Seeker,
    wording: Wording,
    tickets: Sequence[int] | None = None,
    titles: Mapping[Any, str] | None = None,
) -> list[Block]:
    """`titles` describes each value, as a subject does a commit."""
    result, titles = seeker.result(), titles or {}
    blocks: list[Block] = [_answer(seeker, wording, titles), *map(Text, result.notes)]
    likely = [
        (at, share) for at, share in result.details.get("chances", ()) if share >= _LEAST_SHOWN
    ]
    if len(likely) > 1 and result.verdict is not Verdict.NO_CHANGE:
        rows = [[_titled(at, wording, titles), chance(share)] for at, share in likely]
        blocks.append(
            Table(
                [wording.setting.capitalize(), "Chance"],
                rows,
                page_only=result.verdict is Verdict.LANDED,
                brief=5,
            )
        )
    if numbers_read(result.history, seeker.metric):
        blocks.append(_chart(seeker, wording, try_names(result, tickets), titles))
    return blocks + ([tries_table(result, wording)] if tickets is None else [])


def bisection_report(
    seeker: Seeker,
    wording: Wording,
    commits: Mapping[str, "Commit"],
    branches: Mapping[str, Sequence[tuple[str, str]]],
) -> Report:
    """`branches` gives, for each merge that made a change, the ends of what it brought in."""
    titles = {short: commit.subject for short, commit in commits.items()}
    answer, *blocks = change_blocks(seeker, wording.suiting(seeker), titles=titles)
    result = seeker.result()
    if result.verdict is not Verdict.LANDED or not isinstance(answer, Answer):
        return Report("Bisect", [answer, *blocks])
    commit = commits[result.setting]
    inside = " or ".join(f"{base} {tip}" for base, tip in branches[commit.short])
    advice = f"See it with: git show {commit.short}"
    if inside:
        advice = f"It is a merge. To look inside, give these as GOOD and BAD: {inside}"
    facts = Table([], [["Commit", commit.id], ["Author", commit.author], ["Date", commit.date]])
    return Report("Bisect", [replace(answer, next=advice), facts, *blocks])


def _answer(seeker: Seeker, wording: Wording, titles: Mapping[Any, str]) -> Answer:
    result, metric = seeker.result(), seeker.metric
    name = wording.name(metric)
    after = f"after {count(result.tries_used, 'try', 'tries')}"
    if result.verdict is Verdict.NO_CHANGE:
        level = wording.amount(fmean(numbers_read(result.history, metric).values()), metric)
        same = f"The {name} looks the same at each {wording.setting} tried: about {level}, {after}."
        advice = f"Check that the measurement depends on the {wording.setting}, or widen the range."
        return Answer(same, result.message, advice, "warn")
    more = wording.more(result, is_spent=False)
    if not result.changes and result.verdict is Verdict.SKIPPED:
        return Answer(result.message, next="Find out why they cannot be measured.", tone="warn")
    if not result.changes:
        return Answer(f"No change in the {name} shows yet, {after}.", next=more)
    steps = listing(_step(change, seeker, wording, titles) for change in result.changes)
    sure = f"The chance that it is this very one is {chance(result.confidence)}, {after}."
    if result.verdict is Verdict.SEVERAL_CHANGES:
        sure = (
            f"Their chances are {listing(chance(c.confidence) for c in result.changes)}, {after}."
        )
        advice = "To be surer of one, search a range that holds only that one."
        return Answer(f"The {name} changes more than once: {steps}.", sure, advice, "warn")
    if result.verdict is Verdict.SKIPPED:
        sure = "Skips keep these from being told apart."
        return Answer(f"The {name} goes {steps}.", sure, "Examine each of them.", "warn")
    if result.verdict is Verdict.LANDED:
        advice = f"Look at what is new in {wording.at(result.setting)}."
        return Answer(f"The {name} goes {steps}.", sure, advice, "good")
    return Answer(f"So far, the {name} seems to go {steps}.", sure, more)


def _step(change: Change, seeker: Seeker, wording: Wording, titles: Mapping[Any, str]) -> str:
    result, metric = seeker.result(), seeker.metric
    before, after = (
        wording.amount(level, metric, abs(change.size)) for level in (change.before, change.after)
    )
    is_share = wording.units.get(metric) == "%"
    size = (
        f" ({'+' * (change.size > 0)}{number(100 * (change.ratio - 1), 2)}%)"
        if change.ratio and not is_share
        else ""
    )
    first, last = change.interval
    where = f"at {wording.setting} {_titled(change.setting, wording, titles)}"
    if first != last and result.verdict in (Verdict.SKIPPED, Verdict.SEVERAL_CHANGES):
        where = f"somewhere from {wording.at(first)} to {wording.spell(last)}"
    return f"from {before} to {after}{size} {where}"


def _titled(value: Any, wording: Wording, titles: Mapping[Any, str]) -> str:
    return f"{value} “{titles[value]}”" if value in titles else wording.spell(value)


def _chart(seeker: Seeker, wording: Wording, names: list[str], titles: Mapping[Any, str]) -> Chart:
    result, values, metric = seeker.result(), seeker.axis.values, seeker.metric
    ranks = {value: rank for rank, value in enumerate(values or ())}

    def place(setting: Any) -> float:
        return float(ranks.get(setting, setting))

    notes = [
        f"{name}: {_titled(told.setting, wording, titles)}"
        for name, told in zip(names, result.history, strict=True)
    ]
    marks: list[Mark] = []
    if changes := result.changes:
        ends = (0, len(values) - 1) if values else (seeker.axis.low, seeker.axis.high)
        steps = [ends[0], *(place(change.setting) for change in changes), ends[1]]
        levels = [changes[0].before, *(change.after for change in changes), changes[-1].after]
        marks += [Line(steps, levels, "level", steps=True)]
        marks += [Rule("x", place(change.setting), "change", "answer") for change in changes]
    top = max(numbers_read(result.history, metric).values())
    marks += measured_points(result, metric, notes, place, top)
    chances = result.details.get("chances", ())
    bars = Bars([place(at) for at, _ in chances], [share for _, share in chances], colour="answer")
    labels = [wording.spell(value)[: 7 if titles else None] for value in values or ()]
    return Chart(
        f"The {wording.name(metric)} at each {wording.setting}, and where it may change.",
        Axis(wording.setting, names=labels),
        wording.axis(metric),
        marks,
        below=Panel(Axis("chance", unit="%", view=(0, 1)), [bars]) if chances else None,
    )
