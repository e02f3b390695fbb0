"""How far a simulator's frequency response may lie from that of its identified model.

Near each frequency, a least-squares fit gives the factor between the transforms of the output and
of the model's output in the test. That factor is the centre of a disk, and what it leaves
unexplained is the radius. So the radius grows with noise, with nonlinearity and with dynamics that
the smoothing flattens.
"""

from __future__ import annotations

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.ndimage import gaussian_filter1d

# In log ω: the standard deviation of the smoothing window, and the width of a bin.
_WINDOW = 0.1
_BIN = 0.025
# In standard deviations. It bridges the gaps between a transform's lowest frequencies.
_REACH = 8.0
# A nonlinearity that scales the whole test leaves no scatter, so each radius is this much larger.
_LEAST_RADIUS = 2e-3
# Where noise hides the response, the centre tends to 1 and the radius to this.
_HIDDEN_RADIUS = 0.25


class ErrorDisks:
    """Disks that hold the true response divided by the model's.

    Args:
        omega: Rising frequencies, up to the Nyquist frequency.
        measured, modelled: There, the transforms of the test's output and of the model's.
        noise: How far noise alone may set the two apart.
    """

    def __init__(
        self, omega: np.ndarray, measured: np.ndarray, modelled: np.ndarray, noise: np.ndarray
    ) -> None:
        bins = np.rint(np.log(omega[-1] / omega) / _BIN).astype(int)

        def smoothed(values: np.ndarray) -> np.ndarray:
            sums = np.bincount(bins, values)[::-1]
            return gaussian_filter1d(sums, _WINDOW / _BIN, truncate=_REACH)

        error = measured - modelled
        cross = error * modelled.conj()
        cross = smoothed(cross.real) + 1j * smoothed(cross.imag)
        power = smoothed(np.abs(modelled) ** 2)
        weight = power + smoothed(noise**2) / _HIDDEN_RADIUS**2
        shift = cross / weight
        shift[[0, -1]] = shift[[0, -1]].real  # A gain margin at an end lies on the real axis.
        explained = 2 * (shift.conj() * cross).real - np.abs(shift) ** 2 * power
        variance = np.abs(smoothed(np.abs(error) ** 2) - explained) / weight
        # A kink in the disks would give a peak that a search's grid reads too low.
        places = np.log(omega[-1]) - _BIN * np.arange(len(shift))[::-1]
        self._ends = np.exp(places[[0, -1]])
        self._centres = CubicSpline(places, 1 + shift)
        self._scatter = CubicSpline(places, np.sqrt(variance))

    def at(self, omega: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The centres and the radii. Beyond the test's frequencies they stay as they are."""
        places = np.log(np.clip(omega, *self._ends))
        return self._centres(places), np.abs(self._scatter(places)) + _LEAST_RADIUS
