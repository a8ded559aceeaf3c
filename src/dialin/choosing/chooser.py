"""Pick the best option for this moment and this segment, in a world that cycles and changes."""

from bisect import bisect
from collections.abc import Iterable
from datetime import datetime
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from dialin.choosing import policy
from dialin.choosing.batches import Batch, Columns, accept, follow_log, play_table
from dialin.choosing.contexts import Context, Key
from dialin.choosing.draws import Draws
from dialin.choosing.model import RewardModel
from dialin.choosing.options import Option, Options
from dialin.choosing.rewards import MAX_REWARD, Reward, Tally, read_columns, read_reward
from dialin.choosing.schedule import Schedule, make_schedule
from dialin.choosing.upgrade import from_version_1
from dialin.choosing.waiting import Held, batch_size
from dialin.contract import Learner, Plain, pack, unpack_into
from dialin.cycles import Cycle
from dialin.cycles.record import make_entries
from dialin.errors import refusal
from dialin.ground.arrays import Bools, Floats, Ints
from dialin.ground.clock import Clock, Length, Moment, Period, Window
from dialin.ground.seeds import resolve_seed
from dialin.validate import between, flag, whole

Chances = list[list[float]]
"""The probability of each place, and their running sum."""
_PLAIN = frozenset((float, int, bool))
_STAKE_RATE = 0.2
_MOST_REMEMBERED, _SUMMARY_SEGMENTS = 4096, 100


class Chooser(Learner[Option]):
    """Learns which option pays best when and for whom, from the rewards of the options tried.

    `max_period` bounds the search for cycles, and `periods` names any that are known: both in
    steps or as timedeltas. With datetimes, days and weeks are always tried, on the wall clock of
    `timezone` if one is given. With `minimize`, rewards are costs. Each option on offer is chosen
    with a probability of at least `min_share`.
    """

    kind = "chooser"
    version, fit_version = 2, 7
    timed = True
    changes: ClassVar[tuple[str, ...]] = ("add", "retire")
    clock: Clock

    def __init__(
        self,
        options: Iterable[Option],
        *,
        max_period: Period | None = None,
        periods: Iterable[Period] = (),
        timezone: str | None = None,
        minimize: bool = False,
        min_share: float = 0.0,
        seed: int | None = None,
    ) -> None:
        self._options = Options(options)
        self._first_options = list(self._options.names)
        self.clock = Clock(max_period, periods, timezone)
        self.minimize = flag("minimize", minimize)
        self.min_share = between("min_share", min_share, 0, 1 / len(self._first_options))
        self.seed = resolve_seed(seed)
        self.last_probability: float | None = None
        self.told = 0
        """How many times a reward, or a count of rewards, was told."""
        self._sign = -1.0 if self.minimize else 1.0
        self._model = RewardModel(self.clock, len(self._first_options))
        self._contexts = self._model.segments.contexts
        self._draws = Draws(self.seed)
        self._waiting = self._model.waiting
        self._asked_for: Key = ()
        self._stake = 1.0  # How many rewards have lately ridden on one ask.
        self._remembered: dict[tuple[float, Key], Chances] = {}
        # In dense traffic most calls are like the last, and take these short cuts.
        self._asking: tuple[Window, Chances] | None = None
        self._telling: tuple[Window, float, float, Held] | None = None

    @property
    def options(self) -> list[Option]:
        """The options that are not retired."""
        return self._options.current()

    @property
    def tries(self) -> dict[Option, int]:
        """How many rewards of each option it has learnt from."""
        return {
            name: round(self._model.counts[self._options.places[name]]) for name in self.options
        }

    @property
    def segments(self) -> list[dict[str, str]]:
        """The contexts that were told, the busiest first."""
        return [dict(key) for key in self._model.segments.busiest()]

    @property
    def resolution(self) -> Length:
        """The usual gap between times. Dense datetimes are pooled in slots of this length."""
        return self.clock.period(self._model.seasonal.spacing)

    @property
    def wild_rewards(self) -> int:
        """How many recent rewards lie alone far past all others, and count as less extreme."""
        record = self._model.seasonal.record
        return int(record.wild(record.entries).sum())

    def ask(
        self,
        at: Moment | None = None,
        available: Iterable[Option] | None = None,
        context: Context | None = None,
    ) -> Option:
        """Choose an option for time `at` and `context`, from those that are `available`."""
        plain = available is None and context is None
        if plain and self._asking and type(at) is datetime:
            (zone, start, end), (chances, bounds) = self._asking
            if at.tzinfo == zone and start <= at < end:
                self.clock.untold += 1
                place = bisect(bounds, (self._draws.ready or self._draws.refill()).pop())
                self.last_probability = chances[place]
                return self._options.names[place]
        seasonal = self._model.seasonal
        time, slot = seasonal.slot_of(self.clock.read(at)), seasonal.slot
        offered = None if available is None else self._options.offered(available)
        self._asked_for = () if context is None else self._contexts.look_up(context)
        odds = self._chances(time, self._asked_for, offered)
        self.clock.asked(time, at)
        window = slot and plain and self.clock.window(at, time, slot)
        self._asking = (window, odds) if window else None
        return self._options.names[self._draw(odds)]

    def tell(
        self,
        option: Option,
        reward: Reward,
        at: Moment | None = None,
        context: Context | None = None,
    ) -> None:
        """Learn from a number, from `(k, n)`, or from `{"mean": m, "count": n}`.

        `at` and `context` are those of the choice, however late the reward is. Without either,
        both are those of the last `ask`.
        """
        number: Any = reward
        single = type(reward) in _PLAIN
        if single and context is None and self._telling and type(at) is datetime:
            (zone, start, end), low, high, held = self._telling
            value, waiting = self._sign * number, self._waiting
            if at.tzinfo == zone and start <= at < end and low <= value <= high and waiting.room:
                try:
                    held[self._options.places[option]].append(value)
                except (KeyError, TypeError):
                    pass
                else:
                    waiting.room -= 1
                    self.told += 1
                    if self.clock.untold:
                        self.clock.untold -= 1
                    return
        place, seasonal = self._options.place(option), self._model.seasonal
        time, slot = seasonal.slot_of(self.clock.read_outcome(at)), seasonal.slot
        if context is None:
            key = self._asked_for if at is None else ()
        else:
            key = self._contexts.read(context)
        if not (single and -MAX_REWARD <= number <= MAX_REWARD):
            tally, asks = read_reward(reward), self.clock.untold
            self.clock.told(time, at)
            if tally.size:
                self._learn(time, place, key, tally, asks)
            return
        self.clock.told(time, at)
        self.told += 1
        staked, self._stake = self._stake > 1, 1.0
        if self._model.learn_single(time, place, key, self._sign * number) or staked:
            self._forget()
        if slot and not key and slot == seasonal.slot:
            self._expect_more(at, time)

    def probabilities(
        self,
        at: Moment | None = None,
        available: Iterable[Option] | None = None,
        context: Context | None = None,
    ) -> dict[Option, float]:
        """Return the probability that `ask` would choose each option. Nothing changes."""
        offered = None if available is None else self._options.offered(available)
        chances = self._chances(self.clock.read(at), self._contexts.look_up(context), offered)[0]
        return {option: chances[self._options.places[option]] for option in self.options}

    def probability_table(
        self, at: ArrayLike, contexts: Iterable[Context | None] = (None,)
    ) -> Floats:
        """Return `probabilities` by context, time and option, for deciding elsewhere."""
        times, keys = (
            self.clock.read_many(at)[0].tolist(),
            list(map(self._contexts.look_up, contexts)),
        )
        table = [[self._chances(time, key, None)[0] for time in times] for key in keys]
        active = self._options.active
        return np.reshape(table, (len(keys), len(times), len(active)))[..., active]

    def tell_many(
        self,
        options: Iterable[Option],
        rewards: ArrayLike,
        at: ArrayLike | None = None,
        context: Columns | None = None,
        counts: ArrayLike | None = None,
    ) -> None:
        """Learn from columns of a log, as lists, arrays or a data frame's series.

        `context` has a column for each field. With `counts`, each reward is a mean of so many.
        """
        places, log = self._read_log(options, rewards, at, context, counts)
        (means, sizes, binary), times, keys, kinds = log
        entries = make_entries(times, places, self._sign * means, sizes)
        if binary:
            entries["squares"], entries["freedom"] = sizes * means * (1 - means), sizes - 1
        segments = np.array([self._model.segments.place(key) for key in keys], np.int64)[kinds]
        rows = slice(None) if sizes.all() else sizes > 0
        self._model.learn_many(entries[rows], segments[rows], [0.0, self._sign] * binary)
        self.told += int(np.count_nonzero(sizes))
        self._forget()

    def follow(
        self,
        options: Iterable[Option],
        rewards: ArrayLike,
        at: ArrayLike | None = None,
        context: Columns | None = None,
        counts: ArrayLike | None = None,
    ) -> Floats:
        """Learn row by row, and return the `probabilities` from before each row.

        Neighbouring totals with the same time ran side by side, and so do not see one another.
        """
        places, log = self._read_log(options, rewards, at, context, counts)
        rows = follow_log(
            log, places, lambda time, key: self._chances(time, key, None)[0], self._learn
        )
        active = self._options.active
        return np.reshape(rows, (len(places), len(active)))[:, active]

    def play(
        self,
        rewards: ArrayLike,
        at: ArrayLike | None = None,
        context: Columns | None = None,
        counts: ArrayLike | None = None,
    ) -> Ints:
        """Ask and tell down a table of rewards by time and option, seeing only what is picked.

        NaN marks an option as unavailable. Return the column picked in each row, or -1 for none.
        """
        active = self._options.active
        tallies = read_columns(rewards, counts, (int(active.sum()),))
        table = accept(tallies, at, context, self.clock, self._contexts)
        return play_table(table, active, lambda *now: self._draw(self._chances(*now)), self._learn)

    def add(self, option: Option) -> None:
        """Offer a new option from now on, or bring back a retired one."""
        if self.min_share * (len(self.options) + 1) > 1 + 1e-9:
            raise refusal("the number of options", len(self.options) + 1, "at most 1 / min_share")
        if self._options.add(option):
            self._model.add_option()
        self._forget()

    def retire(self, option: Option) -> None:
        """Stop choosing an option. Its late rewards are still accepted."""
        self._options.retire(option)
        self._forget()

    def cycles(self) -> list[Cycle]:
        """Return the cycles found, most likely first."""
        return self._model.seasonal.cycles()

    def schedule(self, context: Context | None = None) -> Schedule:
        """Return the best option at each phase of the main cycle's next turn."""
        return make_schedule(
            self._model, self._options, self._contexts.look_up(context), self._sign
        )

    def summary(self) -> Plain:
        def plain(moment: float | datetime) -> float | str:
            return moment.isoformat() if isinstance(moment, datetime) else moment

        stretches = [
            vars(stretch) | {"start": plain(stretch.start), "end": plain(stretch.end)}
            for stretch in (self.schedule().stretches if self.told else [])
        ]
        return {
            "options": self.options,
            "rewards": self.told,
            "wild_rewards": self.wild_rewards,
            "cycles": [cycle.summary() for cycle in self.cycles()],
            "schedule": stretches,
            "segments": self.segments[:_SUMMARY_SEGMENTS],
        }

    def settings(self) -> Plain:
        rest = {"minimize": self.minimize, "min_share": self.min_share, "seed": self.seed}
        return {"options": list(self._first_options), **self.clock.settings(), **rest}

    def _dump(self) -> Plain:
        return {
            "added": self._options.names[len(self._first_options) :],
            "active": pack(self._options.active),
            "told": self.told,
            "drawn": self._draws.drawn,
            "asked_for": dict(self._asked_for),
            "stake": self._stake,
            "clock": self.clock.dump(),
            "model": self._model.dump(),
        }

    def _load(self, learnt: Plain) -> None:
        for option in learnt["added"]:
            if self._options.add(option):
                self._model.add_option()
        unpack_into(self._options.active, learnt["active"])
        whole("the number of options in use", len(self.options), 1)
        self.told = whole("told", learnt["told"])
        self._draws = Draws(self.seed, whole("drawn", learnt["drawn"]))
        self.clock.load(learnt["clock"])
        self._model.load(learnt["model"])
        self._asked_for = self._contexts.read(learnt.get("asked_for"))
        self._stake = between("stake", learnt.get("stake", 1.0), 1)

    def _dump_fit(self) -> Plain:
        return self._model.dump_fit()

    def _load_fit(self, fit: Plain) -> None:
        self._model.load_fit(fit)

    def _refit(self) -> None:
        self._model.refit()

    @classmethod
    def _upgrade(cls, state: Plain) -> Plain:
        return from_version_1(state)

    def _chances(self, time: float, key: Key, offered: Bools | None) -> Chances:
        """Until more is learnt, the chances of a slot are remembered."""
        model, seasonal, lag = self._model, self._model.seasonal, 0.0
        time = seasonal.slot_of(time)
        if offered is None and (known := self._remembered.get((time, key))):
            return known
        if seasonal.slot:
            lag = batch_size(sum(model.counts.tolist())) / 2
        result = np.empty((2, len(model.counts)))
        policy.bound_weigh()(
            seasonal.believe(time),
            model.effects(key, time),
            model.counts,
            self._options.active if offered is None else offered,
            policy.POLICY if self._stake == 1 else policy.POLICY._replace(stake=self._stake),
            self.min_share,
            seasonal.awaited(time) + lag,
            result,
        )
        chances: Chances = result.tolist()
        if offered is None and len(self._remembered) < _MOST_REMEMBERED:
            self._remembered[time, key] = chances
        return chances

    def _draw(self, chances: Chances) -> int:
        place = bisect(chances[1], (self._draws.ready or self._draws.refill()).pop())
        self.last_probability = chances[0][place]
        return place

    def _expect_more(self, at: Moment | None, slot: float) -> None:
        """Open the short cut for more rewards in the slot of `at`."""
        seasonal, held = self._model.seasonal, self._waiting.cells.get((slot, 0))
        if held and (window := self.clock.window(at, slot, seasonal.slot)):
            extremes = seasonal.record.extremes
            self._telling = window, extremes.low, extremes.high, held

    def _forget(self) -> None:
        self._remembered.clear()
        self._asking = self._telling = None

    def _learn(self, time: float, place: int, key: Key, tally: Tally, asks: int = 1) -> None:
        """Learn from what so many `asks` led to. With none, the traffic was split."""
        self.told += 1
        time, mean = self._model.seasonal.slot_of(time), self._sign * tally.mean
        if tally.size > 1:
            self._stake += _STAKE_RATE * ((max(tally.size / asks, 1) if asks else 1) - self._stake)
            extremes = [0.0, self._sign] if tally.binary else [mean]
            self._model.learn(time, place, key, tally._replace(mean=mean), extremes)
        elif not self._model.learn_single(time, place, key, mean):
            return
        self._forget()

    def _read_log(
        self, options: Iterable[Option], rewards: Any, at: Any, context: Any, counts: Any
    ) -> tuple[Ints, Batch]:
        places, tallies = self._options.place_all(options), read_columns(rewards, counts, ())
        if len(tallies.means) != len(places):
            told = len(tallies.means)
            raise refusal("the number of rewards", told, f"that of options, {len(places)}")
        return places, accept(tallies, at, context, self.clock, self._contexts)
