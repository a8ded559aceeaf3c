"""Each row's reward, and the count of trials behind it."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from dialin.choosing.rewards import read_reward
from dialin.errors import InputError
from dialin.ground.arrays import Floats
from dialin.ground.spelling import listing
from dialin.tables import Table
from dialin.tables.column import factorize
from dialin.tables.roles import VALUE_NAMES, reading_columns

Pair = tuple[str, str | None]
"""The columns of a reward and of its count."""

PROBABILITY_NAMES = ("probability", "propensity", "propensity score", "prob", "pscore")
TRIALS = {"impressions", "trials", "attempts"}
_COUNTS = TRIALS | {"count", "n", "samples", "requests", "views", "visits", "visitors", "sessions"}
_COUNTS |= {"users", "sent", "sends", "shown", "exposures", "recipients", "impr"}
_SUCCESSES = {"clicks", "conversions", "successes", "k", "hits", "opens", "orders", "purchases"}
_SUCCESSES |= {"signups", "installs", "wins", "errors", "failures"}
_MEANS = {"mean", "avg", "average", "rate", "ctr", "cvr", "per"}
_FLAGS = ("click", "clicked", "conversion", "converted")
_IGNORE = "or leave a column out with --ignore"


def _replay_flag(role: str, column: str) -> str:
    if role == "count" and column:
        return f"--count {column!r}"
    return "--means (totals=)" if role == "means" else f"--{role}"


@dataclass(frozen=True)
class Roles:
    """The columns that the user named. `totals` says that a counted reward is a sum."""

    time: str | None = None
    option_column: str | None = None
    reward: str | None = None
    probability: str | None = None
    count: str | None = None
    totals: bool | None = None
    context: Sequence[str] = ()
    flag: Callable[[str, str], str] = _replay_flag
    """Spells for a message how to give a role, to a column or to any."""


@dataclass(frozen=True)
class Metric:
    """What the rewards are, in the user's words. With the unit "%", they are shares."""

    name: str = "reward"
    unit: str = ""
    note: str = ""
    """How counted rewards were read."""


def reward_columns(table: Table, roles: Roles, names: list[str]) -> tuple[str, str | None]:
    """Return the column of rewards in a long table or a log, and that of their counts if any."""
    numeric = reading_columns(table, names, totals=True)
    counts = [name for name in numeric if is_count(name)]
    counts = [table.require(roles.count)] if roles.count else counts
    usual = [name for name in map(table.find, (*VALUE_NAMES, *_FLAGS)) if name in names]
    others = [name for name in numeric if name not in counts]
    successes, means = ([n for n in others if _terms(n) & kind] for kind in (_SUCCESSES, _MEANS))
    choices: list[Sequence[str | None]] = [usual[:1], numeric, others, successes or means]
    sole = next((each[0] for each in choices if len(each) == 1), None)
    if (reward := table.require(roles.reward) if roles.reward else sole) is None:
        raise InputError(
            f"{table.origin} has a row for each option and time; name the column of rewards with "
            f"{roles.flag('reward', '')}: one of {', '.join(numeric or names)}. If those are the "
            "options, name the column that tells the rows apart with --context"
        )
    if len(counts := [name for name in counts if name != reward]) > 1:
        raise InputError(
            f"{table.origin}: {listing(map(repr, counts))} may each count the trials behind "
            f"{reward!r}; name one with {roles.flag('count', '')}, {_IGNORE}"
        )
    if not counts and (roles.count or roles.totals is not None):
        raise InputError(f"{table.origin} needs a column that counts the trials; give --count")
    if not counts:
        _refuse_unnamed_count(table, roles, reward, [name for name in others if name != reward])
    return reward, counts[0] if counts else None


def _refuse_unnamed_count(table: Table, roles: Roles, reward: str, others: list[str]) -> None:
    """Without their count, clicks would make a winner of whichever option was shown most."""
    for name in others:
        try:
            values, sizes = table.numbers(reward), table.numbers(name)
        except InputError:
            continue  # A fault in a column that is not used does no harm.
        if (sizes < values).any() or (sizes % 1 > 0).any():
            continue
        if _terms(reward) & _SUCCESSES or _grows_with(values, sizes):
            raise InputError(
                f"{table.origin}: {name!r} may count the trials behind {reward!r}; "
                f"if so give {roles.flag('count', name)}, {_IGNORE}"
            )


def _grows_with(values: Floats, sizes: Floats) -> bool:
    known = np.isfinite(values + sizes)
    values, sizes = values[known], sizes[known]
    tallies = (values > 1).any() and not ((values < 0) | (values % 1 > 0)).any()
    varied = tallies and np.ptp(values) and np.ptp(sizes)
    return bool(varied and np.corrcoef(values, sizes)[0, 1] > 0.5)


def read_rewards(
    table: Table, reward: str, count: str | None, roles: Roles
) -> tuple[Floats, Floats | None, Metric]:
    """Return each row's mean reward, which is NaN where there is none, and its count."""
    if count is None and any(cell[:1] in "[{" for cell in table.column(reward).sample):
        return _read_told(table, reward)
    values = table.numbers(reward)
    if count is None:
        return values, None, Metric(reward)
    counts = table.numbers(count)
    table.column(count).refuse((counts < 0) | (counts % 1 > 0), "is not a count")
    whole, words = not ((values < 0) | (values % 1 > 0)).any(), _terms(reward)
    shares = not ((values < 0) | (values > 1)).any()
    if (totals := roles.totals) is None:
        as_totals, as_means = (roles.flag(role, reward) for role in ("totals", "means"))
        if words & _MEANS or (shares and not whole):
            totals = False
        elif words & {"total", "sum"}:
            totals = True
        elif whole and (words & _SUCCESSES or _terms(count) & TRIALS):
            more = f"is more than {count!r}; if one trial can give several, say so with {as_totals}"
            table.column(reward).refuse(values > counts, more)
            totals = True
        else:
            raise InputError(
                f"{table.origin}: is {reward!r} a sum over {count!r}, or a mean? "
                f"Say which with {as_totals} or {as_means}, {_IGNORE}"
            )
    if not totals:
        note = f"{reward!r} is read as a mean over {count!r}."
        metric = Metric(reward, "%" if shares and words & {"rate", "ctr", "cvr"} else "", note)
        return np.where(counts > 0, values, np.nan), counts, metric
    table.column(reward).refuse((counts == 0) & (abs(values) > 0), f"comes from 0 {count!r}")
    unit = "%" if whole and words & _SUCCESSES and not (values > counts).any() else ""
    name = f"{reward} per {count.removesuffix('s')}"
    metric = Metric(name, unit, f"{reward!r} is read as a total over {count!r}.")
    return values / np.where(counts > 0, counts, np.nan), counts, metric


def _read_told(table: Table, reward: str) -> tuple[Floats, Floats, Metric]:
    """Read rewards as a study exports them: [k, n], or a mean with its count."""
    cells, codes = factorize(table.texts(reward))
    read = np.full((len(cells), 2), np.nan)
    for code, cell in enumerate(cells):
        try:
            read[code] = np.nan if cell is None else read_reward(json.loads(cell))[:2]
        except ValueError:
            table.column(reward).refuse(codes == code, "is not a number, [k, n] or a counted mean")
    return read[codes, 0], read[codes, 1], Metric(reward)


def paired_columns(table: Table, roles: Roles, names: list[str]) -> dict[str, Pair]:
    """Return each option's columns in a table of a_clicks, a_impressions, b_clicks and so on."""
    numeric = reading_columns(table, names)
    marks = _words(roles.count) if roles.count else _COUNTS
    counts = [name for name in numeric if _words(name) & marks and _words(name) - marks]
    others = [
        name
        for name in numeric
        if name not in counts and _words(roles.reward or "") <= _words(name)
    ]
    stems = {count: _words(count) - marks for count in counts}
    owners = {  # Of the options "a" and "a new", a_new_clicks belongs to the second.
        name: max((c for c in counts if stems[c] <= _words(name)), key=len, default=None)
        for name in others
    }
    partners = {count: [name for name in others if owners[name] == count] for count in counts}
    if len(counts) < 2 or not any(partners.values()):
        return {}
    for count, found in partners.items():
        if len(found) != 1:
            raise InputError(
                f"{table.origin}: {count!r} must go with one column of rewards, and goes with "
                f"{len(found)}; give the word that marks them with --reward, {_IGNORE}"
            )
    return {
        "_".join(word for word in _split(count) if word.casefold() not in marks): (found[0], count)
        for count, found in partners.items()
    }


def refuse_unpaired(origin: str, names: list[str]) -> None:
    """Beside a_clicks and b_clicks, two other columns are more likely counts than options."""
    clicks = [name for name in names if _words(name) & _SUCCESSES and len(_words(name)) > 1]
    if len(names) == 2 * len(clicks) > 2:
        raise InputError(
            f"{origin}: the other columns may count the trials behind "
            f"{listing(map(repr, clicks))}; if so give the word that marks them with --count, "
            "or else name each --option"
        )


def common_name(metrics: Sequence[Metric]) -> str:
    shared = set.intersection(*(_words(metric.name) for metric in metrics))
    words = [word for word in _split(metrics[0].name) if word.casefold() in shared]
    return " ".join(words if words and words[0] != "per" else ["reward", *words])


def is_count(name: str) -> bool:
    words = _terms(name)
    return bool(words & _COUNTS) and not words & (_MEANS | _SUCCESSES)


def _split(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z][a-z])", " ", name))


def _words(name: str) -> set[str]:
    return {word.casefold() for word in _split(name)}


def _terms(name: str) -> set[str]:
    """Return its words, where "click count" says "clicks" too."""
    words = _words(name)
    return words | {f"{word}s" for word in words if "count" in words}
