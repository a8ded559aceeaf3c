"""All that is believed about one outcome, and when each part of that is learnt anew."""

import math

import numpy as np

from dialin.contract import Plain
from dialin.cycles.short_term import BREAK, PERIODIC
from dialin.tracking.decomposition import Decomposition
from dialin.tracking.floors import first_floor, revised_floor, still_responds
from dialin.tracking.goals import Goal
from dialin.tracking.history import FULL, HEADS
from dialin.tracking.identification import (
    Estimate,
    Moments,
    assumed,
    identify,
    measure,
    scale_odds,
)
from dialin.tracking.moves import Moves
from dialin.tracking.plant import Plant, distance, possible_forms, read_plant
from dialin.tracking.reach import Reach
from dialin.tracking.regimes import PRIOR
from dialin.tracking.saturation import Account, Saturation
from dialin.tracking.timeline import Timeline
from dialin.tracking.upsets import Change, Watch
from dialin.validate import finite, whole

_FEWEST_OUTCOMES, _SURE, _USABLE_DOUBT = 8, 0.995, 0.75  # When the plant is first acted on.
_REFUTED = 1.0  # The doubt at which later probes have refuted it.
_REFIT_SHARE, _LONGEST_WAIT, _PROBES_A_FIT = 8, 256, 32
_POSSIBLE, _LIKELY = (
    0.3,
    0.9,
)  # Chances of an effect at which an estimate is used, before and after.
_FIRST_CYCLES = 32
_MOVED = 0.2  # A change of the plant by this share distorts the cycles.
_HALF_LIFE, _FADED_DOUBT = 4000, 0.3
_CHANGED_DOUBT = 0.2
_FAINT = 0.25  # An elasticity that may be a stronger one, averaged over flat ground.
_WEAK = 0.5  # One that needs clearer evidence under a limit.
_IDLING = 0.05, 0.9  # Shares of idle outcomes: more than outages, and less than a mere surplus.
_ON_TRIAL = 200  # Steps.


class Belief:
    """The plant and the disturbance, learnt in turn from a history."""

    def __init__(
        self,
        moves: Moves,
        timeline: Timeline,
        goal: Goal,
        delay: int | None,
        direction: int,
    ) -> None:
        self.forms = forms = possible_forms(moves.knob, goal.given.level, goal.resolution)
        self.delay, self.direction = delay, direction
        self.estimate = Estimate(Plant(forms[0], delay=delay or 0))
        self.parts = Decomposition(self.estimate.plant, moves.knob, timeline, goal)
        self.history, self.watch = self.parts.history, Watch(self.parts, moves, delay, direction)
        self.saturation = Saturation(self.parts, moves)
        self.reach = Reach(self.parts, moves)
        self.ready = False
        self.fits = 0
        self._cycles_plant = self.plant  # The one under which the cycles were learnt.
        self._earlier = Moments.none(len(forms), self.parts.terms)  # From rows gone, or assumed.
        self._stronger: Change | None = (
            None  # The plant before a fall of the gain that is on trial.
        )
        self._watched = -1
        self._outcomes = self._due = self._probes = 0

    @property
    def plant(self) -> Plant:
        return self.parts.plant

    @property
    def is_faint(self) -> bool:
        return self._is_weaker_than(_FAINT)

    def _is_weaker_than(self, elasticity: float) -> bool:
        return self.plant.form.name == "multiplicative" and abs(self.plant.gain) < elasticity

    def advance(self, step: int, setting: float) -> None:
        """Make `step` the latest. `setting` has been in use since the last."""
        history = self.history
        if (dropped := history.overflow(step)) and history.size:
            self._slide(dropped)
        history.extend(step, setting)

    def learn(self, row: int) -> None:
        """Take in the outcome that the history now holds at `row`."""
        parts, watch, size = self.parts, self.watch, self.history.size
        self._outcomes += 1
        if self._outcomes == 1 or row < 2:
            self._mark_start()
        if watch.stall and row > self._watched:
            parts.leave_out(np.array([row]), stuck=True)
        parts.update(size)
        self._probes += not math.isnan(self.history.table.item(HEADS, row))
        watch.note(row)
        if self.ready and row > self._watched:
            self._watch(row)
            self.reach.see(row)
        self._watched = max(self._watched, row)
        # Until the plant is known, cycles are learnt only if they may be what hides it.
        wanted = self.ready or (size > _FIRST_CYCLES and parts.spread() > parts.resolution / 2)
        if wanted and parts.disturbance.is_due(stop := watch.settled()):
            parts.update(size)
            parts.disturbance.learn(stop, size)
            parts.revise(size - 1)
        due = self._outcomes >= self._due or self._probes >= _PROBES_A_FIT
        # Under a limit a refit could blur the cycle by which a dead knob is told from a floor.
        if due and not (watch.suspicion or (watch.stall and parts.goal.limit)):
            self.fit()

    def fit(self, rounds: int = 1) -> None:
        parts, size = self.parts, self.history.size
        self._mark_start()
        if not self.ready and parts.goal.limit and self.fits.bit_count() == 1:
            parts.rescale()
        if parts.floor is not None or (parts.goal.limit and (not self.ready or self.is_faint)):
            self._judge_floor()
        # A floor selects the outcomes that count, so refits of the same probes would drift.
        news = self._probes or parts.floor is None or not self.ready
        form = self.plant.form
        for _ in range(rounds):
            parts.update(size)
            parts.disturbance.fit(size)
            views = self._measure(size) if news else []
            if estimates := [self._identify(self._earlier + view) for view in views if view.count]:
                self._adopt(max(estimates, key=lambda estimate: estimate.effect))
        if not self.ready and self.plant.gain and parts.misleads():
            # A few coins may match a disturbance by chance, and that plant would confirm itself.
            self._adopt(Estimate(Plant(self.plant.form, delay=self.delay or 0)))
        estimate, age = self.estimate, len(parts.measured())
        contrary = estimate.plant.gain * self.direction < 0
        fewest = _FEWEST_OUTCOMES * (3 if contrary else 1) + estimate.plant.delay
        # A weak response may be the first step of a slow one, and a limit allows few later probes.
        weak = bool(parts.goal.limit) and self._is_weaker_than(_WEAK)
        # Evidence for another form is converted, and a few outcomes near zero can dominate that.
        clear = estimate.plant.form == form and _is_clear(estimate, surprising=contrary or weak)
        if not self.ready and age >= fewest and clear:
            self.ready = True
            self.watch.restart(size - 1)
            self.watch.surplus.tight = self.history.now
            probes = self.history.settings[max(size - _FEWEST_OUTCOMES, 0) : size]
            self.reach.admit(min(probes.max(), 2 * probes.min()))  # A cap may lie between them.
            if size > _FIRST_CYCLES and parts.floor is None:
                self._saturate(self.saturation.find(self.plant))
        elif self.ready and estimate.doubt > _REFUTED and estimate.effect < _LIKELY:
            self._reopen()
        if self.ready and not parts.idles:
            self._judge_idling()
        calm = self.watch.settled() == size
        if self.ready and calm and distance(self.plant, self._cycles_plant) > _MOVED:
            self._relearn()
        wait = min(age // _REFIT_SHARE, _LONGEST_WAIT) if self.ready else age // 10
        self._due = self._outcomes + 1 + wait
        self._probes, self.fits = 0, self.fits + 1

    def finding(self) -> Plain | None:
        """Return the plant as known. It is evidence too: its probes may have left the history."""
        return self.plant.dump() if self.ready else None

    def recover(self, finding: Plain | None) -> None:
        """Learn from a history and a `finding` alone."""
        self._outcomes, self._watched = len(self.history.measured()), self.history.size - 1
        if finding:
            self._assume(read_plant(self.forms, finding), _CHANGED_DOUBT, 0)
            self.ready = True
            self.reach.admit(self.history.settings[: self.history.size].max(initial=0.0))
            self.parts.rescale()
        if self._outcomes:
            self.fit(rounds=1 if finding else 4)
            self._relearn()
            self.fit(rounds=3)
        for row in self.history.measured().tolist():
            self.watch.note(row)
        self.watch.restart(max(self._watched, 0))

    def restart(self, *, floor: bool = True) -> None:
        """Forget the probes so far: the knob did nothing. A `floor` may account for that."""
        if floor and self.parts.floor is not None:
            return
        self.parts.floor = None
        self.parts.update(row := self.history.size - 1)
        self.parts.since, self._due = row, 0
        self.parts.mark_break(row)

    def _reopen(self) -> None:
        """Go back to the first probes."""
        parts, self._stronger = self.parts, None
        self.ready, self._earlier = False, Moments.none(len(self.forms), parts.terms)
        self.restart(floor=False)
        self.watch.restart(parts.since)
        parts.ends, parts.idles = list(parts.range), False
        parts.use(Plant(self.plant.form, delay=self.delay or 0), parts.since)

    def _watch(self, row: int) -> None:
        """Ask what a new outcome says of the plant. An end may pass for any upset, so try that."""
        parts, watch, saturation = self.parts, self.watch, self.saturation
        if saturation.gives_way(row):
            self._change(Change(self.plant, row, self.estimate.doubt))
            return
        plant, floor, stall = self.plant, parts.floor, watch.stall
        change = watch.see(row)
        if self._stronger and self._is_dead(self._stronger, change):
            self._restore(self._stronger)
            return
        self._note_fall(row, change)
        if change:
            self._change(change)
        elif parts.floor != floor:
            self._relearn()
        if change or parts.floor != floor or (stall and not watch.stall):
            self._saturate(saturation.find(plant))
        elif not watch.stall:
            self._saturate(saturation.review(row, watch.rivals))

    def _note_fall(self, row: int, change: Change | None) -> None:
        """Keep the plant from before a fall of the gain for a while: the knob may be dead."""
        ratio = abs(change.plant.gain / self.plant.gain) if change else 1.0
        if ratio > 1 or (self._stronger and row > self._stronger.row + _ON_TRIAL):
            self._stronger = None
        elif change and ratio < 0.5 and not self._stronger:
            self._stronger = Change(self.plant, change.row, self.estimate.doubt)

    def _is_dead(self, stronger: Change, change: Change | None) -> bool:
        """Whether a knob that seemed to have weakened now seems to do nothing at all."""
        stall, gain = self.watch.stall, change.plant.gain if change else self.plant.gain
        return abs(gain / stronger.plant.gain) < PRIOR.least_gain or bool(
            stall and not stall.frozen
        )

    def _restore(self, stronger: Change) -> None:
        """Go back to a plant, and take all that came since for a stall."""
        parts, self._stronger = self.parts, None
        parts.since, parts.trace[BREAK, stronger.row :] = stronger.row, 0.0
        self._assume(stronger.plant, stronger.doubt, stronger.row)
        parts.leave_out(np.arange(stronger.row, self.history.size), stuck=True)
        self._relearn()
        self.watch.expect_stall(self.history.size - 1)

    def _mark_start(self) -> None:
        if len(measured := self.history.measured()) and not self.parts.trace[BREAK, measured[0]]:
            self.parts.mark_break(measured.item(0))

    def _measure(self, stop: int) -> list[Moments]:
        return measure(self.parts, self.forms, self.delay or 0, stop, settled=self.ready)

    def _identify(self, moments: Moments) -> Estimate:
        parts, forms, rows = self.parts, self.forms, self.history.measured()
        outcomes = self.history.outcomes[rows[parts.left_out[rows] == 0]]
        odds = scale_odds(forms, outcomes, parts.goal.resolution)
        if self._rests_on_zero():
            odds -= 100 * np.array([form.outcome.log for form in forms])
        # Nothing rests on the form until the plant is acted on.
        present = self.plant.form if self.ready else forms[odds.argmax()]
        return identify(moments, forms, odds, present, self.delay, self.direction)

    def _adopt(self, estimate: Estimate) -> None:
        self.estimate, parts, before = estimate, self.parts, self.plant
        reversed_ = self.ready and estimate.plant.gain * before.gain < 0
        if estimate.effect < (_LIKELY if self.ready else _POSSIBLE) or (
            reversed_ and not _is_clear(estimate, surprising=True)
        ):
            parts.refine(before if self.ready else before._replace(gain=0.0))
        elif estimate.plant.form == before.form or estimate.effect > (
            _SURE if self.ready else _LIKELY
        ):
            parts.refine(estimate.plant)
        if self.plant.form != before.form:
            self._reform()

    def _reform(self) -> None:
        """Learn the disturbance anew, on the scales of another form."""
        parts, self._stronger = self.parts, None
        self.watch.restart(self.history.size - 1)
        parts.left_out[: parts.since] = math.nan
        parts.trace[PERIODIC] = 0.0
        parts.rescale()
        self._relearn()

    def _judge_floor(self) -> None:
        parts, guess = self.parts, self.estimate.plant
        if parts.floor is None:
            safe = -parts.goal.side * (self.direction or int(np.sign(guess.gain)))
            floor = first_floor(parts, guess, safe)
        else:
            floor = revised_floor(parts)
        if not self.ready and floor is not None and still_responds(parts, floor):
            floor = None
        if floor != parts.floor:
            self._probes += parts.floor is None  # Those so far now say something else.
            parts.floor = floor
            parts.revise(0)
        if not self.ready and self._rests_on_zero() and self.plant.form.outcome.log:
            parts.use(Plant(next(form for form in self.forms if not form.outcome.log)))
            self._reform()

    def _judge_idling(self) -> None:
        parts = self.parts
        if _IDLING[0] < parts.is_idle(self.history.measured()).mean() < _IDLING[1]:
            parts.idles = True
            parts.revise(0)
            self._relearn()

    def _rests_on_zero(self) -> bool:
        """Whether the outcome has a floor of nothing, as a backlog has. That is no ratio."""
        outcomes = self.history.outcomes[self.history.measured()]
        return self.parts.floor is not None and bool(3 * np.sum(outcomes == 0) > len(outcomes))

    def _relearn(self) -> None:
        self.parts.update(size := self.history.size)
        self.parts.disturbance.relearn(size)
        self.parts.disturbance.fit(size)
        self._cycles_plant = self.plant

    def _assume(self, plant: Plant, doubt: float, row: int) -> None:
        """Take a plant as found from `row` on, with doubt enough to probe."""
        point = (
            float(self.history.settings[row : self.history.size].mean()),
            self.parts.goal.given.level,
        )
        lag, terms = self.delay or 0, self.parts.terms
        self._earlier = assumed(plant, _CHANGED_DOUBT, self.forms, lag, terms, point)
        self.estimate = Estimate(plant, doubt, doubt * abs(plant.gain), 1.0, probed=False)
        self.parts.use(plant, row)
        self._cycles_plant = plant

    def _change(self, change: Change) -> None:
        """Start afresh from a plant that has changed."""
        parts, row, size = self.parts, change.row, self.history.size
        self._assume(change.plant, min(change.doubt, _FADED_DOUBT), row)
        parts.since, self._due = row, self._outcomes + _FEWEST_OUTCOMES
        parts.leave_out(np.arange(row, size), stuck=False)
        parts.mark_break(row)
        parts.mark_break(size - 1)
        self.watch.restart(row)

    def _saturate(self, account: Account | None) -> None:
        """Explain the recent history anew, changes of the gain included."""
        if not account:
            return
        parts, self._stronger = self.parts, None
        parts.ends, parts.since = account.ends, min(parts.since, account.row)
        parts.floor = None if account.futile else parts.floor  # The end may have passed for one.
        parts.trace[BREAK, parts.since + 1 :] = 0.0
        parts.mark_break(parts.since)
        self._assume(account.plant, _CHANGED_DOUBT, account.row)
        self.watch.restart(self.history.size - 1)
        self._relearn()
        self._due = 0

    def _slide(self, dropped: int) -> None:
        size = self.history.size
        self.parts.update(size)
        self._earlier = sum(self._measure(min(dropped, size))[:1], self._earlier)
        if self.estimate.doubt < _FADED_DOUBT and self._earlier.count:
            self._earlier *= 0.5 ** (min(dropped, FULL) / _HALF_LIFE)
        self.parts.slide(dropped)
        self.watch.slide(dropped)
        self._watched, stronger = max(self._watched - dropped, -1), self._stronger
        self._stronger = stronger and stronger._replace(row=max(stronger.row - dropped, 0))

    def dump(self) -> Plain:
        plants = (self.plant, self._cycles_plant, self.estimate.plant)
        return {
            "plants": [plant.dump() for plant in plants],
            "estimate": [min(value, 1e300) for value in self.estimate[1:4]],
            "probed": self.estimate.probed,
            "parts": self.parts.dump(),
            "watch": self.watch.dump(),
            "reach": self.reach.dump(),
            "saturation": self.saturation.dump(),
            "stronger": self._stronger and [self._stronger.plant.dump(), *self._stronger[1:]],
            "earlier": self._earlier.dump(),
            "ready": self.ready,
            "counts": [self._outcomes, self._due, self._probes, self.fits, self._watched],
        }

    def load(self, state: Plain) -> None:
        plant, self._cycles_plant, estimated = (read_plant(self.forms, p) for p in state["plants"])
        doubt, error, effect = map(float, state["estimate"])
        self.estimate = Estimate(estimated, doubt, error, effect, bool(state["probed"]))
        self.parts.use(plant)
        self.parts.load(state["parts"])
        self.watch.load(state["watch"])
        self.reach.load(state["reach"])
        self.saturation.load(state["saturation"])
        if state["stronger"]:
            saved, row, doubt = state["stronger"]
            row = whole("a row", row, 0, self.history.size - 1)
            self._stronger = Change(read_plant(self.forms, saved), row, finite("doubt", doubt))
        self._earlier.load(state["earlier"])
        self.ready = bool(state["ready"])
        self._outcomes, self._due, self._probes, self.fits, self._watched = map(
            int, state["counts"]
        )


def _is_clear(estimate: Estimate, *, surprising: bool) -> bool:
    return estimate.effect > _SURE and estimate.doubt < _USABLE_DOUBT / (4 if surprising else 1)
