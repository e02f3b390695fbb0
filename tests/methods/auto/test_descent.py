"""The ratio test and the radius update, one step at a time."""

import numpy as np
import pytest

import ctrlopt as co
from ctrlopt.methods.auto.descent import Descent
from ctrlopt.methods.auto.probing import TrustStep


@pytest.mark.parametrize(
    ("result", "is_probe", "centre", "radius"),
    [
        pytest.param(co.Outcome(9.5, constraints=[-1]), False, 1, 0.25, id="good ratio"),
        pytest.param(co.Outcome(9.9, constraints=[-1]), False, 1, 0.1, id="poor ratio"),
        pytest.param(co.Outcome(11, constraints=[-1]), False, 0, 0.062, id="loss"),
        pytest.param(co.Outcome(9, constraints=[1]), False, 0, 0.092, id="cheaper but infeasible"),
        pytest.param(np.nan, False, 0, 0.062, id="failure"),
        pytest.param(co.Outcome(9.5, constraints=[-1]), True, 1, 0.045, id="probe"),
    ],
)
def test_a_full_step_that_predicted_a_reduction_of_1(result, is_probe, centre, radius):
    study = co.Study([(0, 1)] * 3)
    study.add([0.5, 0.5, 0.5], co.Outcome(10, constraints=[-1]))
    trial = study.ask([0.6, 0.5, 0.5])
    step = TrustStep(
        trial.number, trial.x, 0.1, predicted_reduction=1.0, is_probe=is_probe, pending_trials=0
    )
    descent = Descent(centre=0, radius=0.1, open_steps=[step])
    descent.take_in_results(study.history())
    assert descent.radius == 0.1  # The trial is still pending.
    study.tell(trial, result)
    descent.take_in_results(study.history())
    assert descent.centre == centre
    assert descent.radius == pytest.approx(radius)


def test_steps_that_all_lose_in_a_sharp_valley_are_no_convergence():
    def valley(x):
        return np.abs(x - 0.3).sum() + 10 * abs(x[0] - x[1])

    for seed in range(2, 7):
        result = co.minimize(valley, [(-2, 2)] * 3, budget=25, seed=seed, stop_on_convergence=True)
        assert result.fun < 0.05 or not result.converged
