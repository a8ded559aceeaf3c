"""A posterior that has gone through a record, and the structure that would fit that better."""

import math
from functools import cached_property

import numpy as np

from dialin.cycles import prior
from dialin.cycles.posterior import Conditions, Posterior, kernels
from dialin.cycles.prior import OWN, Part, Structure
from dialin.cycles.record import Entries
from dialin.ground.arrays import Floats


class Fit(Posterior):
    """It notes how well it foresaw each entry."""

    def __init__(self, structure: Structure, conditions: Conditions, entries: Entries) -> None:
        super().__init__(structure, conditions)
        self.entries, trace = entries, np.empty((3, len(entries)))
        self._tally = np.zeros((len(self.bank.departures), len(self.bank.states), 3))
        kernels().learn(self.bank, entries, 0, len(entries), trace, self._tally)
        self.errors, self.variances, self.scores = trace[0], trace[1], trace[2]
        self.surprises: Floats = self.errors / np.sqrt(self.variances)
        totals, used = self.bank.totals[0], self.layout.used
        # A lone far error has not yet counted toward the noise, so a second like it must alarm.
        late = np.append(self.surprises[len(entries) // 4 :] ** 2, 0)
        totals["alarm"] = max(16, 2 * np.partition(late, -2)[-2])
        self._logs = np.log(self.ratios * (self.noise / self.expected) + ~used)
        density, self._slopes = prior.size_prior(self._logs)
        power = math.log(max(conditions.scale.variance / self.noise, 1)) / 2
        self.upkeep = prior.PRIOR.upkeep * power * len(entries)
        """What one more free season has to earn."""
        upkeep = self.upkeep * max(structure.free_seasons - 1, 0)
        totals["score"] += density - structure.charge - upkeep

    @property
    def work(self) -> float:
        """What the fit cost, in passes of one entry through the plainest structure."""
        return (len(self.entries) + 300) * (1 + (self.layout.dense / 12) ** 2)

    @cached_property
    def tuning(self) -> tuple[Floats, float]:
        """Factors for the sizes, by one step of Fisher scoring, and the gain in score expected.

        A state with posterior mean m, of whose size s the share g is explained, has
        E[m^2 / s] = g if s is right. The excess is the score of log s, and g^2 / 2 its information.
        """
        layout, times = self.layout, self.entries["time"]
        counts = np.bincount(self.entries["series"], minlength=len(self._tally))[:, None]
        counts[-1] = len(times)
        draws = layout.draws * (1 + (times[-1] - times[0]) * layout.rates)
        sums = np.add.reduceat(self._tally, layout.first_state, axis=1)
        sums *= np.minimum(draws / (counts + 1e-9), 1)[..., None] / 2
        if len(self.anchored):
            sums[int(self.conditions.scale.busiest), self.anchored] = 0
        sums = np.add.reduceat(sums, [0, len(sums) - 1])
        slope = sums[..., 0] / self.noise - sums[..., 1] + self._slopes
        slope[OWN] *= (slope[OWN] > 0) | (self.ratios[OWN] > 1.01 * self.least)
        steps = slope / (sums[..., 2] + prior.PRIOR.size_spread**-2)
        logs = np.minimum(np.log1p(np.maximum(steps, 0)), 1.5 * steps)
        logs = np.minimum(np.maximum(logs, math.log(0.1)), math.log(30))
        return np.exp(logs), float(np.vdot(slope, logs)) / 2

    def tuned(self, stride: float = 1.0) -> Structure:
        sizes = (self.ratios * self.noise * self.tuning[0] ** stride).T.tolist()
        named: list[dict[str, tuple[float, float]]] = [{} for _ in self.structure.parts]
        for (place, term), (own, shared) in zip(self.layout.terms, sizes, strict=True):
            if own or shared:
                named[place][term.name] = own or shared, shared or own
        pairs = zip(self.structure.parts, named, strict=True)
        trend, *seasons = (part._replace(sizes=sizes) for part, sizes in pairs)
        # Noise cannot be told from the fastest drift, so it is kept from vanishing into that.
        fastest = max(self.ratios[:, self.layout.rates.argmax()].tolist())
        noise = self.noise * max(fastest / 20 / self.entries["count"].max(), 1)
        return Structure(max(noise, 1e-7 * self.conditions.scale.variance), trend, tuple(seasons))

    def frequency(self, season: Part) -> tuple[float, float]:
        """Return a season's frequency after a Gauss-Newton step, and its standard error."""
        waves = self._waves(season, "wave")
        cosine, sine = waves[self.entries["series"]].T
        times = self.entries["time"]
        angles = 2 * np.pi * (times / season.period % 1)
        # The filter holds the average phase of the past, so it lags by half of the time gone.
        slopes = (sine * np.cos(angles) - cosine * np.sin(angles)) * np.pi * (times - times[0])
        information = slopes @ (slopes / self.variances) + 1e-300
        step = slopes @ (self.errors / self.variances) / information
        # What the fading wave has made up for is missing from the errors.
        present, span = waves + self._waves(season, "fading wave"), times[-1] - times[0]
        turned = np.bincount(self.entries["series"], minlength=len(waves)) @ (
            (waves @ [1, 1j]) * (present @ [1, -1j])
        )
        step, reach = step + np.angle(turned) / (np.pi * span), 0.25 / span
        return 1 / season.period + min(max(step, -reach), reach), min(information**-0.5, reach)

    def _waves(self, season: Part, name: str) -> Floats:
        """Return the cosine and the sine of one of a season's terms, by series."""
        names = [(self.structure.parts[place], term.name) for place, term in self.layout.terms]
        if (season, name) not in names:
            return np.zeros(2)
        first = self.layout.first_state[names.index((season, name))]
        waves = self.bank.moments[:, -1, first : first + 2] * self.bank.filters["weight"][:, None]
        own = waves[:-1].reshape(len(self.conditions.noise.series), -1, 2).sum(axis=1)
        return np.asarray(own + waves[-1])
