"""A chooser's answer: which option is best when and for whom, with its cycles and its schedule."""

from collections import Counter
from collections.abc import Mapping
from datetime import datetime, timedelta

import numpy as np

from dialin.choosing import Chooser, Schedule, Stretch
from dialin.ground.clock import describe_period
from dialin.ground.spelling import chance, count, interval, listing, moment, quantity, zone
from dialin.reports.blocks import Answer, Block, Heading, Report, Table, Text
from dialin.reports.charts import Axis, Band, Chart, Heat, Line, Mark

_MOST_LINES, _MOST_ROWS, _MOST_STRETCHES, _MOST_SEGMENTS = 6, 20, 16, 12
_SURE = 0.9
_CLEAR_LEAD = 1.1  # Times the chance that each option has when nothing is known.
_DAY, _WEEK = timedelta(days=1), timedelta(weeks=1)


def chooser_report(chooser: Chooser, metric: str = "", unit: str = "") -> Report:
    if not chooser.told:
        advice = "Ask for an option, use it, and tell its reward."
        blocks: list[Block] = [
            Answer("No rewards yet: every option is equally likely to be chosen.", next=advice)
        ]
    else:
        schedule, metric = chooser.schedule(), _metric(chooser, metric)
        blocks = [_answer(chooser, schedule, metric), *_details(chooser, schedule, metric, unit)]
    return Report("Which option is best when", blocks)


def chooser_blocks(chooser: Chooser, metric: str = "", unit: str = "") -> list[Block]:
    """Return the report for use within another, which has an answer of its own."""
    answer, *rest = chooser_report(chooser, metric, unit).blocks
    assert isinstance(answer, Answer)
    return [
        Heading("Which option is best when"),
        Text(f"{answer.text} {answer.sure}".strip()),
        *rest,
    ]


def _metric(chooser: Chooser, metric: str) -> str:
    return metric or ("cost" if chooser.minimize else "reward")


def _answer(chooser: Chooser, schedule: Schedule, metric: str) -> Answer:
    sure = float(np.mean(schedule.chances[np.arange(len(schedule.times)), _best(schedule)]))
    quality = f"the {'lowest' if chooser.minimize else 'highest'} {metric}"
    shares = _shares(schedule)
    (first, _), *others = shares
    if others and schedule.period is not None:
        rest = (f"{option} for {share:.0%}" for option, share in others)
        main = f"{first} has {quality} for {shares[0][1]:.0%} of {_each(schedule)}"
        text = f"{listing([main, *rest])}."
        evidence = "The chance that the option named for a time is the best averages"
    else:
        when = "for now" if schedule.period is None else f"throughout {_each(schedule)}"
        text = f"{first} {'has' if sure >= _SURE else 'seems to have'} {quality} {when}."
        evidence = "The chance that it is the best is"
        if len(schedule.options) > 1 and sure < _CLEAR_LEAD / len(schedule.options):
            text = f"{'no' if chooser.segments else 'No'} option stands out yet for {quality}."
            evidence = f"The chance that {first} is the best is"
    if chooser.segments:
        text = f"With all segments pooled, {text}"
    if sure >= _SURE:
        advice = "Keep asking the chooser: it follows this, and looks out for changes."
    else:
        advice = "Keep asking and telling: the chooser still tries the options that may be better."
    evidence += f" {chance(sure)}, after {count(chooser.told, 'result')}."
    return Answer(text, evidence, advice, "good" if sure >= _SURE else "open")


def _details(chooser: Chooser, schedule: Schedule, metric: str, unit: str) -> list[Block]:
    blocks: list[Block] = (
        [_options(chooser, schedule, metric, unit)]
        if schedule.period is None
        else _schedule(schedule, metric, unit)
    )
    if chooser.segments:
        blocks += [Heading("Segments"), *_segments(chooser)]
    rows = [[str(cycle), chance(cycle.probability)] for cycle in chooser.cycles()]
    blocks += [
        Heading("Cycles"),
        Table(["Period", "Probability"], rows) if rows else Text("No cycle found so far."),
    ]
    if chooser.wild_rewards:
        note = "Lone rewards far outside the range of all others, and so counted as less extreme"
        blocks.append(Text(f"{note}: {chooser.wild_rewards}."))
    return blocks


def _options(chooser: Chooser, schedule: Schedule, metric: str, unit: str) -> Table:
    rows = []
    for place in np.argsort(-schedule.chances[0], kind="stable"):
        option, low, high = (
            schedule.options[place],
            schedule.lows[0, place],
            schedule.highs[0, place],
        )
        mean = quantity(schedule.means[0, place], unit, within=high - low or None, digits=2)
        figures = [mean, interval(low, high, unit)] if chooser.tries[option] else ["not tried", ""]
        rows.append([str(option), *figures, chance(schedule.chances[0, place])])
    return Table(
        ["Option", f"Expected {metric}", "95% range", "Chance of being best"],
        rows,
        brief=_MOST_ROWS,
    )


def _schedule(schedule: Schedule, metric: str, unit: str) -> list[Block]:
    times, names = schedule.times, list(map(str, schedule.options))
    x = Axis("time" if isinstance(times[0], datetime) else "step")
    rows = _leading(schedule, _MOST_ROWS)
    heat = Heat(times, range(len(rows)), schedule.chances[:, rows].T, "chance", "chance")
    marks: list[Mark] = []
    for colour, place in enumerate(_leading(schedule, _MOST_LINES)):
        marks.append(Band(times, schedule.lows[:, place], schedule.highs[:, place], colour=colour))
        marks.append(Line(times, schedule.means[:, place], names[place], colour))
    where = f" ({zone(times[0])})" if isinstance(times[0], datetime) else ""
    table = [_row(schedule, stretch) for stretch in schedule.stretches]
    return [
        Heading("Schedule"),
        Chart(
            "The chance that each option is the best",
            x,
            Axis(names=[names[row] for row in rows]),
            [heat],
        ),
        Chart(f"Expected {metric}, with 95% bands", x, Axis(metric, unit=unit), marks),
        Table(
            [f"From{where}", "Until", "Best option", "Chance that it is"],
            table,
            brief=_MOST_STRETCHES,
            folded="The whole schedule" if len(table) > _MOST_STRETCHES else "",
        ),
    ]


def _segments(chooser: Chooser) -> list[Block]:
    segments, rows = chooser.segments, []
    for context in segments[:_MOST_SEGMENTS]:
        schedule = chooser.schedule(context)
        shares = _shares(schedule)
        best = listing(
            f"{option} ({share:.0%} of the time)" if share < 1 else option
            for option, share in shares
        )
        sure = schedule.chances[np.arange(len(schedule.times)), _best(schedule)].mean()
        rows.append([_name(context), best, chance(sure)])
    table = Table(["Segment", "Best option", "Chance that it is"], rows)
    note = Text(f"These are the busiest {len(rows)} of {len(segments):,} segments.")
    return [table, note] if len(segments) > len(rows) else [table]


def _name(context: Mapping[str, str]) -> str:
    return ", ".join(f"{field} {value}" for field, value in context.items())


def _best(schedule: Schedule) -> list[int]:
    """Return the place of the best option at each time."""
    starts = {
        stretch.start: schedule.options.index(stretch.option) for stretch in schedule.stretches
    }
    places = [0]
    for time in schedule.times:
        places.append(starts.get(time, places[-1]))
    return places[1:]


def _shares(schedule: Schedule) -> list[tuple[str, float]]:
    """Return the share of the time for which each option is the best, the largest first."""
    ranked = Counter(_best(schedule)).most_common()
    return [(str(schedule.options[place]), times / len(schedule.times)) for place, times in ranked]


def _each(schedule: Schedule) -> str:
    assert schedule.period is not None
    names: dict[object, str] = {_DAY: "each day", _WEEK: "each week"}
    return names.get(schedule.period, f"each cycle of {describe_period(schedule.period)}")


def _row(schedule: Schedule, stretch: Stretch) -> list[str]:
    ends = (_phase(schedule, end) for end in (stretch.start, stretch.end))
    return [*ends, str(stretch.option), chance(stretch.probability)]


def _phase(schedule: Schedule, at: float | datetime) -> str:
    """Spell a time by its place in the cycle where that repeats exactly, else in full."""
    period, first = schedule.period, schedule.times[0]
    if not isinstance(at, datetime):
        assert not isinstance(first, datetime)
        return f"phase {at - first:g}" if isinstance(period, int) else moment(at)
    if period == _WEEK:
        return f"{at:%a}" if len(schedule.times) <= 7 else f"{at:%a %H:%M}"
    return f"{at:%H:%M}" if period == _DAY else moment(at)


def _leading(schedule: Schedule, most: int) -> list[int]:
    return sorted(np.argsort(-schedule.chances.sum(axis=0), kind="stable")[:most].tolist())
