"""The rows of a study's export that it is too early to learn from."""

import numpy as np

from dialin.ground.arrays import Bools
from dialin.tables import Table


def early_rows(table: Table) -> Bools:
    """Mark the tickets after the oldest open one, if expired tickets got a default outcome.

    Among those only the quick outcomes are known yet, such as the clicks.
    """
    if {"ticket", "status", "outcome", "proposed"} <= set(table.names):
        statuses = np.array(table.texts("status"), object)
        told = np.array([cell is not None for cell in table.texts("outcome")])
        if (told & (statuses == "expired")).any() and (is_open := statuses == "open").any():
            tickets = table.numbers("ticket")
            return np.asarray(tickets > tickets[is_open].min())
    return np.zeros(len(table), bool)
