"""Each kind of scenario against a simulation that shares no code with ours."""

import control as ct
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from ctrlopt.tuning import (
    IAE,
    ISE,
    PI,
    PID,
    Cascade,
    Custom,
    Decentralised,
    NonlinearPlant,
    PeakControl,
    PeakError,
    Plant,
    TotalVariation,
    evaluate,
)
from ctrlopt.tuning.metrics.noise import ControlNoise
from ctrlopt.tuning.scenario import Scenario
from ctrlopt.tuning.simulation import closed_loop
from tests.tuning.fine_loop import follow, forced, law_of, lines
from tests.tuning.plain_loop import PlainPID

s = ct.tf("s")
G = 1.5 / (8 * s + 1) / (s + 1)
PATH = (0.8 - s) / (5 * s + 1)
# A ramp, a jump between samples, and a load that starts at once.
T = [0, 10.1, 30.25, 30.25, 47.3, 80]
R = [0.5, 3, 3, 1, 1, 2]
D = [0.4, 0.4, -1, 0.5, 0.5, 0]
VALVE = {"limits": (-1, 2.4), "rate_limit": 0.5}


def area(t, signal):
    return np.trapezoid(np.abs(signal), t)


@pytest.fixture(params=["by samples", "widening"])
def either_engine(request, monkeypatch):
    if request.param == "widening":
        monkeypatch.setattr(closed_loop, "_MOST_SAMPLES", 0)


@pytest.mark.parametrize(
    ("options", "through", "hold"),
    [
        ({}, False, False),
        ({**VALVE, "anti_windup": "clamp", "computing_delay": 0.2}, False, True),
        ({**VALVE, "velocity": True, "c": 0}, True, False),
        ({"computing_delay": 0.7}, True, True),
    ],
)
def test_a_sampled_loop_follows_any_profile(options, through, hold, either_engine):
    gains = {"kp": 1.4, "ki": 0.2, "kd": 1, "tf": 0.4, "dt": 0.5}
    model = Plant(PATH, 2.35) if through else None
    job = Scenario(T, R, D, through=model, hold=hold)
    design = evaluate(Plant(G, 1.3), PID(**gains, **options))

    t = np.arange(8001) * 0.01
    load = lines(T, D, hold)
    upset = {"added": forced(PATH, 2.35, load, t)} if through else {"load": load}
    timing = {"dt": 0.5, "computing_delay": options.get("computing_delay", 0)}
    law = law_of(PlainPID(**gains, **options))
    e, u = follow(G, 1.3, law, t, lines(T, R, hold), **upset, **timing)
    ours = design.response(job).at_samples(0.5)
    assert ours.u == pytest.approx(u[::50], abs=2e-5)
    assert ours.e == pytest.approx(e[::50], abs=2e-5)
    assert design.value(IAE(job)) == pytest.approx(area(t, e), rel=1e-3)
    assert design.value(PeakError(job)) == pytest.approx(np.abs(e).max(), rel=1e-3)
    assert design.value(TotalVariation(job)) == pytest.approx(
        np.abs(np.diff(u, prepend=0)).sum(), rel=1e-4
    )


@pytest.mark.parametrize("points", [20, 2001])
def test_a_continuous_loop_agrees_with_python_control(points):
    rng = np.random.default_rng(points)
    t = np.linspace(0, 100, points)
    r, d, n = np.sin(t / 7), rng.normal(size=points), 0.05 * rng.normal(size=points)
    job = Scenario(t, r, d, through=PATH, noise=n)
    K = 1.4 + 0.2 / s + s / (0.4 * s + 1)
    design = evaluate(G, PID(1.4, 0.2, 1, 0.4))

    fine = np.linspace(0, 100, 1 + (points - 1) * (20_000 // (points - 1)))
    r, d, n = (np.interp(fine, t, signal) for signal in (r, d, n))
    S = ct.feedback(1, G * K)

    def through(system, signal):
        return ct.forced_response(system, fine, signal).outputs

    upset = r - through(PATH, d)
    e = through(S, upset - n) + n
    assert design.value(IAE(job)) == pytest.approx(area(fine, e), rel=5e-4)
    assert design.value(ISE(job)) == pytest.approx(area(fine, e**2), rel=1e-3)
    u = through(K * S, upset - n)
    assert design.value(PeakControl(job)) == pytest.approx(np.abs(u).max(), rel=1e-3)
    jitter = np.sqrt(area(fine, through(K * S, n) ** 2) / 100)
    assert design.value(ControlNoise(job)) == pytest.approx(jitter, rel=3e-3)


@pytest.mark.parametrize("options", [{"computing_delay": 0.3}, VALVE])
def test_a_continuous_loop_with_dead_time_and_limits(options):
    design = evaluate(Plant(G, 1.3), PI(1.4, 0.2, **options))
    t = np.arange(32001) * 0.0025
    law = law_of(PlainPID(1.4, 0.2, dt=t[1], **options))
    late = options.get("computing_delay", 0)
    e, u = follow(G, 1.3, law, t, lines(T, R), lines(T, D), computing_delay=late)
    job = Scenario(T, R, D)
    assert design.value(IAE(job)) == pytest.approx(area(t, e), rel=1e-3)
    assert design.value(PeakControl(job)) == pytest.approx(np.abs(u).max(), rel=1e-3)


def test_white_noise_moves_the_actuator_as_its_variance_says():
    design = evaluate(G, PID(1.4, 0.2, 1, 0.4, dt=0.5))
    job = Scenario([0, 100, 40_000], setpoint=[0, 50, 50], noise=0.1)
    K = design.controller
    expected = 0.1 * ct.norm(ct.feedback(K, ct.c2d(G, 0.5)), 2)
    assert design.value(ControlNoise(job)) == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("path", [None, ct.c2d(PATH, 0.5)])
def test_a_discrete_plant_reads_its_signals_at_the_samples(path, either_engine):
    plant = ct.c2d(G, 0.5)
    design = evaluate(Plant(plant, 1.0), PI(1.2, 0.15))
    t = np.arange(161) * 0.5
    late = plant * ct.tf(1, [1, 0, 0], 0.5)
    S = ct.feedback(1, late * design.controller)
    upset = ct.forced_response(path or late, t, lines(T, D)(t)).outputs
    e = ct.forced_response(S, t, lines(T, R)(t) - upset).outputs
    assert design.response(Scenario(T, R, D, through=path)).e == pytest.approx(e, abs=2e-5)


@pytest.mark.parametrize("dt", [None, 0.25])
def test_a_nonlinear_tank_from_one_level_to_another(dt):
    def rate(x, u):
        return (5 * u - 2 * np.sqrt(x)) / 20

    times, levels, leak = [0, 20, 60, 60, 100], [4, 14, 14, 9, 9], [0, 0, -0.3, -0.3, 0.1]
    job = Scenario(times, levels, leak)
    design = evaluate(NonlinearPlant(rate, 4), PI(1, 0.1, limits=(0, 3), dt=dt))
    r, d = lines(times, levels), lines(times, leak)
    if dt:
        pid = law_of(PlainPID(1, 0.1, dt=dt, limits=(-0.8, 2.2)))
        h = [4.0]
        for start in np.arange(0, 100, dt):
            u = 0.8 + pid(0, r(start) - 4, h[-1] - 4)
            run = solve_ivp(lambda t, x, u=u: rate(x, u + d(t)), (start, start + dt), h[-1:])
            h.append(run.y[0, -1])
        assert design.response(job).at_samples(dt).y == pytest.approx(h, abs=1e-3)
        return

    def loop(t, x):
        e = r(t) - x[0]
        u = np.clip(e + x[1], 0, 3)
        return rate(x[0], u + d(t)), 0.1 * e + (u - e - x[1]) / 10, abs(e)

    run = solve_ivp(loop, (0, 100), [4, 0.8, 0], rtol=1e-8, atol=1e-10)
    assert design.value(IAE(job)) == pytest.approx(run.y[2, -1], rel=5e-4)


@pytest.mark.parametrize("dt", [None, 0.5])
def test_two_loops_and_a_cascade_meet_a_load_through_its_own_model(dt):
    t = np.linspace(0, 60, 121)
    r = np.column_stack([np.minimum(t / 10, 1), np.sin(t / 5)])
    d = np.minimum(t / 3, 1)
    fine = np.linspace(0, 60, 121 if dt else 3001)
    r_fine, d_fine = np.array([np.interp(fine, t, each) for each in r.T]), np.interp(fine, t, d)
    w = ct.forced_response(PATH, fine, d_fine).outputs

    def sampled(system):
        return ct.c2d(system, dt) if dt else system

    square = ct.ss([[-1, 0.2], [0.3, -0.5]], np.eye(2), np.eye(2), 0)
    design = evaluate(square, Decentralised([PI(1, 0.5, dt=dt), PI(0.8, 0.3, dt=dt)]))
    K = ct.append(*(ct.ss(block.to_control()) for block in design.tuned.loops.values()))
    S = ct.feedback(ct.ss([], [], [], np.eye(2), dt or 0), sampled(square) * K)
    e = ct.forced_response(S, fine, r_fine - [w, -w]).outputs
    both = ct.ss(PATH)
    both = ct.ss(both.A, both.B, np.vstack([both.C, -both.C]), np.vstack([both.D, -both.D]))
    ours = design.response(Scenario(t, r, d, through=both)).at_times(fine)
    assert ours.e == pytest.approx(e.T, abs=2e-5)

    if not dt:
        inner, outer = 1 / (s + 1), 1 / (8 * s + 1)
        design = evaluate(Plant.cascade(inner, outer), Cascade(PI(2, 2), PI(2, 0.3)))
        L = (2 + 0.3 / s) * ct.feedback((2 + 2 / s) * inner) * outer
        e = ct.forced_response(ct.feedback(1, L), fine, r_fine[0] - w).outputs
        job = Scenario(t, r[:, 0], d, through=PATH)
        assert design.value(IAE(job)) == pytest.approx(area(fine, e), rel=1e-4)


def test_set_points_are_absolute_unless_they_are_relative_or_settled():
    plant = Plant(G, 1.3, u0=10, y0=20)
    design = evaluate(plant, PI(1.4, 0.2, dt=0.5))
    step = design.value(IAE())
    assert design.value(IAE(Scenario([0, 300], 23))) == pytest.approx(3 * step, rel=1e-4)
    relative = Scenario([0, 300], 3, relative=True)
    assert design.value(IAE(relative)) == pytest.approx(3 * step, rel=1e-4)

    settled = Scenario([7, 17, 317], [50, 52, 52], load=4, hold=True, settled=True)
    response = design.response(settled)
    assert (response.t[0], response.y[0], response.r[-1]) == (0, 50, 52)
    assert response.u[0] == pytest.approx(10 + 30 / 1.5)
    assert design.value(IAE(settled)) == pytest.approx(2 * step, rel=1e-4)


def test_a_users_function_gets_even_times_and_no_window():
    job = Scenario(T, R, D)
    design = evaluate(Plant(G, 1.3), PI(1.4, 0.2), horizon=20)
    mean = Custom(lambda response: np.mean(response.e**2), job)
    assert design.value(mean) == pytest.approx(design.value(ISE(job)) / 80, rel=1e-3)


def test_a_loop_that_runs_away_behind_its_limits_is_followed_to_the_end():
    """The limit holds u at -2 from some time on, so y - 2 grows as exp(t / 10)."""
    design = evaluate(1 / (10 * s - 1), PI(4, 0.4, limits=(-2, 2)))
    soon, late = (design.value(PeakError(Scenario([0, end], 3))) + 1 for end in (100, 600))
    assert late == pytest.approx(soon * np.exp(50), rel=1e-3)
