"""Try a `Chooser` on a recorded table, showing it only the reward of the option that it picks."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from dialin.automata import TwoLevel
from dialin.choosing import Chooser
from dialin.contract import Plain
from dialin.errors import InputError
from dialin.experiments.intervals import Estimate, mean_interval
from dialin.ground.arrays import Floats, Ints
from dialin.ground.clock import DEFAULT_STEPS, Clock, Period

if TYPE_CHECKING:
    from dialin.experiments.logs import LogReplay
    from dialin.tables import Series, Source, Times

_STRETCHES = 10
_LONGEST_1972_PERIOD = 2_000


@dataclass(frozen=True)
class Replay:
    """What each way of choosing earned, row by row. Rows with no reading at all are left out.

    `picks` are indices into `series.names`. Where a rival's option has no reading, the rival
    gets the mean of the others, as if it had picked among them at random.
    """

    series: "Series"
    chooser: Chooser
    picks: Ints
    rewards: Floats
    best_fixed: str
    fixed_rewards: Floats
    two_level_rewards: Floats

    @property
    def reward(self) -> float:
        return float(self.rewards.mean())

    @property
    def gain(self) -> Estimate | None:
        """The chooser's reward less the best fixed option's, if there are rows enough to say.

        Neighbouring rows are not independent, so the interval comes from the means of long
        stretches (the method of batch means).
        """
        differences = self.rewards - self.fixed_rewards
        if len(differences) < 5 * _STRETCHES:
            return None
        spread = mean_interval([part.mean() for part in np.array_split(differences, _STRETCHES)])
        shift = float(differences.mean()) - spread.value
        return Estimate(*(bound + shift for bound in spread))

    def summary(self) -> Plain:
        return {
            "rows": len(self.rewards),
            "reward": self.reward,
            "best_fixed": {"option": self.best_fixed, "reward": float(self.fixed_rewards.mean())},
            "two_level_reward": float(self.two_level_rewards.mean()),
            "gain": self.gain and self.gain._asdict(),
            "blanks": self.series.blanks,
            "doubled_times": len(self.series.repeats),
            "gaps": len(self.series.gaps),
            "notes": self.series.notes(),
            "chooser": self.chooser.summary(),
        }


def replay(
    source: "Source",
    *,
    time: str | None = None,
    options: Sequence[str] | None = None,
    reward: str | None = None,
    minimize: bool = False,
    max_period: Period | str | None = None,
    periods: Sequence[Period | str] = (),
    timezone: str | None = None,
    seed: int | None = None,
) -> "Replay | LogReplay":
    """Find what a `Chooser` would have earned on a file or data frame.

    A table with every option's reward at each time gives a `Replay`. A log of time, option,
    reward and probability, which holds one option's reward a row, gives a `LogReplay`.
    """
    from dialin.experiments.logs import is_log, read_log, replay_log
    from dialin.tables import read_series, read_table

    settings: dict[str, Any] = {"minimize": minimize, "max_period": max_period, "seed": seed}
    settings |= {"periods": periods, "timezone": timezone}
    table = read_table(source)
    if is_log(table):
        log = read_log(table, time=time, reward=reward)
        names = options or log.names
        return replay_log(log, _chooser(names, log.times, settings, table.origin))
    series, origin = read_series(table, time=time, columns=options, value=reward), table.origin
    del source, table  # Its text is several times the size of the numbers.
    chooser = _chooser(series.names, series.times, settings, origin)
    _require_full_rows(series, origin)
    return _replay_series(series, chooser)


def _chooser(names: Sequence[str], times: "Times", settings: Plain, origin: str) -> Chooser:
    if len(names) < 2:
        raise InputError(f"{origin} needs two or more options; found only {names[0]!r}")
    clock = Clock(settings["max_period"], settings["periods"], settings["timezone"])
    if clock.dated and not times.dated:
        raise InputError(f"{origin} has no dates, so give periods in steps, and no time zone")
    return Chooser(names, **settings)


def _require_full_rows(series: "Series", origin: str) -> None:
    readings = np.isfinite(series.values).sum(axis=1)
    if (readings > 1).sum() <= (readings == 1).sum():
        raise InputError(
            f"most times in {origin} have a reward for one option at most. If it is a log of "
            "decisions, it needs a 'probability' column: the chance that each choice had"
        )


def _replay_series(series: "Series", chooser: Chooser) -> Replay:
    settings = chooser.settings()
    sign = -1 if settings["minimize"] else 1
    picks = chooser.play(series.values, at=series.times.column(settings["timezone"]))
    rows = np.flatnonzero(picks >= 0)
    rival = _two_level_picks(series, sign, settings)[rows]
    filled = series.values[rows]
    blank = np.isnan(filled)
    np.copyto(filled, filled.mean(axis=1, keepdims=True, where=~blank), where=blank)
    best = int(np.argmax(sign * filled.mean(axis=0)))
    each = np.arange(len(rows))
    earned, fixed = filled[each, picks[rows]], filled[:, best]
    return Replay(series, chooser, picks, earned, series.names[best], fixed, filled[each, rival])


def _two_level_picks(series: "Series", sign: int, settings: Plain) -> Ints:
    """Run the 1972 learner, which needs rewards in [0, 1] and one row for each step."""
    low, high = sorted((sign * np.nanmin(series.values), sign * np.nanmax(series.values)))
    times, spacing = series.times.values, series.times.spacing()
    steps = np.round((times - times[0]) / spacing)
    if not len(times) / 2 < steps[-1] < 2 * len(times):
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
    bound = int(np.clip(longest, 1, _LONGEST_1972_PERIOD))
    learner = TwoLevel(len(series.names), max_period=bound, seed=settings["seed"])
    picks: Ints = learner.play(rewards)[steps]
    return picks
