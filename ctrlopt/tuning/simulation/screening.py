"""A rough look at thousands of single loops at once, each a PID in series with biquads."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ctrlopt.compiled import kernel

from .kernels import screened

# A point is kept once log ω or the complex log G has moved this far from the last that was.
_FREQUENCY_STEP = 0.055
_RESPONSE_STEP = 0.16
# Far from every crossover that is tried, both steps are this many times as long.
_STRIDE_OUTSIDE = 20


class RoughLook(NamedTuple):
    """An entry for each candidate. The peaks are weighted."""

    stable: np.ndarray
    S_peak: np.ndarray
    CS_peak: np.ndarray
    bandwidth: np.ndarray


@dataclass(frozen=True)
class Screen:
    """One plant on a thin grid. Each array has an entry for each frequency.

    Attributes:
        centre, radius: The disk that holds the plant's response. A model's has the radius 0, and
            wherever the phase is unknown or cannot be followed, the centre is 0.
        weights: Shape (2, frequencies): those on |S| and on |C S|.
        pole_factor: That of `stability`, for the plant and the PID.
        integral, derivative: What the PID has for 1 / s and for s.
        warped: The frequency that the biquads see.
    """

    omega: np.ndarray
    centre: np.ndarray
    radius: np.ndarray
    weights: np.ndarray
    pole_factor: np.ndarray
    integral: np.ndarray
    derivative: np.ndarray
    warped: np.ndarray

    def __call__(self, gains: np.ndarray, biquads: np.ndarray, bump_power: float) -> RoughLook:
        """For [kp, ki, kd, tf] of shape (4, candidates), and biquads (filters, 5, candidates).

        A bump of |S| that is too high does not end the bandwidth, but divides it by this
        power of its excess. So a search can tell that it is about to leap over an anti-resonance.
        """
        return RoughLook(*screened(gains, biquads, *self._real_rows, self.omega, bump_power))

    @cached_property
    def _real_rows(self) -> tuple[np.ndarray, np.ndarray]:
        """Those of the controller and those of the plant, each real part before its imaginary."""
        arrays = self.integral, self.derivative, self.centre, self.pole_factor
        parts = [part for array in arrays for part in (array.real, array.imag)]
        return np.array([*parts[:4], self.warped]), np.array(
            [*parts[4:], self.radius, *self.weights]
        )


@kernel
def thinned(omega: np.ndarray, response: np.ndarray, low: float, high: float) -> np.ndarray:
    """The indices of enough points to follow a response between two frequencies."""
    kept = [0]
    for k in range(1, len(omega) - 1):
        stride = 1.0 if low < omega[k] < high else _STRIDE_OUTSIDE
        last = kept[-1]
        is_far = np.log(omega[k + 1] / omega[last]) > stride * _FREQUENCY_STEP
        if is_far or abs(np.log(response[k + 1] / response[last])) > stride * _RESPONSE_STEP:
            kept.append(k)
    kept.append(len(omega) - 1)
    return np.array(kept)
