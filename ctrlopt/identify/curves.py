"""A gain that changes with the input, as a valve's does, or with the measurement, as a pH's does.

    u ─ curve ─ linear plant ─ bend ─ y

Each has a parameter k: the gain at the high end of the logged range is exp(2 k) times that at the
low end. Beyond the range it stays as at the end. With x from -1 to 1 over the range, the gains are

    curve:  exp(-k) + 2 sinh(k) expm1(r (x + 1)) / expm1(2 r),   r = shape k
    bend:   1 + tanh(k) x

A shape of 1 is an equal-percentage valve, 0 a parabola, and 3 about a quick-opening one. A loop
leaves the start of its step at once, so the gain there rests on the shape, which is fitted too.
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import exprel

from .parameters import Parameter
from .structures import Extra

# A gain that changes fourfold is within one and a half standard deviations.
CURVES = {
    Extra.CURVE: Parameter("curvature", 0.0, 0.5, -2.0, 2.0),
    Extra.BEND: Parameter("bend", 0.0, 0.5, -1.5, 1.5),
}

SHAPE = Parameter("curve_shape", 1.3, 1.2, -1.0, 5.0)
# The formula of the curve is 0 / 0 at r = 0, and has long reached its limit at this r.
_LEAST_RATE = 1e-4

Range = tuple[float, float]


def curve_terms(curvature: ArrayLike, shape: ArrayLike) -> tuple[np.ndarray, ...]:
    """a, b and r, such that the curve's gain is a + b exp(r x)."""
    rate = np.multiply(shape, curvature)
    rate = np.where(np.abs(rate) < _LEAST_RATE, _LEAST_RATE, rate)
    varying = np.sinh(curvature) / np.sinh(rate)
    return np.cosh(curvature) - varying * np.cosh(rate), varying, rate


def curve_gain(curvature: np.ndarray, shape: np.ndarray, u: ArrayLike, inputs: Range) -> np.ndarray:
    constant, varying, rate = curve_terms(curvature, shape)
    return constant + varying * np.exp(rate * _place(u, inputs).clip(-1, 1))


def bend_gain(bend: np.ndarray, y: ArrayLike, outputs: Range) -> np.ndarray:
    return 1 + np.tanh(bend) * _place(y, outputs).clip(-1, 1)


def curved(curvature: np.ndarray, shape: np.ndarray, u: ArrayLike, inputs: Range) -> np.ndarray:
    """What drives the linear plant at this input: the integral of `curve_gain` from the middle."""
    constant, varying, rate = curve_terms(curvature, shape)
    place = _place(u, inputs)
    inside = place.clip(-1, 1)
    rise = np.expm1(rate * inside)
    exponential = rise / rate + (1 + rise) * (place - inside)
    return np.ptp(inputs) / 2 * (constant * place + varying * exponential)


def unbent(bend: np.ndarray, y: ArrayLike, outputs: Range) -> np.ndarray:
    """The linear plant's output at this measurement: the integral of 1 / `bend_gain`."""
    place = _place(y, outputs)
    inside = place.clip(-1, 1)
    gain = bend_gain(bend, y, outputs)
    return np.ptp(outputs) / 2 * (inside / exprel(np.log(gain)) + (place - inside) / gain)


def _place(value: ArrayLike, ends: Range) -> np.ndarray:
    """From -1 at the low end to 1 at the high one."""
    low, high = ends
    return (2 * np.asarray(value) - low - high) / (high - low)
