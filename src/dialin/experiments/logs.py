"""What a learner would have earned, from a log of time, option, reward and probability."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from dialin.choosing import Chooser
from dialin.contract import Learner, Plain
from dialin.errors import InputError
from dialin.experiments.intervals import Estimate
from dialin.experiments.offpolicy import doubly_robust, effective_rows, self_normalised
from dialin.ground.arrays import Floats, Ints
from dialin.recorded.exports import early_rows
from dialin.recorded.rewards import PROBABILITY_NAMES, Metric, Roles, read_rewards, reward_columns
from dialin.recorded.segments import Segments, context_columns, read_segments
from dialin.tables import Source, Table, Times, read_table
from dialin.tables.roles import LABEL_NAMES, counts_time, slots
from dialin.tables.timeline import read_times

_CELLS_AT_ONCE = 1_000_000
_PRIOR_ROWS = 20


@dataclass(frozen=True)
class Log:
    """Decisions in order of time. `choices` are indices into `names`.

    With `counts`, a row is the mean reward of that many decisions.
    """

    times: Times
    names: list[str]
    choices: Ints
    rewards: Floats
    probabilities: Floats
    blanks: int
    early: int
    """How many outcomes of an export were left out, as older tickets were still open."""
    counts: Floats | None
    segments: Segments
    metric: Metric
    ignored: list[str]

    @cached_property
    def sizes(self) -> Floats:
        return np.ones(len(self.rewards)) if self.counts is None else self.counts

    @cached_property
    def batches(self) -> Ints:
        """Each row's batch. Counted rows of one time and segment were all decided together."""
        if self.counts is None:
            return np.arange(len(self.rewards))
        return slots(self.times.values, self.segments.codes)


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
            "metric": self.log.metric.name,
            "context": self.log.segments.fields,
            "verdict": self.verdict,
            "learner": self.value.summary(),
            "logged": self.logged.summary(),
            "uniform": self.uniform.summary(),
        }


def is_log(table: Table, roles: Roles) -> bool:
    return bool(roles.probability or table.find(*PROBABILITY_NAMES))


def read_log(source: Source, **columns: Any) -> Log:
    """Read a log, whose columns may be named as for `replay`.

    Rows with a blank reward or probability are counted and left out, as are an export's early ones.
    """
    table, roles = read_table(source), Roles(**columns)
    option = (
        table.require(roles.option_column)
        if roles.option_column
        else table.find(*LABEL_NAMES, "value")
    )
    if option is None:
        raise InputError(
            f"{table.origin} is a log; name its column of options with --option-column "
            f"(option_column=): one of {', '.join(table.names[:30])}"
        )
    chance = table.require(*([roles.probability] if roles.probability else PROBABILITY_NAMES))
    clockless = table.without([option, chance])
    times, clock = read_times(clockless, roles.time)
    if roles.time is None and clock == [table.find("hour")] and not counts_time(times.values):
        times = Times(np.arange(float(len(table))))  # The hour of the day gives no order.
    rest = [name for name in clockless.names if name not in clock]
    fields = list(map(table.require, roles.context)) or context_columns(table, rest, True)
    reward, count = reward_columns(table, roles, [name for name in rest if name not in fields])
    names, choices = table.labels(option)
    rewards, counts, metric = read_rewards(table, reward, count, roles)
    probabilities, segments = table.numbers(chance), read_segments(table, fields)
    told = np.isfinite(rewards) & np.isfinite(probabilities)
    early = told & early_rows(table)
    told &= ~early
    if not told.any():
        raise InputError(f"{table.origin} has no row with both {reward!r} and a probability")
    if (faulty := told & ~((probabilities > 0) & (probabilities <= 1))).any():
        raise InputError(
            f"{table.place(int(faulty.argmax()))}: the probability must be above 0 and at most 1; "
            f"got {probabilities[faulty][0]}"
        )
    within = np.zeros(len(table)) if counts is None else segments.codes
    rows = np.flatnonzero(told)[np.lexsort((within[told], times.values[told]))]
    return Log(
        times.take(rows),
        names,
        choices[rows],
        rewards[rows],
        probabilities[rows],
        blanks=int(np.sum(~told & ~early)),
        early=int(early.sum()),
        counts=None if counts is None else counts[rows],
        segments=segments.take(rows),
        metric=metric,
        ignored=[name for name in rest if name and name not in (reward, count, *fields)],
    )


def replay_log(log: Log, learner: Learner[Any]) -> LogReplay:
    """Value any learner whose options are among the log's. It learns as it goes."""
    if log.counts is not None and not isinstance(learner, Chooser):
        raise InputError("only a Chooser learns from counts; give other learners a row a decision")
    policy = _follow(log, learner) if isinstance(learner, Chooser) else _match(log, learner)
    chance, logged_guess, policy_guess, uniform_guess = np.empty((4, len(log.rewards)))
    for part, shares, guesses in zip(_parts(log), policy, _guesses(log), strict=True):
        # No row may be valued with what was learnt from another of its own batch.
        firsts = np.searchsorted(log.batches[part], log.batches[part])
        shares, guesses = shares[firsts], guesses[firsts]
        made = np.arange(len(shares)), log.choices[part]
        chance[part], logged_guess[part] = shares[made], guesses[made]
        policy_guess[part] = (shares * guesses).sum(axis=1)
        uniform_guess[part] = guesses.mean(axis=1)

    def value(weights: Floats, guess: Floats) -> PolicyValue:
        """Each batch counts as one row, since its decisions may share their luck."""
        sizes, weights = log.sizes / log.sizes.mean(), weights * log.sizes / log.sizes.mean()
        weight, size = _sums(log, weights), _sums(log, sizes)
        rewards, guessed = (_means(log, weights, each) for each in (log.rewards, logged_guess))
        robust = doubly_robust(weight, rewards, guessed, _means(log, sizes, guess), size)
        return PolicyValue(effective_rows(weight), self_normalised(weight, rewards), robust)

    ours = value(chance / log.probabilities, policy_guess)
    uniform = value(1 / (len(log.names) * log.probabilities), uniform_guess)
    return LogReplay(log, learner, ours, value(np.ones(len(chance)), logged_guess), uniform)


def _sums(log: Log, values: Floats) -> Floats:
    return np.asarray(np.bincount(log.batches, values), float)


def _means(log: Log, weights: Floats, values: Floats) -> Floats:
    """Return each batch's weighted mean, or its plain mean where it has no weight."""
    totals, evenly = _sums(log, weights)[log.batches], 1 / np.bincount(log.batches)[log.batches]
    return _sums(log, values * np.divide(weights, totals, evenly, where=totals > 0))


def _parts(log: Log) -> list[slice]:
    """Split the rows between batches, so that a table of rows by options stays small."""
    starts = np.searchsorted(log.batches, log.batches[:: max(_CELLS_AT_ONCE // len(log.names), 1)])
    return [slice(*ends) for ends in pairwise([*np.unique(starts).tolist(), len(log.batches)])]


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
        shares = chooser.follow(
            options[log.choices[part]],
            log.rewards[part],
            at=times[part],
            context=log.segments.take(part).columns(),
            counts=None if log.counts is None else log.counts[part],
        )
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
        made = (log.choices[part, None] == np.arange(len(log.names))) * log.sizes[part, None]
        added = np.stack([made, made * log.rewards[part, None]])
        through = carried + added.cumsum(axis=1)
        (counts, sums), carried = through - added, through[:, -1:]
        seen = counts.sum(axis=1, keepdims=True)
        # The very first row has no past; its own reward at least keeps the guess in scale.
        overall = np.where(
            seen, sums.sum(axis=1, keepdims=True) / np.maximum(seen, 1), log.rewards[0]
        )
        yield (sums + _PRIOR_ROWS * overall) / (counts + _PRIOR_ROWS)
