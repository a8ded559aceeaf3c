"""A review: learn the noise, search the structures, and ask whether the past still counts."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from dialin.cycles.claims import SURE, weigh_seasons
from dialin.cycles.fit import Fit
from dialin.cycles.posterior import Conditions, Posterior
from dialin.cycles.prior import Part, Structure
from dialin.cycles.record import Entries, Record
from dialin.cycles.resolution import Resolution
from dialin.cycles.scale import Noise, estimate_noise, measure
from dialin.cycles.search import Search
from dialin.ground.clock import DAY, WEEK

MOST_STRUCTURES, _LEAST_ODDS = 3, math.log(0.03)
FIRST_SEARCH = 8
_FIRST_PART = 100
_BATCH = 30  # Values an entry
_WEEKEND = 3.5 * DAY  # From the last working hour to well into the next.
_CONCLUSIVE = 3.5
_PROVEN = 25.0  # Log odds from which a season is tested only now and then.


class Break(NamedTuple):
    """A time before which nothing counts, and the structure that held until then."""

    time: float
    before: Structure


class Findings(NamedTuple):
    posteriors: Sequence[Posterior]
    """Those worth running, the best first."""
    odds: Mapping[float, float] = {}
    """The log odds of each period of the best, the best supported first."""
    since: Break | None = None


class Review:
    """`turn` counts the reviews so far, and `leads` are seasons that are worth a try."""

    def __init__(
        self, record: Record, resolution: Resolution, turn: int, leads: Sequence[Part]
    ) -> None:
        self.record, self.resolution, self.turn, self.leads = record, resolution, turn, leads
        self.work = 0.0

    def run(self, entries: Entries, last: Findings, changed: float) -> Findings:
        """Renew the last findings. The world may have `changed` at some time."""
        size = _FIRST_PART
        # A log of good choices hides its cycle, but its first, groping part shows it.
        while not (self.turn or self.leads) and size < len(entries) / 2:
            last = Findings(*self._renew(entries[:size], last))
            size *= 4
        if last.since:
            return self._after_break(entries, last, last.since)
        fits, odds = self._renew(entries, last)
        best, whole = fits[0], Findings(fits, odds)
        changed = changed if changed > entries["time"][0] else best.changed
        recent = np.count_nonzero(entries["time"] >= changed)
        # Past a break nobody looks back, so a weekend must have had the time to end.
        passing = WEEK in self.resolution.calendar and entries["time"][-1] - changed < _WEEKEND
        enough = 2 * FIRST_SEARCH <= recent <= 0.7 * len(entries)
        if best.structure.seasons and enough and not (passing and best.conditions.chosen):
            fresh = self._renew(entries[-recent:], whole, Structure(best.noise))
            if _explains_better(fresh[0][0], best):
                return Findings(*fresh, Break(changed, best.structure))
        return whole

    def _after_break(self, entries: Entries, last: Findings, since: Break) -> Findings:
        """Go on with the entries since a break, unless the world before it has come back."""
        recent = entries[entries["time"] >= since.time]
        if len(recent) == len(entries):
            return self.run(entries, last._replace(since=None), -math.inf)
        fits, odds = self._renew(recent, last)
        noise = Noise.even(len(fits[0].conditions.noise.series))
        whole = self._fit(since.before, self._conditions(entries, noise), entries)
        if _explains_better(fits[0], whole):
            return Findings(fits, odds, since)
        return Findings(*self._renew(entries, Findings([whole])))

    def _renew(
        self, entries: Entries, last: Findings, start: Structure | None = None
    ) -> tuple[list[Fit], dict[float, float]]:
        """Search from the last leader or from `start`. Return the fits to run, and their odds."""
        leader = max(last.posteriors, key=lambda posterior: posterior.score)
        conditions, young = (
            self._conditions(entries, leader.conditions.noise),
            len(entries) < FIRST_SEARCH,
        )
        scale = conditions.scale
        if young or not 0.01 < scale.variance / leader.conditions.scale.variance < 100:
            start = Structure(scale.within or scale.variance)
        if start:
            conditions = conditions._replace(noise=Noise.even(len(conditions.noise.series)))
        first = self._fit(start or _established(leader, last.odds), conditions, entries)
        return ([first], {}) if young else self._search(first, {} if start else last.odds)

    def _search(
        self, first: Fit, before: Mapping[float, float]
    ) -> tuple[list[Fit], dict[float, float]]:
        conditions, entries = first.conditions, first.entries
        sure = [period for period, odds in before.items() if odds > SURE]
        noise = estimate_noise(
            conditions.noise, entries, first.surprises, sure, self.resolution.tick
        )
        settled = first.changed < entries["time"][len(entries) // 4] and self.turn % 4 > 0
        proven = [period for period, odds in before.items() if settled and odds > _PROVEN]
        if noise.resembles(conditions.noise):
            search = Search(conditions, entries, proven)
            search.keep(first)
        else:
            search = Search(conditions._replace(noise=noise), entries, proven)
            search.fit(search.tune(first)[0])
        for lead in self.leads:
            for structure in search.including(search.best.structure, lead):
                search.fit(structure)
        search.climb(self.turn)
        odds, fits = weigh_seasons(search, before), search.plausible(MOST_STRUCTURES, _LEAST_ODDS)
        self.work += search.work
        return fits, odds

    def _conditions(self, entries: Entries, noise: Noise) -> Conditions:
        return Conditions(
            self.resolution, measure(self.record, entries, noise.series), noise, entries["time"][0]
        )

    def _fit(self, structure: Structure, conditions: Conditions, entries: Entries) -> Fit:
        trend = structure.trend._replace(shared=structure.trend.shared or conditions.shares_trend)
        if conditions.chosen and entries["count"].mean() >= _BATCH:
            # Large batches have little noise of their own, so a good or bad tick stands out.
            trend = trend._replace(shape="batched")
        structure = structure._replace(trend=trend)
        fit = Fit(structure, conditions, entries)
        self.work += fit.work
        return fit


def _established(leader: Posterior, odds: Mapping[float, float]) -> Structure:
    """Mark the seasons that are beyond doubt. One series alone involves no choice to hide them."""
    structure = leader.structure
    for season in structure.seasons if len(leader.conditions.noise.series) > 1 else ():
        if odds.get(season.period, 0) > _CONCLUSIVE:
            structure = structure.swapping(season, season._replace(established=True))
    return structure


def _explains_better(recent: Fit, whole: Fit) -> bool:
    """Whether a fit of the last entries alone beats one of all, after paying for its break."""
    return bool(
        recent.score - math.log(len(whole.entries)) > whole.scores[-len(recent.entries) :].sum()
    )
