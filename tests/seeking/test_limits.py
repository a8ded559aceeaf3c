"""Limits on systems whose true edge is known."""

import itertools
from functools import cache, partial
from statistics import NormalDist

import numpy as np
import pytest

from dialin import Seeker, seek
from dialin.seeking import TOO_FAR, Verdict
from tests.rates import assert_mostly, mostly

LOAD = {"low": 10, "high": 5000, "integer": True, "limits": ["p99 <= 200ms", "errors <= 1%"]}
LATENCY = {"low": 10, "high": 5000, "limits": "<= 200"}


def latency(rate, rng):
    """The mean is 200 at a rate of 1,350."""
    return 20 / max(1 - rate / 1500, 0.004) * rng.lognormal(0, 0.05)


def queue(rate, rng):
    return {"p99": latency(rate, rng), "errors": 0}


def shedding(rate, rng):
    return {"p99": 30 * rng.lognormal(0, 0.05), "errors": max(0, 1 - 1500 / rate)}


def crashing(rate, rng):
    return TOO_FAR if rate > 1500 else shedding(rate, rng)


@pytest.fixture
def searches(salt):
    def run(measure, runs=4, **options):
        rng = np.random.default_rng(salt)
        return [
            seek(lambda *tried: measure(*tried, rng), seed=100 * salt + run, **options)
            for run in range(runs)
        ]

    return run


@pytest.fixture
def search(salt):
    """Return a function from the number of a run to its result, which is made when asked for."""

    def runs(measure, **options):
        rng = np.random.default_rng(salt)
        return cache(lambda run: seek(partial(measure, rng=rng), seed=100 * salt + run, **options))

    return runs


def within(results, low, high):
    return sum(low <= result.setting <= high for result in results)


def assert_within(result, low, high, misses=0.1, broken=0.6):
    assert_mostly(lambda run: low <= result(run).setting <= high, misses=misses, broken=broken)


@pytest.mark.parametrize(
    ("server", "edge", "binding"),
    [(queue, 1350, "p99 <= 200ms"), (shedding, 1515, "errors <= 1%"), (crashing, 1500, TOO_FAR)],
)
def test_answers_just_inside_the_edge(search, server, edge, binding):
    result = search(server, **LOAD)
    assert_within(result, 0.9 * edge, edge)
    assert_mostly(lambda run: result(run).verdict is Verdict.LANDED, misses=0.15, broken=0.7)
    assert {result(run).binding for run in range(3)} == {binding}


def test_slow_runs_that_recur_count_in_the_average(search):
    """A quarter of runs take twice as long, so the mean is 200 at 1,312."""
    result = search(lambda x, rng: latency(x, rng) * rng.choice([1, 1, 1, 2]), **LATENCY)
    assert_within(result, 1180, 1312.5, misses=0.06, broken=0.33)


def test_slow_runs_are_reported(salt):
    rng, seeker = np.random.default_rng(salt), Seeker(seed=salt, **LATENCY)
    rates = rng.uniform(1200, 1380, 40)
    seeker.warm_start([(x, latency(x, rng) * (1 + (n % 4 == 3))) for n, x in enumerate(rates)])
    assert "They recur" in seeker.result().notes[0]
    assert not seeker.result().set_aside


def test_fast_runs_do_not_hide_the_edge(salt):
    """One run in five fails at once, and so seems ten times as quick. The mean is 200 at 1,000."""
    rng, rates = np.random.default_rng(salt), np.linspace(400, 2000, 30)

    def found(run):
        seeker = Seeker(seed=100 * salt + run, **LATENCY)
        factors = np.where(np.arange(30) % 5 == 3, 0.1, 1.225) * rng.lognormal(0, 0.03, 30)
        seeker.warm_start(list(zip(rates, rates / 5 * factors, strict=True)))
        result = seeker.result()
        return 700 <= result.setting <= 1000 and "far lower" in "".join(result.notes[:1])

    assert_mostly(found, misses=0.06, broken=0.5)


def test_fast_runs_that_did_not_repeat_are_no_further_stretch(salt):
    rng, rates = np.random.default_rng(salt), np.linspace(400, 1600, 12)
    tries = [(rate, rate / 5 * rng.lognormal(0, 0.03)) for rate in rates]
    for rate in (2700, 3600, 4200):
        tries += [(rate, rate / 50), (rate, rate / 5)]

    def found(run):
        seeker = Seeker(seed=100 * salt + run, **LATENCY)
        seeker.warm_start(tries)
        return 700 <= seeker.result().setting <= 1250

    assert_mostly(found, misses=0.06, broken=0.6)


def test_does_not_land_on_a_setting_that_is_worse_than_its_neighbours(searches):
    def mean(batch):
        return batch * (1.35 if batch % 2 else 1)

    options = {"low": 1, "high": 100, "integer": True, "limits": "<= 40"}
    results = searches(lambda n, rng: mean(n) * rng.lognormal(0, 0.02), 8, **options)
    assert all(mean(r.setting) <= 40 for r in results if r.verdict is Verdict.LANDED)


def test_one_slow_run_is_not_said_to_recur(salt):
    rng, seeker = np.random.default_rng(salt), Seeker(seed=salt, **LATENCY)
    rates = rng.uniform(1200, 1380, 20)
    seeker.warm_start([(x, latency(x, rng) * (1 + (n == 19))) for n, x in enumerate(rates)])
    assert not any("recur" in note for note in seeker.result().notes)


def test_a_landing_claims_no_more_than_its_runs_show(salt):
    rng, seeker = np.random.default_rng(salt), Seeker(increasing=True, seed=salt, **LATENCY)
    seeker.warm_start([(x, latency(x, rng)) for x in [300, 3000, *np.linspace(1250, 1400, 30)]])
    result = seeker.result()
    assert result.details["could_miss"] == pytest.approx(0.095, abs=1e-3)  # 0.905**30 = 0.05
    assert result.message.endswith("found, barring outliers in under 10% of runs.")


def test_one_stall_is_set_aside_and_named(salt):
    rng = np.random.default_rng(salt)

    @cache
    def result(seed):
        stalls = itertools.chain([30], itertools.repeat(1))
        return seek(lambda x: latency(x, rng) * next(stalls), start=600, seed=seed, **LATENCY)

    def named(run):
        return 0 in result(run).set_aside and "600" in result(run).notes[-1]

    assert_within(result, 1215, 1350, broken=0.5)
    assert_mostly(named, misses=0.15, broken=0.6)


def test_a_limit_that_holds_in_a_window(search):
    def throughput(n, rng):
        return 1000 * n / (1 + 0.03 * (n - 1) + n * (n - 1) / 1600) * rng.lognormal(0, 0.02)

    options = {"low": 1, "high": 256, "integer": True, "limits": ">= 9500", "find": "lowest"}
    assert_within(search(throughput, **options), 15, 18)  # It holds from 15 to 101.


def test_finds_the_smallest_sample_with_enough_power(search):
    def simulate(size, rng):
        return rng.binomial(1000, NormalDist().cdf(0.5 * (size / 2) ** 0.5 - 1.96)), 1000

    result = search(simulate, low=2, high=500, integer=True, limits=">= 80%", find="lowest")
    assert_within(result, 63, 69)  # 2 * ((1.96 + 0.842) / 0.5)**2 = 62.8


def test_a_limit_far_from_zero(search):
    result = search(lambda x, rng: 101_325 + x + rng.normal(), low=0, high=100, limits="<= 101355")
    assert_within(result, 27, 30.3)


def test_a_cliff_between_two_flats_is_not_taken_for_slow_runs(searches):
    def spilling(size, rng):
        return (130 if size > 88 else 70) * rng.normal(1, 0.03)

    results = searches(spilling, runs=10, low=1, high=100, limits="<= 100")
    assert within(results, 80, 88) == 10
    assert sum(result.verdict is Verdict.LANDED for result in results) >= 8


def test_an_unsure_answer_is_not_beyond_every_pass(salt):
    seeker = Seeker(low=1, high=100, limits="<= 100", seed=salt)
    for setting, outcome in [(10, 21), (20, 39), (30, 61), (90, 178)]:
        seeker.tell(setting, outcome)
    assert seeker.result().setting <= 30


def test_with_no_upper_bound_tries_grow_by_steps_and_rule_out_slow_runs(searches):
    results = searches(lambda x, rng: x / 10 * rng.lognormal(0, 0.02), 2, low=1, limits="<= 200")
    assert within(results, 1800, 2000) == 2
    for result in results:
        largest = np.maximum.accumulate([told.setting for told in result.history])
        assert (largest[1:] <= 8 * largest[:-1]).all()


def test_an_approach_on_a_wide_range_barely_overshoots(searches):
    results = searches(latency, 3, **LATENCY | {"high": 100_000, "start": 100, "approach": "below"})
    assert max(told.setting for result in results for told in result.history) <= 2 * 1500


def test_short_tries_get_near_and_a_full_one_confirms(salt):
    rng = np.random.default_rng(salt)

    def flattered(rate, seconds):
        return latency(rate * (1 - 0.1 / seconds + 0.1 / 20), rng)

    def checked(run):
        result = seek(flattered, effort=(1, 20), budget=150, seed=100 * salt + run, **LATENCY)
        assert result.effort_used == sum(told.effort for told in result.history) <= 150
        assert result.history[0].effort < 20
        passed = [x for x, outcome, effort in result.history if effort == 20 and outcome <= 200]
        assert result.verdict is not Verdict.LANDED or result.setting <= max(passed)
        return result

    assert_within(checked, 1215, 1350)


def test_a_batch_that_always_fits(searches):
    options = {"low": 1, "high": 65536, "integer": True, "log": True, "limits": ">= 0.99"}
    assert within(searches(lambda n, _: n <= 4096, 3, **options), 3600, 4096) == 3


def test_a_limit_that_cannot_be_proved_says_what_could_be_missed(search):
    def survives(load, rng):
        return bool(rng.random() > (load - 400) / 300)

    runs = search(survives, low=1, high=1000, limits=">= 100%", tries=60)
    assert_within(runs, 250, 475)
    for result in map(runs, range(3)):
        clean = sum(told.outcome and told.setting >= result.setting for told in result.history)
        assert (1 - result.details["could_miss"]) ** clean == pytest.approx(0.05)
        assert "could be missed" in result.notes[-1]


@mostly(misses=0.04, broken=0.4)
def test_out_of_reach_gives_the_closest_setting(seed):
    rng, options = np.random.default_rng(seed), {"low": 1, "high": 55, "limits": ">= 98"}
    result = seek(lambda x: 97.4 - x / 25 + rng.normal(0, 0.02), seed=seed, **options)
    assert result.verdict is Verdict.OUT_OF_REACH
    assert 1 <= result.setting <= 5


def test_a_power_near_zero_is_out_of_reach(searches):
    options = {"low": 3, "high": 200, "integer": True, "limits": ">= 0.8", "find": "lowest"}
    results = searches(lambda n, rng: (rng.binomial(200, 0.02 / n), 200), 3, **options)
    assert {result.verdict for result in results} == {Verdict.OUT_OF_REACH}


def test_never_lands_when_every_reading_breaks_the_limit(searches):
    results = searches(lambda x, rng: 200.5 + rng.exponential(2), 3, **LATENCY)
    assert Verdict.LANDED not in {result.verdict for result in results}


def test_the_end_of_the_range_is_not_shown_as_an_edge(searches):
    [result] = searches(lambda x, rng: {"p99": 30 + rng.random(), "errors": 0}, 1, **LOAD)
    assert (result.verdict, result.setting, result.binding) == (Verdict.LANDED, 5000, None)
    assert result.interval[1] is None


def test_a_hopeless_search_says_so(searches):
    [result] = searches(latency, 1, precision=1e-6, **LATENCY)
    assert (result.verdict, result.more_tries) == (Verdict.NEEDS_MORE, None)
    assert "precision" in result.message


def test_an_edge_at_zero_needs_no_step(search):
    options = {"low": -20, "high": 20, "limits": "<= 50", "tries": 45}
    result = search(lambda x, rng: 50 + x + rng.normal(0, 0.1), **options)

    def landed(run):
        return result(run).verdict is Verdict.LANDED and -0.5 <= result(run).setting <= 0

    assert_mostly(landed, misses=0.1, broken=0.6)


def test_a_range_that_never_fails_answers_its_end(searches):
    results = searches(lambda *_: True, runs=2, low=10, high=100, integer=True, limits=">= 100%")
    assert [result.setting for result in results] == [100, 100]


def two_stretches(setting, rng):
    """The mean is at most 100 up to 18, and again from 55 to 88."""
    knots = [1, 18, 26, 47, 55, 63, 80, 88, 100], [30, 100, 170, 170, 100, 60, 60, 100, 170]
    return np.interp(setting, *knots) * rng.lognormal(0, 0.03)


@pytest.mark.parametrize("side", [1, -1], ids=["highest", "lowest"])
def test_finds_the_furthest_of_two_stretches(searches, side):
    options = {"low": 1, "high": 100, "find": "highest" if side > 0 else "lowest"}
    results = searches(
        lambda x, rng: two_stretches(x if side > 0 else 101 - x, rng),
        1,
        start=35 if side > 0 else 66,
        limits="<= 100",
        **options,
    )
    assert within(results, *((63, 88) if side > 0 else (13, 38))) == 1


def test_finds_a_further_stretch_by_passes_and_failures(search):
    def passes(x, rng):
        return rng.random() < (0.99 if x <= 30 or 65 <= x <= 97 else 0.03)

    result = search(passes, low=1, high=100, limits=">= 90%", tries=60)
    assert_mostly(lambda run: 65 <= result(run).setting <= 97, misses=0.08, broken=0.5)


@pytest.mark.parametrize(
    ("options", "gap", "words"),
    [
        ({"high": 100}, [52, 100], "from 52 to 100"),
        ({"values": range(1, 53)}, [42, 50], "from 42 to 50"),
        ({}, [51, None], "above 51"),
    ],
)
def test_a_landing_names_the_widest_gap_past_it(options, gap, words):
    knob = options if "values" in options else options | {"low": 1, "integer": True}
    seeker = Seeker(limits=">= 100%", exact=True, **knob)
    seeker.warm_start([(1, True), (40, True), (41, False), (51, False)])
    assert seeker.result().details["untried"] == gap
    assert seeker.result().message.endswith(f"the widest gap is {words}.")


def test_a_sweep_that_shows_two_stretches_does_not_land_on_the_first(salt):
    rng, seeker = np.random.default_rng(salt), Seeker(low=1, high=100, limits="<= 100", seed=salt)
    seeker.warm_start([(x, two_stretches(x, rng)) for x in [*np.linspace(12, 22, 30), 40, 70]])
    assert seeker.result().verdict is Verdict.NEEDS_MORE
    assert seeker.ask() == 70


def test_with_no_noise_it_looks_past_a_hump_unless_told_the_direction():
    options = {"low": 1, "high": 100, "integer": True, "limits": "<= 100", "exact": True}

    def hump(setting):
        return 50 + 100 * np.exp(-(((setting - 50) / 15) ** 2))

    assert seek(hump, **options).setting == 100
    assert seek(hump, increasing=True, **options).setting == 37


def test_a_stray_pass_between_allowed_settings_is_repeated_once(salt):
    rng = np.random.default_rng(salt)
    seeker = Seeker(low=1, high=100, integer=True, limits="<= 100", seed=salt)
    seeker.warm_start([(10, 50), (30, 150), (50, 250), (70.5, 60)])
    history = seeker.run(lambda x: 5 * x * rng.lognormal(0, 0.02)).history
    assert [told.setting for told in history].count(70) == 1


def test_noise_at_an_edge_is_not_a_further_stretch(salt):
    seeker = Seeker(low=1, high=100, limits="<= 100", seed=salt)
    edge = [(49, 101), (49.5, 102), (50, 98), (50.5, 99), (51, 99), (52, 105)]
    seeker.warm_start([(10, 21), (20, 39), (35, 71), *edge, (80, 158)])
    assert 35 <= seeker.result().setting <= 51


def test_an_approach_does_not_look_past_the_edge(searches):
    [result] = searches(two_stretches, 1, low=1, high=100, limits="<= 100", approach="below")
    assert max(told.setting for told in result.history) < 36
