"""Tries that may be cut short, and the budget that they share."""

import math
from typing import Any, NamedTuple

from dialin.errors import InputError, refusal
from dialin.validate import between, positive


class Effort(NamedTuple):
    """The least and the full effort of a try, and the total allowed, in the user's own unit."""

    least: float = 1
    full: float = 1
    budget: float = math.inf

    def amount(self, share: float, left: float) -> float:
        """Turn a share of full effort into an amount, which is whole if both ends are."""
        amount = min(share * self.full, left + 1e-9 * self.full)
        if isinstance(self.least, int) and isinstance(self.full, int):
            return max(min(round(amount), math.floor(min(left + 1e-9, self.full))), self.least)
        return self.full if amount >= self.full else max(float(f"{amount:.3g}"), self.least)

    def check(self, amount: Any) -> float:
        checked = between("effort", amount, self.least, self.full)
        return amount if isinstance(amount, int) else checked


def check_effort(effort: Any, budget: object) -> Effort:
    if effort is None:
        if budget is not None:
            raise InputError("a budget is a total of effort, so give effort too, or else use tries")
        return Effort()
    if not (isinstance(effort, tuple | list) and len(effort) == 2):
        raise refusal("effort", effort, "the least and the full effort of a try, such as (1, 10)")
    least, full = (end if type(end) is int else positive("effort", end) for end in effort)
    between("the least effort", least, 1e-6 * between("the full effort", full, 1e-15, 1e15), full)
    total = math.inf if budget is None else positive("budget", budget)
    if total < full:
        raise refusal("budget", budget, f"enough for one try at full effort, {full:g}")
    return Effort(least, full, total)
