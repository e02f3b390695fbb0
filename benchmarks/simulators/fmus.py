"""A PID on each of several FMUs, against a long differential evolution.

    python -m benchmarks.simulators.fmus practice|held-out [--seeds N] [--only NAME]

The evolution runs on a Numba twin of the FMU, with a PID of its own and the Ms of the twin's exact
linearisation. Both designs are scored there, after a check that the twin agrees with the FMU. The
column "noise" is the true noise gain as a share of its limit.
"""

import argparse
import tempfile
import time
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import control as ct
import numpy as np
from joblib import Memory
from numba import njit
from pythonfmu import FmuBuilder
from scipy.optimize import approx_fprime, differential_evolution, least_squares

from ctrlopt.tuning import FMU, IAE, PID, Ms, NoiseGain, Overshoot, SimulatedPlant, tune

from . import equations

MOST_MS = 1.6
advanced = njit(equations.advanced)
cache = Memory(Path(tempfile.gettempdir()) / "ctrlopt-yardsticks", verbose=0).cache


class Case(NamedTuple):
    """`start` has the FMU's first states and input, and `near` a guess of those at `level`."""

    start: tuple
    near: tuple
    level: float
    limits: tuple
    dt: float
    delay_steps: int
    step: float
    load: float
    load_weight: float
    noise_gain: float
    overshoot: float | None = None


PRACTICE = {
    "tank": Case((4, 4, 50, 0, 50), (4, 4, 50, 0, 50), 4, (0, 100), 0.5, 4, 1, 5, 5, 300, 10),
    "exchanger": Case((20, 20, 20, 0, 0), (60, 60, 60, 68, 68), 60, (0, 100), 0.5, 6, 10, 5, 2, 15),
    "furnace": Case((3, 3, 3, 0, 0), (7, 7, 7.3, 0, 40), 7, (0, 100), 2, 2, 0.5, 10, 5, 900, 5),
    "drum": Case((1, 1, 30, 0, 30), (2, 2, 40, 0, 40), 2, (0, 100), 0.5, 2, 0.3, 10, 5, 500),
    "pipeline": Case((7, 7, 0, 49, 49), (7, 7, 0, 49, 49), 7, (0, 100), 0.1, 5, 1, 8, 2, 150),
}
HELD_OUT = {
    "reactor": Case(
        (1, 1, 2.5, 0.4, 0.4), (1, 1, 2.4, 0.4, 0.4), 1, (0, 1.2), 0.02, 2, 0.05, 0.05, 1, 10, 5
    ),
    "axis": Case((0, 0, 0, 0, 0), (0, 0, 0, 0, 0), 0, (-10, 10), 0.005, 2, 1, 1, 5, 200),
    "neutraliser": Case(
        (5, 0, 0, 30, 30), (7.5, 0.3, 0.3, 53, 53), 7.5, (0, 100), 0.5, 8, 1, 5, 2, 60, 8
    ),
    "blower": Case((8, 8, 40, 0, 40), (12, 12, 60, 0, 60), 12, (0, 100), 0.2, 3, 2, 5, 2, 60, 10),
    "jacket": Case((55, 55, 45, 20, 20), (60, 60, 47, 30, 30), 60, (0, 100), 1, 3, 3, 8, 2, 120),
}
CASES = PRACTICE | HELD_OUT
REVERSE_ACTING = {"jacket"}


@njit
def closed_loop(rates, x, u0, gains, limits, dt, delay_steps, step, load, samples):
    """The errors under a PID with c = 0, backward differences and back-calculation."""
    kp, ki, kd, tf = gains
    y0 = last_y = x[0]
    integral = u0
    derivative = 0.0
    tracking = min(dt * np.sqrt(ki / kd), 1.0)
    inputs = np.full(samples + delay_steps, u0)
    errors = np.empty(samples)
    for k in range(samples):
        errors[k] = y0 + step - x[0]
        derivative = (tf * derivative - kd * (x[0] - last_y)) / (tf + dt)
        last_y = x[0]
        integral += ki * dt * errors[k]
        wanted = kp * errors[k] + integral + derivative
        u = min(max(wanted, limits[0]), limits[1])
        integral += tracking * (u - wanted)
        inputs[k + delay_steps] = u + load
        x = advanced(rates, x, inputs[k], dt)
    return errors


class Twin:
    SAMPLES = 2000

    def __init__(self, name):
        self.case = case = CASES[name]
        self.sign = -1 if name in REVERSE_ACTING else 1
        self.plain = getattr(equations, name)
        self.rates = njit(self.plain)
        rest = least_squares(self._imbalance, case.near, xtol=1e-15, ftol=1e-15, gtol=1e-15).x
        self.x, self.u0 = tuple(rest[:4]), rest[4]
        self.z = np.exp(1j * np.geomspace(1e-4, np.pi, 1500))

    def _imbalance(self, point):
        return [*self.plain(point[:4], point[4]), point[0] - self.case.level]

    @cached_property
    def response(self):
        case = self.case
        point = np.append(self.x, self.u0)
        J = approx_fprime(point, lambda p: np.array(self.plain(p[:4], p[4])), 1e-7)
        sampled = ct.c2d(ct.ss(J[:, :4], J[:, 4:], np.eye(1, 4), 0), case.dt)
        return sampled(self.z) * self.z**-case.delay_steps

    def errors(self, gains, step, load):
        case = self.case
        limits = np.array(case.limits, float)
        loop = limits, float(case.dt), case.delay_steps, float(step), float(load), self.SAMPLES
        return closed_loop(self.rates, self.x, self.u0, np.array(gains), *loop)

    def score(self, gains):
        """The cost, Ms, the noise gain and the overshoot. The gains get the plant's sign."""
        case = self.case
        gains = np.abs(gains) * np.append([self.sign] * 3, 1)
        kp, ki, kd, tf = gains
        s = (1 - 1 / self.z) / case.dt
        K = kp + ki / s + kd * s / (tf * s + 1)
        S = 1 / (1 + K * self.response)
        stepped = self.errors(gains, case.step, 0)
        loaded = self.errors(gains, 0, case.load)
        cost = np.trapezoid(abs(stepped) + case.load_weight * abs(loaded), dx=case.dt)
        return cost, abs(S).max(), abs(K * S).max(), max(-100 * stepped.min() / case.step, 0)

    def penalised(self, logarithms):
        cost, *values = self.score(np.exp(logarithms))
        limits = MOST_MS, self.case.noise_gain, self.case.overshoot or np.inf
        excess = sum(max(value / limit - 1, 0) for value, limit in zip(values, limits, strict=True))
        return np.nan_to_num(np.log(cost) + 100 * excess, nan=1e9)


@cache
def yardstick(name, case):
    """The least cost of two evolutions, each of 12,000 evaluations. `case` keys the cache."""
    twin = Twin(name)
    T = 100 * case.dt
    middle = case.noise_gain / 10 * np.array([1, 1 / T, T / 10])
    bounds = [*np.log(np.outer(middle, [0.003, 30])), np.log([case.dt / 100, T])]
    options = {"popsize": 15, "maxiter": 199, "tol": 0, "polish": False}
    ends = [differential_evolution(twin.penalised, bounds, rng=seed, **options) for seed in (0, 1)]
    return twin.score(np.exp(min(ends, key=lambda end: end.fun).x))[0]


class CountedFMU(FMU):
    runs = steps = 0

    def reset(self):
        self.runs += 1
        return super().reset()

    def step(self, u, dt):
        self.steps += 1
        return super().step(u, dt)


def built(folder):
    here = Path(__file__).parent
    return FmuBuilder.build_FMU(here / "slave.py", folder, project_files=[here / "equations.py"])


def tuned(path, name, seed):
    case = CASES[name]
    starts = dict(zip(["x0", "x1", "x2", "x3", "u"], case.start, strict=True))
    fmu = CountedFMU(path, parameters={"plant": name, "delay_steps": case.delay_steps} | starts)
    specs = [Ms() <= MOST_MS, NoiseGain() <= case.noise_gain]
    design = tune(
        SimulatedPlant(fmu, case.level),
        PID(c=0, dt=case.dt, limits=case.limits),
        minimize=IAE("setpoint") + case.load_weight * IAE("load"),
        subject_to=specs + ([Overshoot() <= case.overshoot] if case.overshoot else []),
        step=case.step,
        load=case.load,
        seed=seed,
        progress=False,
    )
    str(design)  # The table's runs count too.
    return design, fmu


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("plants", choices=["practice", "held-out"])
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--only")
    options = parser.parse_args()
    print("plant        seed  passes  above best  trials  all runs    steps  true Ms  noise  CPU s")
    with tempfile.TemporaryDirectory() as folder:
        path = built(folder)
        for name in PRACTICE if options.plants == "practice" else HELD_OUT:
            for seed in range(options.seeds if options.only in (None, name) else 0):
                start = time.process_time()
                design, fmu = tuned(path, name, seed)
                seconds = time.process_time() - start
                cost, ms, noise_gain, _ = Twin(name).score(
                    [design.params[k] for k in ("kp", "ki", "kd", "tf")]
                )
                if design.success and abs(cost / design.cost - 1) > 3e-3:
                    raise RuntimeError(f"The twin gives {cost}, and the FMU {design.cost}.")
                gap = 100 * (cost / yardstick(name, CASES[name]) - 1)
                print(
                    f"{name:13}{seed:4}  {design.success!s:6}{gap:10.2f} %{design.evaluations:8}"
                    f"{fmu.runs:10}{fmu.steps:9}{ms:9.3f}"
                    f"{noise_gain / CASES[name].noise_gain:7.4f}{seconds:7.1f}",
                    flush=True,
                )


if __name__ == "__main__":
    main()
