"""Which cycles the evidence supports, and how surely."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from dialin.cycles.dependence import leftover
from dialin.cycles.fit import Fit
from dialin.cycles.likelihood import HEAVY
from dialin.cycles.posterior import Posterior
from dialin.cycles.prior import Part
from dialin.cycles.resolution import divides
from dialin.cycles.search import FEW_TURNS, Search
from dialin.ground.arrays import Floats
from dialin.ground.clock import Clock, Length, describe_period, plain_period

SURE = 2.2
"""The log odds from which a season is taken to be there."""
_WORTH_NAMING, _FOLLOWED = 0.25, 0.75
_NARROWER = 0.7  # A season that cuts the usual forecast's variance to this does not win by width.
_UNTESTED = -0.01  # The highest log odds that a season can have before a review has tested it.
_SAME, _SLACK, _MOST_LAGS = 0.01, 1.5, 3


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
            continue
        odds[period] = math.inf
        for rival in search.rivals(best, period):
            odds[period] = min(odds[period], _log_odds(best, rival, period))
            if odds[period] < 0:
                break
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
    cycles, chosen = [], posteriors[0].conditions.chosen
    for period, chance in chances.items():
        most = 0.5 + 0.5 * math.tanh(tested.get(period, _UNTESTED) / 2)
        # Right choices show little of their cycle, so one that is followed may stay unproven.
        if min(chance, most) >= _WORTH_NAMING or (chosen and chance >= _FOLLOWED):
            cycles.append(Cycle(clock.period(period), min(chance, most), period))
    return sorted(cycles, key=lambda cycle: -round(cycle.probability, 2))


def _is_harmonic(season: Part, other: Part) -> bool:
    """Whether a wave only adds detail to a longer season. A day within a week is more than that."""
    order = round(other.period / season.period)
    detail = season.shape == "smooth" and order != 7 and (order <= 4 or other.shape != "smooth")
    return detail and order > 1 and divides(season.period, other.period, 0.02)


def _log_odds(fit: Fit, rival: Fit, period: float) -> float:
    """Return the log odds of a fit against its rival without a period, as far as turns agree.

    If the model is right, the log likelihood ratio varies by the sum of the squared, standardised
    gaps between the two forecasts. Where the turns' gains vary by more, as under long bursts, the
    ratio shrinks in proportion: the sandwich adjustment of a likelihood that is not the true one.
    What a short autoregression would explain as well does not count either.
    """
    times, gains = fit.entries["time"], fit.scores - rival.scores
    eagerness = fit.structure.eagerness - rival.structure.eagerness
    # Credit may pay what a season is charged, but it is no evidence.
    prior_odds = min(fit.score - rival.score - gains.sum() - eagerness, 0)
    if np.median(fit.variances / rival.variances) > _NARROWER:
        gains = min(gains, _gains_of_means(fit, rival), key=np.sum)
    ages, span = times[-1] - times, times[-1] - times[0]
    young = span < FEW_TURNS * period
    if fit.conditions.chosen and young and not fit.conditions.resolution.is_given(period):
        # What a season gains before it has come round is not due to its coming round.
        gains = gains - max(gains[ages > span - period].mean(), 0)
    turns = np.bincount((ages / period).astype(np.int64), gains)
    gain, variance = turns.sum(), len(turns) * turns.var()
    if young:  # A few turns differ mostly by what was learnt, so compare neighbouring stretches.
        stretches = np.bincount((ages / span * FEW_TURNS).astype(np.int64), gains)
        variance = np.sum(np.diff(stretches) ** 2) / 2
    if span < 1.9 * period and period not in fit.conditions.resolution.named:
        return float(min(prior_odds + gain, -0.01))  # It has not come round twice.
    if len(turns) > 3 or not fit.conditions.resolution.is_given(period):
        gain += turns.mean() - turns.max()  # No one turn makes a cycle.
    expected = np.minimum((fit.errors - rival.errors) ** 2 / rival.variances, 9).sum()
    lags = min(int(period / fit.conditions.resolution.tick / 3), _MOST_LAGS)
    gain -= max(leftover(rival, lags) - leftover(fit, lags) - lags, 0)
    correlation = math.sqrt(-math.expm1(-2 * max(leftover(fit, 1) - 2, 0) / len(times)))
    gain *= (1 - correlation) / (1 + correlation)  # Errors that run together are fewer in effect.
    return float(prior_odds + gain * min(1, _SLACK * expected / (variance + 1e-300)))


def _gains_of_means(fit: Fit, rival: Fit) -> Floats:
    """Return each entry's log likelihood ratio, had both forecast the same variance.

    A season also widens forecasts, which pays wherever the noise is misjudged, cycle or not.
    """
    width = HEAVY * fit.variances
    ratios = (width + rival.errors**2) / (width + fit.errors**2)
    return np.asarray((HEAVY + 1) / 2 * np.log(ratios))
