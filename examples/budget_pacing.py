"""Pace a daily advertising budget on a street screen, by setting a bid once an hour.

    python examples/budget_pacing.py [REPORT.html]

The footfall is real and the auction is simulated: a higher bid wins more of the passers-by, and
pays more for each. The aim is to end each day, 08:00 to 21:59, on budget at a steady bid.
"""

import csv
import sys
from datetime import datetime
from pathlib import Path

import numpy as np

import dialin

BUDGET, OPENS, CLOSES = 140.0, 8, 22
LOW, HIGH = 0.01, 2.0


def open_hours():
    with Path(__file__).with_name("footfall.csv").open() as file:
        rows = [(datetime.fromisoformat(r["time"]), r["k_road"]) for r in csv.DictReader(file)]
    return [(at, int(people)) for at, people in rows if people and OPENS <= at.hour < CLOSES]


def auction(bid, people, random):
    """Return an hour's spend. Neither controller knows this."""
    return bid * random.binomial(people, bid / (bid + 0.05))


class LastHour:
    """The usual rule: scale the bid by how far the last hour was from an even share of the rest."""

    bid, spent, left = 0.1, None, BUDGET

    def ask(self, at):
        self.left = BUDGET if at.hour == OPENS else self.left
        target = max(self.left, 0) / (CLOSES - at.hour)
        wanted = self.bid * target / self.spent if self.spent else self.bid
        return min(max(wanted, LOW), HIGH)

    def tell(self, bid, spent, at):
        self.bid, self.spent, self.left = bid, spent, self.left - spent


def pace(controller):
    """Return the mean gap to a day's budget, and the mean price of a view, after two weeks."""
    random, days = np.random.default_rng(0), {}
    for at, people in open_hours():
        bid = controller.ask(at=at)
        spent = auction(bid, people, random)
        controller.tell(bid, spent, at=at)
        days.setdefault(at.date(), np.zeros(2))[:] += spent, spent / bid
    spends, views = np.array(list(days.values())[14:]).T
    return np.mean(np.abs(spends / BUDGET - 1)), spends.sum() / views.sum()


if __name__ == "__main__":
    tracker = dialin.Tracker(
        low=LOW, high=HIGH, log=True, start=0.1, total=BUDGET, window="1d", step="1h", seed=0
    )
    for name, controller in (("Last hour's rule", LastHour()), ("Tracker", tracker)):
        gap, price = pace(controller)
        print(f"{name:17}days end {gap:.1%} from the budget, at {price:.4f} a view")
    print("Cycles:", ", ".join(map(str, tracker.cycles())))
    if len(sys.argv) > 1:
        dialin.report(tracker).save(sys.argv[1])
