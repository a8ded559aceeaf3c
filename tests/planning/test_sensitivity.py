import os

import numpy as np
import pytest

from dialin import InputError
from dialin.errors import LimitError
from dialin.planning import ErrorModel, OffsetModel, plan, price_example
from dialin.planning.eigenvalues import RepeatedEigenvalueError, jacobi, vetter
from dialin.planning.sensitivity import sensitivity
from dialin.reports.reproduce.notes import section
from dialin.reports.reproduce.power_sums import power_sum_polynomial

SALT = int(os.environ["DIALIN_TEST_SALT"])


@pytest.mark.parametrize("form", [jacobi, vetter])
@pytest.mark.parametrize("which", range(6))
def test_gradients_match_finite_differences(form, which):
    matrix, direction = np.random.default_rng(SALT).normal(size=(2, 6, 6))
    value, gradient = form(matrix, near=np.linalg.eigvals(matrix)[which])
    nudged = (np.linalg.eigvals(matrix + step * direction) for step in (-1e-7, 1e-7))
    before, after = (values[np.abs(values - value).argmin()] for values in nudged)
    change = (after - before) / 2e-7
    assert (gradient * direction).sum() == pytest.approx(change, rel=1e-4)


@pytest.mark.parametrize("form", [jacobi, vetter])
@pytest.mark.parametrize("matrix", [np.eye(4), [[2, 1], [-1, 0]]])
def test_a_repeated_eigenvalue_has_no_gradient(form, matrix):
    with pytest.raises(RepeatedEigenvalueError, match="repeated"):
        form(matrix)


def test_leverriers_form_is_for_small_matrices():
    with pytest.raises(LimitError):
        vetter(np.diag(np.arange(13.0)))


@pytest.mark.parametrize("power", [0, 1, 2, 7, 20])
def test_power_sums_are_exact(power):
    terms = enumerate(power_sum_polynomial(power))
    assert sum(term * 500**degree for degree, term in terms) == sum(n**power for n in range(1, 501))


def three_errors(effect):
    model = ErrorModel(errors=[-1, 0, 1], effect=[effect], settings=[0], moves=[0], tolerance=0)
    return plan(model, tries=3)


def test_a_share_is_the_change_of_the_factor():
    effect = np.array([[0.5, 0.3, 0.2], [0, 1, 0], [0.1, 0.6, 0.3]])
    found = sensitivity(three_errors(effect))
    assert found.factor == pytest.approx(0.4 + np.sqrt(0.03))
    assert found.entries[0].source == found.entries[0].result == {"error": -1}
    effect[0, :2] += 0.5e-6, -0.5e-6
    change = sensitivity(three_errors(effect)).factor / found.factor - 1
    assert found.entries[0].share == pytest.approx(change / 1e-6, rel=1e-4)


def test_the_price_example_against_its_whole_matrix():
    priced = plan(price_example(), tries=5)
    found = sensitivity(priced, count=10_000)
    assert found.factor == pytest.approx(jacobi(priced.closed_loop()[0].toarray())[0])
    assert sum(entry.share for entry in found.entries) == pytest.approx(1)


def test_equally_slow_states_get_a_clear_message():
    with pytest.raises(RepeatedEigenvalueError, match=r"leaves 0.5 of the misses.*repeated"):
        sensitivity(three_errors([[0.5, 0.5, 0], [0, 1, 0], [0, 0.5, 0.5]]))


def test_a_sure_hit_leaves_no_misses():
    assert sensitivity(three_errors([[0, 1, 0]] * 3)).factor == 0


def test_a_hidden_offset_has_no_closed_loop():
    model = OffsetModel(response="setting - offset", settings=[0, 1], offsets=[0, 1], tolerance=0)
    with pytest.raises(InputError, match="hidden offset"):
        sensitivity(plan(model))


def test_the_notes_are_reproduced():
    assert [claim.agrees for claim in section(seed=SALT).claims] == [True] * 4
