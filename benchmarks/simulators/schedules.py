"""A PI scheduled over three levels of a tank, against a long differential evolution.

    python -m benchmarks.simulators.schedules practice|held-out [--seeds N]

The evolution runs on a plain Numba loop that shares nothing with ctrlopt. Both are scored there.
"""

import argparse
import time
from typing import NamedTuple

import numpy as np
from numba import njit
from scipy.linalg import expm
from scipy.optimize import differential_evolution

from ctrlopt.tuning import IAE, PI, Ms, NonlinearPlant, Overshoot, Scheduled, evaluate, tune

from .fmus import cache

MOST_MS = 1.6
SAMPLES = 1200
SUBSTEPS = 3


class Tank(NamedTuple):
    """(area + cone h²) dh/dt = 5 v - 2 √h, where the valve v follows u with a lag and a top speed.

    With `in_controller`, that speed is the controller's `rate_limit` and not the plant's.
    """

    area: float
    cone: float
    lag: float
    speed: float
    in_controller: bool
    delay_samples: int
    dt: float
    levels: tuple
    load_weight: float
    overshoot: float


PRACTICE = {
    "slow valve": Tank(20, 0, 0.5, 0.2, False, 2, 0.5, (1, 10, 18), 20, 10),
    "limit in the PLC": Tank(20, 0, 1, 0.2, True, 2, 0.5, (1, 10, 18), 20, np.inf),
    "cone": Tank(5, 0.2, 1, 0.1, False, 3, 1, (2, 6, 12), 10, 15),
    "very slow valve": Tank(20, 0, 0.5, 0.02, False, 1, 1, (4, 9, 16), 10, np.inf),
}
HELD_OUT = {
    "wide cone": Tank(10, 0.15, 1.5, 0.035, False, 2, 1, (2, 7, 13), 8, 25),
    "long delay": Tank(12, 0.05, 2, 0.3, False, 6, 1, (2, 8, 14), 30, 8),
    "cone, limit in the PLC": Tank(8, 0.1, 1, 0.05, True, 2, 1, (3, 7, 15), 5, 20),
    "very slow cone": Tank(12, 0.06, 1, 0.015, False, 2, 1, (3, 8, 13), 12, np.inf),
    "very slow limit in PLC": Tank(25, 0, 1.5, 0.025, True, 1, 1, (2, 7, 14), 15, np.inf),
}
TANKS = PRACTICE | HELD_OUT
LIMITS = (0.0, 4.0)
LOAD = -0.2


@njit
def rates(tank, h, v, u):
    area, cone, lag, speed = tank
    inflow = 5 * v - 2 * np.sqrt(max(h, 0.0))
    return inflow / (area + cone * h * h), min(max((u - v) / lag, -speed), speed)


@njit
def scheduled(h, levels, gains):
    i = 0 if h < levels[1] else 1
    share = min(max((h - levels[i]) / (levels[i + 1] - levels[i]), 0.0), 1.0)
    return gains[i] + share * (gains[i + 1] - gains[i])


@njit
def errors_of(tank, most_move, delay, dt, levels, kp, ki, start, target, load):
    """A PI in incremental form, with back-calculation. Shape (SAMPLES * SUBSTEPS + 1,)."""
    h = start
    v = u = wanted = 0.4 * np.sqrt(start)
    inputs = np.full(SAMPLES + delay, u)
    errors = np.full(SAMPLES * SUBSTEPS + 1, target - h)
    last_error = unwinding = 0.0
    tracking = np.minimum(dt * ki / kp, 1.0)
    step = dt / SUBSTEPS
    for k in range(SAMPLES):
        error = target - h
        wanted += scheduled(h, levels, kp) * (error - last_error) + unwinding
        wanted += scheduled(h, levels, ki) * dt * error
        u = min(max(min(max(wanted, u - most_move), u + most_move), LIMITS[0]), LIMITS[1])
        unwinding = scheduled(h, levels, tracking) * (u - wanted)
        last_error = error
        inputs[k + delay] = u + load
        for i in range(SUBSTEPS):
            a = rates(tank, h, v, inputs[k])
            b = rates(tank, h + step / 2 * a[0], v + step / 2 * a[1], inputs[k])
            c = rates(tank, h + step * (2 * b[0] - a[0]), v + step * (2 * b[1] - a[1]), inputs[k])
            h += step / 6 * (a[0] + 4 * b[0] + c[0])
            v += step / 6 * (a[1] + 4 * b[1] + c[1])
            errors[k * SUBSTEPS + i + 1] = target - h
        if (
            k % 32 == 0
            and k > 64
            and np.abs(errors[(k - 32) * SUBSTEPS : k * SUBSTEPS]).max() < 3e-5
        ):
            return errors[: k * SUBSTEPS]
    return errors


def with_middles(values):
    return np.interp(np.arange(5) / 2, range(3), values)


class Reference:
    def __init__(self, tank):
        self.tank = tank
        self.z = np.exp(1j * np.geomspace(1e-3, np.pi, 500))
        self.responses = np.array([self._response(level) for level in with_middles(tank.levels)])

    def _response(self, h):
        tank = self.tank
        area = tank.area + tank.cone * h * h
        A = [[-1 / np.sqrt(h) / area, 5 / area, 0], [0, -1 / tank.lag, 1 / tank.lag], [0, 0, 0]]
        held = expm(tank.dt * np.array(A))
        states = np.linalg.solve(self.z[:, None, None] * np.eye(2) - held[:2, :2], held[:2, 2:])
        return states[:, 0, 0] * self.z**-tank.delay_samples

    def score(self, gains):
        """The mean cost, Ms and the overshoot, for kp and ki of each level in turn."""
        tank = self.tank
        kp, ki = np.reshape(gains, (3, 2)).T.copy()
        K = with_middles(kp)[:, None] + with_middles(ki)[:, None] * tank.dt / (1 - 1 / self.z)
        speeds = (np.inf, tank.speed * tank.dt) if tank.in_controller else (tank.speed, np.inf)
        plant = float(tank.area), float(tank.cone), float(tank.lag), speeds[0]
        levels = np.array(tank.levels, float)
        loop = plant, speeds[1], tank.delay_samples, float(tank.dt), levels, kp, ki

        def iae(errors):
            return np.trapezoid(abs(errors), dx=tank.dt / SUBSTEPS)

        low, middle, high = levels
        loads = {level: iae(errors_of(*loop, level, level, LOAD)) for level in levels}
        steps = [(level, level + 1) for level in levels]
        steps += [(low, middle), (middle, low), (middle, high), (high, middle)]
        costs = []
        overshoot = 0.0
        for start, target in steps:
            errors = errors_of(*loop, start, target, 0.0)
            costs.append(iae(errors) + tank.load_weight * loads[start])
            overshoot = max(overshoot, -100 * (errors / (target - start)).min())
        return np.mean(costs), (1 / abs(1 + K * self.responses)).max(), overshoot

    def penalised(self, logarithms):
        cost, ms, overshoot = self.score(np.exp(logarithms))
        excess = max(ms / MOST_MS - 1, 0) + max(overshoot / self.tank.overshoot - 1, 0)
        return np.log(cost) + 30 * excess


@cache
def yardstick(tank):
    """The best gains of an evolution with 12,000 evaluations."""
    reference = Reference(tank)
    bounds = np.log([(0.03, 5), (1e-3, 0.5)] * 3)
    options = {"popsize": 10, "maxiter": 199, "tol": 0, "polish": False, "rng": 0}
    return np.exp(differential_evolution(reference.penalised, bounds, **options).x)


def job(tank):
    speed = np.inf if tank.in_controller else tank.speed

    def dynamics(x, u):
        level, valve = x
        inflow = 5 * valve - 2 * np.sqrt(np.maximum(level, 0))
        travel = np.clip((u[0] - valve) / tank.lag, -speed, speed)
        return [inflow / (tank.area + tank.cone * level**2), travel]

    delay = tank.delay_samples * tank.dt
    rate_limit = tank.speed if tank.in_controller else None
    overshoot = [Overshoot() <= tank.overshoot] if tank.overshoot < np.inf else []
    return {
        "plant": NonlinearPlant(dynamics, tank.levels, x0=[8, 1], u0=1, delay=delay),
        "controller": Scheduled(PI(dt=tank.dt, limits=LIMITS, rate_limit=rate_limit), tank.levels),
        "minimize": IAE("setpoint") + tank.load_weight * IAE("load"),
        "subject_to": [Ms() <= MOST_MS, *overshoot],
        "load": LOAD,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tanks", choices=["practice", "held-out"])
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    first = job(TANKS["cone"])
    evaluate(**first | {"controller": first["controller"].given({"kp": 0.2, "ki": 0.01})}).to_dict()
    print("tank                    seed  passes  above best  disagreement  evaluations  CPU s")
    for name, tank in (PRACTICE if options.tanks == "practice" else HELD_OUT).items():
        for seed in range(options.seeds):
            start = time.process_time()
            design = tune(**job(tank), seed=seed, progress=False)
            str(design)
            seconds = time.process_time() - start
            cost, *_ = Reference(tank).score(list(design.params.values()))
            gap = 100 * (cost / Reference(tank).score(yardstick(tank))[0] - 1)
            print(
                f"{name:24}{seed:4}  {design.success!s:6}{gap:10.2f} %"
                f"{abs(design.cost / cost - 1):14.1e}{design.evaluations:13}{seconds:7.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
