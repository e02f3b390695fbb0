"""Sampled loops between their samples, against a plain loop with short steps."""

import control as ct
import numpy as np
import pytest

from ctrlopt.tuning import IAE, ISE, PI, P, PeakError, Plant, evaluate
from tests.tuning.plain_loop import PlainPID

s = ct.tf("s")
DT, PARTS = 0.5, 50
PLANTS = {
    "a fraction of a sample": (1 / (2 * s + 1), 0.63),
    "faster than its samples": (0.4 / (0.05 * s + 1), 0),
    "swings within a sample": (1 / (3 * s + 1) + 8 / (s**2 + 2 * s + (4 * np.pi / DT) ** 2), 0.5),
    "jumps": ((0.6 * s + 1) / (2 * s + 1), 0.37),
    "jumps at a sample": (ct.tf(0.5, 1), 0.5),
}


def load_response(G, delay, controller, samples=200):
    """y at both ends of each short step."""
    h = DT / PARTS
    plant = ct.ss(G)
    A, B = (plant.A, plant.B) if not plant.nstates else ct.ssdata(ct.c2d(plant, h))[:2]
    x, sent, ends = np.zeros(len(A)), [0.0] * round(delay / h), []
    for k in range(samples * PARTS):
        if k % PARTS == 0:
            u = controller.output(0, (plant.C @ x + plant.D[0] * sum(sent[k : k + 1])).item())
            controller.update()
        sent.append(u + 1)
        after = A @ x + B[:, 0] * sent[k]
        ends.append(plant.C[0] @ np.transpose([x, after]) + plant.D.item() * sent[k])
        x = after
    return np.array(ends)


@pytest.mark.parametrize("name", PLANTS)
def test_a_load(name):
    G, delay = PLANTS[name]
    y = load_response(G, delay, PlainPID(0.8, 0.6, dt=DT), samples=80)
    design = evaluate(Plant(G, delay), PI(0.8, 0.6, dt=DT))
    (response,) = design.loops[0].responses("load")
    assert response.at_samples(DT).y[:30] == pytest.approx(y[::PARTS, 0][:30], abs=1e-12)
    assert design.value(PeakError()) == pytest.approx(np.abs(y).max(), rel=3e-4)
    assert design.value(IAE("load")) == pytest.approx(np.abs(y).mean() * 80 * DT, rel=1e-3)
    assert design.value(ISE("load")) == pytest.approx((y**2).mean() * 80 * DT, rel=1e-3)


def test_an_offset_lasts_but_that_of_a_slow_integral_does_not():
    G = 1 / (2 * s + 1)
    assert evaluate(G, P(2, dt=DT)).value(IAE("load")) == np.inf
    assert evaluate(G, PI(2, 1e-7, dt=DT)).value(IAE("load")) == pytest.approx(1e7, rel=1e-3)
