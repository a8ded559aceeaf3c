import itertools
import math
import os

import numpy as np
import pytest

import dialin
from dialin.planning import Conditions, OffsetModel, Planner, grid
from dialin.planning.offset import strategy

SALT = int(os.environ["DIALIN_TEST_SALT"])


def hundred(**changes):
    """Each of 100 offsets is in the band at exactly one setting."""
    points = grid(1, 100, 1)
    return OffsetModel(
        **{"response": "setting - offset", "offsets": points, "settings": points, "tolerance": 0.4}
        | changes
    )


@pytest.mark.parametrize("tries", [1, 3, 5, 7])
def test_the_three_lock_values(tries):
    def chance(sensor, memory="possible"):
        return dialin.plan(hundred(sensor=sensor), tries=tries, memory=memory).chance(setting=50)

    assert chance("band", memory=0) == pytest.approx(1 / 100)
    assert chance("band") == pytest.approx(tries / 100)
    assert chance("band", memory="tried") == pytest.approx(tries / 100)
    assert chance("sign") == pytest.approx(min(1, (2**tries - 1) / 100))


def papers_example():
    return OffsetModel(
        response=lambda setting, offset: math.sin(0) + math.cos(setting) + offset,
        offsets=grid(-1, 1, 0.01),
        settings=grid(0, math.pi, count=21),
        tolerance=0.01,
        move_cost=0.01,
    )


def test_the_papers_deadlock():
    start = {"setting": math.pi / 2}
    forgetful = dialin.plan(papers_example(), tries=3, memory=0)
    (lock,) = forgetful.locks(**start)
    assert lock.kind == "deadlock"
    assert lock.settings == pytest.approx([math.pi / 2] * 3)
    assert 1 in lock.offsets
    assert lock.chance == pytest.approx(1 - forgetful.chance(**start))
    assert dialin.plan(papers_example(), tries=3).locks(**start) == []


def test_remembering_one_setting_turns_the_deadlock_into_a_livelock():
    plan = dialin.plan(hundred(), tries=6, memory=1)
    assert [lock.kind for lock in plan.locks(setting=1)] == ["livelock"]
    outlook = plan.outlook(setting=1)
    assert (outlook.chance, outlook.best_possible) == pytest.approx((0.02, 0.06))


def test_the_monotone_condition_needs_the_sign():
    assert hundred(sensor="sign").is_monotone()
    assert not hundred().is_monotone()
    assert not hundred(sensor="sign", response="sin(setting) - offset").is_monotone()


def random_model(sensor, during_move, seed):
    random = np.random.default_rng([SALT, seed])
    return OffsetModel(
        response=random.normal(size=(2, 5, 30)),
        offsets=range(30),
        prior=random.dirichlet(np.ones(30)),
        settings=range(5),
        moves=[-1, 2],
        move_cost=1,
        tolerance=0.2,
        sensor=sensor,
        conditions=Conditions([0, 1], random.dirichlet([1, 1], 2), during_move),
    )


def brute_force(model, weights, seen, setting, left):
    """Return the best chance, and less the least cost of it."""
    options = [(0, 0)]
    for move in (0, -1, 2) if left else ():
        if 0 <= (landed := setting + move) < 5:
            chance, cost = 0, abs(move) * weights.sum()
            for later, share in enumerate(model.conditions.transitions[seen]):
                acting = later if model.conditions.during_move else seen
                chance += share * weights @ model.hits[acting, landed]
                for miss in model.misses[acting, landed]:
                    more, saving = brute_force(
                        model, share * weights * miss, later, landed, left - 1
                    )
                    chance, cost = chance + more, cost - saving
            options.append((chance, -cost))
    return max(options, key=lambda option: (round(option[0], 13), option[1]))


@pytest.mark.parametrize("case", list(itertools.product(("band", "sign"), (True, False), (0, 1))))
def test_plans_agree_with_brute_force(case):
    model = random_model(*case)
    outlook = dialin.plan(model, tries=3).outlook(setting=2, condition=0)
    best = brute_force(model, model.prior, 0, 2, 3)
    assert (outlook.chance, -outlook.expected_cost) == pytest.approx(best)
    assert outlook.best_possible == outlook.chance


def test_a_search_cut_short_brackets_the_best(monkeypatch):
    model, start = random_model("sign", True, 2), {"setting": 2, "condition": 0}
    best = dialin.plan(model, tries=4).chance(**start)
    monkeypatch.setattr(strategy, "MAX_BRANCHES", 0)
    outlook = dialin.plan(model, tries=4).outlook(**start)
    assert 0 < outlook.chance <= best + 1e-12 <= outlook.best_possible + 2e-12
    assert outlook.chance < outlook.best_possible <= 1  # It does not claim to be the best.


def test_the_discounted_value_prefers_the_likeliest_offset_first():
    model = hundred(offsets=[10, 20, 30], prior=[0.2, 0.5, 0.3])
    outlook = dialin.plan(model, tries=3, objective="discounted").outlook(setting=1)
    assert outlook.hit_at == pytest.approx([0, 0.5, 0.3, 0.2])


def test_a_live_planner_finds_as_many_offsets_as_promised():
    model, found = hundred(sensor="sign", offsets=range(1, 21), settings=range(1, 21)), 0
    for offset in model.offsets:
        planner = Planner(model, tries=4, start={"setting": 1})
        for _ in range(4):
            setting = planner.ask()
            planner.tell(setting, setting - offset)
        found += planner.summary()["hits"] > 0
    assert found == 15


def test_the_decision_tree_finds_as_many_offsets_as_promised():
    table = dialin.plan(hundred(sensor="sign"), tries=3).table({"setting": 1})
    found = 0
    for offset in range(1, 101):
        step = 1
        while step and (error := table["next_setting"][step - 1] - offset):
            step = table["step_if_high" if error > 0 else "step_if_low"][step - 1]
        found += bool(step)
    assert found == 7


def test_a_planner_recovers_when_the_offset_moves():
    planner = Planner(hundred(sensor="sign"), tries=7, start={"setting": 1})
    for offset in (20, 77):
        for _ in range(14):
            setting = planner.ask()
            planner.tell(setting, setting - offset)
        assert planner.ask() == offset


def test_history_narrows_the_offsets():
    plan = dialin.plan(hundred(sensor="sign"), tries=2)
    assert plan.chance(setting=11, history=[(11, "high")]) == pytest.approx(3 / 10)
    with pytest.raises(dialin.InputError, match="no offset"):
        plan.move(setting=11, history=[(11, "high"), (12, "low")])


def test_starts_out_of_reach():
    plan = dialin.plan(hundred(offsets=[1, 2], settings=range(1, 7), max_step=1), tries=3)
    assert plan.out_of_reach() == [{"setting": 6}]
    assert plan.chance(setting=6) == 0 < plan.chance(setting=5)
