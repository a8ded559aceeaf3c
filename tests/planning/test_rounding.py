"""Plans on a grid, against the continuous process that the grid stands for."""

import numpy as np
import pytest
from scipy import stats

import dialin
from dialin.planning import ErrorModel, Planner, grid, load_plan
from dialin.planning.lock_examples import hidden_offset, sticking_move
from dialin.planning.solving.unrounded import follow_unrounded


def model(effect, **changes):
    shared = {"errors": grid(-8, 8, 1), "settings": grid(0, 12, 1), "tolerance": 1.5}
    return ErrorModel(**shared | {"effect": effect, "moves": [-2, -1, 1, 2]} | changes)


def delivered(plan, gain, spread, start, rng, runs=4000):
    """Follow the plan's table from the nearest point, while the error itself is never rounded."""
    errors, settings = np.full(runs, start), np.full(runs, 6)
    hit, own = np.zeros(runs, bool), plan.model
    moves = np.full(runs, plan.move(error=start, setting=6))
    for left in range(plan.tries - 1, -1, -1):
        errors, settings = rng.normal(errors + gain * moves, spread * abs(moves)), settings + moves
        hit |= own.within(errors)
        outside = np.flatnonzero(~own.within(own.errors))
        nearest = outside[abs(own.errors[outside] - errors[:, None]).argmin(axis=1)]
        moves = plan.moves[left, 0, nearest, settings.astype(int)]
    return hit.mean()


def test_the_chance_claimed_on_a_coarse_grid_is_delivered(salt):
    rng, gaps = np.random.default_rng(salt), []
    for _ in range(12):
        gain, spread = rng.uniform(0.3, 0.9), rng.uniform(0.03, 0.3)
        start = -0.5 - 6 * gain + rng.normal(0, 2 * spread)  # Just about within reach.
        effect = {"mean": f"error + {gain} * move", "sd": f"{spread} * abs(move)"}
        plan = dialin.plan(model(effect, tolerance=0.5), tries=3)
        claimed = plan.chance(error=start, setting=6)
        assert plan.outlook(error=start, setting=6).chance == pytest.approx(claimed)
        gaps.append(claimed - delivered(plan, gain, spread, start, rng))
    assert max(map(abs, gaps)) < 0.05
    assert abs(np.mean(gaps)) < 0.02


@pytest.mark.parametrize("gain", [0.55, 0.9, 0.8765432])
def test_rounding_gains_an_exact_move_no_reach(gain, tmp_path):
    plan = dialin.plan(model(f"error + {gain} * move", moves=[1]), tries=6)
    plan.save(tmp_path / "plan.json")
    for each in (plan, load_plan(tmp_path / "plan.json")):
        assert each.chance(error=-7, setting=0) == 0
        assert each.chance(error=-1.6 - 5 * gain, setting=0) == pytest.approx(1)


def test_a_grid_that_cannot_be_divided_keeps_the_mean_of_a_move():
    wide = model("error + 0.6 * move", errors=grid(-600, 600, 1), moves=[1])
    assert wide.is_coarse
    assert wide.effects[0, 0, 1, 100] @ wide.errors == pytest.approx(-499.4)


def test_one_try_from_between_points_has_the_continuous_chance():
    plan = dialin.plan(model({"mean": "error + 2 * move", "sd": "abs(move)"}), tries=1)
    expected = np.diff(stats.norm(-1.45, 1).cdf([-1.5, 1.5]))[0]
    assert plan.model.errors.size == 17
    assert plan.chance(error=-3.45, setting=12 - 1) == pytest.approx(expected)
    planner = Planner.following(plan, {"error": -3.45, "setting": 11})
    assert planner.summary()["chance"] == pytest.approx(expected)


@pytest.mark.parametrize(
    "effect",
    [
        lambda error, move: stats.randint(error + move - 1, error + move + 1),
        lambda error, move: {k: 0.5 * k for k in range(-8, 9)}[float(error)] + 0.3 * move,
    ],
    ids=["whole steps", "a look-up"],
)
def test_an_effect_that_has_meaning_only_on_the_grid_keeps_it(effect):
    plan = dialin.plan(model(effect), tries=2)
    assert plan.model.errors.size == 17
    assert plan.chance(error=-3.2, setting=6) == plan.chance(error=-3, setting=6)


def test_a_move_that_may_stick_is_the_papers_second_deadlock(cli):
    plan, start = sticking_move(0.3)
    assert plan.chance(**start) == pytest.approx(1 - 0.3**5)
    (lock,) = plan.locks(**start)
    assert (lock.kind, set(lock.settings)) == ("deadlock", {start["setting"]})
    assert lock.chance == pytest.approx(0.3)
    plan.save("stick.json", start)
    assert cli("plan", "stick.json", "--locks", "--json").json()["locks"][0]["kind"] == "deadlock"
    assert sticking_move(0)[0].locks(**start) == []


def test_a_move_that_may_overshoot_both_ways_is_a_livelock():
    landing = np.zeros((3, 3, 3))  # From each setting: hold, down, up.
    landing[:, 0], landing[:, 1:] = np.eye(3), [[1, 0, 0], [0, 0, 1]]
    landing[0, 2], landing[2, 1] = [0, 0.6, 0.4], [0.5, 0.5, 0]
    line = {"kind": "setting", "response": "setting", "settings": [-1, 0, 1], "tolerance": 0.1}
    plan = dialin.plan(line | {"moves": [-1, 1], "landing": landing}, tries=4)
    (lock,) = plan.locks(setting=-1)
    assert (lock.kind, lock.settings) == ("livelock", (1, -1, 1, -1))
    assert lock.chance == pytest.approx(0.4 * 0.5)


def test_the_papers_first_deadlock_ends_with_a_memory():
    plan, start = hidden_offset()
    assert plan.locks(**start)[0].kind == "deadlock"
    assert 1 in plan.locks(**start)[0].offsets
    assert hidden_offset("tried")[0].locks(**start) == []


@pytest.mark.parametrize("effect", ["error + move", lambda error, move: error + move])
def test_exact_moves_from_between_points_stay_between_them(effect):
    plan = dialin.plan(model(effect, tolerance=0.2), tries=3)
    assert plan.chance(error=-4.4, setting=6) == 0
    assert plan.chance(error=-4.1, setting=6) == plan.chance(error=-4, setting=6) == 1


@pytest.mark.parametrize(
    "effect",
    [
        {"mean": "error + 10 * move", "sd": "0.3 * abs(move)"},
        lambda error, move: stats.norm(error + 10 * move, 0.3 * abs(move)),
    ],
)
def test_a_grid_too_wide_to_divide_claims_what_it_delivers(effect, salt):
    plan = dialin.plan(model(effect, errors=grid(-3000, 3000, 10), tolerance=0.5), tries=3)
    real = delivered(plan, 10, 0.3, -40.0, np.random.default_rng(salt))
    assert plan.model.is_coarse
    assert np.isnan(plan.table()["chance"]).all()
    assert np.isnan(plan.chances).all()
    assert "no figures for all starts" in " ".join(str(dialin.report(plan)).split())
    with pytest.raises(dialin.InputError, match="for locks, narrow it"):
        plan.locks(error=-40, setting=6)
    if callable(effect):
        with pytest.raises(dialin.InputError, match="narrow errors"):
            Planner(plan.model)
    assert plan.outlook(error=-40, setting=6).chance == pytest.approx(real, abs=0.035)
    assert plan.chance(error=-40, setting=6) == plan.outlook(error=-40, setting=6).chance


def test_an_effect_that_magnifies_the_error_gets_a_finer_grid(salt):
    rng = np.random.default_rng(salt)
    steep = model({"mean": "10 * error + move", "sd": 1}, moves=[-5, 5], tolerance=0.3)
    plan = dialin.plan(steep, tries=2)
    first = rng.normal(0, 1, 20_000)
    moves = plan.moves[1, 0, steep.nearest_misses(first), 1]
    hits = steep.within(first) | steep.within(rng.normal(10 * first + moves, 1))
    assert plan.chance(error=0.5, setting=6) == pytest.approx(hits.mean(), abs=0.015)


@pytest.mark.parametrize("during_move", [True, False])
@pytest.mark.parametrize("clip", [True, False])
def test_unrounded_runs_agree_with_a_fine_grid(during_move, clip):
    wind = {"values": [0, 2], "transitions": [[0.7, 0.3], [0.4, 0.6]], "during_move": during_move}
    effect = {"mean": "error + 2 * move + condition", "sd": 2}
    fine = model(effect, errors=grid(-6, 6, 0.1), conditions=wind, clip=clip, move_cost=1)
    plan = dialin.plan(fine, tries=3)
    expected = plan.outlook(error=5, setting=1, condition=2)
    found = follow_unrounded(fine, plan.policy[:0:-1], 1, 5, 1)
    assert found.hit_at == pytest.approx(expected.hit_at, abs=0.005)
    assert found.off_grid == pytest.approx(expected.off_grid, abs=0.01)
    assert found.expected_cost == pytest.approx(expected.expected_cost, abs=0.02)


def test_a_needlessly_wide_grid_still_gives_a_good_plan(tmp_path):
    effect = {"mean": "error + 3 * move", "sd": "0.9 * abs(move)"}
    narrow, wide = (
        dialin.plan(model(effect, errors=errors), tries=3)
        for errors in (grid(-30, 30, 1), grid(-3000, 3000, 10))
    )
    start = {"error": -10, "setting": 6}
    assert wide.chance(**start) == pytest.approx(narrow.chance(**start), abs=0.01)
    wide.save(tmp_path / "plan.json")
    assert (load_plan(tmp_path / "plan.json").policy == wide.policy).all()
