"""The equations of a PID with parallel gains."""

from __future__ import annotations

from typing import Any

import numpy as np

from ctrlopt.tuning.export.difference import DifferenceEquation
from ctrlopt.tuning.export.forms import Gains
from ctrlopt.tuning.linear.system import System

# How much of the present error each method puts into the integral.
METHODS = {"backward": 1.0, "tustin": 0.5, "forward": 0.0}


def sampling_lag(method: str, dt: float, tf: float) -> float:
    """What sampling adds to tf. Tustin's rule would make an unfiltered derivative ring for ever."""
    return dt / 2 if method == "tustin" and tf else dt


def continuous_system(gains: Gains, b: float, c: float) -> System:
    """From [r, y] to u = kp (b r - y) + ki/s (r - y) + kd s/(tf s + 1) (c r - y)."""
    derivative_weights = np.array([c, -1.0])
    D = gains.kp * np.array([[b, -1.0]])
    E = None
    # Each state is (pole, its row of B, its entry of C).
    states: list[tuple[float, Any, float]] = []
    if gains.ki:
        states.append((0.0, [gains.ki, -gains.ki], 1.0))
    if gains.kd and gains.tf:  # kd s / (tf s + 1) = kd/tf - (kd/tf) / (tf s + 1)
        states.append((-1 / gains.tf, derivative_weights / gains.tf, -gains.kd / gains.tf))
        D += gains.kd / gains.tf * derivative_weights
    elif gains.kd:
        E = gains.kd * derivative_weights[None]
    A = np.diag([pole for pole, _, _ in states])
    B = np.reshape([row for _, row, _ in states], (-1, 2))
    C = np.array([[entry for _, _, entry in states]])
    return System(A, B, C, D, 0.0, E)


def transfer_function(system: System) -> Any:
    """K in u = -K y as python-control's, for a continuous or a sampled PID's system."""
    import control

    # A is diagonal, so from y the system is a sum of partial fractions.
    num = np.array([-system.D[0, 1]])
    den = np.ones(1)
    if system.E is not None:
        num = np.append(-system.E[0, 1], num)
    for pole, residue in zip(system.A.diagonal(), -system.C[0] * system.B[:, 1], strict=True):
        num = np.polyadd(np.convolve(num, [1, -pole]), residue * den)
        den = np.convolve(den, [1, -pole])
    return control.tf(num, den, system.dt)


def arguments_of(equation: DifferenceEquation) -> dict[str, Any]:
    """Those of the PID, in parallel form, that has this equation."""
    dt = equation.dt
    present_share = equation.now / equation.integral if equation.integral else 1.0
    method = min(METHODS, key=lambda name: abs(METHODS[name] - present_share))
    lag = dt / (1 - equation.decay)
    unwinds = equation.unwind > 0 and not equation.velocity
    return {
        "kp": equation.kp,
        "ki": equation.integral / dt,
        "kd": equation.derivative * lag,
        "tf": max(lag - (dt / 2 if method == "tustin" else dt), 0.0),
        "b": equation.b,
        "c": equation.c,
        "limits": (equation.low, equation.high),
        "rate_limit": (equation.fall / dt, equation.rise / dt),
        "anti_windup": "clamp" if equation.clamp else unwinds or equation.velocity,
        "tt": dt / equation.unwind if unwinds else None,
        "velocity": equation.velocity,
        "dt": dt,
        "computing_delay": equation.computing_delay,
        "method": method,
    }
