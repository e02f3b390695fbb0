"""A gain that changes with the input, as a valve's does, or with the measurement, as a pH's does.

    u ─ curve ─ linear plant ─ bend ─ y

Each has one parameter k: the gain at the high end of the logged range is exp(2 k) times that at the
low end, and in the middle it is the linear plant's. Beyond the range it stays as at the end. The
curve's gain is exponential in the input, which is the equal-percentage characteristic. The bend's
is a straight line in the measurement, which makes it the same curve behind the plant.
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

Range = tuple[float, float]


def curve_gain(curvature: np.ndarray, u: ArrayLike, inputs: Range) -> np.ndarray:
    return np.exp(curvature * _place(u, inputs).clip(-1, 1))


def bend_gain(bend: np.ndarray, y: ArrayLike, outputs: Range) -> np.ndarray:
    return 1 + np.tanh(bend) * _place(y, outputs).clip(-1, 1)


def curved(curvature: np.ndarray, u: ArrayLike, inputs: Range) -> np.ndarray:
    """What drives the linear plant at this input: the integral of `curve_gain` from the middle."""
    place = _place(u, inputs)
    inside = place.clip(-1, 1)
    beyond = (place - inside) * curve_gain(curvature, u, inputs)
    return np.ptp(inputs) / 2 * (inside * exprel(curvature * inside) + beyond)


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
