"""The exact posterior over where the level steps, by the forward and backward recursions.

Only the sites matter, which are the values measured and the two ends, and the gaps between them.
The hidden state at a site is its level and the number of changes passed. Axes: i is a site or the
gap after it, n the kind of noise, a the changes passed, l the level and k the bin of an outcome.
"""

import math

import numpy as np

from dialin.ground.arrays import Bools, Floats, Ints
from dialin.seeking.changes.model import Steps

_NEGLIGIBLE = 2e-3
"""A kind of noise this much less likely than the likeliest is dropped after the forward pass."""


class Posterior:
    """`counts[i, k]` outcomes fell in bin k at the value of rank `sites[i]`.

    `changes` is the prior of the number of changes. A gap holds at most one.

    Attributes:
        count: The chance of each number of changes.
        chances: For each gap, the chance of a change at any one value in it.
        steps: The model, with the likely kinds of noise alone, the likeliest first.
        own: (i, n, l), the likelihood of a site's own level.
        held, before, after: (i, n, a, l), the chance that a gap holds a state throughout, that it
            has a step from that state, and that it has a step to it.
        sole: (2, i, n, l), the chance that a gap holds the only change, by the level on each side.
    """

    def __init__(self, steps: Steps, sites: Ints, counts: Floats, changes: tuple[float, ...]):
        self.sites, self.gaps = sites, np.diff(sites)
        places, passed = int(self.gaps.sum()), np.arange(len(changes))
        # Any set of places is as likely as another. A change in a gap brings the gap's share.
        shares = self.gaps / places
        sets = np.array([math.comb(places, k) / places**k for k in range(len(changes))])
        weights = np.divide(changes, sets, out=np.zeros(len(sets)), where=sets > 0)
        self._total = np.minimum(passed[:, None] + passed, passed[-1])
        self._one_more = np.eye(len(passed))[self._total[1]].T

        logs = np.tensordot(counts, np.log(steps.emission), (1, 2))
        own = np.exp(np.maximum(logs - logs.max(axis=(1, 2), keepdims=True), -200))
        fits = (own.swapaxes(0, 1) @ steps.offset.swapaxes(1, 2)).swapaxes(0, 1)[:, :, None]
        left = self._sweep(steps.start, steps.jump, fits, shares)
        evidence = left[-1].sum(axis=2) * weights
        self.count: Floats = evidence.sum(axis=0) / evidence.sum()

        noises = evidence.sum(axis=1)
        kept = np.argsort(-noises)[: np.count_nonzero(noises >= _NEGLIGIBLE * noises.max())]
        self.steps = steps = Steps(steps.levels, *(table[kept] for table in steps[1:]))
        self.own, left, back = own[:, kept], left[:-1, kept], steps.jump.swapaxes(1, 2)
        right = self._sweep(np.ones_like(steps.start), back, fits[::-1, kept], shares[::-1])[-2::-1]

        self._pairs, shares = weights[self._total], shares[:, None, None, None]
        beyond = self._pairs @ right
        across, jumped = self._one_more.T @ beyond, left @ steps.jump * shares
        total = (left * beyond + jumped * across).sum(axis=(1, 2, 3), keepdims=True)
        self.held: Floats = left * beyond / total
        self.before: Floats = left * (across @ back) * shares / total
        self.after: Floats = self._one_more @ (jumped * across) / total
        self.chances: Floats = self.after.sum(axis=(1, 2, 3)) / self.gaps
        self._jumped, self._right = jumped / total, right
        alone = right[:, :, :1] * weights[1] / total
        sides = left[:, :, :1] * (alone @ back) * shares, jumped[:, :, :1] * alone
        self.sole: Floats = np.stack(sides)[:, :, :, 0]

    def place(self, order: int, count: int) -> Floats:
        """Return for each gap the chance that it holds change `order`, from 0, given `count`."""
        wanted = (self._one_more.T @ (self._pairs * (self._total == count)))[order]
        joint: Floats = (self._jumped[:, :, order] * (wanted @ self._right)).sum(axis=(1, 2))
        return joint / (float(joint.sum()) or 1)

    def places(self, count: int) -> Floats:
        """Return `place` for each change. The highest count stands for as many as are likely."""
        shares = self.chances * self.gaps
        if count < len(self.count) - 1 or round(shares.sum()) <= count:
            return np.array([self.place(order, count) for order in range(count)])
        # The state stops counting, so each whole change's worth of chance is taken for one.
        orders = np.floor(shares.cumsum() - shares / 2).clip(max=round(shares.sum()) - 1)
        places = shares * (orders == np.unique(orders)[:, None])
        return np.asarray(places / places.sum(axis=1, keepdims=True))

    def rises(self) -> Floats:
        """Return by how much the level is expected to rise across each gap."""
        return np.asarray((self.after - self.before).sum(axis=(1, 2)) @ self.steps.levels)

    def states(self, ranks: Floats | Ints, noises: int | None = None) -> Floats:
        """Return (ranks, n, a, l): the chance of each state at any values."""
        gap = self.sites[1:-1].searchsorted(ranks, side="right")
        passed = ((ranks - self.sites[gap]) / self.gaps[gap]).clip(0, 1)[:, None, None, None]
        held, before, after = (part[gap, :noises] for part in (self.held, self.before, self.after))
        states: Floats = held + (1 - passed) * before + passed * after
        return states

    def strays(self, ranks: Ints, bins: Ints) -> Bools:
        """Return whether each reading is surely one of those that may fall anywhere."""
        outcomes = self.steps.offset @ self.steps.emission
        anywhere = outcomes.min(axis=(1, 2), keepdims=True) / outcomes
        if outcomes.shape[2] <= 2:
            return np.zeros(len(ranks), bool)
        chances = np.tensordot(self.states(self.sites).sum(axis=2), anywhere)
        return np.asarray(chances[self.sites.searchsorted(ranks), bins] > 0.9)

    def _sweep(self, start: Floats, jump: Floats, fits: Floats, shares: Floats) -> Floats:
        """Return (i, n, a, l): the weight of each state, given the sites up to its own."""
        states = np.zeros((len(fits), len(start), len(self._total), start.shape[1]))
        states[0, :, 0] = start * fits[0, :, 0]
        for i, share in enumerate(shares):
            known = states[i] / states[i].sum()
            states[i + 1] = (known + share * self._one_more @ known @ jump) * fits[i + 1]
        return states
