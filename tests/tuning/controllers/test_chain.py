"""Controllers in series, against python-control's products."""

import math

import control as ct
import numpy as np
import pytest

from ctrlopt.tuning import (
    PI,
    PID,
    Bandwidth,
    Cascade,
    LeadLag,
    LowPass,
    Ms,
    Notch,
    PeakGain,
    Plant,
    Structure,
    evaluate,
    tune,
)
from ctrlopt.tuning.controllers.chain_score import UNSTABLE, ChainScore
from ctrlopt.tuning.controllers.resonances import resonances_of
from ctrlopt.tuning.controllers.start import Aims, Curve, SeenPlant
from ctrlopt.tuning.specfile import controller_from

s = ct.tf("s")
OMEGA = np.geomspace(1, 3000, 60)


def mode(omega, damping):
    return s**2 / omega**2 + 2 * damping * s / omega + 1


MASS = 1 / (s**2 + 2 * s)
NON_COLLOCATED = MASS / mode(400, 0.02)
COLLOCATED = MASS * mode(280, 0.02) / mode(400, 0.02)
NOTCH = mode(400, 0.05) / mode(400, 0.5)
LOW_PASS = 1 / mode(2000, 0.7)


def filters():
    return Notch(400, 0.1, 0.5) * LowPass(2000)


@pytest.fixture(scope="module")
def design():
    controller = PID(n=10) * Notch() * LowPass()
    plant = Plant(NON_COLLOCATED, delay=5e-4)
    return tune(plant, controller, -Bandwidth(), [Ms() <= 2], progress=False)


def test_a_series_is_the_product_of_its_blocks():
    series = PID(3, 2, 0.1, 0.002) * filters() * LeadLag(lead=0.02, lag=0.01)
    pid = 3 + 2 / s + 0.1 * s / (0.002 * s + 1)
    expected = (pid * NOTCH * LOW_PASS * (0.02 * s + 1) / (0.01 * s + 1))(1j * OMEGA)
    assert series.feedback(1j * OMEGA).ravel() == pytest.approx(expected)
    assert series.to_control()(1j * OMEGA) == pytest.approx(expected)
    assert pytest.approx(np.array([expected, -expected])) == series.system.at(1j * OMEGA)[:, 0].T


@pytest.mark.parametrize("filter_time", [0.002, 0])
def test_the_set_point_passes_its_weights_and_the_filters(filter_time):
    series = filters() * PID(3, 2, 0.1, filter_time, b=0.5, c=0.2)
    from_setpoint = (1.5 + 2 / s + 0.02 * s / (filter_time * s + 1)) * NOTCH * LOW_PASS
    assert not series.ideal
    assert series.to_control_law()(1j * OMEGA)[0, 0] == pytest.approx(from_setpoint(1j * OMEGA))


def test_sampling_keeps_a_notch_where_it_is():
    dt = 0.005  # Without prewarping the notch would move to 314.
    series = PI(1, 0, dt=dt) * Notch(400, 0.1, 0.5) * LowPass(300, order=1)
    points = np.exp(1j * OMEGA[OMEGA < 600] * dt)
    notch = ct.c2d(NOTCH, dt, "tustin", prewarp_frequency=400)
    low_pass = ct.c2d(300 / (s + 300), dt, "tustin", prewarp_frequency=300)
    expected = (notch * low_pass)(points)
    assert series.loops["notch"].feedback(np.exp([400j * dt])).item() == pytest.approx(0.1)
    assert series.feedback(points).ravel() == pytest.approx(expected)
    assert series.to_control()(points) == pytest.approx(expected)
    assert series.system.at(points)[:, 0, 0] == pytest.approx(expected)


def test_its_step_response_is_python_controls():
    found = evaluate(NON_COLLOCATED, PID(1500, 5000, 70, 0.004, c=0) * filters())
    response = found.response()
    F = NOTCH * LOW_PASS
    C = 1500 + 5000 / s + 70 * s / (0.004 * s + 1)
    closed = ct.ss(F * (1500 + 5000 / s)) * ct.feedback(ct.ss(NON_COLLOCATED), ct.ss(F * C))
    t = np.linspace(0, 0.5, 500)
    expected = ct.step_response(closed, t).outputs
    assert np.interp(t, response.t, response.y) == pytest.approx(expected, abs=1e-3)


def test_the_limits_hold_for_the_actuator_and_the_integral_unwinds():
    plant = 1 / (0.5 * s + 1)
    overshoots = []
    for anti_windup in (True, False):
        head = PI(8, 40, limits=(-1.3, 1.3), anti_windup=anti_windup)
        response = evaluate(plant, head * Notch(40, 0.1, 1) * LowPass(100, 0.4)).response()
        assert response.u.max() == pytest.approx(1.3)
        overshoots.append(response.y.max() - 1)
    assert overshoots[0] < 0.3 * overshoots[1]


@pytest.mark.parametrize("plant", [NON_COLLOCATED, COLLOCATED])
def test_a_noisy_response_shows_its_resonance_and_no_other(plant):
    omega = np.geomspace(10, 4000, 800)
    noise = 0.01 * np.random.default_rng(0).normal(size=800)
    (found,) = resonances_of(Curve(omega, plant(1j * omega) * (1 + noise)))
    assert found.omega == pytest.approx(400, rel=0.01)


def test_it_is_tuned_without_ranges_and_the_notch_pays(design):
    omega = np.geomspace(1, 1e5, 40_000)
    L = (design.controller * NON_COLLOCATED)(1j * omega) * np.exp(-5e-4j * omega)
    S = np.abs(1 / (1 + L))
    closed = ct.feedback(design.controller * NON_COLLOCATED * ct.tf(*ct.pade(5e-4, 4)))
    assert design.success
    assert closed.poles().real.max() < 0
    assert S.max() == pytest.approx(2, rel=5e-3)
    assert omega[np.argmax(math.sqrt(0.5) < S)] == pytest.approx(-design.cost, rel=1e-3)
    alone = tune(Plant(NON_COLLOCATED, delay=5e-4), PID(n=10), -Bandwidth(), [Ms() <= 2])
    assert design.cost < 1.2 * alone.cost


def test_it_starts_within_bounds_that_need_every_filter():
    bounds = [Ms() <= 2, PeakGain("GS") <= 2e-4, PeakGain("CS", above=3000) <= 2e4]
    controller = PID(n=10, dt=2.5e-4) * Notch() * LowPass()
    found = tune(Plant(NON_COLLOCATED, delay=5e-4), controller, -Bandwidth(), bounds)
    assert found.success
    assert found.params["notch.omega"] == pytest.approx(400, rel=0.05)
    for spec in bounds:  # A band may end between two points of the start's thin grid.
        assert found.before.value(spec.metric) < 1.15 * spec.limit


def test_the_widest_bandwidth_keeps_its_stiffness_and_says_what_is_idle():
    found = tune(Plant(NON_COLLOCATED, delay=5e-4), PID() * Notch() * LowPass(), -Bandwidth())
    gains = found.gains()
    assert gains["td"] * found.value(Bandwidth()) <= 10
    assert gains["ti"] * found.value(Bandwidth()) <= 30
    assert any("Nothing calls for the lowpass" in note for note in found.notes)


def test_a_notch_that_must_not_drift_is_named():
    plant = Plant(NON_COLLOCATED, delay=5e-4)
    found = tune(plant, PID(n=10) * Notch(hz=(55, 70)), -Bandwidth(), [Ms() <= 2])
    drifted = [Plant(MASS / mode(omega, 0.02), delay=5e-4) for omega in (364, 444)]
    assert not evaluate(drifted, found).stable
    assert any("10 % off its resonance" in note for note in found.notes)


def test_the_rough_look_agrees_with_the_final_check():
    rng = np.random.default_rng(0)
    for dt, method in ((None, "backward"), (1e-3, "tustin"), (1e-3, "forward")):
        series = PID(n=8, dt=dt, method=method) * Notch(depth=0.1) * LowPass(1500)
        bench = evaluate(Plant(COLLOCATED, delay=1e-3), PI(1, 1, dt=dt)).bench
        seen = SeenPlant.of(bench.setup.family, series)
        score = ChainScore(series.head, series.filters, seen, Aims(math.inf, math.inf, math.inf))
        usual = {"kp": 2000, "ki": 1e4, "kd": 80, "notch.omega": 400, "notch.width": 0.4}
        drawn = {name: size * rng.lognormal(0, 0.7, 15) for name, size in usual.items()}
        for index, found in enumerate(score(drawn, bump_power=60)):
            fixed = series.fixed_at({name: float(drawn[name][index]) for name in drawn})
            (loop,) = bench.scaled(density=4).loops(fixed)
            if Ms().value(loop) > 20:  # A thin grid cannot tell on which side of -1 it passes.
                continue
            assert (found < UNSTABLE) == loop.stable
            if loop.stable:
                assert math.exp(-found) == pytest.approx(Bandwidth().value(loop), rel=0.01)


def test_a_design_comes_back_from_its_json_and_rounds(design):
    again = controller_from(design.to_json())
    assert again.params == design.params
    rounded = design.rounded(4, "standard")
    assert rounded.params == pytest.approx(design.params, rel=5e-3)
    assert rounded.params["notch.omega"] == float(f"{rounded.params['notch.omega']:.4g}")
    assert {"kc", "ti", "td", "notch.depth"} <= set(design.gains())


def test_flags_and_tables_name_each_filter():
    series = controller_from(
        {
            "type": "PI * notch * Notch * Low-Pass",
            "dt": 1e-3,
            "notch2.hz": 76,
            "lowpass": {"order": 1},
        }
    )
    assert repr(series) == (
        "PI(dt=0.001) * Notch(dt=0.001) * Notch(hz=76, dt=0.001) * LowPass(dt=0.001, order=1)"
    )
    assert "notch.omega" in series.free
    assert "notch2.hz" not in series.free


def test_todays_controller_may_lack_the_filters():
    today = (PID() * Notch(hz=50) * LowPass()).given({"kp": 2, "ki": 1})
    assert repr(today) == "PI(kp=2, ki=1)"
    in_hz = (PI() * LowPass()).given({"kp": 2, "lowpass.hz": 100})
    assert in_hz.params["lowpass.hz"] == 100


def test_a_cascade_can_hold_a_series():
    speed = 1 / (s + 2) / mode(400, 0.02)
    plant = Plant.cascade(Plant(speed, delay=1e-3), 1 / s)
    controller = Cascade(PI() * Notch(), PID(ki=0, kd=0))
    found = tune(plant, controller, -Bandwidth("outer"), progress=False)
    assert found.stable
    assert found.params["inner.notch.omega"] == pytest.approx(400, rel=0.3)


@pytest.mark.parametrize(
    ("make", "error", "words"),
    [
        (lambda: Notch(depth=-20), ValueError, "not in dB"),
        (lambda: Notch(10, hz=3), ValueError, "not both"),
        (lambda: PI(dt=0.01) * Notch(hz=60), ValueError, "Nyquist frequency, 50"),
        (lambda: PI(dt=0.01) * Notch(dt=0.02), ValueError, "Mismatched"),
        (lambda: PI() * Notch() * PI(), TypeError, "Structure"),
        (lambda: PI() * LeadLag(limits=(0, 1)), ValueError, "give limits"),
        (lambda: LowPass(order=3), ValueError, "1 or 2"),
        (lambda: tune(MASS, Notch() * LowPass()), ValueError, "no gain"),
        (lambda: tune(MASS, Notch()), ValueError, "no gain"),
        (lambda: controller_from({"type": "PI", "notch": {"hz": 3}}), ValueError, "no notch"),
        (lambda: controller_from({"type": "PI*Notch", "notch.lag": 3}), ValueError, "no lag"),
        (lambda: Structure(lambda: s / (s + 1), {}) * Notch(dt=0.1), ValueError, "continuous"),
    ],
)
def test_a_mistake_is_named(make, error, words):
    with pytest.raises(error, match=words):
        make()
