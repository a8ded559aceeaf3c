"""Fits the segments' effects and their variances, each kind to what the others leave."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dialin.choosing.contexts import MAX_FIELDS
from dialin.choosing.effects import (
    CELLS,
    CENTRE,
    CHANCE,
    COUNT,
    DEPARTURES,
    GRAINS,
    NOISINESS,
    OFFSETS,
    PER_FIELD,
    SCALING,
    SHARES,
    SIZE,
    WIDTH,
    moments,
    posterior,
)
from dialin.choosing.noise import fit_noise, worth
from dialin.cycles import SeasonalModel
from dialin.cycles.record import Entries
from dialin.ground.arrays import Floats, Ints

_PRIOR_EFFECTS = 10  # How many effects the expected share of departures is worth.
_WIDER = 9.0  # A departure's variance, over the square of the differences that are known.
_SWEEPS = 6
_WEEKENDS = 1  # The grain of time that tells workdays from weekends.


def backfit(
    table: Entries, rows: Ints, visits: Floats, fit: Floats, priors: Floats, pooled: SeasonalModel
) -> Floats:
    """Renew `fit` and `priors`. `rows` place each segment's effects, and it had so many `visits`.

    Return what each field, and then the combination, adds to the average visit: a mean and a
    variance, by cell and option.
    """
    segments, cells = np.divmod(table["time"].astype(np.int64), CELLS)
    factors = fit_noise(table, segments, rows, fit[:, -1, NOISINESS], pooled)
    counts, left = worth(table, pooled) / factors[segments], table["mean"].copy()
    common = table["series"] * CELLS + GRAINS[cells, 2] + 1
    blocks = list(_blocks(table, rows, fit, priors, counts, pooled.noise))
    gap = _squared_gap(pooled)
    fit[..., :NOISINESS] = 0
    scale = pooled.posteriors[0].conditions.scale
    widest = (scale.success - scale.failure) ** 2 / 12  # Of a rate; NaN for other rewards.
    for _ in range(_SWEEPS):
        for block in blocks:
            block.fit(left, counts, pooled)
        # What all segments have in common belongs to the seasonal model.
        left -= _averages(left, counts, common)
        # A departure must be able to turn round the differences that are known.
        apart = gap + sum(np.mean(block.own.mean**2 / block.own.scale) for block in blocks)
        sizes = priors[..., SIZE]
        width = pooled.effect + _WIDER * (apart + sizes * pooled.noise)
        priors[..., WIDTH] = sizes + np.fmin(width, widest) / pooled.noise
    traffic = table["count"] * visits[segments] / np.bincount(segments, table["count"])[segments]
    average = np.zeros((MAX_FIELDS + 1, CELLS, fit.shape[1] - 1, 2))
    for block in blocks:
        block.store(fit)
        if block.own.covering:
            kind, by_time = block.own.kind, block.average(traffic, fit.shape[1] - 1)
            applies = OFFSETS[:, kind] >= 0
            average[kind // PER_FIELD, applies] += by_time[OFFSETS[applies, kind]]
    return average * [1, pooled.noise]


class _Effects:
    """The own or the shared effects of one kind, while they are fitted."""

    def __init__(
        self, prior: Floats, scale: Any, kind: int, heard: Any, peers: Ints, covering: bool
    ) -> None:
        """`peers` have one option and time. If they are `covering` the table, what they have in
        common belongs to the seasonal model, which has learnt from what they left. So over the
        rewards that it `heard`, they must average to what they did `before`.
        """
        self.prior, self.scale, self.kind, self.heard = prior, scale, kind, heard
        self.peers, self.covering = peers, covering
        self.mean, self.common, self.pull, self.departed = np.zeros((4, len(peers)))
        self.before: Any = 0.0

    def recall(self, old: Floats, noise: float) -> None:
        """Note the `old` fit. If it is lost, the residuals are the only trace of it."""
        known = old[:, COUNT].any()
        self.before = moments(self.prior, self.scale, old.T, noise)[0] if known else None

    def variances(self) -> Any:
        return self.scale * (self.prior[SIZE] + self.departed * self.prior[WIDTH])

    def centre(self) -> Floats:
        if self.kind % PER_FIELD == _WEEKENDS:
            # Weeks turn too slowly for the seasonal model to take over what this would give up.
            return np.zeros(len(self.mean))
        moved = self.common if self.before is None else self.before - self.mean
        return _averages(moved, self.heard, self.peers) * self.covering

    def fit(self, seen: Any, count: Any, telling: Any, pooled: SeasonalModel) -> None:
        """Fit them and their prior to means of `count` rewards, of which so many are `telling`."""
        prior, scale, peers, noise = self.prior, self.scale, self.peers, pooled.noise
        # Choices heap rewards on the good segments, so these must not speak for their peers.
        say = self.covering / (1 / count + self.variances())
        all_say = np.bincount(peers, say)[peers] + noise / pooled.effect
        self.common = np.bincount(peers, say * seen)[peers] / all_say
        self.pull = count * (seen - self.common)
        self.departed, usual, wide = posterior(prior, scale, self.pull, count, noise)
        self.mean = self.pull * (usual + self.departed * (wide - usual))
        # MacKay's fixed point, with two effects of the expected size as a prior.
        free, stayed = 1 - say / all_say, 1 - self.departed
        known = stayed @ (free * telling / (telling + 1 / scale / prior[SIZE]))
        squares = stayed / scale @ (self.pull * usual) ** 2 + 2 * SHARES[self.kind] * pooled.effect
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
        fit[self.places[self.owners], self.options, :NOISINESS] = state
        fit[self.places, -1, CENTRE] = shared.centre() + shared.mean
        fit[self.places, -1, COUNT] = shared.heard

    def average(self, traffic: Floats, options: int) -> Floats:
        """Return the mean and the variance of the effects over the traffic, by time and option."""
        own, shared, used, groups, count, option, owners, _ = self
        times, size = shared.peers, GRAINS.max() + 1
        visits = np.bincount(owners[groups], traffic[used])
        shares = visits / np.bincount(times, visits)[times]
        average, places = np.zeros((size, options, 2)), (times[owners], option)
        np.add.at(average[..., 0], times, (shares * (shared.mean + shared.centre()))[:, None])
        np.add.at(average[..., 0], places, shares[owners] * (own.mean + own.centre()))
        np.add.at(average[..., 1], places, shares[owners] ** 2 / (count + 1 / own.variances()))
        return average


def _blocks(
    table: Entries, firsts: Ints, fit: Floats, all_priors: Floats, counts: Floats, noise: float
) -> Iterator[_Block]:
    (segments, cells), width = np.divmod(table["time"].astype(np.int64), CELLS), fit.shape[1]
    for kind in np.flatnonzero(firsts.max(axis=0) >= 0).tolist():
        rows, offsets = firsts[segments, kind], OFFSETS[cells, kind]
        if len(used := np.flatnonzero((rows >= 0) & (offsets >= 0))):
            codes = (rows + offsets)[used] * width + table["series"][used]
            codes, first, groups = np.unique(codes, True, True)
            places, heads, owners = np.unique(codes // width, True, True)
            count, options = np.bincount(groups, counts[used]), codes % width
            heard, times = np.bincount(owners, count), offsets[used[first]]
            priors, covering = all_priors[kind], len(used) == len(rows)
            scales = np.exp(SCALING * fit[rows[used[first]], -1, NOISINESS])
            own = _Effects(priors[0], scales, kind, count, times * width + options, covering)
            shared = _Effects(priors[1], 1.0, kind, heard, times[heads], covering)
            if not kind % PER_FIELD:  # Effects of time start afresh, to hand a shared cycle over.
                own.recall(fit[codes // width, options], noise)
                shared.recall(fit[places, -1], noise)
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
