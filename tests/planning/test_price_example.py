"""The paper's price example, against values from independent implementations."""

import os

import numpy as np
import pytest

import dialin
from dialin.planning import Peaked, grid, price_example, run_with_jumps
from dialin.reports.reproduce.nasir_baig import section

SALT = int(os.environ["DIALIN_TEST_SALT"])
START = {"error": -5, "setting": 3.0}


@pytest.fixture(scope="module")
def likeliest():
    return dialin.plan(price_example(), tries=5)


@pytest.fixture(scope="module")
def discounted():
    return dialin.plan(price_example(), tries=5, objective="discounted")


def test_figure_2():
    model = price_example()
    row = model.effects[0, 0, list(model.moves).index(4), 5]
    assert row * 186 == pytest.approx([0] * 5 + [*range(11, 16), *range(16, 5, -1)])


@pytest.mark.parametrize("power", [0, 1, 2, 7, 20])
def test_power_sums_normalise_the_peaked_family(power):
    effects = Peaked(power).tabulate(grid(-10, 10, 1), np.array([0, 0.1, -0.5, 2, -4]))
    assert effects.sum(axis=-1) == pytest.approx(1, abs=1e-12)


def test_best_chances(likeliest):
    chances = [likeliest.chance(**START, tries_left=left) for left in range(6)]
    assert chances == pytest.approx([0, 0.244186, 0.457228, 0.611583, 0.720970, 0.799542], abs=1e-6)
    assert likeliest.chance(error=10, setting=1.5) == pytest.approx(0.749852, abs=1e-6)
    assert likeliest.chances[5][~likeliest.model.in_band].mean() == pytest.approx(
        0.785142, abs=1e-6
    )


def test_discounted_value(discounted):
    assert discounted.value(**START) == pytest.approx(14.618358, abs=1e-6)
    assert discounted.value(error=0, setting=3.0) == pytest.approx(20, abs=1e-6)


def test_moves_needed_under_the_discounted_policy(discounted):
    within = discounted.model
    outside = ~within.in_band / (~within.in_band).sum()
    hit_at = []
    for actions in discounted.policy[:0:-1]:
        hit, outside = within.advance(outside, actions)
        hit_at.append(hit)
    mean = np.average(range(1, 6), weights=hit_at)
    sd = np.average((np.arange(1, 6) - mean) ** 2, weights=hit_at) ** 0.5
    assert (mean, sd) == pytest.approx((2.53, 1.33), abs=0.02)


def test_the_plan_holds_inside_the_band_and_at_the_deadline(likeliest):
    assert likeliest.move(error=1, setting=3.0) == 0
    assert likeliest.chance(error=1, setting=3.0, tries_left=0) == 1
    assert likeliest.move(**START, tries_left=0) == 0


def test_an_error_just_outside_the_band_is_not_rounded_into_it(likeliest):
    assert likeliest.chance(error=1.2, setting=3) == likeliest.chance(error=2, setting=3)


def test_tries_needed(likeliest):
    assert likeliest.tries_needed(0.6, **START) == 3
    longer = dialin.plan(price_example(), tries=likeliest.tries_needed(0.95, **START))
    assert longer.chance(**START, tries_left=longer.tries - 1) < 0.95 <= longer.chance(**START)
    assert likeliest.tries_needed(1, limit=12, **START) is None


def test_the_run_jumps_every_seven_steps_and_otherwise_holds_the_band(discounted):
    run = run_with_jumps(discounted, steps=700, seed=SALT)
    rounds = np.abs(run.errors.reshape(-1, 7)) <= 1
    assert (np.diff(rounds.astype(int)) >= 0).all()
    needed = rounds.argmax(axis=1)
    assert run.tries.tolist() == needed[needed > 0].tolist()
    assert run.failures == (~rounds.any(axis=1)).sum() > 0


def test_the_reproduction_says_that_the_policy_sometimes_fails():
    claims = {claim.what: claim for claim in section(seed=SALT).claims}
    assert claims["Table 1: mean moves to the band"].ours == pytest.approx(2.53, abs=0.1)
    assert not claims["Fig. 5: spells that miss the deadline"].agrees
