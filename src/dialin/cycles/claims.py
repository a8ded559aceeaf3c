"""Which cycles the evidence supports, and how surely."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from dialin.cycles.posterior import Fit, Posterior
from dialin.cycles.prior import Part
from dialin.cycles.resolution import divides
from dialin.cycles.search import Search
from dialin.ground.clock import Clock, Length, describe_period, plain_period

_WORTH_NAMING = 0.25
_UNTESTED = 1.0  # The highest log odds that a season can have before a review has tested it.
_SAME = 0.01


@dataclass(frozen=True)
class Cycle:
    period: Length
    """A number of steps, or a timedelta where times are datetimes."""
    probability: float
    length: float = field(repr=False)
    """The period in the clock's model time."""

    def __str__(self) -> str:
        return describe_period(self.period)

    def summary(self) -> dict[str, object]:
        period = plain_period(self.period)
        return {"period": period, "text": str(self), "probability": self.probability}


def weigh_seasons(search: Search, before: Mapping[float, float]) -> dict[float, float]:
    """Return the log odds of each period of the best fit, the best supported first."""
    best, odds = search.best, {}
    for period in dict.fromkeys(season.period for season in best.structure.seasons):
        if period in search.proven:
            odds[period] = before[period]
        else:
            rival = search.fit(search.lacking(best.structure, period))
            odds[period] = _log_odds(best, rival, period)
    return dict(sorted(odds.items(), key=lambda pair: -pair[1]))


def name_cycles(
    posteriors: Sequence[Posterior],
    weights: Sequence[float],
    tested: Mapping[float, float],
    clock: Clock,
) -> list[Cycle]:
    """List the likely cycles, the likeliest first."""
    chances = dict.fromkeys(tested, 0.0)
    for posterior, weight in zip(posteriors, weights, strict=True):
        seasons = posterior.structure.seasons
        held = {
            next((p for p in chances if abs(p / season.period - 1) < _SAME), season.period): season
            for season in seasons
            if not any(_is_harmonic(season, other) for other in seasons)
        }
        for period, season in held.items():
            chances[period] = chances.get(period, 0.0) + weight * posterior.seasonal_chance(season)
    cycles = []
    for period, chance in chances.items():
        most = 0.5 + 0.5 * math.tanh(tested.get(period, _UNTESTED) / 2)
        cycles.append(Cycle(clock.period(period), min(chance, most), period))
    likely = (cycle for cycle in cycles if cycle.probability >= _WORTH_NAMING)
    return sorted(likely, key=lambda cycle: -round(cycle.probability, 2))


def _is_harmonic(season: Part, other: Part) -> bool:
    """Whether a wave only adds detail to a longer season. A day within a week is more than that."""
    order = round(other.period / season.period)
    detail = season.shape == "smooth" and order != 7 and (order <= 4 or other.shape != "smooth")
    return detail and order > 1 and divides(season.period, other.period, 0.02)


def _log_odds(fit: Fit, rival: Fit, period: float) -> float:
    """Return the log odds of a fit against its rival without a period, as far as turns agree.

    If the model is right, a log likelihood ratio varies by twice its mean. Where the gains of the
    turns vary by more, as when two outages happen to line up, the ratio shrinks in proportion:
    the sandwich adjustment of a likelihood that is not quite the true one.
    """
    times, gains = fit.entries["time"], fit.scores - rival.scores
    prior_odds = fit.score - rival.score - gains.sum()
    current = times >= fit.changed
    if times[-1] - fit.changed > 10 * period and gains[current].sum() < -3:
        return float(prior_odds + gains[current].sum())  # It ended with the last change.
    turns = np.bincount(((times[-1] - times) / period).astype(np.int64), gains)
    gain, variance = turns.sum(), len(turns) * turns.var()
    if len(turns) > 3 or fit.conditions.resolution.is_free(period):
        gain = min(gain, gain - turns.max() + turns.mean())  # No one turn makes a cycle.
    return float(prior_odds + gain * min(1, 4 * abs(gain) / (variance + 1e-300)))
