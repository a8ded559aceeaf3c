import numpy as np
import pytest
from scipy.signal import lfilter

from dialin.cycles.short_term import BREAK, FORECAST, VALUE, ShortTerm
from dialin.ground.scales import Scale
from dialin.tracking.hindsight import follows
from dialin.tracking.identification import Moments, identify, lagged
from dialin.tracking.plant import PRIOR, Form, Plant

FORM = Form("additive", Scale(), Scale(), 1.0)


def estimate(rng, plant, steps=150):
    probes = rng.choice([-1.0, 1.0], steps)
    errors = np.convolve(probes, plant.response(0))[:steps] + rng.normal(size=steps)
    columns = np.vstack((lagged(probes, np.arange(steps), 0), errors))
    return identify(Moments.of([columns], np.ones(steps)), [FORM], np.zeros(1), FORM, None, 0)


def test_the_doubt_covers_the_error_on_plants_from_the_prior(salt):
    rng, ratios = np.random.default_rng(salt), []
    for _ in range(60):
        inertia = rng.choice(PRIOR.inertias[:10]) * (rng.random() > PRIOR.no_inertia)
        plant = Plant(FORM, rng.choice([-1.5, 1.5]), int(rng.integers(4)), inertia)
        found = estimate(rng, plant)
        response = found.plant.response(0)
        error = np.linalg.norm(response - plant.response(0)) / np.linalg.norm(response)
        ratios.append(error / found.doubt)
    assert 0.3 < np.mean(np.square(ratios)) < 1.5


def test_a_dead_knob_is_not_taken_for_a_live_one(salt):
    rng = np.random.default_rng(salt)
    assert sum(estimate(rng, Plant(FORM), 30).effect > 0.99 for _ in range(100)) <= 1


def test_a_jump_is_undone_when_the_values_come_back(salt):
    short, noise = ShortTerm(200, 1.0), np.random.default_rng(salt).normal(size=200)
    short.trace[VALUE] = noise + 20 * np.interp(np.arange(200), [99, 100, 112, 124], [0, 1, 1, 0])
    short.run(0, 200)
    assert short.trace[FORECAST, 108] == pytest.approx(20, abs=3)
    assert short.trace[FORECAST, 130:].mean() == pytest.approx(0, abs=0.6)


def test_the_short_term_part_forecasts_an_autoregression_as_its_closed_form_does(salt):
    series = lfilter([1], [1, -0.8], np.random.default_rng(salt).normal(size=2000))
    series[-1], model = series[-2] + 2, ShortTerm(2010, 1.0)
    model.trace[VALUE, :2000], model.trace[BREAK, 0] = series, 1
    for _ in range(5):
        model.fit(2000, [])
    model.run(2000, 2003)
    decay = 0.8 ** np.arange(4)
    assert model.impulse(4) == pytest.approx(decay, abs=0.12)
    assert model.trace[FORECAST, 2000:2003] == pytest.approx(series[-1] * decay[1:], abs=0.7)


def test_changes_follow_only_clearly_and_by_the_share_asked(salt):
    expected, noise = np.random.default_rng(salt).normal(size=(2, 200, 96))
    counts = [sum(map(follows, expected, k * expected + noise, [0.5] * 200)) for k in (0, 1)]
    assert counts[0] == 0
    assert counts[1] >= 198
    assert not follows(expected[0], 0.4 * expected[0], 0.5)
