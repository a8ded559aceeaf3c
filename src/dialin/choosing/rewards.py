"""The ways to spell a reward: one number, k of n, or a mean with its count."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from dialin.errors import refusal
from dialin.ground.arrays import Floats
from dialin.validate import MAX_TRIALS, between, k_of_n, whole

MAX_REWARD = 1e100
Reward = float | Sequence[int] | Mapping[str, float]


class Tally(NamedTuple):
    """Some rewards, by their mean and their spread about it."""

    mean: float
    size: float = 1.0
    squares: float = 0.0
    freedom: float = 0.0
    """The degrees of freedom of `squares`: 0 if the spread is not known."""
    binary: bool = False


class Tallies(NamedTuple):
    """A column or a table of them. A missing reward has a size of 0."""

    means: Floats
    sizes: Floats
    binary: bool

    def at(self, *place: int) -> Tally:
        mean, size, binary = self.means.item(place), self.sizes.item(place), self.binary
        return Tally(mean, size, binary * size * mean * (1 - mean), binary * (size - 1), binary)


def read_reward(reward: Any) -> Tally:
    if isinstance(reward, np.ndarray):
        reward = reward.tolist()
    if isinstance(reward, tuple | list) and len(reward) == 2:
        if tuple(reward) == (0, 0):  # An option whose share of the traffic rounded to none.
            return Tally(0.0, 0.0)
        successes, trials = k_of_n("reward", *reward)
        share = successes / trials
        return Tally(share, trials, successes * (1 - share), trials - 1, binary=True)
    if not isinstance(reward, Mapping):
        return Tally(between("reward", reward, -MAX_REWARD, MAX_REWARD))
    if set(reward) - {"sd"} != {"mean", "count"}:
        raise refusal("reward", reward, "a number, (k, n), or {'mean': ..., 'count': ...}")
    if not (count := whole("the count", reward["count"], 0, MAX_TRIALS)):
        return Tally(0.0, 0.0)
    mean = between("the mean", reward["mean"], -MAX_REWARD, MAX_REWARD)
    if reward.get("sd") is None or count == 1:  # The sd of one value is NULL or NaN in a report.
        return Tally(mean, count)
    return Tally(
        mean, count, (count - 1) * between("sd", reward["sd"], 0, MAX_REWARD) ** 2, count - 1
    )


def _read_numbers(
    name: str, table: Any, row_shape: tuple[int, ...], least: float, most: float
) -> Floats:
    """Check a column, or a table with rows of this shape. NaN passes."""
    shape = f"a table with {row_shape[0]} columns" if row_shape else "a column"
    try:
        values = np.asarray(table)
    except ValueError:
        raise refusal(name, table, f"{shape} of numbers") from None
    if values.dtype == object and all(isinstance(value, Real | Decimal) for value in values.flat):
        values = values.astype(np.float64)  # A database gives money as decimals.
    if values.dtype.kind not in "biuf" or not values.ndim or values.shape[1:] != row_shape:
        raise refusal(name, table, f"{shape} of numbers")
    values = values.astype(np.float64)
    if (outside := (values < least) | (values > most)).any():
        between(f"each of the {name}", values[outside][0].item(), least, most)
    return values


def read_columns(rewards: Any, counts: Any, row_shape: tuple[int, ...]) -> Tallies:
    """Rewards may be pairs (k, n), or means beside `counts`.

    Means that are all a whole number of successes over their counts are k of n too.
    """
    if counts is None and not row_shape and _has_rows(rewards):
        successes, counts = _read_numbers("rewards", rewards, (2,), 0, MAX_TRIALS).T
        if not (successes <= counts).all() or (successes % 1).any():
            raise refusal("rewards", rewards, "pairs (k, n) of whole numbers, with k at most n")
        rewards = successes / np.maximum(counts, 1)
    means = _read_numbers("rewards", rewards, row_shape, -MAX_REWARD, MAX_REWARD)
    sizes = (
        np.ones(means.shape)
        if counts is None
        else _read_numbers("counts", counts, row_shape, 0, MAX_TRIALS)
    )
    if sizes.shape != means.shape:
        raise refusal("the number of counts", len(sizes), f"that of rewards, {len(means)}")
    missing = (np.isnan(means) | np.isnan(sizes)) & (sizes != 0)
    if not row_shape and missing.any():
        raise refusal(
            f"rewards[{missing.argmax()}]", np.nan, "a finite number, with a finite count"
        )
    sizes[missing] = 0
    if (broken := sizes % 1 > 0).any():
        raise refusal("each of the counts", sizes[broken][0].item(), "a whole number")
    means[sizes == 0] = 0
    if counts is None:
        return Tallies(means, sizes, False)
    integers = np.asarray(rewards).dtype.kind in "iu" and means.max(initial=0) > 1
    if integers and ((means >= 0) & (means <= sizes)).all():
        allowed = "means, as floats (these look like totals, so divide them by the counts)"
        raise refusal("rewards beside counts", rewards, allowed)
    successes = means * sizes
    binary = (
        np.allclose(successes, successes.round(), 1e-12, 1e-6)
        and ((means >= 0) & (means <= 1)).all()
    )
    return Tallies(means, sizes, bool(binary))


def _has_rows(rewards: Any) -> bool:
    """Whether it is a table and not a column. A data frame iterates over its headings."""
    first = next(iter(rewards), 0) if np.iterable(rewards) else 0
    return hasattr(rewards, "columns") or bool(np.ndim(first))
