"""More problems, with optima off-centre and on the bounds.

The default method's constants were chosen on `PRACTICE` and the race. `HELD_OUT` only reports.
"""

from functools import partial

import numpy as np
from numba import njit

from .problems import Problem, log_box, ring_problem, rosenbrock, step


def rational_loop(gains, *, num, den, dt, load, filter_time=0.05):
    """The error of a PI or filtered PID loop after a set-point step, then after a load step."""
    top, bottom = np.array(gains[:2]), np.array([1.0, 0.0])
    if len(gains) == 3:
        top = np.polyadd(np.convolve(top, [filter_time, 1]), [gains[2], 0, 0])
        bottom = np.array([filter_time, 1, 0])
    closed = np.polyadd(np.convolve(den, bottom), np.convolve(num, top))
    parts = [step(np.convolve(den, bottom), closed, dt, 200)]
    parts.append(load * step(np.convolve(num, bottom), closed, dt, 200))
    return dt * np.concatenate(parts)


@njit(cache=True)
def delayed_loop(gains, lags, delay, limit, effort):
    """A limited PID with set-point weight on lags and a delay: error, then weighted moves."""
    kp, ki, kd, weight = gains
    states, u, out = np.zeros(len(lags)), np.zeros(400 + delay), np.empty(800)
    decay, integral, slope, last = np.exp(-0.1 / lags), 0.0, 0.0, 0.0
    for k in range(400):
        y = states[-1]
        slope, last = 0.6 * slope + 4 * (y - last), y
        demand = kp * (weight - y) + integral - kd * slope
        u[k + delay] = min(limit, max(-limit, demand))
        integral += 0.1 * (ki * (1 - y) + u[k + delay] - demand)
        drive = u[k] - 0.5 * (k >= 200)
        for i in range(len(lags)):
            states[i] += (1 - decay[i]) * (drive - states[i])
            drive = states[i]
        out[k], out[400 + k] = 0.1 * (1 - y), effort * (u[k + delay] - u[k + delay - 1])
    return out


@njit(cache=True)
def cascade(log_gains, inner_lag, outer_lag):
    """An outer PID on an inner PI, with delay in both: a set-point step, then two loads."""
    inner_p, inner_i, outer_p, outer_i, outer_d = np.exp(log_gains)
    u, flow, error = np.zeros(603), np.zeros(612), np.empty(600)
    first = y = last = slope = inner_sum = outer_sum = 0.0
    for k in range(600):
        error[k] = 1 - y
        slope, last = 0.7 * slope + 1.5 * (y - last), y
        outer_sum += 0.2 * outer_i * error[k]
        miss = outer_p * error[k] + outer_sum - outer_d * slope - flow[k + 11]
        inner_sum += 0.2 * inner_i * miss
        u[k + 3] = inner_p * miss + inner_sum
        flow[k + 12] = flow[k + 11] + 0.2 / inner_lag * (u[k] + 3 * (k > 200) - flow[k + 11])
        first += 0.2 / outer_lag * (flow[k] + 1.0 * (k > 400) - first)
        y += 0.2 / 3 * (first - y)
    return 0.2 * error


def _rational(bounds, power, log=False, **plant):
    loop = partial(rational_loop, **plant)
    if log:
        return Problem(log_box(*bounds), signal=lambda z: loop(np.exp(z)), power=power)
    return Problem(bounds, signal=loop, power=power)


def _delayed(bounds, power, lags, delay, limit, effort, log=False):
    def signal(x):
        gains = np.array([1.0, 0.0, 0.0, 1.0])
        gains[: len(x)] = np.exp(x) if log else x
        return delayed_loop(gains, np.array(lags, float), delay, limit, effort)

    return Problem(log_box(*bounds) if log else bounds, signal=signal, power=power)


def _cascade(power, inner_lag, outer_lag):
    box = log_box((0.2, 6), (0.05, 4), (0.2, 8), (0.01, 1), (0.2, 20))
    return Problem(box, signal=lambda z: cascade(z, inner_lag, outer_lag), power=power)


def _moved(function, dimension, seed, reach=4.0):
    """`function` in [-5, 5]^d, turned, with its origin anywhere within `reach` of the centre."""
    rng = np.random.default_rng(seed)
    origin = rng.uniform(-reach, reach, dimension)
    turn = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]
    return Problem([(-5, 5)] * dimension, lambda x: function(turn @ (x - origin)))


def _ramp(z):
    return np.linspace(0, 1, len(z))


def _rippled(z):
    return z * np.exp(0.05 * np.sin(8 * np.log(np.abs(z) + 1e-300)))


def ellipsoid(z):
    return 1e4 ** _ramp(z) @ _rippled(z) ** 2


def powers(z):
    return np.sqrt(np.sum(np.abs(z) ** (2 + 4 * _ramp(z))))


def sector(z):
    return np.sum((np.where(z > 0, 10, 1) * 3 ** _ramp(z) * z) ** 2) ** 0.9


def ridge(z):
    return z[0] ** 2 + 30 * np.linalg.norm(z[1:])


def bowl(z):
    return 30 ** _ramp(z) @ np.log(np.cosh(z))


def peaks(z, count=8):
    rng = np.random.default_rng(len(z))
    centres = np.vstack([np.zeros(len(z)), rng.uniform(-4, 4, (count, len(z)))])
    heights, widths = np.r_[10, rng.uniform(3, 8, count)], rng.uniform(0.3, 3, centres.shape)
    return (10 - np.max(heights * np.exp(-(widths * (z - centres) ** 2).mean(1) / 4))) ** 2


def camel(x):
    a, b = x
    return (4 - 2.1 * a**2 + a**4 / 3) * a**2 + a * b + (4 * b**2 - 4) * b**2


def styblinski(x):
    return np.sum(x**4 - 16 * x**2 + 5 * x) / 2


def beale(x):
    return np.sum((np.array([1.5, 2.25, 2.625]) - x[0] + x[0] * x[1] ** np.arange(1, 4)) ** 2)


PRACTICE = {
    "pi_zero": _rational([(0, 2), (0.01, 1)], 1, num=[-1, 1], den=[1, 3, 3, 1], dt=0.2, load=1),
    "pid_resonant": _rational(
        [(0.05, 10), (0.05, 10), (0.05, 10)],
        2,
        True,
        num=[1],
        den=[0.5, 1.2, 0.9, 1],
        dt=0.1,
        load=2,
    ),
    "pid_integrator": _rational(
        [(0.1, 8), (0.01, 3), (0, 4)], 1, num=[1], den=[0.2, 1.2, 1, 0], dt=0.1, load=1
    ),
    "pid_delay": _delayed([(0.2, 20), (0.02, 5), (0.05, 20)], 1, [4, 1], 10, 9.0, 0.01, True),
    "pid_weight": _delayed([(0, 5), (0.05, 3), (0, 4), (0, 1)], 2, [2, 1, 0.5], 6, 3.0, 0.05),
    "cascade": _cascade(1, 1.5, 12.0),
    "ellipsoid5": _moved(ellipsoid, 5, 1),
    "powers4": _moved(powers, 4, 2),
    "sector3": _moved(sector, 3, 3),
    "bowl8_bounds": _moved(bowl, 8, 4, reach=7),
    "rosenbrock2": Problem([(-1, 4), (-3, 2)], rosenbrock),
    "peaks3": _moved(peaks, 3, 5),
    "camel": Problem([(-1, 3), (-2, 1.2)], camel),
}

HELD_OUT = {
    "pi_delay": _delayed([(0.02, 5), (0.01, 3)], 1, [1], 20, 9.0, 0.0, True),
    "pid_unstable": _rational(
        [(1, 30), (0.2, 30), (0.05, 4)],
        2,
        True,
        num=[1],
        den=[0.03, 0.37, 0.6, -1],
        dt=0.05,
        load=3,
    ),
    "pid_fifth": _rational(
        [(0, 4), (0.01, 2), (0, 6)], 1, num=[1], den=[1, 5, 10, 10, 5, 1], dt=0.25, load=1
    ),
    "pid_limited": _delayed(
        [(0.3, 30), (0.03, 8), (0.1, 9), (0.1, 1)], 1, [6, 2], 4, 2.0, 0.02, True
    ),
    "cascade_slow": _cascade(2, 2.5, 20.0),
    "ring8": ring_problem(8, 3, 0.2, seed=5),
    "ellipsoid3_bounds": _moved(ellipsoid, 3, 16, reach=7),
    "ridge4": _moved(ridge, 4, 12),
    "powers10": _moved(powers, 10, 13),
    "rosenbrock6": _moved(lambda z: rosenbrock(z / 2 + 1), 6, 14, reach=3),
    "peaks2": _moved(peaks, 2, 15),
    "styblinski3": Problem([(-4, 5)] * 3, styblinski),
    "beale": Problem([(-2, 4.5), (-3, 2)], beale),
}
