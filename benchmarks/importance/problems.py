"""Problems whose true cost can be computed anywhere.

The thresholds of the analysis were set on seeds 0 to 8 of `PRACTICE` and `PAPERS`. Figures are
reported for `PAPERS` and `HELD_OUT`, from other seeds.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

import ctrlopt as co
import sring


@dataclass(frozen=True)
class Known:
    """A problem, and its truth.

    Attributes:
        cost: Takes an array for each parameter, and gives the true costs: NaN where it fails.
            A choice's options are 0, 1, ...
        margin: The ranges are asked for a limit this far above the best cost found.
        constraint: Called like `cost`, and met when <= 0.
        noise: The standard deviation of what is added to each evaluation.
        ready_made: The library's own problem, which may evaluate unasked.
    """

    space: list
    cost: Callable
    margin: float
    constraint: Callable | None = None
    noise: float = 0.0
    ready_made: co.Problem | None = None

    def search(self, budget, seed):
        if self.ready_made is not None:
            return co.minimize(self.ready_made, budget=budget, seed=seed)
        rng = np.random.default_rng(seed)

        def objective(x):
            columns = x[:, None]
            cost = self.cost(*columns)[0] + self.noise * rng.normal()
            limits = None if self.constraint is None else self.constraint(*columns)
            return co.Outcome(cost, constraints=limits)

        return co.minimize(objective, self.space, budget=budget, seed=seed, noisy=self.noise > 0)


def ready_made(problem, margin):
    def cost(*columns):
        return problem.cost(np.column_stack(columns))

    return Known(list(problem.space.parameters.values()), cost, margin, ready_made=problem)


def rosenbrock(*x):
    x = np.array(x)
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2, axis=0)


def branin(x, y, *idle):
    valley = y - 5.1 * x**2 / (4 * np.pi**2) + 5 * x / np.pi - 6
    return valley**2 + 10 * (1 - 1 / (8 * np.pi)) * np.cos(x) + 10


def ishigami(x, y, z, *idle):
    return 12 + np.sin(x) + 7 * np.sin(y) ** 2 + 0.1 * z**4 * np.sin(x)


def ellipsoid(*x):
    weights = np.geomspace(100, 0.1, len(x))
    return 1 + weights @ (np.array(x) - 0.3) ** 2


def well(*x):
    """A Gaussian dip in a plain, with unequal widths."""
    weights = np.geomspace(20, 1, len(x))
    return 2 - np.exp(-weights @ (np.array(x) - 0.6) ** 2)


def kinked(a, b, c, d):
    return 1 + 5 * np.abs(a - 0.3) + 2 * np.abs(b + a - 1) + 0.5 * np.abs(c - 0.5) + 0 * d


def gains(kp, ki, kd):
    """Like a loop's cost, which has a pole at the edge of stability and fails beyond it."""
    room = 1 - kp * ki**0.5 / 12
    cost = 1 / ki + 2 / kp + 0.1 * np.log(kd) ** 2 + 1 / np.maximum(room, 1e-9)
    return np.where(room > 0, cost, np.nan)


def mixed(a, b, n, mode):
    extra = np.array([0.0, 0.6, 2.0])[mode.astype(int)]
    return 2 + 8 * (a - 0.4) ** 2 + np.sin(2 * b - 1) ** 2 + 0.1 * (n - 4) ** 2 + extra


def exponential(*x):
    """Σ w (exp(z) - z), along axes that are partly turned."""
    z = 2 * (np.array(x) - 0.45)
    z[1:] += 0.5 * z[:-1]
    return np.geomspace(5, 0.2, len(x)) @ (np.exp(2 * z) - 2 * z)


def camel(x, y):
    return 2 + (4 - 2.1 * x**2 + x**4 / 3) * x**2 + x * y + (4 * y**2 - 4) * y**2


def hartmann(*x):
    heights = np.array([1, 1.2, 3, 3.2])
    widths = np.array([[3, 10, 30], [0.1, 10, 35], [3, 10, 30], [0.1, 10, 35]])
    centres = [[3689, 1170, 2673], [4699, 4387, 7470], [1091, 8732, 5547], [381, 5743, 8828]]
    offsets = np.array(x[:3]).T[:, None] - 1e-4 * np.array(centres)
    return 4.5 - np.exp(-(widths * offsets**2).sum(axis=2)) @ heights


def powell(a, b, c, d):
    return (a + 10 * b) ** 2 + 5 * (c - d) ** 2 + (b - 2 * c) ** 4 + 10 * (a - d) ** 4


def friedman(a, b, c, d, e, *idle):
    return 1 + 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def spring(wire, coil, turns):
    return 1_000 * (turns + 2) * coil * wire**2


def spring_deflection(wire, coil, turns):
    return 1 - coil**3 * turns / (71_785 * wire**4)


def saturating(a, b, c, idle):
    return 3 + 4 * np.tanh(3 * (a - 0.35)) ** 2 + 3 * (b - 0.6) ** 2 + 0.5 * (c - a) ** 2


def filter_design(cutoff, ripple, order, window):
    """Fails where a high order meets a low cut-off."""
    leakage = np.array([1.0, 0.3, 0.5])[window.astype(int)]
    cost = 1 + np.log(cutoff / 3) ** 2 + 2 * (ripple - 0.3) ** 2 + 4 / order + order / 6 + leakage
    return np.where(order > 6 * cutoff, np.nan, cost)


def loop_iae(kp, ki, kd, *, lags, delay):
    """Of a PID's set-point step on two lags and a dead time, by Euler's method over 40 s."""
    dt = 0.25
    state = output = last_output = integral = total = np.zeros_like(kp)
    inputs = [state] * round(delay / dt)
    for step in range(160):
        error = 1 - output
        integral = integral + ki * error * dt
        inputs.append(kp * error + integral - kd * (output - last_output) / dt)
        last_output = output
        state = state + dt / lags[0] * (inputs[step] - state)
        output = output + dt / lags[1] * (state - output)
        total = total + np.abs(error) * dt
    return total


def dixon_price(*x):
    x = np.array(x)
    return 1 + (x[0] - 1) ** 2 + np.arange(2, len(x) + 1) @ (2 * x[1:] ** 2 - x[:-1]) ** 2


def decay_fit(a, fast, b, slow):
    """The squared error of two exponentials, whose parameters can stand in for each other."""
    time = np.linspace(0, 5, 30)[:, None]
    measured = 2 * np.exp(-3 * time) + np.exp(-0.4 * time)
    fitted = a * np.exp(-fast * time) + b * np.exp(-slow * time)
    return 0.1 + ((fitted - measured) ** 2).sum(axis=0)


UNIT = (0, 1)
GAIN = co.Real(0.1, 30, log=True)
PID = [co.Real(0.1, 10, log=True), co.Real(0.01, 3, log=True), co.Real(0.05, 5, log=True)]
OPTIONS = co.Choice([0, 1, 2])
CONTROLLER = ready_made(co.problems.paper_controller(), 0.1)
ELEVATORS = ready_made(sring.paper_problem(), 0.1)

PAPERS = {
    "controller": CONTROLLER,
    "S-Ring": ELEVATORS,
    "controller, as a user's function": replace(CONTROLLER, ready_made=None),
    "S-Ring, as a user's function": replace(ELEVATORS, ready_made=None),
}
PRACTICE = {
    "Rosenbrock 4": Known([(-2, 2)] * 4, rosenbrock, 1.0),
    "Branin + 1": Known([(-5, 10), (0, 15), UNIT], branin, 0.5),
    "Ishigami + 1": Known([(-np.pi, np.pi)] * 4, ishigami, 0.5),
    "ellipsoid 8": Known([UNIT] * 8, ellipsoid, 0.05),
    "well 6": Known([UNIT] * 6, well, 0.05),
    "kinked": Known([UNIT] * 4, kinked, 0.1),
    "gains, failing": Known([GAIN] * 3, gains, 0.2),
    "mixed": Known([UNIT, UNIT, co.Integer(1, 9), OPTIONS], mixed, 0.2),
    "exponential 5": Known([UNIT] * 5, exponential, 0.5),
    "exponential 3, noisy": Known([UNIT] * 3, exponential, 1.0, noise=0.3),
    "well 4, constrained": Known([UNIT] * 4, well, 0.1, lambda a, b, c, d: a + b - 1),
    "PID, short dead time": Known(PID, partial(loop_iae, lags=(5, 1), delay=1.25), 0.3),
}
HELD_OUT = {
    "camel": Known([(-3, 3), (-2, 2)], camel, 0.2),
    "Hartmann 3 + 2": Known([UNIT] * 5, hartmann, 0.1),
    "Powell": Known([(-4, 5)] * 4, powell, 1.0),
    "Friedman + 2": Known([UNIT] * 7, friedman, 0.5),
    "spring, constrained": Known(
        [(0.05, 0.2), (0.25, 1.3), (2, 15)], spring, 1.0, spring_deflection
    ),
    "saturating, noisy": Known([UNIT] * 4, saturating, 0.3, noise=0.1),
    "filter, mixed and failing": Known(
        [GAIN, UNIT, co.Integer(1, 10), OPTIONS], filter_design, 0.2
    ),
    "PID, long dead time": Known(PID, partial(loop_iae, lags=(3, 2), delay=4), 0.5),
    "Dixon-Price 4": Known([(-3, 3)] * 4, dixon_price, 0.5),
    "two decays": Known([(0, 4), (1, 10), (0, 4), (0.05, 1)], decay_fit, 0.1),
}
