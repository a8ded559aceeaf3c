"""What a board must reach."""

from typing import NamedTuple

import numpy as np

WRONG = "wrong+sure"


class Bar(NamedTuple):
    """A bar on one `row` is printed only if it is missed."""

    what: str
    value: float
    bound: float
    at_most: bool
    row: str = ""

    @property
    def met(self):
        return self.value <= self.bound if self.at_most else self.value >= self.bound

    def __str__(self):
        bound = f"at {'most' if self.at_most else 'least'} {self.bound:.3f}"
        verdict = "met  " if self.met else "SHORT"
        return f"{verdict} {self.row or 'overall'}: {self.what} {self.value:.3f} ({bound})"


def at_most(what, value, bound, row=""):
    return Bar(what, value, bound, True, row)


def at_least(what, value, bound, row=""):
    return Bar(what, value, bound, False, row)


def means(table, rows):
    """Average each column over those of `rows` that were run. Empty if none was."""
    chosen = [columns for name, columns in table.items() if name in rows]
    return {key: np.mean([each[key] for each in chosen]) for key in chosen[0]} if chosen else {}
