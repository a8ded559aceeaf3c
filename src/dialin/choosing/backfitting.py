"""Fits the segments' effects and their variances, each kind to what the others leave."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dialin.choosing.effects import (
    CELLS,
    CENTRE,
    CHANCE,
    COUNT,
    DEPARTURES,
    GRAINS,
    OFFSETS,
    SEEN,
    SHARES,
    SIZE,
    WIDTH,
    posterior,
)
from dialin.cycles import SeasonalModel
from dialin.cycles.record import Entries
from dialin.ground.arrays import Floats, Ints

_PRIOR_EFFECTS = 10  # How many effects the expected share of departures is worth.
_WIDER = 9.0  # A departure's variance, over the square of the differences that are known.
_SWEEPS = 6


def backfit(
    table: Entries, rows: Ints, fit: Floats, priors: Floats, pooled: SeasonalModel
) -> float:
    """Renew `fit` and `priors`, and return the traffic. `rows` place each segment's effects."""
    counts, left = worth(table, pooled), table["mean"].copy()
    parts = GRAINS[table["time"].astype(np.int64) % CELLS, 2] + 1
    common = table["series"] * CELLS + parts
    blocks, gap = list(_blocks(table, rows, fit.shape[1], priors, counts)), _squared_gap(pooled)
    fit[..., :SEEN] = 0
    scale = pooled.posteriors[0].conditions.scale
    widest = (scale.success - scale.failure) ** 2 / 12  # Of a rate; NaN for other rewards.
    for _ in range(_SWEEPS):
        for block in blocks:
            block.fit(left, counts, pooled)
        # What all segments have in common belongs to the seasonal model.
        left -= _averages(left, counts, common)
        # A departure must be able to turn round the differences that are known.
        apart = gap + sum(np.mean(block.own.mean**2) for block in blocks)
        sizes = priors[..., SIZE]
        width = pooled.effect + _WIDER * (apart + sizes * pooled.noise)
        priors[..., WIDTH] = sizes + np.fmin(width, widest) / pooled.noise
    for block in blocks:
        block.store(fit)
    return float(counts.sum())


def worth(entries: Entries, pooled: SeasonalModel) -> Floats:
    """Return how many rewards of the usual noise each entry is worth."""
    return np.asarray(
        entries["count"] / pooled.posteriors[0].conditions.noise.series[entries["series"]]
    )


class _Effects:
    """The own or the shared effects of one kind, while they are fitted."""

    def __init__(self, prior: Floats, kind: int, traffic: Any, peers: Ints, covering: bool) -> None:
        """`peers` have one option and time. If they are `covering` the table, what they have in
        common belongs to the seasonal model, and they average to zero over their `traffic`."""
        self.prior, self.kind, self.traffic = prior, kind, traffic
        self.peers, self.covering = peers, covering
        self.mean, self.common, self.pull, self.departed = np.zeros((4, len(peers)))

    def variances(self) -> Any:
        return self.prior[SIZE] + self.departed * self.prior[WIDTH]

    def centre(self) -> Floats:
        return -_averages(self.mean, self.traffic, self.peers) * self.covering

    def fit(self, seen: Any, count: Any, telling: Any, pooled: SeasonalModel) -> None:
        """Fit them and their prior to means of `count` rewards, of which so many are `telling`."""
        prior, peers, noise = self.prior, self.peers, pooled.noise
        # Choices heap rewards on the good segments, so these must not speak for their peers.
        say = self.covering / (1 / count + self.variances())
        all_say = np.bincount(peers, say)[peers] + noise / pooled.effect
        self.common = np.bincount(peers, say * seen)[peers] / all_say
        self.pull = count * (seen - self.common)
        self.departed, usual, wide = posterior(prior, self.pull, count, noise)
        self.mean = self.pull * (usual + self.departed * (wide - usual))
        # MacKay's fixed point, with two effects of the expected size as a prior.
        free, stayed = 1 - say / all_say, 1 - self.departed
        known = stayed @ (free * telling / (telling + 1 / prior[SIZE]))
        squares = stayed @ (self.pull * usual) ** 2 + 2 * SHARES[self.kind] * pooled.effect
        prior[SIZE] = squares / (known + 2) / noise
        found = self.departed @ free + _PRIOR_EFFECTS * DEPARTURES[self.kind]
        prior[CHANCE] = max(found / (free.sum() + _PRIOR_EFFECTS), DEPARTURES[self.kind])


class _Block(NamedTuple):
    """The effects of one kind, which are fitted together."""

    own: _Effects
    shared: _Effects
    used: Ints  # The rows of the table that have such effects,
    groups: Ints  # and the own one that each has.
    count: Any  # For each own effect: its rewards,
    options: Ints  # its option,
    owners: Ints  # and its shared effect.
    places: Ints  # Those of the shared effects in the fit.

    def total(self) -> Any:
        return (
            self.own.mean + self.own.common + (self.shared.mean + self.shared.common)[self.owners]
        )

    def fit(self, left: Floats, counts: Floats, pooled: SeasonalModel) -> None:
        """Fit the effects to what the others have `left`, and take them out of it."""
        own, shared, used, groups, count, _, owners, _ = self
        before = self.total()
        seen = np.bincount(groups, (counts * left)[used]) / count + before
        # However often one option was tried, it alone cannot tell own from shared. To think so
        # would shrink the own variance, and with it all doubt of the options that were not tried.
        say = 1 / (1 / count + own.variances())
        all_say = np.bincount(owners, say)
        shared.fit(
            np.bincount(owners, say * (seen - own.common)) / all_say, all_say, all_say, pooled
        )
        others = (all_say + 1 / shared.variances())[owners] - say
        telling = count * others / (count + others)
        own.fit(seen - (shared.mean + shared.common)[owners], count, telling, pooled)
        left[used] -= (self.total() - before)[groups]

    def store(self, fit: Floats) -> None:
        own, shared = self.own, self.shared
        state = np.column_stack([own.centre(), own.pull, self.count])
        fit[self.places[self.owners], self.options, :SEEN] = state
        fit[self.places, -1, CENTRE] = shared.centre() + shared.mean
        fit[self.places, -1, COUNT] = shared.traffic


def _blocks(
    table: Entries, firsts: Ints, width: int, all_priors: Floats, counts: Floats
) -> Iterator[_Block]:
    segments, cells = np.divmod(table["time"].astype(np.int64), CELLS)
    for kind in np.flatnonzero(firsts.max(axis=0) >= 0).tolist():
        rows, offsets = firsts[segments, kind], OFFSETS[cells, kind]
        if len(used := np.flatnonzero((rows >= 0) & (offsets >= 0))):
            codes = (rows + offsets)[used] * width + table["series"][used]
            codes, first, groups = np.unique(codes, True, True)
            places, heads, owners = np.unique(codes // width, True, True)
            count, options = np.bincount(groups, counts[used]), codes % width
            traffic, times = np.bincount(owners, count), offsets[used[first]]
            priors, covering = all_priors[kind], len(used) == len(rows)
            own = _Effects(priors[0], kind, traffic[owners], times * width + options, covering)
            shared = _Effects(priors[1], kind, traffic, times[heads], covering)
            yield _Block(own, shared, used, groups, count, options, owners, places)


def _squared_gap(pooled: SeasonalModel) -> float:
    """Return the mean square of what the other options fall short of the best by."""
    if not len(times := pooled.record.entries["time"]):
        return 0.0
    means = pooled.moments(pooled.beliefs(times[:: len(times) // 32 + 1]))[0]
    return float(
        np.sum((means - means.max(axis=1)[:, None]) ** 2) / max(means.size - len(means), 1)
    )


def _averages(values: Floats, weights: Floats, groups: Ints) -> Floats:
    """Return for each value the weighted mean of its group."""
    return np.asarray(
        np.bincount(groups, weights * values)[groups] / np.bincount(groups, weights)[groups]
    )
