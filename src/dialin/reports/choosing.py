"""A chooser's explanation: its cycles, its schedule, and a heat map of option by phase."""

from datetime import datetime, timedelta
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from dialin.choosing import Chooser, Schedule
from dialin.ground.clock import describe_period
from dialin.reports.blocks import Block, Heading, Plot, Report, Table, Text, chance

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_LINES, _MOST_ROWS, _MOST_STRETCHES = 6, 20, 16


def chooser_report(chooser: Chooser) -> Report:
    return Report("Which option is best when", chooser_blocks(chooser))


def chooser_blocks(chooser: Chooser) -> list[Block]:
    if not chooser.told:
        return [Text("No rewards yet: every option is equally likely to be chosen.")]
    schedule = chooser.schedule()
    blocks = [Heading("Cycles"), _cycles(chooser), Heading("Schedule")]
    if schedule.period is not None:
        word = "cost" if chooser.minimize else "reward"
        height = 1.2 + 0.25 * min(len(schedule.options), _MOST_ROWS)
        blocks += [
            Plot("The chance that each option is the best", partial(_heat, schedule), (8, height)),
            Plot(f"Expected {word}, with 95% bands", partial(_curves, schedule, word)),
        ]
    blocks += _stretches(schedule)
    if chooser.wild_rewards:
        note = "Lone rewards far outside the range of all others, and so counted as less extreme"
        blocks.append(Text(f"{note}: {chooser.wild_rewards}."))
    return blocks


def _cycles(chooser: Chooser) -> Block:
    rows = [[str(cycle), chance(cycle.probability)] for cycle in chooser.cycles()]
    return Table(["Period", "Probability"], rows) if rows else Text("No cycle found.")


def _stretches(schedule: Schedule) -> list[Block]:
    if schedule.period is None:
        best = schedule.stretches[0]
        return [Text(f"{best.option} is best for now (chance {chance(best.probability)}).")]
    rows = [
        [_phase(schedule, s.start), _phase(schedule, s.end), str(s.option), chance(s.probability)]
        for s in schedule.stretches
    ]
    header = ["From", "Until", "Best option", "Chance that it is"]
    opening = Text(f"Over the next whole cycle of {describe_period(schedule.period)}:")
    return [opening, Table(header, rows, brief=_MOST_STRETCHES)]


def _phase(schedule: Schedule, moment: float | datetime) -> str:
    """Spell a time by its place in the cycle where that repeats exactly, else in full."""
    period, first = schedule.period, schedule.times[0]
    if not isinstance(moment, datetime):
        assert not isinstance(first, datetime)
        return f"phase {moment - first:g}" if isinstance(period, int) else f"step {moment:.10g}"
    times = [time for time in schedule.times[:3] if isinstance(time, datetime)]
    clock = " %H:%M:%S" if any(time.second for time in times) else " %H:%M"
    if not any(time.hour or time.minute or time.second for time in times):
        clock = ""
    day = {timedelta(days=1): "", timedelta(weeks=1): "%a"}.get(period, "%d %b")  # type: ignore[arg-type]
    return moment.strftime(day + clock).strip()


def _leading(schedule: Schedule, most: int) -> list[int]:
    return sorted(np.argsort(-schedule.chances.sum(axis=0), kind="stable")[:most].tolist())


def _label_phases(axes: "Axes", schedule: Schedule) -> None:
    count = len(schedule.times)
    parts = next((parts for parts in (7, 8, 6) if count % parts == 0), 7)
    places = range(0, count, -(-count // parts))
    axes.set_xticks(places, [_phase(schedule, schedule.times[place]) for place in places])


def _heat(schedule: Schedule, figure: "Figure") -> None:
    axes, shown = figure.subplots(), _leading(schedule, _MOST_ROWS)
    image = axes.imshow(
        schedule.chances[:, shown].T, aspect="auto", cmap="Blues", vmin=0, vmax=1,
        interpolation="nearest",
    )  # fmt: skip
    axes.set_yticks(range(len(shown)), [str(schedule.options[option])[:30] for option in shown])
    _label_phases(axes, schedule)
    figure.colorbar(image, format="{x:.0%}", aspect=10, pad=0.02)


def _curves(schedule: Schedule, word: str, figure: "Figure") -> None:
    axes, shown = figure.subplots(), _leading(schedule, _MOST_LINES)
    places = np.arange(len(schedule.times))
    for option in shown:
        mean, margin = schedule.means[:, option], 1.96 * schedule.deviations[:, option]
        (line,) = axes.plot(places, mean, linewidth=1.2)
        axes.fill_between(
            places, mean - margin, mean + margin, color=line.get_color(), alpha=0.15, lw=0
        )
    axes.set_ylabel(word)
    _label_phases(axes, schedule)
    names = [str(schedule.options[option])[:30] for option in shown]
    figure.legend(axes.lines, names, loc="outside upper center", ncols=min(len(shown), 4))
