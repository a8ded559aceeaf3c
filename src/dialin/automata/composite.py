"""The composite of Varshavskii, Meleshina and Tsetlin (1965), as the 1972 paper describes it."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dialin.automata import rules
from dialin.automata.automaton import Automaton, setting
from dialin.automata.duty import choose_on_duty, learn_on_duty, on_duty, take_mean
from dialin.automata.members import System, member, period_count, start_phases
from dialin.compiled import inline_rule
from dialin.ground.arrays import Floats, Ints
from dialin.randomness import Streams


class Groups(NamedTuple):
    upper: Any  # one automaton a row and seat, which votes 0 or 1
    lower: Any  # one a row and seat
    votes: Ints  # (rows, seats)
    order: Ints  # (rows, seats): the connected seats, in the order in which they act
    cycle: Ints  # (rows, 2): its START and END steps
    takings: Floats  # (rows, 2): the sum and count of this cycle's rewards

    def in_range(self) -> bool:
        return bool(self.votes.max() <= 1 and self.order.max() < self.order.shape[1])


START, END = range(2)


@inline_rule
def _vote(state: Groups, row: int, step: int, streams: Streams, stream: int) -> None:
    """Reward every voter with the last cycle's mean, and connect the seats that now say 1."""
    seats, mean = state.votes.shape[1], take_mean(state.takings, row)
    connected = state.order[row, 0] = 0
    for seat in range(seats):
        voter = row * seats + seat
        if not math.isnan(mean):
            rules.learn(state.upper, voter, step, state.votes[row, seat], mean, streams, stream)
        state.votes[row, seat] = rules.choose(state.upper, voter, step, streams, stream)
        if state.votes[row, seat]:
            state.order[row, connected] = seat
            connected += 1
    state.cycle[row, START], state.cycle[row, END] = step, step + max(connected, 1)


@on_duty.register(Groups)
def _on_duty(state: Groups, row: int, step: int, streams: Streams, stream: int) -> int:
    if step >= state.cycle[row, END]:
        _vote(state, row, step, streams, stream)
    seats = state.votes.shape[1]
    return int(row * seats + state.order[row, (step - state.cycle[row, START]) % seats])


rules.choose.register(Groups)(choose_on_duty)
rules.learn.register(Groups)(learn_on_duty)


@dataclass(eq=False, kw_only=True)
class Composite(System):
    """Two groups of `max_period` automata; the period is the number of upper ones that vote 1.

    The lower automata beside those voters act once each, in order, and the cycle's mean reward goes
    to every voter. If none votes 1, the first lower automaton acts for one step. With stochastic
    schemes in both groups, this is the variant that Narendra and Viswanathan found unsatisfactory.
    """

    kind = "composite"
    max_period: int = setting(4, period_count)
    upper: Automaton = member("tsetlin")
    lower: Automaton = member("tsetlin")

    def start(self, rows: int, options: int) -> Groups:
        upper = start_phases(self.upper, rows, self.max_period, 2)
        lower = start_phases(self.lower, rows, self.max_period, options)
        votes, order = np.zeros((2, rows, self.max_period), np.int64)
        return Groups(
            upper, lower, votes, order, np.zeros((rows, 2), np.int64), np.zeros((rows, 2))
        )

    def chances(self, state: Groups, step: int) -> Floats:
        """Between cycles this is before the voters learn from the last one."""
        rows, seats = state.votes.shape
        noes = self.upper.chances(state.upper, step)[:, 0].reshape(rows, seats)
        first_to_vote = -np.diff(noes.cumprod(axis=1), prepend=1)
        first_to_vote[:, 0] += noes.prod(axis=1)
        acting = state.order[np.arange(rows), (step - state.cycle[:, START]) % seats]
        running = np.equal.outer(acting, np.arange(seats))
        weights = np.where(state.cycle[:, [END]] > step, running, first_to_vote)
        lower = self.lower.chances(state.lower, step).reshape(rows, seats, -1)
        return np.asarray(np.einsum("rs,rso->ro", weights, lower))
