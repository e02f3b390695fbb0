"""Logs that mislead a plain least-squares fit."""

import json

import control as ct
import numpy as np
import pandas as pd
import pytest
from scipy.optimize import curve_fit

from ctrlopt.identify.ensemble import Ensemble
from ctrlopt.identify.fit import fit_model
from ctrlopt.identify.log import LogFormat, read_log
from ctrlopt.tuning import fit_plant

s = ct.tf("s")


def logged(system, delay, command, noise, *, gains=None, load=0.0, rate=np.inf, seed=0):
    """A sample a second. The command is the input, or with PI gains the set-point."""
    rng = np.random.default_rng(seed)
    plant = ct.c2d(ct.ss(system), 1)
    count = len(command)
    y = noise * rng.standard_normal(count)
    drive = np.append(np.zeros(delay), load * np.cumsum(rng.standard_normal(count)))
    u, x, integral, valve = np.array(command, dtype=float), np.zeros(plant.nstates), 0.0, 0.0
    for k in range(count):
        y[k] += plant.C[0] @ x
        if gains:
            integral += gains[1] * (command[k] - y[k])
            u[k] = gains[0] * (command[k] - y[k]) + integral
        valve += np.clip(u[k] - valve, -rate, rate)
        drive[k + delay] += valve
        x = plant.A @ x + plant.B[:, 0] * drive[k]
    return pd.DataFrame({"t": np.arange(count), "u": 30 + u, "y": 20 + y})


def steps(count, *changes):
    return sum(size * (np.arange(count) >= start) for start, size in changes)


def holds(fit, system, delay):
    """Whether the true response at the crossover is within the intervals."""
    omega = fit.identified.quality.crossover
    ratios = fit.ensemble.response(omega)[:, 0] / (system(1j * omega) * np.exp(-1j * omega * delay))
    errors = np.log(ratios)
    return all(
        np.quantile(e, 0.025) < 0 < np.quantile(e, 0.975) for e in (errors.real, errors.imag)
    )


@pytest.mark.parametrize(
    ("system", "before"),
    [(0.7 / (50 * s + 1) ** 4, 1), (0.7 / (100 * s + 1) / (30 * s + 1) ** 2, 30)],
)
def test_further_lags_are_not_taken_for_drift(system, before):
    fit = fit_plant(logged(system, 0, steps(800, (before, 50)), 0.1))
    assert (fit.verdict, fit.params["gain"]) == ("good", pytest.approx(0.7, abs=0.01))
    assert fit.gain_interval[0] < 0.7 < fit.gain_interval[1]


def test_feedback_and_a_drifting_load_do_not_bias_the_fit():
    system = 2 / (60 * s + 1)
    setpoint = steps(1000, (30, 5), (350, -8), (700, 3))
    fit = fit_plant(logged(system, 10, setpoint, 0.1, gains=(1, 0.02), load=0.04))
    assert fit.identified.knowledge.closed_loop
    assert abs(fit.params["gain"] - 2) < 2.5 * fit.stderr["gain"] < 0.5
    assert holds(fit, system, 10)


@pytest.mark.parametrize(("count", "load"), [(14, 0), (20, 0), (300, 0.2)])
def test_a_loop_that_only_regulates_shows_its_controller(count, load):
    log = logged(1.5 / (40 * s + 1), 5, np.zeros(count), 0.1, gains=(0.5, 0.01), load=load)
    with pytest.warns(UserWarning, match="The fit is poor. The input only answers the measurement"):
        fit_plant(log)


def test_an_unstable_plant_is_fitted_under_feedback():
    log = logged(2 / (40 * s - 1), 4, steps(300, (20, 5)), 0.03, gains=(2, 0.03))
    fit = fit_plant(log)
    assert fit.kind == "unstable"
    assert list(fit.params.values())[:3] == pytest.approx([2, 4, 40], rel=0.1)
    assert (fit.u0, fit.y0) == (pytest.approx(30, abs=0.1), pytest.approx(20, abs=0.1))


def test_an_inverse_response_is_a_zero():
    system = (1 - 14 * s) / (45 * s + 1) / (10 * s + 1)
    fit = fit_plant(logged(system, 3, steps(300, (20, 10)), 0.03))
    assert fit.params["lead"] == pytest.approx(-14, rel=0.1)
    assert fit.system(0.05j) == pytest.approx(system(0.05j), rel=0.05)


@pytest.mark.parametrize("noise", [0, 0.08])
def test_an_inverse_response_behind_further_lags_keeps_its_sign(noise):
    system = 4 * (1 - 114 * s) / (226 * s + 1) / (35 * s + 1) / (8 * s + 1) / (6 * s + 1)
    fit = fit_plant(logged(system, 28, steps(1840, (4, 10), (920, -6)), noise))
    assert fit.params["gain"] == pytest.approx(4, rel=0.03)


@pytest.mark.parametrize(("columns", "value"), [(["u"], -9999), (["u", "y"], 0)])
def test_what_a_logger_writes_for_a_lost_input_is_left_out(columns, value):
    log = logged(0.6 / (40 * s + 1), 8, steps(300, (30, 10)), 0.05)
    clean = fit_plant(log)
    log.loc[[*range(100, 105), 220], columns] = value
    fit = fit_plant(log)
    assert fit.params == pytest.approx(clean.params, rel=0.01)
    assert "Left out 6 samples of 'u' as spikes" in str(fit)


def test_a_pulse_that_the_plant_answers_is_kept():
    command = steps(300, (30, 10), (150, 90), (155, -90))
    fit = fit_plant(logged(0.6 / (40 * s + 1), 8, command, 0.05, load=0.3))
    assert fit.identified.quality.agreement.misfit > 0.05 and "spikes" not in str(fit)


def test_spikes_dropouts_and_a_frozen_sensor_are_left_out():
    log = logged(0.6 / (40 * s + 1), 8, steps(400, (30, 10)), 0.05)
    log.loc[[0, 200, 201, 399], "y"] += [9, -7, -7, 4]
    log.loc[120:139, "y"] = 0
    log.loc[51:90, "y"] = log.y[50]
    fit = fit_plant(log)
    sound = log.drop([0, 200, 201, 399, *range(120, 140), *range(51, 91)])

    def step_response(t, gain, delay, lag, y0):
        return y0 - 10 * gain * np.expm1(-np.maximum(t - 30 - delay, 0) / lag)

    expected, covariance = curve_fit(step_response, sound.t, sound.y, [0.6, 8.2, 40, 20])
    assert list(fit.params.values()) == pytest.approx(expected[:3], rel=0.01)
    assert fit.stderr["delay"] == pytest.approx(covariance[1, 1] ** 0.5, rel=0.35)
    assert fit.noise == pytest.approx(0.05, rel=0.15)
    assert fit.remarks == ["Left out 64 samples as spikes or dropouts."]


@pytest.mark.parametrize("late", [4, 20])
def test_an_input_that_was_logged_late_is_named(late):
    log = logged(0.45 / (24 * s + 1), 2, steps(300, (60, 100)), 0.3)
    log["u"] = log.u.shift(late, fill_value=30)
    with pytest.warns(UserWarning, match=r"The output moves \S+ s before the input"):
        fit = fit_plant(log)
    assert fit.verdict == "poor"
    assert float(fit.remarks[0].split()[3]) == pytest.approx(late - 2, abs=0.5)


def test_an_output_that_moves_within_the_sample_is_a_fast_lag():
    u = steps(60, (20, 1.0))
    fit = fit_plant(np.arange(60), u, 2 * u)
    assert (fit.kind, fit.params["gain"]) == (
        "first_order",
        pytest.approx(2, abs=fit.stderr["gain"]),
    )
    assert fit.stderr["gain"] < 0.02


def test_a_clean_log_leaves_doubt_below_its_sample_period():
    fit = fit_plant(logged(2 / (7 * s + 1), 0, steps(100, (20, 1)), 0.0))
    assert (fit.kind, fit.verdict, fit.params["delay"]) == ("first_order", "good", 0)
    assert 0.8 < np.quantile(fit.ensemble.delay, 0.975) < 1.1


def test_a_log_that_cannot_settle_the_gain_says_what_would():
    system = 1 / (300 * s + 1)
    fit = fit_plant(logged(system, 9, steps(200, (20, 1)), 0.01), model="first_order")
    assert fit.verdict == "fair"
    assert "Then step the input by 2," in fit.remarks[-1]
    assert fit.gain_interval[0] < 1 < fit.gain_interval[1]


def test_logs_with_different_gains_widen_the_interval_and_fail_validation():
    first, second, third = (
        logged(gain / (20 * s + 1), 5, steps(150, (20, 10)), 0.03, seed=seed)
        for seed, gain in enumerate([1.0, 1.2, 2.0])
    )
    fit = fit_plant([first, second.assign(y=second.y + 7)], validate=third)
    assert fit.gain_interval[0] < 1 and fit.gain_interval[1] > 1.2
    assert fit.params["time_constant"] == pytest.approx(20, rel=0.02)
    assert any("On the validation log" in remark for remark in fit.remarks)


def test_a_further_input_has_a_path_of_its_own():
    log = logged(0.6 / (30 * s + 1), 8, steps(300, (20, 10), (170, -10)), 0.02)
    feed = logged(0.3 / (50 * s + 1), 15, steps(300, (90, 10)), 0.0)
    fit = fit_plant(log.assign(y=log.y + feed.y, feed=feed.u), inputs=["feed"])
    assert list(fit.params.values()) == pytest.approx([0.6, 8, 30], rel=0.03)
    assert list(fit.identified.inputs["feed"].values())[:3] == pytest.approx([0.3, 15, 50], rel=0.1)


def test_a_warm_start_finds_the_plant_behind_a_rate_limit():
    system = 0.6 / (40 * s + 1)
    frames = [logged(system, 6, steps(200, (20, size)), 0.02, rate=0.5) for size in (5, 20, -10)]
    logs = [read_log(frame, LogFormat(), ("control",)) for frame in frames]
    stored = json.dumps(fit_model(logs[:2], actuator=True).solution.warm_start)
    model = fit_model(logs, actuator=True, warm_start=json.loads(stored))
    assert model.extras == {"rate_limit": pytest.approx(0.5, rel=0.03)}
    assert list(model.params.values()) == pytest.approx([0.6, 6, 40], rel=0.03)


@pytest.mark.parametrize(("end", "ends"), [("floor", (-4, None)), ("ceiling", (None, 6))])
def test_an_actuator_that_saturates_unlogged_is_found(end, ends):
    command = steps(400, (20, 4), (100, 6), (180, -13), (260, -7), (330, 10))
    frame = logged(0.6 / (20 * s + 1), 4, np.clip(command, *ends), 0.02).assign(u=command)
    model = fit_model([read_log(frame, LogFormat(), ("control",))], actuator=True)
    assert model.extras == {end: pytest.approx(ends[end == "ceiling"], rel=0.03)}


def test_a_resonance_behind_an_integrator_is_found():
    system = 0.05 / (s * (16 * s**2 + 0.8 * s + 1))
    fit = fit_plant(logged(system, 3, steps(300, (20, 5), (130, -10), (200, 5)), 0.02))
    assert fit.kind == "integrating"
    assert list(fit.params.values()) == pytest.approx([0.05, 3, 4, 0.1], rel=0.1)


@pytest.mark.parametrize("den", [[0, 0, 3, 1], [6, 11, 6, 1], [2, 3, 1, 0], [0, 8, 2, -1]])
def test_the_phase_is_unwrapped(den):
    omega = np.geomspace(1e-4, 30, 3000)
    ensemble = Ensemble(np.array([[4.0, -2.0]]), np.array([den], dtype=float), np.array([0.5]))
    response = ct.tf([-4, 2], den)(1j * omega) * np.exp(-0.5j * omega)
    # A negative G(0) starts at -180°, and not at 180°.
    expected = np.unwrap(np.append(-1, np.angle(response)))[1:]
    assert ensemble.phase(omega)[0] == pytest.approx(np.degrees(expected))
