import os

import numpy as np
import pytest
from quantecon.markov import DiscreteDP, backward_induction
from scipy import sparse

from dialin import InputError, mdp
from dialin.errors import LimitError

SALT = int(os.environ["DIALIN_TEST_SALT"])
ENDLESS = mdp.METHODS[:-1]


def random_model(kind, seed=0, states=300, actions=3):
    """Each kind of chain is evaluated in a different way."""
    rng = np.random.default_rng([SALT, seed])
    here = np.arange(states)[:, None, None]
    successors = {
        "mixing": lambda: rng.integers(states, size=(states, actions, 60)),
        "deterministic": lambda: rng.integers(states, size=(states, actions, 1)),
        "banded": lambda: np.clip(here + rng.integers(-2, 3, (states, actions, 3)), 0, states - 1),
        "ring": lambda: (here + rng.integers(-2, 3, (states, actions, 3))) % states,
        "halves": lambda: here % 2 + 2 * rng.integers(states // 2, size=(states, actions, 60)),
    }[kind]()
    transitions = np.zeros((states, actions, states))
    chances = rng.dirichlet(np.ones(successors.shape[-1]), (states, actions))
    np.add.at(transitions, (here, np.arange(actions)[:, None], successors), chances)
    rewards = rng.normal(size=(states, actions))
    rewards[rng.random(states) < 0.2, 0] = -np.inf
    return transitions, rewards


def as_sparse(transitions):
    return sparse.csr_array(transitions.reshape(-1, len(transitions)))


@pytest.mark.parametrize("kind", ["mixing", "deterministic", "banded", "ring", "halves"])
@pytest.mark.parametrize("discount", [0, 0.9, 0.999])
def test_every_method_is_within_its_bound_of_quantecon(kind, discount):
    transitions, rewards = random_model(kind)
    exact = DiscreteDP(rewards, transitions, discount).solve("policy_iteration")
    for method in ENDLESS if discount < 0.99 else ENDLESS[:2]:
        for given in (transitions, as_sparse(transitions)):
            solution = mdp.solve(given, rewards, discount=discount, method=method)
            assert np.abs(solution.values - exact.v).max() <= solution.error_bound + 1e-10 < 1e-6
            assert solution.policy.tolist() == exact.sigma.tolist()


@pytest.mark.parametrize("kind", ["mixing", "ring"])
def test_backward_induction_agrees_with_quantecon(kind):
    transitions, rewards = random_model(kind)
    terminal = np.linspace(-20, 20, len(rewards))
    values, policy = backward_induction(DiscreteDP(rewards, transitions, 0.9), 30, terminal)
    solution = mdp.solve(transitions, rewards, discount=0.9, horizon=30, terminal=terminal)
    np.testing.assert_allclose(solution.values, values, atol=1e-12)
    np.testing.assert_array_equal(solution.policy, policy)


@pytest.mark.parametrize("method", ENDLESS)
def test_a_loose_bound_still_holds(method):
    transitions, rewards = random_model("banded")
    exact = DiscreteDP(rewards, transitions, 0.95).solve("policy_iteration").v
    solution = mdp.solve(transitions, rewards, discount=0.95, error=3, method=method)
    assert np.abs(solution.values - exact).max() <= solution.error_bound + 1e-10 <= 3


def test_value_iteration_keeps_within_the_papers_bound():
    assert mdp.iteration_bound(1, 0.95, 0.01) == 162
    swap = [[[0, 1]], [[1, 0]]]
    solution = mdp.solve(swap, [[1], [-1]], discount=0.95, error=0.01, method="value_iteration")
    assert 100 < solution.iterations <= 162
    assert solution.values == pytest.approx([1 / 1.95, -1 / 1.95], abs=0.01)


@pytest.mark.parametrize("unit", [1e-12, 1e12])
def test_the_default_error_suits_any_unit(unit):
    transitions, rewards = random_model("ring")
    usual, scaled = (mdp.solve(transitions, rewards * k, discount=0.99) for k in (1, unit))
    np.testing.assert_allclose(scaled.values / unit, usual.values, atol=1e-5)


@pytest.mark.parametrize("options", [{"max_iterations": 3}, {"error": 1e-18}])
def test_unconverged_values_are_never_returned(options):
    with pytest.raises(mdp.ConvergenceError, match="only to within"):
        mdp.solve(*random_model("ring"), discount=0.9, method="value_iteration", **options)


@pytest.mark.parametrize("method", ENDLESS)
def test_ties_go_to_the_first_action(method):
    transitions, rewards = random_model("mixing")
    twice = (
        np.tile(transitions, (1, 2, 1)),
        np.hstack([rewards, np.nextafter(rewards, rewards + 1)]),
    )
    assert mdp.solve(*twice, discount=0.9, method=method).policy.max() == 2


def test_rounded_rows_are_rescaled_and_the_input_is_untouched():
    transitions = np.full((3, 1, 3), 0.333333)
    transitions.flags.writeable = False
    assert mdp.solve(transitions, np.ones((3, 1)), discount=0.9999).values == pytest.approx(1e4)


@pytest.mark.parametrize("layout", [sparse.coo_matrix, sparse.csc_array, sparse.lil_array])
def test_any_sparse_layout_and_precision(layout):
    transitions, rewards = random_model("ring", states=20)
    given = layout(as_sparse(transitions).astype(np.float32))
    expected = mdp.solve(transitions, rewards, discount=0.9).values
    assert mdp.solve(given, rewards, discount=0.9).values == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("row", [[0.5, 0.4], [1.5, -0.5], [np.nan, 1], [np.inf, 0], [0, 0]])
@pytest.mark.parametrize("layout", [np.asarray, as_sparse])
def test_a_bad_row_is_named(row, layout):
    transitions = np.array([[[1, 0], [0, 1]], [row, [0, 1]]])
    with pytest.raises(InputError, match="from state 1 under action 0"):
        mdp.solve(layout(transitions), np.zeros((2, 2)), discount=0.9)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"rewards": [[0], [np.nan]]}, r"rewards\[1, 0\]"),
        ({"rewards": [[0], [-np.inf]]}, "every action in state 1"),
        ({"rewards": [["1"], ["2"]]}, "real numbers"),
        ({"rewards": [0, 1]}, "shape of rewards"),
        ({"transitions": np.eye(2)}, r"here \(2, 1, 2\)"),
        ({"discount": None}, "a horizon, or"),
        ({"discount": 1.5}, "discount"),
        ({"method": "backward_induction"}, "without a horizon"),
        ({"horizon": 2, "method": "value_iteration"}, "with a horizon"),
        ({"horizon": 2, "terminal": [1]}, "terminal"),
        ({"terminal": [1, 1]}, "need a horizon"),
    ],
)
def test_bad_arguments_are_named(change, message):
    arguments = {"transitions": np.eye(2)[:, None], "rewards": [[0], [1]], "discount": 0.9}
    with pytest.raises(InputError, match=message):
        mdp.solve(**arguments | change)


def test_a_horizon_too_long_for_memory_is_refused_with_its_size():
    with pytest.raises(LimitError, match=r"16,000\.0 GB"):
        mdp.solve([[[1]]], [[1]], horizon=10**12)
