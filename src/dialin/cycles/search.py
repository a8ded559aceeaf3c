"""A greedy search among structures, each scored by how well it foresaw the record."""

import math
from collections.abc import Collection, Iterator

import numpy as np

from dialin.cycles.dependence import drifting, leftover, swallowed
from dialin.cycles.fit import Fit
from dialin.cycles.periodogram import find_leads, settle
from dialin.cycles.posterior import Conditions
from dialin.cycles.prior import Part, Structure, charge_for, expected_seasons
from dialin.cycles.record import Entries
from dialin.cycles.resolution import MOST_CELLS, divides
from dialin.ground.clock import DAY, WEEK

MOST_SEASONS = 7
_DEPENDENT = 2.0
FEW_TURNS = 10  # Until then, a multiple of a period may have had no chance to show.
_MOST_SLIP = 0.3  # In turns, over the whole record.
WORTH_A_FIT = -4.0
"""The least promise for which a lead is followed."""
_MOST_WORK, _TUNINGS = 60, 4  # The work is for each entry, of at least a few thousand.
_WORTH_TUNING, _OUT_OF_REACH, _RIVALS_REACH = 1.0, 6.0, 60.0


class Search:
    """`proven` are periods that need no new test."""

    def __init__(self, conditions: Conditions, entries: Entries, proven: Collection[float]) -> None:
        self.conditions, self.entries, self.proven = conditions, entries, proven
        self.fits: dict[object, Fit] = {}
        self.work, self._span = 0.0, entries["time"][-1] - entries["time"][0]
        self._tried: dict[object, Fit] = {}

    @property
    def best(self) -> Fit:
        return max(self.fits.values(), key=lambda fit: fit.score)

    def climb(self, turn: int) -> None:
        """Fit the neighbours of the best, until the best stays. `turn` rotates the minor ones."""
        budget = _MOST_WORK * (len(self.entries) + 3000)
        while self.work < budget:
            best = self.best
            # A rival that was fitted before the best was tuned deserves another chance.
            self._tried = {(best.structure.outline, _OUT_OF_REACH): best}
            for structure in self._neighbours(best, turn):
                if self.work < budget:
                    self.fit(structure)
            turn += 1
            for season in best.structure.seasons:
                if season.period not in self.proven or self._young(season):
                    self._retry_period(best, season)
            if self.best.score < best.score + 1:
                break

    def fit(self, structure: Structure, reach: float = _OUT_OF_REACH) -> Fit:
        if (key := (structure.outline, reach)) not in self._tried:
            self._tried[key] = self.keep(self._fit(structure), reach)
        return self._tried[key]

    def keep(self, fit: Fit, reach: float = _OUT_OF_REACH) -> Fit:
        """Improve a fit, and keep it unless a like one is better."""
        if leftover(fit, 1) > _DEPENDENT and (reach > _OUT_OF_REACH or not self.fits):
            other = self._fit(drifting(fit, fit.structure.trend))
            fit = other if other.score + other.tuning[1] > fit.score else fit
        fit = self._improved(fit, self.best.score - reach if self.fits else fit.score)
        like = self.fits.setdefault(fit.structure.outline, fit)
        self.fits[fit.structure.outline] = fit = fit if fit.score > like.score else like
        return fit

    def plausible(self, most: int, least_odds: float) -> list[Fit]:
        """Return the best fits that differ in their seasons, and one that doubts the best."""
        doubt, best = self.fit(self.doubting(self.best.structure)), self.best
        kept: dict[object, Fit] = {}
        for fit in sorted(self.fits.values(), key=lambda fit: -fit.score):
            if fit is doubt or (fit.score >= best.score + least_odds and len(kept) < most):
                kept.setdefault(fit.structure.outline[1], fit)
        return list(kept.values())

    def _fit(self, structure: Structure) -> Fit:
        fit = Fit(structure, self.conditions, self.entries)
        self.work += fit.work
        return fit

    def _improved(self, fit: Fit, bar: float) -> Fit:
        """Tune a fit for as long as that pays, and may bring its score up to `bar`."""
        stride, worth = 1.0, max(_WORTH_TUNING, len(self.entries) / 2000)
        for _ in range(_TUNINGS):
            tuned, gain = self.tune(fit, stride)
            if gain * stride < worth or fit.score + 2 * gain < bar:
                break
            trial = self._fit(tuned)
            fit, stride = (trial, stride) if trial.score > fit.score else (fit, stride / 3)
        return fit

    def tune(self, fit: Fit, stride: float = 1.0) -> tuple[Structure, float]:
        """Return a fit's structure with better sizes and periods, and the gain expected."""
        structure, gain, resolution = fit.tuned(stride), fit.tuning[1], self.conditions.resolution
        for old, season in zip(fit.structure.seasons, structure.seasons, strict=True):
            if not resolution.is_given(season.period) and (
                season.shape == "smooth" or not divides(resolution.tick, season.period)
            ):
                frequency, error = fit.frequency(old)
                if frequency <= 0:  # A period far longer than the record can be stepped past zero.
                    continue
                period, charge = settle(frequency, error, resolution)
                if 2 * resolution.tick <= period <= 1.02 * resolution.longest:
                    gain += ((1 / period - 1 / season.period) / error) ** 2 / 2 + max(
                        season.charge - charge, 0
                    )
                    structure = structure.swapping(
                        season, season._replace(period=period, charge=charge)
                    )
        return structure, gain

    def doubting(self, structure: Structure) -> Structure:
        """Add the expected seasons that a structure lacks."""
        held = {season.period for season in structure.seasons if season.shape != "smooth"}
        expected = expected_seasons(self.conditions.resolution, structure.seasons)
        # Within its first turn, a season could only stand in for drift.
        missing = [
            s for s in expected if s.period not in held and self._span >= min(s.period, DAY) / 1.1
        ]
        periods = {season.period for season in missing}
        return structure.without(*(s for s in structure.seasons if s.period in periods)).adding(
            *missing
        )

    def rival(self, fit: Fit, period: float) -> Fit:
        """Fit the same without a period, and let its drifts try to make up for the loss."""
        return self.fit(self.lacking(fit.structure, period), _RIVALS_REACH)

    def rivals(self, fit: Fit, period: float) -> Iterator[Fit]:
        """Yield the accounts of the record that a period must beat before it is claimed."""
        yield (rival := self.rival(fit, period))
        lacking = self.lacking(fit.structure, period)
        for season in fit.structure.seasons:
            if season.period != period and season not in lacking.seasons:
                # The week went with the day, but a level for weekends needs no day.
                yield self._fit(lacking.adding(season._replace(shape="weekend")))
        if self.conditions.chosen:
            # Forecasts allow a series little drift of its own, so a season may stand in for that.
            restless = rival.structure.trend._replace(shape="restless", shared=True)
            yield self._improved(self._fit(drifting(rival, restless)), fit.score - _RIVALS_REACH)

    def lacking(self, structure: Structure, period: float) -> Structure:
        """Take a period out of a structure. A week of hours has the day in it, and goes with it."""
        periods = (
            (DAY, WEEK)
            if period == DAY and DAY in self.conditions.resolution.calendar
            else (period,)
        )
        return structure.without(*(s for s in structure.seasons if s.period in periods))

    def _young(self, season: Part) -> bool:
        return bool(self._span < FEW_TURNS * season.period)

    def _retry_period(self, fit: Fit, season: Part) -> None:
        """Tuning leaves a rough season's whole period alone, so screen the record without it anew.

        That may show a wave near it, or that it is a fraction or a multiple of the true period.
        """
        resolution = self.conditions.resolution
        whole = season.shape == "rough" and divides(resolution.tick, season.period)
        if not whole or resolution.is_given(season.period):
            return
        for period in season.period / 2, 2 * season.period, 3 * season.period:
            # A multiple shows as soon as it begins to come round.
            longest = min(resolution.longest, self._span / 1.1) * self._young(season)
            if divides(resolution.tick, period) and resolution.tick < period <= max(
                longest, season.period
            ):
                other = season._replace(period=period, charge=charge_for(period, resolution))
                self.fit(fit.structure.swapping(season, other))
        rival = self.rival(fit, season.period)
        for lead, promise in find_leads(rival):
            turns = season.period / lead.period
            near = 1e-4 < abs(turns - round(turns)) < 0.05
            if promise > 0 and (near if lead.shape == "smooth" else turns != 1):
                self.fit(rival.structure.adding(lead))

    def _neighbours(self, fit: Fit, turn: int) -> Iterator[Structure]:
        structure = fit.structure
        yield self.doubting(structure)
        if len(structure.seasons) < MOST_SEASONS:
            for season, promise in find_leads(fit):
                if promise > WORTH_A_FIT:
                    yield from self.including(structure, season)
                elif calm := swallowed(fit, season):
                    yield from self.including(*calm)
        if smooth := [season for season in structure.seasons if season.shape == "smooth"]:
            # A long season has many cells, which should not come in on a tie.
            cost = (
                math.log(smooth[0].period / self.conditions.resolution.tick / 12)
                if smooth[0].charge > 1
                else 0
            )
            rough = _roughened(smooth[0])._replace(charge=smooth[0].charge + max(cost, 0))
            yield structure.swapping(smooth[0], rough)
        yield from self._united(structure)
        if self.conditions.chosen:
            # Seasons that are all shared may do well where any one alone would not.
            if own := [season for season in structure.seasons if not season.shared]:
                seasons = (
                    _flipped(season) if season in own else season for season in structure.seasons
                )
                yield structure._replace(seasons=tuple(seasons))
            parts = structure.parts[self.conditions.shares_trend :]
            if parts:
                yield structure.swapping(part := parts[turn % len(parts)], _flipped(part))

    def _united(self, structure: Structure) -> Iterator[Structure]:
        """Free seasons that were found one by one may all be harmonics of one whole period."""
        free, resolution = [s for s in structure.seasons if s.free], self.conditions.resolution
        if len(free) > 1:
            ticks = min(min(resolution.longest, self._span / 2) / resolution.tick, MOST_CELLS)
            periods = resolution.tick * np.arange(2, ticks + 1)
            turns = periods / [[season.period] for season in free]
            slips = abs(turns - np.maximum(turns.round(), 1)).max(axis=0) * self._span / periods
            for period in periods[slips < _MOST_SLIP][:1].tolist():
                whole = Part("rough", period, charge_for(period, resolution), free[0].shared)
                yield structure.without(*free).adding(whole)

    def including(self, structure: Structure, new: Part) -> Iterator[Structure]:
        """Yield the ways to take a season in: beside the others, or in place of those it covers."""
        if new.established:
            yield structure.without(
                *(s for s in structure.seasons if s.period == new.period)
            ).adding(new)
            return
        for old in structure.seasons:
            turns = self._span / old.period
            if old.shape == new.shape == "workweek":
                return
            if "workweek" not in (old.shape, new.shape) and divides(
                new.period, old.period, 0.5 / turns
            ):
                order = round(old.period / new.period)
                if old.shape == "smooth" and order <= 4 and (order > 1 or new.shape == "rough"):
                    period = old.period if order > 1 else new.period
                    yield structure.swapping(old, _roughened(old)._replace(period=period))
                if order == 1 and old.period != new.period:
                    yield structure.swapping(
                        old, old._replace(period=new.period, charge=new.charge)
                    )
                if order == 1 or (old.shape == "rough" and new.shape == "smooth"):
                    return
        covered = [old for old in structure.seasons if divides(old.period, new.period, 0.1)]
        if new.shape == "smooth" or new.period in self.conditions.resolution.calendar:
            covered = []
        # A period that is nearly a multiple of another would only mend the beats of that one.
        if all(divides(old.period, new.period) for old in covered):
            yield structure.adding(new)
        if covered:
            yield structure.without(*covered).adding(new)


def _flipped(part: Part) -> Part:
    """Hand a season's sizes over to the shared side, or back. A trend keeps its own."""
    sizes = dict(part.sizes)
    for name, (own, shared) in sizes.items() if part.period else ():
        # What fades is mostly a doubt of one variant, but a shared term is never in doubt.
        handed = own / 100 if name.startswith("fading") else own
        sizes[name] = (own + shared, shared) if part.shared else (own - 0.9 * handed, handed)
    return part._replace(shared=not part.shared, sizes=sizes)


def _roughened(season: Part) -> Part:
    if "wave" not in season.sizes:
        return season._replace(shape="rough")
    own, shared = season.sizes["wave"]
    names = "harmonic 2", "harmonic 3", "cells", "fine cells", "fading cells"
    sizes = {name: (own / 2**n, shared / 2**n) for n, name in enumerate(names, 3)}
    return season._replace(shape="rough", charge=season.charge, sizes={**sizes, **season.sizes})
