import math
import os
from functools import cache

import numpy as np
import pytest
from scipy.optimize import brentq

from dialin import Seeker, seek
from dialin.seeking import TOO_FAR, Verdict
from tests.rates import assert_mostly

SALT = int(os.environ.get("DIALIN_TEST_SALT", 0))
BAND = {"low": 0, "high": 1, "target": 50, "tolerance": 1}


def noisy(curve, noise, seed):
    rng = np.random.default_rng([SALT, seed])
    return lambda setting: curve(setting) + noise * rng.normal()


def search(curve, noise, **options):
    """Return a function from the number of a run to its result, which is made when asked for."""
    return cache(lambda run: seek(noisy(curve, noise, run), seed=run, **BAND | options))


def searches(curve, noise, runs=6, **options):
    return list(map(search(curve, noise, **options), range(runs)))


def line(setting):
    return 50 + 60 * (setting - 0.3)


@pytest.mark.parametrize(
    "curve",
    [line, lambda x: 90 - 50 * x, lambda x: 5 * math.exp(4 * x), lambda x: 8 / max(0.7 - x, 0.01)],
    ids=["rising", "falling", "exponential", "queue"],
)
def test_lands_and_brackets_the_root(curve):
    root = brentq(lambda setting: curve(setting) - 50, 0, 1)
    results = searches(curve, noise=1, runs=12)
    assert sum(abs(curve(result.setting) - 50) <= 1 for result in results) >= 10
    assert sum(result.interval[0] <= root <= result.interval[1] for result in results) >= 8
    assert np.mean([len(result.history) for result in results]) < 20


def test_confidence_matches_the_hit_rate():
    """After six tries on this line, two in three hit. The claims average 0.77."""
    runs = search(line, noise=2, tries=6, stop_early=False)
    assert_mostly(lambda run: abs(line(runs(run).setting) - 50) <= 1, misses=0.38, broken=0.56)
    results = [runs(run) for run in range(16)]
    assert np.mean([result.confidence for result in results]) == pytest.approx(0.66, abs=0.21)
    assert np.median([result.more_tries or 0 for result in results]) > 3


def test_a_wild_first_reading_does_not_derail_it():
    def lands(seed):
        measure, errors = noisy(line, 1, seed), iter([-40])
        result = seek(lambda setting: measure(setting) + next(errors, 0), seed=seed, **BAND)
        return abs(line(result.setting) - 50) <= 1

    assert_mostly(lands, misses=0.1, broken=0.55)


@pytest.mark.parametrize(
    ("curve", "verdict", "misses"),
    [
        (lambda x: 65, Verdict.OUT_OF_REACH, 0.15),
        (lambda x: 10 + 30 * x, Verdict.OUT_OF_REACH, 0.1),
        (lambda x: 40 if x < 0.37 else 62, Verdict.JUMPS, 0.3),
    ],
    ids=["flat", "short", "step"],
)
def test_says_why_it_cannot_land(curve, verdict, misses):
    runs = search(curve, noise=1)
    assert_mostly(lambda run: runs(run).verdict is not Verdict.LANDED, misses=0.02, broken=0.4)
    assert_mostly(lambda run: runs(run).verdict is verdict, misses=misses, broken=0.65)
    for result in map(runs, range(5)):
        tried = {told.setting for told in result.history}
        assert result.verdict is not Verdict.OUT_OF_REACH or {0, 1} <= tried


def test_a_jump_little_larger_than_the_noise_is_not_landed_on():
    results = searches(lambda x: line(x) / 3 + (31.8 if x < 0.3 else 34.9), 1, runs=12, tries=20)
    assert [result.verdict for result in results].count(Verdict.LANDED) <= 2


def test_readings_to_either_side_do_not_show_what_lies_between():
    """A line through both groups is on target midway, but so is a jump from one to the other."""
    seeker, measure = Seeker(**BAND, seed=SALT), noisy(line, 0.3, 0)
    seeker.warm_start([(x, measure(x)) for x in [0.1, 0.5, *[0.27, 0.33] * 8]])
    assert seeker.result().verdict is Verdict.NEEDS_MORE
    result = seeker.run(measure)
    assert (result.verdict, result.tries_used <= 3) == (Verdict.LANDED, True)


@pytest.mark.parametrize(
    ("curve", "options"),
    [
        (lambda x: 50 + 20 * math.tanh(500 * (x - 0.37)), {}),
        (lambda x: 50 + math.cos(x) - x, {"tolerance": 1e-8}),
        (lambda x: x / 6, {"high": 10**9, "integer": True}),
        (lambda x: (x / 40) ** 2, {"low": 1, "high": 10**5, "tries": 14}),
    ],
    ids=["cliff", "fine tolerance", "huge range", "power law"],
)
def test_a_steep_response_is_neither_a_jump_nor_out_of_reach(curve, options):
    results = searches(curve, noise=0, runs=3, **options)
    tolerance = (BAND | options)["tolerance"]
    assert sum(abs(curve(result.setting) - 50) <= tolerance for result in results) == 3
    assert {result.verdict for result in results} <= {Verdict.LANDED, Verdict.NEEDS_MORE}


def test_an_integer_knob_can_step_over_the_band():
    result = seek(lambda n: 3 * n, low=0, high=99, integer=True, target=61.5, tolerance=0.5, seed=0)
    assert (result.verdict, result.setting in (20, 21)) == (Verdict.JUMPS, True)


def test_a_hump_is_not_monotone():
    seeker = Seeker(**BAND, seed=0)
    seeker.warm_start([(x, 45 - 160 * (x - 0.5) ** 2) for x in np.linspace(0, 1, 15)])
    result = seeker.run(noisy(lambda x: 45 - 160 * (x - 0.5) ** 2, 0.3, 0))
    assert result.verdict is Verdict.NOT_MONOTONE
    assert abs(result.setting - 0.5) < 0.08  # Within one tolerance of the top.


def test_does_not_give_up_on_a_target_that_a_try_has_passed():
    results = searches(lambda x: 120 * math.exp(-(((x - 0.25) / 0.12) ** 2)), 0.5)
    assert Verdict.OUT_OF_REACH not in {result.verdict for result in results}


def test_log_scale_and_relative_tolerance():
    result = seek(math.sqrt, low=1, high=1e9, log=True, target=300, tolerance="2%", seed=0)
    assert math.sqrt(result.setting) == pytest.approx(300, rel=0.02)


def test_pass_fail_with_guessing():
    def rate(setting):
        return 0.5 + 0.48 / (1 + math.exp((0.4 - setting) / 0.06))

    rng = np.random.default_rng(SALT)
    options = {"target": 0.75, "tolerance": 0.08, "guess": 0.5, "lapse": 0.02, "increasing": True}

    def lands(seed):
        found = seek(
            lambda x: rng.random() < rate(x), low=0, high=1, tries=100, seed=seed, **options
        )
        return abs(rate(found.setting) - 0.75) <= 0.08

    assert_mostly(lands, misses=0.13, broken=0.6)


def test_approach_from_below_keeps_its_step_and_barely_overshoots():
    [result] = searches(line, noise=0.5, runs=1, approach="below", max_step=0.05)
    settings = [told.setting for told in result.history]
    assert settings[0] == 0
    assert np.abs(np.diff(settings)).max() <= 0.05 + 1e-12
    assert max(settings) < 0.33
    assert result.verdict is Verdict.LANDED


@pytest.mark.parametrize(
    ("boundary", "verdict"), [(0.4, Verdict.LANDED), (0.2, Verdict.OUT_OF_REACH)]
)
def test_backs_away_from_tries_that_go_too_far(boundary, verdict):
    result = seek(lambda x: TOO_FAR if x > boundary else line(x), seed=0, **BAND)
    assert result.verdict is verdict
    assert result.setting < boundary


def test_a_dose_of_zero_is_the_control_group():
    seeker = Seeker(low=0.5, high=20, log=True, target=0.5, tolerance=0.1, seed=SALT)
    doses = [0, 0.944, 2.18, 4.14, 8.37, 16.1]
    table = {"dose": doses, "n": [160] + [80] * 5, "hit": [3, 1, 1, 5, 8, 80]}
    seeker.warm_start(table, setting="dose", outcome=("hit", "n"))
    assert 8.37 < Seeker.from_json(seeker.to_json()).result().setting < 16.1


def test_first_tries_near_the_target_do_not_leave_the_slope_unlearnt():
    """The first try is within noise of the target, but out of the band."""
    results = searches(lambda x: 50 + 15 * (x - 0.6), 1, runs=12, tries=12, stop_early=False)
    assert sum(abs(result.setting - 0.6) <= 1 / 15 for result in results) >= 10
    assert min(np.ptp([told.setting for told in result.history]) for result in results) > 0.1


def test_a_jump_that_is_pinned_to_the_last_digit_is_not_taken_for_a_root():
    seeker = Seeker(**BAND, exact=False, seed=SALT)
    measure = noisy(lambda x: 52 if x > 0.37 else 48, 0.3, 0)
    result = seeker.run(measure, stop_early=False)
    for _ in range(10):
        seeker.tell(setting := seeker.ask(), measure(setting))
    assert max(result.confidence, seeker.result().confidence) < 0.5
