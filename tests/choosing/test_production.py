"""Counts, segments, late rewards, the floor, and the faults that a changing world brings out."""

import json
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest

from dialin import Chooser, InputError
from dialin.errors import LimitError
from dialin.reports.blocks import Answer
from dialin.reports.choosing import chooser_report
from tests.rates import assert_mostly

MONDAY = datetime(2026, 1, 5)


@pytest.fixture
def rng(salt):
    return np.random.default_rng(salt)


def moments(hours):
    return [MONDAY + timedelta(hours=hour) for hour in np.asarray(hours).tolist()]


def office(hours):
    return (hours % 168 < 120) & (hours % 24 >= 9) & (hours % 24 < 17)


def office_log(rng):
    hours, picks = np.arange(672), rng.choice(["office", "steady", "poor"], 672)
    means = np.select([picks == "steady", picks == "poor", office(hours)], [0.5, 0.3, 0.9], 0.2)
    chooser = Chooser(["office", "steady", "poor"], seed=0)
    chooser.tell_many(picks, rng.normal(means, 0.05), moments(hours))
    return chooser


def test_a_log_shows_the_option_that_is_best_in_office_hours(rng):
    tuesday = MONDAY + timedelta(days=29, hours=10)
    assert all(office_log(rng).probabilities(at=tuesday)["office"] > 0.8 for _ in range(4))


def test_the_schedule_covers_the_week_and_ignores_a_stray_time(rng):
    chooser = office_log(rng)
    chooser.tell("steady", 0.5, at=datetime(2062, 1, 1))
    schedule = chooser.schedule()
    assert (schedule.period, schedule.times[0]) == (timedelta(weeks=1), MONDAY + timedelta(weeks=4))
    assert schedule.lows.min() >= 0
    answer = chooser_report(chooser, metric="sales").blocks[0]
    assert isinstance(answer, Answer)
    assert answer.text.startswith("steady has the highest sales for 7")


def test_an_option_that_is_poor_on_average_is_not_written_off(rng):
    hours = np.arange(672)
    means = np.column_stack([np.where(office(hours), 0.9, 0.2), np.full(672, 0.5)])
    runs = [Chooser([0, 1], seed=s).play(rng.normal(means, 0.02), moments(hours)) for s in range(4)]
    assert np.median(np.mean(np.array(runs)[:, -168:] == means[-168:].argmax(axis=1), axis=1)) > 0.8


@pytest.mark.parametrize("noise", [0.02, 0.1])
def test_office_hours_are_found_among_three_options(rng, noise):
    hours = np.arange(672)
    means = np.where(office(hours)[:, None], [0.9, 0.5, 0.3], [0.2, 0.5, 0.3])

    def found(_):
        chooser = Chooser(range(3), seed=int(rng.integers(1000)))
        chooser.play(rng.normal(means, noise), moments(hours))
        return any(stretch.option == 0 for stretch in chooser.schedule().stretches)

    assert_mostly(found, misses=0.06, broken=0.45)


def test_a_loser_that_improves_is_taken_up(rng):
    means = np.column_stack([np.full(3000, 0.5), np.where(np.arange(3000) < 1000, 0.3, 0.7)])
    shares = [
        Chooser([0, 1], seed=s).play(rng.random(means.shape) < means)[-300:].mean()
        for s in range(3)
    ]
    assert np.median(shares) > 0.8


def test_a_losers_good_reward_is_followed_up(rng):
    means, followed = np.tile([0.5, 0.25], (1500, 1)), {True: [], False: []}
    for seed in range(8):
        rewards = rng.random(means.shape) < means
        looks = np.flatnonzero(Chooser([0, 1], seed=seed).play(rewards))
        for look, wait in zip(looks, np.diff(looks), strict=False):
            followed[rewards[look, 1]] += [wait < 10] * int(look > 500)
    assert np.mean(followed[True]) > 0.8 > np.mean(followed[False])


def test_an_option_that_is_best_on_one_weekday_is_found(rng):
    friday = np.arange(1008) // 24 % 7 == 4
    means, times = np.column_stack([np.full(1008, 0.5), 0.3 + 0.6 * friday]), moments(range(1008))

    def found(seed):
        picks = Chooser([0, 1], seed=seed).play(rng.normal(means, 0.05), times)
        return np.mean(picks[-168:] == friday[-168:]) > 0.95

    assert_mostly(found, misses=0.25, broken=0.6)


def test_an_option_is_not_called_best_where_it_was_never_offered(rng):
    weekend = np.arange(672) // 24 % 7 > 4
    means = np.column_stack([0.5 + 0.4 * weekend, np.where(weekend, 0.8, np.nan)])
    for seed in range(6):
        chooser = Chooser(["a", "b"], seed=seed)
        chooser.play(rng.normal(means, 0.1), moments(range(672)))
        schedule = chooser.schedule()
        assert (
            schedule.chances[[time.weekday() < 5 for time in schedule.times], 1].max(initial=0)
            < 0.9
        )


def test_outages_count_against_an_option_whatever_the_zero(rng):
    usual = 100 + 50 * np.sin(2 * np.pi * np.arange(1000) / 24)
    rewards = rng.normal(
        np.column_stack([usual, np.where(rng.random(1000) < 0.15, 1, usual + 3)]), 2
    )
    for shift in 0, -1000:
        assert (
            Chooser([0, 1], seed=0).play(rewards + shift, moments(range(1000)))[-500:].mean() < 0.2
        )


def test_true_timestamps_show_the_week_as_hours_do(rng):
    hours, picks = np.sort(rng.uniform(0, 672, 40_000)), rng.integers(2, size=40_000)
    clicks = rng.random(40_000) < np.where(picks, np.where(office(hours), 0.2, 0.05), 0.1)
    for times in hours, hours // 1:
        chooser = Chooser([0, 1], seed=0)
        chooser.tell_many(picks, clicks, moments(times))
        assert chooser.schedule().period == timedelta(weeks=1)
        assert chooser.resolution == timedelta(hours=1)


@pytest.mark.parametrize("spell", [lambda k, n: (k, n), lambda k, n: {"mean": k / n, "count": n}])
def test_a_rate_counts_and_not_the_number_of_clicks(rng, spell):
    chooser = Chooser(["control", "variant"], seed=0)
    for now in moments(range(24)):
        chooser.tell("control", spell(int(rng.binomial(9000, 0.02)), 9000), at=now)
        chooser.tell("variant", spell(int(rng.binomial(1000, 0.04)), 1000), at=now)
    schedule = chooser.schedule()
    assert schedule.means[0] == pytest.approx([0.02, 0.04], abs=0.005)
    assert schedule.stretches[0].option == "variant"
    assert chooser.tries == {"control": 216_000, "variant": 24_000}


@pytest.mark.parametrize(("scale", "low", "high"), [(1, 0.55, 0.85), (100, 0.97, 1)])
def test_one_count_each_is_as_sure_as_its_size_warrants(scale, low, high):
    chooser = Chooser(["a", "b"], seed=0)
    chooser.tell_many(["a", "b"], [(5 * scale, 100 * scale), (7 * scale, 100 * scale)], at=[0, 0])
    assert low < chooser.schedule().chances[0, 1] <= high


def test_a_day_without_rewards_is_split_evenly():
    chooser = Chooser(list("abc"), seed=0)
    picks = [chooser.ask(at=now) for now in moments(np.linspace(0, 24, 3000))]
    assert [picks.count(option) for option in "abc"] == pytest.approx([1000] * 3, abs=100)


def segmented(rng, rows=6000):
    devices, countries = rng.integers(2, size=rows), rng.integers(200, size=rows)
    means = np.column_stack([0.3 + 0.3 * devices, 0.6 - 0.2 * devices])
    chooser = Chooser(["a", "b"], seed=0)
    context = {"device": np.array(["phone", "desk"])[devices], "country": countries}
    hours = np.sort(rng.uniform(0, 100, rows))
    return chooser, means, chooser.play(rng.random(means.shape) < means, moments(hours), context)


def test_segments_borrow_from_one_another(rng):
    chooser, means, picks = segmented(rng)
    now = MONDAY + timedelta(hours=100)
    assert np.mean(picks[-2000:] == means[-2000:].argmax(axis=1)) > 0.9
    assert chooser.probabilities(now, context={"device": "desk", "country": "new"})["a"] > 0.9
    assert chooser.probabilities(now, context={"device": "watch"}) == chooser.probabilities(now)
    assert chooser.schedule({"device": "phone"}).stretches[0].option == "b"
    table = chooser.probability_table([now], [None, {"device": "desk"}])
    assert table[1, 0].tolist() == list(
        chooser.probabilities(now, context={"device": "desk"}).values()
    )


def test_dense_segments_resume_exactly_and_survive_the_loss_of_the_fit(rng):
    chooser = segmented(rng, 3000)[0]
    state, now = json.loads(chooser.to_json()), MONDAY + timedelta(hours=100)
    twin = Chooser.from_state(state)
    for one in chooser, twin:
        one.play(
            np.eye(2)[np.arange(900) % 2],
            moments(np.linspace(100, 120, 900)),
            {"device": ["desk"] * 900},
        )
    assert twin.to_json() == chooser.to_json()
    refitted = Chooser.from_state(state | {"fit_version": 0})
    assert refitted.probabilities(now, context={"device": "desk"})["a"] > 0.8


@pytest.mark.parametrize(
    "frame", [pd.DataFrame, lambda columns: pd.DataFrame(columns).convert_dtypes(), pl.DataFrame]
)
def test_a_data_frame_with_empty_cells_tells_the_same_as_lists(frame):
    context = {"device": ["phone", None, "desk"], "tier": [1, 2, None]}
    plain, framed = Chooser(["a", "b"], seed=0), Chooser(["a", "b"], seed=0)
    plain.tell_many(list("aba"), [(1, 9), (2, 8), (3, 7)], context=context)
    framed.tell_many(list("aba"), frame({"k": [1, 2, 3], "n": [9, 8, 7]}), context=frame(context))
    assert framed.segments == [{"device": "phone", "tier": "1"}, {"tier": "2"}, {"device": "desk"}]
    assert framed.to_json() == plain.to_json()


def test_rewards_as_a_database_gives_them_tell_the_same_as_floats():
    plain, queried = Chooser(["a", "b"], seed=0), Chooser(["a", "b"], seed=0)
    plain.tell_many(["a", "b"], [1.5, 2.25])
    queried.tell_many(["a", "b"], [Decimal("1.50"), Decimal("2.25")])
    for reward, spelt in [
        ((3, 9), np.array([3, 9])),
        (2.0, {"mean": 2.0, "count": 1, "sd": np.nan}),
        ({"mean": 2.0, "count": 5}, {"mean": 2.0, "count": 5, "sd": None}),
    ]:
        plain.tell("a", reward)
        queried.tell("a", spelt)
    assert queried.to_json() == plain.to_json()


def test_a_context_reads_the_same_whatever_was_told_before():
    chooser = Chooser(["a", "b"], seed=0)
    for value in (1, 1, 1, True):
        chooser.tell("a", 1, context={"member": value})
    assert chooser.segments == [{"member": "1"}, {"member": "true"}]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("method", ["probabilities", "probability_table", "schedule", "ask"])
def test_a_misspelt_field_is_warned_of_and_a_further_one_is_not(method):
    def query(context):
        if method == "probability_table":
            return chooser.probability_table([0], [context])
        return getattr(chooser, method)(context=context)

    chooser = Chooser(["a", "b"], seed=0)
    query({"device": "phone"})
    chooser.tell("a", 1, context={"device": "phone"})
    for sound in (None, {}, {"device": "watch"}, {"device": None, "country": "de"}):
        query(sound)
    with pytest.warns(UserWarning, match="'devcie'.*did you mean 'device'") as caught:
        query({"devcie": "phone"})
    assert caught[0].filename == __file__


def test_the_floor_holds_for_what_is_on_offer():
    chooser = Chooser(list("abc"), min_share=0.1, seed=0)
    chooser.tell_many(list("abc"), [(9000, 10_000), (1000, 10_000), (500, 10_000)], at=[0] * 3)
    assert list(chooser.probabilities().values()) == pytest.approx([0.8, 0.1, 0.1], abs=0.02)
    assert min(chooser.probabilities().values()) >= 0.1
    assert chooser.probabilities(available=["a", "b"])["c"] == 0


def test_an_option_that_was_not_shown_teaches_nothing():
    chooser = Chooser(["a", "b"])
    chooser.tell("a", (3, 10))
    chooser.tell("b", (0, 0))
    assert (chooser.told, chooser.tries) == (1, {"a": 10, "b": 0})


@pytest.mark.parametrize(
    "bad",
    [
        lambda chooser: chooser.tell("a", (3, 2)),
        lambda chooser: chooser.tell("a", (1, 0)),
        lambda chooser: chooser.tell("a", {"mean": 1}),
        lambda chooser: chooser.tell("a", 1, context="phone"),
        lambda chooser: chooser.tell("a", 1, context={"price": 1.5}),
        lambda chooser: chooser.ask(context={str(field): 0 for field in range(9)}),
        lambda chooser: chooser.tell_many(["a"], [1], counts=[-1]),
        lambda chooser: chooser.tell_many(["a"], [1], context={"device": ["x", "y"]}),
        lambda chooser: chooser.add("c"),
        lambda _: Chooser(["a", "b"], min_share=0.6),
        lambda _: Chooser(["a", "b"], periods=[1e308]),
    ],
)
def test_bad_input_changes_nothing(bad):
    chooser = Chooser(["a", "b"], min_share=0.4, seed=0)
    before = chooser.to_json()
    with pytest.raises((InputError, LimitError)):
        bad(chooser)
    assert chooser.to_json() == before


@pytest.mark.parametrize(
    ("zone", "timezone"), [(None, None), (UTC, "Asia/Kolkata"), (ZoneInfo("Europe/Paris"), "UTC")]
)
def test_dense_asks_and_tells_pick_as_play_does(rng, zone, timezone):
    start = datetime(2026, 10, 24, tzinfo=UTC)  # The clocks go back in Paris.
    times = [start + timedelta(hours=hour) for hour in np.sort(rng.uniform(0, 48, 6000)).tolist()]
    times = [time.astimezone(zone) if zone else time.replace(tzinfo=None) for time in times]
    rewards = 1.0 * (rng.random((6000, 3)) < [0.3, 0.32, 0.28])
    chooser, picks = Chooser(range(3), timezone=timezone, minimize=True, seed=0), []
    for step, (now, row) in enumerate(zip(times, rewards.tolist(), strict=True)):
        picks.append(chooser.ask(at=now))
        chooser.tell(picks[-1], row[picks[-1]], at=now)
        if step == 4000:
            chooser = Chooser.from_json(chooser.to_json())
    twin = Chooser(range(3), timezone=timezone, minimize=True, seed=0)
    assert picks == twin.play(rewards, times).tolist()
    assert chooser.resolution > timedelta(minutes=1)
    assert chooser.told == 6000


def test_a_sure_stretch_holds_no_unsure_phase(rng):
    hours, picks = np.arange(1500), rng.integers(2, size=1500)
    chooser = Chooser([0, 1], seed=0)
    chooser.tell_many(picks, rng.normal(picks * np.sin(np.pi * hours / 12), 2), moments(hours))
    schedule = chooser.schedule()
    sure = [stretch for stretch in schedule.stretches if stretch.probability >= 0.9]
    assert 0 < len(sure) < len(schedule.stretches)
    for stretch in sure:
        phases = [stretch.start <= time < stretch.end for time in schedule.times]
        assert schedule.chances[phases, stretch.option].min() >= 0.9


def test_totals_beside_counts_are_not_taken_for_means():
    chooser = Chooser(["control", "variant"])
    with pytest.raises(InputError, match="look like totals"):
        chooser.tell_many(chooser.options, [180, 40], counts=[9000, 1000])
    chooser.tell_many(chooser.options, [180.0, 40.0], counts=[9000, 1000])
    chooser.tell("control", {"mean": None, "count": 0})
    assert chooser.tries == {"control": 9000, "variant": 1000}


@pytest.mark.parametrize("spread", [{}, {"sd": 14.0}])
@pytest.mark.parametrize(("count", "wild"), [(1, 0), (1000, 1)])
def test_one_sale_is_not_wild_among_means_of_many_visits(rng, spread, count, wild):
    chooser = Chooser(range(2))
    for mean in rng.normal(2.4, 0.44, 30):
        chooser.tell(0, {"mean": mean, "count": 1000} | spread)
    chooser.tell(1, {"mean": 80.0, "count": count})
    assert chooser.wild_rewards == wild


def test_a_bare_tell_belongs_to_the_context_of_the_last_ask():
    bare, full = Chooser(range(2), seed=0), Chooser(range(2), seed=0)
    for visit in range(40):
        context = {"kind": visit % 2}
        option = bare.ask(context=context)
        bare = Chooser.from_json(bare.to_json())
        bare.tell(option, option == visit % 2)
        full.tell(full.ask(context=context), option == visit % 2, context=context)
    assert bare.to_state() == full.to_state()


def test_finds_each_segments_best_where_one_ask_stakes_many_trials(salt):
    rates = {"phone": (0.02, 0.04), "desktop": (0.04, 0.02)}

    def finds(run):
        seed, wrong = 1000 * salt + run, 0
        chooser, rng = Chooser([0, 1], seed=seed), np.random.default_rng(seed)
        for step in range(100):
            for device, rate in rates.items():
                pick = chooser.ask(at=step, context={"device": device})
                chooser.tell(pick, (rng.binomial(1000, rate[pick]), 1000))
                wrong += rate[pick] < 0.03
        loaded, later = Chooser.from_json(chooser.to_json()), range(100, 130)
        contexts = [{"device": device} for device in rates]
        tables = [each.probability_table(later, contexts) for each in (chooser, loaded)]
        np.testing.assert_allclose(*tables)
        return wrong / 200 < 0.13

    assert_mostly(finds, misses=0.07, broken=0.4)


def test_the_first_weekend_does_not_wipe_out_the_working_week(salt):
    def remembered(run):
        seed = 1000 * salt + run
        chooser, rng = Chooser([0, 1], seed=seed), np.random.default_rng(seed)
        for hour in range(164):
            at, working = MONDAY + timedelta(hours=hour), hour < 120 and 9 <= hour % 24 < 18
            for option, share in chooser.probabilities(at).items():
                rate, trials = (0.04, 0.12 if working else 0.02)[option], round(300 * share)
                chooser.tell(option, (rng.binomial(trials, rate), trials), at=at)
        chooser._model.seasonal.review()
        return any(cycle.period == timedelta(days=1) for cycle in chooser.cycles())

    assert_mostly(remembered, misses=0.04, broken=0.45)
