"""The corrected cheap model, against dense Gaussian algebra and simulated truths."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal
from sklearn.gaussian_process.kernels import Matern

from ctrlopt.methods.models.discrepancy import Discrepancy, ErrorPrior, Prediction

pytestmark = pytest.mark.filterwarnings("error")


def test_it_equals_a_mixture_of_dense_gaussian_processes():
    rng = np.random.default_rng(0)
    points, members, observed = rng.random((7, 2)), rng.normal(size=(4, 7)), rng.normal(size=5)
    noise = np.linspace(0.05, 0.2, 5)
    errors = observed - members.mean(axis=0)[:5]
    log_priors, log_likelihoods, means, variances = [], [], [], []
    for log_size in np.linspace(-9, 9, 25):
        for log_length in (-0.8, 0, 0.8):
            shape = 0.5 + 0.5 * Matern(0.4 * np.exp(log_length), nu=2.5)(points)
            joint = np.cov(members.T) + (0.3 * np.exp(log_size)) ** 2 * shape
            seen = joint[:5, :5] + np.diag(noise**2)
            smoother = np.linalg.solve(seen, joint[:5, 5:]).T
            log_priors.append(-(log_size**2 + (log_length / 0.7) ** 2) / 2)
            log_likelihoods.append(multivariate_normal(cov=seen).logpdf(errors))
            means.append(members.mean(axis=0)[5:] + smoother @ errors)
            variances.append(np.diag(joint[5:, 5:] - smoother @ joint[:5, 5:]))
    log_joint = np.add(log_priors, log_likelihoods) - logsumexp(log_priors)
    mean = softmax(log_joint) @ means
    variance = softmax(log_joint) @ (variances + (means - mean) ** 2)

    prior = ErrorPrior(size=0.3, length=0.4, noise=noise)
    fitted = Discrepancy(points[:5], observed, Prediction.of_ensemble(members[:, :5]), prior)
    predicted = fitted.predict(points[5:], Prediction.of_ensemble(members[:, 5:]))
    np.testing.assert_allclose(predicted, [mean, np.sqrt(variance)], rtol=1e-3)
    assert fitted.log_evidence == pytest.approx(logsumexp(log_joint))


@pytest.mark.parametrize("count", [1, 6])
@pytest.mark.parametrize("true_size", [0.03, 0.5])
def test_two_standard_deviations_hold_the_truth_though_the_size_was_misjudged(count, true_size):
    rng = np.random.default_rng(count)
    held = []
    for _ in range(40):
        points = rng.uniform(0, 0.5, (count + 1, 3))
        truth = true_size * np.sqrt(2) * np.sin(points @ rng.normal(0, 2, 3) + rng.uniform(0, 7))
        observed = truth[:-1] + rng.normal(0, 0.02, count)
        prior = ErrorPrior(size=0.1, length=0.5, noise=0.02)
        fitted = Discrepancy(points[:-1], observed, Prediction.of(np.zeros(count)), prior)
        (mean,), (std,) = fitted.predict(points[-1:], Prediction.of(np.zeros(1)))
        held.append(abs(mean - truth[-1]) < 2 * std)
    assert np.mean(held) >= 0.8


def test_one_signal_finds_the_weight_of_a_mode():
    times = np.linspace(0, 1, 50)[None]
    says = Prediction(np.exp(-times), np.stack([times, np.sin(9 * times)], axis=-1))
    observed = says.values + says.modes @ [0.7, -1.2]
    fitted = Discrepancy(np.zeros((1, 2)), observed, says, ErrorPrior(size=0.1, length=1))
    assert fitted.weights == pytest.approx([0.7, -1.2], abs=1e-3)
    assert fitted.size < 1e-3


@settings(max_examples=15)
@given(st.integers(0, 1000), st.integers(1, 6), st.sampled_from([1e-100, 1e-3, 1e100]))
def test_the_units_do_not_matter_and_exact_results_are_reproduced(seed, count, unit):
    rng = np.random.default_rng(seed)
    points, observed = rng.random((count + 1, 3)), rng.normal(size=count)
    members = rng.normal(size=(3, count + 1))

    def predicted(unit):
        says = Prediction.of_ensemble(unit * members[:, :count])
        fitted = Discrepancy(points[:count], unit * observed, says, ErrorPrior(size=unit, length=1))
        return np.array(fitted.predict(points, Prediction.of_ensemble(unit * members))) / unit

    np.testing.assert_allclose(predicted(unit), predicted(1.0), atol=1e-4)
    np.testing.assert_allclose(predicted(1.0)[:, :count], [observed, 0 * observed], atol=1e-3)
