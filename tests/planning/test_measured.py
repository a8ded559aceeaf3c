"""Plans that use a model's structure, against the same models written out state by state."""

import itertools
import math
import os

import numpy as np
import pytest
from scipy import stats

import dialin
from dialin.errors import LimitError
from dialin.planning import (
    Conditions,
    ErrorModel,
    Planner,
    SettingModel,
    grid,
    price_example,
    run_with_jumps,
)

SALT = int(os.environ["DIALIN_TEST_SALT"])
TRIES = 3


def random_model(kind, during_move, seed=0):
    random = np.random.default_rng([SALT, seed])
    shared = {
        "settings": [0, 1, 2, 4],
        "moves": [-1, 2] if seed % 2 else None,
        "move_cost": 0.05,
        "tolerance": 0.5,
        "conditions": Conditions([0, 1], random.dirichlet([1, 1], 2), during_move),
    }
    actions = 3 if seed % 2 else 4
    if kind == "error":
        effect = random.dirichlet([0.4] * 3, (2, 4, actions, 3))
        return ErrorModel(errors=[-1, 0, 1], effect=effect, **shared)
    landing = random.dirichlet([0.4] * 4, (2, 4, actions))
    return SettingModel(response=[[1, 0, 2, 3], [1, 2, 3, 0]], landing=landing, **shared)


def outcomes(model, state, action):
    """Yield the next state, whether the try hit, and the chance of that."""
    seen, error, setting = state
    for later, chance in enumerate(model.conditions.transitions[seen]):
        acting = later if model.conditions.during_move else seen
        if isinstance(model, ErrorModel):
            row = model.effects[acting, setting, action, error]
            ends = [(index, model.targets[setting, action]) for index in range(3)]
        else:
            row, ends = model.landings[acting, setting, action], [(0, end) for end in range(4)]
        for end, share in zip(ends, row, strict=True):
            yield (later, *end), model.in_band[acting, *end], chance * share


def brute_chance(model, state, left):
    return left and max(
        sum(
            chance * (1 if hit else brute_chance(model, following, left - 1))
            for following, hit, chance in outcomes(model, state, action)
        )
        for action in np.flatnonzero(model.targets[state[2]] >= 0)
    )


def outside(model):
    for index in np.flatnonzero(~model.in_band):
        yield np.unravel_index(index, model.shape), model.state_at(index)


every_model = pytest.mark.parametrize(
    "model",
    [
        random_model(*case)
        for case in itertools.product(("error", "setting"), (True, False), (0, 1))
    ],
)


@every_model
def test_chances_agree_with_brute_force(model):
    plan = dialin.plan(model, tries=TRIES)
    for state, start in outside(model):
        assert plan.chance(**start, tries_left=2) == pytest.approx(brute_chance(model, state, 2))
        assert plan.outlook(**start).chance == pytest.approx(plan.chance(**start))


@every_model
def test_discounted_values_agree_with_the_full_matrix(model):
    states = list(itertools.product(range(TRIES + 1), (False, True), np.ndindex(model.shape)))
    index = {state: row for row, state in enumerate(states)}
    matrix = np.zeros((len(states), model.targets.shape[1], len(states)))
    rewards = np.zeros(matrix.shape[:2])
    for (left, hit, state), row in index.items():
        if not left:
            matrix[row, :, row] = 1
            continue
        rewards[row] = (1 if hit else math.exp(left - TRIES - 1)) - model.costs[state[2]]
        for action in range(matrix.shape[1]):
            for following, hits, chance in outcomes(model, state, action):
                column = (TRIES if hits else left - 1, hits, tuple(np.abs(following)))
                matrix[row, action, index[column]] += chance
    values = np.zeros(len(states))
    for _ in range(200):
        values = (rewards + 0.9 * matrix @ values).max(axis=1)
    plan = dialin.plan(model, tries=TRIES, objective="discounted", discount=0.9)
    for state, start in outside(model):
        assert plan.value(**start) == pytest.approx(values[index[TRIES, False, state]], abs=1e-6)
        assert plan.outlook(**start).chance == pytest.approx(plan.chance(**start))


@every_model
def test_the_closed_loop_loses_the_chance_of_a_hit(model):
    plan = dialin.plan(model, tries=1)
    matrix, states = plan.closed_loop()
    missed = ~model.in_band
    assert matrix.sum(axis=1)[missed.flat[states]] == pytest.approx(1 - plan.chances[1][missed])


def test_the_outlook_agrees_with_simulation():
    model, random, runs = price_example(), np.random.default_rng(SALT), 20_000
    plan = dialin.plan(model, tries=5)
    errors, settings, cost, by_deadline = np.full(runs, 5), np.full(runs, 20), 0, [0]
    for left in range(5, 0, -1):
        actions = plan.policy[left, 0, errors, settings]
        below = model.effects[0, 0, actions, errors].cumsum(axis=1)
        errors = (below < random.random((runs, 1))).sum(axis=1)
        settings = model.targets[settings, actions]
        cost += 0.01 * np.abs(model.moves[actions]).mean()
        by_deadline.append(np.mean(np.abs(model.errors[errors]) <= 1))
    outlook = plan.outlook(error=-5, setting=3)
    assert outlook.by_deadline == pytest.approx(by_deadline, abs=0.012)
    assert outlook.expected_cost == pytest.approx(cost, rel=0.02)


def exact_moves(**changes):
    shared = {"response": "setting", "target": 6, "tolerance": 1, "settings": grid(0, 10, 1)}
    return SettingModel(**shared | changes)


def test_among_sure_plans_the_cheapest_and_then_the_quickest_wins():
    outlook = dialin.plan(exact_moves(move_cost=2), tries=4).outlook(setting=0)
    assert outlook.hit_at == (0, 1, 0, 0, 0)
    assert outlook.expected_cost == 10
    assert dialin.plan(exact_moves(), tries=4).move(setting=0) == 5


def test_starts_out_of_reach():
    plan = dialin.plan(exact_moves(max_step=2), tries=2)
    assert plan.out_of_reach() == [{"setting": 0}]
    assert plan.move(setting=0) == 0
    assert plan.tries_needed(1, setting=0) == 3


def test_a_planner_heads_for_a_band_that_is_out_of_reach_in_this_round():
    planner = Planner(exact_moves(max_step=1), tries=2, start={"setting": 0})
    for _ in range(5):
        planner.tell(planner.ask(), planner.ask())
    assert planner.summary()["hits"] == 1


@pytest.mark.parametrize(
    "effect",
    [
        lambda error, move: stats.norm(error + 2 * move, abs(move)),
        lambda error, move: stats.norm(error + 2 * move, math.fabs(move)),
        {"mean": lambda error, move: error + 2 * move, "sd": "abs(move)"},
    ],
    ids=["arrays", "single numbers", "mixed"],
)
def test_functions_and_formulas_state_the_same_model(effect):
    shared = {"errors": grid(-3, 3, 1), "settings": [0, 1, 2], "moves": [1, -1], "tolerance": 0}
    formulas = ErrorModel(effect={"mean": "error + 2 * move", "sd": "abs(move)"}, **shared)
    assert ErrorModel(effect=effect, **shared).effects == pytest.approx(formulas.effects)
    assert formulas.effects[0, 0, 2, 1, 3] == pytest.approx(math.erf(0.5 / 2**0.5))


def drifting(**changes):
    effect = {"mean": "error + move", "sd": "0.3 * abs(move)"}
    shared = {"errors": grid(-8, 8, 1), "settings": grid(0, 6, 1), "tolerance": 1, "effect": effect}
    return ErrorModel(**shared | changes)


def test_a_plan_gains_nothing_by_pushing_the_error_off_its_grid():
    # From the lowest setting only a rise is open, and after it a cut brings the error back to 8.
    exact = {"effect": "error + 2 * move"}
    assert dialin.plan(drifting(**exact), tries=3).outlook(error=8, setting=0).chance == 0
    assert dialin.plan(drifting(**exact), tries=3).move(error=8, setting=0) == 0
    assert dialin.plan(drifting(**exact, clip=True), tries=3).chance(error=8, setting=0) == 1


def test_one_try_has_the_chances_of_the_continuous_distribution():
    model = drifting(effect=lambda error, move: stats.norm(error + move, 4))
    plan = dialin.plan(model, tries=1)
    outlook = plan.outlook(error=-3, setting=0)
    assert outlook.chance == pytest.approx(2 * stats.norm.cdf(1 / 4) - 1)
    assert outlook.off_grid == pytest.approx(2 * stats.norm.sf(8.5 / 4))
    assert (dialin.plan(model.describe(), tries=1).chances == plan.chances).all()


def test_whole_errors_on_the_edge_of_the_band_are_hits():
    model = drifting(effect=lambda error, move: stats.randint(error + move - 2, error + move + 3))
    assert dialin.plan(model, tries=1).chance(error=-3, setting=0) == pytest.approx(3 / 5)


def test_even_settings_share_one_table_for_each_size_of_move():
    even, uneven = drifting(), drifting(settings=[0, 1, 2, 3, 4, 5, 6, 100], max_step=6)
    assert even.effects.shape[1:3] == (1, 13)
    assert dialin.plan(even).chances == pytest.approx(dialin.plan(uneven).chances[..., :-1])


def test_exact_moves_need_no_table():
    shared = {"response": "setting + condition", "max_step": 2}
    shared["conditions"] = Conditions([0, 3], [[0.7, 0.3], [0.4, 0.6]])
    lean, full = (
        dialin.plan(exact_moves(**shared, landing=how)) for how in (None, "setting + move")
    )
    start = {"setting": 10, "condition": 3}
    assert lean.chances == pytest.approx(full.chances)
    assert lean.outlook(**start).hit_at == pytest.approx(full.outlook(**start).hit_at)
    assert lean.closed_loop()[0].toarray() == pytest.approx(full.closed_loop()[0].toarray())


@pytest.mark.parametrize(
    ("effect", "message"),
    [
        (lambda error, move: (error + move, 1), "SciPy distribution"),
        (lambda error: error * np.nan, "a distribution everywhere"),
        (lambda error: math.log(error), "cannot be worked out"),
        (stats.norm(0, 1), "a function of the move"),
    ],
)
def test_a_function_that_gives_no_distribution_is_refused(effect, message):
    with pytest.raises(dialin.InputError, match=message):
        drifting(effect=effect)


def test_a_run_that_leaves_the_grid_fails():
    run = run_with_jumps(dialin.plan(drifting(effect="error + 20"), tries=2), steps=70, seed=0)
    assert (run.failures, run.tries.size, run.errors.size) == (10, 0, 70)


def test_the_monotone_condition():
    assert price_example().is_monotone()
    assert exact_moves().is_monotone()
    assert not exact_moves(response="sin(setting)").is_monotone()
    assert not exact_moves(landing={"mean": "setting + move", "sd": 1}).is_monotone()


def test_a_model_too_large_is_refused_with_its_size():
    with pytest.raises(LimitError, match=r"100,000 errors needs [\d,.]+ GB"):
        price_example(errors=100_000)
    with pytest.raises(LimitError, match="501 x 100,000 x 1,001 states"):
        dialin.plan(price_example(errors=501, settings=100_000), tries=1000)
