"""Verdicts over frequency at any scale of time and gain, and at any rate of sampling."""

import control as ct
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctrlopt.tuning import PI, PID, P, Plant
from ctrlopt.tuning.case import Sensitivity
from ctrlopt.tuning.simulation.frequency import FrequencyView
from ctrlopt.tuning.simulation.interfaces import Timing

s = ct.tf("s")


def view(plant, controller):
    timing = Timing(controller.dt, controller.computing_delay)
    return FrequencyView(plant.spectrum(timing, density=4), controller)


def figures_in_units(seed, time, gain):
    rng = np.random.default_rng(seed)
    pair = 10 ** rng.uniform(0, 1.5) * (1j - 10 ** rng.uniform(-4, 0))
    poles = [[], [0], [0.1], [pair, pair.conjugate()]][rng.integers(4)]
    den = np.poly([*poles, *-(10 ** rng.uniform(-3, 3, rng.integers(not poles, 3)))]).real
    num = np.abs(np.polyval(den, 1j)) * gain
    delay, dt = rng.choice([0, 0.13]), rng.choice([0, 0.1, 1e-5])
    plant = Plant(([num], den * time ** np.arange(len(den))[::-1]), delay * time)
    kp, ki, kd = 10 ** rng.uniform([-1, -3, -2], [0, -1, -0.5]) / gain
    found = view(plant, PID(kp, ki / time, kd * time, 0.05 * time, dt=dt * time))
    if not found.stable:
        return []
    ms, mt, noise_gain = (max(found.peaks(function)) for function in ("S", "T", "CS"))
    (crossover,) = found.crossovers()
    gain_margin = min(*found.gain_margins(), 1e3)
    return [ms, mt, noise_gain * gain, gain_margin, crossover[0], crossover[1] * time]


@settings(max_examples=40)
@given(st.integers(0, 10**6), st.floats(-9, 7), st.floats(-12, 12))
def test_nothing_changes_with_the_unit_of_time_or_gain(seed, log_time, log_gain):
    expected = figures_in_units(seed, 1.0, 1.0)
    assert figures_in_units(seed, 10**log_time, 10**log_gain) == pytest.approx(expected, rel=2e-3)


@pytest.mark.parametrize("dt", [1e-3, 1e-5, 1e-8])
def test_very_fast_sampling_is_continuous_control(dt):
    jw = 1j * np.geomspace(1e-3, 1, 20_000)
    L = (7 + 0.05 / jw) * 0.6 * np.exp(-15 * jw) / (150 * jw + 1)
    found = view(Plant(0.6 / (150 * s + 1), 15), PI(7, 0.05, dt=dt))
    assert found.stable
    assert max(found.peaks(Sensitivity.S)) == pytest.approx(np.abs(1 / (1 + L)).max(), rel=1e-4)


def test_a_slow_discrete_lag_is_no_integrator():
    plant = Plant(ct.c2d(0.6 / (150 * s + 1), 1e-5))
    assert plant.static_gain.item() == pytest.approx(0.6)
    assert plant.corners == pytest.approx([1 / 150])


@pytest.mark.parametrize("gain", [0.5, 3.0])
def test_a_resonance_beyond_the_nyquist_frequency(gain):
    G = 1e4 / (s**2 + 2e-3 * s + 1e4)
    verdicts = []
    for kp in (1e-4 * gain, -1e-4 * gain):
        radius = np.abs(ct.feedback(kp * ct.c2d(ct.ss(G), 0.1)).poles()).max()
        verdicts.append((view(Plant(G), P(kp, dt=0.1)).stable, radius < 1))
    assert all(ours == expected for ours, expected in verdicts)


def test_a_sharp_peak_of_a_loop_whose_gain_stays_below_one():
    jw = 1j * np.linspace(3.0, 3.2, 400_001)
    L = 0.999 * np.exp(-jw) / (0.01 * jw + 1)
    found = view(Plant(1 / (0.01 * s + 1), 1), P(0.999))
    assert max(found.peaks(Sensitivity.S)) == pytest.approx(np.abs(1 / (1 + L)).max(), rel=1e-3)


@pytest.mark.parametrize("seed", range(8))
def test_no_peak_is_invented_where_the_grid_stops_following_a_dead_time(seed):
    rng = np.random.default_rng(seed)
    kp, ki, kd, tf = np.array([0.277, 0.316, 0.14, 0.203]) * rng.uniform(0.8, 1.2, 4)
    jw = 1j * np.geomspace(0.1, 1000, 200_000)
    C = kp + ki / jw + kd * jw / (tf * jw + 1)
    expected = np.abs(C / (1 + C * np.exp(-1.78 * jw) / (0.442 * jw + 1))).max()
    found = view(Plant(([1], [0.442, 1]), 1.78), PID(kp, ki, kd, tf)).peaks(Sensitivity.CS)
    assert max(found) == pytest.approx(expected, rel=1e-4)
