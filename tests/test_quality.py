"""The suite itself: every board and every switch still runs against the learners."""

from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest

from quality.bars import WRONG, at_least, at_most
from quality.running import BOARDS, load_board, measure


@pytest.mark.parametrize("name", BOARDS)
def test_a_board_scores_its_first_row_and_its_parts_switch_off(name, salt):
    board = load_board(name)
    first = next(iter(board.ROWS))
    table = measure(name, [first], runs=1, salt=salt, jobs=1)
    assert WRONG in table[first]
    assert all(np.isfinite(bar.value) for bar in board.bars(table))
    for switch in board.PARTS.values():
        with switch():  # Raises if what it patches has moved.
            pass


def test_a_part_is_off_in_the_runs_that_ask_for_it(monkeypatch):
    @contextmanager
    def answer_the_lowest():
        with mock.patch("dialin.seek", return_value=mock.Mock(setting=10, verdict="landed")):
            yield

    monkeypatch.setitem(load_board("limits").PARTS, "search", answer_the_lowest)
    row = measure("limits", ["queue"], runs=2, salt=0, jobs=1, without="search")["queue"]
    assert (row["good"], row["cost"], row["sure"]) == (0, 0, 1)


def test_a_figure_that_is_missing_meets_no_bar():
    assert [at_most("", value, 1).met for value in (1, 2, np.nan)] == [True, False, False]
    assert [at_least("", value, 1).met for value in (1, 0, np.nan)] == [True, False, False]
