"""What a replay shows: whether a chooser would have paid, then what it learnt."""

import numpy as np

from dialin.choosing import Chooser
from dialin.experiments.intervals import Estimate
from dialin.experiments.logs import LogReplay, PolicyValue
from dialin.experiments.replaying import Replay
from dialin.ground.spelling import count, interval, listing, moment, quantity
from dialin.recorded.log import Log
from dialin.recorded.rewards import Metric
from dialin.recorded.segments import Segments
from dialin.reports.blocks import Answer, Block, Heading, Report, Table, Text
from dialin.reports.charts import Axis, Chart, Colour, Line, Mark, Points, Rule
from dialin.reports.choosing import chooser_blocks
from dialin.tables import Times

_MOST_POINTS = 5_000


def replay_report(result: Replay | LogReplay, name: str = "a table") -> Report:
    blocks = _table_blocks(result) if isinstance(result, Replay) else _log_blocks(result)
    return Report(f"Replay of {name}", blocks)


def _table_blocks(result: Replay) -> list[Block]:
    metric, series = result.recording.metric, result.series
    means = {
        "A chooser": result.reward,
        f"Always {result.best_fixed}, the best in hindsight": result.mean(result.fixed_rewards),
        "The split in the table": result.recorded_reward,
        "The 1972 two-level learner": result.mean(result.two_level_rewards),
    }
    within = result.gain and result.gain.high - result.gain.low
    rows = [[way, _spell(mean, metric, within)] for way, mean in means.items() if mean is not None]
    by = f", by {listing(map(repr, series.time_columns))}" * any(series.time_columns)
    span = f"{count(len(result.rewards), 'row')} {_span(series.times)}{by}."
    return [
        _table_answer(result, rows[0][1], rows[1][1]),
        Table(
            ["Way of choosing", _label(metric) + " (lower is better)" * result.chooser.minimize],
            rows,
        ),
        _totals_chart(result),
        *_learnt(result),
        *_reading(
            f"{span} The chooser saw only the reward of the option that it picked.",
            metric,
            result.recording.segments,
            series.notes(),
        ),
    ]


def _learnt(result: Replay) -> list[Block]:
    metric = result.recording.metric
    blocks = chooser_blocks(result.chooser, metric=metric.name, unit=metric.unit)
    return blocks if result.pools_fairly else blocks[blocks.index(Heading("Segments")) :]


def _table_answer(result: Replay, ours: str, fixed: str) -> Answer:
    metric, gain, best = result.recording.metric, result.gain, result.best_fixed
    text = (
        f"A chooser would have averaged {_named(ours, metric)}, against {fixed} for always "
        f"picking {best}, the best single option in hindsight."
    )
    if gain is None:
        sure = "There are too few rows to say whether the difference is more than luck."
        return Answer(text, sure, "Replay a longer table: it takes 50 rows to say.")
    if not (result.rewards - result.fixed_rewards).any():
        return Answer(text, "They earned the same in every row.", f"Keep to {best}.")
    low, high = sorted((-gain.low, -gain.high)) if result.chooser.minimize else gain[1:]
    unit = metric.unit
    if low > 0:
        sure = f"The chooser is better by {_difference(low, high, unit)}, at 95% confidence."
        return Answer(text, sure, "Run a Chooser on new decisions, or follow its schedule.", "good")
    if high < 0:
        sure = f"The chooser is worse by {_difference(-high, -low, unit)}, at 95% confidence."
        return Answer(text, sure, f"Keep to {best}, unless you expect the best option to change.")
    gains = _difference(low, high, unit)
    sure = f"The difference may be luck: the chooser gains {gains}, at 95% confidence."
    return Answer(text, sure, f"Keep to {best}, or replay a longer table.")


def _difference(low: float, high: float, unit: str) -> str:
    if unit == "%":
        return interval(100 * low, 100 * high, "percentage points")
    return interval(low, high)


def _totals_chart(result: Replay) -> Chart:
    times, metric = result.series.times, result.recording.metric
    shown = np.unique(np.linspace(0, len(result.rewards) - 1, _MOST_POINTS).astype(int))
    moments = times.take(np.flatnonzero(result.picks >= 0)[shown]).moments()
    rivals = {"chooser": result.rewards, "1972 learner": result.two_level_rewards}
    marks: list[Mark] = [Rule("y", 0, f"always {result.best_fixed}")]
    for colour, (name, rewards) in enumerate(rivals.items()):
        total = np.cumsum((rewards - result.fixed_rewards) * result.weights)
        marks.append(Line(moments, total[shown], name, colour))
    better = "lower" if result.chooser.minimize else "higher"
    return Chart(
        f"The running total, less that of always picking {result.best_fixed}; {better} is better.",
        Axis("time" if times.dated else "step"),
        Axis(f"extra {metric.name.partition(' per ')[0]}"),
        marks,
    )


def _log_blocks(result: LogReplay) -> list[Block]:
    log, metric = result.log, result.log.metric
    ours = "A chooser" if isinstance(result.learner, Chooser) else f"The {result.learner.kind}"
    policies = {"As logged": result.logged, ours: result.value, "At random": result.uniform}
    rows = [
        [
            way,
            _bounded(value.doubly_robust, metric),
            _bounded(value.weighted, metric),
            f"{value.effective_rows:,.0f}",
        ]
        for way, value in policies.items()
    ]
    decisions = count(round(log.sizes.sum()), "logged decision")
    facts = f"{decisions} among {count(len(log.names), 'option')}, {_span(log.times)}."
    notes = [f"Columns not used: {', '.join(log.ignored)}."] * bool(log.ignored)
    notes += [f"Rows left out for a blank reward or probability: {log.blanks:,}."] * bool(
        log.blanks
    )
    notes += [f"Rows left out as older tickets were still open: {log.early:,}."] * bool(log.early)
    return [
        _log_answer(result, ours),
        *_values_chart(list(policies.items()), metric),
        Table(
            [
                "Way of choosing",
                "Doubly robust",
                "Importance weighted",
                "Effective rows",
            ],
            rows,
        ),
        *_reading(facts, metric, log.segments, notes),
    ]


def _log_answer(result: LogReplay, ours: str) -> Answer:
    metric, value, logged = result.log.metric, result.value.doubly_robust, result.logged.weighted
    unknown = f"This log cannot tell whether {ours.lower()} would have done better or worse."
    more = "Log more decisions, giving every option some chance each time."
    if value is None or logged is None:
        return Answer(unknown, "Too few rows bear on the choices that it would have made.", more)
    within = value.high - value.low
    figures = (
        f"would have averaged {_named('about ' + _spell(value.value, metric, within), metric)}, "
        f"against {_spell(logged.value, metric, within)} as logged."
    )
    fitting = interval(value.low, value.high, metric.unit)
    sure = f"Anything from {fitting} fits the log, at 95% confidence.{_scarcity(result.log)}"
    if result.verdict == "cannot tell":
        return Answer(f"{unknown} It {figures}", sure, more)
    sure = f"That is {result.verdict} by more than luck. {sure}"
    if (result.verdict == "lower") == bool(result.learner.settings().get("minimize")):
        return Answer(f"{ours} {figures}", sure, "Try it on a share of new decisions.", "good")
    return Answer(f"{ours} {figures}", sure, "Keep the way of choosing that made the log.", "warn")


def _scarcity(log: Log) -> str:
    if (rewarded := np.count_nonzero(log.rewards)) >= min(500, len(log.rewards) / 4):
        return ""
    return f" Only {rewarded:,} rows have a reward other than 0; every estimate rests on them."


def _values_chart(policies: list[tuple[str, PolicyValue]], metric: Metric) -> list[Block]:
    marks: list[Mark] = []
    for row, (_, policy) in enumerate(policies):
        if estimate := policy.doubly_robust:
            colour: Colour = "answer" if row == 1 else "plain"
            marks += [
                Line(estimate[1:], [row, row], "", colour),
                Points([estimate.value], [row], "", colour),
            ]
    x, y = Axis(_label(metric), unit=metric.unit), Axis(names=[way for way, _ in policies])
    return [Chart("Doubly robust estimates, with 95% intervals.", x, y, marks)] if marks else []


def _reading(facts: str, metric: Metric, segments: Segments, notes: list[str]) -> list[Block]:
    context = (
        f"Context: {listing(segments.fields, 8)}, in {count(len(segments.contexts), 'segment')}."
    )
    lines = [facts, metric.note, context * bool(segments.fields), *notes]
    return [Heading("How the table was read"), *map(Text, filter(None, lines))]


def _span(times: Times) -> str:
    return f"from {moment(times.moment(0))} to {moment(times.moment(-1))}"


def _label(metric: Metric) -> str:
    return metric.name if metric.note else f"mean {metric.name}"


def _named(figure: str, metric: Metric) -> str:
    is_plain = metric.name in ("reward", "cost")
    return f"a {metric.name} of {figure}" if is_plain else f"{figure} {metric.name}"


def _spell(value: float, metric: Metric, within: float | None) -> str:
    return quantity(value, metric.unit, within=within and min(within, abs(value)))


def _bounded(estimate: Estimate | None, metric: Metric) -> str:
    if estimate is None:
        return "too few rows"
    value, low, high = estimate
    return f"{_spell(value, metric, high - low)} ({interval(low, high, metric.unit)})"
