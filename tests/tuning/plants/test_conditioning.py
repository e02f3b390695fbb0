"""Models as arithmetic, rounding and odd units leave them."""

import control as ct
import numpy as np
import pytest

from ctrlopt.tuning import IAE, PI, Decentralised, Ms, Plant, evaluate, tune

s = ct.tf("s")
z = ct.tf([1, 0], [1], 0.1)
POINTS = np.array([0.2j, 0.5j, 7j])


@pytest.mark.parametrize(
    "plant",
    [
        ct.tf([2], [1e-13, 3, 1]),
        ct.tf([2], [1e-18, 3, 1]),
        ct.tf([2], [-4e-16, 3, 1]),
        ct.tf([2], [1e-17, -2e-16, 3, 1]),
        ct.tf([4e-16, -3e-15, 2], [3, 1]),
        ct.tf([-1e-15, 2], [1e-15, 3, 1]),
        ct.tf([2], [1e-10, 3, 1]),
        ct.ss([[-3e13, -1e13], [1, 0]], [[1], [0]], [[0, 2e13]], 0),
        ct.ss([[-1e18, 0], [2 / 3, -1 / 3]], [[1e18], [0]], [[0, 1]], 0),
    ],
)
def test_a_negligible_coefficient_changes_nothing(plant):
    t, y = ct.step_response(ct.feedback((1 + 0.5 / s) * 2 / (3 * s + 1)), np.linspace(0, 40, 2001))
    design = evaluate(plant, PI(kp=1, ki=0.5))
    assert design.value(IAE()) == pytest.approx(np.trapezoid(np.abs(1 - y), t), rel=1e-3)


@pytest.mark.parametrize(
    ("plant", "poles"),
    [
        (1 / s + 0.5 / (s * (2 * s + 1)), [-0.5, 0]),
        (1 / s**2 + 3 / (s**2 * (s + 1)) + 1 / s, [-1, 0, 0]),
        (1 / (s - 0.7) ** 2 + 1 / ((s - 0.7) * (s + 3)), [-3, 0.7, 0.7]),
        (2 / (s - 1) / (1 + 2 / (s - 1)), [-1]),
        (1 / (s**2 + 4) + 1 / ((s**2 + 4) * (s + 1)), [-1, -2j, 2j]),
        (0.1 / (z - 1) + 0.03 / ((z - 1) * (z - 0.9)), [0.9, 1]),
        (0.1 / (z - 1) ** 2 + 0.03 / ((z - 1) ** 2 * (z - 0.9)), [0.9, 1, 1]),
        (ct.tf([1], [1, 1, -1e-17]), [-1, 0]),
        ((s - 1 - 1e-9) / ((s - 1) * (s + 1)), [-1, 1]),
        (1 / ((1e5 * s + 1) * (1e-5 * s + 1)), [-1e5, -1e-5]),
        (1 / (1e-12 * s + 1), [-1e12]),
    ],
)
def test_common_factors_cancel_and_nothing_else(plant, poles):
    model = Plant(plant).model
    assert np.sort_complex(model.poles.round(7)) == pytest.approx(np.sort_complex(poles), abs=1e-6)
    points = np.exp(0.1 * POINTS) if plant.dt else POINTS
    assert model.at(points).ravel() == pytest.approx(plant(points), rel=1e-4)


def test_a_sum_of_integrating_plants_is_tuned():
    plant = 1 / s + 0.5 / (s * (2 * s + 1))
    design = tune(plant, PI(), progress=False)
    in_lowest_terms = (2 * s + 1.5) / (s * (2 * s + 1))
    assert design.success
    assert ct.feedback(design.controller * in_lowest_terms).poles().real.max() < 0


@pytest.mark.parametrize("dt", [0, 0.05])
def test_a_transfer_matrix_from_a_state_space_model(dt):
    B = np.array([[0.5, 0.2], [1, 0.3], [-0.2, 1]])
    exact = ct.ss(np.diag([0, -1.3, -0.4]), B, [[0.6, 1, 0], [0.1, 0, 1]], 0)
    exact = ct.c2d(exact, dt) if dt else exact
    controller = Decentralised([PI(1, 0.2), PI(1, 0.2)])
    expected = evaluate(exact, controller).value(Ms())
    assert evaluate(ct.tf(exact), controller).value(Ms()) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("mode", [[[0.0]], [[0.01]], [[0, 0.5], [-0.5, 0]]], ids=str)
def test_a_hidden_mode_counts_in_any_coordinates(seed, mode):
    hidden = ct.ss(mode, np.zeros((len(mode), 1)), np.ones((1, len(mode))), 0)
    plant = hidden + ct.ss(1 / (s + 1))
    change = np.random.default_rng(seed).normal(size=plant.A.shape)
    controller = PI(1, 1, dt=[0, 0.05, 1e-5][seed % 3])
    assert not evaluate(ct.similarity_transform(plant, change), controller).stable


@pytest.mark.parametrize(
    ("plant", "lag"),
    [
        (ct.tf([2], [0.1, 3e6, 1]), 3e6),
        (ct.ss([[-3e7, 0], [2 / 3e6, -1 / 3e6]], [[3e7], [0]], [[0, 1]], 0), 3e6),
        (ct.ss(np.diag([-3e7, -1 / 3e6]), [[1], [1]], [[1e-3, 2 / 3e6]], 0), 3e6),
    ],
)
def test_a_slow_lag_beside_a_fast_one_is_no_integrator(plant, lag):
    assert Plant(plant).static_gain.item() == pytest.approx(2, rel=1e-4)
    design = tune(plant, PI())
    expected = tune(2 / (s + 1), PI())
    assert design.params["kp"] == pytest.approx(expected.params["kp"], rel=0.05)
    assert lag * design.params["ki"] == pytest.approx(expected.params["ki"], rel=0.1)
