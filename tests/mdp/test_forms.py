"""The forms that other toolboxes' users bring, and tasks that end."""

import itertools

import gymnasium
import numpy as np
import pytest
from scipy import sparse

from dialin import InputError, mdp
from dialin.mdp.memory import container_room


def listed(matrices):
    return [sparse.csr_matrix(matrix) for matrix in matrices]


@pytest.mark.parametrize(("states", "actions"), [(4, 3), (3, 3), (2, 1)])
def test_every_form_of_one_model_has_the_same_values(states, actions, salt):
    rng = np.random.default_rng(salt)
    chances = rng.dirichlet(np.ones(states), (actions, states))
    paid = rng.normal(size=chances.shape) * (rng.random(chances.shape) < 0.7)
    means, by_state = (chances * paid).sum(axis=2).T, chances.transpose(1, 0, 2)
    values = np.zeros(states)
    for _ in range(300):
        values = (means + 0.9 * by_state @ values).max(axis=1)
    stacked = sparse.csr_array(paid.transpose(1, 0, 2).reshape(-1, states))
    objects = np.empty(actions, object)
    objects[:] = listed(chances)
    for form in (
        (listed(chances), means),
        (objects, sparse.coo_array(means)),
        (by_state, paid.transpose(1, 0, 2)),
        (by_state, stacked),
        (listed(chances), listed(paid)),
        mdp.from_toolbox(chances, means),
        mdp.from_toolbox(list(chances), paid),
        mdp.from_toolbox(listed(chances), paid),
        mdp.from_toolbox(objects, listed(paid)),
    ):
        assert mdp.solve(*form, discount=0.9).values == pytest.approx(values, abs=1e-5)
    for transitions in (chances, listed(chances)):
        for_each_state = mdp.solve(*mdp.from_toolbox(transitions, np.ones(states)), discount=0.9)
        assert for_each_state.values == pytest.approx(10)


def test_the_action_first_is_named_where_the_shape_shows_it():
    with pytest.raises(InputError, match="from_toolbox"):
        mdp.solve(np.full((2, 3, 3), 1 / 3), np.zeros((3, 2)), discount=0.9)


def test_a_next_state_that_cannot_follow_pays_nothing():
    rewards = np.array([[[1, np.nan]], [[-np.inf, 2]]])
    assert mdp.solve(np.eye(2)[:, None], rewards, discount=0.5).values == pytest.approx([2, 4])


def test_a_task_that_ends_agrees_with_the_best_of_all_policies(salt):
    rng = np.random.default_rng(salt)
    for _ in range(20):
        chances = rng.dirichlet([0.3] * 5, (5, 2))
        chances[4], chances[:4, 1] = np.eye(5)[4], np.eye(5)[rng.integers(4, size=4)]
        rewards = np.column_stack([rng.normal(size=5), -rng.uniform(0.5, 1, 5)])
        chances[:4, 0] = 0.7 * chances[:4, 0] + 0.3 * np.eye(5)[4]
        rewards[4] = 0
        best = np.full(4, -np.inf)
        for policy in itertools.product((0, 1), repeat=4):
            inner = chances[range(4), policy, :4]
            if abs(np.linalg.eigvals(inner)).max() < 1 - 1e-9:
                best = np.maximum(
                    best, np.linalg.solve(np.eye(4) - inner, rewards[range(4), policy])
                )
        found = mdp.solve(chances, rewards, discount=1)
        assert abs(found.values - [*best, 0]).max() <= found.error_bound + 1e-12 < 1e-9


def test_a_fair_walk_has_its_closed_forms():
    size, inner = 2001, np.arange(1, 2000)
    walk = sparse.lil_array((size, size))
    walk[inner, inner - 1] = walk[inner, inner + 1] = 0.5
    walk[0, 0] = walk[-1, -1] = 1
    steps, wins = np.zeros((2, size, 1))
    steps[inner], wins[-2] = -1, 0.5
    assert mdp.solve([walk], steps, discount=1).values[inner] == pytest.approx(
        inner * (inner - 2000)
    )
    assert mdp.solve([walk], wins, discount=1).values[inner] == pytest.approx(inner / 2000)


def test_a_policy_does_not_idle_where_that_ties_with_getting_there():
    transitions, rewards = mdp.from_gymnasium(gymnasium.make("FrozenLake-v1"))
    found = mdp.solve(transitions, rewards, discount=1)
    states = np.arange(len(rewards))
    own = transitions[4 * states + found.policy], rewards[states, found.policy, None]
    assert found.values[0] == pytest.approx(14 / 17)
    assert mdp.solve(*own, horizon=3000).values[0] == pytest.approx(found.values)


@pytest.mark.parametrize(
    ("rewards", "message"),
    [([[1, 0], [0, 0]], "state 0 can earn without end"), ([[-1, -1], [-1, -1]], "must end")],
)
def test_a_task_that_need_not_end_is_refused(rewards, message):
    with pytest.raises(InputError, match=message):
        mdp.solve([[[1, 0], [0, 1]], [[0, 1], [0, 1]]], rewards, discount=1)


@pytest.mark.parametrize(
    ("line", "folder", "names"),
    [
        ("0::/pod/box", "", "memory.max memory.current inactive_file"),
        (
            "4:memory:/pod/box",
            "memory",
            "memory.limit_in_bytes memory.usage_in_bytes total_inactive_file",
        ),
    ],
)
def test_the_limit_of_a_container_or_of_its_parent_is_seen(line, folder, names, tmp_path):
    limit, used, cache = names.split()
    (tmp_path / "proc/self").mkdir(parents=True)
    (tmp_path / "proc/self/cgroup").write_text(f"7:cpu,cpuacct:/other\n{line}\n")
    for group, most in (("pod", 1000), ("pod/box", "max")):
        (place := tmp_path / "sys/fs/cgroup" / folder / group).mkdir(parents=True)
        (place / limit).write_text(f"{most}\n")
        (place / used).write_text("700\n")
        (place / "memory.stat").write_text(f"anon 5\n{cache} 200\n")
    assert list(container_room(tmp_path)) == [500]
