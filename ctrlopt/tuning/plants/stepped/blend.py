"""Local linear models as one nonlinear plant, for the way from one operating point to another.

Each local model (b₁ sⁿ⁻¹ + ... + bₙ) / (sⁿ + a₁ sⁿ⁻¹ + ... + aₙ) is put in observer form, so that
all share their states, with y as the first:

    dxₖ/dt = xₖ₊₁ + bₖ(y) (u - ū(y)) - γₖ(y),  where γₖ' = aₖ - bₖ ū'

ū(y) is the input that holds y: a cubic through each point's u0, with the slope aₙ / bₙ, so γₙ is 0.
bₖ and γₖ' run in lines between the points, and u blends their delayed inputs in the same way. So
the plant can rest at any level, and its linearisation at an operating point is that point's model.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import CubicHermiteSpline, PPoly

from ctrlopt.tuning.plants.linear import Plant

from .equations import PlantEquations
from .ode import OdeSystem
from .point import SteppedPoint
from .tape import greatest, least

# A lag below this share of a sample counts as dead time, which spares a solver its steps.
_NEGLIGIBLE_LAG = 0.02
_BLENDED = "Between the operating points, the plant is taken for a blend of their models."


class _ObserverForm(NamedTuple):
    """The coefficients of s^(n-1) down to 1. That of s^n is 0 in num, and 1 in den."""

    num: list[float]
    den: list[float]
    delay: float
    u0: float
    y0: float


def blended(plants: Sequence[Plant], dt: float) -> list[SteppedPoint]:
    """For each of these models, which have rising y0, their blend at rest at its point."""
    models = _on_shared_states(plants, dt)
    blend = _Blend(models)
    equations = PlantEquations(blend, None)
    delays = [model.delay for model in models]
    rates = np.abs(np.concatenate([np.roots([1, *model.den]) for model in models]))
    slowest = min(plant.corners[0] for plant in plants)
    points = []
    for plant, model in zip(plants, models, strict=True):
        x0 = blend.at_rest(model.y0)
        system = OdeSystem(equations, x0, model.u0, model.y0, delays, (slowest, rates.max()), dt)
        points.append(SteppedPoint(plant, system, plant.name, [_BLENDED]))
    return points


class _Blend:
    def __init__(self, models: list[_ObserverForm]) -> None:
        self._levels = levels = [model.y0 for model in models]
        num = np.array([model.num for model in models])
        den = np.array([model.den for model in models])
        slopes = den[:, -1] / num[:, -1]
        self._holding = CubicHermiteSpline(levels, [model.u0 for model in models], slopes)
        self._b = [_lines(levels, each) for each in num.T]
        self._gamma = [_lines(levels, each).antiderivative() for each in (den.T - num.T * slopes)]
        self._weights = [_lines(levels, each) for each in np.eye(len(levels))]

    def at_rest(self, y: float) -> np.ndarray:
        return np.array([y, *(self._extended(gamma, y) for gamma in self._gamma[:-1])])

    def __call__(self, t: Any, x: np.ndarray, u: np.ndarray) -> list[Any]:
        y = x[0]
        pairs = zip(self._weights, u, strict=True)
        drive = sum(self._within(w, y) * delayed for w, delayed in pairs)
        drive = drive - self._extended(self._holding, y)
        return [
            following + self._within(b, y) * drive - self._extended(gamma, y)
            for following, b, gamma in zip([*x[1:], 0.0], self._b, self._gamma, strict=True)
        ]

    def _within(self, curve: PPoly, y: Any) -> Any:
        """The curve, flat beyond the levels, as a sum over its pieces that a tape can hold."""
        value = float(curve.c[-1, 0])
        for (low, high), coefficients in zip(pairwise(self._levels), curve.c.T, strict=True):
            span = least(greatest(y, low), high) - low
            rise = 0.0
            for coefficient in np.trim_zeros(coefficients[:-1], "f").tolist():
                rise = (rise + coefficient) * span
            value = value + rise
        return value

    def _extended(self, curve: PPoly, y: Any) -> Any:
        """The curve, with its tangents beyond the levels."""
        low, high = self._levels[0], self._levels[-1]
        below = float(curve(low, 1)) * least(y - low, 0.0)
        above = float(curve(high, 1)) * greatest(y - high, 0.0)
        return self._within(curve, y) + below + above


def _lines(levels: Sequence[float], values: np.ndarray) -> PPoly:
    return PPoly([np.diff(values) / np.diff(levels), values[:-1]], levels)


def _on_shared_states(plants: Sequence[Plant], dt: float) -> list[_ObserverForm]:
    """A model of a lower order gets the fastest lag of all, and a lead that cancels it."""
    fractions = [_without_negligible_lags(plant, dt) for plant in plants]
    order = max(len(den) for _, den, _ in fractions) - 1
    fastest = max(np.abs(np.roots(den)).max() for _, den, _ in fractions) or 1 / dt
    models = []
    for plant, (num, den, delay) in zip(plants, fractions, strict=True):
        padding = np.poly([-fastest] * (order + 1 - len(den)))
        num = np.pad(np.polymul(num, padding), (order, 0))[-order:]
        den = np.polymul(den, padding)[1:]
        rest = plant.u0.item(), plant.y0.item()
        models.append(_ObserverForm(num.tolist(), den.tolist(), delay, *rest))
    return models


def _without_negligible_lags(plant: Plant, dt: float) -> tuple[np.ndarray, np.ndarray, float]:
    """The numerator, the denominator with a leading 1, and the dead time."""
    model = plant.model
    zeros = plant.zeros
    poles = plant.poles[np.argsort(np.abs(plant.poles))]
    is_fast = -poles.real * _NEGLIGIBLE_LAG * dt > 1
    is_fast[: len(zeros) + 1] = False
    s = 1j * np.e * plant.corners[0]  # Any point that is no pole or zero.
    gain = model.at(np.array([s])).item() * np.prod(s - poles) / np.prod(s - zeros)
    num = np.atleast_1d(gain / np.prod(-poles[is_fast]) * np.poly(zeros)).real
    return num, np.poly(poles[~is_fast]).real, plant.delay - (1 / poles[is_fast]).real.sum()
