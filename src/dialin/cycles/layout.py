"""Where each term of a structure lies in a bank of filters. It does not depend on the sizes."""

import math
from functools import lru_cache

import numpy as np

from dialin.cycles import prior
from dialin.cycles.bank import FILTER, RESTARTS, STATE, Table
from dialin.cycles.prior import Part, Prior, Reach, Shape, Structure, Term, Variant
from dialin.cycles.resolution import Resolution
from dialin.ground.arrays import Floats


class Layout:
    """Terms are ordered so that those of each variant lie together: drifts, level, waves, cells.

    A wave has two states, its cosine and then its sine, and any other term has one.
    """

    def __init__(
        self, parts: list[Part], resolution: Resolution, chosen: bool, beliefs: Prior, reach: Reach
    ) -> None:
        placed = [(i, term) for i, part in enumerate(parts) for term in part.terms(resolution)]
        self.terms = sorted(placed, key=_rank)
        """Each with the place of its part."""
        terms = [term for _, term in self.terms]
        self.level = [term.name for term in terms].index("level")
        self.shares = np.array([term.share for term in terms])
        self.rates = np.array([1 / term.lifetime for term in terms])
        self.draws = np.array([max(term.cells * (1 + term.weekend), 1) for term in terms])
        """How many values of each term there are at one time."""

        together = chosen and parts[0].shared
        restless = parts[0].shape == "restless"
        shortest = beliefs.own_drift * resolution.tick * (together and not restless)
        own = [place > 0 or term.lifetime > shortest for place, term in self.terms]
        shared = [parts[place].shared and term.name != "level" for place, term in self.terms]
        self.used = np.array([own, shared])
        main = [place < 2 or not part.free for place, part in enumerate(parts)]
        main_cells = [main[place] and term.cells > 0 for place, term in self.terms]
        self.least_of_expected = beliefs.least_cells * together * np.array(main_cells)
        self.least_of_expected[self.level] = 1
        self.least_of_shared = beliefs.least_own * chosen * (self.rates == 0)

        self.states, self.cells = _states(self.terms, resolution.tick, reach)
        self.first_state = np.flatnonzero(self.states["sine"] == 0)
        self.term_of = np.cumsum(self.states["sine"] == 0) - 1
        self.dense = int(np.count_nonzero(self.states["cells"] == 0))

        allowed = beliefs.variants if chosen else beliefs.lone_variants
        if restless:
            allowed = tuple(variant._replace(drifts=1) for variant in allowed)
        variants = _distinct(allowed, len(parts) > 1)
        seasons, drifts, _, detail = np.array([*variants, Variant(1, 1, 1)]).T[:, :, None]
        self.multiples = np.where(self.states["seasonal"], seasons, 1)
        """Of the sizes, by variant or shared and by state."""
        self.multiples *= np.where(self.states["rate"], drifts, 1)
        main_wave = [term.name == "wave" and not term.weekend for term in terms]
        self.multiples *= np.where(
            self.states["seasonal"] > np.take(main_wave, self.term_of), detail, 1
        )
        self.sides = np.array([prior.OWN] * len(variants) + [prior.SHARED])[:, None]
        self.filters = _filters(
            variants, self.multiples * self.used[self.sides, self.term_of], self.dense
        )
        """Those of one series, and then the shared one."""
        self.departure_period, self.departure_parts = prior.departure_parts(parts, resolution)


def lay_out(structure: Structure, resolution: Resolution, chosen: bool) -> Layout:
    parts = tuple((part.shape, part.period, part.shared, part.free) for part in structure.parts)
    return _lay_out(parts, resolution, chosen, prior.PRIOR, prior.REACH)


@lru_cache(256)
def _lay_out(
    parts: tuple[tuple[Shape, float, bool, bool], ...],
    resolution: Resolution,
    chosen: bool,
    beliefs: Prior,
    reach: Reach,
) -> Layout:
    bare = [
        Part(shape, period, math.inf if free else 0, shared)
        for shape, period, shared, free in parts
    ]
    return Layout(bare, resolution, chosen, beliefs, reach)


def _states(terms: list[tuple[int, Term]], tick: float, reach: Reach) -> tuple[Table, int]:
    """Return the states as the filters read them, and the number of cells."""
    rows, cells = [], 0
    for place, term in terms:
        lasting = 1 / (1 + reach.brief * tick / term.lifetime)
        scaled = term.lifetime < math.inf and (not place or term.cells > 0)
        timing = term.period, 1 / term.lifetime, lasting, reach.of(term)
        kind = term.cells, cells, term.weekend, scaled, place > 0
        wave = term.period and not term.cells
        rows += [(*timing, sine, *kind, 0, 0, 0) for sine in range(2 if wave else 1)]
        cells += term.cells * (1 + term.weekend)
    return np.array(rows, STATE), cells


def _filters(variants: list[Variant], sizes: Floats, dense: int) -> Table:
    """Each filter works on the span of the states that its variant gives a size."""
    used = [row[:dense].nonzero()[0] for row in sizes]
    spans = [(states[0], states[-1] + 1) if len(states) else (0, 0) for states in used]
    slots = [(i, variant.probability) for i, variant in enumerate(variants)]
    slots += [(0, 0.0)] * RESTARTS + [(len(variants), 1.0)]
    filters = np.zeros(len(slots), FILTER)
    filters[["weight", "variant", "first", "last"]] = [
        (weight, i, *spans[i]) for i, weight in slots
    ]
    filters["born"], filters["noise"] = -math.inf, 1
    return filters


def _rank(placed: tuple[int, Term]) -> tuple[bool, int]:
    place, term = placed
    fades = term.lifetime < math.inf
    return term.cells > 0, (0 if fades else 3) if place else (1 if fades else 2)


def _distinct(variants: tuple[Variant, ...], seasonal: bool) -> list[Variant]:
    """Merge the variants that a structure without seasons does not tell apart."""
    merged: dict[Variant, float] = {}
    for variant in variants:
        key = variant._replace(probability=0) if seasonal else Variant(0, variant.drifts, 0)
        merged[key] = merged.get(key, 0.0) + variant.probability
    return [key._replace(probability=probability) for key, probability in merged.items()]
