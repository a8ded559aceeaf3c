"""What a learner would have earned, from a log of time, option, reward and probability."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from dialin.choosing import Chooser
from dialin.contract import Learner, Plain
from dialin.errors import InputError
from dialin.experiments.intervals import Estimate
from dialin.experiments.offpolicy import doubly_robust, effective_rows, self_normalised
from dialin.ground.arrays import Floats, Ints
from dialin.tables import Source, Table, Times, read_labels, read_table, read_times
from dialin.tables.roles import LABEL_NAMES, VALUE_NAMES, counts_time

_PROBABILITY_NAMES = ("probability", "propensity", "propensity score", "prob", "pscore")
_REWARD_NAMES = (*VALUE_NAMES, "click", "clicked", "conversion", "converted")
_CELLS_AT_ONCE = 1_000_000
_PRIOR_ROWS = 20


@dataclass(frozen=True)
class Log:
    """Decisions in order of time. `choices` are indices into `names`."""

    times: Times
    names: list[str]
    choices: Ints
    rewards: Floats
    probabilities: Floats
    blanks: int = 0


@dataclass(frozen=True)
class PolicyValue:
    """A policy's mean reward. An estimate is None when too few rows bear on it."""

    effective_rows: float
    weighted: Estimate | None
    doubly_robust: Estimate | None

    def summary(self) -> Plain:
        return {
            "effective_rows": self.effective_rows,
            "weighted": self.weighted and self.weighted._asdict(),
            "doubly_robust": self.doubly_robust and self.doubly_robust._asdict(),
        }


@dataclass(frozen=True)
class LogReplay:
    """The value of a learner that reads the log row by row, beside the logger's and chance's."""

    log: Log
    learner: Learner[Any]
    value: PolicyValue
    logged: PolicyValue
    uniform: PolicyValue

    @property
    def verdict(self) -> str:
        """Say "higher" or "lower" only if both estimates' intervals clear the logged reward's."""
        logged, ours = self.logged.weighted, (self.value.weighted, self.value.doubly_robust)
        if logged and all(each and each.low > logged.high for each in ours):
            return "higher"
        if logged and all(each and each.high < logged.low for each in ours):
            return "lower"
        return "cannot tell"

    def summary(self) -> Plain:
        return {
            "rows": len(self.log.rewards),
            "rewarded_rows": int(np.count_nonzero(self.log.rewards)),
            "blanks": self.log.blanks,
            "verdict": self.verdict,
            "learner": self.value.summary(),
            "logged": self.logged.summary(),
            "uniform": self.uniform.summary(),
        }


def is_log(table: Table) -> bool:
    return table.find(*_PROBABILITY_NAMES) is not None


def read_log(source: Source, *, time: str | None = None, reward: str | None = None) -> Log:
    """Read a log. Rows with a blank reward or probability are counted and left out."""
    table = read_table(source)
    option = table.require(*LABEL_NAMES, "value")
    usual = [name for name in _REWARD_NAMES if table.find(name) != option]
    reward = table.require(*([reward] if reward else usual))
    names, choices = read_labels(table, option)
    rewards = table.numbers(reward)
    probabilities = table.numbers(table.require(*_PROBABILITY_NAMES))
    told = np.isfinite(rewards) & np.isfinite(probabilities)
    if not told.any():
        raise InputError(f"{table.origin} has no row with both {reward!r} and a probability")
    if (faulty := told & ~((probabilities > 0) & (probabilities <= 1))).any():
        raise InputError(
            f"{table.place(int(faulty.argmax()))}: the probability must be above 0 and at most 1; "
            f"got {probabilities[faulty][0]}"
        )
    times, used = read_times(table, time)
    if time is None and used == [table.find("hour")] and not counts_time(times.values):
        times = Times(np.arange(float(len(table))))  # The hour of the day gives no order.
    rows = np.flatnonzero(told)[np.argsort(times.values[told], kind="stable")]
    blanks = len(told) - len(rows)
    return Log(times.take(rows), names, choices[rows], rewards[rows], probabilities[rows], blanks)


def replay_log(log: Log, learner: Learner[Any]) -> LogReplay:
    """Value any learner whose options are among the log's. It learns as it goes."""
    rows, count = len(log.rewards), len(log.names)
    policy = _follow(log, learner) if isinstance(learner, Chooser) else _match(log, learner)
    chance, logged_guess, policy_guess, uniform_guess = np.empty((4, rows))
    for part, shares, guesses in zip(_parts(log), policy, _guesses(log), strict=True):
        made = np.arange(len(shares)), log.choices[part]
        chance[part], logged_guess[part] = shares[made], guesses[made]
        policy_guess[part] = (shares * guesses).sum(axis=1)
        uniform_guess[part] = guesses.mean(axis=1)

    def value(weights: Floats, guess: Floats) -> PolicyValue:
        robust = doubly_robust(weights, log.rewards, logged_guess, guess)
        return PolicyValue(effective_rows(weights), self_normalised(weights, log.rewards), robust)

    ours = value(chance / log.probabilities, policy_guess)
    uniform = value(1 / (count * log.probabilities), uniform_guess)
    return LogReplay(log, learner, ours, value(np.ones(rows), logged_guess), uniform)


def _parts(log: Log) -> list[slice]:
    size = max(_CELLS_AT_ONCE // len(log.names), 1)
    return [slice(start, start + size) for start in range(0, len(log.rewards), size)]


def _column(log: Log, option: object) -> int:
    if str(option) not in log.names:
        raise InputError(f"the log never tried {option!r}, so it cannot show what that earns")
    return log.names.index(str(option))


def _follow(log: Log, chooser: Chooser) -> Iterator[Floats]:
    """Yield the chooser's probabilities before each row. It is told every row of its options."""
    columns = [_column(log, option) for option in chooser.options]
    if len(columns) < len(log.names):
        raise InputError("a log is replayed with all of its options; leave `options` out")
    options = np.array(chooser.options, object)[np.argsort(columns)]
    times = log.times.column(chooser.settings()["timezone"])
    for part in _parts(log):
        shares = chooser.follow(options[log.choices[part]], log.rewards[part], at=times[part])
        yield shares[:, np.argsort(columns)]


def _match(log: Log, learner: Any) -> Iterator[Floats]:
    """Yield a 1 at each of the learner's own picks. It is told only those that the log made too."""
    for part in _parts(log):
        rows = range(len(log.rewards))[part]
        shares = np.zeros((len(rows), len(log.names)))
        for row, share in zip(rows, shares, strict=True):
            when = {"at": log.times.moment(row)} if learner.timed else {}
            option = learner.ask(**when)
            share[_column(log, option)] = 1
            if share[log.choices[row]]:
                learner.tell(option, float(log.rewards[row]), **when)
            else:
                learner.withdraw(option)
        yield shares


def _guesses(log: Log) -> Iterator[Floats]:
    """Yield each option's mean reward over the rows before, shrunk toward the mean of all."""
    carried = np.zeros((2, 1, len(log.names)))
    for part in _parts(log):
        made = log.choices[part, None] == np.arange(len(log.names))
        added = np.stack([made, made * log.rewards[part, None]])
        through = carried + added.cumsum(axis=1)
        (counts, sums), carried = through - added, through[:, -1:]
        seen = counts.sum(axis=1, keepdims=True)
        # The very first row has no past; its own reward at least keeps the guess in scale.
        overall = np.where(
            seen, sums.sum(axis=1, keepdims=True) / np.maximum(seen, 1), log.rewards[0]
        )
        yield (sums + _PRIOR_ROWS * overall) / (counts + _PRIOR_ROWS)
