"""Rate limits and each kind of anti-windup, against plain loops and `solve_ivp`."""

import control as ct
import numpy as np
import pytest
from scipy.integrate import solve_ivp

from ctrlopt.tuning import (
    IAE,
    PI,
    PID,
    Cascade,
    Decentralised,
    NonlinearPlant,
    Overshoot,
    P,
    Plant,
    evaluate,
    tune,
)
from ctrlopt.tuning.specfile import controller_from
from tests.tuning.plain_loop import PlainPID, run

# Two lags in a row, whose states are the inner and the outer output of a cascade.
LAGS = ct.ss([[-1, 0], [0.2, -0.2]], [[1], [0]], np.eye(2), 0)
GAINS = {"kp": 3, "ki": 0.9, "kd": 1, "tf": 0.3, "c": 0}
LIMITS = {"limits": (-1, 1.4)}
KINDS = {
    "tracking": {},
    "clamp": {"anti_windup": "clamp"},
    "none": {"anti_windup": False},
    "velocity": {"velocity": True},
}
ACTUATORS = {
    "level": LIMITS,
    "rate": {"rate_limit": 0.8},
    "both": LIMITS | {"rate_limit": (-2, 0.5)},
}


def held(dt):
    sampled = ct.c2d(LAGS, dt)
    return lambda x, u: sampled.A @ x + sampled.B[:, 0] * u


def simulated(plant, controller, t, step=1):
    """From the record that the metrics read."""
    (response,) = evaluate(plant, controller, step=step).loops[0].responses("setpoint")
    return np.interp(t, response.t, response.y)


@pytest.mark.parametrize("actuator", ACTUATORS)
@pytest.mark.parametrize("kind", KINDS)
def test_a_sampled_loop_is_exact(kind, actuator):
    options = GAINS | KINDS[kind] | ACTUATORS[actuator] | {"dt": 0.1}
    y, u = run(held(0.1), 2, [PlainPID(**options)], 1, 200, lag=3)
    design = evaluate(Plant(LAGS[1, 0], 0.3), PID(**options))
    (response,) = design.loops[0].responses("setpoint")
    for record in (response, design.response()):
        assert record.at_samples(0.1).y[:200] == pytest.approx(y, abs=1e-12)
        assert record.at_samples(0.1).u[:200] == pytest.approx(u, abs=1e-12)
    assert design.difference_equation().replay(1, y) == pytest.approx(u, abs=1e-12)


@pytest.mark.parametrize(
    ("kind", "actuator"),
    [("tracking", "rate"), ("clamp", "level"), ("clamp", "both"), ("velocity", "both")],
)
def test_a_continuous_loop_is_the_limit_of_fast_sampling(kind, actuator):
    options = GAINS | KINDS[kind] | ACTUATORS[actuator]
    y, _ = run(held(0.002), 2, [PlainPID(**options, dt=0.002)], 1, 8000, lag=150)
    plant, t = Plant(LAGS[1, 0], 0.3), 0.002 * np.arange(8000)
    fast = simulated(plant, PID(**options, dt=1e-6), t)
    assert np.abs(fast - y).max() < 6e-4
    if kind != "velocity":
        assert np.abs(simulated(plant, PID(**options), t) - fast).max() < 2e-5


def test_a_clamped_integral_slides_along_its_limit():
    """Around an integrator y ramps at the limit, and v leaves that once kp u exceeds ki e."""
    design = evaluate(
        ct.tf(1, [1, 0]), PI(1, 0.5, b=0, limits=(-1, 1), anti_windup="clamp"), step=10
    )
    response = design.response()
    on_the_limit = response.y[response.u == 1]
    assert on_the_limit[-1] == pytest.approx(10 - 1 / 0.5, abs=0.01)


def test_a_fast_clamp_on_a_rate_limit_opens_and_shuts_by_turns():
    """That costs the output some travel, so it is no continuous clamp."""
    options = {"kp": 1, "ki": 0.6, "b": 0, "rate_limit": 0.25, "anti_windup": "clamp"}
    y, _ = run(held(0.002), 2, [PlainPID(**options, dt=0.002)], 1, 3000)
    t = 0.002 * np.arange(3000)
    fast = evaluate(LAGS[1, 0], PI(**options, dt=0.002)).loops[0].rough.responses("setpoint")[0]
    assert np.abs(np.interp(t, fast.t, fast.y) - y).max() < 1e-4
    assert np.abs(simulated(LAGS[1, 0], PI(**options), t) - y).max() > 1e-2


def test_an_ideal_derivative_is_the_limit_of_a_short_filter():
    plant, options = Plant(ct.tf(1, [0.3, 1, 0]), 0.2), {"rate_limit": 1, "anti_windup": "clamp"}
    ideal, filtered = (evaluate(plant, PID(2, 1.5, 0.5, tf, **options)) for tf in (0, 1e-4))
    assert ideal.value(IAE()) == pytest.approx(filtered.value(IAE()), rel=1e-4)


def tank(x, u):
    return (5 * u - 2 * np.sqrt(x)) / 20


@pytest.mark.parametrize("kind", ["tracking", "clamp", "velocity"])
def test_a_sampled_controller_on_a_nonlinear_plant(kind):
    def advance(x, u):
        return solve_ivp(lambda t, x: tank(x + 1, u + 0.4), (0, 2), x, rtol=1e-9, atol=1e-11).y[
            :, -1
        ]

    options = {"rate_limit": 0.05, "dt": 2} | KINDS[kind]
    y, _ = run(advance, 1, [PlainPID(0.4, 0.05, limits=(-0.4, 0.6), **options)], 3, 50)
    controller = PI(0.4, 0.05, limits=(0, 1), **options)
    found = simulated(NonlinearPlant(tank, [1]), controller, 2 * np.arange(50), step=3)
    assert found == pytest.approx(1 + y, abs=2e-4)


def test_a_continuous_rate_limit_on_a_nonlinear_plant():
    def rates(t, x):
        level, integral, u = x
        v = 0.4 * (4 - level) + integral
        moves = np.clip((min(max(v, 0), 1) - u) / 1e-5, -0.05, 0.05)
        return [tank(level, u), 0.05 * (4 - level) + (u - v) / 8, moves]

    t = np.arange(100.0)
    y = solve_ivp(rates, (0, 99), [1, 0.4, 0.4], "LSODA", t, rtol=1e-8, atol=1e-10).y[0]
    controller = PI(0.4, 0.05, limits=(0, 1), rate_limit=0.05)
    assert simulated(NonlinearPlant(tank, [1]), controller, t, 3) == pytest.approx(y, abs=2e-4)


@pytest.mark.parametrize(
    ("inner", "outer"),
    [(kind, kind) for kind in KINDS]
    + [("clamp", "tracking"), ("tracking", "clamp"), ("velocity", "tracking")],
)
def test_anti_windup_across_a_cascade(inner, outer):
    def loops(kind, dt):
        return (
            kind(2, 2.5, dt=dt, rate_limit=3, **LIMITS, **KINDS[inner]),
            kind(1.5, 0.6, dt=dt, limits=(-2, 2), **KINDS[outer]),
        )

    y, _ = run(held(0.1), 2, loops(PlainPID, 0.1)[::-1], 1.2, 300)
    t = 0.1 * np.arange(300)
    assert simulated(LAGS, Cascade(*loops(PI, 0.1)), t, 1.2) == pytest.approx(y, abs=1e-12)
    if "tracking" in (inner, outer) and inner != "velocity":
        y, _ = run(held(0.002), 2, loops(PlainPID, 0.002)[::-1], 1.2, 8000)
        found = simulated(LAGS, Cascade(*loops(PI, 0)), 0.002 * np.arange(8000), 1.2)
        assert np.abs(found - y).max() < 1e-3


def test_a_cascade_may_wind_up_as_some_real_ones_do():
    inner, outer = PI(2, 2.5, dt=0.1, **LIMITS), PI(1.5, 0.6, dt=0.1)
    plain = [PlainPID(1.5, 0.6, dt=0.1), PlainPID(2, 2.5, dt=0.1, **LIMITS)]
    y, _ = run(held(0.1), 2, plain, 1.2, 600, across=False)
    wound_up = evaluate(LAGS, Cascade(inner, outer, anti_windup=False), step=1.2)
    assert wound_up.value(Overshoot()) == pytest.approx(100 * (y.max() / 1.2 - 1), abs=0.05)
    guarded = evaluate(LAGS, Cascade(inner, outer), step=1.2)
    assert guarded.value(Overshoot()) < wound_up.value(Overshoot()) - 3
    assert repr(controller_from(wound_up.to_json())) == repr(wound_up.tuned)


@pytest.mark.parametrize("dt", [0, 0.1])
def test_each_of_several_loops_has_its_own_limits(dt):
    loops = [
        PID(**GAINS, **LIMITS, dt=dt, rate_limit=0.5),
        PI(3, 1, dt=dt, rate_limit=1, anti_windup="clamp", **LIMITS),
    ]
    crossed = ct.append(LAGS[1, 0], LAGS[1, 0]) * np.eye(2)[::-1]
    together = evaluate(crossed, Decentralised(loops, inputs=[1, 0])).value(IAE())
    alone = sum(evaluate(LAGS[1, 0], loop).value(IAE()) for loop in loops)
    assert together == pytest.approx(alone, rel=1e-5)


def test_a_rate_limit_that_makes_the_loop_swing_fails():
    design = evaluate(Plant(ct.tf(1, [1, 0]), 0.2), PI(2, 1, rate_limit=0.1, anti_windup=False))
    assert design.stable and not design.success


def test_a_tuning_allows_for_the_rate_limit():
    plant, specs = Plant(LAGS[1, 0], 0.3), [Overshoot() <= 5]
    slow = {"rate_limit": 0.1, "dt": 0.2, "anti_windup": "clamp"}
    unaware = tune(plant, PI(dt=0.2), IAE(), specs).params
    aware = tune(plant, PI(**slow), IAE(), specs)
    assert aware.success
    other = evaluate(plant, PI(**unaware, **slow), IAE(), specs)
    assert not other.success or other.cost > aware.cost


@pytest.mark.parametrize("kind", KINDS)
def test_the_options_survive_each_export(kind):
    controller = PID(**GAINS, **KINDS[kind], **ACTUATORS["both"], dt=0.1)
    design = evaluate(LAGS[1, 0], controller)
    for given in (design.to_json(), design.difference_equation(), design.rounded(6)):
        assert evaluate(LAGS[1, 0], given).value(IAE()) == pytest.approx(design.value(IAE()))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: PI(rate_limit=0), "above 0"),
        (lambda: PI(rate_limit=(1, 2)), r"\(-5, 2\)"),
        (lambda: PI(rate_limit="fast"), "rate_limit must"),
        (lambda: PI(anti_windup="freeze"), '"clamp"'),
        (lambda: PI(anti_windup="clamp", tt=3), "back-calculation"),
        (lambda: PI(velocity=True, anti_windup="clamp"), "its own anti-windup"),
        (lambda: P(velocity=True), "integral action"),
        (lambda: evaluate(LAGS[1, 0], PI(1, 1, velocity=True)), "Give it dt"),
        (
            lambda: evaluate(LAGS, Cascade(*[PI(1, 1, anti_windup="clamp", **LIMITS)] * 2)),
            "their dt",
        ),
    ],
)
def test_bad_options(make, words):
    with pytest.raises(ValueError, match=words):
        make()
