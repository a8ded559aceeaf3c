"""Environments: what each option pays, and how that changes from step to step."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from dialin.automata.checking import distributions, number_table, probability_table
from dialin.automata.seeds import streams_of
from dialin.automata.world import World, respond
from dialin.compiled import bind
from dialin.errors import refusal
from dialin.ground.arrays import Floats, Ints
from dialin.ground.seeds import resolve_seed
from dialin.validate import between, whole

MAX_REGIMES = 2_000


class Environment:
    """Moves through situations, in each of which each option draws from its own payouts.

    `payouts` and `chances` are (situations, options, outcomes). The first situation is number 0.
    `switches` holds the chance of going from each to each; without it, they come in turn.
    """

    def __init__(self, payouts: Floats, chances: Floats, switches: Floats | None = None) -> None:
        whole("the number of situations", len(payouts), 1)
        self.options = whole("the number of options", payouts.shape[1], 2)
        self.payouts, self.chances = payouts, chances
        self.switches = np.empty((0, 0)) if switches is None else switches
        self.means: Floats = (payouts * chances).sum(axis=2)

    def start(self, seed: int | None = None) -> "Episode":
        return Episode(self.world([resolve_seed(seed)]))

    def world(self, seeds: Sequence[int]) -> World:
        """Return the compiled form, with one run for each seed."""
        rows, outcomes = len(seeds), self.payouts.shape[2]
        regrets = self.means.max(axis=1, keepdims=True) - self.means
        return World(
            payouts=self.payouts.reshape(-1, outcomes).copy(),
            chances=self.chances.reshape(-1, outcomes).copy(),
            # Means that differ only by rounding are equally good.
            regrets=np.where(regrets > 1e-12 * np.abs(self.means).max(), regrets, 0.0),
            switches=self.switches.copy(),
            situation=np.zeros(rows, np.int64),
            totals=np.zeros((rows, 3)),
            streams=streams_of(seeds, "environment"),
        )


class Episode:
    """One run through an environment, a step at a time."""

    def __init__(self, world: World, row: int = 0) -> None:
        self._world, self._row = world, row
        self._options = {number: number for number in range(world.regrets.shape[1])}

    @property
    def situation(self) -> int:
        """The phase of a periodic environment, or the regime of a switching one."""
        return int(self._world.situation[self._row])

    def step(self, option: int) -> float:
        """Return the reward for an option's number."""
        try:
            number = self._options[option]
        except (KeyError, TypeError):
            raise refusal("option", option, f"from 0 to {len(self._options) - 1}") from None
        return self._respond(self._world, self._row, number)

    @cached_property
    def _respond(self) -> Callable[[World, int, int], float]:
        return bind(respond, self._world, 0, 0)


class Periodic(Environment):
    """Option j at step t pays 0 with probability `penalties[t mod period][j]`, and else 1.

    This is the environment of Narendra and Viswanathan (1972). With one row, it is stationary.
    """

    def __init__(self, penalties: ArrayLike) -> None:
        self.penalties = probability_table("penalties", penalties)
        self.period = len(self.penalties)
        super().__init__(*_zero_or_one(self.penalties))

    @property
    def least_penalty(self) -> float:
        """M_min: the mean penalty of the best option at each phase."""
        return float(self.penalties.min(axis=1).mean())

    @property
    def greatest_penalty(self) -> float:
        """M_max: the mean penalty of the worst option at each phase."""
        return float(self.penalties.max(axis=1).mean())

    def penalties_at(self, steps: Ints) -> Floats:
        return self.penalties[steps % self.period]

    def expected_penalty(self, probabilities: ArrayLike) -> float:
        """Return M, eq. (1), for play that repeats the rows of `probabilities` from step 0."""
        rows = len(number_table("probabilities", probabilities))
        play = distributions("probabilities", probabilities, (rows, self.options))
        return float(self.expected_penalties(play[None])[0])

    def expected_penalties(self, plays: Floats) -> Floats:
        """Return M for each of many plays, given as (plays, rows, options)."""
        # A row meets, equally often, every phase that it matches modulo the common divisor.
        shape = (-1, math.gcd(plays.shape[1], self.period), self.options)
        played = plays.reshape(len(plays), *shape).mean(axis=1)
        met = played * self.penalties.reshape(shape).mean(axis=0)
        return np.asarray(met.sum(axis=2).mean(axis=1))

    def is_expedient(self, penalty: float) -> bool:
        """Say whether an expected penalty M beats choosing uniformly at random."""
        return between("penalty", penalty, 0, 1) < float(self.penalties.mean()) - 1e-12


class Switching(Environment):
    """As `Periodic`, but the row in force follows a Markov chain, as in Tsetlin (1961).

    `switch` is the chance at each step of moving to another row, or a matrix from row to row.
    """

    def __init__(self, penalties: ArrayLike, switch: ArrayLike) -> None:
        self.penalties = probability_table("penalties", penalties)
        rows = whole("the number of rows of penalties", len(self.penalties), 2, MAX_REGIMES)
        if np.isscalar(switch):
            leave = between("switch", switch, 0, 1)
            switch = np.where(np.eye(rows), 1 - leave, leave / (rows - 1))
        switches = distributions("switch", switch, (rows, rows))
        super().__init__(*_zero_or_one(self.penalties), switches)


class ManyValued(Environment):
    """Option j pays `payouts[j][k]` with probability `chances[j][k]`, at every step."""

    def __init__(self, payouts: ArrayLike, chances: ArrayLike) -> None:
        table = number_table("payouts", payouts)
        if not np.isfinite(table).all():
            raise refusal("payouts", payouts, "finite numbers")
        super().__init__(table[None], distributions("chances", chances, table.shape)[None])


def _zero_or_one(penalties: Floats) -> tuple[Floats, Floats]:
    chances = np.stack([penalties, 1 - penalties], axis=2)
    return np.broadcast_to([0.0, 1.0], chances.shape), chances


def problem_1() -> Periodic:
    """Return Problem 1 of the 1972 paper: the better option alternates."""
    return Periodic([[0.125, 0.875], [0.875, 0.125]])


def problem_2() -> Periodic:
    """Return Problem 2 of the 1972 paper: the first option for three steps, the second for four."""
    return Periodic(3 * [[0.25, 0.75]] + 4 * [[0.75, 0.25]])


def witten_example() -> ManyValued:
    """Return Witten's example: the first option pays more, but beats its own mean less often."""
    return ManyValued([[7 / 15, 1], [0, 2 / 3]], [[3 / 4, 1 / 4], [1 / 4, 3 / 4]])
