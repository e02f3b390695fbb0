"""Random plants of thirteen kinds, each drawn in a unit of time in which it is about 1."""

from __future__ import annotations

from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy import signal

KINDS = (
    "lag",
    "dead_time",
    "integrating",
    "unstable",
    "inverse",
    "resonant",
    "stiff",
    "discrete",
    "high_order",
    "lead",
    "double_integrator",
    "flexible",
    "two_by_two",
)
# `tune` gets each plant on one of these scales, from microseconds to hours.
_SCALES = (1e-6, 1e-3, 1.0, 60.0, 3600.0)
_SHARE_WITH_DEAD_TIME = 0.7


@dataclass(frozen=True, eq=False)
class Model:
    """num / den with dead time. They are polynomials in z if dt is set.

    Attributes:
        scale: The model's unit of time, in the user's.
    """

    num: np.ndarray
    den: np.ndarray
    delay: float = 0.0
    dt: float = 0.0
    scale: float = 1.0

    def in_user_time(self) -> list[np.ndarray]:
        if self.dt:
            return [self.num, self.den]
        return [p * self.scale ** np.arange(len(p))[::-1] for p in (self.num, self.den)]

    def variable(self, omega: np.ndarray) -> np.ndarray:
        """s or z."""
        return np.exp(1j * omega * self.dt) if self.dt else 1j * omega

    def response(self, omega: np.ndarray) -> np.ndarray:
        s = self.variable(omega)
        return np.polyval(self.num, s) / np.polyval(self.den, s) * np.exp(-1j * omega * self.delay)


def kind_of(index: int) -> str:
    return KINDS[index % len(KINDS)]


def draw(index: int, seed: int) -> Model | list[list[Model]]:
    """One plant. A two-by-two plant is a table of four models."""
    rng = np.random.default_rng([seed, index])
    kind = kind_of(index)

    def between(low: float, high: float) -> float:
        return float(f"{np.exp(rng.uniform(np.log(low), np.log(high))):.3g}")

    scale = float(rng.choice(_SCALES))
    gain = between(1e-3, 1e3) * rng.choice([1, 1, -1])
    num = np.ones(1)
    den = _lags(1, between(0.05, 1))
    delay = between(0.02, 1) * (rng.random() < _SHARE_WITH_DEAD_TIME)
    if kind == "dead_time":
        den = _lags(between(0.01, 0.5))
        delay = between(1, 5)
    elif kind == "integrating":
        den = np.convolve([1, 0], _lags(between(0.1, 3)))
    elif kind == "unstable":
        den = np.convolve([1, -1], _lags(between(0.01, 0.2)))
        delay = between(0.01, 0.5)
    elif kind == "inverse":
        num = _lags(-between(0.1, 5))
    elif kind == "resonant":
        den = np.convolve([1, 2 * between(0.005, 0.3), 1], _lags(between(0.02, 2)))
    elif kind == "stiff":
        den = _lags(1, between(0.01, 0.1), between(1e-4, 1e-3), between(1e-7, 1e-5))
    elif kind == "high_order":
        den = _lags(*(between(0.1, 1) for _ in range(rng.integers(6, 16))))
    elif kind == "lead":
        num = _lags(between(1.5, 10))
        den = _lags(1, between(0.1, 1), between(0.02, 0.3))
    elif kind == "double_integrator":
        den = np.convolve([1, 0, 0], _lags(between(0.01, 0.3)))
        delay = between(0.01, 0.3)
    elif kind == "flexible":
        pole = between(3, 30)
        zero = between(0.5, 0.9) * pole
        damping = between(0.003, 0.05)
        num = np.array([zero**-2, 2 * damping / zero, 1])
        den = np.convolve([pole**-2, 2 * damping / pole, 1], [1, between(0.01, 1)])
        delay = between(0.005, 0.1)
    elif kind == "discrete":
        dt = between(0.02, 1)
        num, den, _ = signal.cont2discrete((gain * num, den), dt)
        return Model(num[0, 1:], den, dt * int(rng.integers(0, 6)), dt, scale)
    elif kind == "two_by_two":
        coupling = np.where(np.eye(2), 1, rng.uniform(-0.9, 0.9, (2, 2)))
        gains = gain * coupling * [1, between(0.1, 10)]
        return [
            [Model(np.array([g]), _lags(between(0.5, 3)), between(0.05, 1), 0, scale) for g in row]
            for row in gains
        ]
    return Model(gain * num, den, delay, 0.0, scale)


def _lags(*times: float) -> np.ndarray:
    return reduce(np.convolve, ([time, 1] for time in times), np.ones(1))
