"""The race's problems, written independently of the product. Every cost is minimised.

A gain that an engineer would search on a log scale is already the logarithm here, so every
optimiser sees the same box.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.linalg import expm


def start(bounds, seed: int) -> np.ndarray:
    """Every local method's first point: near the middle for even seeds, and else anywhere."""
    low, high = np.transpose(bounds)
    margin = 0.05 if seed % 2 else 0.4
    shares = np.random.default_rng([seed, 1]).uniform(margin, 1 - margin, len(low))
    return low + (high - low) * shares


@dataclass(frozen=True)
class Problem:
    """A box and either a cost, or an error signal whose cost is sum(|signal| ** power)."""

    bounds: list[tuple[float, float]]
    scalar: Callable[[np.ndarray], float] | None = None
    signal: Callable[[np.ndarray], np.ndarray] | None = None
    power: int = 2

    def cost(self, x: np.ndarray) -> float:
        x = np.asarray(x, float)
        if self.signal is None:
            return float(self.scalar(x))
        return float(np.sum(np.abs(self.signal(x)) ** self.power))


def log_box(*bounds: tuple[float, float]) -> list[tuple[float, float]]:
    return [(float(np.log(low)), float(np.log(high))) for low, high in bounds]


@njit
def _march(a, b, c, d, samples):
    state, out = np.zeros(len(b)), np.empty(samples)
    for k in range(samples):
        out[k] = c @ state + d
        state = a @ state + b
    return out


def step(num, den, dt: float, samples: int) -> np.ndarray:
    """Exact unit step response of num/den at t = 0, dt, 2 dt, ..."""
    den = np.asarray(den, float)
    order = len(den) - 1
    num = np.r_[np.zeros(order + 1 - len(num)), num] / den[0]
    den = den / den[0]
    block = np.eye(order + 1, k=-1)
    block[0], block[order] = np.r_[-den[1:], 1], 0
    hold = expm(block * dt)
    a, b = hold[:order, :order].copy(), hold[:order, order].copy()
    return _march(a, b, num[1:] - num[0] * den[1:], num[0], samples)


_REFERENCE = step([9], [1, 4.2, 9], 0.025, 200)


def tracking_error(theta: np.ndarray) -> np.ndarray:
    """k (s+p1)(s+p2) / (s (s+4.2)) on 10 / ((s+10)(s+1)), against 9 / (s^2 + 4.2 s + 9)."""
    num = 10 * theta[0] * np.polymul([1, theta[1]], [1, theta[2]])
    return _REFERENCE - step(num, np.polyadd([1, 15.2, 56.2, 42, 0], num), 0.025, 200)


def pid_load(gains: np.ndarray) -> np.ndarray:
    """Load step on 1 / (s+1)^4 under a filtered PID; part of the box is unstable."""
    num = np.polyadd(np.polymul(gains[:2], [0.1, 1]), [gains[2], 0, 0])
    den = [0.1, 1, 0]
    return 0.1 * step(den, np.polyadd(np.polymul([1, 4, 6, 4, 1], den), num), 0.1, 400)


@njit
def oven(log_gains):
    """40 K step, then a load, on 0.6 exp(-15 s) / (150 s + 1); heater 0..100 %, anti-windup."""
    gain, ti, td = np.exp(log_gains)
    pole = np.exp(-1 / 150)
    heat, error = np.zeros(1015), np.empty(1000)
    y = last = integral = slope = 0.0
    for k in range(1000):
        error[k] = (40 - y) / 1000
        slope = (td / 8 * slope - gain * td * (y - last)) / (td / 8 + 1)
        demand = gain * (40 - y) + integral + slope
        heat[k + 15] = min(100.0, max(0.0, demand))
        integral += (gain * (40 - y) + heat[k + 15] - demand) / ti
        last, y = y, pole * y + 0.6 * (1 - pole) * (heat[k] - 20.0 * (k >= 600))
    return error


@njit
def wood_berry(log_gains):
    """Two PI loops on the Wood-Berry column; one set-point step in each."""
    kp = np.exp(log_gains[:2]) * np.array([1.0, -1.0])
    ki = np.exp(log_gains[2:]) * np.array([1.0, -1.0])
    gain = np.array([[12.8, -18.9], [6.6, -19.4]])
    pole = np.exp(-0.25 / np.array([[16.7, 21.0], [10.9, 14.2]]))
    delay = np.array([[4, 12], [28, 12]])
    u, parts, integral = np.zeros((628, 2)), np.zeros((2, 2)), np.zeros(2)
    error = np.empty((600, 2))
    for k in range(600):
        error[k] = np.array([1.0, 1.0 * (k >= 300)]) - parts.sum(1)
        integral += 0.25 * ki * error[k]
        u[k + 28] = kp * error[k] + integral
        for i in range(2):
            for j in range(2):
                forced = gain[i, j] * u[k + 28 - delay[i, j], j]
                parts[i, j] += (1 - pole[i, j]) * (forced - parts[i, j])
    return 0.25 * error.ravel()


@njit
def ring(weights, cars, customers, arrivals):
    """The S-Ring, one site a step, as docs/reference/sring.md defines it."""
    sites = len(customers)
    waiting, car = customers.copy(), np.zeros(sites, np.int64)
    car[:cars] = 1
    here = total = 0
    for arrival in arrivals:
        waiting[here] |= arrival
        ahead = (here + 1) % sites
        if car[here]:
            take = False
            if waiting[here]:
                score = 0.0
                for k in range(sites):
                    score += weights[k] * car[(here + k) % sites]
                for k in range(sites):
                    score += weights[sites + k] * waiting[(here + k) % sites]
                take = score > 0 or car[ahead] == 1
            if take:
                waiting[here] = 0
            elif not car[ahead]:
                car[here], car[ahead] = 0, 1
        total += waiting.sum()
        here = (here - 1) % sites
    return total / len(arrivals)


def ring_problem(sites: int, cars: int, p: float, seed: int) -> Problem:
    draws = (np.random.default_rng(seed).random(sites + 10_000) < p).astype(np.int64)
    return Problem([(-1, 1)] * (2 * sites), lambda w: ring(w, cars, draws[:sites], draws[sites:]))


def branin(x: np.ndarray) -> float:
    bowl = (x[1] - 5.1 / (4 * np.pi**2) * x[0] ** 2 + 5 / np.pi * x[0] - 6) ** 2
    return bowl + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x[0]) + 10


_WIDTHS = np.array(
    [
        [10, 3, 17, 3.5, 1.7, 8],
        [0.05, 10, 17, 0.1, 8, 14],
        [3, 3.5, 1.7, 10, 17, 8],
        [17, 8, 0.05, 10, 0.1, 14],
    ]
)
_CENTRES = 1e-4 * np.array(
    [
        [1312, 1696, 5569, 124, 8283, 5886],
        [2329, 4135, 8307, 3736, 1004, 9991],
        [2348, 1451, 3522, 2883, 3047, 6650],
        [4047, 8828, 8732, 5743, 1091, 381],
    ]
)


def hartmann6(x: np.ndarray) -> float:
    return -np.array([1, 1.2, 3, 3.2]) @ np.exp(-np.sum(_WIDTHS * (x - _CENTRES) ** 2, axis=1))


def rosenbrock(x: np.ndarray) -> float:
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2)


_THETA_BOX = [(0.1, 5), (0.1, 15), (0.1, 15)]

PROBLEMS = {
    "controller": Problem(log_box(*_THETA_BOX), signal=lambda z: tracking_error(np.exp(z))),
    "controller_linear": Problem(_THETA_BOX, signal=tracking_error),
    "pid_load": Problem([(0, 10), (0.01, 5), (0, 10)], signal=pid_load, power=1),
    "oven": Problem(log_box((1, 60), (15, 600), (0.5, 60)), signal=oven, power=1),
    "wood_berry": Problem(
        log_box((0.02, 2), (0.005, 0.5), (0.002, 0.5), (0.001, 0.1)), signal=wood_berry, power=1
    ),
    "sring": ring_problem(6, 2, 0.3, seed=2017),
    "branin": Problem([(-5, 10), (0, 15)], branin),
    "hartmann6": Problem([(0, 1)] * 6, hartmann6),
    "rosenbrock4": Problem([(-2.048, 2.048)] * 4, rosenbrock),
}
