"""Try a `Chooser` on a recorded table, showing it only the reward of the option that it picks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np

from dialin.automata import TwoLevel
from dialin.choosing import Chooser
from dialin.contract import Plain
from dialin.errors import InputError, refusal
from dialin.experiments.intervals import Estimate, mean_interval
from dialin.ground.arrays import Floats, Ints
from dialin.ground.clock import DEFAULT_STEPS, Clock, Period

if TYPE_CHECKING:
    from dialin.experiments.logs import LogReplay
    from dialin.recorded.full import Recording
    from dialin.tables import Series, Source, Times

_STRETCHES = 10
_LONGEST_1972_PERIOD = 2_000


@dataclass(frozen=True)
class Replay:
    """What each way of choosing earned, row by row. Rows with no reading at all are left out.

    `picks` are indices into `series.names`. Where a rival's option has no reading, the rival
    gets the mean of the others, as if it had picked among them at random. With counts, a pick
    gets all of its row's trials, and `weights` holds their number.
    """

    recording: "Recording"
    chooser: Chooser
    picks: Ints
    weights: Floats
    rewards: Floats
    best_fixed: str
    fixed_rewards: Floats
    two_level_rewards: Floats

    @property
    def series(self) -> "Series":
        return self.recording.series

    @property
    def reward(self) -> float:
        return self.mean(self.rewards)

    def mean(self, rewards: Floats) -> float:
        return float(np.average(rewards, weights=self.weights))

    @property
    def recorded_reward(self) -> float | None:
        """The mean reward of the trials as they were split in a table of counts."""
        if (counts := self.recording.counts) is None:
            return None
        counts = np.where(np.isnan(self.series.values), 0, counts)
        return float(np.nansum(counts * self.series.values) / counts.sum())

    @property
    def gain(self) -> Estimate | None:
        """The chooser's reward less the best fixed option's, if there are rows enough to say.

        Neighbouring rows are not independent, so the interval comes from the means of long
        stretches (the method of batch means).
        """
        differences = self.rewards - self.fixed_rewards
        if len(differences) < 5 * _STRETCHES:
            return None
        gain = self.mean(differences)
        errors = (differences - gain) * self.weights / self.weights.mean()
        spread = mean_interval([part.mean() for part in np.array_split(errors, _STRETCHES)])
        return Estimate(*(bound + gain - spread.value for bound in spread))

    @property
    def pools_fairly(self) -> bool:
        """Whether the chooser knows the sizes of segments. Of counts, it sees only its picks'."""
        return self.recording.counts is None or not self.chooser.segments

    def summary(self) -> Plain:
        return {
            "rows": len(self.rewards),
            "reward": self.reward,
            "best_fixed": {"option": self.best_fixed, "reward": self.mean(self.fixed_rewards)},
            "two_level_reward": self.mean(self.two_level_rewards),
            "recorded_reward": self.recorded_reward,
            "metric": self.recording.metric.name,
            "context": self.recording.segments.fields,
            "gain": self.gain and self.gain._asdict(),
            "blanks": self.series.blanks,
            "doubled_times": len(self.series.repeats),
            "gaps": len(self.series.gaps),
            "notes": self.series.notes(),
            "chooser": self.chooser.summary() | ({} if self.pools_fairly else {"schedule": None}),
        }


def replay(
    source: "Source",
    *,
    time: str | None = None,
    options: Sequence[str] | None = None,
    option_column: str | None = None,
    reward: str | None = None,
    probability: str | None = None,
    count: str | None = None,
    totals: bool | None = None,
    context: Sequence[str] = (),
    ignore: Sequence[str] = (),
    minimize: bool = False,
    max_period: Period | str | None = None,
    periods: Sequence[Period | str] = (),
    timezone: str | None = None,
    seed: int | None = None,
) -> "Replay | LogReplay":
    """Find what a `Chooser` would have earned on a file or data frame.

    A table with every option's reward at each time gives a `Replay`. A log of time, option,
    reward and probability, which holds one option's reward a row, gives a `LogReplay`.

    Columns are found by their headings, or named: `count` holds the number of trials behind each
    reward, which is their sum if `totals` is true and their mean if it is false. `context` names
    columns such as device and country, and `ignore` those that play no part.
    """
    from dialin.experiments.logs import replay_log
    from dialin.recorded.full import read_recording
    from dialin.recorded.log import is_log, read_log
    from dialin.recorded.rewards import Roles
    from dialin.tables import read_table

    for name, names in {"options": options, "context": context, "ignore": ignore}.items():
        if isinstance(names, str):
            raise refusal(name, names, "a list of names")
    settings: dict[str, Any] = {"minimize": minimize, "max_period": max_period, "seed": seed}
    settings |= {"periods": periods, "timezone": timezone}
    roles = Roles(time, option_column, reward, probability, count, totals, context)
    table = read_table(source).without(ignore)
    if is_log(table, roles):
        log = read_log(table, **vars(roles))
        return replay_log(log, _chooser(options or log.names, log.times, settings, table.origin))
    recording = read_recording(table, roles, options and list(map(str, options)), minimize=minimize)
    if minimize and recording.metric.name == "reward":
        recording = replace(recording, metric=replace(recording.metric, name="cost"))
    origin, series = table.origin, recording.series
    del source, table  # Its text is several times the size of the numbers.
    chooser = _chooser(series.names, series.times, settings, origin)
    _require_full_rows(series, origin)
    return _replay_recording(recording, chooser)


def _chooser(names: Sequence[str], times: "Times", settings: Plain, origin: str) -> Chooser:
    if len(names) < 2:
        raise InputError(f"{origin} needs two or more options; found only {names[0]!r}")
    clock = Clock(settings["max_period"], settings["periods"], settings["timezone"])
    if clock.dated and not times.dated:
        raise InputError(f"{origin} has no dates, so give periods in steps, and no time zone")
    if settings["timezone"] is None and times.offsets is not None and not times.offsets.any():
        settings = settings | {"timezone": "UTC"}  # So that its schedule names the zone.
    return Chooser(names, **settings)


def _require_full_rows(series: "Series", origin: str) -> None:
    readings = np.isfinite(series.values).sum(axis=1)
    if (readings > 1).sum() <= (readings == 1).sum():
        raise InputError(
            f"most times in {origin} have a reward for one option at most. If it is a log of "
            "decisions, it needs a 'probability' column: the chance that each choice had "
            "(or name it with --probability)"
        )


def _replay_recording(recording: "Recording", chooser: Chooser) -> Replay:
    series, counts, settings = recording.series, recording.counts, chooser.settings()
    sign = -1 if settings["minimize"] else 1
    times = series.times.column(settings["timezone"])
    picks = chooser.play(series.values, times, context=recording.segments.columns(), counts=counts)
    rows = np.flatnonzero(picks >= 0)
    rival = _two_level_picks(series, sign, settings)[rows]
    filled = series.values[rows]
    blank = np.isnan(filled)
    np.copyto(filled, filled.mean(axis=1, keepdims=True, where=~blank), where=blank)
    weights = np.ones(len(rows)) if counts is None else counts[rows].sum(axis=1)
    best = int(np.argmax(sign * weights @ filled))
    each = np.arange(len(rows))
    earned, fixed = filled[each, picks[rows]], filled[:, best]
    return Replay(
        recording, chooser, picks, weights, earned, series.names[best], fixed, filled[each, rival]
    )


def _two_level_picks(series: "Series", sign: int, settings: Plain) -> Ints:
    """Run the 1972 learner, which needs rewards in [0, 1] and one row for each step."""
    low, high = sorted((sign * np.nanmin(series.values), sign * np.nanmax(series.values)))
    times, spacing = series.times.values, series.times.spacing()
    steps = np.round((times - times[0]) / spacing)
    if (
        not len(np.unique(times)) / 2 < steps[-1] < 2 * len(times)
        or len(series.repeats) > len(times) / 2
    ):
        steps = np.arange(len(times))
    steps = steps.astype(np.int64)
    rewards = np.full((steps[-1] + 1, len(series.names)), np.nan)
    rewards[steps] = series.values
    rewards *= sign  # In place: on a long table, each copy is a large share of the memory.
    rewards -= low
    rewards /= high - low or 1
    longest = settings["max_period"] or DEFAULT_STEPS
    if isinstance(longest, dict):
        longest = longest["seconds"] / spacing
    elif settings["max_period"] and not series.times.dated:
        longest /= spacing
    bound = int(np.clip(longest, 2, _LONGEST_1972_PERIOD))
    learner = TwoLevel(len(series.names), max_period=bound, seed=settings["seed"])
    picks: Ints = learner.play(rewards)[steps]
    return picks
