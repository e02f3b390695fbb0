"""The checker in time: a fixed-step simulation in which dead time is a whole number of steps."""

from __future__ import annotations

from typing import NamedTuple

import numba
import numpy as np
from scipy import linalg, signal

from .frequency import Pid
from .plants import Model

SETTLING_BAND = 0.02
# An error is gone once the last fifth of its record is below this share of its peak.
_GONE = 1e-4
# A short dead time may raise the number of steps by this factor.
_MOST_EXTRA_STEPS = 40


class Errors(NamedTuple):
    """The error after a unit set-point step and after a unit load, at the times t."""

    t: np.ndarray
    setpoint: np.ndarray
    load: np.ndarray

    @property
    def are_gone(self) -> bool:
        tail = self.t > 0.8 * self.t[-1]
        return all(abs(e[tail]).max() < _GONE * abs(e).max() for e in (self.setpoint, self.load))

    def metrics(self) -> dict[str, float]:
        last_outside = np.flatnonzero(abs(self.setpoint) > SETTLING_BAND)[-1]
        return {
            "IAE": np.trapezoid(abs(self.setpoint), self.t),
            "IAE_load": np.trapezoid(abs(self.load), self.t),
            "Overshoot": 100 * max(-self.setpoint.min(), 0),
            "SettlingTime": self.t[min(last_outside + 1, len(self.t) - 1)],
        }


def in_time(model: Model, pid: Pid, horizon: float, steps: int, tries: int = 5) -> dict[str, float]:
    """Both IAEs, the overshoot and the settling time. The horizon grows until the error is gone."""
    for attempt in range(tries):
        errors = _errors(model, pid, 3**attempt * horizon, steps)
        if errors.are_gone:
            break
    return errors.metrics()


def _errors(model: Model, pid: Pid, horizon: float, steps: int) -> Errors:
    num, den = pid.polynomials(model.dt)
    loop_num = np.convolve(num, model.num)
    loop_den = np.convolve(den, model.den)
    load_num = -np.convolve(den, model.num)
    if model.dt:
        loop_den = np.append(loop_den, np.zeros(round(model.delay / model.dt)))
        closed = np.polyadd(loop_den, loop_num)
        t = model.dt * np.arange(int(horizon / model.dt) + 2)
        nums = (_padded(each, len(closed)) for each in (loop_den, load_num))
        return Errors(t, *(signal.lfilter(each, closed, np.ones(len(t))) for each in nums))
    if not model.delay:
        closed = np.polyadd(loop_den, loop_num)
        h = horizon / steps
        systems = (_first_order_hold(each, closed, h) for each in (loop_den, load_num))
        return Errors(h * np.arange(steps), *(_step_response(*each, steps) for each in systems))

    shift = max(int(np.ceil(steps * model.delay / horizon)), 1)
    h = model.delay / shift
    steps = min(int(horizon / h), _MOST_EXTRA_STEPS * steps) + shift
    load_output = _first_order_hold(load_num, loop_den, h)[3]
    loop = _first_order_hold(loop_num, loop_den, h)
    setpoint, load = _delayed_loop(*loop, load_output, shift, steps)
    return Errors(h * np.arange(steps), setpoint[:steps], np.append(np.zeros(shift), load[:-shift]))


def _padded(polynomial: np.ndarray, length: int) -> np.ndarray:
    return np.append(np.zeros(length - len(polynomial)), polynomial)


def _first_order_hold(num: np.ndarray, den: np.ndarray, h: float) -> tuple[np.ndarray, ...]:
    """A, B0, B1, C and D of x(t + h) = A x + B0 u(t) + B1 u(t + h), and y = C x + D u."""
    num = _padded(num, len(den)) / den[0]
    den = den / den[0]
    n = len(den) - 1
    A, (sizes, _) = linalg.matrix_balance(linalg.companion(den), permute=False, separate=True)
    block = np.zeros((n + 2, n + 2))
    block[:n, :n] = A * h
    block[0, n] = h / sizes[0]
    block[n, n + 1] = 1
    E = linalg.expm(block)
    C = (num[1:] - num[0] * den[1:]) * sizes
    return E[:n, :n].copy(), E[:n, n] - E[:n, n + 1], E[:n, n + 1].copy(), C, num[0]


@numba.njit(cache=True)
def _advance(A, B0, B1, x, u0, u1, new):
    for i in range(len(A)):
        total = B0[i] * u0 + B1[i] * u1
        for j in range(len(A)):
            total += A[i, j] * x[j]
        new[i] = total


@numba.njit(cache=True)
def _output(C, x):
    total = 0.0
    for i in range(len(C)):
        total += C[i] * x[i]
    return total


@numba.njit(cache=True)
def _step_response(A, B0, B1, C, D, steps):
    y = np.empty(steps)
    x = np.zeros(len(A))
    new = np.zeros(len(A))
    for k in range(steps):
        y[k] = D + _output(C, x)
        _advance(A, B0, B1, x, 1.0, 1.0, new)
        x, new = new, x
    return y


@numba.njit(cache=True)
def _delayed_loop(A, B0, B1, C, D, second_C, shift, steps):
    """e = 1 - L e(t - delay), and a second output. e is kept just before and after each time."""
    before = np.ones(steps + shift)
    after = np.ones(steps + shift)
    after[shift] = 1 - D
    second = np.zeros(steps)
    x = np.zeros(len(A))
    new = np.zeros(len(A))
    for k in range(1, steps):
        _advance(A, B0, B1, x, after[k - 1], before[k], new)
        x, new = new, x
        second[k] = _output(second_C, x)
        fed_back = _output(C, x)
        before[k + shift] = 1 - fed_back - D * before[k]
        after[k + shift] = 1 - fed_back - D * after[k]
    return after, second
