"""Does a chooser earn more than a hand-built bandit, and know when it does not know?

Times are datetimes, and the chooser gets no hint. The rival is Thompson sampling in calendar cells
(none, hour of day, the same with weekends apart, hour of week), with or without forgetting and
segments: the best of these for the row, told the noise and the spread of the means. The ratio is
of mean regrets, and worst is that of each side's worst tenth of the runs. Wrong and sure is the
share of the next week's hours in which the schedule gives a clearly worse option 0.95 or more.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, is_dataclass, replace
from datetime import datetime, timedelta
from unittest import mock

import numpy as np

import dialin
from dialin.choosing import policy
from dialin.cycles import prior
from quality.bars import WRONG, at_most

Rng = np.random.Generator
MONDAY, HOUR, WEEK = datetime(2026, 1, 5), timedelta(hours=1), 168


@dataclass
class Problem:
    means: np.ndarray  # (hour, segment, option), with one more week than is played.
    draw: Callable[[Rng, float], float]  # One reward with this mean.
    noise: float
    arrivals: int = 1  # Decisions an hour, at random moments if more than one.
    impressions: int = 0  # If set, an hour's traffic is split by `probabilities`, as k of n.
    batch: int = 1  # Hours between deliveries of rewards.

    @property
    def hours(self) -> int:
        return len(self.means) - WEEK

    def decisions(self, rng: Rng) -> Iterator[tuple[int, float, int]]:
        """Yield the hour, the exact time and the segment of each decision."""
        for hour in range(self.hours):
            offsets = np.sort(rng.random(self.arrivals)) if self.arrivals > 1 else [0.0]
            for offset in offsets:
                yield hour, hour + offset, int(rng.integers(self.means.shape[1]))


def coin(rng: Rng, mean: float) -> float:
    return float(rng.random() < mean)


def office(rng: Rng, weeks: int) -> np.ndarray:
    hours, start = np.arange((weeks + 1) * WEEK), rng.integers(6, 12)
    return (hours % WEEK < 120) & (hours % 24 >= start) & (hours % 24 < start + rng.integers(6, 11))


def columns(*options: np.ndarray | float) -> np.ndarray:
    return np.stack(np.broadcast_arrays(*options), axis=-1)[:, None, :]


def office_hours(rng: Rng) -> Problem:
    """An option that is poor on average is the best in office hours."""
    return Problem(
        columns(rng.uniform(0.6, 0.7), np.where(office(rng, 24), 0.95, rng.uniform(0.15, 0.35))),
        coin,
        0.45,
    )


def click_events(rng: Rng) -> Problem:
    """Rare clicks with their true timestamps, delivered once a day."""
    base = rng.uniform(0.03, 0.06)
    means = columns(base, np.where(office(rng, 4), 1.7 * base, 0.6 * base))
    return Problem(means, coin, math.sqrt(base), arrivals=100, batch=24)


def click_counts(rng: Rng) -> Problem:
    """Hourly totals, delivered once a day, under a daily swing that all options share."""
    hours, base = np.arange(7 * WEEK), rng.uniform(0.01, 0.04)
    swing = base * (1 + 0.4 * np.sin(2 * np.pi * hours / 24))
    own = [1 + 0.2 * np.sin(2 * np.pi * (hours / 24 + rng.random())) for _ in range(2)]
    means = columns(
        swing, swing * own[0], swing * own[1], swing * np.where(office(rng, 6), 1.3, 0.8)
    )
    return Problem(means, coin, math.sqrt(base), impressions=2000, batch=24)


def counts_without_cycle(rng: Rng) -> Problem:
    base = rng.uniform(0.01, 0.04)
    means = np.tile(base * rng.uniform(0.7, 1.3, 5), (5 * WEEK, 1, 1))
    return Problem(means, coin, math.sqrt(base), impressions=2000, batch=24)


def segments(rng: Rng) -> Problem:
    """Six kinds of visitor share each option's daily shape, and differ in their tastes."""
    hours = np.arange(5 * WEEK)[:, None, None]
    means = (
        0.4
        + 0.12 * np.sin(2 * np.pi * (hours / 24 + rng.random(3)))
        + rng.uniform(-0.12, 0.12, (6, 3))
    )
    return Problem(means, coin, 0.49, arrivals=20)


def loser_improves(rng: Rng) -> Problem:
    hours = np.arange(37 * WEEK)
    return Problem(
        columns(0.5, np.where(hours < rng.integers(1500, 2500), 0.3, 0.7), 0.35), coin, 0.49
    )


def outages(rng: Rng) -> Problem:
    """The option that usually pays a little more sometimes pays almost nothing."""
    usual = 100 + 50 * np.sin(2 * np.pi * np.arange(25 * WEEK) / 24)
    share = rng.uniform(0.07, 0.12)
    steady = set(usual.tolist())

    def draw(rng: Rng, mean: float) -> float:
        if mean in steady:
            return rng.normal(mean, 2)
        return 1.0 if rng.random() < share else rng.normal((mean - share) / (1 - share), 2)

    return Problem(columns(usual, (1 - share) * (usual + 3) + share), draw, 25)


def revenue(rng: Rng) -> Problem:
    """Most visits earn nothing, and a few earn a great deal."""
    hours = np.arange(5 * WEEK)[:, None, None]
    means = 1 + 0.5 * np.sin(2 * np.pi * (hours / 24 + rng.random(3)))
    return Problem(
        means,
        lambda rng, mean: coin(rng, 0.15) * mean / 0.15 * rng.lognormal(-0.32, 0.8),
        3.4,
        arrivals=30,
    )


def short_burst(rng: Rng) -> Problem:
    """The usual best fails for three hours a night, say during a backup."""
    hours = np.arange(31 * WEEK)
    down = (hours - rng.integers(24)) % 24 < 3
    return Problem(columns(np.where(down, 0.1, 0.75), 0.6, 0.5), coin, 0.47)


def no_cycle(rng: Rng) -> Problem:
    return Problem(np.tile(rng.uniform(0.2, 0.6, 8), (31 * WEEK, 1, 1)), coin, 0.49)


ROWS = {
    row.__name__: row
    for row in (
        *(office_hours, short_burst, loser_improves, no_cycle, outages, revenue),
        *(click_events, click_counts, counts_without_cycle, segments),
    )
}


def rival_regrets(p: Problem, rng: Rng) -> np.ndarray:
    """Play every tuning side by side, and return the regret of each."""
    hours, (_, kinds, options) = np.arange(p.hours), p.means.shape
    calendars = [0 * hours, hours % 24, hours % 24 + 24 * (hours % WEEK >= 120), hours % WEEK]
    tunings = list(itertools.product(calendars, (1, 0.998), range(min(kinds, 2))))
    cells, keep, split = (np.array(part) for part in zip(*tunings, strict=True))
    each, centre = np.arange(len(tunings)), p.means.mean()
    prior_weight = p.noise**2 / p.means.var()
    known = np.zeros((2, len(tunings), WEEK, kinds, options))
    waiting, regrets, now = np.zeros_like(known), np.zeros(len(tunings)), 0
    for hour, _, kind in p.decisions(rng):
        if hour != now and hour % p.batch == 0:
            known, waiting = known * keep[:, None, None, None] ** p.batch + waiting, 0 * waiting
        now, means, cell = hour, p.means[hour, kind], (each, cells[:, hour], kind * split)
        weight = known[0][cell] + prior_weight
        doubt = (
            p.noise
            / np.sqrt(weight)
            * rng.normal(size=(200 if p.impressions else 1, *weight.shape))
        )
        picks = ((known[1][cell] + prior_weight * centre) / weight + doubt).argmax(axis=-1)
        shown = (picks[..., None] == np.arange(options)).mean(axis=0) * max(p.impressions, 1)
        earned = (
            rng.binomial(shown.round().astype(int), means)
            if p.impressions
            else shown * [p.draw(rng, m) for m in means]
        )
        into = waiting if p.batch > 1 else known
        into[0][cell] += shown
        into[1][cell] += earned
        regrets += shown @ (means.max() - means)
    return regrets


def run_chooser(p: Problem, rng: Rng, seed: int) -> tuple[float, float]:
    _, kinds, options = p.means.shape
    chooser, waiting, regret, now = dialin.Chooser(list(range(options)), seed=seed), [], 0.0, 0
    for hour, time, kind in p.decisions(rng):
        if p.batch == 1 or (hour != now and hour % p.batch == 0):
            for option, reward, where in waiting:
                chooser.tell(option, reward, **where)
            waiting = []
        now, means = hour, p.means[hour, kind]
        where = {"at": MONDAY + time * HOUR} | (
            {"context": {"visitor": f"kind {kind}"}} if kinds > 1 else {}
        )
        if p.impressions:
            shares = np.array(list(chooser.probabilities(**where).values()))
            shown = rng.multinomial(p.impressions, shares / shares.sum())
            waiting += [
                (k, (int(rng.binomial(n, means[k])), int(n)), where)
                for k, n in enumerate(shown)
                if n
            ]
            regret += shown @ (means.max() - means)
        else:
            option = chooser.ask(**where)
            waiting.append((option, p.draw(rng, means[option]), where))
            regret += means.max() - means[option]
    return regret, (wrong_hours(p, chooser.schedule()) if kinds == 1 else 0.0)


def wrong_hours(p: Problem, schedule) -> float:
    """A schedule repeats with its period; one without a period is a claim about every hour."""
    means = p.means[p.hours :, 0]
    gaps = means.max(axis=1, keepdims=True) - means
    edges = np.array([(stretch.start - MONDAY) / HOUR for stretch in schedule.stretches])
    period = schedule.period / HOUR if schedule.period else math.inf
    phases = (p.hours + np.arange(WEEK) + 0.5 - edges[0]) % period
    named = [
        schedule.stretches[i] for i in np.searchsorted(edges - edges[0], phases, side="right") - 1
    ]
    return float(
        np.mean(
            [
                s.probability >= 0.95 and gap[s.option] > 0.3 * gaps.max(axis=1).mean()
                for s, gap in zip(named, gaps, strict=True)
            ]
        )
    )


def normal(noise: float) -> Callable[[Rng, float], float]:
    return lambda rng, mean: rng.normal(mean, noise)


def leader_collapses(rng: Rng) -> Problem:
    broken = np.arange(21 * WEEK) > rng.integers(1000, 2000)
    return Problem(columns(np.where(broken, 0.3, 0.7), 0.55, 0.45), coin, 0.48)


def slow_crossing(rng: Rng) -> Problem:
    """Every option wanders, so that the best one changes now and then."""
    means = rng.normal(0, 0.015, (21 * WEEK, 1, 3)).cumsum(axis=0)
    return Problem(means, normal(1), 1)


def common_swing(rng: Rng) -> Problem:
    """Small, steady differences under a large daily shape and a trend that all options share."""
    hours = np.arange(13 * WEEK)
    shared = 3 * rng.normal(size=24)[hours % 24] + rng.normal(0, 0.1, len(hours)).cumsum()
    return Problem(shared[:, None, None] + rng.normal(0, 0.5, 4), normal(1), 1)


def weekend_favourite(rng: Rng) -> Problem:
    weekend = np.arange(7 * WEEK) % WEEK >= 120
    base = rng.uniform(0.1, 0.2)
    means = columns(base, np.where(weekend, 1.6 * base, 0.7 * base), 0.8 * base)
    return Problem(means, coin, math.sqrt(base), arrivals=10, batch=6)


def many_options(rng: Rng) -> Problem:
    hours = np.arange(4 * WEEK)[:, None, None]
    daily = 0.1 * np.sin(2 * np.pi * (hours / 24 + rng.random(25)))
    return Problem(rng.uniform(0.15, 0.5, 25) + daily, coin, 0.47, arrivals=20)


def many_segments(rng: Rng) -> Problem:
    """A hundred kinds of visitor, which differ more in their rates than in their tastes."""
    means = rng.uniform(0.2, 0.6, (100, 1)) + rng.normal(0, 0.05, (100, 3)) + [0, 0.03, 0.06]
    return Problem(np.tile(means.clip(0, 1), (3 * WEEK, 1, 1)), coin, 0.49, arrivals=60)


def changing(module, name, **changes):
    old = getattr(module, name)
    new = replace(old, **changes) if is_dataclass(old) else old._replace(**changes)
    return lambda: mock.patch.object(module, name, new)


OWN_ROWS = {
    row.__name__: row
    for row in (
        leader_collapses,
        slow_crossing,
        common_swing,
        weekend_favourite,
        many_options,
        many_segments,
    )
}
RUNS = 20
PARTS = {
    "changes": changing(prior, "PRIOR", changes=0.0),
    "sharing": changing(prior, "PRIOR", sharing_charge=1e9),
    "calendar": changing(prior, "PRIOR", calendar_charge=8.0),
    "returns": changing(prior, "PRIOR", returns=0.0),
    "departures": changing(prior, "PRIOR", departures=0.0),
    "days": changing(prior, "PRIOR", day_departures=0.0),
    "rise": changing(prior, "PRIOR", rise=1e6),
    "upkeep": changing(prior, "PRIOR", upkeep=0.0),
    "patience": changing(policy, "POLICY", patience=1e12),
}


def run(draw, salt, index):
    p = draw(np.random.default_rng([salt, index]))
    rivals = rival_regrets(p, np.random.default_rng([salt, index, 1]))
    regret, wrong = run_chooser(p, np.random.default_rng([salt, index, 2]), index)
    return {WRONG: wrong, "regret": regret, "rivals": rivals}


def score(draw, runs):
    ours, rival = runs["regret"], runs["rivals"][:, runs["rivals"].mean(axis=0).argmin()]
    tail = max(len(ours) // 10, 1)
    return {
        WRONG: runs[WRONG].mean(),
        "regret": ours.mean(),
        "rival": rival.mean(),
        "ratio": ours.mean() / rival.mean(),
        "worst": np.sort(ours)[-tail:].sum() / np.sort(rival)[-tail:].sum(),
    }


def bars(table):
    for name, row in table.items():
        for column, bound in ((WRONG, 0.02), ("ratio", 1.3), ("worst", 1.75)):
            yield at_most(column, row[column], bound, name)
    if logs := [math.log(row["ratio"]) for name, row in table.items() if name in ROWS]:
        yield at_most("ratio, geometric mean", math.exp(np.mean(logs)), 0.7)
