"""The goal of finding the highest, or lowest, setting that meets every limit."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.goals import Limit
from dialin.seeking import policy, wording
from dialin.seeking.constraints import Constraints
from dialin.seeking.evidence import Evidence, PerTry
from dialin.seeking.goal import Brief, Goal, Proposal, Situation
from dialin.seeking.policy import quantiles
from dialin.seeking.response import DRAWS, chance_of
from dialin.seeking.result import Result, Verdict
from dialin.seeking.stretches import APART, Stretches

_CLEAN_RUNS = 10
"""How many runs confirm a limit that allows no failure."""
_MARKS = np.linspace(0, 1, 13) ** 2
_PROBABLY = 0.5
"""An answer is within the precision of the edge's median, and surely within twice that."""
_RISKS = np.array([0.02, 0.05, 0.12, 0.3, 0.55, 0.8, 0.94])
"""The quantiles of the edge that a try should tell apart: mostly those that decide what is safe."""
_SPREAD = np.append(policy.SPREAD, [0.03, 0.97])
"""A verdict waits on both tails of the edge, so each must be within a try's reach."""
_QUICK = 10
"""A search that has taken this many tries without a repeat has noise, or a hand at the knob."""
_BOLD = 0.75
"""A full try that is to confirm short ones is at least this likely to be safe."""
_HARM = 2.0
"""What an answer that breaks a limit loses, where one at the edge gains 1."""


class _Belief(NamedTuple):
    """In depth, which is the place signed so that deeper is nearer the end that is sought."""

    edges: Floats
    """The deepest allowed setting that meets the limits, or NaN, in each world."""
    depths: Floats
    """The answers worth considering, in order."""
    safe: Floats
    sure: Bools
    """Whether each is surely safe, and near enough to the edge."""
    worth: Floats


class LimitsGoal(Goal):
    """Lands on a setting that is surely safe and surely near the edge, and was seen to pass."""

    def __init__(self, brief: Brief, evidence: Evidence, limits: Sequence[Limit]) -> None:
        super().__init__(brief, evidence)
        self._stretches = PerTry(evidence, partial(Stretches, brief, evidence, limits))
        self._fitted = Constraints(brief, evidence, limits)
        self._side = brief.side
        self._shallowest, self._deepest = sorted(self._side * end for end in self.axis.ends)
        self._belief = PerTry(evidence, self._weigh_answers)

    def propose(self, situation: Situation) -> Proposal:
        belief, side, brief = self._belief(), self._side, self.brief
        if not situation.in_flight and (further := self._further(belief, situation.tries_left)):
            return further
        if not situation.in_flight and (place := self._due(belief, situation)) is not None:
            return Proposal(place)
        answers = side * belief.edges
        places = policy.candidate_places(brief, situation, answers, _SPREAD)
        if np.isnan(answers).mean() > 0.3 and not situation.in_flight:
            places = np.append(places, [self._closest(), side * self._shallowest])
        if brief.approach == side and (tried := side * self.evidence.places).size:
            # Even if a failure may have been a stall, an approach goes no further until it knows.
            passed = self._stretches().passed[tried == tried.max()].any()
            places = places if passed else side * np.minimum(side * places, tried.max())
        bins, responses = self._bin_edges(belief.edges), self._constraints.responses
        proposal = policy.choose_try(
            brief, situation, responses, places, bins, belief.worth, self._would_confirm
        )
        return policy.repeat_if_near(self.evidence, situation, proposal, answers)

    def conclude(self) -> Result:
        belief, axis, side = self._belief(), self.axis, self._side
        starts, ends = self._spans()
        found = ~np.isnan(belief.edges)
        edges = ends.min(axis=0)[found] if found.mean() >= 0.5 else np.full(1, -np.inf)
        interval = wording.interval(axis, side * edges, self.brief.confidence)
        if self._seems_infeasible(belief) and self._second_look() is None:
            closest = self._closest()
            held = float(self._constraints.hold(np.array([closest])).mean())
            message = wording.none_meets(axis.setting(closest))
            binding = self._name(np.bincount((ends - starts.clip(self._shallowest)).argmin(axis=0)))
            verdict = Verdict.OUT_OF_REACH
            return Result(axis.setting(closest), interval, held, verdict, message, None, binding)
        binding = None
        if quantiles(edges, [0.5])[0] < self._deepest:
            binding = self._name(np.bincount(ends.argmin(axis=0)))
        landed = belief.sure & self._confirmed(belief.depths)
        if landed.any() and not self._owes_repeat() and not self._further(belief):
            safest = np.flatnonzero(landed & (belief.safe == belief.safe[landed].max()))
            best = safest[-1 if axis.discrete else 0]
            verdict, more = Verdict.LANDED, None
            message = wording.meets(axis, side, side * belief.depths[best])
        else:
            tried, met = side * self.evidence.places, self._stretches().passed
            reached = (tried[met] if met.any() else tried).max(initial=belief.depths[0])
            best = np.where(belief.depths <= reached, belief.worth.mean(axis=1), -np.inf).argmax()
            if self._passes_throughout(belief) and reached == self._deepest:
                best = -1
            verdict, (more, message) = Verdict.NEEDS_MORE, self._ask_for_more(belief)
        setting, safe = axis.setting(side * belief.depths[best]), float(belief.safe[best])
        return Result(setting, interval, safe, verdict, message, more, binding)

    def explain(self, result: Result) -> Result:
        responses, level = self._constraints.responses, self.brief.confidence
        result, place = wording.with_findings(result, responses), self.axis.place(result.setting)
        if result.verdict is not Verdict.OUT_OF_REACH and any(r.unprovable for r in responses):
            clean = int(np.sum(self._stretches().witnesses >= self._side * place))
            result = wording.with_unseen_failures(result, clean, level)
        else:
            result = wording.barring_outliers(result, responses, self.brief, self.evidence)
        return wording.with_untried_past(result, self.brief, self.evidence)

    def responses(self, metric: str, places: Floats) -> Floats:
        return self._constraints.means(metric, places)

    @property
    def _constraints(self) -> Constraints:
        """Fitted to the deepest stretch that the tries show."""
        if (within := self._stretches().last) != self._fitted.within:
            self._fitted = Constraints(
                self.brief, self.evidence, self._fitted.limits, within=within
            )
        return self._fitted

    def _further(self, belief: _Belief, tries_left: int = 0) -> Proposal | None:
        """Look for another stretch before landing, or with tries to spare once the edge is near."""
        edges = belief.edges[~np.isnan(belief.edges)]
        if (repeat := self._stretches().repeat()) or len(edges) < DRAWS / 2:
            return repeat
        low, high = quantiles(edges, [0.3, 0.8]).tolist()
        early = high - low < APART * abs(high) and tries_left > _QUICK
        return self._stretches().look_past(high) if early or belief.sure.any() else None

    def _due(self, belief: _Belief, situation: Situation) -> float | None:
        """Return the place of a full try that a verdict is waiting for, or that is now or never."""
        if self._seems_infeasible(belief):
            return self._second_look()
        if self._passes_throughout(belief):
            return float(self._side * self._deepest)
        confirmed = self._confirmed(belief.depths)
        if belief.sure.any() and not (belief.sure & confirmed).any():
            if self.brief.least_effort < 1:
                # A pass moves the edge out, and the answer with it, so leave room for that.
                return float(self._side * belief.depths[belief.sure | (belief.safe >= _BOLD)][-1])
            return float(self._side * belief.depths[(belief.safe * belief.sure).argmax()])
        if belief.sure.any() and self._owes_repeat():
            repeats = self.evidence.worth_repeating()
            return float(
                repeats[np.abs(self._side * repeats - belief.depths[belief.sure][-1]).argmin()]
            )
        last = (
            self.brief.least_effort < 1 and min(situation.tries_left, situation.effort_left) < 2.5
        )
        best = belief.worth.mean(axis=1).argmax()
        return float(self._side * belief.depths[best]) if last and not confirmed[best] else None

    def _bin_edges(self, edges: Floats) -> Ints:
        """Edges far closer than the precision count as one, or a cliff is bisected for ever."""
        found = edges[~np.isnan(edges)]
        median = float(quantiles(found, [0.5])[0]) if len(found) else 0.0
        grain = self.brief.margin(median)
        return policy.bin_answers(np.rint((edges - median) / grain) if grain else edges, _RISKS)

    def _passes_throughout(self, belief: _Belief) -> bool:
        """Whether no try has failed and the end likely holds, so that only the end is in doubt."""
        likely = np.mean(belief.edges == self._deepest) > 0.5
        return bool(likely and self._stretches().passed.all())

    def _owes_repeat(self) -> bool:
        """Whether a quick landing should wait for a repeat: with no noise, the very edge is due."""
        places = self.evidence.places
        return (
            len(places) < _QUICK
            and len(set(places)) == len(places)
            and len(self.evidence.worth_repeating()) > 0
        )

    def _would_confirm(self, places: Floats) -> Floats:
        """Return about the chance that a try passes, and that the edge is then probably near."""
        reach = [[self._side * place + self.brief.margin(place)] for place in places]
        near = self._belief().edges <= np.array(reach)
        holds = self._constraints.hold(places)
        nearness = (holds & near).sum(axis=1) / (holds.sum(axis=1) + 1)
        return np.asarray(holds.mean(axis=1) * nearness**4)

    def _spans(self) -> tuple[Floats, Floats]:
        starts, ends = self._constraints.spans()
        return (starts, ends) if self._side > 0 else (-ends, -starts)

    def _allowed(self, depths: Floats) -> Floats:
        """Round depths to allowed settings, on the safe side."""
        return self._side * self.axis.snap(self._side * depths, -self._side)

    def _weigh_answers(self) -> _Belief:
        starts, ends = self._spans()
        start, end = starts.max(axis=0), ends.min(axis=0)
        edges = self._allowed(end)
        found = (start <= edges) & (edges <= end)
        likely = edges[found] if found.any() else np.full(1, self._shallowest)
        level = self.brief.confidence
        marks = quantiles(likely, np.maximum(_MARKS, (1 - level) / 4))
        top = float(quantiles(likely, [_PROBABLY])[0])
        inside = top - self.brief.margin(top) * np.array([0.94, 0.8, 0.6])
        witnesses = self._stretches().witnesses
        nearest = witnesses[np.abs(witnesses - inside[0]).argsort()[:4]]
        depths = np.unique(self._allowed(np.concatenate([marks, inside, nearest])))
        depths = self._side * self.evidence.unskipped(self._side * depths)
        safe = (start <= depths[:, None]) & (depths[:, None] <= end)
        margins = np.array([self.brief.margin(depth) for depth in depths.tolist()])[:, None]
        gaps = (np.where(found, edges, -np.inf) - depths[:, None]) * (1 / (margins + 1e-100))
        shortfalls = gaps.clip(0, 1e6, out=gaps).astype(np.float32)
        # An answer keeps most of its worth for two margins of precision, and then loses it slowly.
        worth = 0.9 / (1 + shortfalls * np.square(shortfalls / 4)) + 2 / (20 + shortfalls)
        worth = safe * (worth + _HARM) - _HARM
        chances = chance_of(safe)
        near = (shortfalls <= 1).sum(axis=1) >= DRAWS * _PROBABLY
        near &= (shortfalls <= 2).sum(axis=1) >= DRAWS * level
        if quantiles(likely, [0.5])[0] == self._deepest:
            near &= depths == self._deepest
        refuted = np.isin(depths, self._stretches().refuted)
        sure = near & policy.reaches(chances, level) & ~refuted
        worth[refuted] = -_HARM
        return _Belief(np.where(found, edges, np.nan), depths, chances, sure, worth)

    def _confirmed(self, depths: Floats) -> Bools:
        unprovable = any(response.unprovable for response in self._constraints.responses)
        witnesses = self._stretches().witnesses
        needed = _CLEAN_RUNS if unprovable else 1
        confirmed = len(witnesses) - witnesses.searchsorted(depths) >= needed
        if self.axis.discrete:
            # A setting may be worse than its neighbours, as an odd batch size is.
            confirmed &= np.isin(depths, witnesses)
            for response in self._constraints.responses:
                if confirmed.any() and not response.unprovable and response.graded:
                    confirmed &= response.bears_out(self._side * depths)
        return confirmed

    def _seems_infeasible(self, belief: _Belief) -> bool:
        return bool(np.isnan(belief.edges).mean() >= self.brief.confidence)

    def _second_look(self) -> float | None:
        """Return what is to be tried before giving up: a pass again, a gap, or the closest."""
        stretches = self._stretches()
        passes = np.setdiff1d(stretches.witnesses, stretches.refuted)
        if passes.size and any(response.graded for response in self._constraints.responses):
            return float(self._side * passes[-1])
        gap = policy.unsurveyed(self.brief, self.evidence, [self._side * self._shallowest])
        if gap is not None:
            return gap
        closest = self._closest()
        there = stretches.passed[self.evidence.places == closest]
        return closest if len(there) < 2 or there.all() else None

    def _closest(self) -> float:
        """Return the tried place whose worst metric is, on average, nearest to its limit."""
        places = np.unique(self.evidence.places[~self.evidence.skipped])
        if not len(places):
            return self._side * self._shallowest
        places = places[:: self._side * (1 + len(places) // 64)]
        curves = [
            r.worlds.curves.at(r.model.family.features(places)) for r in self._constraints.responses
        ]
        misses = np.median(np.max(curves, axis=0), axis=1)
        # A fit cannot tell near misses apart, so of those take the one nearest the safe end.
        return float(places[np.argmax(misses <= misses.min() + 0.15 * abs(misses.min()))])

    def _ask_for_more(self, belief: _Belief) -> tuple[int | None, str]:
        found, level = ~np.isnan(belief.edges), self.brief.confidence
        if found.mean() < 0.5:
            return policy.ask_for_more(4, 0, "")
        # Noise averages out slowly, but each ordinary run cuts the odds on unseen slow ones.
        shares = np.max([r.worlds.slow_share for r in self._constraints.responses], axis=0)
        unseen = found & (shares > 0) & (np.mean(shares[found] > 0) < 0.9)
        edges = belief.edges[found & ~unseen]
        low, high, top = quantiles(edges, [1 - level, _PROBABLY, level])
        margin = max(self.brief.margin(high), self.axis.gap(self._side * high) / 4)
        risky = unseen & (belief.edges < high - margin)
        odds = risky.sum() / len(edges) / (0.6 * (1 - level))
        clean = math.log(odds) / float(shares[risky].mean()) if odds > 1 else 0.0
        useful = policy.tries_among(self.evidence, self._side * edges)
        remedy = "ask for less precision, or cut the noise"
        width = max(high - low, (top - low) / 2)
        return policy.ask_for_more(width / margin, useful, remedy, least=clean)

    def _name(self, votes: Ints) -> str | None:
        return self._constraints.names[votes.argmax()]
