import numpy as np
import pytest
from scipy.stats import multivariate_t

from dialin.tracking.regimes import PRIOR, Window, _regress, usual_account, weigh


def test_the_likelihood_of_a_random_walk_is_students(salt):
    changes = np.random.default_rng(salt).normal(0, 2, 9)
    scores = _regress(changes[None], np.zeros((1, 9)))[0][1, 1:, 0] - np.log(PRIOR.noises[1])
    for count, score in enumerate(scores, 1):
        exact = multivariate_t(np.zeros(count), df=PRIOR.freedom).logpdf(changes[:count])
        assert score == pytest.approx(exact)


def diagnose(rng, share):
    """After a jump eight steps ago, `share` of each move shows."""
    moves = np.concatenate((rng.normal(0, 15, 8), np.zeros(16)))
    outcomes = share * moves + 30 * (np.arange(24) < 8) + rng.normal(size=24)
    window = Window(outcomes, np.zeros(24), moves[None], 1.0)
    return weigh(window, usual_account(outcomes - moves, np.ones(24)), 0.0, age=1000)


@pytest.mark.parametrize(("share", "regime"), [(1, 0), (0, 1), (3, 2), (0.4, 2), (-1, 2)])
def test_names_the_regime_and_its_onset(share, regime, salt):
    rng = np.random.default_rng(salt)
    posteriors = [diagnose(rng, share) for _ in range(40)]
    assert np.mean([posterior[regime].sum() for posterior in posteriors]) > 0.9
    onsets = [each[regime].sum((0, 2)) if regime == 2 else each[regime] for each in posteriors]
    assert np.mean(onsets, axis=0).argmax() == 7
    if regime == 2:
        gains = [posterior.gains[0, 7, 0] for posterior in posteriors]
        assert np.mean(gains) == pytest.approx(share, abs=0.03)
