"""The goal of landing within a tolerance of a target."""

import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from dialin.errors import InputError
from dialin.ground.arrays import Bools, Floats
from dialin.ground.goals import Band
from dialin.seeking import policy, wording
from dialin.seeking.constraints import Constraints
from dialin.seeking.evidence import Evidence, PerTry
from dialin.seeking.goal import Brief, Goal, Proposal, Situation
from dialin.seeking.outcomes import Outcome, reading_of
from dialin.seeking.policy import quantiles
from dialin.seeking.response import TOLERANCES_IN_A_UNIT, Aim, Response, chance_of
from dialin.seeking.result import Result, Verdict

_FEWEST_TRIES = 3
_DECILES = np.arange(1, 10) / 10
_EVEN = np.linspace(0, 1, 11)
_MARKS = 0.02 + 0.96 * _EVEN
_TAILS = np.array([0.03, 0.97, 0.12, 0.88])
_NEARLY, _STAY = 0.8, 0.76
"""Once a hit is this likely, a setting is repeated while it is among this share of the roots."""
_JUMP = 1.5
"""A landing must rule out a jump to this many tolerances, right at the answer."""
_AGREED = 0.9
"""The direction is taken as known once the worlds' directions, 1 or -1, average this."""
_SHEER = 1e-4
"""A response that crosses the band within this share of the setting is said to jump."""


class _Belief(NamedTuple):
    roots: Floats
    """Each world's crossing. Of two, it is the one nearer to where most worlds cross."""
    answers: Floats
    """How near each world can come to its crossing."""
    reachable: Bools
    """Whether it gets there."""
    places: Floats
    """The answers worth considering, in order."""
    in_band: Bools
    """For each of those (down), in each world (across)."""

    @property
    def chances(self) -> Floats:
        return chance_of(self.in_band)


class TargetGoal(Goal):
    """Answers with the setting that most worlds put in the band."""

    def __init__(self, brief: Brief, evidence: Evidence, band: Band, metric: str) -> None:
        super().__init__(brief, evidence)
        self._band, self._metric = band, metric
        rising = 0.5 if brief.increasing is None else float(brief.increasing)
        aim = Aim(metric, band.level, rising, tolerance=band.tolerance)
        self._response = Response(aim, brief, evidence)
        self._crashes = Constraints(brief, evidence, [])
        self._belief = PerTry(evidence, self._weigh_answers)
        self._doubts = PerTry(evidence, self._weigh_doubts)
        if brief.guess or brief.lapse:
            self._check_rate()

    def check(self, outcome: Outcome) -> None:
        if not (isinstance(outcome, str) or isinstance(reading_of(outcome, self._metric), float)):
            self._check_rate()

    def propose(self, situation: Situation) -> Proposal:
        if not len(self.evidence) and not situation.in_flight and not self.brief.approach:
            return Proposal(float(self.axis.spread(0.5)), self.brief.least_effort)
        _, answers, reachable, _, in_band = self._belief()
        giving_up = not situation.in_flight and self._seems_beyond(reachable)
        if giving_up and (place := self._second_look(answers)) is not None:
            return Proposal(place)
        responses = [self._response, *self._crashes.responses]
        places, bins = self._candidates(situation), policy.bin_answers(answers, _DECILES)
        proposal = policy.choose_try(self.brief, situation, responses, places, bins, in_band)
        if self.brief.least_effort < 1 and self._belief().chances.max() >= self.brief.confidence:
            return proposal._replace(effort=1.0)
        return policy.repeat_if_near(self.evidence, situation, proposal, answers)

    def conclude(self) -> Result:
        belief, level = self._belief(), self.brief.confidence
        chances, doubts = belief.chances, self._doubts()
        landed = doubts <= 1 - level
        # The middle of the near-best settings is steadier than the best of a noisy sample.
        good = chances >= chances.max() - 0.15 * min(1 - chances.max(), 0.2)
        middle = np.flatnonzero(good)[good.sum() // 2]
        best = (chances * landed).argmax() if landed.any() and not landed[middle] else middle
        place, confidence = belief.places[best], float(chances[best])
        interval = wording.interval(self.axis, belief.roots, level)
        verdict, more = self._judge(bool(landed.any()), belief.answers, belief.reachable), None
        if verdict in (Verdict.OUT_OF_REACH, Verdict.NOT_MONOTONE):
            place = self._closest(place)
        setting = self.axis.setting(place)
        if verdict is Verdict.NEEDS_MORE:
            more, message = self._ask_for_more(confidence, float(doubts.min()))
        else:
            message = wording.on_target(verdict, setting, bool(self.evidence.too_far.any()))
        return Result(setting, interval, confidence, verdict, message, more)

    def explain(self, result: Result) -> Result:
        result = wording.with_findings(result, [self._response, *self._crashes.responses])
        return wording.barring_outliers(result, [self._response], self.brief, self.evidence)

    def responses(self, metric: str, places: Floats) -> Floats:
        return self._response.means(places)

    def _candidates(self, situation: Situation) -> Floats:
        belief, tried = self._belief(), self._response.readings.places
        answers, shares = belief.answers, policy.MEDIAN
        free = not situation.in_flight
        if len(tried) > 1 and abs(self._response.worlds.curves.direction.mean()) < _AGREED:
            # The median then lies between two rival roots, where a search would stay and never
            # learn the slope (Lai and Robbins, 1982).
            shares = _TAILS
        elif free and 1 - self.brief.confidence < self._doubts().min() < np.inf:
            return belief.places[[self._doubts().argmin()]]
        elif belief.chances.max() < 0.25 or self.axis.gap(answers[0]) > answers.std() / 2:
            shares = policy.SPREAD
        elif free and belief.chances.max() > _NEARLY and len(tried):
            # A repeat says as much about a smooth curve as a try beside it, and tells noise from
            # a jump, which tries that follow the root from side to side do not.
            low, high = policy.central(answers, _STAY)
            if low <= tried[-1] <= high:
                return tried[-1:]
        return policy.candidate_places(self.brief, situation, answers, shares)

    def _weigh_doubts(self) -> Floats:
        """Return the odds on a jump at each answer, or infinity if it is unsure anyway."""
        belief, level, reach = self._belief(), self._band.level, _JUMP * self._band.tolerance
        sure = policy.reaches(belief.chances, self.brief.confidence)
        doubts = np.full(len(sure), np.inf)
        if sure.any():
            missed = (level + reach, math.inf), (-math.inf, level - reach)
            doubts[sure] = self._response.doubts(belief.places[sure], *missed)
        return doubts

    def _ask_for_more(self, confidence: float, doubt: float) -> tuple[int | None, str]:
        level = self.brief.confidence
        useful = max(policy.tries_among(self.evidence, self._belief().answers), 2)
        # By the time that it lands, a search has less than half the doubt that `level` allows.
        wanted, have = (NormalDist().inv_cdf((1 + p) / 2) for p in (0.6 + 0.4 * level, confidence))
        # A repeat lowers the log odds on a jump by half its square, in units of the noise. The
        # noise follows from what the useful tries have achieved.
        each = (_JUMP * have) ** 2 / (2 * useful)
        repeats = math.log(doubt / (1 - level)) / each if 0 < doubt < math.inf else 0.0
        remedy = "widen the tolerance, or cut the noise"
        return policy.ask_for_more(wanted / have, useful, remedy, least=repeats)

    def _judge(self, landed: bool, answers: Floats, reachable: Bools) -> Verdict:
        sure, axis = self.brief.confidence, self.axis
        readings = self._response.readings
        if len(self.evidence) < _FEWEST_TRIES:
            return Verdict.NEEDS_MORE
        if landed and (readings.efforts == 1).any():
            return Verdict.LANDED
        if self._seems_beyond(reachable) and self._second_look(answers) is None:
            return Verdict.NOT_MONOTONE if self._turns() else Verdict.OUT_OF_REACH
        low, high = policy.central(answers, sure)
        pinned = high - low <= max(_SHEER * min(abs(high), axis.high - axis.low), axis.gap(high))
        jumps = self._response.worlds.curves.jump_over(1 / TOLERANCES_IN_A_UNIT)
        if pinned and reachable.mean() >= sure and (axis.gap(high) or jumps.mean() >= 0.5):
            beside = axis.snap([low, high], -1), axis.snap([low, high], 1)
            if self._in_band(np.concatenate(beside)).mean(axis=1).max() <= 1 - sure:
                return Verdict.JUMPS
        return Verdict.NEEDS_MORE

    def _weigh_answers(self) -> _Belief:
        curves = self._response.refresh().worlds.curves
        first, second = curves.roots
        middle = float(quantiles(first, [0.5])[0].clip(*self.axis.ends))
        roots = np.where(np.abs(second - middle) < np.abs(first - middle), second, first)
        starts, ends = self._crashes.spans()
        answers = roots.clip(starts[0], ends[0]).clip(*self.axis.ends)
        reachable = (answers == roots) & (curves.direction * curves.fold * (first - second) > 0)
        marks = quantiles(answers, _MARKS)
        if (width := marks[-1] - marks[0]) < 0.2 * abs(marks[-1]):
            marks = np.append(marks, marks[0] + width * _EVEN[1:-1])
        marks = np.append(marks, self._response.readings.places[-1:])
        places = self.evidence.unskipped(np.unique(self.axis.snap(marks)))
        return _Belief(roots, answers, reachable, places, self._in_band(places))

    def _in_band(self, places: Floats) -> Bools:
        close = np.abs(self._response.means(places) - self._band.level) <= self._band.tolerance
        return close & self._crashes.hold(places) if self.evidence.too_far.any() else close

    def _seems_beyond(self, reachable: Bools) -> bool:
        if reachable.mean() > 1 - self.brief.confidence:
            return False
        grazes = self._in_band(np.append(self.axis.ends, self._closest(self.axis.low))).any(axis=0)
        return bool((reachable | grazes).mean() <= 1 - self.brief.confidence)

    def _second_look(self, answers: Floats) -> float | None:
        """Return what is to be tried before giving up: the closest try again, and any gap."""
        if self.evidence.too_far.any():
            return None
        if (crossing := self._unexplained_crossing()) is not None:
            return crossing
        closest = self._closest(answers[0])
        if np.sum(self.evidence.places == closest) < 2 and len(self.evidence) < 10:
            return closest
        return policy.unsurveyed(self.brief, self.evidence, self.axis.ends)

    def _unexplained_crossing(self) -> float | None:
        """Return a repeat of a try that got past the target, or if that stands, a try beside it."""
        places, counts, means = self._response.readings.by_place()
        sides = np.sign(means - self._band.level)
        past = np.flatnonzero(sides != np.sign(sides.sum() + 0.5))
        if not (len(past) and self._response.graded):
            return None
        if counts[past].min() < 2:
            return float(places[past[counts[past].argmin()]])
        below = np.flatnonzero(np.diff(sides))[0]
        return float(places[below : below + 2].mean())

    def _closest(self, otherwise: float) -> float:
        """Return the measured place where the response is, on average, nearest to the target."""
        places, counts, means = self._response.readings.by_place()
        if not len(places):
            return otherwise
        some = slice(None, None, 1 + len(places) // 64)
        places, counts, means = places[some], counts[some], means[some]
        # The curve counts as one more reading, as far from the target it may fit them badly.
        fitted = np.median(self._response.means(places), axis=1)
        misses = np.abs((fitted + counts * means) / (1 + counts) - self._band.level)
        return float(places[misses.argmin()])

    def _turns(self) -> bool:
        """Whether the response is surely nearer the target inside the range than at its ends."""
        places = np.append(self.axis.ends, self._closest(self.axis.low))
        *ends, closest = np.abs(self._response.means(places) - self._band.level)
        inside = closest + self._band.tolerance < np.min(ends, axis=0)
        return bool(inside.mean() >= self.brief.confidence and not self.evidence.too_far.any())

    def _check_rate(self) -> None:
        guess, top, level = self.brief.guess, 1 - self.brief.lapse, self._band.level
        if not guess < level < top:
            raise InputError(
                f"for pass/fail outcomes, target must be a rate above {guess:g} and below "
                f"{top:g}; got {level:g}"
            )
