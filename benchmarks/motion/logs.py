"""From a closed-loop log to a design, which is judged on the true plant.

    python -m benchmarks.motion.logs [FIRST_SEED [COUNT]]

A chirp, noise or a multisine is added to a drawn axis's control. The sensor is noisy, and two in
three axes have a load that drifts.
"""

from __future__ import annotations

import math
import sys
from collections import Counter

import control
import numpy as np
from scipy import signal

from ctrlopt.tuning import PID, Bandwidth, Design, LowPass, Ms, Notch, estimate_response, tune

from .plants import Axis, drawn_axis

_SAMPLES = 40_000
# Time is in units of 1 / the first resonance, and the mass is 1.
_DT = 0.15
_LOAD_POLE = 0.98


def _sampled(axis: Axis) -> control.StateSpace:
    num, den = (p * axis.resonance ** np.arange(len(p))[::-1] for p in axis.polynomials())
    plant = control.tf(num * axis.mass * axis.resonance**2 / den[0], den / den[0])
    lag = control.tf(1, [1] + [0] * round(axis.delay * axis.resonance / _DT), _DT)
    return control.ss(plant).sample(_DT) * control.ss(lag)


def _excitation(kind: int, t: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    if kind == 0:
        return signal.chirp(t, 1 / 600, t[-1], 0.45 / _DT, method="log")
    if kind == 1:
        return rng.normal(size=len(t))
    period = np.fft.irfft(np.exp(1j * math.tau * rng.random(len(t) // 8 + 1)))
    return np.tile(period / period.std(), 4)


def _tuned(plant: object, ms: float) -> Design:
    return tune(plant, PID(n=10) * Notch() * LowPass(), -Bandwidth(), [Ms() <= ms])


def logged(plant: control.StateSpace, seed: int) -> dict[str, np.ndarray]:
    rng = np.random.default_rng(seed)
    t = _DT * np.arange(_SAMPLES)
    injected = _excitation(seed % 3, t, rng)
    noise = rng.normal(0, 10 ** rng.uniform(-3, -1.3), _SAMPLES)
    load = signal.lfilter([1 - _LOAD_POLE], [1, -_LOAD_POLE], rng.normal(size=_SAMPLES))
    load *= rng.choice([0, 0.1, 0.5])
    controller = control.ss(_tuned(plant, 1.5).controller)

    def through(system: control.StateSpace, given: np.ndarray) -> np.ndarray:
        return control.forced_response(system, t, given).outputs

    fed_noise = through(controller, noise)
    y = through(control.feedback(plant, controller), injected + load - fed_noise) + noise
    return {"t": t, "u": injected - through(controller, y), "y": y, "injected": injected}


def main(first: int = 200, count: int = 36) -> None:
    counts: Counter[str] = Counter()
    passed = []
    points = np.exp(1j * np.geomspace(1e-4, math.pi, 3000))
    for seed in range(first, first + count):
        plant = _sampled(drawn_axis(seed))
        log = logged(plant, seed)
        try:
            estimate = estimate_response(log, excitation="injected")
        except ValueError:
            counts["asked for the integrators"] += 1
            estimate = estimate_response(log, excitation="injected", integrators=2)
        design = _tuned(estimate, 2)
        if not design.success:
            counts["no design passes"] += 1
            continue
        loop = plant * control.ss(design.controller)
        is_stable = np.abs(control.feedback(loop).poles()).max() < 1
        counts["stable" if is_stable else f"WRONG: {seed} called stable"] += 1
        ms = 1 / np.abs(1 + loop(points)).min()
        passed.append([ms, design.cost / _tuned(plant, 2).cost])
    print(dict(counts))
    for name, values in zip(["true Ms", "share of bandwidth"], np.transpose(passed), strict=True):
        print(name, np.quantile(values, [0, 0.5, 1]).round(3))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
