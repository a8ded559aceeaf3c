"""What a learner would have earned, from a log of time, option, reward and probability."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from dialin.choosing import Chooser
from dialin.contract import Learner, Plain
from dialin.errors import InputError
from dialin.experiments.intervals import Estimate
from dialin.experiments.offpolicy import doubly_robust, effective_rows, self_normalised
from dialin.ground.arrays import Floats
from dialin.recorded.log import Log, read_log

__all__ = ["LogReplay", "PolicyValue", "read_log", "replay_log"]

_CELLS_AT_ONCE = 1_000_000
_PRIOR_ROWS = 20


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
