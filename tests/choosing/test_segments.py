"""No option is written off for a segment, or for its part of the week, before it is tried there."""

from datetime import datetime, timedelta

import numpy as np
import pytest

from dialin import Chooser
from dialin.contract import pack
from dialin.cycles.record import make_entries
from tests.rates import assert_mostly

MONDAY, HOUR = datetime(2026, 1, 5), timedelta(hours=1)


@pytest.fixture
def rng(salt):
    return np.random.default_rng(salt)


def beside_steady(rng, good):
    """Option 0 pays 0.5 throughout, and option 1 more where it is `good` and less elsewhere."""
    return rng.normal(np.column_stack([0.5 + 0 * good, np.where(good, 0.8, 0.25)]), 0.1)


def test_one_reversed_segment_among_many_is_found(rng):
    def found(seed):
        kinds, chooser = rng.integers(12, size=1200), Chooser(range(2), seed=seed)
        chooser.play(beside_steady(rng, kinds == 7), context={"kind": kinds})
        return chooser.schedule({"kind": 7}).chances[:, 1].mean() > 0.9

    assert_mostly(found, misses=0.06, broken=0.5)


@pytest.mark.parametrize(
    "good",
    [
        lambda kind, hour: (hour + 12 * kind - 9) % 24 < 12,
        lambda kind, hour: kind * hour % 168 >= 120,
    ],
    ids=["opposite days", "weekends of one"],
)
def test_a_segment_has_a_schedule_of_its_own(rng, good):
    hours = np.arange(2016) / 4

    def found(seed):
        kinds, chooser = rng.integers(2, size=len(hours)), Chooser(range(2), seed=seed)
        times, shares = [MONDAY + hour * HOUR for hour in hours], []
        chooser.play(beside_steady(rng, good(kinds, hours)), times, {"kind": kinds})
        for kind in range(2):
            schedule = chooser.schedule({"kind": kind})
            ahead = np.array([(time - MONDAY) / HOUR for time in schedule.times])
            right = schedule.means.argmax(axis=1) == good(kind, ahead)
            shares.append(right.mean() * (schedule.period is not None or not kind))
        return min(shares) > 0.9

    assert_mostly(found, misses=0.05, broken=0.5)


def test_an_untried_option_stays_in_doubt_however_alike_the_other_segments_are(rng):
    kinds, options = rng.integers(50, size=20_000), rng.integers(2, size=20_000)
    options[kinds == 7] = 0
    chooser = Chooser(range(2), seed=0)
    chooser.tell_many(options, rng.normal(0.5 - 0.2 * options, 0.1), context={"kind": kinds})
    tried, untried = (chooser.schedule({"kind": kind}).chances[:, 1].mean() for kind in (6, 7))
    assert tried < 0.01 < untried
    assert chooser.probabilities(context={"kind": 7})[1] > 0.2


def test_an_untried_option_gets_a_turn_when_thousands_ride_on_each_ask(rng):
    chooser, rates = Chooser(range(2), seed=0), {"phone": [0.02], "desktop": [0.04, 0.02]}
    for step in range(40):
        for device, known in rates.items():
            chooser.ask(at=step, context={"device": device})
            option = int(device == "desktop" and step % 8 == 1)
            clicks = int(rng.binomial(9000, known[option]))
            chooser.tell(option, (clicks, 9000), at=step, context={"device": device})
    assert chooser.probabilities(at=40, context={"device": "phone"})[1] > 0.06


def test_tastes_are_not_taken_for_alike_where_each_segment_had_mostly_one_option(rng):
    tastes, kinds = rng.normal(0, 0.1, 200), np.arange(200).repeat(30)
    options = (np.arange(6000) % 30 > 1).astype(int)
    order, chooser = rng.permutation(6000), Chooser(range(2), seed=0)
    rewards = rng.normal(options * (0.05 + tastes[kinds]), 0.2)
    chooser.tell_many(options[order], rewards[order], context={"kind": kinds[order]})
    worst = [chooser.schedule({"kind": kind}).chances[:, 0].mean() for kind in tastes.argsort()[:9]]
    assert np.median(worst) > 0.5


def test_an_option_that_improves_for_one_segment_is_noticed(rng):
    def found(seed):
        kinds, chooser = rng.integers(3, size=2000), Chooser(range(2), seed=seed)
        good = (kinds == 1) & (np.arange(2000) > 500)
        chooser.play(beside_steady(rng, good), context={"kind": kinds})
        return chooser.schedule({"kind": 1}).chances[:, 1].mean() > 0.5

    assert_mostly(found, misses=0.08, broken=0.6)


@pytest.mark.parametrize("dated", [False, True])
def test_segments_that_were_saved_by_sixths_of_the_day_open(rng, dated):
    chooser, times = Chooser(range(2), seed=0), [MONDAY + hour * HOUR for hour in range(200)]
    kinds = {"kind": np.arange(200) // 2 % 2}
    chooser.tell_many([0, 1] * 100, rng.normal(size=200), times if dated else None, kinds)
    # In the last sixth, or without dates always, each of the two segments has its own option.
    places = 6 * np.array([1, 1, 2, 2.0]) + 5 * dated
    entries = make_entries(places, np.array([0, 1, 0, 1]), np.array([2, -2, -2, 2.0]), 50.0)
    state, contexts = chooser.to_state() | {"fit_version": 4}, [{"kind": "0"}, {"kind": "1"}]
    saved = {"contexts": contexts, "entries": pack(entries), "fresh": 1, "settled": 200}
    state["learnt"]["model"]["segments"] = saved
    opened, at = Chooser.from_state(state), MONDAY + 214 * HOUR if dated else None
    for kind in range(2):
        assert opened.probabilities(at, context={"kind": kind})[kind] > 0.9


def split_hourly(rng, chooser, rates, hours):
    """Split each hour's visits of three devices by `probabilities`. Return the clicks lost."""
    lost = 0.0
    for hour in hours:
        now = MONDAY + hour * HOUR
        table = chooser.probability_table([now], [{"device": device} for device in range(3)])
        shown = rng.multinomial([600, 300, 100], table[:, 0] / table.sum(axis=2))
        for (device, option), visits in np.ndenumerate(shown):
            clicks = rng.binomial(visits, rates[device, option])
            chooser.tell(option, (clicks, visits), now, {"device": device})
        lost += np.sum(shown * (rates.max(axis=1)[:, None] - rates))
    return lost


RATES = np.tile([0.04, 0.03, 0.02], (3, 1))


def test_an_option_that_breaks_for_one_segment_loses_its_traffic_there(rng):
    broken, losses = RATES.copy(), []
    broken[2, 0] = 0
    for seed in range(3):
        chooser = Chooser(range(3), seed=seed)
        split_hourly(rng, chooser, RATES, range(168))
        losses.append(split_hourly(rng, chooser, broken, range(168, 216)))
        for one in chooser, Chooser.from_state(chooser.to_state() | {"fit_version": 0}):
            assert one.schedule({"device": 2}).chances[:, 0].max() < 0.95
    assert np.median(losses) < 48 * 100 * 0.03 / 2  # Half of what staying would cost.


def test_segments_with_different_base_rates_get_no_hours_of_their_own(rng):
    def not_misled(seed):
        chooser = Chooser(range(3), seed=seed)
        split_hourly(rng, chooser, RATES * [[0.2], [1], [4]], range(168))
        chances = [chooser.schedule({"device": device}).chances for device in range(3)]
        return max(some[:, 1:].max() for some in chances) <= 0.95

    assert_mostly(not_misled, misses=0.1, broken=0.5)


def test_a_saved_chooser_goes_on_splitting_as_it_would_have(rng):
    chooser = Chooser(range(3), seed=0)
    split_hourly(rng, chooser, RATES * [[0.5], [1], [2]], range(30))
    twins = chooser, Chooser.from_json(chooser.to_json())
    for twin in twins:
        split_hourly(np.random.default_rng(1), twin, RATES, range(30, 60))
    assert twins[0].to_state() == twins[1].to_state()
