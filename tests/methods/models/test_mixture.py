"""Signals mixed as a ratio, against a simulated closed loop and differences."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import approx_fprime
from scipy.signal import lfilter

import ctrlopt as co
from ctrlopt.methods.models.mixture import LinearMixture, MixtureContest
from ctrlopt.methods.models.rational import RationalMixture, Spectra
from ctrlopt.surrogates.bowl import Bowl
from ctrlopt.surrogates.gp import GP

pytestmark = pytest.mark.filterwarnings("error")

POINTS = np.random.default_rng(0).uniform(-1, 1, (8, 2))


def load_response(x):
    """Of 0.1 z⁻⁵ / (1 - 0.9 z⁻¹) under a PI. Far parts of the square ring."""
    kp, ki = 1.2 + 0.7 * x[0], 0.12 + 0.07 * x[1]
    plant = np.array([0, 0, 0, 0, 0, 0.1])
    closed = np.convolve(plant, [kp + ki, -kp])
    closed[:3] += np.convolve([1, -0.9], [1, -1])
    return lfilter(plant, closed, np.arange(200) == 0)


def weighing_gp(points):
    kernel = Bowl()
    return GP(kernel, kernel.prior(points.shape[1]).mean, points, np.eye(len(points)), 1e-8)


def test_a_ratio_predicts_a_closed_loop_far_better_than_a_sum():
    signals = np.array([load_response(x) for x in POINTS])
    gp = weighing_gp(POINTS)
    probes = np.random.default_rng(1).uniform(-0.7, 0.7, (20, 2))
    truth = [load_response(x) for x in probes]
    linear, rational = (
        np.linalg.norm(mixture.at(gp.mean(probes))[0] - truth)
        for mixture in (LinearMixture(signals), RationalMixture(Spectra(signals), gp.roughness()))
    )
    assert rational < linear / 2


def test_each_mixture_wins_on_its_own_kind_of_signal():
    gp = weighing_gp(POINTS)
    of_a_loop = np.array([load_response(x) for x in POINTS])
    of_a_line = 1 + POINTS @ np.random.default_rng(1).normal(size=(2, 200))
    assert MixtureContest(0.0, newest=7).winner(of_a_loop, gp) is not None
    assert MixtureContest(0.0, newest=7).winner(of_a_line, gp) is None


@given(st.integers(0, 10_000), st.integers(30, 45))
def test_a_ratio_interpolates_and_its_gradient_matches_differences(seed, length):
    rng = np.random.default_rng(seed)
    signals = 2 + rng.normal(size=(len(POINTS), length))
    gp = weighing_gp(POINTS)
    mixture = RationalMixture(Spectra(signals), gp.roughness())
    np.testing.assert_allclose(mixture.at(np.eye(len(POINTS)))[0], signals, atol=1e-9)

    weights = gp.mean(POINTS[:1] + 0.05)[0]
    by_sample = rng.normal(size=length)
    differences = approx_fprime(weights, lambda w: mixture.at(w)[0] @ by_sample, 1e-7)
    np.testing.assert_allclose(mixture.at(weights)[1](by_sample), differences, 1e-3, 1e-3)


def test_the_roughness_gives_the_weights():
    gp = weighing_gp(POINTS).with_values(np.sin(POINTS.sum(axis=1)))
    np.testing.assert_allclose(gp.roughness() @ gp.values, gp.weights, atol=1e-8)


@pytest.mark.parametrize(
    "signal",
    [
        lambda x: np.zeros(50),
        lambda x: np.full(50, x @ x),
        lambda x: np.full(50, 1e-160 * (1 + x @ x)),
        lambda x: np.maximum(x[0], 0) * np.sin(np.arange(50)),
        lambda x: np.where(np.arange(50) == 3, x[0] - x[1] ** 2, 0),
    ],
)
def test_signals_with_empty_bands_or_repeats_are_no_trouble(signal):
    def objective(x):
        return co.Outcome((signal(x) ** 2).sum() + (x[1] - 0.3) ** 2, residuals=signal(x))

    result = co.minimize(objective, [(-1, 1)] * 2, budget=30, seed=0)
    assert result.fun <= objective(np.array([0.05, 0.25])).cost
