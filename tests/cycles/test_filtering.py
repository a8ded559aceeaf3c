"""The filters against the exact Gaussian posterior."""

import math
from dataclasses import replace

import numpy as np
import pytest

from dialin.cycles import prior
from dialin.cycles.bank import COLUMNS, DOUBTS, RESTARTS
from dialin.cycles.fit import Fit
from dialin.cycles.posterior import Conditions, kernels
from dialin.cycles.prior import Part, Structure, Variant
from dialin.cycles.record import make_entries, pool
from dialin.cycles.resolution import Resolution
from dialin.cycles.scale import Noise, Scale

CONDITIONS = Conditions(
    Resolution(longest=200),
    Scale(0.0, 1.0, 1.0, 0.0, 0.0, -math.inf, math.inf),
    Noise.even(1),
    0.0,
)


@pytest.fixture(autouse=True)
def one_variant(monkeypatch):
    monkeypatch.setattr(
        prior, "PRIOR", replace(prior.PRIOR, lone_variants=(Variant(1, 1, 1),), changes=0)
    )


def covariance(structure, left, right):
    gaps = abs(left[:, None] - right)
    return sum(
        term.share
        * np.exp(-gaps / term.lifetime)
        * np.cos(2 * np.pi * gaps / (term.period or np.inf))
        for part in structure.parts
        for term in part.terms(CONDITIONS.resolution)
    )


def belief(fit, times):
    beliefs = np.zeros((len(times), 1, 1 + RESTARTS + DOUBTS + 1, COLUMNS))
    kernels().foresee(fit.bank, times, beliefs, 0)
    return beliefs[:, 0, 0, 1], beliefs[:, 0, 0, 2] / fit.noise


def test_level_drifts_and_waves_are_exact_at_irregular_times_and_counts(salt):
    rng = np.random.default_rng(salt)
    times, values, counts = (
        np.sort(rng.uniform(0, 90, 60)),
        rng.normal(size=60),
        rng.integers(1, 9, 60),
    )
    structure, ahead = Structure(1.0).adding(Part("smooth", 12.42)), 90 + np.arange(20.0)
    means, variances = belief(
        Fit(structure, CONDITIONS, make_entries(times, 0, values, counts)), ahead
    )
    cross = covariance(structure, ahead, times)
    gains = np.linalg.solve(covariance(structure, times, times) + np.diag(1 / counts), cross.T).T
    assert means == pytest.approx(gains @ values, abs=1e-6)
    exact = covariance(structure, ahead, ahead) - gains @ cross.T
    assert variances == pytest.approx(exact.diagonal(), abs=1e-6)


def test_cells_come_near_the_mean_of_each_phase(salt):
    rng, times = np.random.default_rng(salt), np.arange(2600.0)
    shape = rng.normal(0, 0.7, 13)
    values = np.resize(shape, 2600) + rng.normal(size=2600)
    fit = Fit(
        Structure(1.0).adding(Part("rough", 13.0)), CONDITIONS, make_entries(times, 0, values, 1)
    )
    means = belief(fit, 2600 + np.arange(13.0))[0]
    assert np.std(means - shape) < 0.2
    assert fit.noise == pytest.approx(1, abs=0.15)


def test_pooling_keeps_the_mean_and_the_spread(salt):
    values = np.random.default_rng(salt).normal(1e6, 1, 50)
    [entry] = pool(make_entries(np.zeros(50), 0, values, 1), np.zeros(50, int))
    assert (entry["mean"], entry["count"]) == pytest.approx((values.mean(), 50))
    assert entry["squares"] / entry["freedom"] == pytest.approx(values.var(ddof=1))
