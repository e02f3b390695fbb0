"""Loops whose time scales lie far apart: each value is true, or unknown."""

import dataclasses
import math

import control as ct
import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from scipy.signal import lfilter

from ctrlopt.tuning import (
    IAE,
    IE,
    ISE,
    ITAE,
    PI,
    PID,
    Cascade,
    Custom,
    Decentralised,
    ModelMatch,
    Ms,
    NonlinearPlant,
    Overshoot,
    P,
    PeakError,
    Plant,
    Response,
    RiseTime,
    SettlingTime,
    evaluate,
    tune,
)

s = ct.tf("s")
seeds = st.integers(0, 10**6)
TWO_LAGS = 1 / ((s + 1) * (0.1 * s + 1))
OVEN = Plant(0.6 / (150 * s + 1), 15)
SHAPE = [IAE(), ISE(), ITAE(), Overshoot(), RiseTime(), SettlingTime()]


def stiff_loop(seed):
    """A denominator with lags over five decades, and gains with a slow integral."""
    rng = np.random.default_rng(seed)
    den = np.poly(-(10 ** rng.uniform(-2.5, 2.5, rng.integers(2, 5))))
    kp = 10 ** rng.uniform(-1, 1)
    return den / den[-1], kp, kp * 10 ** rng.uniform(-6, -1), 10 ** rng.uniform(-3, 0)


def modal_response(den, kp, ki, t=None):
    """The set-point response under PI control, from partial fractions."""
    characteristic = np.polyadd(np.append(den, 0), [kp, ki])
    poles = np.roots(characteristic)
    residues = np.polyval(den, poles) / np.polyval(np.polyder(characteristic), poles)
    if t is None:
        t = np.append(0, np.geomspace(1e-3 / abs(poles).max(), 30 / abs(poles.real).min(), 20_000))
    return Response(t, 1, 1 - (np.exp(np.outer(t, poles)) @ residues).real, step=1)


def test_a_long_tail_does_not_hide_the_peak():
    design = evaluate(TWO_LAGS, PI(kp=20, ti=1000), subject_to=Overshoot() < 10)
    assert design.value(Overshoot()) == pytest.approx(21.5, abs=0.01)
    assert not design.success


def test_a_fast_transient_does_not_hide_the_tail():
    design = evaluate(TWO_LAGS, PI(kp=20, ti=3000))
    assert design.value(IAE("load")) == pytest.approx(150, rel=1e-4)
    assert design.value(SettlingTime()) == pytest.approx(2730, abs=3)


@pytest.mark.parametrize("limits", [None, (0, 100)])
@pytest.mark.parametrize("dt", [1e-3, 1e-5])
def test_fast_sampling_takes_few_points_and_acts_as_none(dt, limits):
    sampled, continuous = (
        evaluate(OVEN, PI(kc=7, ti=140, dt=period, limits=limits), step=40) for period in (dt, 0)
    )
    assert len(sampled.loops[0].responses("setpoint")[0].t) < 20_000
    for metric in SHAPE:
        assert sampled.value(metric) == pytest.approx(continuous.value(metric), rel=5e-4)


def test_fast_sampling_is_tuned_as_none():
    assert tune(OVEN, PI(dt=1e-5)).params == pytest.approx(tune(OVEN, PI()).params, rel=0.02)


@settings(max_examples=15)
@given(seeds)
def test_stiff_loops_against_their_modes(seed):
    den, kp, ki, _ = stiff_loop(seed)
    design = evaluate(([1], den), PI(kp, ki))
    assume(design.value(Ms()) < 5)
    exact = modal_response(den, kp, ki)
    for metric in SHAPE:
        assert design.value(metric) == pytest.approx(metric(exact), rel=2e-4, abs=1e-4)


def test_a_fast_mode_that_outlives_the_slow_ones():
    den = np.convolve([1, 1], [1 / 400, 2e-4 / 20, 1])
    exact = modal_response(den, 1e-3, 0.02, np.arange(0, 12_000, 0.02))
    design = evaluate(([1], den), PI(1e-3, 0.02))
    assert design.value(ITAE()) == pytest.approx(ITAE()(exact), rel=1e-3)


@settings(max_examples=15)
@given(seeds)
def test_stiff_loops_with_dead_time_against_parseval(seed):
    den, kp, ki, delay = stiff_loop(seed)
    design = evaluate(Plant(([1], den), delay), PI(kp, ki))
    assume(design.value(Ms()) < 5)
    jw = 1j * np.geomspace(1e-13, 1e4, 40_000)
    G = np.exp(-delay * jw) / np.polyval(den, jw)
    spectrum = np.abs(G / (jw + G * (kp * jw + ki))) ** 2
    exact = np.trapezoid(spectrum, jw.imag) / math.pi
    assert design.value(ISE("load")) == pytest.approx(exact, rel=1e-4)


@settings(max_examples=15)
@given(seeds, st.sampled_from([0, 1e-4, 0.07]), st.sampled_from([0, 0.1]))
def test_the_area_after_a_load_is_one_over_ki(seed, dt, kd):
    den, kp, ki, delay = stiff_loop(seed)
    design = evaluate(Plant(([1], den), delay), PID(kp, ki, kd * kp, 0.01, dt=dt))
    assume(design.stable)
    assert design.value(IAE("load")) >= (1 - 1e-4) / ki
    assert design.value(IE("load")) == pytest.approx(1 / ki, rel=1e-3)


@settings(max_examples=15)
@given(seeds, st.floats(-6, 6), st.floats(-6, 6))
def test_units_do_not_matter(seed, time_decades, gain_decades):
    den, kp, ki, delay = stiff_loop(seed)
    time, gain = 10**time_decades, 10**gain_decades
    first = evaluate(Plant(([1], den), delay), PI(kp, ki))
    assume(first.stable)
    scaled = Plant(([gain], den * time ** np.arange(len(den))[::-1]), delay * time)
    second = evaluate(scaled, PI(kp / gain, ki / gain / time))
    factors = [time, time, time**2, 1, time, time, gain]
    for metric, factor in zip([*SHAPE, PeakError()], factors, strict=True):
        assert second.value(metric) / factor == pytest.approx(first.value(metric), 1e-4, 1e-6)


@pytest.mark.parametrize(
    ("plant", "controller", "area"),
    [
        (Plant(1 / (s - 1), 0.2), PI(2, 1e-6), 1e6),
        (TWO_LAGS, PI(20, 1e-5, limits=(-2, 2)), 1e5 / 2),  # The limits halve the default load.
        (Plant.cascade(Plant(TWO_LAGS, 0.1), 1 / s), Cascade(P(2), PI(0.3, 1e-6)), 1e6 / 2),
        (
            Plant(np.diag([1, 1]) * ct.append(ct.ss(TWO_LAGS), ct.ss(TWO_LAGS)), [0.1, 0.037]),
            Decentralised([PI(2, 1), PI(3, 1e-5)]),
            1 + 1e5,
        ),
        (NonlinearPlant(lambda x, u: u - x - 0.1 * x**3, [0]), PI(5, 1e-4), 1e4),
    ],
    ids=["unstable", "limited", "cascade", "two loops", "nonlinear"],
)
def test_a_slow_integral_in_each_kind_of_loop(plant, controller, area):
    assert evaluate(plant, controller).value(IE("load")) == pytest.approx(area, rel=1e-4)


def test_a_long_ramp_at_a_limit():
    def rates(t, x):
        wanted = 30 * (20 - x[0]) + x[1]
        u = min(max(wanted, -1), 1)
        return [u, 3 * (20 - x[0]) + 0.1 * (u - wanted), abs(20 - x[0]), (20 - x[0]) ** 2]

    exact = solve_ivp(rates, (0, 300), np.zeros(4), "LSODA", rtol=1e-9, atol=1e-9).y[2:, -1]
    design = evaluate(1 / s, PI(30, 3, limits=(-1, 1)), step=20)
    assert [design.value(IAE()), design.value(ISE())] == pytest.approx(exact, rel=1e-4)


def test_no_sample_of_a_discrete_loop_is_skipped_while_it_bends():
    G, K = ct.tf([0.2], [1, -0.8], 0.1), ct.tf([0.6, -0.5], [1, -1], 0.1)
    match = ModelMatch(ct.feedback(K * G), np.arange(30) * 0.1)
    assert evaluate(G, PI(0.5, 1)).value(match) < 1e-9


def test_a_model_far_faster_than_the_loop():
    design = evaluate(1 / s, P(1e-4))
    exact = 1 / 2e-4 + 1 / 200 - 2 / (100 + 1e-4)
    assert design.value(ModelMatch(100 / (s + 100))) == pytest.approx(exact, rel=1e-5)


def test_an_offset_has_no_integral_without_a_horizon():
    assert evaluate(TWO_LAGS, P(2)).value(IAE()) == math.inf
    assert evaluate(TWO_LAGS, P(2), horizon=3e6).value(IAE()) == pytest.approx(1e6, rel=1e-5)


def test_a_spec_must_hold_by_more_than_the_error():
    (check,) = evaluate(OVEN, PI(7, 0.05), subject_to=IAE() < 99).checks
    assert 0 < check.error < 1e-4 * check.value
    close = evaluate(OVEN, PI(7, 0.05), subject_to=IAE() <= check.value + check.error / 2)
    assert not close.success and "less than the value's error" in str(close)


def test_a_plain_mean_is_right_or_unknown():
    mean = Custom(lambda response: np.mean(response.e**2))
    for ti in (1, 3000):
        design = evaluate(TWO_LAGS, PI(kp=20, ti=ti), horizon=5)
        assert design.value(mean) == pytest.approx(design.value(ISE()) / 5, rel=5e-3)
    uneven = evaluate(TWO_LAGS, PI(kp=20, ti=3000), subject_to=mean < 1)
    assert not uneven.success and "np.trapezoid" in str(uneven)
    assert uneven.value(Custom(lambda r: r.y.max())) == pytest.approx(1.2149, abs=1e-4)


def test_a_function_that_raises_in_the_final_check_loses_no_work():
    def fragile(response):
        if len(response.t) > 5000:
            raise RuntimeError("too long")
        return response.y.max()

    design = tune(OVEN, PI(), subject_to=Custom(fragile) < 2)
    assert design.params == pytest.approx(tune(OVEN, PI()).params, rel=0.05)
    assert not design.success and "RuntimeError('too long')" in str(design)


def test_a_design_with_another_sample_time_is_judged_with_it():
    sampled = PI(7, 0.05, dt=30)
    changed = dataclasses.replace(evaluate(OVEN, PI(7, 0.05)), tuned=sampled)
    for metric in (Overshoot(), Ms()):
        assert changed.value(metric) == evaluate(OVEN, sampled).value(metric)


@pytest.mark.parametrize("taps", [[0, 0, 1], [0] * 9 + [1], [0, 1] + [0] * 150 + [0.3]])
def test_a_step_that_is_under_way_in_a_discrete_plant_is_waited_for(taps):
    plant = ct.tf(taps, [1] + [0] * (len(taps) - 1), 0.1)
    ki = 8 / np.flatnonzero(taps)[0] if taps[1] else 1.0
    found = evaluate(ct.ss(plant), PI(0.1, ki)).value(IAE("load"))
    pulses = np.convolve([1, -1], taps)
    closed = np.convolve([0.1 + 0.1 * ki, -0.1], taps)
    closed[:2] += [1, -1]
    errors = lfilter(pulses, closed, np.ones(5000))
    assert found == pytest.approx(0.1 * np.abs(errors).sum(), rel=1e-4)


def test_a_step_that_is_under_way_in_a_chain_of_lags_is_waited_for():
    chain = ct.ss(np.eye(40, k=-1) - np.eye(40), np.eye(40, 1), np.eye(40)[-1:], 0)
    plant = ct.ss(-100, 100, 1, 0) + 0.5 * chain
    sensitivity = ct.feedback(1, plant * ct.ss(0, 1, 100, 1))
    early = ct.step_response(sensitivity, np.linspace(0, 1, 4001))
    late = ct.step_response(sensitivity, np.linspace(0, 1000, 4001))
    expected = np.trapezoid(abs(early.outputs), early.time)
    expected += np.trapezoid(abs(late.outputs[4:]), late.time[4:])
    assert evaluate(plant, PI(1, 100)).value(IAE()) == pytest.approx(expected, rel=1e-3)


def test_each_sample_passes_through_a_discrete_dead_time():
    num, den = [0, 65.7, 16.72], [1, -0.72, 0.01127]
    kp, ki, kd = 0.001545, 0.00044, 0.00295
    design = evaluate(Plant(ct.tf(num, den, 1), 5), PID(kp, ki, kd, 0))
    loop = np.convolve([0] * 5 + num, [kp + ki + kd, -kp - 2 * kd, kd])
    closed = loop + np.pad(np.convolve(den, [1, -1]), (0, len(loop) - 4))
    y = lfilter(loop, closed, np.ones(500))
    for each in (design.loops[0], design.loops[0].rough):
        (response,) = each.responses("setpoint")
        assert np.interp(np.arange(60), response.t, response.y) == pytest.approx(y[:60], abs=1e-5)


def test_a_large_value_at_rest_hides_no_error():
    design = evaluate(Plant(1e-15 * TWO_LAGS, y0=300), PI(1e15, 1e14))
    assert 1e14 * design.value(IAE("load")) == pytest.approx(1, rel=1e-4)
