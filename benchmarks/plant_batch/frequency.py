"""The checker in frequency: stability from poles or phase, and peaks from a dense grid."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .plants import Model


class Pid(NamedTuple):
    """Parallel gains, in the model's unit of time."""

    kp: float
    ki: float
    kd: float
    tf: float

    @classmethod
    def of(cls, params: Mapping[str, float], scale: float, prefix: str = "") -> Pid:
        kp, ki, kd, tf = (params.get(prefix + name, 0.0) for name in cls._fields)
        return cls(kp, ki * scale, kd / scale, tf / scale)

    def in_user_time(self, scale: float) -> dict[str, float]:
        params = {"kp": self.kp, "ki": self.ki / scale}
        if self.kd:
            params |= {"kd": self.kd * scale, "tf": self.tf * scale}
        return {name: float(value) for name, value in params.items()}

    def polynomials(self, dt: float = 0.0) -> tuple[np.ndarray, np.ndarray]:
        """Numerator and denominator, with s = top / bottom: a backward difference if sampled."""
        top = np.array([1.0, -1.0 if dt else 0.0])
        bottom = np.array([dt, 0.0] if dt else [0.0, 1.0])
        num = self.kp * top + self.ki * bottom
        if not self.kd:
            return np.trim_zeros(num, "f"), top
        lag = self.tf * top + bottom
        num = np.convolve(num, lag) + self.kd * np.convolve(top, top)
        return num, np.trim_zeros(np.convolve(top, lag), "f")

    def at(self, s: np.ndarray, dt: float = 0.0) -> np.ndarray:
        num, den = self.polynomials(dt)
        return np.polyval(num, s) / np.polyval(den, s)


class FrequencyCheck:
    """A model on a grid of about `count` frequencies, with more at resonances and for dead time."""

    def __init__(self, model: Model, count: int) -> None:
        self.model = model
        self.omega = _frequencies(model, count)
        self.response = model.response(self.omega)
        self._points = model.variable(self.omega)

    def peaks(self, pid: Pid) -> dict[str, float] | None:
        """Ms and the noise gain, or None if the loop is unstable."""
        K = pid.at(self._points, self.model.dt)
        distance = 1 + K * self.response
        if not self._is_stable(pid, distance):
            return None
        return {"Ms": 1 / abs(distance).min(), "NoiseGain": abs(K / distance).max()}

    def _is_stable(self, pid: Pid, distance: np.ndarray) -> bool:
        model = self.model
        num, den = pid.polynomials(model.dt)
        open_den = np.convolve(den, model.den)
        if model.dt or not model.delay:
            shift = np.zeros(round(model.delay / model.dt) if model.dt else 0)
            poles = np.roots(np.polyadd(np.append(open_den, shift), np.convolve(num, model.num)))
            return bool(abs(poles).max() < 1 if model.dt else poles.real.max() < 0)
        # Over a stable polynomial of its degree, the characteristic function must not wind.
        s = self._points
        characteristic = distance * np.polyval(open_den, s) / (s + 1) ** (len(open_den) - 1)
        return bool(abs(distance[-1] - 1) < 1) and not winds(characteristic)


def winds(curve: np.ndarray) -> bool:
    """Whether its phase ends away from where it began."""
    phase = np.unwrap(np.angle(curve))
    return not abs(phase[-1] - phase[0]) < np.pi / 2


def _frequencies(model: Model, count: int) -> np.ndarray:
    if model.dt:
        return np.geomspace(1e-7, np.pi / model.dt, count)
    parts = [np.geomspace(1e-7, 1e9, count)]
    for root in np.append(np.roots(model.den), np.roots(model.num)):
        if root.imag > 0:
            parts.append(root.imag + root.real * np.linspace(-8, 8, count // 10))
    if model.delay:
        parts.append(np.linspace(0, count / 50 / model.delay, count // 2))
    omega = np.unique(np.concatenate(parts))
    return omega[omega > 0]
