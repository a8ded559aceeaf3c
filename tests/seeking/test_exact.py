"""Searches with no noise, against brute force."""

import math

import numpy as np
import pytest

from dialin import Seeker, seek
from dialin.seeking import SKIP, TOO_FAR, Verdict

WHOLE = {"low": 1, "high": 300, "integer": True}


def tried(result):
    return [told.setting for told in result.history]


@pytest.mark.parametrize("find", ["highest", "lowest"])
def test_finds_the_very_edge_of_any_monotone_table(find, salt):
    rng = np.random.default_rng(salt)
    for _ in range(30):
        sizes = np.cumsum(rng.exponential(1, 301) ** 3 * (rng.random(301) < 0.7))
        sizes = sizes if find == "highest" else sizes[::-1]
        level = rng.uniform(-0.1, 1.1) * sizes.max()
        result = seek(sizes.item, limits=f"<= {level}", find=find, exact=True, **WHOLE)
        passing = 1 + np.flatnonzero(sizes[1:] <= level)
        assert result.verdict == ("landed" if len(passing) else "out of reach")
        assert not len(passing) or result.setting == passing[-1 if find == "highest" else 0]
        assert len(set(tried(result))) == result.tries_used <= 20


def test_one_equal_repeat_shows_that_there_is_no_noise(salt):
    result = seek(lambda q: round(9000 * 1.02**q), limits="<= 150000", seed=salt, **WHOLE)
    assert (result.setting, result.interval, result.exact) == (142, (142, 143), True)
    assert result.tries_used == len(set(tried(result))) + 1 <= 9


@pytest.mark.parametrize(
    "told",
    [
        [(50, 19), (50, 19)],
        [(50, 0), (50, 0), (50, 0), (50, 0)],
        [(20, 7.31), (80, 30_000), (90, 30_000), (90, 30_000)],
        [(50, 18.274), (50, 18.274), (60, 25.1), (60, 25.3)],
        [(50, True)] * 20,
    ],
    ids=["coarse", "zero", "clipped", "contradicted", "pass or fail"],
)
def test_repeats_that_noise_could_give_do_not(told):
    seeker = Seeker(limits="<= 20", **WHOLE)
    seeker.warm_start(told)
    assert not seeker.result().exact


@pytest.mark.parametrize("fits", [lambda n: n <= 2917, lambda n: n <= 2917 or TOO_FAR])
def test_a_crash_takes_no_more_tries_than_bisection(fits):
    result = seek(fits, low=1, high=4096, integer=True, limits=">= 100%", exact=True)
    assert (result.setting, result.tries_used) == (2917, 12)


@pytest.mark.parametrize(
    ("options", "edge"),
    [
        ({"low": 16, "step": 16}, 992),
        ({"low": 0.1, "high": 2000, "step": 0.1}, 1000.3),
        ({"values": [8, 160, 240, 4800]}, 240),
        ({"low": 1}, pytest.approx(999.85, abs=0.51)),
    ],
)
def test_keeps_to_the_allowed_settings(options, edge):
    assert seek(math.sqrt, limits=f"<= {1000.35**0.5}", exact=True, **options).setting == edge


def test_a_skipped_setting_is_passed_over():
    result = seek(lambda n: SKIP if 98 <= n <= 101 else n, limits="<= 100", exact=True, **WHOLE)
    assert (result.setting, result.interval) == (97, (97, 102))
    assert len(set(tried(result))) == result.tries_used


def test_never_lands_in_a_dip(salt):
    def score(crf):
        knots = [10, 12, 14, 15, 19, 20, 32, 55], [95.5, 96, 95.9, 84.6, 84.1, 94.9, 92.6, 82]
        return float(np.interp(crf, *knots))

    for high in (32, 55):
        options = {"low": 10, "high": high, "integer": True, "limits": ">= 95", "seed": salt}
        assert seek(score, exact=True, **options).setting == 14
        result = seek(score, **options)
        assert result.verdict is not Verdict.LANDED or score(result.setting) >= 95


@pytest.mark.parametrize(
    ("curve", "verdict", "setting"),
    [
        (lambda x: 20 * math.exp(3 * x), Verdict.LANDED, math.log(2.5) / 3),
        (lambda x: 10 + 30 * x, Verdict.OUT_OF_REACH, 1),
        (lambda x: 40 if x < 0.37 else 59 + x, Verdict.JUMPS, 0.37),
        (lambda x: 45 - 160 * (x - 0.6) ** 2, Verdict.NOT_MONOTONE, 0.6),
    ],
)
def test_each_verdict_on_a_target(curve, verdict, setting):
    result = seek(curve, low=0, high=1, target=50, tolerance=0.01, exact=True)
    assert (result.verdict, result.setting) == (verdict, pytest.approx(setting, abs=0.1))
