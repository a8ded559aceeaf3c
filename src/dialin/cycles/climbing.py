"""The search for better patterns: climb from the leader, and keep the best few met on the way."""

import math
from collections.abc import Callable, Hashable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import TypeVar

import numpy as np

from dialin.cycles import moves
from dialin.cycles.bank import Records
from dialin.cycles.fit import Fit, Start, bounded, fit_pattern
from dialin.cycles.grid import Grid
from dialin.cycles.pattern import OWN, SHARED, Pattern
from dialin.cycles.spectrum import Lead, Spectrum

# Differences of log score.
_BREAK_COST = 10.0
_WORTH_TRYING = -4.5
_NEAR, _FAR = -4.0, -9.0
_SLIGHT_GAIN, _CLEAR_GAIN = 3.0, 10.0
_FAINT_LEAD = 0.7

_MOST_PATTERNS = 6
_FEWEST_ENTRIES = 12
_SHORTEST_BREAK = 50
_ADJUSTMENTS = 5
_FEW_WAVES = 6
_STAGE_WORK, _MOST_WORK = 3000, 150_000  # Microseconds, as estimated by `Fit.work`.

T = TypeVar("T")


@dataclass
class Place:
    """Where the search has got to. It outlasts a review."""

    stage: int = 0
    turn: int = 0


class Review:
    """Patterns are valued by log prior plus log score, both counted from the leader's."""

    def __init__(
        self, entries: Records, series: int, grid: Grid, leader: Pattern, noise: float, place: Place
    ) -> None:
        self.entries, self.series, self.grid, self.leader = entries, series, grid, leader
        self.noise, self.place = noise, place
        self.work = 0.0
        self._cost = cache(grid.cost)
        self.values: dict[Pattern, float] = {}
        self.fits: dict[Hashable, Fit] = {}
        self._starts: dict[int, tuple[Start, float]] = {}
        self.best = self.first = self._fit(leader)
        self.first.entries["score"] = self.first.scores
        self._starts.clear()
        self._lumpiness = self.first.lumpiness
        self._enter(self.first)

    def run(self, rivals: list[Pattern], glance: bool, proven: bool) -> None:
        """Search. A `glance` at a pattern without drift goes further only if it finds something.

        Nor does a glance question cycles that were `proven` by entries since forgotten.
        """
        glance = glance and not any(map(any, self.leader.drifts))
        if not (glance and proven):
            for rival in rivals:
                self._try(rival)
            self._resize()
        if glance:
            waves, cells, drifts = self._screens()
            for stage in [self._retime, waves, *[cells] * (not proven), drifts]:
                stage()
        if deeper := not glance or self.gain > _SLIGHT_GAIN:
            self._climb()
        if deeper or not proven:
            self._doubt_cycles()
        self._suspect_break()

    def kept(self) -> list[Fit]:
        """Return the fits worth running on, best first: near rivals, and those to fall back on."""
        has_cycle = self.best.pattern.parts()
        return [
            fit
            for fit in self._ranked()
            if self.behind(fit.pattern) > (_NEAR if has_cycle and fit.pattern.parts() else _FAR)
        ]

    def behind(self, pattern: Pattern) -> float:
        return self.values[pattern] - self.values[self.best.pattern]

    @property
    def gain(self) -> float:
        return -self.behind(self.leader)

    @property
    def sure(self) -> bool:
        """Whether every pattern that comes close to the best has a cycle."""
        return all(pattern.parts() or self.behind(pattern) < -2 for pattern in self.values)

    def _climb(self) -> None:
        """Go round the stages. If that takes too long, the next review takes up the round."""
        if len(self.best.entries) < _FEWEST_ENTRIES:
            return
        spent = self.work
        for _ in range(3):
            before = self.best.pattern
            stages = [self._retime, *self._screens(), self._pool_drifts]
            stages += [self._sharpen, self._adjust, self._simplify]
            for stage in stages[self.place.stage :]:
                stage()
                self.place.stage = (self.place.stage + 1) % len(stages)
                if self.work > spent + _MOST_WORK:
                    return
            if self.behind(before) > -_CLEAR_GAIN or self.work > spent + 8 * _STAGE_WORK:
                break

    def _affordable(self, items: Iterable[T]) -> Iterator[T]:
        """Yield at least one item, and more until this stage of the search has had its share."""
        limit = self.work + _STAGE_WORK + len(self.entries)
        for item in items:
            yield item
            if self.work > limit:
                return

    def _retime(self) -> None:
        for _ in self._affordable(range(3)):
            if not self._try(self.best.retimed(self._grid())):
                break
        self._try(moves.round_periods(self.best.pattern, self._grid()))

    def _screens(self) -> list[Callable[[], None]]:
        """Return the stages that follow the leads of one spectrum, which the first to run makes."""
        spectrum = cache(lambda: self._spectrum(self.best, min(self.series, 2)))

        def screen(add: Callable[[Spectrum], None]) -> None:
            before = self.best.pattern
            add(spectrum())
            if self.best.pattern != before:
                self._resize()

        return [
            partial(screen, add) for add in (self._add_waves, self._add_cells, self._add_drifts)
        ]

    def _spectrum(self, fit: Fit, sides: int) -> Spectrum:
        spectrum = Spectrum(fit, self._grid(), sides)
        self.work += spectrum.work
        return spectrum

    def _add_waves(self, spectrum: Spectrum) -> None:
        for lead in self._affordable(spectrum.waves(most=4)):
            self._follow(moves.add_wave(self.best.pattern, lead, spectrum.grid), lead)
        if len(self.best.pattern.waves) < _FEW_WAVES and not spectrum.grid.short:
            for lead in self._affordable(spectrum.waves(most=2, harmonics=2)):
                self._follow(moves.add_pulse(self.best.pattern, lead, spectrum.grid), lead)
        self._add_minority_waves(spectrum.grid)

    def _add_cells(self, spectrum: Spectrum) -> None:
        grid = spectrum.grid
        roots = [root * times for root in self.best.pattern.families() for times in (1, 2, 3)]
        others = [period for period in (*grid.named, *roots) if grid.allows(period)]
        for lead in self._affordable(spectrum.cells(others, most=3)):
            self._follow(moves.set_cells(self.best.pattern, lead, grid, self.series), lead)
            if 0 < len(self.best.pattern.waves) < 3:
                bare = self.best.pattern._replace(waves=())
                self._follow(moves.set_cells(bare, lead, grid, self.series), lead)
        for period in grid.named:
            self._try_coarse_cells(period, grid)

    def _add_drifts(self, spectrum: Spectrum) -> None:
        for lead in self._affordable(lead for lead in spectrum.drifts()[:3] if lead.gain > 2):
            scale = int(lead.period)
            size = bounded(2 * self.best.pattern.drifts[scale][lead.side] + lead.size)
            self._try(self.best.pattern.with_drift(scale, lead.side, size))

    def _resize(self) -> None:
        self._try(self.best.resized())

    def _add_minority_waves(self, grid: Grid) -> None:
        if minority := self.best.minority():
            leads = self._spectrum(minority, sides=1).waves(most=2)
            leads += [lead._replace(period=period) for lead in leads[:1] for period in grid.named]
            for lead in leads:
                self._follow(moves.add_wave(self.best.pattern, lead, grid), lead)

    def _try_coarse_cells(self, period: float, grid: Grid) -> None:
        """Try hours, for arrivals too sparse to meet in the same tick of a named period."""
        hours = period / 3600
        bins = int(hours) if hours in (24, 168) else 24
        if period > 2 * bins * grid.tick and grid.span > period:
            coarse = replace(grid, tick=period / bins)
            lead = Lead(0.0, period, OWN, 0.05)
            self._try(moves.set_cells(self.best.pattern, lead, coarse, self.series))

    def _follow(self, pattern: Pattern, lead: Lead) -> None:
        if lead.gain < _FAINT_LEAD or pattern in self.values:
            return
        if lead.gain - self._cost(pattern) + self._cost(self.best.pattern) > _WORTH_TRYING:
            self._try(pattern)

    def _pool_drifts(self) -> None:
        """Ask whose the drifts are. While one series is seen at a time, no screen can tell."""
        drifts = self.best.pattern.drifts
        scales = sorted(range(len(drifts)), key=lambda scale: -drifts[scale][OWN])
        for scale in self._affordable(s for s in scales if self.series > 1 and any(drifts[s])):
            for side in (OWN, SHARED):
                sizes = self.best.pattern.drifts[scale]
                worth = sizes[side] > sizes[1 - side] / 10
                if worth and self._try(moves.pool_drift(self.best.pattern, scale, side)):
                    break

    def _sharpen(self) -> None:
        for root in self._affordable(self.best.pattern.families()):
            self._try(moves.add_harmonic(self.best.pattern, root, self._grid()))
        self._try(moves.swell_more(self.best.pattern))

    def _adjust(self) -> None:
        """Try a few adjustments. Reviews take them in turn, so that all are tried in the end."""
        options = moves.adjustments(self.best.pattern, self._grid(), self.series)
        for _ in self._affordable(range(min(_ADJUSTMENTS, len(options) // 2))):
            self.place.turn += 1
            move = options[int(self.place.turn * 0.6180339887 % 1 * len(options))]
            for _ in range(3):
                if not self._try(move(self.best.pattern)):
                    break

    def _simplify(self) -> None:
        for _ in self._affordable(self.best.pattern.waves):
            if not self._try(moves.drop_wave(self.best.pattern)):
                break
        for factor in self._affordable((7, 2, 3, 5)):
            self._try(moves.fold_cells(self.best.pattern, factor, self._grid()))
        self._try(self.best.pattern._replace(cells=None))

    def _doubt_cycles(self) -> None:
        """Try to do without each cycle, the weakest first: its probability rests on that rival."""
        pattern = self.best.pattern
        if len(pattern.families()) > 1:
            for root in self._affordable(pattern.strengths()):
                self._try(pattern.without_cycle(root))
        self._try(pattern.without_cycles())

    def _suspect_break(self) -> None:
        """Start afresh from where the errors' mean or size most clearly changed, if anywhere."""
        surprises = np.clip(self.best.surprises[::-1], -4, 4)
        counts = np.arange(1, len(surprises) + 1)
        excess = np.maximum(np.cumsum(surprises**2) / counts, 1)
        shift = np.cumsum(surprises) ** 2 / counts
        evidence = (shift + counts * (excess - 1 - np.log(excess)) / 2 / self._lumpiness) / 2
        # A holiday is no break: the change must have lasted, and for two turns of the cycle.
        settled, times = self.best, self.best.entries["time"][::-1]
        longest = max(settled.pattern.families(), default=0.0)
        lasted = (counts >= _SHORTEST_BREAK) & (times[0] - times >= 2 * longest)
        evidence[~lasted] = evidence[-_FEWEST_ENTRIES:] = 0
        if evidence.max() < 7:
            return
        fresh = Pattern(settled.pattern.level, since=float(times[evidence.argmax()]))
        if fresh in self.values:
            return
        self._enter(fit := self._fit(fresh))
        if fit.scores.sum() > settled.scores[-len(fit.scores) :].sum():
            self.best = fit
            self._climb()
        self.best = self._ranked()[0]

    def _ranked(self) -> list[Fit]:
        return sorted(self.fits.values(), key=lambda fit: -self.values[fit.pattern])

    def _grid(self) -> Grid:
        """Return the grid of the time that the best pattern has seen."""
        times = self.best.entries["time"]
        span = float(times[-1] - times[0]) + self.grid.tick
        return self.grid if span == self.grid.span else replace(self.grid, span=span)

    def _try(self, pattern: Pattern) -> bool:
        """Fit a pattern, and say whether it became the best."""
        pattern = moves.keep_fading(moves.keep_apart(pattern, self.series), self.grid)
        if pattern in self.values:
            return False
        fit = self._fit(pattern)
        self._enter(fit)
        if better := self.behind(pattern) > 0:
            self.best = fit
        return better

    def _fit(self, pattern: Pattern) -> Fit:
        first = 0
        if pattern.since is not None:
            first = int(np.searchsorted(self.entries["time"][:-1], pattern.since))
        entries = self.entries[first:]
        fit = fit_pattern(pattern, entries, self.series, self.grid.tick, self._start(first)[0])
        self.work += fit.work
        return fit

    def _start(self, first: int) -> tuple[Start, float]:
        """Return the centre and noise for a fit from entry `first`, and the score to beat."""
        if first not in self._starts:
            entries = self.entries[first:]
            centre = float(np.average(entries["value"], weights=entries["weight"]))
            self._starts[first] = (
                Start(self.noise, 3 + len(self.entries) / 4, centre),
                float(entries["score"].sum()),
            )
        return self._starts[first]

    def _enter(self, fit: Fit) -> None:
        pattern = fit.pattern
        to_beat = self._start(len(self.entries) - len(fit.entries))[1]
        cost = self._cost(pattern)
        since, usual = (-math.inf if p.since is None else p.since for p in (pattern, self.leader))
        if since > usual:
            cost += _BREAK_COST * self._lumpiness + self._cost(self.leader)
        elif since < usual:
            cost = -_BREAK_COST
        self.values[pattern] = float(fit.scores.sum()) - to_beat - cost
        outline = self._outline(pattern)
        kept = self.fits.setdefault(outline, fit)
        if self.values[pattern] > self.values[kept.pattern]:
            self.fits[outline] = fit
        if len(self.fits) > min(_MOST_PATTERNS, 2 * moves.MAX_CELLS // fit.bank.cells.size):
            del self.fits[self._outline(self._ranked()[-1].pattern)]

    def _outline(self, pattern: Pattern) -> Hashable:
        """Tell apart real rivals: near copies would crowd them out, and count twice."""
        roots = tuple(round(1 / root / self.grid.blur / 2) for root in pattern.families())
        return roots, pattern.cells is None, pattern.since
