"""What lies between the points of a response, within its noise, or at the poor end of a log."""

import re

import control as ct
import numpy as np
import pytest
from scipy import signal

from ctrlopt.tuning import (
    PI,
    DelayMargin,
    DiskMargin,
    GainMargin,
    MeasuredPlant,
    P,
    PhaseMargin,
    estimate_response,
    evaluate,
)

s = ct.tf("s")
OMEGA = np.geomspace(0.01, 30, 300)
SPACING = np.log(OMEGA[1] / OMEGA[0])
NOISE = 0.02


def noisy(system, seed=0):
    errors = np.random.default_rng(seed).normal(0, NOISE / 2**0.5, (len(OMEGA), 2)) @ [1, 1j]
    return ct.frd(system(1j * OMEGA) * (1 + errors), OMEGA)


def pair(omega, residue, damping):
    """A pole with a zero beside it."""
    return 1 + 2 * residue * s**2 / (s**2 + 2 * damping * omega * s + omega**2)


def test_each_margin_holds_for_every_plant_in_the_disks():
    plant = 1 / s * (s**2 + 2 * s + 25) / (s**2 + 0.5 * s + 25)
    omega = np.geomspace(0.01, 100, 2000)
    data = MeasuredPlant(ct.frd(plant(1j * omega) / (0.1j * omega + 1), omega), coherence=0.996)
    on_data = evaluate(data, P(kp=1.35))
    # The disks have a radius of 5 %. The resonance peaks at 0.97, so some of them cross over again.
    for factor in (0.955, 1, 1.045):
        true = evaluate(factor * plant / (0.1 * s + 1), P(kp=1.35))
        for margin in (DelayMargin(), PhaseMargin(), GainMargin(), DiskMargin()):
            assert on_data.value(margin) <= true.value(margin), (margin, factor)
    assert on_data.value(DelayMargin()) > 0.8 * true.value(DelayMargin())


@pytest.mark.parametrize("seed", range(6))
def test_a_pair_that_moves_a_single_point_lies_within_the_disks(seed):
    omega = OMEGA[150 + seed] * np.exp(0.12 * SPACING)
    plant = pair(omega, (-1) ** seed * 1.1 * NOISE * SPACING, 0.001) / (s * (0.3 * s + 1))
    around = omega * np.linspace(0.995, 1.005, 101)
    centres, radii = MeasuredPlant(noisy(plant, seed)).measured.disks(around)
    assert np.all(np.abs(plant(1j * around) - centres) < radii)


def test_an_unseen_pair_does_harm_only_below_the_stated_damping():
    plant = 1 / (s * (0.3 * s + 1))
    design = evaluate(noisy(plant), PI(kp=2, ki=1))
    stated = float(re.search(r"below (\S+) to make", " ".join(str(design).split()))[1])

    def is_always_stable(damping):
        pairs = (
            pair(omega, sign * 2 * NOISE * SPACING, damping)
            for omega in np.geomspace(0.3, 5, 12)
            for sign in (-1, 1)
        )
        return all(ct.feedback(each * plant * (2 + 1 / s)).poles().real.max() < 0 for each in pairs)

    assert is_always_stable(stated)
    assert not is_always_stable(stated / 4)


def test_poor_first_points_do_not_reverse_the_sign_of_the_gain():
    omega = np.geomspace(1, 300, 400)
    response = -1 / omega**2 * np.exp(-0.002j * omega)
    poor = response * np.minimum(omega / 1.7, 1) ** (0.9 + 1.4j)  # It starts like -1 / s.
    with pytest.raises(ValueError, match="integrators="):
        MeasuredPlant(ct.frd(poor, omega))


@pytest.mark.parametrize("highest", [0.3, 3])
def test_the_ends_of_a_chirp_are_left_out_where_they_are_biased(highest):
    dt = 0.15
    t = dt * np.arange(20_000)
    plant = ct.c2d(1 / s**2, dt)
    controller = ct.c2d(0.01 * (1 + 0.02 / s) * (20 * s + 1) / (s + 1), dt, "tustin")
    injected = signal.chirp(t, 1 / 600, t[-1], highest, method="log")
    u = ct.forced_response(ct.feedback(1, ct.ss(plant) * ct.ss(controller)), t, injected).outputs
    y = ct.forced_response(ct.ss(plant), t, u).outputs
    found = estimate_response({"t": t, "u": u, "y": y, "r": injected}, excitation="r")
    omega = found.measured.omega
    assert found.integrators == 2
    centres, radii = found.measured.disks(omega)
    true = plant(np.exp(1j * omega * dt))
    assert np.all(np.abs(true - centres) < radii + 0.02 * np.abs(true))
    assert 0.9 < omega[-1] / (2 * np.pi * highest) < 1.3


@pytest.mark.parametrize("seed", range(3))
def test_the_model_has_no_resonance_that_the_plant_lacks(seed):
    plant = pair(1, 0.3, 0.03) * pair(3.6, 0.1, 0.03) / (s**2 * (0.05 * s + 1))
    poles = MeasuredPlant(noisy(plant, seed)).model.poles
    ringing = poles[poles.imag > np.abs(poles.real)]
    np.testing.assert_allclose(np.sort(np.abs(ringing)), [1, 3.6], rtol=0.01)
