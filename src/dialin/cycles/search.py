"""A greedy search among structures, each scored by how well it foresaw the record."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from dialin.cycles import prior
from dialin.cycles.periodogram import find_leads, settle
from dialin.cycles.posterior import Conditions, Fit
from dialin.cycles.prior import Part, Structure, expected_seasons
from dialin.cycles.record import Entries
from dialin.cycles.resolution import divides
from dialin.ground.clock import DAY, WEEK

MOST_SEASONS = 10
WORTH_A_FIT = -3.0
"""The least promise for which a lead is followed."""
_ROUNDS, _TUNINGS = 6, 5
_WORTH_TUNING, _OUT_OF_REACH = 2.0, 6.0


class Search:
    def __init__(self, conditions: Conditions, entries: Entries) -> None:
        self.conditions, self.entries = conditions, entries
        self.fits: dict[object, Fit] = {}

    @property
    def best(self) -> Fit:
        return max(self.fits.values(), key=lambda fit: fit.score)

    def climb(self, starts: Iterable[Structure]) -> None:
        """Fit the starts, then the neighbours of the best, until the best stays."""
        for structure in starts:
            self.fit(structure)
        for _ in range(_ROUNDS):
            best = self.best
            for structure in self._neighbours(best):
                self.fit(structure)
            if self.best is best:
                break

    def fit(self, structure: Structure) -> Fit:
        """Fit a structure, and tune it for as long as that may pay."""
        if (outline := structure.outline) in self.fits:
            return self.fits[outline]
        fit, stride = Fit(structure, self.conditions, self.entries), 1.0
        bar = self.best.score - _OUT_OF_REACH if self.fits else fit.score
        for _ in range(_TUNINGS):
            tuned, gain = self.tune(fit, stride)
            if (
                gain * stride < max(_WORTH_TUNING, len(self.entries) / 2000)
                or fit.score + 3 * gain < bar
            ):
                break
            trial = Fit(tuned, self.conditions, self.entries)
            fit, stride = (trial, stride) if trial.score > fit.score else (fit, stride / 3)
        self.fits[outline] = fit
        return fit

    def tune(self, fit: Fit, stride: float = 1.0) -> tuple[Structure, float]:
        """Return a fit's structure with better sizes and periods, and the gain expected."""
        structure, gain, resolution = fit.tuned(stride), fit.tuning[1], self.conditions.resolution
        for old, season in zip(fit.structure.seasons, structure.seasons, strict=True):
            fixed = season.period in resolution.named + resolution.calendar
            if not fixed and (
                season.shape == "smooth" or not divides(resolution.tick, season.period)
            ):
                frequency, error = fit.frequency(old)
                period, charge = settle(frequency, error, resolution)
                if 2 * resolution.tick <= period <= 1.02 * resolution.longest:
                    gain += ((1 / period - 1 / season.period) / error) ** 2 / 2 + max(
                        season.charge - charge, 0
                    )
                    structure = structure.swapping(
                        season, replace(season, period=period, charge=charge)
                    )
        return structure, gain

    def doubting(self, structure: Structure) -> Structure:
        """Add the expected seasons that a structure lacks."""
        held = {season.period for season in structure.seasons if season.shape != "smooth"}
        missing = [s for s in expected_seasons(self.conditions.resolution) if s.period not in held]
        periods = {season.period for season in missing}
        return structure.without(*(s for s in structure.seasons if s.period in periods)).adding(
            *missing
        )

    def lacking(self, structure: Structure, period: float) -> Structure:
        """Take a period out of a structure. A week of hours has the day in it, and goes with it."""
        periods = (
            (DAY, WEEK)
            if period == DAY and DAY in self.conditions.resolution.calendar
            else (period,)
        )
        return structure.without(*(s for s in structure.seasons if s.period in periods))

    def _neighbours(self, fit: Fit) -> Iterator[Structure]:
        structure = replace(fit.structure, noise=fit.structure.noise)
        yield self.doubting(structure)
        if len(structure.seasons) < MOST_SEASONS:
            for season, promise in find_leads(fit):
                if promise > WORTH_A_FIT:
                    yield from self.including(structure, season)
        for season in structure.seasons:
            yield self.lacking(structure, season.period)
        if smooth := [season for season in structure.seasons if season.shape == "smooth"]:
            yield structure.swapping(smooth[0], _roughened(smooth[0]))
        if prior.PRIOR.sharing and len(self.conditions.noise.series) > 1:
            for part in structure.parts:
                if part is structure.trend or not part.shared:
                    yield structure.swapping(part, replace(part, shared=not part.shared))

    def including(self, structure: Structure, new: Part) -> Iterator[Structure]:
        """Yield the ways to take a season in: beside the others, or in place of those it covers."""
        new = replace(new, shared=new.shared and prior.PRIOR.sharing)
        span = self.entries["time"][-1] - self.entries["time"][0]
        for old in structure.seasons:
            turns = span / old.period
            if old.shape != "workweek" and divides(new.period, old.period, 0.5 / turns):
                order = round(old.period / new.period)
                if old.shape == "smooth" and order <= 4 and (order > 1 or new.shape == "rough"):
                    period = old.period if order > 1 else new.period
                    yield structure.swapping(old, replace(_roughened(old), period=period))
                if order == 1 and old.period != new.period:
                    yield structure.swapping(
                        old, replace(old, period=new.period, charge=new.charge)
                    )
                if order == 1 or (old.shape == "rough" and new.shape == "smooth"):
                    return
        yield structure.adding(new)
        covered = [old for old in structure.seasons if divides(old.period, new.period, 0.05)]
        if (
            covered
            and new.shape == "rough"
            and new.period not in self.conditions.resolution.calendar
        ):
            yield structure.without(*covered).adding(new)


def _roughened(season: Part) -> Part:
    own, shared = season.sizes["wave"]
    names = "harmonic 2", "harmonic 3", "cells", "fine cells", "fading cells"
    sizes = {name: (own / 2**n, shared / 2**n) for n, name in enumerate(names, 3)}
    return replace(
        season, shape="rough", charge=season.charge, sizes={"wave": (own, shared), **sizes}
    )
