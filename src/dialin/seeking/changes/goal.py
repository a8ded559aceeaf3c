"""The first value after a step, or that there is no step, or more than one."""

import math
from dataclasses import replace

import numpy as np

from dialin.errors import InputError
from dialin.ground.arrays import Floats, Ints
from dialin.ground.goals import Tolerance
from dialin.ground.spelling import chance, count, listing, number, quantity
from dialin.seeking.changes import model
from dialin.seeking.changes.inference import Posterior
from dialin.seeking.changes.policy import information
from dialin.seeking.evidence import Evidence
from dialin.seeking.goal import Brief, Goal, Proposal, Situation
from dialin.seeking.result import Change, Result, Verdict
from dialin.seeking.wording import spell

_CANDIDATES = np.linspace(0, 1, 21)
_WORLDS = (np.arange(200) + 0.5) / 200


class ChangeGoal(Goal):
    """Works in ranks: 0 for the first value, 1 for the next."""

    _posterior: Posterior

    def __init__(
        self, brief: Brief, evidence: Evidence, metric: str, tolerance: Tolerance | None
    ) -> None:
        super().__init__(brief, evidence)
        axis = self.axis
        if not (axis.discrete and axis.bounded):
            raise InputError("target='change' needs values, or low and high with integer or step")
        self.metric = metric
        self.tolerance = tolerance
        self._last = int(axis.ranks(axis.high))
        self._fitted = -1

    def propose(self, situation: Situation) -> Proposal:
        posterior, evidence = self._fit(), self.evidence
        sites, tried = posterior.sites, self.axis.ranks(evidence.places)
        flying = self.axis.ranks(situation.in_flight)
        for end in posterior.sites[[-1, 0]]:
            if end not in np.append(tried, flying):
                return Proposal(float(self.axis.at_ranks(end)))
        # The tiny slope leaves no gap without candidates when a change is ruled out everywhere.
        mass = np.append(0, (self._chances * posterior.gaps + 1e-9).cumsum())
        wanted = np.interp(_CANDIDATES * mass[-1], mass, sites).astype(np.int64)
        closed = tried if evidence.exact else self._skipped
        ranks = _open_beside(np.concatenate([wanted, wanted + 1, sites]), closed, self._last)
        if not len(ranks):
            return Proposal(self.axis.high)
        gains = information(posterior, ranks)
        new = ~np.isin(ranks, tried)
        gains[new] *= _may_work(ranks[new], self._skipped) / (1 + situation.setup)
        along = np.interp(ranks, sites, mass / mass[-1])
        for asked in np.interp(flying, sites, mass / mass[-1]):
            gains *= 1 - 0.5 * np.exp(-5 * abs(along - asked))
        return Proposal(float(self.axis.at_ranks(ranks[gains.argmax()])))

    def conclude(self) -> Result:
        posterior, sure = self._fit(), self.brief.confidence
        counts, likeliest = posterior.count, 1 + int(posterior.count[1:].argmax())
        if self._last - len(self._skipped) < 1:
            message = "Too many values were skipped to compare any two."
            return Result(None, (None, None), 0.0, Verdict.SKIPPED, message)
        if counts[0] >= sure:
            return Result(
                None,
                (None, None),
                _short_of_certain(counts[0]),
                Verdict.NO_CHANGE,
                self._no_change(),
            )
        if counts[2:].sum() > counts[1]:
            likeliest = 2 + int(counts[2:].argmax())
        changes, placed = zip(
            *(self._change(order, likeliest) for order in range(likeliest)), strict=True
        )
        main = max(changes, key=lambda change: abs(change.size))
        if counts[2:].sum() >= sure and (all(placed) or counts[-1] >= sure):
            verdict = Verdict.SEVERAL_CHANGES
        elif counts[1] >= 2 * sure - 1 and placed[0]:
            verdict = Verdict.LANDED if main.confidence >= sure else Verdict.SKIPPED
        else:
            verdict = Verdict.NEEDS_MORE
        return Result(
            setting=main.setting,
            interval=main.interval,
            confidence=main.confidence,
            verdict=verdict,
            message=self._message(verdict, changes),
            changes=changes,
        )

    def explain(self, result: Result) -> Result:
        counts = self._fit().count.tolist()
        details = {"chances": self._likeliest_values(), "number_of_changes": counts}
        return replace(result, set_aside=self._strays(), details=details)

    def responses(self, metric: str, places: Floats) -> Floats:
        posterior = self._fit()
        below = posterior.states(self.axis.ranks(places)).sum(axis=(1, 2)).cumsum(axis=1)
        return np.asarray(posterior.steps.levels[(below[:, :-1, None] < _WORLDS).sum(axis=1)])

    def _fit(self) -> Posterior:
        evidence = self.evidence
        if self._fitted == len(evidence):
            return self._posterior
        readings, ranks = evidence.readings(self.metric), self.axis.ranks(evidence.places)
        values = np.full(len(evidence), _value_too_far(readings.values, readings.trials))
        values[readings.tries] = readings.values
        measured = np.flatnonzero(~evidence.skipped)
        self._tries = measured = measured[np.argsort(ranks[measured], kind="stable")]
        self._skipped = np.setdiff1d(ranks[evidence.skipped], ranks[measured])
        self._values = values[measured]
        steps, self._bins = model.choose_steps(
            self._values, evidence.exact, self.tolerance, self.brief.increasing
        )
        ends = _open_beside(np.array([0, self._last]), self._skipped, self._last)
        sites = np.union1d(ranks[measured], ends if len(ends) > 1 else [0, self._last])
        self._at = sites.searchsorted(ranks[measured])
        counts = np.zeros((len(sites), steps.emission.shape[2]))
        np.add.at(counts, (self._at, self._bins), 1)
        self._posterior = Posterior(steps, sites, counts, model.PRIOR.changes)
        self._chances = self._posterior.after.sum(axis=(1, 2, 3)) / self._posterior.gaps
        """For each gap, the chance of a change at any one value in it."""
        self._fitted = len(evidence)
        return self._posterior

    def _change(self, order: int, of: int) -> tuple[Change, bool]:
        """Describe one of so many changes, and say if it is placed as well as it can be."""
        posterior, sure = self._posterior, self.brief.confidence
        sites, place = posterior.sites, posterior.place(order, of)
        gap = int((place / posterior.gaps).argmax())
        start, end = sites[gap : gap + 2]
        skipped = np.count_nonzero((self._skipped > start) & (self._skipped < end))
        placed = skipped == end - start - 1 and self._chances[gap] * (end - start) >= sure
        tails = np.interp([(1 - sure) / 2, (1 + sure) / 2], np.append(0, place.cumsum()), sites)
        first, last = (
            (start + 1, end)
            if placed
            else (min(math.floor(tails[0]) + 1, end), max(math.ceil(tails[1]), end))
        )
        before, after = (
            np.average(posterior.steps.levels, weights=part[gap].sum(axis=(0, 1)))
            for part in (posterior.before, posterior.after)
        )
        interval = self._setting(first), self._setting(last)
        confidence = _short_of_certain(self._chances[gap])
        return Change(self._setting(end), confidence, interval, float(before), float(after)), bool(
            placed
        )

    def _setting(self, rank: int) -> object:
        return self.axis.setting(float(self.axis.at_ranks(rank)))

    def _likeliest_values(self) -> list[list[object]]:
        sites = self._posterior.sites
        ranked = [
            (rank, float(self._chances[gap]))
            for gap in np.argsort(-self._chances)[:20]
            for rank in range(sites[gap + 1], sites[gap], -1)[:20]
        ]
        return [[self._setting(rank), share] for rank, share in ranked[:20]]

    def _strays(self) -> tuple[int, ...]:
        """Return the tries whose readings their level almost never gives."""
        posterior, steps = self._posterior, self._posterior.steps
        if steps.emission.shape[2] <= 2:
            return ()
        outcomes = steps.offset @ steps.emission
        wild = outcomes.min(axis=(1, 2), keepdims=True) / outcomes
        chances = np.tensordot(posterior.states(posterior.sites).sum(axis=2), wild)
        return tuple(sorted(self._tries[chances[self._at, self._bins] > 0.9].tolist()))

    def _no_change(self) -> str:
        missed = model.least_step(self._values, self.evidence.exact, self.tolerance)
        sure = chance(self._posterior.count[0])
        return f"No change was found ({sure} sure)." + (
            f" One of under {missed} could be missed." if missed else ""
        )

    def _message(self, verdict: Verdict, changes: tuple[Change, ...]) -> str:
        counts, rates = (
            self._posterior.count,
            bool(self.evidence.readings(self.metric).trials.all()),
        )
        steps = listing(_describe(change, self.brief.confidence, rates) for change in changes)
        subject = self.metric or ("The pass rate" if rates else "The outcome")
        if verdict is Verdict.SKIPPED:
            return f"{subject} changes {steps}. Skipped values hide which."
        if verdict is Verdict.LANDED:
            return f"{subject} changes {steps}."
        if counts[2:].sum() >= self.brief.confidence:
            more = " It may change elsewhere too, or by degrees." * (
                len(changes) == len(counts) - 1
            )
            rest = " Placing them needs more tries." * (verdict is Verdict.NEEDS_MORE)
            return f"{subject} changes more than once: {steps}.{more}{rest}"
        if len(set(self._values)) < 2 or counts[0] > 0.5:
            return (
                f"No change has shown in {count(len(self._values), 'reading')}. Needs more tries."
            )
        return f"{subject} seems to change {steps}. Needs more tries."


def _describe(change: Change, sure: float, rates: bool) -> str:
    """Spell "from 1.2 to 1.32 (+10%) at abc (97% sure)"."""
    if rates:
        size = f"from {change.before:.0%} to {change.after:.0%}"
    else:
        before, after = (
            number(level, within=abs(change.size)) for level in (change.before, change.after)
        )
        size = f"from {before} to {after}"
        if change.ratio:
            size += f" ({'+' * (change.ratio > 1)}{quantity(change.ratio - 1, '%', digits=2)})"
    at, first, last = map(spell, (change.setting, *change.interval))
    if change.confidence >= sure or first == last:
        return f"{size} at {at} ({chance(change.confidence)} sure)"
    return f"{size} somewhere from {first} to {last}"


def _value_too_far(values: Floats, trials: Floats) -> float:
    """A try that timed out is a failure, or among numbers a reading well above the rest."""
    return (
        0.0 if trials.all() else float(values.max() + max(abs(values).max(), np.ptp(values)) or 1)
    )


def _open_beside(ranks: Ints, closed: Ints, last: int) -> Ints:
    """Replace each closed rank by the nearest open one on either side."""
    edges = np.setdiff1d(np.concatenate([closed - 1, closed + 1]), closed)
    above = edges.searchsorted(ranks[np.isin(ranks, closed)])
    found = np.union1d(np.setdiff1d(ranks, closed), edges[np.concatenate([above - 1, above])])
    return found[(found >= 0) & (found <= last)]


def _may_work(ranks: Ints, skipped: Ints) -> Floats:
    """Return the chance that each value can be measured: those that cannot come in runs."""
    distance = abs(ranks[:, None] - skipped.astype(float))
    return np.asarray(1 / (1 + (1 / distance).sum(axis=1)))


def _short_of_certain(probability: float) -> float:
    return min(float(probability), 0.999)
