"""The model-based method on a twin whose errors are known."""

from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from scipy.special import ndtri

import ctrlopt as co
from ctrlopt.methods.model_based import ModelBased
from ctrlopt.methods.model_based.belief import Outlook
from ctrlopt.methods.model_based.twin import Observation, TwinQuantity

SCORES = ndtri((np.arange(20) + 0.5) / 20)
LIMIT = 1.2


def truth(point):
    """The logarithm of the cost, and a value whose limit lies short of the least cost."""
    return np.array([2 * np.sum((point - 0.8) ** 2), point.sum()])


@dataclass
class BiasedTwin:
    error: np.ndarray
    quantities = (TwinQuantity(1.0, 0.03), TwinQuantity(1.0, 0.03, LIMIT, is_abort=True))

    def central(self, point):
        return truth(point) + self.error

    def plausible(self, point):
        return self.central(point) + 0.01 * SCORES[:, None]

    def stressed(self, point, factor):
        return self.central(point)

    def observed(self, number, point):
        return Observation(truth(point), np.zeros(2), np.full(2, 0.003))


def study_on(error, budget=6, **options):
    class OnTwin(ModelBased):
        def guidance(self, history):
            return self.guidance_of(BiasedTwin(np.array(error)), history)

    def run(x):
        log_cost, value = truth(x)
        return co.Outcome(np.exp(log_cost), constraints=[value - LIMIT])

    space = [(0, 1), (0, 1)]
    method = OnTwin(model_change=1)
    return co.minimize(
        run, space, budget=budget, method=method, x0=[0.2, 0.3], noisy=True, **options
    )


@settings(max_examples=3, phases=[Phase.generate])
@given(st.floats(-0.1, 0.1), st.floats(-0.1, 0.1))
def test_it_nears_the_optimum_within_the_limit_though_the_model_is_off(cost_error, limit_error):
    points = study_on([cost_error, limit_error]).trials.codes
    assert points.sum(axis=1).max() <= LIMIT
    assert np.abs(np.diff(points, axis=0)).max() <= 0.2 + 1e-9
    assert points[-1] == pytest.approx([0.6, 0.6], abs=0.08)


def test_a_model_that_explains_nothing_gives_way_to_careful_steps():
    steps = np.abs(np.diff(study_on([3, 0], budget=3).trials.codes, axis=0))
    assert steps.max() <= 0.1


def test_a_known_limit_is_kept():
    result = study_on([0, 0], subject_to=[lambda x: x[0] - 0.4])
    assert result.nfev == 6 and result.trials.codes[:, 0].max() <= 0.4
    assert result.trials.codes[-1] == pytest.approx([0.4, 0.75], abs=0.08)


@given(st.floats(0.01, 5), st.floats(0, 5), st.floats(-1.9, 1.9))
def test_the_bounds_of_normal_plants_and_a_correction_add_in_quadrature(spread, std, z):
    outlook = Outlook(7 + spread * SCORES[:, None], np.array([std]))
    assert outlook.bound(z)[0] == pytest.approx(7 + z * np.hypot(spread, std), abs=0.08 * spread)
