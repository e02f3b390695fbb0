"""The compiled loops, against python-control and against dense linear algebra."""

import control as ct
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctrlopt.identify.dipole import dipole_columns, dipole_factors
from ctrlopt.identify.kernels import all_pass, move_valve, simulate, whiten

TICKS = np.arange(5000.0)
KNOTS = np.array([0, 37, 300, 4400])
LEVELS = np.array([[0.0, 2.0, -1.0, 0.5]])


@settings(max_examples=8, deadline=None, derandomize=True)
@given(
    lags=st.lists(st.floats(0.1, 3000), min_size=2, max_size=3),
    lead=st.floats(-100, 100),
    delay=st.integers(0, 500),
)
def test_the_simulation_is_exact_at_any_times(lags, lead, delay):
    den = np.poly(-1 / np.array(lags)) * np.prod(lags)
    u = LEVELS[0, np.searchsorted(KNOTS, TICKS, "right") - 1]
    undelayed = ct.forced_response(ct.c2d(ct.ss(ct.tf([lead, 1], den)), 1), TICKS, u).outputs
    expected = np.append(np.zeros(delay), undelayed)[: len(TICKS)]
    rows = np.sort(np.random.default_rng(0).choice(len(TICKS), 60, replace=False))
    padded = np.append(den[::-1], 0.0)[None, :4].copy()
    delays = np.array([float(delay)])
    found = simulate(np.array([[1, lead, 0.0]]), padded, delays, KNOTS, LEVELS, TICKS[rows])
    assert found[0] == pytest.approx(expected[rows], abs=1e-6 * np.abs(expected).max())


def test_a_delay_may_be_any_fraction():
    times = TICKS[40:300:7].copy()
    num, den = np.array([[1.0, 0, 0]]), np.array([[1.0, 50, 0, 0]])
    found = simulate(num, den, np.array([2.3]), KNOTS, LEVELS, times)
    assert found[0] == pytest.approx(-2 * np.expm1(-(times - 39.3) / 50), abs=2e-4)


def test_whitening_is_division_by_the_root_of_the_covariance():
    rng = np.random.default_rng(0)
    t = np.append(0, np.cumsum(rng.uniform(0.5, 3, 39)))
    white, colour, rate, colour_time, lag = 0.3, 0.7, 0.02, 4.0, 9.0
    apart = np.abs(t - t[:, None])
    decay = np.exp(-t / lag)
    # The covariance of the integral of a stationary Gauss-Markov process.
    drift = 2 * np.minimum(t, t[:, None]) / lag - 1 + decay + decay[:, None] - np.exp(-apart / lag)
    covariance = white * np.eye(40) + colour * np.exp(-apart / colour_time) + rate * lag**2 * drift
    root = np.linalg.cholesky(covariance)

    signal = rng.standard_normal(40)
    columns = signal[None, None].copy()
    noise = np.array([[white, colour, rate, colour_time, lag]])
    precision = whiten(noise, np.diff(t, prepend=0), np.ones(40), columns)
    assert columns[0, 0] == pytest.approx(np.linalg.solve(root, signal))
    assert precision[0] == pytest.approx(1 / root.diagonal())


def test_the_all_pass_filter_agrees_with_python_control():
    t = np.arange(200.0)
    y = np.sin(t / 9)
    expected = ct.forced_response(ct.tf([30, -1], [30, 1]), t, y).outputs
    assert all_pass(np.array([30.0]), t, y)[0] == pytest.approx(expected, abs=1e-9)


def test_a_valve_follows_at_its_rate_and_behind_its_play():
    levels = np.array([0, 3, 3, 3, 3, 1, 1, 1.0])
    found = move_valve(*np.c_[[0.1, 0.4, -np.inf, np.inf]], levels, np.full(8, 10.0), np.arange(9))
    assert found[:, 0] == pytest.approx([0, 0.8, 1.8, 2.8, 2.8, 2.2, 1.2, 1.2])


def test_a_floor_cuts_each_sample_and_not_the_mean_of_a_block():
    noise = np.tile([1.0, -1.0], 4)
    found = move_valve(*np.c_[[np.inf, 0, 0, np.inf]], noise, np.ones(8), np.array([0, 2, 8]))
    assert found[:, 0] == pytest.approx([0.5, 0.5])


def test_a_dipole_agrees_with_python_control():
    t = np.arange(300.0)
    x = 1 - np.cos(t / 9)
    values = {"dipole_time": np.log([6.0]), "dipole_damping": np.log([0.2])}
    sizes = np.array([[-0.6, 0.3]])
    (num,), (den,) = dipole_factors(values, sizes)
    found = x + sizes[0] @ np.vstack(dipole_columns(values, t, x[None]))
    assert found == pytest.approx(ct.forced_response(ct.tf(num, den), t, x).outputs, abs=1e-9)
