"""A cost that is not the plain sum of its signal."""

import numpy as np
import pytest

import ctrlopt as co
from ctrlopt.methods.models.weighting import weigh_signals

T = np.linspace(0, 10, 200)
FORMS = {
    "mean": lambda total: total / 200,
    "rms": lambda total: (total / 200) ** 0.5,
    "multiple": lambda total: 100 * total,
    "offset": lambda total: total / 200 - 5,
}


def error(x):
    return x[0] * (1 - np.exp(-T / x[1]) * np.cos(x[2] * T)) - 1.3 * (1 - np.exp(-T / 0.7))


@pytest.mark.parametrize("form", FORMS.values(), ids=FORMS)
def test_a_rising_function_of_the_sum_is_minimised_as_quickly(form):
    def objective(x):
        return co.Outcome(form(np.sum(error(x) ** 2)), residuals=error(x))

    space = [(0.1, 3), (0.1, 3), (0, 2)]
    options = {"budget": 40, "seed": 0}
    plain = co.minimize(lambda x: co.Outcome(residuals=error(x)), space, target=1e-3, **options)
    result = co.minimize(objective, space, target=form(1e-3), **options)
    assert result.status is co.Status.TARGET_REACHED
    assert result.nfev <= plain.nfev + 3


@pytest.mark.parametrize("further", [0.0, 1.0])
def test_the_sum_with_or_without_further_terms_is_left_alone(further):
    rng = np.random.default_rng(0)
    signals = rng.normal(size=(8, 50))
    costs = np.sum(signals**2, axis=1) + further * rng.random(8)
    weighed = signals.copy()
    assert np.array_equal(weigh_signals(weighed, costs, 2), costs)
    assert np.array_equal(weighed, signals)


def test_careful_steps_follow_a_noisy_mean():
    rng = np.random.default_rng(0)

    def objective(x):
        measured = error(x) + rng.normal(0, 0.01, len(T))
        return co.Outcome(np.mean(measured**2), residuals=measured)

    space = [(0.1, 3), (0.1, 3), (0, 2)]
    start = np.array([1, 1, 0.5])
    result = co.minimize(
        objective, space, x0=start, budget=20, method="careful", noisy=True, seed=0
    )
    assert np.sum(error(result.x) ** 2) < 0.05 * np.sum(error(start) ** 2)
