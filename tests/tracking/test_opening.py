"""The learning phase, where outcomes begin late or follow the setting slowly."""

from itertools import groupby

import numpy as np
import pytest

from dialin import Tracker
from dialin.tracking import Status
from tests.rates import mostly

BID = {"low": 0.01, "high": 100, "log": True, "start": 1, "max_period": 30}
TARGET = {"target": 100, "tolerance": "20%"}
POOL = {"low": 1, "high": 200, "integer": True, "start": 10, "find": "lowest", "max_period": 30}


def demand(seed):
    noise = np.random.default_rng(seed).normal(0, 0.05, 1000)
    return np.exp(0.5 * np.sin((np.arange(1000) - 8) * np.pi / 12) + noise)


def run(tracker, plant, steps):
    """Return the settings and the outcomes. The plant is given all the settings so far."""
    settings, outcomes = [], []
    for step in steps:
        settings.append(tracker.ask(at=step))
        outcomes.append(plant(step, settings))
        tracker.tell(settings[-1], outcomes[-1], at=step)
    return np.array(settings), np.array(outcomes)


def launched(seed, launch, before=0.0):
    day = demand(seed)
    return lambda step, bids: 100 * bids[-1] * day[step] if step >= launch else before


@pytest.mark.parametrize(
    ("goal", "before"),
    [(TARGET, 0), (TARGET, 0.5), ({"total": 2400, "window": 24}, 0)],
)
def test_comes_straight_back_when_outcomes_begin_late(goal, before, salt):
    for index, launch in enumerate((63, 110, 142, 190)):
        tracker = Tracker(**BID, **goal, seed=(seed := 10 * salt + index))
        plant = launched(seed, launch, before)
        outcomes = run(tracker, plant, range(launch + 6))[1][launch:]
        assert tracker.status is not Status.NOT_RESPONDING
        later = run(tracker, plant, range(launch + 6, launch + 48))[1]
        assert np.sum(np.r_[outcomes, later] > 500) <= 3
        assert 50 < np.median(later) < 200


def test_a_first_outcome_ends_the_tour_however_small(salt):
    for index, launch in enumerate((202, 208, 214)):
        tracker = Tracker(**BID, **TARGET, seed=(seed := 10 * salt + index))
        outcomes = run(tracker, launched(seed, launch), range(launch + 24))[1]
        assert np.sum(outcomes > 1000) <= 1


def test_keeps_mostly_near_the_start_while_nothing_shows(salt):
    for seed in range(10 * salt, 10 * salt + 3):
        bids = run(Tracker(**BID, **TARGET, seed=seed), lambda *_: 0, range(240))[0]
        assert np.mean(bids > 2) < 0.25
        assert bids.max() > 10  # It still looks for a floor price.


def test_resumes_exactly_as_a_silence_ends(salt):
    tracker, plant = Tracker(**BID, **TARGET, seed=salt), launched(salt, 142)
    run(tracker, plant, range(143))
    twin = Tracker.from_json(tracker.to_json())
    bids = [run(each, plant, range(143, 170))[0] for each in (tracker, twin)]
    assert bids[0] == pytest.approx(bids[1])


@mostly(broken=0.4)
def test_a_search_for_a_quota_does_not_stay_where_it_did_worse(seed):
    """The pool ignores the setting at first, as under a quota. A cut then pins it at 100%."""
    day = demand(seed)

    def cpu(step, sizes):
        return min(1.0, 0.85 * day[step] ** 0.1 * (1 if sizes[-1] >= 10 else 10))

    sizes = run(Tracker(**POOL, limits="<= 0.8", seed=seed), cpu, range(260))[0]
    assert max((len(list(s)) for cut, s in groupby(sizes < 10) if cut), default=0) <= 15
