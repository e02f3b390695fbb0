"""The PID law in a closed-loop log. The loops here are simulated without ctrlopt."""

import math

import numpy as np
import pytest

from ctrlopt.identify.log import LogFormat, read_log
from ctrlopt.tuning.law.estimate import MOST_MISFIT, estimate_law, law_misfit

ROWS = 900


def pid(kp, ki=0.0, kd=0.0, tf=0.0, b=1.0, c=1.0, limits=(-math.inf, math.inf), dt=1.0):
    """A controller that stops its integral on a limit, as a function of r and y."""
    integral = derivative = before = 0.0

    def control(r, y):
        nonlocal integral, derivative, before
        derivative = (tf * derivative + kd * (c * r - y - before)) / (tf + dt)
        before = c * r - y
        wanted = kp * (b * r - y) + integral + ki * dt * (r - y) + derivative
        if limits[0] < wanted < limits[1]:
            integral += ki * dt * (r - y)
        return min(max(wanted, limits[0]), limits[1])

    return control


def logged(control, gain=2.0, noise=0.02, digits=9, every=1, manual=0, late=0):
    """The loop around gain exp(-5 s) / (40 s + 1), whose controller acts at every so many rows."""
    rng = np.random.default_rng(0)
    r = np.select([np.arange(ROWS) >= 600, np.arange(ROWS) >= 200], [-3.0, 10.0])
    u, y = np.zeros((2, ROWS))
    x = 0.0
    for k in range(ROWS):
        y[k] = x + noise * rng.standard_normal()
        u[k] = u[k - 1] if k % every else 1.5 * (k > 30) if k < manual else control(r[k], y[k])
        x += (gain * u[k - 5] - x) / 40
    u = np.append(u[:late], u[: ROWS - late])
    columns = {"t": np.arange(ROWS), "sp": 50 + r, "y": 50 + y.round(digits)}
    columns["u"] = 30 + u.round(digits)
    return read_log(columns, LogFormat(), ("setpoint", "control"), keep_gaps=True)


@pytest.mark.parametrize(
    "law, conditions",
    [
        ({"kp": 1.5}, {}),
        ({"kp": 1.5, "ki": 0.05}, {"noise": 0}),
        ({"kp": -1.5, "ki": -0.05}, {"gain": -2}),
        ({"kp": 1.5, "ki": 0.05}, {"digits": 1}),
        ({"kp": 1.5, "ki": 0.05}, {"late": 1}),
        ({"kp": 1.5, "ki": 0.05}, {"manual": 150}),
        ({"kp": 1.5, "ki": 0.05, "dt": 4}, {"every": 4}),
        ({"kp": 1.5, "ki": 0.05, "b": 0.4}, {}),
        ({"kp": 2, "ki": 0.06, "kd": 4, "tf": 1.5, "c": 1}, {}),
        ({"kp": 2, "ki": 0.06, "kd": 4, "tf": 0, "c": 0, "b": 0}, {"digits": 3}),
        ({"kp": 2, "ki": 0.06, "kd": 4, "tf": 2, "limits": (-4, 8)}, {"digits": 2}),
        ({"kp": 2, "ki": 0.06, "kd": 4, "tf": 2, "c": 0, "limits": (-math.inf, 22)}, {"digits": 2}),
        ({"kp": 2, "ki": 0.06, "limits": (-math.inf, 8)}, {}),
    ],
)
def test_the_law_is_found(law, conditions):
    found = estimate_law(logged(pid(**law), **conditions)).settings
    expected = {"ki": 0, "kd": 0, "dt": 1} | law
    assert found.pop("limits", []) == [30 + limit for limit in expected.pop("limits", [])]
    assert found == pytest.approx(expected, rel=0.05, abs=1e-3)


def test_other_laws_are_no_pid():
    def on_off(r, y):
        return 8.0 if y < r else -4.0

    linear = pid(0.2, 0.008)

    def error_squared(r, y):
        return linear(0, (y - r) * (1 + abs(y - r)))

    assert estimate_law(logged(on_off)) is None
    assert estimate_law(logged(lambda r, y: r / 2 - y / 1000)) is None
    assert estimate_law(logged(error_squared)) is None


def test_a_declared_law_is_checked():
    law = {"kp": 2, "ki": 0.06, "kd": 4, "tf": 2, "c": 0}
    log = logged(pid(**law, limits=(-30, 30)), digits=2)
    assert law_misfit(log, law) < 0.01
    for mistake in ({"ki": 0.001}, {"kp": 2.5}, {"c": 1}):
        assert law_misfit(log, law | mistake) > MOST_MISFIT


def test_a_rate_limit_is_found_and_does_not_hide_the_gains():
    law, last = pid(1.5, 0.05), [0.0]

    def limited(r, y):
        last[0] += np.clip(law(r, y) - last[0], -0.5, 0.5)
        return last[0]

    log = logged(limited)
    settings = estimate_law(log).settings
    found = [settings[name] for name in ("kp", "ki", "rate_limit")]
    assert found == pytest.approx([1.5, 0.05, 0.5], rel=0.01)
    assert law_misfit(log, {"kp": 1.5, "ki": 0.05}) < MOST_MISFIT
