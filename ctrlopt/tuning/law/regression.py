"""Least squares for the terms of a PID, over the stretches in which the output follows its law.

    u = kp (b r - y) + ki ∫ (r - y) + kd s / (tf s + 1) (c r - y) + a constant

Each stretch has a constant of its own. So whatever the integral does on a limit, or in manual, has
no effect on the gains.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import solve_banded

from ctrlopt.identify.noise import noise_level

from .signals import LoopSignals

# Huber's weights: a residual beyond this many median ones counts by its size, not its square.
_OUTLIER = 3.0
_REWEIGHTINGS = 3
# A term below this share of the measurement's size is rounding, and gets no gain.
_NO_MOVEMENT = 1e-11
# An rms leaves out this share of the residuals, the largest, for the sake of glitches.
_TRIMMED = 0.005


class LawShape(NamedTuple):
    """Which terms a PID has. A weight of None is fitted. Without tf there is no derivative."""

    integrates: bool = True
    tf: float | None = None
    b: float | None = 1.0
    c: float | None = 1.0


class LawFit(NamedTuple):
    """The gains of one shape, and the rms of what they leave unexplained."""

    shape: LawShape
    gains: dict[str, float]
    rms: float


class LawRegression:
    """The output on those rows of the signals that are `free` to follow the law."""

    def __init__(self, signals: LoopSignals, free: np.ndarray) -> None:
        self.signals = signals
        self.rows = np.flatnonzero(free)
        self._stretch = np.cumsum(np.diff(self.rows, prepend=self.rows[:1]) > 1)
        self._lengths = np.bincount(self._stretch)
        self._u = self._centred(signals.u)

    @property
    def degrees_of_freedom(self) -> int:
        """Those that the stretches' constants leave, if the output moves at all."""
        return len(self.rows) - len(self._lengths) if self._u.any() else 0

    def fit(self, shape: LawShape) -> LawFit:
        terms = self._terms(shape)
        X = np.array([*terms.values()]).T
        X_scale = np.linalg.norm(X, axis=0)
        X_scale[X_scale <= _NO_MOVEMENT * np.linalg.norm(self.signals.y)] = np.inf
        X = X / X_scale
        weights = np.ones(len(X))
        for _ in range(_REWEIGHTINGS):
            weighted = X.T * weights
            solution = np.linalg.lstsq(weighted @ X, weighted @ self._u)[0]
            sizes = np.abs(self._u - X @ solution)
            usual = _OUTLIER * np.median(sizes) + np.finfo(float).tiny
            weights = usual / np.maximum(sizes, usual)
        gains = dict(zip(terms, (solution / X_scale).tolist(), strict=True))
        if shape.b is None:
            shape = shape._replace(b=_weight(gains.pop("kp b"), gains["kp"]))
        if shape.c is None:
            shape = shape._replace(c=_weight(gains.pop("kd c"), gains["kd"]))
        return LawFit(shape, gains, _trimmed_rms(sizes))

    def misfit(self, shape: LawShape, gains: dict[str, float]) -> float:
        """The errors beyond noise and rounding, as a share of the output's own movement."""
        residuals = self._u - sum(gains[name] * term for name, term in self._terms(shape).items())
        y_rounding, u_rounding = self.signals.rounding
        noise = max(noise_level(residuals), math.hypot(gains["kp"] * y_rounding, u_rounding))
        beyond_noise = math.sqrt(max(_trimmed_rms(residuals) ** 2 - noise**2, 0.0))
        return beyond_noise / float(self._u.std())

    def explained(self, fit: LawFit) -> float:
        """R²: the share of the output's variance."""
        return 1 - fit.rms**2 / float(self._u.var())

    def _terms(self, shape: LawShape) -> dict[str, np.ndarray]:
        """What each gain multiplies."""
        signals = self.signals
        terms = self._weighted_error("kp", "b", shape.b)
        if shape.integrates:
            terms["ki"] = signals.integral
        if shape.tf is not None:
            for name, error in self._weighted_error("kd", "c", shape.c).items():
                terms[name] = _derivative(error, shape.tf, signals.period)
        return {name: self._centred(term) for name, term in terms.items()}

    def _weighted_error(self, gain: str, name: str, weight: float | None) -> dict[str, np.ndarray]:
        """weight r - y or, if the weight is to be fitted, its two parts."""
        if weight is None:
            return {gain: -self.signals.y, f"{gain} {name}": self.signals.r}
        return {gain: weight * self.signals.r - self.signals.y}

    def _centred(self, signal: np.ndarray) -> np.ndarray:
        values = signal[self.rows] - signal[0]
        return values - (np.bincount(self._stretch, values) / self._lengths)[self._stretch]


def _weight(product: float, gain: float) -> float:
    return product / gain if gain else 1.0


def _derivative(signal: np.ndarray, tf: float, dt: float) -> np.ndarray:
    """s / (tf s + 1) as a backward difference, from rest: (tf + dt) d[k] - tf d[k-1] = Δx[k].

    It is solved as a banded system, since importing scipy.signal would add a second to a command.
    """
    bands = np.repeat([[tf + dt], [-tf]], len(signal), axis=1)
    return solve_banded((1, 0), bands, np.diff(signal, prepend=signal[0]))


def _trimmed_rms(residuals: np.ndarray) -> float:
    squares = residuals**2
    kept = len(squares) - int(_TRIMMED * len(squares))
    return math.sqrt(np.partition(squares, kept - 1)[:kept].mean())
