from functools import cache

import numpy as np
import pytest
from scipy import integrate, stats

import dialin
from dialin import InputError, Seeker
from dialin.ground.goals import Tolerance
from dialin.seeking import SKIP, TOO_FAR
from dialin.seeking.axis import Axis
from dialin.seeking.evidence import Readings
from dialin.seeking.peaks import likelihood
from dialin.seeking.peaks.model import Family
from dialin.seeking.peaks.sites import gather
from tests.rates import assert_mostly

CLIENTS = {"low": 1, "high": 256, "integer": True, "target": "max"}
EVERY = np.arange(1, 257)


def throughput(clients):
    return 1000 * clients / (1 + 0.03 * (clients - 1) + clients * (clients - 1) / 900)


@pytest.fixture
def rng(salt):
    return np.random.default_rng(salt)


@pytest.fixture
def search(rng):
    """Run a search with 2% noise."""

    def run(mean, **options):
        def measure(setting):
            level = mean(setting)
            return level if isinstance(level, str) else level * rng.normal(1, 0.02)

        return dialin.seek(measure, seed=int(rng.integers(1000)), **CLIENTS | options)

    return run


@pytest.fixture
def searches(search):
    return lambda mean, **options: [search(mean, **options) for _ in range(3)]


def error_against_quadrature(rng):
    family, places = Family(Axis(1, 256)), np.array([3.0, 10, 20, 40, 90, 200])
    worlds = family.worlds(0.1 * rng.standard_normal((likelihood.PeakModel.parameters, 4)) + 0.5)
    curves = family.curves(worlds, places)
    readings = Readings(EVERY[:6], places, np.ones(6), np.exp(curves[:, 0] + 9.0), np.zeros(6))
    sites = gather(readings, 1, Tolerance(0.03, True), False)
    sites = sites._replace(heights=curves.mean(axis=1).astype(float))
    sds = np.sqrt(np.add(*likelihood.variances(worlds, sites, curves.max(axis=0) - curves)))
    levels = np.linspace(-1, 1, 4001)[:, None, None]
    densities = stats.t.pdf(sites.heights[:, None], 30, curves + levels, sds).prod(axis=1)
    exact = np.log(integrate.trapezoid(densities, levels.ravel(), axis=0))
    return np.ptp(likelihood.fit(worlds, sites, curves).log_likelihood - exact)


def test_the_level_is_integrated_out_as_by_quadrature(rng):
    """Laplace's method is not exact. The log likelihoods that are compared span about 35."""
    assert_mostly(lambda _: error_against_quadrature(rng) < 0.5, misses=0.25, broken=0.45)


def test_confidence_is_true_after_a_few_tries(rng):
    hits, claims = [], []
    for seed in range(20):
        scale = rng.uniform(0.5, 3)

        def measure(clients, scale=scale):
            return throughput(clients / scale) * rng.normal(1, 0.06)

        result = dialin.seek(measure, **CLIENTS, tries=6, seed=seed)
        hits.append(throughput(result.setting / scale) >= 0.97 * throughput(EVERY / scale).max())
        claims.append(result.confidence)
    assert np.mean(hits) > 0.7
    assert -0.3 < np.mean(claims) - np.mean(hits) < 0.15


@pytest.mark.parametrize("high", [256, None])
def test_lands_on_the_peak_at_a_setting_that_it_tried(search, high):
    def lands(_):
        top, result = throughput(EVERY).max(), search(throughput, high=high)
        assert result.verdict != "landed" or result.setting in dict(result.history)
        assert max(dict(result.history)) < 5000
        near = throughput(result.setting) >= 0.97 * top and abs(result.response / top - 1) <= 0.06
        return result.verdict == "landed" and near and result.second_peak is None

    assert_mostly(lands, misses=0.15, broken=0.65)


def test_finds_a_minimum_below_zero(rng):
    options = {"low": -5, "high": 5, "target": "min", "tolerance": 0.3, "seed": 0}
    found = [dialin.seek(lambda x: rng.normal((x - 2) ** 2 - 9, 0.1), **options) for _ in range(3)]
    assert np.median([result.setting for result in found]) == pytest.approx(2, abs=0.3**0.5)


def test_says_when_the_best_is_at_an_end(search):
    def says(_):
        result = search(np.sqrt)
        return result.setting >= 241 and "end of the range" in "".join(result.notes[:1])

    assert_mostly(says, misses=0.1, broken=0.6)


def test_the_knee_is_near_the_lowest_setting_that_will_do(search):
    def near(_):
        return 38 <= search(lambda n: min(n, 40), find="lowest", tolerance="5%").setting <= 57

    assert_mostly(near, misses=0.15, broken=0.65)


def test_a_second_peak_is_reported(searches):
    results = [result for result in searches(two_peaks) if abs(result.setting - 210) < 10]
    assert any(abs((result.second_peak or -99) - 50) < 30 for result in results)


def test_a_second_peak_seen_only_by_its_slopes_is_climbed():
    """It is the higher one."""

    def outcome(x):
        return 100 * np.exp(-(((x - 20) / 9) ** 2)) + 115 * np.exp(-(((x - 70) / 10) ** 2)) + 10

    settings = [0, 9, 15, 18, 20, 20.5, 22, 25, 41, 59, 81, 100]
    seeker = Seeker(low=0, high=100, target="max", seed=0)
    for setting in settings:
        seeker.tell(setting, outcome(setting))
    assert not seeker.done
    assert seeker.run(outcome).setting == pytest.approx(70, abs=3)


def test_is_seldom_sure_of_a_hill_beside_a_higher_spike(search, rng):
    def spared(_):
        at = rng.uniform(160, 240)

        def mean(n):
            return 1 + 10 * np.exp(-(((n - 80) / 50) ** 2)) + 14 * np.exp(-(((n - at) / 14) ** 2))

        result = search(mean)
        return result.confidence < 0.95 or abs(result.setting - at) < 10

    assert_mostly(spared, misses=0.1, broken=0.4)


def test_a_landing_names_the_widest_gap_and_none_is_wide(searches):
    result = next(result for result in searches(throughput) if result.verdict == "landed")
    first, last = result.details["untried"]
    assert last - first + 2 == np.diff(np.unique([0, *dict(result.history), 257])).max() < 256 / 5
    assert result.message.endswith(f"the widest gap is from {first} to {last}.")


def test_a_search_that_is_cut_short_names_what_it_left_untried(search):
    result = search(two_peaks, start=40, max_step=30, tries=3)
    assert result.details["untried"] == [max(dict(result.history)) + 1, 256]


def test_stays_within_a_limit_that_binds_and_names_it(rng):
    def load_test(n):
        return {"goodput": throughput(n) * rng.normal(1, 0.01), "p99": rng.normal(10 * n, 2)}

    options = CLIENTS | {"metric": "goodput", "seed": 0}

    def stays(_):
        result = dialin.seek(load_test, limits="p99 <= 125", **options)
        assert result.setting <= 12
        return (result.setting, result.binding) == (12, "p99 <= 125")

    assert_mostly(stays, misses=0.12, broken=0.75)
    assert dialin.seek(load_test, limits="p99 <= 1", **options).verdict == "out of reach"


@pytest.mark.parametrize("outcome", [SKIP, TOO_FAR])
def test_never_answers_where_tries_fail(searches, outcome):
    results = searches(lambda n: outcome if n > 16 else throughput(n), high=24)
    assert 14 <= np.median([result.setting for result in results]) <= 16


def test_counts_peak_as_rates(rng):
    def sales(price):
        return int(rng.binomial(2000, 0.2 * np.exp(-(((price - 6) / 3) ** 2)))), 2000

    def finds(seed):
        result = dialin.seek(sales, low=0, high=10, target="max", tolerance="10%", seed=seed)
        return abs(result.setting - 6) <= 1.1 and abs(result.response - 0.2) <= 0.04

    assert_mostly(finds, misses=0.05, broken=0.7)


def test_without_noise_no_setting_is_measured_twice_and_a_cusp_is_found(salt):
    options = CLIENTS | {"target": "min", "exact": True, "seed": salt}
    result = dialin.seek(lambda n: 1 + abs(n - 30), **options)
    assert (result.setting, len(dict(result.history))) == (30, result.tries_used)


def test_asks_in_flight_differ_and_a_saved_search_goes_on_alike(rng):
    seeker = Seeker(**CLIENTS, seed=1)
    seeker.warm_start([(n, throughput(n) * rng.normal(1, 0.05)) for n in (2, 9, 70, 200)])
    for _ in range(2):
        asked = [seeker.ask() for _ in range(3)]
        assert len(set(asked)) == 3
        for clients in asked:
            seeker.tell(clients, throughput(clients) * rng.normal(1, 0.05))
    resumed = Seeker.from_json(seeker.to_json())
    assert (resumed.ask(), resumed.summary()) == (seeker.ask(), seeker.summary())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"limits": "p99 <= 3"}, "give metric"),
        ({"limits": "<= 3", "metric": "goodput"}, "named metric"),
        ({"tolerance": -1}, "tolerance"),
    ],
)
def test_refuses_an_unclear_goal(options, cause):
    with pytest.raises(InputError, match=cause):
        Seeker(**CLIENTS | options)


def test_a_small_peak_on_a_high_level(rng):
    def score(n):
        return 1e6 + 100 * np.exp(-(np.log(n / 50) ** 2) / 2)

    options = CLIENTS | {"tolerance": 5, "seed": 0}

    def lands(_):
        result = dialin.seek(lambda n: rng.normal(score(n), 1), **options)
        return result.verdict == "landed" and score(result.setting) >= score(50) - 5

    assert_mostly(lands, misses=0.1, broken=0.6)


def test_says_when_the_setting_hardly_matters(searches):
    results = searches(lambda n: 100, tolerance="10%")
    assert any("hardly matters" in note for result in results for note in result.notes)


def two_peaks(n):
    return 2 + 6 * np.exp(-(((n - 50) / 30) ** 2)) + 9 * np.exp(-(((n - 210) / 30) ** 2))


@pytest.mark.parametrize("care", [{"max_step": 60}, {"too_far": "high"}])
def test_a_careful_search_still_looks_for_a_higher_peak(search, care):
    def finds(_):
        return abs(search(two_peaks, start=40, **care).setting - 210) < 15

    assert_mostly(finds, misses=0.17, broken=0.65)


@pytest.mark.parametrize("care", [{"high": None}, {"approach": "below"}, {"max_step": 5}])
def test_a_search_that_cannot_look_everywhere_says_where_it_did(searches, care):
    results = searches(lambda n: throughput(3 * n), start=1, tolerance="10%", **care)
    result = next(result for result in results if result.verdict == "landed")
    searched = f"from 1 to {max(dict(result.history)):,}"
    assert searched in result.message
    assert searched in result.notes[-1]


@pytest.mark.parametrize("mean", [throughput, lambda n: min(n, 30)], ids=["peak", "plateau"])
def test_with_no_upper_bound_it_stays_near_its_answer(search, mean):
    result = cache(lambda _: search(mean, high=None))
    rates = {"misses": 0.15, "broken": 0.65}
    assert_mostly(lambda run: mean(result(run).setting) >= 0.97 * mean(30), **rates)
    assert_mostly(lambda run: max(dict(result(run).history)) < 10 * 30, **rates)
