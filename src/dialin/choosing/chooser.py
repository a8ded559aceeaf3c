"""Pick the best option for this point of a cycle that nobody has named."""

from collections.abc import Callable, Iterable
from datetime import datetime
from functools import cache
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from dialin.choosing import policy
from dialin.choosing.options import Option, Options
from dialin.choosing.schedule import Schedule, make_schedule
from dialin.compiled import bind
from dialin.contract import Learner, Plain, pack, unpack_into
from dialin.cycles import Cycle, CycleModel
from dialin.errors import refusal
from dialin.ground.arrays import Floats, Ints
from dialin.ground.clock import Clock, Moment, Period
from dialin.randomness import make_streams, resolve_seed
from dialin.validate import between, flag, whole

MAX_REWARD = 1e100


class Chooser(Learner[Option]):
    """Learns which option pays best when, from the rewards of the options that it tried.

    `max_period` bounds the search for cycles, and `periods` names any that are known: both in
    steps or as timedeltas. With datetimes, days and weeks are always tried, on the wall clock of
    `timezone` if one is given. With `minimize`, rewards are costs.
    """

    kind = "chooser"
    timed = True
    changes: ClassVar[tuple[str, ...]] = ("add", "retire")

    def __init__(
        self,
        options: Iterable[Option],
        *,
        max_period: Period | None = None,
        periods: Iterable[Period] = (),
        timezone: str | None = None,
        minimize: bool = False,
        seed: int | None = None,
    ) -> None:
        self._options = Options(options)
        self._first_options = list(self._options.names)
        self.clock = Clock(max_period, periods, timezone)
        self.minimize = flag("minimize", minimize)
        self.seed = resolve_seed(seed)
        self.last_probability: float | None = None
        """The probability with which the last `ask` chose what it did."""
        self._sign = -1.0 if self.minimize else 1.0
        self.told = 0
        count = len(self._first_options)
        self._model = CycleModel(self.clock, count)
        self._dice = policy.Dice(make_streams(self.seed, "chooser"), np.zeros(count))

    @property
    def options(self) -> list[Option]:
        """The options that are not retired."""
        return self._options.current()

    @property
    def wild_rewards(self) -> int:
        """How many recent rewards lie alone far past all others, and count as less extreme."""
        return self._model.wild()

    def ask(self, at: Moment | None = None, available: Iterable[Option] | None = None) -> Option:
        """Choose an option for time `at`, from those `available` for this decision."""
        time, options = self.clock.read(at), self._options
        offered = options.active if available is None else options.offered(available)
        place, self.last_probability = _bound_choose()(self._model.state, self._dice, time, offered)
        self.clock.asked(time, at)
        return options.names[place]  # type: ignore[no-any-return]

    def tell(self, option: Option, reward: float, at: Moment | None = None) -> None:
        """Learn from a reward. `at` is when the choice was made, however late the reward is."""
        place, time = self._options.place(option), self.clock.read_outcome(at)
        if type(reward) is not float or not -MAX_REWARD <= reward <= MAX_REWARD:
            reward = between("reward", reward, -MAX_REWARD, MAX_REWARD)
        self.clock.told(time, at)
        self.told += 1
        self._model.observe(time, place, self._sign * reward)

    def probabilities(
        self, at: Moment | None = None, available: Iterable[Option] | None = None
    ) -> dict[Option, float]:
        """Return the probability that `ask` would choose each option. Nothing changes."""
        time, options = self.clock.read(at), self._options
        offered = options.active if available is None else options.offered(available)
        _bound_weigh()(self._model.state, self._dice, time, offered)
        return dict(zip(self.options, self._dice.chances[options.active].tolist(), strict=True))

    def tell_many(
        self, options: Iterable[Option], rewards: ArrayLike, at: ArrayLike | None = None
    ) -> None:
        """Learn from columns of a log, as lists, arrays or a data frame's series."""
        times, places, values = self._accept_log(options, rewards, at)
        self._model.observe_many(times, places, values)

    def follow(
        self, options: Iterable[Option], rewards: ArrayLike, at: ArrayLike | None = None
    ) -> Floats:
        """Learn as `tell_many` does, and return the `probabilities` from before each row."""
        times, places, values = self._accept_log(options, rewards, at)
        active = self._options.active
        chances = np.empty((len(times), len(active)))

        def advance(state: Any, rest: slice) -> tuple[int, bool]:
            columns = places[rest], values[rest], chances[rest]
            return policy.follow(state, self._dice, times[rest], active, *columns)

        self._model.run(len(times), advance)
        return chances[:, active]

    def play(self, rewards: ArrayLike, at: ArrayLike | None = None) -> Ints:
        """Ask and tell down a table of rewards by time and option, seeing only what is picked.

        NaN marks an option as unavailable. Return the column picked in each row, or -1 for none.
        """
        columns = np.flatnonzero(self._options.active)
        table = self._read_rewards(rewards, (len(columns),))
        times, dated = self._read_times(at, len(table))
        playable = ~np.isnan(table).all(axis=1)
        values = np.full((int(playable.sum()), len(self._options.names)), np.nan)
        values[:, columns] = table if playable.all() else table[playable]
        times, offered, picks = times[playable], ~np.isnan(values), np.empty(len(values), np.int64)
        self.clock.passed(times, dated)
        self.told += len(times)

        def advance(state: Any, rest: slice) -> tuple[int, bool]:
            rows = times[rest], offered[rest], values[rest], picks[rest]
            return policy.play(state, self._dice, *rows)

        self._model.run(len(times), advance)
        picked = np.full(len(table), -1)
        picked[playable] = np.searchsorted(columns, picks)
        return picked

    def add(self, option: Option) -> None:
        """Offer a new option from now on, or bring back a retired one."""
        if self._options.add(option):
            self._model.add_series()
            self._dice = self._dice._replace(chances=np.zeros(len(self._options.names)))

    def retire(self, option: Option) -> None:
        """Stop choosing an option. Its late rewards are still accepted."""
        self._options.retire(option)

    def cycles(self) -> list[Cycle]:
        """Return the cycles found, most likely first."""
        return self._model.cycles()

    def schedule(self) -> Schedule:
        """Return the best option at each phase of the main cycle's next turn."""
        return make_schedule(self._model, self._options, self._sign)

    def summary(self) -> Plain:
        def plain(moment: float | datetime) -> float | str:
            return moment.isoformat() if isinstance(moment, datetime) else moment

        cycles = [cycle.summary() for cycle in self.cycles()]
        stretches = [
            vars(stretch) | {"start": plain(stretch.start), "end": plain(stretch.end)}
            for stretch in (self.schedule().stretches if self.told else [])
        ]
        counts = {"rewards": self.told, "wild_rewards": self.wild_rewards}
        return {"options": self.options, **counts, "cycles": cycles, "schedule": stretches}

    def settings(self) -> Plain:
        rest = {"minimize": self.minimize, "seed": self.seed}
        return {"options": list(self._first_options), **self.clock.settings(), **rest}

    def _dump(self) -> Plain:
        return {
            "added": self._options.names[len(self._first_options) :],
            "active": pack(self._options.active),
            "told": self.told,
            "streams": pack(self._dice.streams),
            "clock": self.clock.dump(),
            "model": self._model.dump(),
        }

    def _load(self, learnt: Plain) -> None:
        for option in learnt["added"]:
            self.add(option)
        unpack_into(self._options.active, learnt["active"])
        whole("the number of options in use", len(self.options), 1)
        self.told = whole("told", learnt["told"])
        unpack_into(self._dice.streams, learnt["streams"])
        self.clock.load(learnt["clock"])
        self._model.load(learnt["model"])

    def _accept_log(
        self, options: Iterable[Option], rewards: ArrayLike, at: ArrayLike | None
    ) -> tuple[Floats, Ints, Floats]:
        places, values = self._options.place_all(options), self._read_rewards(rewards, ())
        if len(values) != len(places):
            raise refusal("the number of rewards", len(values), f"that of options, {len(places)}")
        if np.isnan(values).any():
            raise refusal(f"rewards[{np.isnan(values).argmax()}]", np.nan, "a finite number")
        times, dated = self._read_times(at, len(values))
        self.clock.passed(times, dated)
        self.told += len(times)
        return times, places, values

    def _read_rewards(self, rewards: Any, row_shape: tuple[int, ...]) -> Floats:
        shape = f"a table with {row_shape[0]} columns" if row_shape else "a column"
        try:
            values = np.asarray(rewards)
        except ValueError:
            raise refusal("rewards", rewards, f"{shape} of numbers") from None
        if values.dtype.kind not in "biuf" or not values.ndim or values.shape[1:] != row_shape:
            raise refusal("rewards", rewards, f"{shape} of numbers")
        signed: Floats = np.multiply(values, self._sign, dtype=np.float64, order="C")
        if (vast := abs(signed) > MAX_REWARD).any():
            between("each reward", values[vast][0].item(), -MAX_REWARD, MAX_REWARD)
        return signed

    def _read_times(self, at: ArrayLike | None, count: int) -> tuple[Floats, bool]:
        if at is None:
            return self.clock.read(None) + np.arange(count, dtype=np.float64), False
        times, dated = self.clock.read_many(at)
        if len(times) != count:
            raise refusal("the number of times in at", len(times), f"that of rewards, {count}")
        return times, dated


def _bind(rule: Callable[..., Any]) -> Callable[..., Any]:
    example = Chooser([0], seed=0)
    return bind(rule, example._model.state, example._dice, 0.0, example._options.active)


_bound_choose = cache(lambda: _bind(policy.choose))
_bound_weigh = cache(lambda: _bind(policy.weigh))
