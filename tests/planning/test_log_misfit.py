"""A log that no cubic fits."""

import numpy as np
import pytest

from dialin import InputError
from dialin.planning import plan_from_log


def test_a_curve_that_misses_the_rows_near_its_answer_is_refused():
    def plan(rows):
        log = {"dose": dose[rows], "yield": 100 / (1 + np.exp(7.5 - 1.5 * dose[rows]))}
        log["yield"] += np.resize([-2, 1, 2, -1, 0], len(log["yield"]))
        return plan_from_log(log, setting="dose", outcome="yield", target=85, tolerance=6, step=0.1)

    dose = np.arange(404) * 37 % 101 / 10
    with pytest.raises(InputError, match="no cubic fits"):
        plan(dose >= 0)
    assert plan((dose > 5) & (dose < 8)).setting == pytest.approx(6.16, abs=0.2)
