"""Plants that are not square, and robustness at a plant's input and output."""

import control as ct
import numpy as np
import pytest

from ctrlopt.tuning import (
    PI,
    Cascade,
    GainMargin,
    Ms,
    NoiseGain,
    Overshoot,
    PhaseMargin,
    Plant,
    Structure,
    evaluate,
)

s = ct.tf("s")
# The cart's position and speed, and the pole's angle and its rate.
A = np.array([[0, 1, 0, 0], [0, -0.1, -0.98, 0], [0, 0, 0, 1], [0, 0.2, 21.56, 0]])
B = np.array([[0], [1], [0], [-2.0]])
LQR, _, _ = ct.lqr(A, B, np.diag([10, 1, 100, 1]), 1)
POINTS = 1j * np.geomspace(0.01, 1000, 4000)


def peak(stack):
    return np.linalg.norm(stack, 2, axis=(1, 2)).max()


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [2, 3, 0, 1]])
def test_state_feedback_on_a_cart_pole(order):
    plant = ct.ss(A, B, np.eye(4)[order], 0)
    design = evaluate(plant, LQR[:, order])
    assert design.value(Ms()) == pytest.approx(1, abs=1e-3)  # Kalman's inequality.
    assert design.success and "oscillate" not in str(design)

    G = plant(POINTS).transpose(2, 0, 1)
    S = np.linalg.inv(np.eye(4) + G @ LQR[:, order])
    assert design.value(Ms("output")) == pytest.approx(peak(S), rel=1e-3)
    assert design.value(NoiseGain()) == pytest.approx(peak(LQR[:, order] @ S), rel=1e-3)
    _, margin, *_ = ct.margin(ct.ss(A, B, LQR, 0))
    assert design.value(PhaseMargin()) == pytest.approx(margin, rel=1e-3)

    (response,) = design.loops[0].responses("setpoint")
    _, position = ct.step_response(
        ct.ss(A - B @ LQR, B * LQR[0, 0], np.eye(1, 4), 0), 20, T_num=4000
    )
    assert response.y.ndim == 1
    assert design.value(Overshoot()) == pytest.approx(100 * (position.max() - 1), abs=0.02)


def test_tracked_outputs_can_be_chosen():
    plant = ct.ss([[-1, 0], [1, -1]], [[1], [0]], np.eye(2), 0)
    gains = Structure(lambda: ct.ss([], [], [], [[1, 4]]), {}, tracked=[1])
    assert evaluate(plant, gains).response().y[-1] == pytest.approx(4 / 6, abs=1e-3)
    both = evaluate(plant, ct.ss([], [], [], [[1, 4]]), step=[0, 1])
    assert both.response(channel=1).y[-1] == pytest.approx([4 / 6, 4 / 6], abs=1e-3)


def test_ms_is_that_of_the_more_fragile_side():
    gain = np.array([[1, 5], [0, 1]])
    plant = ct.ss(-np.eye(2), np.diag([1, 3]), gain, 0)
    integral = np.linalg.inv(gain)
    controller = ct.ss(np.zeros((2, 2)), integral, np.eye(2), 0)
    for G, K in ((plant, controller), (transposed(plant), transposed(controller))):
        design = evaluate(G, K)
        G, K = (system(POINTS).transpose(2, 0, 1) for system in (G, K))
        sides = [peak(np.linalg.inv(np.eye(2) + L)) for L in (K @ G, G @ K)]
        assert max(sides) > 2 * min(sides)
        found = [design.value(Ms(side)) for side in ("input", "output", None)]
        assert found == pytest.approx([*sides, max(sides)], rel=1e-3)
        assert design.value(GainMargin()) == np.inf


def test_a_cascade_is_also_judged_at_its_input():
    inner, outer = 1 / (s + 1) ** 2, 1 / (2 * s + 1)
    design = evaluate(Plant.cascade(inner, outer), Cascade(PI(1, 1), PI(0.3, 0.25)))
    L = (1 + 1 / s) * inner * (1 + (0.3 + 0.25 / s) * outer)
    at_input = np.abs(1 / (1 + L(POINTS))).max()
    assert at_input > 1.02 * max(design.value(Ms(loop)) for loop in ("inner", "outer"))
    assert design.value(Ms()) == pytest.approx(at_input, rel=1e-3)
    assert design.table.loc["Ms(input)", "value"] == pytest.approx(at_input, rel=1e-3)


def transposed(system):
    return ct.ss(system.A.T, system.C.T, system.B.T, system.D.T)
