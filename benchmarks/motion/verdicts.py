"""Verdicts on measured responses, against the true closed loop's poles from python-control.

    python -m benchmarks.motion.verdicts [drawn|tuned [FIRST_SEED [COUNT]]]

Each seed draws a plant, a way to measure it, and PIDs that cross over anywhere. Or a PID with a
notch is tuned, which seeks out any flaw of the verdict. All resonances lie within the measured
band, as the verdicts assume, but the grid may be far too coarse for them.
"""

from __future__ import annotations

import math
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import control
import numpy as np

from ctrlopt.tuning import PID, Bandwidth, Design, MeasuredPlant, Ms, Notch, evaluate, tune

_CONTROLLERS = 12
_PADE_ORDER = 8
# A true Ms that is higher than the reported one by this factor counts as understated.
_UNDERSTATED = 1.05


@dataclass(frozen=True)
class Trial:
    """A plant with its resonances near 1 rad/s, and its measurement."""

    system: control.TransferFunction
    delay: float
    dt: float
    measured: MeasuredPlant


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def _drawn_system(rng: np.random.Generator) -> control.TransferFunction:
    s = control.tf("s")
    slow = _between(rng, 0.1, 0.5)
    rigid = [1 / s**2, 1 / s, 1 / (s + slow), 1 / (s * (s + slow)), 1 / (s - slow / 2)]
    system = rigid[rng.integers(len(rigid))] / (_between(rng, 0.01, 0.3) * s + 1)
    for _ in range(rng.integers(4)):
        pole = _between(rng, 0.7, 5)
        damping = _between(rng, 0.001, 0.1)
        system *= pole**2 / (s**2 + 2 * damping * pole * s + pole**2)
        if rng.random() < 0.7:
            zero = pole * _between(rng, 0.7, 1.2)
            system *= (s**2 + 2 * damping * zero * s + zero**2) / zero**2
    return system * rng.choice([-1, 1]) * _between(rng, 1e-3, 1e3)


def drawn_trial(rng: np.random.Generator) -> Trial:
    system = _drawn_system(rng)
    dt = rng.choice([0, 0, _between(rng, 0.03, 1)])
    delay = dt * rng.integers(3) if dt else rng.choice([0, _between(rng, 0.02, 1)])
    is_discrete = 0 < dt < 0.4 and rng.random() < 0.5
    high = min(_between(rng, 7, 60), math.pi / dt if is_discrete else math.inf)
    count = round(_between(rng, 80, 2000))
    spaced = np.linspace if count > 600 and rng.random() < 0.4 else np.geomspace
    omega = spaced(_between(rng, 0.005, 0.05), high, count)
    response = _held(system, dt)(np.exp(1j * omega * dt)) if is_discrete else system(1j * omega)
    response = response * np.exp(-1j * omega * delay)
    noise = rng.normal(size=(2, count, 2)) @ [1, 1j]
    floor = rng.choice([0, 0, 1e-3]) * abs(system(0.5j))
    response = response * (1 + rng.choice([0, 0.01, 0.04]) * noise[0]) + floor * noise[1]
    data = control.frd(response, omega, dt if is_discrete else 0)
    unstable = int(np.sum(system.poles().real > 1e-9))
    return Trial(system, delay, dt, MeasuredPlant(data, unstable_poles=unstable))


def _held(system: control.TransferFunction, dt: float) -> control.StateSpace:
    return control.ss(system).sample(dt)


def drawn_designs(rng: np.random.Generator, trial: Trial) -> Iterator[Design]:
    for _ in range(_CONTROLLERS):
        crossover = _between(rng, 0.02, min(8, 1 / trial.dt) if trial.dt else 8)
        ti = _between(rng, 2, 20) / crossover
        td = _between(rng, 0.1, 3) / crossover
        response = trial.system(1j * crossover)
        size = abs(response * (1 + 1 / (1j * crossover * ti) + 1j * crossover * td))
        kp = np.sign(trial.system.num[0][0][0]) * rng.choice([1, 1, 1, 1, 1, -1]) / size
        yield evaluate(trial.measured, PID(kp=kp, ki=kp / ti, kd=kp * td, tf=td / 8, dt=trial.dt))


def tuned_designs(rng: np.random.Generator, trial: Trial) -> Iterator[Design]:
    yield tune(trial.measured, PID(n=10, dt=trial.dt) * Notch(), -Bandwidth(), [Ms() <= 2])


def truth(trial: Trial, controller: control.LTI) -> tuple[bool, float]:
    """Whether the true loop is stable, and its Ms."""
    dt = trial.dt
    peaks = [p.imag + p.real * np.linspace(-8, 8, 200) for p in trial.system.poles() if p.imag > 0]
    omega = np.concatenate([np.geomspace(1e-3, 300, 4000), *peaks])
    if dt:
        plant = _held(trial.system, dt)
        lag = control.tf(1, [1] + [0] * round(trial.delay / dt), dt)
        poles, vectors = np.linalg.eig(plant.A)
        points = np.exp(1j * omega * dt)
        residues = (plant.C @ vectors).ravel() * np.linalg.solve(vectors, plant.B).ravel()
        is_defective = np.linalg.cond(vectors) > 1e7
        G = plant(points) if is_defective else (residues / (points[:, None] - poles)).sum(axis=1)
    else:
        plant = control.ss(trial.system)
        lag = control.tf(*control.pade(trial.delay, _PADE_ORDER))
        points = 1j * omega
        G = trial.system(points)
    closed = control.feedback(plant * control.ss(lag) * control.ss(controller)).poles()
    loop = control.tf(controller)(points) * G * np.exp(-1j * omega * trial.delay)
    is_stable = np.abs(closed).max() < 1 if dt else closed.real.max() < 0
    return bool(is_stable), float(1 / np.abs(1 + loop).min())


def outcomes(kind: str, seed: int) -> Iterator[str]:
    rng = np.random.default_rng(seed)
    try:
        trial = drawn_trial(rng)
    except ValueError:
        yield "data refused"
        return
    for design in {"drawn": drawn_designs, "tuned": tuned_designs}[kind](rng, trial):
        is_stable, ms = truth(trial, design.controller)
        if design.success and not is_stable:
            yield "WRONG: called stable"
        elif design.success and ms > _UNDERSTATED * design.value(Ms()):
            yield "WRONG: Ms understated"
        elif design.success:
            yield "stable, and called so"
        elif design.gaps:
            yield f"{'stable' if is_stable else 'unstable'}, and refused"
        elif design.stable:
            yield "misses its limit" if is_stable else "WRONG: called stable"
        else:
            yield "WRONG: called unstable" if is_stable else "unstable, and called so"


def main(kind: str = "drawn", first: int = 12_000, count: int = 400) -> None:
    counts: Counter[str] = Counter()
    for seed in range(first, first + count):
        found = list(outcomes(kind, seed))
        counts.update(found)
        if wrong := [outcome for outcome in found if outcome.startswith("WRONG")]:
            print(seed, dict(Counter(wrong)), flush=True)
    for outcome, number in sorted(counts.items()):
        print(f"{number:6} {outcome}")


if __name__ == "__main__":
    main(*sys.argv[1:2], *map(int, sys.argv[2:]))
