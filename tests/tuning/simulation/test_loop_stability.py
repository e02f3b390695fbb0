"""The verdict on stability, and the metrics of the frequency response."""

import math

import control as ct
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from ctrlopt.tuning import (
    IAE,
    PI,
    PID,
    Cascade,
    Crossover,
    Decentralised,
    GainMargin,
    Ms,
    Mt,
    NoiseGain,
    P,
    PhaseMargin,
    Plant,
    evaluate,
)
from ctrlopt.tuning.api import as_controller
from ctrlopt.tuning.simulation.frequency import FrequencyView
from ctrlopt.tuning.simulation.interfaces import Timing

s = ct.tf("s")


def stable(plant, controller):
    plant = plant if isinstance(plant, Plant) else Plant(plant)
    controller = as_controller(controller).suited_to(plant)
    spectrum = plant.spectrum(Timing(controller.dt, controller.computing_delay))
    return FrequencyView(spectrum, controller).stable


def random_plant(rng):
    poles = list(-(10 ** rng.uniform(-1, 1.5, rng.integers(1, 4))))
    pair = 10 ** rng.uniform(-0.5, 1) * (1j - rng.choice([0, 1e-4, 0.02, 0.5, -0.05]))
    poles += [[], [0], [0, 0], [rng.uniform(0.05, 1)], [pair, pair.conjugate()]][rng.integers(5)]
    return ct.tf([rng.uniform(-0.3, 1), 1], np.poly(poles).real)


@settings(max_examples=80)
@given(st.integers(0, 10**6), st.sampled_from([0, 0, 0.1]))
def test_the_verdict_agrees_with_the_closed_loops_poles(seed, dt):
    rng = np.random.default_rng(seed)
    G, samples = random_plant(rng), int(rng.integers(0, 4))
    pid = PID(*10 ** rng.uniform([-2, -3, -2, -2], [1, 0, 0.7, -0.5]), dt=dt)
    if dt:
        late = ct.ss(ct.tf(1, [1] + [0] * samples, dt))
        loop = ct.c2d(ct.ss(G), dt) * late * ct.ss(pid.to_control())
        growth = np.log(np.abs(ct.feedback(loop).poles()).max())
    else:
        pade = ct.tf(*ct.pade(0.1 * samples, 8))
        assume(len(G.den[0][0]) > 2 or not samples)  # Padé's rule fails at high frequencies.
        growth = ct.feedback(G * pade * pid.to_control()).poles().real.max()
    assume(abs(growth) > 1e-7)
    assert stable(Plant(G, 0.1 * samples), pid) == (growth < 0)


@pytest.mark.parametrize("scale", [1e-6, 1, 3600])
@pytest.mark.parametrize(
    ("den", "limit"),
    [([1, 0], math.pi / 2), ([1], 1.0), ([1, 1], 2.261826)],
    ids=["integrator", "pure delay", "lag"],
)
def test_known_limits_with_dead_time(scale, den, limit):
    plant = Plant(([1], np.array(den) * scale ** np.arange(len(den))[::-1]), scale)
    assert stable(plant, P(0.999 * limit))
    assert not stable(plant, P(1.001 * limit))
    assert not stable(plant, P(1000 * limit))
    assert evaluate(plant, P(limit / 2)).value(GainMargin()) == pytest.approx(2, rel=1e-3)


def test_good_margins_do_not_make_a_loop_stable():
    design = evaluate(Plant(1 / s, 7), P(1), subject_to=[PhaseMargin() >= 45])
    assert not design.stable and not design.success
    assert math.isnan(design.value(Ms()))
    assert "UNSTABLE" in str(design)


def test_cancelled_and_hidden_modes_count():
    assert not stable(1 / (s - 1), (s - 1) / (s + 1))
    assert not stable(ct.ss((s - 1) / (s + 1)) * ct.ss(1 / (s - 1)), P(1))
    assert not stable(s / (s + 1) ** 2, PI(1, 1))
    assert not stable(ct.ss(np.diag([-1.0, 0.1]), [[1], [0]], [[1, 1]], 0), PI(1, 1))
    assert not stable(1 / (s**2 + 1), P(1))
    assert not stable(1 / (s**2 + 1), (s**2 + 1) / (s + 1) ** 2)


def test_a_sample_cannot_see_the_output_computed_from_it():
    assert evaluate(ct.tf(1, 1), P(0.9, dt=1)).stable
    assert not evaluate(ct.tf(1, 1), P(1.1, dt=1)).stable


def test_a_resonant_controller():
    for gain in (0.2, -0.2):
        K = 1 + gain * s / (s**2 + 9)
        expected = ct.feedback(K / (s + 1)).poles().real.max() < 0
        assert stable(1 / (s + 1), K) == expected == (gain > 0)


@pytest.mark.parametrize("delay", [0, [[0.1, 0.2], [0.15, 0.05]]])
def test_integrators_that_entries_share_count_once(delay):
    plant = Plant(ct.tf([[[1], [0.2]], [[0.3], [1]]], [[[1, 0]] * 2] * 2), delay)
    design = evaluate(plant, Decentralised([PI(1, 0.1), PI(1, 0.1)]))
    assert design.stable
    assert design.response().y[-1] == pytest.approx([1, 0], abs=1e-4)
    assert not stable(plant, Decentralised([PI(1, 0.1), PI(-1, -0.1)]))


def test_an_unstable_inner_plant():
    plant = Plant.cascade(1 / (s - 1), 1 / (5 * s + 1))
    assert stable(plant, Cascade(PI(4, 2), PI(1, 0.2)))
    assert not stable(plant, Cascade(PI(0.5, 2), PI(1, 0.2)))


def test_recomputed_metrics():
    design = evaluate(1 / (s + 1) ** 3, PI(1.14, 0.454))
    gain, phase, _, crossover = ct.margin(design.controller / (s + 1) ** 3)
    found = [design.value(metric) for metric in (GainMargin(), PhaseMargin(), Crossover())]
    assert found == pytest.approx([gain, phase, crossover], rel=1e-4)
    design = evaluate(Plant(1 / (s + 1), 1), PI(kc=0.5, ti=1))
    found = [design.value(metric) for metric in (Ms(), IAE(), IAE("load"))]
    assert found == pytest.approx([1.590, 2.169, 2.035], abs=1e-3)


def test_a_sharp_resonance_cannot_hide():
    G = 400 / ((s + 1) * (s**2 + 4e-3 * s + 400)) * (1 - s / 10)
    design = evaluate(Plant(G, 0.01), ct.tf(-1.5e-3, 1))
    omega = np.linspace(19.9, 20.1, 200_001)
    peak = np.abs(1 / (1 - 1.5e-3 * G(1j * omega) * np.exp(-0.01j * omega))).max()
    assert peak > 1.2
    assert design.value(Ms()) == pytest.approx(peak, rel=1e-3)


def test_multivariable_peaks_and_single_loops():
    lags = [[[16.7, 1], [21, 1]], [[10.9, 1], [14.2, 1]]]
    G, delays = ct.tf([[[12.8], [-18.9]], [[6.6], [-19.4]]], lags), np.array([[1, 3], [7, 3]])
    loops = [PID(0.1535, 0.021, 0.1714, 0.3), PID(-0.0692, -0.0136, -0.1725, 0.3)]
    design = evaluate(Plant(G, delays), Decentralised(loops))
    points = 1j * np.geomspace(0.01, 100, 6000)
    K = design.controller(points).transpose(2, 0, 1)
    L = (G(points).transpose(2, 0, 1) * np.exp(-points[:, None, None] * delays)) @ K
    S = np.linalg.inv(np.eye(2) + L)
    expected = [np.linalg.norm(M, 2, axis=(1, 2)).max() for M in (S, L @ S, K @ S, S[:, 1:, 1:])]
    found = [design.value(metric) for metric in (Ms("output"), Mt("output"), NoiseGain(), Ms(1))]
    assert found == pytest.approx(expected, rel=1e-3)


def test_each_loop_of_a_cascade():
    plant = Plant.cascade(Plant(1 / (2 * s + 1), 0.3), Plant(1 / (20 * s + 1) / (5 * s + 1), 4))
    design = evaluate(plant, Cascade(PI(kc=2.4, ti=2), PI(kc=1.3, ti=20)))
    found = [design.value(Ms(loop)) for loop in ("inner", "outer", None)]
    assert found == pytest.approx([1.38, 1.63, 1.63], abs=0.005)
