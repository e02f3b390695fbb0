"""Drawn plants and the logs of experiments on them. Nothing here uses ctrlopt.

A plant has one to five lags and dead time. Behind them all is a fast sensor lag, so that not even a
plant of one lag is in the model set. Some integrate, and some have an inverse response.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import brentq
from scipy.signal import cont2discrete, lfilter, tf2ss

SUBSTEPS = 5  # Of the simulation, in each sample. The dead time is a whole number of them.
U0 = 40.0
Y0 = 50.0


@dataclass(frozen=True)
class DrawnPlant:
    """gain (lead s + 1) exp(-delay s) / Π (lag s + 1), and over s if it integrates."""

    gain: float
    lags: np.ndarray
    lead: float
    delay: float
    integrates: bool

    @property
    def num(self) -> np.ndarray:
        return self.gain * np.trim_zeros(np.array([self.lead, 1.0]), "f")

    @property
    def den(self) -> np.ndarray:
        den = np.poly(-1 / self.lags) * self.lags.prod()
        return np.append(den, 0.0) if self.integrates else den

    def phase(self, omega: float) -> float:
        """In degrees, with the gain counted as positive."""
        turn = np.arctan(self.lead * omega) - np.arctan(self.lags * omega).sum()
        return np.degrees(turn - self.delay * omega) - 90 * self.integrates

    def magnitude(self, omega: float) -> float:
        return abs(np.polyval(self.num, 1j * omega) / np.polyval(self.den, 1j * omega))

    def frequency_at(self, phase: float, dt: float) -> float:
        """Where the plant behind a hold of period dt has this phase."""
        return brentq(lambda w: self.phase(w) - np.degrees(w * dt / 2) - phase, 1e-9, 10 / dt)


@dataclass(frozen=True)
class DrawnCase:
    """A plant, and a log of it. `traits` describes both in a few words."""

    plant: DrawnPlant
    dt: float
    log: pd.DataFrame
    closed_loop: bool
    traits: str


def draw_case(
    seed: int, index: int, rows: int | None = None, *, weight: float = 1.0, regulates: bool = False
) -> DrawnCase:
    """Every third case is in closed loop.

    Args:
        weight: The set-point weight b of a closed loop's PI.
        regulates: Whether its steps are unlogged loads, while the set-point stands still.
    """
    rng = np.random.default_rng([seed, index])
    closed_loop = index % 3 == 2
    plant, dt, rows = _draw_plant(rng, closed_loop, rows)
    before = int(rng.integers(1, 31))
    steps = np.zeros(before + rows)
    steps[before:] = 1.0
    if rng.random() < 0.4:
        steps[before + rows // 2 :] = rng.choice([0.0, -0.5, 0.4])

    size = rng.uniform(5, 20)
    swing = size * abs(plant.gain)
    if plant.integrates:
        swing *= 3 * (plant.lags.sum() + plant.delay) if closed_loop else rows * dt / 2
    noise_share = _log_uniform(rng, 0.002, 0.03)
    noise = noise_share * swing * _unit_noise(rng, len(steps))
    grain = swing * _log_uniform(rng, 0.005, 0.05) if rng.random() < 0.35 else 0.0
    drift_share = _log_uniform(rng, 0.01, 0.1) if rng.random() < 0.5 else 0.0
    drift = drift_share * _unit_drift(rng, len(steps))
    load = np.zeros(len(steps))
    if rng.random() < 0.6:
        load = size * drift
    else:
        noise += swing * drift

    if closed_loop:
        setpoint = swing * steps * (not regulates)
        load = load + size * steps * regulates
        gains = (*_draw_pi(rng, plant, dt), weight)
        u, y = _run(plant, dt, load, noise, grain, setpoint, gains)
        log = pd.DataFrame({"setpoint": Y0 + setpoint})
    else:
        u, y = _run(plant, dt, load, noise, grain, size * steps, None)
        log = pd.DataFrame()
    log = log.assign(**{"time [s]": dt * np.arange(len(u))}, control=U0 + u, measurement=Y0 + y)
    traits = (
        f"{len(plant.lags) - 1} lags{', integrating' * plant.integrates}"
        f"{', inverse' * bool(plant.lead)}{', closed' * closed_loop}, {before} before, "
        f"noise {noise_share:.1%}, steps {grain / swing:.1%}, drift {drift_share:.1%}"
    )
    return DrawnCase(plant, dt, log, closed_loop, traits)


def _draw_plant(
    rng: np.random.Generator, closed_loop: bool, rows: int | None
) -> tuple[DrawnPlant, float, int]:
    """With the sample period, and the number of samples after the first step."""
    slowest = _log_uniform(rng, 0.1, 1000)
    ratios = [_log_uniform(rng, 0.1, 1) for _ in range(rng.integers(0, 5))]
    lags = slowest * np.cumprod([1.0, *ratios])
    lags = np.append(np.maximum(lags, slowest / 200), slowest * _log_uniform(rng, 0.005, 0.03))
    delay = slowest * _log_uniform(rng, 0.02, 2)
    form = rng.random()
    lead = -slowest * rng.uniform(0.1, 0.6) if form < 0.08 and ratios else 0.0
    integrates = form > 0.9
    gain = rng.choice([1, 1, 1, -1]) * _log_uniform(rng, 0.1, 10) / (slowest if integrates else 1)

    length = (lags.sum() + delay) * rng.uniform(4, 10) * (2 if closed_loop else 1)
    length *= 2 if closed_loop and integrates else 1
    rows = rows or int(_log_uniform(rng, 200, 2000))
    dt = length / rows
    delay = round(delay / dt * SUBSTEPS) * dt / SUBSTEPS
    return DrawnPlant(gain, lags, lead, delay, integrates), dt, rows


def _draw_pi(rng: np.random.Generator, plant: DrawnPlant, dt: float) -> tuple[float, float]:
    """kp and ki of a stable and rather slow loop, as found in plants."""
    ultimate = plant.frequency_at(-180, dt)
    kp = np.sign(plant.gain) * rng.uniform(0.1, 0.3) / plant.magnitude(ultimate)
    if plant.integrates:
        return kp, kp**2 * plant.gain / rng.uniform(3, 8)
    integral_time = min(plant.lags.sum() + plant.delay / 3, 4 * np.pi / ultimate * 2)
    return kp, kp / (integral_time * rng.uniform(0.7, 1.5))


def _run(
    plant: DrawnPlant,
    dt: float,
    load: np.ndarray,
    noise: np.ndarray,
    grain: float,
    command: np.ndarray,
    gains: tuple[float, float, float] | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The input and the reading. The command is the set-point, or without kp, ki, b the input."""
    A, B, C, *_ = cont2discrete(tf2ss(plant.num, plant.den), dt / SUBSTEPS)
    whole, part = divmod(round(plant.delay / dt * SUBSTEPS), SUBSTEPS)
    effects = [np.linalg.matrix_power(A, SUBSTEPS - 1 - i) @ B[:, 0] for i in range(SUBSTEPS)]
    older, newer = sum(effects[:part], 0 * B[:, 0]), sum(effects[part:])
    A = np.linalg.matrix_power(A, SUBSTEPS)

    x, integral = np.zeros(len(A)), 0.0
    u, y = command.copy(), np.zeros(len(command))
    drive = np.zeros(len(command) + whole + 1)
    for k in range(len(command)):
        y[k] = C[0] @ x + noise[k]
        if grain:
            y[k] = grain * round((y[k] + Y0) / grain) - Y0
        if gains:
            integral += gains[1] * dt * (command[k] - y[k])
            u[k] = gains[0] * (gains[2] * command[k] - y[k]) + integral
        drive[k + whole + 1] = u[k] + load[k]
        x = A @ x + older * drive[k] + newer * drive[k + 1]
    return u, y


def _unit_noise(rng: np.random.Generator, count: int) -> np.ndarray:
    """White, or in a quarter of the logs filtered."""
    pole = rng.uniform(0.3, 0.9) if rng.random() < 0.25 else 0.0
    return lfilter([np.sqrt(1 - pole**2)], [1, -pole], rng.standard_normal(count))


def _unit_drift(rng: np.random.Generator, count: int) -> np.ndarray:
    """A random walk, a ramp or a slow wave, which reaches about 1."""
    along = np.linspace(0, 1, count)
    wave = np.sin(2 * np.pi * (rng.uniform(0.3, 2) * along + rng.random()))
    walk = np.cumsum(rng.standard_normal(count)) / np.sqrt(count)
    return [walk, walk, rng.choice([-1, 1]) * along, (wave - wave[0]) / 2][rng.integers(4)]


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))
