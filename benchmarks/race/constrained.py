"""PID problems whose optimum lies on a robustness constraint, written without the product."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from numba import njit

from .problems import log_box, step

_S = 1j * np.logspace(-2.5, 2.5, 1500)
# What an unstable loop reports as its peak: finite, so that every optimiser can take it.
_UNSTABLE = 20.0


@dataclass(frozen=True)
class Constrained:
    """`evaluate` takes log gains and gives the cost and the constraints, met when <= 0."""

    bounds: list[tuple[float, float]]
    evaluate: Callable[[np.ndarray], tuple[float, list[float]]]
    best: float


def _peaks(loop: np.ndarray, stable: bool) -> tuple[float, float]:
    if not stable:
        return _UNSTABLE, _UNSTABLE
    return min(np.abs(1 / (1 + loop)).max(), _UNSTABLE), min(
        np.abs(loop / (1 + loop)).max(), _UNSTABLE
    )


def rational(log_gains, *, den, ms, mt=None):
    """1 / den: load IE under PI, or load IAE under an ideal PID."""
    kp, ki, kd = np.r_[np.exp(log_gains), 0][:3]
    closed = np.polyadd(np.r_[den, 0], [kd, kp, ki])
    loop = (kp + ki / _S + kd * _S) / np.polyval(den, _S)
    peak_s, peak_t = _peaks(loop, np.roots(closed).real.max() < 0)
    cost = 0.02 * np.abs(step([1, 0], closed, 0.02, 2500)).sum() if kd else 1 / ki
    return cost, [peak_s - ms] + ([] if mt is None else [peak_t - mt])


@njit
def _delayed_iae(kp, ki, lag, setpoint, load):
    dt, delay = 0.005, 200
    u, y, integral, total = np.zeros(12_000 + delay), 0.0, 0.0, 0.0
    share = 1 - np.exp(-dt / lag) if lag else 1.0
    for k in range(12_000):
        y += share * (u[k] - y)
        integral += dt * (setpoint - y)
        u[k + delay] = kp * (setpoint - y) + ki * integral + load
        total += dt * abs(setpoint - y)
    return total


def delayed(log_gains, *, lag, references, ms):
    """exp(-s) / (lag s + 1) under PI: the mean of set-point and load IAE over their references."""
    kp, ki = np.exp(log_gains)
    loop = (kp + ki / _S) * np.exp(-_S) / (lag * _S + 1)
    winding = np.unwrap(np.angle(1 + loop))[-1]
    errors = [_delayed_iae(kp, ki, lag, *steps) for steps in ((1.0, 0.0), (0.0, 1.0))]
    stable = abs(winding) < np.pi and abs(loop[-1]) < 1
    return min(np.mean(np.divide(errors, references)), 1e30), [_peaks(loop, stable)[0] - ms]


_WIDE = (0.03, 10)
_FOUR_LAGS = np.poly([-1, -5, -25, -125]) / 15_625
CONSTRAINED = {
    "three_lags": Constrained(
        log_box(_WIDE, (0.02, 3)), partial(rational, den=[1, 3, 3, 1], ms=1.4), 1 / 0.3253
    ),
    "integrator": Constrained(
        log_box((0.03, 3), (0.002, 0.5)), partial(rational, den=[1, 2, 1, 0], ms=2), 1 / 0.04167
    ),
    "four_lags": Constrained(
        log_box((0.1, 10), (0.1, 20)), partial(rational, den=_FOUR_LAGS, ms=1.4), 1 / 2.585
    ),
    "unstable": Constrained(
        log_box((1.2, 30), (0.1, 10)),
        partial(rational, den=[0.1, 0.9, -1], ms=1.4, mt=1.4),
        1 / 1.761,
    ),
    "three_lags_pid": Constrained(
        log_box((0.3, 15), (0.1, 10), (0.2, 20)), partial(rational, den=[1, 3, 3, 1], ms=1.4), 0.521
    ),
    "pure_delay": Constrained(
        log_box((0.02, 0.9), (0.05, 2)),
        partial(delayed, lag=0.0, references=(1.61, 1.61), ms=1.59),
        1.00,
    ),
    "lag_and_delay": Constrained(
        log_box((0.3, 12), (0.03, 3)),
        partial(delayed, lag=8.0, references=(2.17, 1.13), ms=1.59),
        1.23,
    ),
}
