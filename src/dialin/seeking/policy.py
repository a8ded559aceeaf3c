"""What a try is worth, and which to make.

A forecast gives the chance of each range of outcome, by candidate try, range and world. While
many tries are left, the best is the one that says most about the answer for its effort. Near the
deadline there is no time to use what is learnt indirectly, so it is the one that most raises the
chance of a right answer.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.spelling import count
from dialin.seeking.evidence import Evidence
from dialin.seeking.goal import Brief, Proposal, Situation
from dialin.seeking.response import Response

ENDGAME = 3
"""With this many tries left, or fewer, each is chosen for the chance of a right answer."""
SPREAD = np.array([0.5, 0.4, 0.6, 0.27, 0.73, 0.12, 0.88])
MEDIAN = SPREAD[:1]
_CAUTIOUS = np.array([0.3, 0.2, 0.1, 0.03])
_GOLDEN = (math.sqrt(5) - 1) / 2
_HOPELESS = 1000
_WIDE = 0.2
_INDEPENDENT = 200
"""About how many independent draws the worlds are worth."""


def information(forecast: Floats, answers: Ints) -> Floats:
    """Return each try's mutual information with the answer, given as a bin for each world."""
    members = np.eye(answers.max() + 1, dtype=np.float32).take(answers, axis=0)
    joint = np.maximum(forecast @ members, 1e-9) / len(answers)
    apart = joint.sum(axis=1, keepdims=True) * joint.sum(axis=2, keepdims=True)
    gains: Floats = (joint * np.log(joint / apart)).sum(axis=(1, 2))
    return gains


def improvement(forecast: Floats, worth: Floats | Bools) -> Floats:
    """Return how much each try raises the best answer's `worth`, given by answer and world."""
    after = (forecast @ worth.T.astype(np.float32)).max(axis=2).sum(axis=1)
    gains: Floats = (after - worth.sum(axis=1).max()) / worth.shape[1]
    return gains


def reaches(chances: Floats | float, confidence: float) -> Bools:
    """Return whether chances read from the worlds pass a confidence by the sampler's own error.

    A search stops the first time that they do, which would else be when the sampler erred most.
    """
    return np.asarray(chances - np.sqrt(chances * (1 - chances) / _INDEPENDENT) >= confidence)


def quantiles(samples: Floats, shares: Floats | Sequence[float]) -> Floats:
    return np.asarray(
        np.sort(samples)[(np.asarray(shares) * (len(samples) - 1)).round().astype(int)]
    )


def central(samples: Floats, share: float) -> Floats:
    """Return the ends of the middle `share` of the samples."""
    return quantiles(samples, [(1 - share) / 2, (1 + share) / 2])


def candidate_places(brief: Brief, situation: Situation, answers: Floats, shares: Floats) -> Floats:
    """Return places at these quantiles of the answer, which is NaN in a world that has none."""
    if situation.in_flight:
        # Tries in flight take other quantiles, so that each tells something new.
        turn = np.array([(0.5 + len(situation.in_flight) * _GOLDEN) % 1])
        shares = 0.02 + 0.3 * turn if brief.approach else 0.05 + 0.9 * turn
    elif brief.approach:
        shares = _CAUTIOUS
    shares = 1 - shares if brief.approach < 0 else shares
    found = answers[~np.isnan(answers)]
    found = found if len(found) else brief.axis.spread([0.0, 0.5, 1.0])
    # At one world's very root, that world would predict the level however wrong its slope.
    return (quantiles(found, shares - 0.015) + quantiles(found, shares + 0.015)) / 2


def bin_answers(answers: Floats, shares: Floats) -> Ints:
    """Cut the answers at these quantiles. Worlds that have none get a bin of their own."""
    missing = np.isnan(answers)
    cuts = quantiles(answers[~missing], shares) if not missing.all() else shares
    return np.where(missing, 0, 1 + cuts.searchsorted(answers))


def choose_try(
    brief: Brief,
    situation: Situation,
    responses: Sequence[Response],
    places: Floats,
    bins: Ints,
    worth: Floats | Bools,
    confirms: Callable[[Floats], Floats] | None = None,
) -> Proposal:
    """Choose one of `places`, and an effort. `confirms` is the chance that a try there does."""
    places = np.array(list(dict.fromkeys(brief.axis.snap(places))))
    levels = _efforts(brief, situation)
    places, efforts = np.tile(places, len(levels)), np.repeat(levels, len(places))
    if len(places) == 1:
        return Proposal(float(places[0]), float(efforts[0]))
    forecasts = [response.forecast(places, efforts) for response in responses]
    gains = np.sum([information(forecast, bins) for forecast in forecasts], axis=0)
    if min(situation.tries_left, situation.effort_left / levels[0]) <= ENDGAME:
        gains = 0.05 * gains + np.sum([improvement(each, worth) for each in forecasts], axis=0)
    if confirms and len(levels) > 1:
        # The answer needs a full try that passed, so one that may pass does two jobs.
        gains *= np.where(efforts == 1, 0.05 + 4 * confirms(places), 1)
    # A short try also uses up one of the tries, which matters as they run out.
    best = np.argmax(gains / (efforts + min(1.0, 3 / situation.tries_left) ** 3))
    return Proposal(float(places[best]), float(efforts[best]))


def repeat_if_near(
    evidence: Evidence, situation: Situation, proposal: Proposal, answers: Floats
) -> Proposal:
    """Repeat a try that lies among the likely answers: it is as good, and may show no noise."""
    repeats, found = evidence.worth_repeating(), answers[~np.isnan(answers)]
    if situation.in_flight or not (len(repeats) and len(found)):
        return proposal
    nearest = float(repeats[np.abs(repeats - proposal.place).argmin()])
    low, high = quantiles(found, [0.15, 0.85])
    reach = (0.12 if low <= nearest <= high else 0.01) * min(abs(nearest), np.ptp(evidence.places))
    return Proposal(nearest) if abs(nearest - proposal.place) <= reach else proposal


def unchecked_end(brief: Brief, evidence: Evidence, ends: Sequence[float]) -> float | None:
    """Return an end to try before giving up, as no curve can be trusted that far from its data."""
    untried = [end for end in ends if end not in evidence.places]
    return untried[0] if untried and brief.roams and brief.axis.bounded else None


def unsurveyed(brief: Brief, evidence: Evidence, ends: Sequence[float]) -> float | None:
    """The same, and then the middle of any wide gap between tries, which could hide a turn."""
    axis, tried = brief.axis, evidence.places[evidence.places >= brief.axis.low]
    if (end := unchecked_end(brief, evidence, ends)) is not None:
        return end
    if not (brief.roams and axis.bounded) or evidence.too_far.any():
        return None
    shares = np.unique([0, 1, *map(axis.share, np.unique(tried))])
    middles = axis.snap(axis.spread((shares[:-1] + shares[1:])[np.diff(shares) > _WIDE] / 2))
    return next((middle for middle in middles.tolist() if middle not in tried), None)


def ask_for_more(
    factor: float, useful: int, remedy: str, least: float = 0
) -> tuple[int | None, str]:
    """Estimate the tries that narrow by `factor` what took `useful` tries, and say so.

    Halving takes one try while noise is small; after that, width falls as 1 / sqrt(tries).
    """
    factor = min(max(factor, 1.0), 1e6)
    more = math.ceil(max(1, least, math.log2(factor) + useful * (factor**2 - 1)))
    if more > max(_HOPELESS, 10 * useful):
        return None, f"More tries are unlikely to settle this: {remedy}."
    return more, f"Needs about {count(more, 'more try', 'more tries')}."


def tries_among(evidence: Evidence, answers: Floats) -> int:
    """Count the tries, beyond the first two, that were too near the answer to show its side."""
    # One try blurs more than all together, so look twice as wide as the answer is uncertain.
    low, high = central(answers, 0.96)
    return max(int(np.sum(np.abs(evidence.places - (low + high) / 2) <= high - low)) - 2, 0)


def _efforts(brief: Brief, situation: Situation) -> Floats:
    least = brief.least_effort
    steps = math.ceil(-math.log(least, 4))
    levels = least ** (np.arange(steps, -1, -1) / max(steps, 1))
    return levels[levels <= max(situation.effort_left + 1e-9, least)]
