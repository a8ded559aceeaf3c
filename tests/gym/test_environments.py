import os

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import dialin
from dialin.gym import PeriodicEnv, PriceEnv

SALT = int(os.environ.get("DIALIN_TEST_SALT", 0))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("name", "options"),
    [("Periodic", {}), ("Periodic", {"show_phase": True}), ("Price", {}), ("Price", {"tries": 1})],
)
def test_passes_gymnasiums_checker(name, options):
    env = gymnasium.make(f"dialin/{name}-v0", render_mode=None, **options).unwrapped
    check_env(env)
    assert env.reset(seed=SALT)[0] in env.observation_space


def test_the_periodic_reward_follows_the_phase():
    env = PeriodicEnv([[0, 1], [1, 0], [1, 0]], show_phase=True)
    env.reset(seed=SALT)
    steps = [env.step(env.action_space.start) for _ in range(4)]
    assert [(seen, reward, facts["regret"]) for seen, reward, _, _, facts in steps] == [
        (1, 1, 0),
        (2, 0, 1),
        (0, 0, 1),
        (1, 1, 0),
    ]


def test_the_plan_earns_its_published_chance():
    env, returns = PriceEnv(), []
    plan, moves = dialin.plan(env.model, tries=5), env.model.moves.tolist()
    for seed in range(1500 * SALT, 1500 * (SALT + 1)):
        _, facts = env.reset(seed=seed, options={"error": -5, "setting": 3.0})
        over = False
        while not over:
            del facts["action_mask"]
            _, reward, over, _, facts = env.step(moves.index(plan.move(**facts)))
        returns.append(reward)
    assert np.mean(returns) == pytest.approx(0.799542, abs=0.04)


def test_a_move_out_of_range_only_spends_a_try():
    env = PriceEnv()
    _, facts = env.reset(options={"error": -5, "setting": 5.0})
    rise = env.model.moves.argmax()
    assert not facts["action_mask"][rise]
    assert env.step(rise)[0].tolist() == [5, 40, 4]


@pytest.mark.parametrize("make", [PeriodicEnv, PriceEnv])
def test_misuse_is_refused(make):
    env = make()
    with pytest.raises(dialin.DialinError, match="reset"):
        env.step(0)
    env.reset(seed=SALT)
    with pytest.raises(dialin.InputError, match="action"):
        env.step(-1)
