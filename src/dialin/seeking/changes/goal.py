"""The first value after a step, or that there is no step, or more than one."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from dialin.errors import InputError
from dialin.ground.arrays import Floats, Ints
from dialin.ground.goals import Tolerance
from dialin.ground.spelling import chance, count
from dialin.seeking.axis import Setting
from dialin.seeking.changes import model, policy
from dialin.seeking.changes.inference import Posterior
from dialin.seeking.changes.wording import Wording
from dialin.seeking.evidence import Evidence, PerTry
from dialin.seeking.goal import Brief, Goal, Proposal, Situation
from dialin.seeking.result import Change, Result, Verdict
from dialin.seeking.wording import with_untried

_FEWEST_READINGS = 8
"""Fewer say too little of the noise for any verdict."""
_PATIENCE = 60
"""After this many, stop placing three changes or more, as a gradual one has no place."""
_NAMED = 3
"""Of more changes than this, only the largest are placed and named."""
_CLEAR_STEP = 2.0
"""In standard deviations. See `_doubt_allowed`."""
_COINCIDENCE = 1e-5
"""How unlikely ties must be under noise before they show that there is none. Timers are coarse."""
_QUIET = 0.7
"""Once no change is this likely, look for one that is undone, which the ends cannot show."""
_FINE, _COARSE = 0.05, 0.1
"""The share of the values that may then lie between tries: if tries are cheap, and at most."""
_WORLDS = (np.arange(200) + 0.5) / 200
_LISTED = 20


class _Fit(NamedTuple):
    """The tries that have an outcome, in the order of their values, and what they show."""

    tries: Ints
    ranks: Ints
    readings: Floats
    bins: Ints
    skipped: Ints
    """The ranks that cannot be measured."""
    exact: bool
    posterior: Posterior


class ChangeGoal(Goal):
    """Works in ranks: 0 for the first value, 1 for the next."""

    def __init__(
        self, brief: Brief, evidence: Evidence, metric: str, unit: str, tolerance: Tolerance | None
    ) -> None:
        super().__init__(brief, evidence)
        if not (self.axis.discrete and self.axis.bounded):
            raise InputError("target='change' needs values, or low and high with integer or step")
        self._metric, self._unit, self._tolerance = metric, unit, tolerance
        self._last = int(self.axis.ranks(self.axis.high))
        self._fit = PerTry(evidence, self._fit_anew)

    def propose(self, situation: Situation) -> Proposal:
        fit, flying = self._fit(), self.axis.ranks(situation.in_flight)
        if not len(flying) and len(once := self._read_once()):
            return Proposal(float(self.axis.at_ranks(once[-1])))
        if fit.posterior.count[0] > _QUIET and len(fit.readings) > 1:
            allowed = _COARSE if fit.exact or situation.setup > 1 else _FINE
            if (rank := self._unchecked(allowed, flying.tolist())) is not None:
                return Proposal(float(self.axis.at_ranks(rank)))
        closed = np.union1d(fit.skipped, fit.ranks) if fit.exact else fit.skipped
        steps = int(np.sum(fit.posterior.count.cumsum() <= 1 - self.brief.confidence))
        rank = policy.halve_largest(fit.posterior, np.union1d(closed, flying), steps * (steps > 1))
        if rank is None:
            ready = fit.ranks if situation.kept else self.axis.ranks(self.evidence.places[-1:])
            tries = policy.Tries(fit.ranks, ready, closed, fit.skipped, flying)
            rank = policy.choose(fit.posterior, tries, situation.setup)
        return Proposal(float(self.axis.at_ranks(rank)))

    def conclude(self) -> Result:
        fit, sure = self._fit(), self.brief.confidence
        counts, enough = fit.posterior.count, fit.exact or len(fit.readings) >= _FEWEST_READINGS
        rates = bool(self.evidence.readings(self._metric).trials.all())
        wording = Wording("%" if rates else self._unit, sure)
        if len(fit.skipped) >= self._last:
            return _no_answer(Verdict.SKIPPED, "Too many values were skipped to compare any two.")
        if not np.isin(fit.posterior.sites, fit.ranks).all():
            return _no_answer(Verdict.NEEDS_MORE, "Needs more tries, at the first and last values.")
        quiet = enough and 1 - counts[0] <= self._doubt_allowed(step=0, noise=1)
        if quiet and self._unchecked(_COARSE) is None:
            blind_spot = wording.blind_spot(fit.readings, fit.exact, self._tolerance)
            message = f"No change was found ({chance(counts[0])} sure).{blind_spot}"
            return _no_answer(Verdict.NO_CHANGE, message, min(counts[0], 0.999))
        if counts[0] > 0.8 or not np.ptp(fit.readings):
            message = f"No change shows in {count(len(fit.readings), 'reading')}. Needs more tries."
            return _no_answer(Verdict.NEEDS_MORE, message)

        several = counts[2:].sum()
        changes, placed = self._changes(2 + int(counts[2:].argmax()) if several > counts[1] else 1)
        main = max(changes, key=lambda change: abs(change.size))
        subject = self._metric or ("The pass rate" if rates else "The outcome")
        often = "more than once: " if several >= sure else ""
        message = f"{subject} changes {often}{wording.steps(changes)}."
        enough = enough and _rules_out_none(counts[0], sure)
        if enough and counts[-1] >= sure and (placed or len(fit.readings) >= _PATIENCE):
            verdict = Verdict.SEVERAL_CHANGES
            message += " It may change elsewhere too, or by degrees. Search each part alone."
        elif enough and placed and several >= sure:
            verdict = Verdict.SEVERAL_CHANGES
        elif enough and placed and counts[1] >= max(2 * sure - 1, 0.5):
            verdict = Verdict.LANDED if main.confidence >= sure else Verdict.SKIPPED
            message += " Skipped values hide which." * (verdict is Verdict.SKIPPED)
        else:
            verdict, message = Verdict.NEEDS_MORE, f"Not yet sure. {message} Needs more tries."
        more = self._more_tries() if verdict is Verdict.NEEDS_MORE else None
        return Result(
            main.setting, main.interval, main.confidence, verdict, message, more, changes=changes
        )

    def explain(self, result: Result) -> Result:
        fit = self._fit()
        sites, chances = fit.posterior.sites, fit.posterior.chances
        likeliest = [
            (rank, float(chances[gap]))
            for gap in np.argsort(-chances)[:_LISTED]
            for rank in range(sites[gap + 1], sites[gap], -1)[:_LISTED]
        ]
        details = {
            "chances": [[self._setting(rank), share] for rank, share in likeliest[:_LISTED]],
            "number_of_changes": fit.posterior.count.tolist(),
        }
        notes = []
        if self.evidence.too_far.any() and not self.evidence.readings(self._metric).trials.all():
            notes.append("A try that went too far counts as twice the highest reading.")
        if fit.exact and not self._tolerance and len(set(fit.readings)) > len(result.changes) + 1:
            notes.append("Smaller steps were passed over. To look for them, give a tolerance.")
        aside = np.sort(fit.tries[fit.posterior.strays(fit.ranks, fit.bins)]).tolist()
        result = replace(
            result, set_aside=tuple(aside), notes=tuple(notes), details=details, exact=fit.exact
        )
        if result.verdict is not Verdict.NO_CHANGE:
            return result
        return with_untried(result, self.axis, self.evidence, *self.axis.ends)

    def responses(self, metric: str, places: Floats) -> Floats:
        fit = self._fit()
        below = fit.posterior.states(self.axis.ranks(places)).sum(axis=(1, 2)).cumsum(axis=1)
        levels = fit.posterior.steps.levels[(below[:, :-1, None] < _WORLDS).sum(axis=1)]
        return np.where(len(fit.readings), levels, np.nan)

    def _fit_anew(self) -> _Fit:
        evidence, read = self.evidence, self.evidence.readings(self._metric)
        # A try that went too far is a failure, or among numbers a reading well above the rest.
        too_far = 0.0 if read.trials.all() else read.values.max() + (abs(read.values).max() or 1)
        readings, ranks = np.full(len(evidence), too_far), self.axis.ranks(evidence.places)
        readings[read.tries] = read.values
        tries = np.flatnonzero(~evidence.skipped)
        tries = tries[np.argsort(ranks[tries], kind="stable")]
        skipped, exact = np.setdiff1d(ranks, ranks[tries]), evidence.is_exact(_COINCIDENCE)
        readings, ranks = readings[tries], ranks[tries]
        steps, bins = model.choose_steps(readings, exact, self._tolerance, self.brief.increasing)
        ends = policy.open_beside(np.array([0, self._last]), skipped, 0, self._last)
        sites = np.union1d(ranks, ends if len(ends) > 1 else [0, self._last])
        counts = np.zeros((len(sites), steps.emission.shape[2]))
        np.add.at(counts, (sites.searchsorted(ranks), bins), 1)
        posterior = Posterior(steps, sites, counts, model.PRIOR.changes)
        return _Fit(tries, ranks, readings, bins, skipped, exact, posterior)

    def _changes(self, how_many: int) -> tuple[tuple[Change, ...], bool]:
        """Describe so many changes, and say whether each is placed as well as it can be."""
        fit, sure = self._fit(), self.brief.confidence
        posterior, sites = fit.posterior, fit.posterior.sites
        places = posterior.places(how_many)
        widths = posterior.gaps if len(places) == how_many else 1
        gaps = {int((place / widths).argmax()): place for place in places}
        usual = ~posterior.strays(fit.ranks, fit.bins)
        stretch = sites[sorted(gaps)].searchsorted(fit.ranks)
        weights = np.where(usual, 1, 1e-200)
        levels = np.bincount(stretch, weights * fit.readings) / np.bincount(stretch, weights)
        noise = np.average((fit.readings - levels[stretch]) ** 2, weights=weights) ** 0.5
        changes, placed = [], True
        for order in np.sort(np.argsort(-abs(np.diff(levels)))[:_NAMED]):
            gap, (before, after) = sorted(gaps)[order], levels[order : order + 2].tolist()
            first, last = sites[gap] + 1, sites[gap + 1]
            if fit.exact:  # Levels may creep, so the step is between the readings beside it.
                before, after = fit.readings[
                    fit.ranks.searchsorted(last) + np.array([-1, 0])
                ].tolist()
            setting, confidence = self._setting(last), min(float(posterior.chances[gap]), 0.999)
            hidden = np.count_nonzero((first <= fit.skipped) & (fit.skipped < last))
            doubt = 1 - posterior.chances[gap] * posterior.gaps[gap]
            placed &= doubt <= self._doubt_allowed(after - before, noise) and hidden == last - first
            if doubt > 1 - sure:
                below = np.append(0, gaps[gap].cumsum())
                low, high = np.interp([(1 - sure) / 2, (1 + sure) / 2], below, sites)
                first, last = min(math.floor(low) + 1, last), max(math.ceil(high), last)
            interval = self._setting(first), self._setting(last)
            changes.append(Change(setting, confidence, interval, before, after))
        return tuple(changes), placed and not len(self._read_once())

    def _doubt_allowed(self, step: float, noise: float) -> float:
        """Allow less for a faint step or none, so that the confidence holds at any size of step.

        A search for a faint step can go wrong in three ways: it is misplaced, it is missed, or
        lucky readings hide the noise and show a clear one elsewhere. A rate's noise is known.
        """
        fit, doubt = self._fit(), 1 - self.brief.confidence
        if fit.exact or len(set(fit.readings)) <= 2 or abs(step) >= _CLEAR_STEP * noise:
            return doubt
        return doubt * max(abs(step / (_CLEAR_STEP * noise)) ** 3, 0.15)

    def _unchecked(self, allowed: float, flying: Sequence[int] = ()) -> int | None:
        """Return where a change could be undone: at an odd reading, or in a gap over this share."""
        fit = self._fit()
        odd = np.setdiff1d(policy.odd_ones(fit.ranks, fit.readings), flying)
        if len(odd) and not fit.exact:
            return int(odd[0])
        fences = np.unique([0, self._last, *fit.ranks, *fit.skipped, *flying])
        gap = np.diff(fences).argmax()
        low, high = fences[gap : gap + 2].tolist()
        parts = math.ceil((high - low) / math.ceil(allowed * self._last))
        return low + (high - low) * (parts // 2) // parts if parts > 1 else None

    def _read_once(self) -> Ints:
        """Return the values that flank a sure change on one reading, which may be a slow run."""
        fit = self._fit()
        sites, gaps = fit.posterior.sites, fit.posterior.gaps
        sure = (fit.posterior.chances * gaps >= self.brief.confidence) & (not fit.exact)
        narrowest = sure & (gaps == np.diff(fit.skipped.searchsorted(sites)) + 1)
        ranks, readings = np.unique(fit.ranks, return_counts=True)
        return np.intersect1d(
            np.append(sites[:-1][narrowest], sites[1:][narrowest]), ranks[readings == 1]
        )

    def _more_tries(self) -> int:
        """Suppose that doubt about the place goes on falling as fast as it has."""
        fit = self._fit()
        place, gaps = fit.posterior.place(0, 1), fit.posterior.gaps
        doubt = float(entr(place / gaps) @ gaps)
        learnt = max(math.log(self._last) - doubt, 1)
        return math.ceil(len(fit.readings) * (doubt + 1) / learnt)

    def _setting(self, rank: int) -> Setting:
        return self.axis.setting(float(self.axis.at_ranks(rank)))


def _rules_out_none(posterior: float, confidence: float) -> bool:
    """Judge "no change" by the Bayes factor, since the prior favours a change.

    Among unchanged values the factor ever reaches 1 / a with a chance of at most a, however long
    the search and whatever it measures (Ville's inequality). That bound is several times too
    high, since the change must also be placed, so a is twice the doubt allowed.
    """
    prior = model.PRIOR.changes[0]
    return bool(posterior * (1 - prior) <= 2 * (1 - confidence) * prior * (1 - posterior))


def _no_answer(verdict: Verdict, message: str, confidence: float = 0.0) -> Result:
    return Result(None, (None, None), float(confidence), verdict, message)
