"""A tank whose valve has a rate limit, which its linearisation does not show."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from ctrlopt.tuning import IAE, PI, NonlinearPlant, evaluate, tune


def tank(x, u):
    outflow = 2 * np.sqrt(np.maximum(x[0], 0))
    return np.array([(5 * x[1] - outflow) / 20, np.clip((u[0] - x[1]) / 0.5, -0.02, 0.02)])


PLANT = NonlinearPlant(tank, [10], x0=[10, 1])


def true_iae(kp, ki, end):
    def rates(t, state):
        error = 11 - state[0]
        return [*tank(state[:2], [kp * error + state[2]]), ki * error, abs(error)]

    rest = 0.4 * np.sqrt(10)
    return solve_ivp(rates, (0, end), [10, rest, rest, 0], "LSODA", rtol=1e-7, atol=1e-9).y[3, -1]


def test_its_rest_is_found_from_a_guess_at_which_the_valve_saturates():
    assert PLANT.points[0].u0 == pytest.approx([0.4 * np.sqrt(10)])


def test_a_growing_oscillation_fails():
    assert true_iae(4, 0.2, 300) > 300  # On average, the error exceeds the step.
    design = evaluate(PLANT, PI(4, 0.2))
    assert design.stable and not design.success
    assert "small signals only" in design.message


def test_it_is_tuned_from_a_start_that_comes_to_rest():
    design = tune(PLANT, PI(), budget=3, progress=False)
    assert design.success
    assert design.value(IAE()) == pytest.approx(true_iae(**design.params, end=2000), rel=2e-3)
