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


def test_a_cube_beside_a_matrix_for_each_action_is_refused():
    cube = np.full((3, 3, 3), 1 / 3)
    matrices = [sparse.csr_array(matrix) for matrix in cube]
    for form in ((matrices, cube), (cube, matrices)):
        with pytest.raises(InputError, match="from_toolbox"):
            mdp.solve(*form, discount=0.9)
        assert mdp.solve(*mdp.from_toolbox(*form), discount=0.9).values == pytest.approx(10 / 3)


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


def test_the_toolbox_may_hold_dense_matrices_in_arrays_of_objects(salt):
    rng = np.random.default_rng(salt)
    chances, paid = rng.dirichlet(np.ones(3), (2, 3)), rng.normal(size=(2, 3, 3))
    boxed = [np.fromiter(array, object) for array in (chances, paid)]
    for given, plain in zip(mdp.from_toolbox(*boxed), (chances, paid), strict=True):
        assert (given == plain.transpose(1, 0, 2)).all()
    assert mdp.from_toolbox(chances, [[1], [2], [3]])[1].tolist() == [[1, 1], [2, 2], [3, 3]]


def uphill(length):
    """Action 0 climbs a slope on which most steps slip back. Action 1 takes a flat, longer road."""
    end = 3 * length
    chances = np.zeros((end + 1, 2, end + 1))
    for state in range(length):
        chances[state, 0, [state + 1 if state < length - 1 else end, max(state - 1, 0)]] = 0.3, 0.7
        chances[state, 1, length] = 1
    for state in range(length, end + 1):
        chances[state, :, min(state + 1, end)] = 1
    return chances, np.vstack([-np.ones((end, 2)), [0, 0]])


@pytest.mark.parametrize("length", [20, 40, 100])
def test_the_fewest_steps_may_be_hopeless(length):
    chances, rewards = uphill(length)
    assert mdp.solve(chances, rewards, discount=1).values[0] == pytest.approx(-2 * length - 1)


def test_a_total_that_rounding_would_swamp_is_refused():
    chances, rewards = uphill(60)
    with pytest.raises(mdp.ConvergenceError, match="too many steps"):
        mdp.solve(chances[:, :1], rewards[:, :1], discount=1)


def test_a_far_prize_is_found_in_one_round(salt):
    order = np.random.default_rng(salt).permutation(2000)
    following, rewards = np.empty((2000, 2), int), np.zeros((2000, 2))
    following[order] = np.c_[order, np.append(order[1:], order[-1])]
    rewards[order[-2], 1] = 1
    chances = sparse.csr_array((np.ones(4000), following.ravel(), np.arange(4001)))
    solution = mdp.solve(chances, rewards, discount=1, max_iterations=2)
    assert solution.values.sum() == pytest.approx(1999)


def test_a_total_is_found_where_iteration_stalls(monkeypatch):
    monkeypatch.setattr("dialin.mdp.ending.accumulate", lambda rows, changes, tolerance: changes)
    assert mdp.solve(*uphill(20), discount=1).values[0] == pytest.approx(-41)
