"""Drawn loops with far-apart lags, sharp resonances and fast sampling, against a dense computation.

    python -m benchmarks.frequency_verdicts [loops] [seed]

The reference shares no code with the package. It evaluates partial fractions on 200,000
frequencies, counts the turns of the Nyquist curve there, and zooms in on the highest peaks.
"""

import sys
from collections import Counter
from dataclasses import dataclass

import numpy as np

from ctrlopt.tuning import PID, Plant
from ctrlopt.tuning.case import Sensitivity
from ctrlopt.tuning.simulation.frequency import FrequencyView
from ctrlopt.tuning.simulation.interfaces import Timing

TOLERANCE = 3e-3
FINAL_DENSITY = 4


@dataclass
class DrawnLoop:
    """gain Π (1 - s/zero) / Π (1 - s/pole), where a pole at 0 stands for 1/s, under a PID."""

    gain: float
    zeros: np.ndarray
    poles: np.ndarray
    delay: float
    dt: float
    pid: tuple

    def polynomials(self):
        num = self.gain * np.poly(self.zeros) / np.prod(-self.zeros)
        den = np.poly(self.poles) / np.prod(-self.poles[self.poles != 0])
        return np.real(num), np.real(den)

    def rational(self, s, poles):
        value = self.gain * np.prod(1 - s[:, None] / self.zeros, axis=1)
        for pole in poles:
            value = value / (1 - s / pole if pole else s)
        return value

    def plant(self, omega):
        if not self.dt:
            return self.rational(1j * omega, self.poles) * np.exp(-1j * omega * self.delay)
        held = 0
        for i, pole in enumerate(self.poles):
            residue = self.rational(np.array([pole]), np.delete(self.poles, i)) * (-pole or 1)
            change = np.expm1(pole * self.dt)
            area = change / pole if pole else self.dt
            held = held + residue * area / (np.expm1(1j * omega * self.dt) - change)
        return held * np.exp(-1j * omega * self.delay)

    def controller(self, omega):
        s = -np.expm1(-1j * omega * self.dt) / self.dt if self.dt else 1j * omega
        kp, ki, kd, tf = self.pid
        return kp + ki / s + kd * s / (tf * s + 1)

    def loop(self, omega):
        return self.plant(omega) * self.controller(omega)


def draw(rng):
    """A loop that crosses over near 1, and then in other units of time and gain."""
    spread = rng.choice([1, 3, 5])
    poles = list(-(10 ** rng.uniform(-spread, spread, rng.integers(1, 4))))
    poles += [[], [], [0.0], [10 ** rng.uniform(-spread, -0.5)]][rng.integers(4)]
    zeros = [rng.choice([-1, 1]) * 10 ** rng.uniform(0, spread)] if len(poles) > 1 else []
    for _ in range(rng.choice([0, 0, 1, 1, 2])):
        pole = 10 ** rng.uniform(-0.5, 2.5) * (1j - 10 ** rng.uniform(-5.5, -0.5))
        poles += [pole, pole.conjugate()]
        if rng.random() < 0.5:
            zero = pole * (1 + rng.choice([-1, 1]) * 10 ** rng.uniform(-4, -1))
            zeros += [zero, zero.conjugate()]
    dt = rng.choice([0, 0, 10 ** rng.uniform(-2, -0.3), 10 ** rng.uniform(-8, -3)])
    delay = rng.choice([0, 10 ** rng.uniform(-3, 0.3)])
    delay = round(delay / dt) * dt if dt else delay
    td = rng.choice([0, 10 ** rng.uniform(-1, 0.3)])
    shape = np.array([1, 10 ** rng.uniform(-5, 0), td, td / 10 ** rng.uniform(0.5, 2)])
    loop = DrawnLoop(1.0, np.array(zeros, complex), np.array(poles, complex), delay, dt, shape)
    sign = -1 if any(pole.real > 0 for pole in poles) else 1
    kp = sign * 10 ** rng.uniform(-1, 0.3) / abs(loop.loop(np.ones(1))[0])

    time, gain = 10 ** rng.uniform([-5, -9], [4, 9])
    pid = (kp / gain, shape[1] * kp / gain / time, td * kp / gain * time, shape[3] * time)
    gain /= time ** poles.count(0.0)
    return DrawnLoop(gain, loop.zeros / time, loop.poles / time, delay * time, dt * time, pid), time


def dense_grid(loop, time):
    top = np.pi / loop.dt if loop.dt else 1e12 / time
    parts = [np.geomspace(1e-13 / time, top, 100_000), np.linspace(1e-3, 400, 100_000) / time]
    for root in np.append(loop.poles, loop.zeros):
        folded = abs(np.angle(np.exp(1j * root.imag * loop.dt))) / loop.dt if loop.dt else root.imag
        if root.imag > 0:
            parts.append(folded + root.real * np.sinh(np.linspace(-12, 12, 20_000)))
    omega = np.unique(np.concatenate(parts))
    return omega[(omega > 0) & (omega <= top)]


def peak(size, omega):
    values = size(omega)
    tops = 1 + np.flatnonzero((values[1:-1] >= values[:-2]) & (values[1:-1] >= values[2:]))
    highest = tops[np.argsort(-values[tops])[:5]]
    zoomed = [size(np.linspace(omega[k - 1], omega[k + 1], 2000)).max() for k in highest]
    return max([values.max(), *zoomed])


def at_sign_changes(values, of):
    k = np.flatnonzero(values[1:] * values[:-1] < 0)
    return of[k] + (of[k + 1] - of[k]) * values[k] / (values[k] - values[k + 1])


def reference(loop, time):
    """Ms, Mt, the noise gain and both margins; {} if unstable, and None if too close to call."""
    omega = dense_grid(loop, time)
    L = loop.loop(omega)
    turns = np.angle((1 + L[1:]) / (1 + L[:-1]))
    if np.abs(turns).max() > 2.5 or abs(L[0]) < 100:
        return None
    # Each unstable pole has to be encircled, and each integrator starts a quarter of a turn back.
    integrators = 1 + np.sum(loop.poles == 0)
    if abs(turns.sum() - np.pi * (np.sum(loop.poles.real > 0) + integrators / 2)) > 1:
        return {}
    on_axis = np.append(at_sign_changes(L.imag, L), L[-1] if loop.dt else 1).real
    log_margin = np.abs(np.log(-on_axis[on_axis < 0])).min(initial=np.inf)
    on_circle = at_sign_changes(np.abs(L) - 1, L)
    return {
        "Ms": peak(lambda w: np.abs(1 / (1 + loop.loop(w))), omega),
        "Mt": peak(lambda w: np.abs(1 - 1 / (1 + loop.loop(w))), omega),
        "NoiseGain": peak(lambda w: np.abs(loop.controller(w) / (1 + loop.loop(w))), omega),
        "GainMargin": min(np.exp(log_margin), 1e3),
        "PhaseMargin": np.abs(np.angle(-on_circle, deg=True)).min(initial=np.inf),
    }


def found(loop):
    spectrum = Plant(loop.polynomials(), loop.delay).spectrum(Timing(loop.dt), (), FINAL_DENSITY)
    view = FrequencyView(spectrum, PID(*loop.pid, dt=loop.dt))
    if not view.stable:
        return {}
    return {
        "Ms": max(view.peaks(Sensitivity.S)),
        "Mt": max(view.peaks(Sensitivity.T)),
        "NoiseGain": max(view.peaks(Sensitivity.CS)),
        "GainMargin": min(*view.gain_margins(), 1e3),
        "PhaseMargin": view.crossovers()[0].phase_margin,
    }


def faults(expected, ours):
    if bool(expected) != bool(ours):
        return ["falsely stable" if ours else "falsely unstable"]
    return [name for name in ours if not np.isclose(ours[name], expected[name], rtol=TOLERANCE)]


def main(loops=300, seed=0):
    counts = Counter()
    for index in range(loops):
        loop, time = draw(np.random.default_rng([seed, index]))
        expected = reference(loop, time)
        if expected is None:
            counts["too close to call"] += 1
            continue
        ours = found(loop)
        counts["stable" if expected else "unstable"] += 1
        for fault in faults(expected, ours):
            counts[fault] += 1
            print(index, fault, ours.get(fault, ""), expected.get(fault, expected.get("Ms", "")))
    print(dict(counts))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
